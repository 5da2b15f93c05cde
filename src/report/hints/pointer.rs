//! The pointer to `--explain`, for a failure on a terminal that got no hint.

use super::Evidence;
use crate::sandbox::Status;

/// For these a status of 1 is an answer, and a shell's is that of whatever was typed last.
const ANSWERING: &[&str] = &[
    "[", "bash", "cmp", "diff", "exit", "false", "fish", "git", "grep", "rg", "sh", "test", "zsh",
];

impl Evidence<'_> {
    /// Most failures are the command's own, so each workspace hears it once.
    pub fn pointer_to_explain(&self) -> Option<String> {
        let is_answer = self.ending.status == Status::Exited(1) && self.runs_only(ANSWERING);
        if is_answer || !matches!(self.ending.status, Status::Exited(..=128)) {
            return None;
        }
        self.plan.place.is_first_time("").then_some(())?;
        Some(
            "if this works outside the sandbox, --explain lists what it was denied (sbx cannot \
             read errors on a terminal, and says this once for each workspace)"
                .into(),
        )
    }
}
