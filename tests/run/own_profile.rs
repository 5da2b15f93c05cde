//! A command can write the workspace's own profile, and gains nothing by it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::common::{Finish, Ran, Scratch, each_user, wait_until};

const HELD: &str = "stays in force";
const HIDES: &str = "filesystem.hide = 'key'\n";
const MODES: [&str; 3] = ["--backend bwrap", "--backend landlock", "--join box"];

fn run(scratch: &Scratch, flags: &str, script: &str) -> Ran {
    let mut command = scratch.sbx(["run", "--level", "2"]);
    command.args(flags.split_whitespace()).args(["-c", script]).ran()
}

/// Landlock cannot hide a file in the workspace, so the restriction is a denied program.
fn project(scratch: &Scratch) {
    scratch.sh("rm -rf sbx.* conf").ok();
    scratch.write("sbx.toml", "extends = 'conf/base.toml'\n");
    scratch.write("conf/base.toml", "commands.deny = ['tac']\n");
}

#[track_caller]
fn is_denied(scratch: &Scratch, flags: &str) -> bool {
    let ran = run(scratch, flags, "tac </dev/null");
    assert!([Some(0), Some(126)].contains(&ran.code), "{ran:?}");
    ran.code == Some(126)
}

/// Returns once `script` has run. The command then waits for its stdin to close.
fn start(scratch: &Scratch, script: &str) -> Child {
    let mut command = scratch.sbx(["run", "-t", "120", "-c", &format!("{script}; echo; cat")]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

fn records(scratch: &Scratch) -> usize {
    scratch.state().join("recorded").read_dir().map_or(0, Iterator::count)
}

#[test]
fn a_merge_that_changes_the_profile_goes_through() {
    each_user(|scratch| {
        let history = "git init -qb main; git config user.name a; git config user.email a@a.invalid
            echo 'version = 1' >sbx.toml; git add .; git commit -qm a; git switch -qc other
            echo \"commands.deny = ['tac']\" >>sbx.toml; git commit -qam b; git switch -q main";
        scratch.sh(history).ok();
        for mode in MODES {
            assert!(!is_denied(scratch, mode));
            let ran = run(scratch, mode, "git merge -q other && git status -s").ok();
            assert_eq!(ran.stdout + &ran.stderr, "", "{mode}");
            assert!(is_denied(scratch, mode));
            scratch.sh("git reset -q --hard main~").ok();
        }
        run(scratch, "--stage", "git merge -q other").ok();
        scratch.sh("sbx changes apply && git diff --quiet other").ok();
        assert_eq!(records(scratch), 0);
    });
}

#[test]
fn no_edit_of_a_commands_loosens_a_later_run_until_it_is_trusted() {
    each_user(|scratch| {
        for mode in MODES {
            for edit in [
                "echo 'version = 1' >sbx.toml",
                "echo 'version = 1' >conf/base.toml",
                "rm sbx.toml",
                "rm sbx.toml; echo '{}' >sbx.json",
            ] {
                project(scratch);
                run(scratch, mode, edit).ok().says(HELD);
                run(scratch, mode, "tac </dev/null").exits(126).says(HELD);
                assert_eq!(run(scratch, mode, "true").ok().stderr.matches(HELD).count(), 1);
                scratch.sh("sbx profile trust").ok().prints("in force");
                assert_eq!(run(scratch, mode, "tac </dev/null").ok().stderr, "", "{mode}: {edit}");
            }
        }
    });
}

#[test]
fn the_record_holds_for_a_run_that_names_the_file_from_anywhere() {
    let scratch = Scratch::new();
    scratch.sh("mkdir ../elsewhere; ln -s work ../alias; ln -s work/sbx.toml ../own.toml").ok();
    scratch.write("../team.toml", "extends = 'work/conf/base.toml'");
    scratch.write("open/base.toml", "version = 1");
    for edit in [
        "echo 'level = 1' >conf/base.toml",
        "echo 'not TOML' >conf/base.toml",
        "rm -r sbx.toml conf",
        "ln -sf open/base.toml sbx.toml; ln -sf ../open/base.toml conf/base.toml",
        "rm -r conf; ln -s open conf",
        "rm sbx.toml conf/base.toml; mkfifo sbx.toml; mkdir conf/base.toml",
        "echo '{}' >sbx.json; echo 'version = 1' >conf/base.toml",
        // The whole is as narrow as before, but not the file that it extends.
        "cat conf/base.toml >>sbx.toml; echo 'version = 1' >conf/base.toml",
    ] {
        project(&scratch);
        run(&scratch, "-p default", edit).ok().says(HELD);
        for flags in [
            "",
            "-p ./sbx.toml",
            "-p conf/base.toml",
            "-p ../team.toml",
            "-C ../elsewhere -p ../alias/conf/../sbx.toml",
            "-C ../elsewhere -p ../own.toml",
        ] {
            assert!(is_denied(&scratch, flags), "{edit}, then {flags}");
        }
    }
}

#[test]
fn an_edit_with_no_run_live_simply_holds() {
    each_user(|scratch| {
        for mode in MODES {
            for _ in 0..3 {
                project(scratch);
                run(scratch, mode, "true").ok();
                scratch.write("sbx.toml", "version = 1");
                assert_eq!(run(scratch, mode, "tac </dev/null").ok().stderr, "", "{mode}");
            }
        }
        project(scratch);
        run(scratch, "--read /no/such/path", "true").exits(125);
        assert_eq!(records(scratch), 0);
    });
}

#[test]
fn a_workspace_with_no_profile_has_no_record() {
    let scratch = Scratch::new();
    run(&scratch, "", "true").ok();
    assert!(!scratch.state().join("recorded").exists());
}

#[test]
fn the_record_outlasts_a_kill_and_holds_while_the_run_is_live() {
    each_user(|scratch| {
        project(scratch);
        let mut child = start(scratch, "rm sbx.toml");
        assert!(is_denied(scratch, ""));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(is_denied(scratch, "") && is_denied(scratch, ""));
        scratch.write("sbx.toml", "extends = 'conf/base.toml'\n");
        assert_eq!(run(scratch, "", "true").ok().stderr, "");
        assert_eq!(records(scratch), 0);
    });
}

#[test]
fn a_short_run_or_trust_beside_a_live_one_does_not_end_the_record() {
    let scratch = Scratch::new();
    project(&scratch);
    let wait = "for _ in $(seq 6000); do test -e go && break; sleep 0.01; done";
    let child = start(&scratch, &format!("{{ {wait}; rm sbx.toml; }} >/dev/null & true"));
    run(&scratch, "", "true").ok();
    scratch.write("sbx.toml", "commands.deny = ['rev']");
    scratch.sh("sbx profile trust").ok();
    assert!(!is_denied(&scratch, ""));
    scratch.write("go", "");
    wait_until("the profile is gone", || !scratch.work.join("sbx.toml").exists());
    Ran::from(child.wait_with_output().unwrap()).ok().says(HELD);
    run(&scratch, "", "rev </dev/null").exits(126);
}

#[test]
fn a_process_left_in_a_named_sandbox_keeps_the_record() {
    let scratch = Scratch::new();
    project(&scratch);
    let wait = "for _ in $(seq 6000); do test -e go && break; sleep 0.01; done";
    run(&scratch, "--join box", &format!("{{ {wait}; rm sbx.toml; }} &")).ok();
    run(&scratch, "--join box", "true").ok();
    scratch.write("go", "");
    wait_until("the profile is gone", || !scratch.work.join("sbx.toml").exists());
    assert!(is_denied(&scratch, "") && is_denied(&scratch, "--join box"));
    scratch.sh("sbx stop box").ok();
    assert!(is_denied(&scratch, ""));
}

#[test]
fn a_stage_is_judged_when_it_is_applied() {
    let scratch = Scratch::new();
    project(&scratch);
    run(&scratch, "--stage", "rm sbx.toml").ok();
    scratch.sh("sbx changes apply").ok().says(HELD);
    assert!(is_denied(&scratch, ""));
    scratch.sh("sbx changes undo").ok();
    assert_eq!(run(&scratch, "", "true").ok().stderr, "");
}

#[test]
fn dropping_what_covers_a_path_is_not_narrower() {
    let scratch = Scratch::new();
    scratch.write("key", "secret");
    scratch.write("docs/a", "");
    for (profile, attempt) in [
        (HIDES, "cat key"),
        ("filesystem.read = 'docs'", "touch docs/a"),
        ("filesystem.tmpfs = 'docs'", "cat docs/a"),
    ] {
        scratch.write("sbx.toml", profile);
        scratch.sh("sbx profile trust").ok();
        run(&scratch, "", "echo 'version = 1' >sbx.toml").ok().says(HELD);
        run(&scratch, "", attempt).exits(1);
        scratch.sh("sbx profile trust").ok();
        run(&scratch, "", attempt).ok();
    }
}

#[test]
fn a_trusted_profile_may_be_narrowed_but_not_brought_back() {
    let scratch = Scratch::new();
    scratch.write("key", "secret");
    let grants = "env.set.A = 'b'\n";
    scratch.write("sbx.toml", grants);
    scratch.sh("sbx profile trust").ok();
    assert_eq!(run(&scratch, "", &format!("echo \"{HIDES}\" >>sbx.toml")).ok().stderr, "");
    run(&scratch, "", "echo $A; cat key").exits(1).prints("b");
    run(&scratch, "", &format!("echo \"{grants}\" >sbx.toml")).ok().says(HELD);
    run(&scratch, "", "cat key").exits(1);

    scratch.sh("sbx profile trust && mv sbx.toml old").ok();
    run(&scratch, "", "mv old sbx.toml").ok().says(HELD);
    assert_eq!(run(&scratch, "", "echo $A").ok().stdout, "\n");
}

#[test]
fn a_profile_that_is_named_or_cannot_be_recorded_is_read_only() {
    let scratch = Scratch::ordinary();
    project(&scratch);
    for file in ["sbx.toml", "conf/base.toml"] {
        run(&scratch, "", &format!("echo >>{file}")).ok();
        run(&scratch, "-p ./sbx.toml", &format!("echo >>{file}")).exits(1);
        run(&scratch, "--join box", &format!("echo >>{file}")).ok();
        run(&scratch, "--join box -p ./sbx.toml", &format!("echo >>{file}")).exits(1);
        scratch.sh("sbx stop box").ok();
        scratch.sh("chmod 500 ~/.local/state/sbx/recorded").ok();
        run(&scratch, "", &format!("echo >>{file}")).exits(1);
        scratch.sh("chmod 700 ~/.local/state/sbx/recorded").ok();
    }
}

#[test]
fn a_record_that_cannot_be_read_refuses_the_run() {
    let scratch = Scratch::ordinary();
    project(&scratch);
    run(&scratch, "", "rm sbx.toml").ok();
    scratch.sh("chmod 0 ~/.local/state/sbx/recorded").ok();
    run(&scratch, "", "true").exits(125).says("cannot read");
    scratch.sh("cd ~/.local/state/sbx; chmod 700 recorded; truncate -s 5 recorded/*/*").ok();
    run(&scratch, "", "true").exits(125).says("sbx profile trust");
    scratch.sh("sbx profile trust").ok();
    run(&scratch, "", "true").ok();
}
