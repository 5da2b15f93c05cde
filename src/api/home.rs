//! Listing and removing the home folders that last.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::error::{Error, ErrorKind, classify, place_of};
use crate::folders::homes;
use crate::host::Dirs;
use crate::plan::LastingHome;
use crate::policy::units::parse_name;

/// A private home folder that lasts. [`Builder::home`](crate::Builder::home) makes or uses one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Home {
    /// It is unique within its workspace.
    pub name: String,
    /// The workspace that it belongs to.
    pub workspace: PathBuf,
    /// Where its files are. They are a command's work, so follow no symlink there.
    pub path: PathBuf,
}

impl Home {
    /// Those of the workspace that holds `folder`, or with `None` of every workspace.
    pub fn list(folder: Option<&Path>) -> Result<Vec<Self>, Error> {
        let dirs = Dirs::from_env();
        let place = folder.map(place_of).transpose()?;
        let mut all = Vec::new();
        for home in homes::Home::all(&dirs).map_err(classify)? {
            let name = home.record.name.clone();
            if let Some(place) = &place
                && home.folder
                    != LastingHome::folder_for(&dirs, place.base(), &name).map_err(classify)?
            {
                continue;
            }
            all.push(Self { name, path: home.files(), workspace: home.record.workspace.into() });
        }
        Ok(all)
    }

    /// Deletes the home `name` of the workspace that holds `folder`, which need not exist any more.
    /// Returns that workspace.
    pub fn remove(folder: impl AsRef<Path>, name: &str) -> Result<PathBuf, Error> {
        let name = parse_name(name).map_err(|cause| ErrorKind::Setting.because(cause))?;
        let workspace: PathBuf = match std::path::absolute(&folder) {
            Ok(gone) if !gone.exists() => gone.components().collect(),
            _ => place_of(folder.as_ref())?.base().into(),
        };
        let home =
            LastingHome::folder_for(&Dirs::from_env(), &workspace, &name).map_err(classify)?;
        if !home.exists() {
            let cause = format!("{} has no home {name}; see `sbx home list`", workspace.display());
            return Err(ErrorKind::NotFound.because(cause));
        }
        let removed = homes::Home::remove(&Dirs::from_env(), &home);
        removed.with_context(|| format!("cannot remove the home {name}")).map_err(classify)?;
        Ok(workspace)
    }
}
