//! The indexes of pip, uv and Poetry.

use std::collections::BTreeMap;
use std::path::Path;

use super::defaults;
use super::entry::{Entry, basic};
use super::sources::Sources;
use crate::settings::tools::{PIP, UV};
use crate::settings::{Format, Node};

pub fn entries(sources: &Sources) -> Vec<Entry> {
    let mut all = Vec::new();
    let pip_has_index = add_pip(&mut all, sources);
    let uv_has_index = add_uv(&mut all, sources);
    // Neither uv nor Poetry reads pip's settings, and Poetry has its indexes in the project alone.
    let mut default = None;
    if !uv_has_index {
        default = defaults::UV.answer(sources);
    }
    if default.is_none() && (!pip_has_index || sources.program("poetry").is_some()) {
        default = defaults::PIP.answer(sources);
    }
    all.extend(default.as_ref().map(Entry::of_default));
    all
}

/// Returns whether an index takes the place of the default.
fn add_pip(all: &mut Vec<Entry>, sources: &Sources) -> bool {
    let mut files = Vec::new();
    for path in ["/etc/xdg/pip/pip.conf", "/etc/pip.conf"] {
        files.extend(sources.parse(Path::new(path), Format::Ini));
    }
    // With PIP_CONFIG_FILE, pip reads none of the files in the home folder.
    match sources.variable("PIP_CONFIG_FILE").as_deref() {
        Some("/dev/null") => files.clear(),
        Some(_) => {}
        None => files.extend(sources.settings(&PIP.files[1])),
    }
    files.extend(sources.settings(&PIP.files[0]));

    let mut settings = BTreeMap::new();
    for section in ["global", "install"] {
        for (key, node) in files.iter().flat_map(|it| it.all(&[section])).flat_map(Node::entries) {
            settings.extend(node.text().map(|text| (key.replace('_', "-"), text.to_owned())));
        }
    }
    for (key, value) in sources.variables("PIP_") {
        settings.insert(key.to_lowercase().replace('_', "-"), value);
    }
    let urls = |key| settings.get(key).into_iter().flat_map(|text| text.split_whitespace());
    all.extend(urls("index-url").chain(urls("extra-index-url")).map(Entry::index));
    all.extend(urls("find-links").map(Entry::files));
    settings.contains_key("index-url")
}

/// The same.
fn add_uv(all: &mut Vec<Entry>, sources: &Sources) -> bool {
    let index = |name: Option<&str>, url: &str| {
        let variable = |part: &str| {
            let name = name?.to_uppercase().replace(['-', '.'], "_");
            sources.variable(&format!("UV_INDEX_{name}_{part}"))
        };
        let user = variable("USERNAME").unwrap_or_default();
        Entry::index(url).with_login(variable("PASSWORD").map(|password| basic(&user, &password)))
    };
    let mut has_index = false;
    for name in ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"] {
        let Some(value) = sources.variable(name) else { continue };
        has_index |= ["UV_DEFAULT_INDEX", "UV_INDEX_URL"].contains(&name);
        for word in value.split_whitespace() {
            all.push(match word.split_once('=').filter(|(name, _)| !name.contains(':')) {
                Some((name, url)) => index(Some(name), url),
                None => index(None, word),
            });
        }
    }
    all.extend(
        sources.variable("UV_FIND_LINKS").iter().flat_map(|it| it.split(',')).map(Entry::files),
    );

    let of_system = sources.parse(Path::new("/etc/uv/uv.toml"), Format::Toml);
    for root in sources.settings(&UV.files[0]).iter().chain(&of_system) {
        for table in root.all(&["index"]) {
            has_index |= table.get(&["default"]) == Some("true");
            all.extend(table.get(&["url"]).map(|url| index(table.get(&["name"]), url)));
        }
        for table in root.all(&["pip"]).into_iter().chain([root]) {
            let urls = |key| table.all(&[key]).into_iter().filter_map(Node::text);
            all.extend(urls("index-url").chain(urls("extra-index-url")).map(Entry::index));
            all.extend(urls("find-links").map(Entry::files));
        }
        has_index |= root.get(&["index-url"]).is_some();
    }
    has_index
}
