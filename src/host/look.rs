//! Read-only questions about the file system. Each answer is found, absent or an error.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::FileType;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, OFlags};
use rustix::io::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Link,
    Socket,
    Fifo,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: FileKind,
    pub mode: u32,
    /// This user owns it, and so can change its mode.
    pub is_own: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Read,
    Write,
    /// Run a file, or enter a folder.
    Execute,
}

#[derive(Default)]
pub struct Subfolders {
    pub names: Vec<OsString>,
    /// How many names were read to find them.
    pub read: usize,
    /// There are no others.
    pub is_whole: bool,
}

/// The planner's only way to look at the machine.
pub trait Host {
    /// What is at `path`. A symlink at its end is not followed.
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>>;

    /// What the symlink at `path` holds.
    fn link(&self, path: &Path) -> io::Result<PathBuf>;

    /// The names in a folder. What is absent or no folder holds none.
    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>>;

    /// The folders among the first `most` names in a folder.
    fn subfolders(&self, folder: &Path, most: usize) -> io::Result<Subfolders> {
        let names = self.list(folder)?;
        let is_whole = names.len() <= most;
        let read = names.len().min(most);
        let folders = names.into_iter().take(most).filter(|(_, kind)| *kind == FileKind::Folder);
        Ok(Subfolders { names: folders.map(|(name, _)| name).collect(), read, is_whole })
    }

    /// The bytes of a regular file. More than `limit` is an error.
    fn read(&self, file: &Path, limit: u64) -> io::Result<Option<Vec<u8>>>;

    fn may(&self, path: &Path, permission: Permission) -> io::Result<bool>;

    /// The home folder of the account with this name.
    fn home_of(&self, _user: &[u8]) -> io::Result<Option<PathBuf>> {
        Ok(None)
    }
}

/// The real one. It remembers entries, so make a new one for each plan.
#[derive(Default)]
pub struct Machine {
    entries: RefCell<HashMap<OsString, Option<Entry>>>,
}

impl Host for Machine {
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        if let Some(known) = self.entries.borrow().get(path.as_os_str()) {
            return Ok(*known);
        }
        if path.parent().is_some_and(|up| self.entries.borrow().get(up.as_os_str()) == Some(&None))
        {
            self.entries.borrow_mut().insert(path.into(), None);
            return Ok(None);
        }
        let entry = unless_absent(path.symlink_metadata())?.map(|found| Entry {
            kind: found.file_type().into(),
            mode: found.mode() & 0o7777,
            is_own: found.uid() == own_user(),
        });
        self.entries.borrow_mut().insert(path.into(), entry);
        Ok(entry)
    }

    fn link(&self, path: &Path) -> io::Result<PathBuf> {
        path.read_link()
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        let mut names = Vec::new();
        for entry in unless_absent(folder.read_dir())?.into_iter().flatten() {
            let entry = entry?;
            let kind = unless_absent(entry.file_type())?;
            names.extend(kind.map(|kind| (entry.file_name(), kind.into())));
        }
        Ok(names)
    }

    fn subfolders(&self, folder: &Path, most: usize) -> io::Result<Subfolders> {
        /// Up to this many names, to read them is quicker than to ask how many are folders.
        const FEW: usize = 100;
        let mut found = Subfolders { is_whole: true, ..Subfolders::default() };
        let mut count = None;
        for entry in unless_absent(folder.read_dir())?.into_iter().flatten() {
            if found.read == FEW.min(most) {
                count = count_subfolders(folder);
            }
            if count.is_some_and(|count| found.names.len() as u64 >= count) {
                break;
            }
            if found.read == most {
                found.is_whole = false;
                break;
            }
            let entry = entry?;
            found.read += 1;
            if unless_absent(entry.file_type())?.is_some_and(|kind| kind.is_dir()) {
                found.names.push(entry.file_name());
            }
        }
        Ok(found)
    }

    fn read(&self, file: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
        // Opening a FIFO or a device that was left in its place could stall, or do more.
        let Some(about) = unless_absent(file.metadata())?.filter(|about| about.is_file()) else {
            return Ok(None);
        };
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32;
        let opened = std::fs::File::options().read(true).custom_flags(flags).open(file);
        let Some(opened) = unless_absent(opened)? else { return Ok(None) };
        let mut bytes = Vec::with_capacity(about.len().min(limit) as usize + 1);
        if about.len() > limit || opened.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
            let cause = format!("it is over the limit of {limit} bytes");
            return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
        }
        Ok(Some(bytes))
    }

    fn may(&self, path: &Path, permission: Permission) -> io::Result<bool> {
        let access = match permission {
            Permission::Read => Access::READ_OK,
            Permission::Write => Access::WRITE_OK,
            Permission::Execute => Access::EXEC_OK,
        };
        match rustix::fs::access(path, access) {
            Ok(()) => Ok(true),
            Err(Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::NOENT | Errno::NOTDIR) => {
                Ok(false)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn home_of(&self, user: &[u8]) -> io::Result<Option<PathBuf>> {
        let local = unless_absent(std::fs::read("/etc/passwd"))?;
        super::user::home_of(user, &local.unwrap_or_default())
    }
}

/// On ext4, XFS and tmpfs a folder has two links, and one more for each folder in it.
fn count_subfolders(folder: &Path) -> Option<u64> {
    const COUNTING: [u32; 3] = [0xef53, 0x5846_5342, 0x0102_1994];
    let kind = rustix::fs::statfs(folder).ok()?.f_type as u32;
    if !cfg!(target_os = "linux") || !COUNTING.contains(&kind) {
        return None;
    }
    folder.metadata().ok()?.nlink().checked_sub(2)
}

/// Tells "nothing is there" from every other error.
pub fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

fn own_user() -> u32 {
    static USER: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
    *USER.get_or_init(|| rustix::process::geteuid().as_raw())
}

impl From<FileType> for FileKind {
    fn from(kind: FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Folder,
            _ if kind.is_symlink() => Self::Link,
            _ if kind.is_socket() => Self::Socket,
            _ if kind.is_fifo() => Self::Fifo,
            _ => Self::Device,
        }
    }
}
