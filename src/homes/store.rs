//! Each home's folder in sbx's state: its files, a record beside them, and its lock.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::look::unless_absent;
use crate::host::{self, Dirs};
use crate::plan::LastingHome;

const VERSION: u32 = 1;
const RECORD: &str = "record.json";
const LARGEST_RECORD: u64 = 16 << 20;

/// Out of every command's reach.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    version: u32,
    pub name: String,
    /// For people. The folder's name is what ties the home to it.
    pub workspace: String,
    /// What sbx put in the home, by its path from there.
    pub placed: BTreeMap<String, Placed>,
    /// The preferences that were last merged into each file.
    pub merged: BTreeMap<String, Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placed {
    Folder,
    /// By the digest of its bytes.
    File(String),
    /// By the digest of its target.
    Link(String),
}

pub struct Home {
    pub folder: PathBuf,
    pub record: Record,
}

impl Home {
    pub fn all(dirs: &Dirs) -> Result<Vec<Self>> {
        let Some(store) = LastingHome::store(dirs) else { return Ok(Vec::new()) };
        let failed = || format!("cannot read {}", store.display());
        let mut homes = Vec::new();
        for entry in unless_absent(store.read_dir()).with_context(failed)?.into_iter().flatten() {
            let folder = entry.with_context(failed)?.path();
            if folder.join(RECORD).exists() {
                homes.push(Self::at(folder)?);
            }
        }
        homes.sort_by_cached_key(|home| (home.record.workspace.clone(), home.record.name.clone()));
        Ok(homes)
    }

    /// One that is new has an empty record.
    pub(super) fn at(folder: PathBuf) -> Result<Self> {
        let file = folder.join(RECORD);
        if unless_absent(file.symlink_metadata())?.is_none() {
            return Ok(Self { folder, record: Record { version: VERSION, ..Record::default() } });
        }
        let record: Record = serde_json::from_str(&host::read_text(&file, LARGEST_RECORD)?)
            .with_context(|| format!("{} is damaged; delete that one file", file.display()))?;
        ensure!(record.version == VERSION, "{} is from another release of sbx", file.display());
        Ok(Self { folder, record })
    }

    pub fn files(&self) -> PathBuf {
        LastingHome::files_in(&self.folder)
    }

    pub(super) fn save(&self) -> Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        std::io::Write::write_all(&mut draft, &serde_json::to_vec(&self.record)?)?;
        draft.as_file().sync_data()?;
        Ok(draft.persist(self.folder.join(RECORD)).map(drop)?)
    }

    pub fn remove(folder: &Path) -> Result<()> {
        let _turn = take_turn(folder)?;
        match File::open(folder)?.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("a run is using it"),
            other => other?,
        }
        // The record goes last, so a removal that is cut short can be seen and done again.
        unless_absent(host::remove_tree(&LastingHome::files_in(folder)))?;
        Ok(std::fs::remove_dir_all(folder)?)
    }
}

/// One process at a time furnishes or removes a home. A run locks the home's own folder.
pub(super) fn take_turn(folder: &Path) -> Result<File> {
    let store = folder.parent().unwrap_or(folder);
    host::create_private(store)?;
    let turn = File::open(store)?;
    turn.lock()?;
    Ok(turn)
}
