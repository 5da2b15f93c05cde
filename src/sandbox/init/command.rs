//! Init's loop: from the command's start until the last of its processes is gone.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use libc::{
    SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH, SIGXCPU,
    SIGXFSZ,
};
use rustix::event::{PollFd, PollFlags};

use super::left_running::{self, AskedToEnd};
use super::network::{NetworkWatcher, unroutable};
use super::watchdog::Watchdog;
use crate::plan::Limits;
use crate::sandbox::channel::{Channel, wait_for};
use crate::sandbox::protocol::{Ending, Event, Exceeded, Order, Setup, Spec, Status, Walls};
use crate::sandbox::tree;
use crate::sys::process::{Reaped, foreground_group, group_of, reap, usage_of_children};
use crate::sys::signals::{SignalQueue, send};

/// Between TERM and KILL.
pub const GRACE: Duration = Duration::from_secs(2);
/// A signal that init and the supervisor both get within this time was sent to their whole group.
const SAME_SIGNAL_WITHIN: Duration = Duration::from_secs(1);
/// Outside a namespace, a process that sudo started cannot be killed. It is left after this time.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long what the command left may go on working, as a process substitution does with the last
/// of its input.
const LAST_WORK: Duration = Duration::from_secs(2);
/// Nobody waits for a detached process, so that only gets the time to open its port.
/// That is processor time, in hundredths of a second, so that a busy machine does not cut it short.
const LAST_DETACHED_TICKS: u64 = 25;
/// A process that has slept for this long is not about to end.
const QUIET: Duration = Duration::from_millis(50);
const GLANCE: Duration = Duration::from_millis(10);

struct CommandLoop<'a> {
    command: i32,
    setup: &'a Setup,
    spec: &'a Spec,
    signals: &'a SignalQueue,
    channel: &'a mut Channel,
    /// Signals that came to init itself, and so to its whole process group.
    group_signals: Vec<(i32, Instant)>,
    ended: Option<Reaped>,
    has_children: bool,
    joined: Option<&'a Joined>,
    terminal: Option<OwnedFd>,
    /// The last signal that was passed on to the command alone.
    passed_on: Option<i32>,
    /// A signal such as Ctrl-C has reached more than the command, so others may be cleaning up.
    was_interrupted: bool,
}

/// What init needs in order to wait for one command.
pub struct CommandContext<'a> {
    pub setup: &'a Setup,
    pub spec: &'a Spec,
    pub signals: &'a SignalQueue,
    pub channel: &'a mut Channel,
    pub joined: Option<Joined>,
    /// The command's own, on which it has a process group of its own.
    pub terminal: Option<OwnedFd>,
}

/// For a command in a named sandbox. It has a process group of its own, and what it leaves in the
/// background lives on.
pub struct Joined {
    /// The network's count, which earlier commands have moved.
    unroutable: u64,
}

impl Joined {
    pub fn before_the_command() -> Self {
        Self { unroutable: unroutable() }
    }
}

/// Waits for the process `command`, passes signals on to it, and holds it to its limits.
pub fn wait(command: i32, context: CommandContext) -> Ending {
    let CommandContext { setup, spec, signals, channel, joined, terminal } = context;
    let unroutable_before = joined.as_ref().map_or(0, |joined| joined.unroutable);
    let mut state = CommandLoop {
        command,
        setup,
        spec,
        signals,
        channel,
        group_signals: Vec::new(),
        ended: None,
        has_children: true,
        joined: joined.as_ref(),
        terminal,
        passed_on: None,
        was_interrupted: false,
    };
    let exceeded = state.run();
    let (mut left_running, mut killed) = (Vec::new(), Vec::new());
    let has_ended_alone = joined.is_none() && state.ended.is_some() && exceeded.is_none();
    let may_wait = has_ended_alone && state.has_children && state.let_the_rest_finish();
    if may_wait && state.has_children {
        left_running = left_running::describe(&left_running::living(), state.was_interrupted);
        killed = state.ask_the_rest_to_end();
    }
    if joined.is_none() || state.ended.is_none() {
        state.kill_tree();
    } else if let Some(signal) = state.ended.as_ref().and_then(|ended| ended.status.signal())
        && state.passed_on == Some(signal)
    {
        // It may have been meant for the caller's whole group, and a shell dies without passing it on.
        send(-command, signal);
    }
    let status = match state.ended.as_ref().map(|ended| ended.status) {
        Some(status) if let Some(code) = status.code() => Status::Exited(code),
        Some(status) if let Some(signal) = status.signal() => Status::Signaled(signal),
        _ => Status::Signaled(SIGKILL),
    };
    let mut ending = Ending {
        exceeded: exceeded.or_else(|| resource_limit(status, state.ended?.cpu_seconds, spec)),
        usage: Some(usage_of_children()),
        left_running,
        killed,
        ..Ending::plain(status)
    };
    if status != Status::Exited(0) && has_own_network(setup) {
        ending.tried_network = unroutable() > unroutable_before;
    }
    ending
}

fn has_own_network(setup: &Setup) -> bool {
    matches!(setup.walls, Walls::Namespaces { own_network: true, .. })
}

impl CommandLoop<'_> {
    fn run(&mut self) -> Option<Exceeded> {
        // In a named sandbox, init watches those limits for all commands together.
        let limits = if self.joined.is_some() { Limits::default() } else { self.spec.limits };
        let mut watchdog = Watchdog::new(limits, self.setup);
        let mut deadline =
            self.spec.limits.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut exceeded = None;
        let mut terminated = false;
        let mut network = has_own_network(self.setup).then(NetworkWatcher::start);
        loop {
            let times = [watchdog.next_look, network.as_ref().map(|one| one.next_look), deadline];
            let has_order = self.poll(times.into_iter().flatten().min(), true);
            if self.ended.is_some() && !(terminated && self.has_children) {
                return exceeded.or_else(|| watchdog.look());
            }
            let is_due = deadline.is_some_and(|deadline| deadline <= Instant::now());
            let mut is_cancelled = false;
            if has_order {
                match self.channel.receive() {
                    Some(Order::Signal(signal)) => self.pass_on(signal),
                    Some(Order::Cancel) => is_cancelled = true,
                    Some(Order::Enter | Order::LetGo) => {}
                    None => return exceeded,
                }
            }
            if is_due && terminated {
                self.kill_tree();
                return exceeded;
            }
            if (is_due || is_cancelled) && !terminated {
                exceeded = is_due.then_some(Exceeded::Timeout);
                deadline = Some(Instant::now() + GRACE);
                terminated = true;
                self.signal_tree(SIGTERM);
                self.signal_tree(SIGCONT);
            }
            let ticks = || tree::descendants(tree::own_pid()).iter().map(|one| one.ticks).sum();
            if let Some(sign) = network.as_mut().and_then(|network| network.look_if_due(ticks)) {
                let _ = self.channel.send(&Event::Sign(sign));
            }
            if let Some(limit) = watchdog.look_if_due() {
                return exceeded.or(Some(limit));
            }
        }
    }

    /// Lets what is about to end do so. It returns false if nothing may wait any longer.
    fn let_the_rest_finish(&mut self) -> bool {
        let mut watchdog = Watchdog::new(self.spec.limits, self.setup);
        let start = Instant::now();
        let mut last_busy = start;
        let mut first_ticks = None;
        let status = self.ended.as_ref().map(|ended| ended.status);
        let signal = status.and_then(|status| status.signal());
        // A key that is typed on the command's own terminal shows only in the status.
        let shown = signal.or(status.and_then(|status| Some(status.code()? - 128)));
        self.was_interrupted |= matches!(shown, Some(SIGINT | SIGQUIT));
        // The signal that ended the command may still wait to be read.
        self.poll(Some(start), false);
        if signal.is_some() && !self.was_interrupted {
            return true;
        }
        while self.has_children && last_busy.elapsed() < QUIET {
            if !self.linger(&mut watchdog) {
                return false;
            }
            let living = left_running::living();
            let ticks: u64 = living.iter().map(|process| process.ticks).sum();
            let used = ticks.saturating_sub(*first_ticks.get_or_insert(ticks));
            let is_working = |process: &tree::Process| {
                left_running::is_busy(process)
                    && (used < LAST_DETACHED_TICKS || !left_running::has_own_session(process))
            };
            // A handler may well sleep, as it waits for a timer or for its clients.
            let may_clean_up = |it: &_| self.was_interrupted && !left_running::is_detached(it);
            if start.elapsed() < LAST_WORK
                && living.iter().any(|it| is_working(it) || may_clean_up(it))
            {
                last_busy = Instant::now();
            }
        }
        true
    }

    /// Sends TERM and waits. It returns the names of those that heard it, and have not ended.
    fn ask_the_rest_to_end(&mut self) -> Vec<String> {
        let mut watchdog = Watchdog::new(self.spec.limits, self.setup);
        let asked = AskedToEnd::among(left_running::living());
        self.signal_tree(SIGTERM);
        self.signal_tree(SIGCONT);
        let will_not_end = |it: &_| left_running::ignores_term(it) && !left_running::is_busy(it);
        while self.has_children && asked.at.elapsed() < GRACE && self.linger(&mut watchdog) {
            if asked.at.elapsed() > QUIET
                && asked.still_there().is_empty()
                && left_running::living().iter().all(will_not_end)
            {
                break;
            }
        }
        asked.still_there()
    }

    /// Waits a moment. It returns false if a limit, a cancel or the supervisor's end forbids more.
    /// A signal does not: the one that ended the command may only now be passed on.
    fn linger(&mut self, watchdog: &mut Watchdog) -> bool {
        let has_order = self.poll(Some(Instant::now() + GLANCE), true);
        let may_go_on = !has_order || matches!(self.channel.receive(), Some(Order::Signal(_)));
        may_go_on && watchdog.look_if_due().is_none()
    }

    /// Waits for a signal, an order or the time, and says whether an order is there.
    fn poll(&mut self, until: Option<Instant>, for_orders: bool) -> bool {
        let is_buffered = for_orders && self.channel.has_message();
        let mut sources =
            [PollFd::new(self.signals, PollFlags::IN), PollFd::new(self.channel, PollFlags::IN)];
        wait_for(
            &mut sources[..1 + usize::from(for_orders)],
            if is_buffered { Some(Instant::now()) } else { until },
        );
        let has_order = is_buffered || !sources[1].revents().is_empty();
        let mut has_child_changed = false;
        while let Some(signal) = self.signals.pop() {
            if signal == SIGCHLD {
                has_child_changed = true;
            } else {
                self.was_interrupted |= [SIGHUP, SIGINT, SIGQUIT, SIGTERM].contains(&signal);
                self.group_signals.retain(|(earlier, _)| *earlier != signal);
                self.group_signals.push((signal, Instant::now()));
            }
        }
        // Reap only once, or children that keep ending would keep init from checking the time.
        if has_child_changed {
            self.reap_children();
        }
        has_order
    }

    fn reap_children(&mut self) {
        loop {
            match reap() {
                Ok(Some(child)) if child.pid == self.command => match child.status.stopped_signal()
                {
                    Some(signal) => drop(self.channel.send(&Event::Stopped(signal))),
                    None => self.ended = Some(child),
                },
                Ok(Some(_)) => {}
                Ok(None) => return,
                Err(_) => {
                    self.has_children = false;
                    return;
                }
            }
        }
    }

    /// The command shares the caller's process group, so a signal to that group, such as Ctrl-C,
    /// has reached it already. Init is in the group too, and can tell.
    fn pass_on(&mut self, signal: i32) {
        self.was_interrupted |= [SIGINT, SIGQUIT].contains(&signal);
        if self.joined.is_some() || self.terminal.is_some() {
            return self.pass_on_to_own_group(signal);
        }
        let mut was_to_group = false;
        if let Some(index) = self.group_signals.iter().position(|(other, _)| *other == signal) {
            let (_, time) = self.group_signals.remove(index);
            was_to_group = time.elapsed() < SAME_SIGNAL_WITHIN && !self.setup.new_session;
        }
        if self.ended.is_some() {
            return;
        }
        let group = group_of(self.command);
        let own_group = group_of(0);
        let is_from_keyboard = self.setup.new_session && [SIGINT, SIGQUIT].contains(&signal);
        if group > 0 && (is_from_keyboard || (was_to_group && group != own_group)) {
            // Group 1 cannot be named: -1 means every process.
            send(if group == own_group { 0 } else { -group }, signal);
        } else if !was_to_group || signal == SIGCONT {
            send(self.command, signal);
        }
    }

    /// What a keyboard sends goes where the command's own terminal would send it.
    fn pass_on_to_own_group(&mut self, signal: i32) {
        let foreground = self.terminal.as_ref().map(foreground_group).filter(|group| *group > 1);
        match signal {
            _ if self.ended.is_some() => {}
            SIGWINCH if foreground.is_some() => {}
            SIGINT | SIGQUIT | SIGTSTP => send(-foreground.unwrap_or(self.command), signal),
            SIGCONT => {
                send(self.command, signal);
                send(-self.command, signal);
            }
            _ => {
                self.passed_on = Some(signal);
                send(self.command, signal);
            }
        }
    }

    fn signal_tree(&self, signal: i32) {
        match self.setup.walls {
            // `serve` has made sure that this is PID 1 of a namespace.
            Walls::Namespaces { .. } if self.joined.is_none() => send(-1, signal),
            _ => tree::signal_descendants(std::process::id() as i32, signal),
        }
    }

    fn kill_tree(&mut self) {
        let start = Instant::now();
        while self.has_children && start.elapsed() < KILL_TIMEOUT {
            self.signal_tree(SIGKILL);
            self.poll(Some(Instant::now() + Duration::from_millis(10)), false);
        }
    }
}

/// A shell reports its child's death by a signal as 128 and the signal's number.
fn resource_limit(status: Status, cpu_seconds: i64, spec: &Spec) -> Option<Exceeded> {
    let died_of =
        |signal| [Status::Signaled(signal), Status::Exited(128 + signal)].contains(&status);
    let used_up = |cpu: Duration| {
        died_of(SIGXCPU) || (died_of(SIGKILL) && cpu_seconds as u64 > cpu.as_secs())
    };
    if spec.limits.cpu.is_some_and(used_up) {
        return Some(Exceeded::Cpu);
    }
    spec.limits.file_size.filter(|_| died_of(SIGXFSZ)).map(|_| Exceeded::FileSize)
}
