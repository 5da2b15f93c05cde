//! `sbx allow` and `sbx revoke`. A name below `localhost` stands in for a host.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};

use crate::client::Running;
use crate::common::{Finish, Ran, Scratch, each_user, need, wait_until};
use crate::sandboxed;
use crate::server::{Server, free_port};

const WAYS: [&str; 2] = ["", "--join one"];

pub fn sbx(scratch: &Scratch, words: &str) -> Ran {
    scratch.sbx(words.split_whitespace()).ran()
}

pub fn greet(host: &str, port: u16) -> String {
    format!("head -1 </dev/tcp/{host}/{port}")
}

/// The name leads to the loopback, which must be allowed too.
fn host(port: u16) -> String {
    format!("--host db.localhost:{port} --host localhost:{port}")
}

#[test]
fn a_grant_lasts_under_its_profile_until_it_is_revoked_and_is_on_record() {
    each_user(|scratch| {
        let server = Server::greeter();
        let call = |options| sandboxed(scratch, options, &greet("db.localhost", server.port)).ran();
        call("")
            .exits(1)
            .says("refused db.localhost: the network is off")
            .says("sbx allow --host db.localhost");
        call("-p agent").exits(1).says("sbx allow -p agent --host db.localhost");
        sbx(scratch, &format!("allow {}", host(server.port))).ok();
        assert_eq!(call("").ok().prints("ready").stderr, "");
        call("-p default").ok();
        call("-p agent").exits(1);
        // A profile that only calls itself by that name is another.
        scratch.write("../other.toml", "name = 'default'");
        call("-p ../other.toml").exits(1);
        sandboxed(scratch, "--net", "true").ran().ok();
        sandboxed(scratch, "--backend direct", "true").ran().ok();

        sbx(scratch, &format!("why db.localhost:{}", server.port)).prints("(sbx allow)");
        sbx(scratch, "profile show").ok().prints("sbx allow");
        sbx(scratch, "allow --list")
            .ok()
            .prints(&format!("default  --host db.localhost:{}", server.port));
        assert_eq!(scratch.work.read_dir().unwrap().count(), 0);

        sbx(scratch, "revoke --host other.localhost").exits(1).says("no grant");
        sbx(scratch, &format!("revoke --host db.localhost:{}", server.port)).ok();
        call("").exits(1);
        sbx(scratch, "revoke --all").ok();
        assert_eq!(sbx(scratch, "allow --list").ok().stdout, "");
        let log = sbx(scratch, "audit tail --json -n 50").ok();
        log.prints("sbx allow --host db.localhost").prints("sbx revoke --all");
    });
}

#[test]
fn it_holds_in_a_work_tree_but_not_in_a_folder_that_only_claims_to_be_one() {
    let scratch = Scratch::new();
    let data = scratch.write("../data/file", "found");
    let prepare = "git init -q; git -c user.name=a -c user.email=a@a.invalid commit -qm a --allow-empty
        git worktree add -q ../tree; mkdir ../poser; cp ../tree/.git ../poser; sbx allow --read ../data";
    scratch.sh(prepare).ok();
    let read = |folder: &str| sbx(&scratch, &format!("run -C {folder} cat {}", data.display()));
    read(".").ok().prints("found");
    read("../tree").ok().prints("found");
    read("../poser").exits(1);
    let id = || sbx(&scratch, "check --json -- true").json()["scan_id"].clone();
    let with_grant = id();
    sbx(&scratch, "revoke -C ../tree --read ../data").ok();
    read(".").exits(1);
    assert_eq!(id(), with_grant);
}

#[test]
fn a_host_and_a_port_take_effect_at_once_in_a_sandbox_that_had_no_network() {
    each_user(|scratch| {
        for way in WAYS {
            let (server, other) = (Server::greeter(), Server::greeter());
            let mut running = Running::start(scratch, way);
            let by_name = greet("db.localhost", server.port);
            let by_port = greet("127.0.0.1", 5432);
            for line in [&by_name, &by_port] {
                assert_eq!(running.run(line), "status 1");
            }
            let grants = format!("{} --connect 5432:{}", host(server.port), other.port);
            sbx(scratch, &format!("allow -p agent --once {grants}"))
                .exits(1)
                .says("another profile");
            assert_eq!(running.run(&by_name), "status 1");
            sbx(scratch, &format!("allow --once {grants}")).ok().says("now has");
            for line in [&by_name, &by_port, &greet("localhost", server.port)] {
                assert_eq!(running.run(line), "ready\nstatus 0");
            }
            assert_eq!(sbx(scratch, "allow --list").stdout, "");
            // A joined command that asks for less, or for what was granted, still joins.
            let joined = sandboxed(scratch, way, &by_name).ran();
            assert_eq!(joined.code, Some(i32::from(way.is_empty())), "{joined:?}");
            if !way.is_empty() {
                let options = format!("{way} --connect 5432:{}", other.port);
                sandboxed(scratch, &options, &by_port).ran().ok();
                sandboxed(scratch, &format!("{way} --connect 5544"), "true")
                    .ran()
                    .exits(125)
                    .says("lacks 5544");
            }

            // The server stays silent after its greeting, so only the revocation can end these.
            for (name, port) in [("db.localhost", server.port), ("127.0.0.1", 5432)] {
                running
                    .run(&format!("exec {{fd}}<>/dev/tcp/{name}/{port}; read <&$fd; open+=($fd)"));
            }
            sbx(scratch, "revoke --all").ok().says("no longer has");
            assert_eq!(running.run("cat <&${open[0]} || cat <&${open[1]}"), "status 1");
            for line in [&by_name, &by_port] {
                assert_eq!(running.run(line), "status 1");
            }
            running.end();
            sbx(scratch, "stop --all");
        }
    });
}

#[test]
fn nothing_inside_can_grant_anything() {
    let Some(_) = need("python3") else { return };
    each_user(|scratch| {
        let mut running = Running::start(scratch, "");
        let live = scratch.state().join("live").read_dir().unwrap().next().unwrap().unwrap().path();
        let connect = format!(
            "python3 -c 'import os, socket; os.chdir(\"{}\"); socket.socket(socket.AF_UNIX).connect(\"{}\")'",
            live.parent().unwrap().display(),
            live.file_name().unwrap().display()
        );
        scratch.sh(&connect).ok();
        assert_eq!(running.run(&connect), "status 1");
        assert_eq!(
            running.run(&format!(
                "mkdir -p {0}/grants; touch {0}/grants/x; true",
                scratch.state().display()
            )),
            "status 0"
        );
        assert!(!scratch.state().join("grants/x").exists());
        sandboxed(scratch, "", "sbx allow --host a.localhost").ran().exits(2).says("outside");
        assert_eq!(sbx(scratch, "allow --list").stdout, "");
    });
}

#[test]
fn a_grant_that_cannot_hold_is_refused() {
    let scratch = Scratch::new();
    scratch.write("../home/secret", "");
    scratch.write("../p.toml", "network.deny = ['a.localhost']\nfilesystem.hide = ['~/secret']");
    sbx(&scratch, "allow -p ../p.toml --host a.localhost").exits(2).says("denied by");
    sbx(&scratch, "allow -p ../p.toml --read ../home/secret").exits(2).says("hide");
    sbx(&scratch, "allow --read missing").exits(2).says("missing");
    sbx(&scratch, "allow --host 'a b'").exits(2);
    sbx(&scratch, "allow --connect 80").exits(2).says("--connect 8080:80");
    assert_eq!(sbx(&scratch, "allow --list").ok().stdout, "");
}

#[test]
fn a_grant_can_be_found_and_revoked_after_the_project_gets_a_profile() {
    let scratch = Scratch::new();
    scratch.write("../home/.ssh/id_ed25519", "");
    sbx(&scratch, "allow --read ../home/.ssh").ok().says("it holds credentials");
    scratch.write("sbx.toml", "network.allow = ['a.localhost']");
    sbx(&scratch, "allow --list").ok().prints("default  --read");
    scratch.write("sbx.toml", "level = 3");
    sbx(&scratch, "revoke --read ../home/.ssh").exits(1).says("add -p default");
    sbx(&scratch, "revoke --read ../home/.ssh -p default").ok();
}

#[test]
fn last_grants_by_itself_only_what_a_finished_run_has_shown_and_is_not_risky() {
    let scratch = Scratch::new();
    let server = Server::greeter();
    scratch.write("../home/.ssh/id_ed25519", "");
    let notes = scratch.write("../data/notes", "found").canonicalize().unwrap();
    let last = || sbx(&scratch, "allow --last --yes");

    sandboxed(&scratch, "-p agent", &format!("cat {}", notes.display())).ran().exits(1);
    sbx(&scratch, "allow --last").exits(1).says("no terminal");
    last().ok().says("under agent");
    sandboxed(&scratch, "-p agent", &format!("cat {}", notes.display())).ran().ok();
    last().exits(1).says("neither");

    sandboxed(&scratch, "", &greet("127.0.0.1", server.port)).ran().exits(1).says("--connect");
    last().ok();
    sandboxed(&scratch, "", &greet("127.0.0.1", server.port)).ran().ok();

    let key = scratch.home.join(".ssh/id_ed25519");
    sandboxed(&scratch, "", &format!("cat {}", key.display())).ran().exits(1).says("--read");
    last().exits(1).says("credentials");
    // The run succeeds and its words do not name the host, so no line does.
    scratch.write("host", "quiet.localhost");
    sandboxed(&scratch, "", "xargs getent hosts < host; true").ran().ok();
    last().exits(1).says("no finished run has named it");
    let mut running = Running::start(&scratch, "");
    running.run("getent hosts early.localhost");
    last().exits(1).says("not allowing --host early.localhost");
    assert_eq!(sbx(&scratch, "allow --list").stdout.lines().count(), 2);

    let Some(_) = need("script") else { return };
    scratch.sh("printf 'n\\ny\\n' | script -qec 'sbx allow --last' /dev/null").ok();
    let listed = sbx(&scratch, "allow --list").prints("early.localhost");
    assert!(!listed.stdout.contains("quiet"), "{listed:?}");
}

#[test]
fn a_profiles_or_a_grants_port_is_open_only_while_the_command_listens() {
    let Some(_) = need("python3") else { return };
    let serve = |port: u16| {
        format!(
            "coproc python3 -c 'import socket; s = socket.create_server((\"127.0.0.1\", {port})); print(flush=True)\
             ; [s.accept()[0].sendall(b\"served\\n\") for _ in range(99)]'; read <&$COPROC"
        )
    };
    let answer = |port: u16| {
        let client = TcpStream::connect(("127.0.0.1", port)).ok()?;
        BufReader::new(client).lines().next()?.ok()
    };
    each_user(|scratch| {
        for way in WAYS {
            let [outer, inner, granted] = [(); 3].map(|()| free_port());
            scratch.write("../p.toml", format!("network.publish = ['{outer}:{inner}']"));
            let options = format!("-p ../p.toml {way}");
            let mut running = Running::start(scratch, &options);
            drop(TcpListener::bind(("127.0.0.1", outer)).unwrap());
            running.run(&serve(inner));
            assert_eq!(answer(outer).unwrap(), "served");
            assert_eq!(sandboxed(scratch, "-p ../p.toml", "true").ran().ok().stderr, "");

            sbx(scratch, &format!("allow -p ../p.toml --once --publish {granted}:{inner}")).ok();
            assert_eq!(answer(granted).unwrap(), "served");
            sbx(scratch, "revoke --all").ok();
            assert_eq!(answer(granted), None);

            running.run("kill $COPROC_PID; wait");
            let mut taken = None;
            wait_until("the port is free", || {
                taken = TcpListener::bind(("127.0.0.1", outer)).ok();
                taken.is_some()
            });
            running.run(&serve(inner));
            running.run("kill $COPROC_PID; wait");
            running.end().ok().says(&format!("port {outer} of the host"));
            sbx(scratch, "stop --all");
        }
    });
}

#[test]
fn a_command_that_keeps_trying_a_host_hears_its_name_while_it_runs() {
    let scratch = Scratch::new();
    let script =
        "for _ in $(seq 60); do getent hosts db.localhost; read -t 1; [ $? = 1 ] && exit 3; done";
    let mut run = sandboxed(&scratch, "", script);
    let mut child = run
        .stdin(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("sbx allow --host db.localhost"));
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(lines.count(), 0);
    sbx(&scratch, "allow --last --yes").ok();
}
