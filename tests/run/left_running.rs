//! What a plain run leaves running is asked to end, and named if the user will miss it.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::common::{Finish, Scratch, each_wall, need, wait_until};

/// Detaches a server, which notes its TERM. The arguments are its kind of socket and who dials it.
const SERVER: &str = r#"#!/usr/bin/env python3
import os, signal, socket, sys, time
if sys.argv[1] == "tcp":
    server = socket.create_server(("127.0.0.1", 0))
else:
    server = socket.socket(socket.AF_UNIX)
    server.bind(os.path.abspath(sys.argv[2]))
    server.listen()
def end(*_):
    time.sleep(0.1)
    open("saved", "w").close()
    os._exit(0)
signal.signal(signal.SIGTERM, end)
if os.fork() == 0:
    os.setsid()
    for stream in range(3):
        os.dup2(os.open("/dev/null", os.O_RDWR), stream)
    time.sleep(60)
elif sys.argv[2] == "used":
    time.sleep(0.05)
    socket.socket(server.family).connect(server.getsockname())
"#;

fn saves_and_says(scratch: &Scratch, command: &str) -> String {
    let ran = scratch.sh(&format!("rm -f saved used idle; sbx run -- {command} && test -e saved"));
    ran.ok().stderr
}

#[test]
fn a_server_gets_term_and_a_line_unless_it_only_served_the_command() {
    each_wall(|scratch| {
        scratch.write_script("server", SERVER);
        for socket in ["tcp", "unix"] {
            for words in ["idle", "used start"] {
                let said = saves_and_says(scratch, &format!("./server {socket} {words}"));
                assert!(said.contains("python3 was still running"), "{socket} {words}: {said}");
                assert!(said.contains("--join NAME"), "{said}");
            }
            assert_eq!(saves_and_says(scratch, &format!("./server {socket} used")), "");
        }
        let joined = "rm saved; sbx run --join a -- ./server tcp idle && ! test -e saved";
        assert!(!scratch.sh(joined).ok().stderr.contains("still running"));
        scratch.sh("sbx stop a && test -e saved").ok();
    });
}

#[test]
fn what_is_about_to_end_may_do_so_in_silence() {
    let Some(_) = need("git") else { return };
    each_wall(|scratch| {
        let text = "seq 20000 > >(sort -rn | head -1 > top)";
        assert_eq!(scratch.sbx(["run", "-c", text]).ran().ok().stderr, "");
        assert_eq!(scratch.read("top"), "20000\n");
        let commit = "git -c user.name=T -c user.email=t@example.org commit -q --allow-empty -m a";
        let packs = format!("for n in 1 2 3; do {commit}; git repack -q; done");
        scratch.sh(&format!("git init -q; {packs}; git config gc.autoPackLimit 1")).ok();
        assert!(!scratch.sh(&format!("sbx run -- {commit}")).ok().stderr.contains("sbx:"));
    });
}

#[test]
fn what_does_not_end_at_term_is_killed() {
    each_wall(|scratch| {
        let mark = scratch.root.display().to_string();
        let text = format!("bash -c 'trap : TERM; for n in {{1..60}}; do sleep 1; done' {mark} &");
        scratch.sbx(["run", "-c", &text]).ran().ok().says("bash was still running");
        assert_eq!(crate::common::processes_with(&mark), 0);
    });
}

/// It takes as many seconds as its argument says to save, and ignores further signals meanwhile.
const SAVER: &str = r#"#!/usr/bin/env python3
import signal, sys, time
def save(number, _):
    signal.signal(number, signal.SIG_IGN)
    time.sleep(float(sys.argv[1]))
    open("saved", "w").close()
    sys.exit()
signal.signal(signal.SIGINT, save)
signal.signal(signal.SIGTERM, lambda *it: save(*it) if "term" in sys.argv else sys.exit())
open("began", "w").close()
time.sleep(60)
"#;

/// Runs the saver below a parent that dies of any signal at once. Returns what sbx said.
fn interrupted(scratch: &Scratch, arguments: &str, interrupt: impl Fn(Pid)) -> String {
    scratch.write_script("saver", SAVER);
    scratch.sh(&format!("rm -f began saved; echo {arguments} > arguments")).ok();
    let mut sbx = scratch.sbx(["run", "xargs", "-a", "arguments", "./saver"]);
    let run = sbx.process_group(0).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("it runs", || scratch.work.join("began").exists());
    interrupt(Pid::from_child(&run));
    String::from_utf8(run.wait_with_output().unwrap().stderr).unwrap()
}

#[test]
fn a_child_may_clean_up_after_the_signal_that_ended_its_parent() {
    each_wall(|scratch| {
        let has_saved = || scratch.work.join("saved").exists();
        for (arguments, signal) in [("0.3", Signal::INT), ("0.3 term", Signal::TERM)] {
            let to_all = |sbx| kill_process_group(sbx, signal).unwrap();
            assert_eq!(interrupted(scratch, arguments, to_all), "", "{arguments}");
            assert!(has_saved(), "{arguments}");
        }
        let to_sbx = |sbx| kill_process(sbx, Signal::TERM).unwrap();
        assert_eq!(interrupted(scratch, "0.3 term", to_sbx), "");
        assert!(has_saved());
    });
}

#[test]
fn a_child_that_takes_too_long_to_clean_up_is_named() {
    each_wall(|scratch| {
        let said = interrupted(scratch, "50", |sbx| kill_process_group(sbx, Signal::INT).unwrap());
        assert!(said.contains("python3 was still running"), "{said}");
        let said = interrupted(scratch, "50 term", |sbx| kill_process(sbx, Signal::TERM).unwrap());
        assert!(said.contains("python3 did not end in time after TERM"), "{said}");
    });
}

#[test]
fn a_stop_gives_a_server_time_to_save_and_names_one_that_it_kills() {
    each_wall(|scratch| {
        scratch.write_script("saver", SAVER);
        let start = "sbx run --join a -c";
        for seconds in [50, 3] {
            scratch.sh(&format!("rm -f began; {start} './saver {seconds} term &'")).ok();
            wait_until("it runs", || scratch.work.join("began").exists());
        }
        scratch.sh("sbx stop a").ok().says("sbx: python3 did not end in time after TERM");
        assert!(scratch.work.join("saved").exists());
    });
}
