//! Lets a live overlay see what has changed in the folder beneath it.

use std::io;
use std::os::fd::AsFd;

use rustix::fs::OFlags;
use rustix::mount::{FsPickFlags, fsconfig_reconfigure, fspick};

use super::inside::Inside;
use crate::plan::view::{Kind, View};
use crate::sys::join;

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
