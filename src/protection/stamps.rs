//! For a backend that cannot keep the protected files read-only: finds those that have changed.
//!
//! A file is compared with itself as it was, and never with the clock, which runs ahead of the times
//! that file systems give.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::watcher::Watcher;
use crate::notice::{Notice, Protected};
use crate::plan::{Plan, Reason};

/// By protected path.
#[derive(Default)]
pub struct Stamps(BTreeMap<PathBuf, Listing>);

struct Listing {
    own: Option<Stamp>,
    entries: BTreeMap<PathBuf, Option<Stamp>>,
}

#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamps {
    /// Notes each protected path of `plan` that is not noted yet.
    pub fn add(&mut self, plan: &Plan) {
        for (at, mount) in plan.view.mounts() {
            if let Reason::VersionControl | Reason::ProfileInUse | Reason::OwnProgram =
                mount.cause.reason
            {
                self.0.entry(at.into()).or_insert_with(|| Listing::of(at));
            }
        }
    }

    /// Takes every change so far as the user's.
    pub fn renew(&mut self) {
        for (path, listing) in &mut self.0 {
            *listing = Listing::of(path);
        }
    }

    /// The changes that stand, which are those that `watcher` does not take back.
    pub fn changes(&self, watcher: &Watcher) -> Vec<Notice> {
        let kept = watcher.kept_files();
        let unread: Vec<PathBuf> = watcher.unread_files().collect();
        let mut changed = Vec::new();
        for (path, before) in &self.0 {
            let is_kept = kept.contains(path);
            if is_kept && !unread.iter().any(|file| file.parent() == Some(path)) {
                continue;
            }
            let found = before.changes(path).into_iter();
            changed.extend(found.filter(|file| !is_kept || unread.contains(file)));
        }
        let notice = |path| Notice::Protected { path, event: Protected::Changed };
        changed.into_iter().map(notice).collect()
    }
}

impl Listing {
    fn of(path: &Path) -> Self {
        // A change that keeps a folder from being listed shows in its own stamp.
        let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        Self {
            own: Stamp::of(path),
            entries: entries.map(|entry| (entry.clone(), Stamp::of(&entry))).collect(),
        }
    }

    /// The entries that are new, changed or gone. `path` stands for none of them, and for all.
    fn changes(&self, path: &Path) -> Vec<PathBuf> {
        let now = Self::of(path);
        let new = now.entries.keys().filter(|entry| !self.entries.contains_key(*entry));
        let old = self.entries.iter().filter(|(entry, was)| now.entries.get(*entry) != Some(was));
        let entries: Vec<PathBuf> = new.chain(old.map(|(entry, _)| entry)).cloned().collect();
        if now.own != self.own && (entries.is_empty() || now.entries.is_empty()) {
            return vec![path.into()];
        }
        entries
    }
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let about = path.symlink_metadata().ok()?;
        let changed = (about.ctime(), about.ctime_nsec());
        Some(Self { inode: about.ino(), size: about.len(), changed })
    }
}
