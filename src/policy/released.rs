//! The policy as sbx 0.1.0 spelled it, which scan ids and older SSH targets depend on.
//!
//! Nothing here changes when a key is added or a built-in profile is edited.

use serde_json::{Map, Value, json};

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

/// What those profiles said in 0.1.0. A line is a profile, a field, a line number and a value.
const BUILT_IN_VALUES: &str = include_str!("released.txt");

/// 0.1.0 refuses an unknown field in a table, but ignores one beside a value such as this.
const CARRIER: &str = "level";
const LATER: &str = "later";

/// What a scan id covers: all that the user set, over the built-in profiles of 0.1.0.
pub fn for_scan_id(policy: &Policy) -> serde_json::Result<Value> {
    let mut json = serde_json::to_value(policy)?;
    take_later_fields(&mut json, |value| !is_set_by_user(value));
    for (table, fields) in FIELDS {
        if fields.is_empty() {
            restore_built_in(&mut json[table], &[table]);
        }
        for field in *fields {
            if let Some(value) = json[table].get_mut(field) {
                restore_built_in(value, &[table, field]);
            }
        }
    }
    Ok(json)
}

/// What is sent to a target. One with 0.1.0 refuses it only if the user asked for something new.
pub fn for_target(policy: &Policy) -> serde_json::Result<Value> {
    let mut json = serde_json::to_value(policy)?;
    // A switch that is off asks for what 0.1.0 does anyway.
    let later =
        take_later_fields(&mut json, |value| !is_set_by_user(value) || value["value"] == false);
    json[CARRIER][LATER] = later.into();
    Ok(json)
}

/// Undoes `for_target`. A field that this sbx lacks too was not asked for, and is left out.
pub fn from_client(json: &mut Value) -> serde_json::Result<()> {
    let later = json.pointer_mut(&format!("/{CARRIER}/{LATER}")).map(Value::take);
    let Some(Value::Object(later)) = later else { return Ok(()) };
    let known = serde_json::to_value(Policy::default())?;
    for (pointer, value) in later.into_iter().filter(|(at, _)| known.pointer(at).is_some()) {
        if let Some((table, field)) = pointer.rsplit_once('/')
            && let Some(Value::Object(table)) = json.pointer_mut(table)
        {
            table.insert(field.into(), value);
        }
    }
    Ok(())
}

/// Removes each field that came after 0.1.0 and that `can_go`, and gives it by its JSON pointer.
fn take_later_fields(policy: &mut Value, can_go: fn(&Value) -> bool) -> Map<String, Value> {
    let mut taken = Map::new();
    let mut keep = |pointer: String, value: &mut Value| {
        let goes = can_go(value);
        taken.extend(goes.then(|| (pointer, value.take())));
        !goes
    };
    let Value::Object(tables) = policy else { return taken };
    tables.retain(|table, value| match (FIELDS.iter().find(|(name, _)| name == table), value) {
        (None, value) => keep(format!("/{table}"), value),
        (Some((_, known @ [_, ..])), Value::Object(fields)) => {
            fields.retain(|field, value| {
                known.contains(&field.as_str()) || keep(format!("/{table}/{field}"), value)
            });
            true
        }
        (Some(_), _) => true,
    });
    taken
}

/// Replaces what the built-in profiles put in the field at `path` with what they put there then.
fn restore_built_in(field: &mut Value, path: &[&str]) {
    let unset = || {
        let policy = serde_json::to_value(Policy::default()).unwrap_or_default();
        path.iter().fold(&policy, |table, name| &table[name]).clone()
    };
    if let Some(name) = built_in(field) {
        let then = released_values(name, path).chain(released_values("default", path)).next();
        *field = then.unwrap_or_else(unset);
    } else if let Value::Array(items) = field
        && !items.is_empty()
    {
        let mut last = None;
        for item in std::mem::take(items) {
            let name = built_in(&item);
            match name {
                None => items.push(item),
                Some(_) if name == last => {}
                Some(name) => items.extend(released_values(name, path)),
            }
            last = name;
        }
        if items.is_empty() {
            *field = unset();
        }
    }
}

fn released_values<'a>(profile: &'a str, path: &'a [&str]) -> impl Iterator<Item = Value> + 'a {
    BUILT_IN_VALUES.lines().filter_map(move |row| {
        let (field, rest) = row.strip_prefix(profile)?.strip_prefix(' ')?.split_once(' ')?;
        let (line, value) =
            rest.split_once(' ').filter(|_| field.split('.').eq(path.iter().copied()))?;
        let (line, value) = (line.parse::<u32>().ok()?, value.parse::<Value>().ok()?);
        Some(json!({"value": value, "origin": {"BuiltIn": {"name": profile, "line": line}}}))
    })
}

/// The profile of 0.1.0 that set this value.
fn built_in(sourced: &Value) -> Option<&'static str> {
    let name = sourced["origin"]["BuiltIn"]["name"].as_str()?;
    PROFILES.into_iter().find(|known| *known == name)
}

fn is_set_by_user(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => items.iter().any(is_set_by_user),
        Value::Object(fields) => match fields.get("origin") {
            Some(origin) => origin != "Unset" && built_in(value).is_none(),
            None => fields.values().any(is_set_by_user),
        },
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::policy::{Grant, Origin, Sourced};

    fn shipped<T>(value: T, name: &str, line: u32) -> Sourced<T> {
        Sourced::new(value, Origin::BuiltIn { name: name.into(), line })
    }

    #[test]
    fn an_edit_of_a_built_in_profile_keeps_the_id_and_one_of_the_user_does_not() {
        let id = |policy: &Policy| for_scan_id(policy).unwrap().to_string();
        let mut policy = Policy::default();
        policy.filesystem.read.push(shipped(Grant::literal("/usr"), "default", 11));
        policy.limits.timeout = Some(shipped(Some(Duration::from_secs(120)), "agent", 8));
        let before = id(&policy);

        policy.filesystem.read.push(shipped(Grant::literal("/srv"), "default", 30));
        policy.limits.timeout = Some(shipped(None, "agent", 9));
        policy.filesystem.cache = shipped(true, "default", 3);
        policy.commands.allow = Some(vec![shipped("ls".into(), "agent", 2)]);
        policy.process.userns = shipped(true, "default", 4);
        assert_eq!(id(&policy), before);

        policy.process.userns.origin = Origin::Flag("--userns".into());
        assert_ne!(id(&policy), before);
    }

    #[test]
    fn a_target_of_today_gets_the_whole_policy() {
        let mut policy = Policy::default();
        policy.filesystem.user_tools = shipped(true, "default", 7);
        let mut sent = for_target(&policy).unwrap();
        assert_eq!(sent["filesystem"].get("user_tools"), None);
        sent[CARRIER][LATER]["/filesystem/of_tomorrow"] = true.into();
        from_client(&mut sent).unwrap();
        assert_eq!(serde_json::from_value::<Policy>(sent).unwrap(), policy);
    }
}
