//! Go's module proxies and its checksum database.

use super::defaults;
use super::entry::Entry;
use super::sources::Sources;
use crate::policy::RegistryKind;
use crate::settings::tools::GO;

pub fn entries(sources: &Sources) -> Vec<Entry> {
    let file = sources.settings(&GO.files[0]);
    let setting = |name: &str| {
        let saved = file.as_ref().and_then(|file| file.get(&[name])).filter(|it| !it.is_empty());
        sources.variable(name).or(saved.map(str::to_owned))
    };
    let mut all = Vec::new();
    match setting("GOPROXY") {
        Some(list) => all.extend(list.split([',', '|']).filter_map(url_of).map(Entry::index)),
        None => all.extend(defaults::GO_PROXY.answer(sources).as_ref().map(Entry::of_default)),
    }
    match setting("GOSUMDB") {
        // It is `NAME[+KEY] [URL]`.
        Some(database) => {
            let mut words = database.split_whitespace();
            let name = words.next().and_then(|word| word.split('+').next());
            all.extend(words.next().or(name).and_then(url_of).map(Entry::files));
        }
        None => {
            if let Some(url) = defaults::GO_CHECKSUMS.answer(sources) {
                all.push(Entry { kind: RegistryKind::Files, ..Entry::of_default(&url) });
            }
        }
    }
    all
}

/// Go takes an address without a scheme for HTTPS, and a single word such as `off` for none.
fn url_of(word: &str) -> Option<String> {
    if word.contains("://") {
        return Some(word.into());
    }
    word.contains(['.', ':']).then(|| format!("https://{}", word.trim()))
}
