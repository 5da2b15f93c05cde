//! Many runs at once, with signals at random moments, and then runs in hostile conditions.
//! It fails if anything is left behind or missing from the log.

mod common;

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use common::Bench;
use rustix::process::{Pid, Signal, kill_process};

const RUNS: u64 = 10_000;
const AT_ONCE: usize = 64;
/// How long the last tree may take to go.
const SETTLING: Duration = Duration::from_secs(30);

/// SplitMix64: the same choices on every run.
fn random(seed: u64) -> u64 {
    let mix = |x: u64, shift: u32, factor: u64| (x ^ (x >> shift)).wrapping_mul(factor);
    let x = mix(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15), 30, 0xbf58_476d_1ce4_e5b9);
    mix(mix(x, 27, 0x94d0_49bb_1331_11eb), 31, 1)
}

/// A run that leaves a daemon behind. One in three gets TERM and one in three KILL, at a moment
/// between its start and the time that the last undisturbed run took.
fn one_run(
    bench: &Bench,
    number: u64,
    temporary: &Path,
    shared: &std::io::PipeWriter,
    usual: &AtomicU64,
) {
    let way = match number % 4 {
        0 => "--backend=landlock".into(),
        1 => format!("--join=stress{}", number % 3),
        _ => "--backend=bwrap".into(),
    };
    // A named sandbox keeps its daemons, and thousands of them would only slow it down.
    let seconds = if number % 4 == 1 { 5 } else { 600 };
    let script =
        format!("echo {number} >> started; setsid sh -c 'sleep {seconds}; :' \"$0\" & sleep 0.05");
    let mut command = bench.sbx(["run", &way, "--task", &number.to_string(), "sh", "-c", &script]);
    command.arg(bench.root.path()).env("TMPDIR", temporary).stdout(shared.try_clone().unwrap());
    let start = Instant::now();
    let mut child = command.spawn().unwrap();
    let signal = [None, Some(Signal::TERM), Some(Signal::KILL)][(random(number) % 3) as usize];
    if let Some(signal) = signal {
        std::thread::sleep(Duration::from_micros(random(!number) % usual.load(Ordering::Relaxed)));
        kill_process(Pid::from_child(&child), signal).unwrap();
    }
    let status = child.wait().unwrap();
    if signal.is_none() {
        assert!(status.success(), "run {number}: {status}");
        usual.store(start.elapsed().as_micros() as u64, Ordering::Relaxed);
    }
}

fn storm(bench: &Bench) {
    let temporary = bench.root.path().join("temporary");
    std::fs::create_dir(&temporary).unwrap();
    let mounts = || std::fs::read_to_string("/proc/self/mountinfo").unwrap();
    let (mounts_before, start) = (mounts(), Instant::now());
    // Every process of every run inherits this pipe, so its end shows that all have let go.
    let (mut reader, writer) = std::io::pipe().unwrap();
    let (next, usual) = (AtomicU64::new(0), AtomicU64::new(100_000));
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for number in numbers.take_while(|number| *number < RUNS) {
                    one_run(bench, number, &temporary, &writer, &usual);
                }
            });
        }
    });
    drop(writer);
    let (done, closed) = mpsc::channel();
    std::thread::spawn(move || done.send(reader.read_to_end(&mut Vec::new())));
    closed.recv_timeout(SETTLING).expect("a descriptor is still open").unwrap();
    // The daemons of joined commands live on, without the pipe, until this.
    common::time(&mut bench.sbx(["stop", "--all"]));

    let mark = bench.root.path().to_str().unwrap();
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .flat_map(|entry| std::fs::read(entry.path().join("cmdline")));
    assert_eq!(
        lines.filter(|line| String::from_utf8_lossy(line).contains(mark)).count(),
        0,
        "processes are left"
    );
    assert_eq!(mounts(), mounts_before, "mounts are left");
    assert_eq!(temporary.read_dir().unwrap().count(), 0, "temporary files are left");

    common::time(&mut bench.sbx(["audit", "verify"]));
    let log = bench
        .sbx(["audit", "tail", "--json", "-n", &RUNS.to_string()])
        .stdout(Stdio::piped())
        .output()
        .unwrap();
    let records: Vec<serde_json::Value> =
        serde_json::Deserializer::from_slice(&log.stdout).into_iter().flatten().collect();
    let logged: HashSet<&str> =
        records.iter().filter_map(|record| record["task"].as_str()).collect();
    let started = std::fs::read_to_string(bench.work.join("started")).unwrap();
    let once: HashSet<&str> = started.lines().collect();
    assert_eq!(once.len(), started.lines().count(), "a command started twice");
    assert!(once.is_subset(&logged), "a command that started is not in the log");
    let count =
        |outcome: &str| records.iter().filter(|record| record["outcome"] == outcome).count();
    println!("{RUNS} runs, {AT_ONCE} at a time, in {:.0} s", start.elapsed().as_secs_f64());
    println!(
        "{} commands started, and {} runs are in a log that verifies",
        once.len(),
        logged.len()
    );
    println!(
        "{} exited, {} signaled, {} unfinished",
        count("exited"),
        count("signaled"),
        count("unfinished")
    );
    println!("no process, mount, temporary file or descriptor is left\n");
}

/// An outer bwrap makes the full and the read-only folder, and leaves the machine's mounts alone.
fn conditions(bench: &Bench) {
    let home = bench.home.to_str().unwrap();
    let small = ["--size", "65536", "--tmpfs", home];
    let fill = "cat /dev/zero 2>/dev/null > ~/fill;";
    for (condition, mounts, script, expected) in [
        ("a full disk", &small[..], format!("{fill} $0 run true"), 0),
        (
            "a full disk, with a required record",
            &small,
            format!("{fill} $0 run -p strict true"),
            126,
        ),
        (
            "a read-only home folder",
            &["--ro-bind", home, home],
            "$0 run --net touch made".into(),
            0,
        ),
        ("a missing home folder", &[], "HOME=/proc/none $0 run touch made".into(), 0),
        ("closed standard streams", &[], "$0 run sh -c 'exit 7' <&- >&- 2>&-".into(), 7),
        (
            "a deleted working folder",
            &[],
            "mkdir gone; cd gone; rmdir ../gone; $0 run true".into(),
            125,
        ),
    ] {
        let mut command: Command = bench.command("bwrap");
        command
            .args(["--dev-bind", "/", "/"])
            .args(mounts)
            .args(["sh", "-c", &script])
            .arg(common::binary());
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(expected), "{condition}: {said}");
        println!("{condition}: status {expected}, {} lines on stderr", said.lines().count());
    }
}

fn main() {
    storm(&Bench::new());
    conditions(&Bench::new());
}
