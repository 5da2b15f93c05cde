//! Under `--explain`: keeps the end of a background job from failing a shell's next call.
//!
//! dash handles SIGCHLD without SA_RESTART. A watched call that the signal interrupts then fails with
//! EINTR, which `stat` never does bare, and `[ -f x ]` is false. So the monitor adds that flag as the
//! handler is installed. It does so only for a handler that blocks every signal, as dash's does:
//! Python and Perl need the interruption to run theirs while they wait in `read`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::sys::notify::{Listener, Notification};

/// Where the kernel's `struct sigaction` has these.
const FLAGS: u64 = 8;
const MASK: u64 = 24;
/// The C library leaves some of the later signals out of a full set.
const CLASSIC_SIGNALS: u64 = (1 << 31) - 1;

/// `call` is an `rt_sigaction` for SIGCHLD.
pub fn add_restart(listener: &Listener, call: &Notification) -> io::Result<()> {
    let action = call.arguments[1];
    let memory =
        File::options().read(true).write(true).open(format!("/proc/{}/mem", call.thread))?;
    // Only then is this the caller's memory, and not that of a process which has got its id.
    if action == 0 || !listener.is_waiting(call) {
        return Ok(());
    }
    let read = |offset| {
        let mut word = [0; size_of::<u64>()];
        memory.read_exact_at(&mut word, action.wrapping_add(offset))?;
        io::Result::Ok(u64::from_ne_bytes(word))
    };
    if read(MASK)? & CLASSIC_SIGNALS == CLASSIC_SIGNALS {
        let flags = read(FLAGS)? | libc::SA_RESTART as u64;
        memory.write_all_at(&flags.to_ne_bytes(), action.wrapping_add(FLAGS))?;
    }
    Ok(())
}
