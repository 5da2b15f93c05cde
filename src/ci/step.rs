//! One step: what it is given, its run, and what it hands back.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::job::{Job, Record};
use super::paths::{names_in, respell};
use super::runner::{obeys_printed_variables, path_in};
use super::step_files::{LARGEST, StepFiles};
use super::walls;
use super::workflow::{Matches, Workflows};
use crate::api::{Builder, Command, Sandbox};
use crate::host::{Place, read_bytes};
use crate::notice::Ci;
use crate::output::terminal::say;
use crate::plan::Variables;
use crate::policy::{Backend, Origin, Sourced};
use crate::report::ci::{Voice, is_about_private_files};
use crate::service::run::Report;

/// What GitHub runs for `shell: bash`.
const DEFAULT_SHELL: [&str; 6] = ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail"];

/// The runner acts on what a step writes to these.
const COMMAND_FILES: [&str; 5] =
    ["GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE"];

pub struct Step {
    /// The script, unless it is given as `text`.
    pub file: Option<PathBuf>,
    pub text: Option<OsString>,
    /// What runs the script. It gets the script last, unless one of its words names `file`.
    pub shell: Vec<OsString>,
    pub approves_all: bool,
}

struct Prepared {
    sandbox: Sandbox,
    command: Command,
    files: StepFiles,
    secrets: Variables,
    voice: Voice,
}

/// Turns the runner's paths into the private ones.
#[derive(Default)]
struct Respelling {
    /// Each real path with its private one. The temporary folder is last, since it holds the others.
    pairs: Vec<(PathBuf, PathBuf)>,
    kept: BTreeSet<OsString>,
}

pub fn run_step(job: &Job, builder: Builder, step: &Step) -> Result<Report> {
    let outside = Variables(std::env::vars_os().collect());
    let Prepared { sandbox, command, files, secrets, voice } =
        job.update(|record| prepare(job, builder, step, &outside, record))?;
    let mut report = sandbox.run(command);
    let findings = report.verdict.as_ref().map_or(&[][..], |verdict| &verdict.findings);
    report.error = report.error.as_ref().map(|error| voice.error(error, findings));
    report.hints = report.hints.iter().map(|hint| voice.line(hint)).collect();
    if !report.success {
        report.hints.extend(voice.about_privileges(findings));
    }
    let handed_back = job.update(|record| {
        if report.backend.as_deref() == Some(Backend::Landlock.name()) && job.runner.keeps_a_login()
        {
            record.tell_once(Ci::GitCannotStart);
        }
        record.knows_of_private_files |= report.notices.iter().any(|it| is_about_private_files(it));
        hand_back(job, &files, &outside, &secrets, record)
    });
    if let Err(error) = handed_back {
        if report.success {
            return Err(error);
        }
        say(format_args!("{error:#}"));
    }
    Ok(report)
}

fn prepare(
    job: &Job,
    builder: Builder,
    step: &Step,
    outside: &Variables,
    record: &mut Record,
) -> Result<Prepared> {
    let script = match &step.file {
        Some(file) => {
            record.scripts.insert(file.into());
            read_bytes(file, LARGEST)?
        }
        None => step.text.clone().unwrap_or_default().into_vec(),
    };
    ensure!(
        !obeys_printed_variables(),
        "with ACTIONS_ALLOW_UNSECURE_COMMANDS, a line that this step prints could run code outside \
         the sandbox; remove that variable, and write to $GITHUB_ENV or $GITHUB_PATH"
    );
    let text = String::from_utf8_lossy(&script);
    let workflows = Workflows::read(&job.runner.workspace);
    let written = workflows.find(&text);
    written.add_to(&mut record.veil);
    let builder = record.plain_variables.iter().fold(builder, Builder::env);
    let builder = builder.directory(&job.runner.workspace);
    let asked = builder.clone().load()?;
    walls::check_profiles(job, &asked, record)?;
    if let Some(folder) = walls::writable_on_path(job, outside) {
        record.tell_once(Ci::WritableOnPath(folder));
    }
    // This variable holds the step's `id:`, or one that the runner has made up.
    let names = std::env::var("GITHUB_ACTION").ok().into_iter().chain(written.place());
    record.steps.push(names.collect::<Vec<_>>().join(", "));
    let number = record.steps.len();

    let secrets = walls::secrets(&asked, &script, outside, record);
    let is_fresh = !secrets.0.is_empty();
    let folder = if is_fresh { number.to_string() } else { "shared".into() };
    let mut files = StepFiles::open(job.private().join(folder), number)?;
    let plan = walls::plan(&asked)?;
    let mut sandbox = start_here(job, walls::build(job, builder, &plan, files.folder())?)?;
    let join = if is_fresh { None } else { Some(walls::shared_name(&sandbox, record)?) };
    if is_fresh {
        let names = secrets.0.keys().map(|name| name.to_string_lossy().into_owned());
        record.tell_once(Ci::Fresh(names.collect()));
    }

    let (respelling, own) = make_private(job, &asked, outside, &mut files)?;
    let mut passed = walls::passed(&asked, outside);
    // These lead to sbx's own copies, as of the .npmrc that setup-node leaves in the real folder.
    for (name, _) in &plan.tool_variables {
        passed.0.remove(name);
    }
    tell_of_unseen(job, &script, &passed, &respelling, record);
    let mut variables = variables(job, passed, outside, &respelling, &written, record)?;
    variables.0.extend(own.0);
    let (policy, place) = sandbox.internal_parts_mut();
    place.caller.join = join;
    place.caller.is_step = true;
    for assignment in variables.0 {
        policy.env.set.push(Sourced::new(assignment, Origin::Flag("sbx ci step".into())));
    }

    let script = files.create(ending(step), &respelling.apply(&script))?;
    let mut command = Command::new(argv(step, &script)).task(&record.task);
    let voice = record.voice(is_fresh);
    let speaker = voice.clone();
    command = command.in_foreground().inherit_output().on_notice(move |it| say(speaker.line(it)));
    if step.approves_all {
        command = command.approve_all();
    }
    Ok(Prepared { sandbox, command, files, secrets, voice })
}

/// The walls are the workspace's, whatever the step's `working-directory`.
fn start_here(job: &Job, sandbox: Sandbox) -> Result<Sandbox> {
    let cwd = Place::find(None)?.cwd;
    let temp = job.runner.temp.as_ref().and_then(|temp| temp.canonicalize().ok());
    let below = temp.and_then(|temp| Some(cwd.strip_prefix(temp).ok()?.to_owned()));
    let Some(below) = below.filter(|_| !cwd.starts_with(&job.runner.workspace)) else {
        return Ok(sandbox.start_in(cwd)?);
    };
    let mut sandbox = sandbox.start_in(&job.runner.workspace)?;
    sandbox.internal_parts_mut().1.cwd =
        job.temp().canonicalize()?.join(below).components().collect();
    Ok(sandbox)
}

/// Makes the step's own twin of each of the runner's files, and returns the variables that name them.
fn make_private(
    job: &Job,
    asked: &Sandbox,
    outside: &Variables,
    files: &mut StepFiles,
) -> Result<(Respelling, Variables)> {
    let mut respelling = Respelling::default();
    let mut own = Variables::default();
    let mut add = |name: &str, real: PathBuf, private: PathBuf| {
        own.set(name, &private);
        respelling.pairs.push((real, private));
    };
    for name in COMMAND_FILES {
        if let Some(real) = path_in(name) {
            add(name, real, files.create(name, b"")?);
        }
    }
    if let Some(real) = path_in("GITHUB_EVENT_PATH").filter(|file| file.exists()) {
        let event = read_bytes(&real, LARGEST).context("cannot read GITHUB_EVENT_PATH")?;
        add("GITHUB_EVENT_PATH", real, files.create("event.json", &event)?);
    }
    if let Some(temp) = &job.runner.temp {
        add("RUNNER_TEMP", temp.clone(), job.temp());
        respelling.kept = walls::reached_in(temp, job, asked, outside);
    }
    Ok((respelling, own))
}

/// The variables whose values in the step differ from those that were `passed`.
fn variables(
    job: &Job,
    passed: Variables,
    outside: &Variables,
    respelling: &Respelling,
    written: &Matches,
    record: &mut Record,
) -> Result<Variables> {
    let mut changed = Variables::default();
    for (name, value) in &passed.0 {
        let private = OsString::from_vec(respelling.apply(value.as_bytes()));
        if private != *value {
            changed.set(name, private);
        }
    }
    let mut in_doubt = Vec::new();
    for (name, value, _) in record.carried.variables(outside) {
        // The runner's value may be the job's, or the same one again from the step's own `env:`.
        if outside.get(name).is_some_and(|runners| runners != value) {
            match written.sets(name) {
                Some(true) => continue,
                Some(false) => {}
                None => in_doubt.push(Ci::Outranks(name.into())),
            }
        }
        changed.set(name, value);
    }
    for notice in in_doubt {
        record.tell_once(notice);
    }
    let path = changed.get("PATH").or(passed.get("PATH")).unwrap_or_default();
    let mut folders = record.carried.search_path(path);
    folders.retain(|folder| *folder != job.shells());
    let folders: Vec<_> = folders.into_iter().map(PathBuf::into_os_string).collect();
    changed.set("PATH", folders.join(":".as_ref()));
    Ok(changed)
}

/// Names what a step outside has put in the real temporary folder, if this step seems to want it.
fn tell_of_unseen(
    job: &Job,
    script: &[u8],
    passed: &Variables,
    respelling: &Respelling,
    record: &mut Record,
) {
    let Some(temp) = &job.runner.temp else { return };
    for path in record.copies.changed_outside(temp) {
        record.tell_once(Ci::ChangedOutside(path));
    }
    for text in passed.0.values().map(|value| value.as_bytes()).chain([script]) {
        for name in names_in(text, temp) {
            let is_the_runners = name.as_bytes().starts_with(b"_");
            if !is_the_runners
                && !respelling.kept.contains(name)
                && temp.join(name).exists()
                && job.temp().join(name).symlink_metadata().is_err()
            {
                record.tell_once(Ci::Unseen(temp.join(name)));
            }
        }
    }
}

/// PowerShell runs only a file that ends in `.ps1`.
fn ending(step: &Step) -> &str {
    let own = step.file.as_ref().and_then(|file| file.extension()?.to_str());
    let program = step.shell.first().and_then(|program| Path::new(program).file_name());
    own.unwrap_or(if program == Some(OsStr::new("pwsh")) { "ps1" } else { "script" })
}

fn argv(step: &Step, script: &Path) -> Vec<OsString> {
    let mut words = step.shell.clone();
    if words.is_empty() {
        words.extend(DEFAULT_SHELL.map(OsString::from));
    }
    if let Some(file) = &step.file {
        let private = |word: &OsString| {
            OsString::from_vec(respell(word.as_bytes(), file, script, &[].into()))
        };
        let respelt: Vec<_> =
            words[..1].iter().cloned().chain(words[1..].iter().map(private)).collect();
        if !step.shell.is_empty() && respelt != words {
            return respelt;
        }
    }
    words.push(script.into());
    words
}

/// Does each part even if another fails, and returns the first failure.
fn hand_back(
    job: &Job,
    files: &StepFiles,
    outside: &Variables,
    secrets: &Variables,
    record: &mut Record,
) -> Result<()> {
    let mut result = Ok(());
    for name in COMMAND_FILES {
        let taken = take(job, name, files, outside, secrets, record);
        result = result.and(taken.with_context(|| format!("cannot take the step's {name}")));
    }
    result.and(job.copy_out(record, outside))
}

fn take(
    job: &Job,
    name: &str,
    files: &StepFiles,
    outside: &Variables,
    secrets: &Variables,
    record: &mut Record,
) -> Result<()> {
    let Some(real) = path_in(name) else { return Ok(()) };
    let mut content = files.read(name)?;
    if content.is_empty() {
        return Ok(());
    }
    match name {
        "GITHUB_ENV" => {
            record.carried.add_variables(&String::from_utf8_lossy(&content), outside, secrets)?;
            record.tell_once(Ci::Carried("GITHUB_ENV"));
        }
        "GITHUB_PATH" => {
            record.carried.add_folders(&String::from_utf8_lossy(&content), outside)?;
            record.tell_once(Ci::Carried("GITHUB_PATH"));
        }
        // It would become variables of an action's last part, which runs outside.
        "GITHUB_STATE" => record.tell_once(Ci::StateDropped),
        _ => {
            // An action that is given this path must find the copy, which no step can replace by a link.
            if let Some(temp) = &job.runner.temp {
                content = respell(&content, &job.temp(), temp, &[].into());
            }
            File::options().append(true).create(true).open(real)?.write_all(&content)?;
        }
    }
    Ok(())
}

impl Respelling {
    fn apply(&self, text: &[u8]) -> Vec<u8> {
        let mut text = text.to_vec();
        for (real, private) in &self.pairs {
            text = respell(&text, real, private, &self.kept);
        }
        text
    }
}
