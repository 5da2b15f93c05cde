//! Random commands give the same tree whether run directly, staged and applied, or patched in.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::common::{Scratch, each_user, need};
use crate::{changes, latest_id, stage, stage_with, tree};

const NAMES: [&str; 5] = ["a", "b", "'c d'", r#"$'e\n"\\\xff%41'"#, "é"];
/// `$P` and `$Q` are paths. No link can be followed, so no step leaves its folder.
const STEPS: [&str; 15] = [
    "echo $N >$P",
    "seq 30 | sed s/$N/x/ >$P",
    r"printf 'no\r\nend\r'$N >>$P",
    r"{ printf '\0\377'; seq ${N}00; } >$P",
    "rm -rf $P; : >$P",
    "rm -rf $P",
    "rm -rf $P; mkdir -p $P",
    "mkdir -p $P; echo $N >$P/a",
    "rm -rf $P; mkdir -p $P/b; echo $N >$P/b/a",
    "rm -rf $P; ln -s no/where$N $P",
    "rm -rf $Q; mv -T $P $Q",
    "cp -RPT $P $Q",
    "chmod 755 $P",
    "chmod 700 $P",
    "chmod u+x,go-r $P",
];

fn script(steps: std::ops::Range<usize>) -> impl Strategy<Value = String> {
    let path = || {
        prop::collection::vec(prop::sample::select(&NAMES[..]), 1..3)
            .prop_map(|names| names.join("/"))
    };
    let step =
        (prop::sample::select(&STEPS[..]), path(), path(), 1..10).prop_map(|(step, p, q, n)| {
            format!("N={n}; {}\n", step.replace("$P", &p).replace("$Q", &q))
        });
    prop::collection::vec(step, steps)
        .prop_map(|steps| format!("exec 2>/dev/null\n{}true", steps.concat()))
}

fn for_random_scripts(check: impl Fn(&Scratch)) {
    let cases = std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 200,
        failure_persistence: None,
        ..Config::default()
    };
    let result =
        TestRunner::new(config).run(&(script(10..30), script(3..20)), |(prepare, change)| {
            each_user(|scratch| {
                run_both_ways(scratch, &prepare, &change);
                check(scratch);
            });
            Ok(())
        });
    result.unwrap();
}

/// Leaves the direct run's result in `../direct`.
fn run_both_ways(scratch: &Scratch, prepare: &str, change: &str) {
    scratch.sh(prepare).ok();
    scratch.sh(&format!("cp -a . ../direct && cd ../direct || exit\n{change}")).ok();
    let before = tree(scratch, ".");
    // As two runs, the second going on from the first.
    let lines: Vec<&str> = change.lines().collect();
    let (first, second) = lines.split_at(lines.len().div_ceil(2));
    stage(scratch, &format!("{}\ntouch marker", first.join("\n")));
    stage_with(scratch, &["--onto", &latest_id(scratch)], &second.join("\n")).ok();
    scratch.sh("touch ../direct/marker").ok();
    assert_eq!(tree(scratch, "."), before);
}

#[test]
fn apply_gives_the_tree_of_a_direct_run_and_undo_the_old_one() {
    for_random_scripts(|scratch| {
        let before = tree(scratch, ".");
        changes(scratch, "apply").ok();
        assert_eq!(tree(scratch, "."), tree(scratch, "../direct"));
        changes(scratch, "undo").ok();
        assert_eq!(tree(scratch, "."), before);
    });
}

#[test]
fn git_applies_the_diff_and_gets_the_same_files() {
    let Some(_) = need("git") else { return };
    for_random_scripts(|scratch| {
        // No patch can remove an empty folder, and one may be in a new file's way.
        scratch.sh("find . -mindepth 1 -type d -empty -delete").ok();
        scratch.sh("set -o pipefail; sbx changes diff | git apply --whitespace=nowarn").ok();
        let as_git_sees = |folder: &str| {
            scratch
                .sh(&format!("cd {folder} && git init -q && git add -A && git ls-files -s"))
                .ok()
                .stdout
        };
        assert_eq!(as_git_sees("."), as_git_sees("../direct"));
    });
}

#[test]
fn locked_folders_pipes_and_the_workspaces_own_mode_come_out_the_same() {
    each_user(|scratch| {
        let prepare = "mkdir -p fixed/in doomed/in; touch fixed/in/a doomed/in/a; chmod 555 fixed/in fixed doomed/in";
        let change =
            "chmod u+w fixed/in doomed/in; echo 1 >fixed/in/b; chmod u-w fixed/in; rm -r doomed
            mkdir -p shut/in; echo 2 >shut/in/a; ln shut/in/a twin; chmod 0 twin shut/in shut
            mkfifo -m 640 pipe; mkdir -m 1777 sticky; chmod 750 .\ntrue\ntrue\ntrue";
        run_both_ways(scratch, prepare, change);
        changes(scratch, "diff").ok();
        let before = tree(scratch, ".");
        changes(scratch, "apply").ok();
        changes(scratch, "undo").ok();
        assert_eq!(tree(scratch, "."), before);
        changes(scratch, "apply").ok();
        let opened = |folder: &str| {
            let script = format!(
                "cd {folder}; for p in shut shut/in twin; do stat -c %a $p; chmod u+rwx $p; done"
            );
            scratch.sh(&script).ok().stdout + &tree(scratch, folder)
        };
        assert_eq!(opened("."), opened("../direct"));
    });
}
