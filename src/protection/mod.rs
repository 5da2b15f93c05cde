//! Keeps the protected paths the user's while commands run.
//!
//! The plan's mounts do most of that. This is for what they cannot do: the host replaces a file and
//! so removes its mount, a path must not appear, git needs a config that it can write, or the user
//! adds a work tree.

#![cfg(target_os = "linux")]

mod activity;
mod events;
mod git_config;
pub mod git_logins;
mod guards;
mod hook_copy;
mod judge;
mod restore;
mod stamps;
mod version;
mod watched;
mod watcher;
mod while_stopped;
mod work_trees;

use std::collections::HashSet;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};

use crate::git::edit::Edit;
use crate::notice::{GitConfig, Notice};
use crate::plan::{Plan, Reason};
use crate::policy::Backend;
use crate::sandbox::backend::Layout;
use crate::sandbox::inside::Inside;
use crate::sandbox::mounts::{self, Cover};
use crate::sandbox::supervisor;
use crate::verdict::matrix::{Capability, enforces};
pub use git_config::GitConfigs;
use guards::HookScript;
pub use guards::set_aside_planted;
use hook_copy::HookCopy;
use stamps::Stamps;
use watcher::Watcher;
use work_trees::WorkTrees;

const MOST_LINES: usize = 4;

pub struct Protection {
    plan: Arc<Plan>,
    backend: Backend,
    /// `None` until the sandbox is open, and for one with no mounts of its own.
    inside: Option<Arc<Inside>>,
    watcher: Watcher,
    hook_scripts: Vec<HookScript>,
    hook_copy: HookCopy,
    work_trees: Option<WorkTrees>,
    configs: Arc<GitConfigs>,
    /// The paths inside that have got a mount since the sandbox opened.
    covered_later: HashSet<PathBuf>,
    /// The protected files before processes lived in it, and the changes that have had their line.
    stamps: Stamps,
    told: Vec<Notice>,
}

/// Whether any process is in the sandbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occupied {
    Maybe,
    No,
    NeverAgain,
}

/// Which of a newer plan's protections to add.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Renewal {
    All,
    /// A command that is making a repository could not finish it if the rest came now.
    OnlyMasks,
}

impl Protection {
    /// Call it before the launch. It adds to `layout` what git's private config needs.
    pub fn new(plan: &Arc<Plan>, backend: Backend, layout: &mut Layout) -> Self {
        let configs = Arc::new(GitConfigs::default());
        layout.copies.extend(git_logins::copies(plan, &mut layout.covers));
        layout.copies.extend(configs.add(plan, &mut layout.covers));
        let mut protection = Self {
            plan: Arc::clone(plan),
            backend,
            inside: None,
            watcher: Watcher::new(plan),
            hook_scripts: Vec::new(),
            hook_copy: HookCopy::new(plan),
            work_trees: None,
            configs,
            covered_later: HashSet::new(),
            stamps: Stamps::default(),
            told: Vec::new(),
        };
        if enforces(backend, Capability::Exceptions) {
            protection.watcher.add(plan, &layout.covers, |_| true);
        }
        if enforces(backend, Capability::Files) {
            protection.add_guards(plan);
            protection.work_trees = WorkTrees::of(plan);
        }
        protection
    }

    /// Call it once the sandbox is open. `top` is the process that its backend started with.
    pub fn attach(&mut self, top: i32, inside: Option<&Arc<Inside>>) {
        self.watcher.attach(top, inside);
        self.inside = inside.cloned();
    }

    /// Readable when there is something to [`tend`](Self::tend).
    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.watcher.source()
    }

    /// When to [`tend`](Self::tend) at the latest.
    pub fn due(&self) -> Option<Instant> {
        let is_busy = self.inside.is_some() && !self.watcher.is_resting();
        let next_look = self.work_trees.as_ref().filter(|_| is_busy).map(|trees| trees.next_look);
        self.watcher.due().into_iter().chain(next_look).min()
    }

    /// Deals with what has happened on the host since the last call.
    pub fn tend(&mut self) -> Vec<Notice> {
        self.watcher.tend();
        let mut notices = self.watcher.take_notices();
        match &self.inside {
            Some(inside) => self.hook_copy.tend(inside),
            None => self.hook_copy.hear(&notices),
        }
        if let (Some(trees), Some(inside)) = (&mut self.work_trees, &self.inside)
            && trees.next_look <= Instant::now()
        {
            notices.extend(trees.mark(&self.plan, inside));
        }
        notices
    }

    /// Goes on watching while `stop` holds this process stopped.
    pub fn while_stopped(&mut self, stop: &mut dyn FnMut()) {
        while_stopped::watch(&mut self.watcher, stop);
    }

    /// Puts the guarded paths right. `is_over` means that no command can write any more.
    pub fn settle(&mut self, is_over: bool) -> Vec<Notice> {
        if is_over {
            self.watcher.finish();
        } else {
            self.watcher.settle();
        }
        let mut notices = self.watcher.take_notices();
        if self.inside.is_none() {
            self.hook_copy.hear(&notices);
        }
        notices.extend(self.hook_copy.settle(self.inside.as_deref()));
        notices.extend(self.hook_scripts.iter_mut().filter_map(HookScript::check));
        if self.lacks_mounts() && !self.watcher.is_resting() {
            for notice in self.stamps.changes(&self.watcher) {
                if !self.told.contains(&notice) {
                    self.told.push(notice.clone());
                    notices.push(notice);
                }
            }
        }
        notices
    }

    /// Call it after [`settle`](Self::settle), when a command has ended.
    pub fn put_back_hooks(&mut self) -> Vec<Notice> {
        self.watcher.put_back_removed();
        self.watcher.take_notices()
    }

    /// For the monitor, which saves git's config on a command's behalf.
    pub fn git_configs(&self) -> Arc<GitConfigs> {
        Arc::clone(&self.configs)
    }

    /// The files in which no change of a command's is left standing.
    pub fn kept_files(&self) -> Vec<PathBuf> {
        self.watcher.kept_files()
    }

    /// Hands what commands did to their copies of git's config to `keep`.
    pub fn settle_git_config(
        &mut self,
        occupied: Occupied,
        keep: impl Fn(Edit) -> Vec<Notice>,
    ) -> Vec<Notice> {
        let Some(inside) = &self.inside else { return Vec::new() };
        let mut notices = Vec::new();
        for path in self.configs.paths() {
            match self.configs.take_edits(inside, &path) {
                Ok(edits) => notices.extend(edits.into_iter().flat_map(&keep)),
                Err(error) => notices.extend(Notice::of_merge(&path, Err(error))),
            }
            // A stage holds the edits back, so there the copy is the newer of the two.
            let follows_host = path.parent().is_some_and(|up| self.plan.view.writes_through(up));
            if follows_host
                && occupied != Occupied::NeverAgain
                && let Err(error) = self.configs.refresh(inside, &path, occupied == Occupied::Maybe)
            {
                let event = GitConfig::NotRenewed(format!("{error:#}"));
                notices.push(Notice::GitConfig { path, event });
            }
        }
        self.configs.clear_journal();
        notices
    }

    /// Call it when no process is left, once all is settled. Until the next command every change
    /// is the user's, and the next [`renew`](Self::renew) takes it as the one to keep.
    pub fn rest(&mut self) {
        self.watcher.rest();
        self.hook_scripts.clear();
    }

    /// Call it before a command starts.
    pub fn wake(&mut self) {
        if self.watcher.is_resting() {
            self.stamps.renew();
            self.told.clear();
        }
        if let Some(inside) = &self.inside {
            self.hook_copy.renew(inside);
        }
        self.watcher.wake();
    }

    /// Adds the protections that `later`, a newer plan of the same policy, has besides.
    pub fn renew(&mut self, later: &Plan, renewal: Renewal) -> Result<Vec<Notice>> {
        self.hook_copy.follow(later);
        if renewal == Renewal::All {
            self.add_guards(later);
        }
        let Some(inside) = &self.inside else {
            return Ok(Vec::from_iter(self.end_if_exposed(later)));
        };
        let notice = self.work_trees.as_mut().and_then(|trees| trees.mark(&self.plan, inside));
        let mut covers = mounts::from_outside(&later.view);
        covers.retain(|at, cover| {
            let is_new = self.plan.view.at(at).is_none() && !self.covered_later.contains(at);
            let is_wanted = renewal == Renewal::All || *cover == Cover::Mask;
            is_new && is_wanted && !matches!(cover, Cover::Show(_))
        });
        if covers.is_empty() {
            return Ok(Vec::from_iter(notice));
        }
        supervisor::make_folders(later)?;
        let mut copies = git_logins::copies(later, &mut covers);
        copies.extend(self.configs.add(later, &mut covers));
        for copy in copies {
            // Without its copy, a config is covered read-only.
            let _ = copy.plant(inside);
        }
        self.watcher.add(later, &covers, |at| covers.contains_key(at));
        mounts::apply(inside, &covers).map_err(|error| {
            let first = covers.iter().find(|(_, cover)| **cover != Cover::Pin);
            let first = first.map(|(at, _)| at.display().to_string()).unwrap_or_default();
            anyhow!("cannot protect {first}, which is new: {error}")
        })?;
        let mut notices = Vec::from_iter(notice);
        if renewal == Renewal::OnlyMasks {
            let causes = covers.keys().filter_map(|at| Some((at, &later.view.at(at)?.cause)));
            let hidden = causes
                .filter(|(_, cause)| cause.is_asked() && cause.reason != Reason::EditorsCopy)
                .take(MOST_LINES);
            notices.extend(hidden.map(|(at, cause)| Notice::HiddenFromNow {
                path: at.clone(),
                rule: cause.to_string(),
            }));
        }
        self.covered_later.extend(covers.into_keys());
        Ok(notices)
    }

    /// For a sandbox with no mounts: the paths that `later` hides, and that it has left in reach.
    pub fn exposed(&self, later: &Plan) -> Vec<PathBuf> {
        if !self.lacks_mounts() {
            return Vec::new();
        }
        guards::newly_hidden(&self.plan, later).map(Into::into).collect()
    }

    /// Landlock cannot take a right away, so the only way to hide a new file is to end the commands.
    fn end_if_exposed(&self, later: &Plan) -> Option<Notice> {
        if !self.lacks_mounts() || self.watcher.is_resting() {
            return None;
        }
        let mut new = guards::newly_hidden(&self.plan, later);
        let is_asked = |path: &Path| later.view.at(path).is_some_and(|it| it.cause.is_asked());
        let path =
            new.find(|path| is_asked(path) && !guards::is_beside_a_hole(&self.plan, path))?;
        self.watcher.end_sandbox();
        Some(Notice::NotHidden { path: path.into() })
    }

    fn lacks_mounts(&self) -> bool {
        enforces(self.backend, Capability::Files) && !enforces(self.backend, Capability::Exceptions)
    }

    /// A stage needs none: it withholds a change to such a path.
    fn add_guards(&mut self, plan: &Plan) {
        if self.lacks_mounts() {
            self.watcher.add_uncovered(plan);
            self.stamps.add(plan);
        }
        for guard in plan.guards.iter().filter(|guard| plan.view.writes_through(&guard.path)) {
            if !guard.only_tells {
                self.watcher.add_guard(guard);
            } else if self.hook_scripts.iter().all(|script| script.path != guard.path) {
                self.hook_scripts.push(HookScript::new(guard));
            }
        }
    }
}
