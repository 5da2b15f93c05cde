//! Descriptors and the kernel's interfaces.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

pub(super) fn checked(result: impl Into<libc::c_long>) -> io::Result<libc::c_long> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// Takes over a descriptor that this process inherited, and marks it close-on-exec.
/// Call it once for each number.
pub fn adopt(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: fcntl touches no memory, and fails on a descriptor that is not open.
    checked(unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) })?;
    // SAFETY: it is open, and nothing in this process made it, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Whether `fd` is open and would survive an exec.
pub fn is_inheritable(fd: RawFd) -> bool {
    // SAFETY: fcntl touches no memory, and fails on a descriptor that is not open.
    unsafe { libc::fcntl(fd, libc::F_GETFD) == 0 }
}

/// Whether any process has this file open for writing. The kernel tells only the file's owner.
pub fn has_writer(file: BorrowedFd) -> bool {
    const F_SETSIG: libc::c_int = 10;
    let set = |request, value: libc::c_int| {
        // SAFETY: these requests touch no memory.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), request, value) })
    };
    // A lease that is broken sends a signal, and this one does nothing.
    let leased = set(F_SETSIG, libc::SIGURG).and_then(|_| set(libc::F_SETLEASE, libc::F_RDLCK));
    let _ = set(libc::F_SETLEASE, libc::F_UNLCK);
    leased.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

/// The version of the kernel's Landlock interface, or 0 where there is none.
pub fn landlock_abi() -> i32 {
    const VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the kernel reads no memory.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) };
    // Lets the tests stand in for an older kernel. A release build does not read it.
    let cap =
        cfg!(debug_assertions).then(|| std::env::var("SBX_TEST_LANDLOCK_ABI").ok()?.parse().ok());
    (abi as i32).clamp(0, cap.flatten().unwrap_or(i32::MAX).max(0))
}

/// A static program would load the host's name service modules into a C library of another
/// version. This keeps to the two that are built in: the files in /etc, and DNS.
pub fn use_built_in_name_services() {
    #[cfg(target_env = "gnu")]
    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: it reads the values that the kernel gave at exec. A static program has no loader.
    if unsafe { libc::getauxval(libc::AT_BASE) } == 0 {
        #[cfg(target_env = "gnu")]
        ONCE.call_once(configure_lookups);
    }
}

#[cfg(target_env = "gnu")]
fn configure_lookups() {
    unsafe extern "C" {
        fn __nss_configure_lookup(
            database: *const libc::c_char,
            services: *const libc::c_char,
        ) -> libc::c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that live for ever, and every lookup waits for this.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

/// A call that no kernel has, and the error number that only our seccomp filter gives for it.
pub const PROBE_CALL: u32 = 0x3b_5b5b;
pub const PROBE_ANSWER: i32 = 4091;

pub fn is_under_our_filter() -> bool {
    // SAFETY: there is no such call.
    checked(unsafe { libc::syscall(PROBE_CALL.into()) })
        .is_err_and(|error| error.raw_os_error() == Some(PROBE_ANSWER))
}

/// Moves this thread into a new, empty network namespace.
pub fn leave_network() -> io::Result<()> {
    // SAFETY: unshare touches no memory, and this flag leaves the descriptors shared.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNET) }).map(drop)
}

/// The descriptors that would survive an exec.
pub fn inherited_descriptors() -> io::Result<Vec<RawFd>> {
    let names = std::fs::read_dir("/proc/self/fd")?.collect::<io::Result<Vec<_>>>()?;
    let open = names.iter().filter_map(|name| name.file_name().to_str()?.parse().ok());
    Ok(open.filter(|fd| is_inheritable(*fd)).collect())
}

/// Another descriptor for what `fd` has open.
pub fn duplicate(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: fcntl touches no memory, and fails on a descriptor that is not open.
    let new = checked(unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 3) })?;
    // SAFETY: the kernel has just made this descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(new as RawFd) })
}

/// Each read from this end of a pty then starts with a byte of status, and a change of the
/// terminal's modes makes it readable.
pub fn report_mode_changes(master: BorrowedFd) -> io::Result<()> {
    // SAFETY: this request reads one int.
    checked(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCPKT, &1) }).map(drop)
}

/// Sends a keyboard's signal to the foreground of the pty that has this end.
pub fn signal_foreground(master: BorrowedFd, signal: i32) -> io::Result<()> {
    // SAFETY: this request takes a number.
    checked(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCSIG, signal) }).map(drop)
}

/// Lets the socket use only the network interface of this name.
pub fn tie_to_interface(socket: BorrowedFd, name: &std::ffi::CStr) -> io::Result<()> {
    let (value, size) = (name.as_ptr().cast(), name.count_bytes() as libc::socklen_t);
    // SAFETY: the pointer is to a text of that size, which the kernel only reads.
    checked(unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_BINDTODEVICE, value, size)
    })
    .map(drop)
}

/// The process at the other end, or 0 for one outside this PID namespace.
pub fn peer_pid(socket: &impl AsRawFd) -> io::Result<i32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (fd, mut size) = (socket.as_raw_fd(), size_of_val(&peer) as libc::socklen_t);
    // SAFETY: the pointers are to a ucred and its size.
    checked(unsafe {
        libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    })?;
    Ok(peer.pid)
}
