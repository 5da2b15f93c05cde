//! Protected paths while the user, or another run, changes them from outside.

use std::process::{Child, Stdio};

use crate::common::{Finish, Ran, Scratch, each_user, wait_until};

/// A run that waits for [`finish`], and then runs `script`.
fn start(scratch: &Scratch, name: &str, first: &str, script: &str) -> Child {
    let wait = format!("for _ in $(seq 6000); do [ -e {name}.go ] && break; sleep 0.01; done");
    let script = format!("{first}; touch {name}.ready; {wait}; {script}");
    let mut run = scratch.sbx(["run", "--level", "2", "--hide", ".env", "-c", &script]);
    let child = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the command runs", || scratch.work.join(format!("{name}.ready")).exists());
    child
}

fn finish(scratch: &Scratch, name: &str, child: Child) -> Ran {
    scratch.write(format!("{name}.go"), "");
    child.wait_with_output().unwrap().into()
}

fn project(scratch: &Scratch) {
    scratch.sh("git init -q; echo old > .env; echo 'version = 1' > sbx.toml").ok();
}

#[test]
fn changes_just_as_a_run_starts_neither_fail_it_nor_bring_a_file_back() {
    let scratch = Scratch::new();
    project(&scratch);
    for round in 0..40 {
        scratch.write(".env", "x");
        let run =
            scratch.sbx(["run", "--hide", ".env", "true"]).stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_micros(round * 700));
        std::fs::copy(scratch.work.join(".git/config"), scratch.work.join("t")).unwrap();
        std::fs::rename(scratch.work.join("t"), scratch.work.join(".git/config")).unwrap();
        std::fs::remove_file(scratch.work.join(".env")).unwrap();
        assert_eq!(Ran::from(run.wait_with_output().unwrap()).ok().stderr, "");
        assert!(!scratch.work.join(".env").exists());
    }
}

#[test]
fn of_two_runs_neither_brings_back_what_the_other_tampered_with() {
    each_user(|scratch| {
        project(scratch);
        scratch.sh("rm -r .git/hooks; mkdir mine other; ln -s ../mine .git/hooks").ok();
        let first = start(scratch, "a", "ln -sfn ../other .git/hooks", "true");
        let second = start(scratch, "b", "true", "true");
        finish(scratch, "a", first).says("is protected");
        finish(scratch, "b", second).ok();
        scratch.sh("readlink .git/hooks").prints("../mine");
    });
}

#[test]
fn a_change_to_what_a_hook_runs_is_named() {
    let scratch = Scratch::new();
    project(&scratch);
    scratch.write_script("scripts/check", "true\n");
    scratch.sh("ln -s ../../scripts/check .git/hooks/pre-commit").ok();
    let run = |script| scratch.sbx(["run", "-c", script]).ran().ok();
    assert!(!run("touch scripts/check scripts/other").stderr.contains("git hook"));
    run("echo : >> scripts/check").says("scripts/check changed");
    scratch.sh("mkdir -p .husky/_; git config core.hooksPath .husky/_").ok();
    run("echo : > .husky/pre-push").says(".husky/pre-push changed");
}

#[test]
fn hooks_are_kept_wherever_the_config_names_them() {
    let padding = format!("#{}\n", "x".repeat(2 << 20));
    for (file, text) in [
        ("../home/.gitconfig", "[core]\nhooksPath = hooks\n".into()),
        (".git/config", format!("{padding}[core]\nhooksPath = hooks\n")),
        (".git/config", "[includeIf \"hasconfig:remote.*.url:x\"]\npath = ../more\n".into()),
    ] {
        let scratch = Scratch::new();
        project(&scratch);
        scratch.write("sbx.toml", "version = 1\nfilesystem.toolchains = false\n");
        scratch.write("more", "[core]\nhooksPath = hooks\n");
        scratch.mkdir("hooks");
        scratch.sbx(["run", "touch", "hooks/a"]).ran().ok();
        scratch.write(file, text);
        scratch.sbx(["run", "touch", "hooks/b"]).ran().exits(1);
    }
}

#[test]
fn a_thousand_masks_and_many_folders_on_path_hold() {
    each_user(|scratch| {
        scratch.sh("touch {1..1500}.key; for n in {1..60}; do mkdir -p ~/t/$n; echo $n > ~/t/$n/f; done").ok();
        let folders: String =
            (1..=60).map(|n| format!("{}/t/{n}:", scratch.home.display())).collect();
        let script = "cat *.key 2>&1 | grep -c denied; cat ~/t/*/f | wc -l; touch ~/t/7/new";
        let mut run = scratch.sbx(["run", "--hide", "*.key", "-c", script]);
        run.env("PATH", folders + "/usr/bin:/bin").ran().exits(1).prints("1500\n60\n");
    });
}

#[test]
fn a_hide_flag_in_a_missing_folder_is_said() {
    let scratch = Scratch::new();
    assert_eq!(scratch.sbx(["run", "--hide", "key", "true"]).ran().ok().stderr, "");
    scratch.sbx(["run", "--hide", "typo/key", "true"]).ran().ok().says("hides nothing");
}

#[test]
fn a_work_tree_that_the_user_adds_during_a_run_is_not_pruned() {
    each_user(|scratch| {
        project(scratch);
        scratch.sh("git -c user.name=a -c user.email=a@b commit -qm a --allow-empty").ok();
        let marked = "for _ in $(seq 3000); do [ -L ~/later/.git ] && break; sleep 0.01; done";
        let run = start(scratch, "a", "true", &format!("{marked}; git worktree prune -v"));
        scratch.sh("git worktree add -q ~/later").ok();
        assert_eq!(finish(scratch, "a", run).ok().stderr, "");
        scratch.sh("git -C ~/later status").ok();
    });
}
