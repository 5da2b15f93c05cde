//! Work that goes on while a command runs.

use std::os::fd::BorrowedFd;
use std::time::Instant;

pub trait Background {
    /// Each is readable when there is work.
    fn sources(&self) -> Vec<BorrowedFd<'_>>;
    fn due(&self) -> Option<Instant>;
    fn tend(&mut self);
    /// `stop` stops this process, and returns when it is continued.
    fn while_stopped(&mut self, stop: &mut dyn FnMut()) {
        stop();
    }
}
