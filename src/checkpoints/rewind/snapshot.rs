//! The workspace at one moment, in a form in which two moments can be compared.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::refs::{self, Stash};
use crate::changes::files::{git, quoted};
use crate::checkpoints::manifest::{Entry, Held};

pub type Files = BTreeMap<PathBuf, Entry>;

#[derive(Clone, Default)]
pub struct Snapshot {
    pub files: Files,
    /// Each ref's value, under the path of its loose file, whether it is packed or not.
    pub refs: BTreeMap<PathBuf, Vec<u8>>,
    /// For each git folder, the oldest first.
    pub stashes: BTreeMap<PathBuf, Vec<Stash>>,
    /// What each work tree's `HEAD` holds, by the folder that it lies in.
    pub heads: BTreeMap<PathBuf, Vec<u8>>,
    /// What each index stages. A mere `git status` rewrites the file, and leaves this as it is.
    staged: BTreeMap<PathBuf, Vec<u8>>,
    /// The files of git's that all this is read from, and whose stored copy is damaged.
    pub damaged: Vec<PathBuf>,
    /// Paths in ignored folders that were looked for, and are not there.
    pub missing: HashSet<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Seen<'a> {
    Absent,
    /// It lies below something that is not covered.
    Unknown,
    Is(&'a Entry),
}

pub fn by_path(entries: Vec<Entry>) -> Files {
    entries.into_iter().map(|entry| (entry.path.clone(), entry)).collect()
}

/// The entries at and below `top`.
pub fn below<'a, T>(
    all: &'a BTreeMap<PathBuf, T>,
    top: &Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> + use<'a, T> {
    let top = top.to_owned();
    all.range(top.clone()..).take_while(move |(path, _)| path.starts_with(&top))
}

/// git takes any folder with these three in it for a repository, whatever its name.
pub fn git_folders(files: &Files) -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::new();
    for (path, _) in files.iter().filter(|(_, entry)| entry.is_folder()) {
        if path.ends_with(".git") {
            folders.insert(path.clone());
        } else if path.ends_with("objects")
            && ["HEAD", "refs"].iter().all(|name| files.contains_key(&path.with_file_name(name)))
        {
            folders.extend(path.parent().map(Path::to_owned));
        }
    }
    folders
}

impl Snapshot {
    pub fn new(files: Files, read: &dyn Fn(&Entry) -> io::Result<Vec<u8>>) -> Result<Self> {
        let damaged = RefCell::new(Vec::new());
        let content = |path: &Path| -> Result<Option<Vec<u8>>> {
            let is_read = |entry: &&Entry| matches!(entry.held, Held::Content(_) | Held::Unread);
            let is_small = |entry: &&Entry| entry.stat.size <= crate::git::index::MAX_BYTES;
            match files.get(path).filter(is_read).filter(is_small).map(read) {
                Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Some(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    damaged.borrow_mut().push(path.to_owned());
                    Ok(None)
                }
                found => found.transpose().with_context(|| format!("cannot read {}", quoted(path))),
            }
        };
        let mut it = Self::default();
        for top in git_folders(&files) {
            for (name, value) in
                refs::packed(&content(&top.join("packed-refs"))?.unwrap_or_default())
            {
                it.refs.insert(top.join(name), value.into());
            }
            for (path, _) in below(&files, &top.join("refs")) {
                if let Some(value) = content(path)? {
                    it.refs.insert(path.clone(), value.trim_ascii().into());
                }
            }
            let log = content(&top.join(refs::STASH_LOG))?.unwrap_or_default();
            it.stashes.insert(top.clone(), refs::stashes(&log));
            let records = top.join("worktrees");
            let linked = below(&files, &records).map(|(path, _)| path);
            for own in linked.filter(|path| path.parent() == Some(&records)).chain([&top]) {
                if let Some(head) = content(&own.join("HEAD"))? {
                    it.heads.insert(own.clone(), head.trim_ascii().into());
                }
                let index = own.join("index");
                if let Some(staged) = content(&index)?.and_then(|bytes| git::index_entries(&bytes))
                {
                    it.staged.insert(index, staged);
                }
            }
        }
        Ok(Self { files, damaged: damaged.take(), ..it })
    }

    /// One that knows nothing of git.
    pub fn of_files(files: Files) -> Self {
        Self { files, ..Self::default() }
    }

    pub fn at(&self, path: &Path) -> Seen<'_> {
        if let Some(entry) = self.files.get(path) {
            return Seen::Is(entry);
        }
        match path.ancestors().find_map(|folder| self.files.get(folder)) {
            _ if self.missing.contains(path) => Seen::Absent,
            Some(above) if above.is_folder() && above.held != Held::Folder => Seen::Unknown,
            _ => Seen::Absent,
        }
    }

    pub fn is_like_at(&self, other: &Self, path: &Path) -> bool {
        if let (Some(ours), Some(theirs)) = (self.staged.get(path), other.staged.get(path)) {
            return ours == theirs;
        }
        match (self.files.get(path), other.files.get(path)) {
            (Some(ours), Some(theirs)) => ours.is_like(theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        }
    }

    /// Makes here the changes that were made from `before` to `after`, while no run went on.
    ///
    /// If a run was cut off, some of them may be its work. What is missing is then still wanted,
    /// since bringing that back can lose nothing.
    pub fn take_over(
        &mut self,
        [before, after]: [&Self; 2],
        except: &HashSet<PathBuf>,
        was_cut_off: bool,
    ) {
        self.damaged.extend(before.damaged.iter().chain(&after.damaged).cloned());
        for (path, entry) in &after.files {
            if !after.is_like_at(before, path) && !except.contains(path) {
                self.files.insert(path.clone(), entry.clone());
                self.staged.remove(path);
                self.staged.extend(after.staged.get(path).map(|it| (path.clone(), it.clone())));
            }
        }
        for (path, value) in &after.refs {
            if before.refs.get(path) != Some(value) {
                self.refs.insert(path.clone(), value.clone());
            }
        }
        for (own, head) in &after.heads {
            if before.heads.get(own) != Some(head) {
                self.heads.insert(own.clone(), head.clone());
            }
        }
        for (top, stashes) in &after.stashes {
            let new = stashes.iter().filter(|it| !before.stashes_in(top).contains(it));
            self.stashes.entry(top.clone()).or_default().extend(new.cloned());
        }
        if was_cut_off {
            return;
        }
        let gone = before.files.keys().filter(|path| matches!(after.at(path), Seen::Absent));
        for path in gone.filter(|path| !except.contains(*path)) {
            self.files.remove(path);
            self.staged.remove(path);
        }
        self.refs
            .retain(|path, _| after.refs.contains_key(path) || !before.refs.contains_key(path));
        for (top, stashes) in &mut self.stashes {
            stashes.retain(|it| {
                after.stashes_in(top).contains(it) || !before.stashes_in(top).contains(it)
            });
        }
    }

    /// The files and folders of the repository at `top` that may hold refs, and were not read.
    pub fn unread_refs(&self, top: &Path) -> Vec<PathBuf> {
        let mut unread = Vec::new();
        for name in ["packed-refs", "refs", refs::STASH_LOG] {
            for (path, entry) in below(&self.files, &top.join(name)) {
                if matches!(entry.held, Held::LeftOut(why) if why.is_surprising()) {
                    unread.push(path.clone());
                }
            }
        }
        unread
    }

    pub fn stashes_in(&self, top: &Path) -> &[Stash] {
        self.stashes.get(top).map_or(&[], Vec::as_slice)
    }

    /// The ref that the work tree with the folder `own` has checked out, in the repository at `top`.
    pub fn branch_of(&self, top: &Path, own: &Path) -> Option<PathBuf> {
        Some(top.join(refs::pointed_to(self.heads.get(own)?)?))
    }
}
