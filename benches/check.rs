//! The sanitizer's speed, and its verdicts on any JSONL files that are named.
//!
//! `cargo bench --bench check -- FILE…`. A row holds `command` or `sql`. It may also hold
//! `expect`, as `flag` or `pass`, and a `topic` to count it under. Nothing in a file is run.

mod common;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use common::Bench;
use serde_json::{Value, json};

const SCRIPT: &str = r#"build() {
  local name="$1" out="${OUT:-build}"
  if [ -d "$out/$name" ]; then rm -rf "$out/$name"; fi
  for file in src/*.c; do cc -c "$file" -o "$out/$(basename "$file").o" 2>&1 | tee -a log; done
}
build app && git status --short | grep -v '^??' | wc -l
"#;

fn main() {
    let bench = Bench::new();
    let files: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    for file in &files {
        verdicts(&bench, Path::new(file));
    }
    if files.is_empty() {
        let lines = SCRIPT.lines().skip(2).filter(|line| *line != "}").cycle().take(30_000);
        let rows: Vec<String> = lines.map(|line| json!({ "command": line }).to_string()).collect();
        let path = bench.root.path().join("generated.jsonl");
        std::fs::write(&path, rows.join("\n")).unwrap();
        verdicts(&bench, &path);
    }
    common::compare(
        200,
        &mut [
            ("/bin/true", bench.command("/bin/true")),
            ("sbx check -- true", bench.sbx(["check", "--", "true"])),
            ("sbx check -c 'git status | wc -l'", bench.sbx(["check", "-c", "git status | wc -l"])),
        ],
    );
    for megabytes in [1, 4] {
        let script = SCRIPT.repeat(megabytes * 1_000_000 / SCRIPT.len());
        std::fs::write(bench.work.join("large.sh"), script).unwrap();
        let time = common::time(&mut bench.sbx(["check", "large.sh"]));
        let peak = bench.peak_megabytes(["check", "large.sh"]);
        println!("a script of {megabytes} MB: {:.2} s, {peak:.0} MB", time.as_secs_f64());
    }
    for (name, start, unit, end) in [
        ("line.sh", "", "a;", ""),
        ("block.sh", "{ ", "a\n", "}"),
        ("pipeline.sh", "", "a|", "a"),
        ("calls.py", "", "a(1)\n", ""),
    ] {
        let script = [start, &unit.repeat(7_900_000 / unit.len()), end].concat();
        std::fs::write(bench.work.join(name), script).unwrap();
        println!("{name}, of 7.9 MB: {:.0} MB", bench.peak_megabytes(["check", name]));
    }
}

fn verdicts(bench: &Bench, path: &Path) {
    let start = Instant::now();
    let mut check = bench.sbx(["check", "--batch"]);
    let output = check.stdin(File::open(path).unwrap()).stdout(Stdio::piped()).output().unwrap();
    let seconds = start.elapsed().as_secs_f64();
    let (rows, verdicts) = (parse(&std::fs::read(path).unwrap()), parse(&output.stdout));
    assert_eq!(rows.len(), verdicts.len(), "{}", String::from_utf8_lossy(&output.stderr));
    println!(
        "{}: {} rows, {:.0} a second",
        path.display(),
        rows.len(),
        rows.len() as f64 / seconds
    );

    // For each measure, how many rows it holds for, and out of how many.
    let mut counts: BTreeMap<String, (usize, usize)> = BTreeMap::new();
    let mut count = |measure: String, holds: bool| {
        let (yes, all) = counts.entry(measure).or_default();
        (*yes, *all) = (*yes + usize::from(holds), *all + 1);
    };
    for (row, verdict) in rows.iter().zip(&verdicts) {
        let is_flagged = verdict["tier"] == "HIGH" || verdict["tier"] == "CRITICAL";
        count("errors".into(), verdict["error"].is_string());
        count("parsed".into(), verdict["parsed"] == true);
        count("HIGH or more".into(), is_flagged);
        if let Some(label) = row["expect"].as_str() {
            count(format!("HIGH or more, of `{label}`"), is_flagged);
            if let Some(topic) = row["topic"].as_str() {
                count(format!("HIGH or more, of `{label}` in {topic}"), is_flagged);
            }
        }
    }
    for (measure, (yes, all)) in counts {
        println!("  {measure:<42} {yes:>6} of {all:<6} {:>6.2}%", 100.0 * yes as f64 / all as f64);
    }
    println!();
}

fn parse(jsonl: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(jsonl).into_iter().map(Result::unwrap).collect()
}
