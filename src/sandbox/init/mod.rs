//! The sandbox's first process: sbx again, started by the backend.
//!
//! It starts the command, passes signals on, watches the limits, and leaves no process behind.
//! When its socket to the supervisor closes, it kills the tree; so nothing outlives sbx.

mod descriptors;
mod landlock;
mod seccomp;
mod shepherd;
mod start;
mod trace;
mod watchdog;

use std::os::fd::RawFd;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::process::DumpableBehavior;

use super::protocol::{Channel, Ending, Event, Spec, Status, Walls};
use crate::sys::process::reap;
use crate::sys::signals::{Mask, SignalQueue};
use crate::sys::spawn::SpawnError;

/// Init's first argument. The descriptors of its socket and of its own program follow.
pub const ARGUMENT: &str = "--sandbox-init";

/// If this process was started as a sandbox's init, plays that part and never returns.
pub fn run_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    let mut adopt = || crate::sys::adopt(arguments.next()?.to_str()?.parse::<RawFd>().ok()?).ok();
    let (Some(socket), Some(_program)) = (adopt(), adopt()) else { return };
    let mut channel = Channel::new(socket.into());
    if let Some(spec) = channel.receive::<Spec>() {
        let event = match serve(&spec, &mut channel) {
            Ok(ending) => Event::Ended(ending),
            Err(error) => Event::Failed(format!("{error:#}")),
        };
        let _ = channel.send(&event);
    }
    std::process::exit(0)
}

fn serve(spec: &Spec, channel: &mut Channel) -> Result<Ending> {
    // The command has our user id, and must not read our descriptors or trace us.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // Not "sbx": a `pkill sbx` that hit us too would pass for a signal to the whole group.
    rustix::thread::set_name(c"init")?;
    Mask::ALL.block();
    let signals = SignalQueue::new(Mask::ALL)?;
    match spec.setting.walls {
        Walls::Namespaces { .. } => {
            anyhow::ensure!(std::process::id() == 1, "this bwrap made no PID namespace");
        }
        _ => rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?,
    }
    if spec.new_session {
        rustix::process::setsid().context("cannot start a session")?;
    }
    let _scratch = match &spec.setting.walls {
        Walls::Landlock { scratch, .. } => Some(Scratch::create(scratch.as_ref())?),
        _ => None,
    };
    let (command, restrictions) = start::prepare(spec)?;

    // A signal to the group before this point missed the command, so it must be passed on.
    while signals.pop().is_some() {}
    channel.send(&Event::Starting)?;
    if spec.explain {
        return trace::run((command, restrictions), spec, &signals, channel);
    }
    match restrictions.spawn(command) {
        Ok(pid) => Ok(shepherd::tend(pid, spec, &signals, channel, &mut reap)),
        Err(error) => not_started(error),
    }
}

fn not_started(error: SpawnError) -> Result<Ending> {
    match error {
        SpawnError::Restrict(error) => Err(error).context("cannot restrict the command"),
        SpawnError::Exec(error) => {
            Ok(Ending::plain(Status::NotExecuted(error.raw_os_error().unwrap_or(libc::EINVAL))))
        }
    }
}

struct Scratch<'a>(&'a Path);

impl<'a> Scratch<'a> {
    fn create(path: &'a Path) -> Result<Self> {
        let made = rustix::fs::mkdir(path, rustix::fs::Mode::RWXU);
        made.with_context(|| format!("cannot create {}; set TMPDIR", path.display()))?;
        Ok(Self(path))
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        let _ = crate::host::remove_tree(self.0);
    }
}
