//! The JSON Schema of a profile, for editors.

use serde_json::{Map, Value, json};

use super::key::{Key, Shape};
use super::keys::{Setting, keys_of, tables};
use super::values::Syntax;
use crate::policy::Grant;

pub fn schema() -> Value {
    let mut properties = properties_of("");
    properties.extend(tables().map(|table| (table.into(), closed_object(properties_of(table)))));
    let heading = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "sbx profile",
        "definitions": { "grant": Grant::schema() },
    });
    merged(heading, closed_object(properties))
}

fn closed_object(properties: Map<String, Value>) -> Value {
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

fn properties_of(table: &str) -> Map<String, Value> {
    keys_of(table).map(|key| (key.name.into(), key_schema(key))).collect()
}

fn key_schema(key: &Key<Setting>) -> Value {
    let one = (key.schema)();
    let shaped = match key.shape {
        Shape::One => one,
        Shape::List => {
            // One item on its own stands for a list of one.
            let single = one["type"].as_array().cloned().unwrap_or(vec![one["type"].clone()]);
            let is_grant = one == Grant::schema();
            let items = if is_grant { json!({ "$ref": "#/definitions/grant" }) } else { one };
            json!({ "type": ([vec!["array".into()], single].concat()), "items": items })
        }
        Shape::Map => json!({ "type": "object", "additionalProperties": one }),
    };
    merged(json!({ "description": key.about }), shaped)
}

fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
