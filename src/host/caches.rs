//! Keeps the workspaces' caches within their limits.
//!
//! Beside each cache, out of a command's reach, lies a note. A run holds a shared lock on it, so
//! that nothing in use is removed. It holds the size that was last measured, and its time says when.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::remove_tree;

const GIB: u64 = 1 << 30;
const HOUR: Duration = Duration::from_secs(3600);
/// Measuring walks the whole cache, so a short run does it only once in an hour.
const LONG_RUN: Duration = Duration::from_secs(30);
const NOTE: &str = "size";
const NOTE_START: &str = "version=1 bytes=";

struct Limits {
    each: u64,
    all: u64,
    unused: Duration,
}

const LIMITS: Limits =
    Limits { each: 10 * GIB, all: 30 * GIB, unused: HOUR.saturating_mul(24 * 30) };

/// A cache that a run is using.
pub struct InUse {
    folder: PathBuf,
    note: File,
    since: Instant,
}

impl InUse {
    /// Call it before the folders in the cache are made. `None` costs only the trimming.
    pub fn begin(folder: &Path) -> Option<Self> {
        super::create_private(folder.parent()?).ok()?;
        let mut options = File::options();
        let note = options.read(true).write(true).create(true).open(folder.with_extension(NOTE));
        let note = note.ok().filter(|note| note.lock_shared().is_ok())?;
        Some(Self { folder: folder.into(), note, since: Instant::now() })
    }

    /// Returns a line if this cache had to give way. Its part `rebuilt` goes first.
    pub fn end(self, rebuilt: &str) -> Option<String> {
        let is_fresh = noted(&self.note).is_some_and(|(age, _)| age < HOUR);
        if is_fresh && self.since.elapsed() < LONG_RUN {
            return None;
        }
        let failed = |error| format!("cannot trim the cache {}: {error}", self.folder.display());
        self.trim(rebuilt, &LIMITS).unwrap_or_else(|error| Some(failed(error)))
    }

    fn trim(&self, rebuilt: &str, limits: &Limits) -> io::Result<Option<String>> {
        let (mut size, mut line) = (size_of(&self.folder), None);
        self.note.unlock()?;
        if size > limits.each && self.note.try_lock().is_ok() {
            for part in [self.folder.join(rebuilt), self.folder.clone()] {
                if size > limits.each && part.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                    remove_tree(&part)?;
                    size = size_of(&self.folder);
                    line = Some(format!(
                        "this workspace's cache passed its limit of {} GiB, so {} was emptied",
                        limits.each / GIB,
                        part.display()
                    ));
                }
            }
        }
        self.note.write_all_at(format!("{NOTE_START}{size:020}\n").as_bytes(), 0)?;
        self.remove_others(size, limits)?;
        Ok(line)
    }

    /// Those that were used longest ago go first.
    fn remove_others(&self, mut total: u64, limits: &Limits) -> io::Result<()> {
        let mut others = Vec::new();
        for entry in fs::read_dir(self.folder.parent().unwrap_or(&self.folder))? {
            let path = entry?.path();
            let folder = path.with_extension("");
            let is_other = path.extension() == Some(NOTE.as_ref()) && folder != self.folder;
            if is_other && folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                others.extend(noted(&File::open(&path)?).map(|(age, size)| (age, size, folder)));
            }
        }
        others.sort();
        for (age, size, folder) in others {
            total = total.saturating_add(size);
            let note = File::open(folder.with_extension(NOTE))?;
            // The note stays, since another run may be waiting for its lock.
            if (total > limits.all || age > limits.unused) && note.try_lock().is_ok() {
                remove_tree(&folder)?;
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

/// The bytes on disk, of what can be seen.
fn size_of(root: &Path) -> u64 {
    let (mut size, mut waiting) = (0, vec![root.to_owned()]);
    while let Some(folder) = waiting.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(about) = entry.metadata() else { continue };
            size += about.blocks() * 512;
            waiting.extend(about.is_dir().then(|| entry.path()));
        }
    }
    size
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: Limits = Limits { each: 300_000, all: 500_000, unused: HOUR };

    fn fill(folder: &Path, part: &str, bytes: usize) -> InUse {
        let cache = InUse::begin(folder).unwrap();
        fs::create_dir_all(folder.join(part)).unwrap();
        fs::write(folder.join(part).join("file"), vec![1; bytes]).unwrap();
        cache
    }

    #[test]
    fn what_can_be_rebuilt_goes_first_and_nothing_goes_while_in_use() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("a");
        let other_run = fill(&folder, "downloads", 200_000);
        assert_eq!(fill(&folder, "builds", 200_000).trim("builds", &SMALL).unwrap(), None);
        assert!(other_run.trim("builds", &SMALL).unwrap().unwrap().ends_with("builds was emptied"));
        drop(other_run);
        assert!(folder.join("downloads/file").exists() && !folder.join("builds").exists());
        fill(&folder, "downloads", 400_000).trim("builds", &SMALL).unwrap().unwrap();
        assert!(!folder.exists());
    }

    #[test]
    fn the_caches_used_longest_ago_make_room() {
        let top = tempfile::tempdir().unwrap();
        for (name, minutes, bytes) in
            [("stale", 90, 1), ("old", 20, 200_000), ("recent", 10, 200_000), ("new", 0, 200_000)]
        {
            let cache = fill(&top.path().join(name), "x", bytes);
            cache.trim("x", &SMALL).unwrap();
            let then = std::time::SystemTime::now() - Duration::from_secs(60 * minutes);
            cache.note.set_modified(then).unwrap();
        }
        let left = ["stale", "old", "recent", "new"].map(|name| top.path().join(name).exists());
        assert_eq!(left, [false, false, true, true]);
    }
}
