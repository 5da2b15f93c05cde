//! Going on from an earlier stage.

use crate::common::{Finish, Ran, Scratch, each_user, wait_until};
use crate::{changes, latest_id, stage, stage_during, stage_folder, stage_with};

fn onto(scratch: &Scratch, script: &str) -> Ran {
    stage_with(scratch, &["--onto", &latest_id(scratch)], script)
}

#[test]
fn runs_see_the_earlier_ones_and_are_reviewed_as_one() {
    each_user(|scratch| {
        scratch.write("gone", "");
        stage(scratch, "echo 1 >a; rm gone; touch brief");
        let extra = stage_folder(scratch, &latest_id(scratch)).join("extras/note");
        scratch.write(&extra, "kept");
        onto(scratch, "[ ! -e gone ] && cp a b && rm brief").ok().says("staged 3 changes");
        assert_eq!(scratch.read(extra), "kept");
        assert_eq!(changes(scratch, "list --json").ok().json()["changes"]["added"], 2);
        changes(scratch, "apply a").ok();
        onto(scratch, "true").exits(125).says("has been applied");
        changes(scratch, "apply").ok();
        assert_eq!(scratch.sh("ls; cat b").stdout, "a\nb\n1\n");
    });
}

#[test]
fn an_edit_between_the_runs_is_never_taken_for_the_commands_work() {
    let scratch = Scratch::new();
    scratch.sh("mkdir d; echo 1 | tee changed touched later d/f").ok();
    stage(&scratch, "echo 2 >changed; touch touched; rm -r d; mkdir d");
    scratch.sh("echo mine | tee changed touched later d/new").ok();
    onto(&scratch, "echo more >>later; cat touched").ok().prints("mine");
    changes(&scratch, "apply").exits(2).says("began:\nsbx:   changed\nsbx:   d/new\nsbx: name");
    scratch.sh("echo 1 >changed; rm d/new").ok();
    changes(&scratch, "apply").ok();
    assert_eq!(scratch.sh("cat changed touched later").stdout, "2\nmine\nmine\nmore\n");
}

#[test]
fn the_sanitizer_reads_the_staged_scripts() {
    let scratch = Scratch::new();
    let text = "git push --force\n";
    scratch.write("text", text);
    scratch.write("mended.sh", text);
    scratch.write("d/gone.sh", text);
    stage(&scratch, "cp text new.sh; ln -s new.sh link.sh; echo true >mended.sh; rm -r d; mkdir d");
    let id = latest_id(&scratch);
    let is_found = |options: &[&str], script: &str| {
        let mut command = scratch.sbx(["run", "--dry-run", "--json"]);
        let verdict = command.args(options).args(["--", "sh", script]).ran().json();
        verdict["findings"].as_array().unwrap().iter().any(|one| one["file"].is_string())
    };
    for (script, is_staged) in
        [("new.sh", true), ("link.sh", true), ("mended.sh", false), ("d/gone.sh", false)]
    {
        assert_eq!(is_found(&["--stage", "--onto", &id], script), is_staged, "{script}");
        assert_eq!(is_found(&["--stage"], script), !is_staged, "{script}");
    }
}

#[test]
fn a_run_that_does_not_start_leaves_the_stage_as_it_was() {
    let scratch = Scratch::new();
    stage(&scratch, "touch a; ln -s .. d");
    let (id, listed) = (latest_id(&scratch), changes(&scratch, "diff").ok().stdout);
    assert_ne!(
        stage_with(&scratch, &["--onto", &id, "--backend", "direct"], "touch b").code,
        Some(0)
    );
    assert_eq!(changes(&scratch, "diff").ok().stdout, listed);
    scratch.write("d/key", "");
    stage_with(&scratch, &["--onto", &id, "--hide", "d/key"], "true")
        .exits(125)
        .says("makes d a link");
    stage_with(&scratch, &["--onto", &id, "-C", "../bin"], "true")
        .exits(125)
        .says("another workspace");
    scratch.sbx(["run", "--onto", &id, "true"]).ran().exits(125).says("--stage");
    changes(&scratch, "apply a").ok();
}

#[test]
fn a_run_that_was_cut_off_can_be_taken_up() {
    let scratch = Scratch::new();
    stage_during(&scratch, "echo work >a", |run| run.kill().unwrap());
    wait_until("the stage is free", || !changes(&scratch, "diff").stderr.contains("in use"));
    changes(&scratch, "apply").exits(2).says("cut off").says("--onto");
    onto(&scratch, "true").ok();
    changes(&scratch, "apply").ok();
    assert_eq!(scratch.read("a"), "work\n");
}
