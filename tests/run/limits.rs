//! Each key of `[limits]` is enforced, and named when it ends the run.

use crate::common::{Finish, Ran, Scratch, each_backend, each_user, need, processes_with};

fn limited(scratch: &Scratch, backend: &str, limit: &str, script: &str) -> Ran {
    scratch.write("../limits.toml", format!("[limits]\n{limit}\n"));
    scratch
        .sbx(["run", "--level", "2", "-p", "../limits.toml", "--backend", backend, "-c", script])
        .ran()
}

#[test]
fn a_timeout_sends_term_then_kills_the_tree_and_keeps_the_output() {
    each_backend(|scratch, backend| {
        let mark = scratch.work.display().to_string();
        let stubborn = format!("setsid sh -c 'trap \"\" TERM; sleep 600; :' {mark} &");
        let script = format!("trap 'echo cleaned; exit' TERM; echo so far; {stubborn} wait");
        let ran =
            limited(scratch, backend, "timeout = 2", &script).exits(124).says("timed out after 2s");
        assert_eq!(ran.stdout, "so far\ncleaned\n");
        assert_eq!(processes_with(&mark), 0);
    });
}

#[test]
fn a_command_that_stops_itself_still_times_out() {
    each_backend(|scratch, backend| {
        limited(scratch, backend, "timeout = 0.3", "kill -STOP $$").exits(124);
    });
}

#[test]
fn memory_covers_the_whole_tree() {
    let Some(_) = need("python3") else { return };
    let holders = |count: usize, seconds: u32| {
        format!("python3 -c 'import time; x = b\"x\" * (60 << 20); time.sleep({seconds})' & ")
            .repeat(count)
            + "wait"
    };
    each_backend(|scratch, backend| {
        limited(scratch, backend, "memory = '128MiB'", &holders(1, 1)).ok();
        limited(scratch, backend, "memory = '128MiB'", &holders(3, 60))
            .exits(137)
            .says("memory limit of 128");
    });
}

#[test]
fn memory_covers_private_folders_and_shared_mappings() {
    let Some(_) = need("python3") else { return };
    let mapping = "python3 -c 'import mmap, time; m = mmap.mmap(-1, 99 << 20); [m.write(bytes(1 << 20)) for _ in range(99)]; time.sleep(60)'";
    each_user(|scratch| {
        limited(scratch, "bwrap", "memory = '64MiB'", "head -c 9M /dev/zero > /tmp/f").ok();
        for script in
            ["head -c 99M /dev/zero > /tmp/f", "head -c 99M /dev/zero > /dev/shm/f", mapping]
        {
            limited(scratch, "bwrap", "memory = '64MiB'", script).exits(137).says("memory limit");
        }
    });
}

#[test]
fn memory_covers_detached_segments_and_empty_files() {
    let Some(_) = need("python3") else { return };
    let segments = "import ctypes, sys
c = ctypes.CDLL(None)
c.shmat.restype = ctypes.c_void_p
for _ in range(int(sys.argv[1])):
    at = ctypes.c_void_p(c.shmat(c.shmget(0, 4 << 20, 0o600), None, 0))
    ctypes.memset(at, 1, 4 << 20)
    c.shmdt(at)
";
    each_user(|scratch| {
        scratch.write("segments.py", segments);
        let run = |script| limited(scratch, "bwrap", "memory = '32MiB'", script);
        run("python3 segments.py 2").ok();
        run("python3 segments.py 12").exits(137).says("memory limit");
        run("cd /tmp && seq 1000 | xargs touch").ok();
        run("cd /tmp && seq 40000 | xargs touch").exits(137).says("memory limit");
    });
}

/// Linux 6.4 added `PR_GET_AUXV`. Its older form is a file in /proc that init may not read.
#[test]
fn the_watchdog_works_on_a_kernel_without_pr_get_auxv() {
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };
    const PR_GET_AUXV: u64 = 0x4155_5856;
    let asks = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, PR_GET_AUXV);
    let rules = [(libc::SYS_prctl, vec![SeccompRule::new(vec![asks.unwrap()]).unwrap()])];
    let (refuse, arch) = (SeccompAction::Errno(libc::EINVAL as u32), std::env::consts::ARCH);
    let filter =
        SeccompFilter::new(rules.into(), SeccompAction::Allow, refuse, arch.try_into().unwrap());
    let filter: BpfProgram = filter.unwrap().try_into().unwrap();
    // A filter stays with its thread.
    let filtered = std::thread::spawn(move || {
        seccompiler::apply_filter(&filter).unwrap();
        each_backend(|scratch, backend| {
            assert_eq!(limited(scratch, backend, "memory = '512MiB'", "sleep 0.3").ok().stderr, "");
        });
    });
    filtered.join().unwrap();
}

#[test]
pub fn threads_are_not_processes() {
    let Some(_) = need("python3") else { return };
    let script = "python3 -c 'import threading, time
for _ in range(32): threading.Thread(target=time.sleep, args=[1]).start()'";
    each_user(|scratch| drop(limited(scratch, "bwrap", "processes = 4", script).ok()));
}

#[test]
pub fn node_and_java_start_under_the_limits_of_the_strict_profile() {
    for (program, argument) in [("node", "--eval=1"), ("java", "-version")] {
        let Some(path) = need(program) else { continue };
        let scratch = Scratch::new();
        let mut run = scratch.sbx(["run", "-p", "strict", "--memory", "512M"]);
        run.arg(path).arg(argument).env("PATH", std::env::var_os("PATH").unwrap()).ran().ok();
    }
}

#[test]
pub fn processes_covers_the_whole_tree() {
    let sleepers = |count: u32, seconds: u32| {
        format!("for i in $(seq {count}); do setsid sleep {seconds} & done; wait")
    };
    each_backend(|scratch, backend| {
        limited(scratch, backend, "processes = 16", &sleepers(8, 1)).ok();
        limited(scratch, backend, "processes = 16", &sleepers(32, 60))
            .exits(137)
            .says("processes limit of 16");
    });
}

#[test]
fn cpu_file_size_and_open_files_are_enforced_and_named() {
    let Some(_) = need("python3") else { return };
    let open =
        |count: u32| format!("python3 -c 'x = [open(\"/dev/null\") for _ in range({count})]'");
    each_backend(|scratch, backend| {
        limited(scratch, backend, "cpu = 1", "sleep 1.2").ok();
        limited(scratch, backend, "cpu = 1\ntimeout = 120", "while :; do :; done")
            .exits(152)
            .says("cpu limit of 1s");

        limited(scratch, backend, "file_size = '1MiB'", "head -c 1M /dev/zero > f").ok();
        limited(scratch, backend, "file_size = '1MiB'", "head -c 2M /dev/zero > f")
            .exits(153)
            .says("file_size limit");
        assert_eq!(scratch.read("f").len(), 1 << 20);

        limited(scratch, backend, "open_files = 32", &open(16)).ok();
        limited(scratch, backend, "open_files = 32", &open(64))
            .exits(1)
            .says("open_files limit of 32");
    });
}
