//! A sandbox's private folders: its home, its cache, and what it leaves in the rest.
//!
//! `host/store.rs` says where each lies, and for how long.

#![cfg(target_os = "linux")]

mod caches;
pub mod homes;
pub mod leftovers;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};

use crate::host::look::unless_absent;
use crate::host::store::Lease;
use crate::notice::{self, Loss, Notice};
use crate::plan::view::{Kind, Mount, rebase};
use crate::plan::{Plan, Reason};
use crate::sandbox::backend::Layout;
use crate::sandbox::inside::Inside;
use caches::Cache;
use leftovers::{Collected, Folder, Occasion, Sorter};

pub struct PrivateFolders {
    plan: Arc<Plan>,
    inside: Option<Arc<Inside>>,
    stand_ins: Vec<(PathBuf, PathBuf)>,
    _home: Option<Lease>,
    cache: Option<Cache>,
    started: SystemTime,
    /// What earlier commands have been told of.
    told: BTreeSet<PathBuf>,
}

impl PrivateFolders {
    /// Call it before the launch.
    pub fn open(plan: &Arc<Plan>, layout: &Layout, notices: &mut Vec<Notice>) -> Result<Self> {
        let cache = plan.cache.as_deref().and_then(|it| Cache::open(&plan.place.dirs, it).ok());
        let mut home = None;
        if let Some(lasting) = &plan.lasting_home {
            let (lease, told) = homes::furnish(plan, lasting, !layout.home_waits)
                .with_context(|| format!("cannot use the home {}", lasting.name))?;
            home = Some(lease);
            notices.extend(told);
        }
        Ok(Self {
            plan: Arc::clone(plan),
            inside: None,
            stand_ins: layout.stand_ins.clone(),
            _home: home,
            cache,
            started: SystemTime::now(),
            told: BTreeSet::new(),
        })
    }

    /// Call it once the sandbox is open.
    pub fn attach(&mut self, inside: &Arc<Inside>) {
        self.inside = Some(Arc::clone(inside));
    }

    /// Lets another launch have the folders, since this one's sandbox did not open.
    pub fn release(&mut self) {
        self._home = None;
    }

    /// Keeps the work that one command left, in case the sandbox never gets to close.
    pub fn keep_new(&mut self, words: &[OsString], started: SystemTime) -> Collected {
        let collected = self.keep(words, started, Some(&self.told));
        self.told.extend(collected.paths.iter().cloned());
        self.told.extend(collected.lost.iter().map(|(path, _)| path.clone()));
        collected
    }

    /// Keeps all that is left, once no command runs.
    pub fn keep_all(&self, words: &[OsString]) -> Collected {
        self.keep(words, self.started, None)
    }

    pub fn close(self) -> Option<Notice> {
        self.cache?.close()
    }

    fn keep(
        &self,
        words: &[OsString],
        started: SystemTime,
        told: Option<&BTreeSet<PathBuf>>,
    ) -> Collected {
        let plan = &*self.plan;
        if !plan.policy.filesystem.leftovers.value {
            return Collected::default();
        }
        let sorter = Sorter::new(&plan.home, plan.place.workspace.as_deref(), words);
        let mut folders = Vec::new();
        let mut unopened = Vec::new();
        for (at, opened) in self.open_all() {
            match opened {
                Ok(open) => folders.extend(open.map(|open| Folder { at, open, target: None })),
                Err(error) => unopened.push((at, Loss::Failed(error.to_string()))),
            }
        }
        let targets = sorter.unkept_targets().into_iter();
        folders.extend(targets.filter_map(|target| folder_of(self.inside.as_ref()?, plan, target)));
        let mut collected =
            leftovers::keep(plan, &folders, &Occasion { words, sorter, started, told });
        collected.lost.extend(unopened);
        collected
    }

    fn open_all(&self) -> Vec<(PathBuf, std::io::Result<Option<OwnedFd>>)> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Some(inside) = &self.inside else {
            let open = |folder: &PathBuf| {
                unless_absent(rustix::fs::open(folder, flags, Mode::empty()).map_err(Into::into))
            };
            return self.stand_ins.iter().map(|(at, folder)| (at.clone(), open(folder))).collect();
        };
        let own = self.plan.view.mounts().filter(|(at, mount)| {
            mount.kind == Kind::Private
                && mount.cause.reason == Reason::Private
                && *at != Path::new("/run")
        });
        own.map(|(at, _)| (at.into(), unless_absent(inside.open(at, flags)))).collect()
    }
}

impl Collected {
    pub fn notices(&self) -> Vec<Notice> {
        let mut events = Vec::new();
        if let Some(run) = self.run.as_ref().filter(|_| !self.paths.is_empty()) {
            let paths = self.paths.iter().cloned().collect();
            events.push(notice::Leftovers::Kept { id: run.id.clone(), paths });
        }
        let mut losses: BTreeMap<Loss, Vec<PathBuf>> = BTreeMap::new();
        for (path, why) in &self.lost {
            losses.entry(why.clone()).or_default().push(path.clone());
        }
        for (why, paths) in losses {
            events.push(notice::Leftovers::NotKept { paths, why });
        }
        if !self.evicted.is_empty() {
            events.push(notice::Leftovers::Evicted(self.evicted.clone()));
        }
        events.into_iter().map(Notice::Leftovers).collect()
    }
}

/// The folder that is `target` or holds it, unless it is one of the host's own.
fn folder_of(inside: &Inside, plan: &Plan, target: PathBuf) -> Option<Folder> {
    let (at, open) = target.ancestors().take(2).find_map(|at| {
        let real = match plan.view.governing(at)? {
            (link, Mount { kind: Kind::Link(to), .. }) => rebase(at, link, to)?,
            _ => at.into(),
        };
        let is_own = |mount: &Mount| matches!(mount.cause.reason, Reason::Private | Reason::Cache);
        plan.view.governing(&real).filter(|(_, mount)| is_own(mount))?;
        Some((at.into(), inside.open(&real, OFlags::PATH | OFlags::DIRECTORY).ok()?))
    })?;
    Some(Folder { at, open, target: Some(target) })
}
