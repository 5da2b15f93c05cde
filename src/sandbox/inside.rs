//! A live sandbox's files, reached from outside through descriptors. No symlink is followed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, OFlags, StatxAttributes, StatxFlags};

use crate::host::beneath::open_under;
use crate::host::look::unless_absent;

/// It keeps the sandbox's private folders in being, even after its last process.
pub struct Inside {
    pub mount_namespace: OwnedFd,
    pub root: OwnedFd,
}

impl Inside {
    pub fn open(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        open_under(self.root.as_fd(), path, flags)
    }

    /// Whether something is mounted at `path`. `None` if nothing is there.
    pub fn is_mounted(&self, path: &Path) -> io::Result<Option<bool>> {
        let Some(place) = unless_absent(self.open(path, OFlags::PATH))? else { return Ok(None) };
        let about = rustix::fs::statx(place, "", AtFlags::EMPTY_PATH, StatxFlags::empty())?;
        Ok(Some(about.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)))
    }

    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let file = File::from(self.open(path, OFlags::RDONLY | OFlags::NONBLOCK)?);
        let mut bytes = Vec::new();
        if !file.metadata()?.is_file()
            || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit
        {
            return Err(io::Error::other(format!("it is no file of at most {limit} bytes")));
        }
        Ok(bytes)
    }

    /// Makes a new file, and the folders above it.
    pub fn create(&self, path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
        let (folder, name) = make_parent(self.root.as_fd(), path)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let file = open_under(folder.as_fd(), name.as_ref(), flags)?;
        rustix::fs::fchmod(&file, mode.into())?;
        File::from(file).write_all(bytes)
    }

    /// Makes a new folder, and those above it.
    pub fn create_folder(&self, path: &Path) -> io::Result<()> {
        let (folder, name) = make_parent(self.root.as_fd(), path)?;
        Ok(rustix::fs::mkdirat(folder, name, rustix::fs::Mode::RWXU)?)
    }

    /// Puts a symlink in the place of whatever file is at `path`.
    pub fn symlink(&self, target: &Path, path: &Path) -> io::Result<()> {
        let (folder, name) = make_parent(self.root.as_fd(), path)?;
        match rustix::fs::symlinkat(target, &folder, name) {
            Err(rustix::io::Errno::EXIST) => {
                rustix::fs::symlinkat(target, &folder, ".draft")?;
                Ok(rustix::fs::renameat(&folder, ".draft", &folder, name)?)
            }
            made => Ok(made?),
        }
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let (folder, name) = make_parent(self.root.as_fd(), path)?;
        Ok(rustix::fs::unlinkat(folder, name, AtFlags::empty())?)
    }
}

/// The folder below `root` that holds `path`, made if it is missing, and the name in it.
pub(super) fn make_parent<'a>(
    root: BorrowedFd,
    path: &'a Path,
) -> io::Result<(OwnedFd, &'a OsStr)> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    if unless_absent(open_under(root, folder, OFlags::PATH))?.is_none() {
        let (above, name) = make_parent(root, folder)?;
        rustix::fs::mkdirat(above, name, rustix::fs::Mode::RWXU)?;
    }
    Ok((open_under(root, folder, OFlags::PATH)?, name))
}
