//! What changed from one checkpoint to another. Only the chunks in which they differ are read.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::manifest::{self, Entry, Held, LeftOut};
use super::store::{History, Moment, Record};
use crate::changes::files::within_git;

/// Files and links outside git's folders, from the workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Difference {
    pub added: Vec<PathBuf>,
    pub modified: Vec<PathBuf>,
    pub deleted: Vec<PathBuf>,
    /// A branch, a tag, the stash or HEAD has changed.
    pub has_refs: bool,
}

/// A checkpoint in a list.
pub struct Listed {
    pub id: String,
    pub time: SystemTime,
    pub moment: Moment,
    pub command: String,
    /// From the one before it.
    pub difference: Difference,
    /// Only for the first of a run.
    pub left_out: LeftOut,
}

impl Difference {
    pub fn files(&self) -> usize {
        self.added.len() + self.modified.len() + self.deleted.len()
    }

    pub(super) fn between(history: &History, old: &Record, new: &Record) -> Result<Self> {
        let only_in = |record: &Record, other: &Record| -> Result<BTreeMap<PathBuf, Entry>> {
            let shared: HashSet<_> = other.digests().collect();
            let own = record.digests().filter(|chunk| !shared.contains(chunk));
            let entries = history.entries_in(record, own)?;
            Ok(entries.into_iter().map(|entry| (entry.path.clone(), entry)).collect())
        };
        let before = only_in(old, new)?;
        let after = only_in(new, old)?;
        let mut difference = Self::default();
        let paths = before.keys().chain(after.keys().filter(|path| !before.contains_key(*path)));
        for path in paths {
            // A folder that only one of them covers differs, so it is among these entries.
            let is_uncovered = |side: &BTreeMap<PathBuf, Entry>| {
                let mut above = path.ancestors().filter_map(|path| side.get(path));
                above.next().is_some_and(|entry| {
                    entry.is_left_out() || entry.held == Held::PartOfFolder && entry.path != *path
                })
            };
            if is_uncovered(&before) || is_uncovered(&after) && !after.contains_key(path) {
                continue;
            }
            let old = before.get(path).filter(|entry| !entry.is_folder());
            let new = after.get(path).filter(|entry| !entry.is_folder());
            let list = match (old, new) {
                (None, Some(new)) if !new.is_left_out() => &mut difference.added,
                (Some(_), None) => &mut difference.deleted,
                (Some(old), Some(new)) if !old.is_like(new) => &mut difference.modified,
                _ => continue,
            };
            match within_git(path) {
                Some(inside) => difference.has_refs |= holds_refs(inside),
                None => list.push(path.clone()),
            }
        }
        Ok(difference)
    }
}

fn holds_refs(inside: &Path) -> bool {
    ["refs", "packed-refs", "reftable", "HEAD", "logs/refs/stash"]
        .iter()
        .any(|name| inside.starts_with(name))
}

/// The latest first.
pub fn list(history: &History) -> Result<Vec<Listed>> {
    let mut all = Vec::new();
    let mut left_out_by_chunk = BTreeMap::new();
    for (at, record) in history.records.iter().enumerate().rev() {
        let difference = match history.records[..at].last() {
            Some(earlier) => Difference::between(history, earlier, record)?,
            None => Difference::default(),
        };
        let mut left_out = LeftOut::new();
        for chunk in record.digests().filter(|_| record.moment == Moment::Before) {
            if !left_out_by_chunk.contains_key(&chunk) {
                let entries = history.entries_in(record, [chunk].into_iter())?;
                left_out_by_chunk.extend([(chunk, manifest::left_out(&entries))]);
            }
            for (why, paths) in left_out_by_chunk.get(&chunk).into_iter().flatten() {
                left_out.entry(*why).or_default().extend_from_slice(paths);
            }
        }
        let Record { id, time, moment, run, .. } = record.clone();
        all.push(Listed { id, time, moment, command: run.command, difference, left_out });
    }
    Ok(all)
}
