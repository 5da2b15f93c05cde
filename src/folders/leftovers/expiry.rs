//! Which leftovers go, and when. The only copy of a moved file never does.
//!
//! A clock can jump. So a run that looks over a week old is first marked, with a line if it holds
//! work, and goes only when that mark is a day old.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::store::{Class, Run};
use crate::host::Dirs;
use crate::host::look::unless_absent;
use crate::host::store::{Lifetime, Store};
use crate::notice::Leftovers;

const DAY: Duration = Duration::from_secs(24 * 3600);
const WEEK: Duration = DAY.saturating_mul(7);
const MAX_STORE_BYTES: u64 = 16 << 30;
/// Past this many runs, the oldest that left only scratch go.
const MAX_RUNS: usize = 500;
/// In a run's folder: the user has been told that it is old.
const MARK: &str = "old";

/// Call it after a run. `newest` is what that run has kept. Without one, it looks once a day.
pub fn tidy(dirs: &Dirs, newest: Option<&Run>) -> Result<Vec<Leftovers>> {
    let Ok(store) = Store::of(dirs, Lifetime::AfterRun) else { return Ok(Vec::new()) };
    let stamp = store.root().with_extension("tidied");
    if newest.is_none() && (age(&stamp)?.is_some_and(|age| age < DAY) || !store.root().exists()) {
        return Ok(Vec::new());
    }
    let mut runs = Run::ended(dirs)?;
    let mut expiring = Vec::new();
    let mut held = Vec::new();
    let now = SystemTime::UNIX_EPOCH.elapsed()?;
    for run in std::mem::take(&mut runs) {
        if now.saturating_sub(run.time) > WEEK {
            let mark = run.folder.join(MARK);
            let marked_for = age(&mark)?;
            // A mark from before the run was that old is from a clock that has since gone back.
            let is_valid = |age: &Duration| now.saturating_sub(*age) > run.time + WEEK;
            match (run.class, marked_for.filter(is_valid)) {
                (Class::Moved, Some(age)) if age < WEEK => {}
                (Class::Scratch | Class::Work, Some(age)) if age < DAY => {}
                (Class::Scratch | Class::Work, Some(_)) => {
                    run.discard(dirs)?;
                    continue;
                }
                (class, _) => {
                    unless_absent(fs::write(&mark, "old\n"))?;
                    match class {
                        Class::Scratch => {}
                        Class::Work => expiring.push(run.id.clone()),
                        Class::Moved => held.push(run.id.clone()),
                    }
                }
            }
        }
        runs.push(run);
    }
    let mut evicted = Vec::new();
    if let Some(newest) = newest {
        for run in to_evict(runs, newest) {
            run.discard(dirs)?;
            if run.class == Class::Work {
                evicted.push(run.id);
            }
        }
    }
    // Without the stamp, the next run just looks again.
    let _ = fs::write(stamp, "tidied\n");
    let kinds = [Leftovers::Expiring, Leftovers::StillHeld, Leftovers::Evicted];
    let lists = kinds.into_iter().zip([expiring, held, evicted]);
    Ok(lists.filter(|(_, ids)| !ids.is_empty()).map(|(kind, ids)| kind(ids)).collect())
}

/// `None` if there is no such file, or the clock has gone back since it was written.
fn age(file: &Path) -> std::io::Result<Option<Duration>> {
    let Some(about) = unless_absent(file.metadata())? else { return Ok(None) };
    Ok(about.modified()?.elapsed().ok())
}

/// The oldest scratch gives way first. Work gives way only to newer work.
fn to_evict(mut runs: Vec<Run>, newest: &Run) -> Vec<Run> {
    runs.retain(|run| run.class != Class::Moved);
    let mut used: u64 = runs.iter().map(|run| run.bytes).sum();
    let mut count = runs.len();
    runs.retain(|run| run.id != newest.id && run.class <= newest.class);
    runs.sort_by_key(|run| (run.class, run.time));
    let mut evicted = Vec::new();
    for run in runs {
        if used <= MAX_STORE_BYTES && (count <= MAX_RUNS || run.class != Class::Scratch) {
            break;
        }
        used -= run.bytes;
        count -= 1;
        evicted.push(run);
    }
    evicted
}
