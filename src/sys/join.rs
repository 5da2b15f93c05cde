//! Work done inside another process's namespaces, by a short-lived helper.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::thread::move_into_link_name_space;

use super::checked;

/// `_IO(0xb7, 1)`, of ioctl_nsfs(2).
const NS_GET_USERNS: libc::c_int = 0xb701;

/// Runs `task` with every capability over `namespace`, which the task can then [`enter`].
///
/// The helper shares our memory and descriptors, and this thread waits for it. It stays in our PID
/// namespace, where no sandboxed process can name it.
pub fn as_owner_of(
    namespace: BorrowedFd,
    task: &mut dyn FnMut() -> io::Result<()>,
) -> io::Result<()> {
    // Lets the tests stand in for a host that forbids this. A release build does not read it.
    if cfg!(debug_assertions) && std::env::var_os("SBX_TEST_NO_JOIN").is_some() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    // SAFETY: this request takes no argument.
    let owner = checked(unsafe { libc::ioctl(namespace.as_raw_fd(), NS_GET_USERNS as _) })?;
    // SAFETY: the kernel has just made this descriptor.
    let owner = unsafe { OwnedFd::from_raw_fd(owner as i32) };
    let mut result = Err(io::ErrorKind::Interrupted.into());
    let pid = super::spawn::vfork(libc::CLONE_FILES, &mut || {
        result = match move_into_link_name_space(owner.as_fd(), None) {
            // The second says that we are in it already.
            Ok(()) | Err(rustix::io::Errno::INVAL) => task(),
            Err(error) => Err(error.into()),
        };
    })?;
    super::spawn::wait(pid);
    result
}

/// For the task of [`as_owner_of`].
pub fn enter(namespace: BorrowedFd) -> io::Result<()> {
    Ok(move_into_link_name_space(namespace, None)?)
}

/// Runs `step` in a child, which for the same task is in the PID namespace that it has entered. That
/// process shares our memory, so call this only while no command is there.
pub fn in_child(step: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()> {
    let mut result = Err(io::ErrorKind::Interrupted.into());
    super::spawn::wait(super::spawn::vfork(libc::CLONE_FILES, &mut || result = step())?);
    result
}

/// For the same task: a copy of the host's mounts, parts of which it may then clone.
pub fn copy_host_mounts() -> io::Result<()> {
    // SAFETY: unshare touches no memory, and this flag leaves the descriptors shared.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNS) }).map(drop)
}

pub enum MountAttributes {
    /// It and all below it are closed to devices and set-id programs.
    Plain,
    /// They are read-only too.
    Closed,
    /// It alone is no longer read-only.
    Writable,
}

/// Changes a detached mount.
pub fn change_mount(mount: BorrowedFd, wanted: MountAttributes) -> io::Result<()> {
    const AT_RECURSIVE: libc::c_int = 0x8000;
    const READ_ONLY: u64 = 1;
    const NO_SET_ID_OR_DEVICES: u64 = 0b110;
    let (set, clear, depth) = match wanted {
        MountAttributes::Plain => (NO_SET_ID_OR_DEVICES, 0, AT_RECURSIVE),
        MountAttributes::Closed => (NO_SET_ID_OR_DEVICES | READ_ONLY, 0, AT_RECURSIVE),
        MountAttributes::Writable => (0, READ_ONLY, 0),
    };
    // The fields of `struct mount_attr`.
    let attributes: [u64; 4] = [set, clear, 0, 0];
    let (fd, flags) = (mount.as_raw_fd(), libc::AT_EMPTY_PATH | depth);
    // SAFETY: the path is a C string, and the attributes have the size given.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            fd,
            c"".as_ptr(),
            flags,
            &attributes,
            size_of_val(&attributes),
        )
    };
    checked(result).map(drop)
}
