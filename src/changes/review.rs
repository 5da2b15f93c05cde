//! A finished stage, opened beside its workspace, and where each of its changes now stands.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::change::{Change, Changes, Node, OWNER_ALL, is_folder, quoted};
use super::content::{fingerprint, is_same};
use super::store::Stored;
use super::tree::{Tree, node};

pub struct Review {
    pub(super) stored: Stored,
    pub(super) changes: Changes,
    pub(super) workspace: Tree,
    pub(super) upper: Tree,
    pub(super) root: PathBuf,
    _lock: File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Pending,
    /// The workspace is already as the command left it.
    Done,
    /// The workspace has been edited here since the run began.
    Edited,
}

/// The chosen changes, in order, each with its standing.
pub type Chosen<'a> = Vec<(&'a Change, Standing)>;

impl Review {
    pub fn to_read(stored: Stored) -> Result<Self> {
        Self::open(stored.lock_with(File::try_lock_shared)?, stored)
    }

    pub fn to_apply(stored: Stored) -> Result<Self> {
        Self::open(stored.lock()?, stored)
    }

    fn open(_lock: File, stored: Stored) -> Result<Self> {
        let (root, id) = (stored.header()?.workspace, &stored.id);
        let changes = stored.changes()?.with_context(|| {
            format!(
                "the run of stage {id} was cut off; what it wrote is in {}, \
                 and `sbx changes discard {id}` removes it",
                stored.upper().display()
            )
        })?;
        let open = |path: &Path| {
            Tree::open(path).with_context(|| format!("cannot open {}", path.display()))
        };
        let (workspace, upper) = (open(&root)?, open(&stored.upper())?);
        Ok(Self { stored, changes, workspace, upper, root, _lock })
    }

    /// The changes at or under the absolute `paths`, or all, with the folders that those need.
    pub(super) fn choose(&self, paths: &[PathBuf]) -> Result<Chosen<'_>> {
        let paths = paths.iter().map(|path| self.locate(path)).collect::<Result<Vec<_>>>()?;
        let is_chosen = |change: &&Change| {
            let concerns = |path: &PathBuf| {
                change.path.starts_with(path)
                    || is_folder(change.after) && path.starts_with(&change.path)
            };
            paths.is_empty() || paths.iter().any(concerns)
        };
        let by_path: HashMap<&Path, &Change> = self
            .changes
            .all
            .iter()
            .filter(is_chosen)
            .map(|one| (one.path.as_path(), one))
            .collect();
        let judge = |change| {
            let standing = self.standing(change, &by_path);
            Ok((change, standing.with_context(|| format!("cannot read {}", quoted(&change.path)))?))
        };
        self.changes.all.iter().filter(is_chosen).map(judge).collect()
    }

    fn locate(&self, absolute: &Path) -> Result<PathBuf> {
        // By spelling alone, since the path may exist only in the stage.
        let mut normal = PathBuf::new();
        for component in absolute.components() {
            match component {
                Component::ParentDir => drop(normal.pop()),
                other => normal.push(other),
            }
        }
        let path = (normal.strip_prefix(&self.root).ok()).with_context(|| {
            format!("{} is outside the workspace {}", quoted(&normal), quoted(&self.root))
        })?;
        if let Some(one) = self.changes.withheld.iter().find(|one| path.starts_with(&one.path)) {
            let is_partly_staged =
                self.changes.visible().any(|change| change.path.starts_with(path));
            ensure!(is_partly_staged, "{} is withheld: {}", quoted(&one.path), one.reason);
        }
        ensure!(
            self.changes.visible().any(|change| change.path.starts_with(path)),
            "stage {} has no change at {}; `sbx changes diff --stat` lists them",
            self.stored.id,
            quoted(path)
        );
        Ok(path.into())
    }

    /// Each state that an interrupted `apply` can leave counts as pending or done.
    fn standing(&self, change: &Change, chosen: &HashMap<&Path, &Change>) -> io::Result<Standing> {
        let Change { path, before, after, .. } = change;
        let keeps_folder = is_folder(*before) && is_folder(*after);
        let metadata = match self.workspace.metadata(path) {
            // Folders get their modes last and deepest first, so a parent is closed only after this.
            Err(error) if keeps_folder && error.kind() == ErrorKind::PermissionDenied => {
                return Ok(Standing::Done);
            }
            result => result?,
        };
        let now = metadata.as_ref().map(node);
        if now == *after
            && now.is_none_or(|now| is_same([&self.workspace, &self.upper], path, now.kind))
        {
            return Ok(Standing::Done);
        }
        let Some(expected) = &change.fingerprint else { return Ok(Standing::Edited) };
        let is_untouched = match (&metadata, *before) {
            (None, _) => {
                let parent = path.parent().unwrap_or(path);
                let has_parent = chosen.get(parent).is_some_and(|parent| is_folder(parent.after))
                    || is_folder(self.workspace.node(parent)?);
                has_parent && (before.is_none() || is_folder(*before) != is_folder(*after))
            }
            (Some(found), Some(before)) if found.is_dir() && keeps_folder => {
                let opened = |node: Node| node.mode | OWNER_ALL;
                now == Some(before)
                    || [Some(before), *after]
                        .map(|one| one.map(opened))
                        .contains(&Some(node(found).mode))
            }
            (Some(found), _) if found.is_dir() && is_folder(*after) => true,
            (Some(found), _) if found.is_dir() => {
                let is_listed = |name| chosen.contains_key(path.join(name).as_path());
                is_folder(*before) && self.workspace.names(path)?.iter().all(is_listed)
            }
            (Some(found), _) => {
                now == *before && fingerprint(&self.workspace, path, found)? == *expected
            }
        };
        Ok(if is_untouched { Standing::Pending } else { Standing::Edited })
    }
}
