//! Failures that come from how a sandbox is built, and not from a path that is hidden.

use std::os::unix::fs::MetadataExt;

use super::Evidence;
use super::complaints::SIGNING;
use crate::output::terminal::escape;
use crate::plan::view::Kind;

/// Each would read or record every file.
const READING_ALL: &[&str] = &["add", "commit", "stash", "diff"];

impl Evidence<'_> {
    pub(super) fn oddity(&self) -> Option<String> {
        // With no stderr to read, the command's own name has to do.
        let blames = |phrases: &[&str], programs: &[&str]| match self.stderr {
            Some(_) => self.says(phrases),
            None => programs.iter().any(|program| self.runs(program)),
        };
        let line = if self.says(&["cross-device link", "exdev"])
            && self.plan.options.overlay.is_none()
        {
            "each granted folder is a mount of its own, and no hard link or rename crosses two; \
             copy instead, or grant a folder that holds both with --write"
        } else if self.is_root_in_anothers_folder()
            && (self.stderr.is_none() || self.says(&["permission denied", "eacces"]))
        {
            "root has no special rights in the sandbox, and another user owns the workspace; run \
             sbx as that user"
        } else if self.plan.options.is_root
            && blames(&["ownership", "chown"], &["chown"])
            && !self.says(&["dubious", "no such file"])
        {
            "files cannot be given to another owner in the sandbox, even by root; tar does \
             without under --no-same-owner"
        } else if self.says(SIGNING) {
            "your signing keys are out of the sandbox's reach; sign outside it, or for an ssh key \
             add --ssh-agent"
        } else if self.says(&["secure config for a repo"])
            && !self.plan.policy.filesystem.user_tools.value
        {
            "jj needs this repository's settings, which the profile leaves out; set \
             filesystem.user_tools = true"
        } else {
            return self.git_met_a_mask();
        };
        Some(line.into())
    }

    fn is_root_in_anothers_folder(&self) -> bool {
        let is_closed = |about: std::fs::Metadata| about.uid() != 0 && about.mode() & 0o002 == 0;
        self.plan.options.is_root
            && self
                .plan
                .place
                .workspace
                .as_ref()
                .is_some_and(|workspace| workspace.metadata().is_ok_and(is_closed))
    }

    /// A hidden file is a device inside, and git refuses to take one in.
    fn git_met_a_mask(&self) -> Option<String> {
        let is_blamed = |name: &str| match self.stderr {
            Some(text) => {
                text.contains(name) && self.says(&["regular files", "unsupported file type"])
            }
            None => {
                self.git_subcommands().iter().any(|name| READING_ALL.contains(name))
                    && self.ending.status == crate::sandbox::Status::Exited(128)
            }
        };
        let top = self.plan.place.base();
        let masks = self
            .plan
            .view
            .below(top)
            .filter(|(_, mount)| mount.kind == Kind::Hidden { folder: false });
        let (name, mount) = masks
            .filter_map(|(at, mount)| Some((at.strip_prefix(top).ok()?.to_str()?, mount)))
            .find(|(name, _)| is_blamed(name))?;
        let line = format!(
            "git cannot take in {name}, which the sandbox hides: {}; name the other files to git, or remove that rule",
            mount.cause
        );
        Some(escape(&line).into())
    }
}
