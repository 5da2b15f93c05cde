//! What staging costs, in an empty workspace and in one of 200,000 files, and what `apply` and `undo` do.

mod common;

use std::fs;
use std::process::{Command, Stdio};

use common::{Bench, compare, time};

fn main() {
    let (empty, large) = (Bench::new(), Bench::new());
    for folder in 0..400 {
        let folder = large.work.join(format!("tree/{folder}"));
        fs::create_dir_all(&folder).unwrap();
        (0..500).for_each(|file| drop(fs::File::create(folder.join(file.to_string())).unwrap()));
    }
    // An overlay flushes its file system when it is unmounted.
    time(&mut empty.command("sync"));
    let staged = ["run", "--stage", "--", "true"];
    compare(
        60,
        &mut [
            ("staged, empty workspace", empty.sbx(staged)),
            ("staged, 200,000 files", large.sbx(staged)),
            ("not staged", empty.sbx(["run", "--", "true"])),
        ],
    );

    println!(
        "Target: apply and undo within 2x of `cp -a`, in memory that does not grow with a file's size."
    );
    let fill = |first| {
        format!(
            "mkdir -p new; cd new; for d in {{1..200}}; do mkdir -p $d; seq {first} {} | split -l 1 - $d/; done",
            first + 499
        )
    };
    let model = Bench::new();
    time(model.command("bash").args(["-c", &fill(1)]));
    for (what, script) in [("new", fill(1)), ("modified", fill(2)), ("deleted", "rm -r new".into())]
    {
        let quiet = |mut command: Command| {
            command.stderr(Stdio::null());
            time(&mut empty.command("sync"));
            time(&mut command)
        };
        let run = quiet(empty.sbx(["run", "--stage", "--level", "2", "-c", &script]));
        let mut copy = empty.command("cp");
        copy.args(["-a", "new", &format!("../{what}")]).current_dir(&model.work);
        let steps = [copy, empty.sbx(["changes", "apply"]), empty.sbx(["changes", "undo"])];
        let [copy, apply, undo] = steps.map(quiet);
        let [applies, undoes] = [apply, undo].map(|time| time.div_duration_f64(copy));
        println!(
            "100,000 {what} files: run {run:.2?}, cp -a {copy:.2?}, \
             apply {apply:.2?} ({applies:.2}x), undo {undo:.2?} ({undoes:.2}x)"
        );
        quiet(empty.sbx(["changes", "apply"]));
    }

    for size in ["1M", "1G"] {
        let script = format!("head -c {size} /dev/urandom >file");
        time(empty.sbx(["run", "--stage", "-c", &script]).stderr(Stdio::null()));
        let [apply, undo] = ["apply", "undo"].map(|verb| empty.peak_megabytes(["changes", verb]));
        println!("one file of {size}: apply {apply:.1} MB, undo {undo:.1} MB");
    }
}
