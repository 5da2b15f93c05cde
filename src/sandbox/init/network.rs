//! What the sandbox's own network shows of a command's tries, from /proc.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::left_running::{living, sockets_of};
use crate::sandbox::attempt::listeners_of;
use crate::sandbox::protocol::Sign;

const PAUSE: Duration = Duration::from_secs(1);
/// A port that closes sooner is a test's.
const SERVING_AFTER: u32 = 2;
/// Less processor time than this, between two looks, is waiting.
const IDLE_TICKS: u64 = 5;

/// How often something was sent with no route, over the whole life of the sandbox's network.
pub fn unroutable() -> u64 {
    // The table has a line of names, then one of values, for each protocol.
    let table = std::fs::read_to_string("/proc/net/snmp").unwrap_or_default();
    let lines: Vec<&str> = table.lines().collect();
    let rows = lines.as_chunks().0.iter();
    let counters = rows.flat_map(|[names, values]| names.split(' ').zip(values.split(' ')));
    // A query to a resolver on loopback finds no port.
    let counted = counters.filter(|(name, _)| matches!(*name, "OutNoRoutes" | "NoPorts"));
    counted.filter_map(|(_, value)| value.parse::<u64>().ok()).sum()
}

/// Looks once a second for what is worth a word while the command still runs.
pub struct NetworkWatcher {
    pub next_look: Instant,
    ticks: u64,
    told_ports: HashSet<u16>,
    serving_looks: u32,
}

impl NetworkWatcher {
    pub fn start() -> Self {
        let next_look = Instant::now() + PAUSE;
        Self { next_look, ticks: 0, told_ports: HashSet::new(), serving_looks: 0 }
    }

    /// `ticks` gives the processor time that the command has used.
    pub fn look_if_due(&mut self, ticks: impl FnOnce() -> u64) -> Option<Sign> {
        if Instant::now() < self.next_look {
            return None;
        }
        self.next_look = Instant::now() + PAUSE;
        let ports = ports_of_the_command();
        let new_port = ports.difference(&self.told_ports).min().copied();
        if new_port.is_none() {
            self.serving_looks = 0;
            return None;
        }
        let before = std::mem::replace(&mut self.ticks, ticks());
        let is_idle = self.ticks.abs_diff(before) < IDLE_TICKS;
        self.serving_looks = if is_idle { self.serving_looks + 1 } else { 0 };
        let port = new_port.filter(|_| self.serving_looks >= SERVING_AFTER)?;
        self.told_ports.extend(ports);
        Some(Sign::Listens(port))
    }
}

/// sbx and earlier commands listen in the same network, so this goes by who holds each socket.
fn ports_of_the_command() -> HashSet<u16> {
    let listeners = listeners_of("self");
    if listeners.is_empty() {
        return HashSet::new();
    }
    let held: HashSet<String> = living().iter().flat_map(sockets_of).collect();
    listeners.into_iter().filter(|(_, inode)| held.contains(inode)).map(|(port, _)| port).collect()
}
