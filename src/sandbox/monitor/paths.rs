//! Finds the place that a path in a waiting call names, as the kernel will find it for the caller.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::host::resolve::{MAX_LINKS, steps};
use crate::sys::notify::read_memory;

const PAGE: u64 = 4096;
const PATH_MAX: usize = libc::PATH_MAX as usize;
const PLACE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// `address` holds a path, which starts at the descriptor `folder` if it is relative. `None` if the
/// kernel will reject these arguments before it looks at any file.
pub fn resolve(thread: i32, folder: i32, address: u64) -> io::Result<Option<PathBuf>> {
    let process = PathBuf::from(format!("/proc/{thread}"));
    let Some(path) = read_path(thread, address)? else { return Ok(None) };
    let start = match folder {
        _ if path.is_absolute() => process.join("root"),
        libc::AT_FDCWD => process.join("cwd"),
        fd => process.join(format!("fd/{fd}")),
    };
    let start = match fs::open(start, PLACE, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(None),
        start => start?,
    };
    let relative = path.strip_prefix("/").unwrap_or(&path);
    let (parent, name) = match (relative.parent(), relative.file_name()) {
        (Some(parent), Some(name)) => (parent, Some(name)),
        _ => (relative, None),
    };
    let flags = PLACE | OFlags::DIRECTORY;
    let no_links = ResolveFlags::NO_SYMLINKS;
    let opened = fs::openat2(&start, Path::new(".").join(parent), flags, Mode::empty(), no_links);
    let (reached, missing) = match opened {
        Ok(folder) => (folder, Vec::new()),
        Err(_) => walk(&process, start, parent)?,
    };
    let mut path = std::fs::read_link(format!("/proc/self/fd/{}", reached.as_raw_fd()))?;
    for step in missing.iter().rev() {
        if step == ".." {
            path.pop();
        } else {
            path.push(step);
        }
    }
    path.extend(name);
    Ok(Some(path))
}

pub fn read_path(thread: i32, mut address: u64) -> io::Result<Option<PathBuf>> {
    let mut bytes = Vec::new();
    let mut page = [0; PAGE as usize];
    while bytes.len() < PATH_MAX {
        // A read that runs into a page which is not mapped may fail as a whole.
        let read = read_memory(thread, address, &mut page[..(PAGE - address % PAGE) as usize]);
        if read.is_empty() {
            let error = io::Error::last_os_error();
            let is_callers_fault = matches!(error.raw_os_error(), Some(libc::EFAULT | libc::ESRCH));
            return if is_callers_fault { Ok(None) } else { Err(error) };
        }
        if let Some(end) = memchr::memchr(0, read) {
            bytes.extend(&read[..end]);
            return Ok((!bytes.is_empty()).then(|| OsString::from_vec(bytes).into()));
        }
        bytes.extend(read);
        address = address.wrapping_add(read.len() as u64);
    }
    Ok(None)
}

/// Follows `path` a step at a time, since an absolute link starts at the caller's root and not at
/// ours. Returns the last folder that it reached, and the steps that are left, the next one last.
fn walk(process: &Path, mut at: OwnedFd, path: &Path) -> io::Result<(OwnedFd, Vec<OsString>)> {
    let mut pending = steps(path);
    let mut links = 0;
    while let Some(step) = pending.pop() {
        let Ok(next) = fs::openat(&at, &step, PLACE | OFlags::NOFOLLOW, Mode::empty()) else {
            pending.push(step);
            break;
        };
        let kind = FileType::from_raw_mode(fs::fstat(&next)?.st_mode);
        if kind == FileType::Directory {
            at = next;
            continue;
        }
        links += 1;
        if kind != FileType::Symlink || links > MAX_LINKS {
            pending.push(step);
            break;
        }
        if fs::fstatfs(&next)?.f_type == fs::PROC_SUPER_MAGIC {
            // These links lead where the kernel says, whatever their text.
            at = match step.as_bytes() {
                b"self" | b"thread-self" => fs::open(process, PLACE, Mode::empty())?,
                _ => fs::openat(&at, &step, PLACE, Mode::empty())?,
            };
            continue;
        }
        let target = fs::readlinkat(&next, "", [])?;
        let target = Path::new(OsStr::from_bytes(target.as_bytes()));
        pending.extend(steps(target));
        if target.is_absolute() {
            at = fs::open(process.join("root"), PLACE, Mode::empty())?;
        }
    }
    Ok((at, pending))
}
