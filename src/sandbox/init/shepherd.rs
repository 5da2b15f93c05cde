//! Init's loop: from the command's start until the last of its processes is gone.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
use rustix::event::{PollFd, PollFlags};

use super::watchdog::Watchdog;
use crate::sandbox::protocol::{
    Channel, Ending, Event, Exceeded, Order, Spec, Status, Walls, wait_for,
};
use crate::sandbox::tree;
use crate::sys::process::{Reaped, group_of};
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
    spec: &'a Spec,
    signals: &'a SignalQueue,
    channel: &'a mut Channel,
    reap: Reap<'a>,
    /// Signals that came to init itself, and so to its whole process group.
    heard: Vec<(i32, Instant)>,
    ended: Option<Reaped>,
    has_children: bool,
}

pub fn tend(
    command: i32,
    spec: &Spec,
    signals: &SignalQueue,
    channel: &mut Channel,
    reap: Reap,
) -> Ending {
    let mut shepherd = Shepherd {
        command,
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
    let has_own_network = matches!(spec.setting.walls, Walls::Namespaces { own_network: true, .. });
    let counters = (status != Status::Exited(0) && has_own_network)
        .then(|| std::fs::read_to_string("/proc/net/snmp"));
    let counters = counters.and_then(Result::ok).unwrap_or_default();
    Ending {
        exceeded: exceeded.or_else(|| resource_limit(status, ended?.cpu_seconds, spec)),
        // A query to a resolver on loopback finds no port.
        tried_network: has_counted(&counters, &["OutNoRoutes", "NoPorts"]),
        was_refused: has_counted(&counters, &["AttemptFails"]),
        ..Ending::plain(status)
    }
}

impl Shepherd<'_> {
    fn watch(&mut self) -> Option<Exceeded> {
        let private = match &self.spec.setting.walls {
            Walls::Namespaces { private, .. } => private.as_slice(),
            _ => &[],
        };
        let mut watchdog = Watchdog::new(self.spec.limits, private);
        let mut deadline =
            self.spec.limits.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let (mut exceeded, mut terminated) = (None, false);
        loop {
            let has_order = self.wait(deadline.into_iter().chain(watchdog.next_look).min(), true);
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
            twin.map(|twin| self.heard.remove(twin)).is_some() && !self.spec.new_session;
        if self.ended.is_some() {
            return;
        }
        let (group, own_group) = (group_of(self.command), group_of(0));
        let is_from_keyboard = self.spec.new_session && [SIGINT, SIGQUIT].contains(&signal);
        if group > 0 && (is_from_keyboard || (was_to_group && group != own_group)) {
            // Group 1 cannot be named: -1 means every process.
            send(if group == own_group { 0 } else { -group }, signal);
        } else if !was_to_group || signal == SIGCONT {
            send(self.command, signal);
        }
    }

    fn signal_tree(&self, signal: i32) {
        match self.spec.setting.walls {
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

/// The table has a line of names, then a line of values, for each protocol.
fn has_counted(counters: &str, wanted: &[&str]) -> bool {
    let lines: Vec<&str> = counters.lines().collect();
    lines.as_chunks().0.iter().any(|[names, values]| {
        let mut counters = names.split(' ').zip(values.split(' '));
        counters.any(|(name, value)| wanted.contains(&name) && value != "0")
    })
}
