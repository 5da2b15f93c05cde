//! The repositories that a command can write besides the workspace's own: a bare one, one that a
//! variable names, and those in a workspace such as `~/code`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::git_files::GitFiles;
use super::git_programs::{Configs, UNKNOWN, keep_dot_git, keep_with_submodules};
use super::inputs::cannot_read;
use super::protector::{Locked, Protector};
use super::repository::{self, Repository};
use crate::git::search::{Limits, search};
use crate::host::look::Permission;
use crate::notice::Notice;
use crate::plan::view::Exception;
use crate::plan::{Cause, Reason};
use crate::policy::Access;

const POINTER: Cause = Cause::own(Reason::VersionControl, "it leads git to a repository");
/// Each takes four mounts and a copy of its config.
const MOST_REPOSITORIES: usize = 300;

/// `own` is the workspace's own repository, which is protected already.
pub fn keep(
    protector: &mut Protector,
    workspace: &Path,
    own: Option<&Repository>,
    shared: &GitFiles,
    configs: &mut Configs,
) -> Result<()> {
    keep_named_by_variables(protector, shared, configs)?;
    let files = &protector.inputs.policy.filesystem;
    let can_write = files.workspace.value == Access::Write || !files.write.is_empty();
    // In a project a nested clone is mostly a build's, and a mount would stop `make clean`.
    if own.is_none() && can_write && !protector.inputs.place.caller.is_copy {
        keep_all_in(protector, workspace, shared, configs)?;
    }
    Ok(())
}

fn keep_named_by_variables(
    protector: &mut Protector,
    shared: &GitFiles,
    configs: &mut Configs,
) -> Result<()> {
    let inputs = protector.inputs;
    let path_of = |name| {
        let value = inputs.variables.get(name).filter(|value| !value.is_empty());
        value.map(|value| inputs.place.cwd.join(value))
    };
    for named in ["GIT_DIR", "GIT_COMMON_DIR"].into_iter().filter_map(path_of) {
        let Some(found) = protector.existing(&named)? else { continue };
        let is_folder = found.is_folder();
        protector.guard_links(found.links, &POINTER);
        let folder = if is_folder {
            Some(found.path)
        } else {
            protector.keep(&named, POINTER)?;
            repository::named_in(protector, &named)?
        };
        let Some(folder) = folder else { continue };
        // An empty one is about to be made by `git init`.
        if protector.names_in(&folder)?.is_empty() {
            continue;
        }
        let repository = repository::at(protector, folder)?;
        // With no other word, git takes the working folder for the top of the work tree.
        let tree = path_of("GIT_WORK_TREE").unwrap_or(inputs.place.cwd.clone());
        let tree = protector.existing(&tree)?.map(|found| found.path);
        keep_if_writable(protector, &repository, tree.as_deref(), shared, configs)?;
        keep_if_writable(protector, &repository, None, shared, configs)?;
    }
    Ok(())
}

fn keep_if_writable(
    protector: &mut Protector,
    repository: &Repository,
    tree: Option<&Path>,
    shared: &GitFiles,
    configs: &mut Configs,
) -> Result<()> {
    let inputs = protector.inputs;
    if inputs.is_writable(&repository.common) || tree.is_some_and(|it| inputs.is_writable(it)) {
        keep_with_submodules(protector, repository, tree, shared, configs)?;
    }
    Ok(())
}

fn keep_all_in(
    protector: &mut Protector,
    workspace: &Path,
    shared: &GitFiles,
    configs: &mut Configs,
) -> Result<()> {
    let found = search(protector.inputs.host, workspace, Limits::THOROUGH);
    // A stage withholds or names a change to any repository, whether or not it was found.
    let is_staged = protector.inputs.options.overlay.is_some();
    for (folder, error) in found.closed.into_iter().filter(|_| !is_staged) {
        if error.kind() != ErrorKind::PermissionDenied || could_be_entered(protector, &folder)? {
            cover(protector, folder);
        }
    }
    let bare = found.bare.into_iter().map(|folder| (folder, true));
    // The workspace's own `.git`, if it has one, has been judged already.
    let trees = found.work_trees.into_iter().filter(|tree| tree != workspace);
    let mut all: Vec<_> = bare.chain(trees.map(|tree| (tree, false))).collect();
    all.sort_by_key(|(folder, _)| folder.components().count());
    let left_out = all.get(MOST_REPOSITORIES).and_then(|(folder, _)| folder.parent());
    if let Some(folder) = left_out.or(found.unfinished.first().map(PathBuf::as_path)) {
        protector.added.notices.push(Notice::RepositoriesUnsearched(folder.into()));
    }
    for (folder, is_bare) in all.into_iter().take(MOST_REPOSITORIES) {
        match keep_one(protector, &folder, is_bare, shared, configs) {
            Err(error) if error.is::<Locked>() => cover(protector, folder),
            result => result.with_context(|| format!("cannot protect {}", folder.display()))?,
        }
    }
    Ok(())
}

fn keep_one(
    protector: &mut Protector,
    folder: &Path,
    is_bare: bool,
    shared: &GitFiles,
    configs: &mut Configs,
) -> Result<()> {
    if is_bare {
        let repository = Repository { own: folder.into(), common: folder.into() };
        return keep_with_submodules(protector, &repository, None, shared, configs);
    }
    keep_dot_git(protector, folder)?;
    let Some(own) = repository::git_folder(protector, folder)? else { return Ok(()) };
    let repository = if !protector.inputs.is_writable(&own) {
        // A command may have written that `.git`, so it counts only if the far end points back.
        repository::find(protector, folder)?
    } else if protector.names_in(&own)?.is_empty() {
        None
    } else {
        Some(repository::at(protector, own)?)
    };
    match repository {
        Some(it) => keep_with_submodules(protector, &it, Some(folder), shared, configs),
        None => Ok(()),
    }
}

/// Another user's closed folder, such as `lost+found`, is closed to the command too.
fn could_be_entered(protector: &Protector, folder: &Path) -> Result<bool> {
    let entry = protector.inputs.host.entry(folder).with_context(|| cannot_read(folder))?;
    Ok(entry.is_some_and(|entry| entry.is_own) || protector.may(folder, Permission::Execute)?)
}

fn cover(protector: &mut Protector, folder: PathBuf) {
    let cover = Exception { path: folder.clone(), folder: true, cause: UNKNOWN, yields: false };
    protector.added.rules.read_only.push(cover);
    protector.added.notices.push(Notice::RepositoryUnknown(folder));
}
