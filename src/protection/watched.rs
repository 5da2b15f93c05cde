//! One protected path: looking at it, and carrying out the verdict on it.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::activity::QuietPeriod;
use super::events::Change;
use super::judge::{Facts, History, Known, Moment, Role, Verdict, judge};
use super::restore::{Draft, Note, add_entries, put_back_entries};
use super::version::{Version, has_writer};
use crate::host::look::{Machine, unless_absent};
use crate::host::resolve::resolve;
use crate::notice::Protected;
use crate::plan::Plan;
use crate::sandbox::inside::Inside;
use crate::sandbox::mounts::{self, Covers};

/// How long a writer is given to finish. What it has written is kept, whatever happens then.
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Watched {
    /// Each place inside where it shows. A guard has none.
    pub covers: Covers,
    pub role: Role,
    pub memory: Memory,
    pub history: History,
    /// An event concerns it, and it has not been looked at since.
    pub is_touched: bool,
    /// It was as it is known to be at some moment of this period.
    pub verified_in: Option<QuietPeriod>,
    /// For a path that only lacks a mount: how much more often a change may be taken back.
    pub changes_left: Option<u32>,
    /// For such a path too: the git folder in which it directly lies.
    pub git_folder: Option<Identity>,
    /// For such a path too: it is the `.git` file of a submodule inside the workspace.
    pub leads_to_submodule: bool,
    unfinished_since: Option<Instant>,
}

/// It tells a folder from a later one of the same name, which may get the same inode.
#[derive(PartialEq)]
pub struct Identity {
    inode: u64,
    created: Option<SystemTime>,
}

impl Identity {
    pub fn above(path: &Path) -> io::Result<Option<Self>> {
        let about = unless_absent(path.parent().unwrap_or(path).metadata())?;
        Ok(about.map(|about| Self { inode: about.ino(), created: about.created().ok() }))
    }
}

/// The part that another process can take over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Memory {
    pub known: Known,
    /// A command ran while its mount was off. That may have kept a descriptor, through which it can
    /// write past the new mount for as long as it lives.
    pub is_exposed: bool,
    /// The lines that are worth giving only once.
    told: Vec<Protected>,
}

/// What one look has found.
pub struct Sighting {
    pub now: Version,
    /// Its mount was off at some moment of the look.
    pub had_gap: bool,
    is_unfinished: bool,
    /// git had begun a save, and a command may have written to that before it fell quiet.
    had_lock: bool,
}

/// What holds for every path of one look.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub plan: &'a Plan,
    /// `None` where sbx can make no mount, or need not any more.
    pub inside: Option<&'a Inside>,
    pub moment: Moment,
    pub started: SystemTime,
    /// The periods of the samples before and after the paths were read.
    pub periods: [Option<QuietPeriod>; 2],
    /// No process is in the sandbox.
    pub is_resting: bool,
}

impl Watched {
    pub fn new(role: Role, known: Version) -> Self {
        Self {
            covers: Covers::new(),
            role,
            memory: Memory { known: Known::new(known), is_exposed: false, told: Vec::new() },
            history: History::default(),
            is_touched: false,
            verified_in: None,
            changes_left: None,
            git_folder: None,
            leads_to_submodule: false,
            unfinished_since: None,
        }
    }

    pub fn is_guard(&self) -> bool {
        self.covers.is_empty()
    }

    fn is_config(&self) -> bool {
        matches!(self.role, Role::GitConfig | Role::WorkTreeConfig)
    }

    /// Whether a command can change it without the user's help.
    pub fn is_open(&self) -> bool {
        self.is_guard() || self.memory.is_exposed || self.memory.known.latest == Version::Absent
    }

    pub fn is_waited_for(&self) -> bool {
        self.unfinished_since.is_some()
    }

    /// When its writer's time is up, if that is still to come.
    pub fn patience_ends(&self) -> Option<Instant> {
        Some(self.unfinished_since? + PATIENCE).filter(|end| *end > Instant::now())
    }

    /// Adds to `missing` each cover that has come off something. True if any is off.
    pub fn find_gaps(&self, inside: Option<&Inside>, missing: &mut Covers) -> bool {
        let Some(inside) = inside else { return false };
        let mut has_gap = false;
        for (at, cover) in &self.covers {
            let is_mounted = inside.is_mounted(at).unwrap_or(Some(false));
            has_gap |= is_mounted != Some(true);
            if is_mounted == Some(false) {
                missing.insert(at.clone(), cover.clone());
            }
        }
        has_gap
    }

    pub fn sight(&self, path: &Path, had_gap: bool) -> Sighting {
        if self.role.is_remembered() {
            let is_folder = || path.symlink_metadata().is_ok_and(|about| about.is_dir());
            let is_in_order = self.role == Role::GitFolder && is_folder();
            // The lock is looked for first, since it becomes the config.
            let lock = || path.with_added_extension("lock").symlink_metadata();
            let had_lock = self.is_config()
                && !lock().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
            let now = if is_in_order { Version::Absent } else { Version::at(path) };
            let is_unfinished = now.is_unfinished(path, &self.memory.known.latest);
            return Sighting { now, had_gap, is_unfinished, had_lock };
        }
        // A hidden file is never put back, so sbx need not hold its secrets.
        let about = path.symlink_metadata();
        let now = if about.is_ok() { Version::Unknown } else { Version::Absent };
        let is_linked = about.is_ok_and(|about| about.is_file() && about.nlink() > 1);
        let has_just_gone = now == Version::Absent && self.memory.known.latest != now;
        let was_in_reach = self.role == Role::Data && (had_gap || self.memory.is_exposed);
        let is_unfinished = was_in_reach && (has_just_gone || is_linked || has_writer(path));
        Sighting { now, had_gap, is_unfinished, had_lock: false }
    }

    /// Whether the verdict on `sighting` depends on what commands have done.
    pub fn needs_sample(&self, sighting: &Sighting) -> bool {
        let has_changed = sighting.now != self.memory.known.latest;
        let had_gap = sighting.had_gap || self.history.has_gap();
        let is_there = sighting.now != Version::Absent;
        self.role != Role::None && (has_changed || (had_gap && is_there) || self.is_waited_for())
    }

    /// Judges what was seen, acts on that, and returns what there is to say.
    pub fn settle(&mut self, path: &Path, sighting: Sighting, context: Context) -> Vec<Protected> {
        let Sighting { now, had_gap, is_unfinished, had_lock } = sighting;
        // The monitor mounts git's config too, and may have closed a gap before this look.
        let had_gap = had_gap || self.history.has_gap();
        let [before, after] = context.periods;
        let is_quiet = context.is_resting || (after.is_some() && after == self.verified_in);
        if had_gap && !is_quiet && now != Version::Absent {
            self.memory.is_exposed = true;
        }
        let waiting_since = self.unfinished_since.unwrap_or_else(Instant::now);
        let is_patient = waiting_since.elapsed() < PATIENCE && context.moment != Moment::Last;
        let is_suspect = !is_quiet && (had_gap || self.is_open());
        // An editor would have let go of it by now.
        if self.role == Role::Data && is_unfinished && !is_patient && now != Version::Absent {
            self.history.add(Change::Unknown);
        }
        let folder = path.parent().unwrap_or(path);
        let verdict = judge(Facts {
            role: self.role,
            known: &self.memory.known,
            now: &now,
            history: self.history,
            is_suspect,
            is_unfinished: is_unfinished && is_patient,
            is_guard: self.is_guard(),
            may_go: now == Version::Absent
                && (self.leads_to_submodule || matches!(folder.try_exists(), Ok(false))),
            moment: context.moment,
            can_write: &|named| can_write(context.plan, path, named),
        });
        let outcome = self.carry_out(path, &now, verdict, is_patient, context);
        let (version, mut events) = match outcome {
            Ok(Some(outcome)) => outcome,
            Ok(None) => {
                self.unfinished_since = Some(waiting_since);
                return Vec::new();
            }
            // It stays suspect, and is tried again at the next look.
            Err(error) => return self.once(Protected::NotPutBack(error.to_string())),
        };
        self.unfinished_since = None;
        if !had_lock {
            self.verified_in = before;
        }
        // A checkout may remove hooks that lie anywhere else, and git still has those.
        if is_suspect && self.git_folder.is_some() {
            self.memory.known.note_removals(&version);
        }
        self.memory.known.accept(self.role, version);
        if !self.is_touched {
            self.history.clear();
        }
        // The user's later edits of a hidden file would each get a line.
        self.memory.is_exposed &= self.role.is_remembered();
        let is_taken_back =
            |it: &Protected| matches!(it, Protected::SetAside(_) | Protected::KeysTakenBack { .. });
        if let Some(left) = &mut self.changes_left
            && events.iter().any(is_taken_back)
        {
            *left = left.saturating_sub(1);
            if *left == 0 && context.moment != Moment::Last {
                events.push(Protected::KeepsChanging);
            }
        }
        events
    }

    /// Hooks that went with their whole repository stay gone, even if another has taken its place.
    pub fn put_back_removed(&mut self, path: &Path) -> Option<Protected> {
        let known = &mut self.memory.known;
        let is_folder_gone = || Identity::above(path).is_ok_and(|now| now != self.git_folder);
        if known.removed.is_empty() || is_folder_gone() {
            return None;
        }
        let removed = std::mem::take(&mut known.removed);
        if let Err(error) = add_entries(path, &removed) {
            return Some(Protected::NotPutBack(error.to_string()));
        }
        let names = removed.iter().map(|(name, _)| name.clone()).collect();
        known.accept(self.role, known.latest.with_entries(removed));
        Some(Protected::EntriesPutBack(names))
    }

    /// `event`, unless it has been said before.
    pub fn once(&mut self, event: Protected) -> Vec<Protected> {
        if self.memory.told.contains(&event) {
            return Vec::new();
        }
        self.memory.told.push(event.clone());
        vec![event]
    }

    /// The version that is the user's from now on, and what to say. `None` means to look again.
    fn carry_out(
        &mut self,
        path: &Path,
        now: &Version,
        verdict: Verdict,
        is_patient: bool,
        context: Context,
    ) -> io::Result<Option<(Version, Vec<Protected>)>> {
        let dirs = &context.plan.place.dirs;
        let by_another_run = Note { path, refused: &self.memory.known.latest, restored: now };
        let (version, changes) = match verdict {
            Verdict::Wait => return Ok(None),
            Verdict::Accept => return Ok(Some((now.clone(), Vec::new()))),
            Verdict::Tell => return Ok(Some((now.clone(), self.once(Protected::Replaced)))),
            Verdict::AcceptDestinations(addresses) => {
                let events = addresses.into_iter().map(Protected::PushesTo).collect();
                return Ok(Some((now.clone(), events)));
            }
            _ if by_another_run.was_written_since(context.started, dirs) => {
                return Ok(Some((now.clone(), Vec::new())));
            }
            _ if let Some(link) = planted_link_above(path, context.plan) => {
                let draft = Draft::new(link, &Version::Absent)?;
                draft.swap()?;
                self.is_touched = true;
                let event = Protected::SetAside(link.with_file_name(draft.aside).into());
                return Ok(Some((Version::Absent, vec![event])));
            }
            Verdict::PutBackEntries(entries) => {
                let aside = put_back_entries(path, &entries)?;
                let event = Protected::SetAside(aside.into());
                return Ok(Some((now.with_entries(entries), vec![event])));
            }
            Verdict::PutBack(version) => (version, Vec::new()),
            Verdict::TakeBackKeys { text, changes } => (Version::of_text(text), changes),
        };

        let draft = Draft::new(path, &version)?;
        self.cover_draft(&draft, context.inside);
        Note { path, refused: now, restored: &version }.write(dirs);
        let swapped = if is_patient && self.role != Role::CommonDir {
            draft.swap_if_unchanged(now, self.is_config())
        } else {
            draft.swap().map(|()| true)
        };
        if !matches!(swapped, Ok(true)) {
            draft.discard();
            return swapped.map(|_| None);
        }
        let aside = path.with_file_name(&draft.aside).into();
        let event = match self.role {
            _ if !draft.has_set_aside() => Protected::PutBack,
            Role::CommonDir => Protected::Planted(aside),
            _ if changes.is_empty() => Protected::SetAside(aside),
            _ => Protected::KeysTakenBack { changes, aside },
        };
        Ok(Some((version, vec![event])))
    }

    /// A mount moves with its file, so the swap then opens no gap of its own.
    fn cover_draft(&self, draft: &Draft, inside: Option<&Inside>) {
        let Some(inside) = inside else { return };
        let covers = self.covers.iter();
        let covers = covers.map(|(at, cover)| (at.with_file_name(&draft.aside), cover.clone()));
        // If this fails, the next look finds the gap.
        let _ = mounts::apply(inside, &covers.collect());
    }
}

/// A symlink on the way to `path` that a command can have made. The plan's paths have none.
fn planted_link_above<'a>(path: &'a Path, plan: &Plan) -> Option<&'a Path> {
    let is_in_reach = |link: &Path| link.parent().is_some_and(|up| plan.view.writes_through(up));
    path.ancestors().skip(1).filter(|above| above.is_symlink() && is_in_reach(above)).last()
}

/// Whether a command can write the repository that the config at `config` calls `named`.
fn can_write(plan: &Plan, config: &Path, named: &Path) -> bool {
    let is_own_config =
        plan.repository.as_ref().is_some_and(|own| config.parent() == Some(&own.common));
    // git starts a relative path at the work tree, and expands a tilde.
    let is_tilde = named.as_os_str().as_encoded_bytes().starts_with(b"~");
    if named.is_relative() && (!is_own_config || is_tilde) {
        return true;
    }
    let places = plan.writable_places();
    let overlaps =
        |path: &PathBuf| places.iter().any(|it| it.starts_with(path) || path.starts_with(it));
    let path = plan.place.base().join(named);
    // git also tries the path with this ending.
    [path.with_added_extension("git"), path].iter().any(|path| {
        let Ok(found) = resolve(&Machine::default(), path) else { return true };
        overlaps(&found.path) || found.links.iter().any(|(link, _)| overlaps(link))
    })
}
