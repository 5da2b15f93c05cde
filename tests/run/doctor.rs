//! `sbx doctor`.

use crate::common::{Finish, Scratch, each_user, need};
use serde_json::{Value, json};

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

fn bwrap_that_says(scratch: &Scratch, complaint: &str) -> String {
    let script = format!("#!/bin/sh\necho 'bwrap: {complaint}' >&2\nexit 1\n");
    scratch.write_script(scratch.bin.join("bwrap"), &script).display().to_string()
}

#[test]
fn every_backend_is_tried_and_nothing_is_logged() {
    let Some(bwrap) = need("bwrap") else { return };
    each_user(|scratch| {
        let found = scratch.sbx(["doctor", "--json"]).ran().ok().json();
        assert_eq!(column(&found["backends"], "status"), json!(["works", "works", "works"]));
        assert_eq!(column(&found["routes"], "backend"), json!(["bwrap", "bwrap", "bwrap", null]));
        let version = scratch.command(&bwrap).arg("--version").ran().stdout;
        assert_eq!(found["bwrap"]["version"], version.trim().trim_start_matches("bubblewrap "));
        let help = scratch.command(&bwrap).arg("--help").ran().stdout;
        let features = found["bwrap"]["features"].as_array().unwrap();
        assert_eq!(features.contains(&json!("overlay")), help.contains("--overlay "));
        assert_eq!(scratch.sbx(["audit", "tail", "--json"]).ran().stdout, "");
        let by = found["limits"]["by"].as_str().unwrap();
        let limited = scratch.sbx(["run", "--memory", "1G", "cat", "/proc/self/cgroup"]).ran().ok();
        assert_eq!(limited.stdout.contains("sbx-limits"), by == "cgroup");
        scratch
            .sbx(["doctor"])
            .ran()
            .ok()
            .prints(by)
            .prints("weaker: git's hooks")
            .prints("run works");
    });
}

#[test]
fn each_fault_of_bwrap_has_its_cure() {
    let scratch = Scratch::new();
    for (complaint, cure) in [
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "bwrap\" flags=(unconfined)"),
        ("No permissions to create new namespace", "--security-opt seccomp=unconfined"),
        ("something new", "reinstall bubblewrap"),
    ] {
        let path = bwrap_that_says(&scratch, complaint);
        scratch.sbx(["doctor", "--bwrap", &path]).ran().exits(1).prints(complaint).prints(cure);
    }
    let found = scratch.sbx(["doctor", "--json"]).ran().ok().json();
    assert_eq!(column(&found["backends"], "status"), json!(["fails", "works", "works"]));
    assert_eq!(found["routes"][0]["backend"], "landlock");
    let missing = scratch.sbx(["doctor", "--bwrap", "/no/bwrap"]).ran().exits(1);
    missing.prints("was not found").prints("install");
}

#[test]
fn a_bwrap_that_hangs_or_runs_nothing_fails() {
    let scratch = Scratch::new();
    for body in ["exit 0", "exec sleep 600"] {
        let path = scratch.write_script("../odd", &format!("#!/bin/sh\n{body}\n"));
        let found = scratch.sbx(["doctor", "--json", "--bwrap"]).arg(path).ran().exits(1).json();
        assert_eq!(found["backends"][0]["status"], "fails");
    }
}

#[test]
fn direct_alone_is_no_sandbox() {
    let scratch = Scratch::new();
    bwrap_that_says(&scratch, "broken");
    let found = scratch.sbx(["doctor", "--json", "-p", "tiered"]).ran().exits(1).json();
    assert_eq!(column(&found["routes"], "backend"), json!(["direct", "direct", null, null]));
    let profile = scratch.write("../p.toml", "process.hostname = 'box'");
    let found = scratch.sbx(["doctor", "--json", "-p"]).arg(profile).ran().exits(1).json();
    assert_eq!(column(&found["backends"], "status"), json!(["fails", "unfit", "unfit"]));
}

#[test]
fn an_older_kernel_is_said_to_be_weaker() {
    if !cfg!(debug_assertions) {
        return crate::common::skip("only a debug build can stand in for an older kernel");
    }
    let scratch = Scratch::new();
    bwrap_that_says(&scratch, "broken");
    let on = |abi| scratch.sbx(["doctor"]).env("SBX_TEST_LANDLOCK_ABI", abi).ran();
    on("2").ok().prints("can be signalled").prints("truncation");
    on("0").exits(1).prints("Linux 5.19").prints("No sandboxed run works");
}

#[test]
fn other_systems_block_everything() {
    let scratch = Scratch::new();
    for (os, backends) in [
        ("macos", json!(["sandbox_exec"])),
        ("Windows", json!(["job_object", "app_container", "windows_sandbox"])),
        ("plan9", json!([])),
    ] {
        let found = scratch.sbx(["doctor", "--json", "--os", os]).ran().exits(1).json();
        assert_eq!(column(&found["backends"], "name"), backends);
        assert_eq!(column(&found["routes"], "route"), json!([[], [], [], []]));
    }
    scratch.sbx(["doctor", "--os", "macos"]).ran().prints("not implemented").prints("--target");
    scratch.sbx(["doctor", "--os", "linux"]).ran().ok();
}
