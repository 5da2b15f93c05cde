//! Stages as the state folder keeps them: `stages/ID/`, with these in it.
//!
//! | `stage.json` | the [`Header`] |
//! |---|---|
//! | `upper/` | what the command wrote |
//! | `running` | there until the run ends |
//! | `changes.json` | the list, once the run has ended; `earlier.json` during a further run |
//! | `journal.json`, `kept/` | what has been applied, and what that replaced |

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Summary;
use super::change::{Changes, Protected, any_path, quoted};
use super::fault::Fault;
use super::journal::Journal;
use super::summary::Folds;
use super::tree::Tree;
use super::{git_config, ignored};
use crate::host::{Dirs, create_private};

/// Of all the files. Format 1 has no digests and no journal.
pub const VERSION: u32 = 2;
const ID_LENGTH: usize = 8;
const STAGES: &str = "stages";
const HEADER: &str = "stage.json";
const CHANGES: &str = "changes.json";
const EARLIER: &str = "earlier.json";
const JOURNAL: &str = "journal.json";
const RUNNING: &str = "running";

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub(super) version: u32,
    #[serde(with = "any_path")]
    pub workspace: PathBuf,
    pub command: String,
    /// When its last run began.
    pub started: SystemTime,
    /// See [`Stored::next_rank`]. Releases before 0.3.0 wrote none.
    #[serde(default)]
    pub(super) rank: Option<SystemTime>,
    /// `None` until the run's plan is known.
    #[serde(default)]
    pub(super) protected: Option<BTreeSet<Protected>>,
    /// In the rewind of a linked work tree: the folder that the paths below `.git` lie in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) git_folder: Option<GitFolder>,
    /// A run of it had `[audit] required`, which then holds for `apply` and `undo` too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requires_record: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GitFolder(#[serde(with = "any_path")] pub PathBuf);

impl Header {
    pub(super) fn open_workspace(&self) -> Result<Tree> {
        let git = self.git_folder.as_ref().map(|folder| folder.0.as_path());
        Tree::open_with_git(&self.workspace, git)
            .with_context(|| format!("cannot open {}", self.workspace.display()))
    }

    pub(super) fn rank(&self) -> SystemTime {
        self.rank.unwrap_or(self.started)
    }

    pub(super) fn is_outdated(&self) -> bool {
        self.version < VERSION
    }
}

/// A file that is written, but not yet in its place.
pub struct Draft {
    draft: PathBuf,
    path: PathBuf,
}

impl Draft {
    pub fn put_in_place(self) -> Result<()> {
        fs::rename(&self.draft, &self.path)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

#[derive(Clone)]
pub struct Stored {
    pub id: String,
    folder: PathBuf,
}

impl Stored {
    /// Makes a stage, and returns it with its lock.
    pub(super) fn create(dirs: &Dirs, workspace: &Path, command: &str) -> Result<(Self, File)> {
        let stages = dirs.ensure_state()?.canonicalize()?.join(STAGES);
        ensure!(
            !stages.starts_with(workspace),
            "cannot stage: the state folder lies in the workspace; set XDG_STATE_HOME to one outside it"
        );
        Self::remove_expired(dirs);
        let failed = || format!("cannot create a stage in {}", stages.display());
        create_private(&stages).with_context(failed)?;
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        let id = format!("{random:016x}")[..ID_LENGTH].to_owned();
        let stored = Self { folder: stages.join(&id), id };
        fs::create_dir(&stored.folder).with_context(failed)?;
        let lock = stored.lock()?;
        let header = Header {
            version: VERSION,
            workspace: workspace.into(),
            command: command.into(),
            started: SystemTime::now(),
            rank: Some(stored.next_rank()),
            protected: None,
            git_folder: None,
            requires_record: false,
        };
        (stored.save_header(&header))
            .and_then(|()| fs::create_dir(stored.upper()).with_context(failed))
            .inspect_err(|_| _ = stored.remove())?;
        Ok((stored, lock))
    }

    pub fn all(dirs: &Dirs) -> Result<Vec<Self>> {
        let Some(state) = &dirs.state else { return Ok(Vec::new()) };
        match state.join(STAGES).canonicalize().and_then(|stages| Self::all_in(&stages)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            result => {
                result.with_context(|| format!("cannot read the stages in {}", state.display()))
            }
        }
    }

    fn all_in(stages: &Path) -> io::Result<Vec<Self>> {
        let mut all = Vec::new();
        for entry in fs::read_dir(stages)? {
            let entry = entry?;
            let id = entry.file_name().into_string().ok().filter(|name| Self::is_id(name));
            all.extend(id.map(|id| Self { id, folder: entry.path() }));
        }
        Ok(all)
    }

    /// What orders runs and applies: a time that is later than the rank of every other, however the
    /// clock has been set since. It is a time so that it compares with what has no rank.
    ///
    /// A stage that cannot be read is left out, since no "latest" is chosen while there is one.
    pub(super) fn next_rank(&self) -> SystemTime {
        let mut rank = SystemTime::now();
        for other in Self::all_in(self.stages()).into_iter().flatten() {
            let of_run = other.header().ok().map(|header| header.rank());
            let of_apply = other.journal().ok().and_then(|journal| journal.rank());
            if let Some(last) = of_run.max(of_apply) {
                rank = rank.max(last.checked_add(Duration::from_micros(1)).unwrap_or(last));
            }
        }
        rank
    }

    /// It has no header because it is being made or removed, or was killed before it held anything.
    pub(super) fn is_coming_or_going(&self) -> bool {
        let is_absent = |path: PathBuf| matches!(path.try_exists(), Ok(false));
        let is_empty = || is_absent(self.upper()) && is_absent(self.kept());
        let is_in_use = || {
            self.lock().is_err_and(|error| matches!(error.downcast_ref(), Some(Fault::InUse(_))))
        };
        is_absent(self.folder.join(HEADER)) && (is_empty() || is_in_use())
    }

    fn stages(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    pub fn find(dirs: &Dirs, id: &str) -> Result<Self> {
        let none = || format!("there is no stage {id}; `sbx changes list --all` lists them");
        let found = Self::all(dirs)?.into_iter().find(|stored| stored.id == id);
        Ok(found.ok_or_else(|| Fault::NotFound(none()))?)
    }

    /// The stage that `--onto` names.
    pub fn to_go_on_from(dirs: &Dirs, workspace: &Path, id: &str) -> Result<Self> {
        let stored = Self::find(dirs, id)?;
        let Header { workspace: own, git_folder, .. } = stored.header()?;
        ensure!(
            git_folder.is_none(),
            "stage {id} changes git's folder outside the workspace, so no run can go on from it"
        );
        ensure!(own == workspace, "stage {id} belongs to another workspace, {}", quoted(&own));
        stored.refuse_applied().map(|()| stored)
    }

    pub(super) fn refuse_applied(&self) -> Result<()> {
        let Journal { batches, dropped, .. } = self.journal()?;
        ensure!(
            batches.is_empty() && dropped.is_empty(),
            "stage {} has been applied, in part or whole; apply the rest, and run without --onto",
            self.id
        );
        Ok(())
    }

    /// Removes the stages that were applied too long ago to be undone. One in use waits its turn.
    pub fn remove_expired(dirs: &Dirs) {
        let is_over = |stored: &Self| {
            stored.journal().is_ok_and(|journal| journal.is_spent && journal.has_expired())
        };
        for stored in Self::all(dirs).into_iter().flatten().filter(is_over) {
            if let Ok(_lock) = stored.lock()
                && is_over(&stored)
            {
                let _ = stored.remove();
            }
        }
    }

    pub fn is_id(text: &str) -> bool {
        text.len() == ID_LENGTH
            && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    }

    pub fn header(&self) -> Result<Header> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = self.read(HEADER)?;
        ensure!(
            (1..=VERSION).contains(&version),
            Fault::Damaged(format!(
                "stage {0} has format {version}, and this sbx reads up to {VERSION}; \
                 use the sbx that made it, or `sbx changes discard {0}`",
                self.id
            ))
        );
        self.read(HEADER)
    }

    pub(super) fn save_header(&self, header: &Header) -> Result<()> {
        // Flushed along with the overlay.
        self.draft(HEADER, header, false)?.put_in_place()
    }

    /// Of what has been applied, or of what has not. `None` until its run has ended and been listed.
    pub fn summary(&self, is_applied: bool) -> Result<Option<Summary>> {
        let (Some(mut changes), journal) = (self.changes()?, self.journal()?) else {
            return Ok(None);
        };
        let is_wanted =
            |index| if is_applied { journal.is_applied(index) } else { journal.is_staged(index) };
        let mut indexes = 0..;
        let others = changes.all.extract_if(.., |_| !indexes.next().is_some_and(is_wanted));
        let others: BTreeSet<String> = others.map(|change| quoted(&change.path)).collect();
        changes.runs_later.retain(|one| !others.contains(&one.path));
        let workspace = self.header()?.workspace;
        if !is_applied {
            return Ok(Some(self.summary_of_staged(&changes, &workspace)));
        }
        let made: Vec<_> = journal.batches.into_iter().flat_map(|it| it.git_config).collect();
        let keys = git_config::describe(&made, &workspace);
        // The workspace now has the stage's own rules for what to ignore, so they prove nothing.
        Ok(Some(Summary::of(&self.id, &changes, &Folds::new()).with_git_config(keys, Vec::new())))
    }

    pub(super) fn summary_of_staged(&self, changes: &Changes, workspace: &Path) -> Summary {
        let foreseen = git_config::foresee(&self.extras(), workspace);
        let keys = git_config::describe(&foreseen.changes, workspace);
        let folds = match (Tree::open(workspace), Tree::open(&self.upper())) {
            (Ok(own), Ok(upper)) => ignored::folds(workspace, [&own, &upper], changes),
            _ => Folds::new(),
        };
        Summary::of(&self.id, changes, &folds).with_git_config(keys, foreseen.withheld)
    }

    pub(super) fn is_listed(&self) -> bool {
        self.folder.join(CHANGES).exists()
    }

    pub(super) fn changes(&self) -> Result<Option<Changes>> {
        self.read_if_there(CHANGES)
    }

    pub(super) fn earlier_changes(&self) -> Result<Changes> {
        Ok(self.read_if_there(EARLIER)?.unwrap_or_default())
    }

    pub(super) fn save(&self, changes: &Changes) -> Result<()> {
        self.draft(CHANGES, changes, true)?.put_in_place()
    }

    /// Sets the list aside, so that it cannot be applied while another run adds to the stage.
    pub(super) fn reopen(&self, changes: &Changes) -> Result<()> {
        self.draft(EARLIER, changes, true)?.put_in_place()?;
        let path = self.folder.join(CHANGES);
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
    }

    pub fn journal(&self) -> Result<Journal> {
        Ok(self.read_if_there(JOURNAL)?.unwrap_or_default())
    }

    pub(super) fn draft_journal(&self, journal: &Journal) -> Result<Draft> {
        self.draft(JOURNAL, journal, true)
    }

    /// It is on the disk when this returns.
    pub(super) fn save_journal(&self, journal: &Journal) -> Result<()> {
        self.draft_journal(journal)?.put_in_place()?;
        (File::open(&self.folder).and_then(|folder| folder.sync_all()))
            .with_context(|| format!("cannot write {}", self.folder.display()))
    }

    pub fn upper(&self) -> PathBuf {
        self.folder.join("upper")
    }

    pub(super) fn work(&self) -> PathBuf {
        self.folder.join("work")
    }

    pub(super) fn extras(&self) -> PathBuf {
        self.folder.join("extras")
    }

    pub(super) fn kept(&self) -> PathBuf {
        self.folder.join("kept")
    }

    pub(super) fn empty_extras(&self) -> Result<()> {
        let extras = self.extras();
        (create_private(&extras)
            .and_then(|()| crate::host::remove_tree(&extras))
            .and_then(|()| create_private(&extras)))
        .with_context(|| format!("cannot empty {}", extras.display()))
    }

    pub(super) fn is_running(&self) -> bool {
        !matches!(self.folder.join(RUNNING).try_exists(), Ok(false))
    }

    /// The end is marked by a removal, which works on a full disk too.
    pub(super) fn set_running(&self, is_running: bool) -> Result<()> {
        let path = self.folder.join(RUNNING);
        match if is_running { fs::write(&path, "") } else { fs::remove_file(&path) } {
            Err(error) if !is_running && error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.with_context(|| format!("cannot write {}", path.display())),
        }
    }

    /// One `apply` or `undo` goes at a time.
    pub(super) fn wait_for_turn(&self, on_wait: impl FnOnce()) -> Result<File> {
        let stages = self.stages();
        let lock = || {
            let folder = File::open(stages)?;
            if folder.try_lock().is_err() {
                on_wait();
                folder.lock()?;
            }
            io::Result::Ok(folder)
        };
        lock().with_context(|| format!("cannot lock {}", stages.display()))
    }

    pub(super) fn has_git_config(&self) -> bool {
        match self.extras().join("git-config").symlink_metadata() {
            Ok(found) => found.len() > 0,
            Err(error) => error.kind() != ErrorKind::NotFound,
        }
    }

    pub(super) fn lock(&self) -> Result<File> {
        self.lock_with(File::try_lock)
    }

    pub(super) fn lock_with(&self, lock: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
        let failed = || format!("cannot lock {}", self.folder.display());
        let folder = File::open(&self.folder).with_context(failed)?;
        match lock(&folder) {
            Ok(()) => Ok(folder),
            Err(TryLockError::WouldBlock) => {
                let id = &self.id;
                bail!(Fault::InUse(format!(
                    "stage {id} is in use by another sbx; wait until it ends"
                )))
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(failed),
        }
    }

    /// The caller holds the lock.
    pub(super) fn remove(&self) -> Result<()> {
        // The list goes first, so that half a stage can never be applied.
        let _ = self.set_running(true);
        let _ = fs::remove_file(self.folder.join(CHANGES));
        crate::host::remove_tree(&self.folder)
            .with_context(|| format!("cannot remove {}", self.folder.display()))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.folder.join(name);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().map_err(|error| {
            anyhow::Error::new(Fault::Damaged(format!(
                "cannot read {}: {error}; `sbx changes discard {}` removes that stage",
                path.display(),
                self.id
            )))
        })
    }

    fn read_if_there<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let is_absent = matches!(self.folder.join(name).try_exists(), Ok(false));
        (!is_absent).then(|| self.read(name)).transpose()
    }

    fn draft(&self, name: &str, value: &impl Serialize, is_flushed: bool) -> Result<Draft> {
        let (draft, path) = (self.folder.join("draft"), self.folder.join(name));
        let write = || {
            let mut file = io::BufWriter::new(File::create(&draft)?);
            serde_json::to_writer(&mut file, value)?;
            file.flush()?;
            if is_flushed { file.get_ref().sync_data() } else { Ok(()) }
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Draft { draft, path })
    }
}
