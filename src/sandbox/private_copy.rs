//! A file in the sandbox's own `/run`, to be mounted over one of the host's.
//!
//! Nothing can be mounted on a file that has lost its name. So each version has a name of its own,
//! and a symlink leads to the newest.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags, fstat, readlinkat};

use super::inside::Inside;
use crate::host::beneath::open_under;

#[derive(Clone)]
pub struct PrivateCopy {
    pub link: PathBuf,
    pub version: u64,
    pub bytes: Vec<u8>,
    pub mode: u32,
}

impl PrivateCopy {
    pub fn file(&self) -> PathBuf {
        self.link.with_extension(self.version.to_string())
    }

    /// Writes this version, and makes the link lead to it.
    pub fn plant(&self, inside: &Inside) -> io::Result<()> {
        inside.create(&self.file(), &self.bytes, self.mode)?;
        inside.symlink(&self.file(), &self.link)
    }

    /// The file or folder that `link` leads to. A command can change the link, and must not make it
    /// lead to the host's own, or to another kind of thing.
    pub(super) fn open(root: BorrowedFd, link: &Path, is_folder: bool) -> io::Result<OwnedFd> {
        let link = open_under(root, link, OFlags::PATH)?;
        let target = readlinkat(&link, "", [])?;
        let file = open_under(root, OsStr::from_bytes(target.as_bytes()).as_ref(), OFlags::PATH)?;
        let about = fstat(&file)?;
        let kind = if is_folder { FileType::Directory } else { FileType::RegularFile };
        if FileType::from_raw_mode(about.st_mode) != kind || about.st_dev != fstat(&link)?.st_dev {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(file)
    }
}
