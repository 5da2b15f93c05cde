//! Init in a named sandbox. For each command it forks a runner, which waits for that command as a
//! plain run's init would, and stays for as long as anything that the command started lives.

use std::collections::HashSet;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use libc::{SIGCONT, SIGKILL, SIGTERM};
use rustix::event::{PollFd, PollFlags};

use super::command::{CommandContext, GRACE, Joined};
use super::left_running::{AskedToEnd, living};
use super::spawner::{Forked, Spawner};
use super::watchdog::Watchdog;
use super::{landlock, start};
use crate::plan::Limits;
use crate::sandbox::channel::{Channel, wait_for};
use crate::sandbox::protocol::{Ending, Event, Order, STOP_GRACE, Setup, Spec, Status, Walls};
use crate::sandbox::tree;
use crate::sys::process::{Restrictions, fork, reap};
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
    if has_namespaces(setup) {
        landlock::enter_shared_domain(setup)?;
    }
    let mut watchdog = Watchdog::new(limits, setup);
    let mut runners = HashSet::new();
    let mut spawner: Option<Spawner> = None;
    let mut entered = 0;
    let mut stop_deadline = None;
    let mut asked = None;
    loop {
        let next_look = watchdog.next_look.filter(|_| !runners.is_empty());
        let has_order =
            channel.wait_with([PollFd::new(signals, PollFlags::IN)], stop_deadline.or(next_look));
        while signals.pop().is_some() {}
        let was_busy = !runners.is_empty();
        let mut has_lost_runner = false;
        while let Ok(Some(child)) = reap() {
            if child.status.stopped_signal().is_some() {
                // A stopped runner would not enforce its command's timeout.
                send(child.pid, SIGCONT);
            } else if runners.remove(&child.pid) && !child.status.success() {
                has_lost_runner = true;
            } else {
                spawner.take_if(|spawner| spawner.pid == child.pid);
            }
        }
        if has_lost_runner {
            kill_orphans(&runners, spawner.as_ref());
        }
        watchdog.own_processes = runners.len() as u64 + u64::from(spawner.is_some());
        if was_busy && runners.is_empty() {
            // Look now, or the next command would be ended for what the last one left.
            if let Some(exceeded) = watchdog.look() {
                channel.send(&Event::Over(exceeded))?;
                break;
            }
            channel.send(&Event::Idle(entered))?;
        }
        if has_order {
            match channel.receive() {
                Some(Order::Enter) => {
                    entered += 1;
                    match enter(setup, &mut spawner, channel)? {
                        Entered::Runner(client) => become_runner(setup, common, client),
                        Entered::Started(pid) => drop(runners.insert(pid)),
                        Entered::Failed if runners.is_empty() => {
                            channel.send(&Event::Idle(entered))?;
                        }
                        Entered::Failed => {}
                    }
                }
                Some(_) => {
                    let mut theirs = living();
                    let spawner = spawner.as_ref().map(|spawner| spawner.pid);
                    theirs.retain(|it| !runners.contains(&it.pid) && Some(it.pid) != spawner);
                    asked.get_or_insert_with(|| AskedToEnd::among(theirs));
                    stop_deadline.get_or_insert(Instant::now() + GRACE);
                    signal_all(setup, SIGTERM);
                    signal_all(setup, SIGCONT);
                }
                None => break,
            }
        }
        if let Some((asked, deadline)) = asked.as_ref().zip(stop_deadline)
            && (runners.is_empty() || deadline <= Instant::now())
        {
            // One that ignores TERM is not waited for so long.
            if asked.at.elapsed() >= STOP_GRACE || asked.still_there().is_empty() {
                break;
            }
            stop_deadline = Some(Instant::now() + Duration::from_millis(50));
        }
        watchdog.own_processes = runners.len() as u64 + u64::from(spawner.is_some());
        if let Some(exceeded) = watchdog.look_if_due() {
            channel.send(&Event::Over(exceeded))?;
            break;
        }
    }
    let killed = asked.map(|asked| asked.still_there()).unwrap_or_default();
    while reap().is_ok() {
        signal_all(setup, SIGKILL);
        wait_for(
            &mut [PollFd::new(signals, PollFlags::IN)],
            Some(Instant::now() + Duration::from_millis(10)),
        );
        while signals.pop().is_some() {}
    }
    Ok(Ending { killed, ..Ending::plain(Status::Exited(0)) })
}

fn has_namespaces(setup: &Setup) -> bool {
    matches!(setup.walls, Walls::Namespaces { .. })
}

/// Signals every process in the sandbox but init.
fn signal_all(setup: &Setup, signal: i32) {
    if has_namespaces(setup) {
        // Init has made sure that it is PID 1. Anywhere else, -1 names all of the user's processes.
        send(-1, signal);
    } else {
        tree::signal_descendants(std::process::id() as i32, signal);
    }
}

/// What has come of an order to start a runner.
enum Entered {
    /// This process is the runner, for that client.
    Runner(Channel),
    Started(i32),
    /// The client has been told why.
    Failed,
}

fn enter(setup: &Setup, spawner: &mut Option<Spawner>, channel: &mut Channel) -> Result<Entered> {
    let mut failure = None;
    // This comes first, or the spawner would hold the client's socket open.
    if !has_namespaces(setup) && spawner.is_none() {
        match Spawner::start(setup, channel) {
            Ok(Forked::Init(new)) => *spawner = Some(new),
            Ok(Forked::Runner(client)) => return Ok(Entered::Runner(client)),
            Err(error) => failure = Some(error),
        }
    }
    let socket = channel.take_descriptor().context("a command came with no socket")?;
    let client = Channel::new(socket.into());
    let started = match (failure, spawner.as_mut()) {
        (Some(error), _) => Err(error),
        (None, Some(spawner)) => spawner.spawn(&client),
        (None, None) => fork().context("cannot start a process"),
    };
    match started {
        Ok(0) => Ok(Entered::Runner(client)),
        Ok(pid) => Ok(Entered::Started(pid)),
        Err(error) => {
            if let Some(spawner) = spawner.take() {
                // It must not start the command later, when no limit would watch its runner.
                tree::signal_descendants(spawner.pid, SIGKILL);
                send(spawner.pid, SIGKILL);
            }
            let _ = client.send(&Event::Failed(format!("{error:#}")));
            Ok(Entered::Failed)
        }
    }
}

/// A command that killed its runner must not escape its timeout that way.
fn kill_orphans(runners: &HashSet<i32>, spawner: Option<&Spawner>) {
    // Each round may leave the children that were forked during it.
    for _ in 0..100 {
        let mut watched = runners.clone();
        watched.extend(spawner.map(|spawner| spawner.pid));
        let mut has_killed = false;
        for process in tree::descendants(std::process::id() as i32) {
            if watched.contains(&process.pid) || watched.contains(&process.parent) {
                watched.insert(process.pid);
            } else if !process.is_zombie {
                send(process.pid, SIGKILL);
                has_killed = true;
            }
        }
        if !has_killed {
            return;
        }
    }
}

fn become_runner(setup: &Setup, common: Restrictions, mut channel: Channel) -> ! {
    if let Err(error) = run(setup, common, &mut channel) {
        let _ = channel.send(&Event::Failed(format!("{error:#}")));
    }
    std::process::exit(0)
}

fn run(setup: &Setup, common: Restrictions, channel: &mut Channel) -> Result<()> {
    let signals = &SignalQueue::new(Mask::ALL)?;
    rustix::process::setsid().context("cannot start a session")?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let Some(spec) = channel.receive::<Spec>() else { return Ok(()) };
    let mut take = || channel.take_descriptor().context("a descriptor of the command's is missing");
    let terminal = spec.has_terminal.then(&mut take).transpose()?;
    if let Some(terminal) = &terminal {
        rustix::process::ioctl_tiocsctty(terminal).context("cannot take the terminal")?;
    }
    // Above every number that they will get, so that none is overwritten before its turn.
    let lowest = spec.passed.iter().max().map_or(0, |highest| highest + 1);
    let mut descriptors = Vec::new();
    for number in &spec.passed {
        descriptors.push((rustix::io::fcntl_dupfd_cloexec(take()?, lowest)?, *number));
    }
    let own_group = Some(terminal.as_ref().map(OwnedFd::try_clone).transpose()?);
    let streams: Vec<_> = descriptors.iter().map(|(fd, _)| fd.as_raw_fd()).collect();
    let landlock =
        landlock::of_joined_command(setup, &spec, &streams).context("cannot set Landlock up")?;
    let own = Restrictions { descriptors, own_group, landlock, ..common };
    let (program, restrictions) = start::command(setup, &spec, own)?;
    let joined = Some(Joined::before_the_command());
    channel.send(&Event::Starting)?;
    let context = CommandContext { setup, spec: &spec, signals, channel, terminal, joined };
    let ending = super::run_command(program, restrictions, context)?;
    let _ = channel.send(&Event::Ended(Ending { left_nothing: !has_children(), ..ending }));
    discard_background_output(channel, signals);
    Ok(())
}

fn has_children() -> bool {
    loop {
        match reap() {
            Ok(Some(_)) => {}
            other => return other.is_ok(),
        }
    }
}

/// Takes the command's output over from its caller, and throws away what is written there later.
fn discard_background_output(channel: &mut Channel, signals: &SignalQueue) {
    while has_children() && !matches!(channel.receive(), None | Some(Order::LetGo)) {}
    let mut streams: Vec<_> = std::iter::from_fn(|| channel.take_descriptor()).collect();
    let mut buffer = vec![0; 64 << 10];
    while has_children() {
        let readable = streams.iter().map(AsFd::as_fd).chain([signals.as_fd()]);
        wait_for(
            &mut readable.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect::<Vec<_>>(),
            None,
        );
        while signals.pop().is_some() {}
        let mut is_open = |stream: &OwnedFd| {
            matches!(
                rustix::io::read(stream, &mut buffer[..]),
                Ok(1..) | Err(rustix::io::Errno::AGAIN)
            )
        };
        // Closing a terminal's other end would hang it up.
        streams.extract_if(.., |stream| !is_open(stream)).for_each(std::mem::forget);
    }
}
