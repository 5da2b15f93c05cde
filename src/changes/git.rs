//! The little that is read of git's own files. git itself is never run: its settings name programs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::change::within_git;
use crate::git::config::Config;
use crate::git::{index, pointer};
use crate::host::read_bytes;

const LARGEST_CONFIG: u64 = 1 << 20;

pub fn is_index(path: &Path) -> bool {
    let is_a_work_trees = |inside: &Path| match inside.strip_prefix("worktrees") {
        Ok(rest) => rest.iter().count() == 2,
        Err(_) => inside == Path::new("index"),
    };
    path.ends_with("index") && within_git(path).is_some_and(is_a_work_trees)
}

/// The git folder that `path` is an object, a pack or a file of git-lfs in, or a folder for those.
pub fn owner_of_object(path: &Path) -> Option<&Path> {
    let inside = within_git(path)?;
    let name = path.file_name()?.as_encoded_bytes();
    // A branch may have any name, and the last two are lists of objects.
    if inside.iter().any(|name| name == "refs" || name == "info")
        || name.starts_with(b"multi-pack-index")
    {
        return None;
    }
    let mut folders = path.ancestors().take(inside.iter().count());
    let holder = folders.find(|folder| folder.ends_with("objects"));
    match holder.and_then(Path::parent).unwrap_or(path) {
        lfs if lfs.ends_with("lfs") => lfs.parent(),
        folder => holder.and(Some(folder)),
    }
}

/// What an index stages, without the times and inodes that it caches.
///
/// A mere `git status` rewrites those, which is neither a change to review nor an edit to protect.
pub fn index_entries(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut staged = Vec::new();
    let is_whole = index::read(bytes, |entry| {
        staged.extend(
            [&entry.mode.to_be_bytes(), entry.object, entry.flags, entry.path, b"\0"].concat(),
        );
    })?;
    is_whole.then_some(staged)
}

/// The paths that the repository at `root` tracks, as far as its index can be read.
pub fn tracked(root: &Path) -> Vec<PathBuf> {
    let bytes = read_file(&folder(root).join("index"), index::MAX_BYTES).unwrap_or_default();
    let mut paths = Vec::new();
    index::read(&bytes, |entry| paths.push(OsStr::from_bytes(entry.path).into()));
    paths
}

/// The paths in an index that are repositories of their own.
pub fn repositories(bytes: &[u8]) -> Vec<PathBuf> {
    const MODE: u32 = 0o160_000;
    let mut paths = Vec::new();
    index::read(bytes, |entry| {
        if entry.mode == MODE {
            paths.push(OsStr::from_bytes(entry.path).into());
        }
    });
    paths
}

/// The git folder of the work tree at `root`.
pub fn folder(root: &Path) -> PathBuf {
    let own = root.join(".git");
    let text = read_file(&own, LARGEST_CONFIG).unwrap_or_default();
    pointer::gitdir(&text).map_or(own, |named| root.join(named))
}

/// The folder that all work trees of the repository share.
pub fn common_folder(root: &Path) -> PathBuf {
    let own = folder(root);
    match read_file(&own.join("commondir"), LARGEST_CONFIG) {
        Some(text) => own.join(pointer::path(&text)),
        None => own,
    }
}

/// Reads only a regular file, since a pipe that a command left there would block.
fn read_file(file: &Path, limit: u64) -> Option<Vec<u8>> {
    if file.is_file() { read_bytes(file, limit).ok() } else { None }
}

/// The last value of a key in the repository's own config.
pub fn setting(root: &Path, section: &str, name: &str) -> Option<String> {
    let config = Config::parse(&read_file(&common_folder(root).join("config"), LARGEST_CONFIG)?);
    config.values(section, name).last().map(|value| String::from_utf8_lossy(value).into())
}

pub fn uses_sha256(root: &Path) -> bool {
    setting(root, "extensions", "objectformat").is_some_and(|format| format == "sha256")
}
