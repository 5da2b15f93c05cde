//! The command line of the system's ssh.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::Target;
use crate::host::{self, Place};

/// Where `doctor --install` puts sbx, and the first place in which it is looked for.
const INSTALLED: &str = "~/.local/bin/sbx";

/// ssh's own failure.
pub const FAILED: i32 = 255;
/// The status of [`serving`] where there is no sbx.
pub const NOT_FOUND: i32 = 127;

/// Whether someone is there to answer ssh's questions.
pub fn is_attended() -> bool {
    std::io::stdin().is_terminal()
        || std::io::stdout().is_terminal()
        || std::io::stderr().is_terminal()
}

/// ssh, set to run `script` in the target's `sh`, with its three streams piped.
///
/// The login shell reads the line first. In single quotes, every shell leaves alone a script that
/// has no single quote, backslash, `!` or newline.
pub fn command(target: &Target, place: &Place, script: &str) -> Result<Command> {
    let mut ssh = Command::new(find(place)?);
    // Of two values for an option ssh takes the first, so the target's own come first.
    ssh.args(&target.arguments).args(["-T", "-e", "none"]);
    let probe_seconds = target.lost_after.as_secs().div_ceil(3);
    let mut options = vec![
        "RemoteCommand=none".into(),
        "ClearAllForwardings=yes".into(),
        // Or else later runs would reuse a connection that has gone silent.
        format!("ServerAliveInterval={probe_seconds}"),
    ];
    if !is_attended() {
        options.extend(std::env::var_os("SSH_ASKPASS").is_none().then(|| "BatchMode=yes".into()));
        // A signal to the caller's whole group is for the command, and must not cut the line.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut ssh, 0);
    }
    // Never in the workspace, where a command could put a file that ssh_config names by a relative path.
    ssh.current_dir(std::path::MAIN_SEPARATOR_STR);
    if let Some(folder) = socket_folder(place) {
        // A relative path fits in a socket's address, however long the folder's name is.
        ssh.current_dir(folder);
        options.push(format!("ControlPath=./%C-{}", fingerprint(target)));
        options.extend(["ControlMaster=auto", "ControlPersist=60"].map(Into::into));
    }
    for option in options {
        ssh.arg("-o").arg(option);
    }
    ssh.arg("--").arg(&target.destination).arg(format!("exec sh -c '{script}'"));
    ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(ssh)
}

/// What to try when ssh cannot log in.
pub fn login_cure(target: &Target, place: &Place) -> String {
    match relative_file(target, place) {
        Some(line) => format!(
            "ssh's settings name a file by a relative path ({line}), and sbx never starts ssh in \
             the working folder, where a command can write; give the full path"
        ),
        None => "check that plain ssh can log in there; with no terminal, that takes a known host \
                 key, and a key that needs no typing"
            .into(),
    }
}

/// The first such setting that applies to `target`, as ssh itself tells them.
fn relative_file(target: &Target, place: &Place) -> Option<String> {
    const FILES: [&str; 4] =
        ["IdentityFile", "CertificateFile", "UserKnownHostsFile", "IdentityAgent"];
    let mut ssh = Command::new(find(place).ok()?);
    ssh.args(&target.arguments).args(["-G", "--", &target.destination]);
    let told = ssh.current_dir(std::path::MAIN_SEPARATOR_STR).stdin(Stdio::null()).output().ok()?;
    String::from_utf8_lossy(&told.stdout).lines().find_map(|line| {
        let (key, path) = line.split_once(' ')?;
        let key = FILES.iter().find(|name| name.eq_ignore_ascii_case(key))?;
        let is_placed = std::path::Path::new(path).has_root()
            || path.starts_with(['~', '%', '$'])
            || ["none", "SSH_AUTH_SOCK"].contains(&path);
        (!is_placed).then(|| format!("{key} {path}"))
    })
}

/// The script that finds sbx on the target and starts its server.
pub fn serving(target: &Target) -> String {
    let mut places = vec![program(target)];
    if target.sbx.is_none() {
        places.extend(["sbx".into(), quoted("~/.cargo/bin/sbx")]);
    }
    let (places, version) = (places.join(" "), super::protocol::VERSION);
    // Not in the policy, where it would change the scan id.
    let is_plain =
        |kind: &String| kind.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c));
    let kind = std::env::var("TERM").ok().filter(|kind| target.has_terminal && is_plain(kind));
    let kind = kind.map(|kind| format!("export TERM={kind}; ")).unwrap_or_default();
    format!(
        "{kind}for sbx in {places}; do command -v \"$sbx\" >/dev/null && exec \"$sbx\" serve {version}; \
         done; exit {NOT_FOUND}"
    )
}

/// Where sbx belongs on the target, as a word of `sh`.
pub fn program(target: &Target) -> String {
    quoted(target.sbx.as_deref().unwrap_or(INSTALLED))
}

fn quoted(path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { "$HOME/" };
    format!("\"{base}{}\"", path.strip_prefix("~/").unwrap_or(path))
}

/// The first ssh on `PATH` outside any work tree, where a sandboxed command could have put one.
fn find(place: &Place) -> Result<PathBuf> {
    host::programs::find("ssh", place, &[])
        .context("ssh was not found on PATH, outside the workspace; install OpenSSH's client")
}

/// Whoever reaches a control socket is logged in. No sandbox shows the state folder.
fn socket_folder(place: &Place) -> Option<PathBuf> {
    let folder = place.dirs.state.as_ref().filter(|_| cfg!(unix))?.join("ssh");
    host::create_private(&folder).ok().map(|()| folder)
}

/// `%C` tells hosts, ports and users apart, but not keys or routes.
fn fingerprint(target: &Target) -> String {
    let digest = Sha256::digest(format!("{:?}", (&target.destination, &target.arguments)));
    digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
