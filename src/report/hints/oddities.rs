//! Failures that come from how a sandbox is built, and not from a path that is hidden.

use std::os::unix::fs::MetadataExt;

use super::Evidence;
use super::complaints::SIGNING;
use crate::output::terminal::escape;
use crate::plan::Reason;
use crate::plan::view::Kind;
use crate::policy::Access;

/// Each would read or record every file.
const READING_ALL: &[&str] = &["add", "commit", "stash", "diff"];

/// From npm, pnpm, yarn, uv and Gradle, when they are told to stay offline.
const NOT_IN_THE_CACHE: &[&str] = &[
    "enotcached",
    "err_pnpm_no_offline",
    "a request in offline mode",
    "because the network was disabled",
    "available for offline mode",
];

const NO_USER: &[&str] =
    &["name for user id", "uid not found", "no user exists for uid", "uv_os_get_passwd"];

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
        } else if self.installs_hooks() && !self.says(&["read-only file system"]) {
            "git's hooks are read-only in the sandbox; install them outside it"
        } else if self.says(&["is not a .git file"]) && self.git_subcommands() == ["worktree"] {
            "the sandbox hides a work tree that lies outside the workspace; run that outside it"
        } else if self.says(NOT_IN_THE_CACHE) {
            "this workspace has a cache of its own, without your downloads; fill it once, with \
             --allow-host HOST or --net and without the tool's offline mode"
        } else if self.says(&["required package missing from disk"]) {
            "Yarn runs this project's packages from your own cache, which the sandbox hides; run \
             `yarn install` in the sandbox, with a network, and the project runs outside too"
        } else if !self.has_mounts && self.plan.options.account.user.is_some() && self.says(NO_USER)
        {
            "only a name service knows your account, and landlock keeps that out of reach; use the \
             bwrap backend, or run this outside"
        } else if self.says(SIGNING) {
            "your signing keys are out of the sandbox's reach; sign outside it, or for an ssh key \
             add --ssh-agent"
        } else if self.says(&["secure config for a repo"])
            && !self.plan.policy.filesystem.user_tools.value
        {
            "jj needs this repository's settings, which the profile leaves out; set \
             filesystem.user_tools = true"
        } else {
            return self.git_met_a_mask().or_else(|| self.git_met_a_submodule());
        };
        Some(line.into())
    }

    /// These complain on stdout, which sbx does not read.
    fn installs_hooks(&self) -> bool {
        let words: Vec<_> =
            self.words().map(|word| word.rsplit('/').next().unwrap_or(word)).collect();
        let is_installer = |pair: &[&str]| {
            matches!(pair, ["pre-commit" | "prek" | "lefthook" | "lfs", "install" | "uninstall"])
        };
        let hooks = self.plan.repository.as_ref().map(|found| found.common.join("hooks"));
        words.windows(2).any(is_installer)
            && hooks.is_some_and(|hooks| self.plan.reach(&hooks).access == Access::Read)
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

    /// A submodule's `.git` file is a mount, and `git rm` gives no cause when it cannot remove that.
    fn git_met_a_submodule(&self) -> Option<String> {
        let is_blamed = |name: &&str| match self.stderr {
            Some(text) => text.contains(&format!("could not remove '{name}'")),
            None => {
                self.git_subcommands().contains(&"rm")
                    && self.words().any(|word| word.trim_end_matches('/') == *name)
                    && self.ending.status == crate::sandbox::Status::Exited(128)
            }
        };
        let top = self.plan.place.base();
        let pointers = self.plan.view.below(top).filter(|(at, mount)| {
            self.has_mounts && mount.cause.reason == Reason::VersionControl && at.ends_with(".git")
        });
        let name = pointers
            .filter_map(|(at, _)| at.parent()?.strip_prefix(top).ok()?.to_str())
            .find(is_blamed)?;
        let line = format!(
            "a command cannot remove the submodule {name}, and git may have deleted a part of it; \
             to finish, run git rm --force on it outside the sandbox"
        );
        Some(escape(&line).into())
    }
}
