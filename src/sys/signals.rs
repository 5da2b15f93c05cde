//! Signal masks and delivery, by number, so that real-time signals need no special case.

use std::{mem, ptr};

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub use queue::SignalQueue;

/// A set of signals, as the kernel holds it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Mask(u64);

#[cfg(target_os = "linux")]
const MASK_SIZE: usize = size_of::<u64>();

impl Mask {
    /// All but 32 and 33, which the C library keeps for its threads.
    pub const ALL: Self = Self(!(0b11 << 31));

    pub fn of(signals: impl IntoIterator<Item = i32>) -> Self {
        Self(signals.into_iter().fold(0, |mask, signal| mask | 1 << (signal - 1)))
    }

    /// Blocks these in this thread, and returns the mask that it had.
    pub fn block(self) -> Self {
        self.apply(libc::SIG_BLOCK)
    }

    pub fn unblock(self) -> Self {
        self.apply(libc::SIG_UNBLOCK)
    }

    pub fn install(self) -> Self {
        self.apply(libc::SIG_SETMASK)
    }

    #[cfg(target_os = "linux")]
    fn apply(self, how: i32) -> Self {
        let mut old = 0u64;
        // SAFETY: both pointers are to sets of the size given.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &self.0, &mut old, MASK_SIZE) };
        Self(old)
    }

    #[cfg(target_os = "macos")]
    fn apply(self, how: i32) -> Self {
        let mut old = 0;
        // SAFETY: both pointers are to sets, which have 32 bits here.
        unsafe { libc::pthread_sigmask(how, &(self.0 as libc::sigset_t), &mut old) };
        Self(old.into())
    }
}

#[cfg(target_os = "linux")]
mod queue {
    use std::io;
    use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};

    use super::{MASK_SIZE, Mask};
    use crate::sys::checked;

    /// Blocked signals, read one at a time.
    pub struct SignalQueue(OwnedFd);

    impl SignalQueue {
        pub fn new(mask: Mask) -> io::Result<Self> {
            let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
            // SAFETY: the pointer is to a set of the size given.
            let fd = checked(unsafe {
                libc::syscall(libc::SYS_signalfd4, -1, &mask.0, MASK_SIZE, flags)
            })?;
            // SAFETY: the kernel has just made this descriptor.
            Ok(Self(unsafe { OwnedFd::from_raw_fd(fd as i32) }))
        }

        pub fn pop(&self) -> Option<i32> {
            let mut info = [0; size_of::<libc::signalfd_siginfo>()];
            rustix::io::read(&self.0, &mut info).ok()?;
            info.first_chunk().map(|number| i32::from_ne_bytes(*number))
        }
    }

    impl AsFd for SignalQueue {
        fn as_fd(&self) -> BorrowedFd<'_> {
            self.0.as_fd()
        }
    }
}

/// Waits until one of `signals` comes. Every thread must have them blocked.
pub fn wait_for(signals: &[i32]) -> Option<i32> {
    let mut came = 0;
    // SAFETY: all zeroes is an empty set, and each pointer is to a value that outlives its call.
    let result = unsafe {
        let mut set: libc::sigset_t = mem::zeroed();
        signals.iter().for_each(|signal| _ = libc::sigaddset(&mut set, *signal));
        libc::sigwait(&set, &mut came)
    };
    (result == 0).then_some(came)
}

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid sigaction, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn restore_default_if_ignored(signal: i32) {
    if is_ignored(signal) {
        restore_default(signal);
    }
}

fn restore_default(signal: i32) {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Makes a write past `ulimit -f` fail, and not end this process. Unlike an ignored signal, a handler
/// does not pass to the programs that it starts.
pub fn survive_file_size_limit() {
    extern "C" fn nothing(_: i32) {}
    if !is_ignored(libc::SIGXFSZ) {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(libc::SIGXFSZ, nothing as *const () as libc::sighandler_t) };
    }
}

/// kill(2), with its meanings for a negative `pid`. A process that is gone is no error.
pub fn send(pid: i32, signal: i32) {
    // SAFETY: kill touches no memory.
    unsafe { libc::kill(pid, signal) };
}

/// Takes the default action of `signal`: dies, or stops until it is continued.
pub fn suffer(signal: i32) {
    restore_default(signal);
    // Sent first, so that with one that is pending already it stops us only once. Sent to this
    // thread, since another may be waiting to take it.
    // SAFETY: raise touches no memory.
    unsafe { libc::raise(signal) };
    Mask::of([signal]).unblock().install();
}
