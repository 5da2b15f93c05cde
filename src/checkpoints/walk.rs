//! Lists the workspace and decides what is covered. It follows no link and enters no mount.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::folders;
use super::ignored::{Rules, read_small};
use super::manifest::{Digest, Entry, Held, Why};
use super::store::Run;
use crate::changes::files::{Kind, Stat, Tree};
use crate::git::pointer;

/// An ignored file up to this size is covered, unless its folder is ignored.
const LARGEST_IGNORED: u64 = 1 << 20;
const MOST_PATHS: usize = 2_000_000;
const MOST_PATHS_WITHOUT_GIT: usize = 100_000;
const FOLDERS_AT_ONCE: usize = 256;
const LARGEST_POINTER: u64 = 8192;

/// A file that changed so shortly before it was read could change again with no sign in its times.
const TICK: Duration = Duration::from_millis(50);
const TICK_OF_WHOLE_SECONDS: Duration = Duration::from_secs(2);

/// What a policy and the user's settings leave out.
#[derive(Clone, Default)]
pub struct Coverage {
    /// From the workspace, each with all below it.
    pub hidden: HashSet<OsString>,
    /// The user's own patterns for what git ignores.
    pub excludes: String,
}

pub struct Walk<'a> {
    pub tree: &'a Tree,
    pub run: &'a Run,
    pub coverage: &'a Coverage,
    /// Whether a path is covered even if it is ignored.
    pub stays_covered: &'a dyn Fn(&Path) -> bool,
}

struct Visit {
    folder: PathBuf,
    /// Where its own entry is. The workspace has none.
    entry: Option<usize>,
    rules: Rules,
    is_ignored: bool,
    is_in_git: bool,
}

impl Walk<'_> {
    /// Each folder comes before what it holds, and the shallow before the deep, so that a limit cuts
    /// the deepest off. Files that are covered are still [`Held::Unread`].
    pub fn list(&self) -> io::Result<Vec<Entry>> {
        let most = if self.run.has_git { MOST_PATHS } else { MOST_PATHS_WITHOUT_GIT };
        let mut entries: Vec<Entry> = Vec::new();
        let (folder, rules) = Default::default();
        let top = Visit { folder, entry: None, rules, is_ignored: false, is_in_git: false };
        let mut waiting = VecDeque::from([top]);
        while !waiting.is_empty() {
            let visits: Vec<_> = waiting.drain(..waiting.len().min(FOLDERS_AT_ONCE)).collect();
            let paths: Vec<_> = visits.iter().map(|visit| visit.folder.as_path()).collect();
            let listings = folders::read_all(self.tree, &paths, most.saturating_sub(entries.len()));
            for (visit, listing) in visits.into_iter().zip(listings) {
                let why = match listing {
                    Ok(Some(found)) if self.is_other_work_tree(&visit, &found) => {
                        Why::OtherWorkTree
                    }
                    Ok(Some(found)) if entries.len() + found.len() <= most => {
                        self.add(visit, found, &mut entries, &mut waiting);
                        continue;
                    }
                    Ok(_) => Why::TooManyPaths,
                    Err(error) if visit.entry.is_none() => return Err(error),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Why::Transient,
                    Err(_) => Why::Unreadable,
                };
                let too_many = || io::Error::other(format!("it has over {most} paths"));
                entries[visit.entry.ok_or_else(too_many)?].held = Held::LeftOut(why);
            }
        }
        Ok(entries)
    }

    fn add(
        &self,
        mut visit: Visit,
        found: Vec<Entry>,
        entries: &mut Vec<Entry>,
        waiting: &mut VecDeque<Visit>,
    ) {
        self.learn_rules(&mut visit, &found);
        for mut entry in found {
            let Some(held) = self.judge(&visit, &entry) else { continue };
            entry.held = held;
            if matches!(held, Held::Folder | Held::PartOfFolder) {
                waiting.push_back(Visit {
                    folder: entry.path.clone(),
                    entry: Some(entries.len()),
                    rules: visit.rules.clone(),
                    is_ignored: held == Held::PartOfFolder,
                    is_in_git: visit.is_in_git || is_named(&entry, ".git"),
                });
            }
            entries.push(entry);
        }
    }

    /// What the `.git` file in `folder` names, by its spelling alone.
    fn pointed_to(&self, folder: &Path) -> Option<PathBuf> {
        let text = read_small(self.tree, &folder.join(".git"), LARGEST_POINTER)?;
        let mut path = PathBuf::new();
        for name in &self.run.workspace.join(folder).join(pointer::gitdir(&text)?) {
            if name == ".." { _ = path.pop() } else { path.push(name) }
        }
        Some(path)
    }

    fn is_other_work_tree(&self, visit: &Visit, found: &[Entry]) -> bool {
        visit.entry.is_some()
            && found.iter().any(|entry| is_named(entry, ".git"))
            && self.pointed_to(&visit.folder).is_some_and(|own| {
                own.parent().is_some_and(|records| records.ends_with("worktrees"))
            })
    }

    fn learn_rules(&self, visit: &mut Visit, found: &[Entry]) {
        let Visit { folder, rules, .. } = visit;
        let has = |name: &str| found.iter().any(|entry| is_named(entry, name));
        let is_top = visit.entry.is_none();
        if visit.is_in_git {
            return;
        }
        if is_top && self.run.has_git || !is_top && has(".git") {
            let common = self.run.git.as_ref().map(|git| git.common.as_path());
            let named = self.pointed_to(folder).and_then(|named| {
                match common.and_then(|common| named.strip_prefix(common).ok()) {
                    Some(inside) => Some(Path::new(".git").join(inside)),
                    None => named.strip_prefix(&self.run.workspace).ok().map(Path::to_owned),
                }
            });
            let shared = named.unwrap_or_else(|| folder.join(".git"));
            let own = match &self.run.git {
                Some(git) if is_top => shared.join(&git.own),
                _ => shared.clone(),
            };
            *rules = Rules::of_work_tree(folder, &own, &self.coverage.excludes);
            rules.add_file(self.tree, folder, &shared.join("info/exclude"));
        }
        if rules.is_in_work_tree() && has(".gitignore") {
            rules.add_file(self.tree, folder, &folder.join(".gitignore"));
        }
    }

    /// `None` for what is not tracked in an ignored folder, of which there may be very much.
    fn judge(&self, visit: &Visit, entry: &Entry) -> Option<Held> {
        let Entry { path, stat, .. } = entry;
        let is_folder = entry.is_folder();
        let whole = if is_folder { Held::Folder } else { Held::Unread };
        let hidden = &self.coverage.hidden;
        if !hidden.is_empty() && hidden.contains(path.as_os_str()) {
            return Some(Held::LeftOut(Why::Hidden));
        }
        if matches!(stat.node.kind, Kind::Pipe | Kind::Special) {
            return Some(Held::LeftOut(Why::Transient));
        }
        if visit.is_in_git {
            return Some(if is_gits_draft(entry) { Held::LeftOut(Why::Transient) } else { whole });
        }
        // A small file is covered whether it is ignored or not, which spares asking for most files.
        let is_ignored = visit.is_ignored
            || (is_folder || stat.size > LARGEST_IGNORED)
                && !is_named(entry, ".git")
                && visit.rules.ignores(path, is_folder);
        if !is_ignored || (self.stays_covered)(path) {
            return Some(whole);
        }
        match visit.rules.tracks(self.tree, path) {
            true if is_folder => Some(Held::PartOfFolder),
            true => Some(whole),
            false if visit.is_ignored => None,
            false => Some(Held::LeftOut(Why::Ignored)),
        }
    }
}

fn is_named(entry: &Entry, name: &str) -> bool {
    let rest = entry.path.as_os_str().as_bytes().strip_suffix(name.as_bytes());
    rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(b"/"))
}

/// One of these, brought back, would stop git or be taken for another process's.
fn is_gits_draft(entry: &Entry) -> bool {
    let path = entry.path.as_os_str().as_bytes();
    let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or(path);
    let is_draft = name.starts_with(b"tmp_") && entry.path.iter().any(|name| name == "objects");
    name.ends_with(b".lock") || name == b"gc.pid" || is_draft
}

/// Gives each unread entry the digest that it has among the `earlier` ones, which began to be
/// listed `then`, if its inode and times show that it has not changed and `is_usable` agrees.
pub fn carry_over(
    entries: &mut [Entry],
    earlier: &[Entry],
    then: SystemTime,
    is_usable: impl Fn(&Digest) -> bool,
) {
    let then = then.duration_since(UNIX_EPOCH).unwrap_or_default();
    let is_settled = |(seconds, nanoseconds): (i64, i64)| {
        let tick = if nanoseconds == 0 { TICK_OF_WHOLE_SECONDS } else { TICK };
        Duration::new(seconds.max(0).cast_unsigned(), nanoseconds as u32) + tick < then
    };
    let by_path = std::cell::LazyCell::new(|| {
        let places = earlier.iter().enumerate().map(|(at, entry)| (entry.path.as_os_str(), at));
        places.collect::<HashMap<_, _>>()
    });
    // Both are in the same order, so the one that is looked for is mostly the next.
    let mut next = 0;
    for entry in entries {
        let path = entry.path.as_os_str();
        let is_next = earlier.get(next).is_some_and(|old| old.path.as_os_str() == path);
        let Some(at) = (if is_next { Some(next) } else { by_path.get(path).copied() }) else {
            continue;
        };
        next = at + 1;
        let old = &earlier[at];
        if let (Held::Unread, Held::Content(digest)) = (entry.held, &old.held)
            && old.stat == entry.stat
            && is_settled(old.stat.changed)
            && is_usable(digest)
        {
            entry.held = old.held;
        }
    }
}

/// A file's bytes or a link's target. The entry then describes the file that was opened.
pub fn open(tree: &Tree, entry: &mut Entry) -> io::Result<Box<dyn io::Read>> {
    if entry.stat.node.kind == Kind::Link {
        return Ok(Box::new(io::Cursor::new(tree.link_target(&entry.path)?)));
    }
    let file = tree.read(&entry.path)?;
    let now = Stat::from(rustix::fs::fstat(&file)?);
    if now.node.kind != Kind::File {
        return Err(io::ErrorKind::NotFound.into());
    }
    entry.stat = now;
    Ok(Box::new(io::Read::take(file, now.size)))
}
