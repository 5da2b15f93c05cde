//! Gives this thread, and what it starts, the restrictions of a default Docker container.

use std::cell::Cell;
use std::collections::BTreeMap;

use libc::*;
use rustix::thread::{CapabilitySet as Capabilities, CapabilitySets};
use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq};
use seccompiler::{BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

/// The calls that Docker's default profile leaves out, or allows only with a capability that a
/// container lacks.
#[rustfmt::skip]
const REFUSED: &[c_long] = &[
    SYS_unshare, SYS_setns, SYS_mount, SYS_umount2, SYS_pivot_root, SYS_open_tree, SYS_move_mount,
    SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick, SYS_mount_setattr, SYS_open_by_handle_at,
    SYS_pidfd_getfd, SYS_kcmp, SYS_process_madvise, SYS_bpf, SYS_perf_event_open, SYS_userfaultfd,
    SYS_fanotify_init, SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, SYS_add_key,
    SYS_keyctl, SYS_request_key, SYS_mbind, SYS_get_mempolicy, SYS_set_mempolicy, SYS_move_pages,
    SYS_migrate_pages, SYS_init_module, SYS_finit_module, SYS_delete_module, SYS_kexec_load,
    SYS_reboot, SYS_swapon, SYS_swapoff, SYS_acct, SYS_quotactl, SYS_quotactl_fd, SYS_syslog,
    SYS_settimeofday, SYS_clock_settime, SYS_sethostname, SYS_setdomainname, SYS_vhangup,
];

const NAMESPACES: [c_int; 7] = [
    CLONE_NEWNS,
    CLONE_NEWCGROUP,
    CLONE_NEWUTS,
    CLONE_NEWIPC,
    CLONE_NEWUSER,
    CLONE_NEWPID,
    CLONE_NEWNET,
];

const KEPT: Capabilities = Capabilities::CHOWN
    .union(Capabilities::DAC_OVERRIDE)
    .union(Capabilities::FSETID)
    .union(Capabilities::FOWNER)
    .union(Capabilities::MKNOD)
    .union(Capabilities::NET_RAW)
    .union(Capabilities::SETGID)
    .union(Capabilities::SETUID)
    .union(Capabilities::SETFCAP)
    .union(Capabilities::SETPCAP)
    .union(Capabilities::NET_BIND_SERVICE)
    .union(Capabilities::SYS_CHROOT)
    .union(Capabilities::KILL)
    .union(Capabilities::AUDIT_WRITE);

thread_local! {
    static HAS_ENTERED: Cell<bool> = const { Cell::new(false) };
}

/// Does `work` on a thread of its own, and so leaves this one as it is.
pub fn inside<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let entered = || {
        enter();
        work()
    };
    std::thread::scope(|scope| scope.spawn(entered).join().unwrap())
}

/// There is no way back, and each test has a thread of its own.
pub fn enter() {
    if HAS_ENTERED.replace(true) {
        return;
    }
    if rustix::process::geteuid().is_root() {
        for capability in Capabilities::all().difference(KEPT).iter_names() {
            // An older kernel does not know them all.
            let _ = rustix::thread::remove_capability_from_bounding_set(capability.1);
        }
        let kept = rustix::thread::capabilities(None).unwrap().permitted & KEPT;
        let sets =
            CapabilitySets { effective: kept, permitted: kept, inheritable: Capabilities::empty() };
        rustix::thread::set_capabilities(None, sets).unwrap();
    }
    let first_is = |comparison, value: c_int| {
        let condition = SeccompCondition::new(0, Dword, comparison, value as u64).unwrap();
        SeccompRule::new(vec![condition]).unwrap()
    };
    let mut refused: BTreeMap<_, _> = REFUSED.iter().map(|call| (*call, Vec::new())).collect();
    refused.insert(SYS_clone, NAMESPACES.map(|flag| first_is(MaskedEq(flag as u64), flag)).into());
    refused.insert(SYS_socket, vec![first_is(Eq, AF_VSOCK)]);
    fail(refused, EPERM);
    fail([(SYS_clone3, Vec::new())].into(), ENOSYS);
}

fn fail(calls: BTreeMap<i64, Vec<SeccompRule>>, errno: c_int) {
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let failure = SeccompAction::Errno(errno as u32);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, failure, architecture).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}
