//! What the monitor costs, and what a private folder on disk costs against one in memory.

mod common;
#[path = "../tests/common/listener.rs"]
mod listener;

use std::process::Stdio;

use common::{Bench, binary, compare, time};

const RENAMES: &str = "python3 -c 'import os
open(\"a\", \"w\")
for _ in range(10000): os.rename(\"a\", \"b\"); os.rename(\"b\", \"a\")'";
const PROGRAMS: &str = "for n in $(seq 1000); do /bin/true; done";
const SMALL_FILES: &str = "cp -r /usr/include/linux $TMPDIR && rm -r $TMPDIR/linux";

fn main() {
    let bench = Bench::new();
    bench.write_c_project();
    let holder = bench.root.path().join("holder");
    std::fs::write(holder.with_extension("c"), listener::HOLDER).unwrap();
    time(bench.command("cc").arg("-o").arg(&holder).arg(holder.with_extension("c")));
    // gcc renames nothing, so each object is moved into place, as careful Makefiles do.
    let rule = "%.o: %.c\n\t$(CC) $(CFLAGS) -c $< -o $@.new && mv $@.new $@\n";
    let makefile = std::fs::read_to_string(bench.work.join("Makefile")).unwrap();
    std::fs::write(bench.work.join("Makefile"), makefile + rule).unwrap();

    for (name, rounds, script) in [
        ("make", 15, "make -sB"),
        ("make -j4", 15, "make -sBj4"),
        ("20,000 renames", 5, RENAMES),
        ("1,000 programs", 9, PROGRAMS),
    ] {
        let mut unwatched = bench.command(&holder);
        unwatched.arg(binary()).args(["run", "-c", script]).stderr(Stdio::null());
        let watched = bench.sbx(["run", "-c", script]);
        compare(rounds, &mut [(&format!("{name}, with no monitor"), unwatched), (name, watched)]);
    }
    for (name, script) in [("make", "make -sB"), ("small files", SMALL_FILES)] {
        let with = |folder: &str| {
            bench.sbx(["run", "--level", "2", "-c", &format!("export TMPDIR={folder}; {script}")])
        };
        let in_memory = (&*format!("{name}, with TMPDIR in memory"), with("/tmp"));
        compare(9, &mut [in_memory, (&format!("{name}, with TMPDIR on disk"), with("$HOME"))]);
    }
}
