//! Following a path on the host, with a record of each symlink on the way.

use std::ffi::OsString;
use std::fs::FileType;
use std::io;
use std::path::{Component, Path, PathBuf};

/// The kernel's own limit.
pub const MAX_LINKS: usize = 40;

#[derive(Clone, Debug)]
pub struct Resolved {
    /// Absolute, with no symlink in it.
    pub path: PathBuf,
    /// `None` if nothing is there.
    pub kind: Option<FileType>,
    /// Where each symlink lies, and what it holds.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Resolved {
    pub fn is_folder(&self) -> bool {
        self.kind.is_some_and(|kind| kind.is_dir())
    }
}

/// `path` is absolute. Its missing end is kept as written.
pub fn resolve(path: &Path) -> io::Result<Resolved> {
    let mut found = Resolved { path: "/".into(), kind: None, links: Vec::new() };
    let mut pending = steps(path);
    while let Some(step) = pending.pop() {
        found.kind = None;
        if step == ".." {
            found.path.pop();
            continue;
        }
        found.path.push(step);
        found.kind = kind_of(&found.path)?;
        if found.kind.is_some_and(|kind| kind.is_symlink()) {
            if found.links.len() == MAX_LINKS {
                return Err(rustix::io::Errno::LOOP.into());
            }
            let target = found.path.read_link()?;
            pending.extend(steps(&target));
            let next =
                if target.is_absolute() { "/".into() } else { found.path.with_file_name("") };
            let link = std::mem::replace(&mut found.path, next.components().collect());
            found.links.push((link, target));
            found.kind = None;
        }
    }
    if found.kind.is_none() {
        found.kind = kind_of(&found.path)?;
    }
    Ok(found)
}

/// The resolved path, if something is there.
pub fn existing(path: &Path) -> Option<Resolved> {
    resolve(path).ok().filter(|found| found.kind.is_some())
}

fn kind_of(path: &Path) -> io::Result<Option<FileType>> {
    match path.symlink_metadata() {
        Ok(metadata) => Ok(Some(metadata.file_type())),
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The names in `path`, last first.
pub fn steps(path: &Path) -> Vec<OsString> {
    let is_step = |part: &Component| matches!(part, Component::Normal(_) | Component::ParentDir);
    path.components().rev().filter(is_step).map(|part| part.as_os_str().into()).collect()
}

/// The text of a small regular file. A FIFO or a device left in its place cannot stall the run.
pub fn read_small(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|metadata| metadata.is_file())?;
    let bytes = crate::host::read_bytes(path, 1 << 20).ok()?;
    crate::host::decode_text(&bytes).ok().or_else(|| Some(String::from_utf8_lossy(&bytes).into()))
}
