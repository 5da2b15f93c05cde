//! Listing, reading, applying and discarding stages.

use crate::common::{Finish, Scratch, each_user, need};
use crate::{changes, latest_id, repository, stage, stage_with, tree};

#[test]
fn a_staged_run_is_summed_up_and_leaves_the_workspace_alone() {
    each_user(|scratch| {
        scratch.sh("mkdir old; touch old/{a,b}; echo 1 >kept; echo 1 >edited").ok();
        let before = tree(scratch, ".");
        let script = "rm -r old; touch kept; echo 2 >edited; echo new >added; cat added; exit 3";
        let ran = stage_with(scratch, &[], script).exits(3).prints("new").says("staged 5 changes");
        let ran = ran
            .says("added    added")
            .says("modified edited")
            .says("deleted  old/ (2 changes inside)");
        assert!(!ran.stderr.contains("kept"), "{ran:?}");
        assert_eq!(tree(scratch, "."), before);

        changes(scratch, "diff --stat")
            .ok()
            .prints("edited | +1 -1")
            .prints("4 files changed, +2 -1");
        let listed = changes(scratch, "list --json").ok().json();
        assert_eq!(listed["changes"]["deleted"], 3);
        changes(scratch, "discard").ok();
        assert_eq!(tree(scratch, "."), before);
        changes(scratch, "apply").exits(2).says("nothing is staged");
    });
}

#[test]
fn nothing_is_kept_of_an_empty_or_discarded_stage() {
    each_user(|scratch| {
        let kept = || std::fs::read_dir(scratch.state().join("stages")).unwrap().count();
        stage(scratch, "touch a; rm a");
        assert_eq!(kept(), 0);
        let deep =
            "d=$(printf 'd%.0s' {1..200}); for _ in {1..30}; do mkdir $d; cd $d; done; chmod 0 .";
        stage(scratch, deep).says("too long");
        assert_eq!(kept(), 1);
        changes(scratch, "discard").ok();
        assert_eq!(kept(), 0);
    });
}

#[test]
fn the_latest_stage_of_this_workspace_is_the_default() {
    let scratch = Scratch::new();
    stage(&scratch, "touch first");
    let first = latest_id(&scratch);
    stage(&scratch, "touch second");
    let elsewhere = scratch.mkdir(scratch.root.join("elsewhere"));
    let list = |flags: &[&str]| {
        scratch.sbx(["changes", "list"]).args(flags).current_dir(&elsewhere).ran().ok()
    };
    assert_eq!(list(&[]).stdout, "");
    list(&["--all"]).prints(&first);

    changes(&scratch, "apply").ok();
    assert_eq!(scratch.sh("ls").stdout, "second\n");
    changes(&scratch, &format!("apply {first} first")).ok();
    assert_eq!(scratch.sh("ls").stdout, "first\nsecond\n");
    changes(&scratch, &format!("diff {first}")).exits(2).says("has been applied");
    changes(&scratch, "diff 00000000").exits(2).says("there is no stage");
}

#[test]
fn paths_choose_a_part_and_the_rest_stays_staged() {
    each_user(|scratch| {
        stage(scratch, "mkdir -p new/deep; touch new/deep/{a,b} other; chmod 555 new/deep");
        changes(scratch, "apply missing").exits(2).says("no change at missing");
        changes(scratch, "apply ../x").exits(2).says("outside the workspace");
        changes(scratch, "apply ./new/x/../deep/a").ok().says("2 still staged");
        assert_eq!(scratch.sh("find . -type f").stdout, "./new/deep/a\n");
        changes(scratch, "apply").ok();
        assert_eq!(scratch.sh("find . -type f | wc -l; stat -c %a new/deep").stdout, "3\n555\n");
    });
}

#[test]
fn a_coloured_diff_spells_out_control_characters() {
    let scratch = Scratch::new();
    stage(
        &scratch,
        r"printf 'a\033[2Jb\n' >$'x\ny'; printf '\0' >binary; mkdir empty; install -m 4755 /dev/null s",
    );
    let ran = changes(&scratch, "diff --color always").ok().prints("\x1b[32m+a\\u{1b}[2Jb");
    ran.prints(r#""b/x\ny""#).prints("Binary files").says("added    empty/").says("s (mode 4755)");
}

#[test]
fn links_times_and_holes_are_kept() {
    let scratch = Scratch::new();
    stage(
        &scratch,
        "echo 1 >a; ln a b; touch -d @1000 a; truncate -s 1G sparse; echo end >>sparse",
    );
    changes(&scratch, "apply").ok();
    scratch.sh("[ a -ef b ] && [ $(stat -c %b sparse) -lt 1000 ]").ok();
    assert_eq!(scratch.sh("stat -c %Y a; tail -c 4 sparse").stdout, "1000\nend\n");
}

#[test]
fn git_status_is_neither_a_change_nor_an_edit() {
    let Some(_) = need("git") else { return };
    each_user(|scratch| {
        repository(scratch);
        stage(scratch, "touch -d @1000 file; git status").says("nothing changed");
        stage(scratch, "echo new >new; git add new; git commit -qm second").says("modified .git/");
        scratch.sh("touch -d @2000 file; git status").ok();
        changes(scratch, "apply").ok();
        assert_eq!(scratch.sh("git status --short; git log --format=%s").stdout, "second\nfirst\n");

        stage(scratch, "git rm -q --cached new");
        scratch.sh("git update-index --chmod=+x file").ok();
        changes(scratch, "apply").exits(2).says(".git/index");
    });
}

#[test]
fn a_stage_that_cannot_be_read_says_so_and_can_be_discarded() {
    let scratch = Scratch::new();
    for (file, content, cause) in
        [("stage.json", r#"{"version":99}"#, "format 99"), ("changes.json", "{", "changes.json")]
    {
        stage(&scratch, "touch a");
        let id = latest_id(&scratch);
        scratch.write(scratch.state().join("stages").join(&id).join(file), content);
        changes(&scratch, &format!("apply {id}")).exits(2).says(cause);
        changes(&scratch, "list").ok().says(cause);
        changes(&scratch, &format!("discard {id}")).ok();
    }
}

#[test]
fn a_sha256_repository_takes_the_patch_and_may_refresh_its_index() {
    let Some(_) = need("git") else { return };
    for version in [2, 4] {
        let scratch = Scratch::new();
        scratch.sh(r"git init -q --object-format=sha256; printf 'a\0' | tee file-b >file-a").ok();
        scratch.sh(&format!("git add .; git update-index --index-version {version}")).ok();
        stage(&scratch, "touch -d @1000 file-a; git status").says("nothing changed");
        stage(&scratch, r"printf 'b\0' >file-a");
        assert_eq!(scratch.sh("sbx changes diff | git apply && cat file-a").ok().stdout, "b\0");
    }
}

#[test]
fn a_folder_that_cannot_be_renamed_is_explained() {
    let Some(_) = need("git") else { return };
    let scratch = Scratch::new();
    scratch.sh("git init -q; mkdir a; touch a/f; git add a").ok();
    stage(&scratch, "git mv a b; true").says("cannot rename a folder");
    assert!(!stage(&scratch, "mv a b; git add -A").stderr.contains("cannot rename"));
    changes(&scratch, "apply").ok();
    assert_eq!(scratch.sh("git ls-files").stdout, "b/f\n");
}

#[test]
fn a_stage_of_format_1_is_applied_and_undone() {
    let scratch = Scratch::new();
    scratch.sh("echo 1 >a; truncate -s 5M big; touch -d @7 big; chmod 644 a big").ok();
    let (before, folder) = (tree(&scratch, "."), crate::stage_folder(&scratch, "0123abcd"));
    let big = format!("{} 5242880 7.0", scratch.sh("stat -c %i big").stdout.trim());
    let file = serde_json::json!({"kind": "file", "mode": 0o644});
    let one = "Q1WkaxnTSNwvV8BG+O9j1FOOu5NgAPPJ7pVKJ0YN2GU";
    let list = serde_json::json!({"withheld": [], "all": [
        {"path": "a", "before": file, "after": file, "fingerprint": one},
        {"path": "big", "before": file, "after": null, "fingerprint": big},
    ]});
    let header = serde_json::json!({"version": 1, "workspace": scratch.work, "command": "x",
        "started": {"secs_since_epoch": 9, "nanos_since_epoch": 0}});
    scratch.write(folder.join("changes.json"), list.to_string());
    scratch.write(folder.join("stage.json"), header.to_string());
    scratch.write(folder.join("upper/a"), "2\n");
    changes(&scratch, "diff").ok().prints("+2");
    changes(&scratch, "apply").ok();
    assert_eq!(scratch.sh("ls; cat a").stdout, "a\n2\n");
    changes(&scratch, "undo").ok();
    assert_eq!(tree(&scratch, "."), before);
}
