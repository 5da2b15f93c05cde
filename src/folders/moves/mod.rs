//! Moves out of the user's files, to a place that does not last.
//!
//! Such a `rename` crosses mounts and fails, and `mv` and its like then copy and delete. The monitor
//! sees the call, so sbx keeps the original before the program goes on.

mod original;
mod places;
mod settle;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::leftovers::{Class, Duplicates, LiveRun, Run};
use crate::host::beneath::open_under;
use crate::host::look::unless_absent;
use crate::host::{create_private, remove_tree};
use crate::notice::{Guard, Leftovers, Refusal};
use crate::plan::Plan;
use crate::plan::view::rebase;
use crate::sandbox::inside::Inside;
use crate::sandbox::monitor::{Answer, Rename};
use crate::sandbox::mounts::{self, Cover};
use crate::sandbox::tree;
use original::join;
use places::{Places, Write};
pub use settle::{Settled, settle_killed};

/// Of originals that never expire, in all.
const MAX_HELD_BYTES: u64 = 16 << 30;
const MOST_REFUSALS: usize = 4;
/// In a move's folder. The note is written last, so without it the move has not gone ahead.
const ORIGINAL: &str = "original";
const NOTE: &str = "move.json";

/// The session and the monitor's thread share this.
pub struct Moves {
    plan: Mutex<Arc<Plan>>,
    inside: Option<Arc<Inside>>,
    host: File,
    stand_ins: Vec<(PathBuf, PathBuf)>,
    run: Result<Arc<LiveRun>, Refusal>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pending: Vec<Move>,
    count: u64,
    refusals: Vec<Leftovers>,
}

/// What the store needs to know of a move, also after a KILL. Its version is that of the run's record.
#[derive(Clone, Serialize, Deserialize)]
struct Note {
    /// On the host.
    from: OsString,
    /// As the user would name it.
    to: OsString,
}

/// A move whose original is kept, and which has not been settled.
struct Move {
    folder: PathBuf,
    note: Note,
    bytes: u64,
    /// As the command's calls have them. `to` follows later renames.
    from: PathBuf,
    to: PathBuf,
    /// Where it was last renamed to, if that is among the user's files.
    back: Option<PathBuf>,
    /// Something else has since been renamed to `to`.
    is_overwritten: bool,
    /// The process that made the call, which may still be copying.
    caller: Option<i32>,
    thread: i32,
}

impl Moves {
    pub fn new(
        plan: &Arc<Plan>,
        inside: Option<Arc<Inside>>,
        stand_ins: Vec<(PathBuf, PathBuf)>,
        run: Result<Arc<LiveRun>, Refusal>,
    ) -> io::Result<Self> {
        let host = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, 0.into())?.into();
        Ok(Self {
            plan: Arc::clone(plan).into(),
            inside,
            host,
            stand_ins,
            run,
            state: Mutex::default(),
        })
    }

    /// Call it before the sandbox shows the paths that `plan` has besides.
    pub fn use_plan(&self, plan: &Arc<Plan>) {
        *self.plan.lock().unwrap_or_else(PoisonError::into_inner) = Arc::clone(plan);
    }

    /// The answer to a rename, once the original is safe if it needs to be. A missing folder at the
    /// destination makes no difference, since a program may make it and then copy.
    pub fn judge(&self, call: &Rename) -> Answer {
        let answer = self.judge_way(call, &call.from, &call.to);
        match answer {
            Answer::Continue if call.is_exchange => self.judge_way(call, &call.to, &call.from),
            _ => answer,
        }
    }

    fn judge_way(&self, call: &Rename, from: &Path, to: &Path) -> Answer {
        let places = self.places();
        let source = places.write_at(from);
        let target = places.write_at(to);
        let holds_mounts = source != Write::Lasts && places.holds_mounts(from);
        let is_out = match (source, target) {
            (_, Write::Fails) => false,
            (Write::Lasts, Write::Vanishes | Write::InLastingHome) => true,
            (Write::InLastingHome, Write::Vanishes) => true,
            _ => holds_mounts,
        };
        if is_out && !holds_mounts && self.continues_a_move(call.thread, from, to) {
            return Answer::Continue;
        }
        self.follow(from, to);
        if !is_out {
            if target == Write::Lasts && self.inside.is_some() && places.is_pinned(from) {
                self.note_refusal(Leftovers::Pinned(from.into()));
            }
            return Answer::Continue;
        }
        // Python's `shutil.move` and others copy and delete after any error, so that is not enough.
        let (why, guard) = match self.keep(call, from, to) {
            Ok(()) if !holds_mounts => return Answer::Continue,
            // The mounts would move along, and no longer be where the plan has them.
            Ok(()) => (Refusal::HoldsMounts, Guard::Kept),
            Err(why) if self.make_read_only(from) => (why, Guard::ReadOnly),
            Err(why) => (why, Guard::CallerEnded),
        };
        let origin = places.on_host(from);
        let is_same = |it: &_| matches!(it, Leftovers::MoveRefused { from, .. } if *from == origin);
        self.lock().refusals.retain(|it| !is_same(it));
        let to = places.as_meant(to);
        self.note_refusal(Leftovers::MoveRefused { from: origin, to, why, guard });
        if guard == Guard::CallerEnded && (call.is_awaited)() {
            crate::sys::signals::send(call.thread, libc::SIGKILL);
        }
        Answer::Fail(libc::EPERM)
    }

    fn note_refusal(&self, event: Leftovers) {
        let refusals = &mut self.lock().refusals;
        if refusals.len() < MOST_REFUSALS && !refusals.contains(&event) {
            refusals.push(event);
        }
    }

    /// What a command could destroy at `from`.
    fn list(&self, from: &Path) -> io::Result<Vec<original::Entry>> {
        let places = self.places();
        let wanted = |path: &Path| places.can_destroy(path);
        original::list(self.root(), from, &wanted, &|path| places.holds_mounts(path))
    }

    /// Whether `copy` holds all that is at `from` now. The name may have gone to other files.
    fn is_kept(&self, copy: &Path, from: &Path) -> bool {
        let has = |rest: &Path| {
            original::same_as(&join(copy, rest), self.root(), &join(from, rest)).is_some()
        };
        self.list(from).is_ok_and(|entries| entries.iter().all(|(rest, _)| has(rest)))
    }

    /// Whether this call belongs to the thread's last move, whose original is kept already. `mv`
    /// tries a folder's own name before the file's name in that folder, and goes on to try each
    /// thing in a folder that it moves.
    fn continues_a_move(&self, thread: i32, from: &Path, to: &Path) -> bool {
        let mut state = self.lock();
        let Some(at) = state.pending.iter().rposition(|one| one.thread == thread) else {
            return false;
        };
        let (earlier, [last, ..]) = state.pending.split_at_mut(at) else { return false };
        let Some(copy) = rebase(from, &last.from, &last.folder.join(ORIGINAL)) else {
            return false;
        };
        if from != last.from {
            return rebase(from, &last.from, &last.to).as_deref() == Some(to)
                && self.is_kept(&copy, from);
        }
        let is_into = to.parent().is_some_and(|folder| self.leads_to(&last.to, folder));
        if !is_into || !self.is_kept(&copy, from) {
            return false;
        }
        self.mark_overwritten(earlier, to);
        last.to = to.into();
        last.note.to = self.places().as_meant(to).into();
        // If this fails, the earlier note still leads to the original.
        let _ = write_note(&last.folder, &last.note);
        true
    }

    /// Notes what this rename does to earlier moves.
    fn follow(&self, from: &Path, to: &Path) {
        let places = self.places();
        let mut state = self.lock();
        if state.pending.is_empty() {
            return;
        }
        let is_onto_folder = self.is_folder(to);
        if from != to && !is_onto_folder {
            self.mark_overwritten(&mut state.pending, to);
        }
        if places.write_at(from) == Write::Lasts {
            return;
        }
        for earlier in state.pending.iter_mut().filter(|earlier| !earlier.is_overwritten) {
            let Some(now) = rebase(&earlier.to, from, to) else { continue };
            match places.write_at(&now) {
                Write::Lasts => earlier.back = Some(now),
                Write::Fails => {}
                _ if is_onto_folder => {}
                _ => {
                    earlier.note.to = places.as_meant(&now).into();
                    earlier.to = now;
                    // If this fails, the earlier note still leads to the original.
                    let _ = write_note(&earlier.folder, &earlier.note);
                }
            }
        }
    }

    fn mark_overwritten(&self, moves: &mut [Move], to: &Path) {
        // Most moves go to a new name, and need not go through all the earlier ones.
        if !matches!(self.look(to), Ok(None)) {
            for earlier in moves.iter_mut().filter(|earlier| earlier.to == to) {
                earlier.is_overwritten = true;
            }
        }
    }

    fn keep(&self, call: &Rename, from: &Path, to: &Path) -> Result<(), Refusal> {
        let places = self.places();
        let failed = |error: io::Error| Refusal::Failed(error.to_string());
        let entries = self.list(from).map_err(failed)?;
        if entries.is_empty() {
            return Ok(());
        }
        let run = self.run.as_ref().map_err(Clone::clone)?;
        let bytes = entries.iter().filter(|(_, it)| !it.is_dir()).map(|(_, it)| it.len()).sum();
        let ended = Run::ended(&run.dirs).map_err(|error| Refusal::Failed(format!("{error:#}")))?;
        let held: u64 =
            ended.iter().filter(|run| run.class == Class::Moved).map(|it| it.bytes).sum();
        let folder = {
            let mut state = self.lock();
            let pending: u64 = state.pending.iter().map(|it| it.bytes).sum();
            if held.saturating_add(pending).saturating_add(bytes) > MAX_HELD_BYTES {
                return Err(Refusal::Full(MAX_HELD_BYTES));
            }
            state.count += 1;
            run.moved().join(state.count.to_string())
        };
        let note = Note { from: places.on_host(from).into(), to: places.as_meant(to).into() };
        let save = || {
            create_private(&folder)?;
            let copy = folder.join(ORIGINAL);
            original::keep(self.root(), &places, from, &entries, &copy, call.is_awaited)?;
            write_note(&folder, &note)
        };
        if let Err(error) = save() {
            // With no note, it is removed when the run is settled.
            let _ = remove_tree(&folder);
            return Err(failed(error));
        }
        self.lock().pending.push(Move {
            folder,
            note,
            bytes,
            from: from.into(),
            to: to.into(),
            back: None,
            is_overwritten: false,
            caller: process_of(call.thread),
            thread: call.thread,
        });
        Ok(())
    }

    fn make_read_only(&self, path: &Path) -> bool {
        let cover = [(path.into(), Cover::ReadOnly)].into();
        self.inside.as_ref().is_some_and(|inside| mounts::apply(inside, &cover).is_ok())
    }

    /// Gives each move that is complete to the store, and drops the originals that are needless.
    /// `is_quiet` says that no command runs, and `is_over` that no process lives.
    pub fn settle(&self, is_quiet: bool, is_over: bool, duplicates: &mut Duplicates) -> Settled {
        let (pending, refusals) = {
            let mut state = self.lock();
            (std::mem::take(&mut state.pending), std::mem::take(&mut state.refusals))
        };
        let (due, waiting): (Vec<_>, _) = pending.into_iter().partition(|one| {
            let has_left = matches!(self.look(&one.from), Ok(None));
            let is_caller_gone = one.caller.and_then(tree::read_stat).is_none_or(|it| it.is_zombie);
            is_over || (is_quiet && (has_left || is_caller_gone)) || (has_left && is_caller_gone)
        });
        self.lock().pending.splice(..0, waiting);
        let mut settled = match &self.run {
            Ok(run) => settle::settle(self, run, due, duplicates),
            Err(_) => Settled::default(),
        };
        settled.events.extend(refusals);
        settled
    }

    fn places(&self) -> Places<'_> {
        let plan = Arc::clone(&self.plan.lock().unwrap_or_else(PoisonError::into_inner));
        Places { plan, stand_ins: &self.stand_ins }
    }

    fn root(&self) -> BorrowedFd<'_> {
        self.inside.as_ref().map_or(self.host.as_fd(), |inside| inside.root.as_fd())
    }

    fn look(&self, path: &Path) -> io::Result<Option<fs::Metadata>> {
        let place = unless_absent(open_under(self.root(), path, OFlags::PATH))?;
        place.map(|place| File::from(place).metadata()).transpose()
    }

    /// Whether `path` is `folder`, or a link, which is how a cache shows in the home.
    fn leads_to(&self, path: &Path, folder: &Path) -> bool {
        path == folder || self.look(path).is_ok_and(|found| found.is_some_and(|it| it.is_symlink()))
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.look(path).is_ok_and(|found| found.is_some_and(|about| about.is_dir()))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn write_note(folder: &Path, note: &Note) -> io::Result<()> {
    let draft = folder.join("draft");
    fs::write(&draft, serde_json::to_vec(note)?)?;
    fs::rename(draft, folder.join(NOTE))
}

/// The id of the process that `thread` belongs to.
fn process_of(thread: i32) -> Option<i32> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
}
