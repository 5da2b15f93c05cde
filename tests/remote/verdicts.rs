//! The scan, the allowlist and approval with `--target`. What could run is a scratch `git reset`.

use std::io::Write;
use std::process::Stdio;

use crate::common::{Finish, Ran};
use crate::sshd::{Remote, last_record};

const SCRIPT: [&str; 2] = ["sh", "tidy.sh"];

/// Here `tidy.sh` is innocent. There it throws an edit away.
fn with_script() -> Option<Remote> {
    crate::common::need("git")?;
    let remote = Remote::start()?;
    remote.near.write("tidy.sh", "echo nothing\n");
    remote.far.write("tidy.sh", "git reset --hard\n");
    let commit = "git -c user.name=t -c user.email=t@example.org commit -qm first";
    remote.far.sh(&format!("git init -q; echo old >file; git add file; {commit}")).ok();
    remote.far.write("file", "edited\n");
    Some(remote)
}

fn run(remote: &Remote, options: &[&str]) -> Ran {
    remote.run(&[options, &SCRIPT].concat())
}

fn scan_id(ran: Ran) -> String {
    ran.exits(1).json()["scan_id"].as_str().unwrap().into()
}

#[test]
fn the_targets_script_asks_and_its_id_approves() {
    let Some(remote) = with_script() else { return };
    let id = scan_id(run(&remote, &["--dry-run", "--json"]));
    let check = remote.near.sbx(["check", "--target", "box", "--"]).args(SCRIPT).ran();
    check.exits(1).prints("git reset --hard").prints(&id);
    assert!(last_record(&remote.near).is_null() && last_record(&remote.far).is_null());
    run(&remote, &[]).exits(126).says("tidy.sh").says(&format!("--approve {id}"));
    for side in [&remote.near, &remote.far] {
        let record = last_record(side);
        assert!(record["blocked"] == true && record["tier"] == "HIGH", "{record}");
    }
    assert_eq!(remote.far.read("file"), "edited\n");
    run(&remote, &["--approve", &id]).ok();
    assert_eq!(remote.far.read("file"), "old\n");
    for side in [&remote.near, &remote.far] {
        assert_eq!(last_record(side)["approved_by"], "id");
    }
}

#[test]
fn an_id_approves_no_other_script_and_no_other_machine() {
    let Some(remote) = with_script() else { return };
    let id = scan_id(run(&remote, &["--dry-run", "--json"]));
    remote.far.write("tidy.sh", "git reset --hard HEAD\n");
    run(&remote, &["--approve", &id]).exits(126);
    // The same text, folder and profile, judged with no target.
    let id = scan_id(remote.far.sbx(["run", "--dry-run", "--json"]).args(SCRIPT).ran());
    run(&remote, &["--approve", &id]).exits(126);
    assert_eq!(remote.far.read("file"), "edited\n");
    run(&remote, &["--yes"]).ok();
    assert_eq!(remote.far.read("file"), "old\n");
}

#[test]
fn the_question_comes_to_this_terminal() {
    let Some(remote) = with_script() else { return };
    let Some(script) = crate::common::need("script") else { return };
    for (answer, status, content) in [("n\n", 126, "edited\n"), ("y\n", 0, "old\n")] {
        let mut command = remote.near.command(&script);
        command.args(["-qec", "sbx run --target box sh tidy.sh", "/dev/null"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        keyboard.write_all(answer.as_bytes()).unwrap();
        Ran::from(child.wait_with_output().unwrap()).exits(status).prints("[y/N]");
        assert_eq!(remote.far.read("file"), content);
    }
    assert_eq!(last_record(&remote.far)["approved_by"], "prompt");
}

#[test]
fn a_script_of_this_machine_does_not_count() {
    let Some(remote) = Remote::start() else { return };
    remote.near.write("tidy.sh", "git reset --hard\n");
    remote.far.write("tidy.sh", "echo nothing\n");
    remote.near.sbx(["run", "--dry-run"]).args(SCRIPT).ran().exits(1);
    run(&remote, &[]).ok().prints("nothing");
}

#[test]
fn the_allowlist_holds_and_a_block_needs_no_connection() {
    let Some(remote) = Remote::start() else { return };
    let verdict = remote.run(&["--dry-run", "--json", "-c", "rm -rf /"]).exits(1).json();
    assert!(verdict["decision"] == "block" && remote.logins() == 0, "{verdict}");
    let profile = remote.near.write("../p.toml", "[commands]\nallow = [\"echo\"]\n");
    let profile = profile.to_str().unwrap();
    remote.run(&["-p", profile, "echo"]).ok();
    remote.run(&["-p", profile, "touch", "made"]).exits(126);
    assert!(!remote.far.work.join("made").exists());
}
