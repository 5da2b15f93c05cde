//! Init in a named sandbox. For each command it forks a monitor, which tends that command as a
//! plain run's init would, and stays for as long as anything that it started lives.

use std::collections::HashSet;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use libc::{SIGCONT, SIGKILL, SIGTERM};
use rustix::event::{PollFd, PollFlags};

use super::shepherd::{Flock, GRACE, Joined};
use super::watchdog::Watchdog;
use super::{landlock, start};
use crate::plan::Limits;
use crate::sandbox::channel::{Channel, wait_for};
use crate::sandbox::protocol::{Ending, Event, Order, Setup, Spec, Status};
use crate::sandbox::tree;
use crate::sys::process::{Restrictions, fork, reap, restrict_self};
use crate::sys::signals::{Mask, SignalQueue, send};

/// Serves until it is told to stop, or a limit of the whole sandbox is passed.
pub fn serve(
    setup: &Setup,
    limits: Limits,
    common: Restrictions,
    signals: &SignalQueue,
    channel: &mut Channel,
) -> Result<Ending> {
    super::descriptors::withhold_all()?;
    // One domain for all, so that commands can signal each other and use each other's sockets.
    if let Some(ruleset) = landlock::ruleset(setup, &[]).context("cannot set Landlock up")? {
        rustix::thread::set_no_new_privs(true)?;
        restrict_self(ruleset.as_fd()).context("cannot set Landlock up")?;
    }
    channel.send(&Event::Starting)?;
    let mut watchdog = Watchdog::new(limits, setup);
    let (mut monitors, mut entered, mut last_moment) = (HashSet::new(), 0, None);
    loop {
        let next_look = watchdog.next_look.filter(|_| !monitors.is_empty());
        let has_order =
            channel.wait_with([PollFd::new(signals, PollFlags::IN)], last_moment.or(next_look));
        while signals.pop().is_some() {}
        let was_busy = !monitors.is_empty();
        while let Ok(Some(child)) = reap() {
            let has_ended = child.status.code().is_some()
                || std::os::unix::process::ExitStatusExt::signal(&child.status).is_some();
            if !has_ended {
                // A stopped monitor would not keep its command's time.
                send(child.pid, SIGCONT);
            } else if monitors.remove(&child.pid) && !child.status.success() {
                kill_orphans(&monitors);
            }
        }
        watchdog.own_processes = monitors.len() as u64;
        if was_busy && monitors.is_empty() {
            // Or the next command would be ended for what the last one left.
            if let Some(exceeded) = watchdog.look() {
                channel.send(&Event::Over(exceeded))?;
                break;
            }
            channel.send(&Event::Idle(entered))?;
        }
        match has_order.then(|| channel.receive()) {
            Some(Some(Order::Enter)) => {
                let line = channel.take_descriptor().context("a command came with no socket")?;
                entered += 1;
                match fork() {
                    Ok(0) => monitor(setup, common, line),
                    Ok(pid) => drop(monitors.insert(pid)),
                    Err(error) => {
                        let _ = Channel::new(line.into())
                            .send(&Event::Failed(format!("cannot start a process: {error}")));
                        monitors
                            .is_empty()
                            .then(|| channel.send(&Event::Idle(entered)))
                            .transpose()?;
                    }
                }
            }
            Some(Some(_)) => {
                last_moment.get_or_insert(Instant::now() + GRACE);
                [SIGTERM, SIGCONT].into_iter().for_each(|signal| send(-1, signal));
            }
            Some(None) => break,
            None => {}
        }
        if last_moment.is_some_and(|moment| monitors.is_empty() || moment <= Instant::now()) {
            break;
        }
        watchdog.own_processes = monitors.len() as u64;
        if let Some(exceeded) = watchdog.look_if_due() {
            channel.send(&Event::Over(exceeded))?;
            break;
        }
    }
    while reap().is_ok() {
        send(-1, SIGKILL);
        wait_for(
            &mut [PollFd::new(signals, PollFlags::IN)],
            Some(Instant::now() + Duration::from_millis(10)),
        );
        while signals.pop().is_some() {}
    }
    Ok(Ending::plain(Status::Exited(0)))
}

/// A command that killed its monitor must not escape its timeout that way.
fn kill_orphans(monitors: &HashSet<i32>) {
    // Each round may leave the children that were forked during it.
    for _ in 0..100 {
        let mut watched = monitors.clone();
        let mut orphans = tree::descendants(1);
        orphans.retain(|one| {
            !(watched.contains(&one.pid)
                || (watched.contains(&one.parent) && watched.insert(one.pid)))
        });
        orphans.retain(|one| !one.is_zombie);
        if orphans.is_empty() {
            return;
        }
        orphans.iter().for_each(|one| send(one.pid, SIGKILL));
    }
}

fn monitor(setup: &Setup, common: Restrictions, line: OwnedFd) -> ! {
    let mut channel = Channel::new(line.into());
    let served = SignalQueue::new(Mask::ALL).map_err(Into::into).and_then(|signals| {
        let ending = run(setup, common, &signals, &mut channel)?;
        let _ = ending.map(|ending| channel.send(&Event::Ended(ending)));
        linger(&mut channel, &signals);
        anyhow::Ok(())
    });
    let _ = served.map_err(|error| channel.send(&Event::Failed(format!("{error:#}"))));
    std::process::exit(0)
}

/// `None` if the caller has gone.
fn run(
    setup: &Setup,
    common: Restrictions,
    signals: &SignalQueue,
    channel: &mut Channel,
) -> Result<Option<Ending>> {
    rustix::process::setsid().context("cannot start a session")?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let Some(spec) = channel.receive::<Spec>() else { return Ok(None) };
    let mut take = || channel.take_descriptor().context("a descriptor of the command's is missing");
    let terminal = spec.has_terminal.then(&mut take).transpose()?;
    terminal
        .iter()
        .try_for_each(rustix::process::ioctl_tiocsctty)
        .context("cannot take the terminal")?;
    // Above every number that they will get, so that none is overwritten before its turn.
    let lowest = spec.passed.iter().max().map_or(0, |highest| highest + 1);
    let mut descriptors = Vec::new();
    for number in &spec.passed {
        descriptors.push((rustix::io::fcntl_dupfd_cloexec(take()?, lowest)?, *number));
    }
    let own_group = Some(terminal.as_ref().map(OwnedFd::try_clone).transpose()?);
    let (command, restrictions) =
        start::command(setup, &spec, Restrictions { descriptors, own_group, ..common })?;
    let joined = Some(Joined::before_the_command(terminal));
    channel.send(&Event::Starting)?;
    super::start_and_tend(
        command,
        restrictions,
        Flock { setup, spec: &spec, signals, channel, joined },
    )
    .map(Some)
}

/// Takes the command's output over from its caller, and throws away what is written there later.
fn linger(channel: &mut Channel, signals: &SignalQueue) {
    let has_children = || loop {
        match reap() {
            Ok(Some(_)) => {}
            other => return other.is_ok(),
        }
    };
    while has_children() && !matches!(channel.receive(), None | Some(Order::LetGo)) {}
    let mut streams: Vec<_> = std::iter::from_fn(|| channel.take_descriptor()).collect();
    let mut bin = vec![0; 64 << 10];
    while has_children() {
        let readable = streams.iter().map(AsFd::as_fd).chain([signals.as_fd()]);
        wait_for(
            &mut readable.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect::<Vec<_>>(),
            None,
        );
        while signals.pop().is_some() {}
        let mut is_open = |stream: &OwnedFd| {
            matches!(
                rustix::io::read(stream, &mut bin[..]),
                Ok(1..) | Err(rustix::io::Errno::AGAIN)
            )
        };
        // Closing a terminal's other end would hang it up.
        streams.extract_if(.., |stream| !is_open(stream)).for_each(std::mem::forget);
    }
}
