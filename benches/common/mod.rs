//! A scratch home and repository, and timing by interleaved rounds.

#![allow(dead_code, reason = "each benchmark uses its own part")]

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const MAKEFILE: &str =
    "CFLAGS = -O2\nprogram: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\n";

/// The binary under test: `$SBX_BENCH_BINARY`, else the one that cargo built.
pub fn binary() -> PathBuf {
    std::env::var_os("SBX_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_sbx").into()).into()
}

pub struct Bench {
    pub root: tempfile::TempDir,
    pub home: PathBuf,
    /// A git repository.
    pub work: PathBuf,
}

impl Bench {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("sbx-bench-").tempdir().unwrap();
        let [home, work] = ["home", "work"].map(|name| root.path().join(name));
        for folder in [&home, &work] {
            std::fs::create_dir(folder).unwrap();
        }
        let bench = Self { root, home, work };
        time(bench.command("git").args(["init", "-q"]));
        bench
    }

    /// `program` in the repository, with a clean environment, no stdin and no stdout.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command.current_dir(&self.work).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    pub fn sbx<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Command {
        let mut command = self.command(binary());
        command.args(args);
        command
    }

    /// A Makefile and thirty files of C.
    pub fn write_c_project(&self) {
        let write = |name: &str, text: &str| std::fs::write(self.work.join(name), text).unwrap();
        write("Makefile", MAKEFILE);
        write("main.c", "int main(void) { return 0; }\n");
        // Small files with many headers: the worst kind of build for `--explain`.
        let headers = ["stdio", "stdlib", "string", "unistd", "errno", "math", "pthread"];
        let includes: String =
            headers.iter().map(|name| format!("#include <{name}.h>\n")).collect();
        for number in 0..30 {
            let body =
                "{ int sum = 0; while (*s) sum += printf(\"%zu\", strlen(s++)); return sum; }";
            write(
                &format!("part{number}.c"),
                &format!("{includes}int part{number}(char *s) {body}\n"),
            );
        }
    }

    /// The largest resident set among sbx and the children that it waited for, by GNU time.
    pub fn peak_megabytes<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> f64 {
        let report = self.root.path().join("peak");
        let mut command = self.command("/usr/bin/time");
        command.args(["-q", "-f", "%M", "-o"]).arg(&report).arg(binary()).args(args);
        command.status().expect("GNU time is not installed");
        let kibibytes: f64 = std::fs::read_to_string(report).unwrap().trim().parse().unwrap();
        kibibytes * 1024.0 / 1e6
    }
}

/// How long `command` takes. It must succeed.
pub fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    let status = command.status().unwrap();
    assert!(status.success(), "{command:?}: {status}");
    start.elapsed()
}

/// Times the commands in turn, `rounds` times, and prints each median as a ratio to the first's.
pub fn compare(rounds: usize, commands: &mut [(&str, Command)]) {
    let mut samples = vec![Vec::new(); commands.len()];
    for _ in 0..rounds {
        for ((_, command), samples) in commands.iter_mut().zip(&mut samples) {
            samples.push(time(command));
        }
    }
    let medians: Vec<f64> = samples.into_iter().map(|one| median(one).as_secs_f64()).collect();
    for ((name, _), median) in commands.iter().zip(&medians) {
        println!("{name:<44} {:>10.2} ms {:>8.2}x", median * 1e3, median / medians[0]);
    }
    println!();
}

pub fn median(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    samples[samples.len() / 2]
}
