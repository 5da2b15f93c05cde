//! A failed run says what the sandbox denied, and the flag that it names cures it.

use crate::common::{Finish, Scratch, each_user};

fn hints(scratch: &Scratch, flags: &[&str], script: &str) -> Vec<String> {
    let report = scratch.sbx(["run", "--json", "-y"]).args(flags).args(["-c", script]).ran().json();
    serde_json::from_value(report["hints"].clone()).unwrap()
}

#[test]
fn the_flag_that_a_hint_names_makes_the_command_pass() {
    for backend in ["bwrap", "landlock"] {
        each_user(|scratch| {
            scratch.write(scratch.home.join("my notes"), "");
            scratch.write("../data/f", "");
            scratch.write_script("../tools/tool", "#!/bin/sh\n");
            scratch.write_script("indirect", "#!/bin/sh\ncat ../data/f\n");
            scratch.write("../p.toml", "[filesystem]\nread = ['../data']");
            for (flags, script) in [
                (&[][..], format!("cat '{}/my notes'", scratch.home.display())),
                (&[], "test -r ../data/f && cat ../data/f".into()),
                (&[], "./indirect".into()),
                (&[], "../tools/tool".into()),
                (&[], "echo x > ../data/new".into()),
                (&["-p", "../p.toml"], "touch ../data/other".into()),
                (&["-p", "readonly"], "mkdir out".into()),
            ] {
                let flags = [&["--backend", backend], flags].concat();
                let found = hints(scratch, &flags, &script);
                let cure = found
                    .first()
                    .and_then(|hint| hint.split_once("allow it with "))
                    .map(|(_, cure)| cure);
                let cure =
                    shlex::split(cure.unwrap_or_else(|| panic!("{backend} {script}: {found:?}")))
                        .unwrap();
                println!("{backend} {script}: {found:?}");
                scratch.sbx(["run", "-y"]).args(flags).args(cure).args(["-c", &script]).ran().ok();
            }
        });
    }
}

#[test]
fn a_write_flag_cures_a_read_flag() {
    let scratch = Scratch::new();
    scratch.mkdir("../data");
    let found = hints(&scratch, &["--read", "../data"], "touch ../data/f");
    assert!(found[0].contains("allow it with --write"), "{found:?}");
    scratch.sh("sbx run --read ../data --write ../data touch ../data/f").ok();
}

#[test]
fn a_hint_names_its_rule_and_follows_the_commands_own_message() {
    let scratch = Scratch::new();
    scratch.write("notes", "");
    scratch.write("../p.toml", "[filesystem]\nhide = ['notes']");
    let ran =
        scratch.sbx(["run", "-p", "../p.toml", "cat", "notes"]).ran().exits(1).says("p.toml:2");
    assert!(ran.stderr.starts_with("cat: notes: Permission denied\nsbx: "), "{ran:?}");
}

#[test]
fn the_network_being_off_is_pointed_out() {
    let scratch = Scratch::new();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let found = hints(&scratch, &[], &format!("exec 3<>/dev/tcp/127.0.0.1/{port}"));
    assert!(found[0].contains(&format!("allow it with --connect {port} ")), "{found:?}");
    // As a query to a resolver on the host's loopback would.
    let resolver = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = resolver.local_addr().unwrap().port();
    let found = hints(&scratch, &[], &format!("echo x > /dev/udp/127.0.0.1/{port}; exit 6"));
    assert!(found[0].contains("--allow-host"), "{found:?}");
}

#[test]
fn a_command_that_fails_for_its_own_reasons_gets_no_hint() {
    each_user(|scratch| {
        scratch.write("../data/f", "");
        for script in [
            "false",
            "cat missing",
            "cat ../data/missing",
            "no-such-program",
            "ls --nonsense ../data/f",
            "ls / /tmp; exit 1",
            "echo 'not found: /tmp' >&2; exit 1",
        ] {
            for backend in ["bwrap", "landlock"] {
                if !(backend == "landlock" && script.starts_with("ls /")) {
                    assert_eq!(
                        hints(scratch, &["--backend", backend], script),
                        [""; 0],
                        "{script}"
                    );
                }
            }
        }
    });
}

#[test]
fn a_links_target_in_a_complaint_gets_no_grant_of_a_folder_above() {
    let scratch = Scratch::new();
    let complain = |path: &str| {
        let script = "echo \"error: EROFS: read-only file system, symlink '$0'\" >&2; exit 1";
        scratch.sbx(["run", "--", "sh", "-c", script, path]).ran().exits(1)
    };
    scratch.mkdir("../there");
    complain("../there/new").says("allow it with --write");
    assert!(!complain("../there/no/such/folder").stderr.contains("sbx:"));
}

#[test]
fn a_job_that_is_left_in_the_background_gets_a_line() {
    let scratch = Scratch::new();
    for text in [
        "sleep 30 &",
        "nohup sleep 30 >log 2>&1 & echo \"started $!\"",
        "# serve\nsleep 30 & echo 'a & b'",
        "(sleep 30 &)",
    ] {
        scratch.sbx(["run", "-c", text]).ran().ok().says("use --join NAME");
    }
    for text in [
        "sleep 30 & kill $!",
        "true & wait",
        "true && echo a",
        "echo a >&2",
        "echo a \\&",
        "true # &",
    ] {
        assert!(!scratch.sbx(["run", "-c", text]).ran().ok().stderr.contains("sbx:"), "{text}");
    }
}

#[test]
fn a_line_does_not_depend_on_how_the_shell_text_is_spelt() {
    let scratch = Scratch::new();
    scratch.write(scratch.home.join("notes"), "");
    let alone = hints(&scratch, &[], "ls ~");
    assert!(alone.len() == 1 && alone[0].starts_with("ls saw only part of"), "{alone:?}");
    for level in ["2", "3"] {
        for text in [
            "echo \"hi\"; ls ~",
            "# first\nls \"$HOME\"",
            "cat <<END\ntext\nEND\nls ~",
            "for folder in ~; do LC_ALL=C ls $folder; done",
            "cd && ls",
            "timeout 60 sh -c 'ls ~'",
        ] {
            assert_eq!(hints(&scratch, &["--level", level], text), alone, "{level}: {text}");
        }
        for text in
            ["echo ls ~", "true # ; ls ~", "mkdir -p '~'; ls '~'", "mkdir -p a; cd a; ls .."]
        {
            assert_eq!(hints(&scratch, &["--level", level], text), [""; 0], "{level}: {text}");
        }
    }
}

#[test]
fn the_grant_for_a_program_of_many_files_is_its_whole_installation() {
    let scratch = Scratch::new();
    let at = |path: &str| scratch.home.join(path);
    scratch.write(at("project/pyproject.toml"), "");
    scratch.write(at("package.json"), "{}");
    scratch.write(at("env/pyvenv.cfg"), "");
    for (program, other, grant) in [
        ("a/node_modules/b/node_modules/c/main", "a/node_modules/d/part", "a/node_modules"),
        ("env/bin/server", "env/lib/part", "env"),
        ("project/src/server.py", "project/part", "project"),
        ("alone/server.js", "alone/server.js", "alone/server.js"),
    ] {
        scratch.write(at(other), "");
        let program = scratch.write(at(program), format!("test -e {}", at(other).display()));
        let (program, grant) = (program.display(), at(grant).display().to_string());
        scratch.sh(&format!("sbx run -- sh {program}")).says(&format!("with --read {grant}\n"));
        scratch.sh(&format!("sbx run --read {grant} -- sh {program}")).ok();
    }
}

#[test]
fn last_grants_what_the_line_of_a_command_that_succeeded_named() {
    let scratch = Scratch::new();
    scratch.write("../data/f", "");
    let test = "sbx run -c 'if test -e ../data/f; then echo there; fi'";
    assert_eq!(scratch.sh(test).ok().says("allow it with --read").stdout, "");
    scratch.sh("sbx allow --last --yes").ok();
    assert_eq!(scratch.sh(test).ok().stdout, "there\n");
}

#[test]
fn a_refusal_is_named_though_the_command_succeeds() {
    let Some(_) = crate::common::need("curl") else { return };
    let scratch = Scratch::new();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let probe = format!("-c '(: <>/dev/tcp/127.0.0.1/{port}) 2>/dev/null && echo up || echo down'");
    assert_eq!(
        scratch.sh(&format!("sbx run --connect {port} {probe}")).ok().prints("up").stderr,
        ""
    );
    scratch.sh(&format!("sbx run {probe}")).ok().prints("down").says(&format!("--connect {port}"));
    scratch.sh("sbx allow --last --yes").ok();
    scratch.sh(&format!("sbx run {probe}")).ok().prints("up");

    let ran = scratch.sh("sbx run -c 'curl -s http://api.test | cat'").ok().says("api.test");
    assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
    // A script is the command's own text.
    scratch.write_script("script", "#!/bin/sh\ncurl -s http://api.test; true\n");
    scratch.sh("sbx run ./script").ok().says("api.test");
    // A tool may look for an update, and do without.
    scratch.write("settings", "url = http://updates.test\n");
    scratch.write_script("tool", "#!/bin/sh\ncurl -s -K settings; true\n");
    assert_eq!(scratch.sh("sbx run ./tool").ok().stderr, "");
}

#[test]
fn a_closed_port_is_named_when_a_signal_ends_the_command() {
    let database = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = database.local_addr().unwrap().port();
    let script = format!("true 2>/dev/null </dev/tcp/127.0.0.1/{port} && echo reached; kill $$");
    crate::common::each_wall(|scratch| {
        let run = |flags: &[&str]| {
            scratch.sbx([&["run"], flags, &["--", "bash", "-c", &script]].concat()).ran()
        };
        assert_eq!(run(&["--connect", &port.to_string()]).prints("reached").stderr, "");
        run(&[]).says(&format!("allow it with --connect {port}"));
    });
}
