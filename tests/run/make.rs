//! Two lines put every recipe of a Makefile in the sandbox.

use crate::common::{Finish, Scratch, each_user, each_wall, need};

const TWO_LINES: &str = "SHELL := sbx\n.SHELLFLAGS := run -- /bin/sh -c\n";

#[test]
fn recipes_are_confined_run_in_parallel_and_see_exported_variables() {
    let Some(_) = need("make") else { return };
    // Each job waits for the other, so only a parallel make finishes.
    let recipes = "export GREETING := hello\nall: a b\na b:\n\
                   \t@touch $@.up; until [ -e a.up -a -e b.up ]; do sleep 0.05; done\n\t@echo $$GREETING > $@\n\
                   peek:\n\t@cat ../outside\n";
    each_user(|scratch| {
        scratch.write("../outside", "");
        scratch.write("Makefile", recipes);
        scratch.sh("make peek").ok();
        scratch.write("Makefile", format!("{TWO_LINES}{recipes}"));
        scratch.sh("make peek").exits(2).says("--read");
        assert_eq!(scratch.sh("SBX_TIMEOUT=60 make -j2").ok().stderr, "");
        assert_eq!(scratch.read("a"), "hello\n");
    });
}

#[test]
fn a_recursive_make_stays_in_the_same_sandbox_with_its_trusted_profile() {
    let Some(_) = need("make") else { return };
    each_user(|scratch| {
        scratch.sh("git init -q").ok();
        scratch.write("../data/f", "granted\n");
        scratch.write("../outside", "");
        scratch.write(
            "sbx.toml",
            "filesystem.read = ['../data']\nenv.inherit = 'none'\ncommands.deny = ['tac']",
        );
        scratch.sh("sbx profile trust").ok();
        scratch
            .write("Makefile", format!("{TWO_LINES}all peek denied:\n\t@$(MAKE) -s -C sub $@\n"));
        let recipes = "all:\n\t@cat ../../data/f\npeek:\n\t@cat ../../outside\ndenied:\n\t@tac ../../data/f\n";
        scratch.write("sub/Makefile", format!("{TWO_LINES}{recipes}"));
        let ran = scratch.sh("make -j2").ok();
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("granted\n", ""));
        scratch.sh("make peek").exits(2).says("No such file");
        scratch.sh("make denied").exits(2).says("blocked");
    });
}

#[test]
fn a_recursive_make_shares_the_job_slots() {
    let Some(_) = need("make") else { return };
    let scratch = Scratch::new();
    let recipes = "all:\n\t@$(MAKE) -s a b\na b:\n\t@touch $@.up; until [ -e a.up -a -e b.up ]; do sleep 0.05; done\n";
    scratch.write("Makefile", format!("{TWO_LINES}{recipes}"));
    assert_eq!(scratch.sh("SBX_TIMEOUT=60 make -j3").ok().stderr, "");
}

#[test]
fn a_recursive_make_works_outside_a_repository() {
    let Some(_) = need("make") else { return };
    let scratch = Scratch::new();
    scratch.write("top.h", "");
    scratch.write("Makefile", format!("{TWO_LINES}all:\n\t@$(MAKE) -s -C sub\n"));
    scratch.write("sub/Makefile", format!("{TWO_LINES}all:\n\t@cat ../top.h\n"));
    assert_eq!(scratch.sh("make").ok().stderr, "");
}

#[test]
fn the_outer_runs_note_counts_only_inside_and_only_for_the_same_request() {
    let scratch = Scratch::new();
    let backend = |script: &str| scratch.sh(script).ok().json()["backend"].clone();
    assert_eq!(backend("sbx run -- sbx run --json true"), "direct");
    assert_eq!(backend("sbx run -- sbx run --json -t 9 true"), "landlock");
    scratch.sbx(["run", "-c", "cp /run/sbx/enclosure note"]).ran().ok();
    assert_eq!(backend("cp note ~/.sbx-outer-run; sbx run --json true"), "bwrap");
}

#[test]
fn an_inner_run_knows_the_profile_that_the_user_has_trusted_and_no_other() {
    each_wall(|scratch| {
        scratch.write("../data/f", "granted");
        scratch.write("sbx.toml", "filesystem.read = ['../data']\n");
        let inner = "unset SBX_BACKEND; sbx run -t 9 cat ../data/f";
        let run = |flags: &str, script: &str| scratch.sh(&format!("sbx run {flags} -c '{script}'"));
        let by_flags = "--level 2 -p default --read ../data";
        run(by_flags, inner).exits(125).says("is not trusted");
        scratch.sbx(["profile", "trust"]).ran().ok();
        run("--level 2", inner).ok().prints("granted");
        run(by_flags, inner).ok().prints("granted");
        let edit = format!("echo network.mode = \\\"host\\\" >> sbx.toml; {inner}");
        run("--level 2", &edit).exits(125).says("is not trusted");
    });
}

/// A server on the loopback that answers a bounded number of requests with "served".
fn serve() -> u16 {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().take(50).flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ = client.write_all(
                b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\nconnection: close\r\n\r\nserved",
            );
        }
    });
    port
}

#[test]
fn a_run_that_make_or_npm_starts_has_the_outer_runs_options() {
    let (Some(_), Some(_), Some(_)) = (need("make"), need("npm"), need("curl")) else { return };
    let port = serve();
    each_user(|scratch| {
        let fetch = format!("curl -sS http://127.0.0.1:{port}/");
        scratch.write("key", "");
        scratch.write("sbx.toml", "filesystem.hide = ['key']\nenv.pass = ['A_TOKEN']");
        scratch.sh("git init -q; sbx profile trust").ok();
        scratch.write("Makefile", format!("{TWO_LINES}all:\n\t@{fetch}\n"));
        scratch.write(
            "package.json",
            format!(r#"{{"scripts": {{"go": "sbx run -t 60 -- {fetch}"}}}}"#),
        );
        for outer in ["", "-p strict", "-p claude", "--join a"] {
            for command in ["make", "npm run -s go"] {
                let ran = scratch.sh(&format!("sbx run {outer} --connect {port} -- {command}"));
                assert_eq!(ran.ok().prints("served").stderr, "", "{outer}: {command}");
            }
        }
        let ran = scratch.sh("sbx run --backend landlock -p default -- make --eval 'x:;@echo 1' x");
        assert!(!ran.ok().prints("1").stderr.contains("inside another"));
    });
}

#[test]
fn what_an_inner_run_narrows_is_enforced_or_refused_and_what_it_adds_gets_a_line() {
    let (Some(_), Some(_)) = (need("make"), need("curl")) else { return };
    let port = serve();
    let scratch = Scratch::new();
    let fetch = format!("curl -sS http://127.0.0.1:{port}/");
    let run = |outer: &str, inner: &str| {
        scratch.write("Makefile", format!("all:\n\t@sbx run {inner}\n"));
        scratch.sh(&format!("sbx run {outer} -- make"))
    };
    let open = format!("--connect {port}");
    scratch.write("key", "swordfish");
    run(&open, "-- touch new").ok();
    run(&open, "-p readonly -- touch other").exits(2).says("Permission denied");
    run(&open, &format!("-p readonly -- {fetch}")).ok().prints("served");
    run(&open, &format!("--backend landlock --json -- {fetch}")).ok().prints("\"landlock\"");
    run(&open, "-t 1 -- sleep 60").exits(2).says("124");
    let refused = run(&open, "--hide key -- cat key").exits(2).says("inside another sbx");
    assert!(!refused.stdout.contains("swordfish") && !refused.stderr.contains("sysctl"));
    run("--hide key", "-p readonly -- true").ok();
    scratch.mkdir("src");
    run("", "-t 60 -- touch src/granted").ok();
    run("", "--read src -- touch src/x").exits(2).says("inside another sbx");
    scratch.write("../named.toml", "name = 'readonly'");
    run("-p ../named.toml", "-p readonly -- touch src/x").exits(2).says("Permission denied");
    assert!(!scratch.work.join("src/x").exists());
    run("", &format!("{open} -- {fetch}")).exits(2).says("inside another sbx, which may not allow");
}

#[test]
fn another_inner_run_raises_its_own_walls_under_every_outer_profile() {
    each_user(|scratch| {
        for outer in ["default", "strict", "agent", "rust", "claude", "codex", "gemini"] {
            let run = |inner: &str| scratch.sh(&format!("sbx run -p {outer} -- sbx run {inner}"));
            run("-t 60 -- touch new").ok();
            run("-p readonly -- touch other").exits(1).says("Permission denied");
        }
    });
}
