//! The modules depend in one direction, the one that the architecture page draws.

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
