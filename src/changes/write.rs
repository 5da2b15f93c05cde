//! Copies a file, a link or a pipe to a new name, with all that `cp -a` keeps.

use std::fs::{File, FileTimes};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, SeekFrom, XattrFlags};
use rustix::io::Errno;

use super::change::{Kind, Node};
use super::tree::{Tree, raw_mode};

/// The kernel's limit, both for a list of attributes and for a value.
const LARGEST_ATTRIBUTE: usize = 64 * 1024;
/// A file this small is not searched for holes.
const SMALL: usize = 16 * 1024;

/// A place to copy to, where nothing is yet.
pub struct Spot<'a> {
    pub tree: &'a Tree,
    pub path: &'a Path,
    /// The folder that holds it.
    pub parent: &'a OwnedFd,
}

/// Returns the copy, if it is a file. It gets the mode of `node`.
pub fn copy(tree: &Tree, path: &Path, node: Node, to: &Spot) -> io::Result<Option<File>> {
    let name = to.path.file_name().unwrap_or_default();
    match node.kind {
        Kind::File => {
            let source = tree.read_locked(path, node)?;
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let copy = rustix::fs::openat(to.parent, name, flags, Mode::RUSR | Mode::WUSR)?.into();
            return fill(&source, &copy, node.mode).map(|()| Some(copy));
        }
        Kind::Link => rustix::fs::symlinkat(tree.link_target(path)?, to.parent, name)?,
        #[cfg(target_os = "linux")]
        Kind::Pipe | Kind::Special => {
            use rustix::fs::FileType;
            // Any user may make a socket's name, but not a device.
            let kind = if node.kind == Kind::Pipe { FileType::Fifo } else { FileType::Socket };
            rustix::fs::mknodat(to.parent, name, kind, Mode::empty(), 0)?;
            to.tree.set_mode(to.path, node.mode)?;
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    }
    Ok(None)
}

fn fill(source: &File, mut copy: &File, mode: u32) -> io::Result<()> {
    let metadata = source.metadata()?;
    match [0; SMALL].get_mut(..usize::try_from(metadata.len()).unwrap_or(usize::MAX)) {
        Some(bytes) => {
            (&*source).read_exact(bytes)?;
            io::Write::write_all(&mut copy, bytes)?;
        }
        None => copy_data(source, copy).and_then(|()| copy.set_len(metadata.len()))?,
    }
    // As with `cp -a`, an owner or an attribute that may not be set is no failure.
    let made = copy.metadata()?;
    if (made.uid(), made.gid()) != (metadata.uid(), metadata.gid()) {
        let _ = std::os::unix::fs::fchown(copy, Some(metadata.uid()), Some(metadata.gid()));
    }
    let _ = copy_attributes(source, copy);
    rustix::fs::fchmod(copy, raw_mode(mode))?;
    // Build tools compare these.
    copy.set_times(FileTimes::new().set_modified(metadata.modified()?))
}

/// Skips the holes of a sparse file.
fn copy_data(source: &File, mut copy: &File) -> io::Result<()> {
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(source, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return Ok(()),
            result => result?,
        };
        end = rustix::fs::seek(source, SeekFrom::Hole(start))?;
        for file in [source, copy] {
            rustix::fs::seek(file, SeekFrom::Start(start))?;
        }
        io::copy(&mut source.take(end - start), &mut copy)?;
    }
}

/// Access control lists and the user's own attributes, without the overlay's.
fn copy_attributes(source: &File, copy: &File) -> io::Result<()> {
    let mut names = vec![0; rustix::fs::flistxattr(source, &mut [0u8; 0])?];
    if !names.is_empty() {
        rustix::fs::flistxattr(source, &mut names[..])?;
    }
    for name in names.split(|&byte| byte == 0) {
        let is_users = name.starts_with(b"user.") && !name.starts_with(b"user.overlay.");
        if is_users || name == b"system.posix_acl_access" {
            let mut value = vec![0; LARGEST_ATTRIBUTE];
            let length = rustix::fs::fgetxattr(source, name, &mut value[..])?;
            rustix::fs::fsetxattr(copy, name, &value[..length], XattrFlags::empty())?;
        }
    }
    Ok(())
}
