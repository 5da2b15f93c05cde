//! Going back to what a workspace held before or during a run.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::error::{Error, ErrorKind, classify, place_of};
use crate::changes::Summary;
use crate::checkpoints::{self, Listed, Target};
use crate::report::checkpoints as words;
use crate::service::rewind;

/// A record of the workspace, from a run that had [checkpoints](crate::Builder::checkpoint).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checkpoint {
    /// For [`Rewind::to`].
    pub id: String,
    /// When it was taken.
    pub time: SystemTime,
    /// `before`, `during` or `after` its command.
    pub moment: &'static str,
    /// That command, without secrets.
    pub command: String,
    /// The files that are new since the checkpoint before it, from the workspace.
    pub added: Vec<PathBuf>,
    /// Those that have changed.
    pub modified: Vec<PathBuf>,
    /// Those that are gone.
    pub deleted: Vec<PathBuf>,
    /// What it does not cover. Only the first checkpoint of a run lists that.
    pub left_out: Vec<PathBuf>,
    lines: Vec<String>,
}

/// Makes a [`Stage`](crate::Stage) that takes a workspace back. It changes nothing by itself.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rewind {
    folder: PathBuf,
    target: Target,
    paths: Vec<PathBuf>,
}

/// What [`Rewind::stage`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rewound {
    /// The id of the checkpoint that it goes back to.
    pub checkpoint: String,
    /// The stage. `None` if there is nothing to take back.
    pub staged: Option<Summary>,
    /// The files that changed after the run ended, from the workspace.
    pub left_alone: Vec<PathBuf>,
    /// All of that and more, for people.
    pub messages: Vec<String>,
}

impl Checkpoint {
    /// Those of the workspace that holds `folder`, the latest first. Damaged ones are passed over.
    pub fn list(folder: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        Ok(Self::list_with_notices(folder)?.0)
    }

    /// The same, with a line for each that is passed over.
    pub fn list_with_notices(folder: impl AsRef<Path>) -> Result<(Vec<Self>, Vec<String>), Error> {
        let (listed, damaged) = rewind::list(&place_of(folder.as_ref())?).map_err(classify)?;
        Ok((listed.into_iter().map(Self::of).collect(), words::passed_over(&damaged)))
    }

    /// Removes all those of the workspace that holds `folder`. Returns whether it had any.
    pub fn forget_all(folder: impl AsRef<Path>) -> Result<bool, Error> {
        let place = place_of(folder.as_ref())?;
        let Some(workspace) = rewind::workspace(&place).map_err(classify)? else {
            return Ok(false);
        };
        checkpoints::forget(&place.dirs, workspace).map(|()| true).map_err(classify)
    }

    /// What `sbx rewind --list` prints for it.
    pub fn lines(&self) -> &[String] {
        &self.lines
    }

    fn of(listed: Listed) -> Self {
        Self {
            lines: words::listed(&listed),
            id: listed.id,
            time: listed.time,
            moment: words::moment(listed.moment),
            command: listed.command,
            added: listed.difference.added,
            modified: listed.difference.modified,
            deleted: listed.difference.deleted,
            left_out: listed.left_out.into_values().flatten().collect(),
        }
    }
}

impl Rewind {
    /// Of the workspace that holds `folder`, to the start of its last run that has checkpoints.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), target: Target::default(), paths: Vec::new() }
    }

    /// Goes back to the checkpoint that has this id, which a report's `checkpoint` gives too.
    pub fn to(self, id: impl Into<String>) -> Self {
        Self { target: Target::Id(id.into()), ..self }
    }

    /// Goes back to the latest checkpoint that is at least so old, or else to the oldest.
    pub fn by(self, time: Duration) -> Self {
        Self { target: Target::Ago(time), ..self }
    }

    /// Takes only these files and folders back, even if they changed after the run ended. A relative
    /// path starts at the folder that was given to [`new`](Self::new).
    pub fn only(self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), ..self }
    }

    /// Makes the stage.
    pub fn stage(&self) -> Result<Rewound, Error> {
        if self.paths.iter().any(|path| path.as_os_str().is_empty()) {
            return Err(ErrorKind::Setting.because("a path is empty; `.` is the whole folder"));
        }
        let place = place_of(&self.folder)?;
        let paths: Vec<_> = self.paths.iter().map(|path| place.cwd.join(path)).collect();
        let done = rewind::stage(&place, &self.target, &paths).map_err(classify)?;
        let messages = words::rewound(&done, done.workspace != place.base());
        Ok(Rewound {
            checkpoint: done.id,
            staged: done.staged,
            left_alone: done.staying.left_alone,
            messages,
        })
    }
}
