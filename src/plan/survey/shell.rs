//! What `sbx shell` needs inside: a history that lasts, and start-up files that mark the prompt.

use std::path::Path;

use super::additions::Additions;
use super::cache;
use super::inputs::Inputs;
use crate::plan::view::Kind;
use crate::plan::{Cause, Reason};
use crate::policy::{SHELL_FILES, SHELL_HISTORY};

/// Each reads the user's own file first, if that was granted, and then has the last word.
const START_UP: [(&str, &str); 2] = [
    (
        "bashrc",
        "[ -r ~/.bashrc ] && . ~/.bashrc\nPS1=\"(sbx) $PS1\"\nHISTFILE=/run/sbx/history/bash\nshopt -s histappend\n",
    ),
    (
        ".zshrc",
        "unset ZDOTDIR\n[ -r ~/.zshrc ] && . ~/.zshrc\nPROMPT=\"(sbx) $PROMPT\"\nHISTFILE=/run/sbx/history/zsh\n\
         (( SAVEHIST )) || HISTSIZE=5000 SAVEHIST=5000\n",
    ),
];

pub fn files(inputs: &Inputs) -> Additions {
    let mut added = Additions::default();
    // A shell may come to join a named sandbox later.
    if !inputs.place.caller.is_shell && inputs.place.caller.join.is_none() {
        return added;
    }
    for (name, text) in START_UP {
        added.seed(Path::new(SHELL_FILES).join(name), text);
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
