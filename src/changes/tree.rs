//! A folder whose contents are reached without following a link or crossing a mount.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Dir, FileType, OFlags};
use rustix::io::Errno;

use super::change::{Kind, Node};

pub struct Tree {
    root: OwnedFd,
    /// A folder elsewhere that stands in the place of `.git`, for a linked work tree.
    git: Option<OwnedFd>,
}

/// Seconds and nanoseconds.
pub type Time = (i64, i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stat {
    pub node: Node,
    pub inode: u64,
    pub names: u64,
    pub size: u64,
    pub modified: Time,
    pub changed: Time,
}

impl From<rustix::fs::Stat> for Stat {
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    fn from(stat: rustix::fs::Stat) -> Self {
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Link,
            FileType::Fifo => Kind::Pipe,
            _ => Kind::Special,
        };
        // Only some systems give a link a mode of its own.
        let mode = if kind == Kind::Link { 0o777 } else { stat.st_mode as u32 & 0o7777 };
        Self {
            node: Node { kind, mode },
            inode: stat.st_ino as u64,
            names: stat.st_nlink as u64,
            size: stat.st_size as u64,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}

pub fn raw_mode(mode: u32) -> rustix::fs::Mode {
    rustix::fs::Mode::from_raw_mode(mode as _)
}

fn or_dot(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

impl Tree {
    pub fn open_with_git(root: &Path, git: Option<&Path>) -> io::Result<Self> {
        let git = git.map(Self::open).transpose()?.map(|git| git.root);
        Ok(Self { git, ..Self::open(root)? })
    }

    /// The folder that `path` starts at, and the way from there.
    fn start_of<'a>(&self, path: &'a Path) -> (&OwnedFd, &'a Path) {
        if let Some(git) = &self.git
            && let Ok(inside) = path.strip_prefix(".git")
        {
            return (git, inside);
        }
        (&self.root, path)
    }

    pub fn has_git_elsewhere(&self) -> bool {
        self.git.is_some()
    }

    pub fn open_folder(&self, folder: &Path) -> rustix::io::Result<OwnedFd> {
        self.at(folder, OFlags::RDONLY | OFlags::DIRECTORY)
    }

    /// `None` too where a link or a file stands in place of a parent.
    pub fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        match self.stat_at(path) {
            Ok(stat) => Ok(Some(stat.into())),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(Errno::XDEV) => Err(io::Error::other("it is a mount point")),
            Err(error) => Err(error.into()),
        }
    }

    pub fn node(&self, path: &Path) -> io::Result<Option<Node>> {
        Ok(self.stat(path)?.map(|stat| stat.node))
    }

    /// Opens a file or a folder for reading. A pipe put in its place does not block.
    pub fn read(&self, path: &Path) -> io::Result<File> {
        Ok(self.at(path, OFlags::RDONLY | OFlags::NONBLOCK)?.into())
    }

    /// Also opens a file whose mode shuts its owner out, by changing that for a moment.
    pub fn read_locked(&self, path: &Path, Node { mode, .. }: Node) -> io::Result<File> {
        match self.read(path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && mode & 0o400 == 0 => {
                self.set_mode(path, mode | 0o400)?;
                let file = self.read(path);
                self.set_mode(path, mode).and(file)
            }
            result => result,
        }
    }

    pub fn link_target(&self, path: &Path) -> io::Result<Vec<u8>> {
        let (parent, name) = self.parent(path)?;
        Ok(rustix::fs::readlinkat(parent, name, Vec::new())?.into_bytes())
    }

    pub fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.open_folder(folder)?)? {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(OsStr::from_bytes(name).into()),
            }
        }
        Ok(names)
    }

    /// Makes what `node` says, where nothing is. `content` is a file's bytes or a link's target.
    pub fn create(
        &self,
        path: &Path,
        node: Node,
        content: &mut dyn Read,
    ) -> io::Result<Option<File>> {
        let ((parent, name), mode) = (self.parent(path)?, raw_mode(node.mode));
        match node.kind {
            Kind::Folder => {
                rustix::fs::mkdirat(parent, name, mode)?;
                self.set_mode(path, node.mode).map(|()| None)
            }
            Kind::Link => {
                // The system refuses one that is cut here.
                let mut target = Vec::new();
                content.take(libc::PATH_MAX as u64).read_to_end(&mut target)?;
                Ok(rustix::fs::symlinkat(target, parent, name).map(|()| None)?)
            }
            Kind::File => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(rustix::fs::openat(parent, name, flags, mode)?);
                io::copy(content, &mut file)?;
                Ok(rustix::fs::fchmod(&file, mode).map(|()| Some(file))?)
            }
            Kind::Pipe | Kind::Special => Err(ErrorKind::Unsupported.into()),
        }
    }

    /// The folder that holds `path`, and its name there.
    pub fn parent<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.at(parent, system::SEARCH)?, name))
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::os::fd::AsRawFd;

    use rustix::fs::{CWD, Mode, ResolveFlags, openat2};

    use super::*;

    pub const SEARCH: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);

    impl Tree {
        /// No part of `root` may be a link.
        pub fn open(root: &Path) -> io::Result<Self> {
            let flags = SEARCH | OFlags::CLOEXEC;
            let root = openat2(CWD, root, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
            Ok(Self { root, git: None })
        }

        pub(super) fn at(&self, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
            let (start, path) = self.start_of(path);
            if path.as_os_str().is_empty() && flags == OFlags::PATH {
                return rustix::io::fcntl_dupfd_cloexec(start, 0);
            }
            let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
            let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            openat2(start, or_dot(path), flags, Mode::empty(), resolve)
        }

        pub(super) fn stat_at(&self, path: &Path) -> rustix::io::Result<rustix::fs::Stat> {
            rustix::fs::fstat(self.at(path, OFlags::PATH)?)
        }

        pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
            // chmod follows links, and fchmod needs the right to read. This way has neither fault.
            let handle = self.at(path, OFlags::PATH)?;
            Ok(rustix::fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), raw_mode(mode))?)
        }

        /// Waits until all that was written to this file system is on the disk.
        pub fn flush(&self) -> io::Result<()> {
            if self.git.is_some() {
                rustix::fs::syncfs(self.read(Path::new(".git"))?)?;
            }
            Ok(rustix::fs::syncfs(self.read(Path::new(""))?)?)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::Component;

    use rustix::fs::{AtFlags, Mode, fstat, openat};

    use super::*;

    pub const SEARCH: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY);
    const ALWAYS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

    impl Tree {
        pub fn open(root: &Path) -> io::Result<Self> {
            Ok(Self { root: rustix::fs::open(root, SEARCH | ALWAYS, Mode::empty())?, git: None })
        }

        /// The folder that holds `path`, reached one name at a time, and the last name.
        fn walk<'a>(&self, path: &'a Path) -> rustix::io::Result<(OwnedFd, &'a Path)> {
            if !path.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(Errno::INVAL);
            }
            let (start, path) = self.start_of(path);
            let mut folder = rustix::io::fcntl_dupfd_cloexec(start, 0)?;
            for name in path.parent().unwrap_or(path) {
                folder = openat(&folder, name, SEARCH | ALWAYS, Mode::empty())?;
            }
            Ok((folder, or_dot(path.file_name().unwrap_or_default().as_ref())))
        }

        fn within(&self, stat: rustix::fs::Stat) -> rustix::io::Result<rustix::fs::Stat> {
            if stat.st_dev == fstat(&self.root)?.st_dev { Ok(stat) } else { Err(Errno::XDEV) }
        }

        pub(super) fn at(&self, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
            let (folder, name) = self.walk(path)?;
            let file = openat(folder, name, flags | ALWAYS, Mode::empty())?;
            self.within(fstat(&file)?).map(|_| file)
        }

        pub(super) fn stat_at(&self, path: &Path) -> rustix::io::Result<rustix::fs::Stat> {
            let (folder, name) = self.walk(path)?;
            self.within(rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?)
        }

        pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
            let (folder, name) = self.walk(path)?;
            Ok(rustix::fs::chmodat(folder, name, raw_mode(mode), AtFlags::SYMLINK_NOFOLLOW)?)
        }

        pub fn flush(&self) -> io::Result<()> {
            rustix::fs::sync();
            Ok(())
        }
    }
}
