//! The granted files and folders that a sandbox was started on. A mount stays with the old one
//! when the user deletes a checkout and clones it again, or saves a granted file by rename.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::plan::view::Mount;
use crate::plan::{Plan, Reason};
use crate::sandbox::mounts::in_place;

/// Each with its device and inode, which its mount keeps from being used again.
#[derive(Serialize, Deserialize)]
pub struct Sources(Vec<(OsString, Option<(u64, u64)>)>);

impl Sources {
    pub fn of(plan: &Plan) -> Self {
        // One that lies in place in another is watched, and mounted again.
        let is_own = |(at, mount): &(&Path, &Mount)| {
            mount.cause.reason == Reason::Granted && in_place(&plan.view, at, mount).is_none()
        };
        let sources = plan.view.mounts().filter(is_own).filter_map(|(at, it)| it.kind.source(at));
        Self(sources.map(|source| (source.into(), identity(source))).collect())
    }

    pub fn replaced(&self) -> Option<&Path> {
        let mut all = self.0.iter().map(|(path, then)| (Path::new(path), then));
        all.find(|(path, then)| identity(path) != **then).map(|(path, _)| path)
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|about| (about.dev(), about.ino()))
}
