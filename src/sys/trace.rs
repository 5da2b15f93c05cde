//! ptrace, as far as it takes to see system calls and their results. No register is read or set.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::*;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

use super::checked;
use super::process::Restrictions;
use super::spawn::{Program, SpawnError};

const GET_SYSCALL_INFO: c_long = 0x420e;
const FOLLOW_ALL: c_int = PTRACE_O_TRACEFORK
    | PTRACE_O_TRACEVFORK
    | PTRACE_O_TRACECLONE
    | PTRACE_O_TRACEEXEC
    | PTRACE_O_TRACESECCOMP
    | PTRACE_O_TRACESYSGOOD
    | PTRACE_O_EXITKILL;

/// A child that is traced from before its exec.
pub struct Traced {
    pub pid: i32,
    /// It writes here if it does not get as far as the command.
    line: UnixStream,
}

/// Why a traced thread has stopped.
pub enum Stop {
    /// A seccomp filter, which gave `mark`, has held up a call.
    Call {
        number: c_long,
        arguments: [u64; 6],
        mark: u16,
    },
    /// The call has returned this value, or minus an error number.
    Return(i64),
    /// It is about to get this signal.
    Signal(i32),
    /// Its process has stopped, as for Ctrl-Z.
    Group,
    Other,
}

#[derive(Clone, Copy)]
pub enum Resume {
    /// With this signal, unless it is 0.
    Freely(i32),
    UntilReturn,
    /// Only when its process is continued.
    WhenContinued,
}

impl Traced {
    /// `Program::spawn` would wait for an exec that waits for us.
    pub fn spawn(restrictions: &Restrictions, command: &mut Program) -> io::Result<Self> {
        let (mut line, mut theirs) = UnixStream::pair()?;
        // SAFETY: the copy only makes system calls, so no lock of another thread can hold it up.
        let pid = checked(unsafe { fork() })? as i32;
        if pid == 0 {
            drop(line);
            let _ = become_command(&mut theirs, restrictions, command);
            // SAFETY: it ends this copy without running the original's destructors.
            unsafe { _exit(127) }
        }
        drop(theirs);
        line.read_exact(&mut [0])?;
        request(PTRACE_SEIZE as _, pid, FOLLOW_ALL)?;
        line.write_all(&[0])?;
        line.set_nonblocking(true)?;
        Ok(Self { pid, line })
    }

    /// Once it has ended: why the command never ran, if it did not.
    pub fn failure(&mut self) -> Option<SpawnError> {
        let mut message = [0; 2];
        self.line.read_exact(&mut message).ok()?;
        let [was_restricted, errno] = message;
        let kind = if was_restricted == 1 { SpawnError::Exec } else { SpawnError::Restrict };
        Some(kind(io::Error::from_raw_os_error(errno.into())))
    }
}

fn become_command(
    line: &mut UnixStream,
    restrictions: &Restrictions,
    command: &mut Program,
) -> io::Result<()> {
    // A copy of init cannot be traced until it says so. Nothing else is in the sandbox yet.
    set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    line.write_all(&[0])?;
    line.read_exact(&mut [0])?;
    let (was_restricted, error) = match restrictions.apply() {
        Ok(()) => (1, command.exec()),
        Err(error) => (0, error),
    };
    line.write_all(&[was_restricted, error.raw_os_error().unwrap_or(EINVAL) as u8])
}

impl Stop {
    /// `None` if the thread has ended.
    pub fn of(thread: i32, status: ExitStatus) -> Option<Self> {
        let signal = status.stopped_signal()?;
        Some(match status.into_raw() >> 16 {
            0 if signal == SIGTRAP | 0x80 => Self::Return(call_info(thread)[0] as i64),
            0 => Self::Signal(signal),
            PTRACE_EVENT_SECCOMP => {
                let [number, arguments @ .., mark] = call_info(thread);
                Self::Call { number: number as c_long, arguments, mark: mark as u16 }
            }
            PTRACE_EVENT_STOP if signal != SIGTRAP => Self::Group,
            _ => Self::Other,
        })
    }
}

/// The union at the end of `struct ptrace_syscall_info`. All zeroes if the thread was killed.
fn call_info(thread: i32) -> [u64; 8] {
    let mut info = [0u64; 11];
    // SAFETY: the kernel writes no more than the size given.
    unsafe {
        syscall(SYS_ptrace, GET_SYSCALL_INFO, thread as c_long, size_of_val(&info), &raw mut info)
    };
    let [_, _, _, call @ ..] = info;
    call
}

/// A thread that was killed meanwhile is no error.
pub fn resume(thread: i32, how: Resume) {
    let _ = match how {
        Resume::Freely(signal) => request(PTRACE_CONT as _, thread, signal),
        Resume::UntilReturn => request(PTRACE_SYSCALL as _, thread, 0),
        Resume::WhenContinued => request(PTRACE_LISTEN as _, thread, 0),
    };
}

fn request(request: c_long, thread: i32, data: c_int) -> io::Result<c_long> {
    // SAFETY: the requests of this file that come here take a number, and touch no memory.
    checked(unsafe { syscall(SYS_ptrace, request, thread as c_long, 0usize, data as c_long) })
}

/// Copies a thread's memory into `buffer`, as far as it is mapped.
pub fn read_memory(thread: i32, address: u64, buffer: &mut [u8]) -> &[u8] {
    let ours = iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs = iovec { iov_base: address as *mut c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`, and checks the other process's address itself.
    let length = unsafe { process_vm_readv(thread, &ours, 1, &theirs, 1, 0) };
    &buffer[..length.max(0) as usize]
}
