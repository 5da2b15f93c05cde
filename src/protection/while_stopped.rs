//! Keeps the watcher going while job control has stopped sbx.
//!
//! `fg` wakes the command along with sbx, which could then not tell who had changed a file. And a
//! hidden file that was saved meanwhile would be open to the command. So a forked copy of sbx, in
//! a session of its own, watches until then and hands back what it has learned.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::watcher::Watcher;
use crate::sandbox::channel::Channel;
use crate::sys::process::{exit_at_once, fork};
use crate::sys::signals::{self, Mask};

/// How long the copy may take to hand over.
const PATIENCE: Duration = Duration::from_secs(10);

/// `stop` stops this process, and returns when it is continued.
pub fn watch(watcher: &mut Watcher, stop: &mut dyn FnMut()) {
    if watcher.due().is_none() {
        return stop();
    }
    // The user may save as soon as the shell shows that the job has stopped.
    watcher.wake();
    watcher.tick();
    // With no copy, a change is judged as it is beside a command that runs.
    let Ok((ours, theirs)) = UnixStream::pair() else { return stop() };
    let Ok(copy) = fork() else { return stop() };
    if copy == 0 {
        drop(ours);
        watch_until_closed(watcher, Channel::new(theirs));
        exit_at_once();
    }
    drop(theirs);
    stop();
    let mut channel = Channel::new(ours);
    channel.stop_talking();
    let has_answered = channel.wait_until(Instant::now() + PATIENCE);
    let handover = if has_answered { channel.receive() } else { None };
    signals::send(copy, libc::SIGKILL);
    crate::sys::spawn::wait(copy);
    watcher.take_over(handover);
}

/// The channel closes when sbx goes on, and also when it dies.
fn watch_until_closed(watcher: &mut Watcher, mut channel: Channel) {
    Mask::ALL.block();
    // This fails only in the leader of a process group, which a new child is not.
    let _ = rustix::process::setsid();
    loop {
        let source = watcher.source();
        let source = source.as_ref().map(|fd| PollFd::from_borrowed_fd(fd.as_fd(), PollFlags::IN));
        if channel.wait_with(source, watcher.due()) {
            break;
        }
        watcher.tend();
    }
    // If sbx has died, there is nobody to tell.
    let _ = channel.send(&watcher.hand_over());
}
