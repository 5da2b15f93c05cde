//! The connections that `--ask` holds until the user has answered.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Mutex;
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};
use tokio::sync::Notify;

use super::lock;
use crate::policy::{ASK_PATIENCE, HostRule};

/// A command that asks for more at once has the rest refused.
const MOST_OPEN: usize = 8;
const MOST_DECLINED: usize = 1024;

/// Each is about one host and one port.
pub struct Questions {
    state: Mutex<State>,
    /// Wakes the connections, to look whether they have their answer.
    changed: Notify,
    /// Wakes the session.
    bell: OwnedFd,
}

#[derive(Default)]
struct State {
    /// One entry for each connection that waits.
    waiting: Vec<HostRule>,
    declined: Vec<HostRule>,
}

/// A connection's place among those that wait, which it gives up however its wait ends.
struct Waiting<'a>(&'a Questions, &'a HostRule);

impl Questions {
    pub fn new() -> io::Result<Self> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { state: Mutex::default(), changed: Notify::new(), bell })
    }

    /// Waits until `is_allowed`, or the user has said no, or the time is up.
    pub async fn ask(&self, about: &HostRule, is_allowed: impl Fn() -> bool) {
        let open = self.open();
        if open.len() >= MOST_OPEN && !open.contains(about) {
            return;
        }
        lock(&self.state).waiting.push(about.clone());
        let _waiting = Waiting(self, about);
        let answered = async {
            loop {
                let changed = self.changed.notified();
                if is_allowed() || lock(&self.state).declined.contains(about) {
                    return;
                }
                self.ring();
                changed.await;
            }
        };
        let _ = tokio::time::timeout(patience(), answered).await;
    }

    /// Each once, the oldest first.
    pub fn open(&self) -> Vec<HostRule> {
        let state = lock(&self.state);
        let mut open = Vec::new();
        for about in state.waiting.iter().filter(|it| !state.declined.contains(it)) {
            if !open.contains(about) {
                open.push(about.clone());
            }
        }
        open
    }

    /// It is not asked again in this sandbox.
    pub fn decline(&self, about: &HostRule) {
        let declined = &mut lock(&self.state).declined;
        if declined.len() == MOST_DECLINED {
            declined.remove(0);
        }
        declined.push(about.clone());
        self.changed.notify_waiters();
    }

    pub fn rules_have_changed(&self) {
        self.changed.notify_waiters();
    }

    /// Readable from [`ring`](Self::ring) until [`hush`](Self::hush).
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    pub fn ring(&self) {
        // It fails only if it has rung too often to count.
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    /// Whether it had rung.
    pub fn hush(&self) -> bool {
        rustix::io::read(&self.bell, &mut [0; 8]).is_ok()
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let Self(questions, about) = self;
        let waiting = &mut lock(&questions.state).waiting;
        if let Some(place) = waiting.iter().position(|it| it == *about) {
            waiting.remove(place);
        }
        questions.ring();
    }
}

fn patience() -> Duration {
    // Lets the tests wait less. A release build does not read it.
    let shorter = std::env::var("SBX_TEST_ASK_MS").ok().filter(|_| cfg!(debug_assertions));
    shorter.and_then(|text| text.parse().ok()).map_or(ASK_PATIENCE, Duration::from_millis)
}
