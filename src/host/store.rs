//! Where private folders lie, and who is using them.
//!
//! | Lasts for | Is | Lies in |
//! |---|---|---|
//! | a run | its private home, and the originals of what it moves there | `STATE/running` |
//! | a while after the run | its leftovers | `STATE/leftovers` |
//! | a name | a home that `--home` names | `STATE/homes` |
//! | a repository | its cache | `CACHE` |
//! | a week | a workspace's checkpoints | `STATE/checkpoints` |
//!
//! Whoever uses a folder holds a shared lock for it, and whoever removes one holds that lock alone.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::look::unless_absent;
use super::{Dirs, create_private, remove_tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Run,
    AfterRun,
    Name,
    Repository,
    Checkpoints,
}

/// The private folders of one lifetime.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    lifetime: Lifetime,
}

/// A hold on one folder. While it lives, no other process removes that folder.
#[derive(Debug)]
pub struct Lease {
    pub folder: PathBuf,
    /// No command can reach it. It holds a cache's size, and a run's record.
    pub lock: File,
}

const TRIES: usize = 100;

/// What a command sees of a folder that has a record beside its files.
pub const FILES: &str = "files";
pub const RUN_RECORD: &str = "open.json";

/// How the name of a folder says which workspace it belongs to.
pub fn workspace_key(workspace: &Path) -> String {
    let digest = Sha256::digest(workspace.as_os_str().as_bytes());
    digest[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Store {
    pub fn of(dirs: &Dirs, lifetime: Lifetime) -> Result<Self> {
        let root = match lifetime {
            Lifetime::Run => dirs.state.as_ref().map(|state| state.join("running")),
            Lifetime::AfterRun => dirs.state.as_ref().map(|state| state.join("leftovers")),
            Lifetime::Name => dirs.state.as_ref().map(|state| state.join("homes")),
            Lifetime::Checkpoints => dirs.state.as_ref().map(|state| state.join("checkpoints")),
            Lifetime::Repository => dirs.cache.clone(),
        };
        let root = root.context("there is no state folder; set HOME or XDG_STATE_HOME")?;
        Ok(Self { root, lifetime })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn folders(&self) -> Result<Vec<PathBuf>> {
        let list = || -> io::Result<_> {
            let mut folders = Vec::new();
            for entry in unless_absent(self.root.read_dir())?.into_iter().flatten() {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    folders.push(entry.path());
                }
            }
            Ok(folders)
        };
        list().with_context(|| format!("cannot read {}", self.root.display()))
    }

    /// Holds `folder`, along with any other run that uses it.
    pub fn share(&self, folder: &Path) -> io::Result<Lease> {
        for _ in 0..TRIES {
            let made = if self.lifetime == Lifetime::Repository { &self.root } else { folder };
            create_private(made)?;
            let Some(lease) = unless_absent(self.open(folder, true))? else { continue };
            lease.lock.lock_shared()?;
            // Otherwise it was removed while we waited.
            if lease.lock.metadata()?.nlink() > 0 {
                return Ok(lease);
            }
        }
        Err(io::Error::other("it keeps being removed"))
    }

    /// Holds `folder` alone. `None` if another process uses it.
    pub fn take(&self, folder: &Path) -> io::Result<Option<Lease>> {
        // A run's folder with no record is being made or removed.
        let lease = self.open(folder, self.lifetime != Lifetime::Run)?;
        match lease.lock.try_lock() {
            Ok(()) if lease.lock.metadata()?.nlink() == 0 => Err(io::ErrorKind::NotFound.into()),
            Ok(()) => Ok(Some(lease)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// False if another process uses it.
    pub fn remove(&self, folder: &Path) -> io::Result<bool> {
        // Another process may have removed it first.
        let Some(taken) = unless_absent(self.take(folder))? else { return Ok(true) };
        let Some(_lease) = taken else { return Ok(false) };
        if self.lifetime != Lifetime::Repository {
            // The record goes last, so a removal that is cut short can be seen and done again.
            unless_absent(remove_tree(&folder.join(FILES)))?;
        }
        unless_absent(remove_tree(folder))?;
        Ok(true)
    }

    fn open(&self, folder: &Path, may_create: bool) -> io::Result<Lease> {
        let file = |path| {
            File::options().read(true).write(true).create(may_create).truncate(false).open(path)
        };
        let lock = match self.lifetime {
            // A command sees the whole of a cache, and could lock the folder itself.
            Lifetime::Repository => file(folder.with_extension("size"))?,
            // The sandbox's init holds it too, and must have no way to the folder.
            Lifetime::Run => file(folder.join(RUN_RECORD))?,
            Lifetime::AfterRun | Lifetime::Name | Lifetime::Checkpoints => File::open(folder)?,
        };
        Ok(Lease { folder: folder.into(), lock })
    }
}

/// The bytes on disk, of what can be seen.
pub fn size_of(root: &Path) -> u64 {
    let mut size = 0;
    let mut waiting = vec![root.to_owned()];
    while let Some(folder) = waiting.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(about) = entry.metadata() else { continue };
            size += about.blocks() * 512;
            if about.is_dir() {
                waiting.push(entry.path());
            }
        }
    }
    size
}
