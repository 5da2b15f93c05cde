//! What staging costs, in an empty workspace and in one of 200,000 files.

mod common;

use std::fs;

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

    for files in [2_000, 20_000] {
        let script = format!("mkdir new{files}; cd new{files}; seq {files} | split -l 1 -a 4");
        let mut run = empty.sbx(["run", "--stage", "-c", &script]);
        let steps =
            [&mut run, &mut empty.sbx(["changes", "diff"]), &mut empty.sbx(["changes", "apply"])];
        let [run, diff, apply] = steps.map(|step| time(step.stderr(std::process::Stdio::null())));
        println!("{files:>6} new files: run {run:.2?}, diff {diff:.2?}, apply {apply:.2?}");
    }
}
