//! Work trees that the user adds or moves while a sandbox lives. Without a mark in its place,
//! `git worktree prune` inside would delete the records of one.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::version::Version;
use crate::host::look::{Machine, unless_absent};
use crate::notice::Notice;
use crate::plan::Plan;
use crate::plan::view::Kind;
use crate::sandbox::inside::Inside;
use crate::sandbox::mounts::{self, Cover};

const TICK: Duration = Duration::from_millis(200);

/// A work tree's folder of records, where they say it is, and whether git is still making it.
type Listed = (PathBuf, Version, bool);

pub struct WorkTrees {
    records: PathBuf,
    marked: Vec<Listed>,
    pub next_look: Instant,
}

impl WorkTrees {
    /// `None` where no command could delete the records.
    pub fn of(plan: &Plan) -> Option<Self> {
        let records = plan.repository.as_ref()?.common.join("worktrees");
        plan.view.writes_through(&records).then(|| Self {
            records,
            marked: Vec::new(),
            next_look: Instant::now() + TICK,
        })
    }

    pub fn mark(&mut self, plan: &Plan, inside: &Inside) -> Option<Notice> {
        self.next_look = Instant::now() + TICK;
        let listed = self.list();
        if listed == self.marked {
            return None;
        }
        let new: Vec<_> = listed.iter().filter(|one| !self.marked.contains(one)).collect();
        // Where no mark can be made, as in a read-only folder, the records cannot be deleted.
        let covers = new.iter().map(|(records, ..)| (records.clone(), Cover::ReadOnly)).collect();
        let result = make_links(plan, inside).or_else(|_| mounts::apply(inside, &covers));
        self.marked = listed;
        result.err().map(|error| Notice::WorkTreeNotMarked { error: error.to_string() })
    }

    fn list(&self) -> Vec<Listed> {
        let describe = |records: PathBuf| {
            let place = Version::at(&records.join("gitdir"));
            let is_locked = records.join("locked").exists();
            (records, place, is_locked)
        };
        // git cannot prune what cannot be listed.
        let entries = self.records.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| describe(entry.path())).collect()
    }
}

fn make_links(plan: &Plan, inside: &Inside) -> Result<()> {
    let Plan { policy, place, options, view, .. } = plan;
    let later = Plan::new(policy, place, options.clone(), &Machine::default())?;
    let is_missing = |at: &Path| -> io::Result<bool> {
        Ok(view.at(at).is_none()
            && unless_absent(inside.open(at, rustix::fs::OFlags::PATH))?.is_none())
    };
    for (at, mount) in later.view.mounts() {
        if let Kind::Link(target) = &mount.kind
            && view.host_path(at).is_none()
            && is_missing(at)?
        {
            inside.symlink(target, at)?;
        }
    }
    Ok(())
}
