//! A command under `--explain` behaves as it does without.

use crate::common::{Finish, Scratch, each_user, need, processes_with, wait_until};
use crate::way::{Way, each_way};

#[test]
fn endings_are_the_same() {
    each_way(|way @ Way { scratch, .. }| {
        scratch.write("plain", "");
        let shell = |script| vec!["-c", script];
        for (arguments, code) in [
            (shell("echo out; echo err >&2; exit 7"), 7),
            (shell("kill -TERM $$"), 143),
            (shell("kill -TRAP $$"), 133),
            (shell("trap 'exit 3' USR1; kill -USR1 $$; exit 1"), 3),
            (shell("yes | head -1; exit ${PIPESTATUS[0]}"), 141),
            (shell("unshare -U true"), 1),
            (shell("cat /proc/1/environ"), 1),
            (
                shell(
                    "grep -E 'Sig(Blk|Ign)|NoNewPrivs|CapEff' /proc/self/status; ls /proc/self/fd",
                ),
                0,
            ),
            (vec!["no-such-program"], 127),
            (vec!["./plain"], 126),
            (vec!["--memory", "20M", "-c", "{ head -c 200M /dev/zero; sleep 50; } | tail"], 137),
        ] {
            let [plain, explained] = [&["--json"][..], &["--json", "--explain"]].map(|flags| {
                let report = way.run(&[flags, &arguments].concat()).json();
                ["exit_code", "outcome", "signal", "stdout", "stderr", "error", "limit"]
                    .map(|field| report[field].clone())
            });
            assert_eq!((&explained, &explained[0]), (&plain, &code.into()), "{arguments:?}");
        }
    });
}

#[test]
fn a_stopped_process_stays_stopped_until_it_is_continued() {
    let script = "(kill -STOP $BASHPID; echo second) & \
        for n in {1..2000}; do grep -q 'State:.*stop' /proc/$!/status && break; done; \
        sleep 0.3; echo first; kill -CONT $!; wait $!";
    let scratch = Scratch::new();
    let ran = scratch.sbx(["run", "--explain", "-t", "60", "-c", script]).ran().ok();
    assert_eq!(ran.stdout, "first\nsecond\n");
}

#[test]
fn the_timeout_ends_a_tree_that_keeps_the_monitor_busy() {
    let scratch = Scratch::new();
    scratch.write("../data/f", "");
    let mark = scratch.root.display().to_string();
    let script = format!(
        "for n in 1 2 3 4; do while ((SECONDS < 60)); do [ -e {mark}/data/f ]; done & done; wait"
    );
    let ran = scratch.sbx(["run", "--explain", "-t", "1", "-c", &script]).ran();
    ran.exits(124).says("timed out").says("/data/f");
    assert_eq!(processes_with(&mark), 0);
}

#[test]
fn a_call_that_the_profiles_filter_leaves_to_a_tracer_still_does_not_run() {
    let scratch = Scratch::new();
    let instruction = |code: u32, skip: u8, k: u32| {
        [&(code as u16).to_ne_bytes()[..], &[0, skip], &k.to_ne_bytes()].concat()
    };
    let filter = [
        instruction(libc::BPF_LD | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_unlinkat as u32),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_TRACE),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    scratch.write("filter", filter.concat());
    scratch.write("p.toml", "[process]\nseccomp = 'filter'");
    let file = scratch.write("file", "");
    scratch.sbx(["run", "--explain", "-p", "p.toml", "rm", "file"]).ran();
    assert!(file.exists());
    scratch.sbx(["run", "--explain", "rm", "file"]).ran().ok();
    assert!(!file.exists());
}

#[test]
fn a_job_that_ends_does_not_fail_a_shells_test() {
    let script = "n=0; while [ $n -lt 200 ]; do n=$((n + 1)); /bin/true & \
        for i in 1 2 3 4 5 6 7 8 9 10; do [ -f file ] || echo missed; done; done; wait";
    each_user(|scratch| {
        scratch.write("file", "");
        for shell in ["dash", "bash"].into_iter().filter(|shell| need(shell).is_some()) {
            for backend in ["--backend=bwrap", "--backend=landlock"] {
                let ran = scratch.sbx(["run", "--explain", backend, shell, "-c", script]).ran();
                assert_eq!(ran.ok().stdout, "", "{shell} {backend}");
            }
        }
    });
}

#[test]
fn a_handler_that_must_interrupt_a_read_still_does() {
    let Some(_) = need("/usr/bin/python3") else { return };
    let script = "import os, signal, subprocess, sys\n\
        signal.signal(signal.SIGCHLD, lambda *_: sys.exit(3))\n\
        subprocess.Popen(['sleep', '0.3']); os.read(os.pipe()[0], 1)";
    let scratch = Scratch::new();
    scratch.write("wait.py", script);
    scratch.sbx(["run", "--explain", "-t", "60", "/usr/bin/python3", "wait.py"]).ran().exits(3);
}

#[test]
fn a_debugger_works_and_its_denials_are_listed() {
    let (Some(_), Some(_)) = (need("gdb"), need("strace")) else { return };
    each_way(|way @ Way { scratch, .. }| {
        scratch.write("../data/f", "");
        let ran = way.run(&["--explain", "strace", "-e", "trace=openat", "cat", "../data/f"]);
        ran.exits(1).says("\"../data/f\", O_RDONLY) = -1").says("allow it with --read");
        let gdb = ["gdb", "-nx", "-batch", "-ex", "run", "--args", "cat", "../data/f"];
        let ran = way.run(&[&["--explain"], &gdb[..]].concat());
        ran.prints("exited with code 01").says("/data/f: ");
    });
}

#[test]
fn nothing_outlives_an_sbx_that_is_killed() {
    each_user(|scratch| {
        let mark = format!("{}/mark", scratch.root.display());
        let script = format!("(: > ready; sleep 60; : {mark}) & wait");
        let mut run = scratch.sbx(["run", "--explain", "--backend=landlock", "-c", &script]);
        let mut sbx = run.stderr(std::process::Stdio::null()).spawn().unwrap();
        wait_until("it runs", || scratch.work.join("ready").exists());
        sbx.kill().unwrap();
        sbx.wait().unwrap();
        let start = std::time::Instant::now();
        wait_until("it has ended", || processes_with(&mark) == 0);
        assert!(start.elapsed().as_secs() < 50, "it ran to its own end");
    });
}

#[test]
fn where_no_monitor_can_watch_it_is_refused() {
    let scratch = Scratch::new();
    let direct = ["run", "--explain", "--backend", "direct", "touch", "made"];
    scratch.sbx(direct).ran().exits(126).says("--explain");
    let inner = ["run", "--", "sbx", "run", "--explain", "touch", "made"];
    scratch.sbx(inner).ran().exits(126).says("give --explain to the outer run");
    assert!(!scratch.work.join("made").exists());
}
