//! Reads the overlay's upper layer into a list of changes. Only the changed paths are visited.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::baseline::Baseline;
use super::change::{Change, Changes, Kind, Node, OWNER_ALL, Withheld, is_folder};
use super::content::fingerprint;
use super::tree::{Stat, Tree};

const OWNER_READ: u32 = 0o400;

struct Survey<'a> {
    workspace: &'a Tree,
    upper: &'a Tree,
    baseline: &'a Baseline,
    /// What the stage's earlier runs changed. Those changes rest on the workspace of their time.
    earlier: HashMap<&'a Path, &'a Change>,
    /// The true modes, by inode, of what was made readable.
    modes: HashMap<u64, u32>,
    may_unlock: bool,
    waiting: Vec<Visit>,
}

#[derive(Default)]
struct Visit {
    path: PathBuf,
    /// Under a folder that was deleted or made anew, where nothing of the workspace shows through.
    covered: bool,
    /// Under a folder that was moved here during the run, or that is deleted and was edited then.
    disturbed: bool,
}

/// Leaves everything in `upper` readable by its owner, so the modes are only in the result.
pub fn survey(workspace: &Tree, upper: &Tree, baseline: &Baseline, earlier: &Changes) -> Changes {
    walk([workspace, upper], baseline, earlier, true)
}

/// For a stage whose run goes on. It changes nothing, so what its owner cannot read is withheld.
pub fn glance(workspace: &Tree, upper: &Tree, baseline: &Baseline, earlier: &Changes) -> Changes {
    walk([workspace, upper], baseline, earlier, false)
}

fn walk(trees: [&Tree; 2], baseline: &Baseline, earlier: &Changes, may_unlock: bool) -> Changes {
    let [workspace, upper] = trees;
    let earlier = earlier.all.iter().map(|change| (change.path.as_path(), change)).collect();
    let (modes, waiting) = (HashMap::new(), vec![Visit::default()]);
    let mut survey = Survey { workspace, upper, baseline, earlier, modes, may_unlock, waiting };
    let mut changes = Changes::default();
    while let Some(visit) = survey.waiting.pop() {
        match survey.visit(&visit) {
            Ok(change) => changes.all.extend(change),
            // The command has just removed it.
            Err(error) if !may_unlock && error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                let reason = format!("cannot read it: {error}");
                changes.withheld.push(Withheld { path: visit.path, reason });
            }
        }
    }
    changes
}

/// Gives back the modes that the survey changed.
pub fn lock_again(upper: &Tree, changes: &Changes) -> io::Result<()> {
    for Change { path, after, .. } in changes.all.iter().rev() {
        if let Some(node) = after.filter(|node| node.mode & needed(node.kind) != needed(node.kind))
        {
            upper.set_mode(path, node.mode)?;
        }
    }
    Ok(())
}

/// Brings a finished stage's list up to date, before another run.
///
/// Its files have not changed, so any new difference from the workspace is the user's edit.
pub fn refresh(workspace: &Tree, upper: &Tree, listed: Changes) -> io::Result<Changes> {
    lock_again(upper, &listed)?;
    let now = survey(workspace, upper, &Baseline::by_time(SystemTime::now()), &Changes::default());
    let mut all: HashMap<PathBuf, Change> =
        listed.all.iter().map(|change| (change.path.clone(), change.clone())).collect();
    for change in now.all {
        let path = change.path.as_path();
        if all.contains_key(path) || listed.withholding(path).is_some() {
            continue;
        }
        let mut is_covered = false;
        for folder in path.ancestors().skip(1) {
            is_covered |= !is_folder(upper.node(folder)?) || is_opaque(upper, folder)?;
        }
        match (change.before, change.after) {
            // A file that the command only touched would hide the edit.
            (_, Some(node)) if node.kind != Kind::Folder && !is_covered => {
                let (parent, name) = upper.parent(path)?;
                rustix::fs::unlinkat(parent, name, rustix::fs::AtFlags::empty())?;
            }
            (Some(now), _) if is_folder(change.before) && is_folder(change.after) => {
                upper.set_mode(path, now.mode | OWNER_ALL)?;
                all.insert(path.into(), Change { after: change.before, ..change });
            }
            _ => drop(all.insert(path.into(), Change { fingerprint: None, ..change })),
        }
    }
    let mut all: Vec<Change> = all.into_values().collect();
    all.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(Changes { all, ..listed })
}

fn needed(kind: Kind) -> u32 {
    match kind {
        Kind::Folder => OWNER_ALL,
        Kind::File => OWNER_READ,
        _ => 0,
    }
}

fn is_opaque(upper: &Tree, folder: &Path) -> io::Result<bool> {
    let mut value = [0];
    match rustix::fs::fgetxattr(upper.read(folder)?, "user.overlay.opaque", &mut value) {
        Ok(_) => Ok(value == *b"y"),
        Err(rustix::io::Errno::NODATA | rustix::io::Errno::NOTSUP) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

impl Survey<'_> {
    fn visit(&mut self, visit: &Visit) -> io::Result<Option<Change>> {
        let path = visit.path.as_path();
        let old = self.workspace.stat(path)?;
        let new = self.unlock(path)?.filter(|stat| stat.node.kind != Kind::Special);
        let [before, after] = [old, new].map(|stat| stat.map(|stat| stat.node));

        let mut names = BTreeSet::new();
        let covered = visit.covered || !is_folder(after) || is_opaque(self.upper, path)?;
        if is_folder(after) {
            names.extend(self.upper.names(path)?);
        }
        if is_folder(before) {
            // Also a check that the folder can be searched, before anything in it is called new.
            self.workspace.read(path)?;
            if covered {
                names.extend(self.workspace.names(path)?);
            }
        }
        let of = |tree, stat: Option<Stat>| {
            stat.map_or(Ok(String::new()), |stat| fingerprint(tree, path, &stat))
        };
        let (found, digest) = (of(self.workspace, old)?, of(self.upper, new)?);
        // After the file is read, so that an edit during the reading counts too.
        let latest = if old.is_some() { self.workspace.stat(path)? } else { None };
        let was_edited =
            visit.disturbed && old.is_some() || self.baseline.is_edited(path, latest.as_ref());
        let looks_moved = old.is_some_and(|old| self.baseline.looks_moved(path, &old));
        let disturbed = is_folder(before)
            && (visit.disturbed || looks_moved || was_edited && !is_folder(after));
        let below =
            names.iter().rev().map(|name| Visit { path: path.join(name), covered, disturbed });
        self.waiting.extend(below);

        let is_same = before == after && found == digest;
        if is_same && !(is_folder(after) && after.is_some_and(Node::is_locked)) {
            return Ok(None);
        }
        let (before, fingerprint) = match self.earlier.get(path) {
            _ if is_same => (before, Some(found)),
            Some(earlier) if is_folder(earlier.before) == is_folder(before) => {
                (earlier.before, earlier.fingerprint.clone())
            }
            // The user has made the folder that the stage makes.
            Some(earlier) if earlier.before.is_none() && is_folder(after) => (before, Some(found)),
            Some(_) => (before, None),
            None => (before, Some(found).filter(|_| !was_edited)),
        };
        let size = new.filter(|_| !is_folder(after)).map_or(0, |stat| stat.size);
        let change =
            Change { path: path.into(), before, after, fingerprint, digest: Some(digest), size };
        // A later run took the change back, so the user's edit stands alone.
        let is_void = !is_same && before == after && change.fingerprint == change.digest;
        Ok((!is_void).then_some(change))
    }

    /// What the upper layer holds at `path`, as the command left it.
    fn unlock(&mut self, path: &Path) -> io::Result<Option<Stat>> {
        let Some(mut stat) = self.upper.stat(path)? else { return Ok(None) };
        let Node { kind, mode } = stat.node;
        if self.may_unlock && mode & needed(kind) != needed(kind) {
            self.upper.set_mode(path, mode | needed(kind))?;
            self.modes.insert(stat.inode, mode);
        }
        stat.node.mode = self.modes.get(&stat.inode).copied().unwrap_or(mode);
        Ok(Some(stat))
    }
}
