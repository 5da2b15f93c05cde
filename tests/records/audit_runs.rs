//! What `sbx run` leaves in the log.

use std::os::unix::fs::PermissionsExt;

use crate::common::{Finish, Scratch, each_user, need, wait_until};
use crate::log::{Background, json_lines};
use serde_json::{Value, json};

fn runs(scratch: &Scratch) -> Vec<Value> {
    json_lines(&scratch.sbx(["audit", "tail", "--json", "-n", "1000"]).ran().ok().stdout)
}

fn last(scratch: &Scratch, fields: &str) -> Value {
    let run = runs(scratch).pop().unwrap();
    fields.split(' ').map(|field| run[field].clone()).collect()
}

#[test]
fn a_run_is_recorded_for_its_owner_only() {
    each_user(|scratch| {
        scratch.sbx(["run", "--task", "t1", "--", "sh", "-c", "exit 3"]).ran().exits(3);
        let command = "sh -c 'exit 3'";
        assert_eq!(
            last(scratch, "task kind command sha256 cwd profile backend outcome exit_code blocked"),
            json!([
                "t1",
                "shell",
                command,
                crate::log::sha256(command),
                scratch.work,
                "default",
                "bwrap",
                "exited",
                3,
                false
            ])
        );
        let user = scratch.sh("id -un").ok().stdout;
        assert_eq!(last(scratch, "user"), json!([user.trim()]));
        let mode =
            |name| scratch.state().join(name).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(""), mode("audit.jsonl")), (0o700, 0o600));

        scratch.sbx(["run", "-t", "0.1", "--", "sleep", "30"]).ran().exits(124);
        assert_eq!(last(scratch, "outcome"), json!(["timeout"]));
        scratch.sbx(["run", "--dry-run", "--", "true"]).ran().ok();
        assert_eq!(runs(scratch).len(), 2);
    });
}

#[test]
fn a_refusal_and_each_approval_are_recorded() {
    let scratch = Scratch::new();
    scratch.sh("git init -q && git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m a").ok();
    let reset = ["--", "git", "reset", "--hard"];
    scratch.sbx(["run"]).args(reset).ran().exits(126);
    assert_eq!(
        last(&scratch, "outcome blocked tier approved_by"),
        json!(["refused", true, "HIGH", null])
    );
    assert_eq!(last(&scratch, "findings")[0][0]["rule"], "git-reset-hard");
    assert!(last(&scratch, "reason")[0].as_str().unwrap().contains("needs approval"));

    let verdict = scratch.sbx(["check", "--json"]).args(reset).ran().json();
    scratch.sbx(["run", "--approve", verdict["scan_id"].as_str().unwrap()]).args(reset).ran().ok();
    assert_eq!(last(&scratch, "approved_by blocked"), json!(["id", false]));
    scratch.sbx(["run", "--yes"]).args(reset).ran().ok();
    assert_eq!(last(&scratch, "approved_by blocked"), json!(["yes", false]));
}

#[test]
fn no_secret_reaches_the_log() {
    let scratch = Scratch::new();
    scratch.write("deny.toml", "[commands]\ndeny = ['echo']");
    let text = "PGPASSWORD=hunter1 echo postgres://a:hunter2@db 'Authorization: Bearer hunter3'";
    for (profile, status) in [("default", 0), ("deny.toml", 126)] {
        let run = || scratch.sbx(["run", "-p", profile]);
        run().args(["-c", text]).ran().exits(status);
        run().args(["--", "echo", "--password", "a hunter4"]).ran().exits(status);
        run()
            .env("MY_TOKEN", "hunter5-expanded")
            .args(["--", "echo", "hunter5-expanded"])
            .ran()
            .exits(status);
    }
    let stored = scratch.read(scratch.state().join("audit.jsonl"));
    assert!(stored.contains("echo --password ***") && !stored.contains("hunter"), "{stored}");
}

#[test]
fn control_characters_are_escaped_and_a_huge_command_is_cut() {
    let scratch = Scratch::new();
    let nasty = "a\x1b[2J\r\n\u{9b}\u{202e}\x7f";
    scratch.sbx(["run", "--task", nasty, "--", "true", nasty]).ran().ok();
    assert_eq!(last(&scratch, "task"), json!([nasty]));
    for (format, lines) in [("-n1", 2), ("--json", 1)] {
        let shown = scratch.sbx(["audit", "tail", format]).ran().ok().stdout;
        assert!(shown.is_ascii() && shown.matches(char::is_control).count() == lines, "{shown:?}");
    }
    let long = "x".repeat(100_000);
    scratch.sbx(["run", "--", "true", &long]).ran().ok();
    let kept = format!("true {}… (91813 more bytes)", &long[..8187]);
    assert_eq!(
        last(&scratch, "command sha256"),
        json!([kept, crate::log::sha256(&format!("true {long}"))])
    );
}

#[test]
fn a_run_whose_sbx_was_killed_shows_as_unfinished() {
    let scratch = Scratch::new();
    let sbx = Background::spawn(&mut scratch.sbx(["run", "-c", "touch started; sleep 60"]));
    wait_until("the command starts", || scratch.work.join("started").exists());
    drop(sbx);
    assert_eq!(last(&scratch, "outcome exit_code"), json!(["unfinished", null]));
    scratch.sbx(["audit", "verify"]).ran().ok();
}

#[test]
fn follow_shows_a_long_run_as_it_goes_and_when_it_ends() {
    let scratch = Scratch::new();
    let out = std::fs::File::create(scratch.work.join("out")).unwrap();
    let _tail = Background::spawn(scratch.sbx(["audit", "tail", "-f"]).stdout(out));
    let waits = "for i in $(seq 600); do test -e go && exit 7; sleep 0.1; done";
    let _run = Background::spawn(&mut scratch.sbx(["run", "-c", waits]));
    wait_until("it shows as unfinished", || scratch.read("out").contains("unfinished"));
    scratch.write("go", "");
    wait_until("its end shows", || scratch.read("out").contains("  exit 7  "));
}

#[test]
fn sixty_four_runs_at_once_lose_and_mix_nothing() {
    let scratch = Scratch::new();
    crate::log::Writer::new(&scratch.state()).runs(50, "a", 100);
    let script =
        "for n in $(seq 64); do sbx run --task $n -c \"exit $n\" & done; sbx audit prune; wait";
    assert_eq!(scratch.sh(script).ok().prints("removed 50 runs").stderr, "");
    let mut codes = Vec::new();
    for run in runs(&scratch) {
        let code = run["exit_code"].as_u64().unwrap();
        assert_eq!(
            [&run["task"], &run["command"]],
            [&json!(code.to_string()), &json!(format!("exit {code}"))]
        );
        codes.push(code);
    }
    codes.sort_unstable();
    assert_eq!(codes, Vec::from_iter(1..=64));
    scratch.sbx(["audit", "verify"]).ran().ok().prints(&crate::log::intact(&scratch.state(), 129));
}

#[test]
fn a_log_that_cannot_be_written_warns_unless_it_is_required() {
    let scratch = Scratch::new();
    scratch.write("required.toml", "[audit]\nrequired = true");
    scratch.sh("sbx run -p required.toml -- touch granted").ok();
    scratch.sh("ulimit -f 1; sbx run -- echo ran").ok().prints("ran").says("ulimit -f");

    scratch.sh("cd ~/.local/state/sbx && mv audit.jsonl old && mkdir audit.jsonl").ok();
    scratch
        .sh("sbx run -- echo ran")
        .ok()
        .prints("ran")
        .says("warning: cannot write the audit log");
    scratch.sh("sbx run -p required.toml -- touch refused").exits(126).says("requires a record");
    scratch.sh("sbx run -p strict -- true").exits(126).says("requires a record");
    assert!(scratch.work.join("granted").exists() && !scratch.work.join("refused").exists());
}

#[test]
fn a_full_disk_stops_no_run_and_hides_no_record() {
    let Some(bwrap) = need("bwrap") else { return };
    let scratch = Scratch::new();
    let disk = scratch.mkdir(scratch.root.join("disk"));
    let script = r#"set -e
        run() { sbx run --level 1 --task "$1" -- true "$2"; }
        run before
        head -c 1M /dev/zero > "$XDG_STATE_HOME/filler" || true
        run full "$(printf %6000s)"
        rm "$XDG_STATE_HOME/filler"
        run after
        sbx audit verify
        sbx audit tail"#;
    let mut command = scratch.command(bwrap);
    command.args(["--dev-bind", "/", "/", "--size", "65536", "--tmpfs"]).arg(&disk);
    let ran = command.env("XDG_STATE_HOME", &disk).args(["bash", "-c", script]).ran().ok();
    ran.says("audit.jsonl: No space left").prints("1 line torn").prints("before").prints("after");
}
