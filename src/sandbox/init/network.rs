//! What the sandbox's own network shows of a command's tries, from /proc.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::sandbox::attempt::listening_ports;
use crate::sandbox::protocol::Sign;

/// Ports that are open by then are taken for those of sbx, or of earlier commands.
const FIRST_LOOK: Duration = Duration::from_millis(15);
const PAUSE: Duration = Duration::from_secs(1);
/// A command that has tried once and gone on with its work is left in peace. One that has tried in
/// this many looks, or has tried and then only waited for that long, is stuck.
const STUCK_AFTER: u32 = 3;
/// A port that closes sooner is a test's.
const SERVING_AFTER: u32 = 2;
/// Less processor time than this, between two looks, is waiting.
const IDLE_TICKS: u64 = 5;

/// The kernel's counters, over the whole life of the sandbox's network.
#[derive(Clone, Copy, Default)]
pub struct Counters {
    /// How often something was sent with no route.
    pub no_route: u64,
    /// How often a connection was refused.
    pub refused: u64,
}

impl Counters {
    pub fn read() -> Self {
        // The table has a line of names, then one of values, for each protocol.
        let table = std::fs::read_to_string("/proc/net/snmp").unwrap_or_default();
        let lines: Vec<&str> = table.lines().collect();
        let mut counters = Self::default();
        for [names, values] in lines.as_chunks().0 {
            for (name, value) in names.split(' ').zip(values.split(' ')) {
                let value = value.parse().unwrap_or(0);
                match name {
                    // A query to a resolver on loopback finds no port.
                    "OutNoRoutes" | "NoPorts" => counters.no_route += value,
                    "AttemptFails" => counters.refused += value,
                    _ => {}
                }
            }
        }
        counters
    }
}

/// Looks once a second for what is worth a word while the command still runs.
pub struct NetworkWatcher {
    pub next_look: Instant,
    /// `Counters::no_route` before the command, and at the last look.
    first_tries: u64,
    last_tries: u64,
    stuck_looks: u32,
    ticks: u64,
    /// Those that were there before the command, or have been told.
    known_ports: Option<HashSet<u16>>,
    serving_looks: u32,
}

impl NetworkWatcher {
    pub fn new(tries: u64, has_other_ports: bool) -> Self {
        let next_look = Instant::now() + if has_other_ports { FIRST_LOOK } else { PAUSE };
        let known_ports = (!has_other_ports).then(HashSet::new);
        Self {
            next_look,
            first_tries: tries,
            last_tries: tries,
            stuck_looks: 0,
            ticks: 0,
            known_ports,
            serving_looks: 0,
        }
    }

    /// `ticks` gives the processor time that the command has used.
    pub fn look_if_due(&mut self, ticks: impl FnOnce() -> u64) -> Option<Sign> {
        if Instant::now() < self.next_look {
            return None;
        }
        self.next_look = Instant::now() + PAUSE;
        let tries = Counters::read().no_route;
        let ports = listening_ports();
        let known_ports = self.known_ports.get_or_insert_with(|| ports.clone());
        let new_port = ports.difference(known_ports).min().copied();
        if tries == self.first_tries && new_port.is_none() {
            self.serving_looks = 0;
            return None;
        }
        let before = std::mem::replace(&mut self.ticks, ticks());
        let is_idle = self.ticks.abs_diff(before) < IDLE_TICKS;
        let has_tried = std::mem::replace(&mut self.last_tries, tries) < tries;
        if has_tried || (is_idle && tries > self.first_tries && new_port.is_none()) {
            self.stuck_looks += 1;
            if self.stuck_looks == STUCK_AFTER {
                return Some(Sign::TriesNetwork);
            }
        }
        self.serving_looks = if new_port.is_some() && is_idle { self.serving_looks + 1 } else { 0 };
        let port = new_port.filter(|_| self.serving_looks >= SERVING_AFTER)?;
        known_ports.extend(ports);
        Some(Sign::Listens(port))
    }
}
