//! What a command writes to stderr, where that is the caller's terminal.
//!
//! A terminal cannot be read back, and a second one in front of it would take the keys that are typed
//! ahead. So the command keeps the real one, and the monitor copies each write to descriptor 2 as it
//! goes by. It misses a shell's own `echo >&2`, which writes to descriptor 1.

use std::fs::{File, Metadata};
use std::io::IsTerminal;
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::output::tail::Tail;
use crate::sys::notify::{Answer, Notification, read_memory};

/// Of one write, only the end is copied.
const MOST_BYTES: u64 = 8 << 10;
const MOST_PIECES: u64 = 64;

pub struct Errors {
    terminal: Metadata,
    heard: Mutex<Tail>,
}

impl Errors {
    /// `None` unless `stderr` is a terminal.
    pub fn on(stderr: RawFd) -> Option<Arc<Self>> {
        let stderr = File::from(crate::sys::duplicate(stderr).ok()?);
        let terminal = stderr.metadata().ok().filter(|_| stderr.is_terminal())?;
        Some(Arc::new(Self { terminal, heard: Mutex::default() }))
    }

    pub fn heard(&self) -> MutexGuard<'_, Tail> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if `call` is not one of those that the filter sends here for this.
    pub(super) fn answer(&self, call: &Notification) -> Option<Answer> {
        let [_, second, third, ..] = call.arguments;
        match call.number {
            libc::SYS_write if self.is_written_by(call) => self.copy(call, second, third),
            libc::SYS_writev if self.is_written_by(call) => {
                let mut table = vec![0; third.min(MOST_PIECES) as usize * size_of::<libc::iovec>()];
                let (words, _) = read_memory(call.thread, second, &mut table).as_chunks();
                for [address, length] in words.as_chunks().0 {
                    self.copy(call, u64::from_ne_bytes(*address), u64::from_ne_bytes(*length));
                }
            }
            // libuv, and so Node, opens a terminal again under another number, unless this request
            // succeeds. Only the other end of a terminal has a use for the answer.
            libc::SYS_ioctl
                if second as u32 == libc::TIOCGPTN as u32 && self.is_written_by(call) =>
            {
                return Some(Answer::Succeed);
            }
            libc::SYS_write | libc::SYS_writev => {}
            _ => return None,
        }
        Some(Answer::Continue)
    }

    /// A process whose stderr was redirected inside does not write to the terminal.
    fn is_written_by(&self, call: &Notification) -> bool {
        let stderr = std::fs::metadata(format!("/proc/{}/fd/2", call.thread));
        stderr.is_ok_and(|it| (it.dev(), it.ino()) == (self.terminal.dev(), self.terminal.ino()))
    }

    fn copy(&self, call: &Notification, address: u64, length: u64) {
        let skipped = length.saturating_sub(MOST_BYTES);
        let mut buffer = vec![0; (length - skipped) as usize];
        let bytes = read_memory(call.thread, address.wrapping_add(skipped), &mut buffer);
        self.heard().push(bytes);
    }
}
