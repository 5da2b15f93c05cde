//! A stage's changes to git's config: what `apply` would make of them, and how they are taken back.
//!
//! They are no files of the stage. `apply` merges them key by key, once all the files are in place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::change::quoted;
use super::journal::ConfigChange;
use crate::git::config::Config;
use crate::git::edit::{Edit, Lock, MAX_BYTES};
use crate::git::merge::{merge, rewrite};
use crate::git::settings::{Key, Settings, Values};
use crate::host::look::{Host, Machine};
use crate::output::terminal::escape;

#[derive(Default)]
pub struct Foreseen {
    pub changes: Vec<ConfigChange>,
    /// A line for each part that `apply` will leave out.
    pub withheld: Vec<String>,
}

/// What merging the edits in `extras` would do to the configs as they are now.
pub fn foresee(extras: &Path, workspace: &Path) -> Foreseen {
    let mut withheld = BTreeSet::new();
    let edits = Edit::staged(extras).unwrap_or_else(|error| {
        withheld.insert(format!("{error:#}"));
        Vec::new()
    });
    let mut changes = BTreeMap::<PathBuf, ConfigChange>::new();
    for edit in edits {
        let path = PathBuf::from(edit.path);
        let name = name(&path, workspace);
        if !changes.contains_key(&path)
            && let Ok(Some(text)) = Machine::default().read(&path, MAX_BYTES)
        {
            let change = ConfigChange { path: path.clone(), before: text.clone(), after: text };
            changes.insert(path.clone(), change);
        }
        if let Some(change) = changes.get_mut(&path)
            && let Some(merged) = merge(&edit.base, &edit.edited, &change.after)
        {
            change.after = merged.text;
            for (key, _) in merged.refused {
                withheld.insert(format!("withheld {name}: {}", escape(&key.to_string())));
            }
        } else {
            withheld.insert(format!("withheld {name}: it cannot be read as a config of git's"));
        }
    }
    let changes = changes.into_values().filter(|change| change.before != change.after);
    Foreseen { changes: changes.collect(), withheld: withheld.into_iter().collect() }
}

/// A line for each key that changes, such as `.git/config: user.name = A`.
pub fn describe(changes: &[ConfigChange], workspace: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for change in changes {
        for (key, [_, values]) in changed_keys(change) {
            let text = |value: &Option<Vec<u8>>| match value {
                Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
                None => "true".into(),
            };
            let setting = match values.iter().map(text).collect::<Vec<_>>() {
                values if values.is_empty() => format!("{key} is unset"),
                values => format!("{key} = {}", crate::secrets::redact(&values.join(", "))),
            };
            lines.push(format!("{}: {}", name(&change.path, workspace), escape(&setting)));
        }
    }
    lines
}

/// Gives each key its old values again, and can be repeated. A key that has been given others since
/// keeps them, and gets a line in what is returned.
pub fn take_back(change: &ConfigChange, workspace: &Path) -> Result<Vec<String>> {
    let name = name(&change.path, workspace);
    if !change.path.try_exists()? {
        return Ok(vec![name]);
    }
    let mut lock = Lock::take(&change.path)?;
    let text = lock.read()?;
    if text == change.after {
        return lock.commit(&change.before).map(|()| Vec::new());
    }
    let config = Config::parse(&text);
    let now = Settings::of(&config).context("git could not read it")?;
    let keys = changed_keys(change);
    let mut restored = BTreeMap::new();
    let mut edited = Vec::new();
    for (key, [before, after]) in &keys {
        if now.get(key) == after {
            restored.insert(key, before);
        } else if now.get(key) != before {
            edited.push(format!("{name}: {}", escape(&key.to_string())));
        }
    }
    if !restored.is_empty() {
        lock.commit(&rewrite(&text, &config, restored))?;
    }
    Ok(edited)
}

/// With their values before and after.
fn changed_keys(change: &ConfigChange) -> BTreeMap<Key, [Values; 2]> {
    let mut keys = BTreeMap::<Key, [Values; 2]>::new();
    for (side, text) in [&change.before, &change.after].into_iter().enumerate() {
        for (key, values) in Settings::of(&Config::parse(text)).into_iter().flat_map(|it| it.0) {
            keys.entry(key).or_default()[side] = values;
        }
    }
    keys.retain(|_, [before, after]| before != after);
    keys
}

fn name(config: &Path, workspace: &Path) -> String {
    quoted(config.strip_prefix(workspace).unwrap_or(config))
}
