//! The user's own grants, which `sbx allow` keeps for each repository in the state folder.
//!
//! No sandbox can see that folder, so they need no trust.

mod grantee;

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files::digest;
use crate::host::{Dirs, Grantee, Place, create_private, parse_json, read_text};
use crate::policy::{PathSpec, UserGrant};
pub use grantee::grantee;

const VERSION: u32 = 1;
const LARGEST_FILE: u64 = 4 << 20;

/// One grant, and the profile that has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    pub profile: String,
    #[serde(flatten)]
    pub grant: UserGrant,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// For a person who reads the file.
    repository: String,
    grants: Vec<Kept>,
}

/// What a run was refused, as grants that would allow it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusals {
    pub grantee: Grantee,
    pub offers: Vec<Offer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub grant: UserGrant,
    /// The run is over, and one of its lines has named this grant.
    pub was_shown: bool,
}

#[derive(Serialize, Deserialize)]
struct LastRun {
    version: u32,
    refusals: Refusals,
}

/// The files of one repository.
pub struct Store {
    /// Without an ending.
    path: PathBuf,
    repository: PathBuf,
}

impl Store {
    /// `None` if there is no state folder.
    pub fn of(dirs: &Dirs, grantee: &Grantee) -> Option<Self> {
        let name = digest([grantee.repository.as_encoded_bytes()]);
        let path = dirs.state.as_ref()?.join("grants").join(&name[..32]);
        Some(Self { path, repository: grantee.repository.clone().into() })
    }

    /// Those of every profile.
    pub fn all(&self) -> Result<Vec<Kept>> {
        Ok(read::<Stored>(&self.file("json"))?.map(|stored| stored.grants).unwrap_or_default())
    }

    /// Lets `edit` change the list, while no other process can.
    pub fn change<T>(&self, edit: impl FnOnce(&mut Vec<Kept>) -> T) -> Result<T> {
        let lock = || {
            create_private(&self.path.with_file_name(""))?;
            let file = File::options().append(true).create(true).open(self.file("lock"))?;
            file.lock().map(|()| file)
        };
        let _lock =
            lock().with_context(|| format!("cannot lock {}", self.file("lock").display()))?;
        let mut grants = self.all()?;
        let result = edit(&mut grants);
        let repository = self.repository.display().to_string();
        write(&self.file("json"), &Stored { version: VERSION, repository, grants }, true)?;
        Ok(result)
    }

    /// What the last run that has ended was refused.
    pub fn last_refusals(&self) -> Result<Option<Refusals>> {
        Ok(read::<LastRun>(&self.file("last"))?.map(|last| last.refusals))
    }

    pub fn keep_last_refusals(&self, refusals: Refusals) -> Result<()> {
        let path = self.file("last");
        if !refusals.offers.is_empty() {
            return write(&path, &LastRun { version: VERSION, refusals }, false);
        }
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", path.display())),
        }
    }

    fn file(&self, ending: &str) -> PathBuf {
        self.path.with_extension(ending)
    }
}

/// The grants of one profile.
pub fn of(dirs: &Dirs, grantee: &Grantee) -> Result<Vec<UserGrant>> {
    let all = Store::of(dirs, grantee).map(|store| store.all()).transpose()?.unwrap_or_default();
    Ok(all.into_iter().filter(|it| it.profile == grantee.profile).map(|it| it.grant).collect())
}

/// A path as a grant keeps it: from the workspace if it lies there, and otherwise absolute.
pub fn as_kept(path: &Path, place: &Place) -> Result<String> {
    let mut whole = PathSpec::Literal(path.into()).locate(place, &|_| None)?;
    if whole.components().any(|part| part == Component::ParentDir) {
        // What has been removed can still be revoked, by the name that `--list` gives.
        whole = whole.canonicalize().with_context(|| path.display().to_string())?;
    }
    let inside = whole.strip_prefix(place.base()).map(|rest| Path::new(".").join(rest));
    let kept: PathBuf = inside.unwrap_or(whole).components().collect();
    kept.to_str().map(Into::into).with_context(|| format!("{} is not UTF-8", path.display()))
}

/// A file that this user cannot reach holds no grants, and having none only narrows a run.
fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if path.symlink_metadata().is_err() {
        return Ok(None);
    }
    let parse = || {
        let value: serde_json::Value = parse_json(&read_text(path, LARGEST_FILE)?)?;
        ensure!(value["version"] == VERSION, "its version is not {VERSION}");
        Ok(Some(T::deserialize(value)?))
    };
    parse().with_context(|| format!("cannot read {}; mend or remove it", path.display()))
}

fn write(path: &Path, value: &impl Serialize, is_durable: bool) -> Result<()> {
    let write = || {
        let folder = path.with_file_name("");
        create_private(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", serde_json::to_string_pretty(value)?)?;
        if is_durable {
            file.as_file().sync_all()?;
        }
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
