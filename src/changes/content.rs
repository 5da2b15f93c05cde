//! Whether a file still holds what it held.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::path::Path;

use base64::Engine;
use rustix::fs::SeekFrom;
use sha2::{Digest, Sha256};

use super::change::{Change, Kind, Node};
use super::git;
use super::tree::{Stat, Tree};

/// A larger file is hashed block by block, without its holes.
const LARGEST_READ_WHOLE: u64 = 4 << 20;
const BLOCK: u64 = 64 << 10;

/// Identifies what `path` holds: by a hash, or by its inode and times if it cannot be read.
pub fn fingerprint(tree: &Tree, path: &Path, stat: &Stat) -> io::Result<String> {
    match digest(tree, path, stat, git::is_index(path), || tree.read(path)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(stamp(stat)),
        result => result,
    }
}

/// What a path is expected to hold.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    /// In the workspace. The file may lie under another name for now.
    pub path: &'a Path,
    pub node: Option<Node>,
    pub fingerprint: Option<&'a str>,
}

impl Change {
    pub fn old_version(&self) -> Version<'_> {
        Version { path: &self.path, node: self.before, fingerprint: self.fingerprint.as_deref() }
    }

    pub fn new_version(&self) -> Version<'_> {
        Version { path: &self.path, node: self.after, fingerprint: self.digest.as_deref() }
    }
}

impl Version<'_> {
    pub fn is_at(&self, tree: &Tree, path: &Path) -> io::Result<bool> {
        self.matches(tree, path, tree.stat(path)?.as_ref())
    }

    pub fn matches(&self, tree: &Tree, path: &Path, found: Option<&Stat>) -> io::Result<bool> {
        let Some(stat) = found else { return Ok(self.node.is_none()) };
        match self.fingerprint.filter(|_| self.node == Some(stat.node)) {
            None => Ok(false),
            Some(expected) if is_stamp(expected) => Ok(expected == stamp(stat)),
            Some(expected) => match self.fingerprint_of(tree, path, stat) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
                found => Ok(found? == expected),
            },
        }
    }

    /// The fingerprint that the file at `path` would have in this one's place.
    pub fn fingerprint_of(&self, tree: &Tree, path: &Path, stat: &Stat) -> io::Result<String> {
        let of =
            |is_index| digest(tree, path, stat, is_index, || tree.read_locked(path, stat.node));
        let is_index = git::is_index(self.path);
        let found = of(is_index)?;
        if is_index && self.fingerprint != Some(&found) {
            // sbx 0.2.0 knew the index of a linked work tree by its bytes.
            let of_bytes = of(false)?;
            if self.fingerprint == Some(&of_bytes) {
                return Ok(of_bytes);
            }
        }
        Ok(found)
    }
}

fn digest(
    tree: &Tree,
    path: &Path,
    stat: &Stat,
    is_index: bool,
    open: impl FnOnce() -> io::Result<File>,
) -> io::Result<String> {
    let largest = if is_index { crate::git::index::MAX_BYTES } else { LARGEST_READ_WHOLE };
    let hash = match stat.node.kind {
        Kind::Link => Sha256::digest(tree.link_target(path)?),
        Kind::File if stat.size > largest => hash_blocks(open()?, stat.size)?.finalize(),
        Kind::File => {
            // One byte more than the size, so that a file that has grown since differs.
            let mut bytes = Vec::with_capacity(stat.size as usize + 1);
            open()?.take(stat.size + 1).read_to_end(&mut bytes)?;
            Sha256::digest(is_index.then(|| git::index_entries(&bytes)).flatten().unwrap_or(bytes))
        }
        Kind::Folder | Kind::Pipe | Kind::Special => return Ok(String::new()),
    };
    Ok(base64::engine::general_purpose::STANDARD_NO_PAD.encode(hash))
}

/// Blocks of zeros are left out, so a hole costs nothing and hashes as the zeros that it reads as.
fn hash_blocks(mut file: File, size: u64) -> io::Result<Sha256> {
    let mut hash = Sha256::new_with_prefix(size.to_le_bytes());
    let (mut block, mut offset) = (Vec::with_capacity(BLOCK as usize), 0);
    while offset <= size {
        offset = match rustix::fs::seek(&file, SeekFrom::Data(offset)) {
            Ok(data) => data - data % BLOCK,
            Err(rustix::io::Errno::NXIO) => break,
            Err(_) => offset,
        };
        file.seek(io::SeekFrom::Start(offset))?;
        block.clear();
        (&file).take(BLOCK).read_to_end(&mut block)?;
        if block.iter().any(|&byte| byte != 0) {
            hash.update(offset.to_le_bytes());
            hash.update(&block);
        }
        offset += BLOCK;
    }
    Ok(hash)
}

pub fn read(tree: &Tree, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    tree.read(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn stamp(Stat { inode, size, modified: (seconds, nanoseconds), .. }: &Stat) -> String {
    // Not the ctime, which a rename changes.
    format!("{inode} {size} {seconds}.{nanoseconds}")
}

/// Format 1 knew each file over 4 MiB this way too.
pub fn is_stamp(fingerprint: &str) -> bool {
    fingerprint.contains(' ')
}
