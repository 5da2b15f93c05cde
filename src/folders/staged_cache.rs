//! Moves what a staged run downloaded into the workspace's cache, once the stage has been applied.
//!
//! The downloads are an overlay's upper layer, which no command can reach any more. Another command
//! may be writing the cache, so each step there starts at an open folder and follows no link.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use anyhow::Result;
use rustix::fs::OFlags;

use crate::host::beneath::open_under;
use crate::host::look::unless_absent;
use crate::host::store::{Lifetime, Store, workspace_key};
use crate::host::{Dirs, remove_tree};
use crate::plan::{BUILDS_ONLY, STAGED_CACHE};

/// `extras` is the stage's folder of that name. After an interruption it can be called again.
pub fn keep_downloads(dirs: &Dirs, workspace: &Path, extras: &Path) -> Result<()> {
    let upper = extras.join(STAGED_CACHE);
    if !upper.try_exists()? {
        return Ok(());
    }
    let store = Store::of(dirs, Lifetime::Repository)?;
    // This is the order in which a run chooses. Part of a cache that has been deleted is of no use.
    let caches = ["", BUILDS_ONLY].map(|end| store.root().join(workspace_key(workspace) + end));
    if let Some(cache) = caches.iter().find(|cache| cache.is_dir()) {
        let _lease = store.share(cache)?;
        merge(&upper, File::open(cache)?.as_fd(), store.root())?;
    }
    Ok(remove_tree(&upper)?)
}

/// `spare` is a folder on the file system of `to`, and out of every command's reach.
fn merge(from: &Path, to: BorrowedFd, spare: &Path) -> io::Result<()> {
    fs::set_permissions(from, Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        let name = entry.file_name();
        let about = entry.metadata()?;
        let old = unless_absent(open_under(to, name.as_ref(), OFlags::PATH))?.map(File::from);
        let was_folder =
            old.as_ref().map(File::metadata).transpose()?.is_some_and(|it| it.is_dir());
        if let Some(old) = &old {
            if was_folder && about.is_dir() && !is_opaque(&entry.path()) {
                merge(&entry.path(), old.as_fd(), spare)?;
                continue;
            }
            // A rename replaces a file in one step, so no reader misses it.
            if was_folder || !about.is_file() {
                remove(to, &name, was_folder)?;
            }
        }
        // The overlay marks a deletion with a device.
        if !about.file_type().is_char_device() {
            put(&entry.path(), &about, to, &name, spare)?;
        }
    }
    Ok(())
}

/// Whether the command removed the folder and made it again.
fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value[..]).is_ok() && value == *b"y"
}

fn remove(folder: BorrowedFd, name: &OsStr, is_folder: bool) -> io::Result<()> {
    let path = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name);
    if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

/// A folder appears whole or not at all, so that no tool takes half a package for the whole.
fn put(
    from: &Path,
    about: &Metadata,
    to: BorrowedFd,
    name: &OsStr,
    spare: &Path,
) -> io::Result<()> {
    match rename(from, about, to, name) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            let drafts = tempfile::Builder::new().prefix(".draft").tempdir_in(spare)?.keep();
            let draft = drafts.join(name);
            let result = copy(from, about, &draft).and_then(|()| rename(&draft, about, to, name));
            result.and(remove_tree(&drafts))
        }
        result => result,
    }
}

fn rename(from: &Path, about: &Metadata, to: BorrowedFd, name: &OsStr) -> io::Result<()> {
    if !about.is_dir() {
        return Ok(rustix::fs::renameat(rustix::fs::CWD, from, to, name)?);
    }
    // Go's modules are read-only, and only a folder that can be written can get another parent.
    fs::set_permissions(from, Permissions::from_mode(0o700))?;
    let folder = File::open(from)?;
    let result = rustix::fs::renameat(rustix::fs::CWD, from, to, name);
    folder.set_permissions(about.permissions())?;
    Ok(result?)
}

fn copy(from: &Path, about: &Metadata, to: &Path) -> io::Result<()> {
    if about.is_symlink() {
        return std::os::unix::fs::symlink(from.read_link()?, to);
    }
    if about.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
            copy(&entry.path(), &entry.metadata()?, &to.join(entry.file_name()))?;
        }
    } else if about.is_file() {
        fs::copy(from, to)?;
    } else {
        // A pipe or a socket is no download. An empty file keeps its name.
        File::create_new(to)?;
    }
    File::open(to)?.set_modified(about.modified()?)?;
    fs::set_permissions(to, about.permissions())
}

#[test]
fn a_link_in_the_cache_is_replaced_and_not_followed() {
    let top = tempfile::tempdir().unwrap();
    let memory = tempfile::tempdir_in("/dev/shm").unwrap();
    // The second lies on another file system, and so is copied.
    for upper in [top.path().join("upper"), memory.path().join("upper")] {
        let [cache, outside] = ["cache", "outside"].map(|name| top.path().join(name));
        for folder in [upper.join("link"), upper.join("both"), cache.join("both"), outside.clone()]
        {
            fs::create_dir_all(folder).unwrap();
        }
        std::os::unix::fs::symlink(&outside, cache.join("link")).unwrap();
        for file in [upper.join("link/new"), upper.join("both/new"), cache.join("both/old")] {
            fs::write(file, "x").unwrap();
        }
        merge(&upper, File::open(&cache).unwrap().as_fd(), top.path()).unwrap();
        assert_eq!(outside.read_dir().unwrap().count(), 0);
        for file in ["link/new", "both/new", "both/old"] {
            assert_eq!(fs::read(cache.join(file)).unwrap(), b"x", "{file}");
        }
        remove_tree(&cache).unwrap();
    }
}
