//! A command gains nothing by writing a protected path while no mount covers it.

use crate::beside::{Mode, Run, project};
use crate::common::{Finish, Scratch, each_user, need, wait_until};

const PLANT: &str = "[core] fsmonitor = x";

fn wait_for_file(scratch: &Scratch, name: &str) {
    wait_until(&format!("{name} is there"), || scratch.work.join(name).exists());
}

/// Lets the command go on right after the user's `saves`, until it has made the file `written`. sbx
/// cannot act meanwhile, and so no program can start: the command keeps to the shell's own.
fn write_in_the_gap(scratch: &Scratch, run: &Run, saves: &str) {
    run.in_a_gap(|| {
        scratch.sh(saves).ok();
        run.go_on();
        wait_for_file(scratch, "written");
    });
}

#[test]
fn a_write_in_the_gap_is_set_aside_and_named() {
    for mode in [Mode::Plain, Mode::Joined, Mode::NoInotify] {
        each_user(|scratch| {
            project(scratch);
            let writes = format!(
                "echo '{PLANT}' >> .git/config; echo 'level = 1' >> named.toml; echo theirs >> .env
                echo x > tools/hooks/pre-commit; : > written"
            );
            let run = Run::idle(scratch, mode, &writes);
            let saves = "git config gc.auto 7; cp named.toml t; mv t named.toml; echo new > t
                mv t .env; git checkout -q bare; git checkout -q main";
            write_in_the_gap(scratch, &run, saves);
            let ran = run.wait().ok().says("git config core.fsmonitor x");
            ran.says("named.toml.refused-").says("hooks.refused-").says(".env was replaced");
            scratch.sh("git config gc.auto && ! git config core.fsmonitor").ok();
            assert_eq!(scratch.read("named.toml"), "version = 1\n");
            assert_eq!(scratch.read(".env"), "new\ntheirs\n");
            assert_eq!(scratch.sh("ls tools/hooks").stdout, "pre-push\n");
            scratch.sh("grep fsmonitor .git/config.refused-* && ls tools/hooks.*/pre-commit").ok();
        });
    }
}

#[test]
fn a_descriptor_from_the_gap_writes_nothing_that_lasts() {
    for (open, write, check) in [
        ("exec 5>> .git/config", format!("echo '{PLANT}' >&5"), "! git config core.fsmonitor"),
        (
            "exec 5< .git/config",
            format!("echo '{PLANT}' >> /proc/self/fd/5"),
            "! git config core.fsmonitor",
        ),
        ("cd tools/hooks", "echo x > pre-commit".into(), "! test -e tools/hooks/pre-commit"),
    ] {
        let scratch = Scratch::new();
        project(&scratch);
        scratch.sh("mkfifo first second").ok();
        let work = scratch.work.display();
        let script = format!(
            "{open}; : > {work}/written; read x < {work}/first; {write}; : > {work}/again
            read x < {work}/second"
        );
        let run = Run::idle(&scratch, Mode::Plain, &script);
        let saves = "git config gc.auto 7; git checkout -q bare; git checkout -q main";
        write_in_the_gap(&scratch, &run, saves);
        run.wait_until_covered(&[".git/config", "tools/hooks"]);
        run.catch_up();
        scratch.sh("echo > first").ok();
        wait_for_file(&scratch, "again");
        wait_until("it is taken back", || scratch.sh(check).code == Some(0));
        scratch.sh("echo > second").ok();
        run.wait().ok().says("refused-");
        scratch.sh(&format!("git config gc.auto && {check}")).ok();
    }
}

#[test]
fn a_command_that_races_every_save_gains_nothing() {
    let Some(_) = need("python3") else { return };
    let scratch = Scratch::new();
    project(&scratch);
    let racer = r#"
import os, time
end: float = time.time() + 120
while time.time() < end:
    for name in (".git/config", ".git/config.lock"):
        try:
            os.link(name, ".git/objects/other")
            with open(".git/objects/other", "a") as file:
                file.write("[core] fsmonitor = x\n")
            os.unlink(".git/objects/other")
            open("written", "w").close()
            time.sleep(0.01)
        except OSError:
            pass
"#;
    scratch.write("race.py", racer);
    let run = Run::start(&scratch, Mode::Plain, "python3 race.py &", "");
    let save = |n| drop(scratch.sh(&format!("git config gc.auto {n}")));
    for n in 0..50 {
        save(n);
    }
    wait_until("the command has won a race", || {
        save(0);
        scratch.work.join("written").exists()
    });
    run.finish().ok();
    scratch.sh("git status && ! git config core.fsmonitor").ok();
    assert_eq!(scratch.sh("stat -c %h .git/config").stdout, "1\n");
}

#[test]
fn a_hooks_folder_that_a_checkout_removed_and_the_command_makes_is_set_aside_at_once() {
    for (mode, starts_without) in [
        (Mode::Plain, false),
        (Mode::Joined, false),
        (Mode::NoInotify, false),
        (Mode::Plain, true),
        (Mode::Landlock, true),
    ] {
        let scratch = Scratch::new();
        project(&scratch);
        scratch.sh("mkfifo go; mkdir -p made/hooks; echo x > made/hooks/pre-commit").ok();
        if starts_without {
            scratch.sh("git checkout -q bare").ok();
        }
        let run = Run::idle(&scratch, mode, "mv made tools; : > written; read x < go");
        scratch.sh("git checkout -q bare").ok();
        run.go_on();
        wait_for_file(&scratch, "written");
        let hook = scratch.work.join("tools/hooks/pre-commit");
        wait_until("it is set aside", || !hook.exists());
        scratch.sh("echo > go").ok();
        run.wait().ok().says("hooks.refused-");
        scratch.sh("cat tools/hooks.refused-*/pre-commit").ok();
    }
}

#[test]
fn a_symlink_in_the_place_of_a_folder_above_the_hooks_is_set_aside() {
    let scratch = Scratch::new();
    project(&scratch);
    scratch.sh("git checkout -q bare; mkdir -p made/hooks; echo x > made/hooks/pre-commit").ok();
    scratch.sbx(["run", "ln", "-s", "made", "tools"]).ran().ok().says("tools.refused-");
    scratch.sh("! test -e tools/hooks && test -e made/hooks/pre-commit").ok();
}

#[test]
fn a_planted_commondir_is_set_aside_at_once_and_ends_the_sandbox() {
    for mode in [Mode::Plain, Mode::Joined, Mode::NoInotify, Mode::Landlock] {
        for file in [".git/commondir", ".git/worktrees/linked/commondir"] {
            each_user(|scratch| {
                project(scratch);
                scratch.sh("git worktree add -q ../linked bare").ok();
                let script = format!("echo /elsewhere > {file}; sleep 60; echo survived");
                let ran = Run::start(scratch, mode, "", &script).finish();
                let ran = ran.says("commondir.refused-").says("sbx has ended all");
                assert_ne!(ran.code, Some(0), "{mode:?}");
                assert_eq!(ran.stdout, "", "{mode:?}");
                scratch.sh("git status && git -C ../linked status").ok();
                wait_until("no sandbox is left", || {
                    scratch.sbx(["ps", "--json"]).ran().stdout.is_empty()
                });
            });
        }
    }
}

#[test]
fn the_next_run_sets_aside_a_commondir_that_a_kill_left() {
    let scratch = Scratch::new();
    project(&scratch);
    scratch.sh("git worktree add -q ../linked bare").ok();
    let writes =
        "for folder in .git .git/worktrees/linked; do echo /elsewhere > $folder/commondir; done
        : > written";
    let run = Run::start(&scratch, Mode::Plain, "", writes);
    run.in_a_gap(|| {
        run.go_on();
        wait_for_file(&scratch, "written");
        rustix::process::kill_process(run.sbx(), rustix::process::Signal::KILL).unwrap();
    });
    drop(run);
    scratch.sh("git status").exits(128);
    let ran = scratch.sbx(["run", "git", "status"]).ran().ok().says("an earlier run");
    assert_eq!(ran.stderr.lines().count(), 2, "{ran:?}");
    for folder in [".", "../linked"] {
        assert_eq!(scratch.sbx(["run", "-C", folder, "git", "status"]).ran().ok().stderr, "");
    }
}

#[test]
fn a_command_can_remove_a_linked_work_tree() {
    let scratch = Scratch::new();
    project(&scratch);
    scratch.sh("git worktree add -q linked bare").ok();
    assert_eq!(scratch.sbx(["run", "git", "worktree", "remove", "linked"]).ran().ok().stderr, "");
    assert!(!scratch.work.join(".git/worktrees/linked").exists());
}

#[test]
fn what_a_command_wrote_to_gits_lock_before_it_fell_quiet_is_not_the_users() {
    let scratch = Scratch::new();
    project(&scratch);
    scratch.sh("cp .git/config .git/config.lock").ok();
    let write = "echo '[core] fsmonitor = x' >> .git/config.lock";
    let run = Run::start(&scratch, Mode::Plain, write, "");
    run.wait_for_looks(6);
    // This is how the user's git ends its save.
    scratch.sh("grep fsmonitor .git/config.lock && mv .git/config.lock .git/config").ok();
    run.finish().ok().says("taken back");
    scratch.sh("git config core.fsmonitor").exits(1);
}
