//! Following a path on the host, with a record of each symlink on the way.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{fmt, io};

use super::look::{FileKind, Host};

/// The kernel's own limit.
pub const MAX_LINKS: usize = 40;

#[derive(Clone, Debug)]
pub struct Resolved {
    /// Absolute, with no symlink in it.
    pub path: PathBuf,
    /// `None` if nothing is there.
    pub kind: Option<FileKind>,
    /// Where each symlink lies, and what it holds.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// A path that could not be followed to its end.
#[derive(Debug)]
pub struct Unresolved {
    /// The folder in which the look failed, with the symlinks that led there.
    pub reached: Resolved,
    pub error: io::Error,
}

impl Resolved {
    pub fn is_folder(&self) -> bool {
        self.kind == Some(FileKind::Folder)
    }
}

/// `path` is absolute. Its missing end is kept as written.
pub fn resolve(host: &dyn Host, path: &Path) -> Result<Resolved, Unresolved> {
    let mut found = Resolved { path: "/".into(), kind: None, links: Vec::new() };
    match follow(host, path, &mut found) {
        Ok(()) => Ok(found),
        Err(error) => {
            found.path.pop();
            Err(Unresolved { reached: Resolved { kind: Some(FileKind::Folder), ..found }, error })
        }
    }
}

fn follow(host: &dyn Host, path: &Path, found: &mut Resolved) -> io::Result<()> {
    let mut pending = steps(path);
    while let Some(step) = pending.pop() {
        if step == ".." {
            found.path.pop();
            continue;
        }
        found.path.push(step);
        if host.entry(&found.path)?.is_some_and(|entry| entry.kind == FileKind::Link) {
            if found.links.len() == MAX_LINKS {
                return Err(rustix::io::Errno::LOOP.into());
            }
            let target = host.link(&found.path)?;
            pending.extend(steps(&target));
            let next = found.path.parent().filter(|_| target.is_relative()).unwrap_or("/".as_ref());
            let next = next.to_owned();
            found.links.push((std::mem::replace(&mut found.path, next), target));
        }
    }
    found.kind = host.entry(&found.path)?.map(|entry| entry.kind);
    Ok(())
}

/// The names in `path`, last first.
pub fn steps(path: &Path) -> Vec<OsString> {
    let is_step = |part: &Component| matches!(part, Component::Normal(_) | Component::ParentDir);
    path.components().rev().filter(is_step).map(|part| part.as_os_str().into()).collect()
}

impl fmt::Display for Unresolved {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot look in {}: {}", self.reached.path.display(), self.error)
    }
}

impl std::error::Error for Unresolved {}
