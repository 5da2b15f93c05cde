//! Brings the user's preferences into a file of settings that the agent writes too.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};

use crate::host::{decode_text, parse_json};

/// The bytes of `file` once it has what changed from `before` to `now`. `None` if it has already.
pub fn merged(file: &Path, bytes: &[u8], before: &Value, now: &Value) -> Result<Option<Vec<u8>>> {
    let text = decode_text(bytes)?;
    let is_toml = file.extension().is_some_and(|ending| ending == "toml");
    let old: Value = if is_toml { toml::from_str(&text)? } else { parse_json(&text)? };
    let mut new = old.as_object().cloned().unwrap_or_default();
    merge(&mut new, before, now);
    Ok(match new {
        new if old.as_object() == Some(&new) => None,
        new if is_toml => Some(toml::to_string(&new)?.into()),
        new => Some(serde_json::to_vec_pretty(&new)?),
    })
}

/// A key that only the agent has changed stays as the agent left it.
fn merge(own: &mut Map<String, Value>, before: &Value, now: &Value) {
    let keys = [before, now].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    for key in keys {
        match (own.get_mut(key), &before[key], &now[key]) {
            (Some(Value::Object(inner)), before, now) if before.is_object() || now.is_object() => {
                merge(inner, before, now);
                if inner.is_empty() && now.is_null() {
                    own.shift_remove(key);
                }
            }
            (value, before, Value::Null) if value.as_deref() == Some(before) => {
                own.shift_remove(key);
            }
            (_, _, Value::Null) => {}
            (Some(_), before, now) if before == now => {}
            (_, _, now) => drop(own.insert(key.clone(), now.clone())),
        }
    }
}

#[cfg(test)]
#[test]
fn each_side_keeps_what_only_it_changed() {
    use serde_json::json;
    let before = json!({"model": "a", "theme": "a", "gone": {"x": 1}, "ui": {"vim": true}});
    let now = json!({"model": "a", "theme": "b", "ui": {"vim": false}, "new": 1});
    let own = json!({"model": "own", "theme": "a", "gone": {"x": 1}, "ui": {"vim": true, "y": 1}});
    let bytes = merged("a.json".as_ref(), own.to_string().as_bytes(), &before, &now).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&bytes.unwrap()).unwrap(),
        json!({"model": "own", "theme": "b", "ui": {"vim": false, "y": 1}, "new": 1})
    );
}
