//! Arguments, streams, statuses and signals are as they would be without sbx.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use crate::common::{
    Finish, Ran, Scratch, each_backend, each_user, need, processes_with, wait_until,
};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Starts `script` in a process group of its own, and waits until it has made the file `ready`.
fn start(scratch: &Scratch, backend: &str, script: &str) -> Child {
    let _ = std::fs::remove_file(scratch.work.join("ready"));
    let mut command = scratch.sbx(["run", "--level", "2", "--backend", backend, "-c", script]);
    let child = command.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the command is ready", || scratch.work.join("ready").exists());
    child
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

#[test]
fn arguments_arrive_exactly() {
    each_backend(|scratch, backend| {
        let odd =
            [&b"a b"[..], b"c!d", b"", b"\xff\xfe", b"--json", b"$HOME\n"].map(OsStr::from_bytes);
        let output = scratch
            .sbx(["run", "--backend", backend, "printf", "[%s]"])
            .args(odd)
            .output()
            .unwrap();
        assert_eq!(output.stdout, b"[a b][c!d][][\xff\xfe][--json][$HOME\n]");
        assert_eq!(output.stderr, b"");

        let many: Vec<String> = (0..20_000).map(|number| number.to_string()).collect();
        let ran = scratch.sbx(["run", "--backend", backend, "--", "echo"]).args(&many).ran().ok();
        assert_eq!(ran.stdout, many.join(" ") + "\n");
    });
}

#[test]
fn binary_streams_and_inherited_pipes_pass_through() {
    each_backend(|scratch, backend| {
        let prefix = format!("sbx run --backend {backend} --");
        scratch.sh("head -c 3000000 /dev/urandom > data").ok();
        scratch.sh(&format!("cat data | {prefix} cat | cmp - data")).ok();
        scratch.sh(&format!("{prefix} sh -c 'cat >&2' < data 2>&1 >/dev/null | cmp - data")).ok();
        assert_eq!(scratch.sh(&format!("{prefix} cat <(echo hi)")).ok().stdout, "hi\n");
        let mixed = scratch.sh(&format!("{prefix} sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1 | cat"));
        assert_eq!(mixed.stdout, "1\n2\n3\n");
    });
}

#[test]
fn a_closed_pipe_ends_the_command_as_it_would_outside() {
    each_backend(|scratch, backend| {
        for producer in ["yes", "sh -c 'exec yes >&2' 2>&1 >/dev/null"] {
            let script = format!(
                "sbx run -t 30 --backend {backend} -- {producer} | head -n1; echo ${{PIPESTATUS[0]}}"
            );
            assert_eq!(scratch.sh(&script).stdout, "y\n141\n");
        }
    });
}

#[test]
fn statuses_are_the_commands_own() {
    each_backend(|scratch, backend| {
        let run =
            |command: &[&str]| scratch.sbx(["run", "--backend", backend, "--"]).args(command).ran();
        assert_eq!(run(&["false"]).exits(1).stderr, "");
        run(&["sh", "-c", "exit 143"]).exits(143);
        run(&["no-such-program"]).exits(127).says("sbx: no-such-program: command not found");
        scratch.write("plain", "");
        run(&["./plain"]).exits(126).says("Permission denied");
        scratch.write_script("orphan", "#!/no/such/shell\n");
        run(&["./orphan"]).exits(127).says("interpreter");

        let mut killed =
            scratch.sbx(["run", "--level", "2", "--backend", backend, "-c", "kill -TERM $$"]);
        assert_eq!(killed.status().unwrap().signal(), Some(libc::SIGTERM));
    });
}

#[test]
fn sbxs_own_failures_are_125() {
    let scratch = Scratch::new();
    scratch
        .sbx(["run", "--no-such-flag", "true"])
        .ran()
        .exits(125)
        .says("sbx: unexpected argument");
    scratch.sbx(["run"]).ran().exits(125);
    scratch.sbx(["run", "--read", "/no/such/path", "true"]).ran().exits(125).says("does not exist");
    scratch.sbx(["run", "--keep-fd", "77", "true"]).ran().exits(125).says("not open");
    scratch.write("../p.toml", "filesystem.tmpfs = ['/usr/no-such-folder']");
    scratch.sbx(["run", "-p", "../p.toml", "true"]).ran().exits(125).says("/usr/no-such-folder");
    let report = scratch.sbx(["run", "--json", "-t", "soon", "true"]).ran().exits(125).json();
    assert_eq!(report["outcome"], "error");
}

#[test]
fn a_signal_reaches_the_commands_handler_once() {
    let Some(_) = need("python3") else { return };
    // The wake-up descriptor gets a byte for each delivery, even those that Python would merge.
    const COUNT: &str = "exec python3 -c 'import os, signal, time
r, w = os.pipe2(os.O_NONBLOCK); signal.set_wakeup_fd(w)
for s in (1, 2, 15): signal.signal(s, lambda *_: None)
open(\"ready\", \"w\"); import select; select.select([r], [], [], 60); time.sleep(0.3)
print(list(os.read(r, 9))); exit(7)'";
    each_backend(|scratch, backend| {
        for (signal, send) in [
            (Signal::TERM, kill_process as fn(_, _) -> _),
            (Signal::HUP, kill_process),
            (Signal::INT, kill_process_group),
        ] {
            let child = start(scratch, backend, COUNT);
            send(Pid::from_child(&child), signal).unwrap();
            assert_eq!(finish(child).exits(7).stdout, format!("[{}]\n", signal.as_raw()));
        }
    });
}

#[test]
fn ignored_signals_stay_ignored_and_none_is_blocked() {
    each_backend(|scratch, backend| {
        let show = |prefix: &str| {
            scratch
                .sh(&format!("trap '' HUP; {prefix} grep -E 'Sig(Blk|Ign)' /proc/self/status"))
                .ok()
                .stdout
        };
        assert_eq!(show(&format!("sbx run --backend {backend}")), show(""));
        scratch
            .sh(&format!("env --ignore-signal=CHLD sbx run --backend {backend} sh -c 'exit 3'"))
            .exits(3);
    });
}

#[test]
fn nothing_outlives_sbx() {
    each_backend(|scratch, backend| {
        let mark = format!(
            "600.{}",
            scratch.root.metadata().map(|m| std::os::unix::fs::MetadataExt::ino(&m)).unwrap()
        );
        let daemon = format!(
            "setsid sleep {mark} & until grep -qa ^sleep /proc/$!/cmdline; do :; done; touch ready"
        );
        finish(start(scratch, backend, &daemon)).ok();
        assert_eq!(processes_with(&mark), 0);

        let mut child = start(scratch, backend, &format!("{daemon}; wait"));
        assert!(processes_with(&mark) > 0);
        child.kill().unwrap();
        child.wait().unwrap();
        wait_until("the tree is gone", || processes_with(&mark) == 0);
    });
}

#[test]
fn sbx_killed_during_set_up_leaves_nothing() {
    let scratch = Scratch::new();
    let mark = scratch.work.display().to_string();
    for step in 0..60 {
        let mut child = scratch
            .sbx(["run", "--level", "2", "sh", "-c", "sleep 600; :", &mark])
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_micros(step * 500));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    wait_until("every tree is gone", || processes_with(&mark) == 0);
}

#[test]
fn a_signal_during_set_up_leaves_no_bwrap_holding_the_streams() {
    let scratch = Scratch::new();
    let (mut reader, writer) = std::io::pipe().unwrap();
    for step in 0..150 {
        let mut command = scratch.sbx(["run", "sleep", "600"]);
        let mut child = command.stdout(writer.try_clone().unwrap()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_micros(step * 100));
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
    }
    drop(writer);
    let reading = std::thread::spawn(move || std::io::copy(&mut reader, &mut std::io::sink()));
    wait_until("the pipe has no writer", || reading.is_finished());
}

#[test]
fn makes_jobserver_is_kept() {
    let Some(_) = need("make") else { return };
    each_user(|scratch| {
        // Each job waits for the other, so only a parallel make finishes.
        scratch.write(
            "inner.mk",
            "all: a b\na b:\n\t@touch $@.up; until [ -e a.up -a -e b.up ]; do sleep 0.05; done\n",
        );
        scratch.write("Makefile", "all:\n\t+@sbx run -t 60 -- make -s -f inner.mk\n");
        assert_eq!(scratch.command("make").arg("-j4").ran().ok().stderr, "");

        let fifo = "mkfifo ../slots; exec 7<>../slots; echo + >&7; exec 8<&7";
        let read = format!(
            "{fifo}; MAKEFLAGS=\"-j2 --jobserver-auth=fifo:$PWD/../slots\" sbx run head -n1 ../slots"
        );
        assert_eq!(scratch.sh(&read).ok().stdout, "+\n");
    });
}

#[test]
fn json_is_one_object_with_capped_streams() {
    each_backend(|scratch, backend| {
        let run = |flags: &[&str], script| {
            scratch
                .sbx(["run", "--json", "--backend", backend])
                .args(flags)
                .args(["-c", script])
                .ran()
        };
        let ran = run(&[], r#"echo log; printf '{\n "a": {"b": [1]}\n}\n'; echo oops >&2; exit 3"#)
            .exits(3);
        let report = ran.json();
        assert_eq!((ran.stdout.lines().count(), ran.stderr.as_str()), (1, ""));
        assert_eq!(report["output"], serde_json::json!({"a": {"b": [1]}}));
        for (field, value) in [("outcome", "exited"), ("stderr", "oops\n"), ("backend", backend)] {
            assert_eq!(report[field], value);
        }
        assert_eq!((&report["success"], &report["exit_code"]), (&false.into(), &3.into()));

        let report = run(&["--max-output", "10"], "seq 1000000; echo '[7]'").ok().json();
        assert_eq!(
            (&report["stdout"], &report["truncated"]),
            (&"1\n2\n3\n4\n5\n".into(), &true.into())
        );
        assert_eq!(report["output"], serde_json::json!([7]));
    });
}

#[test]
fn closed_streams_and_a_missing_home_or_folder_are_handled() {
    each_user(|scratch| {
        scratch.sh("sbx run touch made <&- >&- 2>&-; test -e made").ok();
        let script = "touch ~/x && git --version";
        scratch.sbx(["run", "-c", script]).env("HOME", scratch.root.join("none/home")).ran().ok();
        scratch
            .sh("mkdir gone; cd gone; rmdir ../gone; sbx run true")
            .exits(125)
            .says("working folder is gone");
    });
}
