//! The work tree goes back, and what the user did afterwards does not.

use crate::common::{Finish, Scratch, each_backend, each_user, wait_until};
use crate::{checkpoints, command, finish, repository, run, sbx, sh, start, take_back, tree};

const FURNISH: &str = r"echo edit >>file; echo KEY=1 >.env; mkdir -p notes/empty fixed; echo n >notes/a
    ln -s file link; ln -s /nowhere dangling; echo x >tool; chmod 750 tool; echo y >$'odd\n\xff'
    echo z >fixed/z; chmod 555 fixed; chmod 2775 notes; head -c 3M /dev/urandom >large";
const DESTROY: &str = r"rm -r notes .env dangling odd* src; echo other >file; chmod 600 tool
    rm link; mkdir -p link/deep new/er; touch link/deep/a new/er/b src notes; echo >>large
    chmod 755 fixed; rm fixed/z; chmod 555 fixed";

fn goes_back_and_forth(scratch: &Scratch, options: &[&str]) {
    repository(scratch);
    sh(scratch, FURNISH);
    let before = tree(scratch, ".");
    let ran = command(scratch, options, DESTROY).ran().ok();
    assert!(!ran.stderr.contains("checkpoint") && !ran.stderr.contains("rewind"), "{ran:?}");
    let after = tree(scratch, ".");
    sbx(scratch, "rewind").ok().says("your own edits during the run are included");
    assert_eq!(tree(scratch, "."), after, "a rewind changes nothing by itself");
    sbx(scratch, "changes diff").ok().prints("-other\n+one\n+edit\n");
    sbx(scratch, "changes apply").ok();
    assert_eq!(tree(scratch, "."), before);
    sbx(scratch, "rewind").ok().says("nothing to take back");
    sbx(scratch, "changes undo").ok();
    assert_eq!(tree(scratch, "."), after);
    sh(scratch, "chmod 755 fixed");
}

#[test]
fn all_that_a_run_did_goes_back_on_each_backend() {
    each_backend(|scratch, backend| goes_back_and_forth(scratch, &["--backend", backend]));
}

#[test]
fn so_it_does_in_a_named_sandbox_that_was_started_without_checkpoints() {
    each_user(|scratch| {
        sh(scratch, "git init -qb main");
        sbx(scratch, "run --level 2 --join box -- true").ok();
        goes_back_and_forth(scratch, &["--join", "box"]);
    });
}

#[test]
fn a_run_without_checkpoints_or_with_a_stage_makes_none() {
    let scratch = &Scratch::new();
    sbx(scratch, "run -- touch a").ok();
    sbx(scratch, "run --checkpoint --stage -- touch b").ok();
    sbx(scratch, "run --checkpoint -p readonly -- true").ok();
    sbx(scratch, "run -p claude --checkpoint=off -- touch c").ok();
    assert!(!scratch.state().join("checkpoints").exists());
    sbx(scratch, "rewind").exits(2).says("has no checkpoint; `sbx run --checkpoint");
    sbx(scratch, "rewind --list").ok().says("has no checkpoints");
}

#[test]
fn what_changed_after_the_run_stays_unless_it_is_named() {
    let scratch = &Scratch::new();
    repository(scratch);
    run(scratch, "echo agent >file; echo agent >made; rm src/code; mkdir new; touch new/a");
    sh(scratch, "echo user >file; echo user >later; echo user >new/b; rm .gitignore");
    take_back(scratch, "").says("(changed after the run ended): .gitignore, file, later, new/b");
    assert_eq!(
        sh(scratch, "ls -A . new | xargs; cat file src/code"),
        ".: .git file later new src new: b\nuser\ncode\n"
    );
    scratch.sbx(["rewind", "../file"]).current_dir(scratch.work.join("src")).ran().ok();
    sbx(scratch, "changes apply").ok();
    assert_eq!(sh(scratch, "cat file later"), "one\nuser\n");
}

#[test]
fn across_runs_a_file_goes_back_to_the_users_last_version() {
    let scratch = &Scratch::new();
    sh(scratch, "echo 0 | tee a b c");
    let report = command(scratch, &["--json"], "echo 1 | tee a b").ran().json();
    sh(scratch, "echo user | tee b d");
    run(scratch, "echo 2 | tee b c; rm d");
    let listed = checkpoints(scratch);
    let moments: Vec<_> = listed.iter().map(|it| it["moment"].as_str().unwrap()).collect();
    assert_eq!(moments, ["after", "before", "after", "before"]);
    assert_eq!(listed[3]["id"], report["checkpoint"]);
    assert_eq!((&listed[0]["deleted"][0], &listed[1]["added"][0]), (&"d".into(), &"d".into()));
    sbx(scratch, "rewind --list").ok().prints("  deleted  d\n  modified b\n  modified c\n");

    take_back(scratch, &format!("--to {}", report["checkpoint"].as_str().unwrap()));
    assert_eq!(sh(scratch, "cat a b c d"), "0\nuser\n0\nuser\n");
    take_back(scratch, "--to 1h b").says("no checkpoint is that old");
    assert_eq!(scratch.read("b"), "0\n");
}

#[test]
fn it_goes_back_to_an_interval_while_the_command_runs() {
    each_user(|scratch| {
        let script = "echo good >work; echo; read; rm work; touch bad; read; cat work";
        let mut child = start(command(scratch, &["--checkpoint=1s"], script));
        let with_work = || checkpoints(scratch).into_iter().find(|it| it["added"][0] == "work");
        wait_until("the work is recorded", || with_work().is_some());
        let id = with_work().unwrap()["id"].as_str().unwrap().to_owned();
        std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"\n").unwrap();
        wait_until("it is destroyed", || scratch.work.join("bad").exists());
        take_back(scratch, &format!("--to {id}")).says("the run still goes on");
        sbx(scratch, "rewind --forget").exits(2).says("a run is using");
        assert_eq!(finish(child).ok().stdout, "good\n");
        assert!(!scratch.work.join("bad").exists());
    });
}

#[test]
fn an_agents_run_has_checkpoints_and_ends_with_a_line_only_if_files_changed() {
    let scratch = &Scratch::new();
    repository(scratch);
    for agent in ["claude", "codex", "gemini"] {
        sbx(scratch, &format!("profile show -p {agent} --checkpoint"))
            .ok()
            .prints("checkpoint = \"3m\"");
    }
    let quiet =
        command(scratch, &["-p", "claude"], "touch file; git status; mkdir build; touch build/x");
    assert_eq!({ quiet }.ran().ok().stderr, "");
    let ran = command(scratch, &["-p", "claude"], "rm file; echo >>src/code").ran().ok();
    let line = "sbx: 2 files changed; `sbx rewind --list` shows which, and `sbx rewind` stages the way back\n";
    assert_eq!(ran.stderr, line);
    // A command that never started does not become the last run.
    sbx(scratch, "run -p claude -- no-such-program").exits(127);
    take_back(scratch, "");
    assert_eq!(sh(scratch, "git status --short"), "");
}

#[test]
fn a_tree_of_many_folders_goes_back() {
    let scratch = &Scratch::new();
    sh(scratch, "mkdir -p {1..20}/{1..20}; for d in */*; do echo $d >$d/file; done");
    let before = tree(scratch, ".");
    run(scratch, "rm -r ./*/1?");
    take_back(scratch, "");
    assert_eq!(tree(scratch, "."), before);
}

#[test]
fn bad_input_gets_a_clear_error() {
    let scratch = &Scratch::new();
    repository(scratch);
    scratch.write("build/out", "");
    run(scratch, "rm file");
    for (arguments, text) in [
        ("--to 00000000", "has no checkpoint 00000000"),
        ("--to soon", "neither an id"),
        ("--to 12", "neither an id"),
        ("../home", "is outside the workspace"),
        ("typo", "typo is neither in checkpoint"),
        ("build/out", "does not cover build/out"),
        ("--list file", "cannot be used with"),
    ] {
        sbx(scratch, &format!("rewind {arguments}")).exits(2).says(text);
    }
    sbx(scratch, "run --checkpoint=0 -- true").exits(125).says("from 1s up");
}

#[test]
fn a_workspaces_profile_needs_trust_only_to_turn_them_off() {
    let scratch = &Scratch::new();
    scratch.write("sbx.toml", "[filesystem]\ncheckpoint = \"5m\"");
    assert_eq!(sbx(scratch, "run -- true").ok().stderr, "");
    assert_eq!(checkpoints(scratch).len(), 2);
    scratch.write("sbx.toml", "[filesystem]\ncheckpoint = false");
    sbx(scratch, "run -- true").exits(125).says("filesystem.checkpoint");
}

#[test]
fn later_work_that_goes_back_because_it_is_named_is_said() {
    let scratch = &Scratch::new();
    repository(scratch);
    run(scratch, "echo agent >file");
    sh(scratch, "git branch mine; git stash -q -- file; echo user >later");
    let said = sbx(scratch, "rewind . .git").ok();
    said.says("because you named them: .git/refs/heads/mine, .git/refs/stash, later\n");
}

#[test]
fn after_one_rewind_another_goes_further_back() {
    let scratch = &Scratch::new();
    scratch.write("file", "first\n");
    let script = "echo middle >file; touch made; echo; read; echo last >file; rm made";
    let child = start(command(scratch, &["--checkpoint=1s"], script));
    let middle = || checkpoints(scratch).into_iter().find(|it| it["added"][0] == "made");
    wait_until("the middle is recorded", || middle().is_some());
    finish(child).ok();
    take_back(scratch, &format!("--to {}", middle().unwrap()["id"].as_str().unwrap()));
    assert!(scratch.work.join("made").exists());
    take_back(scratch, "");
    assert_eq!(sh(scratch, "ls; cat file"), "file\nfirst\n");
}

#[test]
fn a_second_rewind_reaches_what_lay_in_a_closed_folder() {
    let scratch = &Scratch::ordinary();
    sh(scratch, "mkdir src; echo good >src/a");
    run(scratch, "echo bad >src/a; chmod 0 src");
    take_back(scratch, "");
    take_back(scratch, "");
    assert_eq!(scratch.read("src/a"), "good\n");
}

#[test]
fn a_path_may_lead_to_the_workspace_through_a_link() {
    let scratch = &Scratch::new();
    sh(scratch, "echo mine >file; ln -s \"$PWD\" ../link");
    run(scratch, "rm file");
    sh(scratch, "cd ../link; sbx rewind \"$PWD/file\"; sbx changes apply \"$PWD/file\"");
    assert_eq!(scratch.read("file"), "mine\n");
}
