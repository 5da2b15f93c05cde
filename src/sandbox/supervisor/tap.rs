//! A pipe that sbx reads: to capture what comes, or to pass it on and keep its end for the hints.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};

use crate::output::captured::Captured;
use crate::output::tail::Tail;
use crate::sandbox::channel::wait_for;

/// A write of no more than this to a pipe that polls ready does not block.
const PIPE_BUF: usize = 4096;
/// The most that a pipe can be made to hold. Reading all of it cuts no write in two.
const CHUNK: usize = 1 << 20;

pub struct Tap {
    /// `None` once there is nobody left to pass it on to.
    pipe: Option<PipeReader>,
    pub tail: Tail,
    pub captured: Option<Captured>,
    /// Where it goes on to, and what has not gone yet.
    relay: Option<(File, Vec<u8>)>,
}

impl Tap {
    /// Also returns the command's end.
    pub fn capturing(limit: usize) -> io::Result<(Self, OwnedFd)> {
        Self::new(Some(Captured::new(limit)), None)
    }

    pub fn relaying(target: File) -> io::Result<(Self, OwnedFd)> {
        Self::new(None, Some((target, Vec::new())))
    }

    fn new(
        captured: Option<Captured>,
        relay: Option<(File, Vec<u8>)>,
    ) -> io::Result<(Self, OwnedFd)> {
        let (pipe, end) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        Ok((Self { pipe: Some(pipe), tail: Tail::default(), captured, relay }, end.into()))
    }

    pub fn read_end(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    pub fn sources(&self) -> Vec<PollFd<'_>> {
        let mut sources = Vec::new();
        if let Some((target, unsent)) = &self.relay {
            if !unsent.is_empty() {
                return vec![PollFd::new(target, PollFlags::OUT)];
            }
            sources.push(PollFd::new(target, PollFlags::empty()));
        }
        sources.extend(self.pipe.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        sources
    }

    /// Whether the reader has got part of a line, or has yet to get what has come.
    pub fn is_within_a_line(&self) -> bool {
        let is_open =
            |(_, unsent): &(File, Vec<u8>)| !unsent.is_empty() || self.tail.is_within_a_line();
        self.relay.as_ref().is_some_and(is_open)
    }

    /// Moves one chunk, without waiting for the relay's reader. False if none came.
    pub fn pump(&mut self) -> bool {
        let until = Instant::now();
        if !self.flush(until) {
            return false;
        }
        let waiting = self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok());
        let mut chunk = vec![0; (waiting.unwrap_or(0) as usize).min(CHUNK)];
        let Some(pipe) = self.pipe.as_mut().filter(|_| !chunk.is_empty()) else {
            self.close_if_unread();
            return false;
        };
        let length = pipe.read(&mut chunk).unwrap_or(0);
        chunk.truncate(length);
        self.tail.push(&chunk);
        if let Some(captured) = &mut self.captured {
            captured.push(&chunk);
        }
        if let Some((_, unsent)) = &mut self.relay {
            *unsent = chunk;
        }
        self.flush(until);
        true
    }

    /// A command such as `tail -f` ends when its reader has gone, without another write.
    fn close_if_unread(&mut self) {
        let Some((target, _)) = &self.relay else { return };
        let mut source = [PollFd::new(target, PollFlags::empty())];
        wait_for(&mut source, Some(Instant::now()));
        if !source[0].revents().is_empty() {
            (self.pipe, self.relay) = (None, None);
        }
    }

    pub fn flush(&mut self, until: Instant) -> bool {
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
