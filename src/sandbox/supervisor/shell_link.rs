//! How the shell of `sbx shell` tells sbx where each typed command starts and ends.
//!
//! Any process inside can write here. So what comes only chooses hints, and the answer tells nothing.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};

/// A longer command gets no hint.
const LONGEST: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub enum Typed {
    Starts {
        cwd: OsString,
        text: OsString,
    },
    /// With the end of its stderr, where sbx could see that.
    Ended {
        status: u8,
        stderr: Option<String>,
    },
}

impl Typed {
    /// A message is three fields, and a zero byte ends each. The shell waits for the answer to one
    /// before it sends the next, so only the last counts.
    pub fn last_in(bytes: &[u8]) -> Option<Self> {
        let fields: Vec<_> = bytes.strip_suffix(&[0])?.split(|byte| *byte == 0).collect();
        match fields[..] {
            [.., b"start", cwd, text] => Some(Self::Starts {
                cwd: OsString::from_vec(cwd.into()),
                text: OsString::from_vec(text.into()),
            }),
            [.., b"end", status, _] => Some(Self::Ended {
                status: str::from_utf8(status).ok()?.parse().ok()?,
                stderr: None,
            }),
            _ => None,
        }
    }
}

pub struct ShellLink {
    /// `None` once the shell has closed its end.
    socket: Option<UnixStream>,
    /// Until it has been sent to the shell.
    pub theirs: Option<OwnedFd>,
    unread: Vec<u8>,
}

impl ShellLink {
    pub fn new() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        Ok(Self { socket: Some(ours), theirs: Some(theirs.into()), unread: Vec::new() })
    }

    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.socket.as_ref().map(AsFd::as_fd)
    }

    pub fn receive(&mut self) -> Option<Typed> {
        let mut chunk = [0; 16 << 10];
        match self.socket.as_ref()?.read(&mut chunk) {
            Ok(length @ 1..) => self.unread.extend(&chunk[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            _ => self.socket = None,
        }
        self.unread.drain(..self.unread.len().saturating_sub(LONGEST));
        let typed = Typed::last_in(&self.unread)?;
        self.unread.clear();
        Some(typed)
    }

    /// Lets the shell go on.
    pub fn answer(&self, has_ended: bool) {
        if let Some(mut socket) = self.socket.as_ref() {
            // A shell that gets no answer gives up waiting.
            let _ = socket.write(if has_ended { b"end\n" } else { b"start\n" });
        }
    }
}
