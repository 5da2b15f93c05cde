//! A folder whose contents are reached without following a link or crossing a mount.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{CWD, Dir, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

use super::change::{Kind, Node};

pub struct Tree(OwnedFd);

pub fn node(metadata: &Metadata) -> Node {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => Kind::File,
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_symlink() => Kind::Link,
        kind if kind.is_fifo() => Kind::Pipe,
        _ => Kind::Special,
    };
    Node { kind, mode: metadata.mode() & 0o7777 }
}

impl Tree {
    /// No part of `root` may be a link.
    pub fn open(root: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(openat2(CWD, root, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?))
    }

    fn at(&self, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        if path.as_os_str().is_empty() && flags == OFlags::PATH {
            return rustix::io::fcntl_dupfd_cloexec(&self.0, 0);
        }
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
        openat2(&self.0, path, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty(), resolve)
    }

    /// `None` too where a link or a file stands in place of a parent.
    pub fn metadata(&self, path: &Path) -> io::Result<Option<Metadata>> {
        match self.at(path, OFlags::PATH) {
            Ok(handle) => File::from(handle).metadata().map(Some),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(Errno::XDEV) => Err(io::Error::other("it is a mount point")),
            Err(error) => Err(error.into()),
        }
    }

    pub fn node(&self, path: &Path) -> io::Result<Option<Node>> {
        Ok(self.metadata(path)?.as_ref().map(node))
    }

    /// Opens a file or a folder for reading. A pipe put in its place does not block.
    pub fn read(&self, path: &Path) -> io::Result<File> {
        Ok(self.at(path, OFlags::RDONLY | OFlags::NONBLOCK)?.into())
    }

    pub fn link_target(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(rustix::fs::readlinkat(self.at(path, OFlags::PATH)?, "", Vec::new())?.into_bytes())
    }

    pub fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.at(folder, OFlags::RDONLY | OFlags::DIRECTORY)?)? {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(OsStr::from_bytes(name).into()),
            }
        }
        Ok(names)
    }

    /// The folder that holds `path`, and its name there.
    pub fn parent<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.at(parent, OFlags::PATH | OFlags::DIRECTORY)?, name))
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        // chmod follows links, and fchmod needs the right to read. This way has neither fault.
        let handle = self.at(path, OFlags::PATH)?;
        let by_handle = format!("/proc/self/fd/{}", handle.as_raw_fd());
        std::fs::set_permissions(by_handle, Permissions::from_mode(mode))
    }
}
