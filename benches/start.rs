//! What a run costs: its start, against bare bwrap and other sandboxes, and its work, against none.

mod common;

use std::process::Command;

use common::{Bench, compare};

const SOURCES: usize = 20;

fn bare_bwrap(bench: &Bench) -> Command {
    let mut command = bench.command("bwrap");
    command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]);
    command.arg("--bind").args([&bench.work, &bench.work]);
    command.args(["--unshare-all", "--die-with-parent", "true"]);
    command
}

/// Another sandbox running `true`, if it is installed and works here.
fn peer(bench: &Bench, program: &str, arguments: &[&str]) -> Option<Command> {
    let mut command = bench.command(which::which(program).ok()?);
    command.args(arguments).env("PATH", std::env::var_os("PATH")?);
    command.status().ok()?.success().then_some(command)
}

fn start(bench: &Bench) {
    let run = |flags: &[&str]| bench.sbx([&["run"], flags, &["--", "true"]].concat());
    compare(
        1000,
        &mut [
            ("bare bwrap", bare_bwrap(bench)),
            ("sbx run", run(&[])),
            ("sbx run --backend landlock", run(&["--backend", "landlock"])),
            ("sbx run --backend direct", run(&["--backend", "direct"])),
        ],
    );
    println!("peak memory of sbx run: {:.1} MB\n", bench.peak_megabytes(["run", "--", "true"]));

    let mut commands = vec![("bare bwrap", bare_bwrap(bench))];
    for (name, program, arguments) in [
        (
            "firejail",
            "firejail",
            &["--quiet", "--noprofile", "--net=none", "--private-tmp", "true"][..],
        ),
        ("sandbox-runtime", "srt", &["true"]),
    ] {
        match peer(bench, program, arguments) {
            Some(command) => commands.push((name, command)),
            None => println!("{name}: not installed, or it does not work here"),
        }
    }
    compare(20, &mut commands);

    let folders = (0..300).map(|number| bench.root.path().join(format!("folder-{number}")));
    let folders: Vec<_> = folders.inspect(|folder| std::fs::create_dir(folder).unwrap()).collect();
    let profile = bench.root.path().join("wide.toml");
    std::fs::write(&profile, format!("filesystem.read = {folders:?}")).unwrap();
    let wide = run(&["-p", profile.to_str().unwrap()]);
    compare(30, &mut [("sbx run", run(&[])), ("sbx run, 300 paths", wide)]);
}

fn work(bench: &Bench) {
    for number in 0..SOURCES {
        let functions = (0..40).map(|n| {
            format!("double f{n}(double x) {{ return sin(x * {n}) + printf(\"%f\", x); }}\n")
        });
        let text =
            format!("#include <math.h>\n#include <stdio.h>\n{}", functions.collect::<String>());
        std::fs::write(bench.work.join(format!("{number}.c")), text).unwrap();
    }
    let shell = |script: String| {
        let mut command = bench.command("bash");
        command.args(["-c", &script]).env("SBX", common::binary());
        command
    };
    for (rounds, names, script) in [
        (9, ["compile", "compile in sbx"], "{} sh -c 'cc -O2 -c *.c'"),
        (
            15,
            ["1 GiB through cat", "1 GiB through cat in sbx"],
            "head -c 1G /dev/zero | {} cat | wc -c",
        ),
    ] {
        let [bare, wrapped] =
            ["", "\"$SBX\" run --"].map(|prefix| shell(script.replace("{}", prefix)));
        compare(rounds, &mut [(names[0], bare), (names[1], wrapped)]);
    }
}

fn main() {
    let bench = Bench::new();
    start(&bench);
    work(&bench);
}
