//! Which calls wait for the monitor.
//!
//! A watched call can fail with EINTR if a handler runs before the monitor has taken it. So without
//! `--explain` only rare calls are watched, and none that a shell makes for its own children. A write
//! to a terminal's stderr is watched too, which a signal can interrupt in any case.

use std::io;
use std::ops::Range;

use libc::*;
use seccompiler::sock_filter;

use super::calls::{self, RENAMEAT};
use super::{modes, network, shells, sockets};
use crate::sandbox::kernel;
use crate::sandbox::protocol::{NetworkWall, Setup, Walls};
use crate::sys::join;
use crate::sys::notify::Listener;
use crate::sys::process::group_of;

pub const RENAMES: &[c_long] = &[
    SYS_renameat2,
    RENAMEAT,
    #[cfg(target_arch = "x86_64")]
    SYS_rename,
];

/// What each program calls as it starts, before it can have a handler. Go has no C library, and
/// calls only the first.
#[cfg(target_arch = "x86_64")]
pub const THREAD_SETUP: c_long = SYS_arch_prctl;
#[cfg(not(target_arch = "x86_64"))]
pub const THREAD_SETUP: c_long = SYS_set_tid_address;
const ARCH_SET_FS: u32 = 0x1002;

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

/// Installs the filter in init, from which a command inherits it.
pub fn install(setup: &Setup) -> io::Result<Listener> {
    if !kernel::is_at_least(5, 5) {
        return Err(io::Error::other("Linux before 5.5 cannot let a watched call continue"));
    }
    rustix::thread::set_no_new_privs(true)?;
    Listener::install(&for_command(setup, false))
}

/// Whether a command could install a filter of its own. It leaves this process as it was.
pub fn try_apart() -> io::Result<()> {
    if !kernel::is_at_least(5, 9) {
        return Err(io::Error::other("Linux before 5.9 does not tell when a listener is done"));
    }
    let allow = sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: SECCOMP_RET_ALLOW };
    let program = [allow];
    join::in_child(&mut || {
        rustix::thread::set_no_new_privs(true)?;
        Listener::install(&program).map(drop)
    })
}

/// The filter for a command that this process will start.
pub fn for_command(setup: &Setup, explains: bool) -> Vec<sock_filter> {
    // A process group whose leader lies outside the PID namespace has no id inside.
    let watches_terminal = group_of(0) == 0 && std::fs::File::open("/dev/tty").is_ok();
    let mut whole = Vec::new();
    if explains {
        whole.extend(calls::instructions());
        whole.extend(shells::instructions());
    }
    if setup.watches_stderr {
        whole.extend(stderr_instructions());
    }
    let mut also = Vec::new();
    if let Walls::Landlock { network, .. } = setup.walls {
        also.extend(modes::CALLS);
        if network == NetworkWall::Monitor {
            also.extend(sockets::CALLS);
        }
    }
    if let Walls::Namespaces { own_network: true, .. } = setup.walls {
        also.extend(network::CALLS);
    }
    whole.extend(program(setup.own_ids.as_deref().unwrap_or_default(), &also, watches_terminal));
    whole
}

/// Sends the calls that `errors` answers to the monitor, and leaves the rest to what follows.
fn stderr_instructions() -> [sock_filter; 9] {
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let equals = |value, yes, no| instruction(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no);
    // The number comes first, so that the kernel can still cache its verdict on all other calls.
    [
        load(NUMBER),
        equals(SYS_write as u32, 4, 0),
        equals(SYS_writev as u32, 3, 0),
        equals(SYS_ioctl as u32, 0, 5),
        load(SECOND),
        equals(TIOCGPTN as u32, 0, 3),
        load(FIRST),
        equals(STDERR_FILENO as u32, 0, 1),
        instruction(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF, 0, 0),
    ]
}

/// `own_ids` are process ids that need no answer from outside. `also` are calls that always wait.
fn program(own_ids: &[Range<u32>], also: &[c_long], watches_terminal: bool) -> Vec<sock_filter> {
    use Then::{Allow, Next, Skip, Watch};
    let load = |offset| (BPF_LD | BPF_W | BPF_ABS, offset, Skip(0), Skip(0));
    let equals = |value, yes, no| (BPF_JMP | BPF_JEQ | BPF_K, value, yes, no);
    let at_least = |value, yes, no| (BPF_JMP | BPF_JGE | BPF_K, value, yes, no);
    let mut steps = vec![load(NUMBER)];
    steps.extend(RENAMES.iter().chain(also).map(|call| equals(*call as u32, Watch, Next)));
    if cfg!(target_arch = "x86_64") {
        steps.push(equals(THREAD_SETUP as u32, Next, Skip(2)));
        steps.push(load(FIRST));
        steps.push(equals(ARCH_SET_FS, Watch, Allow));
    } else {
        steps.push(equals(THREAD_SETUP as u32, Watch, Next));
    }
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
