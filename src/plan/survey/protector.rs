//! The looks that are made on the way to a protection, and the protections themselves.
//!
//! Such a look never fails in silence: it gets a cover, or refuses the run.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::additions::Additions;
use super::inputs::{Inputs, cannot_read};
use crate::host::look::{FileKind, Permission};
use crate::host::resolve::{Resolved, Unresolved, resolve};
use crate::plan::view::Exception;
use crate::plan::{Cause, Content, Guard, Reason};

const LINK_LOOP: Cause = Cause::own(Reason::OwnFiles, "it leads to a protected path");

/// What is known of a path that is to be protected.
pub enum Found {
    /// Its end, where there may be nothing.
    Path(Resolved),
    /// A folder on the way to it that cannot be entered now, but that a command could unlock.
    Locked(Resolved),
    /// Out of every command's reach.
    Nothing,
}

/// A file that says what to protect cannot be read now, but could be later.
#[derive(Debug)]
pub struct Locked(pub PathBuf);

/// Collects one step's protections. Even a look may add some, for the symlinks on its way.
pub struct Protector<'a> {
    pub inputs: &'a Inputs<'a>,
    pub added: Additions,
}

impl<'a> Protector<'a> {
    pub fn new(inputs: &'a Inputs<'a>) -> Self {
        Self { inputs, added: Additions::default() }
    }

    pub fn find(&mut self, path: &Path) -> Result<Found> {
        let failure = match resolve(self.inputs.host, path) {
            Ok(found) => return Ok(Found::Path(found)),
            Err(failure) => failure,
        };
        match failure.error.raw_os_error().map(rustix::io::Errno::from_raw_os_error) {
            // It leads nowhere for as long as its links stay as they are.
            Some(rustix::io::Errno::LOOP) => {
                self.guard_links(failure.reached.links, &LINK_LOOP);
                Ok(Found::Nothing)
            }
            // Past the longest path that a call takes, a command can still go step by step.
            Some(rustix::io::Errno::NAMETOOLONG) => Ok(Found::Locked(failure.reached)),
            _ if self.is_locked(&failure)? => Ok(Found::Locked(failure.reached)),
            _ => Ok(Found::Nothing),
        }
    }

    /// Whether a command could get past what stopped us. An error if that was no permission.
    fn is_locked(&self, Unresolved { reached, error }: &Unresolved) -> Result<bool> {
        let failed = || format!("cannot look in {}: {error}", reached.path.display());
        anyhow::ensure!(error.kind() == ErrorKind::PermissionDenied, failed());
        self.could_be_unlocked(&reached.path)
    }

    fn could_be_unlocked(&self, path: &Path) -> Result<bool> {
        let entry = self.inputs.host.entry(path).with_context(|| cannot_read(path))?;
        Ok(self.inputs.is_writable(path) || entry.is_some_and(|entry| entry.is_own))
    }

    /// Something that is there, for a step that cannot go on without knowing.
    pub fn existing(&mut self, path: &Path) -> Result<Option<Resolved>> {
        match self.find(path)? {
            Found::Path(found) => Ok(Some(found).filter(|found| found.kind.is_some())),
            Found::Locked(folder) => Err(Locked(folder.path).into()),
            Found::Nothing => Ok(None),
        }
    }

    /// The bytes of a file that says what to protect.
    pub fn read(&mut self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        let Some(found) = self.existing(path)? else { return Ok(None) };
        match self.inputs.host.read(&found.path, limit) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                if self.could_be_unlocked(&found.path)? {
                    Err(Locked(found.path).into())
                } else {
                    Ok(None)
                }
            }
            other => other.with_context(|| cannot_read(path)),
        }
    }

    pub fn names_in(&self, folder: &Path) -> Result<Vec<(PathBuf, FileKind)>> {
        match self.inputs.host.list(folder) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Err(Locked(folder.into()).into())
            }
            names => {
                let names = names.with_context(|| cannot_read(folder))?;
                Ok(names.into_iter().map(|(name, kind)| (folder.join(name), kind)).collect())
            }
        }
    }

    pub fn may(&self, path: &Path, permission: Permission) -> Result<bool> {
        self.inputs.host.may(path, permission).with_context(|| cannot_read(path))
    }

    /// Keeps `path` read-only, or absent.
    pub fn keep(&mut self, path: &Path, cause: Cause) -> Result<()> {
        let (Found::Path(found) | Found::Locked(found)) = self.find(path)? else { return Ok(()) };
        let exists = found.kind.is_some();
        let exception = self.exception(found, cause, true);
        if exists {
            // A cover must not give way to the grant of the folder that it stands for.
            let yields = exception.path == path || !self.inputs.writable.contains(&exception.path);
            self.added.rules.read_only.push(Exception { yields, ..exception });
        } else if self.inputs.is_writable(&exception.path) {
            self.guard(exception.path, Content::Absent, &exception.cause);
        }
        Ok(())
    }

    pub fn hide(&mut self, path: &Path, cause: Cause, yields: bool) -> Result<()> {
        if let Found::Path(found) | Found::Locked(found) = self.find(path)?
            && found.kind.is_some()
        {
            let exception = self.exception(found, cause, yields);
            self.added.rules.hidden.push(exception);
        }
        Ok(())
    }

    /// The exception for what is at the end of `found`. Each symlink on the way is guarded.
    pub fn exception(&mut self, found: Resolved, cause: Cause, yields: bool) -> Exception {
        let folder = found.is_folder();
        self.guard_links(found.links, &cause);
        Exception { path: found.path, folder, cause, yields }
    }

    pub fn guard_links(&mut self, links: Vec<(PathBuf, PathBuf)>, cause: &Cause) {
        for (link, target) in links {
            if self.inputs.is_writable(&link) {
                self.added.rules.pinned.push(link.clone());
                self.guard(link, Content::Link(target), cause);
            }
        }
    }

    pub fn guard(&mut self, path: PathBuf, expected: Content, cause: &Cause) {
        self.added.guards.push(Guard { path, expected, cause: cause.clone(), only_tells: false });
    }
}

impl fmt::Display for Locked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: permission denied", cannot_read(&self.0))
    }
}

impl std::error::Error for Locked {}
