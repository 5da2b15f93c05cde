//! What `sbx shell` needs inside: a history that lasts, and start-up files that mark the prompt.

use std::path::Path;

use super::Survey;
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

impl Survey<'_> {
    /// A shell may come to join a named sandbox later.
    pub(super) fn add_shell_files(&mut self) {
        if !self.place.caller.is_shell && self.place.caller.join.is_none() {
            return;
        }
        self.seeds
            .extend(START_UP.map(|(name, text)| (Path::new(SHELL_FILES).join(name), text.into())));
        let may_last = self.policy.filesystem.toolchains.value;
        match self.cache_folder(".history").filter(|_| may_last) {
            Some(folder) => {
                self.folders.push(folder.clone());
                self.mount(
                    SHELL_HISTORY,
                    Kind::Write(folder),
                    Cause::own(Reason::Cache, "the shell's history"),
                );
            }
            None => self.seeds.push((Path::new(SHELL_HISTORY).join("bash"), Vec::new())),
        }
    }
}
