//! cargo's registries.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::defaults;
use super::entry::{Entry, authorization};
use super::sources::Sources;
use crate::policy::RegistryKind;
use crate::settings::{Format, Node};

const DEFAULT_SOURCE: &str = "crates-io";
/// Sources may replace each other in a circle.
const MOST_REPLACEMENTS: usize = 8;

pub fn entries(sources: &Sources) -> Vec<Entry> {
    let home = sources.variable("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| sources.in_home(".cargo")).unwrap_or_default();
    let read = |name: &str| {
        let parse = |file: String| sources.parse(&home.join(file), Format::Toml);
        let found = parse(name.into()).or_else(|| parse(format!("{name}.toml")));
        found.unwrap_or(Node::Table(Vec::new()))
    };
    let config = read("config");
    let credentials = read("credentials");

    let mut indexes = BTreeMap::new();
    for (name, table) in config.all(&["registries"]).into_iter().flat_map(Node::entries) {
        if let Some(url) = table.get(&["index"]) {
            indexes.insert(as_variable(name), (name.clone(), url.to_owned()));
        }
    }
    for (key, url) in sources.variables("CARGO_REGISTRIES_") {
        if let Some(name) = key.strip_suffix("_INDEX") {
            indexes.entry(name.into()).or_insert((name.to_lowercase(), String::new())).1 = url;
        }
    }
    let mut all = Vec::new();
    for (variable, (name, url)) in indexes {
        let path = ["registries", &name, "token"];
        let in_files = credentials.get(&path).or(config.get(&path)).map(str::to_owned);
        let token = sources.variable(&format!("CARGO_REGISTRIES_{variable}_TOKEN")).or(in_files);
        all.push(
            Entry { name: Some(variable), ..entry(&url) }.with_login(token.map(authorization)),
        );
    }

    let mut source = DEFAULT_SOURCE;
    for _ in 0..MOST_REPLACEMENTS {
        source = config.get(&["source", source, "replace-with"]).unwrap_or(source);
    }
    all.extend(config.get(&["source", source, "registry"]).map(entry));
    if source == DEFAULT_SOURCE {
        all.extend(defaults::CARGO.answer(sources).as_ref().map(Entry::of_default));
    }
    all
}

fn entry(url: &str) -> Entry {
    match url.strip_prefix("sparse+") {
        Some(url) => Entry::index(url),
        None => Entry { kind: RegistryKind::GitIndex, ..Entry::index(url) },
    }
}

fn as_variable(name: &str) -> String {
    name.to_uppercase().replace('-', "_")
}
