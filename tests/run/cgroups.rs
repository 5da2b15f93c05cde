//! The limits in a delegated cgroup. These tests change cgroups, so they run only in the machine
//! that `scripts/test-old-kernel` boots and throws away.

use std::fs;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use crate::common::{Finish, Ran, Scratch, each_backend, each_user, wait_until};

const TOP: &str = "/sys/fs/cgroup";
const NOBODY: Option<u32> = Some(65534);
/// No process maps it, so the watchdog does not see it.
const HOARD: &str = "import os, sys
fd = os.memfd_create('hoard')
for _ in range(int(sys.argv[1])): os.write(fd, bytes(1 << 20))
";

/// While it lives, this process is in `slice/shell`.
struct Session {
    slice: PathBuf,
    _alone: MutexGuard<'static, ()>,
}

impl Session {
    fn undelegated() -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        let is_safe = std::env::var_os("SBX_TEST_THROWAWAY_MACHINE").is_some();
        assert!(is_safe, "run this with scripts/test-old-kernel");
        let alone = ALONE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let slice = tempfile::tempdir_in(TOP).unwrap().keep();
        fs::set_permissions(&slice, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        for folder in [TOP.as_ref(), slice.as_path()] {
            fs::write(folder.join("cgroup.subtree_control"), "+memory +pids").unwrap();
        }
        fs::create_dir(slice.join("shell")).unwrap();
        fs::write(slice.join("shell/cgroup.procs"), "0").unwrap();
        Self { slice, _alone: alone }
    }

    /// To root and to the ordinary user, each as systemd does it.
    fn delegated() -> Self {
        let session = Self::undelegated();
        let flags = rustix::fs::XattrFlags::empty();
        rustix::fs::setxattr(&session.slice, "trusted.delegate", b"1", flags).unwrap();
        for name in ["", "cgroup.procs", "cgroup.subtree_control"] {
            chown(session.slice.join(name), NOBODY, NOBODY).unwrap();
        }
        session
    }

    /// The cgroups that sbx has made.
    fn made(&self) -> Vec<PathBuf> {
        let all = self.slice.read_dir().unwrap().map(|entry| entry.unwrap().path());
        all.filter(|path| path.is_dir() && !path.ends_with("shell")).collect()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        fs::write(Path::new(TOP).join("cgroup.procs"), "0").unwrap();
    }
}

fn run(scratch: &Scratch, flags: &[&str], script: &str) -> Ran {
    scratch.write("hoard.py", HOARD);
    scratch.sbx(["run", "--level", "2"]).args(flags).args(["-c", script]).ran()
}

fn is_moved(scratch: &Scratch, flags: &[&str]) -> bool {
    run(scratch, flags, "cat /proc/self/cgroup").ok().stdout.contains("sbx-limits")
}

#[test]
#[ignore = "changes cgroups"]
fn memory_that_no_process_maps_is_bounded() {
    let session = Session::delegated();
    each_backend(|scratch, backend| {
        let flags = ["--backend", backend, "--memory", "48M"];
        run(scratch, &flags, "python3 -S hoard.py 8").ok();
        let ran = run(scratch, &flags, "python3 -S hoard.py 96; echo went on");
        assert_eq!(ran.exits(137).says("memory limit of 48").stdout, "");
        assert!(session.made().is_empty());
    });
}

#[test]
#[ignore = "changes cgroups"]
fn the_commands_of_a_named_sandbox_share_one_cgroup() {
    let session = Session::delegated();
    each_user(|scratch| {
        let join = |script| run(scratch, &["--join", "dev", "--memory", "48M"], script);
        join("python3 -S hoard.py 28").ok();
        join("head -c 28M /dev/zero > /tmp/f").ok();
        // Another run does not take it for abandoned while it is empty.
        assert!(is_moved(scratch, &["--memory", "1G"]));
        join("python3 -S hoard.py 28").exits(137).says("memory limit");
        wait_until("the cgroup is gone", || session.made().is_empty());
        join("test ! -e /tmp/f").ok();
        scratch.sbx(["stop", "dev"]).ran().ok();
        assert!(session.made().is_empty());
    });
}

#[test]
#[ignore = "changes cgroups"]
fn a_flood_of_threads_is_refused_even_to_root_and_the_callers_limit_stays() {
    let session = Session::delegated();
    let scratch = Scratch::new();
    scratch.write("../p.toml", "[limits]\nprocesses = 4\n");
    let count = "python3 -S -c 'import _thread, time
_thread.stack_size(1 << 16)
for count in range(1100):
    try: _thread.start_new_thread(time.sleep, (600,))
    except RuntimeError: break
print(count, flush=True); import os; os._exit(0)'";
    let threads = || run(&scratch, &["-p", "../p.toml"], count).ok().stdout.trim().parse::<u32>();
    assert!((1000..1024).contains(&threads().unwrap()));
    fs::write(session.slice.join("shell/pids.max"), "50").unwrap();
    assert!((40..50).contains(&threads().unwrap()));
}

#[test]
#[ignore = "changes cgroups"]
fn processes_and_threads_count_as_they_do_without_one() {
    let _session = Session::delegated();
    crate::limits::processes_covers_the_whole_tree();
    crate::limits::threads_are_not_processes();
    crate::limits::node_and_java_start_under_the_limits_of_the_strict_profile();
}

#[test]
#[ignore = "changes cgroups"]
fn only_a_limit_and_a_delegation_make_a_cgroup_and_the_doctor_says_which() {
    let holds = |scratch: &Scratch, by: &str, detail: &str| {
        let found = scratch.sbx(["doctor", "--json"]).ran().ok().json();
        assert_eq!(found["limits"]["by"], by);
        assert!(found["limits"].to_string().contains(detail), "{found}");
        assert_eq!(is_moved(scratch, &["--memory", "1G"]), by == "cgroup");
    };
    let session = Session::undelegated();
    each_user(|scratch| holds(scratch, "watchdog", "delegated"));
    drop(session);

    let session = Session::delegated();
    each_user(|scratch| holds(scratch, "cgroup", session.slice.to_str().unwrap()));
    let scratch = Scratch::ordinary();
    assert!(!is_moved(&scratch, &[]));
    fs::write(session.slice.join("shell/memory.max"), "1G").unwrap();
    holds(&scratch, "watchdog", "escape the memory.max");
    fs::write(session.slice.join("cgroup.subtree_control"), "-memory").unwrap();
    holds(&scratch, "watchdog", "memory controller off");
}

#[test]
#[ignore = "changes cgroups"]
fn a_command_holds_no_descriptor_of_its_cgroup() {
    let _session = Session::delegated();
    for way in ["--backend=bwrap", "--backend=direct", "--join=dev", "--explain"] {
        let script = "cat /proc/self/cgroup; ls -l /proc/self/fd/";
        let ran = run(&Scratch::ordinary(), &[way, "--memory=1G"], script).ok();
        assert_eq!(ran.stdout.matches("sbx-limits").count(), 1, "{ran:?}");
    }
}

#[test]
#[ignore = "changes cgroups"]
fn the_next_run_removes_the_cgroup_of_one_that_was_killed() {
    let session = Session::delegated();
    let scratch = Scratch::ordinary();
    let mut sbx = scratch.sbx(["run", "--memory", "1G", "-c", "touch began; sleep 600"]);
    let mut child = sbx.spawn().unwrap();
    wait_until("it runs", || scratch.work.join("began").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    let events = session.made()[0].join("cgroup.events");
    wait_until("it is empty", || fs::read_to_string(&events).unwrap().contains("populated 0"));
    assert!(is_moved(&scratch, &["--memory", "1G"]));
    assert!(session.made().is_empty());
}
