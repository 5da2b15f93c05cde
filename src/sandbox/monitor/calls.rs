//! The calls that `--explain` watches: those that name a path or an address.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use libc::*;
use seccompiler::sock_filter;

use super::paths::read_path;
use super::sockets::address::Address as Named;
use crate::policy::Host;
use crate::sandbox::attempt::Use;
use crate::sys::notify::{Notification, read_memory};

/// The `libc` crate names it for only some of aarch64's C libraries.
pub const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
/// Newer than the C library's tables, and the same on every architecture.
pub const FCHMODAT2: c_long = 452;

/// What a waiting call is about to try.
pub enum Target {
    /// The path is absolute.
    Path(PathBuf, Manner),
    Address {
        address: SocketAddr,
        thread: i32,
        socket: i32,
    },
    /// It asks the monitor for a socket of a kind that the monitor does not make.
    Datagrams,
}

/// How a call treats its path.
#[derive(Clone, Copy)]
pub struct Manner {
    pub used: Use,
    /// It follows a symlink at the path's end.
    pub follows: bool,
    /// What it does if something is there already, where that differs. `None` if it then fails.
    pub if_there: Option<Use>,
    /// The `landlock` backend can refuse it. It cannot refuse a look or a change of times.
    pub needs_right: bool,
}

const fn plain(used: Use) -> Manner {
    Manner { used, follows: true, if_there: Some(used), needs_right: true }
}

pub const RUN: Manner = plain(Use::Run);
const LOOK: Manner = Manner { needs_right: false, ..plain(Use::Look) };
const ENTER: Manner = Manner { needs_right: false, ..plain(Use::Read) };
const CHANGE: Manner = plain(Use::Change);
const TOUCH: Manner = Manner { needs_right: false, ..CHANGE };
const REMOVE: Manner = Manner { follows: false, ..plain(Use::Remove) };
const REPLACE: Manner = Manner { follows: false, ..plain(Use::Replace) };
const MAKE: Manner = Manner { if_there: None, ..REPLACE };
const MAKE_FOLDER: Manner = Manner { used: Use::MakeFolder, ..MAKE };

/// Where an operand is, by the position of its argument.
#[derive(Clone, Copy)]
enum Operand {
    Name(usize),
    /// A folder's descriptor, and then a path.
    At(usize),
    /// An address, and then its length.
    Address(usize),
}

#[derive(Clone, Copy)]
enum Purpose {
    Is(Manner),
    /// The argument at this position may hold `AT_SYMLINK_NOFOLLOW`.
    Flagged(Manner, usize),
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
    (SYS_newfstatat, At(0), Flagged(LOOK, 3)),
    (SYS_statx, At(0), Flagged(LOOK, 2)),
    (SYS_faccessat, At(0), Access),
    (SYS_faccessat2, At(0), Access),
    (SYS_chdir, Name(0), Is(ENTER)),
    (SYS_execve, Name(0), Is(RUN)),
    (SYS_execveat, At(0), Is(RUN)),
    (SYS_truncate, Name(0), Is(CHANGE)),
    (SYS_fchmodat, At(0), Is(CHANGE)),
    (FCHMODAT2, At(0), Flagged(CHANGE, 3)),
    (SYS_fchownat, At(0), Flagged(CHANGE, 4)),
    (SYS_utimensat, At(0), Flagged(TOUCH, 3)),
    (SYS_mkdirat, At(0), Is(MAKE_FOLDER)),
    (SYS_mknodat, At(0), Is(MAKE)),
    (SYS_symlinkat, At(1), Is(MAKE)),
    (SYS_linkat, At(2), Is(MAKE)),
    (SYS_unlinkat, At(0), Is(REMOVE)),
    (SYS_renameat2, At(0), Is(REMOVE)),
    (SYS_renameat2, At(2), Is(REPLACE)),
    (RENAMEAT, At(0), Is(REMOVE)),
    (RENAMEAT, At(2), Is(REPLACE)),
    (SYS_connect, Address(1), Is(plain(Use::Connect))),
    (SYS_sendto, Address(4), Is(plain(Use::Connect))),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Operand, Purpose)] = &[
    (SYS_open, Name(0), Open),
    (SYS_creat, Name(0), Is(plain(Use::Create))),
    (SYS_stat, Name(0), Is(LOOK)),
    (SYS_lstat, Name(0), Is(Manner { follows: false, ..LOOK })),
    (SYS_access, Name(0), Access),
    (SYS_chmod, Name(0), Is(CHANGE)),
    (SYS_chown, Name(0), Is(CHANGE)),
    (SYS_lchown, Name(0), Is(Manner { follows: false, ..CHANGE })),
    (SYS_mkdir, Name(0), Is(MAKE_FOLDER)),
    (SYS_mknod, Name(0), Is(MAKE)),
    (SYS_symlink, Name(1), Is(MAKE)),
    (SYS_link, Name(1), Is(MAKE)),
    (SYS_unlink, Name(0), Is(REMOVE)),
    (SYS_rmdir, Name(0), Is(REMOVE)),
    (SYS_rename, Name(0), Is(REMOVE)),
    (SYS_rename, Name(1), Is(REPLACE)),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, Operand, Purpose)] = &[];

/// These are as often made on a descriptor alone. They name something only if this argument has
/// one of these bits, or only if it has none.
const ON_DESCRIPTORS: &[(c_long, u32, u32, bool)] = &[
    (SYS_newfstatat, 3, AT_EMPTY_PATH as u32, false),
    (SYS_statx, 2, AT_EMPTY_PATH as u32, false),
    (SYS_utimensat, 1, u32::MAX, true),
    (SYS_sendto, 5, u32::MAX, true),
];

/// Instructions that send these calls to the monitor, and leave the rest to those that follow.
pub fn instructions() -> Vec<sock_filter> {
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let unless = |call: c_long, skip| instruction(BPF_JMP | BPF_JEQ | BPF_K, call as u32, 0, skip);
    let watch = || instruction(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF, 0, 0);
    let mut program = vec![load(0)];
    for (call, ..) in CALLS.iter().chain(OLDER_CALLS) {
        let Some(&(_, argument, bits, has)) = ON_DESCRIPTORS.iter().find(|it| it.0 == *call) else {
            program.extend([unless(*call, 1), watch()]);
            continue;
        };
        let test = instruction(BPF_JMP | BPF_JSET | BPF_K, bits, u8::from(!has), u8::from(has));
        program.extend([unless(*call, 4), load(16 + 8 * argument), test, watch(), load(0)]);
    }
    program
}

/// What `call` names. It fails if the caller cannot be read.
pub fn targets(call: &Notification) -> io::Result<Vec<Target>> {
    let mut targets = Vec::new();
    if call.number == SYS_socket && is_for_datagrams(call) {
        targets.push(Target::Datagrams);
    }
    let rows = CALLS.iter().chain(OLDER_CALLS).filter(|row| row.0 == call.number);
    for &(_, operand, purpose) in rows {
        let (folder, position) = match operand {
            Name(position) | Address(position) => (AT_FDCWD, position),
            At(position) => (call.arguments[position] as c_int, position + 1),
        };
        let pointer = call.arguments[position];
        let next = call.arguments[position + 1];
        let Some(manner) = manner(call, purpose, next) else { continue };
        if let Address(_) = operand {
            targets.extend(address(call, pointer, next as u32 as usize, manner));
        } else if let Some(path) = read_path(call.thread, pointer)? {
            targets.extend(absolute(call.thread, folder, &path).map(|it| Target::Path(it, manner)));
        }
    }
    Ok(targets)
}

/// libc and curl make a plain datagram socket in passing, to learn about routes, and do without.
fn is_for_datagrams(call: &Notification) -> bool {
    let [family, kind, protocol, ..] = call.arguments.map(|argument| argument as c_int);
    let is_in_passing = protocol == 0 && kind & SOCK_NONBLOCK == 0;
    let kind = kind & !(SOCK_NONBLOCK | SOCK_CLOEXEC);
    matches!(family, AF_INET | AF_INET6) && kind != SOCK_STREAM && !is_in_passing
}

fn manner(call: &Notification, purpose: Purpose, argument: u64) -> Option<Manner> {
    let flags = argument as c_int;
    Some(match purpose {
        Is(manner) => manner,
        Flagged(manner, at) => {
            Manner { follows: call.arguments[at] as c_int & AT_SYMLINK_NOFOLLOW == 0, ..manner }
        }
        Access if flags & W_OK != 0 => TOUCH,
        Access if flags & R_OK != 0 => ENTER,
        Access => LOOK,
        Open => opening(flags),
        OpenHow => {
            let flags = *read_memory(call.thread, argument, &mut [0; 8]).first_chunk()?;
            opening(u64::from_ne_bytes(flags) as c_int)
        }
    })
}

fn opening(flags: c_int) -> Manner {
    let writes = flags & O_ACCMODE != O_RDONLY;
    let manner = match flags & (O_PATH | O_CREAT | O_EXCL) {
        kind if kind & O_PATH != 0 => LOOK,
        kind if kind == O_CREAT | O_EXCL => return Manner { used: Use::Create, ..MAKE },
        O_CREAT if writes => plain(Use::Create),
        O_CREAT => Manner { used: Use::Create, ..plain(Use::Read) },
        _ if writes => plain(Use::Change),
        _ => plain(Use::Read),
    };
    Manner { follows: flags & O_NOFOLLOW == 0, ..manner }
}

fn absolute(thread: i32, folder: c_int, path: &Path) -> Option<PathBuf> {
    let start = match folder {
        _ if path.is_absolute() => PathBuf::new(),
        AT_FDCWD => std::fs::read_link(format!("/proc/{thread}/cwd")).ok()?,
        _ => std::fs::read_link(format!("/proc/{thread}/fd/{folder}")).ok()?,
    };
    let path: PathBuf = start.join(path).components().collect();
    path.is_absolute().then_some(path)
}

fn address(call: &Notification, pointer: u64, length: usize, manner: Manner) -> Option<Target> {
    let thread = call.thread;
    let mut buffer = [0; size_of::<sockaddr_storage>()];
    let address = match Named::parse(read_memory(thread, pointer, buffer.get_mut(..length)?)) {
        Named::Internet(address) => address,
        Named::Path(path) => return Some(Target::Path(absolute(thread, AT_FDCWD, &path)?, manner)),
        Named::Abstract(_) | Named::Other => return None,
    };
    let address = SocketAddr::new(Host::normal_address(address.ip()), address.port());
    Some(Target::Address { address, thread, socket: call.arguments[0] as i32 })
}
