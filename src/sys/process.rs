//! What a child does between fork and exec, where it may only make system calls.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Resource, Rlimit};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

use super::checked;
use super::signals::Mask;

/// Starts `command` with every signal blocked, and with `shared` left open in it.
pub fn spawn_deaf(command: &mut Command, shared: Vec<RawFd>) -> io::Result<Child> {
    let prepare = move || {
        Mask::ALL.install();
        for fd in &shared {
            // SAFETY: fcntl touches no memory.
            checked(unsafe { libc::fcntl(*fd, libc::F_SETFD, 0) })?;
        }
        Ok(())
    };
    // SAFETY: the closure makes system calls only, and does not allocate.
    unsafe { command.pre_exec(prepare) }.spawn()
}

#[derive(Default)]
pub struct Restrictions {
    pub signal_mask: Mask,
    pub limits: Vec<(Resource, Rlimit)>,
    /// Drop every capability, and never gain one.
    pub unprivileged: bool,
    pub landlock: Option<OwnedFd>,
    pub filters: Vec<BpfProgram>,
}

pub enum SpawnError {
    /// A restriction could not be applied, so the command was not tried.
    Restrict(io::Error),
    Exec(io::Error),
}

/// Only an error number comes back from the child, so this bit tells the two errors apart.
const RESTRICT_FAILED: i32 = 1 << 16;

impl Restrictions {
    pub fn spawn(self, command: &mut Command) -> Result<Child, SpawnError> {
        let prepare = move || {
            self.apply().map_err(|error| {
                io::Error::from_raw_os_error(error.raw_os_error().unwrap_or(0) | RESTRICT_FAILED)
            })
        };
        // SAFETY: `apply` makes system calls only, and does not allocate.
        unsafe { command.pre_exec(prepare) }.spawn().map_err(|error| match error.raw_os_error() {
            Some(code) if code & RESTRICT_FAILED != 0 => {
                SpawnError::Restrict(io::Error::from_raw_os_error(code & !RESTRICT_FAILED))
            }
            _ => SpawnError::Exec(error),
        })
    }

    pub(super) fn apply(&self) -> io::Result<()> {
        for (resource, limit) in &self.limits {
            rustix::process::setrlimit(*resource, *limit)?;
        }
        if self.unprivileged {
            rustix::thread::set_no_new_privs(true)?;
            let none = CapabilitySet::empty();
            let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
            rustix::thread::set_capabilities(None, sets)?;
        }
        if let Some(ruleset) = &self.landlock {
            // SAFETY: the call takes a descriptor and flags.
            checked(unsafe {
                libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0)
            })?;
        }
        for filter in &self.filters {
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
        }
        self.signal_mask.install();
        Ok(())
    }
}

/// The process group of `pid`, or 0 for one outside this PID namespace.
pub fn group_of(pid: i32) -> i32 {
    // SAFETY: getpgid touches no memory.
    unsafe { libc::getpgid(pid) }
}

/// The foreground process group of a terminal, as [`group_of`] counts them.
pub fn foreground_group(terminal: &impl AsRawFd) -> i32 {
    // SAFETY: tcgetpgrp touches no memory of ours.
    unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) }
}

pub struct Reaped {
    pub pid: i32,
    pub status: std::process::ExitStatus,
    /// Rounded up.
    pub cpu_seconds: i64,
}

/// A child that has ended or stopped, if there is one. An error means that no child is left.
pub fn reap() -> io::Result<Option<Reaped>> {
    let mut status = 0;
    // SAFETY: all zeroes is a valid rusage.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    let options = libc::WNOHANG | libc::WUNTRACED | libc::__WALL;
    // SAFETY: both pointers are to values that outlive the call.
    let pid = checked(unsafe { libc::wait4(-1, &mut status, options, &mut usage) })? as i32;
    let status = std::os::unix::process::ExitStatusExt::from_raw(status);
    let cpu_seconds = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + 1;
    Ok((pid > 0).then_some(Reaped { pid, status, cpu_seconds }))
}
