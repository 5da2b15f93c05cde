//! The kernel interfaces that a confined command may not use.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use libc::*;
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule, sock_filter,
};

use crate::sandbox::protocol::{NetworkWall, Setup, Walls};
use crate::sys::{PROBE_ANSWER, PROBE_CALL};

/// These fail with EPERM.
#[rustfmt::skip]
const DENIED: &[c_long] = &[
    // Mounts and namespaces.
    SYS_mount, SYS_umount2, SYS_pivot_root, OPEN_TREE_ATTR, SYS_setns, SYS_open_tree, SYS_move_mount,
    SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick, SYS_mount_setattr, SYS_open_by_handle_at,
    // The machine itself.
    SYS_init_module, SYS_finit_module, SYS_delete_module, SYS_kexec_load, KEXEC_FILE_LOAD,
    SYS_reboot, SYS_swapon, SYS_swapoff, SYS_acct, SYS_quotactl, SYS_syslog, SYS_settimeofday,
    SYS_clock_settime, SYS_vhangup, SYS_quotactl_fd,
    // The user's keyrings, which no namespace separates.
    SYS_add_key, SYS_keyctl, SYS_request_key,
    // Much kernel code that no build needs.
    SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_fanotify_init,
];

/// These fail with ENOSYS, on which callers fall back to calls that a filter can read.
const ABSENT: &[c_long] = &[SYS_clone3, SYS_io_uring_setup];

/// Without namespaces these reach the host's objects.
#[rustfmt::skip]
const SHARED_IPC: &[c_long] = &[
    SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl,
    SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink,
];

/// The C library does not name these everywhere.
const OPEN_TREE_ATTR: c_long = 467;
const FILE_SETATTR: c_long = 469;
const FS_IOC_FSSETXATTR: c_int = 0x401c_5820;
const KEXEC_FILE_LOAD: c_long = if cfg!(target_arch = "x86_64") { 320 } else { 294 };

/// The lists above have weighed each call of Linux 6.18. A later one gets ENOSYS, as it would from
/// that kernel. So do x32's calls, which have x86-64's architecture tag and far higher numbers.
const FIRST_UNKNOWN_CALL: u32 = 470;
const SOCKET_TYPE_MASK: u64 = 0xf;

/// An argument's position, a comparison and a value.
type Test = (u8, SeccompCmpOp, c_int);

#[derive(Default)]
struct Denials(BTreeMap<i64, Vec<SeccompRule>>);

impl Denials {
    /// Compares the low 32 bits, which are all that the kernel reads of an `int`.
    fn when(&mut self, call: c_long, tests: impl IntoIterator<Item = Test>) -> Result<()> {
        let condition = |(argument, comparison, value): Test| {
            SeccompCondition::new(argument, Dword, comparison, u64::from(value as u32))
        };
        let conditions = tests.into_iter().map(condition).collect::<Result<_, _>>()?;
        self.0.entry(call).or_default().push(SeccompRule::new(conditions)?);
        Ok(())
    }
}

pub fn filters(setup: &Setup) -> Result<Vec<BpfProgram>> {
    let mut filters = Vec::new();
    if !matches!(setup.walls, Walls::None) {
        filters.push(own_filter(setup)?);
    }
    let (instructions, rest) = setup.filter.as_chunks::<8>();
    ensure!(rest.is_empty(), "the profile's seccomp file is not compiled BPF");
    if !instructions.is_empty() {
        let decode = |&[c0, c1, jt, jf, k0, k1, k2, k3]: &[u8; 8]| sock_filter {
            code: u16::from_ne_bytes([c0, c1]),
            jt,
            jf,
            k: u32::from_ne_bytes([k0, k1, k2, k3]),
        };
        filters.push(instructions.iter().map(decode).collect());
    }
    refuse_what_needs_a_tracer(&mut filters);
    Ok(filters)
}

/// A call that a filter leaves to a tracer fails without one. But the kernel ranks the monitor higher,
/// which would let the call continue.
fn refuse_what_needs_a_tracer(filters: &mut [BpfProgram]) {
    for instruction in filters.iter_mut().flatten() {
        let is_return = u32::from(instruction.code) == BPF_RET | BPF_K;
        if is_return && instruction.k & SECCOMP_RET_ACTION_FULL == SECCOMP_RET_TRACE {
            instruction.k = SECCOMP_RET_ERRNO | ENOSYS as u32;
        }
    }
}

fn own_filter(setup: &Setup) -> Result<BpfProgram> {
    let mut denied = Denials::default();
    let mut never = DENIED.to_vec();
    let mut absent = ABSENT.to_vec();
    // Every other kind of namespace takes a capability, which only a user namespace would give.
    let closed: &[c_int] = match setup.userns {
        true => &[CLONE_NEWNS, CLONE_NEWCGROUP, CLONE_NEWIPC, CLONE_NEWUTS],
        false => &[CLONE_NEWUSER],
    };
    for (call, kind) in closed.iter().flat_map(|kind| [(SYS_clone, *kind), (SYS_unshare, *kind)]) {
        denied.when(call, [(0, MaskedEq(kind as u64), kind)])?;
    }
    if !setup.userns {
        never.push(SYS_chroot);
    }
    for typing in [TIOCSTI, TIOCLINUX] {
        denied.when(SYS_ioctl, [(1, Eq, typing as c_int)])?;
    }
    let mut families = vec![AF_UNIX, AF_INET, AF_INET6, AF_NETLINK];
    if !setup.landlock.guards_signals() && !setup.new_session {
        // Our process group is the caller's. An editor suspends itself through it.
        let harmless = [0, SIGTSTP, SIGTTIN, SIGTTOU].map(|signal| (1, Ne, signal));
        denied.when(SYS_kill, [(0, Eq, 0)].into_iter().chain(harmless))?;
    }
    if let Walls::Landlock { network, refuses_modes, .. } = setup.walls {
        never.extend(SHARED_IPC);
        // These set a file's flags, as chattr does, through a descriptor that is only open for reading.
        absent.push(FILE_SETATTR);
        for request in [FS_IOC_SETFLAGS as c_int, FS_IOC_FSSETXATTR] {
            denied.when(SYS_ioctl, [(1, Eq, request)])?;
        }
        if refuses_modes {
            never.extend(crate::sandbox::monitor::modes::CALLS);
        }
        // A low limit on another process kills it.
        let of_another = SeccompCondition::new(0, Dword, Ne, 0)?;
        let sets_one = SeccompCondition::new(2, Qword, Ne, 0)?;
        denied.0.insert(SYS_prlimit64, vec![SeccompRule::new(vec![of_another, sets_one])?]);
        match network {
            NetworkWall::None => {}
            NetworkWall::Monitor => deny_ways_round_the_monitor(&mut denied)?,
            NetworkWall::NoSockets => families.retain(|family| *family == AF_UNIX),
        }
        if !setup.landlock.guards_sockets() {
            families.retain(|family| *family != AF_UNIX || network == NetworkWall::Monitor);
            // Half of a datagram pair can send anywhere. SOCK_RAW is another name for one.
            for kind in [SOCK_DGRAM, SOCK_RAW] {
                denied.when(SYS_socketpair, [(1, MaskedEq(SOCKET_TYPE_MASK), kind)])?;
            }
        }
        if !setup.landlock.guards_truncation() {
            deny_truncation(&mut denied)?;
            never.push(SYS_truncate);
            absent.push(SYS_openat2);
        }
    }
    match families.as_slice() {
        [] => never.push(SYS_socket),
        _ => denied.when(SYS_socket, families.iter().map(|family| (0, Ne, *family)))?,
    }
    let refuse = SeccompAction::Errno(EPERM as u32);
    let filter = SeccompFilter::new(
        denied.0,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok([by_number(&never, &absent), filter.try_into()?].concat())
}

fn deny_ways_round_the_monitor(denied: &mut Denials) -> Result<()> {
    // TCP Fast Open connects as it sends, with no `connect` or long after it.
    for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
        denied.when(call, [(flags, MaskedEq(MSG_FASTOPEN as u64), MSG_FASTOPEN)])?;
    }
    // The last three can name a route, whose first hop is not the address that was judged.
    for (level, option) in [
        (IPPROTO_TCP, TCP_FASTOPEN_CONNECT),
        (IPPROTO_IP, IP_OPTIONS),
        (IPPROTO_IPV6, IPV6_RTHDR),
        (IPPROTO_IPV6, IPV6_2292PKTOPTIONS),
    ] {
        denied.when(SYS_setsockopt, [(1, Eq, level), (2, Eq, option)])?;
    }
    // Once ours is gone, a listener of the command's own could let its calls continue.
    let listens = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    denied.when(SYS_seccomp, [(1, MaskedEq(listens), listens as c_int)])
}

/// Truncation by an open that asks for no write access.
fn deny_truncation(denied: &mut Denials) -> Result<()> {
    for (call, flags) in [
        (SYS_openat, 2),
        #[cfg(target_arch = "x86_64")]
        (SYS_open, 1),
    ] {
        for mode in [O_RDONLY, O_ACCMODE] {
            denied.when(call, [(flags, MaskedEq((O_ACCMODE | O_TRUNC) as u64), mode | O_TRUNC)])?;
        }
    }
    Ok(())
}

/// The calls that fail whatever their arguments. These instructions go before seccompiler's, which
/// kill a process of another architecture. seccompiler has one action a filter, no guard for x32,
/// and five instructions a call, each of which the kernel compiles at every start.
fn by_number(denied: &[c_long], absent: &[c_long]) -> BpfProgram {
    let instruction =
        |code: u32, k: u32, jt: usize| sock_filter { code: code as u16, jt: jt as u8, jf: 0, k };
    let fail = |errno: c_int| instruction(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | errno as u32, 0);
    // Each test names one of the returns at the end, by its distance from the last test.
    let mut tests = vec![(BPF_JEQ, PROBE_CALL, 3), (BPF_JGE, FIRST_UNKNOWN_CALL, 2)];
    tests.extend(denied.iter().map(|call| (BPF_JEQ, *call as u32, 1)));
    tests.extend(absent.iter().map(|call| (BPF_JEQ, *call as u32, 2)));
    let mut program = vec![instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for (later_tests, (comparison, call, distance)) in (0..tests.len()).rev().zip(tests) {
        program.push(instruction(BPF_JMP | comparison | BPF_K, call, later_tests + distance));
    }
    program.extend([
        instruction(BPF_JMP | BPF_JA, 3, 0),
        fail(EPERM),
        fail(ENOSYS),
        fail(PROBE_ANSWER),
    ]);
    program
}
