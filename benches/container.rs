//! Real work under `landlock`, with a default Docker container's restrictions, against bwrap.

mod common;
#[path = "../tests/common/container.rs"]
mod container;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use common::{Bench, median, time};

const PACKAGES: usize = 150;
const FILES: usize = 20;

fn main() {
    let bench = Bench::new();
    bench.write_c_project();
    let mut server = bench.command("python3");
    server.args(["-um", "http.server", "--bind", "127.0.0.1", "0", "-d"]).arg(bench.root.path());
    let mut server = server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let greeting = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let host = format!("localhost:{}", greeting.split(' ').nth(5).unwrap());
    write_node_project(&bench, &host);

    // Each round downloads everything, through the gateway.
    let install = "npm ci --silent --no-audit --cache $(mktemp -d)";
    for (name, script) in [("make", "make -sB"), ("make -j4", "make -sBj4"), ("npm ci", install)] {
        let run = |backend| -> Command {
            let mut command = bench.sbx(["run", "--level", "2", "--backend", backend]);
            command.args(["--allow-host", &host, "-c", script]);
            command
        };
        let (mut with, mut without) = (Vec::new(), Vec::new());
        for _ in 0..15 {
            with.push(time(&mut run("bwrap")));
            without.push(container::inside(|| time(&mut run("landlock"))));
        }
        let (with, without) = (median(with).as_secs_f64(), median(without).as_secs_f64());
        println!("{name:<10} bwrap {:>8.0} ms, landlock {:>5.2}x", with * 1e3, without / with);
    }
    server.kill().unwrap();
    server.wait().unwrap();
}

fn write_node_project(bench: &Bench, host: &str) {
    let mut dependencies = serde_json::Map::new();
    for number in 0..PACKAGES {
        let name = format!("part{number}");
        let folder = bench.root.path().join(&name).join("package");
        std::fs::create_dir_all(&folder).unwrap();
        let manifest = serde_json::json!({ "name": name, "version": "1.0.0", "bin": "0.js" });
        std::fs::write(folder.join("package.json"), manifest.to_string()).unwrap();
        for file in 0..FILES {
            let text = format!("exports.value = {number} * {file};\n").repeat(100);
            std::fs::write(folder.join(format!("{file}.js")), text).unwrap();
        }
        let mut tar = bench.command("tar");
        time(tar.args(["czf", "all.tgz", "package"]).current_dir(folder.with_file_name("")));
        dependencies.insert(name.clone(), format!("http://{host}/{name}/all.tgz").into());
    }
    let manifest = serde_json::json!({ "dependencies": dependencies });
    std::fs::write(bench.work.join("package.json"), manifest.to_string()).unwrap();
    time(bench.command("npm").args(["install", "--silent", "--no-audit", "--package-lock-only"]));
}
