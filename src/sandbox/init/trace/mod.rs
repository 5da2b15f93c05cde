//! `--explain`: init traces the tree, and a seccomp filter stops it only at calls that name a path
//! or an address. The tracer only watches; the walls are the same as without it.

mod calls;
mod journal;

use std::collections::HashMap;
use std::io;

use anyhow::{Context, Result};

use super::command::{self, CommandContext};
use crate::sandbox::protocol::{Ending, Explain};
use crate::sys::process::{Reaped, Restrictions, reap};
use crate::sys::signals::send;
use crate::sys::spawn::Program;
use crate::sys::trace::{Resume, Stop, Traced, resume};
use calls::Call;
use journal::Journal;

/// After this many stops init looks at its clock and its orders.
const STOPS_IN_A_ROW: usize = 64;

struct Tracer<'a> {
    /// The call that each thread is in.
    pending: HashMap<i32, Call>,
    journal: Journal<'a>,
}

/// Starts the command and waits for it, as init does without `--explain`.
pub fn run(
    mut program: Program,
    mut restrictions: Restrictions,
    explain: &Explain,
    context: CommandContext,
) -> Result<Ending> {
    // First, so that where another filter asks for a tracer too, its mark is the one we get.
    restrictions.filters.insert(0, calls::filter()?);
    let mut child = Traced::spawn(&restrictions, &mut program).context(
        "--explain cannot trace the command; it takes Linux 5.3, no other tracer, and \
         kernel.yama.ptrace_scope below 2",
    )?;
    let mut tracer = Tracer { pending: HashMap::new(), journal: Journal::new(explain) };
    let mut ending = command::wait(child.pid, context, &mut || tracer.reap());
    if let Some(error) = child.failure() {
        ending = super::not_started(error)?;
    }
    Ok(Ending { attempts: Some(tracer.journal.close()), ..ending })
}

impl Tracer<'_> {
    /// Deals with the stops that tracing causes, and returns what a plain parent would have seen.
    fn reap(&mut self) -> io::Result<Option<Reaped>> {
        for _ in 0..STOPS_IN_A_ROW {
            let Some(child) = reap()? else { return Ok(None) };
            let thread = child.pid;
            let call = self.pending.remove(&thread);
            match Stop::of(thread, child.status) {
                None => return Ok(Some(child)),
                Some(Stop::Group) => {
                    resume(thread, Resume::WhenContinued);
                    return Ok(Some(child));
                }
                Some(Stop::Call { number, arguments, mark: calls::MARK }) => {
                    self.pending.insert(thread, Call { thread, number, arguments });
                    resume(thread, Resume::UntilReturn);
                }
                // With no tracer this call would fail, so it must not go ahead.
                Some(Stop::Call { .. }) => send(thread, libc::SIGKILL),
                Some(Stop::Return(value)) => {
                    if let Some(call) = &call {
                        self.journal.note(call, -value.min(0) as i32);
                    }
                    resume(thread, Resume::Freely(0));
                }
                Some(Stop::Signal(signal)) => resume(thread, Resume::Freely(signal)),
                Some(Stop::Other) => resume(thread, Resume::Freely(0)),
            }
        }
        // More may be waiting, for which no further signal would come.
        send(std::process::id() as i32, libc::SIGCHLD);
        Ok(None)
    }
}
