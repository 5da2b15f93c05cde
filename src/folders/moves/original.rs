//! Keeping a file or a folder as it is before a command moves it.
//!
//! It is read through the sandbox's own root, so that masks hold. Where the store is on the same file
//! system, a hard link keeps a file of any size at no cost.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, OFlags};

use super::places::Places;
use crate::host::beneath::open_under;
use crate::host::look::unless_absent;

/// A file, a link or a folder, by its path from the top of what is moved.
pub type Entry = (PathBuf, Metadata);

/// `top` with `rest`, which may be empty.
pub fn join(top: &Path, rest: &Path) -> PathBuf {
    if rest.as_os_str().is_empty() { top.into() } else { top.join(rest) }
}

/// What lies at `top` under `root` and is `wanted`, parents first. A folder that is not wanted is
/// still entered if it is `on_the_way`.
pub fn list(
    root: BorrowedFd,
    top: &Path,
    wanted: &dyn Fn(&Path) -> bool,
    on_the_way: &dyn Fn(&Path) -> bool,
) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(rest) = pending.pop() {
        let path = join(top, &rest);
        if !wanted(&path) && !on_the_way(&path) {
            continue;
        }
        let Some(place) = unless_absent(open_under(root, &path, OFlags::PATH))? else { continue };
        let place = File::from(place);
        let about = place.metadata()?;
        if about.is_dir() {
            for entry in fs::read_dir(format!("/proc/self/fd/{}", place.as_raw_fd()))? {
                pending.push(rest.join(entry?.file_name()));
            }
        }
        if about.is_dir() || about.is_file() || about.is_symlink() {
            entries.push((rest, about));
        }
    }
    Ok(entries)
}

/// Makes `copy` hold these entries of `top`.
pub fn keep(
    root: BorrowedFd,
    places: &Places,
    top: &Path,
    entries: &[Entry],
    copy: &Path,
    is_awaited: &dyn Fn() -> bool,
) -> io::Result<()> {
    let host = File::open("/")?;
    for (rest, about) in entries {
        if !is_awaited() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let path = join(top, rest);
        let to = join(copy, rest);
        if about.is_dir() {
            crate::host::create_private(&to)?;
            // `restore` gives the folder this mode again. Those above it are private.
            fs::set_permissions(&to, PermissionsExt::from_mode(about.mode() & 0o777 | 0o700))?;
        } else if about.is_symlink() {
            let target = rustix::fs::readlinkat(open_under(root, &path, OFlags::PATH)?, "", [])?;
            std::os::unix::fs::symlink(OsStr::from_bytes(target.as_bytes()), to)?;
        } else if link(host.as_fd(), &places.on_host(&path), about, &to).is_err() {
            copy_file(&open_file(root, &path)?, &to)?;
        }
    }
    Ok(())
}

/// A link cannot be made across mounts, so it starts from the host's name for the same file.
fn link(host: BorrowedFd, path: &Path, seen: &Metadata, to: &Path) -> io::Result<()> {
    let file = File::from(open_under(host, path, OFlags::PATH)?);
    let about = file.metadata()?;
    if (about.dev(), about.ino()) != (seen.dev(), seen.ino()) {
        return Err(io::ErrorKind::NotFound.into());
    }
    let from = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(CWD, from, CWD, to, AtFlags::SYMLINK_FOLLOW)?)
}

pub fn copy_file(mut from: &File, to: &Path) -> io::Result<()> {
    let about = from.metadata()?;
    let mode = about.mode() & 0o777 | 0o400;
    let mut copy = File::options().write(true).create_new(true).mode(mode).open(to)?;
    io::copy(&mut from, &mut copy)?;
    copy.set_modified(about.modified()?)?;
    copy.sync_all()
}

pub fn open_file(root: BorrowedFd, path: &Path) -> io::Result<File> {
    let file = File::from(open_under(root, path, OFlags::RDONLY | OFlags::NONBLOCK)?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

/// What is at `path` under `root`, if that holds the same as the kept `copy`.
pub fn same_as(copy: &Path, root: BorrowedFd, path: &Path) -> Option<Metadata> {
    let kept = copy.symlink_metadata().ok()?;
    let place = File::from(open_under(root, path, OFlags::PATH).ok()?);
    let about = place.metadata().ok()?;
    let is_same = if about.file_type() != kept.file_type() {
        false
    } else if about.is_dir() || (about.dev(), about.ino()) == (kept.dev(), kept.ino()) {
        true
    } else if about.is_symlink() {
        let target = rustix::fs::readlinkat(&place, "", []).ok()?;
        copy.read_link().ok()?.as_os_str().as_bytes() == target.as_bytes()
    } else {
        about.len() == kept.len()
            && have_same_bytes(File::open(copy).ok()?, open_file(root, path).ok()?).ok()?
    };
    is_same.then_some(about)
}

fn have_same_bytes(one: File, other: File) -> io::Result<bool> {
    let [mut one, mut other] = [one, other].map(|file| BufReader::with_capacity(1 << 16, file));
    loop {
        let ours = one.fill_buf()?;
        let theirs = other.fill_buf()?;
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
