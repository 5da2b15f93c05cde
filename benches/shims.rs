//! What a shim adds to `sbx run`, and what a group adds to an allowed host. The tool is `true`.

mod common;

use common::{Bench, compare, time};

fn main() {
    let bench = Bench::new();
    let tools = bench.root.path().join("tools");
    std::fs::create_dir(&tools).unwrap();
    std::fs::copy("/bin/true", tools.join("npm")).unwrap();
    std::fs::write(bench.home.join(".npmrc"), "registry=https://registry.localhost/").unwrap();
    time(&mut bench.sbx(["shim", "install", "npm"]));
    let shims = bench.home.join(".local/share/sbx/shims/bin");
    let path = format!("{}:{}:/usr/bin:/bin", shims.display(), tools.display());

    let mut commands = [
        ("sbx run --allow-host @npm npm", bench.sbx(["run", "--allow-host", "@npm", "npm"])),
        ("npm, by its shim", bench.command(shims.join("npm"))),
        ("sbx run --allow-host HOST npm", bench.sbx(["run", "--allow-host", "a.localhost", "npm"])),
        ("sbx run npm", bench.sbx(["run", "--", "npm"])),
    ];
    for (_, command) in &mut commands {
        command.env("PATH", &path);
    }
    compare(300, &mut commands);
}
