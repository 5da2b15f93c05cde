//! The files that a scan looks at: the host's, with any stage laid over them, or a sandbox's.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// Each path is absolute.
pub trait FileSystem {
    /// `path` with no link left in it.
    fn real_path(&self, path: &Path) -> io::Result<PathBuf>;
    /// Whether its last part is a link.
    fn is_link(&self, path: &Path) -> io::Result<bool>;
    fn is_file(&self, path: &Path) -> bool;
    /// Opens a regular file.
    fn open(&self, path: &Path) -> io::Result<File>;
}

impl FileSystem for crate::host::Files<'_> {
    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.canonicalize(path)
    }

    fn is_link(&self, path: &Path) -> io::Result<bool> {
        Ok(self.entry(path)?.is_symlink())
    }

    fn is_file(&self, path: &Path) -> bool {
        crate::host::Files::is_file(*self, path)
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        File::open(self.stored_at(path)?)
    }
}

/// Holds no file, so a scan with it gives the same result on every machine.
pub struct NoFiles;

impl FileSystem for NoFiles {
    fn real_path(&self, _: &Path) -> io::Result<PathBuf> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn is_link(&self, _: &Path) -> io::Result<bool> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn is_file(&self, _: &Path) -> bool {
        false
    }

    fn open(&self, _: &Path) -> io::Result<File> {
        Err(io::ErrorKind::NotFound.into())
    }
}
