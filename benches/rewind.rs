//! What a checkpoint of 10,000 files costs, the first time and when nothing has changed.

mod common;

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use common::{Bench, median, time};

const PLAIN: [&str; 3] = ["run", "--", "true"];
const RECORDED: [&str; 4] = ["run", "--checkpoint", "--", "true"];

fn main() {
    let bench = Bench::new();
    for folder in 0..200 {
        let path = bench.work.join(format!("src/{folder}"));
        fs::create_dir_all(&path).unwrap();
        for file in 0..50 {
            let text = format!("line of file {file} in folder {folder}\n").repeat(10 + file * 5);
            fs::write(path.join(format!("{file}.c")), text).unwrap();
        }
    }
    let commit = "printf 'build/\\n*.o\\n' >.gitignore; mkdir build; git add .
        git -c gc.auto=0 -c user.name=a -c user.email=a@a.invalid commit -qm first; git gc -q";
    time(bench.command("sh").args(["-ec", commit]));
    // Neither git nor sbx trusts the times of a file that has only just been written.
    std::thread::sleep(Duration::from_secs(2));

    println!("Each figure for sbx is a run with --checkpoint, less one without.");
    println!("Such a run takes two checkpoints, one at each end, and both are counted.");
    let (mut copies, mut firsts) = (Vec::new(), Vec::new());
    for round in 0..7 {
        time(bench.sbx(["rewind", "--forget"]).stderr(Stdio::null()));
        time(&mut bench.command("sync"));
        copies.push(time(bench.command("cp").args(["-a", ".", &format!("../copy{round}")])));
        time(&mut bench.command("sync"));
        let plain = time(&mut bench.sbx(PLAIN));
        firsts.push(time(&mut bench.sbx(RECORDED)).saturating_sub(plain));
    }
    report("the first", median(firsts), "cp -a", median(copies), 2);

    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..40 {
        samples[0].push(time(bench.command("git").arg("status")));
        samples[1].push(time(&mut bench.sbx(PLAIN)));
        samples[2].push(time(&mut bench.sbx(RECORDED)));
    }
    let [status, plain, recorded] = samples.map(median);
    report("nothing changed", recorded.saturating_sub(plain), "git status", status, 3);

    for size in ["1M", "1G"] {
        time(bench.command("sh").args(["-c", &format!("head -c {size} /dev/urandom >large")]));
        let checkpoint = bench.peak_megabytes(["run", "--checkpoint", "--", "rm", "large"]);
        let rewind = bench.peak_megabytes(["rewind", "--json"]);
        println!("with a file of {size}: checkpoint {checkpoint:.1} MB, rewind {rewind:.1} MB");
    }
}

fn report(what: &str, ours: Duration, other: &str, theirs: Duration, target: u8) {
    let ratio = ours.div_duration_f64(theirs);
    println!("{what}: {ours:.1?}, {other} {theirs:.1?}: {ratio:.2}x (target {target}x)");
}
