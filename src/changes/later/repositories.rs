//! Notices what a run leaves in git folders that will make git run something.
//!
//! Mounts protect the hooks and config of the repositories that the plan found. This is for those
//! that it could not or did not find, and for the files that git must be able to write.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::gitlinks::Gitlinks;
use super::part::Part;
use super::read::content;
use super::table::{GIT_CONFIG, GIT_HOOK, IN_A_GIT_FOLDER};
use crate::changes::git;
use crate::git::allowed::is_allowed;
use crate::git::config::Config;
use crate::git::search::{Limits, search};
use crate::git::settings::{Key, Settings};
use crate::git::{HOOKS, pointer};
use crate::host::look::Machine;

const UNREADABLE: &str = "sbx cannot see all of it, and git may run what it holds";
const ENCLOSES: &str = "the workspace is now a repository itself, so later runs no longer keep \
                        the hooks and config of those inside it read-only";

/// Of one git folder's remotes, work trees or submodules.
const MOST_ENTRIES: usize = 1000;
const MOST_GIT_FOLDERS: usize = 5000;

/// What `git init` and `git clone` write, beyond the switches that any run may set.
const OF_A_NEW_REPOSITORY: &[&str] = &[
    "core.bare",
    "core.logallrefupdates",
    "core.symlinks",
    "core.worktree",
    "extensions.objectformat",
    "extensions.refstorage",
    "branch.remote",
    "remote.fetch",
    "remote.mirror",
    "remote.partialclonefilter",
    "remote.promisor",
    "remote.url",
];

pub struct Repositories {
    root: PathBuf,
    /// The git folders whose hooks and config the plan protects.
    protected: BTreeSet<PathBuf>,
    gitlinks: Gitlinks,
    /// Each folder that was too crowded to read, with its time of change.
    crowded: BTreeMap<PathBuf, Option<(i64, i64)>>,
    was_repository: bool,
    before: Files,
}

/// Each file that acts later: what it holds, which part of that acts, and when.
#[derive(Default)]
struct Files(BTreeMap<PathBuf, (Vec<u8>, Part, &'static str)>);

impl Repositories {
    pub fn begin(root: &Path, protected: BTreeSet<PathBuf>) -> Self {
        let mut watch = Self {
            root: root.into(),
            protected,
            gitlinks: Gitlinks::begin(root),
            crowded: BTreeMap::new(),
            was_repository: root.join(".git").exists(),
            before: Files::default(),
        };
        let (files, crowded) = watch.read_all(Limits::QUICK);
        watch.before = files;
        watch.crowded = crowded.into_iter().map(|it| (it.clone(), change_time(&it))).collect();
        watch
    }

    /// The files that run something which they did not run before, each with when it does.
    pub fn gained(&self) -> Vec<(PathBuf, &'static str)> {
        // A large project is searched further only if the run changed one of its crowded folders.
        let is_as_crowded = !self.crowded.is_empty()
            && self.crowded.iter().all(|(folder, then)| *then == change_time(folder));
        let is_quick = self.was_repository && is_as_crowded;
        let (now, _) = self.read_all(if is_quick { Limits::QUICK } else { Limits::THOROUGH });
        let mut gained = Vec::new();
        for (path, (new, part, when)) in now.0 {
            let old = self.before.0.get(&path).map(|(old, ..)| &old[..]);
            if part.gains(old, &new) {
                gained.push((path, when));
            }
        }
        // `git status` now enters these, so all that they hold is news.
        let entered = self.gitlinks.gained(&self.root);
        let mut theirs = Files::default();
        self.read_git_folders(entered.iter().map(|tree| git::folder(tree)).collect(), &mut theirs);
        for (path, (new, part, when)) in theirs.0 {
            if part.gains(None, &new) {
                gained.push((path, when));
            }
        }
        let dot_git = self.root.join(".git");
        let holds_others = self.protected.iter().any(|folder| folder.starts_with(&self.root));
        if holds_others && !self.was_repository && dot_git.exists() {
            gained.push((dot_git, ENCLOSES));
        }
        gained
    }

    /// Also returns the folders that were not read to their end.
    fn read_all(&self, limits: Limits) -> (Files, Vec<PathBuf>) {
        let found = search(&Machine::default(), &self.root, limits);
        let mut files = Files::default();
        for (folder, _) in found.closed {
            // A database's folder often belongs to another user, and git would not trust that.
            if folder.metadata().is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw()) {
                files.add_unreadable(folder);
            }
        }
        let mut folders: Vec<_> = found.work_trees.iter().map(|tree| git::folder(tree)).collect();
        folders.extend(found.bare);
        folders.extend(self.protected.iter().cloned());
        self.read_git_folders(folders, &mut files);
        (files, found.unfinished)
    }

    fn read_git_folders(&self, mut waiting: Vec<PathBuf>, files: &mut Files) {
        let mut seen = BTreeSet::new();
        while let Some(named) = waiting.pop() {
            let folder = named.canonicalize().unwrap_or(named);
            if !seen.insert(folder.clone()) {
                continue;
            }
            if seen.len() > MOST_GIT_FOLDERS {
                files.add_unreadable(folder);
                break;
            }
            waiting.extend(self.read_git_folder(&folder, files));
        }
    }

    /// Returns the git folders that this one holds or names.
    fn read_git_folder(&self, folder: &Path, files: &mut Files) -> Vec<PathBuf> {
        let names = files.list(folder);
        let has = |name: &str| names.iter().any(|path| path.ends_with(name));
        if !has("HEAD") && !has("config") {
            // The name of a submodule may have slashes.
            let is_in_modules = folder.iter().any(|part| part == "modules");
            return names.into_iter().filter(|path| is_in_modules && path.is_dir()).collect();
        }
        for row in IN_A_GIT_FOLDER {
            for pattern in row.paths.iter().filter(|it| it.split('/').next().is_some_and(has)) {
                let paths = match pattern.strip_suffix('/') {
                    Some(name) => files.list(&folder.join(name)),
                    None => vec![folder.join(pattern)],
                };
                for path in paths {
                    files.add(path, row.part, row.when);
                }
            }
        }
        let mut others = Vec::new();
        for name in ["modules", "worktrees"].into_iter().filter(|name| has(name)) {
            others.extend(files.list(&folder.join(name)));
        }
        if self.protected.contains(folder) {
            return others;
        }
        if has("commondir") {
            let text = content(&folder.join("commondir")).unwrap_or_default();
            others.push(folder.join(pointer::path(&text)));
        }
        if has("hooks") {
            for path in files.list(&folder.join("hooks")) {
                if HOOKS.iter().any(|hook| path.ends_with(hook)) {
                    files.add(path, Part::All, GIT_HOOK);
                }
            }
        }
        for name in ["config", "config.worktree"].into_iter().filter(|name| has(name)) {
            if let Some(text) = content(&folder.join(name)) {
                let lines = Part::Lines(|_| true);
                files.0.insert(folder.join(name), (unusual_settings(&text), lines, GIT_CONFIG));
            }
        }
        others
    }
}

impl Files {
    fn add(&mut self, path: PathBuf, part: Part, when: &'static str) {
        if let Some(bytes) = content(&path) {
            self.0.insert(path, (bytes, part, when));
        }
    }

    fn add_unreadable(&mut self, folder: PathBuf) {
        self.0.insert(folder, (Vec::new(), Part::All, UNREADABLE));
    }

    /// A folder that cannot be listed whole is itself something to name.
    fn list(&mut self, folder: &Path) -> Vec<PathBuf> {
        let list = || -> std::io::Result<Vec<_>> {
            folder.read_dir()?.take(MOST_ENTRIES + 1).map(|entry| Ok(entry?.path())).collect()
        };
        match list() {
            Ok(paths) if paths.len() <= MOST_ENTRIES => return paths,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            _ => self.add_unreadable(folder.into()),
        }
        Vec::new()
    }
}

fn change_time(folder: &Path) -> Option<(i64, i64)> {
    folder.metadata().ok().map(|about| (about.ctime(), about.ctime_nsec()))
}

/// A line for each key that a plain clone would not have. All of it, if git may read it otherwise.
fn unusual_settings(text: &[u8]) -> Vec<u8> {
    let Some(settings) = Settings::of(&Config::parse(text)) else { return text.into() };
    let empty = Settings([].into());
    let is_usual = |key: &Key| {
        OF_A_NEW_REPOSITORY.contains(&&*format!("{}.{}", key.section, key.name))
            || is_allowed(key, &empty, &settings)
    };
    let unusual = settings.0.iter().filter(|(key, _)| !is_usual(key));
    unusual.map(|(key, values)| format!("{key:?} {values:?}\n")).collect::<String>().into()
}
