//! Looks at the host, by what a failed look would cost.
//!
//! A look on the way to showing something may fail, and the plan is then narrower. A look on the
//! way to a protection gets a cover, or refuses the run.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Survey;
use crate::host::look::Permission;
use crate::host::resolve::{Resolved, Unresolved, resolve};
use crate::plan::view::Exception;
use crate::plan::{Cause, Content, Guard, Reason};
use crate::policy::PathSpec;

/// For a tool's settings, and the files that git keeps a path in.
pub const SMALL_FILE: u64 = 1 << 20;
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

impl Survey<'_> {
    /// Whether a sandboxed command may have made or changed `path`.
    pub(super) fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|place| path.starts_with(place))
    }

    /// For what is only to be shown: `path`, if it can be followed and something is there.
    pub(super) fn optional(&self, path: &Path) -> Option<Resolved> {
        resolve(self.host, path).ok().filter(|found| found.kind.is_some())
    }

    /// For what is only to be copied in: the text of a small file.
    pub(super) fn optional_text(&self, path: &Path) -> Option<String> {
        let bytes = self.host.read(path, SMALL_FILE).ok()??;
        Some(crate::host::decode_text(&bytes).unwrap_or(String::from_utf8_lossy(&bytes).into()))
    }

    pub(super) fn find(&mut self, path: &Path) -> Result<Found> {
        let failure = match resolve(self.host, path) {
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

    pub(super) fn could_be_unlocked(&self, path: &Path) -> Result<bool> {
        let entry = self.host.entry(path).with_context(|| cannot_read(path))?;
        Ok(self.is_writable(path) || entry.is_some_and(|entry| entry.is_own))
    }

    /// Something that is there, for a step that cannot go on without knowing.
    pub(super) fn existing(&mut self, path: &Path) -> Result<Option<Resolved>> {
        match self.find(path)? {
            Found::Path(found) => Ok(Some(found).filter(|found| found.kind.is_some())),
            Found::Locked(folder) => Err(Locked(folder.path).into()),
            Found::Nothing => Ok(None),
        }
    }

    /// The bytes of a file that says what to protect.
    pub(super) fn read(&mut self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        let Some(found) = self.existing(path)? else { return Ok(None) };
        match self.host.read(&found.path, limit) {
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

    /// The bytes of a file that the policy names.
    pub fn read_named(&self, spec: &PathSpec, limit: u64) -> Result<Vec<u8>> {
        let path = self.absolute(spec)?;
        let bytes = self.host.read(&path, limit).with_context(|| cannot_read(&path))?;
        bytes.with_context(|| format!("{}: there is no such file", cannot_read(&path)))
    }

    pub(super) fn may(&self, path: &Path, permission: Permission) -> Result<bool> {
        self.host.may(path, permission).with_context(|| cannot_read(path))
    }

    /// Keeps `path` read-only, or absent.
    pub(super) fn keep(&mut self, path: &Path, cause: Cause) -> Result<()> {
        let (Found::Path(found) | Found::Locked(found)) = self.find(path)? else { return Ok(()) };
        let exists = found.kind.is_some();
        let exception = self.exception(found, cause, true);
        if exists {
            // A cover must not give way to the grant of the folder that it stands for.
            let yields = exception.path == path || !self.writable.contains(&exception.path);
            self.rules.read_only.push(Exception { yields, ..exception });
        } else if self.is_writable(&exception.path) {
            self.guard(exception.path, Content::Absent, &exception.cause);
        }
        Ok(())
    }

    pub(super) fn hide(&mut self, path: &Path, cause: Cause, yields: bool) -> Result<()> {
        if let Found::Path(found) | Found::Locked(found) = self.find(path)?
            && found.kind.is_some()
        {
            let exception = self.exception(found, cause, yields);
            self.rules.hidden.push(exception);
        }
        Ok(())
    }

    /// The exception for what is at the end of `found`. Each symlink on the way is guarded.
    pub(super) fn exception(&mut self, found: Resolved, cause: Cause, yields: bool) -> Exception {
        let folder = found.is_folder();
        self.guard_links(found.links, &cause);
        Exception { path: found.path, folder, cause, yields }
    }

    fn guard_links(&mut self, links: Vec<(PathBuf, PathBuf)>, cause: &Cause) {
        for (link, target) in links {
            if self.is_writable(&link) {
                self.rules.pinned.push(link.clone());
                self.guard(link, Content::Link(target), cause);
            }
        }
    }

    pub(super) fn guard(&mut self, path: PathBuf, expected: Content, cause: &Cause) {
        self.guards.push(Guard { path, expected, cause: cause.clone(), only_tells: false });
    }
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

impl fmt::Display for Locked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: permission denied", cannot_read(&self.0))
    }
}

impl std::error::Error for Locked {}
