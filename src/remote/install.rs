//! Copies this program to a target of the same platform.

use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::io::{Read, Seek};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use wait_timeout::ChildExt;

use super::protocol::GREETING;
use super::{Target, ssh};
use crate::host::Place;

const LONGEST: Duration = Duration::from_secs(600);
const MAX_OUTPUT: u64 = 1 << 20;
const BUILD_THERE: &str = "build sbx there, or copy a build for that platform to ~/.local/bin/sbx";

/// Starts the line in which the script says how it went.
const MARK: &str = "sbx-install:";

/// Gives the path of the copy. An earlier one is replaced only by a whole copy that runs there.
pub fn install(target: &Target, place: &Place) -> Result<String> {
    let name = &target.name;
    ensure!(OS == "linux", "this sbx is built for {OS}, and a target runs Linux; {BUILD_THERE}");
    let program = std::env::current_exe().and_then(File::open).context("cannot read sbx itself")?;
    let script = script(&ssh::program(target), program.metadata()?.len());
    // A file, since a shared connection's process may hold a pipe open long after.
    let mut log = tempfile::tempfile().context("cannot make a temporary file")?;
    let mut command = ssh::command(target, place, &script)?;
    command.stdin(program).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.spawn().context("cannot start ssh")?;
    let Some(status) = child.wait_timeout(LONGEST)? else {
        let _ = child.kill().and_then(|()| child.wait());
        bail!("the copy to {name} took over {} minutes; {BUILD_THERE}", LONGEST.as_secs() / 60);
    };
    let mut bytes = Vec::new();
    log.rewind().and_then(|()| log.take(MAX_OUTPUT).read_to_end(&mut bytes))?;
    let text = String::from_utf8_lossy(&bytes);
    let (said, result) = text.rsplit_once(MARK).unwrap_or((&text, ""));
    let said = said.trim();
    match result.lines().next().and_then(|line| line.split_once(' ')) {
        Some(("done", path)) => Ok(path.into()),
        Some(("platform", theirs)) => {
            bail!("{name} is {theirs}, and this sbx is for Linux {ARCH}; {BUILD_THERE}")
        }
        Some(("foreign", path)) => bail!(
            "{path} on {name} is some other program; remove it, or set `sbx` to another path for \
             this target in config.toml"
        ),
        Some(("broken", _)) => bail!("this sbx does not run on {name}: {said}\n{BUILD_THERE}"),
        _ if status.code() == Some(ssh::FAILED) => {
            bail!("ssh cannot connect to {name}: {said}\n{}", ssh::login_cure(target, place))
        }
        _ => bail!("cannot copy sbx to {name} ({status}): {said}"),
    }
}

fn script(path: &str, size: u64) -> String {
    // As `uname -m` spells it.
    let machine = match ARCH {
        "x86" => "i?86",
        "arm" => "armv*",
        "powerpc64" => "ppc64*",
        same => same,
    };
    // Every build of sbx holds its greeting, even one that no longer starts.
    let ours = GREETING.trim_matches(|c: char| !c.is_ascii_graphic());
    [
        &format!("set -e; to={path}; new=$to.$$; end() {{ echo \"{MARK}$*\"; exit; }}"),
        &format!(
            "on=$(uname -sm); case $on in \"Linux \"{machine}) ;; *) end platform \"$on\"; esac"
        ),
        &format!("if [ -e \"$to\" ]; then grep -q {ours} \"$to\" || end foreign \"$to\"; fi"),
        "mkdir -p \"${to%/*}\"; tidy() { rm -f \"$new\"; }; trap tidy EXIT",
        &format!("cat >\"$new\"; [ $(wc -c <\"$new\") -eq {size} ]; chmod 755 \"$new\""),
        "\"$new\" --version >/dev/null || end broken \"$to\"",
        "mv -f \"$new\" \"$to\"; end done \"$to\"",
    ]
    .join("; ")
}
