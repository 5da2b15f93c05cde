//! Notices when an ordinary run changes a file that runs unasked. It walks no whole tree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::part::Part;
use super::read::content;
use super::repositories::Repositories;
use super::table::{GIT_HOOK, TABLE};
use crate::changes::change::{RunsLater, quoted};
use crate::changes::git;

/// Of one folder.
const MOST_ENTRIES: usize = 200;

/// A file that runs: where it is named, and how.
pub struct Watched {
    pub path: PathBuf,
    pub part: Part,
    pub when: &'static str,
}

pub struct Watch {
    root: PathBuf,
    folders: Vec<PathBuf>,
    before: BTreeMap<PathBuf, Vec<u8>>,
    repositories: Repositories,
}

impl Watch {
    /// Looks in the workspace `root`, and in `cwd` below it. `protected` are the git folders whose
    /// hooks and config no command can write.
    pub fn begin(root: &Path, cwd: &Path, protected: BTreeSet<PathBuf>) -> Self {
        let mut folders = vec![root.to_owned()];
        folders.extend((cwd != root && cwd.starts_with(root)).then(|| cwd.to_owned()));
        let read = |one: Watched| Some((one.path.clone(), content(&one.path)?));
        let before = folders.iter().flat_map(|folder| watched(folder)).filter_map(read).collect();
        Self {
            root: root.into(),
            folders,
            before,
            repositories: Repositories::begin(root, protected),
        }
    }

    pub fn changed(&self) -> Vec<RunsLater> {
        let mut changed = BTreeMap::new();
        for Watched { path, part, when } in self.folders.iter().flat_map(|folder| watched(folder)) {
            let old = self.before.get(&path).map(Vec::as_slice);
            if content(&path).is_some_and(|new| part.gains(old, &new)) {
                // A link is named by the file that it leads to, which is the one to read.
                let real = path.canonicalize().ok().filter(|real| real.starts_with(&self.root));
                let shown = real.filter(|_| old.is_some()).unwrap_or(path);
                if let Ok(inside) = shown.strip_prefix(&self.root) {
                    changed.entry(quoted(inside)).or_insert(when);
                }
            }
        }
        for (path, when) in self.repositories.gained() {
            changed.entry(quoted(path.strip_prefix(&self.root).unwrap_or(&path))).or_insert(when);
        }
        changed.into_iter().map(|(path, when)| RunsLater { path, when: when.into() }).collect()
    }

    /// What [`Self::changed`] found, without the paths that the user is `told` of otherwise.
    pub fn untold<'a>(
        &self,
        changed: &[RunsLater],
        told: impl Iterator<Item = &'a Path>,
    ) -> Vec<RunsLater> {
        let told: Vec<_> =
            told.filter_map(|path| path.strip_prefix(&self.root).ok().map(quoted)).collect();
        changed.iter().filter(|one| !told.contains(&one.path)).cloned().collect()
    }
}

/// The table's files of the kind that runs unasked, and git's hooks that are links.
pub fn watched(folder: &Path) -> Vec<Watched> {
    // One listing spares a look at each path, unless the folder is crowded or cannot be listed.
    let top: Vec<_> = entries(folder.into()).map(|entry| entry.file_name()).collect();
    let may_be_there = |path: &&&str| {
        let first = path.split('/').next().unwrap_or_default();
        [0, MOST_ENTRIES].contains(&top.len())
            || top.iter().any(|name| name.eq_ignore_ascii_case(first))
    };
    let mut all = Vec::new();
    for row in TABLE.iter().filter(|row| row.is_unasked) {
        let watch = |path| Watched { path, part: row.part, when: row.when };
        for name in row.paths.iter().filter(may_be_there) {
            match name.ends_with('/') {
                true => all.extend(below(folder.join(name)).into_iter().map(watch)),
                false => all.push(watch(folder.join(name))),
            }
        }
    }
    let hook =
        |entry: fs::DirEntry| Watched { path: entry.path(), part: Part::All, when: GIT_HOOK };
    let is_link = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_symlink());
    all.extend(entries(git::common_folder(folder).join("hooks")).filter(is_link).map(hook));
    let own_hooks = git::setting(folder, "core", "hookspath").map(|path| folder.join(path));
    if own_hooks.is_none() {
        // git runs nothing there until husky is run, which writes it all anew.
        all.retain(|one| !one.path.starts_with(folder.join(".husky/_")));
    }
    all.extend(own_hooks.into_iter().flat_map(entries).map(hook));
    all.retain(|one| one.when != GIT_HOOK || !one.path.ends_with(".gitignore"));
    all
}

fn entries(folder: PathBuf) -> impl Iterator<Item = fs::DirEntry> {
    folder.read_dir().into_iter().flatten().flatten().take(MOST_ENTRIES)
}

/// The first paths in `folder` and its subfolders.
fn below(folder: PathBuf) -> Vec<PathBuf> {
    let (mut found, mut waiting) = (Vec::new(), vec![folder]);
    while let Some(folder) = waiting.pop().filter(|_| found.len() < MOST_ENTRIES) {
        for entry in entries(folder) {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            waiting.extend(is_folder.then(|| entry.path()));
            found.push(entry.path());
        }
    }
    found
}
