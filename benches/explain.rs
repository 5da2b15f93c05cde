//! What `--explain` costs on a C build, and on a command that does nothing but name paths.

mod common;

use common::{Bench, compare};

fn main() {
    let bench = Bench::new();
    bench.write_c_project();
    for (name, rounds, script) in [
        ("make", 5, "make -sB"),
        ("make -j4", 5, "make -sBj4"),
        ("20,000 stats", 5, "for n in {1..20000}; do [ -e Makefile ]; done"),
        ("true", 40, "true"),
    ] {
        let mut explained = bench.sbx(["run", "--explain", "-c", script]);
        explained.stderr(std::process::Stdio::null());
        let plain = bench.sbx(["run", "-c", script]);
        compare(rounds, &mut [(name, plain), (&format!("{name}, with --explain"), explained)]);
    }
}
