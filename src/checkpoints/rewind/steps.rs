//! The changes that take the workspace back, and the rules for those outside git's folders. Pure.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::refs::STASH;
use super::snapshot::{Seen, Snapshot};
use crate::changes::files::{Kind, Node, steers_git};
use crate::checkpoints::manifest::{Digest, Entry, Held, Why};

const FOLDER: Node = Node { kind: Kind::Folder, mode: 0o755 };
const FILE: Node = Node { kind: Kind::File, mode: 0o644 };

/// What a path is to become.
pub struct Put {
    pub node: Node,
    pub owner: Option<(u32, u32)>,
    pub content: Content,
    /// It comes from before the command started, and may be something that a stage would withhold.
    pub is_users: bool,
}

pub enum Content {
    Stored(Digest),
    Bytes(Vec<u8>),
}

#[derive(Default)]
pub struct Steps {
    /// `None` is a deletion.
    pub all: BTreeMap<PathBuf, Option<Put>>,
    pub staying: Staying,
    pub refs: RefChanges,
}

/// The paths that do not go back, by the reason why.
#[derive(Default)]
pub struct Staying {
    /// They changed after the run ended.
    pub left_alone: Vec<PathBuf>,
    /// They cannot come back, since something that must stay is in their way.
    pub blocked: Vec<PathBuf>,
    /// Refs that differ, and stay as they are.
    pub unmoved: Vec<PathBuf>,
    /// They hold data that no checkpoint has, under a new name.
    pub renamed: Vec<PathBuf>,
    /// They differ, and are another work tree's.
    pub theirs: Vec<PathBuf>,
    /// The git folders whose index and whose merge or rebase stay, though they differ.
    pub in_progress: Vec<PathBuf>,
    /// The checkpoint's copy of them is damaged.
    pub lost: Vec<PathBuf>,
    /// They were not read, then or now, so their repository's refs stay.
    pub unread_refs: Vec<PathBuf>,
}

/// What the steps do to git's refs, which no patch shows. A stash is there once for each entry.
#[derive(Default)]
pub struct RefChanges {
    pub restored: Vec<PathBuf>,
    pub moved: Vec<PathBuf>,
    pub deleted: Vec<PathBuf>,
}

/// What a rewind goes by.
pub struct Sides<'a> {
    /// The checkpoint.
    pub target: &'a Snapshot,
    /// The same, with what was changed later while no run went on.
    pub wanted: &'a Snapshot,
    /// The first checkpoint of its run.
    pub first: &'a Snapshot,
    pub now: &'a Snapshot,
    /// From the workspace. None stand for all of it.
    pub named: &'a [PathBuf],
    pub protected: BTreeSet<&'a Path>,
    pub git_folders: BTreeSet<PathBuf>,
}

impl Put {
    /// `None` if the checkpoint does not hold it.
    pub fn of(entry: &Entry) -> Option<Self> {
        let content = match entry.held {
            Held::Content(digest) => Content::Stored(digest),
            Held::Folder | Held::PartOfFolder => Content::Bytes(Vec::new()),
            Held::Unread | Held::LeftOut(_) => return None,
        };
        Some(Self { node: entry.stat.node, owner: Some(entry.owner), content, is_users: false })
    }

    /// A file of git's, with the owner and the mode of one that is `like` it.
    pub fn text(bytes: Vec<u8>, like: Option<&Entry>) -> Self {
        let like = like.filter(|entry| entry.stat.node.kind == Kind::File);
        let node = like.map_or(FILE, |entry| entry.stat.node);
        let owner = like.map(|entry| entry.owner);
        Self { node, owner, content: Content::Bytes(bytes), is_users: false }
    }
}

impl<'a> Sides<'a> {
    pub fn is_chosen(&self, path: &Path) -> bool {
        self.named.is_empty() || self.named.iter().any(|named| path.starts_with(named))
    }

    /// Naming a folder that holds a git folder does not name that.
    pub fn is_named(&self, path: &Path) -> bool {
        let outermost = path.ancestors().filter(|top| self.git_folders.contains(*top)).last();
        let names_it = |named: &PathBuf| {
            path.starts_with(named) && outermost.is_none_or(|top| named.starts_with(top))
        };
        self.named.iter().any(names_it)
    }

    /// The innermost.
    pub fn git_folder_of<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().find(|top| self.git_folders.contains(*top))
    }

    pub fn goal_for(&self, path: &Path) -> &'a Snapshot {
        if self.is_named(path) { self.target } else { self.wanted }
    }

    /// Each path that some side has, at and below `top`.
    pub fn paths(&self, top: &Path) -> BTreeSet<&'a PathBuf> {
        let sides = [self.target, self.wanted, self.now];
        let all = sides.into_iter().flat_map(|side| super::snapshot::below(&side.files, top));
        all.map(|(path, _)| path).collect()
    }

    /// Whether it decides what git runs, or was something else that the command could not change.
    pub fn is_guarded(&self, path: &Path) -> bool {
        let mut nodes =
            [self.goal_for(path), self.now].into_iter().filter_map(|it| it.files.get(path));
        let leads_to_protected = || self.protected.iter().any(|it| it.starts_with(path));
        path.ancestors().any(|above| self.protected.contains(above))
            || nodes.any(|entry| {
                steers_git(path, entry.stat.node)
                    || entry.stat.node.kind == Kind::Link && leads_to_protected()
            })
    }
}

impl Steps {
    pub fn add_work_tree(&mut self, sides: &Sides) {
        for path in sides.paths(Path::new("")) {
            if !sides.is_chosen(path) || sides.git_folder_of(path).is_some() {
                continue;
            }
            let goal = sides.goal_for(path);
            if goal.is_like_at(sides.now, path) {
                let mut entries =
                    [sides.target, sides.now].into_iter().filter_map(|it| it.files.get(path));
                let is_covered = !matches!(sides.target.at(path), Seen::Unknown)
                    && entries.all(|entry| !entry.is_folder() && !entry.is_left_out());
                if is_covered && !sides.target.is_like_at(sides.now, path) {
                    self.staying.left_alone.push(path.clone());
                }
            } else if sides.is_guarded(path) {
                self.restore_guarded(sides, path);
            } else {
                self.mirror(sides, path);
            }
        }
    }

    /// Makes `path` what it was, as far as both that and what it is now are covered.
    pub fn mirror(&mut self, sides: &Sides, path: &Path) {
        let goal = sides.goal_for(path);
        if goal.is_like_at(sides.now, path) {
            return;
        }
        let step = match (goal.at(path), sides.now.at(path)) {
            (Seen::Unknown, _) | (_, Seen::Unknown) | (Seen::Absent, Seen::Absent) => return,
            (Seen::Absent, Seen::Is(now)) if now.is_left_out() => return,
            (Seen::Absent, Seen::Is(_)) => None,
            (Seen::Is(_), Seen::Is(Entry { held: Held::LeftOut(Why::OtherWorkTree), .. })) => {
                return;
            }
            (Seen::Is(then), _) => match Put::of(then) {
                Some(put) => Some(put),
                None => return,
            },
        };
        self.all.insert(path.into(), step);
    }

    pub fn restore_if_missing(&mut self, sides: &Sides, path: &Path) {
        if matches!(sides.now.at(path), Seen::Absent) {
            self.mirror(sides, path);
        }
    }

    /// A later checkpoint may hold what the command planted, and what is there now may be the user's.
    pub fn restore_guarded(&mut self, sides: &Sides, path: &Path) {
        let is_missing = matches!(sides.now.at(path), Seen::Absent);
        if is_missing
            && sides.goal_for(path).files.contains_key(path)
            && let Some(put) = sides.first.files.get(path).and_then(Put::of)
        {
            self.all.insert(path.into(), Some(Put { is_users: true, ..put }));
        }
    }

    /// What changed after the run ended, and goes back only because it is named.
    pub fn named_later(&self, sides: &Sides) -> Vec<PathBuf> {
        let Sides { target, wanted, now, .. } = sides;
        let is_later_file = |path: &&PathBuf| {
            let mut entries = [target, now].into_iter().filter_map(|it| it.files.get(*path));
            let is_work = sides.git_folder_of(path).is_none()
                || path.ends_with("index")
                || wanted.heads.contains_key(path.parent().unwrap_or(path))
                    && path.ends_with("HEAD");
            is_work && entries.any(|it| !it.is_folder()) && !wanted.is_like_at(target, path)
        };
        let is_later_ref = |path: &&PathBuf| {
            let top = sides.git_folder_of(path).filter(|top| **path == top.join(STASH));
            wanted.refs.get(*path) != target.refs.get(*path)
                || top.is_some_and(|top| wanted.stashes_in(top) != target.stashes_in(top))
        };
        let RefChanges { restored, moved, deleted } = &self.refs;
        let refs = restored.iter().chain(moved).chain(deleted).filter(is_later_ref);
        let all = self.all.keys().filter(is_later_file).chain(refs);
        let named: BTreeSet<_> = all.filter(|path| sides.is_named(path)).cloned().collect();
        named.into_iter().collect()
    }

    /// Drops each step whose content `is_whole` denies.
    pub fn drop_damaged(&mut self, is_whole: impl Fn(&Digest) -> bool) {
        self.all.retain(|path, step| match step {
            Some(Put { content: Content::Stored(digest), .. }) if !is_whole(digest) => {
                self.staying.lost.push(path.clone());
                false
            }
            _ => true,
        });
    }

    /// Keeps each folder that holds something that stays, and gives each new path its folders.
    pub fn make_possible(&mut self, sides: &Sides) {
        let mut holders = HashSet::new();
        for (path, entry) in &sides.now.files {
            let has_unseen = entry.is_folder() && entry.held != Held::Folder;
            if has_unseen || !matches!(self.all.get(path), Some(None)) {
                let above = path.ancestors().skip(usize::from(!has_unseen));
                let new: Vec<_> = above.take_while(|it| !holders.contains(it)).collect();
                holders.extend(new);
            }
        }
        let is_folder =
            |step: &Option<Put>| step.as_ref().is_some_and(|it| it.node.kind == Kind::Folder);
        self.all.retain(|path, step| {
            let must_stay = holders.contains(path.as_path()) && !is_folder(step);
            if must_stay && step.is_some() {
                self.staying.blocked.push(path.clone());
            }
            !must_stay
        });

        let new = self.all.iter().filter(|(_, step)| step.is_some());
        for path in new.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            if !self.make_folder(sides, path.parent().unwrap_or(&path)) {
                self.all.remove(&path);
                self.staying.blocked.push(path);
            }
        }
    }

    /// False if something else stays in its place, or in that of a folder above it.
    fn make_folder(&mut self, sides: &Sides, folder: &Path) -> bool {
        let Some(parent) = folder.parent() else { return true };
        match (self.all.get(folder), sides.now.files.get(folder)) {
            (Some(Some(put)), _) => return put.node.kind == Kind::Folder,
            (Some(None), Some(now)) if now.is_folder() => {
                self.all.remove(folder);
                return self.make_folder(sides, parent);
            }
            (None, Some(now)) => return now.is_folder(),
            _ => {}
        }
        if !self.make_folder(sides, parent) {
            return false;
        }
        let then = sides.target.files.get(folder).filter(|entry| entry.is_folder());
        let put =
            then.and_then(Put::of).unwrap_or(Put { node: FOLDER, ..Put::text(Vec::new(), None) });
        self.all.insert(folder.into(), Some(put));
        true
    }
}
