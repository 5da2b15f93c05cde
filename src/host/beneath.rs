//! Opening a path in a folder that a sandboxed command controls.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// The kernel asks for another try if anything on the machine was renamed meanwhile.
const TRIES: usize = 100;

/// `path` under `root`. No symlink is followed, and `..` cannot lead out.
pub fn open_under(root: BorrowedFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
    let flags = flags | OFlags::CLOEXEC | OFlags::NOFOLLOW;
    let mode = if flags.contains(OFlags::CREATE) { Mode::RUSR | Mode::WUSR } else { Mode::empty() };
    let mut tries = (0..TRIES).map(|_| rustix::fs::openat2(root, path, flags, mode, resolve));
    Ok(tries.find(|opened| !matches!(opened, Err(Errno::AGAIN))).unwrap_or(Err(Errno::AGAIN))?)
}
