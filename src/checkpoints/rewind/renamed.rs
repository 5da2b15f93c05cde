//! Finds data that no checkpoint holds and that a command has moved to a path that is covered.
//!
//! By its path alone it looks like the command's own work, and a rewind would delete the only copy.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::steps::{Sides, Steps};
use crate::checkpoints::manifest::{Entry, Held, Why};
use crate::checkpoints::store::{History, Record};

/// The clock that stamps files lags by up to so much.
const TICK: Duration = Duration::from_millis(10);

/// Drops the steps at and below each such path, going by what the `records` did not cover.
pub fn keep<'a>(
    steps: &mut Steps,
    sides: &Sides,
    history: &History,
    records: impl Iterator<Item = &'a Record>,
) -> Result<()> {
    let is_at_risk = |path: &&PathBuf| {
        sides.now.files.contains_key(*path) && sides.git_folder_of(path).is_none()
    };
    let at_risk: BTreeSet<_> =
        steps.all.keys().filter(is_at_risk).flat_map(|path| path.ancestors()).collect();
    let mut kept = BTreeSet::new();
    for record in records.take_while(|_| !at_risk.is_empty()) {
        let entries = history.entries(record)?;
        let mut covered = HashSet::new();
        let mut uncovered = HashMap::new();
        for entry in &entries {
            match entry.held {
                Held::LeftOut(Why::Transient) => {}
                Held::LeftOut(_) | Held::PartOfFolder => {
                    uncovered.insert(entry.stat.inode, entry);
                }
                _ => drop(covered.insert(entry.stat.inode)),
            }
        }
        for now in at_risk.iter().filter_map(|path| sides.now.files.get(*path)) {
            let born = || birth(&record.run.workspace, now);
            let is_moved = match uncovered.get(&now.stat.inode) {
                Some(then) => {
                    let is_younger = born().is_some_and(|born| born > record.time);
                    then.path != now.path && is_same_file(then, now, is_younger)
                }
                None if covered.contains(&now.stat.inode) => false,
                // Nothing in an ignored folder is listed, so only its age tells that it was there.
                None => {
                    let is_only_copy = !now.is_folder() && now.stat.names == 1;
                    is_only_copy && born().is_some_and(|born| born + TICK < record.time)
                }
            };
            if is_moved {
                kept.insert(now.path.clone());
            }
        }
    }
    steps.all.retain(|path, _| !path.ancestors().any(|above| kept.contains(above)));
    let is_outermost = |path: &&PathBuf| !path.ancestors().skip(1).any(|it| kept.contains(it));
    steps.staying.renamed = kept.iter().filter(is_outermost).cloned().collect();
    Ok(())
}

/// A new file may get the inode of one that was deleted. In doubt it is the same.
fn is_same_file(then: &Entry, now: &Entry, is_younger: bool) -> bool {
    // An overlay gives a file a new birth when it is renamed, and leaves its other time.
    let has_its_time = !now.is_folder() && then.stat.modified == now.stat.modified;
    then.stat.node.kind == now.stat.node.kind && (!is_younger || has_its_time)
}

/// `None` where the file system does not keep it.
fn birth(workspace: &Path, entry: &Entry) -> Option<SystemTime> {
    let found = workspace.join(&entry.path).symlink_metadata().ok()?;
    found.created().ok().filter(|born| found.ino() == entry.stat.inode && *born > UNIX_EPOCH)
}
