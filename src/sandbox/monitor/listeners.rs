//! Takes the waiting calls from a sandbox's listeners.
//!
//! A process can have only one listener above it, and a listener has one filter. So where commands
//! may need different filters, each installs its own, and sends the listener to a mailbox.

use std::collections::VecDeque;
use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};

use crate::sandbox::channel::wait_for;
use crate::sandbox::protocol::Label;
use crate::sys::notify::{self, Listener, Notification};

/// What init has sent out.
pub enum Source {
    /// The listener of the whole sandbox.
    Listener(OwnedFd),
    Mailbox(OwnedFd),
}

pub struct Waiting {
    pub call: Notification,
    pub listener: Arc<Listener>,
    pub label: Label,
}

pub struct Turn {
    pub waiting: Option<Waiting>,
    /// One of the other sources is readable, or the time has come.
    pub has_chores: bool,
}

pub struct Listeners {
    stopped: PipeReader,
    mailbox: Option<OwnedFd>,
    open: Vec<(Arc<Listener>, Label)>,
    taken: VecDeque<Waiting>,
}

impl Listeners {
    /// They end when the other end of `stopped` closes.
    pub fn new(source: Source, stopped: PipeReader) -> Self {
        let mut listeners =
            Self { stopped, mailbox: None, open: Vec::new(), taken: VecDeque::new() };
        match source {
            Source::Listener(listener) => listeners.add(listener.into(), 0),
            Source::Mailbox(mailbox) => listeners.mailbox = Some(mailbox),
        }
        listeners
    }

    fn add(&mut self, listener: Listener, label: u64) {
        listener.wake_in_turn();
        self.open.push((Arc::new(listener), Label::from_word(label)));
    }

    /// Waits for a call, for one of `others` or for the time. A signal can interrupt a call until
    /// it has been taken, so all that wait are taken before any is answered.
    pub fn next(&mut self, others: &[BorrowedFd], due: Option<Instant>) -> Option<Turn> {
        loop {
            let events = self.poll(others, due);
            let (of_others, events) = events.split_at(others.len());
            let (of_listeners, rest) = events.split_at(self.open.len());
            if !rest[0].is_empty() {
                return None;
            }
            let has_chores = of_others.iter().any(|events| !events.is_empty())
                || due.is_some_and(|due| due <= Instant::now());
            let before = self.taken.len();
            for (at, events) in of_listeners.iter().enumerate().rev() {
                let (listener, label) = &self.open[at];
                if events.contains(PollFlags::HUP) {
                    // Its last process has ended.
                    self.open.swap_remove(at);
                } else if events.contains(PollFlags::IN)
                    // This fails only if the caller has been interrupted or killed.
                    && let Ok(call) = listener.receive()
                {
                    let listener = Arc::clone(listener);
                    self.taken.push_back(Waiting { call, listener, label: *label });
                }
            }
            if let Some(mailbox) = &self.mailbox
                && !rest[1].is_empty()
                && let Some((listener, label)) = notify::collect(mailbox.as_fd())
            {
                self.add(listener, label);
            }
            if has_chores || (self.taken.len() == before && before > 0) {
                return Some(Turn { waiting: self.taken.pop_front(), has_chores });
            }
        }
    }

    /// The events of `others`, of each listener, of `stopped` and of the mailbox.
    fn poll(&self, others: &[BorrowedFd], due: Option<Instant>) -> Vec<PollFlags> {
        let listeners = self.open.iter().map(|(listener, _)| listener.as_fd());
        let own = [self.stopped.as_fd()].into_iter().chain(self.mailbox.iter().map(AsFd::as_fd));
        let all = others.iter().copied().chain(listeners).chain(own);
        let mut sources: Vec<_> =
            all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        wait_for(&mut sources, if self.taken.is_empty() { due } else { Some(Instant::now()) });
        sources.iter().map(PollFd::revents).collect()
    }
}
