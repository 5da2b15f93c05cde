//! The record of where a run connected, and of what went wrong there.

use std::time::{Duration, Instant};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::policy::{Group, Host, HostPattern, HostRule};

/// A command can ask for any number of names, so each list stops here.
const MOST_RECORDED: usize = 256;
/// Tries that come closer together count as one.
const APART: Duration = Duration::from_millis(900);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// Each `host:port` once, in the order of first use.
    pub reached: Vec<String>,
    /// The same. A name that was only looked up has no port.
    pub refused: Vec<String>,
    /// Those that were allowed, and had no address or did not answer.
    pub unreached: Vec<String>,
    /// Those that the proxy read: plain HTTP, and TLS that it opened.
    pub requests: Count,
    pub signatures: Count,
    pub problems: Vec<Problem>,
    /// The ports of the loopback that a command dialled in vain, while the host has a server there.
    pub closed_ports: Vec<u16>,
    /// Why clients that ignore the proxy could reach nothing, if so.
    pub no_link: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub allowed: u64,
    pub refused: u64,
}

/// A refusal, or a failure that sbx had a part in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// `None` for a signature.
    pub host: Option<Host>,
    /// With the cure.
    pub explanation: String,
    /// The rule that would end it.
    pub cure: Option<HostRule>,
    /// How often it has happened.
    pub times: u32,
    /// The user has heard of it while the command ran.
    pub was_told: bool,
    /// When it last happened.
    #[serde(serialize_with = "as_age", deserialize_with = "from_age")]
    pub last: Instant,
}

impl Traffic {
    pub(super) fn note_reached(&mut self, target: String) {
        add(&mut self.reached, target);
    }

    pub(super) fn note_unreached(&mut self, target: String) {
        add(&mut self.unreached, target);
    }

    pub(super) fn note_refused(
        &mut self,
        host: &Host,
        target: String,
        explanation: String,
        cure: Option<HostRule>,
    ) {
        add(&mut self.refused, target);
        self.note(Some(host.clone()), explanation, cure);
    }

    pub(super) fn note_problem(&mut self, host: &Host, explanation: String) {
        self.note(Some(host.clone()), explanation, None);
    }

    pub(super) fn note_unsigned(&mut self, reason: &str) {
        self.signatures.refused += 1;
        self.note(None, format!("refused an ssh signature: {reason}"), None);
    }

    pub(super) fn note_closed_port(&mut self, port: u16) {
        add(&mut self.closed_ports, port);
    }

    /// Names a group as the cure wherever `group_at` finds one for what was refused. `advice` puts
    /// a cure in words.
    pub fn offer_groups(
        &mut self,
        group_at: impl Fn(&Host, Option<u16>) -> Option<Group>,
        advice: impl Fn(Group) -> String,
    ) {
        let localhost = Host::Name("localhost".into());
        for port in std::mem::take(&mut self.closed_ports) {
            if group_at(&localhost, Some(port)).is_none() {
                self.closed_ports.push(port);
                continue;
            }
            let explanation = format!("refused localhost:{port}: it is closed to the sandbox");
            let cure = HostRule { hosts: HostPattern::One(localhost.clone()), port: Some(port) };
            self.note(Some(localhost.clone()), explanation, Some(cure));
        }
        for problem in &mut self.problems {
            if let (Some(host), Some(cure)) = (&problem.host, &problem.cure)
                && let Some(group) = group_at(host, cure.port)
            {
                let cause = problem.explanation.split("; ").next().unwrap_or_default();
                problem.explanation = format!("{cause}; {}", advice(group));
                problem.cure = Some(group.into());
            }
        }
    }

    /// Forgets the problems that `is_cured`, so that no line blames them.
    pub(super) fn forget(&mut self, is_cured: impl Fn(&HostRule) -> bool) {
        self.problems.retain(|problem| !problem.cure.as_ref().is_some_and(&is_cured));
    }

    fn note(&mut self, host: Option<Host>, explanation: String, cure: Option<HostRule>) {
        let last = Instant::now();
        match self.problems.iter_mut().find(|known| known.explanation == explanation) {
            Some(known) if last - known.last < APART => {}
            Some(known) => (known.last, known.times) = (last, known.times + 1),
            None => {
                let new = Problem { host, explanation, cure, times: 1, was_told: false, last };
                add(&mut self.problems, new);
            }
        }
    }
}

fn as_age<S: Serializer>(moment: &Instant, serializer: S) -> Result<S::Ok, S::Error> {
    moment.elapsed().serialize(serializer)
}

fn from_age<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Instant, D::Error> {
    let (now, age) = (Instant::now(), Duration::deserialize(deserializer)?);
    Ok(now.checked_sub(age).unwrap_or(now))
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < MOST_RECORDED && !list.contains(&item) {
        list.push(item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_record_is_bounded() {
        let (mut traffic, host) = (Traffic::default(), Host::Name("host".into()));
        for number in 0..1000 {
            traffic.note_refused(&host, format!("host:{}", number / 2), number.to_string(), None);
        }
        assert_eq!((traffic.refused.len(), traffic.problems.len()), (MOST_RECORDED, MOST_RECORDED));
        assert_eq!(traffic.refused[..2], ["host:0", "host:1"]);
    }
}
