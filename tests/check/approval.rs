//! `sbx run` obeys the verdict. Each doubtful program is a stand-in that only leaves a mark.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::common::{Finish, Ran, Scratch, need};

/// The sanitizer goes by a program's name, so these are HIGH and CRITICAL.
const ASKS: &str = "./dropdb";
const BLOCKS: &str = "./Clear-Disk";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    for name in [ASKS, BLOCKS] {
        scratch.write_script(name, "#!/bin/sh\ncat > mark\necho x > ../outside\nexit 0\n");
    }
    scratch
}

fn run(scratch: &Scratch, args: &[&str]) -> Ran {
    scratch.sbx(["run"].iter().chain(args)).ran()
}

/// Whether a stand-in has run since the last call.
fn has_run(scratch: &Scratch) -> bool {
    std::fs::remove_file(scratch.work.join("mark")).is_ok()
}

#[test]
fn without_a_terminal_it_refuses_and_names_the_id_that_passes() {
    let scratch = scratch();
    let refused = run(&scratch, &[ASKS]).exits(126).says("database-drop");
    assert!(!has_run(&scratch));
    assert!(refused.stderr.lines().all(|line| line.starts_with("sbx:")), "{refused:?}");
    let id = &refused.stderr.split_once("--approve ").unwrap().1[..16];
    scratch.sbx(["check", "--", ASKS]).ran().exits(1).prints(id);

    run(&scratch, &["--approve", id, ASKS, "more"]).exits(126).says("another command");
    run(&scratch, &["--approve", id, "--net", ASKS]).exits(126);
    assert!(!has_run(&scratch));
    run(&scratch, &["--approve", id, ASKS]).ok();
    assert!(has_run(&scratch));
    assert!(!scratch.root.join("outside").exists(), "approval must not loosen the sandbox");

    scratch.write_script(ASKS, "#!/bin/sh\ntouch mark\n");
    run(&scratch, &["--approve", id, ASKS]).exits(126);
    assert!(!has_run(&scratch));
}

#[test]
fn yes_approves_an_ask_and_nothing_approves_a_block() {
    let scratch = scratch();
    run(&scratch, &["--yes", ASKS]).ok();
    assert!(has_run(&scratch));
    scratch.sbx(["run", ASKS]).env("SBX_AUTO_APPROVE", "1").ran().ok();
    assert!(has_run(&scratch));

    let verdict = run(&scratch, &["--dry-run", "--json", BLOCKS]).exits(1).json();
    let id = verdict["scan_id"].as_str().unwrap();
    run(&scratch, &["--yes", "--approve", id, BLOCKS]).exits(126).says("no approval lifts a block");
    assert!(!has_run(&scratch));
}

#[test]
fn a_dry_run_prints_what_check_prints_and_runs_nothing() {
    let scratch = scratch();
    let dry = run(&scratch, &["--dry-run", "--yes", ASKS]).exits(1);
    assert_eq!(dry.stdout, scratch.sbx(["check", "--", ASKS]).ran().stdout);
    run(&scratch, &["--dry-run", "touch", "mark"]).ok();
    assert!(!has_run(&scratch));
}

#[test]
fn level_2_does_not_scan_and_level_1_has_no_sandbox_and_says_so() {
    let scratch = scratch();
    run(&scratch, &["--level", "2", BLOCKS]).ok();
    assert!(has_run(&scratch) && !scratch.root.join("outside").exists());
    run(&scratch, &["--level", "1", BLOCKS]).ok().says("no sandbox");
    assert!(has_run(&scratch) && scratch.root.join("outside").exists());
}

#[test]
fn a_contained_finding_runs_unasked() {
    let scratch = scratch();
    scratch.write("setup.sh", "if false; then sudo true; fi\ntouch mark\n");
    run(&scratch, &["sh", "setup.sh"]).ok();
    assert!(has_run(&scratch));
}

#[test]
fn a_terminal_is_asked_and_stdin_stays_the_commands() {
    let Some(script) = need("script") else { return };
    for (answer, status) in [("y\n", 0), ("n\n", 126), ("\n", 126)] {
        let scratch = scratch();
        let mut terminal = scratch.command(&script);
        terminal.args([
            "-qec",
            &format!("echo y | timeout --foreground 60 sbx run {ASKS}"),
            "/dev/null",
        ]);
        let mut child = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut keys, mut screen) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (mut shown, mut byte) = (Vec::new(), [0]);
        while !shown.ends_with(b"[y/N] ") {
            screen.read_exact(&mut byte).expect("there was no question");
            shown.extend(byte);
        }
        let shown = String::from_utf8(shown).unwrap();
        assert!(shown.contains("database-drop") && shown.contains("^^^^^^^^"), "{shown}");
        keys.write_all(answer.as_bytes()).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(status), "{answer:?}");
        let input = std::fs::read_to_string(scratch.work.join("mark")).ok();
        assert_eq!(input.as_deref(), (status == 0).then_some("y\n"));
    }
}

#[test]
fn a_refusal_masks_a_secret_and_not_the_rules_own_words() {
    let scratch = Scratch::new();
    let key = scratch.write(scratch.home.join(".ssh/id_ed25519"), "a stand-in");
    let text = format!("API_TOKEN=a-made-up-value cat {}", key.display());
    let ran = scratch.sbx(["run", "-c", &text]).ran().exits(126);
    assert!(!ran.stderr.contains("a-made-up-value"), "{ran:?}");
    ran.says(&format!("`: reads credentials: {}", key.display()));
}
