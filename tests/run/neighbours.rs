//! A project that points at a folder beside it hears which, and the grant that is named cures it.

use crate::common::{Scratch, each_wall, need};

/// Fails with a line for each of `folders`, and passes with all the flags that those name.
fn follow(scratch: &Scratch, command: &str, folders: &[&str]) {
    scratch.sh(command).ok();
    for mode in ["", "--join a"] {
        let ran = scratch.sh(&format!("sbx run {mode} -- {command}"));
        assert_ne!(ran.code, Some(0), "{ran:?}");
        let cures = ran.stderr.lines().filter_map(|line| line.split_once("allow it with "));
        let mut flags: Vec<_> = cures.map(|(_, cure)| cure).collect();
        flags.sort_unstable();
        let grant = |name| format!("--read {}", scratch.root.join(name).display());
        assert_eq!(flags, folders.iter().map(grant).collect::<Vec<_>>(), "{ran:#?}");
        scratch.sh(&format!("sbx run {} -- {command}", flags.join(" "))).ok();
    }
}

#[test]
fn a_linked_node_module() {
    let Some(_) = need("node") else { return };
    each_wall(|scratch| {
        scratch.write("../one/index.js", "");
        scratch.write("../two/index.js", "");
        scratch.mkdir("node_modules/@my");
        scratch.sh("ln -s ../../one node_modules/lib; ln -s ../../../two node_modules/@my/x").ok();
        follow(scratch, r#"node -e 'require("@my/x"); require("lib")'"#, &["one", "two"]);
        let other = scratch.sh(r#"sbx run -- node -e 'require("other")'"#).exits(1);
        assert!(!other.stderr.contains("sbx:"), "{other:?}");
    });
}

#[test]
fn an_editable_python_package() {
    each_wall(|scratch| {
        scratch.write("../near/pyproject.toml", "");
        scratch.write("../near/src/shapes/__init__.py", "");
        let install = "/usr/bin/python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages
            realpath ~/../near/src > __editable__.lib-1.pth";
        scratch.sh(install).ok();
        follow(scratch, ".venv/bin/python -c 'import shapes'", &["near"]);
        // As pytest does, it reports on stdout.
        let quiet = "import sys; sys.stderr = sys.stdout; import shapes";
        follow(scratch, &format!(".venv/bin/python -c '{quiet}'"), &["near"]);
    });
}

#[test]
fn a_replaced_go_module_and_a_go_workspace() {
    let Some(_) = need("go") else { return };
    let scratch = Scratch::new();
    scratch.write("../near/go.mod", "module example.org/lib\ngo 1.18\n");
    scratch.write("../near/lib.go", "package lib\n");
    scratch.write("app.go", "package app\nimport _ \"example.org/lib\"\n");
    let module = "module app\ngo 1.18\n";
    let replaced = "require example.org/lib v0.0.0\nreplace example.org/lib => ../near\n";
    scratch.write("go.mod", format!("{module}{replaced}"));
    follow(&scratch, "go list -deps .", &["near"]);
    scratch.write("go.mod", module);
    scratch.write("go.work", "go 1.18\nuse (\n\t.\n\t../near\n)\n");
    follow(&scratch, "go list -deps .", &["near"]);
}

#[test]
fn a_crate_in_another_checkout() {
    let scratch = Scratch::new();
    let package = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\n");
    scratch.mkdir("../other/.git");
    scratch.write("../other/crates/lib/Cargo.toml", package("lib"));
    scratch.write("../other/crates/lib/src/lib.rs", "");
    scratch.write("src/lib.rs", "");
    let dependency = "[dependencies]\nlib = { path = '../other/crates/lib' }";
    scratch.write("Cargo.toml", package("app") + dependency);
    let tools = std::path::Path::new(env!("CARGO")).parent().unwrap();
    let path = format!("PATH={}:$PATH\n", tools.display());
    let command = "cargo generate-lockfile --offline";
    let grant = format!("--read {}", scratch.root.join("other").display());
    let ran = scratch.sh(&format!("{path}sbx run -- {command}")).exits(101);
    assert_eq!(ran.says(&format!("{grant}\n")).stderr.matches("sbx:").count(), 1);
    scratch.sh(&format!("{path}sbx run {grant} -- {command}")).ok();
}

#[test]
fn a_path_of_typescript() {
    let scratch = Scratch::new();
    scratch.write("../common/src/a.ts", "");
    let paths = r#"{"compilerOptions": {"paths": {"@shared/*": ["../common/src/*"]}}}"#;
    scratch.write("tsconfig.json", paths);
    // tsc reports on stdout.
    scratch.write_script("tsc", "#!/bin/sh\ncat ../common/src/a.ts 2>&1");
    follow(&scratch, "./tsc", &["common/src"]);
}
