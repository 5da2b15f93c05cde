//! The caller's side of a command: its streams, its signals, and what sbx says to it.

use std::cell::RefCell;
use std::os::fd::AsFd;

use anyhow::{Context, Result};

use super::{Control, Input, Output, Report, Wiring};
use crate::host::Dirs;
use crate::notice::Notice;
use crate::report::notices;
use crate::sandbox::supervisor::{Interrupts, Speaker, Streams};

/// Passes each line on as it arises, and remembers it for the report.
pub struct Messages<'a> {
    dirs: &'a Dirs,
    notify: &'a dyn Fn(&str),
    lines: RefCell<Vec<String>>,
    /// While a command runs: those that wait for a gap in its output.
    held: RefCell<Option<Vec<String>>>,
}

impl<'a> Messages<'a> {
    pub fn new(dirs: &'a Dirs, notify: &'a dyn Fn(&str)) -> Self {
        Self { dirs, notify, lines: RefCell::default(), held: RefCell::default() }
    }

    pub fn tell(&self, notice: Notice) {
        self.pass_on(notices::line(&notice, self.dirs));
    }

    /// For a notice that a keeper has put into words.
    pub fn pass_on(&self, line: String) {
        match &mut *self.held.borrow_mut() {
            Some(held) => held.push(line.clone()),
            None => (self.notify)(&line),
        }
        self.lines.borrow_mut().push(line);
    }

    /// Takes a notice back, if it is still waiting for its moment.
    pub fn withdraw(&self, notice: Notice) {
        let line = notices::line(&notice, self.dirs);
        if let Some(held) = &mut *self.held.borrow_mut() {
            held.retain(|other| *other != line);
        }
    }

    pub fn into_lines(self) -> Vec<String> {
        self.lines.into_inner()
    }
}

impl Speaker for Messages<'_> {
    fn hold(&self, holds: bool) {
        self.held.replace(holds.then(Vec::new));
    }

    fn add(&self, line: String) {
        self.pass_on(line);
    }

    fn has_lines(&self) -> bool {
        self.held.borrow().as_ref().is_some_and(|held| !held.is_empty())
    }

    fn speak(&self) {
        let held = self.held.borrow_mut().as_mut().map(std::mem::take);
        for line in held.unwrap_or_default() {
            (self.notify)(&line);
        }
    }
}

/// Whether sbx's lines come out among the command's.
pub fn shares_stderr(wiring: &Wiring) -> bool {
    matches!(wiring.output, Output::Inherit) && crate::output::terminal::may_print()
}

/// With [`Control::Signals`], this process's signals are blocked from here on.
pub fn wire(wiring: Wiring) -> Result<(Streams, Interrupts)> {
    let stdin = match wiring.input {
        Input::Inherit => None,
        Input::Pipe(pipe) => Some(pipe.into()),
    };
    let streams = match wiring.output {
        Output::Inherit => {
            let stderr = std::io::stderr().as_fd().try_clone_to_owned();
            stderr.and_then(|stderr| Streams::given(stdin, None, stderr))
        }
        Output::Capture(limit) => Streams::captured(stdin, limit),
        Output::Pipes { stdout, stderr } => {
            Streams::given(stdin, Some(stdout.into()), stderr.into())
        }
    };
    let interrupts = match wiring.control {
        Control::Signals => Interrupts::of_process(),
        Control::Pipe(pipe) => Interrupts::from_pipe(pipe),
    };
    Ok((streams.context("cannot set the streams up")?, interrupts.context("cannot take signals")?))
}

pub fn add_captured(report: &mut Report, streams: Streams) {
    if let Some((stdout, stderr)) = streams.into_captured() {
        report.add_streams(&stdout, &stderr);
    }
}
