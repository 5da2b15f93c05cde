//! What a line of the log says.

use std::num::NonZeroU64;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::activity::{Activity, Left};
use super::grants::Grants;
use super::text::rfc3339;
use crate::policy::Tier;
use crate::verdict::ApprovedBy;

pub const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Shell,
    Sql,
    /// `sbx changes apply` or `undo`.
    Changes,
    /// `sbx allow` or `sbx revoke`.
    Grants,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// The command ran to its end, with any status.
    Exited,
    /// A signal ended it.
    Signaled,
    /// It ran out of time.
    Timeout,
    /// It did not run, because of its verdict or its policy.
    Refused,
    /// It could not be started.
    Error,
    /// It still runs, or its sbx was killed.
    #[default]
    Unfinished,
}

/// Each line holds one of `run`, `seen`, `end` and `prune`. A refusal is a `run` that needs no `end`.
/// Releases before 0.3.0 know no `seen`, and pass over it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<Seen>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<Ending>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prune: Option<Pruning>,
}

impl Record {
    pub const EMPTY: Self =
        Self { version: VERSION, run: None, seen: None, end: None, prune: None };

    /// `None` for a line that is torn, damaged or of a later version.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let record: Self = serde_json::from_str(str::from_utf8(line).ok()?).ok()?;
        (record.version == VERSION).then_some(record)
    }

    /// That of the run which it belongs to.
    pub fn id(&self) -> Option<&str> {
        (self.run.as_ref().map(|run| &*run.id))
            .or(self.seen.as_ref().map(|seen| &*seen.id))
            .or(self.end.as_ref().map(|end| &*end.id))
    }

    pub fn time(&self) -> Option<Timestamp> {
        (self.run.as_ref().map(|run| run.time))
            .or(self.seen.as_ref().map(|seen| seen.time))
            .or(self.end.as_ref().map(|end| end.time))
            .or(self.prune.as_ref().map(|prune| prune.time))
    }
}

/// Also a line of `audit tail --json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    #[serde(with = "rfc3339")]
    pub time: Timestamp,
    pub task: Option<String>,
    pub kind: Kind,
    pub command: String,
    /// Of the whole redacted command. A hash of the secrets would let weak ones be guessed.
    pub sha256: String,
    pub cwd: String,
    pub user: String,
    pub host: String,
    pub target: Option<String>,
    pub profile: Option<String>,
    pub backend: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<Repository>,
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    pub grants: Grants,
    pub tier: Option<Tier>,
    pub findings: Vec<LoggedFinding>,
    pub approved_by: Option<ApprovedBy>,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub duration_ms: Option<u64>,
    pub blocked: bool,
    pub reason: Option<String>,
    #[serde(flatten)]
    pub activity: Activity,
    #[serde(default, skip_serializing_if = "Left::is_empty")]
    pub left: Left,
    /// In bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_memory: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_ms: Option<u64>,
    #[serde(flatten)]
    pub counts: Counts,
    /// The number of its latest `seen`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updates: Option<NonZeroU64>,
}

/// As it was when the run began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    /// The work tree.
    pub path: String,
    /// The URL of the remote `origin`, without a login.
    pub origin: Option<String>,
    pub branch: Option<String>,
    pub commit: Option<String>,
}

/// What a run has done since its last record.
#[derive(Debug, Serialize, Deserialize)]
pub struct Seen {
    /// That of its run.
    pub id: String,
    #[serde(with = "rfc3339")]
    pub time: Timestamp,
    /// It counts from 1 in each run.
    pub number: u64,
    #[serde(flatten)]
    pub activity: Activity,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedFinding {
    pub rule: String,
    pub tier: Tier,
    pub message: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ending {
    /// That of its run.
    pub id: String,
    #[serde(with = "rfc3339")]
    pub time: Timestamp,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    pub backend: Option<String>,
    pub reason: Option<String>,
    #[serde(flatten)]
    pub activity: Activity,
    #[serde(default, skip_serializing_if = "Left::is_empty")]
    pub left: Left,
    /// In bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_memory: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_ms: Option<u64>,
    #[serde(flatten)]
    pub counts: Counts,
}

/// Of the HTTP requests that the proxy read, and the ssh agent's signatures. A zero is left out.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_refused: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signatures: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signatures_refused: Option<NonZeroU64>,
}

/// Accounts for the records that are missing from the start of the log.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pruning {
    #[serde(with = "rfc3339")]
    pub time: Timestamp,
    pub user: String,
    /// The number of the last record removed.
    pub through: u64,
}

impl Run {
    /// Takes in one of its later records.
    pub fn add(&mut self, record: Record) {
        if let Some(seen) = record.seen {
            self.updates = self.updates.max(NonZeroU64::new(seen.number));
            self.activity.add(seen.activity);
        }
        let Some(end) = record.end else { return };
        self.outcome = end.outcome;
        self.exit_code = end.exit_code;
        self.duration_ms = Some(end.duration_ms);
        self.backend = end.backend.or(self.backend.take());
        self.blocked = end.outcome == Outcome::Refused;
        self.reason = end.reason;
        self.activity.add(end.activity);
        self.left = end.left;
        self.peak_memory = end.peak_memory;
        self.cpu_ms = end.cpu_ms;
        self.counts = end.counts;
    }
}
