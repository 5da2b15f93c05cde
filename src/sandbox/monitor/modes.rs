//! A file's mode, owner and extended attributes, over which Landlock has no say. Here the monitor is a
//! wall: it makes each such change itself, and only where the command could write.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use libc::*;
use rustix::fs::{AtFlags, FileType, Gid, Mode, Uid, XattrFlags};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::calls::FCHMODAT2;
use super::grants::Grants;
use super::paths::read_path;
use super::target::Target;
use crate::sys::notify::{Answer, Notification, read_memory};

/// The `libc` crate does not name these everywhere.
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const LARGEST_VALUE: usize = 64 << 10;

#[rustfmt::skip]
pub const CALLS: &[c_long] = &[
    SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_setxattr, SYS_lsetxattr,
    SYS_fsetxattr, SETXATTRAT, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, REMOVEXATTRAT,
    #[cfg(target_arch = "x86_64")] SYS_chmod,
    #[cfg(target_arch = "x86_64")] SYS_chown,
    #[cfg(target_arch = "x86_64")] SYS_lchown,
];

/// How a call's first arguments name the file.
enum Naming {
    Descriptor,
    /// With the flags that a call of the `at` kind would have.
    Path(c_int),
    FolderAndPath(c_int),
}

enum Change {
    Mode,
    Owner,
    SetAttribute,
    RemoveAttribute,
}

/// `is_awaited` says that the caller still waits, so that what was read was its own.
pub fn answer(call: &Notification, grants: &Grants, is_awaited: &dyn Fn() -> bool) -> Answer {
    match without_capabilities(|| change(call, grants, is_awaited)) {
        Ok(()) => Answer::Succeed,
        Err(error) => Answer::Fail(error.raw_os_error().unwrap_or(EIO)),
    }
}

/// The command has none, and this thread must not lend it root's.
fn without_capabilities(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let own = capabilities(None)?;
    if own.effective.is_empty() {
        return work();
    }
    set_capabilities(None, CapabilitySets { effective: CapabilitySet::empty(), ..own })?;
    let result = work();
    set_capabilities(None, own)?;
    result
}

fn kind_of(call: &Notification) -> Option<(Naming, Change)> {
    let flags = |place: usize| call.arguments[place] as c_int;
    #[allow(non_upper_case_globals, reason = "they are the C library's names")]
    Some(match call.number {
        SYS_fchmod => (Naming::Descriptor, Change::Mode),
        SYS_fchmodat => (Naming::FolderAndPath(0), Change::Mode),
        FCHMODAT2 => (Naming::FolderAndPath(flags(3)), Change::Mode),
        SYS_fchown => (Naming::Descriptor, Change::Owner),
        SYS_fchownat => (Naming::FolderAndPath(flags(4)), Change::Owner),
        SYS_setxattr => (Naming::Path(0), Change::SetAttribute),
        SYS_lsetxattr => (Naming::Path(AT_SYMLINK_NOFOLLOW), Change::SetAttribute),
        SYS_fsetxattr => (Naming::Descriptor, Change::SetAttribute),
        SYS_removexattr => (Naming::Path(0), Change::RemoveAttribute),
        SYS_lremovexattr => (Naming::Path(AT_SYMLINK_NOFOLLOW), Change::RemoveAttribute),
        SYS_fremovexattr => (Naming::Descriptor, Change::RemoveAttribute),
        #[cfg(target_arch = "x86_64")]
        SYS_chmod => (Naming::Path(0), Change::Mode),
        #[cfg(target_arch = "x86_64")]
        SYS_chown => (Naming::Path(0), Change::Owner),
        #[cfg(target_arch = "x86_64")]
        SYS_lchown => (Naming::Path(AT_SYMLINK_NOFOLLOW), Change::Owner),
        // The two calls of Linux 6.13 are absent, and their callers fall back on the older ones.
        _ => return None,
    })
}

fn change(call: &Notification, grants: &Grants, is_awaited: &dyn Fn() -> bool) -> io::Result<()> {
    let (naming, change) = kind_of(call).ok_or(Errno::NOSYS)?;
    let (thread, [first, second, ..]) = (call.thread, call.arguments);
    let (target, rest) = match naming {
        Naming::Descriptor => (Target::behind(thread, first as i32)?, &call.arguments[1..]),
        Naming::Path(flags) => (open(thread, AT_FDCWD, first, flags)?, &call.arguments[1..]),
        Naming::FolderAndPath(flags) => {
            (open(thread, first as i32, second, flags)?, &call.arguments[2..])
        }
    };
    if !may_change(&target, grants)? || !is_awaited() {
        return Err(Errno::ACCESS.into());
    }
    let name =
        || Ok::<OsString, io::Error>(read_path(thread, rest[0])?.ok_or(Errno::RANGE)?.into());
    match change {
        Change::Mode => rustix::fs::chmod(target.link(), Mode::from_raw_mode(rest[0] as u32))?,
        Change::Owner => {
            let id = |id: u64| Some(id as u32).filter(|id| *id != u32::MAX);
            let (owner, group) = (id(rest[0]).map(Uid::from_raw), id(rest[1]).map(Gid::from_raw));
            rustix::fs::chownat(&target.0, "", owner, group, AtFlags::EMPTY_PATH)?;
        }
        Change::SetAttribute => {
            let value = read_value(thread, rest[1], rest[2] as usize)?;
            let flags = XattrFlags::from_bits_retain(rest[3] as u32);
            rustix::fs::setxattr(target.link(), name()?, &value, flags)?;
        }
        Change::RemoveAttribute => rustix::fs::removexattr(target.link(), name()?)?,
    }
    Ok(())
}

fn open(thread: i32, folder: i32, address: u64, flags: c_int) -> io::Result<Target> {
    if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
        return Err(Errno::INVAL.into());
    }
    match read_path(thread, address)? {
        Some(path) => Target::at(thread, folder, &path, flags & AT_SYMLINK_NOFOLLOW == 0),
        None if flags & AT_EMPTY_PATH != 0 => Target::behind(thread, folder),
        None => Err(Errno::NOENT.into()),
    }
}

fn may_change(target: &Target, grants: &Grants) -> io::Result<bool> {
    let about = rustix::fs::fstat(&target.0)?;
    let real: PathBuf = target.real_path()?;
    // Every process on the machine shares /dev/null and its like.
    if FileType::from_raw_mode(about.st_mode) == FileType::CharacterDevice {
        return Ok(real.starts_with("/dev/pts") && grants.may_write(&real));
    }
    // A pipe, a socket or a file in memory has no name that another process could find it by.
    Ok(grants.may_write(&real) || real.is_relative() || about.st_nlink == 0)
}

fn read_value(thread: i32, address: u64, size: usize) -> io::Result<Vec<u8>> {
    if size > LARGEST_VALUE {
        return Err(Errno::TOOBIG.into());
    }
    let mut value = vec![0; size];
    if read_memory(thread, address, &mut value).len() < size {
        return Err(Errno::FAULT.into());
    }
    Ok(value)
}
