//! Signals and cancellation on their way to the command, and the terminal's job control.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};

use libc::*;
use rustix::process::Pid;

use super::background::Background;
use crate::sandbox::protocol::Order;
use crate::sys::process::{foreground_group, take_terminal};
use crate::sys::signals::{self, Mask, SignalQueue};

const ENDING: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
const STOPPING: [i32; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

pub enum Interrupts {
    None,
    /// This process stands in for the command, and its signals are the command's.
    Signals {
        queue: SignalQueue,
        callers_mask: Mask,
        asked_to_stop: bool,
    },
    /// Each byte is a signal's number. A zero cancels the run.
    Pipe(PipeReader),
}

impl Interrupts {
    /// The signals stay blocked from here on, so that none cuts the audit record short.
    pub fn of_process() -> io::Result<Self> {
        let wanted = ENDING.into_iter().chain(STOPPING).chain([SIGCONT, SIGWINCH]);
        let mask = Mask::of(wanted.filter(|signal| !signals::is_ignored(*signal)));
        let callers_mask = mask.block();
        // wait-timeout hears of a child's end through this one.
        Mask::of([SIGCHLD]).unblock();
        Ok(Self::Signals { queue: SignalQueue::new(mask)?, callers_mask, asked_to_stop: false })
    }

    pub fn from_pipe(pipe: PipeReader) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        Ok(Self::Pipe(pipe))
    }

    pub(super) fn callers_mask(&self) -> Mask {
        if let Self::Signals { callers_mask, .. } = self { *callers_mask } else { Mask::default() }
    }

    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::None => None,
            Self::Signals { queue, .. } => Some(queue.as_fd()),
            Self::Pipe(pipe) => Some(pipe.as_fd()),
        }
    }

    pub fn next(&mut self) -> Option<Order> {
        match self {
            Self::None => None,
            Self::Signals { queue, asked_to_stop, .. } => {
                let signal = queue.pop()?;
                *asked_to_stop =
                    STOPPING.contains(&signal) || (*asked_to_stop && signal != SIGCONT);
                Some(Order::Signal(signal))
            }
            Self::Pipe(pipe) => {
                let mut byte = [0];
                if rustix::io::read(&*pipe, &mut byte).ok()? == 0 {
                    *self = Self::None;
                    return None;
                }
                Some(if byte == [0] { Order::Cancel } else { Order::Signal(byte[0].into()) })
            }
        }
    }

    /// Stops as the command has, for the shell that waits, and says whether it did. With no shell
    /// to continue us, a command that stopped itself would hold its caller past the timeout.
    /// `is_apart` says that the command is not in our process group, which must then stop too.
    pub(super) fn mirror_stop(
        &mut self,
        signal: i32,
        is_apart: bool,
        background: &mut dyn Background,
    ) -> bool {
        let Self::Signals { asked_to_stop, .. } = self else { return false };
        let is_job_control = STOPPING.contains(&signal);
        let was_asked = std::mem::take(asked_to_stop);
        let stops = was_asked || (is_job_control && io::stdin().is_terminal());
        if stops {
            background.while_stopped(&mut || {
                if is_apart && !was_asked {
                    signals::send(0, signal);
                }
                signals::suffer(if is_job_control { signal } else { SIGTSTP });
            });
        }
        stops
    }
}

/// The signal by which `order` would end a process that has no handlers yet.
pub fn ends_a_run(order: &Order) -> Option<i32> {
    match order {
        Order::Signal(signal) => Some(*signal).filter(|signal| ENDING.contains(signal)),
        Order::Cancel => Some(SIGTERM),
        Order::Enter | Order::LetGo => None,
    }
}

/// Takes the terminal back from a job inside that has ended while it held it.
pub fn reclaim_terminal() {
    if !io::stdin().is_terminal() && !io::stderr().is_terminal() {
        return;
    }
    let Ok(terminal) = File::open("/dev/tty") else { return };
    let Some(holder) = Pid::from_raw(foreground_group(&terminal).max(0)) else { return };
    if rustix::process::test_kill_process_group(holder) == Err(rustix::io::Errno::SRCH) {
        take_terminal(&terminal);
    }
}
