//! What `--explain` costs on a C build, and on a command that does nothing but name paths.

mod common;

use common::{Bench, compare};

const MAKEFILE: &str =
    "CFLAGS = -O2\nprogram: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\n";

fn main() {
    let bench = Bench::new();
    let write = |name: &str, text: &str| std::fs::write(bench.work.join(name), text).unwrap();
    write("Makefile", MAKEFILE);
    write("main.c", "int main(void) { return 0; }\n");
    // Small files with many headers: the worst kind of build for a tracer.
    let headers = ["stdio", "stdlib", "string", "unistd", "errno", "math", "pthread"];
    let includes: String = headers.iter().map(|name| format!("#include <{name}.h>\n")).collect();
    for number in 0..30 {
        let body = "{ int sum = 0; while (*s) sum += printf(\"%zu\", strlen(s++)); return sum; }";
        write(&format!("part{number}.c"), &format!("{includes}int part{number}(char *s) {body}\n"));
    }
    for (name, rounds, script) in [
        ("make", 5, "make -sB"),
        ("make -j4", 5, "make -sBj4"),
        ("20,000 stats", 5, "for n in {1..20000}; do [ -e Makefile ]; done"),
        ("true", 40, "true"),
    ] {
        let mut traced = bench.sbx(["run", "--explain", "-c", script]);
        traced.stderr(std::process::Stdio::null());
        let plain = bench.sbx(["run", "-c", script]);
        compare(rounds, &mut [(name, plain), (&format!("{name}, with --explain"), traced)]);
    }
}
