//! What comes back in git's folder, and what never goes.

use crate::common::{Finish, Scratch, each_backend, each_user, wait_until};
use crate::{checkpoints, command, finish, repository, run, sbx, sh, start, take_back, tree};

const STATE: &str =
    "git for-each-ref; git stash list --format='%H %s'; git status -sb; git fsck --no-dangling";
const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

fn with_history(scratch: &Scratch) {
    repository(scratch);
    sh(
        scratch,
        "git switch -qc topic/a; echo t >t; git add t; git commit -qm topic; git tag -a v1 -m v1
         git switch -q main; git pack-refs --all; git branch loose
         for n in 1 2 3; do echo $n >file; git stash -qm $n; done
         echo staged >file; git add file; echo unstaged >>file",
    );
}

#[test]
fn a_dropped_stash_a_deleted_branch_and_the_index_come_back_after_a_prune() {
    for loss in ["git stash drop -q", "git stash drop -q 'stash@{1}'", "git stash clear"] {
        each_user(|scratch| {
            with_history(scratch);
            let before = sh(scratch, STATE);
            run(
                scratch,
                &format!(
                    "set -e; {loss}; git branch -qD topic/a loose; git tag -d v1; git reset -q --hard; git gc -q --prune=now"
                ),
            );
            sh(scratch, "git status; git gc -q --prune=now");
            take_back(scratch, "")
                .says("brings back .git/refs/heads/loose, ")
                .says(".git/refs/stash");
            assert_eq!(sh(scratch, STATE), before, "{loss}");
            assert_eq!(sh(scratch, "git show 'stash@{1}:file' 2>&1"), "2\n");
        });
    }
}

#[test]
fn a_deleted_repository_comes_back() {
    each_backend(|scratch, backend| {
        with_history(scratch);
        scratch.write_script(".git/hooks/pre-commit", "#!/bin/sh\n");
        let all = format!(
            "{STATE}; git reflog; cat .git/config; ls -l .git/hooks/pre-commit | cut -c-10"
        );
        let before = (sh(scratch, &all), tree(scratch, "."));
        command(scratch, &["--backend", backend], "rm -rf .git file").ran();
        scratch.sh("git log").exits(128);
        let said = scratch.sbx(["rewind"]).current_dir(scratch.work.join("src")).ran().ok().stderr;
        let apply = said.split('`').find(|it| it.starts_with("sbx changes apply")).unwrap();
        sh(scratch, &format!("cd src; {apply}"));
        assert_eq!((sh(scratch, &all), tree(scratch, ".")), before);
    });
}

#[test]
fn a_ref_moves_or_goes_only_when_git_is_named_and_no_object_ever_goes() {
    let scratch = &Scratch::new();
    with_history(scratch);
    let before = sh(scratch, STATE);
    run(
        scratch,
        "set -e; git commit -qam agent; git branch packed; git pack-refs --all; git switch -qc new; git init -q sub; cd sub; git commit -q --allow-empty -m x",
    );
    let objects = "find .git/objects sub/.git/objects -type f | sort";
    let (refs, had) = (sh(scratch, "git for-each-ref"), sh(scratch, objects));
    sbx(scratch, "rewind .")
        .ok()
        .says("refs that differ stay unless you name them: .git/refs/heads/main");
    assert_eq!(sh(scratch, "git for-each-ref"), refs);
    take_back(scratch, ". .git")
        .says("deletes .git/refs/heads/new, .git/refs/heads/packed\n")
        .says("moves back .git/refs/heads/main\n");
    sh(scratch, "git branch new/below; git branch -qd new/below");
    assert_eq!(sh(scratch, objects), had);
    assert_eq!(sh(scratch, &format!("rm -rf sub; {STATE}")), before);
    sbx(scratch, "changes undo").ok();
    assert_eq!(sh(scratch, "git for-each-ref"), refs);
}

#[test]
fn the_only_branch_comes_back_from_the_packed_refs() {
    let scratch = &Scratch::new();
    repository(scratch);
    let before = sh(scratch, &format!("git pack-refs --all; {STATE}"));
    run(scratch, "git update-ref -d refs/heads/main");
    take_back(scratch, "").says("brings back .git/refs/heads/main");
    assert_eq!(sh(scratch, STATE), before);
}

#[test]
fn what_the_user_deleted_after_the_run_stays_deleted() {
    let scratch = &Scratch::new();
    with_history(scratch);
    run(scratch, "git branch -qD loose");
    sh(scratch, &format!("git branch -qD topic/a; git stash clear; git branch mine; {PRUNE}"));
    take_back(scratch, "");
    assert_eq!(
        sh(scratch, "git branch --format='%(refname:short)'; git stash list"),
        "loose\nmain\nmine\n"
    );
    take_back(scratch, ".git/refs/heads/topic/a");
    assert_eq!(sh(scratch, "git show topic/a:t; git stash list"), "t\n");
}

#[test]
fn a_ref_that_cannot_come_back_is_named() {
    let scratch = &Scratch::new();
    with_history(scratch);
    run(
        scratch,
        "git branch -qD loose topic/a; git branch loose/b; git branch topic; git pack-refs --all",
    );
    sbx(scratch, "rewind")
        .ok()
        .says("in the way of .git/refs/heads/loose, .git/refs/heads/topic/a");
    take_back(scratch, ".git");
    assert_eq!(sh(scratch, "git branch --format='%(refname:short)'"), "loose\nmain\ntopic/a\n");
}

#[test]
fn config_and_hooks_come_only_from_before_the_command_and_only_if_missing() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(scratch, "echo users | tee .git/hooks/gone .git/hooks/edited");
    let script =
        "cd .git; echo planted | tee hooks/gone hooks/edited hooks/new; git config a.b planted
        echo >../mark; read; rm hooks/gone hooks/new config";
    let mut direct = command(scratch, &["--backend", "direct", "--checkpoint=1s"], script);
    direct.env("GIT_CONFIG_NOSYSTEM", "1");
    let child = start(direct);
    let marked = || checkpoints(scratch).into_iter().find(|it| it["added"][0] == "mark");
    wait_until("the planted files are recorded", || marked().is_some());
    finish(child).ok();
    take_back(scratch, &format!("--to {} .git", marked().unwrap()["id"].as_str().unwrap()));
    assert_eq!(
        sh(scratch, "cat .git/hooks/{gone,edited}; ls .git/hooks/new || true"),
        "users\nplanted\n"
    );
    assert!(!scratch.read(".git/config").contains("planted"));
}

#[test]
fn a_submodule_comes_back_with_its_repository() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(
        scratch,
        "git clone -q . ../other; git -c protocol.file.allow=always submodule -q add ../other sub; echo edit >sub/file",
    );
    command(scratch, &["--backend", "direct"], "rm -rf sub .git/modules").ran().ok();
    take_back(scratch, "");
    assert_eq!(sh(scratch, "git -C sub status --short; git -C sub fsck"), " M file\n");
}

#[test]
fn refs_in_a_reftable_go_back_when_git_is_named() {
    let scratch = &Scratch::new();
    if scratch.sh("git init -qb main --ref-format=reftable").code != Some(0) {
        return crate::common::skip("git is too old for reftables");
    }
    repository(scratch);
    sh(scratch, "git branch topic");
    let before = sh(scratch, STATE);
    run(scratch, "git branch -qD topic");
    sbx(scratch, "rewind").ok().says("unless you name them: .git/reftable/");
    take_back(scratch, ".git");
    assert_eq!(sh(scratch, STATE), before);
}

#[test]
fn a_merge_in_progress_goes_with_the_index_or_both_stay() {
    let scratch = &Scratch::new();
    with_history(scratch);
    sh(scratch, "git commit -qam main");
    let state = "git status -s; cat .git/MERGE_HEAD .git/MERGE_MSG 2>/dev/null || true";
    let merge = "git merge -q --no-commit topic/a";
    run(scratch, merge);
    take_back(scratch, "");
    assert_eq!(sh(scratch, state), "");

    sh(scratch, merge);
    let merging = sh(scratch, state);
    run(scratch, "git merge --abort");
    take_back(scratch, "");
    assert_eq!(sh(scratch, state), merging);

    sh(scratch, "git merge --abort");
    run(scratch, merge);
    sh(scratch, "echo mine >mine; git add mine");
    take_back(scratch, "").says("the state of a merge or rebase stay unless you name .git");
    sh(scratch, "test -e .git/MERGE_HEAD; git ls-files --error-unmatch t mine");
}

#[test]
fn refs_stay_while_some_cannot_be_read() {
    let scratch = &Scratch::ordinary();
    with_history(scratch);
    run(scratch, "git branch -qD loose; git commit -qm more; git pack-refs --all; rm src/code");
    let after = sh(scratch, "git for-each-ref");
    sh(scratch, "chmod 0 .git/packed-refs");
    take_back(scratch, "").says("could not read .git/packed-refs");
    sh(scratch, "chmod 644 .git/packed-refs; test -e src/code");
    assert_eq!(sh(scratch, "git for-each-ref"), after);
    take_back(scratch, ".git/refs/heads/loose").says("brings back .git/refs/heads/loose");
}

#[test]
fn a_ref_that_the_checkpoint_could_not_read_is_not_taken_for_a_new_one() {
    let scratch = &Scratch::ordinary();
    with_history(scratch);
    let before = sh(scratch, "git for-each-ref; chmod 0 .git/packed-refs");
    run(scratch, "chmod 644 .git/packed-refs; rm src/code");
    take_back(scratch, ". .git").says("could not read .git/packed-refs");
    assert_eq!(sh(scratch, "test -e src/code; git for-each-ref"), before);
}
