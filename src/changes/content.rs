//! Whether a file still holds what it held, and whether two files hold the same.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use base64::Engine;
use sha2::{Digest, Sha256};

use super::change::{Kind, within_git};
use super::tree::{Tree, node};

/// A larger file is known by its inode and times, so deleting a build folder stays quick.
const LARGEST_HASHED: u64 = 4 << 20;
const LARGEST_INDEX: u64 = 256 << 20;

pub fn fingerprint(tree: &Tree, path: &Path, metadata: &Metadata) -> io::Result<String> {
    let largest = if is_git_index(path) { LARGEST_INDEX } else { LARGEST_HASHED };
    let bytes = match node(metadata).kind {
        Kind::Link => tree.link_target(path)?,
        Kind::File if metadata.len() > largest => return Ok(stamp(metadata)),
        Kind::File => match read(tree, path, largest) {
            Ok(bytes) if is_git_index(path) => index_entries(&bytes).unwrap_or(bytes),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Ok(stamp(metadata));
            }
            result => result?,
        },
        Kind::Folder | Kind::Pipe | Kind::Special => return Ok(String::new()),
    };
    Ok(base64::engine::general_purpose::STANDARD_NO_PAD.encode(Sha256::digest(bytes)))
}

pub fn read(tree: &Tree, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    tree.read(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn stamp(file: &Metadata) -> String {
    // Not the ctime: removing one of a file's names changes it under the others.
    format!("{} {} {}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

/// For a `path` of the same `kind` in both trees. What cannot be read counts as different.
pub fn is_same(trees: [&Tree; 2], path: &Path, kind: Kind) -> bool {
    let compare = || -> io::Result<bool> {
        let [one, other] = trees;
        Ok(match kind {
            Kind::Link => one.link_target(path)? == other.link_target(path)?,
            Kind::File if is_git_index(path) => {
                let of = |tree: &Tree| fingerprint(tree, path, &tree.read(path)?.metadata()?);
                of(one)? == of(other)?
            }
            Kind::File => has_same_bytes(one.read(path)?, other.read(path)?)?,
            Kind::Folder | Kind::Pipe | Kind::Special => true,
        })
    };
    compare().unwrap_or(false)
}

fn has_same_bytes(one: File, other: File) -> io::Result<bool> {
    if one.metadata()?.len() != other.metadata()?.len() {
        return Ok(false);
    }
    let [mut one, mut other] = [one, other].map(|file| BufReader::with_capacity(1 << 16, file));
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}

fn is_git_index(path: &Path) -> bool {
    within_git(path) == Some(Path::new("index"))
}

/// What a git index of version 2 or 3 stages, without the times and inodes that it caches.
///
/// A mere `git status` rewrites those, which is neither a change to review nor an edit to protect.
pub fn index_entries(index: &[u8]) -> Option<Vec<u8>> {
    const MODE: std::ops::Range<usize> = 24..28;
    const OBJECT: usize = 40;
    const FLAGS: usize = 60;
    const EXTENDED: u16 = 0x4000;
    const NAME_LENGTH: u16 = 0xfff;
    const CHECKSUM: usize = 20;

    let [b'D', b'I', b'R', b'C', 0, 0, 0, 2 | 3, rest @ ..] = index else { return None };
    let (count, mut rest) = rest.split_first_chunk()?;
    let mut entries = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(FLAGS..)?.first_chunk()?);
        let name = FLAGS + if flags & EXTENDED == 0 { 2 } else { 4 };
        let length = rest.get(name..)?.iter().position(|&byte| byte == 0)?;
        if length == 0 || length != usize::from(flags & NAME_LENGTH) {
            return None;
        }
        entries.extend([&rest[MODE], &rest[OBJECT..=name + length]].concat());
        rest = rest.get((name + length + 1).next_multiple_of(8)..)?;
    }
    // An extension with a lower-case name changes what the entries mean, and comes first.
    (rest.len() == CHECKSUM || rest.first()?.is_ascii_uppercase()).then_some(entries)
}
