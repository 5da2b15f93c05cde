//! Which backend runs a command, and what happens when one cannot.

use std::process::Command;

use crate::common::{Finish, Scratch, each_user, skip};

const ONCE: &str = "echo ran >> count";

fn with_bwrap(scratch: &Scratch, script: &str) -> String {
    scratch
        .write_script(scratch.bin.join("bwrap"), &format!("#!/bin/sh\n{script}\n"))
        .display()
        .to_string()
}

fn run(scratch: &Scratch, flags: &[&str]) -> Command {
    let mut command = scratch.sbx(["run"]);
    command.args(flags).args(["-c", ONCE]);
    command
}

fn runs(scratch: &Scratch) -> usize {
    std::fs::read_to_string(scratch.work.join("count")).unwrap_or_default().lines().count()
}

#[test]
fn a_broken_bwrap_is_named_with_its_cure_and_landlock_takes_over() {
    for (complaint, cure) in [
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor"),
        ("setting up uid map: Permission denied", "AppArmor"),
        ("Can\\'t mount proc on /newroot/proc: Operation not permitted", "systempaths=unconfined"),
        ("No permissions to create new namespace", "seccomp=unconfined"),
    ] {
        each_user(|scratch| {
            let bwrap = with_bwrap(scratch, &format!("echo bwrap: {complaint} >&2; exit 1"));
            run(scratch, &["--bwrap", &bwrap]).ran().exits(125).says(cure);
            run(scratch, &["--backend", "bwrap"]).ran().exits(125).says(cure);
            run(scratch, &["--stage"]).ran().exits(126).says("landlock cannot enforce");
            assert_eq!(runs(scratch), 0);
            let ran = run(scratch, &[]).ran().ok().says("Using landlock").says("sbx doctor");
            assert!(ran.stderr.len() <= 100, "{ran:?}");
            assert_eq!((ran.stderr.lines().count(), runs(scratch)), (1, 1));
        });
    }
}

#[test]
fn a_missing_bwrap_is_named_with_its_package() {
    let scratch = Scratch::new();
    run(&scratch, &["--bwrap", "/no/bwrap"])
        .ran()
        .exits(125)
        .says("was not found")
        .says("bubblewrap");
    let report =
        run(&scratch, &["--json"]).env("PATH", &scratch.bin).ran().ok().says("sbx doctor").json();
    assert_eq!(report["backend"], "landlock");
    if cfg!(debug_assertions) {
        let mut bare = run(&scratch, &[]);
        bare.env("PATH", &scratch.bin)
            .env("SBX_TEST_LANDLOCK_ABI", "0")
            .ran()
            .exits(125)
            .says("no usable Landlock");
    }
    assert_eq!(runs(&scratch), 1);
}

#[test]
fn a_bwrap_that_hangs_is_given_up_and_killed() {
    let scratch = Scratch::new();
    let bwrap = with_bwrap(&scratch, "sh -c 'sleep 600; :' \"$0\"");
    run(&scratch, &["--bwrap", &bwrap]).ran().exits(125).says("did not get ready");
    crate::common::wait_until("it is gone", || crate::common::processes_with(&bwrap) == 0);
}

#[test]
fn a_bwrap_that_makes_no_sandbox_runs_nothing() {
    let scratch = Scratch::new();
    let bwrap = with_bwrap(&scratch, "while [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"");
    run(&scratch, &["--bwrap", &bwrap]).ran().exits(125).says("no PID namespace");
    assert_eq!(runs(&scratch), 0);
}

#[test]
fn a_bwrap_in_the_workspace_is_never_run() {
    let scratch = Scratch::new();
    scratch.write_script("tools/bwrap", "#!/bin/sh\n: > planted; exit 1\n");
    std::os::unix::fs::symlink(scratch.work.join("tools/bwrap"), scratch.bin.join("bwrap"))
        .unwrap();
    let path = format!(
        "tools:{}/tools:{}:/usr/local/bin:/usr/bin",
        scratch.work.display(),
        scratch.bin.display()
    );
    assert_eq!(run(&scratch, &[]).env("PATH", path).ran().ok().stderr, "");
    assert!(!scratch.work.join("planted").exists());
}

#[test]
fn a_command_that_fails_like_bwrap_is_not_started_again() {
    let scratch = Scratch::new();
    let script = format!("{ONCE}; echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    scratch.sbx(["run", "-c", &script]).ran().exits(1);
    assert_eq!(runs(&scratch), 1);
}

#[test]
fn a_backend_refuses_what_it_cannot_enforce() {
    let scratch = Scratch::new();
    scratch.write(".env", "");
    scratch.write("../tmpfs.toml", "filesystem.tmpfs = ['/var/cache/app']");
    for flags in
        [&["--hide", ".env"][..], &["--read", ".env"], &["--stage"], &["-p", "../tmpfs.toml"]]
    {
        run(&scratch, &[flags, &["--backend", "bwrap"]].concat()).ran().ok();
        for backend in ["landlock", "direct"] {
            run(&scratch, &[flags, &["--backend", backend]].concat())
                .ran()
                .exits(126)
                .says("cannot enforce");
        }
    }
    run(&scratch, &["-p", "tiered", "--read", "."]).ran().exits(126).says("cannot enforce");
    run(&scratch, &["--dry-run", "--backend", "landlock", "--hide", ".env"]).ran().exits(1);
    run(&scratch, &["-p", "readonly", "--level", "1"]).ran().exits(126).says("cannot enforce");
    assert_eq!(runs(&scratch), 3);
}

#[test]
fn direct_is_reached_only_on_request() {
    let scratch = Scratch::new();
    let backend = |flags: &[&str]| {
        run(&scratch, &[flags, &["--json"]].concat()).ran().ok().json()["backend"].clone()
    };
    assert_eq!(backend(&[]), "bwrap");
    for flags in [["--level", "1"], ["--backend", "direct"], ["-p", "tiered"]] {
        assert_eq!(backend(&flags), "direct");
    }
    run(&scratch, &["--level", "1"]).ran().ok().says("no sandbox");
}

#[test]
fn sbx_works_inside_sbx() {
    each_user(|scratch| {
        scratch.mkdir("inner");
        for outer in ["bwrap", "landlock"] {
            let nested = |script| {
                scratch
                    .sbx(["run", "--backend", outer, "sbx", "run", "-C", "inner", "-c", script])
                    .ran()
            };
            nested("touch f").ok().says("Using landlock");
            nested("touch ../f").exits(1);
        }
    });
}

/// `$SBX_TEST_OLD_BWRAP` holds paths, separated by colons.
#[test]
fn older_bwraps_work() {
    let Some(paths) = std::env::var_os("SBX_TEST_OLD_BWRAP") else {
        return skip("SBX_TEST_OLD_BWRAP is not set");
    };
    for path in std::env::split_paths(&paths) {
        each_user(|scratch| {
            assert!(
                Command::new("cp")
                    .arg(&path)
                    .arg(scratch.bin.join("bwrap"))
                    .status()
                    .unwrap()
                    .success()
            );
            scratch.sh("git init -q; echo secret > .env").ok();
            let run = |script| {
                scratch
                    .sbx(["run", "-y", "--backend", "bwrap", "--hide", ".env", "-c", script])
                    .ran()
            };
            assert_eq!(run("touch f && git add f; exit 7").exits(7).stderr, "");
            run("cat .env || touch .git/hooks/x || touch /usr/x").exits(1);

            scratch
                .write("../own.toml", "filesystem.tmpfs = ['build/new']\nfilesystem.cache = true");
            let script = "rm f; echo 1 | tee g build/new/t ~/.cache/c; git add g; ! cat .env && ! touch .git/hooks/x";
            for mode in [&[][..], &["--home", "h"], &["--join", "a"]] {
                let flags =
                    ["run", "--level", "2", "--stage", "-p", "../own.toml", "--hide", ".env"];
                scratch.sbx(flags).args(mode).args(["-c", script]).ran().ok();
                scratch.sh("sbx stop --all; test -e f -a ! -e g -a ! -e build").ok();
            }
            scratch
                .sh("sbx changes apply && test ! -e f -a ! -e build/new/t && cat g")
                .ok()
                .prints("1");
        });
    }
}
