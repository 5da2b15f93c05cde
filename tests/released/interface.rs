//! Each release's commands, flags, JSON fields and statuses.

use serde_json::Value;

use crate::common::Scratch;
use crate::repositories;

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
    for scratch in repositories() {
        scratch.sh("old completions --man man").ok();
        let mut count = 0;
        for page in scratch.work.join("man/man1").read_dir().unwrap() {
            let words = page.unwrap().file_name().to_str().unwrap()[3..]
                .replace(".1", "")
                .replace('-', " ");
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
    for scratch in repositories() {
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
            let [old, new] =
                ["old", "sbx"].map(|program| scratch.sh(&format!("{program} {words}")));
            assert_eq!(new.code, old.code, "{words}: {new:?}");
            let first =
                |text: &str| serde_json::Deserializer::from_str(text).into_iter::<Value>().next();
            let printed = first(&old.stdout).unwrap_or_else(|| panic!("{words}: {old:?}")).unwrap();
            assert_has_fields(&first(&new.stdout).unwrap().unwrap(), &printed, words);
        }
    }
}
