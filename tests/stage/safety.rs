//! What `apply` refuses, and that an interruption loses nothing.

use std::process::Stdio;

use crate::common::{Finish, Scratch, each_user, need};
use crate::{changes, latest_id, repository, stage, stage_during, stage_folder, stage_with, tree};

#[test]
fn an_edit_since_the_run_stops_everything_until_it_is_undone() {
    for (script, edit, undo, path) in [
        ("echo 2 >d/f", "echo 3 >d/f", "echo 1 >d/f", "d/f"),
        ("echo 2 >d/f", "mv d/f away", "mv away d/f", "d/f"),
        ("rm d/f", "chmod +x d/f", "chmod -x d/f", "d/f"),
        ("echo 2 >new", "echo 3 >new", "rm new", "new"),
        ("rm -r d", "touch d/mine", "rm d/mine", "d"),
        ("touch d/new", "mv d ../moved; ln -s ../moved d", "rm d; mv ../moved d", "d/new"),
    ] {
        let scratch = Scratch::new();
        scratch.sh("mkdir d; echo 1 >d/f").ok();
        stage(&scratch, &format!("touch also; {script}"));
        scratch.sh(edit).ok();
        let edited = tree(&scratch, ".");
        changes(&scratch, "apply")
            .exits(2)
            .says("nothing was applied")
            .says(&format!("  {path}\n"));
        assert_eq!(tree(&scratch, "."), edited);
        scratch.sh(undo).ok();
        changes(&scratch, "apply").ok();
        assert!(scratch.work.join("also").exists());
    }
}

#[test]
fn an_edit_during_the_run_is_noticed_too() {
    for (edit, left) in [
        ("echo mine >d/file", "mine\n"),
        ("cp -p d/file ../was; echo mine >d/file; touch -r ../was d/file", "mine\n"),
        ("mv d away; mv twin d", "twin\n"),
        ("rm d/file", ""),
    ] {
        let scratch = Scratch::new();
        scratch.sh("mkdir d twin; echo once >d/file; echo twin >twin/file").ok();
        let meanwhile = |_: &mut _| {
            changes(&scratch, "discard").exits(2).says("in use");
            scratch.sh(edit).ok();
        };
        stage_during(&scratch, "echo staged >d/file; touch other d/new", meanwhile).ok();
        changes(&scratch, "apply").exits(2).says("began:\nsbx:   d/file\nsbx: name");
        changes(&scratch, "apply other").ok();
        assert_eq!(scratch.sh("cat d/file").stdout, left, "{edit}");
    }
}

#[test]
fn a_large_file_is_known_by_its_content() {
    let scratch = Scratch::new();
    scratch.sh("truncate -s 9M big; touch -d @5 big").ok();
    stage(&scratch, "rm big");
    scratch.sh("echo mine | dd of=big bs=1M seek=6 conv=notrunc; touch -d @5 big").ok();
    changes(&scratch, "apply").exits(2).says("  big");
    scratch.sh("head -c 9M /dev/zero >big").ok();
    changes(&scratch, "apply").ok();
}

#[test]
fn of_two_stages_that_change_one_file_only_one_is_applied() {
    let scratch = Scratch::new();
    scratch.write("z", "");
    let ids = ["a", "b"].map(|name| {
        stage(&scratch, &format!("touch {name}{{1..200}}; echo {name} >z"));
        latest_id(&scratch)
    });
    let start =
        |id: &String| scratch.sbx(["changes", "apply", id]).stderr(Stdio::null()).spawn().unwrap();
    let codes = ids.each_ref().map(start).map(|mut apply| apply.wait().unwrap().code().unwrap());
    assert!(codes == [0, 2] || codes == [2, 0], "{codes:?}");
    let winner = if codes[0] == 0 { "a" } else { "b" };
    assert_eq!(scratch.sh("ls | cut -c1 | uniq; cat z").stdout, format!("{winner}\nz\n{winner}\n"));
}

#[test]
fn a_damaged_stage_is_refused() {
    for damage in [": >a", "echo STAGED >a", "rm a", "truncate -s 6M big", "ln -sfn b link"] {
        let scratch = Scratch::new();
        scratch.write("a", "mine");
        stage(&scratch, "echo staged >a; truncate -s 9M big; ln -s a link");
        let (id, before) = (latest_id(&scratch), tree(&scratch, "."));
        scratch.sh(&format!("cd {:?} && {damage}", stage_folder(&scratch, &id).join("upper"))).ok();
        changes(&scratch, "apply").exits(2).says(&format!("stage {id} is damaged"));
        changes(&scratch, "diff").exits(2).says("is damaged");
        stage_with(&scratch, &["--onto", &id], "true").exits(125).says("is damaged");
        assert_eq!(tree(&scratch, "."), before);
    }
}

#[test]
fn a_stage_that_cannot_be_saved_fails_the_run_and_is_recovered() {
    each_user(|scratch| {
        let draft = || stage_folder(scratch, &latest_id(scratch)).join("draft");
        let script = "echo work >a; chmod 200 a";
        stage_during(scratch, script, |_| drop(scratch.mkdir(draft())))
            .exits(125)
            .says("is safe in");
        std::fs::remove_dir(draft()).unwrap();
        changes(scratch, "apply").ok();
        assert_eq!(scratch.sh("stat -c %a a; chmod +r a; cat a").stdout, "200\nwork\n");
    });
}

#[test]
fn no_link_leads_apply_out_of_the_workspace() {
    each_user(|scratch| {
        scratch.sh("mkdir ../out d; echo safe | tee ../out/f d/f; ln -s ../out way; ln -s ../out/f name").ok();
        let outside = tree(scratch, "../out");
        stage(
            scratch,
            "rm -r d way name; ln -s ../out d; mkdir way; echo changed | tee way/f name",
        );
        changes(scratch, "apply").ok();
        assert_eq!(tree(scratch, "../out"), outside);
        assert_eq!(
            [scratch.read("way/f"), scratch.read("name"), scratch.read("d/f")],
            ["changed\n", "changed\n", "safe\n"]
        );
    });
}

#[test]
fn what_steers_git_is_never_applied() {
    let Some(_) = need("git") else { return };
    each_user(|scratch| {
        repository(scratch);
        let before = tree(scratch, ".git");
        let script = "echo x >.git/hooks/pre-commit; echo '#' >>.git/config; echo .. >.git/commondir
            git init -q nested; mkdir linked; echo 'gitdir: ../nested/.git' >linked/.git; touch plain";
        stage(scratch, script).says("withheld nested/.git/config");
        changes(scratch, "apply linked/.git").exits(2).says("withheld");
        changes(scratch, "apply").ok().says("withheld linked/.git");
        assert_eq!(tree(scratch, ".git"), before);
        scratch.sh("ls plain nested/.git/HEAD && ! ls nested/.git/config && ! ls nested/.git/hooks && ! ls linked/.git").ok();
    });
}

#[test]
fn hidden_and_read_only_paths_survive() {
    each_user(|scratch| {
        scratch.sh("mkdir d; echo 1 | tee d/hidden d/fixed d/free").ok();
        stage_with(
            scratch,
            &["--hide", "d/hidden", "--read", "d/fixed"],
            "mv d e; rm -rf d; echo 2 >d/fixed",
        );
        changes(scratch, "apply").ok();
        assert_eq!(scratch.sh("grep -r . d | sort").stdout, "d/fixed:1\nd/hidden:1\n");
    });
}

#[test]
fn a_write_grant_inside_the_workspace_is_staged_too() {
    let scratch = Scratch::new();
    scratch.mkdir("out");
    stage_with(&scratch, &["--write", "out"], "touch out/new").ok().says("out/new");
    assert!(!scratch.work.join("out/new").exists());
}

#[test]
fn an_apply_that_fails_part_way_can_be_run_again() {
    let scratch = Scratch::new();
    scratch.write("gone", "");
    stage(&scratch, "rm gone; echo 1 >a; head -c 100000 /dev/urandom >b; echo 3 >c");
    scratch
        .sh("trap '' XFSZ; ulimit -f 50; sbx changes apply")
        .exits(2)
        .says("cannot apply b")
        .says("apply it again");
    assert_eq!(scratch.sh("ls -A").stdout, "a\n");
    changes(&scratch, "apply").ok();
    assert_eq!(scratch.sh("ls -A; wc -c <b").stdout, "a\nb\nc\n100000\n");
}

#[test]
fn a_backend_without_overlays_refuses_the_run() {
    let scratch = Scratch::new();
    // The kernel makes no overlay that would show what such a mount covers.
    let script = "mkdir in; mount -t tmpfs none in; sbx run true && sbx run --stage touch ran";
    scratch
        .command("unshare")
        .args(["-Urm", "sh", "-c", script])
        .ran()
        .exits(126)
        .says("no mount inside");
    for options in [["--backend", "landlock"], ["--backend", "direct"]] {
        assert_ne!(stage_with(&scratch, &options, "touch ran").says("stage").code, Some(0));
        assert!(!scratch.work.join("ran").exists());
    }
    assert_eq!(changes(&scratch, "list").ok().stdout, "");
}
