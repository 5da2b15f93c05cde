//! The files that a joined command would find, for the sanitizer.

use std::cell::OnceCell;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::connection::root;
use crate::host::Place;
use crate::scan::FileSystem;

/// Most commands name no script, so the keeper is only asked once a file is wanted.
pub struct JoinedFiles<'a> {
    place: &'a Place,
    /// `None` if the sandbox does not run.
    root: OnceCell<Result<Option<Box<dyn FileSystem>>>>,
}

impl<'a> JoinedFiles<'a> {
    pub fn new(place: &'a Place) -> Self {
        Self { place, root: OnceCell::new() }
    }

    /// Call it after the scan, which does not count if it wanted a file and could not look.
    pub fn finish(self) -> Result<()> {
        self.root.into_inner().transpose().map(drop)
    }

    fn with<T>(&self, look: impl FnOnce(&dyn FileSystem) -> io::Result<T>) -> io::Result<T> {
        match self.root.get_or_init(|| root(self.place)) {
            Ok(Some(root)) => look(root.as_ref()),
            Ok(None) => look(&self.place.files()),
            Err(_) => Err(io::ErrorKind::NotConnected.into()),
        }
    }
}

impl FileSystem for JoinedFiles<'_> {
    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.with(|files| files.real_path(path))
    }

    fn is_link(&self, path: &Path) -> io::Result<bool> {
        self.with(|files| files.is_link(path))
    }

    fn is_file(&self, path: &Path) -> bool {
        self.with(|files| Ok(files.is_file(path))).unwrap_or(false)
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        self.with(|files| files.open(path))
    }
}
