//! One command, from outside: its streams, its signals and its end.

use std::io::IsTerminal;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use rustix::event::{PollFd, PollFlags};

use super::asking::Asking;
use super::background::Background;
use super::interrupts::{self, Interrupts, ends_a_run};
use super::live_lines::{LiveLines, Speaker};
use super::question::Asker;
use super::shell_link::{ShellLink, Typed};
use super::streams::{Passed, Streams};
use crate::notice::Notice;
use crate::policy::{Network, SHELL_LINK};
use crate::sandbox::backend::Fault;
use crate::sandbox::channel::Channel;
use crate::sandbox::protocol::{Ending, Event, Exceeded, Sign, Spec, Status};

/// Init ends a command at its timeout. If init is stuck, we give up this much later.
const BACKSTOP: Duration = Duration::from_secs(10);
/// How long a slow reader is waited for, once the command's time is up.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub struct Job<'a> {
    pub(super) spec: Spec,
    /// The command gets no terminal, whatever sbx has.
    pub(super) detached: bool,
    live_lines: Option<LiveLines<'a>>,
    shell: Option<ShellLink>,
    asking: Option<Asking<'a>>,
    pub(super) streams: &'a mut Streams,
    pub(super) interrupts: &'a mut Interrupts,
    pub(super) notify: &'a dyn Fn(Notice),
    network: &'a Network,
    /// Set under a shim, whose user may not have a sandbox in mind, and can add no option.
    pub shim: Option<crate::host::Grantee>,
}

/// Why the command has certainly not run.
pub enum NotStarted {
    Fault(Fault),
    /// The other side went without a word.
    Gone,
    TooSlow,
    /// sbx could not make its mounts from outside.
    CannotMount,
    Interrupted(i32),
}

impl<'a> Job<'a> {
    pub fn new(
        spec: Spec,
        keep_fds: &[RawFd],
        detached: bool,
        streams: &'a mut Streams,
        interrupts: &'a mut Interrupts,
        network: &'a Network,
        notify: &'a dyn Fn(Notice),
    ) -> Self {
        let spec = Spec {
            streams: streams.for_command(),
            keep_fds: keep_fds.to_vec(),
            signal_mask: interrupts.callers_mask(),
            ..spec
        };
        Self {
            spec,
            detached,
            live_lines: None,
            shell: None,
            asking: None,
            streams,
            interrupts,
            notify,
            network,
            shim: None,
        }
    }

    /// For a command whose stderr is where `speaker` prints.
    pub fn share_stderr_with(&mut self, speaker: &'a dyn Speaker, is_shell: bool) {
        self.live_lines = Some(LiveLines::begin(speaker));
        if is_shell && !crate::sys::is_inheritable(SHELL_LINK) {
            // Without it, the shell only lacks its hints.
            self.shell = ShellLink::new().ok();
        }
    }

    /// Under `--ask`. Without `owns_terminal`, each question is left to another terminal.
    pub fn ask_through(&mut self, asker: &'a dyn Asker, owns_terminal: bool) {
        self.asking = Some(Asking::new(asker, owns_terminal));
    }

    pub(super) fn add_shell_link(&mut self, passed: &mut Passed) {
        let theirs = self.shell.as_mut().and_then(|shell| shell.theirs.take());
        passed.extend(theirs.map(|fd| (fd, SHELL_LINK)));
    }

    /// Gives a command that was typed in the shell its hints, before the next prompt.
    fn follow_shell(&mut self, background: &mut dyn Background) {
        let (Some(shell), Some(lines)) = (&mut self.shell, &self.live_lines) else { return };
        let Some(mut typed) = shell.receive() else { return };
        self.streams.catch_up();
        let has_ended = matches!(typed, Typed::Ended { .. });
        if let Typed::Ended { stderr, .. } = &mut typed {
            *stderr = self.streams.evidence();
        }
        background.follow(typed).into_iter().for_each(|line| lines.add(line));
        lines.speak(self.streams);
        self.streams.forget_evidence();
        shell.answer(has_ended);
    }

    /// From the sending of the spec to the command's end.
    pub(super) fn attend(
        &mut self,
        channel: &mut Channel,
        ready_by: Instant,
        background: &mut dyn Background,
    ) -> Result<Ending, NotStarted> {
        let mut due = Some(ready_by);
        let mut has_started = false;
        let mut given_up = None;
        let mut stopped_by = None;
        loop {
            if let Some(signal) = stopped_by
                && self.interrupts.mirror_stop(signal, self.streams.terminal.is_some(), background)
            {
                stopped_by = None;
                // Init's report may be waiting, and is read before the time is looked at.
                due = due.map(|due| due.max(Instant::now() + BACKSTOP));
            }
            let readable = self.interrupts.source().into_iter().chain(background.sources());
            let readable = readable.chain(self.shell.iter().filter_map(ShellLink::source));
            let sources = readable.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            let lines_due = self.live_lines.as_ref().and_then(LiveLines::due);
            let until = [due, background.due(), self.streams.due(), lines_due];
            let until = until.into_iter().flatten().min();
            let has_event = channel.wait_with(sources.chain(self.streams.sources()), until);
            background.tend();
            self.streams.pump();
            self.follow_shell(background);
            if let Some(lines) = &self.live_lines {
                if let Some(asking) = &mut self.asking {
                    asking.tend(&background.questions(), self.streams, lines);
                }
                lines.tend(self.streams);
            }
            // An event that is waiting may be the start, after which a signal is the command's.
            if has_event {
                match channel.receive() {
                    Some(Event::Starting) => {
                        has_started = true;
                        let timeout = self.spec.limits.timeout;
                        self.streams.deadline =
                            timeout.and_then(|it| Instant::now().checked_add(it));
                        due = self.streams.deadline.and_then(|it| it.checked_add(BACKSTOP));
                    }
                    Some(Event::Stopped(signal)) => {
                        self.streams.step_aside();
                        stopped_by = Some(signal);
                    }
                    Some(Event::Sign(sign)) => self.tell(sign),
                    Some(Event::Ended(ending)) => return Ok(ending),
                    Some(Event::Failed(cause)) => {
                        return Err(NotStarted::Fault(anyhow!(cause).into()));
                    }
                    Some(_) => {}
                    None if !has_started => return Err(given_up.unwrap_or(NotStarted::Gone)),
                    None => match given_up {
                        Some(NotStarted::Interrupted(signal)) => return Ok(Ending::forced(signal)),
                        _ => return Ok(Ending::forced(libc::SIGKILL)),
                    },
                }
                continue;
            }
            while let Some(order) = self.interrupts.next() {
                if let Some(signal) = ends_a_run(&order).filter(|_| !has_started) {
                    given_up = Some(NotStarted::Interrupted(signal));
                }
                // If init has gone, the next read says so.
                let _ = channel.post(&order);
            }
            if due.is_some_and(|due| due <= Instant::now()) {
                if has_started {
                    return Ok(Ending::timed_out());
                }
                given_up.get_or_insert(NotStarted::TooSlow);
            }
            if given_up.is_some() && !has_started {
                // Init starts nothing that it cannot announce, so the next read settles the matter.
                channel.stop_listening();
            }
        }
    }

    fn tell(&mut self, sign: Sign) {
        match sign {
            Sign::Listens(port) => {
                let is_watched = !self.detached && std::io::stderr().is_terminal();
                if (is_watched || self.shim.is_some()) && self.network.publish.is_empty() {
                    (self.notify)(Notice::Listens { port, shim: self.shim.clone() });
                }
            }
        }
    }

    /// Lets go of a command that had a terminal of its own, once that has ended.
    pub(super) fn let_go(&mut self, ending: &Ending) {
        let was_interrupted = self.streams.terminal.as_ref().is_some_and(|one| one.has_interrupted);
        let has_unread = self.streams.terminal.as_ref().is_some_and(|one| one.has_unread_line());
        self.streams.let_go();
        if has_unread {
            (self.notify)(Notice::TypedLineUnread);
        }
        if was_interrupted && ending.status == Status::Signaled(libc::SIGINT) {
            // Bare, that key would have reached the script that runs the command too.
            crate::sys::signals::send(0, libc::SIGINT);
        }
    }

    /// Passes on what is left in the streams, once the command is gone.
    pub(super) fn wind_up(&mut self, ending: &mut Ending) {
        interrupts::reclaim_terminal();
        let soon = Instant::now() + LAST_WORDS;
        let deadline = match ending.exceeded {
            Some(_) => Some(soon),
            None => self.streams.deadline.map(|at| at.max(soon)),
        };
        let is_wanted = || self.interrupts.next().is_none_or(|order| ends_a_run(&order).is_none());
        let is_whole = self.streams.drain(deadline, is_wanted);
        // Without sbx between them, the command would still be waiting for its reader.
        if !is_whole && deadline.is_some_and(|at| at < Instant::now()) {
            ending.exceeded.get_or_insert(Exceeded::Timeout);
        }
        if let Some(lines) = self.live_lines.take() {
            lines.speak(self.streams);
        }
        // They were meant for the command.
        while self.interrupts.next().is_some() {}
    }
}
