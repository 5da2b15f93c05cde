//! The sandbox's first process: sbx again, started by the backend.
//!
//! It starts the command, passes signals on, watches the limits, and leaves no process behind.
//! When its socket to the supervisor closes, it kills the tree; so nothing outlives sbx.

mod command;
mod descriptors;
mod landlock;
mod lasting;
mod left_running;
mod network;
mod seccomp;
mod spawner;
mod start;
mod watchdog;

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};
use rustix::process::DumpableBehavior;

use super::channel::Channel;
use super::monitor::filter;
use super::protocol::{Ending, Event, Hold, NetworkWall, Order, Setup, Spec, Status, Walls};
use crate::sys::notify::OwnFilter;
use crate::sys::process::Restrictions;
use crate::sys::signals::{Mask, SignalQueue};
use crate::sys::spawn::{Program, SpawnError};
use command::CommandContext;

/// Init's first argument. The descriptors of its socket, its program and any libraries follow.
pub const ARGUMENT: &str = "--sandbox-init";

/// If this process was started as a sandbox's init, plays that part and never returns.
pub fn run_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    let mut adopt = || crate::sys::adopt(arguments.next()?.to_str()?.parse::<RawFd>().ok()?).ok();
    let (Some(socket), Some(_program)) = (adopt(), adopt()) else { return };
    // The libraries are loaded, so their descriptors can close.
    while adopt().is_some() {}
    let mut channel = Channel::new(socket.into());
    let mut scratch = None;
    let event = match serve(&mut channel, &mut scratch) {
        Ok(ending) => ending.map(Event::Ended),
        Err(error) => Some(Event::Failed(format!("{error:#}"))),
    };
    if event.is_some_and(|event| channel.send(&event).is_ok()) && scratch.is_some() {
        // The supervisor first keeps what the command left there.
        while channel.receive::<Order>().is_some() {}
    }
    drop(scratch);
    std::process::exit(0)
}

/// `None` if the supervisor has gone.
fn serve(channel: &mut Channel, scratch: &mut Option<Scratch>) -> Result<Option<Ending>> {
    if std::process::id() == 1 {
        // First, so that the supervisor makes its mounts while we do the rest.
        let namespace =
            File::open("/proc/self/ns/mnt").context("cannot open the mount namespace")?;
        let root = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let ids = File::open("/proc/self/ns/pid").context("cannot open the PID namespace")?;
        let network = File::open("/proc/self/ns/net").context("cannot open the network")?;
        let descriptors = [namespace.as_fd(), root.as_fd(), ids.as_fd(), network.as_fd()];
        channel.send_with(&Event::Ready, &descriptors)?;
    }
    // The command has our user id, and must not read our descriptors or trace us.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // Not "sbx": a `pkill sbx` that hit us too would pass for a signal to the whole group.
    rustix::thread::set_name(c"init")?;
    Mask::ALL.block();
    let signals = SignalQueue::new(Mask::ALL)?;
    let Some(mut setup) = channel.receive::<Setup>() else { return Ok(None) };
    match &setup.walls {
        Walls::Namespaces { .. } => {
            anyhow::ensure!(std::process::id() == 1, "this bwrap made no PID namespace");
        }
        _ => rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?,
    }
    if setup.new_session {
        rustix::process::setsid().context("cannot start a session")?;
    }
    if let Walls::Landlock { scratch: path, .. } = &setup.walls {
        *scratch = Some(Scratch::create(path.into())?);
    }
    start::furnish(&setup)?;
    let watched = install_monitor(&setup);
    if let (Err(_), Walls::Landlock { network: network @ NetworkWall::Monitor, .. }) =
        (&watched, &mut setup.walls)
    {
        // Nobody would judge the command's sockets, so it gets none.
        *network = NetworkWall::NoSockets;
    }
    let mut restrictions = start::common_restrictions(&setup)?;
    match watched {
        Ok(Some((for_monitor, own_filter))) => {
            restrictions.watched_by = own_filter;
            channel.send_with(&Event::Open(None), &[for_monitor.as_fd()])?;
        }
        Ok(None) => channel.send(&Event::Open(None))?,
        Err(error) => channel.send(&Event::Open(Some(error.to_string())))?,
    }
    let Some(Hold(locks)) = channel.receive() else { return Ok(None) };
    for _ in 0..locks {
        // It closes when init ends, which is after every process that could write what it locks.
        std::mem::forget(channel.take_descriptor());
    }
    if let Some(limits) = setup.lasting {
        landlock::resolve_links(&mut setup.walls);
        return lasting::serve(&setup, limits, restrictions, &signals, channel).map(Some);
    }

    let Some(mut spec) = channel.receive::<Spec>() else { return Ok(None) };
    let terminal = descriptors::take_terminal(&mut spec, channel)?;
    restrictions.own_group = terminal.as_ref().map(OwnedFd::try_clone).transpose()?.map(Some);
    let descriptors = descriptors::take_replacements(&spec.passed, channel)?;
    let (program, restrictions) =
        start::prepare(&setup, &spec, Restrictions { descriptors, ..restrictions })?;
    // A signal to the group before this point missed the command, so it must be passed on.
    while signals.pop().is_some() {}
    channel.send(&Event::Starting)?;
    let context = CommandContext {
        setup: &setup,
        spec: &spec,
        signals: &signals,
        channel,
        terminal,
        joined: None,
    };
    run_command(program, restrictions, context).map(Some)
}

/// If there is to be a monitor, returns its listener. Or it returns its mailbox, and the filter that
/// each command has to fill in and install.
fn install_monitor(setup: &Setup) -> std::io::Result<Option<(OwnedFd, Option<OwnFilter>)>> {
    if setup.own_ids.is_none() {
        return Ok(None);
    }
    if !setup.watches_apart {
        return Ok(Some((filter::install(setup)?.into(), None)));
    }
    filter::try_apart()?;
    let (ours, theirs) = UnixDatagram::pair()?;
    let own = OwnFilter { program: Vec::new(), mailbox: ours.into(), label: 0 };
    Ok(Some((theirs.into(), Some(own))))
}

fn run_command(
    program: Program,
    mut restrictions: Restrictions,
    context: CommandContext,
) -> Result<Ending> {
    if let Some(own) = &mut restrictions.watched_by {
        own.program = filter::for_command(context.setup, context.spec.label.explains);
        own.label = context.spec.label.to_word();
    }
    match restrictions.spawn(program) {
        Ok(pid) => {
            // They hold the command's descriptors open.
            drop(restrictions);
            Ok(command::wait(pid, context))
        }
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

struct Scratch(PathBuf);

impl Scratch {
    fn create(path: PathBuf) -> Result<Self> {
        let made = rustix::fs::mkdir(&path, Mode::RWXU);
        made.with_context(|| format!("cannot create {}; set TMPDIR", path.display()))?;
        Ok(Self(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = crate::host::remove_tree(&self.0);
    }
}
