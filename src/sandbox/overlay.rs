//! The overlays of a stage. sbx mounts them from outside, since bwrap can only from version 0.11.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, FsPickFlags, MountAttrFlags, fsconfig_create, fsconfig_reconfigure,
    fsconfig_set_flag, fsconfig_set_string, fsmount, fsopen, fspick,
};

use super::inside::Inside;
use super::mounts::{self, Covers};
use crate::host::beneath::open_under;
use crate::host::look::unless_absent;
use crate::plan::Plan;
use crate::plan::view::{Kind, View};
use crate::sys::join;

/// The folders of the host that an overlay is made of.
pub struct Layers<'a> {
    pub lower: &'a Path,
    pub upper: &'a Path,
    pub work: &'a Path,
}

/// `None` unless the mount of that `kind` at `at` is an overlay.
pub fn layers<'a>(plan: &'a Plan, at: &'a Path, kind: &'a Kind) -> Option<Layers<'a>> {
    match (kind, &plan.options.overlay) {
        (Kind::Staged, Some(stage)) => {
            Some(Layers { lower: at, upper: &stage.upper, work: &stage.work })
        }
        (Kind::Layered { lower, upper, work }, _) => Some(Layers { lower, upper, work }),
        _ => None,
    }
}

/// Puts each overlay in place of the empty folder that bwrap has made for it, and beneath what
/// bwrap has mounted in that. `covers` are left for later.
pub fn mount_all(inside: &Inside, plan: &Plan, covers: &Covers) -> io::Result<()> {
    let all =
        plan.view.mounts().filter_map(|(at, mount)| Some((at, layers(plan, at, &mount.kind)?)));
    let all: Vec<_> = all.collect();
    if all.is_empty() {
        return Ok(());
    }
    let namespace = inside.mount_namespace.as_fd();
    let root = inside.root.as_fd();
    join::as_owner_of(namespace, &mut || {
        join::copy_host_mounts()?;
        let made = all.iter().map(|(_, layers)| make(layers)).collect::<io::Result<Vec<_>>>()?;
        join::enter(namespace)?;
        for ((top, _), overlay) in all.iter().zip(made) {
            let mut within = Vec::new();
            for (at, _) in plan.view.directly_in(top).filter(|(at, _)| !covers.contains_key(*at)) {
                let place = File::from(open_under(root, at, OFlags::PATH)?);
                within.push((at, place.metadata()?.is_dir(), mounts::clone(place.as_fd())?));
            }
            mounts::attach(overlay, open_under(root, top, OFlags::PATH)?)?;
            for (at, is_folder, mount) in within {
                mounts::attach(mount, mount_point(root, at, is_folder)?)?;
            }
        }
        Ok(())
    })
}

fn make(Layers { lower, upper, work }: &Layers) -> io::Result<OwnedFd> {
    let context = fsopen("overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
    // A descriptor's name needs no escaping. Older kernels look it up only at the end.
    let mut folders = Vec::new();
    for (key, path) in [("lowerdir", lower), ("upperdir", upper), ("workdir", work)] {
        let folder = File::open(path)?;
        fsconfig_set_string(&context, key, format!("/proc/self/fd/{}", folder.as_raw_fd()))?;
        folders.push(folder);
    }
    fsconfig_set_flag(&context, "userxattr")?;
    fsconfig_create(&context)?;
    let closed = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, closed)?)
}

/// Opens `at`, which is made if it is missing, as bwrap would make it.
fn mount_point(root: BorrowedFd, at: &Path, is_folder: bool) -> io::Result<OwnedFd> {
    if let Some(place) = unless_absent(open_under(root, at, OFlags::PATH))? {
        return Ok(place);
    }
    let (parent, name) = at.parent().zip(at.file_name()).ok_or(io::ErrorKind::NotFound)?;
    let parent = mount_point(root, parent, true)?;
    if is_folder {
        rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(0o755))?;
    } else {
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        rustix::fs::openat(parent, name, flags, Mode::from_raw_mode(0o444))?;
    }
    open_under(root, at, OFlags::PATH)
}

/// An overlay remembers each name that it has looked up, and so goes on showing a file that was
/// replaced or removed. Reconfiguring it, even with no option, drops those that are not in use.
pub fn forget_lookups(inside: &Inside, view: &View) -> io::Result<()> {
    let namespace = inside.mount_namespace.as_fd();
    join::as_owner_of(namespace, &mut || {
        join::enter(namespace)?;
        for (at, mount) in view.mounts() {
            if matches!(mount.kind, Kind::Staged | Kind::Layered { .. }) {
                let top = inside.open(at, OFlags::PATH)?;
                let flags = FsPickFlags::FSPICK_CLOEXEC | FsPickFlags::FSPICK_EMPTY_PATH;
                fsconfig_reconfigure(fspick(top, "", flags)?)?;
            }
        }
        Ok(())
    })
}
