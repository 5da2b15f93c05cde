//! Stand-ins for the runner's shells, which bring every `run:` step to sbx.
//!
//! GitHub's runner looks a step's shell up on `PATH`, so sbx goes first there under each shell's
//! name. Actions call those programs too, and for them a stand-in runs the real one.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::job::Job;
use super::runner::{is_acts, is_step_script, path_in};
use crate::api::Builder;
use crate::host::create_private;
use crate::output::terminal::say;
use crate::scan::COVERED_SHELLS;
use crate::service::run::Report;

/// Gives `options` to the job's later steps. On GitHub, it also takes over their shells. `builder`
/// has the same options.
pub fn start(
    job: &Job,
    options: Vec<OsString>,
    plain: Vec<String>,
    builder: Builder,
) -> Result<()> {
    job.update(|record| {
        record.options = options;
        record.plain_variables = plain;
        // The runner gives an action each of its inputs, even an empty one.
        record.has_action = std::env::var_os("INPUT_PLAIN-ENV").is_some();
        Ok(())
    })?;
    // This comes first, so that a step with `if: always()` is refused too, and does not run outside.
    cover_shells(job)?;
    builder.directory(&job.runner.workspace).load()?;
    Ok(())
}

fn cover_shells(job: &Job) -> Result<()> {
    let Some(path_file) = path_in("GITHUB_PATH") else { return Ok(()) };
    let bin = job.folder.join("bin");
    place_programs(&bin, &job.shells())
        .with_context(|| format!("cannot put sbx in {}", job.folder.display()))?;
    let lines =
        [bin.as_os_str().as_bytes(), b"\n", job.shells().as_os_str().as_bytes(), b"\n"].concat();
    let file = File::options().append(true).create(true).open(path_file);
    file.and_then(|mut file| file.write_all(&lines)).context("cannot write to GITHUB_PATH")
}

fn place_programs(bin: &Path, shells: &Path) -> std::io::Result<()> {
    create_private(bin)?;
    create_private(shells)?;
    // It is a copy, since this program may lie in the workspace, where a step could replace it.
    let program = bin.join("sbx");
    if !program.exists() {
        fs::copy("/proc/self/exe", &program)?;
    }
    for name in COVERED_SHELLS {
        // An action that looks for Python must not find one where there is none.
        if which::which(name).is_ok() && !shells.join(name).exists() {
            fs::hard_link(&program, shells.join(name))?;
        }
    }
    Ok(())
}

/// If this process was started as a stand-in, plays that part and never returns.
pub fn run_if_asked() {
    let mut words = std::env::args_os();
    let called = PathBuf::from(words.next().unwrap_or_default());
    let Some(name) = COVERED_SHELLS.into_iter().find(|name| called.ends_with(name)) else { return };
    let Err(error) = stand_in(name, words.collect());
    say(format_args!("{error:#}"));
    std::process::exit(Report::failed(error).exit_code.into());
}

fn stand_in(name: &str, arguments: Vec<OsString>) -> Result<std::convert::Infallible> {
    let own = std::env::current_exe().context("cannot find sbx's own program")?;
    let shells = own.parent().unwrap_or(&own);
    let mut command = match arguments.iter().find_map(|word| script_in(word)) {
        Some(script) => {
            let mut command = Command::new(shells.with_file_name("bin").join("sbx"));
            command.args(["ci", "step"]).arg(script).args(["--", name]);
            command
        }
        None => Command::new(real_program(name, &own)?),
    };
    let error = command.args(arguments).exec();
    Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// The runner gives PowerShell its script as `. 'PATH'`.
fn script_in(word: &OsStr) -> Option<&Path> {
    let word = word.as_bytes();
    let quoted = word.strip_prefix(b". '").and_then(|rest| rest.strip_suffix(b"'"));
    let path = Path::new(OsStr::from_bytes(quoted.unwrap_or(word)));
    // A script that an action has downloaded has the same kind of name, but never an ending. act
    // keeps no downloads beside its scripts, and gives none an ending if the shell has flags.
    (is_step_script(path) && (path.extension().is_some() || is_acts(path))).then_some(path)
}

/// The first on `PATH` after the stand-in. One before it may be a wrapper that has called this.
fn real_program(name: &str, own: &Path) -> Result<PathBuf> {
    let found: Vec<_> = which::which_all(name).into_iter().flatten().collect();
    let is_own = |program: &PathBuf| program.canonicalize().is_ok_and(|real| real == own);
    let after = found.iter().rposition(is_own).map_or(0, |at| at + 1);
    match found.get(after) {
        Some(program) => Ok(program.clone()),
        None => bail!("there is no {name} on PATH behind sbx's stand-in for it"),
    }
}
