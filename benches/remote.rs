//! A run on a reused connection, against `ssh host true` on one. It starts its own sshd.

#[path = "common/mod.rs"]
mod bench;
#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../tests/common/sshd.rs"]
mod sshd;

use std::process::{Command, Stdio};

use bench::{binary, compare, time};
use sshd::Remote;

fn main() {
    println!("Target: at most 1.5 times `ssh host true`, each on a reused connection.");
    for shell in ["bash", "dash"] {
        let Some(remote) = Remote::with_shell(shell) else { return };
        std::fs::remove_file(remote.installed()).unwrap();
        std::fs::copy(binary(), remote.installed()).unwrap();
        let quiet = |mut command: Command, args: &[&str]| {
            command.args(args).stdout(Stdio::null());
            time(&mut command);
            command
        };
        let ssh = |line: &str| {
            let mut ssh = remote.near.command(remote.near.bin.join("ssh"));
            ssh.args(["-oControlMaster=auto", "-oControlPersist=60", "-oControlPath=./shared"]);
            quiet(ssh, &["alias", line])
        };
        let sbx = |options: &str| {
            let words = ["run", "--target", "box"].into_iter().chain(options.split(' '));
            quiet(remote.near.command(binary()), &words.collect::<Vec<_>>())
        };
        println!("With {shell} as the login shell:");
        compare(
            100,
            &mut [
                ("ssh host true", ssh("true")),
                ("sbx run --target, bwrap", sbx("true")),
                ("sbx run --target, landlock", sbx("--backend landlock true")),
            ],
        );
        if shell == "dash" {
            remote
                .near
                .sh("git init -q; for d in {1..100}; do mkdir $d; seq 100 | split -l 1 - $d/; done")
                .ok();
            let first = std::time::Instant::now();
            let synced = sbx("--sync true");
            println!(
                "--sync of 10,000 files: {:.2?} at first. Target: later runs add under 1 s.",
                first.elapsed()
            );
            compare(
                21,
                &mut [("sbx run --target", sbx("true")), ("with --sync, nothing changed", synced)],
            );
        }
        let stream = "head -c 100M /dev/zero";
        compare(3, &mut [("ssh, 100 MiB of output", ssh(stream)), ("sbx", sbx(stream))]);
    }
}
