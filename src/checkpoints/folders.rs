//! Reads what lies in folders, on several threads, since that is most of a checkpoint's time.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::fs::{AtFlags, RawDir};
use rustix::io::Errno;

use super::manifest::{Entry, Held};
use crate::changes::files::{Kind, Stat, Tree};

const MOST_THREADS: usize = 4;
/// Fewer than these are not worth a thread's start.
const FOLDERS_FOR_A_THREAD: usize = 16;

/// Sorted by name. `None` if the folder has too many.
pub type Listing = io::Result<Option<Vec<Entry>>>;

/// A listing for each of `folders`, in their order. Each may have up to `most` entries.
pub fn read_all(tree: &Tree, folders: &[&Path], most: usize) -> Vec<Listing> {
    let listings: Vec<OnceLock<Listing>> = folders.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        let mut buffer = Vec::with_capacity(64 << 10);
        while let at = next.fetch_add(1, Relaxed)
            && let Some(folder) = folders.get(at)
        {
            listings[at].get_or_init(|| read(tree, folder, most, &mut buffer));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads_for(folders.len()) {
            // What a thread that cannot start would have read, this one reads.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    listings.into_iter().filter_map(OnceLock::into_inner).collect()
}

fn threads_for(folders: usize) -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    match (folders / FOLDERS_FOR_A_THREAD).min(MOST_THREADS) {
        0 | 1 => 1,
        wanted => wanted
            .min(*CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, Into::into))),
    }
}

fn read(tree: &Tree, folder: &Path, most: usize, buffer: &mut Vec<u8>) -> Listing {
    let handle = tree.open_folder(folder)?;
    let mut names = RawDir::new(&handle, buffer.spare_capacity_mut());
    let prefix = folder.join("").into_os_string();
    let mut found = Vec::new();
    while let Some(name) = names.next() {
        let name = name?;
        let name = name.file_name();
        if matches!(name.to_bytes(), b"." | b"..") {
            continue;
        }
        if found.len() == most {
            return Ok(None);
        }
        let mut path = OsString::with_capacity(prefix.len() + name.count_bytes());
        path.push(&prefix);
        path.push(OsStr::from_bytes(name.to_bytes()));
        match rustix::fs::statat(&handle, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => found.push(describe(path.into(), stat)),
            Err(Errno::NOENT) => {}
            Err(error) => return Err(error.into()),
        }
    }
    if tree.has_git_elsewhere() && prefix.is_empty() {
        // git's folder takes the place of the file that points to it, even if that is gone.
        let stat = rustix::fs::fstat(tree.open_folder(".git".as_ref())?)?;
        found.retain(|entry| entry.path.as_os_str() != ".git");
        found.push(describe(".git".into(), stat));
    }
    found.sort_unstable_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
    Ok(Some(found))
}

fn describe(path: PathBuf, raw: rustix::fs::Stat) -> Entry {
    let owner = (raw.st_uid, raw.st_gid);
    let mut stat = Stat::from(raw);
    // A folder's times change with each draft that passes through it, and say nothing more.
    if stat.node.kind == Kind::Folder {
        let (names, size, modified, changed) = Default::default();
        stat = Stat { names, size, modified, changed, ..stat };
    }
    Entry { path, stat, owner, held: Held::Unread }
}
