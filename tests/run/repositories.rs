//! Repositories other than the workspace's own, and what acts later from a git folder.

use crate::common::{Ran, Scratch, each_user, wait_until};

const WITH_MOUNTS: [&str; 2] = ["sbx run --level 2", "sbx run --level 2 --join box"];
const LANDLOCK: &str = "sbx run --level 2 --backend landlock";

fn set_up(scratch: &Scratch, script: &str) {
    let identity = "git config --global user.name a; git config --global user.email a@a.invalid
        git config --global protocol.file.allow always; git config --global init.defaultBranch main";
    scratch.sh(&format!("set -e; {identity}; {script}")).ok();
}

fn run(scratch: &Scratch, run: &str, script: &str) -> Ran {
    scratch.sh(&format!("{run} -c '{script}'"))
}

/// Tries to plant a hook and a program in the git folder `folder`, which works bare.
#[track_caller]
fn is_protected(scratch: &Scratch, before: &str, folder: &str) {
    let plant =
        format!("echo : >{folder}/hooks/update; git config -f {folder}/config core.pager x");
    let planted = format!("ls {folder}/hooks/update || grep pager {folder}/config");
    for sbx in WITH_MOUNTS {
        run(scratch, &format!("{before} {sbx}"), &format!("{plant}; touch {folder}/ok")).ok();
        scratch.sh(&planted).exits(1);
    }
    scratch.sh("sbx stop box").ok();
    run(scratch, &format!("{before} {LANDLOCK}"), &plant)
        .ok()
        .says("is protected")
        .says("core.pager x");
    scratch.sh(&planted).exits(1);
    scratch.sh(&format!("{plant}; {planted}")).ok();
}

#[test]
fn a_bare_workspace_is_protected_even_without_its_head() {
    each_user(|scratch| {
        set_up(scratch, "git init -q --bare");
        run(scratch, WITH_MOUNTS[0], "git config user.name b; mv HEAD H").ok();
        is_protected(scratch, "", ".");
        scratch.sh("mv H HEAD; git config user.name").prints("b");
    });
}

#[test]
fn what_a_variable_names_is_protected() {
    each_user(|scratch| {
        let everywhere =
            "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=$PWD/hooks";
        scratch.mkdir("hooks");
        run(scratch, &format!("{everywhere} sbx run"), "touch hooks/update").exits(1);
        set_up(scratch, "git init -q; git init -q --bare a/b/c/store");
        for variables in [
            "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=hooks",
            "GIT_CONFIG_PARAMETERS=\"'core.hooksPath'='hooks'\"",
            "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=include.path GIT_CONFIG_VALUE_0=$PWD/more",
        ] {
            scratch.write("more", "[core]\nhooksPath = hooks\n");
            run(scratch, &format!("{variables} sbx run"), "touch hooks/update").exits(1);
        }
        run(scratch, "sbx run", "touch hooks/update a/b/c/store/hooks/other").ok();
        is_protected(scratch, "GIT_DIR=a/b/c/store", "a/b/c/store");
    });
}

#[test]
fn the_repositories_in_a_folder_are_protected_two_levels_down() {
    for folder in ["one/.git", "team/two/.git", "team/bare.git", "store", "one/.git/modules/m"] {
        each_user(|scratch| {
            set_up(
                scratch,
                "git init -q one; git init -q team/two; git init -q --bare team/bare.git
                 git init -q --separate-git-dir store apart; git init -q --bare one/.git/modules/m",
            );
            is_protected(scratch, "", folder);
        });
    }
}

#[test]
fn everyday_work_in_those_repositories_goes_on() {
    each_user(|scratch| {
        set_up(
            scratch,
            "git init -q one; cd one; git commit -q --allow-empty -m a; git worktree add -q ../wt",
        );
        for (sbx, name) in WITH_MOUNTS.into_iter().zip(["a", "b"]) {
            let work = format!(
                "cd one; git switch -qc {name} --track main; git commit -q --allow-empty -m b
                 git -C ../wt commit -q --allow-empty -m c; git clone -q . ../{name}"
            );
            assert_eq!(run(scratch, sbx, &work).ok().stderr, "");
            scratch.sh(&format!("git -C one config branch.{name}.merge")).ok();
        }
        run(scratch, WITH_MOUNTS[0], "git init -q").ok().says("no longer keep");
        run(scratch, WITH_MOUNTS[0], "touch one/.git/hooks/update").says("update changed");
    });
}

#[test]
fn a_folder_that_cannot_be_searched_is_read_only_with_a_line() {
    for lock in ["chmod 0 team", "chmod 311 team", "chmod 0 team/two", "chmod 0 team/two/.git"] {
        let scratch = Scratch::ordinary();
        set_up(&scratch, &format!("git init -q team/two; {lock}"));
        let attempt = "touch ok; chmod -R u+rwX team; touch team/two/.git/hooks/update";
        run(&scratch, WITH_MOUNTS[0], attempt).exits(1).says("so it is read-only");
        scratch.sh(&format!("ls ok && {{ {attempt}; }}")).ok();
    }
}

#[test]
fn past_the_limit_a_line_says_so_and_the_nearest_are_still_protected() {
    let scratch = Scratch::new();
    set_up(&scratch, "git init -q team/two; mkdir files many; cd files; seq 500 | xargs touch");
    assert_eq!(run(&scratch, WITH_MOUNTS[0], "true").ok().stderr, "");
    scratch.sh("cd many; seq 3100 | xargs mkdir").ok();
    let ran = run(&scratch, WITH_MOUNTS[0], "touch team/two/.git/hooks/update").exits(1);
    ran.says("too large for sbx to find").says("work/many");
}

#[test]
fn what_is_planted_in_a_repository_that_appears_is_named() {
    for sbx in WITH_MOUNTS.into_iter().chain([LANDLOCK]) {
        each_user(|scratch| {
            let origin =
                "git init -q; git commit -q --allow-empty -m a; git clone -q --bare . a/b/c/o";
            set_up(scratch, origin);
            let add = "git -c protocol.file.allow=always submodule -q add ./a/b/c/o";
            for (script, said) in [
                ("git init -q new; echo : >new/.git/hooks/update".into(), "new/.git/hooks/update"),
                ("git -C new config core.pager x".into(), "new/.git/config"),
                ("git init -q --bare x/y; git -C x/y config alias.a !b".into(), "x/y/config"),
                (
                    format!("{add} d/e/f/m; echo : >.git/modules/d/e/f/m/hooks/pre-push"),
                    ".git/modules/d/e/f/m/hooks/pre-push",
                ),
                (format!("{add} n; git -C n config core.fsmonitor x"), ".git/modules/n/config"),
            ] {
                run(scratch, sbx, &script).ok().says(said).says("changed during the run");
            }
            let plain = "git clone -q . copy; git -C new config user.name b; rm -rf x";
            assert_eq!(run(scratch, sbx, plain).ok().stderr, "");
        });
    }
}

#[test]
fn what_a_background_process_plants_is_named_too() {
    let scratch = Scratch::new();
    let wait = "for _ in $(seq 6000); do test -e go && break; sleep 0.01; done";
    let plant = "git init -q new; echo : >new/.git/hooks/update; touch done; sleep 60";
    run(&scratch, WITH_MOUNTS[1], &format!("{{ {wait}; {plant}; }} &")).ok();
    scratch.write("go", "");
    wait_until("the hook is there", || scratch.work.join("done").exists());
    run(&scratch, WITH_MOUNTS[1], "true").ok().says("new/.git/hooks/update changed");
    assert_eq!(run(&scratch, WITH_MOUNTS[1], "true").ok().stderr, "");
}

#[test]
fn a_step_of_a_rebase_and_an_old_style_remote_are_named() {
    let rebase = "GIT_SEQUENCE_EDITOR=\"sed -i 1ibreak\" git rebase -qi HEAD~";
    let staged = "sbx run --level 2 --stage";
    for sbx in WITH_MOUNTS.into_iter().chain([LANDLOCK, staged]) {
        each_user(|scratch| {
            set_up(
                scratch,
                "git init -q; for n in 1 2; do echo $n >f; git add f; git commit -qm $n; done",
            );
            let reset = "git rebase --abort; rm -rf .git/{remotes,branches,sequencer}";
            for (script, path) in [
                (format!("{rebase} --exec true"), "rebase-merge/git-rebase-todo"),
                (
                    format!("{rebase}; echo own >.git/rebase-merge/strategy"),
                    "rebase-merge/strategy",
                ),
                (
                    "mkdir .git/sequencer; echo \" x true\" >.git/sequencer/todo".into(),
                    "sequencer/todo",
                ),
                (
                    "mkdir .git/remotes; echo URL: ../x >.git/remotes/origin".into(),
                    "remotes/origin",
                ),
                (
                    "mkdir -p .git/branches; echo ../x >.git/branches/origin".into(),
                    "branches/origin",
                ),
            ] {
                let said = run(scratch, &format!("{sbx} --json"), &script).ok().json();
                let later =
                    if sbx == staged { &said["staged"]["runs_later"] } else { &said["runs_later"] };
                assert_eq!(later[0]["path"], format!(".git/{path}"), "{sbx}: {said}");
                scratch.sh(reset).ok();
            }
            let plain = format!("{rebase}; git update-ref refs/remotes/origin/main HEAD");
            let said = run(scratch, &format!("{sbx} --json"), &plain).ok().stdout;
            assert!(!said.contains("\"when\""), "{said}");
        });
    }
}
