//! The command's standard streams: its caller's own, or pipes that sbx reads.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::PollFd;

use super::feed::Feed;
use super::read_only::StandIns;
use super::tap::Tap;
use super::terminal::Terminal;
use crate::output::captured::Captured;
use crate::output::tail::{KEPT, Tail};
use crate::sandbox::inside::Inside;
use crate::sandbox::monitor::errors::Errors;

/// It bounds the last reads against a writer that could not be killed.
const LAST_CHUNKS: usize = 4;
const GLANCE: Duration = Duration::from_millis(100);

/// Descriptors for a command, each with the number that it gets.
pub type Passed = Vec<(OwnedFd, RawFd)>;

#[derive(Default)]
pub struct Streams {
    /// `None` leaves the command ours.
    given: [Option<OwnedFd>; 3],
    stdout: Option<Tap>,
    stderr: Option<Tap>,
    /// If stderr is a file, its length before the run.
    log_start: Option<u64>,
    /// If it is the caller's own terminal, what the monitor has seen go there.
    pub(super) errors: Option<Arc<Errors>>,
    /// What a joined command's terminal showed, once that has been let go.
    last_shown: Option<String>,
    stdout_takes_stderr: bool,
    /// The caller's terminal, for each stream of a plain run that gets one of its own in its place.
    pub(super) withheld: Passed,
    /// When the command's time is up.
    pub(super) deadline: Option<Instant>,
    /// For a joined command.
    feed: Option<Feed>,
    pub(super) terminal: Option<Terminal>,
    pub(super) stand_ins: StandIns,
}

impl Streams {
    /// A pipe that takes stderr is passed through sbx, for the hints.
    pub fn given(
        stdin: Option<OwnedFd>,
        stdout: Option<OwnedFd>,
        stderr: OwnedFd,
    ) -> io::Result<Self> {
        let stderr = File::from(stderr);
        let about = stderr.metadata()?;
        let is_stderr = |fd: BorrowedFd| {
            let other = fd.try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
            other.is_ok_and(|it| (it.dev(), it.ino()) == (about.dev(), about.ino()))
        };
        let mut streams = Self { given: [stdin, stdout, None], ..Self::default() };
        let [stdin, stdout, _] = &streams.given;
        let is_shared = is_stderr(stdout.as_ref().map_or(io::stdout().as_fd(), AsFd::as_fd));
        // Any other way into the same pipe would overtake the relay.
        let has_other_way = || {
            let others = crate::sys::inherited_descriptors().unwrap_or_default().into_iter();
            let mut others = others.filter(|fd| *fd > 2).flat_map(crate::sys::duplicate);
            is_stderr(stdin.as_ref().map_or(io::stdin().as_fd(), AsFd::as_fd))
                || others.any(|fd| is_stderr(fd.as_fd()))
        };
        let is_pipe = about.file_type().is_fifo() || about.file_type().is_socket();
        if !is_pipe || (is_shared && has_other_way()) {
            streams.log_start = about.is_file().then_some(about.len());
            streams.given[2] = Some(stderr.into());
            return Ok(streams);
        }
        let (tap, end) = Tap::relaying(stderr)?;
        if is_shared {
            // One pipe takes both, so that they keep their order.
            streams.given[1] = Some(end.try_clone()?);
        }
        streams.stderr = Some(tap);
        streams.given[2] = Some(end);
        Ok(streams)
    }

    pub fn captured(stdin: Option<OwnedFd>, limit: usize) -> io::Result<Self> {
        let (stdout, out) = Tap::capturing(limit)?;
        let (stderr, err) = Tap::capturing(limit)?;
        Ok(Self {
            given: [stdin, Some(out), Some(err)],
            stdout: Some(stdout),
            stderr: Some(stderr),
            ..Self::default()
        })
    }

    /// The end of what the command wrote to stderr, if sbx could see it.
    pub fn evidence(&self) -> Option<String> {
        if let Some(errors) = &self.errors {
            // The monitor misses some writes, so silence proves nothing.
            return Some(errors.heard().text()).filter(|text| !text.trim().is_empty());
        }
        match (self.stderr_tap(), self.stderr_terminal()) {
            (Some(tap), _) => Some(tap.tail.text()),
            (_, Some(terminal)) => Some(terminal.shown.text()),
            _ => self.last_shown.clone().or_else(|| Some(self.end_of_log()?.text())),
        }
    }

    /// Evidence starts anew from here.
    pub(super) fn forget_evidence(&mut self) {
        if let Some(errors) = &self.errors {
            errors.heard().clear();
        }
        for tap in self.stdout.iter_mut().chain(&mut self.stderr) {
            tap.tail.clear();
        }
        if let Some(terminal) = &mut self.terminal {
            terminal.shown.clear();
        }
    }

    /// Whether the command has left a line of stderr unfinished, as far as sbx can see.
    pub(super) fn is_within_a_line(&self) -> bool {
        match (&self.errors, self.stderr_tap(), self.stderr_terminal()) {
            (Some(errors), ..) => errors.heard().is_within_a_line(),
            (_, Some(tap), _) => tap.is_within_a_line(),
            (.., Some(terminal)) => terminal.shown.is_within_a_line(),
            _ => self.end_of_log().is_some_and(|tail| tail.is_within_a_line()),
        }
    }

    fn stderr_tap(&self) -> Option<&Tap> {
        self.stderr.as_ref().or(self.stdout.as_ref().filter(|_| self.stdout_takes_stderr))
    }

    fn stderr_terminal(&self) -> Option<&Terminal> {
        let is_relayed = self.given[2].as_ref().is_some_and(OwnedFd::is_terminal)
            || self.withheld.iter().any(|(_, number)| *number == 2);
        self.terminal.as_ref().filter(|_| is_relayed)
    }

    fn end_of_log(&self) -> Option<Tail> {
        let start = self.log_start?;
        let file = File::open(format!("/proc/self/fd/{}", self.for_command()[2])).ok()?;
        let from = file.metadata().ok()?.len().saturating_sub(KEPT as u64).max(start);
        let mut bytes = vec![0; KEPT];
        let length = file.read_at(&mut bytes, from).ok()?;
        let mut tail = Tail::default();
        tail.push(&bytes[..length]);
        Some(tail)
    }

    /// Stdout and stderr, if they were captured.
    pub fn into_captured(self) -> Option<(Captured, Captured)> {
        self.stdout?.captured.zip(self.stderr?.captured)
    }

    pub fn for_command(&self) -> [RawFd; 3] {
        [0, 1, 2].map(|fd| self.given[fd as usize].as_ref().map_or(fd, AsRawFd::as_raw_fd))
    }

    /// For a plain run, before its backend starts: nothing in the sandbox is to get the caller's
    /// terminal, and the command gets one that sbx relays.
    pub fn withhold_terminal(&mut self) -> io::Result<()> {
        for (fd, number) in self.for_command().into_iter().zip(0..) {
            let stream = crate::sys::duplicate(fd)?;
            if stream.is_terminal() {
                let null = File::options().read(true).write(true).open("/dev/null")?;
                self.given[number as usize] = Some(null.into());
                self.withheld.push((stream, number));
            }
        }
        Ok(())
    }

    /// If the caller's terminal is withheld, returns the command's own.
    pub(super) fn open_terminal(&mut self, inside: Option<&Inside>) -> io::Result<Option<OwnedFd>> {
        let Some((callers, _)) = self.withheld.last() else { return Ok(None) };
        let opened = Terminal::open(inside, [callers.as_fd(); 3])?;
        let (terminal, theirs) = opened.ok_or(io::ErrorKind::NotFound)?;
        self.terminal = Some(terminal);
        Ok(Some(theirs))
    }

    /// For a command that inherits its descriptors: those to put in the place of some of them.
    pub(super) fn replacements(
        &mut self,
        keep: &[RawFd],
        inside: &Inside,
    ) -> anyhow::Result<Passed> {
        let inherited = crate::sys::inherited_descriptors()?.into_iter().filter(|fd| *fd > 2);
        let all = self.for_command().into_iter().zip(0..).chain(inherited.map(|fd| (fd, fd)));
        let mut passed = Passed::new();
        for (fd, number) in all.filter(|(_, number)| !keep.contains(number)) {
            let own = crate::sys::duplicate(fd)?;
            if let Some(stand_in) = self.stand_ins.of(own.as_fd(), number, inside)? {
                passed.push((stand_in, number));
            }
        }
        Ok(passed)
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = PollFd<'_>> {
        let others = self
            .feed
            .iter()
            .filter_map(Feed::source)
            .chain(self.terminal.iter().flat_map(Terminal::sources));
        self.stdout.iter().chain(&self.stderr).flat_map(Tap::sources).chain(others)
    }

    pub(super) fn pump(&mut self) {
        for tap in self.stdout.iter_mut().chain(&mut self.stderr) {
            tap.pump();
        }
        self.feed.iter_mut().for_each(Feed::pump);
        self.terminal.iter_mut().for_each(Terminal::pump);
    }

    /// Passes on what the command has written so far.
    pub(super) fn catch_up(&mut self) {
        self.pump();
        self.terminal.iter_mut().for_each(Terminal::show_rest);
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.terminal.as_ref()?.due()
    }

    /// The command has stopped or ended.
    pub(super) fn step_aside(&mut self) {
        self.terminal.iter_mut().for_each(Terminal::step_aside);
    }

    /// For a joined command, whose background may outlive it: puts sbx between it and each pipe,
    /// socket and terminal of the caller's. Returns its three streams, and its terminal.
    pub(super) fn relay(
        &mut self,
        inside: Option<&Inside>,
        detached: bool,
    ) -> io::Result<(Passed, Option<OwnedFd>)> {
        let own = |fd| crate::sys::duplicate(fd).map(File::from);
        let [stdin, stdout, stderr] = self.for_command().map(own);
        let callers = [stdin?, stdout?, stderr?];
        let has_terminal = !detached || callers.iter().any(File::is_terminal);
        let opened =
            has_terminal.then(|| Terminal::open(inside, callers.each_ref().map(AsFd::as_fd)));
        let (terminal, theirs) = opened.transpose()?.flatten().unzip();
        self.terminal = terminal;
        let stderr = callers[2].metadata()?;
        let relayed = self.stderr.as_ref().map(|_| (stderr.dev(), stderr.ino()));
        let (mut passed, mut stdout_is) = (Passed::new(), None);
        for (stream, number) in callers.into_iter().zip(0..) {
            let about = stream.metadata()?;
            let (kind, identity) = (about.file_type(), Some((about.dev(), about.ino())));
            let tap = if number == 1 { &mut self.stdout } else { &mut self.stderr };
            let end = match &theirs {
                Some(terminal) if stream.is_terminal() => terminal.try_clone()?,
                _ if kind.is_dir() => {
                    return Err(io::Error::other(format!("descriptor {number} is a folder")));
                }
                _ if !kind.is_fifo() && !kind.is_socket() => stream.into(),
                _ if number == 0 => Feed::new(stream.into(), kind.is_fifo())
                    .map(|(feed, end)| (self.feed = Some(feed), end).1)?,
                _ if tap.is_some() || (number == 1 && identity == relayed) => stream.into(),
                // Two relays would change the order of what shares one pipe.
                _ if identity == stdout_is => {
                    self.stdout_takes_stderr = true;
                    passed[1].0.try_clone()?
                }
                _ => Tap::relaying(stream).map(|(new, end)| (*tap = Some(new), end).1)?,
            };
            if number == 1 {
                stdout_is = identity;
                // Or the relay's pipe would poll as closed once the command had closed it.
                self.given[1].get_or_insert(end.try_clone()?);
            }
            passed.push((end, number));
        }
        Ok((passed, theirs))
    }

    /// Where a joined command's output comes out.
    pub(super) fn read_ends(&self) -> Vec<BorrowedFd<'_>> {
        let pipes = self.stdout.iter().chain(&self.stderr).filter_map(Tap::read_end);
        pipes.chain(self.terminal.iter().map(Terminal::master)).collect()
    }

    pub(super) fn let_go(&mut self) {
        self.last_shown = self.stderr_terminal().map(|terminal| terminal.shown.text());
        (self.feed, self.terminal) = (None, None);
    }

    /// Takes what is left in the pipes, once nothing writes to them. It waits for a slow reader
    /// until `deadline`, or for as long as `is_wanted`. False if some is left.
    pub(super) fn drain(
        &mut self,
        deadline: Option<Instant>,
        mut is_wanted: impl FnMut() -> bool,
    ) -> bool {
        self.step_aside();
        for tap in self.stdout.iter_mut().chain(&mut self.stderr) {
            for _ in 0..LAST_CHUNKS {
                while !tap.flush(Instant::now() + GLANCE) {
                    if !is_wanted() || deadline.is_some_and(|deadline| deadline < Instant::now()) {
                        return false;
                    }
                }
                if !tap.pump() {
                    break;
                }
            }
        }
        true
    }
}
