//! Reading, verifying and pruning a log.

use std::fs::File;

use crate::common::{Finish, Ran, Scratch, wait_until};
use crate::log::{Background, Writer, json_lines};

fn audit(scratch: &Scratch, args: &str) -> Ran {
    scratch.sbx(["audit"]).args(args.split(' ')).ran()
}

fn commands(scratch: &Scratch, args: &str) -> Vec<String> {
    let runs = json_lines(&audit(scratch, &format!("tail --json {args}")).ok().stdout);
    runs.iter().map(|run| run["command"].as_str().unwrap().into()).collect()
}

/// A refusal is the quickest way to have sbx itself add a record.
fn refuse(scratch: &Scratch, word: &str) {
    scratch.write("deny.toml", "[commands]\ndeny = ['echo']");
    scratch.sbx(["run", "-p", "deny.toml", "--", "echo", word]).ran().exits(126);
}

#[test]
fn with_no_log_there_is_nothing_to_show_and_nothing_is_made() {
    let scratch = Scratch::new();
    audit(&scratch, "tail").ok().says("no such runs");
    audit(&scratch, "verify").ok().prints("intact: 0 records");
    audit(&scratch, "prune").ok().prints("removed 0 runs");
    assert!(!scratch.state().exists());
}

#[test]
fn tail_filters_and_reads_across_files() {
    let scratch = Scratch::new();
    Writer::new(&scratch.state()).runs(30, "a", 3).rotate().runs(2, "a", 0).rotate();
    refuse(&scratch, "no");
    assert_eq!(commands(&scratch, "-n 4"), ["echo 29", "echo 0", "echo 1", "echo no"]);
    assert_eq!(commands(&scratch, "--task task-7"), ["echo 7", "echo 17", "echo 27"]);
    assert_eq!(commands(&scratch, "--blocked"), ["echo no"]);
    assert_eq!(commands(&scratch, "--since 2h").len(), 3);
    assert_eq!(commands(&scratch, "--since 4d").len(), 33);
    assert_eq!(commands(&scratch, "-n 0").len(), 0);
    let table = audit(&scratch, "tail").ok().prints("refused").stdout;
    assert_eq!(table.lines().count(), 21);
    assert!(table.starts_with("TIME") && !table.contains('\x1b'));
    audit(&scratch, "tail --color always").ok().prints("\x1b[32mok");
    audit(&scratch, "verify").ok().prints(&crate::log::intact(&scratch.state(), 65));
}

#[test]
fn verify_names_the_first_record_that_was_touched() {
    let scratch = Scratch::new();
    Writer::new(&scratch.state()).runs(5, "a", 0);
    let path = scratch.state().join("audit.jsonl");
    let lines: Vec<String> = scratch.read(&path).lines().map(|line| format!("{line}\n")).collect();
    let verify_after = |change: &dyn Fn(&mut Vec<String>), problem: &str| {
        let mut lines = lines.clone();
        change(&mut lines);
        scratch.write(&path, lines.concat());
        audit(&scratch, "verify").exits(1).prints(&format!("audit.jsonl:{problem}"));
    };
    for at in [0, 4, 9] {
        let problem = format!("{0}: record {0} was edited", at + 1);
        verify_after(
            &|lines| lines[at] = lines[at].replacen("\"id\":\"", "\"id\":\"0", 1),
            &problem,
        );
        verify_after(&|lines| lines[at] = lines[at].replace("\":", "\": "), &problem);
    }
    verify_after(&|lines| drop(lines.remove(0)), "1: record 1 was removed");
    verify_after(&|lines| drop(lines.drain(3..6)), "4: records 4 to 6 were removed");
    verify_after(&|lines| lines.swap(0, 1), "1: record 1 was reordered");
    verify_after(&|lines| lines.swap(2, 7), "3: record 3 was reordered");
    verify_after(&|lines| lines[4].replace_range(50.., "\n"), "6: record 5 was removed");
    let reseal = |lines: &mut Vec<String>| {
        let sealed = lines[2].split(",\"hash\"").next().unwrap().replace("echo", "true");
        lines[2] = format!("{sealed},\"hash\":\"{}\"}}\n", crate::log::sha256(&sealed));
    };
    verify_after(&reseal, "4: record 3 was edited");
}

#[test]
fn a_kept_head_shows_that_the_end_was_cut_off() {
    let scratch = Scratch::new();
    Writer::new(&scratch.state()).runs(2, "a", 0);
    let head = audit(&scratch, "verify --json").ok().json()["head"].as_str().unwrap().to_owned();
    refuse(&scratch, "later");
    audit(&scratch, &format!("verify --head {head}")).ok();
    scratch.sh("sed -i '4,$d' ~/.local/state/sbx/audit.jsonl").ok();
    audit(&scratch, "verify").ok();
    audit(&scratch, &format!("verify --head {head}")).exits(1).prints("cut short");
}

#[test]
fn a_line_torn_at_any_point_hides_nothing() {
    let scratch = Scratch::new();
    refuse(&scratch, "first");
    refuse(&scratch, "törn");
    let path = scratch.state().join("audit.jsonl");
    let whole = scratch.read(&path);
    let start = whole.find('\n').unwrap() + 1;
    let cuts =
        [start + 1, whole.find('ö').unwrap() + 1, whole.rfind(":2,").unwrap() + 2, whole.len() - 2];
    for (cut, padding) in cuts.into_iter().zip([0, 0, 4096, 0]) {
        scratch.write(&path, [&whole.as_bytes()[..cut], &vec![0; padding]].concat());
        refuse(&scratch, "last");
        assert_eq!(commands(&scratch, "-n 9"), ["echo first", "echo last"]);
        audit(&scratch, "verify")
            .ok()
            .prints(&crate::log::intact(&scratch.state(), 2))
            .prints("1 line torn");
    }
    scratch.write(&path, whole.trim_end());
    refuse(&scratch, "last");
    audit(&scratch, "verify").ok().prints(&crate::log::intact(&scratch.state(), 3));
}

#[test]
fn prune_leaves_a_log_that_verifies_and_excuses_no_more() {
    let scratch = Scratch::new();
    let mut writer = Writer::new(&scratch.state());
    writer
        .runs(3, "a", 200)
        .rotate()
        .runs(4, "a", 91)
        .runs(5, "a", 89)
        .rotate()
        .runs(2, "a", 9)
        .runs(1, "a", 0);
    for (args, removed, left) in [("prune", 7, 8), ("prune", 0, 8), ("prune --older-than 1w", 7, 1)]
    {
        audit(&scratch, args).ok().prints(&format!("removed {removed} runs"));
        audit(&scratch, "verify").ok();
        assert_eq!(commands(&scratch, "-n 99").len(), left);
    }
    scratch.sh("cd ~/.local/state/sbx; cp -a . ~/saved; sed -i 1d audit.0*.jsonl").ok();
    audit(&scratch, "verify").exits(1).prints("record 29 was removed");
    scratch.sh("cp -a ~/saved/. ~/.local/state/sbx").ok();
    audit(&scratch, "prune --older-than 0").ok().prints("removed 1 run ");
    refuse(&scratch, "after");
    audit(&scratch, "verify").ok().prints(&crate::log::intact(&scratch.state(), 2));
}

#[test]
fn follow_goes_on_across_rotation_and_pruning() {
    let scratch = Scratch::new();
    Writer::new(&scratch.state()).runs(2, "a", 100);
    let out = File::create(scratch.work.join("out")).unwrap();
    let _tail =
        Background::spawn(scratch.sbx(["audit", "tail", "-f", "--json", "-n1"]).stdout(out));
    let wait_for =
        |count| wait_until("tail prints", || scratch.read("out").matches('\n').count() >= count);
    wait_for(1);
    refuse(&scratch, "before");
    wait_for(2);

    // Blank lines fill the file without adding to the chain.
    scratch.sh("yes \"$(printf %9999s)\" | head -n 1700 >> ~/.local/state/sbx/audit.jsonl").ok();
    refuse(&scratch, "rotated");
    assert!(scratch.state().join("audit.000000000005.jsonl").exists());
    audit(&scratch, "prune").ok().prints("removed 2 runs");
    refuse(&scratch, "pruned");
    wait_for(4);
    let shown: Vec<_> =
        json_lines(&scratch.read("out")).iter().map(|run| run["command"].clone()).collect();
    assert_eq!(shown, ["echo 1", "echo before", "echo rotated", "echo pruned"]);
    audit(&scratch, "verify").ok();
}

#[test]
fn since_agrees_with_a_plain_filter_however_the_clock_jumped() {
    let scratch = Scratch::new();
    let mut writer = Writer::new(&scratch.state());
    writer
        .runs(2, "a", 0)
        .runs(3, "a", 400)
        .rotate()
        .runs(1, "a", 2)
        .runs(2, "a", -3)
        .runs(1, "a", 9);
    refuse(&scratch, "no");
    let all = json_lines(&audit(&scratch, "tail --json -n 100").ok().stdout);
    for (hours, count) in [(1, 5), (60, 6), (300, 7), (10_000, 10)] {
        let since = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours);
        let mut kept = all.clone();
        kept.retain(|run| {
            run["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() >= since
        });
        assert_eq!(kept.len(), count);
        assert_eq!(
            json_lines(&audit(&scratch, &format!("tail --json --since {hours}h")).ok().stdout),
            kept
        );
    }
}
