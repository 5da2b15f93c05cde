//! The line for what a plain run left running, and sbx ended.

use super::Evidence;
use crate::output::terminal::escape;
use crate::sandbox::{LeftRunning, Service, Status};

const MOST_NAMED: usize = 3;
/// A command with one of these words means to leave something running.
#[rustfmt::skip]
const STARTING: &[&str] = &[
    "start", "restart", "nohup", "setsid", "-d", "--daemon", "--daemonize", "--detach", "--fork",
    "--start", "--start-server",
];

impl Evidence<'_> {
    /// A tool's own helper gets no line, since the tool starts another when it needs one.
    pub fn left_running(&self) -> Option<String> {
        let is_meant = self.calls.iter().any(|call| call.is_background)
            || self.words().any(|word| STARTING.contains(&word));
        let was_to_stay =
            matches!(self.ending.status, Status::Exited(_)) && (is_meant || self.has_succeeded());
        let is_missed = |left: &&LeftRunning| match left.service {
            _ if left.was_interrupted => true,
            _ if !was_to_stay => false,
            Service::Unused => true,
            Service::Used => is_meant,
            // In `git branch -d old && git pull`, the word is not about git's chore.
            Service::None => !left.is_chore || (is_meant && !left.name.starts_with("git")),
        };
        let missed = self.ending.left_running.iter().filter(is_missed);
        let mut names: Vec<_> = missed.map(|left| left.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let (verb, them) = match names.len() {
            0 => return None,
            1 => ("was", "it"),
            _ => ("were", "them"),
        };
        let more = if names.len() > MOST_NAMED { " and more" } else { "" };
        names.truncate(MOST_NAMED);
        let line = format!(
            "{}{more} {verb} still running when the command ended, so sbx stopped {them}; to keep \
             {them} running, use --join NAME",
            names.join(", ")
        );
        Some(escape(&line).into())
    }
}
