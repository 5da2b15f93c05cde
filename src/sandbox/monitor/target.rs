//! Opens the file that a command names, where the command has no mount namespace of its own.
//!
//! The monitor judges the file that it has opened, and acts on that very file. So a command gains
//! nothing by changing a link in between.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

/// Each means the process that follows it, with what it stands for in that process's folder.
const OWN_NAMES: [(&str, &str); 6] = [
    ("/proc/self", ""),
    ("/proc/thread-self", ""),
    ("/dev/fd", "fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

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
        if path.is_relative() {
            let folder = Self::behind(thread, folder)?;
            return Ok(Self(rustix::fs::openat(folder.0, path, flags, Mode::empty())?));
        }
        let as_meant = OWN_NAMES.iter().find_map(|(name, meaning)| {
            let process = PathBuf::from(format!("/proc/{thread}/{meaning}"));
            Some(process.components().chain(path.strip_prefix(name).ok()?.components()).collect())
        });
        Ok(Self(rustix::fs::open(as_meant.unwrap_or(PathBuf::from(path)), flags, Mode::empty())?))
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
