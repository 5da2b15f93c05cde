//! What lies at a protected path, read whole so that it can be compared and put back.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::git::config::MAX_BYTES;
use crate::host::look::{Host, Machine, unless_absent};
use crate::plan::Content;

/// A folder with more is [`Version::Unknown`].
const MOST_ENTRIES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    Absent,
    Link(OsString),
    File {
        bytes: Vec<u8>,
        is_executable: bool,
        mode: WidestMode,
        /// It can be written through another name, past any mount.
        has_hard_links: bool,
    },
    /// All that is no folder in it, at any depth, in the order of their relative paths.
    Folder(Vec<(OsString, Version)>),
    /// Something that is too large, of another kind, or cannot be read.
    Unknown,
}

/// A file that is put back is no more open than this. It makes no difference between two versions,
/// since the umask can narrow it.
#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
pub struct WidestMode(pub u32);

impl PartialEq for WidestMode {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// How much more may be read.
struct Budget {
    entries: usize,
    bytes: u64,
}

impl Version {
    pub fn at(path: &Path) -> Self {
        let mut budget = Budget { entries: MOST_ENTRIES, bytes: MAX_BYTES };
        read(path, &mut budget).unwrap_or(Self::Unknown)
    }

    /// A plain file with this text.
    pub fn of_text(bytes: impl Into<Vec<u8>>) -> Self {
        let mode = WidestMode(0o777);
        Self::File { bytes: bytes.into(), is_executable: false, mode, has_hard_links: false }
    }

    pub fn of_content(content: &Content) -> Self {
        match content {
            Content::Absent => Self::Absent,
            Content::Link(target) => Self::Link(target.into()),
            Content::File(bytes) => Self::of_text(&bytes[..]),
        }
    }

    /// What is read after this has been written anew.
    pub fn copy(&self) -> Self {
        match self {
            Self::File { bytes, is_executable, mode, .. } => Self::File {
                bytes: bytes.clone(),
                is_executable: *is_executable,
                mode: *mode,
                has_hard_links: false,
            },
            Self::Folder(entries) => Self::Folder(
                entries.iter().map(|(name, entry)| (name.clone(), entry.copy())).collect(),
            ),
            _ => self.clone(),
        }
    }

    pub fn text(&self) -> Option<&[u8]> {
        match self {
            Self::File { bytes, .. } => Some(bytes),
            _ => None,
        }
    }

    pub fn has_hard_links(&self) -> bool {
        matches!(self, Self::File { has_hard_links: true, .. })
    }

    /// An editor leaves it like this for a moment while it saves.
    pub fn is_blank(&self) -> bool {
        *self == Self::Absent || self.text().is_some_and(<[u8]>::is_empty)
    }

    pub fn entries(&self) -> &[(OsString, Self)] {
        match self {
            Self::Folder(entries) => entries,
            _ => &[],
        }
    }

    pub fn entry(&self, name: &OsStr) -> &Self {
        let found = self.entries().iter().find(|(other, _)| other == name);
        found.map_or(&Self::Absent, |(_, version)| version)
    }

    /// The folder with these entries in place of its own of the same names.
    pub fn with_entries(&self, entries: Vec<(OsString, Self)>) -> Self {
        let mut all = self.entries().to_vec();
        all.retain(|(name, _)| entries.iter().all(|(other, _)| other != name));
        all.extend(entries.into_iter().filter(|(_, entry)| *entry != Self::Absent));
        all.sort_by(|(one, _), (other, _)| one.cmp(other));
        Self::Folder(all)
    }

    /// Whether somebody may be in the middle of writing what was read as `self`, since `known`.
    pub fn is_unfinished(&self, path: &Path, known: &Self) -> bool {
        match self {
            _ if self == known => false,
            Self::Absent if matches!(known, Self::Folder(_)) => false,
            Self::Folder(entries) => entries
                .iter()
                .any(|(name, entry)| entry.is_unfinished(&path.join(name), known.entry(name))),
            // The writer may have finished since it was read.
            _ => self.is_blank() || has_writer(path) || Self::at(path) != *self,
        }
    }
}

pub fn has_writer(path: &Path) -> bool {
    if !path.symlink_metadata().is_ok_and(|about| about.is_file()) {
        return false;
    }
    // A FIFO that has just taken its place must not hold us here.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    file.is_ok_and(|file| crate::sys::has_writer(file.as_fd()))
}

fn read(path: &Path, budget: &mut Budget) -> io::Result<Version> {
    let Some(about) = unless_absent(path.symlink_metadata())? else { return Ok(Version::Absent) };
    if about.is_symlink() {
        let target = unless_absent(path.read_link())?;
        return Ok(target.map_or(Version::Absent, |target| Version::Link(target.into())));
    }
    if about.is_dir() {
        return read_folder(path, budget);
    }
    // One large file must not keep the rest of its folder from being known.
    if !about.is_file() || about.len() > MAX_BYTES {
        return Ok(Version::Unknown);
    }
    let Some(bytes) = Machine::default().read(path, budget.bytes)? else {
        return Ok(Version::Absent);
    };
    budget.bytes -= bytes.len() as u64;
    let is_executable = about.mode() & 0o111 != 0;
    let mode = WidestMode(about.mode() | 0o600);
    Ok(Version::File { bytes, is_executable, mode, has_hard_links: about.nlink() > 1 })
}

fn read_folder(path: &Path, budget: &mut Budget) -> io::Result<Version> {
    let Some(listing) = unless_absent(path.read_dir())? else { return Ok(Version::Absent) };
    let mut entries = Vec::new();
    for entry in listing {
        let name = entry?.file_name();
        budget.entries = budget.entries.checked_sub(1).ok_or(io::ErrorKind::FileTooLarge)?;
        // Every repository has a dozen of these, which git never runs.
        if path.ends_with(".git/hooks") && name.as_encoded_bytes().ends_with(b".sample") {
            continue;
        }
        match read(&path.join(&name), budget)? {
            Version::Absent => {}
            Version::Folder(below) => {
                for (rest, version) in below {
                    entries.push((Path::new(&name).join(rest).into(), version));
                }
            }
            version => entries.push((name, version)),
        }
    }
    entries.sort_by(|(one, _), (other, _)| one.cmp(other));
    Ok(Version::Folder(entries))
}
