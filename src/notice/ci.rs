//! What there is to tell about a step of a CI job.

use std::path::PathBuf;

pub enum Ci {
    /// A step has written to this file of the runner's, which stays in the sandbox.
    Carried(&'static str),
    StateDropped,
    /// A step has its own sandbox, because it is given these secrets.
    Fresh(Vec<String>),
    OtherWalls,
    /// Under landlock, git dies on a file that its config includes and that it may not read.
    GitCannotStart,
    WritableOnPath(PathBuf),
    /// A step names this entry of the real `RUNNER_TEMP`.
    Unseen(PathBuf),
    /// The path starts at the private `RUNNER_TEMP`.
    NotCopied {
        path: PathBuf,
        why: NotCopied,
    },
    MoreNotCopied(usize),
    /// A step outside has changed this path in the real `RUNNER_TEMP`.
    ChangedOutside(PathBuf),
    /// A value from `GITHUB_ENV` replaces the runner's, which may be from the step's own `env:`.
    Outranks(String),
}

pub enum NotCopied {
    Reserved,
    Taken,
    NoRegularFile,
    Failed(String),
}
