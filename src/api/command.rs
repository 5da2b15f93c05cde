//! What to check or run.

use std::ffi::OsString;
use std::fmt;
use std::io::{Cursor, Read};
use std::path::Path;

use super::cancel::Cancel;
use super::output::{OnOutput, Stream};
use crate::policy::{SHELL_FILES, SHELL_HISTORY};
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
    pub(super) on_output: Option<Box<OnOutput>>,
    pub(super) is_interactive_shell: bool,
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

    /// The shell at this path, in the foreground, as `sbx shell` starts it. Its prompt is marked,
    /// and its history lasts for the workspace.
    pub fn interactive_shell(shell: impl AsRef<Path>) -> Self {
        let shell = shell.as_ref();
        let mut variables = Vec::new();
        let mut options = Vec::new();
        match shell.file_name().and_then(|name| name.to_str()) {
            Some("bash") => options.extend(["--rcfile".into(), format!("{SHELL_FILES}/bashrc")]),
            Some("zsh") => variables.push(format!("ZDOTDIR={SHELL_FILES}")),
            Some("fish") => {
                variables.push(format!("XDG_DATA_HOME={SHELL_HISTORY}"));
                options.extend(["-C".into(), format!("source {SHELL_FILES}/config.fish")]);
            }
            _ => variables.extend(["PS1=(sbx) $ ".into(), format!("HISTFILE={SHELL_HISTORY}/sh")]),
        }
        let mut argv = vec![OsString::from("/usr/bin/env")];
        argv.extend(variables.into_iter().map(OsString::from));
        argv.push(shell.into());
        argv.extend(options.into_iter().map(OsString::from));
        Self { is_interactive_shell: true, ..Self::new(argv) }.in_foreground().inherit_output()
    }

    fn of(subject: Subject) -> Self {
        Self {
            subject,
            task: None,
            approval: Approval::default(),
            stdin: Stdin::Empty,
            capture: Some(DEFAULT_CAPTURE),
            on_output: None,
            is_interactive_shell: false,
            staging: Staging::Off,
            explain: false,
            keep_fds: Vec::new(),
            cancel: None,
            on_notice: Box::new(|_| {}),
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

    /// Called with each piece of output as it comes, from a thread for each stream. A piece may end
    /// in the middle of a character. The report still has what is captured.
    pub fn on_output(mut self, take: impl Fn(Stream, &[u8]) + Send + Sync + 'static) -> Self {
        self.on_output = Some(Box::new(take));
        self
    }

    /// Keeps this descriptor open in the command. It must not be marked close-on-exec.
    pub fn keep_fd(mut self, descriptor: i32) -> Self {
        self.keep_fds.push(descriptor);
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

    /// Makes this process stand in for the command, which gets its stdin, terminal and signals.
    ///
    /// It is for a program that has no other thread and ends with the command, as `sbx run` does:
    /// signals other than `SIGINT`, `SIGTERM` and `SIGHUP` stay blocked afterwards. A [`Cancel`]
    /// does not end such a run.
    pub fn in_foreground(mut self) -> Self {
        self.stdin = Stdin::Foreground;
        self
    }

    /// If the verdict is to ask, shows the findings and asks on this process's terminal.
    pub fn ask_on_terminal(mut self) -> Self {
        self.approval.ask = Ask::Terminal;
        self
    }

    /// Approves any finding that asks, as `--yes` does.
    pub fn approve_all(mut self) -> Self {
        self.approval.yes = true;
        self
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Command").field("subject", &self.subject).finish_non_exhaustive()
    }
}
