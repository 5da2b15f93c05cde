//! Under `--explain`: keeps the end of a background job from failing a shell's next call.
//!
//! dash handles SIGCHLD without SA_RESTART. A watched call that the signal interrupts then fails with
//! EINTR, which `stat` never does bare, and `[ -f x ]` is false. So the monitor adds that flag as the
//! handler is installed. It does so only for a handler that blocks every signal, as dash's does:
//! Python and Perl need the interruption to run theirs while they wait in `read`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use libc::*;
use seccompiler::sock_filter;

use crate::sys::notify::{Listener, Notification, read_memory};

/// Where the kernel's `struct sigaction` has its flags. The handler comes first, and the mask last.
const FLAGS: u64 = 8;
/// The C library leaves some of the later signals out of a full set.
const CLASSIC_SIGNALS: u64 = (1 << 31) - 1;

/// Sends the monitor each `rt_sigaction` for SIGCHLD that, like dash's, does not ask for the earlier
/// action. bash makes two of the other kind for each child.
pub fn instructions() -> [sock_filter; 7] {
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let unless = |value, skip| instruction(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skip);
    let argument = |position: u32| load(16 + 8 * position);
    [
        load(0),
        unless(SYS_rt_sigaction as u32, 5),
        argument(0),
        unless(SIGCHLD as u32, 3),
        argument(2),
        unless(0, 1),
        instruction(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF, 0, 0),
    ]
}

/// `call` is an `rt_sigaction` for SIGCHLD.
pub fn add_restart(listener: &Listener, call: &Notification) -> io::Result<()> {
    let action = call.arguments[1];
    let mut buffer = [0; 4 * size_of::<u64>()];
    let ([handler, flags, _, mask], _) = read_memory(call.thread, action, &mut buffer).as_chunks()
    else {
        return Ok(());
    };
    let [handler, flags, mask] = [*handler, *flags, *mask].map(u64::from_ne_bytes);
    let restart = SA_RESTART as u64;
    let blocks_all = mask & CLASSIC_SIGNALS == CLASSIC_SIGNALS;
    if handler <= SIG_IGN as u64 || flags & restart != 0 || !blocks_all {
        return Ok(());
    }
    let memory = File::options().write(true).open(format!("/proc/{}/mem", call.thread))?;
    // Only then is this the caller's memory, and not that of a process which has got its id.
    if listener.is_waiting(call) {
        memory.write_all_at(&(flags | restart).to_ne_bytes(), action.wrapping_add(FLAGS))?;
    }
    Ok(())
}
