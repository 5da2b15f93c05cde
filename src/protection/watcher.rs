//! Watches the protected paths while commands run.
//!
//! git and most editors save by renaming a new file over the old, which takes the sandbox's mount
//! off it. The watcher puts the mount back, and has each change judged that a command could have
//! made in that gap. A guarded path has no mount, and so is always in a gap.
//!
//! Each look has the same steps, and their order is the proof. A path is read after one sample of
//! the commands' activity, and found changed before another. If both samples lie in one quiet
//! period, no command ran in between, and the change is the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::ops::Bound;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags};
use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::events::{Change, Events};
use super::judge::{Moment, Role};
use super::version::Version;
use super::watched::{Context, Identity, Memory, Watched};
use crate::git::pointer;
use crate::notice::{Notice, Protected};
use crate::plan::view::{Kind, Mount, rebase};
use crate::plan::{Guard, Plan, Reason};
use crate::sandbox::inside::Inside;
use crate::sandbox::mounts::{self, Cover, Covers};
use crate::sandbox::tree;

/// The pause between two samples doubles from the first to the longest. A command that is over
/// before the first pays for none.
const FIRST_PAUSE: Duration = Duration::from_millis(8);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);
/// The longest pause is at least this many times the processor time that a tick takes.
const PAUSE_FACTOR: u32 = 128;
/// A command that plants a hook without a pause would have one there whenever the user runs git.
const MOST_CHANGES: u32 = 50;

pub struct Watcher {
    plan: Arc<Plan>,
    /// By their path on the host.
    paths: BTreeMap<PathBuf, Watched>,
    events: Option<Events>,
    watches: Watches,
    /// `None` until the sandbox is open, and for one with no mounts of its own.
    inside: Option<Arc<Inside>>,
    /// `None` until the sandbox is open.
    activity: Option<Activity>,
    state: State,
    started: SystemTime,
    /// The process that started the sandbox.
    owner: i32,
    findings: Vec<(OsString, Protected)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// No process is in the sandbox, so every change is the user's.
    Resting,
    Running {
        next_tick: Instant,
        pause: Duration,
    },
    /// No process will be in it again.
    Over,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Watches {
    Complete,
    /// Some guard's folder gets its watch at the next tick.
    Pending,
    /// inotify has refused, so each tick looks at every path.
    Refused,
}

/// What a process that has watched in this one's place hands back.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    memories: Vec<Memory>,
    findings: Vec<(OsString, Protected)>,
}

impl State {
    fn starting() -> Self {
        Self::Running { next_tick: Instant::now() + FIRST_PAUSE, pause: FIRST_PAUSE }
    }
}

impl Watcher {
    pub fn new(plan: &Arc<Plan>) -> Self {
        Self {
            plan: Arc::clone(plan),
            paths: BTreeMap::new(),
            events: None,
            watches: Watches::Complete,
            inside: None,
            activity: None,
            state: State::Resting,
            started: SystemTime::now(),
            owner: std::process::id() as i32,
            findings: Vec::new(),
        }
    }

    /// Watches each wanted path that `plan` covers in place. `made` says how, where that differs.
    pub fn add(&mut self, plan: &Plan, made: &Covers, is_wanted: impl Fn(&Path) -> bool) {
        let mut has_added = false;
        for (at, mount) in plan.view.mounts().filter(|(at, _)| is_wanted(at)) {
            let Some(cover) = mounts::in_place(&plan.view, at, mount) else { continue };
            let Some((top, above)) = plan.view.above(at) else { continue };
            // An overlay keeps its own names, whatever happens below it.
            let (Kind::Write(source) | Kind::Read(source)) = &above.kind else { continue };
            let Some(path) = rebase(at, top, source) else { continue };
            let is_in_reach = cover != Cover::Pin && matches!(above.kind, Kind::Write(_));
            let role = if is_in_reach { role_of_mount(plan, &path, mount) } else { Role::None };
            // The system's own files are not saved over while a command runs.
            if role == Role::None && mount.cause.reason == Reason::SystemCredential {
                continue;
            }
            let watched = self.paths.entry(path).or_insert_with_key(|path| {
                let known = if role.is_remembered() { Version::at(path) } else { Version::Unknown };
                Watched::new(role, known)
            });
            // A process that is there already may have it open.
            watched.memory.is_exposed |= role.is_remembered() && self.state != State::Resting;
            watched.covers.insert(at.into(), made.get(at).cloned().unwrap_or(cover));
            has_added = true;
        }
        if has_added {
            self.watch_folders();
        }
    }

    pub fn add_guard(&mut self, guard: &Guard) {
        if self.paths.contains_key(&guard.path) {
            return;
        }
        let mut known = Version::of_content(&guard.expected);
        if known.text().is_some() {
            // The plan does not say how many names the file has, nor its mode.
            let now = Version::at(&guard.path);
            if now.text() == known.text() {
                known = now;
            }
        }
        let role = role_by_reason(&guard.path, guard.cause.reason);
        self.insert_guard(guard.path.clone(), Watched::new(role, known));
    }

    /// For a backend with no mounts: guards each path that a mount would have kept from running a
    /// program.
    pub fn add_uncovered(&mut self, plan: &Plan) {
        for (path, mount) in plan.view.mounts() {
            let above = plan.view.above(path).map(|(_, above)| &above.kind);
            if !matches!(above, Some(Kind::Write(_))) || self.paths.contains_key(path) {
                continue;
            }
            let role = match mounts::in_place(&plan.view, path, mount) {
                Some(Cover::ReadOnly) => role_of_mount(plan, path, mount),
                Some(Cover::Pin) if path.ends_with(".git") => Role::GitFolder,
                _ => continue,
            };
            if !role.is_remembered() || is_covered_from_outside(path) {
                continue;
            }
            let known = if role == Role::GitFolder { Version::Absent } else { Version::at(path) };
            if known != Version::Unknown {
                let leads_to_submodule = leads_to_submodule(plan, path, &known);
                let mut watched = Watched::new(role, known);
                watched.changes_left = Some(MOST_CHANGES);
                watched.leads_to_submodule = leads_to_submodule;
                if path.with_file_name("HEAD").is_file() {
                    watched.git_folder = Identity::above(path).unwrap_or_default();
                }
                self.insert_guard(path.into(), watched);
            }
        }
    }

    fn insert_guard(&mut self, path: PathBuf, watched: Watched) {
        self.paths.insert(path, watched);
        // Closing an inotify queue takes longer than a short command does.
        if self.watches == Watches::Complete {
            self.watches = Watches::Pending;
        }
    }

    /// Call it once the sandbox is open. `top` is the process that its backend started with.
    pub fn attach(&mut self, top: i32, inside: Option<&Arc<Inside>>) {
        self.inside = inside.cloned();
        self.activity = Some(Activity::new(top));
        // The host may have replaced a file while the mounts were made.
        self.tend();
    }

    /// Readable when there is something to [`tend`](Self::tend).
    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.events.as_ref().map(AsFd::as_fd)
    }

    /// When to [`tend`](Self::tend) at the latest.
    pub fn due(&self) -> Option<Instant> {
        match self.state {
            State::Running { next_tick, .. } if !self.paths.is_empty() => Some(next_tick),
            _ => None,
        }
    }

    pub fn is_resting(&self) -> bool {
        self.state == State::Resting
    }

    /// Deals with what has happened since the last call.
    pub fn tend(&mut self) {
        if self.due().is_some_and(|due| due <= Instant::now()) {
            self.tick();
        } else if self.read_events() {
            self.look(Moment::Running, false);
        }
    }

    /// Takes a sample, and looks at each path that could have changed with no event.
    pub fn tick(&mut self) {
        let start = processor_time();
        if self.watches == Watches::Pending {
            self.watch_folders();
        }
        self.sample();
        if let State::Running { pause, .. } = self.state {
            self.state = State::Running { next_tick: Instant::now() + LONGEST_PAUSE, pause };
        }
        let is_urgent = self.look(Moment::Running, true);
        if let (State::Running { next_tick, pause }, false) = (&mut self.state, is_urgent) {
            let cost = processor_time().saturating_sub(start);
            let share = pause.div_duration_f64(LONGEST_PAUSE);
            *next_tick = Instant::now() + (*pause).max((cost * PAUSE_FACTOR).mul_f64(share));
            *pause = (*pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Call it before and after each command of a sandbox that lasts.
    pub fn settle(&mut self) {
        self.look(Moment::BetweenCommands, false);
    }

    /// Call it after [`settle`](Self::settle) or [`finish`](Self::finish), when a command has ended.
    pub fn put_back_removed(&mut self) {
        for (path, watched) in &mut self.paths {
            self.findings.extend(watched.put_back_removed(path).map(|event| (path.into(), event)));
        }
    }

    /// Call it before a process starts.
    pub fn wake(&mut self) {
        self.state = State::starting();
        if let Some(activity) = &mut self.activity {
            activity.interrupt();
        }
    }

    /// Call it when no process is left. The guards go, since the next plan has them anew.
    pub fn rest(&mut self) {
        self.look(Moment::Last, false);
        self.put_back_removed();
        self.state = State::Resting;
        self.paths.retain(|_, watched| !watched.is_guard());
        for watched in self.paths.values_mut() {
            watched.memory.is_exposed = false;
        }
    }

    /// Call it as early as can be, once no process is left and none will follow.
    pub fn finish(&mut self) {
        if let Some(events) = &self.events {
            events.stop();
        }
        if self.is_resting() {
            return;
        }
        self.state = State::Over;
        self.look(Moment::Last, false);
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        let findings = self.findings.drain(..);
        findings.map(|(path, event)| Notice::Protected { path: path.into(), event }).collect()
    }

    /// The files in which no change of a command's is left standing.
    pub fn kept_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let is_kept = |it: &Watched| it.role.is_remembered() && it.role != Role::GitFolder;
        for (path, watched) in self.paths.iter().filter(|(_, it)| is_kept(it)) {
            files.push(path.clone());
            let entries = watched.memory.known.latest.entries();
            files.extend(entries.iter().map(|(name, _)| path.join(name)));
        }
        files
    }

    /// The files in watched folders whose changes it cannot see, or take back.
    pub fn unread_files(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.paths.iter();
        paths.flat_map(|(path, it)| it.memory.known.unread().map(|name| path.join(name)))
    }

    pub fn hand_over(&mut self) -> Handover {
        let memories = self.paths.values().map(|watched| watched.memory.clone()).collect();
        Handover { memories, findings: std::mem::take(&mut self.findings) }
    }

    /// Goes on where a copy of this process has left off. With no `handover`, that copy has failed.
    pub fn take_over(&mut self, handover: Option<Handover>) {
        let is_lost = handover.is_none();
        if let Some(Handover { memories, findings }) = handover {
            self.findings = findings;
            for (watched, memory) in self.paths.values_mut().zip(memories) {
                watched.memory = memory;
            }
        }
        for watched in self.paths.values_mut() {
            watched.is_touched = true;
            watched.memory.is_exposed |= is_lost;
            watched.history = Default::default();
        }
        self.watch_folders();
        self.wake();
        self.look(Moment::Running, false);
    }

    fn watch_folders(&mut self) {
        if self.events.is_none() {
            self.events = Events::new().ok();
        }
        self.watches = Watches::Refused;
        let Some(events) = &mut self.events else { return };
        let mut folders = BTreeSet::new();
        for (path, watched) in &self.paths {
            folders.extend(path.parent());
            if watched.role == Role::Hooks {
                folders.insert(path);
            }
        }
        let refused = folders.into_iter().filter(|folder| events.watch(folder).is_err()).count();
        if refused == 0 {
            self.watches = Watches::Complete;
        }
    }

    /// Marks each path that an event concerns. True if any path is marked.
    fn read_events(&mut self) -> bool {
        let Some(events) = &self.events else { return false };
        let paths = &mut self.paths;
        let mut has_new_folder = false;
        let is_whole = events.read(|path, change| {
            let from_here = paths.range_mut::<Path, _>((Bound::Included(path), Bound::Unbounded));
            for (own_path, watched) in from_here.take_while(|(it, _)| it.starts_with(path)) {
                watched.is_touched |= own_path == path || change.is_of_the_name();
                let may_hold_more = own_path != path || watched.role == Role::Hooks;
                has_new_folder |= may_hold_more && change.is_of_the_name();
                if own_path == path {
                    watched.history.add(change);
                }
            }
            if let Some(above) = path.parent().and_then(|folder| paths.get_mut(folder)) {
                above.is_touched |= above.role == Role::Hooks;
            }
        });
        if !is_whole {
            for watched in paths.values_mut() {
                watched.is_touched = true;
                watched.history.add(Change::Unknown);
            }
        }
        if (has_new_folder || !is_whole) && self.state != State::Over {
            self.watch_folders();
        }
        self.paths.values().any(|watched| watched.is_touched)
    }

    fn sample(&mut self) {
        if let (Some(activity), State::Running { .. }) = (&mut self.activity, self.state) {
            activity.sample(self.inside.as_deref());
        }
    }

    /// One look at the paths that need it. True if the next must follow soon.
    fn look(&mut self, moment: Moment, is_tick: bool) -> bool {
        let Some(activity) = &mut self.activity else { return false };
        if self.state == State::Over {
            activity.interrupt();
        }
        let before = activity.period();
        self.read_events();
        let is_blind = self.watches == Watches::Refused;
        let is_thorough = is_tick || moment != Moment::Running;
        let mut gaps = BTreeMap::new();
        let mut missing = Covers::new();
        for (path, watched) in &mut self.paths {
            let is_stale = before.is_some() && watched.verified_in != before;
            let is_wanted = std::mem::take(&mut watched.is_touched)
                || watched.is_waited_for()
                || (is_thorough && (is_blind || watched.is_open()))
                || (is_stale && watched.role.is_remembered());
            if is_wanted {
                gaps.insert(path.clone(), watched.find_gaps(self.inside.as_deref(), &mut missing));
            } else if !is_blind && !watched.role.is_remembered() {
                watched.verified_in = before;
            }
        }
        self.cover(&missing);

        let mut sightings = Vec::new();
        let mut needs_sample = false;
        for (path, had_gap) in gaps {
            let Some(watched) = self.paths.get_mut(&path) else { continue };
            let mut sighting = watched.sight(&path, had_gap);
            // What was read is the user's only if the mount was still on afterwards.
            sighting.had_gap |= watched.find_gaps(self.inside.as_deref(), &mut Covers::new());
            let has_changed = sighting.now != watched.memory.known.latest;
            if is_blind && (sighting.had_gap || (watched.role == Role::GitConfig && has_changed)) {
                watched.history.add(Change::Unknown);
            }
            needs_sample |= watched.needs_sample(&sighting);
            sightings.push((path, sighting));
        }
        if needs_sample {
            self.read_events();
            self.sample();
        }

        let after = self.activity.as_ref().and_then(Activity::period);
        let context = Context {
            plan: &self.plan,
            inside: self.inside.as_deref().filter(|_| self.state != State::Over),
            moment,
            started: self.started,
            periods: [before, after],
            is_resting: self.state == State::Resting,
        };
        let mut must_end = false;
        for (path, sighting) in sightings {
            let Some(watched) = self.paths.get_mut(&path) else { continue };
            for event in watched.settle(&path, sighting, context) {
                must_end |= watched.role == Role::CommonDir && event != Protected::PutBack;
                must_end |= event == Protected::KeepsChanging;
                self.findings.push((path.clone().into(), event));
            }
        }
        if must_end && moment != Moment::Last {
            self.end_sandbox();
        }
        self.schedule(after.is_some() && after != before)
    }

    fn cover(&mut self, missing: &Covers) {
        let Some(inside) = self.inside.as_ref().filter(|_| self.state != State::Over) else {
            return;
        };
        if mounts::apply(inside, missing).is_ok() {
            return;
        }
        for (path, watched) in &mut self.paths {
            if watched.covers.keys().any(|at| missing.contains_key(at)) {
                let events = watched.once(Protected::LeftOpen);
                self.findings.extend(events.into_iter().map(|event| (path.into(), event)));
            }
        }
    }

    /// Brings the next tick forward if something cannot wait for it, and says whether it did.
    fn schedule(&mut self, has_new_period: bool) -> bool {
        let is_touched = self.paths.values().any(|watched| watched.is_touched);
        let is_waiting = self.paths.values().any(|watched| watched.patience_ends().is_some());
        let State::Running { next_tick, .. } = &mut self.state else { return false };
        if is_touched {
            *next_tick = Instant::now();
        } else if is_waiting || has_new_period {
            *next_tick = (*next_tick).min(Instant::now() + FIRST_PAUSE);
        }
        is_touched || is_waiting || has_new_period
    }

    /// Kills every process. A command that has planted a `commondir` once could do it again just as
    /// the user commits.
    pub fn end_sandbox(&self) {
        let Some(Activity { top, .. }) = self.activity else { return };
        // Once that process has been waited for, its number may be another's.
        if tree::read_stat(top).is_some_and(|process| process.parent == self.owner) {
            tree::signal_descendants(top, libc::SIGKILL);
        }
    }
}

/// Whether the sandbox around this one has a mount there, and so looks after it.
fn is_covered_from_outside(path: &Path) -> bool {
    let is_mount = || {
        rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
            .is_ok_and(|about| about.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
    };
    crate::host::is_in_sandbox() && is_mount()
}

fn role_of_mount(plan: &Plan, path: &Path, mount: &Mount) -> Role {
    match mount.cause.reason {
        // It comes and goes with each save, and is only covered again.
        Reason::EditorsCopy => Role::None,
        _ if matches!(mount.kind, Kind::Hidden { .. }) => Role::Data,
        _ if plan.git_configs.iter().any(|(config, _)| config == path) => Role::GitConfig,
        Reason::VersionControl => role_by_reason(path, Reason::VersionControl),
        // An agent's folder is too large to remember.
        Reason::ProfileInUse | Reason::OwnFiles | Reason::OwnProgram if path.is_file() => {
            Role::Program
        }
        _ => Role::Data,
    }
}

/// git keeps a submodule's repository under `modules`, and writes this file anew from there.
fn leads_to_submodule(plan: &Plan, path: &Path, version: &Version) -> bool {
    let named = version.text().filter(|_| path.ends_with(".git")).and_then(pointer::gitdir);
    named.is_some_and(|named| named.iter().any(|part| part == "modules"))
        && path.parent() != plan.place.workspace.as_deref()
}

fn role_by_reason(path: &Path, reason: Reason) -> Role {
    match reason {
        Reason::VersionControl if path.ends_with("commondir") => Role::CommonDir,
        Reason::VersionControl if path.ends_with("config.worktree") => Role::WorkTreeConfig,
        Reason::VersionControl => Role::Hooks,
        _ => Role::Program,
    }
}

fn processor_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
