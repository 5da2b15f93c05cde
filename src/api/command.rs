//! What to check or run.

use std::ffi::OsString;
use std::fmt;

use crate::scan::Subject;
use crate::service::run::DEFAULT_CAPTURE;
use crate::verdict::{Approval, Ask, Verdict};

/// A command for [`Sandbox::check`](super::Sandbox::check) or [`Sandbox::run`](super::Sandbox::run).
///
/// Unless told otherwise it gets an empty stdin and no terminal, its output is captured, and it is
/// refused if its verdict is to ask.
#[must_use]
pub struct Command {
    pub(crate) subject: Subject,
    pub(crate) task: Option<String>,
    pub(crate) approval: Approval,
    pub(crate) stdin: Vec<u8>,
    /// `None` leaves it this process's streams.
    pub(crate) capture: Option<usize>,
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

    fn of(subject: Subject) -> Self {
        let (task, approval, stdin) = Default::default();
        Self { subject, task, approval, stdin, capture: Some(DEFAULT_CAPTURE) }
    }

    /// A label for the audit log.
    pub fn task(mut self, label: impl Into<String>) -> Self {
        self.task = Some(label.into());
        self
    }

    /// What the command reads on stdin.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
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
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Command").field("subject", &self.subject).finish_non_exhaustive()
    }
}
