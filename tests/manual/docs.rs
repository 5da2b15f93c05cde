//! The manual's transcripts, profiles, messages and links are real.

use std::path::{Path, PathBuf};

use crate::common::{Finish, Scratch, need};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_below(&path));
        } else {
            files.push(path);
        }
    }
    files
}

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(ROOT);
    let manual = files_below(&root.join("docs")).into_iter();
    let read = |page: PathBuf| (page.clone(), std::fs::read_to_string(page).unwrap());
    let top = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"];
    manual.chain(top.map(|name| root.join(name))).map(read).collect()
}

#[test]
fn the_index_lists_every_page() {
    let docs = Path::new(ROOT).join("docs");
    let index = include_str!("../../docs/README.md");
    for page in files_below(&docs).iter().filter(|page| !page.ends_with("README.md")) {
        let link = format!("({})", page.strip_prefix(&docs).unwrap().display());
        assert!(index.contains(&link), "{link}");
    }
}

#[test]
fn the_page_of_keys_is_current() {
    let Some(jq) = need("jq") else { return };
    let scratch = Scratch::new();
    let mut command = scratch.command(jq);
    command.current_dir(ROOT).args(["-rf", "scripts/lib/keys.jq", "profiles/sbx.schema.json"]);
    let kept = include_str!("../../docs/reference/keys.md");
    assert!(command.ran().ok().stdout == kept, "keys.md is out of date; run scripts/regenerate");
}

#[test]
fn troubleshooting_quotes_words_that_the_program_has() {
    let mut source = String::new();
    for file in files_below(&Path::new(ROOT).join("src")) {
        // A long string goes on after a backslash and the next line's indent.
        for piece in std::fs::read_to_string(file).unwrap().split("\\\n") {
            source.push_str(piece.trim_start());
        }
    }
    let rows = include_str!("../../docs/troubleshooting.md").lines();
    let cells = rows.filter_map(|row| Some(row.strip_prefix("| ")?.split_once(" | ")?.0));
    let messages: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(messages.len() > 30);
    let words = messages.iter().flat_map(|message| message.split('…')).map(str::trim);
    let missing: Vec<_> = words.filter(|words| !source.contains(words)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn each_run_that_a_guide_shows_would_start() {
    let mut count = 0;
    for page in files_below(&Path::new(ROOT).join("docs/guides")) {
        let text = std::fs::read_to_string(&page).unwrap();
        let scratch = Scratch::new();
        scratch.sh("git init -q").ok();
        scratch.mkdir(scratch.home.join("datasets"));
        for rest in text.lines().filter_map(|line| line.strip_prefix("sbx run ")) {
            let ran = scratch.sh(&format!("sbx run --dry-run {rest}"));
            assert_eq!(ran.code, Some(0), "{}: {rest}: {ran:?}", page.display());
            count += 1;
        }
    }
    assert!(count > 10, "only {count} commands were found");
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

/// The anchors that GitHub gives a page's headings.
fn anchors(text: &str) -> Vec<String> {
    let prose = text.split("```").step_by(2).flat_map(str::lines);
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    prose.filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn links_lead_somewhere_and_the_tests_that_are_named_exist() {
    let tests = Path::new(ROOT).join("tests");
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(file.exists(), "{}: {target}", page.display());
            if !anchor.is_empty() {
                let anchors = anchors(&std::fs::read_to_string(file).unwrap());
                assert!(anchors.iter().any(|it| it == anchor), "{}: {target}", page.display());
            }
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
