//! What Landlock's rules allow, for the calls that the monitor makes on a command's behalf.

use std::path::{Path, PathBuf};

use crate::sandbox::protocol::{Allowed, Right};

pub struct Grants {
    writable: Vec<PathBuf>,
    sockets: Vec<PathBuf>,
}

impl Grants {
    pub fn new(allowed: &[Allowed]) -> Self {
        let with = |right| {
            allowed.iter().filter(|one| one.right == right).map(Allowed::real_path).collect()
        };
        Self { writable: with(Right::Write), sockets: with(Right::Connect) }
    }

    /// `real` has no symlink in it.
    pub fn may_write(&self, real: &Path) -> bool {
        self.writable.iter().any(|place| real.starts_with(place))
    }

    /// `real` has no symlink in it.
    pub fn may_connect(&self, real: &Path) -> bool {
        self.sockets.iter().any(|place| real.starts_with(place))
    }
}
