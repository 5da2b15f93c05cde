//! On a terminal, a folder that git ignores takes one line, and hides nothing of the project's.

use crate::common::Scratch;
use crate::{changes, repository, stage};

const INSTALL: &str =
    "mkdir -p deps/a; for n in $(seq 30); do echo fetched > deps/a/$n; done; echo two > file";

fn project() -> Scratch {
    let scratch = Scratch::new();
    repository(&scratch);
    scratch.sh("echo deps/ > .gitignore; git add .; git commit -qm ignore").ok();
    scratch
}

fn on_a_terminal(scratch: &Scratch, arguments: &str) -> String {
    let ran = scratch.sh(&format!("NO_COLOR=1 script -qec 'sbx changes {arguments}' /dev/null"));
    ran.ok().stdout.replace('\r', "")
}

#[test]
fn an_ignored_folder_takes_one_line_after_the_projects_own_files() {
    let scratch = project();
    scratch.sh("mkdir -p deps/a; echo old | tee deps/a/1 deps/gone").ok();
    stage(&scratch, &format!("{INSTALL}; rm deps/gone"))
        .says("modified file\nsbx:   modified deps/ (31 changes inside)\n");
    changes(&scratch, "list").ok().prints("modified file\n  modified deps/ (31 changes inside)\n");
    let line = "deps/, which git ignores: 29 files added, 1 file modified, 1 file deleted\n";
    let stat = on_a_terminal(&scratch, "diff --stat");
    assert!(stat.contains(&format!(" file | +1 -1\n 1 file changed, +1 -1\n {line}")), "{stat}");
    let diff = on_a_terminal(&scratch, "diff");
    assert!(diff.contains(&format!("+two\n# {line}")) && !diff.contains("fetched"), "{diff}");

    for named in ["deps", "deps/a"] {
        assert_eq!(
            on_a_terminal(&scratch, &format!("diff {named}")).matches("+fetched").count(),
            30
        );
    }
    assert!(on_a_terminal(&scratch, "diff .").contains(line));
    changes(&scratch, "diff --stat").ok().prints("32 files changed");
    scratch.sh("CLICOLOR_FORCE=1 sbx changes diff | grep -c fetched").ok().prints("30");
    scratch.sh("sbx changes diff | git apply && cat deps/a/30").ok().prints("fetched");
}

#[test]
fn a_command_cannot_fold_a_change_away() {
    for (given, script) in [
        ("", "echo src >> .gitignore; mkdir src; echo planted > src/x"),
        ("", "mkdir src; echo '*' > src/.gitignore; mkdir src/in; echo planted > src/in/x"),
        ("", "echo src >> .git/info/exclude; mkdir src; echo planted > src/x"),
        ("", "echo > .gitignore; echo planted > deps/x"),
        ("", "echo planted > deps/x; git add -f deps/x"),
        ("", "echo planted > deps/x; git add -f deps/x; git update-index --split-index"),
        ("git add -f deps/own", "echo planted > deps/own"),
        ("git add -f deps/own", "echo planted > deps/own; git rm -qf --cached deps/own"),
        ("git add -f deps/own; git update-index --split-index", "echo planted > deps/own"),
        ("git add -f deps/own; echo damaged > .git/index", "echo planted > deps/own"),
        ("git init -q lib; mkdir lib/deps", "echo planted > lib/deps/x"),
        ("", "echo planted > deps/x; chmod u+s deps/x"),
        ("", "echo planted > deps/.envrc"),
        ("echo deps > .gitignore", "rm -r deps; ln -s planted deps"),
    ] {
        let scratch = project();
        scratch.sh(&format!("mkdir deps; echo own > deps/own\n{given}")).ok();
        stage(&scratch, script);
        let diff = on_a_terminal(&scratch, "diff");
        assert!(diff.contains("+planted"), "{given}; {script}: {diff}");
    }
}
