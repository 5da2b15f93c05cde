//! Messages as lines of JSON on a Unix socket, with descriptors beside them.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// With one message.
pub const MAX_DESCRIPTORS: usize = 64;
const CONTROL_SIZE: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));

/// poll(2), until a source is ready or the time has come.
pub fn wait_for(sources: &mut [PollFd], until: Option<Instant>) {
    let left = until
        .and_then(|until| Timespec::try_from(until.saturating_duration_since(Instant::now())).ok());
    let _ = rustix::event::poll(sources, left.as_ref());
}

pub struct Channel {
    socket: UnixStream,
    unread: Vec<u8>,
    unsent: Vec<u8>,
    descriptors: VecDeque<OwnedFd>,
}

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, unread: Vec::new(), unsent: Vec::new(), descriptors: VecDeque::new() }
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(message, &[])
    }

    /// Waits until all of it has gone.
    pub fn send_with(
        &self,
        message: &impl Serialize,
        descriptors: &[BorrowedFd],
    ) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); CONTROL_SIZE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
            return Err(Errno::TOOMANYREFS.into());
        }
        let line = encode(message)?;
        let mut rest = &line[..];
        while !rest.is_empty() {
            let send =
                || sendmsg(&self.socket, &[IoSlice::new(rest)], &mut control, SendFlags::NOSIGNAL);
            rest = &rest[retry_on_intr(send)?..];
            control.clear();
        }
        Ok(())
    }

    /// Sends it without waiting, for a side that must not hang when the other does.
    pub fn post(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.unsent.extend(encode(message)?);
        self.try_flush()
    }

    /// Sends more of what was posted.
    pub fn flush(&mut self) {
        // The first post has told of a socket that can never be written.
        let _ = self.try_flush();
    }

    fn try_flush(&mut self) -> io::Result<()> {
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        while !self.unsent.is_empty() {
            // Not send(2), which the filter of Codex's sandbox refuses.
            let parts = [IoSlice::new(&self.unsent)];
            match sendmsg(&self.socket, &parts, &mut SendAncillaryBuffer::default(), flags) {
                Ok(sent) => drop(self.unsent.drain(..sent)),
                Err(Errno::AGAIN | Errno::INTR) => break,
                // The other side has gone, which the next read shows.
                Err(Errno::PIPE | Errno::CONNRESET) => self.unsent.clear(),
                Err(error) => {
                    self.unsent.clear();
                    let cause = format!("{error}; another sandbox around sbx may forbid it");
                    return Err(io::Error::new(error.kind(), cause));
                }
            }
        }
        Ok(())
    }

    /// Waits for the next message. `None` once the other side has gone.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut searched = 0;
        loop {
            if let Some(length) = memchr::memchr(b'\n', &self.unread[searched..]) {
                let line = self.unread.drain(..=searched + length);
                return serde_json::from_slice(line.as_slice()).ok();
            }
            searched = self.unread.len();
            let (mut chunk, mut space) = ([0; 16 << 10], [MaybeUninit::uninit(); CONTROL_SIZE]);
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let read = || {
                let parts = &mut [IoSliceMut::new(&mut chunk)];
                recvmsg(&self.socket, parts, &mut control, RecvFlags::CMSG_CLOEXEC)
            };
            let length =
                retry_on_intr(read).ok().map(|read| read.bytes).filter(|length| *length > 0)?;
            self.unread.extend(&chunk[..length]);
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                    self.descriptors.extend(descriptors);
                }
            }
        }
    }

    /// The next of those that came with the messages received.
    pub fn take_descriptor(&mut self) -> Option<OwnedFd> {
        self.descriptors.pop_front()
    }

    /// Waits for this channel or one of `others`, and says whether there is something to receive.
    pub fn wait_with<'a>(
        &mut self,
        others: impl IntoIterator<Item = PollFd<'a>>,
        until: Option<Instant>,
    ) -> bool {
        if self.has_message() {
            return true;
        }
        let sending = if self.unsent.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        let mut sources: Vec<PollFd> = others.into_iter().collect();
        sources.insert(0, PollFd::new(&self.socket, PollFlags::IN | sending));
        wait_for(&mut sources, until);
        let has_news = !(sources[0].revents() - PollFlags::OUT).is_empty();
        drop(sources);
        self.flush();
        has_news
    }

    /// Whether there is something to receive by `deadline`.
    pub fn wait_until(&mut self, deadline: Instant) -> bool {
        while !self.wait_with([], Some(deadline)) {
            if deadline <= Instant::now() {
                return false;
            }
        }
        true
    }

    /// Whether a message has been read from the socket already, where poll would not see it.
    pub fn has_message(&self) -> bool {
        self.unread.contains(&b'\n')
    }

    /// From now on the other side's sends fail. What it sent before can still be received.
    pub fn stop_listening(&self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Read);
    }

    /// The other side reads the end, as if we had gone.
    pub fn stop_talking(&self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Write);
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
