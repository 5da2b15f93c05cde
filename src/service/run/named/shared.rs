//! The part of a policy that all the commands in one sandbox must share.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::Place;
use crate::policy::{HostRule, PathSpec, Policy, PortMap, UserGrant};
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

const OF_GRANTS: [&str; 5] =
    ["filesystem.read", "filesystem.write", "network.allow", "network.connect", "network.publish"];

/// Each key's value, without its origin.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SharedSettings(BTreeMap<String, String>);

impl SharedSettings {
    /// What `sbx allow` has granted is left out, since it can change while the sandbox runs.
    pub fn of(policy: &Policy, place: &Place, staging: Staging) -> Result<Self> {
        Self::of_all(policy.with_user_grants([]), place, staging)
    }

    fn of_all(mut policy: Policy, place: &Place, staging: Staging) -> Result<Self> {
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
        // A sandbox that was started before there was a ceiling is not under it.
        settings.add("ceiling", Value::Null);
        settings.add("", serde_json::to_value(policy)?);
        settings.0.insert("--stage".into(), format!("{staging:?}").to_lowercase());
        Ok(settings)
    }

    fn has(&self, key: &str, item: &str) -> bool {
        self.0.get(key).is_some_and(|items| items.lines().any(|it| it == item))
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

    /// Leaves out what a flag asks for and `sandbox` has, not among its settings, but as one of `grants`.
    pub fn without_granted(
        mut self,
        sandbox: &Self,
        grants: &[UserGrant],
        place: &Place,
    ) -> Result<Self> {
        let granted =
            Self::of_all(Policy::default().with_user_grants(grants), place, Staging::Off)?;
        for key in OF_GRANTS {
            let Some(items) = self.0.get(key).cloned() else { continue };
            let kept =
                items.lines().filter(|item| sandbox.has(key, item) || !granted.has(key, item));
            self.0.insert(key.into(), Vec::from_iter(kept).join("\n"));
        }
        Ok(self)
    }

    /// How `asked` differs from these, in words.
    pub fn differences(&self, asked: &Self) -> Vec<String> {
        let differ = |(key, ours): (&String, &String)| {
            let theirs = asked.0.get(key).filter(|theirs| *theirs != ours)?;
            let only_in = |one: &str, other: &str| {
                let items = one.lines().filter(|item| other.lines().all(|its| its != *item));
                Vec::from_iter(items).join(", ")
            };
            Some(match (only_in(ours, theirs), only_in(theirs, ours)) {
                (there, asked) if there.is_empty() => format!("{key} lacks {asked}"),
                (there, asked) if asked.is_empty() => format!("{key} also has {there}"),
                (there, asked) => format!("{key} is {there}, and not {asked}"),
            })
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
        _ if let Ok(ports) = PortMap::deserialize(&value) => ports.to_string(),
        _ if let Ok(rule) = HostRule::deserialize(&value) => rule.to_string(),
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
