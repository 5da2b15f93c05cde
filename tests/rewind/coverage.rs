//! What a checkpoint holds, what it leaves out, and that a command has no way to it.

use crate::common::{Finish, Scratch, each_user, wait_until};
use crate::{checkpoints, command, finish, is_stored, repository, run, sbx, sh, start, take_back};

#[test]
fn ignored_folders_and_large_ignored_files_are_left_out_and_never_deleted() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(
        scratch,
        "mkdir -p build/kept src/build cache; echo tracked >build/kept/a; git add -f build/kept/a
         echo UNTRACKED | tee build/b src/build/c cache/d; echo small >a.log; truncate -s 2M big.log kept.log
         git add -f kept.log; mkdir -p ~/.config/git; echo cache >~/.config/git/ignore",
    );
    run(
        scratch,
        "rm .gitignore a.log kept.log build/kept/a; touch build/new src/build/new; echo >>big.log",
    );
    assert!(is_stored(scratch, "tracked") && !is_stored(scratch, "no such text"));
    let left_out = "big.log, build/, build/kept/, cache/, src/build/ (ignored by git)";
    take_back(scratch, ". .git").says(left_out);
    assert_eq!(
        sh(
            scratch,
            "cat a.log build/kept/a build/b; stat -c %s kept.log big.log; ls build/new src/build/new"
        ),
        "small\ntracked\nUNTRACKED\n2097152\n2097153\nbuild/new\nsrc/build/new\n"
    );
}

#[test]
fn a_tracked_file_that_is_deleted_from_an_ignored_folder_comes_back() {
    for deletion in ["rm build/a build/in/b", "rm -r build/a build/in", "git rm -qrf build"] {
        let scratch = &Scratch::new();
        repository(scratch);
        sh(
            scratch,
            "mkdir -p build/in; echo a >build/a; echo b >build/in/b; git add -f build; echo c >build/c",
        );
        run(scratch, deletion);
        take_back(scratch, "");
        assert_eq!(sh(scratch, "cat build/a build/in/b build/c"), "a\nb\nc\n", "{deletion}");
    }
}

#[test]
fn with_an_index_that_cannot_be_read_an_ignored_file_may_be_tracked_and_is_kept() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(scratch, "mkdir build; echo tracked >build/a; git add -f build/a; echo junk >.git/index");
    run(scratch, "rm build/a");
    take_back(scratch, "");
    assert_eq!(scratch.read("build/a"), "tracked\n");
}

#[test]
fn a_folder_stays_covered_when_the_command_has_git_ignore_it() {
    let scratch = &Scratch::new();
    repository(scratch);
    scratch.write("notes/a", "mine");
    run(scratch, "echo '*' >.gitignore; echo lost >notes/a");
    take_back(scratch, "");
    assert_eq!(scratch.read("notes/a"), "mine");
}

#[test]
fn hidden_files_are_never_recorded_and_never_deleted() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(
        scratch,
        "echo FIRST-SECRET >.env; mkdir keys; echo SECOND-SECRET >keys/a; echo SHOWN >shown",
    );
    let options = ["-p", "claude", "--checkpoint=1s", "--hide", "keys"];
    let child = start(command(scratch, &options, "rm shown; echo; cat"));
    sh(scratch, "echo THIRD-SECRET >src/.env.local; echo MARK >mark");
    wait_until("the mark is recorded", || is_stored(scratch, "MARK"));
    sh(scratch, "echo FOURTH-SECRET >.env.test");
    take_back(scratch, "").says(".env, keys/ (hidden)");
    finish(child).ok();
    assert!(is_stored(scratch, "SHOWN") && !is_stored(scratch, "-SECRET"));
    assert_eq!(sh(scratch, "cat .env keys/a src/.env.local .env.test shown | wc -l"), "5\n");
}

#[test]
fn making_one_follows_no_link_and_runs_nothing() {
    let scratch = &Scratch::new();
    repository(scratch);
    scratch.write(scratch.root.join("outside/file"), "OUTSIDE");
    let spy = scratch.write_script(scratch.bin.join("spy"), "#!/bin/sh\ntouch \"$HOME/ran\"\n");
    sh(scratch, &format!(
        "ln -s ../outside folder; ln -s ../outside/file link; ln -s ../../outside .git/more; mkfifo pipe src/.gitignore
         git config core.fsmonitor {0}; git config filter.x.clean {0}; echo '* filter=x' >.gitattributes", spy.display()));
    run(scratch, "rm -r src folder; ln -s ../outside src");
    take_back(scratch, "");
    assert!(is_stored(scratch, "../outside/file") && !is_stored(scratch, "OUTSIDE"));
    assert_eq!(
        sh(scratch, "ls ../outside; cat src/code; readlink folder"),
        "file\ncode\n../outside\n"
    );
    assert!(!scratch.home.join("ran").exists());
    scratch.sh("git status");
    assert!(scratch.home.join("ran").exists(), "git itself runs it");
}

#[test]
fn a_command_cannot_read_or_change_the_store() {
    each_user(|scratch| {
        scratch.write("file", "mine");
        let store = scratch.state().join("checkpoints");
        let home = scratch.home.to_str().unwrap();
        let look = format!("cat {}/*/records/*", store.display());
        for options in [&["--write", home][..], &["--backend", "landlock"]] {
            let ran =
                command(scratch, options, &format!("{look} || touch {}/x", store.display())).ran();
            assert_eq!((ran.code, &*ran.stdout), (Some(1), ""), "{ran:?}");
        }
        scratch.sh(&look).ok().prints("\"version\":1");
    });
}

#[test]
fn without_git_the_folder_is_covered_up_to_a_size_and_the_rest_is_said_first() {
    let scratch = &Scratch::new();
    sh(scratch, "echo build >.gitignore; mkdir build; echo out >build/out; truncate -s 2G huge");
    let ran = run(scratch, "echo started >&2; rm -r build");
    assert_eq!(
        ran.stderr,
        "sbx: the checkpoint leaves out huge (past the 1 GiB that are covered without git)\nstarted\n"
    );
    take_back(scratch, "").says("not covered: huge");
    assert_eq!(sh(scratch, "cat build/out; ls huge"), "out\nhuge\n");
}

#[test]
fn what_cannot_be_read_is_said_and_stays() {
    let scratch = &Scratch::ordinary();
    sh(scratch, "mkdir shut open; echo a | tee shut/a open/a locked; chmod 0 shut locked");
    sh(scratch, "git init -q");
    run(scratch, "chmod 700 shut; chmod 600 locked; echo b >open/a; chmod 0 open")
        .says("leaves out locked, shut/ (unreadable");
    take_back(scratch, "");
    take_back(scratch, "open");
    assert_eq!(sh(scratch, "chmod 700 shut; cat shut/a locked open/a"), "a\na\na\n");
}

#[test]
fn one_that_cannot_be_made_is_said_before_the_command_starts() {
    let scratch = &Scratch::new();
    scratch.write(scratch.state().join("checkpoints"), "in the way");
    let ran = run(scratch, "echo started >&2");
    assert!(ran.stderr.starts_with("sbx: cannot make a checkpoint, so"), "{ran:?}");
    assert!(ran.stderr.ends_with("\nstarted\n"), "{ran:?}");
}

#[test]
fn a_run_inside_a_run_leaves_them_to_the_outer_one() {
    let scratch = &Scratch::new();
    scratch.write("file", "mine");
    scratch.write("Makefile", "all:\n\t@sbx run --checkpoint -- rm file\n");
    let bin = scratch.bin.to_str().unwrap();
    let ran = scratch.sbx(["run", "--checkpoint", "--read", bin, "--", "make"]).ran().ok();
    assert_eq!((&*ran.stderr, checkpoints(scratch).len()), ("", 2));
    take_back(scratch, "");
    sbx(scratch, &format!("run --read {bin} -- make"))
        .ok()
        .says("add --checkpoint to the outer run");
}

#[test]
fn what_is_not_covered_and_was_only_moved_is_kept() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(
        scratch,
        "mkdir -p web/data build; echo /web/data/ >>.gitignore; echo db >web/data/db; echo i >web/i
         echo out >build/out; truncate -s 2M big.log other.log gone.log; sleep .1",
    );
    run(
        scratch,
        "mv web front; mv big.log big; echo >>big; mv other.log file; mv build/out out; rm gone.log; echo >new",
    );
    let said = take_back(scratch, "").says("no checkpoint holds them: big, file, front/data");
    assert_eq!(
        sh(scratch, "cat front/data/db web/i; ls front; stat -c %s big file"),
        "db\ni\ndata\n2097153\n2097152\n"
    );
    if scratch.work.metadata().unwrap().created().is_ok() {
        said.says("front/data, out\n");
        sh(scratch, "test -e out; test ! -e new");
    }
}

#[test]
fn a_recorded_file_comes_back_though_the_rules_of_some_run_hide_it() {
    let scratch = &Scratch::new();
    repository(scratch);
    scratch.write(".env", "KEY=good");
    command(scratch, &["-p", "claude"], "true").ran().ok();
    for options in [&[][..], &["-p", "claude", "--write", ".env"]] {
        command(scratch, options, "echo KEY=bad >.env").ran().ok();
        take_back(scratch, "");
        assert_eq!(scratch.read(".env"), "KEY=good");
    }
    scratch.write(".env", "KEY=later");
    sbx(scratch, "rewind").ok().says("(changed after the run ended): .env");
}

#[test]
fn no_hint_offers_a_flag_for_the_store_or_follows_a_link_that_rm_never_saw() {
    let scratch = &Scratch::new();
    repository(scratch);
    run(scratch, "true");
    let store = scratch.state().join("checkpoints");
    sbx(scratch, &format!("run -- touch {}/x", store.display())).exits(1).says("no flag allows it");
    let script = format!("rm -r src; ln -s {} src", scratch.home.display());
    assert_eq!(scratch.sbx(["run", "-c", &script]).ran().ok().stderr, "");
}
