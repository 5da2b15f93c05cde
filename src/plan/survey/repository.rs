//! Finding the git repository behind a work tree.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Survey;
use super::find::{Locked, SMALL_FILE, cannot_read};
use crate::host::look::FileKind;

/// Where git finds no other work tree's `.git`, `git worktree prune` deletes its records.
pub const ELSEWHERE: &str = "/run/sbx/outside-the-sandbox";

#[derive(Clone, Debug)]
pub struct Repository {
    /// Holds this work tree's HEAD and index.
    pub own: PathBuf,
    /// Holds the objects, hooks and config.
    pub common: PathBuf,
}

impl Survey<'_> {
    /// A command can write a `.git` file or symlink, so one that leads out of `tree` counts only
    /// if the far end, which the command cannot write, points back.
    pub(super) fn find_repository(&mut self, tree: &Path) -> Result<Option<Repository>> {
        let Some(dot_git) = self.existing(&tree.join(".git"))? else { return Ok(None) };
        let own = match dot_git.is_folder() {
            true => Some(dot_git.path),
            false => self.path_in(&dot_git.path, b"gitdir:", tree)?,
        };
        let Some(own) = own else { return Ok(None) };
        if own.starts_with(tree) {
            // Not by its HEAD, which one run could move away for the next.
            let is_filled = !self.names_in(&own)?.is_empty();
            return Ok(is_filled.then(|| Repository { common: own.clone(), own }));
        }
        let common = match self.path_in(&own.join("commondir"), b"", &own)? {
            Some(common) => {
                let back = self.written_path(&own.join("gitdir"), b"", &own)?;
                let back = back.filter(|back| back.ends_with(".git"));
                let points_back = self.leads_to(back.as_deref().and_then(Path::parent), tree)?;
                (points_back && own.parent() == Some(&common.join("worktrees"))).then_some(common)
            }
            None => {
                let files =
                    self.read_git_files(vec![own.join("config"), own.join("config.worktree")])?;
                let named = files.config.values("core", "worktree").last();
                let back = named.map(|text| own.join(OsStr::from_bytes(text)));
                self.leads_to(back.as_deref(), tree)?.then(|| own.clone())
            }
        };
        let Some(common) = common else { return Ok(None) };
        Ok(self.existing(&common.join("config"))?.map(|_| Repository { own, common }))
    }

    /// Leaves a mark where the work tree with these `records` has its `.git`, unless it is gone.
    pub(super) fn mark_work_tree(&mut self, records: &Path) -> Result<()> {
        let Some(dot_git) = self.written_path(&records.join("gitdir"), b"", records)? else {
            return Ok(());
        };
        // A command can write that path, and must not learn from the mark what else exists.
        let is_there = match self.host.read(&dot_git, SMALL_FILE) {
            Ok(text) => text.is_some_and(|text| {
                let named = Path::new(OsStr::from_bytes(text.trim_ascii_end()));
                named
                    .ends_with(Path::new("worktrees").join(records.file_name().unwrap_or_default()))
            }),
            Err(_) => true,
        };
        let tree = dot_git.parent().filter(|_| is_there && dot_git.ends_with(".git"));
        if let Some(tree) = tree.and_then(|tree| self.optional(tree)) {
            self.rules.links.extend(tree.links);
            self.rules.links.push((tree.path.join(".git"), ELSEWHERE.into()));
        }
        Ok(())
    }

    pub(super) fn names_in(&self, folder: &Path) -> Result<Vec<(PathBuf, FileKind)>> {
        match self.host.list(folder) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Err(Locked(folder.into()).into())
            }
            names => {
                let names = names.with_context(|| cannot_read(folder))?;
                Ok(names.into_iter().map(|(name, kind)| (folder.join(name), kind)).collect())
            }
        }
    }

    /// The path that `file` holds after `prefix`. A relative one starts at `base`.
    fn written_path(&mut self, file: &Path, prefix: &[u8], base: &Path) -> Result<Option<PathBuf>> {
        let text = self.read(file, SMALL_FILE)?;
        let path = text.as_deref().and_then(|text| text.strip_prefix(prefix));
        Ok(path.map(|path| base.join(OsStr::from_bytes(path.trim_ascii()))))
    }

    /// The same, resolved, if something is there.
    pub(super) fn path_in(
        &mut self,
        file: &Path,
        prefix: &[u8],
        base: &Path,
    ) -> Result<Option<PathBuf>> {
        let Some(path) = self.written_path(file, prefix, base)? else { return Ok(None) };
        Ok(self.existing(&path)?.map(|found| found.path))
    }

    fn leads_to(&mut self, path: Option<&Path>, end: &Path) -> Result<bool> {
        let Some(path) = path else { return Ok(false) };
        Ok(self.existing(path)?.is_some_and(|found| found.path == end))
    }
}
