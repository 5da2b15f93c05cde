//! Makes `cd` last from one wrapped command to the next, as it does in Claude Code's own shell.
//!
//! A command adds the folder that it ended in to a file. The next one starts with a `cd` there,
//! in the agent's own shell.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::api::Sandbox;
use crate::host::{self, Dirs};

pub const DESCRIPTOR: u8 = 9;
const LARGEST: u64 = 1 << 20;

pub fn file(dirs: &Dirs, conversation: &str) -> Result<PathBuf> {
    let folder = dirs.ensure_state()?.join("last-folders");
    host::create_private(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder.join(conversation))
}

/// What to run for `command`, if it may change folder. Claude Code forgets where a failure ended.
pub fn telling(command: &str) -> Option<String> {
    let mut words = command.split(|c: char| !c.is_ascii_alphabetic());
    let moves = words.any(|word| matches!(word, "cd" | "pushd" | "popd"));
    // Unlike `pwd`, `cd -` needs no place in `[commands] allow`.
    moves.then(|| format!("trap 'test $? = 0 && (cd -P . && cd - >&{DESCRIPTOR})' EXIT; {command}"))
}

/// The folder that the agent, which is in `current`, has yet to move to.
///
/// The command could have written anything, so one outside the workspace counts for nothing.
pub fn pending(file: &Path, session: &Sandbox, current: &Path) -> Option<PathBuf> {
    let text = host::read_text(file, LARGEST).unwrap_or_default();
    let entered = text.lines().next_back().and_then(|last| session.start_in(last).ok());
    let folder =
        entered.map(|sandbox| sandbox.directory().to_owned()).filter(|folder| folder != current);
    if folder.is_none() {
        let _ = std::fs::remove_file(file);
    }
    folder
}
