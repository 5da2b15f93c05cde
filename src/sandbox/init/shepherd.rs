//! Init's loop: from the command's start until the last of its processes is gone.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
use rustix::event::{PollFd, PollFlags};

use super::network::{self, Lookout};
use super::watchdog::Watchdog;
use crate::sandbox::attempt::listening_ports;
use crate::sandbox::channel::{Channel, wait_for};
use crate::sandbox::protocol::{Ending, Event, Exceeded, Order, Setup, Spec, Status, Walls};
use crate::sandbox::tree;
use crate::sys::process::{Reaped, group_of, usage_of_children};
use crate::sys::signals::{SignalQueue, send};

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long a signal that came to init may wait for its twin from the supervisor.
const ECHO: Duration = Duration::from_secs(1);
/// Outside a namespace, a process that sudo started cannot be killed, and is left.
const KILLING: Duration = Duration::from_secs(5);

type Reap<'a> = &'a mut dyn FnMut() -> std::io::Result<Option<Reaped>>;

struct Shepherd<'a> {
    command: i32,
    setup: &'a Setup,
    spec: &'a Spec,
    signals: &'a SignalQueue,
    channel: &'a mut Channel,
    reap: Reap<'a>,
    /// Signals that came to init itself, and so to its whole process group.
    heard: Vec<(i32, Instant)>,
    ended: Option<Reaped>,
    has_children: bool,
}

/// What init has to go by, for one command.
pub struct Flock<'a> {
    pub setup: &'a Setup,
    pub spec: &'a Spec,
    pub signals: &'a SignalQueue,
    pub channel: &'a mut Channel,
}

pub fn tend(command: i32, flock: Flock, reap: Reap) -> Ending {
    let Flock { setup, spec, signals, channel } = flock;
    let mut shepherd = Shepherd {
        command,
        setup,
        spec,
        signals,
        channel,
        reap,
        heard: Vec::new(),
        ended: None,
        has_children: true,
    };
    let exceeded = shepherd.watch();
    shepherd.kill_tree();
    let ended = shepherd.ended;
    let status = match ended.as_ref().map(|ended| (ended.status.code(), ended.status.signal())) {
        Some((Some(code), _)) => Status::Exited(code),
        other => Status::Signaled(other.and_then(|(_, signal)| signal).unwrap_or(SIGKILL)),
    };
    let has_counted = |wanted| {
        status != Status::Exited(0) && has_own_network(setup) && network::count(wanted) > 0
    };
    let (largest, cpu) = usage_of_children();
    Ending {
        exceeded: exceeded.or_else(|| resource_limit(status, ended?.cpu_seconds, spec)),
        tried_network: has_counted(network::NO_ROUTE),
        was_refused: has_counted(network::REFUSED),
        usage: Some((largest, cpu)),
        ..Ending::plain(status)
    }
}

fn has_own_network(setup: &Setup) -> bool {
    matches!(setup.walls, Walls::Namespaces { own_network: true, .. })
}

impl Shepherd<'_> {
    fn watch(&mut self) -> Option<Exceeded> {
        let private = match &self.setup.walls {
            Walls::Namespaces { private, .. } => private.as_slice(),
            _ => &[],
        };
        let mut watchdog = Watchdog::new(self.spec.limits, private);
        let mut deadline =
            self.spec.limits.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let (mut exceeded, mut terminated) = (None, false);
        // sbx's own ports are open by now.
        let own_ports = self.setup.openings.as_ref().map(|_| listening_ports()).unwrap_or_default();
        let mut lookout = has_own_network(self.setup).then(|| Lookout::new(0, own_ports));
        loop {
            let looks =
                watchdog.next_look.into_iter().chain(lookout.as_ref().map(|one| one.next_look));
            let has_order = self.wait(looks.chain(deadline).min(), true);
            if self.ended.is_some() && !(terminated && self.has_children) {
                return exceeded.or_else(|| watchdog.look());
            }
            let is_due = deadline.is_some_and(|deadline| deadline <= Instant::now());
            let mut is_cancelled = false;
            match has_order.then(|| self.channel.receive()) {
                Some(Some(Order::Signal(signal))) => self.pass_on(signal),
                Some(Some(Order::Cancel)) => is_cancelled = true,
                Some(None) => return exceeded,
                None => {}
            }
            if is_due && terminated {
                return exceeded;
            }
            if (is_due || is_cancelled) && !terminated {
                exceeded = is_due.then_some(Exceeded::Timeout);
                (deadline, terminated) = (Some(Instant::now() + GRACE), true);
                self.signal_tree(SIGTERM);
                self.signal_tree(SIGCONT);
            }
            let ticks = || tree::descendants(tree::own_pid()).iter().map(|one| one.ticks).sum();
            if let Some(sign) = lookout.as_mut().and_then(|lookout| lookout.look_if_due(ticks)) {
                let _ = self.channel.send(&Event::Sign(sign));
            }
            if let Some(limit) = watchdog.look_if_due() {
                return exceeded.or(Some(limit));
            }
        }
    }

    /// Waits for a signal, an order or the time, and says whether an order is there.
    fn wait(&mut self, until: Option<Instant>, for_orders: bool) -> bool {
        let is_buffered = for_orders && self.channel.has_message();
        let mut sources =
            [PollFd::new(self.signals, PollFlags::IN), PollFd::new(self.channel, PollFlags::IN)];
        wait_for(
            &mut sources[..1 + usize::from(for_orders)],
            if is_buffered { Some(Instant::now()) } else { until },
        );
        let has_order = is_buffered || !sources[1].revents().is_empty();
        let mut has_news = false;
        while let Some(signal) = self.signals.pop() {
            if signal == SIGCHLD {
                has_news = true;
            } else {
                self.heard.retain(|(earlier, _)| *earlier != signal);
                self.heard.push((signal, Instant::now()));
            }
        }
        // Once, or busy traced children would keep init from its clock.
        if has_news {
            self.reap_children();
        }
        has_order
    }

    fn reap_children(&mut self) {
        loop {
            match (self.reap)() {
                Ok(Some(child)) if child.pid == self.command => match child.status.stopped_signal()
                {
                    Some(signal) => drop(self.channel.send(&Event::Stopped(signal))),
                    None => self.ended = Some(child),
                },
                Ok(Some(_)) => {}
                Ok(None) => return,
                Err(_) => return self.has_children = false,
            }
        }
    }

    /// The command shares the caller's process group, so a signal to that group, such as Ctrl-C,
    /// has reached it already. Init is in the group too, and can tell.
    fn pass_on(&mut self, signal: i32) {
        let twin =
            self.heard.iter().position(|(heard, at)| *heard == signal && at.elapsed() < ECHO);
        let was_to_group =
            twin.map(|twin| self.heard.remove(twin)).is_some() && !self.setup.new_session;
        if self.ended.is_some() {
            return;
        }
        let (group, own_group) = (group_of(self.command), group_of(0));
        let is_from_keyboard = self.setup.new_session && [SIGINT, SIGQUIT].contains(&signal);
        if group > 0 && (is_from_keyboard || (was_to_group && group != own_group)) {
            // Group 1 cannot be named: -1 means every process.
            send(if group == own_group { 0 } else { -group }, signal);
        } else if !was_to_group || signal == SIGCONT {
            send(self.command, signal);
        }
    }

    fn signal_tree(&self, signal: i32) {
        match self.setup.walls {
            // `serve` has made sure that this is PID 1 of a namespace.
            Walls::Namespaces { .. } => send(-1, signal),
            _ => tree::signal_descendants(std::process::id() as i32, signal),
        }
    }

    fn kill_tree(&mut self) {
        let start = Instant::now();
        while self.has_children && start.elapsed() < KILLING {
            self.signal_tree(SIGKILL);
            self.wait(Some(Instant::now() + Duration::from_millis(10)), false);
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
