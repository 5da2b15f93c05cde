//! What some paths held in a series of checkpoints.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::snapshot::{Seen, Snapshot, by_path};
use crate::changes::files::{git, within_git};
use crate::checkpoints::manifest::{Entry, Held};
use crate::checkpoints::store::{History, Record};

/// Each of the `records`, with only the `paths` and their folders. A shared chunk is read once.
pub fn of(history: &History, records: &[Record], paths: &[&PathBuf]) -> Result<Vec<Snapshot>> {
    let needed: HashSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
    let mut by_chunk: HashMap<_, Vec<Entry>> = HashMap::new();
    let mut all = Vec::new();
    for record in records.iter().take_while(|_| !needed.is_empty()) {
        let mut entries = Vec::new();
        for chunk in record.digests() {
            if !by_chunk.contains_key(&chunk) {
                let mut found = history.entries_in(record, [chunk].into_iter())?;
                found.retain(|entry| needed.contains(entry.path.as_path()));
                by_chunk.extend([(chunk, found)]);
            }
            entries.extend_from_slice(&by_chunk[&chunk]);
        }
        all.push(Snapshot::of_files(by_path(entries)));
    }
    Ok(all)
}

/// The paths that differ from `before` to `after` and yet are no later work. `before` is the last of
/// the `records`. Mostly an earlier rewind has made them what one of those holds.
pub fn not_later_work(
    history: &History,
    records: &[Record],
    target: &Snapshot,
    [before, after]: [&Snapshot; 2],
) -> Result<HashSet<PathBuf>> {
    let gone = before.files.keys().filter(|path| !after.files.contains_key(*path));
    let is_changed = |path: &&PathBuf| {
        !after.is_like_at(before, path) && (within_git(path).is_none() || git::is_index(path))
    };
    let changed: Vec<_> = after.files.keys().chain(gone).filter(is_changed).collect();
    let versions = of(history, records, &changed)?;
    let is_recorded = |path: &Path| {
        versions.iter().any(|version| match (version.at(path), after.at(path)) {
            (Seen::Is(then), Seen::Is(now)) => !then.is_left_out() && then.is_like(now),
            (Seen::Absent, Seen::Absent) => true,
            _ => false,
        })
    };
    // The command had closed its folder, and the file has not been touched since.
    let ended = records.last().and_then(|last| jiff::Timestamp::try_from(last.time).ok());
    let ended = ended.map(|time| (time.as_second(), i64::from(time.subsec_nanosecond())));
    let was_out_of_sight = |path: &Path| {
        matches!(before.at(path), Seen::Unknown)
            && target.files.get(path).is_some_and(|then| matches!(then.held, Held::Content(_)))
            && after.files.get(path).is_some_and(|now| Some(now.stat.changed) < ended)
    };
    Ok(changed.into_iter().filter(|it| is_recorded(it) || was_out_of_sight(it)).cloned().collect())
}
