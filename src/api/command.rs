//! What to check or run.

use std::ffi::OsString;
use std::fmt;
use std::io::{Cursor, Read};

use super::cancel::Cancel;
use crate::scan::Subject;
use crate::service::run::{DEFAULT_CAPTURE, Staging};
use crate::verdict::{Approval, Ask, Verdict};

/// A command for [`Sandbox::check`](crate::Sandbox::check) or [`Sandbox::run`](crate::Sandbox::run).
///
/// Unless told otherwise it gets an empty stdin and no terminal, its output is captured, and it is
/// refused if its verdict is to ask.
#[must_use]
pub struct Command {
    pub(super) subject: Subject,
    pub(super) task: Option<String>,
    pub(super) approval: Approval,
    pub(super) stdin: Stdin,
    /// `None` leaves it this process's streams.
    pub(super) capture: Option<usize>,
    pub(super) staging: Staging,
    pub(super) explain: bool,
    pub(super) keep_fds: Vec<i32>,
    pub(super) cancel: Option<Cancel>,
    pub(super) on_notice: Box<dyn Fn(&str) + Send + Sync>,
}

pub(super) enum Stdin {
    Empty,
    Stream(Box<dyn Read + Send + Sync>),
    /// This process's own, with its terminal and its signals.
    Foreground,
}

impl Command {
    /// A program and its arguments. No shell reads them.
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::of(Subject::Argv(argv.into_iter().map(Into::into).collect()))
    }

    /// Shell text, for bash.
    pub fn shell(text: impl Into<OsString>) -> Self {
        Self::of(Subject::Shell(text.into()))
    }

    pub(crate) fn of(subject: Subject) -> Self {
        let (task, approval, staging, explain, keep_fds, cancel) = Default::default();
        let (stdin, capture, on_notice) =
            (Stdin::Empty, Some(DEFAULT_CAPTURE), Box::new(|_: &str| {}));
        Self {
            subject,
            task,
            approval,
            stdin,
            capture,
            staging,
            explain,
            keep_fds,
            cancel,
            on_notice,
        }
    }

    /// A label for the audit log.
    pub fn task(mut self, label: impl Into<String>) -> Self {
        self.task = Some(label.into());
        self
    }

    /// What the command reads on stdin.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin_from(Cursor::new(bytes.into()))
    }

    /// Streams `source` to the command's stdin, from a thread of its own that may read ahead.
    /// If a read fails, the run is ended and reported as an error.
    pub fn stdin_from(mut self, source: impl Read + Send + Sync + 'static) -> Self {
        self.stdin = Stdin::Stream(Box::new(source));
        self
    }

    /// Captures at most this many bytes of each stream, in place of 1 MiB.
    pub fn max_output(mut self, bytes: usize) -> Self {
        self.capture = Some(bytes);
        self
    }

    /// Lets the command write to this process's stdout and stderr, and captures nothing.
    pub fn inherit_output(mut self) -> Self {
        self.capture = None;
        self
    }

    /// Called if the verdict is to ask; `true` runs the command, in the same sandbox.
    /// It is never called for a command that is blocked.
    pub fn on_ask(mut self, approve: impl Fn(&Verdict) -> bool + Send + Sync + 'static) -> Self {
        self.approval.ask = Ask::Callback(Box::new(approve));
        self
    }

    /// Approves the findings that have this [`Verdict::scan_id`], as `--approve` does.
    pub fn approve(mut self, scan_id: impl Into<String>) -> Self {
        self.approval.ids.push(scan_id.into());
        self
    }

    /// Holds the workspace's changes for review, as `--stage` does. The report's `staged` names them.
    pub fn stage(mut self) -> Self {
        self.staging = Staging::Hold;
        self
    }

    /// Lists what the sandbox denied in the report's `denials`, as `--explain` does.
    pub fn explain(mut self) -> Self {
        self.explain = true;
        self
    }

    /// Ends the run when `cancel` is thrown.
    pub fn cancel_on(mut self, cancel: &Cancel) -> Self {
        self.cancel = Some(cancel.clone());
        self
    }

    /// Called with each of the report's `notices` as it arises, some before the command starts.
    pub fn on_notice(mut self, notify: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_notice = Box::new(notify);
        self
    }
}

/// These act on the whole process or its terminal, so only the `sbx` program has them.
impl Command {
    /// This process stands in for the command, which gets its stdin, terminal and signals.
    pub(crate) fn in_foreground(mut self, keep_fds: Vec<i32>) -> Self {
        (self.stdin, self.keep_fds) = (Stdin::Foreground, keep_fds);
        self
    }

    /// Asks on the terminal, unless `--yes` has answered already.
    pub(crate) fn ask_on_terminal(mut self, yes: bool) -> Self {
        (self.approval.ask, self.approval.yes) = (Ask::Terminal, yes);
        self
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Command").field("subject", &self.subject).finish_non_exhaustive()
    }
}
