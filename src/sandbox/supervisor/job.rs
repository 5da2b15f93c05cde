//! One command, from outside: its streams, its signals and its end.

use std::os::fd::{BorrowedFd, RawFd};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use rustix::event::{PollFd, PollFlags};

use super::interrupts::{self, Interrupts, ends_a_run};
use super::monitor::Monitor;
use super::streams::Streams;
use crate::plan::{Invocation, Plan, Variables};
use crate::sandbox::backend::Fault;
use crate::sandbox::channel::Channel;
use crate::sandbox::protocol::{Ending, Event, Exceeded, Sign, Spec, Status};

/// Init ends a command at its timeout. If init is stuck, we give up this much later.
const BACKSTOP: Duration = Duration::from_secs(10);
/// How long a slow reader is waited for, once the command's time is up.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub struct Job<'a> {
    pub plan: &'a Plan,
    pub invocation: &'a Invocation,
    pub keep_fds: &'a [RawFd],
    pub streams: &'a mut Streams,
    pub interrupts: &'a mut Interrupts,
    /// Hears what init notices while the command runs.
    pub on_sign: &'a dyn Fn(Sign),
    /// Hears at once of a protected file that was put back.
    pub notify: &'a dyn Fn(String),
}

/// Work that goes on while a command runs.
pub(super) trait Background {
    fn source(&self) -> Option<BorrowedFd<'_>>;
    fn due(&self) -> Option<Instant>;
    /// Returns what there is to say.
    fn tend(&mut self, plan: &Plan) -> Vec<String>;
}

/// Why the command has certainly not run.
pub(super) enum NotStarted {
    Fault(Fault),
    /// The other side went without a word.
    Gone,
    TooSlow,
    Interrupted(i32),
}

impl Job<'_> {
    pub(super) fn spec(&self, variables: Variables) -> Spec {
        Spec {
            command: self.invocation.argv.clone(),
            cwd: self.invocation.cwd.clone().into(),
            variables: variables.0.into_iter().collect(),
            limits: self.invocation.limits,
            streams: self.streams.for_command(),
            keep_fds: self.keep_fds.to_vec(),
            signal_mask: self.interrupts.callers_mask(),
            explain: self.invocation.explain,
            has_terminal: false,
            passed: Vec::new(),
        }
    }

    /// From the sending of the spec to the command's end. `None` if that was not reported.
    pub(super) fn attend(
        &mut self,
        channel: &mut Channel,
        ready_by: Instant,
        background: &mut dyn Background,
    ) -> Result<Option<Ending>, NotStarted> {
        let (mut due, mut has_started) = (Some(ready_by), false);
        let (mut given_up, mut stopped_by) = (None, None);
        let mut monitor: Option<Monitor> = None;
        loop {
            stopped_by.take_if(|signal| {
                let has_stopped =
                    self.interrupts.mirror_stop(*signal, self.streams.terminal.is_some());
                // Init's report may be waiting, and is read before the time is looked at.
                due = due
                    .map(|due| if has_stopped { due.max(Instant::now() + BACKSTOP) } else { due });
                has_stopped
            });
            let readable = self.interrupts.source().into_iter().chain(background.source());
            let readable = readable.chain(monitor.as_ref().map(Monitor::source));
            let sources = readable.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            let until = due.into_iter().chain(background.due()).chain(self.streams.due()).min();
            let has_event = channel.wait_with(sources.chain(self.streams.sources()), until);
            background.tend(self.plan).into_iter().for_each(self.notify);
            self.streams.pump();
            if let Some(monitor) = &monitor {
                monitor.answer();
            }
            match has_event.then(|| channel.receive()) {
                Some(Some(Event::Starting)) => {
                    has_started = true;
                    monitor = channel.take_descriptor().map(Monitor::new);
                    self.streams.deadline = self
                        .invocation
                        .limits
                        .timeout
                        .and_then(|limit| Instant::now().checked_add(limit));
                    due = self.streams.deadline.and_then(|deadline| deadline.checked_add(BACKSTOP));
                }
                Some(Some(Event::Stopped(signal))) => {
                    self.streams.step_aside();
                    stopped_by = Some(signal);
                }
                Some(Some(Event::Sign(sign))) => (self.on_sign)(sign),
                Some(Some(Event::Ended(ending))) => return Ok(Some(ending)),
                Some(Some(Event::Failed(cause))) => {
                    return Err(NotStarted::Fault(anyhow!(cause).into()));
                }
                Some(Some(Event::Ready | Event::Idle(_) | Event::Over(_))) | None => {}
                Some(None) if !has_started => return Err(given_up.unwrap_or(NotStarted::Gone)),
                Some(None) => {
                    return Ok(match given_up {
                        Some(NotStarted::Interrupted(signal)) => Some(Ending::killed_by(signal)),
                        _ => None,
                    });
                }
            }
            // An event that is waiting may be the start, after which a signal is the command's.
            while let Some(order) = (!has_event).then(|| self.interrupts.next()).flatten() {
                if let Some(signal) = ends_a_run(&order).filter(|_| !has_started) {
                    given_up = Some(NotStarted::Interrupted(signal));
                }
                let _ = channel.post(&order);
            }
            if !has_event && due.is_some_and(|due| due <= Instant::now()) {
                if has_started {
                    let ending = Ending::plain(Status::Signaled(libc::SIGKILL));
                    return Ok(Some(Ending {
                        exceeded: Some(Exceeded::Timeout),
                        is_forced: true,
                        ..ending
                    }));
                }
                given_up.get_or_insert(NotStarted::TooSlow);
            }
            if given_up.is_some() && !has_started {
                // Init starts nothing that it cannot announce, so the next read settles the matter.
                channel.stop_listening();
            }
        }
    }

    /// Passes on what is left in the streams, once the command is gone.
    pub(super) fn wind_up(&mut self, ending: Option<&mut Ending>) {
        interrupts::reclaim_terminal();
        let soon = Instant::now() + LAST_WORDS;
        let was_cut_short = ending.as_ref().is_some_and(|ending| ending.exceeded.is_some());
        let deadline =
            if was_cut_short { Some(soon) } else { self.streams.deadline.map(|at| at.max(soon)) };
        let is_wanted = || self.interrupts.next().is_none_or(|order| ends_a_run(&order).is_none());
        let is_whole = self.streams.drain(deadline, is_wanted);
        // Without sbx between them, the command would still be waiting for its reader.
        if let Some(ending) =
            ending.filter(|_| !is_whole && deadline.is_some_and(|at| at < Instant::now()))
        {
            ending.exceeded.get_or_insert(Exceeded::Timeout);
        }
        // They were meant for the command.
        while self.interrupts.next().is_some() {}
    }
}
