//! The repository behind the workspace, and the parts of it that make git run code.

use std::path::{Path, PathBuf};

use super::Survey;
use super::git_config::{GitConfig, quote};
use super::resolve::{existing, read_small, resolve};
use crate::sandbox::guard::Guard;
use crate::sandbox::view::Cause;

pub const GIT_CONTROL: Cause = Cause::own("git's hooks and config are read-only");

/// Folders of `.git/modules` that are searched for submodules. The rest are kept read-only whole.
const MAX_MODULE_FOLDERS: usize = 400;

/// The user's settings that shape a commit. None of them names a program or holds a secret.
const IDENTITY: &[&str] = &[
    "user.name",
    "user.email",
    "author.name",
    "author.email",
    "committer.name",
    "committer.email",
    "init.defaultbranch",
    "core.autocrlf",
    "core.eol",
    "pull.rebase",
    "safe.directory",
];

struct Repository {
    /// Holds this work tree's HEAD and index.
    own: PathBuf,
    /// Holds the objects, hooks and config.
    common: PathBuf,
}

impl Survey<'_> {
    /// Protects the repository, and returns its folder if that lies outside the workspace.
    pub(super) fn add_git(&mut self, workspace: &Path) -> Option<PathBuf> {
        let repository =
            find_repository(workspace).filter(|found| !self.home.starts_with(&found.common));
        let users_hooks =
            self.policy.filesystem.toolchains.value.then(|| {
                self.seed_git_identity(repository.as_ref().map(|found| found.own.as_path()))
            });
        let dot_git = workspace.join(".git");
        if dot_git.is_file() || is_locked(&dot_git) {
            self.keep(&dot_git);
        }
        let Repository { own, common } = repository?;
        let outside = !common.starts_with(workspace);
        if outside {
            self.writable.push(common.clone());
        }
        users_hooks.flatten().into_iter().for_each(|hooks| self.keep(&workspace.join(hooks)));
        if own != common {
            self.keep(&own.join("commondir"));
            self.keep(&own.join("gitdir"));
        }
        self.keep_hooks_and_config(&dot_git_or(&dot_git, &common), Some(workspace), &own);
        self.keep_submodules(&common, &own);
        outside.then_some(common)
    }

    fn keep_submodules(&mut self, common: &Path, own: &Path) {
        let mut pending = vec![common.join("modules")];
        pending.extend((own != common).then(|| own.join("modules")));
        for _ in 0..MAX_MODULE_FOLDERS {
            let Some(folder) = pending.pop() else { return };
            if is_locked(&folder) {
                self.keep(&folder);
            } else if ["config", "HEAD"].iter().any(|name| folder.join(name).is_file()) {
                self.keep_hooks_and_config(&folder, None, &folder);
                pending.push(folder.join("modules"));
            } else {
                pending.extend(folders_in(&folder));
            }
        }
        pending.iter().filter(|folder| folder.exists()).for_each(|folder| self.keep(folder));
    }

    fn keep_hooks_and_config(&mut self, common: &Path, work_tree: Option<&Path>, own: &Path) {
        let hooks = common.join("hooks");
        match resolve(&hooks) {
            Ok(found) if found.kind.is_none() && found.links.is_empty() && is_writable(common) => {
                self.folders.push(found.path.clone());
                let exception = self.exception(found, GIT_CONTROL, true);
                self.rules.read_only.push(exception);
            }
            _ => self.keep(&hooks),
        }
        // git would take its config from the folder that this file names.
        self.keep(&common.join("commondir"));
        self.keep(&common.join("config"));

        let home = self.home.clone();
        let mut config = GitConfig::new(&home, Some(own));
        config.read(&common.join("config"));
        let mut files = vec!["commondir"];
        if config.get("extensions.worktreeconfig").is_some() {
            self.keep(&own.join("config.worktree"));
            self.keep(&common.join("config.worktree"));
            config.read(&own.join("config.worktree"));
            files.push("config.worktree");
        }
        let submodule =
            config.get("core.worktree").map(|tree| own.join(tree)).filter(|_| work_tree.is_none());
        submodule
            .iter()
            .map(|tree| tree.join(".git"))
            .filter(|file| file.is_file())
            .for_each(|file| self.keep(&file));
        let work_tree = work_tree.or(submodule.as_deref());
        let hooks =
            work_tree.zip(config.get("core.hookspath")).map(|(tree, path)| config.path(path, tree));
        let hooks = hooks.filter(|hooks| Some(hooks.as_path()) != work_tree);
        config.included.iter().chain(&hooks).for_each(|path| self.keep(path));

        // A mount for each would slow the start of a repository with many work trees.
        for other in folders_in(&common.join("worktrees")).filter(|other| other != own) {
            self.guards.extend(files.iter().filter_map(|file| Guard::file(other.join(file))));
        }
    }

    /// Keeps `path` read-only, or absent.
    fn keep(&mut self, path: &Path) {
        let Ok(found) = resolve(path) else { return };
        let exists = found.kind.is_some();
        let exception = self.exception(found, GIT_CONTROL, true);
        if exists {
            self.rules.read_only.push(exception);
        } else if self.writable.iter().any(|place| exception.path.starts_with(place)) {
            self.guards.push(Guard::absent(exception.path));
        }
    }

    /// Returns the user's `core.hooksPath`, if that is a folder in each work tree.
    fn seed_git_identity(&mut self, git_folder: Option<&Path>) -> Option<String> {
        let settings =
            self.variables.path("XDG_CONFIG_HOME").map_or(self.home.join(".config"), Into::into);
        let mut config = GitConfig::new(&self.home, git_folder);
        match self.variables.path("GIT_CONFIG_GLOBAL") {
            Some(file) => config.read(file),
            None => [settings.join("git/config"), self.home.join(".gitconfig")]
                .iter()
                .for_each(|file| config.read(file)),
        }
        let mut text = String::new();
        for (key, value) in
            config.entries.iter().filter(|(key, _)| IDENTITY.contains(&key.as_str()))
        {
            let (section, name) = key.split_once('.').unwrap_or_default();
            text += &format!("[{section}]\n\t{name} = {}\n", quote(value));
        }
        // Without the user's ignore list, `git add -A` would take in other files than outside.
        let named = config.get("core.excludesfile").map(|path| config.path(path, &self.home));
        if let Some(ignored) = self.read_setting(&named.unwrap_or(settings.join("git/ignore"))) {
            text += "[core]\n\texcludesfile = ~/.gitignore\n";
            self.seeds.push((self.home.join(".gitignore"), ignored.into()));
        }
        if !text.is_empty() {
            self.seeds.push((self.home.join(".gitconfig"), text.into()));
        }
        config.get("core.hookspath").filter(|path| !path.starts_with(['/', '~'])).map(Into::into)
    }
}

/// By way of `.git` if that is a symlink, so that the link is guarded.
fn dot_git_or(dot_git: &Path, common: &Path) -> PathBuf {
    if dot_git.is_dir() { dot_git } else { common }.into()
}

fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

/// A command can write a `.git` file or symlink, so one that leads out of the workspace counts
/// only if the far end, which the command cannot write, points back.
fn find_repository(workspace: &Path) -> Option<Repository> {
    let dot_git = existing(&workspace.join(".git"))?;
    let own = if dot_git.is_folder() {
        dot_git.path
    } else {
        let text = read_small(&dot_git.path)?;
        existing(&workspace.join(text.strip_prefix("gitdir:")?.trim()))?.path
    };
    if own.starts_with(workspace) {
        // Not by its HEAD, which one run could move away for the next.
        return own
            .read_dir()
            .ok()?
            .next()
            .is_some()
            .then(|| Repository { common: own.clone(), own });
    }
    let leads_to =
        |text: &str| existing(&own.join(text.trim_end_matches(['\n', '\r']))).map(|to| to.path);
    let common = match read_small(&own.join("commondir")) {
        Some(text) => {
            let common = leads_to(&text)?;
            let back = own.join(read_small(&own.join("gitdir"))?.trim_end_matches(['\n', '\r']));
            let points_back = back.ends_with(".git") && existing(back.parent()?)?.path == workspace;
            (points_back && own.parent()? == common.join("worktrees")).then_some(common)?
        }
        None => {
            let mut config = GitConfig::new(workspace, None);
            config.read(&own.join("config"));
            (leads_to(config.get("core.worktree")?)? == workspace).then(|| own.clone())?
        }
    };
    common.join("config").is_file().then_some(Repository { own, common })
}

/// A command can lock a folder in one run to hide what it holds, and unlock it in the next.
fn is_locked(folder: &Path) -> bool {
    let needed = rustix::fs::Access::READ_OK | rustix::fs::Access::EXEC_OK;
    rustix::fs::access(folder, needed) == Err(rustix::io::Errno::ACCESS) && folder.is_dir()
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
}
