//! What has been agreed to: as a policy for the next run, and as a profile.

use std::fmt::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::host::Place;
use crate::policy::{self, Access, NetworkMode, Origin, PathSpec, Policy, PortMap, Sourced};
use crate::profile::toml_value;
use crate::report::denied::Remedy::{self, Network, Port, Read, Socket, Write as WriteTo};
use crate::report::folders::{common_ancestor, neighbourhood};

const LONGEST_LINE: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grant {
    /// Make it writable.
    Workspace,
    Other(Remedy),
}

/// None of them covers another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grants(Vec<Grant>);

impl Grant {
    fn covers(&self, other: &Self) -> bool {
        let (Self::Other(one), Self::Other(other)) = (self, other) else { return self == other };
        match (one, other) {
            (Read(outer) | WriteTo(outer), Read(inner)) | (WriteTo(outer), WriteTo(inner)) => {
                // A symlink on the way may lead out of the folder.
                let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
                inner.starts_with(outer) && real(inner).starts_with(real(outer))
            }
            (Network, Remedy::Host(_) | Port(_)) => true,
            _ => one == other,
        }
    }

    /// Its table, its key, and its value or an entry of its list.
    fn setting(&self, place: &Place) -> (&'static str, &'static str, Value) {
        let spelled = |path| json!(spell(path, place));
        match self {
            Self::Workspace => ("filesystem", "workspace", json!("write")),
            Self::Other(Read(path)) => ("filesystem", "read", spelled(path)),
            Self::Other(WriteTo(path)) => ("filesystem", "write", spelled(path)),
            Self::Other(Socket(path)) => ("filesystem", "sockets", spelled(path)),
            Self::Other(Remedy::Container) => ("process", "container", json!(true)),
            Self::Other(Network) => ("network", "mode", json!("host")),
            Self::Other(Remedy::Host(rule)) => ("network", "allow", json!(rule.to_string())),
            Self::Other(Port(port)) => ("network", "connect", json!(port)),
        }
    }

    /// Such as `read "~/data"`.
    pub fn describe(&self, place: &Place) -> String {
        let (table, key, value) = self.setting(place);
        let table = if table == "network" { "network " } else { "" };
        format!("{table}{key} {}", toml_value(&value))
    }

    /// Whether it lets a run change something that staging does not throw away.
    pub fn is_real_write(&self) -> bool {
        matches!(self, Self::Other(WriteTo(_)))
    }
}

impl Grants {
    pub fn to_vec(&self) -> Vec<Grant> {
        self.0.clone()
    }

    pub fn covers(&self, grant: &Grant) -> bool {
        self.0.iter().any(|held| held.covers(grant))
    }

    pub fn add(&mut self, grant: Grant) {
        if !self.covers(&grant) {
            self.0.retain(|held| !grant.covers(held));
            self.0.push(grant);
        }
    }

    pub(super) fn without(&self, grant: &Grant) -> Self {
        Self(self.0.iter().filter(|held| *held != grant).cloned().collect())
    }

    /// One grant for `wanted` and its neighbour, or else a command that stops at each file of a
    /// folder would take a run for each.
    pub(super) fn fold(&self, wanted: &Grant, place: &Place) -> Option<Grant> {
        let Grant::Other(wanted) = wanted else { return None };
        self.0.iter().find_map(|held| {
            let (kind, one, other): (fn(_) -> _, _, _) = match (held, wanted) {
                (Grant::Other(Read(one)), Read(other)) => (Read, one, other),
                (Grant::Other(WriteTo(one)), WriteTo(other)) => (WriteTo, one, other),
                _ => return None,
            };
            let is_near = neighbourhood(one, place) == neighbourhood(other, place);
            let folded = Grant::Other(kind(common_ancestor(one, other).into()));
            (is_near && folded.covers(&Grant::Other(wanted.clone()))).then_some(folded)
        })
    }

    pub(super) fn policy(&self, base: &Policy) -> Policy {
        fn learned<T>(value: T) -> Sourced<T> {
            // As a file, since a flag would outrank rules that the written profile does not.
            Sourced::new(value, Origin::File { path: "the learned profile".into(), line: 1 })
        }
        let at = |path: &Path| {
            let source = PathSpec::Literal(path.into());
            learned(policy::Grant { source, target: None, optional: false })
        };
        let mut policy = base.clone();
        let Policy { filesystem, network, process, .. } = &mut policy;
        for grant in &self.0 {
            match grant {
                Grant::Workspace => filesystem.workspace = learned(Access::Write),
                Grant::Other(Read(path)) => filesystem.read.push(at(path)),
                Grant::Other(WriteTo(path)) => filesystem.write.push(at(path)),
                Grant::Other(Socket(path)) => filesystem.sockets.push(at(path)),
                Grant::Other(Remedy::Container) => process.container = learned(true),
                Grant::Other(Network) => network.mode = learned(NetworkMode::Host),
                Grant::Other(Remedy::Host(rule)) => network.allow.push(learned(rule.clone())),
                Grant::Other(Port(port)) => {
                    network.connect.push(learned(PortMap { from: *port, to: *port }));
                }
            }
        }
        policy
    }

    pub fn to_toml(&self, extends: &str, place: &Place) -> String {
        let mut settings: Vec<_> = self.0.iter().map(|grant| grant.setting(place)).collect();
        settings.sort_by_key(|(table, key, value)| (*table, *key, value.to_string()));
        let mut text = format!("version = 1\nextends = {}\n", toml_value(&json!([extends])));
        for table in settings.chunk_by(|one, next| one.0 == next.0) {
            let _ = writeln!(text, "\n[{}]", table[0].0);
            for entries in table.chunk_by(|one, next| one.1 == next.1) {
                let values: Vec<_> = entries.iter().map(|entry| toml_value(&entry.2)).collect();
                let (key, list) = (entries[0].1, values.join(", "));
                let _ = match key {
                    "workspace" | "mode" | "container" => writeln!(text, "{key} = {list}"),
                    _ if list.len() < LONGEST_LINE - 12 => writeln!(text, "{key} = [{list}]"),
                    _ => writeln!(text, "{key} = [\n  {},\n]", values.join(",\n  ")),
                };
            }
        }
        text
    }
}

/// `path` as a profile spells it, so that it holds for another user or checkout.
fn spell(path: &Path, place: &Place) -> String {
    let below = |folder: &Path, start: &str| {
        let rest = path.strip_prefix(folder).ok().filter(|_| folder.parent().is_some())?;
        Some(Path::new(start).join(rest).components().collect())
    };
    let spelled = below(place.base(), ".").or_else(|| below(place.dirs.home.as_ref()?, "~"));
    spelled.unwrap_or(path.to_owned()).to_string_lossy().replace('$', "$$")
}
