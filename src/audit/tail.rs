//! The latest runs, each joined with its end, and those that come after.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use super::chain::{Hash, is_torn};
use super::files::Log;
use super::read::{GO_ON, STOP, Snapshot};
use super::record::{Ending, Outcome, Record, Run};
use super::watcher::Watcher;

/// A run that lasts longer is shown as unfinished, and again when it ends.
const WAIT_FOR_END: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub struct Filter {
    pub blocked: bool,
    pub task: Option<String>,
    pub since: Option<Timestamp>,
}

impl Filter {
    fn keeps(&self, run: &Run) -> bool {
        (run.blocked || !self.blocked)
            && (self.task.is_none() || self.task == run.task)
            && self.since.is_none_or(|since| run.time >= since)
    }
}

/// Yields the runs that were recorded after a call of `Log::tail`.
pub struct Follower<'a> {
    log: &'a Log,
    filter: &'a Filter,
    seen: Option<Hash>,
    /// Begun and not yet shown, oldest first.
    waiting: Vec<(Instant, Run)>,
}

impl Log {
    /// The last `count` runs that `filter` keeps, oldest first. A clock can be wrong for a while, so
    /// an old record does not show that those before it are old too.
    pub fn tail<'a>(
        &'a self,
        filter: &'a Filter,
        count: usize,
        watcher: &mut dyn Watcher,
    ) -> Result<(Vec<Run>, Follower<'a>)> {
        let snapshot = self.snapshot()?;
        let (mut runs, mut ends, mut unreadable) = (Vec::new(), HashMap::new(), 0);
        let mut unread_ends = HashMap::<String, Vec<u8>>::new();
        snapshot.backward(&mut |line, _| {
            if runs.len() >= count {
                return STOP;
            }
            if let Some(since) = filter.since {
                if let Some((id, time)) = peek(line, "run")
                    && time < since
                {
                    ends.remove(id);
                    unread_ends.remove(id);
                    return GO_ON;
                } else if let Some((id, _)) = peek(line, "end") {
                    unread_ends.insert(id.to_owned(), line.to_vec());
                    return GO_ON;
                }
            }
            let Some(record) = Record::parse(line) else {
                unreadable += usize::from(!is_torn(line));
                return GO_ON;
            };
            ends.extend(record.end.map(|end| (end.id.clone(), end)));
            if let Some(mut run) = record.run {
                let unread = unread_ends.remove(&run.id).and_then(|line| Record::parse(&line)?.end);
                if let Some(end) = ends.remove(&run.id).or(unread) {
                    run.complete(end);
                }
                runs.extend(Some(run).filter(|run| filter.keeps(run)));
            }
            GO_ON
        })?;
        if unreadable > 0 {
            watcher.warn(&format!(
                "warning: left out {unreadable} of the log's lines, damaged or from a newer sbx; \
                 see `sbx audit verify`"
            ));
        }
        runs.reverse();
        Ok((runs, Follower { log: self, filter, seen: snapshot.head()?, waiting: Vec::new() }))
    }
}

/// The id and time of a `run` or an `end`, at a small part of the cost of parsing it.
fn peek<'a>(line: &'a [u8], member: &str) -> Option<(&'a str, Timestamp)> {
    let rest = line.strip_prefix(br#"{"version":1,""#)?.strip_prefix(member.as_bytes())?;
    let mut parts = rest.strip_prefix(br#"":{"id":""#)?.split(|byte| *byte == b'"');
    let (id, key, time) = (parts.next()?, parts.nth(1)?, parts.nth(1)?);
    let time = str::from_utf8(time).ok().filter(|_| key == b"time")?.parse().ok()?;
    Some((str::from_utf8(id).ok()?, time))
}

impl Follower<'_> {
    pub fn poll(&mut self) -> Result<Vec<Run>> {
        let snapshot = self.log.snapshot()?;
        let (mut runs, mut strays) = (Vec::new(), HashMap::new());
        snapshot.records_after(self.seen, &mut |line, link| {
            self.seen = Some(link.hash);
            let Some(record) = Record::parse(line) else { return Ok(()) };
            match (record.run, record.end) {
                (Some(run), _) if run.outcome == Outcome::Unfinished => {
                    self.waiting.push((Instant::now(), run));
                }
                (Some(run), _) => runs.push(run),
                (_, Some(end)) => {
                    match self.waiting.iter().rposition(|(_, run)| run.id == end.id) {
                        Some(at) => {
                            let (_, mut run) = self.waiting.remove(at);
                            run.complete(end);
                            runs.push(run);
                        }
                        None => drop(strays.insert(end.id.clone(), end)),
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        runs.extend(find_runs(&snapshot, strays)?);
        let overdue = self.waiting.partition_point(|(since, _)| since.elapsed() > WAIT_FOR_END);
        runs.extend(self.waiting.drain(..overdue).map(|(_, run)| run));
        runs.retain(|run| self.filter.keeps(run));
        runs.sort_by_key(|run| run.time);
        Ok(runs)
    }
}

/// Looks back for the runs that `ends` belong to.
fn find_runs(snapshot: &Snapshot, mut ends: HashMap<String, Ending>) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    snapshot.backward(&mut |line, _| {
        if let Some(mut run) = Record::parse(line).and_then(|record| record.run)
            && let Some(end) = ends.remove(&run.id)
        {
            run.complete(end);
            runs.push(run);
        }
        if ends.is_empty() { STOP } else { GO_ON }
    })?;
    Ok(runs)
}
