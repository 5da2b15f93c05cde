//! Reviewing and applying what a staged run changed.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::error::{Error, ErrorKind, classify, place_of};
use crate::changes::{Doing, Listing, Look, Review, Stored, Summary};
use crate::host::Dirs;
use crate::output::terminal::Painter;
use crate::service::changes::{self, Verb};

/// The changes that a [staged](crate::Command::stage) run holds for review.
///
/// Each method works on the whole stage, or on the files and folders given to [`only`](Self::only).
pub struct Stage {
    stored: Stored,
    dirs: Dirs,
    paths: Vec<PathBuf>,
    on_notice: Box<dyn Fn(&str) + Send + Sync>,
}

/// How [`Stage::diff`] writes. The default is a patch that `git apply` accepts.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// A line for each file, in place of the patch.
    pub stat: bool,
    /// Spell control characters out, and leave binary data out.
    pub for_terminal: bool,
    /// The same, in colour.
    pub color: bool,
    /// Give one line, after the rest, for each folder that git ignores. A folder that is given to
    /// [`only`](Stage::only) is shown in full.
    pub fold_ignored: bool,
}

/// What [`Stage::list`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct StageList {
    /// The latest first.
    pub stages: Vec<StageEntry>,
    /// An error for each stage that cannot be read in full.
    pub damaged: Vec<Error>,
}

/// A stage in a list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageEntry {
    /// For [`Stage::open`].
    pub id: String,
    /// The workspace that it would change.
    pub workspace: PathBuf,
    /// The commands that made it, without secrets.
    pub command: String,
    /// When its last run began.
    pub started: SystemTime,
    /// When it was last applied.
    pub applied: Option<SystemTime>,
    /// `apply` or `undo`, if one was interrupted. Doing it again completes it.
    pub interrupted: Option<&'static str>,
    /// `None` if its run has not finished.
    pub changes: Option<Summary>,
}

impl Stage {
    /// The stage that has this id, which a report's [`staged`](crate::Report::staged()) gives.
    pub fn open(id: &str) -> Result<Self, Error> {
        let dirs = current_store();
        Ok(Self::of(Stored::find(&dirs, id).map_err(classify)?, dirs))
    }

    /// Whether `text` has the form of a stage's id.
    pub fn is_id(text: &str) -> bool {
        Stored::is_id(text)
    }

    /// Of the workspace that holds `folder`: the stage whose `apply` or `undo` was interrupted, or
    /// else the latest that has something to apply. It fails if a damaged stage could be that one.
    pub fn latest(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Self::first(folder.as_ref(), false)
    }

    /// Likewise, the one that was applied last.
    pub fn last_applied(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Self::first(folder.as_ref(), true)
    }

    /// The stages with something to apply: of the workspace that holds `folder`, or of all.
    pub fn list(folder: Option<&Path>) -> Result<StageList, Error> {
        list(folder, false)
    }

    /// Likewise, those with something to undo.
    pub fn list_applied(folder: Option<&Path>) -> Result<StageList, Error> {
        list(folder, true)
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.stored.id
    }

    /// Limits `diff`, `apply` and `undo` to these files and folders. A relative path starts at this
    /// process's working folder. No paths at all stand for the whole stage.
    #[must_use]
    pub fn only(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.paths = paths.into_iter().map(Into::into).collect();
        self
    }

    /// Called with each message that a call returns in its `Ok`, as it arises.
    #[must_use]
    pub fn on_notice(mut self, notify: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_notice = Box::new(notify);
        self
    }

    /// Writes what `apply` would do to the workspace as it is now. Returns messages about what a
    /// patch cannot express, and about what is withheld.
    pub fn diff(&self, options: DiffOptions, out: &mut impl Write) -> Result<Vec<String>, Error> {
        let painter = Painter { enabled: options.color };
        let for_eyes = options.color || options.for_terminal;
        let look = Look { painter, for_eyes, folds: options.fold_ignored };
        let show = if options.stat { Review::stat } else { Review::diff };
        let review = Review::to_read(self.stored.clone()).map_err(classify)?;
        let notes = show(&review, &self.absolute_paths()?, look, out).map_err(classify)?;
        out.flush().map_err(|error| classify(error.into()))?;
        for note in &notes {
            (self.on_notice)(note);
        }
        Ok(notes)
    }

    /// Makes the changes in the workspace, logs that, and returns messages about what it did.
    /// A path that has been edited since the run began gives [`ErrorKind::Conflict`].
    pub fn apply(&self) -> Result<Vec<String>, Error> {
        self.carry_out(Verb::Apply)
    }

    /// Takes the last `apply` back, in the same way. Those changes are then staged again.
    pub fn undo(&self) -> Result<Vec<String>, Error> {
        self.carry_out(Verb::Undo)
    }

    /// Throws away all that is still staged. What has been applied can still be undone.
    pub fn discard(self) -> Result<(), Error> {
        if !self.paths.is_empty() {
            return Err(ErrorKind::Setting.because("a stage cannot be discarded in part"));
        }
        self.stored.discard().map_err(classify)
    }

    fn of(stored: Stored, dirs: Dirs) -> Self {
        Self { stored, dirs, paths: Vec::new(), on_notice: Box::new(|_| {}) }
    }

    fn first(folder: &Path, is_applied: bool) -> Result<Self, Error> {
        let dirs = current_store();
        let listing = Listing::of(&dirs, Some(place_of(folder)?.base()), is_applied);
        let stored = listing.and_then(|listing| listing.into_default(is_applied));
        Ok(Self::of(stored.map_err(classify)?, dirs))
    }

    fn absolute_paths(&self) -> Result<Vec<PathBuf>, Error> {
        let paths = self.paths.iter().map(|path| std::path::absolute(Path::new(".").join(path)));
        paths.collect::<Result<_, _>>().map_err(|error| ErrorKind::Folder.because(error))
    }

    fn carry_out(&self, verb: Verb) -> Result<Vec<String>, Error> {
        let mut messages = Vec::new();
        let mut notify = |message: String| {
            (self.on_notice)(&message);
            messages.push(message);
        };
        let paths = self.absolute_paths()?;
        let done = changes::carry_out(verb, self.stored.clone(), &paths, &self.dirs, &mut notify);
        match done.map_err(classify)? {
            Some(conflict) => Err(ErrorKind::Conflict.because(conflict)),
            None => Ok(messages),
        }
    }
}

impl std::fmt::Debug for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Stage").field("id", &self.id()).finish_non_exhaustive()
    }
}

/// sbx's folders, once the stages that can no longer be undone are gone from them.
fn current_store() -> Dirs {
    let dirs = Dirs::from_env();
    Stored::remove_expired(&dirs);
    dirs
}

fn list(folder: Option<&Path>, is_applied: bool) -> Result<StageList, Error> {
    let place = folder.map(place_of).transpose()?;
    let workspace = place.as_ref().map(|place| place.base());
    let listing = Listing::of(&current_store(), workspace, is_applied).map_err(classify)?;
    let mut damaged: Vec<_> = listing.damaged.into_iter().map(classify).collect();
    let mut stages = Vec::new();
    for (stored, header, journal) in listing.stages {
        let changes = stored.summary(is_applied).unwrap_or_else(|error| {
            damaged.push(classify(error));
            None
        });
        stages.push(StageEntry {
            id: stored.id,
            workspace: header.workspace,
            command: header.command,
            started: header.started,
            applied: journal.last_applied(),
            interrupted: journal.doing.map(|it| if it == Doing::Apply { "apply" } else { "undo" }),
            changes,
        });
    }
    Ok(StageList { stages, damaged })
}
