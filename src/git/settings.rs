//! A config as keys and their values, whatever order and layout its text has.

use std::collections::BTreeMap;
use std::fmt;

use super::config::{Config, Entry, Section};

/// Each key holds a copy of its section's name, so a long one would multiply.
const LONGEST_HEADER: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    pub name: String,
}

pub type Values = Vec<Option<Vec<u8>>>;

pub struct Settings(pub BTreeMap<Key, Values>);

impl Key {
    pub fn of(section: &Section, entry: &Entry) -> Self {
        let (name, subsection) = (entry.name.clone(), section.subsection.clone());
        Self { section: section.name.clone(), subsection, name }
    }

    pub fn url_of(remote: &[u8]) -> Self {
        Self { section: "remote".into(), subsection: Some(remote.into()), name: "url".into() }
    }
}

impl Settings {
    /// `None` unless git would read all of it as we do.
    pub fn of(config: &Config) -> Option<Self> {
        if config.is_malformed || config.sections.iter().any(|one| one.span.len() > LONGEST_HEADER)
        {
            return None;
        }
        let mut keys = BTreeMap::<Key, Values>::new();
        for (section, entry) in config.entries() {
            keys.entry(Key::of(section, entry)).or_default().push(entry.value.clone());
        }
        Some(Self(keys))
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
        !self.get(&Key::url_of(name)).is_empty()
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
