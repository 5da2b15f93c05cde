//! This process's signals, on their way to the command.

pub use system::{Relay, terminate};

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod system {
    use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

    use crate::sys::signals::{self, Mask};

    /// Each with its number on Linux.
    const FORWARDED: [(i32, u8); 7] = [
        (SIGHUP, 1),
        (SIGINT, 2),
        (SIGQUIT, 3),
        (SIGUSR1, 10),
        (SIGUSR2, 12),
        (SIGALRM, 14),
        (SIGTERM, 15),
    ];

    pub struct Relay(Vec<i32>);

    impl Relay {
        /// Call it before ssh starts. ssh inherits the mask, and so outlives a Ctrl-C, but is left
        /// open to SIGTERM.
        pub fn prepare() -> Self {
            let wanted = FORWARDED.map(|(signal, _)| signal).into_iter();
            Mask::of(wanted.clone().filter(|signal| *signal != SIGTERM)).block();
            Self(wanted.filter(|signal| !signals::is_ignored(*signal)).collect())
        }

        /// Call it before any other thread starts. The signals stay blocked from here on.
        pub fn start(self, forward: impl Fn(u8) + Send + 'static) {
            Mask::of(self.0.iter().copied()).block();
            std::thread::spawn(move || {
                while let Some(signal) = signals::wait_for(&self.0) {
                    let known = FORWARDED.iter().filter(|(here, _)| *here == signal);
                    known.for_each(|(_, there)| forward(*there));
                }
            });
        }
    }

    /// Unlike SIGKILL, this lets ssh put the terminal right after a password prompt.
    pub fn terminate(child: &mut std::process::Child) {
        signals::send(child.id() as i32, SIGTERM);
    }
}

/// Ctrl-C ends sbx and its ssh, and the target ends the run as it does for any lost connection.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod system {
    pub struct Relay;

    impl Relay {
        pub fn prepare() -> Self {
            Self
        }

        pub fn start(self, _forward: impl Fn(u8)) {}
    }

    pub fn terminate(child: &mut std::process::Child) {
        let _ = child.kill();
    }
}
