//! Each `console` block of the README and the manual runs, and prints what it shows.

use std::path::{Path, PathBuf};

use crate::common::Scratch;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let read = |page: PathBuf| (page.clone(), std::fs::read_to_string(page).unwrap());
    let top = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"];
    manual.chain(top.map(|name| root.join(name))).map(read).collect()
}

#[test]
fn the_readme_lists_every_page() {
    let (_, table) = include_str!("../../README.md").split_once("## Manual").unwrap();
    for (page, _) in pages().iter().filter(|(page, _)| page.parent().unwrap().ends_with("docs")) {
        let link = format!("(docs/{})", page.file_name().unwrap().display());
        assert!(table.contains(&link), "{link}");
    }
}

/// Ids, times and durations differ from run to run, so each word that has a digit is alike.
fn masked(text: &str) -> Vec<String> {
    let mask = |word: &str| {
        let is_id =
            word.len() >= 8 && word.trim_end_matches(';').chars().all(|c| c.is_ascii_hexdigit());
        let varies = is_id || word.matches([':', '-']).count() == 2 || word.ends_with('s');
        if is_id || (varies && word.starts_with(|c: char| c.is_ascii_digit())) {
            "#".into()
        } else {
            word.into()
        }
    };
    text.split_whitespace().map(mask).collect()
}

#[test]
fn the_transcripts_are_real() {
    let mut count = 0;
    for (page, text) in pages() {
        for block in text.split("```console").skip(1) {
            let scratch = Scratch::ordinary();
            scratch.sh("git init -q").ok();
            for step in block.split("\n```").next().unwrap().split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                scratch.sh(&format!("exec >../screen 2>&1; {command}"));
                let printed = (scratch.read("../screen"))
                    .replace(scratch.work.to_str().unwrap(), "/home/me/project")
                    .replace(scratch.home.to_str().unwrap(), "/home/me");
                assert_eq!(
                    masked(&printed),
                    masked(shown),
                    "{}: $ {command}\n{printed}",
                    page.display()
                );
                count += 1;
            }
        }
    }
    assert!(count > 10, "only {count} commands were found");
}

#[test]
fn the_profiles_that_are_shown_validate() {
    for (page, text) in pages() {
        let blocks =
            text.split("```toml\n").skip(1).map(|block| block.split("```").next().unwrap());
        // The others are sbx's settings file, and other programs' files.
        for block in blocks.filter(|block| {
            ["[filesystem]", "[network]", "[limits]", "[scan]"]
                .iter()
                .any(|table| block.contains(table))
        }) {
            let scratch = Scratch::new();
            let name = match block {
                _ if block.contains("workspaces =") => "personal.toml",
                _ if block.contains("[ceiling]") => "policy.toml",
                _ => "shown.toml",
            };
            scratch.write(name, block);
            let against = if name == "policy.toml" { "--against" } else { "" };
            let ran = scratch.sh(&format!("sbx profile validate {against} {name}"));
            assert_eq!(ran.code, Some(0), "{}: {ran:?}", page.display());
        }
    }
}

#[test]
fn links_lead_somewhere_and_the_tests_that_are_named_exist() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(page.with_file_name(target).exists(), "{}: {target}", page.display());
        }
        let named = text.split('`').filter_map(|code| code.split_once(".rs::"));
        for (file, test) in named {
            let source = std::fs::read_to_string(tests.join(format!("{file}.rs"))).unwrap();
            assert!(
                source.contains(&format!("fn {test}(")),
                "{}: {file}.rs::{test}",
                page.display()
            );
        }
    }
}
