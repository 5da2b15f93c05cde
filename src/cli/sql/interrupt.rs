//! Lets a signal cancel the statement on the server, and be recorded, before it ends sbx.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32};

#[derive(Clone, Default)]
pub struct Interrupt {
    pub cancelled: Arc<AtomicBool>,
    pub signal: Arc<AtomicI32>,
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod supported {
    use std::sync::atomic::Ordering::SeqCst;
    use std::time::Duration;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    use super::*;
    use crate::sys::signals;

    /// After this a signal ends sbx even if it is stuck, as on a full stdout.
    const GRACE: Duration = Duration::from_secs(5);

    impl Interrupt {
        /// Call it while there is one thread.
        pub fn listen(&self) {
            let mut wanted = vec![libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
            wanted.retain(|signal| !signals::is_ignored(*signal));
            let (before, this) = (signals::Mask::of(wanted.clone()).block(), self.clone());
            let listener = std::thread::Builder::new().spawn(move || {
                let Some(signal) = signals::wait_for(&wanted) else { return };
                this.signal.store(signal, SeqCst);
                this.cancelled.store(true, SeqCst);
                std::thread::sleep(GRACE);
                signals::suffer(signal);
            });
            if listener.is_err() {
                before.install();
            }
        }

        /// Dies of the signal that came, if one did, so that a shell's loop stops too.
        pub fn pass_on(&self) {
            if let signal @ 1.. = self.signal.load(SeqCst) {
                signals::suffer(signal);
            }
        }
    }

    impl Read for Stdin {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let (stdin, glance) = (io::stdin(), Timespec { tv_sec: 0, tv_nsec: 100_000_000 });
            match poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&glance))? {
                0 => Err(io::ErrorKind::WouldBlock.into()),
                _ => Ok(rustix::io::read(&stdin, buffer)?),
            }
        }
    }
}

/// Gives `WouldBlock` while it is silent, so that a signal or a timeout is noticed.
pub struct Stdin;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported {
    use super::*;

    impl Interrupt {
        pub fn listen(&self) {}

        pub fn pass_on(&self) {}
    }

    impl Read for Stdin {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            io::stdin().read(buffer)
        }
    }
}
