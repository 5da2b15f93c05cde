//! What the supervisor outside and the init inside say to each other, as lines of JSON.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use rustix::event::{PollFd, Timespec};
use rustix::net::SendFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::attempt::Attempts;
use super::kernel::Landlock;
use crate::net::Openings;
use crate::plan::Limits;
use crate::sys::signals::Mask;

/// The first message to init, and its leave to start the command. Paths are `OsString`s, since
/// a `PathBuf` that is not UTF-8 cannot be serialised.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    pub command: Vec<OsString>,
    pub setting: Setting,
    pub limits: Limits,
    /// The profile's own seccomp filter.
    pub filter: Vec<u8>,
    pub landlock: Landlock,
    /// The descriptors that become the command's stdin, stdout and stderr.
    pub streams: [RawFd; 3],
    pub keep_fds: Vec<RawFd>,
    pub signal_mask: Mask,
    /// Leave the caller's session and process group.
    pub new_session: bool,
    /// With the descriptor that leads to the gateway.
    pub openings: Option<(Openings, RawFd)>,
    pub explain: bool,
}

/// The part of a [`Spec`] that the backend decides.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Setting {
    pub cwd: OsString,
    pub variables: Vec<(OsString, OsString)>,
    pub seeds: Vec<(OsString, Seed)>,
    pub walls: Walls,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Seed {
    Folder,
    File(Vec<u8>),
    Link(OsString),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Walls {
    #[default]
    None,
    /// bwrap has raised them, and init is PID 1.
    Namespaces {
        /// What is written in these counts as memory.
        private: Vec<OsString>,
        sockets: Vec<OsString>,
        own_network: bool,
    },
    Landlock {
        /// The private folder, which init makes and removes.
        scratch: OsString,
        allowed: Vec<Allowed>,
        network: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Allowed {
    pub path: OsString,
    pub right: Right,
    /// Paths below it that are left out.
    pub except: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Right {
    List,
    Read,
    Write,
    Connect,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Signal(i32),
    /// End the run as a timeout would.
    Cancel,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// Sent before the fork, so without it the command has certainly not run.
    Starting,
    Stopped(i32),
    Ended(Ending),
    /// Init could not set the command up, and did not run it.
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    pub exceeded: Option<Exceeded>,
    /// After a failure: something tried to send where there is no route.
    pub tried_network: bool,
    /// After a failure: a connection on the sandbox's own loopback found nobody listening.
    pub was_refused: bool,
    /// Under `--explain`.
    pub attempts: Option<Attempts>,
}

impl Ending {
    pub fn plain(status: Status) -> Self {
        Self { status, exceeded: None, tried_network: false, was_refused: false, attempts: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Exited(i32),
    Signaled(i32),
    /// exec failed with this error number.
    NotExecuted(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exceeded {
    Timeout,
    Memory,
    Cpu,
    Processes,
    FileSize,
    OpenFiles,
}

impl Exceeded {
    /// Its key in `[limits]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Processes => "processes",
            Self::FileSize => "file_size",
            Self::OpenFiles => "open_files",
        }
    }
}

/// poll(2), until a source is ready or the time has come.
pub fn wait_for(sources: &mut [PollFd], until: Option<Instant>) {
    let left = until
        .and_then(|until| Timespec::try_from(until.saturating_duration_since(Instant::now())).ok());
    let _ = rustix::event::poll(sources, left.as_ref());
}

pub struct Channel {
    socket: UnixStream,
    unread: Vec<u8>,
}

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, unread: Vec::new() }
    }

    pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        Ok(line)
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = Self::encode(message)?;
        while !line.is_empty() {
            self.send_part(&mut line, SendFlags::empty())?;
        }
        Ok(())
    }

    /// Takes what was sent off the front of `bytes`.
    pub fn send_part(&self, bytes: &mut Vec<u8>, flags: SendFlags) -> io::Result<()> {
        let send = || rustix::net::send(&self.socket, bytes, flags | SendFlags::NOSIGNAL);
        let sent = rustix::io::retry_on_intr(send)?;
        bytes.drain(..sent);
        Ok(())
    }

    /// Waits for the next message. `None` once the other side has gone.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut searched = 0;
        loop {
            if let Some(length) = self.unread[searched..].iter().position(|byte| *byte == b'\n') {
                let line = self.unread.drain(..=searched + length);
                return serde_json::from_slice(line.as_slice()).ok();
            }
            searched = self.unread.len();
            let mut chunk = [0; 16 << 10];
            match self.socket.read(&mut chunk) {
                Ok(length @ 1..) => self.unread.extend(&chunk[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return None,
            }
        }
    }

    /// Whether a message has been read from the socket already, where poll would not see it.
    pub fn has_message(&self) -> bool {
        self.unread.contains(&b'\n')
    }

    /// From now on the other side's sends fail. What it sent before can still be received.
    pub fn stop_listening(&self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Read);
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
