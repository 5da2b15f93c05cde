//! The id that ties an approval to exactly what was scanned.
//!
//! It covers nothing that differs between two clones of a project, so it can be kept in a Makefile.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::host::Place;
use crate::policy::{PathSpec, Policy};
use crate::scan::{Finding, Source, Subject};

/// A hash that has taken in the policy and the folder, so that a batch pays for them once.
#[derive(Clone)]
pub struct ScanIds(Sha256);

impl ScanIds {
    pub fn new(policy: &Policy, place: &Place) -> Result<Self> {
        let mut ids = Self(Sha256::new());
        let mut granted = Granted::default();
        // What `sbx allow` has granted is one user's, and the id holds for a team.
        let policy = &policy.with_user_grants([]);
        let unset = Policy { name: policy.name.clone(), ..Policy::default() };
        granted.add("", &serde_json::to_value(policy)?, &serde_json::to_value(unset)?, place);
        ids.add(&serde_json::to_vec(&(granted.built_in_profiles, granted.settings))?);
        let folder = in_workspace(&place.cwd, place).unwrap_or(&place.cwd);
        ids.add(folder.as_os_str().as_encoded_bytes());
        Ok(ids)
    }

    pub fn of(&self, subject: &Subject, sources: &[Source], findings: &[Finding]) -> String {
        let mut id = self.clone();
        match subject {
            Subject::Argv(words) => {
                id.add(format!("argv {}", words.len()).as_bytes());
                for word in words {
                    id.add(word.as_encoded_bytes());
                }
            }
            Subject::Shell(text) => id.add_kind("shell", text.as_encoded_bytes()),
            Subject::Sql(text) => id.add_kind("sql", text.as_bytes()),
            Subject::SqlScript { text, .. } => id.add_kind("sql script", text.as_bytes()),
            Subject::Workflow(text) => id.add_kind("workflow", text.as_bytes()),
            Subject::File(path) => id.add_kind("file", path.as_os_str().as_encoded_bytes()),
        }
        id.add(format!("sources {}", sources.len()).as_bytes());
        for source in sources {
            id.add(source.raw.as_deref().unwrap_or(source.text.as_bytes()));
        }
        // A message is left out, since it may name the checkout and a release may reword it.
        for Finding { rule, tier, contained, .. } in findings {
            id.add(format!("{rule} {tier} {contained}").as_bytes());
        }
        let digest = id.0.finalize();
        format!("{:016x}", digest.iter().take(8).fold(0, |id, byte| id << 8 | u64::from(*byte)))
    }

    fn add_kind(&mut self, kind: &str, bytes: &[u8]) {
        self.add(kind.as_bytes());
        self.add(bytes);
    }

    /// The length goes first, so that no two lists of parts hash alike.
    fn add(&mut self, bytes: &[u8]) {
        self.0.update((bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }
}

/// What the user asked of a policy, without the places where that was written.
#[derive(Default)]
struct Granted {
    /// They count by name, since a release may change what they say.
    built_in_profiles: BTreeSet<String>,
    /// Each key with its values, whose order may matter.
    settings: BTreeMap<String, Vec<Value>>,
}

impl Granted {
    /// Adds what differs from `unset`, so that a key that a later release adds changes no id.
    fn add(&mut self, key: &str, value: &Value, unset: &Value, place: &Place) {
        // An administrator's rules are one machine's, and the id holds for a team.
        if value == unset || value["origin"].get("Admin").is_some() {
            return;
        }
        if let Some(name) = value["origin"]["BuiltIn"]["name"].as_str() {
            self.built_in_profiles.insert(name.into());
            return;
        }
        match value {
            Value::Object(table) if !table.contains_key("origin") => {
                for (name, inner) in table {
                    self.add(&format!("{key}.{name}"), inner, &unset[name], place);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for item in items {
                    self.add(key, item, &Value::Null, place);
                }
            }
            _ => {
                let mut value = value.get("value").unwrap_or(value).clone();
                make_paths_relative(&mut value, place);
                self.settings.entry(key.into()).or_default().push(value);
            }
        }
    }
}

/// Respells each path of a flag that lies in the workspace, so that `--write $PWD/out` is the same
/// in every clone.
fn make_paths_relative(value: &mut Value, place: &Place) {
    if let Ok(spec @ PathSpec::Literal(_)) = PathSpec::deserialize(&*value) {
        if let Ok(path) = spec.locate(place, &|_| None)
            && let Some(inside) = in_workspace(&path, place)
        {
            *value = json!({"in the workspace": inside.as_os_str()});
        }
    } else if let Value::Object(fields) = value {
        for field in fields.values_mut() {
            make_paths_relative(field, place);
        }
    }
}

fn in_workspace<'a>(path: &'a Path, place: &Place) -> Option<&'a Path> {
    path.strip_prefix(place.workspace.as_ref()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::{Grant, Origin, Sourced};

    fn id(policy: &Policy) -> String {
        let place = Place::find(None).unwrap();
        ScanIds::new(policy, &place).unwrap().of(&Subject::Shell("true".into()), &[], &[])
    }

    fn shipped<T>(value: T, name: &str, line: u32) -> Sourced<T> {
        Sourced::new(value, Origin::BuiltIn { name: name.into(), line })
    }

    #[test]
    fn an_edit_of_a_built_in_profile_keeps_the_id_and_the_same_grant_by_the_user_does_not() {
        let mut policy = Policy::default();
        policy.filesystem.read.push(shipped(Grant::literal("/usr"), "default", 11));
        let before = id(&policy);

        policy.filesystem.read = vec![shipped(Grant::literal("/srv"), "default", 30)];
        policy.limits.timeout = Some(shipped(None, "default", 9));
        policy.commands.allow = Some(vec![shipped("ls".into(), "default", 2)]);
        policy.process.userns = shipped(true, "default", 4);
        assert_eq!(id(&policy), before);

        for origin in [Origin::Flag("--userns".into()), shipped((), "tiered", 4).origin] {
            policy.process.userns.origin = origin;
            assert_ne!(id(&policy), before);
        }
    }
}
