//! A sandbox's private folders: its home, its cache, and what it leaves in the rest.
//!
//! `host/store.rs` says where each lies, and for how long.

#![cfg(target_os = "linux")]

mod caches;
pub mod homes;
pub mod leftovers;
mod moves;
mod on_disk;
mod outcome;
mod staged_cache;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::git::edit::Edit;
use crate::host::Dirs;
use crate::host::store::Lease;
use crate::notice::{Leftovers, Loss, Notice, Refusal};
use crate::plan::view::{Kind, rebase};
use crate::plan::{LastingHome, Plan, Reason};
use crate::sandbox::backend::{Layout, OnDisk};
use crate::sandbox::inside::Inside;
use crate::sandbox::supervisor::Launch;
use crate::verdict::matrix::{Capability, enforces};
use caches::Cache;
use homes::Furniture;
use leftovers::{Duplicates, Found, LiveRun, Record, Scaffold, Sorter, Walk};
pub use moves::Moves;
pub use on_disk::Bound;
pub use outcome::{Outcome, Summary};
pub use staged_cache::keep_downloads;

pub struct PrivateFolders {
    plan: Arc<Plan>,
    /// It is not the one that the run's record was made from.
    has_new_plan: bool,
    /// The run's folder in the store, or why it has none.
    run: Result<Arc<LiveRun>, Refusal>,
    /// What commands leave is to be kept.
    keeps: bool,
    on_disk: OnDisk,
    stand_ins: Vec<(PathBuf, PathBuf)>,
    inside: Option<Arc<Inside>>,
    moves: Option<Arc<Moves>>,
    lasting_home: Option<Lease>,
    cache: Option<Cache>,
    duplicates: Duplicates,
    /// What the commands of a named sandbox have been told of.
    told: BTreeSet<PathBuf>,
    /// The words of the sandbox's one command.
    words: Vec<OsString>,
    /// Of the folders in memory.
    lost: Vec<(PathBuf, Loss)>,
}

impl PrivateFolders {
    /// Call it before the launch. The leftovers are listed under `label`, if it `keeps` any.
    pub fn open(plan: &Arc<Plan>, launch: Launch, label: &str, keeps: bool) -> Self {
        let dirs = &plan.place.dirs;
        let cache = plan.cache.as_deref().and_then(|folder| Cache::open(dirs, folder).ok());
        let setting = &plan.policy.filesystem.leftovers;
        let is_wanted = setting.value && enforces(launch.backend, Capability::Files);
        let run = match is_wanted {
            true => LiveRun::create(dirs, Record::of(plan, label))
                .map(Arc::new)
                .map_err(|error| Refusal::Failed(format!("{error:#}"))),
            false => Err(Refusal::Profile(setting.origin.clone())),
        };
        let on_disk = match &run {
            Ok(run) if keeps => on_disk::make(plan, launch.backend, run),
            _ => OnDisk::new(),
        };
        Self {
            plan: Arc::clone(plan),
            has_new_plan: false,
            run,
            keeps: keeps && is_wanted,
            on_disk,
            stand_ins: Vec::new(),
            inside: None,
            moves: None,
            lasting_home: None,
            cache,
            duplicates: Duplicates::new(),
            told: BTreeSet::new(),
            words: Vec::new(),
            lost: Vec::new(),
        }
    }

    /// The private folders that lie in the store, each with its folder there.
    pub fn on_disk(&self) -> OnDisk {
        self.on_disk.clone()
    }

    pub fn bound(&self, top: i32) -> Option<Bound> {
        let run = self.run.as_ref().ok().filter(|_| !self.on_disk.is_empty())?;
        Some(Bound::new(run.files(), top))
    }

    /// Call it before the launch. It takes from `layout` what goes in the lasting home, where init
    /// would follow a command's links.
    pub fn follow(&mut self, layout: &mut Layout, launch: Launch) -> Result<Vec<Notice>> {
        self.stand_ins.clone_from(&layout.stand_ins);
        // A file that sbx wrote is known by its content.
        for index in 0..self.plan.seeds.len() {
            let written = layout.own_files.respell(&self.plan.seeds[index].1);
            if written != self.plan.seeds[index].1 {
                Arc::make_mut(&mut self.plan).seeds[index].1 = written;
                self.renew_record();
            }
        }
        let Some(lasting) = &self.plan.lasting_home else { return Ok(Vec::new()) };
        let furniture = if enforces(launch.backend, Capability::Mounts) {
            Furniture::MountPoints { by_path: !launch.from_outside }
        } else {
            let files = LastingHome::files_in(&lasting.folder);
            let seeds =
                layout.seeds.extract_if(.., |(path, _)| Path::new(path).starts_with(&files));
            let short = |(path, seed): (OsString, _)| {
                Some((Path::new(&path).strip_prefix(&files).ok()?.to_owned(), seed))
            };
            Furniture::Seeds(seeds.filter_map(short).collect())
        };
        let (lease, notices) = homes::furnish(&self.plan, lasting, furniture)
            .with_context(|| format!("cannot use the home {}", lasting.name))?;
        self.lasting_home = Some(lease);
        Ok(notices)
    }

    /// For a sandbox with mounts, which has been granted more paths since it opened.
    pub fn follow_grants(&mut self, plan: &Arc<Plan>) {
        self.plan = Arc::clone(plan);
        self.has_new_plan = true;
    }

    /// Call it while the monitor has no hold on the run.
    fn renew_record(&mut self) {
        if let Some(run) = self.run.as_mut().ok().and_then(Arc::get_mut) {
            // With the old one on the disk, a run that is killed keeps a few of sbx's own files too.
            let _ = run.renew_record(&self.plan);
        }
    }

    /// Call it once the sandbox is open. What it returns is for the monitor.
    pub fn attach(&mut self, inside: Option<&Arc<Inside>>) -> std::io::Result<Arc<Moves>> {
        self.inside = inside.cloned();
        let stand_ins = self.stand_ins.clone();
        let moves = Moves::new(&self.plan, self.inside.clone(), stand_ins, self.run.clone())?;
        Ok(Arc::clone(self.moves.insert(moves.into())))
    }

    /// While a process has this open, no other run takes the run's folder for a killed run's.
    pub fn lock(&self) -> Option<BorrowedFd<'_>> {
        self.run.as_ref().ok().map(|run| run.lease.lock.as_fd())
    }

    /// What is put here is found by the next run, if this one is killed.
    pub fn run_folder(&self) -> Option<PathBuf> {
        self.run.as_ref().ok().map(|run| run.lease.folder.clone())
    }

    /// For a sandbox in which no command has started. Another launch can then have the folders.
    pub fn abandon(&mut self) {
        self.lasting_home = None;
        if let Ok(run) = &self.run {
            run.abandon();
        }
    }

    /// After a command of a named sandbox: names the work that is new. `is_quiet` says that no other
    /// command runs.
    pub fn settle(&mut self, words: &[OsString], is_quiet: bool) -> Outcome {
        let mut outcome = self.settle_moves(is_quiet, false);
        if !self.keeps {
            return outcome;
        }
        let record = Record::of(&self.plan, "");
        let sorter = record.sorter(words);
        let scaffold = record.scaffold();
        // Commands that share a sandbox mean to share its temporary folders. A job's step may
        // mean a file there for an action.
        let can_wait = |path: &Path| sorter.is_temporary(path) && !self.plan.place.caller.is_step;
        let mut lost = self.copy_from_memory(&sorter, &scaffold, Some(&can_wait));
        lost.retain(|(path, _)| self.told.insert(path.clone()));
        outcome.add_lost(lost);
        let Ok(run) = &self.run else { return outcome };
        let files = run.files();
        let walk = Walk {
            root: &files,
            scaffold: &scaffold,
            sorter: &sorter,
            duplicates: &self.duplicates,
            skips: &|path| self.told.contains(path),
            may_unlock: false,
        };
        let mut found = Found::default();
        walk.add("/".as_ref(), &files, &mut found);
        // A folder that cannot be read now is opened up when the sandbox closes.
        found.lost.retain(|(_, why)| !matches!(why, Loss::Failed(_)));
        self.told.extend(found.lost.iter().map(|(path, _)| path.clone()));
        found.kept.retain(|file| !file.is_scratch);
        let paths = outcome.add_kept(&run.id(), &files, &found.kept, &self.plan.home);
        outcome.add_lost(found.lost);
        self.told.extend(paths);
        outcome
    }

    /// Once no process is left, and before the sandbox's mounts go: saves what lies in memory.
    /// `words` are those of its command, if it had only one.
    pub fn save(&mut self, words: &[OsString]) -> Outcome {
        let outcome = self.settle_moves(true, true);
        self.words = words.into();
        if self.keeps {
            let record = Record::of(&self.plan, "");
            self.lost = self.copy_from_memory(&record.sorter(words), &record.scaffold(), None);
        }
        self.moves = None;
        self.inside = None;
        outcome
    }

    /// Once the sandbox is gone: keeps what its commands have left, and tidies the store.
    pub fn close(mut self) -> Outcome {
        if self.has_new_plan {
            self.renew_record();
        }
        let mut outcome = Outcome::default();
        if let Ok(run) = &self.run {
            let collected = run.finish(&run.record.sorter(&self.words), &self.duplicates);
            let newest = collected.as_ref().ok().and_then(|it| it.run.clone());
            outcome.add_finished(run, collected);
            outcome.add_lost(self.lost);
            outcome.notices.extend(recover(&run.dirs));
            match leftovers::tidy(&run.dirs, newest.as_ref()) {
                Ok(events) => outcome.notices.extend(events.into_iter().map(Notice::Leftovers)),
                Err(error) => outcome.tell(Leftovers::Untidy(format!("{error:#}"))),
            }
        } else {
            outcome.add_lost(self.lost);
            if matches!(self.run, Err(Refusal::Profile(_))) {
                outcome.notices.extend(recover(&self.plan.place.dirs));
            }
        }
        outcome.notices.extend(self.cache.and_then(Cache::close));
        outcome
    }

    fn settle_moves(&mut self, is_quiet: bool, is_over: bool) -> Outcome {
        let Some(moves) = &self.moves else { return Outcome::default() };
        Outcome::of_moves(moves.settle(is_quiet, is_over, &mut self.duplicates))
    }

    /// Returns what could not be kept. While the sandbox lives on, only work is copied, and none
    /// that `can_wait`.
    fn copy_from_memory(
        &self,
        sorter: &Sorter,
        scaffold: &Scaffold,
        can_wait: Option<&dyn Fn(&Path) -> bool>,
    ) -> Vec<(PathBuf, Loss)> {
        let plan = &*self.plan;
        let mut tops = self.stand_ins.clone();
        if let Some(inside) = &self.inside {
            let root = PathBuf::from(format!("/proc/self/fd/{}", inside.root.as_raw_fd()));
            for (at, mount) in plan.view.mounts() {
                let is_own = mount.kind == Kind::Private && mount.cause.reason == Reason::Private;
                if is_own && at != Path::new("/run") {
                    tops.extend(rebase(at, "/".as_ref(), &root).map(|place| (at.into(), place)));
                }
            }
        }
        let waits = |path: &Path| can_wait.is_some_and(|can_wait| can_wait(path));
        tops.retain(|(at, _)| {
            !self.on_disk.contains_key(at) && !plan.is_in_lasting_home(at) && !waits(at)
        });
        let walk = Walk {
            root: "/".as_ref(),
            scaffold,
            sorter,
            duplicates: &self.duplicates,
            skips: &|path| {
                let is_mount = plan.view.at(path).is_some() || self.on_disk.contains_key(path);
                (self.inside.is_some() && is_mount) || waits(path)
            },
            may_unlock: can_wait.is_none(),
        };
        let mut lost = Vec::new();
        for (at, place) in tops {
            let mut found = Found::default();
            walk.add(&at, &place, &mut found);
            if can_wait.is_some() {
                found.kept.retain(|file| !file.is_scratch);
                found.lost.retain(|(_, why)| !matches!(why, Loss::Failed(_)));
            }
            lost.extend(found.lost);
            match &self.run {
                Ok(run) => lost.extend(run.copy_in(found.kept, &at, &place)),
                Err(Refusal::Failed(why)) => {
                    // Without a state folder, a word at each run about a dot-file would be noise.
                    let work = found.kept.into_iter().filter(|file| !file.is_scratch);
                    lost.extend(work.map(|file| (file.path.into(), Loss::Failed(why.clone()))));
                }
                Err(_) => {}
            }
        }
        lost
    }
}

/// Merges what the commands of a killed run had done to git's config.
fn merge_git_config(run: &LiveRun) -> Result<Vec<Notice>> {
    let edits = Edit::staged(&run.lease.folder)?;
    let merge = |edit: &Edit| Notice::of_merge(edit.path.as_ref(), edit.apply());
    let notices = edits.iter().flat_map(merge).collect();
    Edit::forget(&run.lease.folder)?;
    Ok(notices)
}

/// Finishes the folders of runs that were killed, which deletes the credentials in them.
pub fn recover(dirs: &Dirs) -> Vec<Notice> {
    let finish = |run: &LiveRun| -> Result<Outcome> {
        let mut duplicates = Duplicates::new();
        let moved = moves::settle_killed(run, &mut duplicates);
        // This comes before any return, since it deletes the credentials.
        let collected = run.finish(&run.record.sorter(&[]), &duplicates);
        let mut outcome = Outcome::of_moves(moved?);
        outcome.add_finished(run, collected);
        Ok(outcome)
    };
    let untidy = |error: anyhow::Error| Notice::Leftovers(Leftovers::Untidy(format!("{error:#}")));
    let runs = match leftovers::of_killed_runs(dirs) {
        Ok(runs) => runs,
        Err(error) => return vec![untidy(error)],
    };
    let mut notices = Vec::new();
    for run in &runs {
        notices.extend(merge_git_config(run).unwrap_or_else(|error| vec![untidy(error)]));
        match finish(run) {
            Ok(outcome) => notices.extend(outcome.notices.into_iter().map(|notice| match notice {
                Notice::Leftovers(event) => Notice::Leftovers(Leftovers::OfKilledRun(event.into())),
                other => other,
            })),
            Err(error) => notices.push(untidy(error)),
        }
    }
    notices
}
