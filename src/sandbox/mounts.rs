//! The mounts that sbx makes itself, from outside, once bwrap has made the rest.
//!
//! bwrap reads the whole mount table for each of its own, and makes a file where one is missing.
//! These take microseconds, make nothing on the host, and can be made again during a run.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, OFlags};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};

use super::inside::Inside;
use super::private_copy::PrivateCopy;
use crate::host::beneath::open_under;
use crate::host::look::unless_absent;
use crate::plan::view::{Kind, Mount, View, rebase};
use crate::plan::{Plan, Reason};
use crate::sys::join;

/// Up to this many of the host's folders, bwrap is as quick as a copy of the mount table.
const FEW_FOLDERS: usize = 24;
/// Each is an open descriptor for a moment.
const MOST_FOLDERS: usize = 600;
/// A file can be replaced on the host just as it is being covered.
const TRIES: usize = 20;
/// Where bwrap mounts a lasting home, in the throwaway one that it then covers.
pub const WAITING_HOME: &str = ".sbx-home";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cover {
    ReadOnly,
    /// Still writable, but it cannot be renamed.
    Pin,
    Mask,
    /// A [`PrivateCopy`] takes its place. This is the path inside of the link to that.
    Copy(PathBuf),
    /// This folder of the host, read-only, on an empty folder that bwrap makes.
    Show(PathBuf),
}

/// By their path inside, and so parents first.
pub type Covers = BTreeMap<PathBuf, Cover>;

/// How the mount at `at` changes what its parent shows there, if that is all it does.
pub fn in_place(view: &View, at: &Path, mount: &Mount) -> Option<Cover> {
    let (top, above) = view.above(at)?;
    let shown = rebase(at, top, above.kind.source(top)?)?;
    match (&mount.kind, &above.kind) {
        (Kind::Hidden { .. }, _) => Some(Cover::Mask),
        (Kind::Read(source), _) if *source == shown => Some(Cover::ReadOnly),
        (Kind::Write(source), Kind::Write(_)) if *source == shown => Some(Cover::Pin),
        _ => None,
    }
}

/// The mounts of `view` that need not be bwrap's: none of them has one of bwrap's below it.
pub fn from_outside(view: &View) -> Covers {
    let shown = |at: &Path, mount: &Mount| match &mount.kind {
        Kind::Read(source) if mount.cause.reason == Reason::Shown => {
            let is_free = view.above(at).is_none_or(|(_, above)| above.kind == Kind::Private);
            is_free.then(|| source.clone())
        }
        _ => None,
    };
    let count = view.mounts().filter_map(|(at, mount)| shown(at, mount)).count();
    let mut room = if count > FEW_FOLDERS { MOST_FOLDERS } else { 0 };
    let (mut covers, mut bwraps) = (Covers::new(), HashSet::new());
    for (at, mount) in view.mounts().collect::<Vec<_>>().into_iter().rev() {
        let show = || {
            let source = shown(at, mount).filter(|source| room > 0 && source.is_dir())?;
            room -= 1;
            Some(Cover::Show(source))
        };
        match in_place(view, at, mount).or_else(show).filter(|_| !bwraps.contains(at)) {
            Some(cover) => drop(covers.insert(at.into(), cover)),
            None => bwraps.extend(at.ancestors()),
        }
    }
    covers
}

/// What is missing is passed over.
pub fn apply(inside: &Inside, covers: &Covers) -> io::Result<()> {
    if covers.is_empty() {
        return Ok(());
    }
    let (namespace, root) = (inside.mount_namespace.as_fd(), inside.root.as_fd());
    join::as_owner_of(namespace, &mut || {
        let mut folders = clone_host_folders(covers)?;
        join::enter(namespace)?;
        for (at, cover) in covers {
            let folder = folders.remove(at.as_path());
            for _ in 0..TRIES {
                let Some(place) = unless_absent(open_under(root, at, OFlags::PATH))? else { break };
                if unless_absent(mount(root, place.as_fd(), cover, folder.as_ref()))?.is_some() {
                    break;
                }
            }
        }
        Ok(())
    })
}

/// Puts the lasting home beneath all that is mounted in the home folder. bwrap would reach those
/// mount points by path, and follow a link that another run had just put in the way.
pub fn mount_lasting_home(inside: &Inside, plan: &Plan) -> io::Result<()> {
    let (namespace, root) = (inside.mount_namespace.as_fd(), inside.root.as_fd());
    let open = |path: &Path| open_under(root, path, OFlags::PATH);
    join::as_owner_of(namespace, &mut || {
        join::enter(namespace)?;
        let mut mounts = vec![(&*plan.home, clone(open(&plan.home.join(WAITING_HOME))?.as_fd())?)];
        for (at, mount) in plan.view.directly_in(&plan.home) {
            if !matches!(mount.kind, Kind::Link(_)) {
                mounts.push((at, clone(open(at)?.as_fd())?));
            }
        }
        mounts.into_iter().try_for_each(|(at, new)| attach(new, open(at)?))
    })
}

fn clone_host_folders(covers: &Covers) -> io::Result<BTreeMap<&Path, OwnedFd>> {
    let mut folders = BTreeMap::new();
    let mut root = None;
    for (at, cover) in covers {
        let Cover::Show(source) = cover else { continue };
        let root = match &root {
            Some(root) => root,
            None => {
                join::copy_host_mounts()?;
                &*root.insert(open_tree(CWD, "/", OpenTreeFlags::OPEN_TREE_CLOEXEC)?)
            }
        };
        let folder = open_under(root.as_fd(), source, OFlags::PATH | OFlags::DIRECTORY)?;
        folders.insert(at.as_path(), closed_clone(folder.as_fd())?);
    }
    Ok(folders)
}

pub(super) fn mount(
    root: BorrowedFd,
    place: BorrowedFd,
    cover: &Cover,
    folder: Option<&OwnedFd>,
) -> io::Result<()> {
    let kind_of =
        |fd: BorrowedFd| rustix::fs::fstat(fd).map(|about| FileType::from_raw_mode(about.st_mode));
    let new = match cover {
        Cover::ReadOnly => closed_clone(place)?,
        Cover::Pin => clone(place)?,
        Cover::Mask if kind_of(place)? == FileType::Directory => empty_folder()?,
        // The mount allows no devices, so opening it fails.
        Cover::Mask => closed_clone(open_under(root, "/dev/null".as_ref(), OFlags::PATH)?.as_fd())?,
        Cover::Copy(link) => {
            let is_folder = kind_of(place)? == FileType::Directory;
            match PrivateCopy::open(root, link, is_folder) {
                Ok(copy) => clone(copy.as_fd())?,
                Err(_) => closed_clone(place)?,
            }
        }
        Cover::Show(_) => folder.ok_or(io::ErrorKind::InvalidInput)?.try_clone()?,
    };
    attach(new, place)
}

pub(super) fn attach(new: OwnedFd, place: impl AsFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(new, "", place, "", flags)?)
}

pub(super) fn clone(place: BorrowedFd) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    Ok(open_tree(place, "", flags)?)
}

fn closed_clone(place: BorrowedFd) -> io::Result<OwnedFd> {
    let mount = clone(place)?;
    join::change_mount(mount.as_fd(), join::MountAttributes::Closed).map(|()| mount)
}

fn empty_folder() -> io::Result<OwnedFd> {
    let context = fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_set_string(&context, "mode", "555")?;
    fsconfig_create(&context)?;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)?)
}
