//! What a plain run leaves running is asked to end, and named if the user will miss it.

use crate::common::{Finish, Scratch, each_wall, need};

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
