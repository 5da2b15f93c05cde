//! What a child does between fork and exec, where it may only make system calls.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::process::{Resource, Rlimit};
use rustix::thread::{
    CapabilitySet, CapabilitySets, sched_getaffinity, sched_getcpu, sched_setaffinity,
};
use seccompiler::BpfProgram;

use super::checked;
use super::notify::OwnFilter;
use super::signals::{Mask, restore_default_if_ignored};
use super::spawn::{Program, SpawnError};

/// Starts a program with no variables, with every signal blocked, and with `shared` left open.
pub fn spawn_deaf(
    argv: &[OsString],
    stdout: Option<BorrowedFd>,
    stderr: BorrowedFd,
    shared: &[RawFd],
) -> io::Result<i32> {
    let prepare = || {
        let _ = move_to_another_processor();
        for fd in shared {
            // SAFETY: fcntl touches no memory.
            checked(unsafe { libc::fcntl(*fd, libc::F_SETFD, 0) })?;
        }
        stdout.map(rustix::stdio::dup2_stdout).transpose()?;
        Ok(rustix::stdio::dup2_stderr(stderr)?)
    };
    let spawned = Program::new(argv, &[])?.spawn(&prepare);
    spawned.map_err(|(SpawnError::Restrict(error) | SpawnError::Exec(error))| error)
}

/// A child tends to stay on its parent's processor, where the two would take turns. It ends up
/// allowed on the same processors as before.
fn move_to_another_processor() -> io::Result<()> {
    let allowed = sched_getaffinity(None)?;
    let mut others = allowed;
    others.unset(sched_getcpu());
    sched_setaffinity(None, &others)?;
    Ok(sched_setaffinity(None, &allowed)?)
}

#[derive(Default)]
pub struct Restrictions {
    /// The `cgroup.procs` of the cgroup to move to.
    pub cgroup: Option<OwnedFd>,
    pub signal_mask: Mask,
    pub limits: Vec<(Resource, Rlimit)>,
    /// Drop every capability, and never gain one.
    pub unprivileged: bool,
    pub landlock: Option<OwnedFd>,
    pub filters: Vec<BpfProgram>,
    /// For the monitor, where the command does not inherit one from init.
    pub watched_by: Option<OwnFilter>,
    /// Each gets the number beside it, which none of them has now.
    pub descriptors: Vec<(OwnedFd, RawFd)>,
    /// Start a process group, which becomes the foreground of this terminal, if there is one.
    pub own_group: Option<Option<OwnedFd>>,
}

impl Restrictions {
    pub fn spawn(&self, program: Program) -> Result<i32, SpawnError> {
        program.spawn(&|| self.apply())
    }

    /// It makes system calls only, and does not allocate.
    fn apply(&self) -> io::Result<()> {
        // First, before a limit, a filter or the command's descriptors get in its way.
        if let Some(filter) = &self.watched_by {
            filter.install()?;
        }
        self.cgroup.iter().try_for_each(|procs| rustix::io::write(procs, b"0").map(drop))?;
        if let Some(terminal) = &self.own_group {
            rustix::process::setpgid(None, None)?;
            terminal
                .iter()
                .try_for_each(|one| rustix::termios::tcsetpgrp(one, rustix::process::getpid()))?;
        }
        for (fd, number) in &self.descriptors {
            // SAFETY: dup2 touches no memory, and this child is about to exec.
            checked(unsafe { libc::dup2(fd.as_raw_fd(), *number) })?;
        }
        for (resource, limit) in &self.limits {
            rustix::process::setrlimit(*resource, *limit)?;
        }
        if self.unprivileged {
            rustix::thread::set_no_new_privs(true)?;
            let none = CapabilitySet::empty();
            let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
            rustix::thread::set_capabilities(None, sets)?;
        }
        self.landlock.iter().try_for_each(|ruleset| restrict_self(ruleset.as_fd()))?;
        for filter in &self.filters {
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
        }
        // Rust ignores it at start-up, and the command would inherit that.
        restore_default_if_ignored(libc::SIGPIPE);
        self.signal_mask.install();
        Ok(())
    }
}

pub fn restrict_self(ruleset: BorrowedFd) -> io::Result<()> {
    // SAFETY: the call takes a descriptor and flags.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
        .map(drop)
}

/// Returns 0 in the child, which has only this thread. It may take no lock that another could hold.
pub fn fork() -> io::Result<i32> {
    // SAFETY: see above. The C library keeps its allocator sound across a fork.
    Ok(checked(unsafe { libc::fork() })? as i32)
}

/// Ends a forked child without the clean-up that is its parent's to do.
pub fn exit_at_once() -> ! {
    // SAFETY: _exit touches no memory.
    unsafe { libc::_exit(0) }
}

/// The process group of `pid`, or 0 for one outside this PID namespace.
pub fn group_of(pid: i32) -> i32 {
    // SAFETY: getpgid touches no memory.
    unsafe { libc::getpgid(pid) }
}

/// The session of `pid`, as [`group_of`] counts them.
pub fn session_of(pid: i32) -> i32 {
    // SAFETY: getsid touches no memory.
    unsafe { libc::getsid(pid) }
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

/// Of all the children that have been waited for: the most memory that one held, in bytes, and the
/// processor time of them all.
pub fn usage_of_children() -> (u64, std::time::Duration) {
    // SAFETY: all zeroes is a valid rusage, and the pointer is to a value that outlives the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let time = |time: libc::timeval| {
        std::time::Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)
    };
    ((usage.ru_maxrss as u64) << 10, time(usage.ru_utime) + time(usage.ru_stime))
}

/// Makes our process group the terminal's foreground group, and says whether that worked.
pub fn take_terminal(terminal: &std::fs::File) -> bool {
    let Some(own) = rustix::process::Pid::from_raw(group_of(0).max(0)) else { return false };
    let before = Mask::of([libc::SIGTTOU]).block();
    let result = rustix::termios::tcsetpgrp(terminal, own);
    before.install();
    result.is_ok()
}
