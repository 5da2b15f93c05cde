//! A file system in memory, on which chosen looks fail. The planner's tests run on it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::look::{Entry, FileKind, Host, Permission};
use super::resolve::resolve;

#[derive(Clone, Default)]
pub struct Memory {
    /// A file's bytes, or what a symlink holds.
    nodes: BTreeMap<PathBuf, (FileKind, String)>,
    /// Its owner has taken every permission off it.
    pub locked: Vec<PathBuf>,
    /// Every look at it, or only a look into it, gives an I/O error.
    pub broken: Vec<PathBuf>,
    pub unreadable: Vec<PathBuf>,
}

impl Memory {
    pub fn add(&mut self, path: &str, kind: FileKind, content: &str) -> &mut Self {
        for folder in Path::new(path).ancestors().skip(1) {
            self.nodes.entry(folder.into()).or_insert((FileKind::Folder, String::new()));
        }
        self.nodes.insert(path.into(), (kind, content.into()));
        self
    }

    pub fn file(&mut self, path: &str, text: &str) -> &mut Self {
        self.add(path, FileKind::File, text)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.nodes.keys()
    }

    fn open(&self, path: &Path) -> io::Result<PathBuf> {
        let path = resolve(self, path).map_err(|failure| failure.error)?.path;
        match &path {
            path if self.locked.contains(path) => Err(Errno::ACCESS.into()),
            path if self.unreadable.contains(path) => Err(Errno::IO.into()),
            _ => Ok(path),
        }
    }
}

impl Host for Memory {
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        if self.broken.iter().any(|broken| path.starts_with(broken)) {
            return Err(Errno::IO.into());
        }
        if self.locked.iter().any(|locked| path != locked && path.starts_with(locked)) {
            return Err(Errno::ACCESS.into());
        }
        Ok(self.nodes.get(path).map(|(kind, _)| Entry { kind: *kind, mode: 0o755, is_own: true }))
    }

    fn link(&self, path: &Path) -> io::Result<PathBuf> {
        let link = self.nodes.get(path).filter(|(kind, _)| *kind == FileKind::Link);
        Ok(link.ok_or(Errno::INVAL)?.1.clone().into())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        let folder = self.open(folder)?;
        let inside = self.nodes.iter().filter(|(path, _)| path.parent() == Some(&folder));
        Ok(inside.filter_map(|(path, (kind, _))| Some((path.file_name()?.into(), *kind))).collect())
    }

    fn read(&self, file: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
        match self.nodes.get(&self.open(file)?) {
            Some((_, text)) if text.len() as u64 > limit => Err(Errno::FBIG.into()),
            Some((FileKind::File, text)) => Ok(Some(text.clone().into())),
            _ => Ok(None),
        }
    }

    fn may(&self, path: &Path, _: Permission) -> io::Result<bool> {
        match self.open(path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(false),
            other => Ok(self.nodes.contains_key(&other?)),
        }
    }
}
