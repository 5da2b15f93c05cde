//! What the workspace's files were when a staged run began, to tell what was edited during it.
//!
//! Times alone miss a folder that was swapped for another, a deletion, and a clock that was set
//! back. So each path's inode and times are noted: those of a large workspace while the command runs.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use super::change::Kind;
use super::tree::{Stat, Time, Tree};

/// So many are noted before the command starts.
const AT_ONCE: usize = 1000;
const MOST: usize = 4_000_000;

pub struct Baseline {
    started: Time,
    hasher: RandomState,
    /// By hashes, so that a million files take some 30 MB. `None` for one that was new already.
    identities: HashMap<u64, Option<u64>>,
    /// The folders of which every entry is noted.
    listed: HashSet<u64>,
}

pub struct Walk {
    workspace: Tree,
    baseline: Baseline,
    folders: VecDeque<PathBuf>,
    /// The folder being read, and what is left of it.
    current: Option<(PathBuf, Vec<std::ffi::OsString>)>,
}

/// A baseline that is being taken.
pub enum Taking {
    Whole(Baseline),
    Running(JoinHandle<Baseline>, Stop),
}

pub struct Stop(Arc<AtomicBool>);

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn time(time: SystemTime) -> Time {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    (since.as_secs().cast_signed(), since.subsec_nanos().into())
}

impl Taking {
    pub fn start(workspace: Tree, started: SystemTime) -> std::io::Result<Self> {
        let (baseline, folders) = (Baseline::by_time(started), [PathBuf::new()].into());
        let mut walk = Walk { workspace, baseline, folders, current: None };
        if (0..AT_ONCE).any(|_| walk.step().is_none()) {
            return Ok(Self::Whole(walk.baseline));
        }
        let stop = Arc::new(AtomicBool::new(false));
        let is_stopped = Arc::clone(&stop);
        let thread = std::thread::Builder::new().spawn(move || {
            // They are for the command.
            #[cfg(target_os = "linux")]
            crate::sys::signals::Mask::of(1..32).block();
            (0..MOST).find(|_| is_stopped.load(Relaxed) || walk.step().is_none());
            walk.baseline
        })?;
        Ok(Self::Running(thread, Stop(stop)))
    }

    /// As far as it has come. `None` if its thread failed.
    pub fn finish(self) -> Option<Baseline> {
        match self {
            Self::Whole(baseline) => Some(baseline),
            Self::Running(thread, stop) => {
                drop(stop);
                thread.join().ok()
            }
        }
    }
}

impl Walk {
    /// What cannot be read is not noted, and is then judged by its times.
    fn step(&mut self) -> Option<()> {
        let Some((folder, names)) = &mut self.current else {
            let folder = self.folders.pop_front()?;
            self.current = self.workspace.names(&folder).ok().map(|names| (folder, names));
            return Some(());
        };
        let baseline = &mut self.baseline;
        let Some(name) = names.pop() else {
            baseline.listed.insert(baseline.key(folder));
            self.current = None;
            return Some(());
        };
        let path = folder.join(name);
        let stat = self.workspace.stat(&path).ok().flatten();
        let is_old =
            |stat: &Stat| !baseline.is_recent(stat) || stat.changed > time(SystemTime::now());
        let identity = stat.filter(is_old).map(|stat| baseline.identity(&stat));
        baseline.identities.insert(baseline.key(&path), identity);
        self.folders.extend(stat.filter(|stat| stat.node.kind == Kind::Folder).map(|_| path));
        Some(())
    }
}

impl Baseline {
    /// One that has noted nothing.
    pub fn by_time(started: SystemTime) -> Self {
        let (hasher, identities, listed) = Default::default();
        Self { started: time(started), hasher, identities, listed }
    }

    /// Whether `path`, which is `now` this, has been written, replaced, made or deleted since.
    pub fn is_edited(&self, path: &Path, now: Option<&Stat>) -> bool {
        match (self.identities.get(&self.key(path)), now) {
            (Some(Some(noted)), Some(now)) => *noted != self.identity(now),
            (Some(_), None) => true,
            (None, None) => false,
            (None, Some(now)) => self.was_listed(path.parent()) || self.is_recent(now),
            (Some(None), Some(now)) => now.node.kind != Kind::Folder || self.is_recent(now),
        }
    }

    /// Whether a folder that was not noted in time looks moved here. A move changes only its ctime,
    /// and work inside it the mtime as well.
    pub fn looks_moved(&self, path: &Path, now: &Stat) -> bool {
        let is_noted = matches!(self.identities.get(&self.key(path)), Some(Some(_)))
            && self.was_listed(Some(path));
        path.file_name().is_some()
            && !is_noted
            && self.is_recent(now)
            && now.changed != now.modified
    }

    fn was_listed(&self, folder: Option<&Path>) -> bool {
        folder.is_some_and(|folder| self.listed.contains(&self.key(folder)))
    }

    fn is_recent(&self, stat: &Stat) -> bool {
        stat.changed > self.started
    }

    fn key(&self, path: &Path) -> u64 {
        self.hasher.hash_one(path.as_os_str())
    }

    fn identity(&self, stat: &Stat) -> u64 {
        self.hasher.hash_one(stat)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Past the files that are noted at once, and with a clock that is then a day behind.
    #[test]
    fn an_edit_is_seen_whatever_its_time() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("late")).unwrap();
        let names = (0..AT_ONCE).map(|number| number.to_string());
        for name in names.chain(["late/same", "late/edited", "late/gone"].map(Into::into)) {
            std::fs::write(root.join(name), "").unwrap();
        }
        let started = SystemTime::now() + Duration::from_secs(24 * 3600);
        let taking = Taking::start(Tree::open(&root).unwrap(), started).unwrap();
        let Taking::Running(thread, _stop) = taking else { panic!("all was noted at once") };
        let baseline = thread.join().unwrap();

        std::fs::write(root.join("late/edited"), "x").unwrap();
        std::fs::rename(root.join("late/gone"), root.join("late/new")).unwrap();
        let tree = Tree::open(&root).unwrap();
        let is_edited = |name| {
            let path = Path::new("late").join(name);
            baseline.is_edited(&path, tree.stat(&path).unwrap().as_ref())
        };
        assert_eq!(["same", "edited", "gone", "new"].map(is_edited), [false, true, true, true]);
    }
}
