//! Starting a program with a step of our own before its exec.
//!
//! `Command::pre_exec` would fork, and copying the page tables twice is a tenth of a run's start.
//! Here the child borrows this process's memory until it execs, as with `posix_spawn`.

use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::{io, ptr};

use super::checked;
use super::signals::Mask;

const STACK_SIZE: usize = 128 << 10;

/// A command in the form that execve takes, so that the child need not allocate.
pub struct Program {
    /// Where it may be, in the order of `PATH`.
    candidates: Vec<CString>,
    /// A spare slot, the arguments, and a null. The slot is for the shell of a script with no `#!`.
    argv: Vec<*const c_char>,
    envp: Vec<*const c_char>,
    _texts: [Vec<CString>; 2],
}

pub enum SpawnError {
    /// The step before the exec failed, so the program was not tried.
    Restrict(io::Error),
    Exec(io::Error),
}

impl Program {
    /// It is looked for on the `PATH` of `variables`.
    pub fn new(argv: &[OsString], variables: &[(OsString, OsString)]) -> io::Result<Self> {
        let name = argv.first().ok_or(io::ErrorKind::InvalidInput)?;
        let text = |text: &OsStr| CString::new(text.as_bytes());
        let candidates = match variables.iter().find(|(name, _)| name == "PATH") {
            Some((_, search)) if !name.is_empty() && !name.as_bytes().contains(&b'/') => {
                let place = |folder: PathBuf| text(folder.join(name).as_os_str());
                std::env::split_paths(search).map(place).collect::<Result<_, _>>()?
            }
            _ => vec![text(name)?],
        };
        let arguments =
            argv.iter().map(|argument| text(argument)).collect::<Result<Vec<_>, _>>()?;
        let setting = |(name, value): &(OsString, OsString)| {
            CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())
        };
        let settings = variables.iter().map(setting).collect::<Result<Vec<_>, _>>()?;
        let pointers = |texts: &[CString]| {
            texts.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect()
        };
        let (argv, envp): (Vec<_>, _) = (pointers(&arguments), pointers(&settings));
        Ok(Self {
            candidates,
            argv: [vec![ptr::null()], argv].concat(),
            envp,
            _texts: [arguments, settings],
        })
    }

    /// As execvp, which would search our own `PATH`. It returns only if it fails.
    fn exec(&mut self) -> io::Error {
        let mut failure = libc::ENOENT;
        for candidate in &self.candidates {
            let execve = |path: *const c_char, argv: &[*const c_char]| {
                // SAFETY: both lists end with a null, and point into `_texts` or `candidates`.
                unsafe { libc::execve(path, argv.as_ptr(), self.envp.as_ptr()) };
                io::Error::last_os_error()
            };
            let error = execve(candidate.as_ptr(), &self.argv[1..]);
            match error.raw_os_error() {
                Some(libc::ENOENT | libc::ENOTDIR) => {}
                // A folder of PATH that cannot be searched does not hold the program.
                Some(libc::EACCES)
                    if self.candidates.len() > 1
                        && rustix::fs::stat(candidate.as_c_str()).is_err() => {}
                Some(libc::EACCES) => failure = libc::EACCES,
                Some(libc::ENOEXEC) => {
                    (self.argv[0], self.argv[1]) = (c"/bin/sh".as_ptr(), candidate.as_ptr());
                    return execve(self.argv[0], &self.argv);
                }
                _ => return error,
            }
        }
        io::Error::from_raw_os_error(failure)
    }

    /// Returns the child's process id. `prepare` starts with every signal blocked. It shares our
    /// memory, so it may make system calls but not allocate, lock or panic.
    pub(super) fn spawn(mut self, prepare: &dyn Fn() -> io::Result<()>) -> Result<i32, SpawnError> {
        let mut failure = None;
        let mut task = || {
            failure = Some(
                prepare().map_or_else(SpawnError::Restrict, |()| SpawnError::Exec(self.exec())),
            );
        };
        let pid = vfork(0, &mut task).map_err(SpawnError::Restrict)?;
        match failure {
            Some(failure) => {
                wait(pid);
                Err(failure)
            }
            None => Ok(pid),
        }
    }
}

/// Runs `task` in a child that borrows our memory, with every signal blocked. It returns the
/// child's id once that has exec'd or ended.
pub(super) fn vfork(flags: c_int, mut task: &mut dyn FnMut()) -> io::Result<i32> {
    extern "C" fn enter(task: *mut c_void) -> c_int {
        // SAFETY: this is the pointer given below, whose owner waits until we exec or return.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() };
        127
    }
    let mut stack = Vec::<u128>::with_capacity(STACK_SIZE / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    let flags = flags | libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    let before = Mask::ALL.block();
    // SAFETY: the child has a stack of its own, and this thread sleeps until the child is done
    // with our memory. No handler can run there, as signals are blocked.
    let pid = checked(unsafe { libc::clone(enter, top, flags, (&raw mut task).cast()) });
    before.install();
    Ok(pid? as i32)
}

/// Waits for the child `pid` to end.
pub fn wait(pid: i32) -> Option<ExitStatus> {
    let (pid, options) =
        (rustix::process::Pid::from_raw(pid)?, rustix::process::WaitOptions::empty());
    let (_, status) =
        rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(pid), options)).ok()??;
    Some(ExitStatus::from_raw(status.as_raw()))
}

/// Stops the child `pid`, and waits until it has stopped or ended. A fork that it was in the middle
/// of is over by then.
pub fn stop(pid: i32) {
    use rustix::process::{Pid, WaitId, WaitIdOptions as Options, waitid};
    super::signals::send(pid, libc::SIGSTOP);
    let options = Options::STOPPED | Options::EXITED | Options::NOWAIT;
    let _ = Pid::from_raw(pid)
        .map(|pid| rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), options)));
}
