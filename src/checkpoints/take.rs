//! Takes the checkpoints of one run.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::difference::Difference;
use super::expiry;
use super::manifest::{self, Entry, Held, LeftOut, Why};
use super::packs::{Failure, Writer};
use super::store::{History, LARGEST_STORE, Moment, Record, Run, VERSION, new_id};
use super::walk::{self, Coverage, Walk};
use crate::changes::files::Tree;
use crate::host::Dirs;
use crate::output::progress::Progress;

/// Of all the files of a workspace that git does not manage.
pub const LARGEST_WITHOUT_GIT: u64 = 1 << 30;

/// Says what is hidden now.
type Look = Box<dyn Fn() -> Result<Coverage> + Send>;

pub struct Recorder {
    dirs: Dirs,
    run: Run,
    coverage: Coverage,
    /// For a policy that hides files by name, so that more may have to be hidden.
    look_again: Option<Look>,
    first: String,
    /// The latest checkpoint that this run has seen, and its entries.
    latest: Option<(Record, Vec<Entry>)>,
    /// The mark that says that the run goes on, with its lock.
    running: Option<(PathBuf, File)>,
}

impl Recorder {
    /// Takes the checkpoint from before the command.
    pub fn begin(
        dirs: &Dirs,
        run: Run,
        coverage: Coverage,
        look_again: Option<Look>,
    ) -> Result<Self> {
        let state = dirs.ensure_state()?.canonicalize().context("cannot find the state folder")?;
        ensure!(
            !state.starts_with(&run.workspace),
            "the state folder lies in the workspace; set XDG_STATE_HOME to one outside it"
        );
        // What cannot be removed costs room and nothing else, and the lack of that has its own line.
        let _ = expiry::remove_abandoned(dirs);
        let mut history = History::open(dirs, &run.workspace)?;
        if history.needs_tidying() {
            let folder = history.folder().to_owned();
            drop(history);
            let _ = expiry::tidy(dirs, &folder);
            history = History::open(dirs, &run.workspace)?;
        }
        let first = new_id();
        let lock = history.mark_running(&first).with_context(|| cannot_write(&history))?;
        let running = Some((history.running_folder().join(&first), lock));
        // One that is damaged only means that each file is read again.
        let latest = history.records.last();
        let latest =
            latest.and_then(|record| Some((record.clone(), history.entries(record).ok()?)));
        let mut recorder =
            Self { dirs: dirs.clone(), run, coverage, look_again, first, latest, running };
        recorder.take(&history, Moment::Before)?;
        Ok(recorder)
    }

    /// Of the run's first checkpoint.
    pub fn id(&self) -> &str {
        &self.first
    }

    /// Of the latest checkpoint.
    pub fn left_out(&self) -> LeftOut {
        manifest::left_out(self.latest.iter().flat_map(|(_, entries)| entries))
    }

    /// Takes one while the command runs, unless nothing has changed.
    pub fn take_another(&mut self) -> Result<()> {
        self.take(&History::open(&self.dirs, &self.run.workspace)?, Moment::During)
    }

    /// Takes the last one, by which a rewind tells the run's changes from later ones.
    pub fn end(&mut self) -> Result<Difference> {
        self.take(&History::open(&self.dirs, &self.run.workspace)?, Moment::After)?;
        let Some((last, _)) = &self.latest else { return Ok(Difference::default()) };
        let history = History::open(&self.dirs, &self.run.workspace)?;
        let first = history.records.iter().find(|record| record.id == self.first);
        Difference::between(&history, first.context("the run's first checkpoint is gone")?, last)
    }

    /// For a command that did not start, whose run would otherwise hide the last real one.
    pub fn withdraw(self) -> Result<()> {
        let history = History::open(&self.dirs, &self.run.workspace)?;
        for record in history.records.iter().rev().filter(|record| record.first == self.first) {
            std::fs::remove_file(history.path_of(&record.id))?;
        }
        Ok(())
    }

    fn take(&mut self, history: &History, moment: Moment) -> Result<()> {
        let time = SystemTime::now();
        let tree = self.run.tree()?;
        let mut entries = self.list(&tree, history, moment)?;
        // A file to hide may have appeared at any time until it was listed.
        if entries.iter().any(|entry| entry.held == Held::Unread)
            && let Some(look) = &self.look_again
        {
            let known = self.coverage.hidden.len();
            self.coverage.hidden.extend(look()?.hidden);
            if self.coverage.hidden.len() > known {
                return self.take(history, moment);
            }
        }
        if !self.run.has_git {
            leave_out_largest(&mut entries, LARGEST_WITHOUT_GIT);
        }
        let folder = history.packs_folder();
        let mut writer = Writer::new(&folder, &history.packs);
        let failed = || cannot_write(history);
        let room = room(history).with_context(failed)?;
        let progress = (moment == Moment::Before).then(|| Progress::new("making a checkpoint"));
        store_content(&tree, &mut entries, &mut writer, room, progress).with_context(failed)?;

        let mut chunks = Vec::new();
        match self.latest.as_mut().filter(|(_, earlier)| are_same(earlier, &entries)) {
            Some((latest, _)) if !latest.digests().all(|chunk| history.packs.has(&chunk)) => {}
            Some((latest, _)) if moment == Moment::During => {
                latest.time = time;
                return writer.finish().map(drop).with_context(failed);
            }
            Some((latest, _)) => chunks.clone_from(&latest.chunks),
            None => {}
        }
        if chunks.is_empty() {
            for chunk in manifest::chunks(&entries) {
                let digest = writer.add(&mut &chunk[..]).map_err(io::Error::from);
                chunks.push(Record::name_of(&digest.with_context(failed)?));
            }
        }
        let has_news = writer.finish().with_context(failed)?;
        let record = Record {
            version: VERSION,
            id: if moment == Moment::Before { self.first.clone() } else { new_id() },
            first: self.first.clone(),
            moment,
            time,
            rank: history.next_rank(),
            run: self.run.clone(),
            chunks,
        };
        history.save(&record, has_news).with_context(failed)?;
        self.latest = Some((record, entries));
        Ok(())
    }

    fn list(&self, tree: &Tree, history: &History, moment: Moment) -> Result<Vec<Entry>> {
        // A command must not take a folder out of its run's checkpoints by having git ignore it.
        let covered_folders = std::cell::LazyCell::new(|| {
            let entries = self.latest.iter().flat_map(|(_, entries)| entries);
            let folders = entries.filter(|entry| entry.held == Held::Folder);
            folders.map(|entry| entry.path.as_os_str()).collect::<HashSet<&OsStr>>()
        });
        let stays_covered =
            |path: &Path| moment != Moment::Before && covered_folders.contains(path.as_os_str());
        let walk =
            Walk { tree, run: &self.run, coverage: &self.coverage, stays_covered: &stays_covered };
        let failed = || format!("cannot list {}", self.run.workspace.display());
        let mut entries = walk.list().with_context(failed)?;
        if let Some((record, earlier)) = &self.latest {
            // Nothing that a run has recorded is removed while it goes on.
            let is_stored = |digest: &_| moment != Moment::Before || history.packs.has(digest);
            walk::carry_over(&mut entries, earlier, record.time, is_stored);
        }
        Ok(entries)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if let Some((path, _lock)) = self.running.take() {
            // One that stays is not locked, which means the same.
            let _ = std::fs::remove_file(path);
        }
    }
}

fn cannot_write(history: &History) -> String {
    format!("cannot write in {}", history.folder().display())
}

/// Comparing paths as bytes is several times as fast as by their parts.
fn are_same(ours: &[Entry], theirs: &[Entry]) -> bool {
    ours.len() == theirs.len()
        && ours.iter().zip(theirs).all(|(one, other)| {
            (one.path.as_os_str(), &one.stat, one.owner, &one.held)
                == (other.path.as_os_str(), &other.stat, other.owner, &other.held)
        })
}

/// How many bytes one checkpoint may add: half of what is left, so that a command that writes large
/// files still leaves room for the small ones.
fn room(history: &History) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(history.folder())?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let most = LARGEST_STORE.saturating_sub(history.packs.size()).min(free) / 2;
    let largest_file = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
    Ok(largest_file.map_or(most, |largest| most.min(largest / 2)))
}

fn leave_out_largest(entries: &mut [Entry], mut room: u64) {
    let has_content = |entry: &&mut Entry| matches!(entry.held, Held::Unread | Held::Content(_));
    let mut files: Vec<_> = entries.iter_mut().filter(has_content).collect();
    files.sort_by_key(|entry| entry.stat.size);
    for entry in files {
        match room.checked_sub(entry.stat.size) {
            Some(left) => room = left,
            None => entry.held = Held::LeftOut(Why::TooLargeWithoutGit),
        }
    }
}

/// Reads what is unread. If not all of it fits in `room`, the smallest files go first.
fn store_content(
    tree: &Tree,
    entries: &mut [Entry],
    writer: &mut Writer,
    room: u64,
    mut progress: Option<Progress>,
) -> io::Result<()> {
    let mut unread: Vec<_> = entries.iter_mut().filter(|it| it.held == Held::Unread).collect();
    let total = unread.iter().fold(0, |total: u64, it| total.saturating_add(it.stat.size));
    if total > room {
        unread.sort_by_key(|entry| entry.stat.size);
    }
    for entry in unread {
        let stored = match walk::open(tree, entry) {
            Ok(_) if entry.stat.size > room.saturating_sub(writer.written) => {
                entry.held = Held::LeftOut(Why::NoRoom);
                continue;
            }
            Ok(mut source) => writer.add(&mut source),
            Err(error) => Err(Failure::Source(error)),
        };
        entry.held = match stored {
            Ok(digest) => Held::Content(digest),
            Err(Failure::Source(error)) if error.kind() == ErrorKind::NotFound => {
                Held::LeftOut(Why::Transient)
            }
            Err(Failure::Source(_)) => Held::LeftOut(Why::Unreadable),
            Err(Failure::Pack(error)) => return Err(error),
        };
        if let Some(progress) = &mut progress {
            progress.update(writer.written, total.min(room));
        }
    }
    Ok(())
}
