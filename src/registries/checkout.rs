//! The registries that a checkout names. They are read only so that a line can say so.

use std::path::Path;

use super::sources::{LARGEST_FILE, is_under_a_script};
use crate::host::{Place, read_text};
use crate::policy::{Group, Url};
use crate::settings::{Format, Node, is_among};

const OF_NPM: &str = "registry *:registry registries.*";
const OF_CARGO: &str = "registries.*.index source.*.registry";
/// Each file, with its keys that name a registry.
const FILES: &[(Group, &str, Format, &str)] = &[
    (Group::Npm, ".npmrc", Format::Npmrc, OF_NPM),
    (Group::Npm, ".yarnrc", Format::Yarnrc, OF_NPM),
    (Group::Npm, ".yarnrc.yml", Format::Yaml, "*npmRegistryServer"),
    (Group::Npm, "pnpm-workspace.yaml", Format::Yaml, OF_NPM),
    (Group::Npm, "bunfig.toml", Format::Toml, "install.registry* install.scopes.*"),
    (Group::Pypi, "uv.toml", Format::Toml, "index.url *index-url"),
    (Group::Pypi, "pyproject.toml", Format::Toml, "tool.*.index.url *index-url tool.*.source.url"),
    (Group::Cargo, ".cargo/config", Format::Toml, OF_CARGO),
    (Group::Cargo, ".cargo/config.toml", Format::Toml, OF_CARGO),
    (Group::Maven, "pom.xml", Format::Xml, "project.*repositories.*.url"),
];
const REQUIREMENTS: &str = "requirements.txt";
/// A checkout can name any number.
const MOST: usize = 20;
/// A key is copied for each entry below it.
const LONGEST_KEY: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    /// The name of a file or of a variable.
    pub source: String,
    /// It has no path, which may hold a token.
    pub url: Url,
}

/// What the workspace and the working folder name for `group`.
pub fn named(group: Group, place: &Place) -> Vec<Named> {
    let mut all = Vec::new();
    let folders = place.cwd.ancestors();
    for folder in folders.filter(|it| place.workspace.as_ref().is_some_and(|w| it.starts_with(w))) {
        add_from_files(&mut all, group, &|name| read(&folder.join(name)));
    }
    if is_under_a_script() {
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy();
            if names_a_registry(group, &name.to_lowercase()) {
                add(&mut all, &name, &value.to_string_lossy());
            }
        }
    }
    all
}

/// `read` gives the files of one folder.
pub fn add_from_files(all: &mut Vec<Named>, group: Group, read: &dyn Fn(&str) -> Option<String>) {
    for (_, name, format, keys) in FILES.iter().filter(|file| file.0 == group) {
        if let Some(root) = read(name).and_then(|text| format.parse(&text)) {
            visit("", &root, keys, &mut |text| add(all, name, text));
        }
    }
    if group == Group::Pypi {
        let text = read(REQUIREMENTS).unwrap_or_default();
        for line in text.lines().filter(|it| it.starts_with("-i") || it.contains("index-url")) {
            add(all, REQUIREMENTS, line.split([' ', '=']).nth(1).unwrap_or_default());
        }
    }
}

fn add(all: &mut Vec<Named>, source: &str, text: &str) {
    if let Some(url) = Url::parse(text.trim_start_matches("sparse+"))
        && all.len() < MOST
        && all.iter().all(|known| known.url.rule() != url.rule())
    {
        all.push(Named { source: source.into(), url: Url { path: String::new(), ..url } });
    }
}

fn names_a_registry(group: Group, variable: &str) -> bool {
    match group {
        Group::Npm => variable.ends_with("registry") || variable == "yarn_npm_registry_server",
        Group::Pypi => is_among("pip_*index_url uv_*index*", variable),
        Group::Cargo => is_among("cargo_registries_*_index", variable),
        Group::Go => variable == "goproxy",
        Group::Maven | Group::Registries => false,
    }
}

fn read(file: &Path) -> Option<String> {
    // To open a FIFO would hang.
    if !file.is_file() {
        return None;
    }
    read_text(file, LARGEST_FILE).ok()
}

fn visit(key: &str, node: &Node, keys: &str, found: &mut dyn FnMut(&str)) {
    if key.len() > LONGEST_KEY {
        return;
    }
    for item in node.all(&[]) {
        if let Some(text) = item.text().filter(|text| text.contains("://") && is_among(keys, key)) {
            found(text);
        }
        for (name, inner) in item.entries() {
            visit(format!("{key}.{name}").trim_start_matches('.'), inner, keys, found);
        }
    }
}
