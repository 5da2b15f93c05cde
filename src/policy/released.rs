//! The policy as sbx 0.1.0 spelled it, which scan ids and older SSH targets depend on.
//!
//! A field that came later is left out unless the user set it. Nothing here changes when a key is
//! added. The origins are part of the spelling, so the lines of the built-in profiles named here
//! must stay where they are; `tests/released` holds them to that.

use serde_json::{Map, Value};

use super::Policy;

/// Each field of 0.1.0's policy. A table lists its own.
const FIELDS: &[(&str, &[&str])] = &[
    ("name", &[]),
    ("level", &[]),
    (
        "filesystem",
        &[
            "workspace",
            "read",
            "write",
            "hide",
            "tmpfs",
            "devices",
            "sockets",
            "toolchains",
            "cache",
        ],
    ),
    ("network", &["mode", "allow", "deny", "connect", "publish"]),
    ("env", &["inherit", "pass", "set"]),
    ("limits", &["timeout", "memory", "cpu", "processes", "file_size", "open_files"]),
    ("process", &["hostname", "chdir", "seccomp"]),
    ("commands", &["allow", "deny"]),
    ("scan", &["ignore", "allow"]),
    ("routing", &["safe", "moderate", "high", "critical", "backend", "target"]),
    ("audit_required", &[]),
];

pub const PROFILES: [&str; 10] = [
    "default",
    "readonly",
    "minimal",
    "diagnostics",
    "strict",
    "agent",
    "tiered",
    "rust",
    "python",
    "node",
];

/// The policy as JSON, with no later field that the user did not set.
pub fn spelling(policy: &Policy) -> serde_json::Result<Map<String, Value>> {
    let mut json = match serde_json::to_value(policy)? {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    json.retain(|name, value| match (fields_of(name), value) {
        (None, value) => is_set_by_user(value),
        (Some(known @ [_, ..]), Value::Object(table)) => {
            table.retain(|name, value| known.contains(&name.as_str()) || is_set_by_user(value));
            true
        }
        (Some(_), _) => true,
    });
    Ok(json)
}

fn fields_of(name: &str) -> Option<&'static [&'static str]> {
    FIELDS.iter().find(|(known, _)| *known == name).map(|(_, fields)| *fields)
}

fn is_set_by_user(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => items.iter().any(is_set_by_user),
        Value::Object(fields) => match fields.get("origin") {
            Some(origin) => {
                let built_in = origin["BuiltIn"]["name"].as_str();
                origin != "Unset" && !built_in.is_some_and(|name| PROFILES.contains(&name))
            }
            None => fields.values().any(is_set_by_user),
        },
        _ => true,
    }
}
