//! Work that goes on while a command runs.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use super::shell_link::Typed;
use crate::policy::HostRule;

pub trait Background {
    /// Each is readable when there is work.
    fn sources(&self) -> Vec<BorrowedFd<'_>>;
    fn due(&self) -> Option<Instant>;
    fn tend(&mut self);
    /// In `sbx shell`: returns the hints for a typed command that has ended.
    fn follow(&mut self, typed: Typed) -> Vec<String>;
    /// Under `--ask`: those that wait for an answer, the oldest first.
    fn questions(&self) -> Vec<HostRule>;
    /// `stop` stops this process, and returns when it is continued.
    fn while_stopped(&mut self, stop: &mut dyn FnMut()) {
        stop();
    }
}
