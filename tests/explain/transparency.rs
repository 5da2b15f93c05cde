//! A traced command behaves as one that is not.

use crate::common::{Finish, Scratch, each_user, processes_with};

#[test]
fn endings_are_the_same() {
    each_user(|scratch| {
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
            (vec!["--memory", "20M", "-c", "head -c 200M /dev/zero | tail"], 137),
        ] {
            let [plain, traced] = [&[][..], &["--explain"]].map(|flags| {
                let report =
                    scratch.sbx(["run", "-y", "--json"]).args(flags).args(&arguments).ran().json();
                ["exit_code", "outcome", "signal", "stdout", "stderr", "error", "limit"]
                    .map(|field| report[field].clone())
            });
            assert_eq!((&traced, &traced[0]), (&plain, &code.into()), "{arguments:?}");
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
fn the_timeout_ends_a_tree_that_keeps_the_tracer_busy() {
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
fn a_backend_that_cannot_explain_refuses() {
    let scratch = Scratch::new();
    scratch
        .sbx(["run", "--explain", "--backend", "landlock", "true"])
        .ran()
        .exits(126)
        .says("--explain");
}
