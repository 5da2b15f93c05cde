//! Which calls wait for the monitor. Init installs this filter once, and every command inherits it.
//!
//! A watched call can fail with EINTR if a handler runs before the monitor has taken it. So only
//! rare calls are watched, and none that a shell makes for its own children.

use std::io;
use std::ops::Range;

use libc::*;
use seccompiler::sock_filter;

use crate::sandbox::kernel;
use crate::sys::notify::Listener;
use crate::sys::process::group_of;

/// The `libc` crate names it for only some of aarch64's C libraries.
pub const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

const RENAMES: &[c_long] = &[
    SYS_renameat2,
    RENAMEAT,
    #[cfg(target_arch = "x86_64")]
    SYS_rename,
];

/// Where `seccomp_data` has the call's number, and the low halves of its first two arguments.
const NUMBER: u32 = 0;
const FIRST: u32 = 16;
const SECOND: u32 = 24;

/// Where a test leads.
#[derive(Clone, Copy)]
enum Then {
    Next,
    Skip(u8),
    Watch,
    Allow,
}

/// `own_ids` are process ids that need no answer from outside. `also` are calls that always wait.
pub fn install(own_ids: &[Range<u32>], also: &[c_long]) -> io::Result<Listener> {
    if !kernel::is_at_least(5, 5) {
        return Err(io::Error::other("Linux before 5.5 cannot let a watched call continue"));
    }
    // A process group whose leader lies outside the PID namespace has no id inside.
    let watches_terminal = group_of(0) == 0 && std::fs::File::open("/dev/tty").is_ok();
    rustix::thread::set_no_new_privs(true)?;
    Listener::install(&program(own_ids, also, watches_terminal))
}

fn program(own_ids: &[Range<u32>], also: &[c_long], watches_terminal: bool) -> Vec<sock_filter> {
    use Then::{Allow, Next, Skip, Watch};
    let load = |offset| (BPF_LD | BPF_W | BPF_ABS, offset, Skip(0), Skip(0));
    let equals = |value, yes, no| (BPF_JMP | BPF_JEQ | BPF_K, value, yes, no);
    let at_least = |value, yes, no| (BPF_JMP | BPF_JGE | BPF_K, value, yes, no);
    let mut steps = vec![load(NUMBER)];
    steps.extend(RENAMES.iter().chain(also).map(|call| equals(*call as u32, Watch, Next)));
    if watches_terminal {
        steps.push(equals(SYS_ioctl as u32, Next, Skip(2)));
        steps.push(load(SECOND));
        steps.push(equals(TIOCSPGRP as u32, Watch, Allow));
    }
    steps.extend([
        equals(SYS_kill as u32, Next, Allow),
        load(SECOND),
        equals(0, Next, Allow),
        load(FIRST),
        // A negative id names a group, and so does 0.
        at_least(1 << 31, Allow, Next),
        equals(0, Allow, Next),
    ]);
    for ids in own_ids {
        steps.push(at_least(ids.end, Skip(1), Next));
        steps.push(at_least(ids.start, Allow, Next));
    }
    let mut program = Vec::new();
    for (later_steps, (code, k, yes, no)) in (0..steps.len() as u8).rev().zip(steps) {
        let distance = |then| match then {
            Next => 0,
            Skip(count) => count,
            Watch => later_steps,
            Allow => later_steps + 1,
        };
        program.push(sock_filter { code: code as u16, jt: distance(yes), jf: distance(no), k });
    }
    let end = |k| sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k };
    program.extend([end(SECCOMP_RET_USER_NOTIF), end(SECCOMP_RET_ALLOW)]);
    program
}
