//! The rules for one git folder: what is missing comes back, and little else changes unless named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::refs::{self, STASH, STASH_LOG, Stash};
use super::snapshot::{Files, Seen, Snapshot, below};
use super::steps::{Put, Sides, Steps};
use crate::checkpoints::manifest::Entry;

/// These name programs to run, or other folders to use.
const CONTROLS: [&str; 5] =
    ["hooks", "config", "config.worktree", "commondir", "objects/info/alternates"];
/// All work trees share these. The rest of the folder is the main work tree's own.
const SHARED: [&str; 12] = [
    "objects",
    "refs",
    "packed-refs",
    "reftable",
    "logs/refs",
    "info",
    "shallow",
    "hooks",
    "config",
    "description",
    "lfs",
    "rr-cache",
];
const REFS_OF_A_WORK_TREE: [&str; 3] = ["refs/bisect", "refs/worktree", "refs/rewritten"];
/// git cannot work without these, or loses what the user wrote there.
const ESSENTIALS: [&str; 4] = ["HEAD", "index", "info", "description"];
/// These say what the index is in the middle of, and so what the next commit becomes.
const OPERATIONS: [&str; 4] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG"];
const NOTES_OF_AN_OPERATION: [&str; 5] =
    ["MERGE_MSG", "MERGE_MODE", "MERGE_RR", "MERGE_AUTOSTASH", "AUTO_MERGE"];
/// Operations of several steps. They can name commands to run, so they go back only if named.
const SEQUENCES: [&str; 3] = ["rebase-merge", "rebase-apply", "sequencer"];

pub struct Repository<'a> {
    sides: &'a Sides<'a>,
    top: &'a Path,
    /// Where this work tree has its HEAD and its index.
    own: PathBuf,
    /// The repository itself was deleted, so all that is missing comes back, whoever's it is.
    is_lost: bool,
    has_other_work_trees: bool,
    /// The refs that those have checked out, or had.
    their_branches: BTreeSet<PathBuf>,
}

fn is_among(path: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| path.starts_with(name))
}

impl<'a> Repository<'a> {
    pub fn new(sides: &'a Sides<'a>, top: &'a Path, own: PathBuf) -> Self {
        let is_lost = matches!(sides.now.at(&top.join("HEAD")), Seen::Absent);
        let records = top.join("worktrees");
        let mut has_other_work_trees = false;
        let mut their_branches = BTreeSet::new();
        for side in [sides.target, sides.now] {
            let is_here = |folder: &&PathBuf| *folder == top || folder.parent() == Some(&records);
            for other in side.heads.keys().filter(is_here).filter(|folder| **folder != own) {
                has_other_work_trees = true;
                their_branches.extend(side.branch_of(top, other).filter(|_| !is_lost));
            }
        }
        Self { sides, top, own, is_lost, has_other_work_trees, their_branches }
    }

    /// `packed` is its `packed-refs` as it is now. `later` are the files of the next checkpoint, which
    /// has the objects of a commit that was being made while this one was taken.
    pub fn add_to(&self, steps: &mut Steps, packed: &[u8], later: &Files) {
        let Self { sides, top, .. } = self;
        let before = steps.all.len();
        let unread_now = sides.now.unread_refs(top);
        let has_refs = !unread_now.is_empty()
            || below(&sides.now.refs, &top.join("refs")).next().is_some()
            || sides.now.files.contains_key(&top.join("packed-refs"))
            || !sides.named.is_empty() && !sides.is_chosen(top);
        let unread = BTreeSet::from_iter([unread_now, sides.target.unread_refs(top)].concat());
        if has_refs && !unread.is_empty() {
            // A ref that was not seen would pass for one that is gone or new.
            let is_asked = sides.is_chosen(top) || sides.named.iter().any(|it| it.starts_with(top));
            steps.staying.unread_refs.extend(unread.into_iter().filter(|_| is_asked));
        } else if has_refs {
            self.add_refs(steps, packed);
            self.add_stashes(steps);
        } else {
            let all = below(&sides.goal_for(top).refs, &top.join("refs")).map(|(path, _)| path);
            let is_wanted = |path: &&PathBuf| sides.is_chosen(path) && !self.leaves_alone(path);
            steps.refs.restored.extend(all.filter(is_wanted).cloned());
        }
        let mut objects = Vec::new();
        for path in sides.paths(top) {
            let Ok(inside) = path.strip_prefix(top) else { continue };
            if sides.git_folder_of(path) != Some(top) {
                continue;
            }
            if inside.iter().any(|name| name == "objects")
                && !self.leaves_alone(path)
                && !is_among(inside, &["refs", "logs"])
                && !is_among(inside, &CONTROLS)
            {
                objects.push(path.as_path());
            } else if sides.is_chosen(path) || self.is_log_of_a_step(steps, inside) {
                self.add_file(steps, path, inside, has_refs);
            }
        }
        self.add_operation(steps);
        let is_lost = |path: &&Path| {
            sides.is_chosen(path)
                && !self.lists_objects(path)
                && sides.goal_for(path).files.get(*path).is_some_and(|entry| !entry.is_folder())
                && !sides.goal_for(path).is_like_at(sides.now, path)
        };
        if steps.all.len() > before || objects.iter().any(is_lost) {
            self.add_objects(steps, &objects, later);
        }
    }

    /// The state of a merge goes back with the index, or both stay. With only one of them, the next
    /// commit would claim a branch's work and not hold it, or the reverse.
    fn add_operation(&self, steps: &mut Steps) {
        let Self { sides, top, own, .. } = self;
        let Sides { target, wanted, now, .. } = sides;
        let index = own.join("index");
        let differs = |one: &Snapshot, other: &Snapshot, names: &[&str]| {
            let mut paths = names.iter().flat_map(|name| sides.paths(&own.join(name)));
            paths.any(|path| !one.is_like_at(other, path))
        };
        let has_sequence = differs(target, now, &SEQUENCES);
        let is_done = self.is_lost || sides.is_named(own) || !sides.is_chosen(&index);
        if is_done || !has_sequence && !differs(target, now, &OPERATIONS) {
            return;
        }
        let is_users = !wanted.is_like_at(target, &index) || differs(wanted, target, &OPERATIONS);
        if !has_sequence && !is_users && self.is_at_same_commit(wanted) {
            for name in OPERATIONS.iter().chain(&NOTES_OF_AN_OPERATION) {
                steps.mirror(sides, &own.join(name));
            }
            return;
        }
        if now.files.contains_key(&index) {
            steps.all.remove(&index);
        }
        steps.staying.in_progress.push(top.to_path_buf());
    }

    /// Such a list, brought back, could name a pack that is not there.
    fn lists_objects(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_list = path.starts_with(self.top.join("objects/info"))
            || name.starts_with(b"multi-pack-index");
        is_list && !self.is_lost
    }

    /// A ref that comes back needs its objects, even those that the user's own `git gc` has pruned.
    fn add_objects(&self, steps: &mut Steps, paths: &[&Path], later: &Files) {
        let Sides { target, wanted, now, .. } = self.sides;
        let of_later = below(later, &self.top.join("objects")).map(|(path, _)| path.as_path());
        let of_later = of_later.filter(|path| !path.starts_with(self.top.join("objects/info")));
        for path in paths.iter().copied().chain(of_later).filter(|it| !self.lists_objects(it)) {
            match now.at(path) {
                Seen::Absent => {
                    let mut sides = [&wanted.files, &target.files, later].into_iter();
                    if let Some(put) = sides.find_map(|files| Put::of(files.get(path)?)) {
                        steps.all.insert(path.into(), Some(put));
                    }
                }
                Seen::Is(_)
                    if wanted.files.contains_key(path) && target.files.contains_key(path) =>
                {
                    steps.mirror(self.sides, path);
                }
                _ => {}
            }
        }
    }

    fn is_log_of_a_step(&self, steps: &Steps, inside: &Path) -> bool {
        inside.strip_prefix("logs").is_ok_and(|name| steps.all.contains_key(&self.top.join(name)))
    }

    fn add_file(&self, steps: &mut Steps, path: &Path, inside: &Path, has_refs: bool) {
        let Self { sides, top, own, .. } = self;
        let goal = sides.goal_for(path);
        let in_own = self.in_own(path);
        if goal.is_like_at(sides.now, path) {
            return;
        }
        let is_folder = goal.files.get(path).is_some_and(Entry::is_folder);
        if self.leaves_alone(path) {
            let is_asked_for = |named: &PathBuf| path.starts_with(named) && !top.starts_with(named);
            if !is_folder && !inside.starts_with("refs") && sides.named.iter().any(is_asked_for) {
                steps.staying.theirs.push(path.into());
            }
            return;
        }
        let name = in_own.unwrap_or(inside);
        let may_change = sides.is_named(path) && (in_own.is_some() || !self.has_other_work_trees);
        if is_among(name, &CONTROLS) || sides.is_guarded(path) {
            steps.restore_guarded(sides, path);
        } else if is_among(inside, &["refs", "packed-refs", STASH_LOG]) {
            // Which file holds a ref is git's business, so refs go by their files only if none is left.
            let is_needed = if is_folder { self.is_lost || inside == "refs" } else { !has_refs };
            if is_needed {
                steps.restore_if_missing(sides, path);
            }
        } else if name.starts_with("reftable") {
            let list = path.with_file_name("tables.list");
            if may_change || !sides.now.files.contains_key(&list) {
                steps.mirror(sides, path);
            } else if *path == list {
                steps.staying.unmoved.push(path.with_file_name(""));
            }
        } else if self.is_lost && !sides.now.files.contains_key(path) {
            steps.mirror(sides, path);
        } else if let Ok(logged) = name.strip_prefix("logs") {
            self.add_log(steps, path, &top.join(logged), may_change);
        } else if name == "HEAD"
            && goal.branch_of(top, own).is_some_and(|it| self.their_branches.contains(&it))
        {
            steps.restore_if_missing(sides, path);
        } else if may_change || name == "index" && self.is_at_same_commit(goal) {
            steps.mirror(sides, path);
        } else if is_among(name, &ESSENTIALS)
            || is_shared_index(name) && self.is_at_same_commit(goal)
        {
            steps.restore_if_missing(sides, path);
        }
    }

    /// The way from this work tree's own folder to `path`, if that is its alone.
    fn in_own<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let rest = path.strip_prefix(&self.own).ok()?;
        (!is_shared(path.strip_prefix(self.top).ok()?) && !rest.starts_with("worktrees"))
            .then_some(rest)
    }

    /// Whether `path` lies in this git folder, and is another work tree's.
    pub fn leaves_alone(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(self.top) else { return false };
        let is_ours = is_shared(inside) || self.in_own(path).is_some();
        !self.is_lost && (!is_ours || self.is_of_their_branch(inside))
    }

    fn is_of_their_branch(&self, inside: &Path) -> bool {
        self.their_branches.contains(&self.top.join(inside.strip_prefix("logs").unwrap_or(inside)))
    }

    /// A log that has only grown stays, since it is the way back to the commits of the run.
    fn add_log(&self, steps: &mut Steps, path: &Path, logged: &Path, may_change: bool) {
        let Sides { now, .. } = self.sides;
        let Some(then) = self.sides.goal_for(path).files.get(path) else { return };
        let is_there = logged.ends_with("HEAD")
            || now.refs.contains_key(logged)
            || matches!(steps.all.get(logged), Some(Some(_)));
        match now.files.get(path) {
            _ if then.is_folder() => {}
            None if is_there => steps.mirror(self.sides, path),
            Some(log) if may_change && log.stat.size < then.stat.size => {
                steps.mirror(self.sides, path)
            }
            _ => {}
        }
    }

    /// An index of another commit's time would show the commits since then as staged for undoing.
    fn is_at_same_commit(&self, goal: &Snapshot) -> bool {
        let Self { sides: Sides { now, .. }, top, own, .. } = self;
        let commit = |side: &Snapshot| side.refs.get(&side.branch_of(top, own)?).cloned();
        let tables = top.join("reftable/tables.list");
        goal.heads.get(own) == now.heads.get(own)
            && (commit(now).is_none() || commit(goal) == commit(now))
            && goal.is_like_at(now, &tables)
    }

    fn put_text(&self, steps: &mut Steps, path: PathBuf, text: Vec<u8>) {
        let files = &self.sides.target.files;
        let like = files.get(&path).or(files.get(&self.top.join("HEAD")));
        steps.all.insert(path, Some(Put::text(text, like)));
    }

    fn add_refs(&self, steps: &mut Steps, packed: &[u8]) {
        let Self { sides, top, own, .. } = self;
        let Sides { target, wanted, now, .. } = sides;
        let folder = top.join("refs");
        let all = [target, wanted, now].into_iter().flat_map(|side| below(&side.refs, &folder));
        let mut deleted = BTreeSet::new();
        let mut missing = Vec::new();
        for path in all.map(|(path, _)| path).collect::<BTreeSet<_>>() {
            let Ok(name) = path.strip_prefix(top) else { continue };
            let then = sides.goal_for(path).refs.get(path);
            let is_main_trees = own != top && is_among(name, &REFS_OF_A_WORK_TREE);
            if !sides.is_chosen(path)
                || is_main_trees
                || name == STASH
                || then == now.refs.get(path)
            {
                continue;
            }
            if self.their_branches.contains(path) {
                let is_missing = !now.refs.contains_key(path);
                let is_asked_for = sides.named.contains(path);
                // A work tree that has left its branch may have deleted it, and one that is on it has not.
                let is_in_use =
                    now.heads.keys().any(|it| now.branch_of(top, it).as_ref() == Some(path));
                if !is_missing || !is_asked_for && !is_in_use {
                    steps.staying.theirs.extend((is_missing || is_asked_for).then(|| path.clone()));
                    continue;
                }
            }
            // Nothing says which work tree made or moved any other ref.
            let is_ours = !self.has_other_work_trees
                || sides.named.contains(path)
                || [target, now].iter().any(|side| side.branch_of(top, own).as_ref() == Some(path));
            match then {
                Some(value) if !now.refs.contains_key(path) => missing.push((path, value)),
                _ if !is_ours && !sides.is_named(path) => {}
                _ if !is_ours || !sides.is_named(path) => steps.staying.unmoved.push(path.clone()),
                Some(value) => {
                    self.put_text(steps, path.clone(), [value, &b"\n"[..]].concat());
                    steps.refs.moved.push(path.clone());
                }
                None => drop(deleted.insert(path.clone())),
            }
        }
        for (path, value) in missing {
            // git cannot have both `a` and `a/b`.
            let above = path.ancestors().filter(|it| now.refs.contains_key(*it));
            let mut rivals = above.chain(below(&now.refs, path).map(|(it, _)| it.as_path()));
            if rivals.any(|rival| !deleted.contains(rival)) {
                steps.staying.blocked.push(path.clone());
                continue;
            }
            for (emptied, _) in below(&now.files, path) {
                steps.all.insert(emptied.clone(), None);
            }
            self.put_text(steps, path.clone(), [value, &b"\n"[..]].concat());
            steps.refs.restored.push(path.clone());
        }
        for path in &deleted {
            // A log that stayed would keep git from making a branch below that name.
            let log = top.join("logs").join(path.strip_prefix(top).unwrap_or(path));
            for file in [path.clone(), log].into_iter().filter(|it| now.files.contains_key(it)) {
                steps.all.entry(file).or_insert(None);
            }
            steps.refs.deleted.push(path.clone());
        }
        let kept = refs::packed_without(packed, |name| deleted.contains(&top.join(name)));
        if kept != packed {
            self.put_text(steps, top.join("packed-refs"), kept);
        }
    }

    /// Each stash counts as a ref of its own, though git keeps them as the lines of one log.
    fn add_stashes(&self, steps: &mut Steps) {
        let Self { sides, top, .. } = self;
        let path = top.join(STASH);
        let then = sides.goal_for(&path).stashes_in(top);
        let now = sides.now.stashes_in(top);
        let is_theirs = |stash: &Stash| {
            stash.branch().is_some_and(|it| self.their_branches.contains(&top.join(it)))
        };
        let mut all: Vec<Stash> =
            then.iter().filter(|it| now.contains(it) || !is_theirs(it)).cloned().collect();
        if !sides.is_named(&path) || self.has_other_work_trees {
            all.extend(now.iter().filter(|it| !then.contains(it)).cloned());
        }
        let is_whole = now.is_empty() || sides.now.refs.contains_key(&path);
        if !sides.is_chosen(&path) || all == now && is_whole {
            return;
        }
        steps.refs.restored.extend(all.iter().filter(|it| !now.contains(it)).map(|_| path.clone()));
        steps.refs.deleted.extend(now.iter().filter(|it| !all.contains(it)).map(|_| path.clone()));
        let Some(last) = all.last() else {
            let files = [path, top.join(STASH_LOG)].into_iter();
            steps
                .all
                .extend(files.filter(|it| sides.now.files.contains_key(it)).map(|it| (it, None)));
            return;
        };
        self.put_text(steps, path, [&last.commit, &b"\n"[..]].concat());
        self.put_text(steps, top.join(STASH_LOG), refs::stash_log(&all));
    }
}

fn is_shared(inside: &Path) -> bool {
    is_among(inside, &SHARED) && !is_among(inside, &REFS_OF_A_WORK_TREE)
}

fn is_shared_index(name: &Path) -> bool {
    name.as_os_str().as_encoded_bytes().starts_with(b"sharedindex.")
}
