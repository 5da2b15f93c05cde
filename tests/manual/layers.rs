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

#[test]
fn a_module_uses_only_those_that_are_listed_after_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = include_str!("../../docs/architecture.md");
    let order: Vec<&str> =
        page.lines().filter_map(|row| Some(row.strip_prefix("| `")?.split_once("/`")?.0)).collect();
    let folders =
        root.join("src").read_dir().unwrap().flatten().filter(|entry| entry.path().is_dir());
    assert_eq!(folders.count(), order.len(), "the page lists {order:?}");
    for (rank, module) in order.iter().enumerate() {
        for (file, text) in sources(&root.join("src").join(module)) {
            let product = text.split("#[cfg(test)]").next().unwrap();
            for user in &order[..rank] {
                let is_used =
                    ["::", ";"].iter().any(|end| product.contains(&format!("crate::{user}{end}")));
                assert!(!is_used, "{file} uses {user}");
            }
        }
    }
}

/// The first name of each path that follows `prefix`, as in `prefix::a` or `prefix::{a, b::c}`.
fn names_after<'a>(text: &'a str, prefix: &str) -> Vec<&'a str> {
    let word =
        |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next();
    let starts = text.match_indices(prefix).filter(|(at, _)| !text[..*at].ends_with(':'));
    let paths = starts.map(|(at, _)| &text[at + prefix.len()..]);
    paths
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(group) => group.split(';').next().unwrap().split(',').filter_map(word).collect(),
            None => Vec::from_iter(word(rest)),
        })
        .collect()
}

/// For each module in `folder`, the others there that it uses, also by way of `mod.rs`.
fn uses_within(folder: &Path, module: &str) -> BTreeMap<String, BTreeSet<String>> {
    let product = |text: &str| text.split("#[cfg(test)]").next().unwrap().to_owned();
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
        let (child, text) = (below.iter().next().unwrap().to_str().unwrap(), product(&text));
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
    scratch.write("a.rs", "use super::{C, c};");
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
