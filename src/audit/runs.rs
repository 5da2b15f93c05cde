//! Joins each run's records, from the newest run to the oldest.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;

use super::chain::is_torn;
use super::read::{GO_ON, Position, Snapshot, Visit};
use super::record::{Record, Run};

/// What a line is, as far as that takes no parsing.
pub struct Glance {
    pub id: String,
    pub time: Timestamp,
    /// It is a `run`, and not a `seen` or an `end`.
    pub is_first: bool,
}

pub struct Found {
    pub run: Run,
    /// Where its first record ends.
    pub first: Position,
    /// Where its last record ends.
    pub last: Position,
    /// The size of all its records.
    pub bytes: usize,
}

impl Snapshot {
    /// Visits the runs whose first line `is_wanted`, and returns how many lines were unreadable.
    /// It holds only the records of the runs that were under way at one time.
    pub fn runs_backward(
        &self,
        from: Option<Position>,
        is_wanted: &dyn Fn(&Glance, &[u8]) -> bool,
        visit: &mut dyn FnMut(Found) -> Visit,
    ) -> Result<usize> {
        let mut later = HashMap::<String, (Position, Vec<Vec<u8>>)>::new();
        let mut unreadable = 0;
        self.backward_from(from, &mut |line, position| {
            let mut parse = |line: &[u8]| {
                let record = Record::parse(line);
                unreadable += usize::from(record.is_none() && !is_torn(line));
                record
            };
            let Some(glance) = glance(line) else {
                parse(line);
                return GO_ON;
            };
            if !glance.is_first {
                later.entry(glance.id).or_insert((position, Vec::new())).1.push(line.into());
                return GO_ON;
            }
            let (last, lines) = later.remove(&glance.id).unwrap_or((position, Vec::new()));
            if !is_wanted(&glance, line) {
                return GO_ON;
            }
            let Some(mut run) = parse(line).and_then(|record| record.run) else { return GO_ON };
            for record in lines.iter().rev().filter_map(|line| parse(line)) {
                run.add(record);
            }
            let bytes = line.len() + lines.iter().map(Vec::len).sum::<usize>();
            visit(Found { run, first: position, last, bytes })
        })?;
        Ok(unreadable)
    }
}

/// `None` for a line that belongs to no run.
pub fn glance(line: &[u8]) -> Option<Glance> {
    as_sbx_writes_it(line).or_else(|| {
        let record = Record::parse(line)?;
        let id = record.id()?.into();
        Some(Glance { id, time: record.time()?, is_first: record.run.is_some() })
    })
}

fn as_sbx_writes_it(line: &[u8]) -> Option<Glance> {
    let mut parts = line.strip_prefix(br#"{"version":1,""#)?.split(|byte| *byte == b'"');
    let member = parts.next()?;
    let mut value = |key: &[u8]| {
        let is_next = parts.nth(1)? == key;
        str::from_utf8(parts.nth(1)?).ok().filter(|_| is_next)
    };
    let id = value(b"id")?.into();
    let time = value(b"time")?.parse().ok()?;
    let is_of_a_run = matches!(member, b"run" | b"seen" | b"end");
    is_of_a_run.then_some(Glance { id, time, is_first: member == b"run" })
}
