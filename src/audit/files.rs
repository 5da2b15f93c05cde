//! The files of the log, and the lock that orders its writers.
//!
//! Records go to `audit.jsonl`. When it is full it becomes `audit.N.jsonl`, where N is the number
//! of its last record.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::host::{Dirs, create_private};

/// A holder that was stopped must not hang every other run.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Log {
    pub(super) folder: PathBuf,
}

impl Log {
    pub fn new(dirs: &Dirs) -> Result<Self> {
        let folder = dirs.state.clone();
        Ok(Self { folder: folder.context("there is no state folder; set HOME or XDG_STATE_HOME")? })
    }

    pub fn current(&self) -> PathBuf {
        self.folder.join("audit.jsonl")
    }

    pub(super) fn rotated(&self, last: u64) -> PathBuf {
        self.folder.join(format!("audit.{last:012}.jsonl"))
    }

    /// Oldest first.
    pub(super) fn rotated_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in if_found(self.folder.read_dir())?.into_iter().flatten() {
            let name = entry?.file_name();
            let number = name.to_str().and_then(|name| {
                name.strip_prefix("audit.")?.strip_suffix(".jsonl")?.parse::<u64>().ok()
            });
            files.extend(number.map(|number| (number, self.folder.join(name))));
        }
        files.sort_unstable();
        Ok(files.into_iter().map(|(_, path)| path).collect())
    }

    pub(super) fn lock(&self) -> io::Result<Lock> {
        let path = self.folder.join("audit.lock");
        let file = match if_found(open_private(&path))? {
            Some(file) => file,
            None => create_private(&self.folder).and_then(|()| open_private(&path))?,
        };
        Lock::take(file, File::try_lock)
    }

    /// Keeps writers out for a moment. A log that was copied without its lock has none.
    pub(super) fn lock_shared(&self) -> io::Result<Option<Lock>> {
        let file = if_found(File::open(self.folder.join("audit.lock")))?;
        file.map(|file| Lock::take(file, File::try_lock_shared)).transpose()
    }

    /// Held while files are removed, and shared by those who need them all to stay.
    pub(super) fn prune_lock(&self) -> PathBuf {
        self.folder.join("audit.prune.lock")
    }
}

pub struct Lock(File);

impl Lock {
    pub fn take(file: File, attempt: fn(&File) -> Result<(), TryLockError>) -> io::Result<Self> {
        let (mut pause, mut since) = (Duration::from_micros(50), None);
        loop {
            match attempt(&file) {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {}
            }
            if since.get_or_insert_with(Instant::now).elapsed() > LOCK_PATIENCE {
                return Err(io::Error::other("another sbx holds its lock; resume or end that one"));
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(5));
        }
    }
}

impl Drop for Lock {
    /// Closing is not enough, since another thread's fork may hold a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Opens `path` to read and append, and makes it for its owner only if it is missing.
pub fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
