//! Keeps the workspaces' caches within their limits.
//!
//! A cache's lock holds the size that was last measured, and its time says when that was.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::host::store::{Lease, Lifetime, Store, size_of};
use crate::host::{Dirs, remove_tree};
use crate::notice::{self, Notice};
use crate::plan::REBUILT;

const GIB: u64 = 1 << 30;
const HOUR: Duration = Duration::from_secs(3600);
/// Measuring walks the whole cache, so a short run does it only once in an hour.
const LONG_RUN: Duration = Duration::from_secs(30);
const NOTE_START: &str = "version=1 bytes=";

struct Limits {
    each: u64,
    all: u64,
    unused: Duration,
}

const LIMITS: Limits =
    Limits { each: 10 * GIB, all: 30 * GIB, unused: HOUR.saturating_mul(24 * 30) };

/// A cache that a run is using.
pub struct Cache {
    store: Store,
    lease: Lease,
    since: Instant,
}

impl Cache {
    /// Call it before the folders in the cache are made. A failure costs only the trimming.
    pub fn open(dirs: &Dirs, folder: &Path) -> Result<Self> {
        let store = Store::of(dirs, Lifetime::Repository)?;
        Ok(Self { lease: store.share(folder)?, store, since: Instant::now() })
    }

    pub fn close(self) -> Option<Notice> {
        let is_fresh = noted(&self.lease.lock).is_some_and(|(age, _)| age < HOUR);
        if is_fresh && self.since.elapsed() < LONG_RUN {
            return None;
        }
        self.trim(&LIMITS).unwrap_or_else(|error| {
            let event = notice::Cache::NotTrimmed(format!("{error:#}"));
            Some(Notice::Cache { path: self.lease.folder.clone(), event })
        })
    }

    /// What tools can rebuild goes first.
    fn trim(&self, limits: &Limits) -> Result<Option<Notice>> {
        let Lease { folder, lock } = &self.lease;
        let mut size = size_of(folder);
        let mut notice = None;
        lock.unlock()?;
        if size > limits.each
            && let Some(_alone) = self.store.take(folder)?
        {
            for path in [folder.join(REBUILT), folder.clone()] {
                if size > limits.each && path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                    remove_tree(&path)?;
                    size = size_of(folder);
                    let event = notice::Cache::Emptied { limit: limits.each };
                    notice = Some(Notice::Cache { path, event });
                }
            }
        }
        lock.write_all_at(format!("{NOTE_START}{size:020}\n").as_bytes(), 0)?;
        self.remove_others(size, limits)?;
        Ok(notice)
    }

    /// Those that were used longest ago go first.
    fn remove_others(&self, mut total: u64, limits: &Limits) -> Result<()> {
        let mut others = Vec::new();
        for folder in self.store.folders()? {
            let note = File::open(folder.with_extension("size")).ok();
            if folder.file_name() != self.lease.folder.file_name()
                && let Some((age, size)) = note.as_ref().and_then(noted)
            {
                others.push((age, size, folder));
            }
        }
        others.sort();
        for (age, size, folder) in others {
            total = total.saturating_add(size);
            if total > limits.all || age > limits.unused {
                self.store.remove(&folder)?;
            }
        }
        Ok(())
    }
}

/// How long ago the cache was measured, and its size then.
fn noted(note: &File) -> Option<(Duration, u64)> {
    let text = io::read_to_string(note.take(100)).ok()?;
    let size = text.strip_prefix(NOTE_START)?.trim().parse().ok()?;
    Some((note.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default(), size))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: Limits = Limits { each: 300_000, all: 500_000, unused: HOUR };

    fn fill(folder: &Path, part: &str, bytes: usize) -> Cache {
        let dirs = Dirs { cache: folder.parent().map(Into::into), ..Dirs::default() };
        let cache = Cache::open(&dirs, folder).unwrap();
        std::fs::create_dir_all(folder.join(part)).unwrap();
        std::fs::write(folder.join(part).join("file"), vec![1; bytes]).unwrap();
        cache
    }

    #[test]
    fn what_can_be_rebuilt_goes_first_and_nothing_goes_while_in_use() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("a");
        let other_run = fill(&folder, "downloads", 200_000);
        assert_eq!(fill(&folder, REBUILT, 200_000).trim(&SMALL).unwrap(), None);
        let emptied = other_run.trim(&SMALL).unwrap();
        assert!(matches!(emptied, Some(Notice::Cache { path, .. }) if path.ends_with(REBUILT)));
        assert!(folder.join("downloads/file").exists() && !folder.join(REBUILT).exists());
        fill(&folder, "downloads", 400_000).trim(&SMALL).unwrap().unwrap();
        assert!(!folder.exists());
    }

    #[test]
    fn the_caches_used_longest_ago_make_room() {
        let top = tempfile::tempdir().unwrap();
        for (name, minutes, bytes) in
            [("stale", 90, 1), ("old", 20, 200_000), ("recent", 10, 200_000), ("new", 0, 200_000)]
        {
            let cache = fill(&top.path().join(name), "x", bytes);
            cache.trim(&SMALL).unwrap();
            let then = std::time::SystemTime::now() - Duration::from_secs(60 * minutes);
            cache.lease.lock.set_modified(then).unwrap();
        }
        let left = ["stale", "old", "recent", "new"].map(|name| top.path().join(name).exists());
        assert_eq!(left, [false, false, true, true]);
    }
}
