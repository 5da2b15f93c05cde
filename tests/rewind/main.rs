//! Checkpoints and `sbx rewind`. Every repository that is harmed here is a scratch one.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod approved;
mod coverage;
mod files;
mod git;
mod side_by_side;
mod store;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use common::{Finish, Ran, Scratch};

fn command(scratch: &Scratch, options: &[&str], script: &str) -> Command {
    let mut command = scratch.sbx(["run", "--level", "2", "--timeout", "120"]);
    if !options.iter().any(|option| option.starts_with("--checkpoint") || *option == "-p") {
        command.arg("--checkpoint");
    }
    command.args(options).args(["-c", script]);
    command
}

#[track_caller]
fn run(scratch: &Scratch, script: &str) -> Ran {
    command(scratch, &[], script).ran().ok()
}

/// Starts `command`, which prints a line when it is ready and ends when its stdin is closed.
fn start(mut command: Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(!line.is_empty(), "{:?}", Ran::from(child.wait_with_output().unwrap()));
    child
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// `sbx` with the `arguments`, which hold no spaces of their own.
fn sbx(scratch: &Scratch, arguments: &str) -> Ran {
    scratch.sbx(arguments.split_whitespace()).ran()
}

/// Rewinds and applies. Returns what the rewind said.
#[track_caller]
fn take_back(scratch: &Scratch, arguments: &str) -> Ran {
    let rewound = sbx(scratch, &format!("rewind {arguments}")).ok().says("sbx: staged ");
    assert!(!rewound.stderr.contains("withheld"), "{rewound:#?}");
    sbx(scratch, "changes apply").ok();
    rewound
}

/// The latest first.
fn checkpoints(scratch: &Scratch) -> Vec<serde_json::Value> {
    let listed = sbx(scratch, "rewind --list --json").ok().stdout;
    listed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn sh(scratch: &Scratch, script: &str) -> String {
    scratch.sh(&format!("set -e; {script}")).ok().stdout
}

/// Each path under `folder` but git's, with its kind, mode, link target and content.
#[track_caller]
fn tree(scratch: &Scratch, folder: &str) -> String {
    let find = "find . -name .git -prune -o";
    sh(
        scratch,
        &format!(
            "cd {folder}; {{ {find} -printf '%p %y %m %l\\0'; {find} -type f -exec md5sum -z {{}} +; }} \
             | LC_ALL=C sort -z | cat -v | sed 's/\\^@/\\n/g'"
        ),
    )
}

fn repository(scratch: &Scratch) {
    sh(
        scratch,
        "git config --global user.name a; git config --global user.email a@a.invalid
         git init -qb main; mkdir src; echo one >file; echo code >src/code
         printf 'build/\\n*.log\\n.env\\n' >.gitignore; git add .; git commit -qm first",
    );
}

/// Whether some file of the store holds `text`.
fn is_stored(scratch: &Scratch, text: &str) -> bool {
    let mut search = scratch.command("grep");
    search.args(["-rqF", text]).arg(scratch.state().join("checkpoints")).ran().code == Some(0)
}
