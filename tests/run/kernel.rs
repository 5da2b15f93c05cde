//! What the seccomp filter refuses, and what sbx says about it.

use crate::common::{Finish, Scratch, each_user, need};

#[test]
fn open_tree_attr_is_refused_and_a_newer_call_is_absent() {
    let Some(python) = need("python3") else { return };
    let script = "import ctypes\nc = ctypes.CDLL(None, use_errno=True)\n\
                  for n in 467, 470, 471, 600: c.syscall(n, -1, 0, 0, 0, 0); print(ctypes.get_errno(), end=' ')";
    let scratch = Scratch::new();
    let bare = scratch.command(&python).args(["-c", script]).ran().ok();
    assert!(!bare.stdout.starts_with("1 "));
    scratch.sbx(["run", "python3", "-c", script]).ran().ok().prints("1 38 38 38");
}

#[test]
fn userns_opens_user_pid_and_network_namespaces_and_chroot_but_no_mounts() {
    each_user(|scratch| {
        let run = |flags: &[&str], script| {
            scratch.sbx(["run", "--level", "2"]).args(flags).args(["-c", script]).ran()
        };
        let script = "unshare --user --keep-caps --pid --net --fork /usr/sbin/chroot / true";
        run(&[], script).exits(1).says("--userns");
        run(&["--userns"], script).ok();
        scratch.sh("unshare --user --mount --propagation unchanged true").ok();
        run(&["--userns"], "unshare --user --mount --propagation unchanged true").exits(1);
    });
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_32_bit_call_is_explained() {
    let Some(cc) = need("cc") else { return };
    let scratch = Scratch::new();
    scratch.write(
        "old.c",
        "int main(void) { long r; __asm__ volatile(\"int $0x80\" : \"=a\"(r) : \"a\"(20)); }",
    );
    scratch.command(cc).args(["-o", "old", "old.c"]).ran().ok();
    if scratch.sh("./old").code == Some(0) {
        scratch.sbx(["run", "./old"]).ran().says("32-bit");
    } else {
        // This kernel runs no such call, so the signal is sent by hand.
        scratch.sbx(["run", "-c", "kill -SYS $$"]).ran().says("32-bit");
    }
}

#[test]
fn a_result_has_the_memory_and_the_processor_time() {
    let script = "x=$(head -c 40M /dev/zero | tr '\\0' a); for _ in $(seq 20000); do :; done";
    let result = Scratch::new().sbx(["run", "--json", "-c", script]).ran().ok().json();
    assert!(result["peak_memory"].as_u64().unwrap() > 40 << 20, "{result}");
    assert!(result["cpu_ms"].as_u64().unwrap() > 0);
}

#[test]
fn root_cannot_remount_a_read_only_folder() {
    let scratch = Scratch::new();
    let folder = scratch.mkdir("../folder").display().to_string();
    let script = format!("mount -o remount,bind,rw {folder} && touch {folder}/x");
    let bare = format!(
        "bwrap --unshare-user --uid 0 --cap-add ALL --ro-bind / / --proc /proc --ro-bind {folder} {folder} sh -c '{script}'"
    );
    scratch.sh(&bare).ok();
    let ran = scratch.sbx(["run", "--level", "2", "--read", &folder, "-c", &script]).ran();
    assert!(ran.code != Some(0) && ran.stderr.contains("mount:"), "{ran:?}");
}
