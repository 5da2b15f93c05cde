//! A command's Unix sockets, on a kernel whose Landlock cannot guard them: each leads to a listener
//! of the sandbox's own, or to a socket that the profile grants.
//!
//! A command can move or link any file in its workspace, so no listener is known by its path. The
//! kernel says which file it is bound to.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::fs::{AtFlags, StatxFlags};
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;

use super::super::grants::Grants;
use super::super::target::Target;
use super::address::Address;
use super::{Progress, start_connecting};
use crate::net::diag;

const FIRST_SWEEP: usize = 64;

pub struct Unix {
    grants: Arc<Grants>,
    listeners: Vec<OwnListener>,
    sweep_at: usize,
}

/// It may have been closed since it listened.
struct OwnListener {
    inode: u32,
    cookie: u64,
    name: Name,
}

#[derive(PartialEq)]
enum Name {
    /// As [`diag::UnixSocket`] has it.
    File((u64, u32)),
    Abstract(Vec<u8>),
}

impl Unix {
    pub fn new(grants: Arc<Grants>) -> Self {
        Self { grants, listeners: Vec::new(), sweep_at: FIRST_SWEEP }
    }

    pub fn listen(&mut self, socket: &OwnedFd, backlog: i32) -> io::Result<()> {
        rustix::net::listen(socket, backlog)?;
        let inode = rustix::fs::fstat(socket)?.st_ino as u32;
        let found = diag::unix_socket(inode)?.ok_or(Errno::OPNOTSUPP)?;
        let address = SocketAddrUnix::try_from(rustix::net::getsockname(socket)?)?;
        let name = match (found.file, address.abstract_name()) {
            (Some(file), _) => Name::File(file),
            (None, name) => Name::Abstract(name.unwrap_or_default().into()),
        };
        if self.listeners.len() >= self.sweep_at {
            self.listeners.retain(|listener| listener.is_open().unwrap_or(true));
            self.sweep_at = (self.listeners.len() * 2).max(FIRST_SWEEP);
        }
        self.listeners.push(OwnListener { inode, cookie: found.cookie, name });
        Ok(())
    }

    pub fn connect(&self, socket: &OwnedFd, thread: i32, to: &Address) -> io::Result<Progress> {
        match to {
            Address::Abstract(name) if self.has_listener(&Name::Abstract(name.clone()))? => {
                start_connecting(socket, &SocketAddrUnix::new_abstract_name(name)?)
            }
            Address::Abstract(_) => Err(Errno::CONNREFUSED.into()),
            Address::Path(path) => {
                let file = Target::at(thread, libc::AT_FDCWD, path, true)?;
                let real = file.real_path()?;
                let is_own =
                    self.grants.may_write(&real) && self.has_listener(&name_of(&file.0)?)?;
                if !is_own && !self.grants.may_connect(&real) {
                    // A client takes this for a socket that its server left behind, as it may be.
                    return Err(Errno::CONNREFUSED.into());
                }
                start_connecting(socket, &SocketAddrUnix::new(file.link())?)
            }
            _ => Err(Errno::INVAL.into()),
        }
    }

    fn has_listener(&self, name: &Name) -> io::Result<bool> {
        for listener in self.listeners.iter().filter(|listener| listener.name == *name) {
            if listener.is_open()? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl OwnListener {
    /// While it is, no other socket can have its name or its file's inode.
    fn is_open(&self) -> io::Result<bool> {
        Ok(diag::unix_socket(self.inode)?.is_some_and(|found| found.cookie == self.cookie))
    }
}

/// On btrfs and overlayfs, `stat` gives a file another device than that of its filesystem.
fn name_of(file: &OwnedFd) -> io::Result<Name> {
    let wanted = StatxFlags::INO | StatxFlags::MNT_ID;
    let about = rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, wanted)?;
    let mounts = std::fs::read("/proc/self/mountinfo")?;
    let device_in = |line: &str| {
        let mut fields = line.split(' ');
        fields.next().filter(|id| id.parse() == Ok(about.stx_mnt_id))?;
        let (major, minor) = fields.nth(1)?.split_once(':')?;
        Some(rustix::fs::makedev(major.parse().ok()?, minor.parse().ok()?))
    };
    let device = String::from_utf8_lossy(&mounts).lines().find_map(device_in);
    Ok(Name::File((device.ok_or(Errno::CONNREFUSED)?, about.stx_ino as u32)))
}
