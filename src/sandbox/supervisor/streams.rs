//! The command's standard streams: its caller's own, or pipes that sbx reads.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::feed::Feed;
use super::read_only::StandIns;
use super::terminal::Terminal;
use crate::output::captured::Captured;
use crate::sandbox::channel::wait_for;
use crate::sandbox::inside::Inside;

/// How much of stderr's end is kept as evidence for hints.
const EVIDENCE: usize = 8 << 10;
/// A write of no more than this to a pipe that polls ready does not block.
const PIPE_BUF: usize = 4096;
/// The most that a pipe can be made to hold. Reading all of it cuts no write in two.
const CHUNK: usize = 1 << 20;
/// It bounds the last reads against a writer that could not be killed.
const LAST_CHUNKS: usize = 4;
const GLANCE: Duration = Duration::from_millis(100);

/// Descriptors for a command, each with the number that it gets.
pub type Passed = Vec<(OwnedFd, RawFd)>;

pub struct Streams {
    /// `None` leaves the command ours.
    given: [Option<OwnedFd>; 3],
    stdout: Option<Tap>,
    stderr: Option<Tap>,
    /// If stderr is a file, its length before the run.
    log_start: Option<u64>,
    is_captured: bool,
    /// When the command's time is up.
    pub(super) deadline: Option<Instant>,
    /// For a joined command.
    feed: Option<Feed>,
    pub(super) terminal: Option<Terminal>,
    pub(super) stand_ins: StandIns,
}

struct Tap {
    /// `None` once there is nobody left to pass it on to.
    pipe: Option<PipeReader>,
    seen: Captured,
    /// Where it goes on to, and what has not gone yet.
    relay: Option<(File, Vec<u8>)>,
}

impl Streams {
    /// A pipe that takes only stderr is passed through sbx, for the hints.
    pub fn given(
        stdin: Option<OwnedFd>,
        stdout: Option<OwnedFd>,
        stderr: OwnedFd,
    ) -> io::Result<Self> {
        let stderr = File::from(stderr);
        let about = stderr.metadata()?;
        let other = rustix::fs::fstat(stdout.as_ref().map_or(io::stdout().as_fd(), AsFd::as_fd))?;
        let is_pipe = about.file_type().is_fifo() || about.file_type().is_socket();
        // A relay would change the order of two streams that share a pipe.
        let (tap, stderr) = match is_pipe && other.st_ino != about.ino() {
            true => Tap::new(EVIDENCE, Some(stderr)).map(|(tap, end)| (Some(tap), end))?,
            false => (None, stderr.into()),
        };
        let log_start = about.is_file().then_some(about.len());
        Ok(Self {
            given: [stdin, stdout, Some(stderr)],
            stdout: None,
            stderr: tap,
            log_start,
            is_captured: false,
            deadline: None,
            feed: None,
            terminal: None,
            stand_ins: StandIns::default(),
        })
    }

    pub fn captured(stdin: Option<OwnedFd>, limit: usize) -> io::Result<Self> {
        let ((stdout, out), (stderr, err)) = (Tap::new(limit, None)?, Tap::new(limit, None)?);
        Ok(Self {
            given: [stdin, Some(out), Some(err)],
            stdout: Some(stdout),
            stderr: Some(stderr),
            log_start: None,
            is_captured: true,
            deadline: None,
            feed: None,
            terminal: None,
            stand_ins: StandIns::default(),
        })
    }

    /// The end of what the command wrote to stderr, if sbx could see it.
    pub fn evidence(&self) -> Option<String> {
        if let Some(tap) = &self.stderr {
            return Some(String::from_utf8_lossy(&tap.seen.last(EVIDENCE)).into());
        }
        let start = self.log_start?;
        let file = File::open(format!("/proc/self/fd/{}", self.for_command()[2])).ok()?;
        let from = file.metadata().ok()?.len().saturating_sub(EVIDENCE as u64).max(start);
        let mut bytes = vec![0; EVIDENCE];
        let length = file.read_at(&mut bytes, from).ok()?;
        Some(String::from_utf8_lossy(&bytes[..length]).into())
    }

    /// Stdout and stderr, if they were captured.
    pub fn into_captured(self) -> Option<(Captured, Captured)> {
        Some((self.stdout?.seen, self.stderr?.seen)).filter(|_| self.is_captured)
    }

    pub fn for_command(&self) -> [RawFd; 3] {
        [0, 1, 2].map(|fd| self.given[fd as usize].as_ref().map_or(fd, AsRawFd::as_raw_fd))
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
        let taps = self.stdout.iter().chain(&self.stderr).filter_map(|tap| match &tap.relay {
            Some((target, unsent)) if !unsent.is_empty() => {
                Some(PollFd::new(target, PollFlags::OUT))
            }
            _ => Some(PollFd::new(tap.pipe.as_ref()?, PollFlags::IN)),
        });
        taps.chain(others)
    }

    pub(super) fn pump(&mut self) {
        for tap in self.stdout.iter_mut().chain(&mut self.stderr) {
            tap.pump();
        }
        self.feed.iter_mut().for_each(Feed::pump);
        self.terminal.iter_mut().for_each(Terminal::pump);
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
                _ if tap.is_some() => stream.into(),
                // Two relays would change the order of what shares one pipe.
                _ if identity == stdout_is => passed[1].0.try_clone()?,
                _ => {
                    Tap::new(EVIDENCE, Some(stream)).map(|(new, end)| (*tap = Some(new), end).1)?
                }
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
        let pipes = self.stdout.iter().chain(&self.stderr).filter_map(|tap| tap.pipe.as_ref());
        pipes.map(AsFd::as_fd).chain(self.terminal.iter().map(Terminal::master)).collect()
    }

    pub(super) fn let_go(&mut self) {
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

impl Tap {
    fn new(limit: usize, relay: Option<File>) -> io::Result<(Self, OwnedFd)> {
        let (pipe, end) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let relay = relay.map(|target| (target, Vec::new()));
        Ok((Self { pipe: Some(pipe), seen: Captured::new(limit), relay }, end.into()))
    }

    /// Moves one chunk, without waiting for the relay's reader. False if none came.
    fn pump(&mut self) -> bool {
        let until = Instant::now();
        if !self.flush(until) {
            return false;
        }
        let waiting = self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok());
        let mut chunk = vec![0; (waiting.unwrap_or(0) as usize).min(CHUNK)];
        let Some(pipe) = self.pipe.as_mut().filter(|_| !chunk.is_empty()) else { return false };
        let length = pipe.read(&mut chunk).unwrap_or(0);
        chunk.truncate(length);
        self.seen.push(&chunk);
        if let Some((_, unsent)) = &mut self.relay {
            *unsent = chunk;
        }
        self.flush(until);
        true
    }

    fn flush(&mut self, until: Instant) -> bool {
        while let Some((target, unsent)) =
            self.relay.as_mut().filter(|(_, unsent)| !unsent.is_empty())
        {
            let mut source = [PollFd::new(&*target, PollFlags::OUT)];
            wait_for(&mut source, Some(until));
            if source[0].revents().is_empty() {
                return false;
            }
            match rustix::io::write(&*target, whole_lines(unsent)) {
                Ok(sent) => drop(unsent.drain(..sent)),
                Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => {}
                // The command's next write then fails, as it would have without sbx.
                Err(_) => (self.pipe, self.relay) = (None, None),
            }
        }
        true
    }
}

/// As much as one write takes whole. It ends with a line where it can, so that no other writer to
/// the same pipe comes in the middle of one.
fn whole_lines(bytes: &[u8]) -> &[u8] {
    let Some(part) = bytes.get(..PIPE_BUF).filter(|_| bytes.len() > PIPE_BUF) else { return bytes };
    part.iter().rposition(|byte| *byte == b'\n').map_or(part, |end| &part[..=end])
}
