//! What the server tells a model about itself.

use serde_json::{Value, json};

use super::tools::Tools;
use crate::policy::units::format_duration;

pub fn instructions(tools: &Tools) -> String {
    format!(
        "Commands run in a sandbox with the profile `{}`, starting in {}. No argument widens it: \
         if a result's `hints` say that something was denied, tell the user. A risky command is \
         put to the user, or refused.\n\n{}",
        tools.sandbox.profile(),
        tools.sandbox.directory().display(),
        tools.sandbox.what_to_ask_for().unwrap_or_default()
    )
}

pub fn list(tools: &Tools) -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let command = text("Shell text, for bash");
    let cwd = text("The folder to start in, inside the workspace");
    let sql = text("One PostgreSQL statement");
    let longest = tools.sandbox.timeout().map(format_duration);
    let longest = longest.map(|limit| format!("; at most {limit}")).unwrap_or_default();
    let timeout = json!({
        "type": "number",
        "exclusiveMinimum": 0,
        "description": format!("Stop after this many seconds{longest}"),
    });
    let mut list = vec![
        json!({
            "name": "run",
            "description": "Run a shell command in a fresh sandbox, with an empty stdin. Only the \
                workspace's files last from one call to the next; background processes do not.",
            "inputSchema": arguments(json!({"command": command, "cwd": cwd, "timeout": timeout}), &["command"]),
            "outputSchema": result(json!({
                "outcome": {"enum": ["exited", "signaled", "timeout", "refused", "error"]},
                "success": {"type": "boolean"},
                "exit_code": {"type": "integer"},
                "stdout": {"type": "string"},
                "stderr": {"type": "string"},
                "truncated": {"type": "boolean"},
                "hints": {"type": "array", "items": {"type": "string"}},
            }), &["outcome", "success", "exit_code"]),
        }),
        json!({
            "name": "check",
            "description": "Say how risky a shell command or a SQL statement is, and whether it \
                would run, be put to the user, or be blocked. Runs nothing. Give `command` or `sql`.",
            "inputSchema": arguments(json!({"command": command, "sql": sql, "cwd": cwd}), &[]),
            "outputSchema": result(json!({
                "tier": {"enum": ["SAFE", "MODERATE", "HIGH", "CRITICAL"]},
                "decision": {"enum": ["allow", "ask", "block"]},
                "findings": {"type": "array", "items": {"type": "object"}},
            }), &["tier", "decision", "findings"]),
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
        }),
    ];
    if tools.database.is_some() {
        let params = json!({
            "type": "array",
            "items": {"type": ["string", "number", "boolean", "null"]},
            "description": "The values of $1, $2 and so on. Give values here, not in the SQL.",
        });
        list.push(json!({
            "name": "sql",
            "description": "Run one statement on the PostgreSQL database, in its own transaction.",
            "inputSchema": arguments(json!({"sql": sql, "params": params, "timeout": timeout}), &["sql"]),
            "outputSchema": result(json!({
                "success": {"type": "boolean"},
                "columns": {"type": "array", "items": {"type": "string"}},
                "rows": {"type": "array", "items": {"type": "array"}},
                "row_count": {"type": "integer"},
                "truncated": {"type": "boolean"},
                "error": {"type": "string"},
            }), &["success"]),
        }));
    }
    json!({"tools": list})
}

fn arguments(properties: Value, required: &[&str]) -> Value {
    let mut schema = result(properties, required);
    schema["additionalProperties"] = false.into();
    schema
}

fn result(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}
