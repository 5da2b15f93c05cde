//! Validating a hundred profiles, and what resolving one adds to a start.

mod common;

use std::process::Command;

use common::{Bench, compare, time};

const PROFILE: &str = r#"
version = 1
extends = ["strict", "rust"]

[filesystem]
read = ["~/datasets", "/srv/models"]
write = [{ source = "/srv/cache", target = "/cache", optional = true }]
hide = [".env", "secrets/*.pem"]

[network]
allow = ["example.org", "*.example.com:443"]
connect = [5432]

[env]
set = { LANG = "C.UTF-8" }

[limits]
timeout = "10m"
memory = "2GiB"

[commands]
allow = ["make", "git status"]
deny = ["git push"]
"#;

fn main() {
    let bench = Bench::new();
    let names: Vec<String> = (0..100).map(|number| format!("p{number}.toml")).collect();
    for name in names.iter().map(String::as_str).chain(["sbx.toml"]) {
        std::fs::write(bench.work.join(name), PROFILE).unwrap();
    }
    let validate = |files: &[String]| -> Command {
        let mut command = bench.sbx(["profile", "validate", "--strict"]);
        command.args(files);
        command
    };
    println!("Target: a hundred profiles in under 100 ms.");
    compare(
        30,
        &mut [("validate 1 profile", validate(&names[..1])), ("validate 100", validate(&names))],
    );

    time(&mut bench.sbx(["profile", "trust"]));
    compare(
        300,
        &mut [
            ("--version", bench.sbx(["--version"])),
            ("show a built-in profile", bench.sbx(["profile", "show", "strict"])),
            ("show a trusted sbx.toml", bench.sbx(["profile", "show"])),
        ],
    );
}
