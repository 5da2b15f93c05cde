//! What `--explain` lists, and what it leaves out.

use serde_json::Value;

use crate::common::{Finish, Scratch, need};
use crate::way::{Way, each_way};

const NONE: [Value; 0] = [];

#[test]
fn each_kind_of_denial_names_a_flag_that_cures_it() {
    each_way(|way @ Way { scratch, .. }| {
        for name in ["f", "old", "gone"] {
            scratch.write(format!("../data/{name}"), "");
        }
        scratch.write(scratch.home.join("my\nnotes"), "");
        scratch.write_script("../tools/tool", "#!/bin/sh\n");
        scratch.write_script("indirect", &format!("#!{}/tools/tool\n", scratch.root.display()));
        scratch.sh("ln -s ../data/f link; ln -s ../data ~/link; mkdir sub").ok();
        for script in [
            "cat ~/my$'\\n'notes",
            "cd sub; cat ../../data/f",
            "cat link",
            "cat ~/link/f",
            "ls ../data",
            "../tools/tool",
            "./indirect",
        ] {
            way.cured(&[], script, "read");
        }
        way.cured(&[], "echo > ../data/new", "write");
        way.cured(&[], "echo > link", "write");
        way.cured(&[], "cp /etc/passwd ~/link/", "write");
        scratch.write("../p.toml", "[filesystem]\nread = ['../data']");
        for script in [
            "echo > ../data/f",
            "mkdir ../data/d",
            "rm ../data/gone",
            "mv ../data/old ../data/moved",
            "chmod 600 ../data/f",
            "ln -s f ../data/l",
        ] {
            way.cured(&["-p", "../p.toml"], script, "write");
        }
    });
}

#[test]
fn the_commands_own_program_is_listed() {
    each_way(|way @ Way { scratch, .. }| {
        let tool = scratch.write_script(scratch.root.join("tools/tool"), "#!/bin/sh\n");
        let tool = tool.to_str().unwrap();
        let report = way.run(&["--json", "--explain", tool]).json();
        assert_eq!(report["denials"][0]["allow"], serde_json::json!(["--read", tool]));
        way.run(&["--explain", "--read", tool, tool]).ok().says("denied nothing");
    });
}

#[test]
fn threads_and_paths_relative_to_a_descriptor_are_followed() {
    let Some(_) = need("/usr/bin/python3") else { return };
    each_way(|way @ Way { scratch, .. }| {
        let file = scratch.write(scratch.root.join("data/f"), "");
        scratch.write(
            "read.py",
            "import os, concurrent.futures as c\nup = os.open('..', os.O_PATH)\n\
             c.ThreadPoolExecutor().submit(os.open, 'data/f', os.O_RDONLY, dir_fd=up).result()",
        );
        let denied = way.cured(&[], "/usr/bin/python3 read.py", "read");
        assert_eq!(denied["target"], file.to_str().unwrap());
    });
}

#[test]
fn neighbours_fold_into_their_folder_but_never_into_the_home_folder() {
    each_way(|way @ Way { scratch, .. }| {
        for name in ["data/a/1", "data/a/2", "data/b/3", "data/b/4", "one", "two"] {
            scratch.write(scratch.home.join(name), "");
        }
        let denied = way.cured(&[], "cat ~/data/{a/1,a/2,b/3,b/4,a/1}", "read");
        assert_eq!(denied["target"], scratch.home.join("data").to_str().unwrap());
        let message = denied["message"].as_str().unwrap();
        assert!(message.contains("(a/1, a/2, b/3 and 1 more)"), "{denied}");
        assert_eq!(way.denials(&[], "cat ~/one ~/two").len(), 2);
    });
}

#[test]
fn what_would_fail_outside_too_is_left_out() {
    each_way(|way @ Way { scratch, .. }| {
        scratch.write("../data/f", "");
        let script = "cat missing ../data/missing ~/missing; ls ~; no-such-program; id; \
            echo > ../data/no/folder; rm ../data/missing; mkdir -p /usr/bin; git init -q .; \
            t=$(mktemp); echo > $t; cat /etc/passwd/x";
        assert_eq!(way.denials(&[], script), NONE);
        if scratch.user.is_some() {
            assert_eq!(way.denials(&[], "touch /usr/x; cat /etc/shadow"), NONE);
        }
        way.run(&["--explain", "true"]).ok().says("the sandbox denied nothing");
    });
}

#[test]
fn what_works_inside_is_left_out() {
    let Some(_) = need("/usr/bin/python3") else { return };
    let serve = "import socket\n\
        for family, at in ((socket.AF_UNIX, 'socket'), (socket.AF_INET, ('127.0.0.1', 0))):\n \
        server = socket.socket(family); server.bind(at); server.listen()\n \
        socket.socket(family).connect(server.getsockname())";
    each_way(|way @ Way { scratch, .. }| {
        scratch.write(scratch.home.join("both"), "");
        scratch.write("../data/f", "");
        scratch.write("serve.py", serve);
        scratch.sh("git init -q .; ln -s ../data/f link").ok();
        let mut script = "set -e; echo > ~/both; cat ~/both; rm ~/both; stat link; rm link; \
            git config user.name me; flock /etc/passwd true; echo > /dev/stderr; \
            /usr/bin/python3 serve.py"
            .to_owned();
        if !way.is_landlock {
            script.push_str("; ls / /tmp");
        }
        way.run(&["--explain", "-c", &script]).ok().says("the sandbox denied nothing");
    });
}

#[test]
fn a_denial_that_no_flag_cures_names_its_rule() {
    each_way(|way @ Way { scratch, .. }| {
        scratch.write("../data/notes", "");
        scratch.write("../p.toml", "[filesystem]\nread = ['../data']\nhide = ['../data/notes']");
        let ran = way.run(&["--explain", "-p", "../p.toml", "-c", "cat ../data/notes; true"]);
        ran.ok().says("notes: Permission denied\nsbx: ").says("p.toml:3); remove that rule");
    });
}

#[test]
fn an_output_that_vanished_with_a_private_folder_is_pointed_out() {
    each_way(|way @ Way { scratch, .. }| {
        let found = way.denials(&[], "echo > ~/result; echo > ~/scrap; rm ~/scrap");
        assert_eq!((found.len(), &found[0]["access"]), (1, &"discarded".into()), "{found:?}");
        assert_eq!(found[0]["target"], scratch.home.join("result").to_str().unwrap());
    });
}

#[test]
fn connections_are_listed() {
    let Some(_) = need("curl") else { return };
    each_way(|way @ Way { scratch, .. }| {
        let port = crate::serve();
        let fetch = format!("curl -sf http://127.0.0.1:{port}");
        for script in [&fetch, &format!("exec 3<>/dev/tcp/127.0.0.1/{port}")] {
            assert_eq!(way.cured(&[], script, "connect")["allow"][0], "--connect");
        }
        let denied = way.cured(&["--allow-host", "localhost:1"], &fetch, "connect");
        assert_eq!(denied["allow"][0], "--allow-host");
        assert_eq!(way.denials(&["--connect", &port.to_string()], &fetch), NONE);

        let socket = scratch.mkdir(scratch.root.join("service")).join("socket");
        let _server = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        std::os::unix::fs::lchown(&socket, scratch.user, scratch.user).unwrap();
        let found = way.denials(&[], "curl -s --unix-socket ../service/socket http://localhost");
        assert_eq!(found[0]["allow"], serde_json::json!(["--write", socket]));
    });
}

#[test]
fn a_flood_of_denials_is_bounded_and_probes_for_missing_files_do_not_count() {
    let scratch = Scratch::new();
    let folder = ("long".repeat(60) + "/").repeat(4);
    scratch.write("../data/f", "");
    for number in 1..=2000 {
        scratch.write(format!("../data/{folder}{number}"), "");
    }
    let probe = |start| format!("for n in {{1..2000}}; do [ -e {start}/{folder}$n ]; done");
    let run = |script: String| scratch.sbx(["run", "--explain", "-c", &script]).ran();
    run(probe("../data")).says("the later ones are left out");
    run(format!("{}; {}; test -e ../data/f", probe("."), probe("~"))).says("/data/f");
}

#[test]
fn each_joined_command_hears_only_of_its_own_denials() {
    for backend in ["--backend=bwrap", "--backend=landlock"] {
        let scratch = Scratch::new();
        scratch.write("../one/f", "");
        scratch.write("../two/f", "");
        let join = |flags: &[&str], script: &str| {
            scratch
                .sbx(["run", backend, "--join=dev", "-t", "60"])
                .args(flags)
                .args(["-c", script])
                .ran()
        };
        // These go on while the last command runs, and that waits for a round of each.
        for (flags, name) in [(&[][..], "plain"), (&["--explain"], "explained")] {
            let busy =
                format!("while ((SECONDS < 60)); do cat ../one/f; : > {name}; sleep 0.05; done");
            join(flags, &format!("({busy}) &>/dev/null &")).ok();
        }
        let script = "for n in 1 2; do rm -f plain explained; \
        until [ -e plain -a -e explained ]; do sleep 0.02; done; done; cat ../two/f";
        let report = join(&["--json", "--explain"], script).json();
        let [denied] = &report["denials"].as_array().unwrap()[..] else { panic!("{report}") };
        assert_eq!(denied["target"], scratch.root.join("two/f").to_str().unwrap());
        assert_eq!(join(&["--json"], "cat ../two/f").json()["denials"], Value::Null);
    }
}

#[test]
fn a_file_that_is_hidden_after_a_named_sandbox_opened_is_listed() {
    for backend in ["--backend=bwrap", "--backend=landlock"] {
        let scratch = Scratch::new();
        scratch.write("../data/open", "");
        let hide = format!("{}/data/*.key", scratch.root.display());
        let cat = |file| {
            let mut run = scratch.sbx(["run", backend, "--join=dev", "--read", "../data"]);
            run.args(["--hide", &hide, "--explain", "cat", file]).ran()
        };
        cat("../data/open").ok().says("denied nothing");
        scratch.write("../data/new.key", "");
        cat("../data/new.key").exits(1).says("new.key: hide").says("remove that rule");
    }
}
