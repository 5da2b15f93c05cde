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

/// A query to a resolver on loopback finds no port.
const NO_ROUTE: &[&str] = &["OutNoRoutes", "NoPorts"];
const REFUSED: &[&str] = &["AttemptFails"];

/// How often something was sent with no route, and how often a connection was refused.
pub fn counts() -> [u64; 2] {
    // The table has a line of names, then one of values, for each protocol.
    let table = std::fs::read_to_string("/proc/net/snmp").unwrap_or_default();
    let lines: Vec<&str> = table.lines().collect();
    let pairs = lines
        .as_chunks()
        .0
        .iter()
        .flat_map(|[names, values]| names.split(' ').zip(values.split(' ')));
    [NO_ROUTE, REFUSED].map(|wanted| {
        let counted = pairs.clone().filter(|(name, _)| wanted.contains(name));
        counted.filter_map(|(_, value)| value.parse::<u64>().ok()).sum()
    })
}

/// Looks once a second for what is worth a word while the command still runs.
pub struct Lookout {
    pub next_look: Instant,
    /// The counter before the command, and at the last look.
    tries: (u64, u64),
    stuck_looks: u32,
    ticks: u64,
    /// Those that were there before the command, or have been told.
    known_ports: Option<HashSet<u16>>,
    serving_looks: u32,
}

impl Lookout {
    pub fn new(tries: u64, has_other_ports: bool) -> Self {
        let next_look = Instant::now() + if has_other_ports { FIRST_LOOK } else { PAUSE };
        let known_ports = (!has_other_ports).then(HashSet::new);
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
        let (tries, ports) = (counts()[0], listening_ports());
        let known_ports = self.known_ports.get_or_insert_with(|| ports.clone());
        let new_port = ports.difference(known_ports).min().copied();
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
        known_ports.extend(ports);
        Some(Sign::Listens(port))
    }
}
