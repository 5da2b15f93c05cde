//! The files that make git, Mercurial or Jujutsu run a program, outside the sandbox and later.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::additions::Additions;
use super::git_files::{self, GitFiles};
use super::inputs::{Inputs, SMALL_FILE};
use super::protector::{Found, Locked, Protector};
use super::repository::{self, Repository};
use crate::git::HOOKS;
use crate::git::config::{self, Config};
use crate::host::look::{FileKind, Permission};
use crate::notice::Notice;
use crate::plan::view::Exception;
use crate::plan::{Cause, Content, Guard, Reason};

const GIT: Cause = Cause::own(Reason::VersionControl, "git's hooks and config are read-only");
const OTHER: Cause = Cause::own(Reason::VersionControl, "the repository's config is read-only");
const UNKNOWN: Cause = Cause::own(Reason::VersionControl, "sbx cannot read where git's hooks are");

/// More than this refuses the run.
const MAX_MODULE_FOLDERS: usize = 10_000;

/// Each tool's folder, and its files that can name a program or another config.
const OTHER_TOOLS: &[(&str, &[&str])] = &[
    (".hg", &["hgrc", "hgrc-not-shared", "sharedpath"]),
    (
        ".jj",
        &["repo/config.toml", "repo/config-id", "workspace-config.toml", "workspace-config-id"],
    ),
];

/// Config files, each with what it holds.
type Configs = Vec<(PathBuf, Vec<u8>)>;

#[derive(Default)]
pub struct Checkout {
    pub repository: Option<Repository>,
    /// The repository's folder, if that lies outside the workspace. A command can write there too.
    pub outside: Option<PathBuf>,
    /// Those of the repository and of its submodules.
    pub git_configs: Configs,
    pub added: Additions,
}

pub fn protect(inputs: &Inputs) -> Result<Checkout> {
    let Some(workspace) = &inputs.place.workspace else { return Ok(Checkout::default()) };
    let mut protector = Protector::new(inputs);
    let repository = match repository::find(&mut protector, workspace) {
        Ok(found) => found.filter(|found| !inputs.home.starts_with(&found.common)),
        Err(error) => {
            cover_everything(&mut protector, error)?;
            return Ok(Checkout { added: protector.added, ..Checkout::default() });
        }
    };
    let common = repository.as_ref().map(|found| found.common.clone());
    let outside = common.filter(|common| !common.starts_with(workspace));

    let inputs = inputs.clone().with_writable(outside.clone());
    let mut protector = Protector { inputs: &inputs, added: protector.added };
    let mut git_configs = Vec::new();
    if let Err(error) = keep_all(&mut protector, workspace, repository.as_ref(), &mut git_configs) {
        cover_everything(&mut protector, error)?;
    }
    Ok(Checkout { repository, outside, git_configs, added: protector.added })
}

/// A locked file could make a hook of any other file, so nothing stays writable. Any other error
/// refuses the run.
fn cover_everything(protector: &mut Protector, error: anyhow::Error) -> Result<()> {
    let Some(Locked(locked)) = error.downcast_ref() else { return Err(error) };
    for path in &protector.inputs.writable {
        let cover = Exception { path: path.clone(), folder: true, cause: UNKNOWN, yields: false };
        protector.added.rules.read_only.push(cover);
    }
    protector.added.notices.push(Notice::HooksUnknown(locked.clone()));
    Ok(())
}

fn keep_all(
    protector: &mut Protector,
    workspace: &Path,
    repository: Option<&Repository>,
    configs: &mut Configs,
) -> Result<()> {
    let inputs = protector.inputs;
    let system = inputs.variables.path("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".as_ref());
    let paths = [vec![system.into()], git_files::of_the_user(inputs)].concat();
    let shared = git_files::read(protector, paths)?;
    for path in &shared.paths {
        keep_if_in_workspace(protector, path, workspace)?;
    }
    keep_dot_git(protector, workspace)?;
    if let Some(repository) = repository {
        keep_repository(protector, repository, Some(workspace), &shared, configs)?;
        keep_submodules(protector, repository, workspace, &shared, configs)?;
    }
    for (folder, files) in OTHER_TOOLS {
        let folder = workspace.join(folder);
        if protector.existing(&folder)?.is_some() {
            for file in *files {
                protector.keep(&folder.join(file), OTHER)?;
            }
        }
    }
    Ok(())
}

/// Elsewhere, a command can write the user's settings only if the user granted that.
fn keep_if_in_workspace(protector: &mut Protector, path: &Path, workspace: &Path) -> Result<()> {
    let (Found::Path(found) | Found::Locked(found)) = protector.find(path)? else { return Ok(()) };
    let mut steps = found.links.iter().map(|(link, _)| link).chain([&found.path]);
    if steps.any(|step| step.starts_with(workspace)) {
        protector.keep(path, GIT)?;
    }
    Ok(())
}

/// A `.git` that is a file or a symlink says where the repository is.
fn keep_dot_git(protector: &mut Protector, tree: &Path) -> Result<()> {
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
    keep_hooks_folder(protector, common)?;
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
    if let Some(text) = files.first {
        configs.push((common.join("config"), text));
    }

    let mut tree = tree.map(Path::to_owned);
    if tree.is_none()
        && let Some(named) = files.config.values("core", "worktree").last()
    {
        tree = protector.existing(&own.join(OsStr::from_bytes(named)))?.map(|found| found.path);
    }
    for config in [&shared.config, &files.config] {
        keep_named_programs(protector, config, tree.as_deref().unwrap_or(common))?;
    }
    guard_other_work_trees(protector, common, own)?;
    Ok(tree)
}

fn keep_named_programs(protector: &mut Protector, config: &Config, tree: &Path) -> Result<()> {
    let inputs = protector.inputs;
    for text in config.values("core", "hookspath").filter(|text| !text.is_empty()) {
        let Some(hooks) = git_files::expand_path(inputs, text, tree)? else { continue };
        let found = protector.existing(&hooks)?.map(|found| found.path);
        let holds = |place: &Path| found.as_ref().is_some_and(|found| place.starts_with(found));
        if holds(tree) || inputs.writable.iter().any(|place| holds(place)) {
            for name in HOOKS {
                protector.keep(&hooks.join(name), GIT)?;
            }
        } else {
            protector.keep(&hooks, GIT)?;
            watch_what_hooks_run(protector, &hooks)?;
        }
    }
    for text in config.values("core", "fsmonitor").filter(|text| text.contains(&b'/')) {
        if let Some(program) = git_files::expand_path(inputs, text, tree)? {
            protector.keep(&program, GIT)?;
        }
    }
    Ok(())
}

/// A missing folder is made, since a mount is a better wall than a guard.
fn keep_hooks_folder(protector: &mut Protector, common: &Path) -> Result<()> {
    let hooks = common.join("hooks");
    if let Found::Path(found) = protector.find(&hooks)?
        && found.kind.is_none()
        && found.links.is_empty()
        && protector.may(common, Permission::Write)?
    {
        protector.added.folders.push(found.path.clone());
        let exception = Exception { path: found.path, folder: true, cause: GIT, yields: true };
        protector.added.rules.read_only.push(exception);
        return Ok(());
    }
    protector.keep(&hooks, GIT)?;
    watch_what_hooks_run(protector, &hooks)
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
    workspace: &Path,
    shared: &GitFiles,
    configs: &mut Configs,
) -> Result<()> {
    let mut folders = vec![top.common.join("modules")];
    if top.own != top.common {
        folders.push(top.own.join("modules"));
    }
    let mut trees = vec![workspace.to_owned()];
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
