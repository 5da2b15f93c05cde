//! For a backend that cannot keep the protected files read-only: finds those that have changed.
//!
//! A file is compared with itself as it was, and never with the clock, which runs ahead of the times
//! that file systems give.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::watcher::Watcher;
use crate::host::look::unless_absent;
use crate::notice::{Notice, Protected};
use crate::plan::{Plan, Reason};

/// By protected path.
#[derive(Default)]
pub struct Stamps(BTreeMap<PathBuf, Listing>);

struct Listing {
    own: Stamp,
    entries: BTreeMap<PathBuf, Stamp>,
}

#[derive(PartialEq)]
enum Stamp {
    Absent,
    Unknown,
    Found { inode: u64, size: u64, changed: (i64, i64) },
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
        let unkept = self.0.iter().filter(|(path, _)| !kept.contains(path));
        let mut changed: Vec<PathBuf> = unkept.flat_map(|(path, was)| was.changes(path)).collect();
        changed.extend(watcher.unread_files().filter(|file| {
            let folder = file.parent().and_then(|folder| self.0.get(folder));
            let was = folder.and_then(|folder| folder.entries.get(file));
            was.unwrap_or(&Stamp::Absent).differs_from(&Stamp::of(file))
        }));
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
        let old = self.entries.iter().filter(|(entry, was)| {
            was.differs_from(now.entries.get(*entry).unwrap_or(&Stamp::Absent))
        });
        let entries: Vec<PathBuf> = new.chain(old.map(|(entry, _)| entry)).cloned().collect();
        if self.own.differs_from(&now.own) && (entries.is_empty() || now.entries.is_empty()) {
            return vec![path.into()];
        }
        entries
    }
}

impl Stamp {
    fn of(path: &Path) -> Self {
        match unless_absent(path.symlink_metadata()) {
            Ok(Some(about)) => {
                let changed = (about.ctime(), about.ctime_nsec());
                Self::Found { inode: about.ino(), size: about.len(), changed }
            }
            Ok(None) => Self::Absent,
            Err(_) => Self::Unknown,
        }
    }

    /// A command could open a locked folder, change a file in it and lock it again.
    fn differs_from(&self, other: &Self) -> bool {
        self != other || *self == Self::Unknown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_cannot_be_looked_at_counts_as_changed() {
        let folder = tempfile::tempdir().unwrap();
        let absent = folder.path().join("absent");
        assert!(Listing::of(&absent).changes(&absent).is_empty());

        // A loop of links stops root too.
        std::os::unix::fs::symlink("loop", folder.path().join("loop")).unwrap();
        let unknown = folder.path().join("loop/hooks");
        assert_eq!(Listing::of(&unknown).changes(&unknown), [unknown]);
    }
}
