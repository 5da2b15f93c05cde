//! The modules depend in one direction, the one that the architecture page draws.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

fn sources(folder: &Path) -> Vec<(String, String)> {
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => sources(&path),
        false => vec![(path.display().to_string(), std::fs::read_to_string(path).unwrap())],
    };
    folder.read_dir().unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

/// `text` without the items that only tests have. rustfmt ends an item at the indent where it began.
fn without_tests(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut kept = String::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if line.trim() == "#[cfg(test)]" || line.trim().starts_with("#[cfg(all(test,") {
            lines.find(|next| {
                let is_comment = next.trim_start().starts_with("//");
                indent(next) == indent(line) && next.ends_with([';', '}', ',']) && !is_comment
            });
        } else {
            kept.extend([line, "\n"]);
        }
    }
    kept
}

fn first_name(path: &str) -> &str {
    let path = path.trim_start();
    &path[..path.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(path.len())]
}

/// The first name of each path that follows `prefix`, as in `prefix::a` or `prefix::{a, b::{c, d}}`.
fn names_after<'a>(text: &'a str, prefix: &str) -> Vec<&'a str> {
    let mut names = Vec::new();
    for (start, _) in text.match_indices(prefix).filter(|(at, _)| !text[..*at].ends_with(':')) {
        let rest = &text[start + prefix.len()..];
        names.push(first_name(rest));
        let mut depth = 0;
        for (at, character) in rest.char_indices() {
            match character {
                '{' => depth += 1,
                '}' => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                break;
            }
            if depth == 1 && matches!(character, '{' | ',') {
                names.push(first_name(&rest[at + 1..]));
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// Each use of a module that comes earlier in `order`, also by a name that `lib.rs` exports.
fn upward_uses(source: &Path, order: &[&str]) -> Vec<String> {
    let library = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let mut found = Vec::new();
    for (rank, module) in order.iter().enumerate() {
        for (file, text) in sources(&source.join(module)) {
            let file = Path::new(&file).strip_prefix(source).unwrap();
            let depth = file.iter().filter(|part| *part != "mod.rs").count();
            let product = without_tests(&text);
            let mut names = names_after(&product, "crate::");
            names.extend(names_after(&product, &"super::".repeat(depth)));
            for higher in &order[..rank] {
                let exported = names_after(&library, &format!("pub use {higher}::"));
                if names.iter().any(|name| name == higher || exported.contains(name)) {
                    found.push(format!("{} uses {higher}", file.display()));
                }
            }
        }
    }
    found
}

#[test]
fn an_upward_use_is_seen_however_it_is_written() {
    let scratch = crate::common::Scratch::new();
    scratch.write("lib.rs", "pub use high::{Exported, Other};");
    scratch.write("high/mod.rs", "use crate::low::A;");
    for (text, is_upward) in [
        ("use crate::high::A;", true),
        ("use crate::{low, high};", true),
        ("use crate::{\n    low::{A, B},\n    high::C,\n};", true),
        ("use crate::Exported;", true),
        ("use super::high;", true),
        ("#[cfg(test)]\nmod tests;\nuse crate::high::A;", true),
        ("#[cfg(test)]\nmod tests {\n    fn a() {}\n}\n\nfn b() {\n    crate::high::c();\n}", true),
        ("#[cfg(test)]\nmod tests {\n    fn a() {}\n    use crate::high::A;\n}", false),
        ("use crate::{low::{a, high}, higher};", false),
    ] {
        scratch.write("low/mod.rs", text);
        let expected = if is_upward { vec!["low/mod.rs uses high"] } else { vec![] };
        assert_eq!(upward_uses(&scratch.work, &["high", "low"]), expected, "{text}");
    }
}

#[test]
fn a_module_uses_only_those_that_are_listed_after_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let page = include_str!("../../docs/internals/architecture.md");
    let order: Vec<&str> =
        page.lines().filter_map(|row| Some(row.strip_prefix("| `")?.split_once("/`")?.0)).collect();
    let folders = source.read_dir().unwrap().flatten().filter(|entry| entry.path().is_dir());
    assert_eq!(folders.count(), order.len(), "the page lists {order:?}");
    assert_eq!(upward_uses(&source, &order), [""; 0]);
}

/// For each module in `folder`, the others there that it uses, also by way of `mod.rs`.
fn uses_within(folder: &Path, module: &str) -> BTreeMap<String, BTreeSet<String>> {
    let parent = std::fs::read_to_string(folder.join("mod.rs")).unwrap_or_default();
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let stems = entries.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned());
    let children: BTreeSet<String> =
        stems.filter(|name| name != "mod" && name != "tests").collect();
    let mut owners: BTreeMap<&str, &String> = children.iter().map(|it| (it.as_str(), it)).collect();
    for child in &children {
        owners.extend(
            names_after(&parent, &format!("use {child}::")).into_iter().map(|it| (it, child)),
        );
    }
    let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (file, text) in sources(folder).into_iter().filter(|(file, _)| file.ends_with(".rs")) {
        let below = Path::new(&file).strip_prefix(folder).unwrap().with_extension("");
        let depth = below.iter().filter(|part| *part != "mod").count();
        let child = below.iter().next().unwrap().to_str().unwrap();
        let text = without_tests(&text);
        if children.contains(child) {
            let prefixes = ["super::".repeat(depth), format!("{module}::")];
            let names = prefixes.iter().flat_map(|prefix| names_after(&text, prefix));
            let used = names.filter_map(|name| owners.get(name)).filter(|it| it.as_str() != child);
            uses.entry(child.into()).or_default().extend(used.map(|it| it.to_string()));
        }
    }
    uses
}

/// The modules that are on a cycle, or between two.
fn in_cycles(mut uses: BTreeMap<String, BTreeSet<String>>) -> Vec<String> {
    for _ in 0..uses.len() {
        let left = uses.clone();
        uses.retain(|name, used| {
            used.iter().any(|it| left.contains_key(it)) && left.values().any(|it| it.contains(name))
        });
    }
    uses.into_keys().collect()
}

fn cycles_below(folder: &Path, module: &str) -> Vec<(String, Vec<String>)> {
    let own = (module.to_owned(), in_cycles(uses_within(folder, module)));
    let folders = folder.read_dir().unwrap().flatten().filter(|entry| entry.path().is_dir());
    let deeper = folders.flat_map(|entry| {
        cycles_below(&entry.path(), &format!("{module}::{}", entry.file_name().display()))
    });
    deeper.chain([own]).filter(|(_, members)| !members.is_empty()).collect()
}

#[test]
fn the_files_of_a_folder_import_each_other_in_no_cycle() {
    let scratch = crate::common::Scratch::new();
    scratch.write("mod.rs", "pub use b::{B, C};");
    scratch.write("a.rs", "#[cfg(test)]\nmod tests;\nuse super::{C, c};");
    scratch.write("b/inner.rs", "use crate::m::a::A;");
    scratch.write("c.rs", "");
    assert_eq!(in_cycles(uses_within(&scratch.work, "crate::m")), ["a", "b"]);

    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let folders = source.read_dir().unwrap().flatten().filter(|entry| entry.path().is_dir());
    let found: Vec<_> = folders
        .flat_map(|it| cycles_below(&it.path(), &format!("crate::{}", it.file_name().display())))
        .collect();
    assert_eq!(found, []);
}

/// The files that `pattern` names: a folder, a file, or `folder/{one,other}.rs`.
fn named_files(source: &Path, pattern: &str) -> Vec<String> {
    if pattern.ends_with('/') {
        return sources(&source.join(pattern)).into_iter().map(|(_, text)| text).collect();
    }
    let (folder, names) = pattern.trim_end_matches(".rs").rsplit_once('/').unwrap();
    let names = names.trim_matches(['{', '}']).split(',');
    let read = |name| {
        let file = source.join(format!("{folder}/{name}.rs"));
        std::fs::read_to_string(&file).unwrap_or_else(|error| panic!("{file:?}: {error}"))
    };
    names.map(read).collect()
}

#[test]
fn the_page_gives_the_size_of_what_a_reviewer_must_read() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let page = include_str!("../../docs/internals/architecture.md");
    let section = page.split_once("## For a security reviewer").unwrap().1;
    let section = section.split_once("\n## ").unwrap().0;
    let rows = section.lines().filter(|row| row.starts_with("| ") && !row.contains("Decides"));
    let patterns = rows.flat_map(|row| row.split('`').skip(1).step_by(2));
    let mut lines = 0;
    for text in patterns.flat_map(|pattern| named_files(&source, pattern)) {
        let product = text.split("#[cfg(test)]\nmod tests").next().unwrap().lines().map(str::trim);
        lines += product.filter(|line| !line.is_empty() && !line.starts_with("//")).count();
    }
    let claim = section.split_once("about ").unwrap().1.split_once(" lines").unwrap().0;
    let claim: usize = claim.replace(',', "").parse().unwrap();
    assert!(claim.abs_diff(lines) <= claim / 20, "the files have {lines} lines");
}
