//! What `apply` refuses, and that an interruption loses nothing.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::common::{Finish, Scratch, each_user, need, wait_until};
use crate::{changes, repository, stage, stage_with, tree};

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
    let scratch = Scratch::new();
    scratch.write("file", "first");
    let mut command = scratch.sbx([
        "run",
        "--stage",
        "--",
        "sh",
        "-c",
        "echo staged >file; touch other; echo; cat",
    ]);
    let mut run =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    changes(&scratch, "discard").exits(2).says("in use");
    scratch.write("file", "mine");
    assert!(run.wait().unwrap().success());
    changes(&scratch, "apply").exits(2).says("  file");
    changes(&scratch, "apply other").ok();
    assert_eq!(scratch.read("file"), "mine");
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
fn an_apply_that_is_killed_can_be_run_again() {
    const PREPARE: &str = "mkdir -p swap/in fixed; touch file; for n in {1..300}; do echo $n | tee swap/in/$n >fixed/$n; done; chmod 555 fixed";
    const CHANGE: &str = "rm -r swap file; ln -s fixed swap; mkdir file; chmod u+w fixed
        for n in {1..300}; do echo new | tee -a file/$n >>fixed/$n; done; chmod 555 fixed file";
    each_user(|scratch| {
        scratch.sh(&format!("{PREPARE}; cp -a . ../direct; cd ../direct; {CHANGE}")).ok();
        stage(scratch, CHANGE);
        let is_gone = |path: &str| !scratch.work.join(path).exists();
        let milestones: [&dyn Fn() -> bool; 3] =
            [&|| is_gone("swap/in/99"), &|| !is_gone("file/1"), &|| !is_gone("file/99")];
        for is_reached in milestones {
            let mut apply =
                scratch.sbx(["changes", "apply"]).stderr(Stdio::null()).spawn().unwrap();
            // Spinning, since a sleep could let the whole apply pass.
            wait_until("apply gets that far", || (0..20_000).any(|_| is_reached()));
            apply.kill().unwrap();
            apply.wait().unwrap();
        }
        changes(scratch, "apply");
        assert_eq!(tree(scratch, "."), tree(scratch, "../direct"));
    });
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
    let Some(bwrap) = need("bwrap") else { return };
    let scratch = Scratch::new();
    let old = format!(
        "#!/bin/sh\ncase \"$*\" in --help) {0} --help | grep -v overlay; exit;;\n\
         *--overlay*) echo 'bwrap: Unknown option --overlay-src' >&2; exit 1;; esac\nexec {0} \"$@\"",
        bwrap.display()
    );
    let old = scratch.write_script(scratch.root.join("old-bwrap"), &old);
    let old = ["--bwrap", old.to_str().unwrap()];
    scratch.sbx(["run"]).args(old).args(["--", "true"]).ran().ok();
    for options in [old, ["--backend", "landlock"], ["--backend", "direct"]] {
        assert_ne!(stage_with(&scratch, &options, "touch ran").says("stage").code, Some(0));
        assert!(!scratch.work.join("ran").exists());
    }
    assert_eq!(changes(&scratch, "list").ok().stdout, "");
}
