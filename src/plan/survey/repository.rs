//! Finding the git repository behind a work tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git_files;
use super::inputs::SMALL_FILE;
use super::protector::Protector;
use crate::git::pointer;

/// Where git finds no other work tree's `.git`, `git worktree prune` deletes its records.
pub const ELSEWHERE: &str = "/run/sbx/outside-the-sandbox";

#[derive(Clone, Debug)]
pub struct Repository {
    /// Holds this work tree's HEAD and index.
    pub own: PathBuf,
    /// Holds the objects, hooks and config.
    pub common: PathBuf,
}

/// A command can write a `.git` file or symlink, so one that leads out of `tree` counts only if the
/// far end, which the command cannot write, points back.
pub fn find(protector: &mut Protector, tree: &Path) -> Result<Option<Repository>> {
    let Some(own) = git_folder(protector, tree)? else { return Ok(None) };
    if own.starts_with(tree) {
        // HEAD is no test of a repository, since one run could move it away for the next.
        if protector.names_in(&own)?.is_empty() {
            return Ok(None);
        }
        return Ok(Some(Repository { common: own.clone(), own }));
    }
    let named = path_in(protector, &own, "commondir")?;
    let (common, points_back) = match real_path(protector, named.as_deref())? {
        Some(common) => {
            let dot_git = path_in(protector, &own, "gitdir")?.filter(|path| path.ends_with(".git"));
            let back = real_path(protector, dot_git.as_deref().and_then(Path::parent))?;
            let is_listed = own.parent() == Some(&common.join("worktrees"));
            (common, is_listed && back.as_deref() == Some(tree))
        }
        None => {
            let paths = vec![own.join("config"), own.join("config.worktree")];
            let files = git_files::read(protector, paths)?;
            let named = files.config.values("core", "worktree").last();
            let named = named.map(|text| own.join(OsStr::from_bytes(text)));
            (own.clone(), real_path(protector, named.as_deref())?.as_deref() == Some(tree))
        }
    };
    if !points_back || protector.existing(&common.join("config"))?.is_none() {
        return Ok(None);
    }
    Ok(Some(Repository { own, common }))
}

/// Leaves a mark where the work tree with these `records` has its `.git`, unless it is gone.
pub fn mark_work_tree(protector: &mut Protector, records: &Path) -> Result<()> {
    let Some(dot_git) = path_in(protector, records, "gitdir")? else { return Ok(()) };
    // A command can write that path, and must not learn from the mark what else exists.
    let ending = Path::new("worktrees").join(records.file_name().unwrap_or_default());
    let is_there = match protector.inputs.host.read(&dot_git, SMALL_FILE) {
        Ok(Some(text)) => pointer::gitdir(&text).is_some_and(|named| named.ends_with(ending)),
        Ok(None) => false,
        Err(_) => true,
    };
    if is_there
        && dot_git.ends_with(".git")
        && let Some(tree) = dot_git.parent().and_then(|tree| protector.inputs.optional(tree))
    {
        protector.added.rules.links.extend(tree.links);
        protector.added.rules.links.push((tree.path.join(".git"), ELSEWHERE.into()));
    }
    Ok(())
}

/// The repository whose git folder is `own`, as git itself would take it.
pub fn at(protector: &mut Protector, own: PathBuf) -> Result<Repository> {
    let named = path_in(protector, &own, "commondir")?;
    let common = real_path(protector, named.as_deref())?;
    // Only a linked work tree's folder names another. Anywhere else that file was planted.
    let common = common.filter(|common| own.parent() == Some(&common.join("worktrees")));
    Ok(Repository { common: common.unwrap_or(own.clone()), own })
}

/// The folder that `tree`'s `.git` is, or names.
pub fn git_folder(protector: &mut Protector, tree: &Path) -> Result<Option<PathBuf>> {
    let Some(dot_git) = protector.existing(&tree.join(".git"))? else { return Ok(None) };
    if dot_git.is_folder() {
        return Ok(Some(dot_git.path));
    }
    named_in(protector, &tree.join(".git"))
}

/// The folder that a file such as `.git` names.
pub fn named_in(protector: &mut Protector, file: &Path) -> Result<Option<PathBuf>> {
    let text = protector.read(file, SMALL_FILE)?.unwrap_or_default();
    let named = pointer::gitdir(&text).map(|path| file.with_file_name("").join(path));
    real_path(protector, named.as_deref())
}

/// The path that a file in `folder` holds. A relative one starts at `folder`.
fn path_in(protector: &mut Protector, folder: &Path, file: &str) -> Result<Option<PathBuf>> {
    let text = protector.read(&folder.join(file), SMALL_FILE)?;
    Ok(text.map(|text| folder.join(pointer::path(&text))))
}

fn real_path(protector: &mut Protector, path: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(path) = path else { return Ok(None) };
    Ok(protector.existing(path)?.map(|found| found.path))
}
