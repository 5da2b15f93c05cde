//! Where leftovers are kept: in the state folder, a folder for each run.
//!
//! A folder's name holds all that making room needs, so that a run reads no other run's files.

use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::host::store::{FILES, Lifetime, Store, workspace_key};
use crate::host::{Dirs, Place, create_private, remove_tree};

/// Version 1 has no moved files.
const VERSION: u32 = 2;
const MANIFEST: &str = "run.json";

/// What a run holds, in the order in which runs give way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Scratch,
    Work,
    /// The only copy of files that a command moved. It stays until the user has dealt with it.
    Moved,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    /// Since 1970.
    pub time: Duration,
    pub bytes: u64,
    pub class: Class,
    pub(super) workspace: String,
    pub(super) folder: PathBuf,
    /// For a named sandbox that still runs: what it has left so far.
    pub(super) live: Option<Manifest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    /// With its secrets taken out.
    pub command: String,
    pub files: Vec<Kept>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    /// Where the command meant it to go.
    pub path: OsString,
    pub bytes: u64,
    pub is_scratch: bool,
    /// For the original of something that was moved: where it was, and its place among the copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<(OsString, OsString)>,
}

pub(super) fn new_id() -> String {
    format!("{:08x}", RandomState::new().hash_one(0) as u32)
}

/// What a run's name has of its workspace.
pub(super) fn short_key(workspace: &Path) -> String {
    workspace_key(workspace)[..16].into()
}

impl Manifest {
    pub fn new(command: String, files: Vec<Kept>) -> Self {
        Self { version: VERSION, command, files }
    }

    /// It replaces the one in `folder` at once.
    pub(super) fn write(&self, folder: &Path) -> Result<()> {
        let draft = folder.join("run.draft");
        let written = fs::write(&draft, serde_json::to_vec(self)?);
        written
            .and_then(|()| fs::rename(&draft, folder.join(MANIFEST)))
            .with_context(|| format!("cannot write in {}", folder.display()))
    }
}

impl Kept {
    /// Its path among its run's copies.
    pub fn place(&self) -> &Path {
        let path = Path::new(self.moved.as_ref().map_or(&self.path, |(_, place)| place));
        path.strip_prefix("/").unwrap_or(path)
    }

    pub fn origin(&self) -> Option<&Path> {
        self.moved.as_ref().map(|(from, _)| Path::new(from))
    }
}

impl Run {
    /// Names a run that is about to be put in the store.
    pub(super) fn new(
        dirs: &Dirs,
        id: String,
        workspace: &Path,
        class: Class,
        files: &[Kept],
    ) -> Result<Self> {
        let store = Store::of(dirs, Lifetime::AfterRun)?;
        create_private(store.root())
            .with_context(|| format!("cannot create {}", store.root().display()))?;
        let time = SystemTime::UNIX_EPOCH.elapsed()?;
        let bytes = files.iter().map(|file| file.bytes).sum();
        let workspace = short_key(workspace);
        // With a sixth part, a release that would let it expire does not take it for a run.
        let ending = match class {
            Class::Scratch => "scratch",
            Class::Work => "work",
            Class::Moved => "only-copy",
        };
        let name = format!("{}-{id}-{workspace}-{bytes}-{ending}", time.as_micros());
        let folder = store.root().join(name);
        Ok(Self { id, time, bytes, class, workspace, folder, live: None })
    }

    /// Makes a run with an empty folder for the copies that `manifest` lists.
    pub fn create(
        dirs: &Dirs,
        workspace: &Path,
        class: Class,
        manifest: &Manifest,
    ) -> Result<Self> {
        let run = Self::new(dirs, new_id(), workspace, class, &manifest.files)?;
        let made = create_private(&run.files())
            .with_context(|| format!("cannot create {}", run.folder.display()))
            .and_then(|()| manifest.write(&run.folder));
        // It holds nothing yet, and one that stays is passed over by `restore`.
        made.inspect_err(|_| _ = remove_tree(&run.folder))?;
        Ok(run)
    }

    /// Those that have ended, the latest first.
    pub fn ended(dirs: &Dirs) -> Result<Vec<Self>> {
        let Ok(store) = Store::of(dirs, Lifetime::AfterRun) else { return Ok(Vec::new()) };
        let mut runs: Vec<_> = store.folders()?.into_iter().filter_map(Self::named).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.time));
        Ok(runs)
    }

    pub fn is_of(&self, place: &Place) -> bool {
        self.workspace == short_key(place.base())
    }

    pub fn manifest(&self) -> Result<Manifest> {
        if let Some(manifest) = &self.live {
            return Ok(manifest.clone());
        }
        let path = self.folder.join(MANIFEST);
        let failed = || format!("cannot read {}", path.display());
        let manifest: Manifest =
            serde_json::from_slice(&fs::read(&path).with_context(failed)?).with_context(failed)?;
        let id = &self.id;
        ensure!(manifest.version <= VERSION, "a later sbx kept the leftovers {id}; use that one");
        Ok(manifest)
    }

    /// The folder of its copies.
    pub fn files(&self) -> PathBuf {
        self.folder.join(FILES)
    }

    pub fn discard(&self, dirs: &Dirs) -> Result<()> {
        ensure!(
            self.live.is_none(),
            "the named sandbox of {} still runs; `sbx stop` it first",
            self.id
        );
        let removed = Store::of(dirs, Lifetime::AfterRun)?.remove(&self.folder);
        removed.map(drop).with_context(|| format!("cannot remove {}", self.folder.display()))
    }

    fn named(folder: PathBuf) -> Option<Self> {
        let parts: Vec<_> = folder.file_name()?.to_str()?.splitn(5, '-').collect();
        let [time, id, workspace, bytes, ending] = parts[..] else { return None };
        let class = match ending {
            "scratch" => Class::Scratch,
            "work" => Class::Work,
            "only-copy" => Class::Moved,
            _ => return None,
        };
        Some(Self {
            id: id.into(),
            time: Duration::from_micros(time.parse().ok()?),
            bytes: bytes.parse().ok()?,
            class,
            workspace: workspace.into(),
            live: None,
            folder,
        })
    }
}
