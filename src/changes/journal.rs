//! How much of a stage has been applied, and what is under way. Pure.
//!
//! A change is known by its place in the stage's list, which no longer alters once this has begun.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::change::any_path;

/// How long an `apply` can be taken back.
pub const UNDO_PERIOD: Duration = Duration::from_secs(7 * 24 * 3600);

pub type Indexes = BTreeSet<usize>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Journal {
    /// Set before the workspace is touched, and cleared as the very last step.
    pub doing: Option<Doing>,
    /// One for each `apply`, the latest last.
    pub batches: Vec<Batch>,
    /// Discarded after others were applied.
    pub dropped: Indexes,
    /// Nothing is left to apply.
    pub is_spent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Doing {
    /// The last batch.
    Apply,
    /// These of the last batch.
    Undo(Indexes),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub time: SystemTime,
    /// Orders it among the applies of all stages. Releases before 0.3.0 wrote none.
    #[serde(default)]
    pub rank: Option<SystemTime>,
    pub made: Indexes,
    /// The workspace had these already, so `undo` leaves them.
    pub found: Indexes,
    /// Noted before they are made. Releases before 0.3.0 noted none.
    #[serde(default)]
    pub git_config: Vec<ConfigChange>,
}

/// The text of one of git's configs, on either side of an `apply`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigChange {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

impl Journal {
    pub fn is_applied(&self, index: usize) -> bool {
        let holds = |batch: &Batch| batch.made.contains(&index) || batch.found.contains(&index);
        self.batches.iter().any(holds)
    }

    /// All of an interrupted `apply` still counts.
    pub fn is_staged(&self, index: usize) -> bool {
        let open = self.batches.last().filter(|_| self.doing == Some(Doing::Apply));
        open.is_some_and(|batch| batch.made.contains(&index))
            || !self.is_applied(index) && !self.dropped.contains(&index)
    }

    pub fn last_applied(&self) -> Option<SystemTime> {
        self.batches.last().map(|batch| batch.time)
    }

    /// That of its last `apply`.
    pub fn rank(&self) -> Option<SystemTime> {
        self.batches.last().map(|batch| batch.rank.unwrap_or(batch.time))
    }

    pub fn has_expired(&self) -> bool {
        let is_old = |time: SystemTime| time.elapsed().is_ok_and(|age| age > UNDO_PERIOD);
        self.doing.is_none() && self.last_applied().is_some_and(is_old)
    }
}
