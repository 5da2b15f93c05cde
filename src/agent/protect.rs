//! Keeps a model's commands from the project's settings for its agent, which runs outside the
//! sandbox. One line there turns a hook off, or runs a program.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Result, ensure};

use super::settings::project_folders;
use crate::api::Sandbox;
use crate::host::Place;
use crate::policy::Agent;

/// A mount needs something to lie on, so a missing folder is made if the agent `is_running`.
/// Otherwise it is only guarded.
pub fn settings(sandbox: &mut Sandbox, agent: Agent, is_running: bool) -> Result<()> {
    if sandbox.workspace().is_none() {
        return Ok(());
    }
    for folder in project_folders(agent, &Place::find(Some(sandbox.directory()))?) {
        if is_running
            && sandbox.can_write_workspace()
            && let Err(error) = make(agent, &folder)
        {
            let is_safe = folder.exists() || is_closed_to_commands(&folder, &error);
            ensure!(is_safe, "cannot create {}: {error}", folder.display());
        }
        sandbox.protect_agent_folder(folder);
    }
    Ok(())
}

fn make(agent: Agent, folder: &Path) -> io::Result<()> {
    let end = if agent == Agent::Claude { folder.join(Agent::WORK_TREES) } else { folder.into() };
    if folder.is_symlink() || end.symlink_metadata().is_ok() {
        return Ok(());
    }
    fs::create_dir_all(&end)?;
    // `git stash -u` would fail at an empty folder that it cannot remove.
    File::create_new(end.join(".gitignore"))?.write_all(b"/.gitignore\n")
}

/// A command could change the mode of a folder that is the user's own.
#[cfg(unix)]
fn is_closed_to_commands(folder: &Path, error: &io::Error) -> bool {
    use std::os::unix::fs::MetadataExt;
    let owner = folder.parent().and_then(|up| up.metadata().ok()).map(|about| about.uid());
    let is_anothers = owner.is_some_and(|owner| owner != rustix::process::getuid().as_raw());
    error.kind() == ErrorKind::ReadOnlyFilesystem
        || (error.kind() == ErrorKind::PermissionDenied && is_anothers)
}

#[cfg(not(unix))]
fn is_closed_to_commands(_: &Path, _: &io::Error) -> bool {
    false
}
