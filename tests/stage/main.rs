//! `sbx run --stage` and `sbx changes`.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod git_config;
mod ignored;
mod interrupted;
mod later;
mod latest;
mod onto;
mod review;
mod safety;
mod same_tree;
mod undo;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use common::{Finish, Ran, Scratch};

fn stage_with(scratch: &Scratch, options: &[&str], script: &str) -> Ran {
    let mut command = scratch.sbx(["run", "--stage", "--level", "2", "--timeout", "120"]);
    command.args(options).args(["--", "bash", "-c", script]).ran()
}

#[track_caller]
fn stage(scratch: &Scratch, script: &str) -> Ran {
    stage_with(scratch, &[], script).ok()
}

/// `sbx changes` with the `arguments`, which hold no spaces of their own.
fn changes(scratch: &Scratch, arguments: &str) -> Ran {
    scratch.sbx(["changes"]).args(arguments.split_whitespace()).ran()
}

fn latest_id(scratch: &Scratch) -> String {
    changes(scratch, "list").ok().stdout[..8].into()
}

fn stage_folder(scratch: &Scratch, id: &str) -> std::path::PathBuf {
    scratch.state().join("stages").join(id)
}

/// Stages `script`, and runs `meanwhile` after it but before the run ends.
fn stage_during(scratch: &Scratch, script: &str, meanwhile: impl FnOnce(&mut Child)) -> Ran {
    let mut command =
        scratch.sbx(["run", "--stage", "-t", "120", "-c", &format!("{script}; echo; cat")]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut run = command.spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    meanwhile(&mut run);
    run.wait_with_output().unwrap().into()
}

/// Each path under `folder` with its kind, mode, link target and content.
#[track_caller]
fn tree(scratch: &Scratch, folder: &str) -> String {
    let script = format!(
        "cd {folder} && {{ find . -printf '%p %y %m %l\\0'; find . -type f -readable -exec md5sum -z {{}} +; }} \
         | LC_ALL=C sort -z | cat -v | sed 's/\\^@/\\n/g'"
    );
    scratch.sh(&script).ok().stdout
}

fn repository(scratch: &Scratch) {
    scratch
        .sh("git config --global user.name a; git config --global user.email a@a.invalid
         git init -q; echo one >file; git add file; git commit -qm first")
        .ok();
}
