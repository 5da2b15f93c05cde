//! A named sandbox that sbx 0.2.0 started, which outlives the upgrade.

use crate::common::wait_until;
use crate::{V0_2, repository};

#[test]
fn one_in_use_is_listed_refuses_a_join_and_stops_with_its_work_kept() {
    let Some(scratch) = repository(V0_2) else { return };
    scratch
        .sh("old run --join dev -c '(echo kept > ~/work.txt; touch begun; sleep 120) >&- 2>&- &'")
        .ok();
    wait_until("its command has begun", || scratch.work.join("begun").exists());
    let listed = scratch.sh("sbx ps --json").ok().json();
    assert_eq!(listed["name"], "dev");
    assert!(listed["processes"].as_u64().unwrap() > 0, "{listed}");

    scratch.sh("sbx run --join dev -- touch ran").exits(125).says("sbx stop dev");
    assert!(!scratch.work.join("ran").exists());
    scratch.sh("old run --join dev -c 'cat ~/work.txt'").ok().prints("kept");

    scratch.sh("sbx stop dev").ok();
    assert_eq!(scratch.sh("sbx ps --json").ok().stdout, "");
    scratch.sh("sbx leftovers restore ~/work.txt").ok();
    assert_eq!(scratch.read(scratch.home.join("work.txt")), "kept\n");
    scratch.sh("sbx run --join dev -- touch ran && test -e ran").ok();
}

#[test]
fn an_idle_one_starts_anew_and_its_stage_is_kept() {
    let Some(scratch) = repository(V0_2) else { return };
    scratch.sh("old run --join dev --stage -c 'touch /tmp/first; echo kept > file'").ok();
    scratch.sh("sbx run --join dev -- test -e /tmp/first").exits(1).says("starts anew");
    scratch.sh("sbx stop dev && ! test -e file && sbx changes apply").ok();
    assert_eq!(scratch.read("file"), "kept\n");
}

#[test]
fn the_lines_of_one_that_ended_go_to_whoever_next_joins_or_stops_it() {
    for next in ["sbx run --join dev -- true", "sbx stop dev"] {
        let Some(scratch) = repository(V0_2) else { return };
        // The file is written after the command has ended, so no client hears of it.
        let late = "(until test -e go; do sleep 0.05; done; echo kept > ~/late.txt) >&- 2>&- &";
        scratch.sh(&format!("SBX_TEST_IDLE_MS=300 old run --join dev -c '{late}'; touch go")).ok();
        let has_ended = "cd ~/.local/state/sbx/named && test -s *.said && ! test -e *.sock";
        wait_until("it has ended by itself", || scratch.sh(has_ended).code == Some(0));
        scratch.sh(next).ok().says("~/late.txt");
        scratch.sh("sbx leftovers restore ~/late.txt").ok();
        assert_eq!(scratch.read(scratch.home.join("late.txt")), "kept\n");
    }
}
