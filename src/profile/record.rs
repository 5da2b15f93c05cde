//! The copy of a workspace's profile that is kept while a command could write the real one.
//!
//! It lies in `STATE/recorded/KEY`. Each run that can write the profile holds a shared lock on
//! that folder. The last one removes it, unless the profile is no longer as narrow as the copy. So
//! a record that nobody holds was left by a run that was killed, or that changed the profile.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::files::{self, digest};
use crate::host::{Dirs, Place, create_private};

const VERSION: u32 = 1;
const FILE: &str = "profile.json";
/// The kernel's own limit.
const MAX_LINKS: usize = 40;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The file that was discovered. `None` if the workspace had no profile.
    pub top: Option<PathBuf>,
    /// That file and those that it extends, by their paths in the workspace.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

/// One file of a record.
pub struct RecordedFile {
    pub workspace: PathBuf,
    /// Absolute.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// The lock on a workspace's record. While it lives, no other process removes the record.
pub struct Lock {
    folder: PathBuf,
    pub file: File,
}

impl Record {
    pub fn new(top: Option<PathBuf>, files: BTreeMap<PathBuf, Vec<u8>>) -> Self {
        Self { version: VERSION, top, files }
    }

    pub fn read(workspace: &Path, dirs: &Dirs) -> Result<Option<Self>> {
        let Some(state) = &dirs.state else { return Ok(None) };
        let path = folder(state, workspace).join(FILE);
        let read = || {
            let bytes = match fs::read(&path) {
                Err(error) if cannot_exist(&path, &error) => return Ok(None),
                bytes => bytes?,
            };
            let record: Self = serde_json::from_slice(&bytes)?;
            ensure!(record.version == VERSION, "a later sbx wrote it");
            Ok(Some(record))
        };
        read().with_context(|| {
            format!(
                "cannot read {}, which says whether a command changed the profile of {}; mend \
                 that, or read the profile and run `sbx profile trust` there",
                path.display(),
                workspace.display()
            )
        })
    }

    /// Whether the workspace holds these very bytes, in plain files.
    pub fn is_as_on_disk(&self, place: &Place) -> bool {
        let is_same = |(path, bytes): (&PathBuf, &Vec<u8>)| {
            let path = place.base().join(path);
            files::link_within(&path, place.base()).is_none()
                && files::read(&path).is_ok_and(|now| now == *bytes)
        };
        let top = self.top.as_ref().map(|top| place.base().join(top));
        files::discover(place).is_ok_and(|found| found == top) && self.files.iter().all(is_same)
    }
}

/// Under Landlock a command can lock any folder of the user's, so only another user's locked
/// folder proves that no record was written.
fn cannot_exist(path: &Path, error: &io::Error) -> bool {
    #[cfg(unix)]
    if error.kind() == ErrorKind::PermissionDenied {
        let reached = path.ancestors().find_map(|above| above.metadata().ok());
        let owner = reached.map(|about| std::os::unix::fs::MetadataExt::uid(&about));
        return owner.is_some_and(|owner| owner != rustix::process::geteuid().as_raw());
    }
    #[cfg(not(unix))]
    let _ = path;
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The recorded file that the absolute `path` leads to, in any workspace. A link that has taken
/// the place of a recorded file, or of a folder above one, is not followed.
pub fn find(path: &Path, dirs: &Dirs) -> Result<Option<RecordedFile>> {
    let mut known: Vec<RecordedFile> = Vec::new();
    let mut real = PathBuf::new();
    let mut rest = path.to_owned();
    let mut links = 0;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { break };
        let mut next = parts.as_path().to_owned();
        if part == Component::ParentDir {
            real.pop();
        } else if part != Component::CurDir {
            real.push(part);
        }
        if !known.iter().any(|file| file.path.starts_with(&real))
            && let Ok(target) = real.read_link()
        {
            links += 1;
            if links > MAX_LINKS {
                bail!("{} leads through too many symbolic links", path.display());
            }
            real.pop();
            next = target.join(next);
        } else if !next.as_os_str().is_empty()
            && let Some(record) = Record::read(&real, dirs)?
        {
            for (inside, bytes) in record.files {
                known.push(RecordedFile {
                    workspace: real.clone(),
                    path: real.join(inside),
                    bytes,
                });
            }
        }
        rest = next;
    }
    Ok(known.into_iter().find(|file| file.path == real))
}

impl Lock {
    /// Holds the record, along with any other run in the workspace.
    pub fn share(workspace: &Path, dirs: &Dirs) -> Result<Self> {
        let folder = folder(dirs.state.as_ref().context("there is no state folder")?, workspace);
        let lock = || loop {
            create_private(&folder)?;
            let file = match File::open(&folder) {
                // The last run has just removed it.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                file => file?,
            };
            file.lock_shared()?;
            if is_linked(&file)? {
                return io::Result::Ok(file);
            }
        };
        let file = lock().with_context(|| format!("cannot lock {}", folder.display()))?;
        Ok(Self { folder, file })
    }

    pub fn write(&self, record: &Record) -> Result<()> {
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&serde_json::to_vec(record)?)?;
            draft.persist(self.folder.join(FILE))?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write in {}", self.folder.display()))
    }

    /// Gives up the share. True if nobody else has one, and none can then be taken meanwhile.
    pub fn become_the_last(&self) -> io::Result<bool> {
        self.file.unlock()?;
        match self.file.try_lock() {
            Ok(()) => is_linked(&self.file),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Only for [the last](Self::become_the_last).
    pub fn remove(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.folder)
    }
}

fn is_linked(folder: &File) -> io::Result<bool> {
    #[cfg(unix)]
    return Ok(std::os::unix::fs::MetadataExt::nlink(&folder.metadata()?) > 0);
    #[cfg(not(unix))]
    folder.metadata().map(|_| true)
}

fn folder(state: &Path, workspace: &Path) -> PathBuf {
    state.join("recorded").join(digest([workspace.as_os_str().as_encoded_bytes()]))
}
