//! The little that is read of git's own files. git itself is never run: its settings name programs.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::change::within_git;
use crate::git::config::Config;
use crate::host::{read_bytes, read_text};

pub const LARGEST_INDEX: u64 = 256 << 20;
const LARGEST_CONFIG: u64 = 1 << 20;

pub fn is_index(path: &Path) -> bool {
    path.ends_with("index") && within_git(path) == Some(Path::new("index"))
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
pub fn index_entries(index: &[u8]) -> Option<Vec<u8>> {
    let (entries, is_whole) = entries(index)?;
    let flat = |entry: Entry| [entry.mode, entry.object_and_flags, &entry.path, b"\0"].concat();
    is_whole.then(|| entries.into_iter().flat_map(flat).collect())
}

/// The paths that the repository at `root` tracks, as far as its index can be read.
pub fn tracked(root: &Path) -> Vec<PathBuf> {
    let file = Some(folder(root).join("index")).filter(|file| file.is_file());
    let index = file.and_then(|file| read_bytes(&file, LARGEST_INDEX).ok()).unwrap_or_default();
    let entries = entries(&index).into_iter().flat_map(|(entries, _)| entries);
    entries.map(|entry| OsString::from_vec(entry.path).into()).collect()
}

/// The paths in `index` that are repositories of their own.
pub fn repositories(index: &[u8]) -> Vec<PathBuf> {
    const MODE: [u8; 4] = 0o160_000_u32.to_be_bytes();
    let may_have_any = index.windows(MODE.len()).any(|bytes| bytes == MODE);
    let all = may_have_any.then(|| entries(index)).flatten().into_iter().flat_map(|(all, _)| all);
    all.filter(|entry| entry.mode == MODE).map(|one| OsString::from_vec(one.path).into()).collect()
}

struct Entry<'a> {
    mode: &'a [u8],
    object_and_flags: &'a [u8],
    path: Vec<u8>,
}

/// With whether they are all that the index means. It does not say how long its hashes are.
fn entries(index: &[u8]) -> Option<(Vec<Entry<'_>>, bool)> {
    [20, 32].into_iter().find_map(|hash| entries_with(index, hash))
}

fn entries_with(index: &[u8], hash: usize) -> Option<(Vec<Entry<'_>>, bool)> {
    const MODE: std::ops::Range<usize> = 24..28;
    const OBJECT: usize = 40;
    const EXTENDED: u16 = 0x4000;
    const NAME_LENGTH: usize = 0xfff;

    let [b'D', b'I', b'R', b'C', 0, 0, 0, version @ 2..=4, rest @ ..] = index else { return None };
    let (count, mut rest) = rest.split_first_chunk()?;
    let mut entries: Vec<Entry> = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(OBJECT + hash..)?.first_chunk()?);
        let head = OBJECT + hash + if flags & EXTENDED == 0 { 2 } else { 4 };
        let (mut name, mut path) = (head, Vec::new());
        if *version == 4 {
            // The path starts as the last one does, less so many bytes.
            let digits = 1 + rest.get(head..)?.iter().take(3).position(|byte| byte & 0x80 == 0)?;
            let add = |sum: usize, byte: &u8| (sum << 7) + usize::from(byte & 0x7f) + 1;
            let dropped = rest[head..head + digits].iter().fold(0, add) - 1;
            let last = entries.last().map_or(&[][..], |entry| &entry.path);
            path.extend(&last[..last.len().checked_sub(dropped)?]);
            name += digits;
        }
        let end = name + rest.get(name..)?.iter().position(|&byte| byte == 0)?;
        path.extend(&rest[name..end]);
        if path.is_empty() || path.len() != usize::from(flags) & NAME_LENGTH {
            return None;
        }
        entries.push(Entry { mode: &rest[MODE], object_and_flags: &rest[OBJECT..head], path });
        rest = rest.get(if *version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
    }
    // An extension with a lower-case name changes what the entries mean, and comes first.
    Some((entries, rest.len() == hash || rest.first()?.is_ascii_uppercase()))
}

/// The git folder of the work tree at `root`.
pub fn folder(root: &Path) -> PathBuf {
    let own = root.join(".git");
    let pointer = own.is_file().then(|| read_text(&own, LARGEST_CONFIG).ok()).flatten();
    pointer.and_then(|text| Some(root.join(text.strip_prefix("gitdir:")?.trim()))).unwrap_or(own)
}

/// The folder that all work trees of the repository share.
pub fn common_folder(root: &Path) -> PathBuf {
    let own = folder(root);
    let common = Some(own.join("commondir")).filter(|file| file.is_file());
    common.and_then(|file| Some(own.join(read_text(&file, 4096).ok()?.trim()))).unwrap_or(own)
}

/// The last value of a key in the repository's own config.
pub fn setting(root: &Path, section: &str, name: &str) -> Option<String> {
    let file = Some(common_folder(root).join("config")).filter(|file| file.is_file())?;
    let config = Config::parse(&read_bytes(&file, LARGEST_CONFIG).ok()?);
    config.values(section, name).last().map(|value| String::from_utf8_lossy(value).into())
}

pub fn uses_sha256(root: &Path) -> bool {
    setting(root, "extensions", "objectformat").is_some_and(|format| format == "sha256")
}
