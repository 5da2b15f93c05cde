//! Records a run or a refusal. All text passes through here, to be redacted and cut.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::activity::{Activity, Left};
use super::append::Manner;
use super::chain::{hash_text, sha256};
use super::files::Log;
use super::grants::Grants;
use super::record::{Counts, Ending, Kind, LoggedFinding, Outcome, Record, Repository, Run};
use super::text::cut;
use super::trail::Trail;
use crate::host::{self, Dirs};
use crate::secrets::Redactor;
use crate::verdict::{ApprovedBy, Verdict};

const COMMAND_LIMIT: usize = 8192;
const TEXT_LIMIT: usize = 1024;
const FINDINGS_LIMIT: usize = 20;
/// Of one list of grants or of paths.
const LIST_LIMIT: usize = 4096;
const REFUSED: i32 = 126;

#[derive(Clone, Copy, Debug)]
pub enum Command<'a> {
    Argv(&'a [OsString]),
    Text(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub struct Start<'a> {
    pub kind: Kind,
    pub command: Command<'a>,
    pub task: Option<&'a str>,
    pub cwd: &'a Path,
    /// The record names the repository that is there, if any.
    pub workspace: Option<&'a Path>,
    pub grants: Option<&'a Grants>,
    pub profile: Option<&'a str>,
    pub backend: Option<&'a str>,
    pub verdict: Option<&'a Verdict>,
    pub approved_by: Option<ApprovedBy>,
    /// The remote machine or the database.
    pub target: Option<&'a str>,
    /// Values to keep out of the record, whatever they look like.
    pub secrets: &'a [String],
    /// `[audit] required`: the record is on the disk before the command starts.
    pub required: bool,
}

#[derive(Clone, Debug, Default)]
pub struct End {
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub duration: Duration,
    /// The backend that ran it in the end. `None` keeps that of the start.
    pub backend: Option<String>,
    pub reason: Option<String>,
    /// From the run's [`Trail`], which has redacted it.
    pub activity: Activity,
    pub left: Left,
    /// In bytes.
    pub peak_memory: Option<u64>,
    pub cpu_ms: Option<u64>,
    pub counts: Counts,
}

/// A run that has begun. It holds no descriptor, and shows as unfinished until it is finished.
pub struct Entry {
    log: Log,
    id: String,
    manner: Manner,
    redactor: Redactor,
}

impl Entry {
    pub fn begin(dirs: &Dirs, start: Start) -> Result<Self> {
        let (entry, run) = Self::describe(dirs, start)?;
        entry.log.append(&Record { run: Some(run), ..Record::EMPTY }, entry.manner)?;
        Ok(entry)
    }

    /// For what the run does meanwhile. The trail also hides `secrets`.
    pub fn trail(&self, secrets: Vec<String>) -> Trail {
        Trail::new(self.id.clone(), self.manner.durable, self.redactor.also_seeking(secrets))
    }

    pub fn finish(self, end: End) -> Result<()> {
        let paths = self.list(&end.left.paths);
        let runs_later = self.list(&end.left.runs_later);
        let end = Ending {
            id: self.id.clone(),
            time: Timestamp::now(),
            outcome: end.outcome,
            exit_code: end.exit_code,
            duration_ms: end.duration.as_millis().try_into().unwrap_or(u64::MAX),
            backend: end.backend,
            reason: end.reason.map(|reason| self.text(&reason)),
            activity: end.activity,
            left: Left { paths, runs_later, ..end.left },
            peak_memory: end.peak_memory,
            cpu_ms: end.cpu_ms,
            counts: end.counts,
        };
        self.log.append(&Record { end: Some(end), ..Record::EMPTY }, self.manner)
    }

    fn describe(dirs: &Dirs, start: Start) -> Result<(Self, Run)> {
        let mut redactor = Redactor::seeking(start.secrets);
        let command = match start.command {
            Command::Argv(argv) => redactor.argv(argv),
            Command::Text(text) => redactor.command(text),
        };
        if let Some(verdict) = start.verdict.filter(|_| redactor.found_any()) {
            // It is a hash over the secrets, against which weak ones could be guessed.
            redactor.remember(&verdict.scan_id);
        }
        let manner = Manner { durable: start.required, rotate: false };
        let time = Timestamp::now();
        let random = || RandomState::new().hash_one(time);
        let id = format!("{:016x}{:016x}", random(), random());
        let entry = Self { log: Log::new(dirs)?, id: id.clone(), manner, redactor };
        let text = |text: &str| entry.text(text);
        let grants = start.grants.into_iter().flatten();
        let run = Run {
            id,
            time,
            task: start.task.map(|task| cut(crate::secrets::redact(task).into(), TEXT_LIMIT)),
            kind: start.kind,
            sha256: hash_text(&sha256(command.as_bytes())),
            command: cut(command, COMMAND_LIMIT),
            cwd: cut(start.cwd.to_string_lossy().into(), COMMAND_LIMIT),
            user: host::user_name(),
            host: host::host_name(),
            target: start.target.map(text),
            profile: start.profile.map(|name| cut(name.into(), TEXT_LIMIT)),
            backend: start.backend.map(String::from),
            repository: start.workspace.and_then(|tree| entry.repository(tree)),
            grants: grants.map(|(kind, list)| (kind.clone(), entry.list(list))).collect(),
            tier: start.verdict.map(|verdict| verdict.tier),
            findings: start.verdict.map(|verdict| entry.findings(verdict)).unwrap_or_default(),
            approved_by: start.approved_by,
            outcome: Outcome::Unfinished,
            exit_code: None,
            duration_ms: None,
            blocked: false,
            reason: None,
            activity: Activity::default(),
            left: Left::default(),
            updates: None,
            peak_memory: None,
            cpu_ms: None,
            counts: Counts::default(),
        };
        Ok((entry, run))
    }

    /// The gravest findings, so that a crowd of small ones cannot push one out.
    fn findings(&self, verdict: &Verdict) -> Vec<LoggedFinding> {
        let mut findings: Vec<_> = verdict.findings.iter().collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.tier));
        (findings.into_iter().take(FINDINGS_LIMIT))
            .map(|finding| LoggedFinding {
                rule: finding.rule.clone(),
                tier: finding.tier,
                message: self.text(&finding.message),
                line: finding.line,
                column: finding.column,
            })
            .collect()
    }

    #[cfg(unix)]
    fn repository(&self, tree: &Path) -> Option<Repository> {
        let checkout = crate::git::checkout::Checkout::at(tree)?;
        Some(Repository {
            path: cut(tree.to_string_lossy().into(), TEXT_LIMIT),
            origin: checkout.origin.map(|url| self.text(&url)),
            branch: checkout.branch.map(|name| self.text(&name)),
            commit: checkout.commit,
        })
    }

    #[cfg(not(unix))]
    fn repository(&self, _: &Path) -> Option<Repository> {
        None
    }

    /// As many of `items` as fit, and then how many did not.
    fn list(&self, items: &[String]) -> Vec<String> {
        let mut list = Vec::new();
        let mut bytes = 0;
        for item in items {
            if bytes > LIST_LIMIT {
                list.push(format!("… ({} more)", items.len() - list.len()));
                break;
            }
            bytes += item.len().min(TEXT_LIMIT) + 1;
            list.push(self.text(item));
        }
        list
    }

    fn text(&self, text: &str) -> String {
        cut(self.redactor.message(&self.redactor.without_sought(text)), TEXT_LIMIT)
    }
}

pub fn refusal(dirs: &Dirs, start: Start, reason: &str) -> Result<()> {
    let (entry, run) = Entry::describe(dirs, start)?;
    let run = Run {
        outcome: Outcome::Refused,
        exit_code: Some(REFUSED),
        duration_ms: Some(0),
        blocked: true,
        reason: Some(entry.text(reason)),
        ..run
    };
    entry.log.append(&Record { run: Some(run), ..Record::EMPTY }, entry.manner)
}

/// Applies `[audit] required` to the result of a write: a failure is a warning for `notify`, or
/// else the reason to refuse. Once there is nothing left to refuse, pass `false`.
pub fn tolerate<T>(
    written: Result<T>,
    required: bool,
    notify: impl FnOnce(String),
) -> Result<Option<T>> {
    const CURE: &str = "make room, or set XDG_STATE_HOME to a folder that you can write";
    match written {
        Ok(value) => Ok(Some(value)),
        Err(error) if required => Err(anyhow!("{error:#}\n[audit] requires a record; {CURE}")),
        Err(error) => {
            notify(format!("warning: {error:#}; {CURE}"));
            Ok(None)
        }
    }
}
