//! Opens the file that a command names, where the command has no mount namespace of its own.
//!
//! The monitor judges the file that it has opened, and acts on that very file. So a command gains
//! nothing by changing a link in between.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// The names of a process's own descriptors, which would mean ours here.
const DESCRIPTORS: [&str; 3] = ["/proc/self/fd", "/proc/thread-self/fd", "/dev/fd"];
const OTHER_NAMES: [(&str, i32); 4] =
    [("/proc/self/cwd", libc::AT_FDCWD), ("/dev/stdin", 0), ("/dev/stdout", 1), ("/dev/stderr", 2)];

pub struct Target(pub OwnedFd);

impl Target {
    /// The file behind a thread's descriptor, or its working folder for `AT_FDCWD`.
    pub fn behind(thread: i32, fd: i32) -> io::Result<Self> {
        let link = match fd {
            libc::AT_FDCWD => format!("/proc/{thread}/cwd"),
            _ => format!("/proc/{thread}/fd/{fd}"),
        };
        match rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            Err(Errno::NOENT) => Err(Errno::BADF.into()),
            file => Ok(Self(file?)),
        }
    }

    /// A relative `path` starts at the thread's descriptor `folder`.
    pub fn at(thread: i32, folder: i32, path: &Path, follows: bool) -> io::Result<Self> {
        let mut flags = OFlags::PATH | OFlags::CLOEXEC;
        flags.set(OFlags::NOFOLLOW, !follows);
        let (start, rest) = own_descriptor_in(path).unwrap_or((folder, path));
        if rest.as_os_str().is_empty() {
            return Self::behind(thread, start);
        }
        let start = Self::behind(thread, if rest.is_absolute() { libc::AT_FDCWD } else { start })?;
        // The other links in /proc lead where only sbx may look, such as into another process's mounts.
        let links = ResolveFlags::NO_MAGICLINKS;
        Ok(Self(rustix::fs::openat2(start.0, rest, flags, Mode::empty(), links)?))
    }

    /// A path by which the kernel finds this file, whatever has been renamed since.
    pub fn link(&self) -> String {
        format!("/proc/self/fd/{}", self.0.as_raw_fd())
    }

    /// Where it lies, with no symlink on the way.
    pub fn real_path(&self) -> io::Result<PathBuf> {
        std::fs::read_link(self.link())
    }
}

/// The descriptor that `path` starts by naming, and the rest of it.
pub fn own_descriptor_in(path: &Path) -> Option<(i32, &Path)> {
    let numbered = DESCRIPTORS.iter().find_map(|folder| {
        let mut parts = path.strip_prefix(folder).ok()?.iter();
        Some((parts.next()?.to_str()?.parse::<u16>().ok()?.into(), parts.as_path()))
    });
    numbered.or_else(|| {
        OTHER_NAMES.iter().find_map(|(name, fd)| Some((*fd, path.strip_prefix(name).ok()?)))
    })
}
