//! The latest runs, oldest first, in memory that does not grow with their number.
//!
//! A first pass goes backward, to find them. It keeps only one batch, and of each other batch the
//! place, from which a second pass reads it again.

use std::fs::File;

use anyhow::Result;

use super::files::{Log, open_private};
use super::filter::Filter;
use super::follow::Follower;
use super::read::{GO_ON, Position, STOP, Snapshot};
use super::record::Run;
use super::runs::Glance;
use super::watcher::Watcher;

const BATCH_BYTES: usize = 512 << 10;

/// Takes runs a batch at a time, oldest first.
pub type Receiver<'a> = &'a mut dyn FnMut(&[Run]) -> Result<()>;

/// Where the lines of a batch of runs end.
#[derive(Clone, Copy)]
struct Span {
    /// The first record of its oldest run.
    oldest: Position,
    /// That of its newest.
    newest: Position,
    /// The last record of any of its runs.
    reach: Position,
}

impl Log {
    /// Gives `receive` the last `count` runs that `filter` keeps. A clock can be wrong for a while,
    /// so an old record does not show that those before it are old too.
    pub fn tail<'a>(
        &'a self,
        filter: &'a Filter,
        count: usize,
        watcher: &mut dyn Watcher,
        receive: Receiver,
    ) -> Result<Follower<'a>> {
        let no_pruning = self.hold_off_pruning();
        let snapshot = self.snapshot()?;
        let follower = Follower::new(self, filter, snapshot.head()?);
        if count == 0 {
            return Ok(follower);
        }
        let is_wanted = |glance: &Glance, line: &[u8]| may_keep(filter, glance, line);
        let mut spans = Vec::new();
        let mut span: Option<Span> = None;
        let mut runs = Vec::new();
        let mut bytes = 0;
        let mut left = count;
        let unreadable = snapshot.runs_backward(None, &is_wanted, &mut |found| {
            if !filter.keeps(&found.run) {
                return GO_ON;
            }
            if bytes > BATCH_BYTES {
                spans.extend(span.take());
                runs.clear();
                bytes = 0;
            }
            let first = found.first;
            let span = span.get_or_insert(Span { oldest: first, newest: first, reach: first });
            span.oldest = first;
            span.reach = span.reach.max(found.last);
            bytes += found.bytes;
            runs.push(found.run);
            left -= 1;
            if left == 0 { STOP } else { GO_ON }
        })?;
        if unreadable > 0 {
            watcher.warn(&format!(
                "warning: left out {unreadable} of the log's lines, damaged or from a newer sbx; \
                 see `sbx audit verify`"
            ));
        }
        // A slow reader keeps `prune` waiting only if places in the files still matter.
        let _no_pruning = no_pruning.filter(|_| !spans.is_empty());
        runs.reverse();
        receive(&runs)?;
        drop(runs);
        for span in spans.into_iter().rev() {
            receive(&read_again(&snapshot, span, filter)?)?;
        }
        Ok(follower)
    }

    /// A log that cannot be written cannot be pruned either, and a prune that has begun goes on.
    fn hold_off_pruning(&self) -> Option<File> {
        open_private(&self.prune_lock()).ok().filter(|file| file.try_lock_shared().is_ok())
    }
}

/// Spares the parsing of most lines that `filter` would not keep.
fn may_keep(filter: &Filter, glance: &Glance, line: &[u8]) -> bool {
    let is_never_escaped = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    let task = filter.task.as_deref().filter(|task| task.chars().all(is_never_escaped));
    filter.may_keep(&glance.id, glance.time)
        && task.is_none_or(|task| str::from_utf8(line).map_or(true, |line| line.contains(task)))
}

fn read_again(snapshot: &Snapshot, span: Span, filter: &Filter) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    let is_wanted = |glance: &Glance, line: &[u8]| may_keep(filter, glance, line);
    snapshot.runs_backward(Some(span.reach), &is_wanted, &mut |found| {
        if (span.oldest..=span.newest).contains(&found.first) && filter.keeps(&found.run) {
            runs.push(found.run);
        }
        if found.first <= span.oldest { STOP } else { GO_ON }
    })?;
    runs.reverse();
    Ok(runs)
}
