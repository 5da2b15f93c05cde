//! A stage while its command runs.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::store::Stored;
use super::tree::Tree;
use super::{Summary, guard, survey};
use crate::host::Dirs;

pub struct Stage {
    stored: Stored,
    upper: PathBuf,
    work: PathBuf,
    _lock: File,
}

impl Stage {
    /// Reads nothing inside `workspace`, which is absolute and has its links resolved.
    pub fn create(dirs: &Dirs, workspace: &Path, command: &str) -> Result<Self> {
        let (stored, _lock) = Stored::create(dirs, workspace, command)?;
        let stage = Self { upper: stored.upper(), work: stored.work(), stored, _lock };
        let prepare = || {
            fs::create_dir(&stage.work)?;
            fs::create_dir(&stage.upper)?;
            fs::create_dir(stage.extras())?;
            // The overlay's root shows the upper layer's owner and mode.
            let root = workspace.metadata()?;
            let _ = std::os::unix::fs::chown(&stage.upper, Some(root.uid()), Some(root.gid()));
            fs::set_permissions(&stage.upper, root.permissions())
        };
        match prepare().with_context(|| format!("cannot stage {}", workspace.display())) {
            Ok(()) => Ok(stage),
            Err(error) => {
                stage.discard();
                Err(error)
            }
        }
    }

    pub fn upper(&self) -> &Path {
        &self.upper
    }

    pub fn work(&self) -> &Path {
        &self.work
    }

    /// A folder that lives and dies with the stage. A file `git-config` there that is not empty
    /// counts as a change.
    pub fn extras(&self) -> PathBuf {
        self.stored.extras()
    }

    /// Call it once the sandbox is gone. `None` when nothing changed, and the stage is then removed.
    ///
    /// `protected` is the absolute paths that the run kept read-only or hidden.
    pub fn finish(self, protected: &[PathBuf]) -> Result<Option<Summary>> {
        let header = self.stored.header()?;
        let open = |path: &Path| {
            Tree::open(path).with_context(|| {
                format!(
                    "cannot open {}; what the command wrote is in {}",
                    path.display(),
                    self.upper.display()
                )
            })
        };
        let found = survey::survey(&open(&header.workspace)?, &open(&self.upper)?, header.started);
        let inside = protected.iter().filter_map(|path| path.strip_prefix(&header.workspace).ok());
        let changes = guard::withhold(found, &inside.collect::<Vec<_>>());
        let is_empty = changes.visible().next().is_none() && changes.withheld.is_empty();
        if is_empty && !self.stored.has_git_config() {
            return self.stored.remove().map(|()| None);
        }
        self.stored.save(&changes)?;
        Ok(Some(Summary::of(&self.stored.id, &changes)))
    }

    /// Whatever cannot be removed stays for `sbx changes discard`.
    pub fn discard(self) {
        let _ = self.stored.remove();
    }
}
