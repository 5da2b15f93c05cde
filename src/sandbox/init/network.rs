//! What the sandbox's own network shows of a command's tries, from /proc.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::sandbox::attempt::listening_ports;
use crate::sandbox::protocol::Sign;

const PAUSE: Duration = Duration::from_secs(1);
/// A command that has tried once and gone on with its work is left in peace. One that has tried in
/// this many looks, or has tried and then only waited for that long, is stuck.
const STUCK_AFTER: u32 = 3;
/// A port that closes sooner is a test's.
const SERVING_AFTER: u32 = 2;
/// Less processor time than this, between two looks, is waiting.
const IDLE_TICKS: u64 = 5;

/// A query to a resolver on loopback finds no port.
pub const NO_ROUTE: &[&str] = &["OutNoRoutes", "NoPorts"];
pub const REFUSED: &[&str] = &["AttemptFails"];

/// The sum of the `wanted` counters. The table has a line of names, then one of values, for each
/// protocol.
pub fn count(wanted: &[&str]) -> u64 {
    let table = std::fs::read_to_string("/proc/net/snmp").unwrap_or_default();
    let lines: Vec<&str> = table.lines().collect();
    let pairs = lines
        .as_chunks()
        .0
        .iter()
        .flat_map(|[names, values]| names.split(' ').zip(values.split(' ')));
    pairs
        .filter(|(name, _)| wanted.contains(name))
        .filter_map(|(_, value)| value.parse::<u64>().ok())
        .sum()
}

/// Looks once a second for what is worth a word while the command still runs.
pub struct Lookout {
    pub next_look: Instant,
    /// The counter before the command, and at the last look.
    tries: (u64, u64),
    stuck_looks: u32,
    ticks: u64,
    /// Those that were there before the command, or have been told.
    known_ports: HashSet<u16>,
    serving_looks: u32,
}

impl Lookout {
    pub fn new(tries: u64, known_ports: HashSet<u16>) -> Self {
        let next_look = Instant::now() + PAUSE;
        Self {
            next_look,
            tries: (tries, tries),
            stuck_looks: 0,
            ticks: 0,
            known_ports,
            serving_looks: 0,
        }
    }

    /// `ticks` gives the processor time that the command has used.
    pub fn look_if_due(&mut self, ticks: impl FnOnce() -> u64) -> Option<Sign> {
        (self.next_look <= Instant::now()).then_some(())?;
        self.next_look = Instant::now() + PAUSE;
        let (tries, ports) = (count(NO_ROUTE), listening_ports());
        let new_port = ports.difference(&self.known_ports).min().copied();
        if tries == self.tries.0 && new_port.is_none() {
            self.serving_looks = 0;
            return None;
        }
        let before = std::mem::replace(&mut self.ticks, ticks());
        let is_idle = self.ticks.abs_diff(before) < IDLE_TICKS;
        let has_tried = std::mem::replace(&mut self.tries.1, tries) < tries;
        if has_tried || (is_idle && tries > self.tries.0 && new_port.is_none()) {
            self.stuck_looks += 1;
            if self.stuck_looks == STUCK_AFTER {
                return Some(Sign::TriesNetwork);
            }
        }
        self.serving_looks = if new_port.is_some() && is_idle { self.serving_looks + 1 } else { 0 };
        let port = new_port.filter(|_| self.serving_looks >= SERVING_AFTER)?;
        self.known_ports.extend(ports);
        Some(Sign::Listens(port))
    }
}
