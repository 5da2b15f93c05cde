//! What a checkpoint knows of each path, and how that list is stored. Pure.
//!
//! The list is cut into chunks at places that depend only on the paths, and each chunk is stored
//! like a file's content. So a checkpoint stores only the chunks in which something has changed.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::changes::files::{Kind, Node, Stat};

/// The SHA-256 of some content.
pub type Digest = [u8; 32];

/// About so many entries make a chunk.
const CHUNK_ENTRIES: u32 = 256;

// A position in these two lists is part of the stored format.
const KINDS: [Kind; 5] = [Kind::File, Kind::Folder, Kind::Link, Kind::Pipe, Kind::Special];
const WITHOUT_CONTENT: [Held; 11] = [
    Held::Folder,
    Held::PartOfFolder,
    Held::Unread,
    Held::LeftOut(Why::Ignored),
    Held::LeftOut(Why::Hidden),
    Held::LeftOut(Why::OtherWorkTree),
    Held::LeftOut(Why::Transient),
    Held::LeftOut(Why::Unreadable),
    Held::LeftOut(Why::NoRoom),
    Held::LeftOut(Why::TooLargeWithoutGit),
    Held::LeftOut(Why::TooManyPaths),
];
const WITH_CONTENT: u8 = u8::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// From the workspace.
    pub path: PathBuf,
    pub stat: Stat,
    /// The user and the group.
    pub owner: (u32, u32),
    pub held: Held,
}

/// How much of a path a checkpoint holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    /// A file's bytes, or a link's target.
    Content(Digest),
    /// A folder, with an entry for each name in it.
    Folder,
    /// An ignored folder, with entries only for what git tracks in it.
    PartOfFolder,
    /// A file or a link that is covered, and has yet to be read.
    Unread,
    /// With all that lies below it.
    LeftOut(Why),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    Ignored,
    Hidden,
    OtherWorkTree,
    /// A socket, a pipe, a device, or a lock or a draft of git's.
    Transient,
    /// A mount point counts as that.
    Unreadable,
    NoRoom,
    TooLargeWithoutGit,
    TooManyPaths,
}

/// The paths that a checkpoint does not cover. A folder's ends with a slash.
pub type LeftOut = BTreeMap<Why, Vec<PathBuf>>;

impl Why {
    /// Whether a user who knows what checkpoints are for would expect such a path to be covered.
    pub fn is_surprising(self) -> bool {
        self >= Self::Unreadable
    }
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.stat.node.kind == Kind::Folder
    }

    pub fn is_left_out(&self) -> bool {
        matches!(self.held, Held::LeftOut(_))
    }

    /// Whether both have the same kind, mode and content, as far as that is known.
    pub fn is_like(&self, other: &Self) -> bool {
        self.stat.node == other.stat.node
            && match (self.held, other.held) {
                (Held::Content(ours), Held::Content(theirs)) => ours == theirs,
                _ => self.is_folder() || self.stat == other.stat,
            }
    }

    fn ends_a_chunk(&self) -> bool {
        // This is FNV-1a, which stays the same from one release to the next.
        let mut hash: u32 = 0x811c_9dc5;
        for byte in self.path.as_os_str().as_bytes() {
            hash = (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
        }
        (hash >> 8).is_multiple_of(CHUNK_ENTRIES)
    }

    fn write(&self, out: &mut Vec<u8>) {
        let Stat { node, inode, names, size, modified, changed } = self.stat;
        let path = self.path.as_os_str().as_bytes();
        for number in [path.len() as u32, node.mode, self.owner.0, self.owner.1] {
            out.extend(number.to_le_bytes());
        }
        for number in [inode, names, size] {
            out.extend(number.to_le_bytes());
        }
        for number in [modified.0, modified.1, changed.0, changed.1] {
            out.extend(number.to_le_bytes());
        }
        out.push(KINDS.iter().position(|kind| *kind == node.kind).unwrap_or_default() as u8);
        let code = WITHOUT_CONTENT.iter().position(|held| *held == self.held);
        out.push(code.map_or(WITH_CONTENT, |code| code as u8));
        if let Held::Content(digest) = &self.held {
            out.extend(digest);
        }
        out.extend(path);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let length = u32::from_le_bytes(next(bytes)?);
        let mode = u32::from_le_bytes(next(bytes)?);
        let owner = (u32::from_le_bytes(next(bytes)?), u32::from_le_bytes(next(bytes)?));
        let inode = u64::from_le_bytes(next(bytes)?);
        let names = u64::from_le_bytes(next(bytes)?);
        let size = u64::from_le_bytes(next(bytes)?);
        let modified = (i64::from_le_bytes(next(bytes)?), i64::from_le_bytes(next(bytes)?));
        let changed = (i64::from_le_bytes(next(bytes)?), i64::from_le_bytes(next(bytes)?));
        let [kind, code] = next(bytes)?;
        let node = Node { kind: *KINDS.get(usize::from(kind))?, mode };
        let held = match code {
            WITH_CONTENT => Held::Content(next(bytes)?),
            _ => *WITHOUT_CONTENT.get(usize::from(code))?,
        };
        let path = Path::new(OsStr::from_bytes(bytes.split_off(..length as usize)?));
        let stat = Stat { node, inode, names, size, modified, changed };
        Some(Self { path: path.into(), stat, owner, held })
    }
}

fn next<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

pub fn chunks(entries: &[Entry]) -> impl Iterator<Item = Vec<u8>> {
    entries.split_inclusive(Entry::ends_a_chunk).map(|entries| {
        let mut bytes = Vec::new();
        for entry in entries {
            entry.write(&mut bytes);
        }
        bytes
    })
}

/// `None` if it is damaged.
pub fn read_chunk(mut bytes: &[u8], entries: &mut Vec<Entry>) -> Option<()> {
    while !bytes.is_empty() {
        entries.push(Entry::read(&mut bytes)?);
    }
    Some(())
}

pub fn left_out<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> LeftOut {
    let mut all = LeftOut::new();
    for entry in entries {
        let why = match entry.held {
            Held::LeftOut(Why::Transient) => continue,
            Held::LeftOut(why) => why,
            Held::PartOfFolder => Why::Ignored,
            _ => continue,
        };
        let path = if entry.is_folder() { entry.path.join("") } else { entry.path.clone() };
        all.entry(why).or_default().push(path);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(number: usize, held: Held) -> Entry {
        let node = Node { kind: KINDS[number % KINDS.len()], mode: 0o2750 };
        let stat = Stat { node, inode: 1, names: 2, size: 3, modified: (-4, 5), changed: (6, 7) };
        let path = OsStr::from_bytes(&[b"\xff/", number.to_string().as_bytes()].concat()).into();
        Entry { path, stat, owner: (8, 9), held }
    }

    #[test]
    fn what_is_written_reads_back_and_no_cut_makes_it_panic() {
        let kinds = WITHOUT_CONTENT.into_iter().chain([Held::Content([7; 32])]);
        let entries: Vec<_> = kinds.enumerate().map(|(at, held)| entry(at, held)).collect();
        let bytes = chunks(&entries).collect::<Vec<_>>().concat();
        let mut read = Vec::new();
        read_chunk(&bytes, &mut read).unwrap();
        assert_eq!(read, entries);
        assert_eq!(read_chunk(&bytes[..bytes.len() - 1], &mut read), None);
        for end in 0..bytes.len() {
            read_chunk(&bytes[..end], &mut Vec::new());
        }
    }

    #[test]
    fn one_path_less_changes_at_most_one_chunk() {
        let mut entries: Vec<_> = (0..5000).map(|at| entry(at, Held::Folder)).collect();
        let before: Vec<_> = chunks(&entries).collect();
        entries.remove(100);
        assert!(before.len() > 5);
        assert_eq!(chunks(&entries).filter(|chunk| !before.contains(chunk)).count(), 1);
    }
}
