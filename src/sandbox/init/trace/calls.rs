//! The system calls that name a path or an address, and how to read their arguments.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use libc::*;
use seccompiler::SeccompCmpArgLen::Qword;
use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

use crate::sandbox::attempt::{Attempt, Use};
use crate::sys::trace::read_memory;

/// Tells our filter's stops from those of any other.
pub const MARK: u16 = 0x5b78;
/// Newer than the C library's tables, and the same on every architecture.
const FCHMODAT2: c_long = 452;

/// Where an operand is, by the position of its argument.
#[derive(Clone, Copy)]
enum Operand {
    Path(usize),
    /// A folder's descriptor, and then a path.
    At(usize),
    /// An address, and then its length.
    Address(usize),
}

#[derive(Clone, Copy)]
enum Purpose {
    Is(Use),
    /// The argument after the path holds open's flags.
    Open,
    /// It points to them.
    OpenHow,
    /// It holds access's mode.
    Access,
}

use Operand::*;
use Purpose::*;

/// readlink is left out: compilers call it for each part of each header's path.
const CALLS: &[(c_long, Operand, Purpose)] = &[
    (SYS_openat, At(0), Open),
    (SYS_openat2, At(0), OpenHow),
    (SYS_newfstatat, At(0), Is(Use::Look)),
    (SYS_statx, At(0), Is(Use::Look)),
    (SYS_faccessat, At(0), Access),
    (SYS_faccessat2, At(0), Access),
    (SYS_chdir, Path(0), Is(Use::Read)),
    (SYS_execve, Path(0), Is(Use::Run)),
    (SYS_execveat, At(0), Is(Use::Run)),
    (SYS_truncate, Path(0), Is(Use::Change)),
    (SYS_fchmodat, At(0), Is(Use::Change)),
    (FCHMODAT2, At(0), Is(Use::Change)),
    (SYS_fchownat, At(0), Is(Use::Change)),
    (SYS_utimensat, At(0), Is(Use::Change)),
    (SYS_mkdirat, At(0), Is(Use::MakeFolder)),
    (SYS_mknodat, At(0), Is(Use::Replace)),
    (SYS_symlinkat, At(1), Is(Use::Replace)),
    (SYS_linkat, At(2), Is(Use::Replace)),
    (SYS_unlinkat, At(0), Is(Use::Remove)),
    (SYS_renameat2, At(0), Is(Use::Remove)),
    (SYS_renameat2, At(2), Is(Use::Replace)),
    (SYS_connect, Address(1), Is(Use::Connect)),
    (SYS_sendto, Address(4), Is(Use::Connect)),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Operand, Purpose)] = &[
    (SYS_open, Path(0), Open),
    (SYS_creat, Path(0), Is(Use::Create)),
    (SYS_stat, Path(0), Is(Use::Look)),
    (SYS_lstat, Path(0), Is(Use::Look)),
    (SYS_access, Path(0), Access),
    (SYS_chmod, Path(0), Is(Use::Change)),
    (SYS_chown, Path(0), Is(Use::Change)),
    (SYS_lchown, Path(0), Is(Use::Change)),
    (SYS_mkdir, Path(0), Is(Use::MakeFolder)),
    (SYS_mknod, Path(0), Is(Use::Replace)),
    (SYS_symlink, Path(1), Is(Use::Replace)),
    (SYS_link, Path(1), Is(Use::Replace)),
    (SYS_unlink, Path(0), Is(Use::Remove)),
    (SYS_rmdir, Path(0), Is(Use::Remove)),
    (SYS_rename, Path(0), Is(Use::Remove)),
    (SYS_rename, Path(1), Is(Use::Replace)),
    (SYS_renameat, At(0), Is(Use::Remove)),
    (SYS_renameat, At(2), Is(Use::Replace)),
];
/// renameat, which the `libc` crate names for only some of aarch64's C libraries.
#[cfg(target_arch = "aarch64")]
const OLDER_CALLS: &[(c_long, Operand, Purpose)] =
    &[(38, At(0), Is(Use::Remove)), (38, At(2), Is(Use::Replace))];
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const OLDER_CALLS: &[(c_long, Operand, Purpose)] = &[];

pub fn filter() -> Result<BpfProgram> {
    let mut rules: BTreeMap<_, _> =
        CALLS.iter().chain(OLDER_CALLS).map(|(number, ..)| (*number, Vec::new())).collect();
    // These are as often made on a descriptor alone.
    let names_a_path = MaskedEq(AT_EMPTY_PATH as u64);
    for (number, argument, comparison) in [
        (SYS_newfstatat, 3, names_a_path.clone()),
        (SYS_statx, 2, names_a_path),
        (SYS_utimensat, 1, Ne),
        (SYS_sendto, 4, Ne),
    ] {
        let condition = SeccompCondition::new(argument, Qword, comparison, 0)?;
        rules.insert(number, vec![SeccompRule::new(vec![condition])?]);
    }
    let stop = SeccompAction::Trace(MARK.into());
    let architecture = std::env::consts::ARCH;
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, stop, architecture.try_into()?)?
        .try_into()?)
}

/// A call of a thread that is stopped, and so can be read.
#[derive(Clone, Copy)]
pub struct Call {
    pub thread: i32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

impl Call {
    /// What it tried. Only the operands whose use is `wanted` are read from its memory.
    pub fn attempts(self, wanted: impl Fn(Use) -> bool) -> impl Iterator<Item = Attempt> {
        let rows = CALLS.iter().chain(OLDER_CALLS).filter(move |row| row.0 == self.number);
        rows.filter_map(move |&(_, operand, purpose)| {
            let (folder, position) = match operand {
                Path(position) | Address(position) => (AT_FDCWD, position),
                At(position) => (self.arguments[position] as c_int, position + 1),
            };
            let pointer = self.arguments[position];
            let next = self.arguments[position + 1];
            let used = self.use_of(purpose, next).filter(|used| wanted(*used))?;
            if let Address(_) = operand {
                return self.address(pointer, next as u32 as usize);
            }
            let mut buffer = [0; PATH_MAX as usize];
            let name = CStr::from_bytes_until_nul(read_memory(self.thread, pointer, &mut buffer));
            Some(Attempt::Path(self.absolute(folder, name.ok()?.to_bytes())?.into(), used))
        })
    }

    fn use_of(self, purpose: Purpose, argument: u64) -> Option<Use> {
        let flags = argument as c_int;
        Some(match purpose {
            Is(used) => used,
            Access if flags & W_OK != 0 => Use::Change,
            Access => Use::Look,
            Open if flags & O_PATH != 0 => Use::Look,
            Open if flags & O_CREAT != 0 => Use::Create,
            Open if flags & O_ACCMODE != O_RDONLY => Use::Change,
            Open => Use::Read,
            OpenHow => {
                let flags = *read_memory(self.thread, argument, &mut [0; 8]).first_chunk()?;
                self.use_of(Open, u64::from_ne_bytes(flags))?
            }
        })
    }

    fn absolute(self, folder: c_int, name: &[u8]) -> Option<PathBuf> {
        let start = match (name.first()?, folder) {
            (b'/', _) => PathBuf::new(),
            (_, AT_FDCWD) => std::fs::read_link(format!("/proc/{}/cwd", self.thread)).ok()?,
            _ => std::fs::read_link(format!("/proc/{}/fd/{folder}", self.thread)).ok()?,
        };
        let path: PathBuf = start.join(Path::new(OsStr::from_bytes(name))).components().collect();
        path.is_absolute().then_some(path)
    }

    fn address(self, pointer: u64, length: usize) -> Option<Attempt> {
        let mut buffer = [0; size_of::<sockaddr_storage>()];
        let (family, rest) =
            read_memory(self.thread, pointer, buffer.get_mut(..length)?).split_first_chunk()?;
        let address: IpAddr = match c_int::from(u16::from_ne_bytes(*family)) {
            AF_INET => (*rest.get(2..)?.first_chunk::<4>()?).into(),
            AF_INET6 => (*rest.get(6..)?.first_chunk::<16>()?).into(),
            AF_UNIX => {
                let path = self.absolute(AT_FDCWD, rest.split(|byte| *byte == 0).next()?)?;
                return Some(Attempt::Path(path.into(), Use::Connect));
            }
            _ => return None,
        };
        let port = u16::from_be_bytes(*rest.first_chunk()?);
        Some(Attempt::Address(SocketAddr::new(crate::policy::Host::normal_address(address), port)))
    }
}
