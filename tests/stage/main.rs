//! `sbx run --stage` and `sbx changes`.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod review;
mod safety;
mod same_tree;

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
