//! The runs that are recorded while a reader waits.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::chain::Hash;
use super::files::Log;
use super::filter::Filter;
use super::read::{GO_ON, STOP, Snapshot};
use super::record::{Outcome, Record, Run};

/// A run that lasts longer is shown as unfinished, and again when it ends.
const WAIT_FOR_END: Duration = Duration::from_secs(3);

pub struct Follower<'a> {
    log: &'a Log,
    filter: &'a Filter,
    seen: Option<Hash>,
    /// Begun and not yet shown, oldest first.
    waiting: Vec<(Instant, Run)>,
}

impl<'a> Follower<'a> {
    /// For what comes after the record whose hash is `seen`.
    pub(super) fn new(log: &'a Log, filter: &'a Filter, seen: Option<Hash>) -> Self {
        Self { log, filter, seen, waiting: Vec::new() }
    }

    pub fn poll(&mut self) -> Result<Vec<Run>> {
        let snapshot = self.log.snapshot()?;
        let mut runs = Vec::new();
        let mut earlier = HashSet::new();
        snapshot.records_after(self.seen, &mut |line, link| {
            self.seen = Some(link.hash);
            let Some(mut record) = Record::parse(line) else { return Ok(()) };
            match record.run.take() {
                Some(run) if run.outcome != Outcome::Unfinished => runs.push(run),
                Some(run) => self.waiting.push((Instant::now(), run)),
                None => runs.extend(self.add(record, &mut earlier)),
            }
            Ok(())
        })?;
        runs.extend(find_runs(&snapshot, earlier)?);
        let overdue = self.waiting.partition_point(|(since, _)| since.elapsed() > WAIT_FOR_END);
        runs.extend(self.waiting.drain(..overdue).map(|(_, run)| run));
        runs.retain(|run| self.filter.keeps(run));
        runs.sort_by_key(|run| run.time);
        Ok(runs)
    }

    /// Returns the run that `record` ends. If that no longer waits here and has to be shown again,
    /// its id goes to `earlier`.
    fn add(&mut self, record: Record, earlier: &mut HashSet<String>) -> Option<Run> {
        let id = record.id()?;
        let is_end = record.end.is_some();
        let Some(at) = self.waiting.iter().rposition(|(_, run)| run.id == id) else {
            let is_found =
                record.seen.as_ref().is_some_and(|it| self.filter.finds_in(&it.activity));
            if is_end || is_found {
                earlier.insert(id.into());
            }
            return None;
        };
        self.waiting[at].1.add(record);
        is_end.then(|| self.waiting.remove(at).1)
    }
}

fn find_runs(snapshot: &Snapshot, ids: HashSet<String>) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    if !ids.is_empty() {
        snapshot.runs_backward(None, &|glance, _| ids.contains(&glance.id), &mut |found| {
            runs.push(found.run);
            if runs.len() == ids.len() { STOP } else { GO_ON }
        })?;
    }
    Ok(runs)
}
