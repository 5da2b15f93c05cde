//! Protection that no mount can give: a symlink that must stay, or a file that must not appear.
//! These are compared after the run, and put back.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
enum State {
    Absent,
    Link(PathBuf),
    File(Vec<u8>),
    Other,
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub path: PathBuf,
    before: State,
}

impl State {
    fn at(path: &Path) -> Self {
        match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Self::Other,
            Err(_) => Self::Absent,
            Ok(found) if found.is_symlink() => path.read_link().map_or(Self::Other, Self::Link),
            Ok(found) if found.is_file() => {
                crate::host::read_bytes(path, 1 << 20).map_or(Self::Other, Self::File)
            }
            Ok(_) => Self::Other,
        }
    }
}

impl Guard {
    pub fn absent(path: PathBuf) -> Self {
        Self { path, before: State::Absent }
    }

    pub fn link(path: PathBuf, target: PathBuf) -> Self {
        Self { path, before: State::Link(target) }
    }

    /// Guards whatever is at `path` now.
    pub fn file(path: PathBuf) -> Option<Self> {
        let before = State::at(&path);
        (before != State::Other).then_some(Self { path, before })
    }

    /// Undoes a change, and says so. What took the path's place is moved aside, not deleted.
    pub fn restore(&self) -> Option<String> {
        let (now, parent) = (State::at(&self.path), self.path.parent()?);
        if now == self.before || !parent.try_exists().unwrap_or(true) {
            return None;
        }
        let path = self.path.display();
        Some(match self.put_back(parent, now != State::Absent) {
            Ok(None) => {
                format!("{path} is protected and was removed during the run; it has been put back")
            }
            Ok(Some(aside)) => {
                format!(
                    "{path} is protected; what was put there during the run is now {}",
                    aside.display()
                )
            }
            Err(error) => {
                format!("{path} is protected and changed during the run; look at it now: {error}")
            }
        })
    }

    fn put_back(&self, parent: &Path, is_taken: bool) -> io::Result<Option<PathBuf>> {
        if parent.canonicalize()? != parent {
            return Err(io::Error::other("a symlink now leads to it"));
        }
        let aside = is_taken
            .then(|| self.path.with_added_extension(format!("refused-{}", std::process::id())));
        if let Some(aside) = &aside {
            std::fs::rename(&self.path, aside)?;
        }
        match &self.before {
            State::Link(target) => std::os::unix::fs::symlink(target, &self.path)?,
            State::File(bytes) => {
                io::Write::write_all(&mut std::fs::File::create_new(&self.path)?, bytes)?
            }
            State::Absent | State::Other => {}
        }
        Ok(aside)
    }
}
