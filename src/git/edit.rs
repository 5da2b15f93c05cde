//! What a command did to its copy of a config, on the way to the user's file or to a stage.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::logins;
use super::merge::{Merged, merge};
use crate::host::look::{Host, Machine, unless_absent};

/// A larger config stays read-only.
pub const MAX_BYTES: u64 = 1 << 20;
const LOCK_TRIES: u32 = 500;
const LOCK_PAUSE: Duration = Duration::from_millis(10);
/// In a stage's extras: a line of JSON for each edit, with this version.
const STAGED_EDITS: &str = "git-config";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Edit {
    /// The user's file.
    pub path: OsString,
    pub base: Vec<u8>,
    pub edited: Vec<u8>,
}

/// git's own lock on a config: the file beside it that takes the next version.
pub struct Lock {
    config: PathBuf,
    /// `None` once it has become the config.
    file: Option<File>,
}

impl Edit {
    /// Merges the allowed part into the user's file.
    pub fn apply(&self) -> Result<Merged> {
        let mut lock = Lock::take(self.path.as_ref())?;
        let current = lock.read()?;
        let merged =
            merge(&self.base, &self.edited, &current).context("git could not read them")?;
        if merged.text != current {
            lock.commit(&merged.text)?;
        }
        Ok(merged)
    }

    /// Holds it in the folder `extras`, for a stage's apply or for the run after a KILL.
    pub fn stage(&self, extras: &Path) -> Result<()> {
        let mut line = serde_json::to_vec(&(VERSION, self))?;
        line.push(b'\n');
        let file = File::options().append(true).create(true).open(extras.join(STAGED_EDITS));
        file.and_then(|mut file| file.write_all(&line)).context("cannot stage them")
    }

    pub fn forget(extras: &Path) -> std::io::Result<()> {
        unless_absent(fs::remove_file(extras.join(STAGED_EDITS))).map(drop)
    }

    /// Those that `extras` holds, the oldest first.
    pub fn staged(extras: &Path) -> Result<Vec<Self>> {
        let text = unless_absent(fs::read(extras.join(STAGED_EDITS)))?.unwrap_or_default();
        let mut edits = Vec::new();
        for line in serde_json::Deserializer::from_slice(&text).into_iter::<(u32, Self)>() {
            let (version, edit) = line.context("cannot read the staged change to git's config")?;
            ensure!(
                version == VERSION,
                "a later sbx staged the change to git's config; use that one"
            );
            edits.push(edit);
        }
        Ok(edits)
    }
}

impl Lock {
    pub fn take(config: &Path) -> Result<Self> {
        for _ in 0..LOCK_TRIES {
            if let Some(lock) = Self::try_take(config)? {
                return Ok(lock);
            }
            std::thread::sleep(LOCK_PAUSE);
        }
        bail!("{}.lock exists; if no git runs, remove it", config.display())
    }

    /// `None` if another process has it.
    pub fn try_take(config: &Path) -> Result<Option<Self>> {
        ensure!(config.canonicalize()? == config, "a symlink now leads to it");
        let path = config.with_added_extension("lock");
        match File::create_new(&path) {
            Ok(file) => Ok(Some(Self { config: config.into(), file: Some(file) })),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot create {}", path.display())),
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        Machine::default().read(&self.config, MAX_BYTES)?.context("it is gone")
    }

    /// Replaces the config, which ends the lock.
    pub fn commit(&mut self, text: &[u8]) -> Result<()> {
        let file = self.file.as_mut().context("its lock has ended")?;
        file.write_all(text)?;
        if logins::holds_any(text)
            && let Ok(config) =
                File::options().write(true).custom_flags(libc::O_NOFOLLOW).open(&self.config)
            && config.metadata()?.nlink() == 1
        {
            // A rename would take the copy's mount away in each sandbox, and show the login there.
            // Until the write is whole, the lock holds the new version.
            file.sync_all()?;
            let lock = self.file.take();
            config.write_all_at(text, 0)?;
            config.set_len(text.len() as u64)?;
            config.sync_all()?;
            drop((config, lock));
            return Ok(fs::remove_file(self.config.with_added_extension("lock"))?);
        }
        file.set_permissions(self.config.metadata()?.permissions())?;
        fs::rename(self.config.with_added_extension("lock"), &self.config)?;
        self.file = None;
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.file.is_some() {
            // git names a lock that has stayed behind, and says how to remove it.
            let _ = fs::remove_file(self.config.with_added_extension("lock"));
        }
    }
}
