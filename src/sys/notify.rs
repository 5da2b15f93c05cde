//! seccomp's user notification: a system call waits until another process has answered it.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use seccompiler::sock_filter;

use super::checked;

/// Receives the calls for which its filter returns `SECCOMP_RET_USER_NOTIF`.
pub struct Listener(OwnedFd);

/// A call that waits for its answer.
pub struct Notification {
    id: u64,
    pub number: libc::c_long,
    /// As this process's PID namespace counts it.
    pub thread: i32,
    pub arguments: [u64; 6],
}

pub enum Answer {
    /// The kernel makes the call as if nobody had listened.
    Continue,
    /// The call is not made, and returns 0.
    Succeed,
    /// The call is not made, and fails with this error number.
    Fail(i32),
}

impl Listener {
    /// Applies `filter` to this thread and its later children. It fails below another listener.
    pub fn install(filter: &[sock_filter]) -> io::Result<Self> {
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_ptr().cast_mut().cast(),
        };
        let install = |flags: libc::c_ulong| {
            let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
            // SAFETY: `program` points to instructions in the kernel's layout, which it only reads.
            checked(unsafe {
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
            })
        };
        // Since Linux 5.19, a call that has been received can be safe from signals that have handlers.
        let fd = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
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
        let number = call.data.nr.into();
        Ok(Notification { id: call.id, number, thread: call.pid as i32, arguments: call.data.args })
    }

    /// Has the caller and this thread hand a processor to each other, where Linux 6.6 allows it.
    pub fn wake_in_turn(&self) {
        const SET_FLAGS: libc::c_int = 0x4008_2104;
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // SAFETY: this request takes a number.
        unsafe { libc::ioctl(self.0.as_raw_fd(), SET_FLAGS as _, SYNC_WAKE_UP) };
    }

    /// Whether the caller still waits. If so, what was read about its thread was about the caller.
    pub fn is_waiting(&self, call: &Notification) -> bool {
        let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
        // SAFETY: the request's number holds the size of the value that the pointer leads to.
        unsafe { libc::ioctl(self.0.as_raw_fd(), request, &call.id) == 0 }
    }

    /// Makes the call return a new descriptor for what `fd` has open. After a failure, the call has
    /// yet to be answered.
    pub fn answer_with(
        &self,
        call: &Notification,
        fd: BorrowedFd,
        closes_on_exec: bool,
    ) -> io::Result<()> {
        let request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: fd.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: the request's number holds the size of the value that the pointer leads to.
        checked(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request)
        })?;
        Ok(())
    }

    /// It fails if the caller no longer waits.
    pub fn answer(&self, call: Notification, answer: Answer) -> io::Result<()> {
        let (flags, error) = match answer {
            Answer::Continue => (libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32, 0),
            Answer::Succeed => (0, 0),
            Answer::Fail(errno) => (0, -errno),
        };
        let response = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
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

impl From<Listener> for OwnedFd {
    fn from(listener: Listener) -> Self {
        listener.0
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A filter that a command installs for itself, between its fork and its exec.
pub struct OwnFilter {
    pub program: Vec<sock_filter>,
    /// The datagram socket that takes the listener to the monitor.
    pub mailbox: OwnedFd,
    /// It goes with the listener.
    pub label: u64,
}

impl OwnFilter {
    /// It makes system calls only, and does not allocate.
    pub(super) fn install(&self) -> io::Result<()> {
        rustix::thread::set_no_new_privs(true)?;
        let listener = Listener::install(&self.program)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        let descriptors = [listener.as_fd()];
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        let label = self.label.to_ne_bytes();
        sendmsg(&self.mailbox, &[IoSlice::new(&label)], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }
}

/// Takes what [`OwnFilter`] has sent to the other end of `mailbox`: a listener and its label.
pub fn collect(mailbox: BorrowedFd) -> Option<(Listener, u64)> {
    let mut label = [0; size_of::<u64>()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
    recvmsg(mailbox, &mut [IoSliceMut::new(&mut label)], &mut control, flags).ok()?;
    let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() else {
        return None;
    };
    Some((Listener(descriptors.next()?), u64::from_ne_bytes(label)))
}

/// Copies a thread's memory into `buffer`, as far as it is mapped.
pub fn read_memory(thread: i32, address: u64, buffer: &mut [u8]) -> &[u8] {
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`, and checks the other process's address itself.
    let length = unsafe { libc::process_vm_readv(thread, &ours, 1, &theirs, 1, 0) };
    &buffer[..length.max(0) as usize]
}
