//! Reads the overlay's upper layer into a list of changes. Only the changed paths are visited.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::change::{Change, Changes, Kind, Node, OWNER_ALL, Withheld, is_folder};
use super::content::{fingerprint, is_same};
use super::tree::{Tree, node};

const OWNER_READ: u32 = 0o400;

struct Survey<'a> {
    workspace: &'a Tree,
    upper: &'a Tree,
    started: SystemTime,
    /// The true modes, by inode, of what was made readable.
    modes: HashMap<u64, u32>,
    waiting: Vec<Visit>,
}

#[derive(Default)]
struct Visit {
    path: PathBuf,
    /// Under a folder that was deleted or made anew, where nothing of the workspace shows through.
    covered: bool,
    /// Under a deleted folder that was itself edited during the run.
    disturbed: bool,
}

/// Leaves everything in `upper` readable by its owner, so the modes are only in the result.
pub fn survey(workspace: &Tree, upper: &Tree, started: SystemTime) -> Changes {
    let waiting = vec![Visit::default()];
    let mut survey = Survey { workspace, upper, started, modes: HashMap::new(), waiting };
    let mut changes = Changes::default();
    while let Some(visit) = survey.waiting.pop() {
        match survey.visit(&visit) {
            Ok(change) => changes.all.extend(change),
            Err(error) => {
                let reason = format!("cannot read it: {error}");
                changes.withheld.push(Withheld { path: visit.path, reason });
            }
        }
    }
    changes
}

impl Survey<'_> {
    fn visit(&mut self, visit: &Visit) -> io::Result<Option<Change>> {
        let path = visit.path.as_path();
        let old = self.workspace.metadata(path)?;
        let (before, staged) = (old.as_ref().map(node), self.unlock(path)?);
        let after = staged.filter(|node| node.kind != Kind::Special);
        let was_edited = visit.disturbed || old.as_ref().is_some_and(|old| self.is_recent(old));

        let mut names = BTreeSet::new();
        let covered = visit.covered || !is_folder(after) || self.is_opaque(path)?;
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
        let fingerprint = match &old {
            _ if was_edited && !(is_folder(before) && before == after) => None,
            Some(old) => Some(fingerprint(self.workspace, path, old)?),
            None => Some(String::new()),
        };
        let disturbed = was_edited && is_folder(before) && !is_folder(after);
        let below =
            names.iter().rev().map(|name| Visit { path: path.join(name), covered, disturbed });
        self.waiting.extend(below);

        let is_listed = match after {
            _ if before != after => true,
            Some(Node { kind: Kind::Folder, mode }) => mode & OWNER_ALL != OWNER_ALL,
            Some(Node { kind, .. }) => !is_same([self.workspace, self.upper], path, kind),
            None => false,
        };
        Ok(is_listed.then(|| Change { path: path.into(), before, after, fingerprint }))
    }

    /// What the upper layer holds at `path`, as the command left it.
    fn unlock(&mut self, path: &Path) -> io::Result<Option<Node>> {
        let Some(metadata) = self.upper.metadata(path)? else { return Ok(None) };
        let Node { kind, mode } = node(&metadata);
        let needed = match kind {
            Kind::Folder => OWNER_ALL,
            Kind::File => OWNER_READ,
            _ => 0,
        };
        if mode & needed != needed {
            self.upper.set_mode(path, mode | needed)?;
            self.modes.insert(metadata.ino(), mode);
        }
        Ok(Some(Node { kind, mode: self.modes.get(&metadata.ino()).copied().unwrap_or(mode) }))
    }

    fn is_opaque(&self, folder: &Path) -> io::Result<bool> {
        let mut value = [0];
        match rustix::fs::fgetxattr(self.upper.read(folder)?, "user.overlay.opaque", &mut value) {
            Ok(_) => Ok(value == *b"y"),
            Err(rustix::io::Errno::NODATA | rustix::io::Errno::NOTSUP) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    fn is_recent(&self, metadata: &Metadata) -> bool {
        let started = self.started.duration_since(UNIX_EPOCH).unwrap_or_default();
        (metadata.ctime(), metadata.ctime_nsec())
            > (started.as_secs().cast_signed(), started.subsec_nanos().into())
    }
}
