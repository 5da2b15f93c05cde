//! Puts a mount back when the host has removed it by replacing the file under it, as git and most
//! editors do when they save. Then it judges whether a command wrote in the gap.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::events::{Change, Events};
use super::restore::{Restore, content_at};
use crate::git::merge::merge;
use crate::host::Dirs;
use crate::notice::{Notice, Protected};
use crate::plan::view::{Kind, rebase};
use crate::plan::{Content, Plan, Reason};
use crate::sandbox::inside::Inside;
use crate::sandbox::mounts::{self, Cover, Covers};

/// Between two looks, where inotify is not to be had.
const TICK: Duration = Duration::from_millis(100);
/// Of the hidden files, this many are remembered. A write to another is named, but stays.
const MOST_REMEMBERED: usize = 64;
/// Putting a file back opens a gap of its own. After this many, it waits for the command's end.
const MOST_RESTORES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// A command could change it in a gap, and so run a program outside.
    RunsCode,
    GitConfig,
    Data,
    /// A gap lets no command write it, or it is writable anyway.
    None,
}

struct Watched {
    /// Each place inside where it shows.
    covers: Covers,
    role: Role,
    /// The last content known to be the user's.
    known: Option<Content>,
    /// What has happened to it since then.
    history: Vec<Change>,
    /// A command may have had it uncovered since then.
    had_gap: bool,
    restores: u32,
}

pub struct Watcher {
    /// By their path on the host.
    paths: BTreeMap<PathBuf, Watched>,
    events: Option<Events>,
    /// Set if some folder has no inotify watch.
    pub next_tick: Option<Instant>,
    /// No process is in the sandbox, so every change is the user's.
    pub is_idle: bool,
    dirs: Dirs,
    notices: Vec<Notice>,
}

impl Watcher {
    pub fn new(dirs: &Dirs) -> Self {
        Self {
            paths: BTreeMap::new(),
            events: None,
            next_tick: None,
            is_idle: false,
            dirs: dirs.clone(),
            notices: Vec::new(),
        }
    }

    /// Watches each wanted path that `plan` covers in place. `made` says how, where that differs.
    pub fn add(&mut self, plan: &Plan, made: &Covers, is_wanted: impl Fn(&Path) -> bool) {
        let mut remembered = 0;
        for (at, mount) in plan.view.mounts().filter(|(at, _)| is_wanted(at)) {
            let Some(cover) = mounts::in_place(&plan.view, at, mount) else { continue };
            let Some((top, above)) = plan.view.above(at) else { continue };
            // An overlay keeps its own names, whatever happens below it.
            let (Kind::Write(source) | Kind::Read(source)) = &above.kind else { continue };
            let Some(path) = rebase(at, top, source) else { continue };
            let role = match mount.cause.reason {
                _ if cover == Cover::Pin || !matches!(above.kind, Kind::Write(_)) => Role::None,
                _ if plan.git_configs.iter().any(|(config, _)| *config == path) => Role::GitConfig,
                Reason::VersionControl => Role::RunsCode,
                _ => Role::Data,
            };
            // The system's own files are not saved over while a command runs.
            if role == Role::None && mount.cause.reason == Reason::SystemCredential {
                continue;
            }
            remembered += usize::from(role == Role::Data && cover == Cover::Mask);
            let is_remembered =
                role != Role::None && (cover != Cover::Mask || remembered <= MOST_REMEMBERED);
            let watched = self.paths.entry(path).or_insert_with_key(|path| Watched {
                covers: Covers::new(),
                role,
                known: is_remembered.then(|| content_at(path)).flatten(),
                history: Vec::new(),
                had_gap: false,
                restores: 0,
            });
            watched.covers.insert(at.into(), made.get(at).cloned().unwrap_or(cover));
        }
        if !self.paths.is_empty() {
            self.watch_folders();
        }
    }

    fn watch_folders(&mut self) {
        self.events = self.events.take().or_else(|| Events::new().ok());
        let folders: BTreeSet<&Path> = self.paths.keys().filter_map(|path| path.parent()).collect();
        let mut is_watched =
            |folder| self.events.as_mut().is_some_and(|events| events.watch(folder).is_ok());
        let missed = folders.into_iter().filter(|folder| !is_watched(*folder)).count();
        self.next_tick = (missed > 0).then(|| Instant::now() + TICK);
    }

    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.events.as_ref().map(AsFd::as_fd)
    }

    /// Deals with what has happened. `is_over` means that no command can write any more.
    pub fn tend(&mut self, inside: &Inside, is_over: bool) {
        let mut touched = self.read_events();
        if self.next_tick.is_some_and(|tick| is_over || tick <= Instant::now()) {
            self.next_tick = Some(Instant::now() + TICK);
            touched.extend(self.paths.keys().cloned());
        }
        if is_over {
            touched.extend(
                self.paths.iter().filter(|(_, one)| one.had_gap).map(|(path, _)| path.clone()),
            );
        }
        if touched.is_empty() {
            return;
        }
        let mut missing = Covers::new();
        for (_, watched) in self
            .paths
            .iter_mut()
            .filter(|(path, _)| path.ancestors().any(|up| touched.contains(up)))
        {
            for (at, cover) in &watched.covers {
                let is_mounted = inside.is_mounted(at).unwrap_or(Some(false));
                watched.had_gap |= is_mounted != Some(true) && !self.is_idle;
                missing.extend((is_mounted == Some(false)).then(|| (at.clone(), cover.clone())));
            }
        }
        let failure = (!is_over).then(|| mounts::apply(inside, &missing).err()).flatten();
        for at in missing.keys().filter(|_| failure.is_some()) {
            let notice = Notice::Protected { path: at.clone(), event: Protected::LeftOpen };
            if !self.notices.contains(&notice) {
                self.notices.push(notice);
            }
        }
        if missing.values().any(|cover| *cover == Cover::Pin) {
            self.watch_folders();
        }
        // What happened before the mount was back belongs to the gap.
        let later = self.read_events();
        let is_covered = failure.is_none();
        for (path, watched) in &mut self.paths {
            let is_due = watched.had_gap || !watched.history.is_empty();
            if is_due && (is_over || (is_covered && !later.contains(path))) {
                self.notices.extend(watched.judge(path, &self.dirs, is_over));
            }
        }
        if !later.is_empty() {
            self.next_tick = Some(Instant::now());
        }
    }

    /// The paths to which something has happened.
    fn read_events(&mut self) -> BTreeSet<PathBuf> {
        let (paths, mut touched) = (&mut self.paths, BTreeSet::new());
        let mut note = |paths: &mut BTreeMap<PathBuf, Watched>, path: PathBuf, change| {
            if let Some(watched) = paths.get_mut(&path) {
                // Past a few, one more says nothing new.
                watched.history.extend(Some(change).filter(|_| watched.history.len() < 8));
                touched.insert(path);
            }
        };
        if !self
            .events
            .as_ref()
            .is_none_or(|events| events.read(|path, change| note(paths, path, change)))
        {
            let all: Vec<_> = paths.keys().cloned().collect();
            all.into_iter().for_each(|path| note(paths, path, Change::Unknown));
        }
        touched
    }

    /// A process is about to start. What is missing by now has no mount, and could be made.
    pub fn wake(&mut self) {
        self.is_idle = false;
        self.paths.values_mut().for_each(|one| one.had_gap |= one.known == Some(Content::Absent));
    }

    /// Call it as early as can be, once no command is left.
    pub fn stop(&mut self) {
        self.events.iter_mut().for_each(Events::stop);
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }
}

impl Watched {
    fn judge(&mut self, path: &Path, dirs: &Dirs, is_over: bool) -> Option<Notice> {
        use Change::{Created, Removed, Replaced, Written};
        let now = content_at(path);
        // No command can remove a name that is a mount point, so the first step was the user's.
        let is_users = match self.history[..] {
            _ if self.role == Role::None || !self.had_gap => true,
            // Whoever makes it anew has yet to finish.
            [Removed] | [Removed, Created]
                if !is_over && (now == Some(Content::Absent) || is_held(path)) =>
            {
                return None;
            }
            [Removed] | [] if now == Some(Content::Absent) => true,
            [Replaced] => !is_held(path),
            [Removed, Created, Written] => self.role == Role::Data,
            _ => false,
        };
        let mut known = if is_users { now.clone() } else { self.known.clone() };
        if let (Role::GitConfig, Some(Content::File(old)), Some(Content::File(new))) =
            (self.role, &known, &now)
            && let Some(merged) = merge(old, new, old)
        {
            // What a command may change through its copy, it does not matter who changed.
            let is_whole = merged.refused.is_empty();
            known = Some(Content::File(if is_whole { new.clone() } else { merged.text }));
        }
        let is_clean = is_users || (known.is_some() && known == now && (is_over || !is_held(path)));
        if !is_clean && !is_over && self.restores == MOST_RESTORES {
            return None;
        }
        (self.had_gap, self.history) =
            (!is_clean, if is_clean { Vec::new() } else { vec![Change::Unknown] });
        self.known = known.filter(|_| self.role != Role::None);
        if is_clean {
            return None;
        }
        self.restores += u32::from(!is_over);
        let Some(known) = &self.known else {
            (self.had_gap, self.history) = (false, Vec::new());
            return Some(Notice::Protected { path: path.into(), event: Protected::Replaced });
        };
        let is_secret = self.covers.values().any(|cover| *cover == Cover::Mask);
        Some(Restore { path, known, is_secret, dirs }.run())
    }
}

/// Whether it can still be written past its mount: by a descriptor from the gap, or another name.
fn is_held(path: &Path) -> bool {
    let is_file = path.symlink_metadata().is_ok_and(|about| about.is_file());
    let Some(Ok(file)) = is_file.then(|| File::open(path)) else { return false };
    file.metadata().is_ok_and(|about| about.nlink() > 1) || crate::sys::has_writer(file.as_fd())
}
