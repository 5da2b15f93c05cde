//! Where leftovers are kept: in the state folder, a folder for each run.
//!
//! A folder's name holds all that making room needs, so that a run reads no other run's files.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::host::look::unless_absent;
use crate::host::store::{Lifetime, Store};
use crate::host::{Dirs, Place, create_private, remove_tree};

const VERSION: u32 = 1;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
pub const MAX_STORE_BYTES: u64 = 4 << 30;
/// Past this many runs, the oldest that left only scratch go.
const MAX_RUNS: usize = 500;

#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    /// Since 1970.
    pub time: Duration,
    pub bytes: u64,
    pub is_scratch: bool,
    workspace: String,
    store: PathBuf,
}

#[derive(Serialize, Deserialize)]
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
}

impl Run {
    /// Makes its folder. `files` are listed first, so that a run that is cut short can be found.
    pub(super) fn create(place: &Place, command: String, files: Vec<Kept>) -> Result<Self> {
        let run = Self {
            id: format!("{:08x}", RandomState::new().hash_one(0) as u32),
            time: SystemTime::UNIX_EPOCH.elapsed()?,
            bytes: files.iter().map(|file| file.bytes).sum(),
            is_scratch: files.iter().all(|file| file.is_scratch),
            workspace: workspace_key(place),
            store: Store::of(&place.dirs, Lifetime::Run)?.root().into(),
        };
        let manifest = serde_json::to_vec(&Manifest { version: VERSION, command, files })?;
        (create_private(&run.folder())
            .and_then(|()| fs::write(run.folder().join("run.json"), manifest)))
        .with_context(|| format!("cannot write in {}", run.store.display()))?;
        Ok(run)
    }

    /// The latest first. Those that have expired are removed.
    pub fn all(dirs: &Dirs) -> Result<Vec<Self>> {
        let Some(store) = dirs.state.as_ref().map(|state| state.join("leftovers")) else {
            return Ok(Vec::new());
        };
        let failed = || format!("cannot read {}", store.display());
        let (mut runs, now) = (Vec::new(), SystemTime::UNIX_EPOCH.elapsed()?);
        for entry in unless_absent(store.read_dir()).with_context(failed)?.into_iter().flatten() {
            match Self::named(&entry.with_context(failed)?.file_name(), &store) {
                Some(run) if now.saturating_sub(run.time) > KEPT_FOR => run.discard()?,
                run => runs.extend(run),
            }
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.time));
        Ok(runs)
    }

    pub fn is_of(&self, place: &Place) -> bool {
        self.workspace == workspace_key(place)
    }

    /// Removes the oldest runs until `bytes` more would fit, those with only scratch first.
    /// Returns the ids of the others.
    pub(super) fn make_room(
        dirs: &Dirs,
        bytes: u64,
        is_scratch: bool,
    ) -> Result<Option<Vec<String>>> {
        let mut runs = Self::all(dirs)?;
        let (mut used, mut count) = (runs.iter().map(|run| run.bytes).sum::<u64>(), runs.len());
        runs.sort_by_key(|run| (!run.is_scratch, run.time));
        let mut removed = Vec::new();
        for run in runs {
            let is_full = used + bytes > MAX_STORE_BYTES;
            if !is_full && (count < MAX_RUNS || !run.is_scratch) {
                break;
            }
            if is_scratch && !run.is_scratch {
                return Ok(None);
            }
            run.discard()?;
            (used, count) = (used - run.bytes, count - 1);
            removed.extend((!run.is_scratch).then_some(run.id));
        }
        Ok(Some(removed))
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let path = self.folder().join("run.json");
        let failed = || format!("cannot read {}", path.display());
        let manifest: Manifest =
            serde_json::from_slice(&fs::read(&path).with_context(failed)?).with_context(failed)?;
        ensure!(
            manifest.version == VERSION,
            "a later sbx kept the leftovers {}; use that one",
            self.id
        );
        Ok(manifest)
    }

    /// Where the copy of `path` lies.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        self.folder().join("files").join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn discard(&self) -> Result<()> {
        // Another run may be removing it too.
        let removed = unless_absent(remove_tree(&self.folder()));
        removed.map(drop).with_context(|| format!("cannot remove {}", self.folder().display()))
    }

    fn folder(&self) -> PathBuf {
        let Self { id, time, bytes, workspace, .. } = self;
        let kind = if self.is_scratch { "scratch" } else { "work" };
        self.store.join(format!("{}-{id}-{workspace}-{bytes}-{kind}", time.as_micros()))
    }

    fn named(name: &OsStr, store: &Path) -> Option<Self> {
        let [time, id, workspace, bytes, kind] = name.to_str()?.split('-').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            id: id.into(),
            time: Duration::from_micros(time.parse().ok()?),
            bytes: bytes.parse().ok()?,
            is_scratch: kind == "scratch",
            workspace: workspace.into(),
            store: store.into(),
        })
    }
}

fn workspace_key(place: &Place) -> String {
    let digest = Sha256::digest(place.base().as_os_str().as_bytes());
    digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
