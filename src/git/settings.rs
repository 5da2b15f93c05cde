//! A config as keys and their values, whatever order and layout its text has.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::config::{Config, Entry, Section};

/// Each key holds a copy of its section's name, so a long one would multiply.
const LONGEST_HEADER: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    pub name: String,
}

pub type Values = Vec<Option<Vec<u8>>>;

pub struct Settings(pub BTreeMap<Key, Values>);

impl Key {
    pub fn of(section: &Section, entry: &Entry) -> Self {
        let subsection = section.subsection.clone();
        Self { section: section.name.clone(), subsection, name: entry.name.clone() }
    }

    pub fn url_of(remote: &[u8]) -> Self {
        Self { section: "remote".into(), subsection: Some(remote.into()), name: "url".into() }
    }

    pub fn with_subsection(&self, subsection: &[u8]) -> Self {
        Self { subsection: Some(subsection.into()), ..self.clone() }
    }

    /// Whether `table` lists its name under its section. A section with no names lists every name.
    pub fn is_in(&self, table: &[(&str, &[&str])]) -> bool {
        table.iter().any(|(section, names)| {
            self.section == *section && (names.is_empty() || names.contains(&&*self.name))
        })
    }
}

impl Settings {
    /// `None` unless git would read all of it as we do.
    pub fn of(config: &Config) -> Option<Self> {
        if config.is_malformed || config.sections.iter().any(|one| one.span.len() > LONGEST_HEADER)
        {
            return None;
        }
        Some(Self::readable_part(config))
    }

    /// All that can be read of it, even if git would stop at some line.
    pub fn readable_part(config: &Config) -> Self {
        let mut keys = BTreeMap::<Key, Values>::new();
        for (section, entry) in config.entries() {
            if section.span.len() <= LONGEST_HEADER {
                keys.entry(Key::of(section, entry)).or_default().push(entry.value.clone());
            }
        }
        Self(keys)
    }

    /// The keys that have other values in `other`.
    pub fn changed_keys<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a Key> {
        let keys = self.0.keys().chain(other.0.keys());
        keys.filter(|key| self.get(key) != other.get(key)).collect()
    }

    pub fn get(&self, key: &Key) -> &Values {
        static NONE: Values = Vec::new();
        self.0.get(key).unwrap_or(&NONE)
    }

    pub fn has(&self, section: &str, subsection: &[u8]) -> bool {
        let first = Key {
            section: section.into(),
            subsection: Some(subsection.into()),
            name: String::new(),
        };
        let next = self.0.range(&first..).next();
        next.is_some_and(|(key, _)| key.section == section && key.subsection == first.subsection)
    }

    pub fn has_remote(&self, name: &[u8]) -> bool {
        !self.urls(name).is_empty()
    }

    pub fn urls(&self, remote: &[u8]) -> &Values {
        self.get(&Key::url_of(remote))
    }

    pub fn remotes(&self) -> impl Iterator<Item = &[u8]> {
        let urls = self.0.keys().filter(|key| key.section == "remote" && key.name == "url");
        urls.filter_map(|key| key.subsection.as_deref())
    }

    /// Each remote with each of its URLs.
    pub fn addresses(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.remotes().flat_map(|remote| {
            self.urls(remote).iter().flatten().map(move |url| (remote, &url[..]))
        })
    }

    /// Whether `git push` with no argument goes to `remote`, on some branch.
    pub fn pushes_to(&self, remote: &[u8]) -> bool {
        let names_it = |(key, values): (&Key, &Values)| {
            let name = (&*key.section, &*key.name);
            matches!(name, ("branch", "remote" | "pushremote") | ("remote", "pushdefault"))
                && values.iter().flatten().any(|value| value == remote)
        };
        remote == b"origin" || self.remotes().eq([remote]) || self.0.iter().any(names_it)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.", self.section)?;
        if let Some(subsection) = &self.subsection {
            write!(f, "{}.", String::from_utf8_lossy(subsection))?;
        }
        f.write_str(&self.name)
    }
}
