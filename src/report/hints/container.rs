//! The hints for what landlock closes since it cannot make a private one.

use super::Evidence;
use super::complaints::{is_about_a_file, paths_in};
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
}
