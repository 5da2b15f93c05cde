//! Which repository and which profile a run's grants are kept under.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;

use super::super::work_trees::repository;
use super::super::{files, in_force};
use crate::host::{Grantee, Place};

/// `named` is the value of `-p`. A profile's own `name` key has no part in this, since any file can
/// claim any name.
pub fn grantee(named: Option<&OsStr>, place: &Place) -> Result<Grantee> {
    let (profile, option) = match named.map(|word| (word, files::as_name(word))) {
        None => (own_profile(place)?, None),
        Some((_, Some(names))) => (source_of_names(names, place)?, Some(names.into())),
        Some((file, None)) => {
            let file = place.cwd.join(file);
            let file = file.canonicalize().unwrap_or(file);
            (source_of_file(&file, place), Some(file.display().to_string()))
        }
    };
    Ok(Grantee { repository: repository(place.base()).into(), profile, option })
}

fn own_profile(place: &Place) -> Result<String> {
    // A command may have added or removed a file, and the profile from before still holds.
    let file = in_force::discovered(place)?.and_then(|it| it.chain.top().path.clone());
    Ok(file.map_or("default".into(), |file| source_of_file(&file, place)))
}

fn source_of_names(names: &str, place: &Place) -> Result<String> {
    if let Some(file) = files::find_user_profile(names, &place.dirs)? {
        return Ok(source_of_file(&file, place));
    }
    if names.contains(',') {
        let sources = names.split(',').map(|name| source_of_names(name, place));
        return Ok(sources.collect::<Result<Vec<_>>>()?.join(","));
    }
    if names == super::super::PROJECT { own_profile(place) } else { Ok(names.into()) }
}

/// A file of the workspace is the same profile in each work tree.
fn source_of_file(file: &Path, place: &Place) -> String {
    let inside = file.strip_prefix(place.base()).map(|rest| Path::new(".").join(rest));
    inside.unwrap_or(file.into()).display().to_string()
}
