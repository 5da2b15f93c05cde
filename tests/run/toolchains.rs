//! Real builds, with the toolchains that are installed here.

use std::process::Command;

use crate::common::{Finish, Scratch, each_user, need};

/// With this process's own `PATH`, and so its version managers, but a scratch home.
fn with_real_tools(scratch: &Scratch, backend: &str, script: &str) -> Command {
    let mut command = scratch.sbx(["run", "--backend", backend, "-c", script]);
    command.env("PATH", std::env::var_os("PATH").unwrap());
    for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
        command.env(
            name,
            std::env::var_os(name).unwrap_or(std::env::home_dir().unwrap().join(folder).into()),
        );
    }
    command
}

#[test]
fn make_gcc_and_a_python_venv_work() {
    let (Some(_), Some(_), Some(_)) = (need("make"), need("gcc"), need("python3")) else { return };
    for backend in ["bwrap", "landlock"] {
        each_user(|scratch| {
            scratch.write("main.c", "#include <stdio.h>\nint main(void) { puts(\"built\"); }\n");
            let script = "make -s main && ./main && python3 -m venv --without-pip v && v/bin/python -c 'print(6 * 7)'";
            let ran = scratch.sbx(["run", "--backend", backend, "-c", script]).ran().ok();
            assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("built\n42\n", ""));
        });
    }
}

#[test]
fn cargo_python_and_node_work_through_their_managers() {
    let (Some(_), Some(_), Some(_)) = (need("cargo"), need("python3"), need("node")) else {
        return;
    };
    for backend in ["bwrap", "landlock"] {
        let scratch = Scratch::new();
        // This project has fetched itoa, so the build needs no network.
        scratch.write(
            "Cargo.toml",
            "[package]\nname = 'x'\nedition = '2021'\n[dependencies]\nitoa = '1'\n",
        );
        scratch
            .write("src/main.rs", "fn main() { println!(\"{}\", itoa::Buffer::new().format(1)) }");
        let script = "cargo run -q --offline && python3 -m venv --without-pip v && v/bin/python -c 'print(2)' && node -p 3";
        assert_eq!(with_real_tools(&scratch, backend, script).ran().ok().stdout, "1\n2\n3\n");
    }
}

#[test]
fn a_toolchain_in_the_home_folder_is_read_only_and_without_credentials() {
    for backend in ["bwrap", "landlock"] {
        each_user(|scratch| {
            let home = |path: &str| scratch.home.join(path);
            scratch.write_script(home(".pyenv/shims/snake"), "#!/bin/sh\ncat ~/.pyenv/version\n");
            scratch.write(home(".pyenv/version"), "3\n");
            scratch.write_script(
                home(".nvm/versions/node/v1/bin/knot"),
                "#!/bin/sh\ncat \"${0%/*}/../lib/x\"\n",
            );
            scratch.write(home(".nvm/versions/node/v1/lib/x"), "20\n");
            scratch
                .write(home(".cargo/config.toml"), "build.jobs = 1\nregistry.token = 'hunter2'\n");
            for file in [
                ".cargo/bin/tool",
                ".cargo/credentials.toml",
                ".local/bin/tool",
                ".local/share/diary",
                "project/bin/tool",
                "project/.env",
            ] {
                scratch.write(home(file), "");
            }
            let folders = [
                ".pyenv/shims",
                ".nvm/versions/node/v1/bin",
                ".cargo/bin",
                ".local/bin",
                "project/bin",
                "",
            ];
            let path =
                std::env::join_paths(folders.map(home).into_iter().chain(["/usr/bin".into()]))
                    .unwrap();
            let run = |script| {
                scratch
                    .sbx(["run", "--level", "2", "--backend", backend, "-c", script])
                    .env("PATH", &path)
                    .ran()
            };
            assert_eq!(
                run("snake; knot; cat ~/.cargo/config.toml").ok().stdout.replace("\n\n", "\n"),
                "3\n20\n[build]\njobs = 1\n"
            );
            for attempt in [
                "touch ~/.pyenv/x",
                "cat ~/.cargo/credentials.toml",
                "cat ~/.local/share/diary",
                "cat ~/project/.env",
            ] {
                run(attempt).exits(1);
            }
        });
    }
}

#[test]
fn cargos_home_may_lie_in_a_granted_folder() {
    let scratch = Scratch::new();
    scratch.write_script("../system/cargo/bin/tool", "#!/bin/sh\n");
    let home = scratch.root.join("system/cargo");
    let path = format!("{}/bin:/usr/bin", home.display());
    let mut run = scratch.sbx(["run", "--read", "../system", "tool"]);
    run.env("CARGO_HOME", home).env("PATH", path).ran().ok();
}

#[test]
fn downloads_go_to_a_cache_of_the_workspaces_own() {
    for backend in ["bwrap", "landlock"] {
        each_user(|scratch| {
            scratch.mkdir("../other");
            let run = |flags: &[&str], script| {
                scratch.sbx(["run", "--backend", backend]).args(flags).args(["-c", script]).ran()
            };
            run(&["--net"], "touch ~/.npm/a ~/.cache/b ~/.cargo/registry/c").ok();
            run(&[], "cat ~/.npm/a ~/.cache/b ~/.cargo/registry/c").ok();
            run(&["--net", "-C", "../other"], "cat ~/.npm/a").exits(1);
            assert!(!scratch.home.join(".npm").exists() && !scratch.home.join(".cache/b").exists());
        });
    }
}

#[test]
fn a_cache_that_cannot_be_made_does_not_fail_the_run() {
    let scratch = Scratch::new();
    let script =
        "mkdir -p ~/.cache; touch ~/.cache/new; test ! -e ~/.cache/old; touch ~/.cache/old";
    let run = || scratch.sbx(["run", "bash", "-ec", script]);
    run().ran().ok();
    run().ran().exits(1);
    for _ in 0..2 {
        run().env("XDG_CACHE_HOME", "/proc/none").ran().ok();
    }
}
