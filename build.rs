//! Links the binary statically where the C library allows it.
//!
//! sbx starts twice for each run, the second time as the sandbox's init, and the dynamic loader
//! would take longer than all the rest of that. `-C target-feature=+crt-static` cannot be asked
//! for by a package, so this stands linker scripts in for the shared libraries that std names.
//! `SBX_LINK=dynamic` turns it off.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const SHARED: [&str; 7] = ["c", "m", "dl", "rt", "pthread", "util", "gcc_s"];
const STATIC: &str = "GROUP(-l:libc.a -l:libm.a -l:libgcc_eh.a -l:libgcc.a)";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=SBX_LINK");
    let variable = |name| env::var(name).unwrap_or_default();
    let is_wanted = variable("TARGET").ends_with("linux-gnu")
        && variable("TARGET") == variable("HOST")
        && variable("SBX_LINK") != "dynamic"
        && !variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    // Packed relocations are quicker to apply, and take glibc 2.36.
    let mut choices =
        ["-Wl,-z,pack-relative-relocs", "-Wl,-z,relro"].into_iter().filter(|_| is_wanted);
    if let Some(arguments) =
        choices.find_map(|extra| static_arguments(variable("OUT_DIR").into(), extra))
    {
        arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    }
}

/// The linker's arguments, if a small program that is linked with them runs.
fn static_arguments(folder: PathBuf, extra: &str) -> Option<[String; 3]> {
    for name in SHARED {
        fs::write(folder.join(format!("lib{name}.so")), STATIC).ok()?;
    }
    let arguments = [format!("-L{}", folder.to_str()?), "-static-pie".into(), extra.into()];
    let (source, probe) = (folder.join("probe.rs"), folder.join("probe"));
    let unwinds = "fn main() { std::thread::spawn(|| panic!()).join().unwrap_err(); }";
    fs::write(&source, unwinds).ok()?;
    let mut compile = Command::new(env::var_os("RUSTC")?);
    compile.arg(&source).arg("-o").arg(&probe);
    compile.args(env::var("CARGO_ENCODED_RUSTFLAGS").ok()?.split_terminator('\x1f'));
    compile.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    compile.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|ran| ran.status.success());
    (succeeds(&mut compile) && succeeds(&mut Command::new(probe))).then_some(arguments)
}
