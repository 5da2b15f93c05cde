//! How a run went. This is the object that `run --json` prints.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::audit::Outcome;
use crate::changes::{RunsLater, Summary};
use crate::notice::Notice;
use crate::output::captured::Captured;
use crate::output::message;
use crate::report::denied::{self, Denied};
#[cfg(target_os = "linux")]
use crate::sandbox::{
    Ending, Exceeded, Status,
    backend::{Fault, FaultKind},
};
use crate::verdict::Verdict;

pub const TIMED_OUT: u8 = 124;
pub const FAILED: u8 = 125;
pub const REFUSED: u8 = 126;
pub const NOT_FOUND: u8 = 127;

/// How a run went. It serializes as `sbx run --json` prints it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// It exited with status 0.
    pub success: bool,
    /// The status that `sbx run` exits with. For a signal, 128 and its number.
    pub exit_code: u8,
    /// The signal that ended the command.
    pub signal: Option<i32>,
    /// What was captured, with bytes that are not UTF-8 replaced.
    pub stdout: String,
    /// Likewise.
    pub stderr: String,
    /// A stream was longer than its cap, and only its start is in the field above.
    pub truncated: bool,
    /// If stdout was longer than its cap: the end of the rest, up to the cap.
    pub stdout_end: Option<String>,
    /// Likewise.
    pub stderr_end: Option<String>,
    /// The JSON value that the command printed last.
    pub output: Option<Value>,
    /// From its start to its end, in milliseconds.
    pub duration_ms: u64,
    /// What ran it: `bwrap`, `landlock` or `direct`.
    pub backend: Option<String>,
    /// Missing only if it failed before the scan.
    pub verdict: Option<Verdict>,
    /// Why it was refused or failed to start.
    pub error: Option<String>,
    /// The key of `[limits]` that ended it.
    pub limit: Option<String>,
    /// What the sandbox denied, and what would allow it.
    pub hints: Vec<String>,
    /// Under `--explain`, all that it denied and that mattered.
    pub denials: Option<Vec<Denied>>,
    /// Other things that sbx had to say, such as that it fell back to a weaker backend.
    pub notices: Vec<String>,
    /// What a staged run changed, as JSON. [`staged()`](Self::staged()) gives it a type.
    pub staged: Option<Value>,
    /// Changed files that will run outside the sandbox, such as `.envrc`.
    pub runs_later: Vec<RunsLater>,
    /// What was kept of its private folders, as JSON. [`leftovers()`](Self::leftovers()) gives it a type.
    pub leftovers: Option<Value>,
    /// The id of the checkpoint from before the command, if one was taken.
    pub checkpoint: Option<String>,
    /// The most memory that one of its processes held, in bytes.
    pub peak_memory: Option<u64>,
    /// The processor time of all its processes, in milliseconds.
    pub cpu_ms: Option<u64>,
    /// It was refused, and a backend that cannot stage might have taken it unstaged.
    #[serde(skip)]
    pub(crate) cannot_stage: bool,
}

/// What was kept of the files that a command left in its private folders.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Leftovers {
    /// For `sbx leftovers`.
    pub id: String,
    /// Where the command meant the files to go.
    pub paths: Vec<String>,
    /// How many files were kept.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
}

impl Report {
    /// What a staged run changed. `None` if it changed nothing, or was not staged.
    pub fn staged(&self) -> Option<Summary> {
        Summary::deserialize(self.staged.as_ref()?).ok()
    }

    /// What was kept of its private folders, if anything.
    pub fn leftovers(&self) -> Option<Leftovers> {
        Leftovers::deserialize(self.leftovers.as_ref()?).ok()
    }

    /// The report of a run that could not be started, with status 125.
    pub fn failed(error: impl std::fmt::Display) -> Self {
        Self {
            outcome: Outcome::Error,
            exit_code: FAILED,
            error: Some(message::lines(&format!("{error:#}"))),
            ..Self::default()
        }
    }

    /// For a run whose time was up before its command started.
    pub(crate) fn timed_out(hint: String) -> Self {
        let limit = Some("timeout".into());
        let outcome = Outcome::Timeout;
        Self { outcome, exit_code: TIMED_OUT, limit, hints: vec![hint], ..Self::default() }
    }

    pub(crate) fn refused(message: String) -> Self {
        Self {
            outcome: Outcome::Refused,
            exit_code: REFUSED,
            error: Some(message),
            ..Self::default()
        }
    }

    /// For a signal that came while no command was there to take it. A zero is a cancellation.
    pub(crate) fn signaled(signal: u8) -> Self {
        const SIGTERM: u8 = 15;
        let signal = if signal == 0 { SIGTERM } else { signal };
        Self {
            outcome: Outcome::Signaled,
            exit_code: signal.saturating_add(128),
            signal: Some(signal.into()),
            ..Self::default()
        }
    }

    /// What sbx says after the command's own output. Denials that were seen replace the guesses.
    pub fn lines(&self) -> Vec<String> {
        let has_denials = self.denials.as_ref().is_some_and(|denials| !denials.is_empty());
        let hints = self.hints.iter().filter(|_| self.limit.is_some() || !has_denials);
        let summary = self.denials.as_deref().map(denied::summary).unwrap_or_default();
        self.error.iter().chain(hints).cloned().chain(summary).collect()
    }

    /// A stage that was not saved makes the run a failure of sbx's.
    pub(crate) fn add_stage(&mut self, saved: anyhow::Result<Option<Summary>>) -> Option<Notice> {
        match saved {
            Ok(Some(summary)) => {
                self.staged = serde_json::to_value(&summary).ok();
                self.runs_later.clone_from(&summary.runs_later);
                Some(Notice::Staged(Some(summary)))
            }
            Ok(None) => Some(Notice::Staged(None)),
            Err(error) => {
                let ended = format!("the command ended with status {}", self.exit_code);
                self.error = Some(format!("{ended}, but its changes were not staged: {error:#}"));
                (self.outcome, self.exit_code) = (Outcome::Error, FAILED);
                (self.success, self.signal) = (false, None);
                None
            }
        }
    }

    pub(crate) fn add_streams(&mut self, stdout: &Captured, stderr: &Captured) {
        (self.stdout, self.stderr) = (stdout.text(), stderr.text());
        (self.stdout_end, self.stderr_end) = (stdout.end(), stderr.end());
        self.truncated = stdout.is_truncated() || stderr.is_truncated();
        self.output = stdout.last_json();
    }
}

#[cfg(target_os = "linux")]
impl Report {
    /// What follows from a command's end alone.
    pub(crate) fn of_ending(ending: &Ending, backend: crate::policy::Backend) -> Self {
        let mut report = match (ending.exceeded, ending.status) {
            (Some(Exceeded::Timeout), _) => {
                Self { outcome: Outcome::Timeout, exit_code: TIMED_OUT, ..Self::default() }
            }
            (Some(Exceeded::Memory | Exceeded::Processes), _) => {
                Self::signaled(libc::SIGKILL as u8)
            }
            (_, Status::Signaled(signal)) => Self::signaled(signal as u8),
            (_, Status::Exited(code)) => {
                Self { outcome: Outcome::Exited, exit_code: code as u8, ..Self::default() }
            }
            (_, Status::NotExecuted(errno)) => {
                let exit_code = if errno == libc::ENOENT { NOT_FOUND } else { REFUSED };
                Self { outcome: Outcome::Error, exit_code, ..Self::default() }
            }
        };
        report.success = report.exit_code == 0;
        report.backend = Some(backend.name().into());
        report.peak_memory = ending.usage.map(|(memory, _)| memory);
        report.cpu_ms = ending.usage.map(|(_, cpu)| cpu.as_millis() as u64);
        report
    }

    /// For a run that no backend took.
    pub(crate) fn of_faults(faults: &[Fault]) -> Self {
        let message = faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n");
        let is_refused = faults.iter().any(|fault| fault.kind == FaultKind::CannotEnforce);
        let report = if is_refused { Self::refused(message) } else { Self::failed(message) };
        let stage = Some(crate::verdict::matrix::Capability::Stage);
        Self { cannot_stage: faults.iter().any(|fault| fault.lacks == stage), ..report }
    }
}

impl From<anyhow::Error> for Box<Report> {
    fn from(error: anyhow::Error) -> Self {
        Report::failed(error).into()
    }
}
