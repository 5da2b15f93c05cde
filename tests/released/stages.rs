//! Staged changes: sbx 0.1.0 wrote version 1, and 0.2.0 version 2.

use crate::{V0_1, V0_2, repositories, repository};

#[test]
fn a_stage_of_each_version_lists_diffs_and_applies() {
    for (commit, version) in [(V0_1, 1), (V0_2, 2)] {
        let Some(scratch) = repository(commit) else { return };
        scratch.sh("echo 1 > edited; echo 1 > gone; mkdir emptied; touch emptied/a").ok();
        let script = "echo 2 > edited; rm gone emptied/a; mkdir made; ln -s ../edited made/link";
        scratch.sh(&format!("old run --stage -c '{script}'")).ok();
        let header = scratch.sh("cat ~/.local/state/sbx/stages/*/stage.json").json();
        assert_eq!(header["version"], version);
        assert_eq!(scratch.read("edited"), "1\n");
        let patch = scratch.sh("old changes diff").ok().prints("+2").stdout;
        assert_eq!(scratch.sh("sbx changes diff").ok().stdout, patch);
        scratch.sh("sbx changes list").ok().prints("echo 2");
        scratch.sh("sbx changes apply && ! test -e gone && ! test -e emptied/a").ok();
        assert_eq!(scratch.read("made/link"), "2\n");
    }
}

/// A stage holds a digest of what the index meant, which this sbx must compute alike.
#[test]
fn a_staged_index_applies_after_git_has_refreshed_the_real_one() {
    for scratch in repositories() {
        scratch.sh("echo 1 > tracked; git add tracked").ok();
        scratch.sh("old run --stage -c 'echo 2 > new; git add new'").ok();
        scratch.sh("touch -d yesterday tracked; git status; sbx changes apply").ok();
        assert_eq!(scratch.sh("git ls-files").stdout, "new\ntracked\n");
    }
}

#[test]
fn an_edit_made_since_the_run_is_not_overwritten() {
    for scratch in repositories() {
        scratch.sh("echo 1 > file; old run --stage -c 'echo 2 > file'; echo mine > file").ok();
        scratch.sh("sbx changes apply").exits(2).says("edited since the run began");
        assert_eq!(scratch.read("file"), "mine\n");
    }
}

#[test]
fn a_staged_change_to_gits_config_is_merged_at_apply() {
    let Some(scratch) = repository(V0_2) else { return };
    scratch.sh("old run --stage -c 'git config user.name Staged; git config core.pager x'").ok();
    scratch.sh("git config --local user.name").exits(1);
    scratch
        .sh("git config user.email since@example.org; sbx changes apply")
        .ok()
        .says("core.pager");
    scratch.sh("git config --local user.name").ok().prints("Staged");
    scratch.sh("git config --local user.email").ok().prints("since@");
    scratch.sh("git config --local core.pager").exits(1);
}

#[test]
fn a_stage_takes_another_run_and_an_applied_one_is_undone() {
    let Some(scratch) = repository(V0_2) else { return };
    let staged = scratch.sh("echo 1 > file; old run --json --stage -c 'echo 2 > file'").ok().json();
    let id = &staged["staged"]["id"];
    scratch
        .sh(&format!("sbx run --stage --onto {id} -c 'echo 3 >> file' && sbx changes apply"))
        .ok();
    assert_eq!(scratch.read("file"), "2\n3\n");

    scratch.sh("old run --stage -c 'echo 4 > file' && old changes apply").ok();
    assert_eq!(scratch.read("file"), "4\n");
    scratch.sh("sbx changes undo").ok();
    assert_eq!(scratch.read("file"), "2\n3\n");
}

/// sbx 0.2.0 knew such an index by its bytes, and this sbx knows it by what it stages.
#[test]
fn a_stage_with_the_index_of_a_linked_work_tree_applies_and_is_undone() {
    for applier in ["sbx", "old"] {
        let Some(scratch) = repository(V0_2) else { return };
        let commit = "git -c user.name=a -c user.email=a@a.invalid commit -qm one";
        scratch.sh(&format!("echo 1 > a; git add a; {commit}; git worktree add -q .wt/x")).ok();
        scratch.sh("old run --stage -c 'cd .wt/x; echo n > new; git add new'").ok();
        let diff = scratch.sh("sbx changes diff").ok();
        assert!(!diff.stderr.contains("edited since"), "{diff:?}");
        let files = "git -C .wt/x ls-files";
        let applied = scratch.sh(&format!("{applier} changes apply >&2 && {files}")).ok();
        assert_eq!(applied.stdout, "a\nnew\n");
        assert_eq!(scratch.sh(&format!("sbx changes undo >&2 && {files}")).ok().stdout, "a\n");
    }
}
