//! seccomp's user notification: a system call waits until another process has answered it.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use seccompiler::sock_filter;

use super::checked;

/// Receives the calls for which its filter returns `SECCOMP_RET_USER_NOTIF`.
pub struct Listener(OwnedFd);

/// A call that waits for its answer.
pub struct Notification {
    id: u64,
    /// As this process's PID namespace counts it.
    pub thread: i32,
    pub arguments: [u64; 6],
}

pub enum Answer {
    /// The kernel makes the call as if nobody had listened.
    Continue,
    /// The call is not made, and returns 0.
    Succeed,
}

impl Listener {
    /// Applies `filter` to this thread and its later children. It fails below another listener.
    pub fn install(filter: &[sock_filter]) -> io::Result<Self> {
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_ptr().cast_mut().cast(),
        };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: `program` points to instructions in the kernel's layout, which it only reads.
        let fd = checked(unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        })?;
        // SAFETY: the kernel has just made this descriptor.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }

    /// It blocks unless the listener has polled as readable, and fails if that call was interrupted.
    pub fn receive(&self) -> io::Result<Notification> {
        // SAFETY: all zeroes is a valid value, and the one that the kernel asks for.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request's number holds the size of the value that the pointer leads to.
        checked(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)
        })?;
        Ok(Notification { id: call.id, thread: call.pid as i32, arguments: call.data.args })
    }

    /// It fails if the caller no longer waits.
    pub fn answer(&self, call: Notification, answer: Answer) -> io::Result<()> {
        let flags = match answer {
            Answer::Continue => libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Succeed => 0,
        };
        let response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        // SAFETY: the request's number holds the size of the value that the pointer leads to.
        checked(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response)
        })?;
        Ok(())
    }
}

impl From<OwnedFd> for Listener {
    fn from(fd: OwnedFd) -> Self {
        Self(fd)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
