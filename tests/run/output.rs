//! Colour and closed pipes, across the subcommands.

use crate::common::{Finish, Scratch, need};

/// What prints on stdout, and the status that it has when nobody reads that.
const PRINTERS: [(&str, i32); 24] = [
    ("--help", 0),
    ("--version", 0),
    ("run --json -- true", 0),
    ("run --dry-run -- true", 0),
    ("check -- git reset --hard", 1),
    ("check --batch", 1),
    ("sql --dry-run VACUUM", 0),
    ("profile list", 0),
    ("profile show", 0),
    ("profile show --argv", 0),
    ("profile schema", 0),
    ("profile validate bad.toml", 1),
    ("audit tail", 0),
    ("audit tail --json", 0),
    ("audit verify", 0),
    ("changes list", 0),
    ("changes diff", 0),
    ("changes diff --stat", 0),
    ("why .", 0),
    ("why example.org", 0),
    ("rules", 0),
    ("rules git-reset-hard", 0),
    ("doctor", 0),
    ("completions bash", 0),
];

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("bad.toml", "levle = 3\n");
    scratch.sh("sbx run --stage -c 'echo new > file'").ok();
    scratch
}

#[test]
fn a_closed_pipe_is_no_error_and_hides_no_finding() {
    let scratch = project();
    for (line, status) in PRINTERS {
        let input = scratch.write("../batch.jsonl", r#"{"command": "git reset --hard"}"#);
        let sbx = || {
            let mut command = scratch.sbx(line.split(' '));
            command.stdin(std::fs::File::open(&input).unwrap());
            command
        };
        let read = sbx().ran().exits(status);
        assert!(!read.stdout.is_empty() && !read.stdout.contains('\x1b'), "{line}: {read:?}");
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let unread = sbx().stdout(writer).ran();
        assert_eq!(unread.code, Some(status), "{line}: {unread:?}");
        assert!(read.stderr.contains(&unread.stderr), "{line}: {unread:?}");
    }
}

#[test]
fn colour_follows_the_terminal_no_color_and_the_flag() {
    let Some(script) = need("script") else { return };
    let scratch = project();
    let on_terminal = |line: String| {
        let ran = scratch.command(&script).args(["-qc", &line, "/dev/null"]).ran();
        ran.stdout.contains('\x1b')
    };
    for line in ["--help", "check -- ls", "profile validate bad.toml", "changes diff", "doctor"] {
        assert!(on_terminal(format!("sbx {line}")), "{line}");
        assert!(!on_terminal(format!("NO_COLOR=1 sbx {line}")), "{line}");
        assert!(!on_terminal(format!("sbx --color=never {line}")), "{line}");
        scratch.sh(&format!("NO_COLOR=1 sbx --color always {line}")).prints("\x1b");
    }
}

#[test]
fn a_result_that_cannot_be_written_is_a_failure() {
    let scratch = Scratch::new();
    scratch.sh("sbx run --json -- true >/dev/full").exits(125).says("cannot write the result");
    scratch.sh("sbx check --json -- true >/dev/full").exits(2);
}
