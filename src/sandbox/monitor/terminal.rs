//! Hands the terminal back to the caller's process group, on a command's behalf.
//!
//! The command shares that group, so that Ctrl-C, a pager and a calling script work as they do
//! bare. But the group's leader lies outside the PID namespace, where its id therefore reads as 0.
//! A debugger or a shell saves that id, lends the terminal to a child, and later calls `tcsetpgrp`
//! with 0, which the kernel refuses. So init has those calls sent here, where the group has an id.

use std::fs::File;

use libc::SIGTTOU;

use crate::sys::notify::{Notification, read_memory};
use crate::sys::process::{foreground_group, group_of, session_of, take_terminal};

/// Whether the call names the caller's group, and that now has the terminal. The kernel deals with
/// every other call, and so gives the usual error or signal.
pub fn hands_back(call: &Notification) -> bool {
    if call.arguments[1] as u32 != libc::TIOCSPGRP as u32 {
        return false;
    }
    let mut group = [0xff; size_of::<libc::pid_t>()];
    let _ = read_memory(call.thread, call.arguments[2], &mut group);
    if libc::pid_t::from_ne_bytes(group) != 0 || session_of(call.thread) != session_of(0) {
        return false;
    }
    let Ok(terminal) = File::open("/dev/tty") else { return false };
    let is_in_foreground = group_of(call.thread) == foreground_group(&terminal);
    (is_in_foreground || evades_sigttou(call.thread)) && take_terminal(&terminal)
}

/// A thread in the background may set the foreground group only if it blocks or ignores SIGTTOU.
fn evades_sigttou(thread: i32) -> bool {
    let status = std::fs::read(format!("/proc/{thread}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let masks = status
        .lines()
        .filter_map(|line| line.strip_prefix("SigBlk:").or(line.strip_prefix("SigIgn:")));
    let mut masks = masks.filter_map(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    masks.any(|mask| mask & (1 << (SIGTTOU - 1)) != 0)
}
