//! The changes that a reviewer is shown as one line: those in a folder that git ignores.
//!
//! A staged command must not be able to hide a change this way. So the folder has to be ignored by
//! the workspace's own rules and by the staged ones, and neither index may track the path. Whatever
//! cannot be read folds nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use super::change::{Change, Changes, Kind, caseless, is_folder, quoted, within_git};
use super::summary::Folds;
use super::tree::Tree;
use super::{content, git};
use crate::git::{index, patterns, split_index};
use crate::host::look::unless_absent;
use crate::host::{decode_lossy, read_bytes};

const LARGEST_RULES: u64 = 1 << 20;

/// A file's patterns as the workspace has them, and as the stage does.
type Patterns = [Gitignore; 2];

struct Judge<'a> {
    root: &'a Path,
    workspace: &'a Tree,
    upper: &'a Tree,
    changes: BTreeMap<&'a Path, &'a Change>,
    /// By their folder. `None` where they cannot be read, or another repository begins.
    patterns: HashMap<PathBuf, Option<Patterns>>,
    excludes: Patterns,
    /// For each folder that was asked about: the highest ignored one at or above it.
    tops: HashMap<PathBuf, Option<PathBuf>>,
}

pub fn folds(root: &Path, [workspace, upper]: [&Tree; 2], changes: &Changes) -> Folds {
    let mut judge = Judge {
        root,
        workspace,
        upper,
        changes: changes.visible().map(|change| (change.path.as_path(), change)).collect(),
        patterns: HashMap::new(),
        excludes: [Gitignore::empty(), Gitignore::empty()],
        tops: HashMap::new(),
    };
    judge.folds(changes).unwrap_or_default()
}

impl Judge<'_> {
    fn folds(&mut self, changes: &Changes) -> Option<Folds> {
        self.root.join(".git").symlink_metadata().ok()?;
        let own =
            read_if_there(&git::common_folder(self.root).join("info/exclude"), LARGEST_RULES)?;
        self.excludes = self.both(".git/info/exclude".as_ref(), own)?;
        let runs_later: HashSet<&str> = changes.runs_later.iter().map(|it| &*it.path).collect();
        let mut folds = Folds::new();
        for change in changes.visible() {
            let is_only_a_folder =
                [change.before, change.after].iter().all(|it| it.is_none() || is_folder(*it));
            let folder = if is_only_a_folder { Some(&*change.path) } else { change.path.parent() };
            let has_special_mode =
                change.after.is_some_and(|node| node.kind == Kind::File && node.mode > 0o777);
            if within_git(&change.path).is_none()
                && !has_special_mode
                && let Some(top) = folder.and_then(|folder| self.top(folder))
                && !runs_later.contains(quoted(&change.path).as_str())
            {
                folds.insert(change.path.clone(), top);
            }
        }
        if !folds.is_empty() {
            let tracked = self.tracked()?;
            // A tracked folder is a submodule, whose files are its own repository's.
            folds.retain(|path, _| !caseless(path).ancestors().any(|up| tracked.contains(up)));
        }
        Some(folds)
    }

    fn top(&mut self, folder: &Path) -> Option<PathBuf> {
        if let Some(known) = self.tops.get(folder) {
            return known.clone();
        }
        let top = self.top(folder.parent()?).or_else(|| {
            let is_ignored = self.is_ignored(folder) == Some([true, true]);
            is_ignored.then(|| folder.to_owned())
        });
        self.tops.insert(folder.into(), top.clone());
        top
    }

    /// By the workspace's rules, and by the stage's. The nearest file that has a word decides.
    fn is_ignored(&mut self, folder: &Path) -> Option<[bool; 2]> {
        let mut verdicts = [None, None];
        let mut ask = |patterns: &Patterns, path: &Path| {
            for (verdict, patterns) in verdicts.iter_mut().zip(patterns) {
                let found = patterns.matched(path, true);
                if verdict.is_none() && !found.is_none() {
                    *verdict = Some(found.is_ignore());
                }
            }
        };
        for above in folder.ancestors().skip(1) {
            if !self.patterns.contains_key(above) {
                self.patterns.insert(above.into(), self.read_patterns(above));
            }
            ask(self.patterns.get(above)?.as_ref()?, folder.strip_prefix(above).ok()?);
        }
        ask(&self.excludes, folder);
        Some(verdicts.map(|verdict| verdict == Some(true)))
    }

    fn read_patterns(&self, folder: &Path) -> Option<Patterns> {
        let dot_git = folder.join(".git");
        let has_git = self.workspace.node(&dot_git).ok()?.is_some()
            || self.changes.contains_key(dot_git.as_path());
        if has_git && folder.parent().is_some() {
            return None;
        }
        let file = folder.join(".gitignore");
        let own = match self.workspace.node(&file).ok()? {
            Some(node) if node.kind == Kind::File => {
                content::read(self.workspace, &file, LARGEST_RULES).ok()?
            }
            _ => Vec::new(),
        };
        self.both(&file, own)
    }

    /// `own` is what the workspace has at `file`.
    fn both(&self, file: &Path, own: Vec<u8>) -> Option<Patterns> {
        let parse = |bytes: &[u8]| {
            let is_whole = (bytes.len() as u64) < LARGEST_RULES;
            patterns::parse(".".as_ref(), &decode_lossy(bytes), false).ok().filter(|_| is_whole)
        };
        let own = parse(&own)?;
        let staged = match self.changes.get(file).map(|change| change.after) {
            None => own.clone(),
            Some(Some(node)) if node.kind == Kind::File => {
                parse(&content::read(self.upper, file, LARGEST_RULES).ok()?)?
            }
            Some(_) => Gitignore::empty(),
        };
        Some([own, staged])
    }

    /// The paths in the workspace's index and in each staged one, in lower case.
    fn tracked(&self) -> Option<BTreeSet<PathBuf>> {
        let folder = git::folder(self.root);
        let users = |name: &str| read_if_there(&folder.join(name), index::MAX_BYTES);
        let own = users("index")?;
        let mut entries =
            if own.is_empty() { Vec::new() } else { split_index::entries(&own, users)? };
        for (path, change) in &self.changes {
            if path.starts_with(".git") && git::is_index(path) && change.after.is_some() {
                let staged = |name: &str| {
                    let path = path.with_file_name(name);
                    self.upper.node(&path).ok()?.filter(|node| node.kind == Kind::File)?;
                    content::read(self.upper, &path, index::MAX_BYTES).ok()
                };
                let beside = |name: &str| staged(name).or_else(|| users(name));
                entries.extend(split_index::entries(&staged("index")?, beside)?);
            }
        }
        Some(entries.iter().map(|(path, _)| caseless(OsStr::from_bytes(path).as_ref())).collect())
    }
}

/// Empty if there is no such file, and `None` if it cannot be read.
fn read_if_there(file: &Path, limit: u64) -> Option<Vec<u8>> {
    match unless_absent(file.metadata()).ok()? {
        Some(about) if about.is_file() => read_bytes(file, limit).ok(),
        Some(_) => None,
        None => Some(Vec::new()),
    }
}
