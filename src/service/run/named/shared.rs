//! The part of a policy that all the commands in one sandbox must share.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::Place;
use crate::policy::{PathSpec, Policy};
use crate::service::run::Staging;

/// Each command has its own of these. Any other key, a future one too, belongs to the sandbox.
const OF_A_COMMAND: &[&str] = &[
    "name",
    "level",
    "env",
    "commands",
    "scan",
    "routing",
    "audit_required",
    "filesystem.checkpoint",
    "process.chdir",
    "limits.timeout",
    "limits.cpu",
    "limits.file_size",
    "limits.open_files",
];

/// Each key's value, without its origin.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SharedSettings(BTreeMap<String, String>);

impl SharedSettings {
    pub fn of(policy: &Policy, place: &Place, staging: Staging) -> Result<Self> {
        let mut policy = policy.clone();
        let files = &mut policy.filesystem;
        let grants = [&mut files.read, &mut files.write, &mut files.devices, &mut files.sockets];
        let granted = grants.into_iter().flatten().map(|grant| &mut grant.value.source);
        for spec in
            granted.chain(files.hide.iter_mut().chain(&mut files.tmpfs).map(|path| &mut path.value))
        {
            // One path has many spellings, and one spelling may name many paths.
            if let Ok(path) = spec.locate(place, &|name| std::env::var_os(name)) {
                let path: std::path::PathBuf = path.components().collect();
                *spec = PathSpec::Template(path.display().to_string());
            }
        }
        let mut settings = Self::default();
        settings.add("", serde_json::to_value(policy)?);
        settings.0.insert("--stage".into(), format!("{staging:?}").to_lowercase());
        Ok(settings)
    }

    fn add(&mut self, key: &str, value: Value) {
        match value {
            _ if OF_A_COMMAND.contains(&key) => {}
            Value::Object(table) if !table.contains_key("origin") => {
                let inner =
                    |name: &str| if key.is_empty() { name.into() } else { format!("{key}.{name}") };
                table.into_iter().for_each(|(name, value)| self.add(&inner(&name), value));
            }
            Value::Array(items) => {
                let items: BTreeSet<_> = items.into_iter().map(plain).collect();
                self.0.insert(key.into(), Vec::from_iter(items).join("\n"));
            }
            value => drop(self.0.insert(key.into(), plain(value))),
        }
    }

    /// How `asked` differs from these, in words.
    pub fn differences(&self, asked: &Self) -> Vec<String> {
        let differ = |(key, ours): (&String, &String)| {
            let theirs = asked.0.get(key).filter(|theirs| *theirs != ours)?;
            let only_in = |one: &str, other: &str| {
                let items: Vec<_> =
                    one.lines().filter(|item| other.lines().all(|its| its != *item)).collect();
                if items.is_empty() { "nothing more".into() } else { items.join(", ") }
            };
            Some(format!(
                "{key} ({} there, {} asked)",
                only_in(ours, theirs),
                only_in(theirs, ours)
            ))
        };
        self.0.iter().filter_map(differ).collect()
    }
}

/// The values in it, without their names and origins.
fn plain(value: Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.escape_debug().to_string(),
        Value::Array(items) => items.into_iter().map(plain).collect::<Vec<_>>().join(" "),
        Value::Object(table) if table.contains_key("value") => {
            table.get("value").cloned().map(plain).unwrap_or_default()
        }
        Value::Object(table) => {
            let is_set = |(name, value): &(String, Value)| !value.is_null() && name != "optional";
            let part = |(name, value): (String, Value)| match &*name {
                "source" | "Template" => plain(value),
                _ => format!("{name}={}", plain(value)),
            };
            table.into_iter().filter(is_set).map(part).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}
