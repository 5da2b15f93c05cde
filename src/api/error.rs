//! What a call that fails returns.

use std::fmt;
use std::path::Path;

use crate::changes::Fault;
use crate::host::Place;
use crate::output::message;

/// Why a call failed. It reads as a whole sentence, which names the cure if there is one.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The causes of an [`Error`] that a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value, such as a name, a host or a limit, is malformed or out of range.
    Setting,
    /// The folder is missing, is no folder, or lies outside the workspace.
    Folder,
    /// The profile is missing, invalid or not trusted, or does not go with an override.
    Profile,
    /// No verdict could be reached, as when a file cannot be read.
    Check,
    /// There is no such stage, checkpoint or home.
    NotFound,
    /// An edit is in the way of an `apply` or an `undo`.
    Conflict,
    /// A stage cannot be read, or its files are not as its run left them.
    Damaged,
    /// Another process is using the stage.
    InUse,
    /// The reader of what was being written has left.
    BrokenPipe,
    /// Anything else, such as a full disk. A later release may give some of these a kind.
    Other,
}

impl Error {
    /// The kind of its cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl ErrorKind {
    pub(super) fn because(self, cause: impl fmt::Display) -> Error {
        Error { kind: self, message: message::lines(&format!("{cause:#}")) }
    }
}

/// Takes the kind from the error itself.
pub(super) fn classify(error: anyhow::Error) -> Error {
    // Only a bare error is the caller's writer's: those of files and sockets carry context.
    let is_closed = |cause: &std::io::Error| {
        cause.kind() == std::io::ErrorKind::BrokenPipe && error.chain().count() == 1
    };
    let kind = match error.downcast_ref() {
        Some(Fault::NotFound(_)) => ErrorKind::NotFound,
        Some(Fault::Damaged(_)) => ErrorKind::Damaged,
        Some(Fault::InUse(_)) => ErrorKind::InUse,
        None if error.downcast_ref().is_some_and(is_closed) => ErrorKind::BrokenPipe,
        None => ErrorKind::Other,
    };
    kind.because(error)
}

/// The working folder, `.`, is found even where the folders above it cannot be searched.
pub(super) fn place_of(folder: &Path) -> Result<Place, Error> {
    let folder = Some(folder).filter(|folder| *folder != Path::new("."));
    Place::find(folder).map_err(|error| ErrorKind::Folder.because(error))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
