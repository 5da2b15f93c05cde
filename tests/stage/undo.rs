//! Taking an `apply` back.

use crate::common::{Finish, Scratch, each_user, need, skip};
use crate::{changes, latest_id, repository, stage, stage_folder, tree};

#[test]
fn an_applied_stage_is_listed_apart_and_is_staged_again_by_undo() {
    each_user(|scratch| {
        changes(scratch, "undo").exits(2).says("nothing was applied");
        scratch.sh("echo 1 >a; ln a twin; touch -d @1000 a").ok();
        stage(scratch, "echo 2 >a");
        let id = latest_id(scratch);
        changes(scratch, &format!("undo {id}")).exits(2).says("has not been applied");
        changes(scratch, "apply").ok();
        assert_eq!(changes(scratch, "list").ok().stdout, "");
        changes(scratch, "list --applied").ok().prints(&id).prints("modified a");
        for command in ["diff", "apply", "discard"] {
            changes(scratch, command).exits(2).says("nothing is staged");
        }
        changes(scratch, "undo").ok().says("undid 1 change");
        assert_eq!(scratch.sh("[ a -ef twin ] && cat a; stat -c %Y a").stdout, "1\n1000\n");
        assert_eq!(changes(scratch, "list --applied").ok().stdout, "");
        assert_eq!(latest_id(scratch), id);

        let log = scratch.sbx(["audit", "tail", "--json"]).ran().ok().stdout;
        let records: Vec<serde_json::Value> =
            log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        for (record, verb) in records.iter().rev().zip(["undo", "apply"]) {
            assert_eq!(record["kind"], "changes");
            assert_eq!(record["command"], format!("sbx changes {verb} {id}"));
            assert_eq!(record["exit_code"], 0);
        }
    });
}

#[test]
fn an_edit_since_the_apply_stops_the_undo() {
    for (edit, path) in
        [("echo 3 >a", "a"), ("rm a", "a"), ("echo 3 >gone", "gone"), ("touch new/mine", "new")]
    {
        let scratch = Scratch::new();
        scratch.sh("echo 1 | tee a gone").ok();
        stage(&scratch, "echo 2 >a; rm gone; mkdir new; touch new/f other");
        changes(&scratch, "apply").ok();
        scratch.sh(edit).ok();
        let edited = tree(&scratch, ".");
        changes(&scratch, "undo").exits(1).says(&format!("  {path}\n"));
        assert_eq!(tree(&scratch, "."), edited);
        changes(&scratch, "undo other").ok();
        assert!(!scratch.work.join("other").exists());
    }
}

#[test]
fn each_undo_takes_back_one_apply_and_only_what_that_did() {
    let scratch = Scratch::new();
    stage(&scratch, "touch a b c same");
    scratch.write("same", "");
    changes(&scratch, "apply a").ok();
    changes(&scratch, "apply b same").ok();
    changes(&scratch, "discard").ok();
    changes(&scratch, "undo").ok();
    assert_eq!(scratch.sh("ls").stdout, "a\nsame\n");
    changes(&scratch, "undo").ok();
    assert_eq!(scratch.sh("ls").stdout, "same\n");
    changes(&scratch, "apply").ok();
    assert_eq!(scratch.sh("ls").stdout, "a\nb\nsame\n");
}

#[test]
fn an_apply_can_be_undone_for_seven_days() {
    for (days, status) in [(6, 0), (8, 2)] {
        let scratch = Scratch::new();
        stage(&scratch, "touch a");
        let folder = stage_folder(&scratch, &latest_id(&scratch));
        changes(&scratch, "apply").ok();
        let file = folder.join("journal.json");
        let mut journal: serde_json::Value = serde_json::from_str(&scratch.read(&file)).unwrap();
        let time = &mut journal["batches"][0]["time"]["secs_since_epoch"];
        *time = (time.as_u64().unwrap() - days * 24 * 3600).into();
        scratch.write(&file, journal.to_string());
        changes(&scratch, "undo").exits(status);
        assert_eq!(folder.exists(), status == 0);
    }
}

#[test]
fn a_kept_file_that_is_damaged_is_not_put_back() {
    let scratch = Scratch::new();
    scratch.write("a", "old");
    stage(&scratch, "printf new >a");
    let folder = stage_folder(&scratch, &latest_id(&scratch));
    changes(&scratch, "apply").ok();
    scratch.write(folder.join("kept/0"), "");
    changes(&scratch, "undo").exits(2).says("is damaged");
    assert_eq!(scratch.read("a"), "new");
}

#[test]
fn the_state_folder_may_be_on_another_file_system() {
    each_user(|scratch| {
        let Ok(other) = tempfile::tempdir_in("/dev/shm") else {
            return skip("there is no /dev/shm");
        };
        scratch.sh("mkdir d; echo 1 | tee a d/b; ln -s a d/link; mkfifo d/pipe").ok();
        let before = tree(scratch, ".");
        stage(scratch, "rm -r d; echo 2 >a");
        std::os::unix::fs::chown(other.path(), scratch.user, scratch.user).unwrap();
        let (stages, other) = (scratch.state().join("stages"), other.path());
        scratch.sh(&format!("chmod -R u+rwx {stages:?}/*/work; mv {stages:?} {other:?}; ln -s {other:?}/stages {stages:?}")).ok();
        changes(scratch, "apply").ok();
        assert_eq!(scratch.sh("ls -A; cat a").stdout, "a\n2\n");
        changes(scratch, "undo").ok();
        assert_eq!(tree(scratch, "."), before);
    });
}

#[test]
fn undo_leaves_the_objects_that_later_work_needs() {
    let Some(_) = need("git") else { return };
    for script in ["git commit -qam second", "git commit -qam second; git repack -qad"] {
        let scratch = Scratch::new();
        repository(&scratch);
        stage(
            &scratch,
            &format!(
                "echo two >file; git init -q new; git -C new hash-object -w ../file; {script}"
            ),
        );
        changes(&scratch, "apply").ok();
        scratch.sh("git branch kept").ok();
        changes(&scratch, "undo").ok();
        let show = "git fsck --no-dangling && git status -s && git show HEAD:file kept:file && ls";
        assert_eq!(scratch.sh(show).ok().stdout, "one\ntwo\nfile\n");
        changes(&scratch, "apply").ok();
        assert_eq!(scratch.sh("git fsck && git show HEAD:file").ok().stdout, "two\n");
    }
}
