//! A command that asks about a loss in the workspace gets a checkpoint once it is approved.

use std::io::Write;
use std::process::Stdio;

use crate::common::{Finish, Ran, Scratch, need};
use crate::{checkpoints, repository, sbx, sh, take_back};

/// Runs `line` on a terminal, and answers yes.
fn say_yes(scratch: &Scratch, line: &str) -> Ran {
    let mut script = scratch.command("script");
    script.args(["-qec", line, "/dev/null"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = script.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"y\n").unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn an_approved_loss_can_be_taken_back() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(scratch, "echo edit >file; echo new >new");
    let refused = sbx(scratch, "run -- git reset --hard").exits(126).stderr;
    let lines: Vec<_> = refused.lines().collect();
    assert_eq!(lines.len(), 2, "{refused}");
    assert!(
        lines[0]
            .starts_with("sbx: `git reset --hard`: discards uncommitted changes; run `git stash`")
    );
    assert!(lines[1].contains("HIGH (git-reset-hard); to run exactly this, add --approve "));
    assert_eq!(checkpoints(scratch).len(), 0);
    for loss in ["git reset -q --hard", "git clean -qfd", "git checkout -q -- ."] {
        assert_eq!(sbx(scratch, &format!("run --yes -- {loss}")).ok().stderr, "");
        take_back(scratch, "");
        assert_eq!(sh(scratch, "cat file new"), "edit\nnew\n", "{loss}");
    }
}

#[test]
fn the_question_promises_that_only_when_it_is_true() {
    let Some(_) = need("script") else { return };
    let scratch = &Scratch::new();
    repository(scratch);
    const PROMISE: &str = "`sbx rewind` can take back";
    for options in ["--checkpoint=off", "--stage"] {
        let ran = say_yes(scratch, &format!("sbx run {options} -- git reset --hard"))
            .ok()
            .prints("[y/N]");
        assert!(!ran.stdout.contains(PROMISE), "{ran:?}");
    }
    scratch.write("file", "edit");
    say_yes(scratch, "sbx run -- git reset --hard").ok().prints(PROMISE);
    take_back(scratch, "");

    sbx(scratch, "rewind --forget").ok();
    std::fs::remove_dir(scratch.state().join("checkpoints")).unwrap();
    scratch.write(scratch.state().join("checkpoints"), "in the way");
    say_yes(scratch, "sbx run -- git reset --hard").exits(126).prints("nothing ran");
    assert_eq!(scratch.read("file"), "edit");
    scratch
        .sbx(["run", "-y", "--", "git", "reset", "--hard"])
        .ran()
        .ok()
        .says("cannot make a checkpoint");
}

#[test]
fn nothing_is_promised_for_a_loss_in_another_work_tree_or_folder() {
    let Some(_) = need("script") else { return };
    let scratch = &Scratch::new();
    repository(scratch);
    sh(scratch, "git worktree add -q wt; git clone -q . ../other");
    const PROMISE: &str = "`sbx rewind` can take back";
    for rest in [
        "-- git -C wt reset --hard",
        "-c 'cd wt && git reset --hard'",
        "--write ../other -- git -C ../other reset --hard",
    ] {
        let ran = say_yes(scratch, &format!("sbx run {rest}")).ok().prints("[y/N]");
        assert!(!ran.stdout.contains(PROMISE), "{ran:?}");
    }
    say_yes(scratch, "sbx run -- git -C src reset --hard").ok().prints(PROMISE);
}
