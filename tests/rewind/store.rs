//! The stored format: its size, its version, kills, damage and several runs at once.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use crate::common::{Finish, Scratch};
use crate::{checkpoints, command, finish, is_stored, run, sbx, sh, start, take_back, tree};

fn files(scratch: &Scratch, folder: &str) -> Vec<PathBuf> {
    let found = sh(scratch, &format!("find ~/.local/state/sbx/checkpoints/*/{folder} -type f"));
    found.lines().map(Into::into).collect()
}

fn size(scratch: &Scratch) -> u64 {
    files(scratch, "packs").iter().map(|file| file.metadata().unwrap().len()).sum()
}

fn edit_records(scratch: &Scratch, edit: impl Fn(&mut serde_json::Value)) {
    for file in files(scratch, "records") {
        let mut record = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        edit(&mut record);
        std::fs::write(file, record.to_string()).unwrap();
    }
}

#[test]
fn unchanged_content_is_stored_once() {
    let scratch = &Scratch::new();
    sh(scratch, "head -c 2M /dev/urandom >a; cp a b");
    for script in ["true", "mv a c; touch b", "cp b d"] {
        run(scratch, script);
    }
    assert!((2 << 20..(2 << 20) + 10_000).contains(&size(scratch)), "{}", size(scratch));
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
    let scratch = &Scratch::new();
    sh(scratch, "echo old >a; touch -d 2020-01-01 a");
    run(scratch, "echo new >a; touch -d 2020-01-01 a");
    take_back(scratch, "");
    assert_eq!(scratch.read("a"), "old\n");
}

#[test]
fn after_a_week_checkpoints_go_with_the_content_that_only_they_had() {
    let scratch = &Scratch::new();
    sh(scratch, "yes OLD-CONTENT | head -9999 >old; echo kept >kept");
    run(scratch, "rm old");
    edit_records(scratch, |record| record["time"]["secs_since_epoch"] = 1000.into());
    assert!(is_stored(scratch, "OLD-CONTENT"));
    run(scratch, "rm kept");
    assert_eq!((checkpoints(scratch).len(), is_stored(scratch, "OLD-CONTENT")), (2, false));
    take_back(scratch, "");

    sh(scratch, "touch -d '8 days ago' ~/.local/state/sbx/checkpoints/*/records; mkdir ../other");
    sbx(scratch, "run -C ../other --checkpoint -- true").ok();
    assert_eq!(
        checkpoints(scratch).len(),
        0,
        "that of a workspace that is no longer used goes too"
    );
}

#[test]
fn a_command_cannot_push_a_checkpoint_out_by_what_it_writes() {
    let scratch = &Scratch::new();
    sh(scratch, "git init -q; echo mine >file");
    let ran = run(scratch, "truncate -s 20G huge; echo small >file");
    ran.says("leaves out huge (no room on the disk or in the store of 8 GiB");
    assert_eq!(checkpoints(scratch)[0]["modified"][0], "file");
    take_back(scratch, "file");
    assert_eq!(scratch.read("file"), "mine\n");
}

#[test]
fn a_kill_at_any_moment_leaves_a_store_that_works() {
    let scratch = &Scratch::new();
    sh(scratch, "seq 300 | split -l 1");
    for round in 0..25 {
        sh(scratch, "head -c 2M /dev/urandom >data");
        let mut killed = command(scratch, &[], "date +%N >xaa");
        let mut child = killed.stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(round * round));
        child.kill().unwrap();
        child.wait().unwrap();
        sbx(scratch, "rewind --list").ok();
    }
    let before = tree(scratch, ".");
    run(scratch, "rm ./*");
    take_back(scratch, "");
    assert_eq!(tree(scratch, "."), before);
    assert!(
        files(scratch, "packs").iter().all(|file| file.extension().is_some()),
        "no draft is left"
    );
}

#[test]
fn after_a_run_that_was_cut_off_only_what_is_missing_comes_back_unasked() {
    let scratch = &Scratch::new();
    sh(scratch, "echo mine | tee gone edited");
    let mut child = start(command(scratch, &[], "rm gone; echo agent >edited; echo; cat"));
    child.kill().unwrap();
    finish(child);
    scratch.write("later", "user");
    take_back(scratch, "").says("the run was cut off").says("edited, later");
    assert_eq!(sh(scratch, "cat gone edited later"), "mine\nagent\nuser");
    take_back(scratch, "edited");
    assert_eq!(scratch.read("edited"), "mine\n");
}

#[test]
fn several_runs_at_once_each_have_theirs() {
    let scratch = &Scratch::new();
    sh(scratch, "seq 4 | split -dl 1 - ''");
    let before = tree(scratch, ".");
    let children: Vec<_> = (0..4)
        .map(|n| {
            let mut one = command(scratch, &[], &format!("rm 0{n}; touch at{n}; until [ -e at0 -a -e at1 -a -e at2 -a -e at3 ]; do sleep .05; done"));
            one.stderr(Stdio::piped()).spawn().unwrap()
        })
        .collect();
    for child in children {
        assert_eq!(finish(child).ok().stderr, "");
    }
    assert_eq!(checkpoints(scratch).len(), 8);
    take_back(scratch, "--to 1h");
    assert_eq!(tree(scratch, "."), before);
}

#[test]
fn a_damaged_copy_costs_only_its_file() {
    let scratch = &Scratch::new();
    sh(scratch, "echo CONTENT >file; echo whole >other");
    run(scratch, "rm file other");
    sh(scratch, "sed -i s/CONTENT/DAMAGED/ ~/.local/state/sbx/checkpoints/*/packs/*");
    take_back(scratch, "").says("the checkpoint's copy is damaged: file\n");
    assert_eq!(sh(scratch, "ls"), "other\n");
}

#[test]
fn the_checkpoints_of_a_pack_that_was_cut_short_are_passed_over() {
    let scratch = &Scratch::new();
    sh(scratch, "echo one >file; echo two >other");
    run(scratch, "rm file");
    sh(scratch, "truncate -s -10 ~/.local/state/sbx/checkpoints/*/packs/*");
    sbx(scratch, "rewind").exits(2).says("each checkpoint of this workspace is damaged");
    run(scratch, "rm other");
    sbx(scratch, "rewind --list").ok().says("so it is passed over").prints("deleted  other");
    take_back(scratch, "");
    assert_eq!(scratch.read("other"), "two\n");
}

#[test]
fn a_newer_format_is_said_and_stages_nothing() {
    let scratch = &Scratch::new();
    scratch.write("file", "CONTENT");
    run(scratch, "rm file");
    edit_records(scratch, |record| record["version"] = 2.into());
    sbx(scratch, "rewind").exits(2).says("have format 2");
    command(scratch, &[], "true").ran().ok().says("cannot make a checkpoint");
    sbx(scratch, "rewind --forget").ok();
    assert_eq!(run(scratch, "true").stderr, "");
}
