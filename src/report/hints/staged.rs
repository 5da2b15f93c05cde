//! The hint for what an overlay cannot do.

use super::Evidence;

const NO_RENAME: &str = "a staged run cannot rename a folder that was there before it; \
                         use `mv`, which copies it, and then `git add -A` in place of `git mv`";

impl Evidence<'_> {
    /// The overlay answers such a rename with `EXDEV`. `stderr` is its end, also after a success.
    pub fn staged_rename(&self, stderr: Option<&str>) -> Option<String> {
        self.plan.options.overlay.as_ref()?;
        let is_met = match stderr {
            Some(text) => text.contains("cross-device link") || text.contains("EXDEV"),
            None => !self.has_succeeded() && self.git_subcommands().contains(&"mv"),
        };
        is_met.then(|| NO_RENAME.into())
    }
}
