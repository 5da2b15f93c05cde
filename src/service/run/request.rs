//! What to run, and how its streams and signals are wired.

use std::io::{PipeReader, PipeWriter};

use serde::{Deserialize, Serialize};

use crate::scan::Subject;
use crate::verdict::Approval;

/// How much of each stream is captured, unless the caller says otherwise.
pub const DEFAULT_CAPTURE: usize = 1 << 20;

pub struct Request<'a> {
    /// `Subject::Argv` or `Subject::Shell`.
    pub subject: Subject,
    pub task: Option<String>,
    pub approval: &'a Approval,
    pub keep_fds: Vec<i32>,
    pub staging: Staging,
    pub explain: bool,
    pub wiring: Wiring,
    /// Gets each line that belongs before the command's output, such as a fallback's.
    pub notify: &'a dyn Fn(&str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Staging {
    #[default]
    Off,
    /// Hold the workspace's changes for review.
    Hold,
    /// Throw them away.
    Discard,
}

pub struct Wiring {
    pub input: Input,
    pub output: Output,
    pub control: Control,
    /// The command gets no terminal and no signal of this process's group.
    pub detached: bool,
}

pub enum Input {
    Inherit,
    Pipe(PipeReader),
}

pub enum Output {
    Inherit,
    /// Keep at most this many bytes of each stream.
    Capture(usize),
    Pipes {
        stdout: PipeWriter,
        stderr: PipeWriter,
    },
}

pub enum Control {
    /// This process stands in for the command: its signals go to the command, and stay blocked.
    Signals,
    /// Each byte is a signal's number for the command. A zero ends the run as a timeout would.
    Pipe(PipeReader),
}
