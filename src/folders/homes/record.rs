//! Each home's folder in sbx's state: its files, and a record beside them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::look::unless_absent;
use crate::host::store::{FILES, Lifetime, Store};
use crate::host::{self, Dirs};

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
        let mut homes = Vec::new();
        for folder in Store::of(dirs, Lifetime::Name)?.folders()? {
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
        self.folder.join(FILES)
    }

    pub(super) fn save(&self) -> Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        std::io::Write::write_all(&mut draft, &serde_json::to_vec(&self.record)?)?;
        draft.as_file().sync_data()?;
        Ok(draft.persist(self.folder.join(RECORD)).map(drop)?)
    }

    pub fn remove(dirs: &Dirs, folder: &Path) -> Result<()> {
        ensure!(Store::of(dirs, Lifetime::Name)?.remove(folder)?, "a run is using it");
        Ok(())
    }
}
