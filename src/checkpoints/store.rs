//! One workspace's checkpoints, as the state folder keeps them: `checkpoints/KEY/`, with these in it.
//!
//! | `records/ID.json` | one checkpoint: a [`Record`] |
//! |---|---|
//! | `packs/` | the content of files, and the chunks of manifests |
//! | `running/ID` | locked while the run that began with that checkpoint goes on |
//!
//! No file is ever changed. Each appears by a rename, and a record after all that it names, so a kill
//! leaves at most a draft. Whoever adds or reads shares the folder's lock, and only `expiry`
//! removes anything, with that lock alone.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};

use super::manifest::{self, Digest, Entry};
use super::packs::Packs;
use crate::changes::Fault;
use crate::changes::files::{Protected, Tree, any_path};
use crate::host::look::unless_absent;
use crate::host::store::{Lease, Lifetime, Store, workspace_key};
use crate::host::{Dirs, create_private};

/// Of the records, the packs and the manifests.
pub const VERSION: u32 = 1;
/// Of the packs of one workspace.
pub const LARGEST_STORE: u64 = 8 << 30;
const EXTENSION: &str = "json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Moment {
    Before,
    During,
    After,
}

/// Where git keeps a work tree's files, if that is not in the folder `.git`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitPlace {
    /// The folder that all work trees share. A checkpoint has its files under the name `.git`.
    #[serde(with = "any_path")]
    pub common: PathBuf,
    /// From there to this work tree's own folder, such as `worktrees/fix`.
    #[serde(with = "any_path")]
    pub own: PathBuf,
}

/// What is the same for all the checkpoints of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    #[serde(with = "any_path")]
    pub workspace: PathBuf,
    /// Without secrets.
    pub command: String,
    pub has_git: bool,
    pub git: Option<GitPlace>,
    /// What the command could not change.
    pub protected: Vec<Protected>,
    /// The policy's rules for hiding, by which a rewind knows a file that is hidden and came later.
    pub hiding: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub id: String,
    /// The id of its run's first checkpoint.
    pub first: String,
    pub moment: Moment,
    /// When the workspace began to be listed.
    pub time: SystemTime,
    /// What orders checkpoints: later than that of every other, however the clock has been set.
    pub rank: SystemTime,
    pub run: Run,
    pub chunks: Vec<String>,
}

/// The store while it is locked.
pub struct History {
    lease: Lease,
    /// The oldest first.
    pub(super) records: Vec<Record>,
    pub(super) packs: Packs,
    /// The files among the records that cannot be read.
    pub(super) damaged: Vec<PathBuf>,
    pub(super) drafts: Vec<PathBuf>,
}

impl Run {
    pub(super) fn tree(&self) -> Result<Tree> {
        let git = self.git.as_ref().map(|git| git.common.as_path());
        Tree::open_with_git(&self.workspace, git)
            .with_context(|| format!("cannot open {}", self.workspace.display()))
    }
}

impl Record {
    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        // One that cannot be decoded is then found in no pack, and counts as damaged.
        let decode = |text: &String| STANDARD_NO_PAD.decode(text).ok()?.try_into().ok();
        self.chunks.iter().map(move |text| decode(text).unwrap_or_default())
    }

    pub fn name_of(chunk: &Digest) -> String {
        STANDARD_NO_PAD.encode(chunk)
    }
}

pub fn new_id() -> String {
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    format!("{:08x}", random as u32)
}

pub fn stores(dirs: &Dirs) -> Result<Store> {
    Store::of(dirs, Lifetime::Checkpoints)
}

pub fn folder_of(dirs: &Dirs, workspace: &Path) -> Result<PathBuf> {
    Ok(stores(dirs)?.root().join(workspace_key(workspace)))
}

impl History {
    /// The workspace that has checkpoints and holds `cwd`. Its `.git` may be what was deleted.
    pub fn workspace_of<'a>(dirs: &Dirs, cwd: &'a Path) -> Result<Option<&'a Path>> {
        for folder in cwd.ancestors() {
            let store = folder_of(dirs, folder)?;
            if store.try_exists().with_context(|| format!("cannot read {}", store.display()))? {
                return Ok(Some(folder));
            }
            if folder.join(".git").symlink_metadata().is_ok() {
                break;
            }
        }
        Ok(None)
    }

    /// It is made if it is missing.
    pub fn open(dirs: &Dirs, workspace: &Path) -> Result<Self> {
        let folder = folder_of(dirs, workspace)?;
        let lease = stores(dirs)?.share(&folder);
        Self::read(lease.with_context(|| format!("cannot open {}", folder.display()))?)
    }

    /// The same for going back: a checkpoint whose list of files is damaged is passed over.
    pub fn open_whole(dirs: &Dirs, workspace: &Path) -> Result<Self> {
        let mut history = Self::open(dirs, workspace)?;
        let mut chunks: HashSet<_> = history.records.iter().flat_map(Record::digests).collect();
        chunks.retain(|chunk| history.packs.is_damaged(chunk));
        let is_damaged = |record: &mut Record| record.digests().any(|it| chunks.contains(&it));
        for record in history.records.extract_if(.., is_damaged).collect::<Vec<_>>() {
            history.damaged.push(history.path_of(&record.id));
        }
        Ok(history)
    }

    /// The files of the checkpoints that are passed over.
    pub fn damaged(&self) -> &[PathBuf] {
        &self.damaged
    }

    pub(super) fn read(lease: Lease) -> Result<Self> {
        let folder = lease.folder.clone();
        let failed = || format!("cannot read {}", folder.display());
        let (records, packs, damaged, drafts) = Default::default();
        let mut history = Self { lease, records, packs, damaged, drafts };
        let listing = unless_absent(history.records_folder().read_dir()).with_context(failed)?;
        for entry in listing.into_iter().flatten() {
            let path = entry.with_context(failed)?.path();
            if path.extension().is_none_or(|extension| extension != EXTENSION) {
                history.drafts.push(path);
                continue;
            }
            match parse(&fs::read(&path).with_context(failed)?)? {
                Some(record) => history.records.push(record),
                None => history.damaged.push(path),
            }
        }
        history.records.sort_by(|one, other| (one.rank, &one.id).cmp(&(other.rank, &other.id)));
        // After the records, so that the packs of each are there.
        history.packs = Packs::open(&history.packs_folder()).with_context(failed)?;
        Ok(history)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.lease.folder
    }

    pub(super) fn packs_folder(&self) -> PathBuf {
        self.folder().join("packs")
    }

    fn records_folder(&self) -> PathBuf {
        self.folder().join("records")
    }

    pub(super) fn path_of(&self, id: &str) -> PathBuf {
        self.records_folder().join(id).with_extension(EXTENSION)
    }

    pub(super) fn running_folder(&self) -> PathBuf {
        self.folder().join("running")
    }

    /// The hiding rules of each run, each set once.
    pub fn hiding(&self) -> Vec<&serde_json::Value> {
        let mut all = Vec::new();
        for record in &self.records {
            if !all.contains(&&record.run.hiding) {
                all.push(&record.run.hiding);
            }
        }
        all
    }

    pub(super) fn next_rank(&self) -> SystemTime {
        let last = self.records.last().and_then(|it| it.rank.checked_add(Duration::from_micros(1)));
        SystemTime::now().max(last.unwrap_or(SystemTime::UNIX_EPOCH))
    }

    pub(super) fn save(&self, record: &Record, is_flushed: bool) -> io::Result<()> {
        create_private(&self.records_folder())?;
        let mut draft = tempfile::NamedTempFile::new_in(self.records_folder())?;
        draft.write_all(&serde_json::to_vec(record)?)?;
        if is_flushed {
            draft.as_file().sync_data()?;
        }
        draft.persist(self.path_of(&record.id))?;
        Ok(())
    }

    /// The run counts as going on while the file that this returns is open.
    pub(super) fn mark_running(&self, first: &str) -> io::Result<File> {
        create_private(&self.running_folder())?;
        let file = File::create(self.running_folder().join(first))?;
        file.lock()?;
        Ok(file)
    }

    /// If that cannot be told, it is taken to be.
    pub(super) fn is_running(&self, first: &str) -> bool {
        match unless_absent(File::open(self.running_folder().join(first))) {
            Ok(None) => false,
            Ok(Some(file)) => matches!(
                file.try_lock_shared(),
                Err(TryLockError::WouldBlock | TryLockError::Error(_))
            ),
            Err(_) => true,
        }
    }

    pub(super) fn entries(&self, record: &Record) -> Result<Vec<Entry>> {
        self.entries_in(record, record.digests())
    }

    pub(super) fn entries_in(
        &self,
        record: &Record,
        chunks: impl Iterator<Item = Digest>,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for chunk in chunks {
            let cause = match self.packs.read(&chunk) {
                Ok(bytes) if manifest::read_chunk(&bytes, &mut entries).is_some() => continue,
                Ok(_) => "its list of files is damaged".into(),
                Err(error) => error.to_string(),
            };
            bail!(Fault::Damaged(format!("cannot read checkpoint {}: {cause}", record.id)));
        }
        Ok(entries)
    }
}

/// `None` if it is damaged. A newer format is an error, since it may lay the packs out otherwise.
fn parse(bytes: &[u8]) -> Result<Option<Record>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let record = serde_json::from_slice::<Record>(bytes).ok();
    let version = match &record {
        Some(record) => record.version,
        None => serde_json::from_slice(bytes).map_or(VERSION, |it: Versioned| it.version),
    };
    ensure!(
        version <= VERSION,
        Fault::Damaged(format!(
            "this workspace's checkpoints have format {version}, and this sbx reads up to \
             {VERSION}; use the sbx that made them, or remove them with `sbx rewind --forget`"
        ))
    );
    Ok(record)
}
