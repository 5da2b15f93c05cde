//! The files that make git, Mercurial or Jujutsu run a program, outside the sandbox and later.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Survey;
use super::find::{Found, Locked, SMALL_FILE};
use super::git_files::GitFiles;
use super::repository::Repository;
use crate::git::HOOKS;
use crate::git::config::{self, Config};
use crate::host::look::{FileKind, Permission};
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

impl Survey<'_> {
    /// Protects the repository, and returns its folder if that lies outside the workspace.
    pub(super) fn add_version_control(&mut self, workspace: &Path) -> Result<Option<PathBuf>> {
        let result = self.keep_repositories(workspace);
        if let Some(Locked(path)) = result.as_ref().err().and_then(anyhow::Error::downcast_ref) {
            // What it holds could make a hook of any file.
            let cover = |path: &PathBuf| Exception {
                path: path.clone(),
                folder: true,
                cause: UNKNOWN,
                yields: false,
            };
            self.rules.read_only.extend(self.writable.iter().map(cover));
            self.notices.push(format!(
                "{} cannot be read, so sbx cannot tell where git's hooks are and keeps everything \
                 read-only; `chmod u+rwX` on it cures that",
                path.display()
            ));
        } else {
            result?;
        }
        let common = self.repository.as_ref().map(|found| found.common.clone());
        Ok(common.filter(|common| !common.starts_with(workspace)))
    }

    fn keep_repositories(&mut self, workspace: &Path) -> Result<()> {
        let found = self.find_repository(workspace)?;
        self.repository = found.filter(|found| !self.home.starts_with(&found.common));
        let common = self.repository.as_ref().map(|found| found.common.clone());
        self.writable.extend(common.filter(|common| !common.starts_with(workspace)));

        let system = self.variables.path("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".as_ref());
        let shared = self.read_git_files([vec![system.into()], self.users_git_files()].concat())?;
        shared.paths.iter().try_for_each(|path| self.keep_if_writable(path))?;

        self.keep_dot_git(workspace)?;
        if let Some(repository) = self.repository.clone() {
            self.keep_repository(&repository, Some(workspace), &shared)?;
            self.keep_submodules(&repository, workspace, &shared)?;
        }
        for (folder, files) in OTHER_TOOLS {
            let folder = workspace.join(folder);
            if self.existing(&folder)?.is_some() {
                files.iter().try_for_each(|file| self.keep(&folder.join(file), OTHER))?;
            }
        }
        Ok(())
    }

    /// The user's settings lie where a command could write only under a wide grant.
    fn keep_if_writable(&mut self, path: &Path) -> Result<()> {
        let (Found::Path(found) | Found::Locked(found)) = self.find(path)? else { return Ok(()) };
        let in_workspace =
            |path: &PathBuf| self.place.workspace.iter().any(|w| path.starts_with(w));
        let mut steps = found.links.iter().map(|(link, _)| link).chain([&found.path]);
        if steps.any(in_workspace) { self.keep(path, GIT) } else { Ok(()) }
    }

    /// A `.git` that is a file or a symlink says where the repository is.
    fn keep_dot_git(&mut self, tree: &Path) -> Result<()> {
        match self.existing(&tree.join(".git"))? {
            Some(found) if found.is_folder() => drop(self.exception(found, GIT, true)),
            Some(_) => self.keep(&tree.join(".git"), GIT)?,
            None => {}
        }
        Ok(())
    }

    /// Returns the work tree, which a submodule's config names.
    fn keep_repository(
        &mut self,
        Repository { own, common }: &Repository,
        tree: Option<&Path>,
        shared: &GitFiles,
    ) -> Result<Option<PathBuf>> {
        self.keep_hooks_folder(&common.join("hooks"), common)?;
        // git would take its config from the folder that this file names.
        self.keep(&common.join("commondir"), GIT)?;
        if own != common {
            self.keep(&own.join("commondir"), GIT)?;
            self.keep(&own.join("gitdir"), GIT)?;
        }
        let mut paths = vec![common.join("config"), common.join("config.worktree")];
        paths.extend((own != common).then(|| own.join("config.worktree")));
        let files = self.read_git_files(paths)?;
        files.paths.iter().try_for_each(|path| self.keep(path, GIT))?;
        self.git_configs.extend(files.first.map(|text| (common.join("config"), text)));

        let named = files.config.values("core", "worktree").last();
        let named = named.map(|text| own.join(OsStr::from_bytes(text)));
        let tree = match (tree, named) {
            (None, Some(named)) => self.existing(&named)?.map(|found| found.path),
            _ => tree.map(Into::into),
        };
        for config in [&shared.config, &files.config] {
            self.keep_named_programs(config, tree.as_deref().unwrap_or(common))?;
        }
        self.guard_other_work_trees(common, own)?;
        Ok(tree)
    }

    fn keep_named_programs(&mut self, config: &Config, tree: &Path) -> Result<()> {
        for text in config.values("core", "hookspath").filter(|text| !text.is_empty()) {
            let Some(hooks) = self.git_path(text, tree)? else { continue };
            let found = self.existing(&hooks)?.map(|found| found.path);
            let holds = |place: &Path| found.as_ref().is_some_and(|found| place.starts_with(found));
            if holds(tree) || self.writable.iter().any(|place| holds(place)) {
                HOOKS.iter().try_for_each(|name| self.keep(&hooks.join(name), GIT))?;
            } else {
                self.keep(&hooks, GIT)?;
                self.notice_what_hooks_run(&hooks)?;
            }
        }
        for text in config.values("core", "fsmonitor").filter(|text| text.contains(&b'/')) {
            let program = self.git_path(text, tree)?;
            program.into_iter().try_for_each(|program| self.keep(&program, GIT))?;
        }
        Ok(())
    }

    /// One that is missing is made, as a mount is a better wall than a guard.
    fn keep_hooks_folder(&mut self, hooks: &Path, common: &Path) -> Result<()> {
        match self.find(hooks)? {
            Found::Path(found)
                if found.kind.is_none()
                    && found.links.is_empty()
                    && self.may(common, Permission::Write)? =>
            {
                self.folders.push(found.path.clone());
                let exception = Exception { folder: true, ..self.exception(found, GIT, true) };
                self.rules.read_only.push(exception);
                Ok(())
            }
            _ => self.keep(hooks, GIT).and_then(|()| self.notice_what_hooks_run(hooks)),
        }
    }

    /// A hook may be a link to a script of the project's, and husky's run the scripts one folder
    /// up. Those are the project's to edit, so a change is named and not refused.
    fn notice_what_hooks_run(&mut self, hooks: &Path) -> Result<()> {
        let Some(hooks) = self.existing(hooks)?.map(|found| found.path) else { return Ok(()) };
        let names = match self.names_in(&hooks) {
            Err(error) if error.is::<Locked>() && !self.is_writable(&hooks) => Vec::new(),
            names => names?,
        };
        let links = names.into_iter().filter(|(_, kind)| *kind == FileKind::Link);
        let husky =
            HOOKS.iter().filter(|_| hooks.ends_with("_")).map(|name| hooks.with_file_name(name));
        for script in links.map(|(path, _)| path).chain(husky) {
            let Found::Path(found) = self.find(&script)? else { continue };
            let end = match found.kind {
                None => Some(Content::Absent),
                Some(_) if !self.is_writable(&found.path) => None,
                Some(_) => self.read(&found.path, config::MAX_BYTES)?.map(Content::File),
            };
            let links = found.links.into_iter().map(|(link, to)| (link, Content::Link(to)));
            let notice = |(path, expected)| Guard { path, expected, cause: GIT, only_tells: true };
            self.guards.extend(links.chain(end.map(|end| (found.path, end))).map(notice));
        }
        Ok(())
    }

    /// A mount for each would stop `git worktree remove`.
    fn guard_other_work_trees(&mut self, common: &Path, own: &Path) -> Result<()> {
        for (records, kind) in self.names_in(&common.join("worktrees"))? {
            if kind != FileKind::Folder || records == own {
                continue;
            }
            self.mark_work_tree(&records)?;
            for file in ["commondir", "config.worktree"].map(|name| records.join(name)) {
                match self.find(&file)? {
                    Found::Path(found)
                        if found.links.is_empty() && found.kind == Some(FileKind::File) =>
                    {
                        let text = self.read(&file, SMALL_FILE)?;
                        self.guard(file, text.map_or(Content::Absent, Content::File), &GIT);
                    }
                    _ => self.keep(&file, GIT)?,
                }
            }
        }
        Ok(())
    }

    fn keep_submodules(
        &mut self,
        top: &Repository,
        workspace: &Path,
        shared: &GitFiles,
    ) -> Result<()> {
        let mut folders = vec![top.common.join("modules")];
        folders.extend((top.own != top.common).then(|| top.own.join("modules")));
        let (mut trees, mut seen) = (vec![workspace.to_owned()], std::collections::HashSet::new());
        loop {
            anyhow::ensure!(
                seen.len() <= MAX_MODULE_FOLDERS,
                "the repository has more than the limit of {MAX_MODULE_FOLDERS} submodules"
            );
            if let Some(folder) = folders.pop() {
                let Some(found) = self.existing(&folder)?.filter(|found| found.is_folder()) else {
                    continue;
                };
                let folder = self.exception(found, GIT, true).path;
                if !self.is_writable(&folder) || !seen.insert(folder.clone()) {
                    continue;
                }
                let names = self.names_in(&folder)?;
                let is_mark = |(path, kind): &(PathBuf, FileKind)| {
                    *kind != FileKind::Folder
                        && (path.ends_with("config") || path.ends_with("HEAD"))
                };
                if !names.iter().any(is_mark) {
                    folders.extend(names.into_iter().map(|(path, _)| path));
                    continue;
                }
                let module = Repository { own: folder.clone(), common: folder.clone() };
                let own_tree = folder.parent().filter(|_| folder.ends_with(".git"));
                let tree = self.keep_repository(&module, own_tree, shared)?;
                trees.extend(tree.filter(|tree| self.is_writable(tree)));
                folders.push(folder.join("modules"));
            } else if let Some(tree) = trees.pop() {
                self.keep_dot_git(&tree)?;
                folders.extend(self.submodules_in_place(&tree)?);
            } else {
                return Ok(());
            }
        }
    }

    /// The `.git` of each submodule that `.gitmodules` lists, which may be a whole repository.
    fn submodules_in_place(&mut self, tree: &Path) -> Result<Vec<PathBuf>> {
        let text = self.read(&tree.join(".gitmodules"), config::MAX_BYTES)?.unwrap_or_default();
        let listed = Config::parse(&text);
        let paths =
            listed.entries().filter(|(one, entry)| one.name == "submodule" && entry.name == "path");
        let paths = paths.map(|(_, entry)| tree.join(OsStr::from_bytes(entry.text())));
        Ok(paths.filter(|path| path != tree).map(|path| path.join(".git")).collect())
    }
}
