//! The home folder, and the one that lasts: `--home NAME`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::additions::Additions;
use super::inputs::Inputs;
use super::protector::Protector;
use crate::host::Dirs;
use crate::host::store::{FILES, Lifetime, Store, workspace_key};
use crate::plan::view::{Kind, Mount};
use crate::plan::{Cause, Reason};
use crate::policy::Sourced;
use crate::policy::units::parse_name;

/// In the view it is a private folder, since it shows nothing of the user's own.
#[derive(Clone, Debug)]
pub struct LastingHome {
    pub name: String,
    /// In sbx's state, which every sandbox hides.
    pub folder: PathBuf,
    /// Files of JSON or TOML, by their paths inside, each with the keys to merge into it.
    pub preferences: Vec<(PathBuf, Value)>,
}

impl LastingHome {
    pub fn folder_for(dirs: &Dirs, workspace: &Path, name: &str) -> Result<PathBuf> {
        // A target gets the name from another machine.
        let name = parse_name(name).map_err(anyhow::Error::msg)?;
        let store = Store::of(dirs, Lifetime::Name)?;
        Ok(store.root().join(format!("{}-{name}", workspace_key(workspace))))
    }

    /// What a command sees.
    pub fn files_in(folder: &Path) -> PathBuf {
        folder.join(FILES)
    }
}

/// The user's home folder, if a private one can take its place.
pub fn find(inputs: &Inputs) -> Result<(Option<PathBuf>, Additions)> {
    let mut protector = Protector::new(inputs);
    if let Some(home) = &inputs.place.dirs.home
        && home.parent().is_some()
        && protector.existing(home)?.is_some_and(|found| found.is_folder())
    {
        return Ok((Some(home.clone()), protector.added));
    }
    Ok((None, protector.added))
}

pub fn lasting(
    inputs: &Inputs,
    granted: &[(PathBuf, Mount)],
) -> Result<(Option<LastingHome>, Additions)> {
    let mut added = Additions::default();
    let Some(Sourced { value: name, origin }) = &inputs.policy.filesystem.home else {
        return Ok((None, added));
    };
    let workspace = inputs.place.workspace.as_ref().with_context(|| {
        format!("the home {name} ({origin}) belongs to a workspace; run from a project's folder")
    })?;
    if let Some((_, grant)) = granted.iter().find(|(at, _)| *at == inputs.home) {
        anyhow::bail!("{} does not go with the home {name} ({origin}); drop one", grant.cause);
    }
    let folder = LastingHome::folder_for(&inputs.place.dirs, workspace, name)?;
    let rule = format!("the home folder is this workspace's lasting home {name}");
    added.mount(&inputs.home, Kind::Private, Cause::asked(Reason::LastingHome, rule, origin));
    Ok((Some(LastingHome { name: name.clone(), folder, preferences: Vec::new() }), added))
}
