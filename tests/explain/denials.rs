//! What `--explain` lists, and what it leaves out.

use serde_json::Value;

use crate::common::{Finish, Scratch, each_user, need};

fn denials(scratch: &Scratch, flags: &[&str], script: &str) -> Vec<Value> {
    let mut run = scratch.sbx(["run", "--json", "-y", "--explain"]);
    let report = run.args(flags).args(["-c", script]).ran().json();
    report["denials"].as_array().unwrap_or_else(|| panic!("{report}")).clone()
}

/// The script fails with one denial, and passes with the flag that the denial names.
#[track_caller]
fn cured(scratch: &Scratch, flags: &[&str], script: &str, access: &str) -> Value {
    let quiet = format!("{{ {script}; }} 2>/dev/null");
    let [denied] = &denials(scratch, flags, &quiet)[..] else {
        panic!("{script}: {:#?}", denials(scratch, flags, &quiet))
    };
    assert_eq!(denied["access"], access, "{script}: {denied}");
    let allow: Vec<String> = serde_json::from_value(denied["allow"].clone()).unwrap();
    let run = |more: &[String]| {
        scratch.sbx(["run", "-y"]).args(flags).args(more).args(["-c", script]).ran()
    };
    assert_ne!(run(&[]).code, Some(0), "{script}");
    run(&allow).ok();
    denied.clone()
}

#[test]
fn each_kind_of_denial_names_a_flag_that_cures_it() {
    each_user(|scratch| {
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
            cured(scratch, &[], script, "read");
        }
        cured(scratch, &[], "echo > ../data/new", "write");
        cured(scratch, &[], "cp /etc/passwd ~/link/", "write");
        scratch.write("../p.toml", "[filesystem]\nread = ['../data']");
        for script in [
            "echo > ../data/f",
            "mkdir ../data/d",
            "rm ../data/gone",
            "mv ../data/old ../data/moved",
            "chmod 600 ../data/f",
            "ln -s f ../data/l",
        ] {
            cured(scratch, &["-p", "../p.toml"], script, "write");
        }
    });
}

#[test]
fn threads_and_paths_relative_to_a_descriptor_are_followed() {
    let Some(_) = need("/usr/bin/python3") else { return };
    let scratch = Scratch::new();
    let file = scratch.write(scratch.root.join("data/f"), "");
    scratch.write(
        "read.py",
        "import os, concurrent.futures as c\nup = os.open('..', os.O_RDONLY)\n\
         c.ThreadPoolExecutor().submit(os.open, 'data/f', os.O_RDONLY, dir_fd=up).result()",
    );
    let denied = cured(&scratch, &[], "/usr/bin/python3 read.py", "read");
    assert_eq!(denied["target"], file.to_str().unwrap());
}

#[test]
fn neighbours_fold_into_their_folder_but_never_into_the_home_folder() {
    let scratch = Scratch::new();
    for name in ["data/a/1", "data/a/2", "data/b/3", "data/b/4", "one", "two"] {
        scratch.write(scratch.home.join(name), "");
    }
    let denied = cured(&scratch, &[], "cat ~/data/{a/1,a/2,b/3,b/4,a/1}", "read");
    assert_eq!(denied["target"], scratch.home.join("data").to_str().unwrap());
    assert!(denied["message"].as_str().unwrap().contains("(a/1, a/2, b/3 and 1 more)"), "{denied}");
    assert_eq!(denials(&scratch, &[], "cat ~/one ~/two").len(), 2);
}

#[test]
fn what_would_fail_outside_too_is_left_out() {
    each_user(|scratch| {
        scratch.write("../data/f", "");
        let script = "cat missing ../data/missing ~/missing; ls / /tmp ~; no-such-program; id; \
            echo > ../data/no/folder; rm ../data/missing; mkdir -p /usr/bin; git init -q .; \
            t=$(mktemp); echo > $t; cat /etc/passwd/x";
        assert_eq!(denials(scratch, &[], script), [Value::Null; 0]);
        if scratch.user.is_some() {
            assert_eq!(denials(scratch, &[], "touch /usr/x; cat /etc/shadow"), [Value::Null; 0]);
        }
        scratch.sbx(["run", "--explain", "true"]).ran().ok().says("the sandbox denied nothing");
    });
}

#[test]
fn a_denial_that_no_flag_cures_names_its_rule() {
    let scratch = Scratch::new();
    scratch.write("notes", "");
    scratch.write("../p.toml", "[filesystem]\nhide = ['notes']");
    let ran = scratch.sbx(["run", "--explain", "-p", "../p.toml", "-c", "cat notes; true"]).ran();
    ran.ok().says("cat: notes: Permission denied\nsbx: ").says("p.toml:2); remove that rule");
}

#[test]
fn an_output_that_vanished_with_a_private_folder_is_pointed_out() {
    let scratch = Scratch::new();
    let found = denials(&scratch, &[], "echo > ~/result; echo > ~/scrap; rm ~/scrap");
    assert_eq!((found.len(), &found[0]["access"]), (1, &"discarded".into()), "{found:?}");
    assert_eq!(found[0]["target"], scratch.home.join("result").to_str().unwrap());
}

#[test]
fn connections_are_listed() {
    let Some(_) = need("curl") else { return };
    let (scratch, port) = (Scratch::new(), crate::serve());
    let fetch = format!("curl -sf http://127.0.0.1:{port}");
    for script in [&fetch, &format!("exec 3<>/dev/tcp/127.0.0.1/{port}")] {
        assert_eq!(cured(&scratch, &[], script, "connect")["allow"][0], "--connect");
    }
    let denied = cured(&scratch, &["--allow-host", "localhost:1"], &fetch, "connect");
    assert_eq!(denied["allow"][0], "--allow-host");
    assert_eq!(denials(&scratch, &["--connect", &port.to_string()], &fetch), [Value::Null; 0]);

    let socket = scratch.mkdir(scratch.root.join("service")).join("socket");
    let _server = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    let found = denials(&scratch, &[], "curl -s --unix-socket ../service/socket http://localhost");
    assert_eq!(found[0]["allow"], serde_json::json!(["--write", socket]));
}

#[test]
fn a_flood_of_failures_is_bounded_and_probes_of_the_workspace_do_not_count() {
    let scratch = Scratch::new();
    scratch.write("../data/f", "");
    let probe = |folder| {
        format!(
            "for n in {{1..2000}}; do [ -e {folder}/{}$n ]; done",
            ("long".repeat(60) + "/").repeat(4)
        )
    };
    let run = |script: String| scratch.sbx(["run", "--explain", "-c", &script]).ran();
    run(probe("~")).says("the later ones are left out");
    if rustix::fs::statfs(&scratch.work).unwrap().f_type != libc::TMPFS_MAGIC {
        run(probe(".") + "; test -e ../data/f").says("/data/f");
    }
}
