//! Stages as the state folder keeps them: `stages/ID/{stage.json,changes.json,upper/}`.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Summary;
use super::change::{Changes, any_path};
use crate::host::{Dirs, create_private};

/// Of both files.
const VERSION: u32 = 1;
const ID_LENGTH: usize = 8;
const STAGES: &str = "stages";
const HEADER: &str = "stage.json";
const CHANGES: &str = "changes.json";

#[derive(Serialize, Deserialize)]
pub struct Header {
    version: u32,
    #[serde(with = "any_path")]
    pub workspace: PathBuf,
    pub command: String,
    pub started: SystemTime,
}

pub struct Stored {
    pub id: String,
    folder: PathBuf,
}

impl Stored {
    /// Makes a stage, and returns it with its lock.
    pub(super) fn create(dirs: &Dirs, workspace: &Path, command: &str) -> Result<(Self, File)> {
        let stages = dirs.ensure_state()?.canonicalize()?.join(STAGES);
        ensure!(
            !stages.starts_with(workspace),
            "cannot stage: the state folder lies in the workspace; set XDG_STATE_HOME to one outside it"
        );
        let failed = || format!("cannot create a stage in {}", stages.display());
        create_private(&stages).with_context(failed)?;
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        let id = format!("{random:016x}")[..ID_LENGTH].to_owned();
        let stored = Self { folder: stages.join(&id), id };
        fs::create_dir(&stored.folder).with_context(failed)?;
        let lock = stored.lock()?;
        let (workspace, command) = (workspace.into(), command.into());
        stored.write(
            HEADER,
            &Header { version: VERSION, workspace, command, started: SystemTime::now() },
        )?;
        Ok((stored, lock))
    }

    pub fn all(dirs: &Dirs) -> Result<Vec<Self>> {
        let Some(state) = &dirs.state else { return Ok(Vec::new()) };
        let list = || -> io::Result<Vec<Self>> {
            let mut all = Vec::new();
            for entry in fs::read_dir(state.join(STAGES).canonicalize()?)? {
                let entry = entry?;
                let id = entry.file_name().into_string().ok().filter(|name| Self::is_id(name));
                all.extend(id.map(|id| Self { id, folder: entry.path() }));
            }
            Ok(all)
        };
        match list() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            result => {
                result.with_context(|| format!("cannot read the stages in {}", state.display()))
            }
        }
    }

    pub fn is_id(text: &str) -> bool {
        text.len() == ID_LENGTH
            && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    }

    pub fn header(&self) -> Result<Header> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = self.read(HEADER)?;
        ensure!(
            version == VERSION,
            "stage {0} has format {version}, and this sbx reads {VERSION}; \
             use the sbx that made it, or `sbx changes discard {0}`",
            self.id
        );
        self.read(HEADER)
    }

    /// `None` while the command runs, and for ever if sbx was killed meanwhile.
    pub fn summary(&self) -> Result<Option<Summary>> {
        Ok(self.changes()?.map(|changes| Summary::of(&self.id, &changes)))
    }

    pub(super) fn changes(&self) -> Result<Option<Changes>> {
        self.folder.join(CHANGES).exists().then(|| self.read(CHANGES)).transpose()
    }

    pub(super) fn save(&self, changes: &Changes) -> Result<()> {
        self.write(CHANGES, changes)
    }

    pub(super) fn upper(&self) -> PathBuf {
        self.folder.join("upper")
    }

    pub(super) fn work(&self) -> PathBuf {
        self.folder.join("work")
    }

    pub(super) fn extras(&self) -> PathBuf {
        self.folder.join("extras")
    }

    pub(super) fn has_git_config(&self) -> bool {
        match self.extras().join("git-config").symlink_metadata() {
            Ok(found) => found.len() > 0,
            Err(error) => error.kind() != ErrorKind::NotFound,
        }
    }

    pub(super) fn lock(&self) -> Result<File> {
        self.lock_with(File::try_lock)
    }

    pub(super) fn lock_with(&self, lock: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
        let failed = || format!("cannot lock {}", self.folder.display());
        let folder = File::open(&self.folder).with_context(failed)?;
        match lock(&folder) {
            Ok(()) => Ok(folder),
            Err(TryLockError::WouldBlock) => {
                bail!("stage {} is in use by another sbx; wait until it ends", self.id)
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(failed),
        }
    }

    pub fn discard(&self) -> Result<()> {
        let _lock = self.lock()?;
        self.remove()
    }

    /// The caller holds the lock.
    pub(super) fn remove(&self) -> Result<()> {
        // The list goes first, so that half a stage can never be applied.
        let _ = fs::remove_file(self.folder.join(CHANGES));
        crate::host::remove_tree(&self.folder)
            .with_context(|| format!("cannot remove {}", self.folder.display()))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.folder.join(name);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().map_err(|error| {
            anyhow::anyhow!(
                "cannot read {}: {error}; `sbx changes discard {}` removes that stage",
                path.display(),
                self.id
            )
        })
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let (draft, path) = (self.folder.join("draft"), self.folder.join(name));
        let written =
            fs::write(&draft, serde_json::to_vec(value)?).and_then(|()| fs::rename(draft, &path));
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}
