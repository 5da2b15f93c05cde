//! What `sbx shell` needs inside: a history that lasts, and start-up files that mark the prompt
//! and tell sbx of each command.

use std::path::Path;

use super::additions::Additions;
use super::cache;
use super::inputs::Inputs;
use crate::plan::view::Kind;
use crate::plan::{Cause, Reason};
use crate::policy::{SHELL_FILES, SHELL_HISTORY, SHELL_LINK};

/// Each reads the user's own file first, if that was granted, and then has the last word.
const START_UP: [(&str, &str); 3] = [
    ("bashrc", include_str!("shell/start.bash")),
    (".zshrc", include_str!("shell/start.zsh")),
    ("config.fish", include_str!("shell/start.fish")),
];

pub fn files(inputs: &Inputs) -> Additions {
    let mut added = Additions::default();
    // A shell may come to join a named sandbox later.
    if !inputs.place.caller.is_shell && inputs.place.caller.join.is_none() {
        return added;
    }
    let link = SHELL_LINK.to_string();
    for (name, text) in START_UP {
        added.seed(Path::new(SHELL_FILES).join(name), text.replace("@LINK@", &link).as_str());
    }
    if inputs.policy.filesystem.toolchains.value
        && let Some(folder) = cache::folder(inputs, ".history")
    {
        added.folders.push(folder.clone());
        let cause = Cause::own(Reason::Cache, "the shell's history");
        added.mount(SHELL_HISTORY, Kind::Write(folder), cause);
    } else {
        added.seed(Path::new(SHELL_HISTORY).join("bash"), "");
    }
    added
}
