//! A policy, written back as a profile.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::key::Shape;
use super::keys;
use super::values::VERSION;
use crate::output::terminal::escape;
use crate::policy::{Origin, Policy, Routing, Sourced};

const COMMENT_COLUMN: usize = 56;

/// A profile's keys and values in order, each value with its origin.
pub struct Listing {
    rows: Vec<Row>,
    /// What flags said that no key can.
    notes: Vec<String>,
}

struct Row {
    table: String,
    key: String,
    values: Vec<Sourced<Value>>,
    is_list: bool,
}

impl Listing {
    /// All of `policy`, as a profile that extends nothing. Paths from flags start at `cwd`.
    pub fn whole(policy: &Policy, cwd: &Path) -> Self {
        let heading = |key, value| Row::one("", key, Sourced::new(value, Origin::Unset));
        let mut rows = vec![heading("version", json!(VERSION))];
        rows.extend((!policy.name.is_empty()).then(|| heading("name", json!(policy.name))));
        rows.push(heading("extends", json!([])));
        for table in [""].into_iter().chain(keys::tables()) {
            // TOML cannot go back to a table once a table within it has begun.
            for shape in [Shape::One, Shape::List, Shape::Map] {
                for key in keys::keys_of(table).filter(|key| key.shape == shape) {
                    let written = key.stored.as_ref().and_then(|it| (it.written)(policy, cwd));
                    let Some(values) = written else { continue };
                    if shape == Shape::Map {
                        rows.extend(Row::entries(&key.path(), &values));
                    } else {
                        let is_list = shape == Shape::List;
                        rows.push(Row {
                            table: table.into(),
                            key: key.name.into(),
                            values,
                            is_list,
                        });
                    }
                }
            }
        }
        Self { rows, notes: notes(&policy.routing) }
    }

    pub fn to_json(&self) -> Value {
        let mut root = Value::Object(Map::new());
        for Row { table, key, values, is_list } in &self.rows {
            let mut values = values.iter().map(|one| one.value.clone());
            let tables = table.split('.').filter(|name| !name.is_empty());
            tables.fold(&mut root, |outer, name| &mut outer[name])[key] =
                if *is_list { values.collect() } else { values.next().unwrap_or_default() };
        }
        root
    }

    /// TOML, with each value's origin in a comment.
    pub fn to_toml(&self) -> String {
        let mut out = String::new();
        let mut line = |text: String, origin: &Origin| {
            let _ = match origin {
                Origin::Unset => writeln!(out, "{text}"),
                _ => writeln!(out, "{text:<COMMENT_COLUMN$} # {}", escape(&origin.to_string())),
            };
        };
        let mut current = "";
        for Row { table, key, values, is_list } in &self.rows {
            if std::mem::replace(&mut current, table) != table {
                line(format!("\n[{table}]"), &Origin::Unset);
            }
            let key = toml_key(key);
            match (&values[..], is_list) {
                ([one], false) => line(format!("{key} = {}", toml_value(&one.value)), &one.origin),
                ([one], true) => line(format!("{key} = [{}]", toml_value(&one.value)), &one.origin),
                ([], _) => line(format!("{key} = []"), &Origin::Unset),
                _ => {
                    line(format!("{key} = ["), &Origin::Unset);
                    for one in values {
                        line(format!("  {},", toml_value(&one.value)), &one.origin);
                    }
                    line("]".into(), &Origin::Unset);
                }
            }
        }
        self.notes.iter().for_each(|note| line(format!("\n# {}", escape(note)), &Origin::Unset));
        out
    }
}

impl Row {
    fn one(table: &str, key: &str, value: Sourced<Value>) -> Self {
        Self { table: table.into(), key: key.into(), values: vec![value], is_list: false }
    }

    /// Each of `entries` is a table of one. The last of a name wins.
    fn entries(table: &str, entries: &[Sourced<Value>]) -> Vec<Self> {
        let mut latest = BTreeMap::new();
        for entry in entries {
            for (name, value) in entry.value.as_object().into_iter().flatten() {
                latest.insert(name, entry.with(value.clone()));
            }
        }
        latest.into_iter().map(|(name, value)| Self::one(table, name, value)).collect()
    }
}

fn notes(Routing { backend, bwrap, .. }: &Routing) -> Vec<String> {
    let backend = backend.iter().map(|Sourced { value, origin }| {
        format!("{origin}: every route that does not block is {value}")
    });
    let bwrap = bwrap
        .iter()
        .map(|Sourced { value, origin }| format!("{origin}: bubblewrap is {}", value.display()));
    backend.chain(bwrap).collect()
}

fn toml_key(key: &str) -> String {
    let is_bare = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare { key.into() } else { toml_value(&key.into()) }
}

/// On one line, and safe to print on a terminal.
pub fn toml_value(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(toml_value).collect::<Vec<_>>().join(", "))
        }
        Value::Object(table) => {
            let pairs = table
                .iter()
                .map(|(key, value)| format!("{} = {}", toml_key(key), toml_value(value)));
            format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
        }
        // JSON's scalars are TOML's too.
        _ => value.to_string().chars().map(printable).collect(),
    }
}

fn printable(c: char) -> String {
    let plain = c.to_string();
    if escape(&plain) == plain { plain } else { format!("\\u{:04x}", c as u32) }
}
