//! Two lines put every recipe of a Makefile in the sandbox.

use crate::common::{Finish, Scratch, each_user, need};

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
    scratch.sbx(["run", "-c", "cp ~/.sbx-enclosure note # sbx"]).ran().ok();
    assert_eq!(backend("cp note ~/.sbx-enclosure; sbx run --json true"), "bwrap");
}
