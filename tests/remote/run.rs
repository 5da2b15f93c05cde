//! `run --target` gives what a local run would, through a real sshd.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use crate::common::Finish;
use crate::sshd::{Remote, last_record};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

#[test]
fn arguments_arrive_exactly_under_each_noisy_login_shell() {
    let words: [&[u8]; 6] = [b"", b"a b", b"'\"\\", b"$HOME `id` !! *", b"x\ny", b"\xff-\xc3\xa9"];
    let expected: Vec<u8> = words.iter().flat_map(|word| [*word, b"\0"].concat()).collect();
    for (shell, rc) in [
        ("bash", ".bashrc"),
        ("zsh", ".zshenv"),
        ("fish", ".config/fish/config.fish"),
        ("tcsh", ".cshrc"),
        ("dash", ".ssh/rc"),
    ] {
        let Some(remote) = Remote::with_shell(shell) else { continue };
        let noise = "touch ~/was-read\nprintf 'hello'\nsh -c 'echo warning >&2'\n";
        remote.far.write(remote.far.home.join(rc), noise);
        let mut command = remote.command(&["printf", "%s\\0"]);
        let output = command.args(words.map(OsStr::from_bytes)).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{shell}");
        assert_eq!((output.status.code(), output.stdout), (Some(0), expected.clone()), "{shell}");
        assert!(remote.far.home.join("was-read").exists(), "{shell} made no noise");
    }
}

#[test]
fn statuses_carry_over_on_one_login() {
    let Some(remote) = Remote::start() else { return };
    let ran = remote.run(&["-c", "echo out; echo err >&2; exit 255"]).exits(255);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("out\n", "err\n"));
    remote.run(&["no-such-program"]).exits(127).says("command not found");
    let killed = remote.command(&["-c", "kill -USR1 $$"]).status().unwrap();
    assert_eq!(killed.signal(), Some(Signal::USR1.as_raw()));
    let report =
        remote.run(&["--json", "-c", "echo log; echo '{\"a\":1}'; exit 3"]).exits(3).json();
    assert_eq!((&report["output"], &report["outcome"]), (&json!({"a": 1}), &json!("exited")));
    assert_eq!((&report["backend"], &report["exit_code"]), (&json!("bwrap"), &json!(3)));
    assert_eq!(remote.logins(), 1);
}

#[test]
fn streams_flow_as_they_come() {
    let Some(remote) = Remote::start() else { return };
    let mut command = remote.command(&["cat"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for word in ["one", "two"] {
        writeln!(child.stdin.as_ref().unwrap(), "{word}").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), word);
    }
    assert!(child.wait().unwrap().success());

    let near = &remote.near;
    near.sh("head -c 9M /dev/urandom >data; sbx run --target box cat <data | cmp - data").ok();
    let both = "sbx run --target box -c 'for n in {1..99}; do echo $n; echo -$n >&2; done' 2>&1";
    assert_eq!(near.sh(both).stdout, (1..100).map(|n| format!("{n}\n-{n}\n")).collect::<String>());
    let early = "sbx run --target box -t 60 seq 1000000000 | head -1; exit ${PIPESTATUS[0]}";
    near.sh(early).exits(128 + Signal::PIPE.as_raw()).prints("1\n");
    near.sh("seq 10000000 | sbx run --target box -- head -1").ok().prints("1\n");
}

#[test]
fn a_signal_gets_past_stalled_streams() {
    let Some(remote) = Remote::start() else { return };
    let script =
        "trap 'touch heard; exit 7' TERM; head -c 99M /dev/zero & sleep 1; touch ready; wait";
    let mut command = remote.command(&["-t", "90", "-c", script]);
    let endless = std::fs::File::open("/dev/zero").unwrap();
    let child = command.stdin(endless).stdout(Stdio::piped()).spawn().unwrap();
    remote.wait_for_file("ready");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    remote.wait_for_file("heard");
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(7));
}

#[test]
fn ctrl_c_at_a_terminal_reaches_the_command_and_spares_ssh() {
    let Some(remote) = Remote::start() else { return };
    let Some(script) = crate::common::need("script") else { return };
    let line =
        "exec sbx run --target box -c 'trap \"echo bye; exit 9\" INT; touch ready; sleep 60'";
    let mut command = remote.near.command(script);
    command.args(["-qec", line, "/dev/null"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    remote.wait_for_file("ready");
    let mut keyboard = child.stdin.take().unwrap();
    keyboard.write_all(b"\x03").unwrap();
    crate::common::Ran::from(child.wait_with_output().unwrap()).exits(9).prints("bye");
}

#[test]
fn a_signal_to_the_whole_group_reaches_the_command() {
    let Some(remote) = Remote::start() else { return };
    let mut command = remote.command(&["-c", "trap 'exit 8' TERM; touch ready; sleep 60 & wait"]);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.process_group(0).spawn().unwrap();
    remote.wait_for_file("ready");
    kill_process_group(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(8));
}

#[test]
fn the_policy_holds_against_the_targets_files() {
    let Some(remote) = Remote::start() else { return };
    let Remote { near, far, .. } = &remote;
    let note = far.write(far.home.join("data/note"), "far away");
    let read = ["cat", note.to_str().unwrap()];
    let profile = near.write("../p.toml", "[filesystem]\nread = [\"~/data\"]\n");
    let granted = [&["-p", profile.to_str().unwrap()], &read[..]].concat();
    remote.run(&granted).ok().prints("far away");
    remote.run(&read).exits(1);

    remote.run(&["touch", "made"]).ok();
    assert!(far.work.join("made").exists() && !near.work.join("made").exists());
    remote.configure(remote.port, "profile = \"readonly\"");
    remote.run(&["touch", "made"]).exits(1);
    remote.run(&["-p", "default", "touch", "made"]).ok();

    let below = far.mkdir("below");
    remote.run(&["-C", "below", "pwd"]).ok().prints(below.to_str().unwrap());
    remote.run(&["-C", "~/data", "cat", "note"]).ok().prints("far away");
    remote.run(&["-C", "absent", "true"]).exits(125).says("on box: cannot run in");
}

#[test]
fn only_the_variables_that_are_named_travel() {
    let Some(remote) = Remote::start() else { return };
    let show = "echo $API_TOKEN,$OTHER,$SET,$USER";
    let mut command = remote.command(&["-e", "API_TOKEN", "-e", "SET=3", "-e", "USER", "-c", show]);
    command.envs([("API_TOKEN", "1"), ("OTHER", "2"), ("USER", "near")]);
    assert_eq!(command.ran().ok().stdout, "1,,3,far\n");
}

#[test]
fn both_ends_keep_a_record() {
    let Some(remote) = Remote::start() else { return };
    remote.run(&["--task", "nightly", "-c", "exit 4"]).exits(4);
    let (near, far) = (last_record(&remote.near), last_record(&remote.far));
    for record in [&near, &far] {
        let found = ["task", "command", "exit_code", "backend"].map(|key| record[key].clone());
        assert_eq!(found, [json!("nightly"), json!("exit 4"), json!(4), json!("bwrap")]);
    }
    assert_eq!((&near["target"], &far["user"]), (&json!("box"), &json!("far")));

    let required = remote.near.write("../p.toml", "[audit]\nrequired = true\n");
    let touch = |name| remote.command(&["-p", required.to_str().unwrap(), "touch", name]);
    touch("recorded").ran().ok();
    touch("unrecorded").env("XDG_STATE_HOME", "/dev/null/state").ran().exits(126);
    crate::common::wait_until("the target refuses", || {
        last_record(&remote.far)["outcome"] == "refused"
    });
    assert!(!remote.far.work.join("unrecorded").exists());
}

#[test]
fn a_host_of_ssh_config_is_a_target() {
    let Some(remote) = Remote::start() else { return };
    let ran = remote.near.sbx(["run", "--target", "far@alias", "pwd"]).ran().ok();
    ran.prints(remote.far.home.to_str().unwrap()).says("on far@alias: no workspace");
}

#[test]
fn ssh_options_can_name_a_jump_host_and_turn_reuse_off() {
    let Some(remote) = Remote::start() else { return };
    remote.configure(remote.port, r#"ssh_options = ["ProxyJump=alias", "ControlPath=none"]"#);
    for _ in 0..2 {
        assert_eq!(remote.run(&["echo", "through"]).ok().stdout, "through\n");
    }
    assert_eq!(remote.logins(), 4);
}

#[test]
fn more_runs_at_once_than_one_login_may_have_all_work() {
    let Some(remote) = Remote::start() else { return };
    remote.run(&["true"]).ok();
    // sshd allows ten sessions. Each run waits until all twelve have started.
    let meet = "mktemp here.XXXXXX; until [ $(ls | wc -l) = 12 ]; do sleep 0.2; done";
    let start =
        |_| remote.command(&["-t", "90", "-c", meet]).stdout(Stdio::null()).spawn().unwrap();
    for mut child in (0..12).map(start).collect::<Vec<_>>() {
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn staged_changes_are_held_on_the_target() {
    let Some(remote) = Remote::start() else { return };
    if !remote.far.sh("bwrap --help").stdout.contains("--overlay") {
        return crate::common::skip("this bwrap has no overlays");
    }
    remote.run(&["--stage", "touch", "made"]).ok().says("on box:");
    assert!(!remote.far.work.join("made").exists());
    remote.far.sbx(["changes", "apply"]).ran().ok();
    assert!(remote.far.work.join("made").exists());
}

#[test]
fn the_shared_connection_is_out_of_a_sandboxs_reach_wherever_the_state_is() {
    let Some(remote) = Remote::start() else { return };
    let state = remote.near.mkdir(format!("a %d {}", "long".repeat(40)));
    for _ in 0..2 {
        remote.command(&["true"]).env("XDG_STATE_HOME", &state).ran().ok();
    }
    assert_eq!(remote.logins(), 1);
    let sockets = |level| {
        let mut command = remote.near.sbx(["run", "--level", level, "find", ".", "-type", "s"]);
        command.env("XDG_STATE_HOME", &state).ran().stdout.lines().count()
    };
    assert_eq!((sockets("1"), sockets("3")), (1, 0));
}

#[test]
fn the_personal_file_stays_here() {
    let Some(remote) = Remote::start() else { return };
    remote.near.write(remote.near.home.join(".config/sbx/personal.toml"), "env.set.MINE = 'x'");
    remote.near.sh("sbx run -c 'echo [$MINE]'").ok().prints("[x]");
    remote.run(&["-c", "echo [$MINE]"]).ok().prints("[]");
}
