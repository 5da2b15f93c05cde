//! A pipe or socket on stdin, passed on so that only what the command reads is taken from it.
//! The rest stays for whatever runs next, as in a shell's `while read` loop.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, ioctl_fionread};
use rustix::net::RecvFlags;
use rustix::pipe::SpliceFlags;

/// A pipe of this size has room only when it is empty, so poll tells when all has been read.
const PAGE: usize = 4096;

pub struct Feed {
    source: OwnedFd,
    is_pipe: bool,
    reader: PipeReader,
    /// `None` after the source's end.
    writer: Option<PipeWriter>,
    /// How much the command has been shown that is still in the source.
    lent: usize,
}

impl Feed {
    /// Also returns the command's stdin.
    pub fn new(source: OwnedFd, is_pipe: bool) -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        rustix::pipe::fcntl_setpipe_size(&writer, PAGE)?;
        let theirs = reader.try_clone()?.into();
        Ok((Self { source, is_pipe, reader, writer: Some(writer), lent: 0 }, theirs))
    }

    pub fn source(&self) -> Option<PollFd<'_>> {
        let writer = self.writer.as_ref()?;
        Some(if self.lent > 0 {
            PollFd::new(writer, PollFlags::OUT)
        } else {
            PollFd::new(&self.source, PollFlags::IN)
        })
    }

    pub fn pump(&mut self) {
        self.take_what_was_read();
        let Some(writer) = self.writer.as_ref().filter(|_| self.lent == 0) else { return };
        let shown = if self.is_pipe {
            rustix::pipe::tee(&self.source, writer, PAGE, SpliceFlags::NONBLOCK)
        } else {
            let mut page = [0; PAGE];
            let peeked =
                rustix::net::recv(&self.source, &mut page, RecvFlags::PEEK | RecvFlags::DONTWAIT);
            peeked.and_then(|(length, _)| rustix::io::write(writer, &page[..length]))
        };
        match shown {
            Ok(length @ 1..) => self.lent = length,
            Err(Errno::AGAIN | Errno::INTR) => {}
            _ => self.writer = None,
        }
    }

    fn take_what_was_read(&mut self) {
        if self.lent > 0 {
            let read = self.lent.saturating_sub(ioctl_fionread(&self.reader).unwrap_or(0) as usize);
            // Another reader of the source may have been quicker, and we must not wait.
            let there = ioctl_fionread(&self.source).unwrap_or(0) as usize;
            let _ = rustix::io::read(&self.source, &mut [0; PAGE][..read.min(there)]);
            self.lent -= read;
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.take_what_was_read();
    }
}
