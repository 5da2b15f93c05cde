//! The files of one repository, and of its submodules, that make git run a program.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git_files::{self, GitFiles};
use super::inputs::{Inputs, SMALL_FILE};
use super::protector::{Found, Locked, Protector};
use super::repository::{self, Repository};
use crate::git::HOOKS;
use crate::git::config::{self, Config};
use crate::host::look::{FileKind, Permission};
use crate::plan::view::Exception;
use crate::plan::{Cause, Content, Guard, Reason};
use crate::policy::Access;

pub const GIT: Cause = Cause::own(Reason::VersionControl, "git's hooks and config are read-only");
pub const UNKNOWN: Cause =
    Cause::own(Reason::VersionControl, "sbx cannot read where git's hooks are");

/// More than this refuses the run.
const MAX_MODULE_FOLDERS: usize = 10_000;

/// Config files, each with what it holds.
pub type Configs = Vec<(PathBuf, Vec<u8>)>;

/// `tree` is its work tree, unless it is bare or its config names that.
pub fn keep_with_submodules(
    protector: &mut Protector,
    repository: &Repository,
    tree: Option<&Path>,
    shared: &GitFiles,
    configs: &mut Configs,
) -> Result<()> {
    let tree = keep_repository(protector, repository, tree, shared, configs)?;
    keep_submodules(protector, repository, tree, shared, configs)
}

/// A `.git` that is a file or a symlink says where the repository is.
pub fn keep_dot_git(protector: &mut Protector, tree: &Path) -> Result<()> {
    match protector.existing(&tree.join(".git"))? {
        Some(found) if found.is_folder() => protector.guard_links(found.links, &GIT),
        Some(_) => protector.keep(&tree.join(".git"), GIT)?,
        None => {}
    }
    Ok(())
}

/// Returns the work tree, which a submodule's config names.
fn keep_repository(
    protector: &mut Protector,
    Repository { own, common }: &Repository,
    tree: Option<&Path>,
    shared: &GitFiles,
    configs: &mut Configs,
) -> Result<Option<PathBuf>> {
    keep_hooks_folder(protector, &common.join("hooks"))?;
    // git would take its config from the folder that this file names.
    protector.keep(&common.join("commondir"), GIT)?;
    let mut paths = vec![common.join("config"), common.join("config.worktree")];
    if own != common {
        protector.keep(&own.join("commondir"), GIT)?;
        protector.keep(&own.join("gitdir"), GIT)?;
        paths.push(own.join("config.worktree"));
    }
    let files = git_files::read(protector, paths)?;
    for path in &files.paths {
        protector.keep(path, GIT)?;
    }
    protector.added.git_login_files.extend(files.with_logins);
    if let Some(text) = files.first
        && !configs.iter().any(|(known, _)| known.parent() == Some(common))
    {
        configs.push((common.join("config"), text));
    }

    let mut tree = tree.map(Path::to_owned);
    if tree.is_none()
        && let Some(named) = files.config.values("core", "worktree").last()
    {
        tree = protector.existing(&own.join(OsStr::from_bytes(named)))?.map(|found| found.path);
    }
    for config in [&shared.config, &files.config] {
        keep_named_programs(protector, config, Some(tree.as_deref().unwrap_or(common)))?;
    }
    guard_other_work_trees(protector, common, own)?;
    Ok(tree)
}

/// With no `tree` a relative path names nothing yet.
pub fn keep_named_programs(
    protector: &mut Protector,
    config: &Config,
    tree: Option<&Path>,
) -> Result<()> {
    let inputs = protector.inputs;
    let locate = |text| {
        let path = git_files::expand_path(inputs, text, tree.unwrap_or("".as_ref()))?;
        anyhow::Ok(path.filter(|path| path.is_absolute()))
    };
    for text in config.values("core", "hookspath").filter(|text| !text.is_empty()) {
        let Some(hooks) = locate(text)? else { continue };
        let found = protector.existing(&hooks)?.map(|found| found.path);
        let holds = |place: &Path| found.as_ref().is_some_and(|found| place.starts_with(found));
        if tree.is_some_and(holds) || inputs.writable.iter().any(|place| holds(place)) {
            for name in HOOKS {
                protector.keep(&hooks.join(name), GIT)?;
            }
        } else if found.is_none() && is_for_husky(inputs, &hooks) {
            keep_hooks_folder(protector, &hooks)?;
        } else {
            protector.keep(&hooks, GIT)?;
            watch_what_hooks_run(protector, &hooks)?;
        }
    }
    for text in config.values("core", "fsmonitor").filter(|text| text.contains(&b'/')) {
        if let Some(program) = locate(text)? {
            protector.keep(&program, GIT)?;
        }
    }
    Ok(())
}

/// husky fills this folder at each install, and git ignores it. So a new work tree lacks it.
fn is_for_husky(inputs: &Inputs, hooks: &Path) -> bool {
    let above = hooks.parent().and_then(|above| inputs.optional(above));
    hooks.ends_with("_")
        && inputs.policy.filesystem.workspace.value == Access::Write
        && above.is_some_and(|it| it.is_folder() && it.path.starts_with(inputs.place.base()))
}

/// A missing folder is made, since a mount is a better wall than a guard.
fn keep_hooks_folder(protector: &mut Protector, hooks: &Path) -> Result<()> {
    if let Found::Path(found) = protector.find(hooks)?
        && found.kind.is_none()
        && found.links.is_empty()
        && protector.may(hooks.parent().unwrap_or(hooks), Permission::Write)?
    {
        protector.added.folders.push(found.path.clone());
        let exception = Exception { path: found.path, folder: true, cause: GIT, yields: true };
        protector.added.rules.read_only.push(exception);
        return Ok(());
    }
    protector.keep(hooks, GIT)?;
    watch_what_hooks_run(protector, hooks)
}

/// A hook may be a link to a script of the project's, and husky's run the scripts one folder up.
/// Those are the project's to edit, so a change is named and not refused.
fn watch_what_hooks_run(protector: &mut Protector, hooks: &Path) -> Result<()> {
    let Some(hooks) = protector.existing(hooks)?.map(|found| found.path) else { return Ok(()) };
    let names = match protector.names_in(&hooks) {
        Err(error) if error.is::<Locked>() && !protector.inputs.is_writable(&hooks) => Vec::new(),
        names => names?,
    };
    let links = names.into_iter().filter(|(_, kind)| *kind == FileKind::Link);
    let mut scripts: Vec<_> = links.map(|(path, _)| path).collect();
    if hooks.ends_with("_") {
        scripts.extend(HOOKS.iter().map(|name| hooks.with_file_name(name)));
    }
    let watch = |path, expected| Guard { path, expected, cause: GIT, only_tells: true };
    for script in scripts {
        let Found::Path(found) = protector.find(&script)? else { continue };
        let content = match found.kind {
            None => Some(Content::Absent),
            Some(_) if !protector.inputs.is_writable(&found.path) => None,
            Some(_) => protector.read(&found.path, config::MAX_BYTES)?.map(Content::File),
        };
        for (link, target) in found.links {
            protector.added.guards.push(watch(link, Content::Link(target)));
        }
        if let Some(content) = content {
            protector.added.guards.push(watch(found.path, content));
        }
    }
    Ok(())
}

/// Their files get guards, since a mount on each would stop `git worktree remove`.
fn guard_other_work_trees(protector: &mut Protector, common: &Path, own: &Path) -> Result<()> {
    for (records, kind) in protector.names_in(&common.join("worktrees"))? {
        if kind != FileKind::Folder || records == own {
            continue;
        }
        repository::mark_work_tree(protector, &records)?;
        for file in ["commondir", "config.worktree"].map(|name| records.join(name)) {
            if let Found::Path(found) = protector.find(&file)?
                && found.links.is_empty()
                && found.kind == Some(FileKind::File)
            {
                let text = protector.read(&file, SMALL_FILE)?;
                protector.guard(file, text.map_or(Content::Absent, Content::File), &GIT);
            } else {
                protector.keep(&file, GIT)?;
            }
        }
    }
    Ok(())
}

/// Walks two lists that feed each other: the folders that may be repositories, and the work trees.
fn keep_submodules(
    protector: &mut Protector,
    top: &Repository,
    tree: Option<PathBuf>,
    shared: &GitFiles,
    configs: &mut Configs,
) -> Result<()> {
    let mut folders = vec![top.common.join("modules")];
    if top.own != top.common {
        folders.push(top.own.join("modules"));
    }
    let mut trees = Vec::from_iter(tree);
    let mut seen = HashSet::new();
    loop {
        anyhow::ensure!(
            seen.len() <= MAX_MODULE_FOLDERS,
            "the repository has more than the limit of {MAX_MODULE_FOLDERS} submodules"
        );
        let Some(folder) = folders.pop() else {
            let Some(tree) = trees.pop() else { return Ok(()) };
            keep_dot_git(protector, &tree)?;
            folders.extend(submodules_in_place(protector, &tree)?);
            continue;
        };
        let Some(found) = protector.existing(&folder)?.filter(|found| found.is_folder()) else {
            continue;
        };
        protector.guard_links(found.links, &GIT);
        let folder = found.path;
        if !protector.inputs.is_writable(&folder) || !seen.insert(folder.clone()) {
            continue;
        }
        let names = protector.names_in(&folder)?;
        let is_repository = names.iter().any(|(path, kind)| {
            *kind != FileKind::Folder && (path.ends_with("config") || path.ends_with("HEAD"))
        });
        if !is_repository {
            folders.extend(names.into_iter().map(|(path, _)| path));
            continue;
        }
        let module = Repository { own: folder.clone(), common: folder.clone() };
        let own_tree = if folder.ends_with(".git") { folder.parent() } else { None };
        if let Some(tree) = keep_repository(protector, &module, own_tree, shared, configs)?
            && protector.inputs.is_writable(&tree)
        {
            trees.push(tree);
        }
        folders.push(folder.join("modules"));
    }
}

/// The `.git` of each submodule that `.gitmodules` lists, which may be a whole repository.
fn submodules_in_place(protector: &mut Protector, tree: &Path) -> Result<Vec<PathBuf>> {
    let text = protector.read(&tree.join(".gitmodules"), config::MAX_BYTES)?.unwrap_or_default();
    let listed = Config::parse(&text);
    let paths =
        listed.entries().filter(|(one, entry)| one.name == "submodule" && entry.name == "path");
    let paths = paths.map(|(_, entry)| tree.join(OsStr::from_bytes(entry.text())));
    Ok(paths.filter(|path| path != tree).map(|path| path.join(".git")).collect())
}
