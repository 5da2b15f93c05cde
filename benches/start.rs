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
            ("sbx run --join", run(&["--join", "bench"])),
            ("sbx run --backend landlock", run(&["--backend", "landlock"])),
            ("sbx run --backend direct", run(&["--backend", "direct"])),
            // The floor: every run does the work of both.
            ("sbx check", bench.sbx(["check", "--", "true"])),
            ("true", bench.command("true")),
        ],
    );
    println!("peak memory of sbx run: {:.1} MB\n", bench.peak_megabytes(["run", "--", "true"]));

    let mut commands = vec![("bare bwrap", bare_bwrap(bench)), ("sbx run", run(&[]))];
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

/// Each of these is hundreds of mounts.
fn many_mounts() {
    let (hidden, modules, tools) = (Bench::new(), Bench::new(), Bench::new());
    let shell = |bench: &Bench, script| common::time(bench.command("bash").args(["-ec", script]));
    shell(&hidden, "touch {1..1000}.key");
    shell(
        &modules,
        "mkdir .git/modules; for n in {1..200}; do git init -q --separate-git-dir .git/modules/$n m$n
         git -C m$n config core.worktree ../../../m$n; git config -f .gitmodules submodule.$n.path m$n; done",
    );
    shell(&tools, "mkdir -p ~/tools/{1..300}/bin");
    let folders = (1..=300).map(|number| format!("{}/tools/{number}/bin:", tools.home.display()));
    let mut on_path = tools.sbx(["run", "--", "true"]);
    on_path.env("PATH", folders.collect::<String>() + "/usr/local/bin:/usr/bin:/bin");
    compare(
        30,
        &mut [
            ("bare bwrap", bare_bwrap(&hidden)),
            ("1,000 files matched by hide", hidden.sbx(["run", "--hide", "*.key", "--", "true"])),
            ("200 submodules", modules.sbx(["run", "--", "true"])),
            ("300 folders on PATH", on_path),
        ],
    );
}

fn recipes(bench: &Bench) {
    let targets: String = (0..500).map(|number| format!(" t{number}")).collect();
    std::fs::write(bench.work.join("Makefile"), format!("all:{targets}\n{targets}:\n\t@: $@;\n"))
        .unwrap();
    let make = |join: Option<&str>| {
        let mut command = bench.command("make");
        if let Some(name) = join {
            command.arg(format!("SHELL={}", common::binary().display()));
            command.arg(".SHELLFLAGS=run -- /bin/sh -c").env("SBX_JOIN", name);
        }
        command
    };
    compare(
        3,
        &mut [
            ("500 recipes", make(None)),
            ("500 recipes, joined", make(Some("make"))),
            ("500 recipes, each in its own", make(Some(""))),
        ],
    );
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
    many_mounts();
    recipes(&bench);
    work(&bench);
    common::time(&mut bench.sbx(["stop", "--all"]));
}
