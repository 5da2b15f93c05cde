//! The release's commands, flags, JSON fields, statuses and scan ids.

use serde_json::Value;

use crate::common::Scratch;
use crate::repository;

/// It asks for approval, and with `stand_in` it only prints.
const RISKY: &str = "-c \"$PWD/tools/git reset --hard\"";

fn stand_in(scratch: &Scratch) {
    scratch.write_script("tools/git", "#!/bin/sh\necho ran\n");
}

fn flags(help: &str) -> Vec<&str> {
    let rows = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
    let terms = rows.flat_map(|row| row.split("  ").next().unwrap().split([' ', ',']));
    terms.filter(|word| word.starts_with('-')).collect()
}

#[test]
fn every_command_flag_and_variable_is_still_there() {
    let Some(scratch) = repository() else { return };
    scratch.sh("old completions --man man").ok();
    let mut count = 0;
    for page in scratch.work.join("man/man1").read_dir().unwrap() {
        let words =
            page.unwrap().file_name().to_str().unwrap()[3..].replace(".1", "").replace('-', " ");
        let [old, new] =
            ["old", "sbx"].map(|it| scratch.sh(&format!("{it} {words} --help")).ok().stdout);
        for flag in flags(&old) {
            assert!(flags(&new).contains(&flag), "sbx{words} lost {flag}");
            count += 1;
        }
        for variable in old.split([' ', '\n', ']']).filter(|word| word.starts_with("SBX_")) {
            assert!(new.contains(variable), "sbx{words} lost {variable}");
        }
    }
    assert!(count > 150, "only {count} flags were found");
}

/// Each field of `old` is in `new`, with a value of the same type.
fn assert_has_fields(new: &Value, old: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().for_each(|(name, value)| {
            let path = format!("{path}.{name}");
            assert_has_fields(new.get(name).unwrap_or_else(|| panic!("no {path}")), value, &path);
        }),
        (Value::Array(old), Value::Array(new)) => {
            assert!(old.is_empty() || !new.is_empty(), "{path} is empty");
            old.iter().zip(new).take(1).for_each(|(old, new)| assert_has_fields(new, old, path));
        }
        (Value::Null, _) => {}
        _ => assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{path}"),
    }
}

#[test]
fn json_keeps_its_fields_and_each_command_its_status() {
    let Some(scratch) = repository() else { return };
    stand_in(&scratch);
    scratch.write("bad.toml", "levl = 1");
    scratch.write("../outside", "");
    for words in [
        "run --json -c 'echo {}; exit 3'",
        "run --json -t 0.2 -- sleep 30",
        "run --json -- no-such-program",
        "run --json -p no-such -- true",
        "run --json --explain -- cat ../outside",
        "run --json --stage -- touch new",
        &format!("run --json {RISKY}"),
        &format!("run --json --dry-run {RISKY}"),
        &format!("check --json {RISKY}"),
        "check --json --sql 'DROP TABLE t'",
        "changes list --json",
        "audit tail --json -n 1",
        "why --json ../outside",
        "why --json example.org",
        "profile show --json strict",
        "profile validate --format json bad.toml",
        "doctor --json",
    ] {
        let [old, new] = ["old", "sbx"].map(|program| scratch.sh(&format!("{program} {words}")));
        assert_eq!(new.code, old.code, "{words}: {new:?}");
        let first =
            |text: &str| serde_json::Deserializer::from_str(text).into_iter::<Value>().next();
        let printed = first(&old.stdout).unwrap_or_else(|| panic!("{words}: {old:?}")).unwrap();
        assert_has_fields(&first(&new.stdout).unwrap().unwrap(), &printed, words);
    }
}

#[test]
fn its_scan_ids_still_approve() {
    let Some(scratch) = repository() else { return };
    stand_in(&scratch);
    scratch.write("script.sh", "./tools/git reset --hard\n");
    scratch.write("ours.toml", "extends = ['strict', 'node']\n[filesystem]\ntoolchains = false");
    scratch.write("bare.json", r#"{"extends": [], "commands": {"allow": []}}"#);
    let id = |program: &str, words: &str| {
        let verdict = scratch.sh(&format!("{program} check --json {words}")).json();
        verdict["scan_id"].as_str().unwrap().to_owned()
    };
    let profiles = "default readonly minimal diagnostics strict agent tiered rust python node \
        ours.toml bare.json";
    let flags = [
        "--read tools --write /tmp --hide .env --hide '~/key' -e A=b -e C",
        "--allow-host example.org --connect 1 --publish 2:3 -t 5 --memory 1G",
        "--net --backend bwrap --level 3",
    ];
    let named = profiles.split_whitespace().map(|name| format!("-p {name}"));
    for options in named.chain(flags.map(String::from)) {
        let words = format!("{options} {RISKY}");
        assert_eq!(id("sbx", &words), id("old", &words), "{words}");
    }
    assert_eq!(id("SBX_TIMEOUT=9 sbx", RISKY), id("SBX_TIMEOUT=9 old", RISKY));
    assert_eq!(id("sbx", "--sql 'DROP TABLE t'"), id("old", "--sql 'DROP TABLE t'"));

    scratch.write("sbx.toml", "limits.timeout = 60");
    for words in [RISKY, "-- sh script.sh"] {
        let approve = format!("--approve {} {words}", id("old", words));
        scratch.sh(&format!("sbx run {words}")).exits(126);
        scratch.sh(&format!("sbx run {approve}")).ok().prints("ran");
        scratch.sh(&format!("sbx run --userns {approve}")).exits(126);
    }
}
