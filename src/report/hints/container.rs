//! The hints for what landlock closes since it cannot make a private one.

use super::Evidence;
use super::complaints::{is_about_a_file, paths_in};
use crate::policy::Access;
use crate::sandbox::backend::container::{self, FOLDERS, TERMINALS};

/// The functions that use those places without naming them, as they show in an error.
const USERS: &[&str] = &[
    "semlock",
    "sem_open",
    "shm_open",
    "tmpfile",
    "openpty",
    "forkpty",
    "out of pty",
    "pseudo-terminal",
];

impl Evidence<'_> {
    pub(super) fn container(&self) -> Option<String> {
        if self.has_mounts {
            return None;
        }
        if self.says(&["shmget", "semget", "msgget", "mq_open"]) && self.says(&["not permitted"]) {
            return Some(
                "landlock has no System V IPC; run that outside the sandbox, or under bwrap".into(),
            );
        }
        if self.says(&["a usable wildcard ip"]) {
            return Some(
                "Gradle needs UDP for its locks, which landlock cannot keep to this machine; use the \
                 bwrap backend, or allow it with --net"
                    .into(),
            );
        }
        if let Some(line) = self.yarn_met_the_users_settings() {
            return Some(line);
        }
        // Inside another sbx, the outer run decides what is shared.
        if self.plan.policy.process.container.value || crate::host::is_in_sandbox() {
            return None;
        }
        // The workspace and the home folder may lie in /tmp too.
        let is_closed = |path: &str| {
            let path = std::path::Path::new(path);
            let own = self.plan.place.workspace.as_deref();
            FOLDERS.iter().chain(&TERMINALS).any(|shared| path.starts_with(shared))
                && !own.is_some_and(|own| path.starts_with(own))
                && !path.starts_with(&self.plan.home)
        };
        let mut complaints = self.stderr?.lines().filter(|line| is_about_a_file(line));
        let names_one = complaints.any(|line| paths_in(line).any(is_closed));
        let is_denied = self.says(&["permission denied", "eacces", "out of pty"]);
        if !is_denied || !(names_one || self.says(USERS)) {
            return None;
        }
        let cure = match container::check(self.plan) {
            Ok(()) => "if this container is the job's own, share them with --container".into(),
            Err(fault) => format!("--container cannot share them here, since {}", fault.cause),
        };
        Some(format!(
            "under landlock, /tmp, /dev/shm and new terminals are closed, and $TMPDIR is private; {cure}"
        ))
    }

    /// Yarn says so on stdout, which sbx does not read. It cannot be told to skip that folder.
    fn yarn_met_the_users_settings(&self) -> Option<String> {
        let plan = self.plan;
        let file = plan.home.join(".yarnrc.yml");
        let copied = plan.copied_files.iter().find(|copied| copied.path == file)?;
        let is_met = self.runs("yarn")
            && plan.place.cwd.starts_with(&plan.home)
            && plan.reach(&file).access == Access::None;
        let risk = if copied.left_out.is_empty() { "" } else { ", which shows the logins in it" };
        is_met.then(|| {
            format!(
                "Yarn reads the .yarnrc.yml of each folder above the project, and landlock cannot put \
                 a copy in the place of yours; use the bwrap backend, or add --read ~/.yarnrc.yml{risk}"
            )
        })
    }
}
