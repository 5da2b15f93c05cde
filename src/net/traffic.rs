//! The record of where a run connected, and of what went wrong there.

use std::time::{Duration, Instant};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::policy::Host;

/// A command can ask for any number of names, so each list stops here.
const MOST_RECORDED: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// Each `host:port` once, in the order of first use.
    pub reached: Vec<String>,
    /// The same. A name that was only looked up has no port.
    pub refused: Vec<String>,
    /// Those that the proxy read: plain HTTP, and TLS that it opened.
    pub requests: Count,
    pub signatures: Count,
    pub problems: Vec<Problem>,
    /// Names that were looked up inside, and not dialled since.
    pub undialled: Vec<Host>,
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
    /// When it last happened.
    #[serde(serialize_with = "as_age", deserialize_with = "from_age")]
    pub last: Instant,
}

impl Traffic {
    pub(super) fn note_reached(&mut self, target: String) {
        add(&mut self.reached, target);
    }

    pub(super) fn note_refused(&mut self, host: &Host, target: String, explanation: String) {
        add(&mut self.refused, target);
        self.note_problem(host, explanation);
    }

    pub(super) fn note_problem(&mut self, host: &Host, explanation: String) {
        self.note(Some(host.clone()), explanation);
    }

    pub(super) fn note_unsigned(&mut self, reason: &str) {
        self.signatures.refused += 1;
        self.note(None, format!("refused an ssh signature: {reason}"));
    }

    pub(super) fn note_lookup(&mut self, host: &Host) {
        add(&mut self.undialled, host.clone());
    }

    fn note(&mut self, host: Option<Host>, explanation: String) {
        let last = Instant::now();
        match self.problems.iter_mut().find(|known| known.explanation == explanation) {
            Some(known) => known.last = last,
            None => add(&mut self.problems, Problem { host, explanation, last }),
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
            traffic.note_refused(&host, format!("host:{}", number / 2), number.to_string());
        }
        assert_eq!((traffic.refused.len(), traffic.problems.len()), (MOST_RECORDED, MOST_RECORDED));
        assert_eq!(traffic.refused[..2], ["host:0", "host:1"]);
    }
}
