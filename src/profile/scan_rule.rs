//! The syntax of an entry of `[[scan.rules]]`.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::document::{Node, Problem};
use super::values::{Syntax, unknown_key};
use crate::policy::{ScanRule, Tier};
use crate::scan;

const KEYS: [&str; 7] = ["id", "command", "options", "tier", "message", "matches", "passes"];
const TIERS: [Tier; 3] = [Tier::Moderate, Tier::High, Tier::Critical];
const LONGEST_ID: usize = 64;
const LONGEST_MESSAGE: usize = 200;

impl Syntax for ScanRule {
    type Value = Self;

    fn read(node: &Node) -> Result<Self, Problem> {
        if let Some(entry) = node.entries()?.find(|entry| !KEYS.contains(&entry.key.as_str())) {
            return Err(unknown_key(&entry.key, &entry.key_span, KEYS));
        }
        let find = |key: &str| Some(&node.entries().ok()?.find(|entry| entry.key == key)?.node);
        let need = |key| find(key).ok_or_else(|| node.invalid(format!("`{key}` is missing")));
        let list = |key, read: fn(&Node) -> Result<String, Problem>| {
            find(key).into_iter().flat_map(Node::items).map(read).collect::<Result<Vec<_>, _>>()
        };
        Ok(Self {
            id: id(need("id")?)?,
            command: command(need("command")?)?,
            options: list("options", option)?,
            tier: tier(need("tier")?)?,
            message: message(need("message")?)?,
            matches: list("matches", String::read)?,
            passes: list("passes", String::read)?,
        })
    }

    fn write(rule: &Self, _: &Path) -> Json {
        json!(rule)
    }

    fn describe(rule: &Self) -> String {
        rule.id.clone()
    }

    fn schema() -> Json {
        let text = |about| json!({ "type": "string", "description": about });
        let list = |about| json!({ "type": ["array", "string"], "items": { "type": "string" }, "description": about });
        json!({
            "type": "object",
            "required": ["id", "command", "tier", "message"],
            "additionalProperties": false,
            "properties": {
                "id": text("Its name in findings. No built-in rule may have it."),
                "command": text("A program, and then any subcommands."),
                "options": list("Options that must all be given: \"--prod\", \"-f|--force\", \"--env=prod*\"."),
                "tier": { "enum": TIERS },
                "message": text("What the command does."),
                "matches": list("Commands that it must find."),
                "passes": list("Commands that it must leave alone."),
            },
        })
    }
}

fn id(node: &Node) -> Result<String, Problem> {
    let id = String::read(node)?;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if id.len() > LONGEST_ID || !id.bytes().all(is_plain) {
        Err(node.invalid(format!("an id is up to {LONGEST_ID} letters, digits, `-`, `_` and `.`")))
    } else if scan::is_rule_id(&id.to_ascii_lowercase()) {
        Err(node.invalid(format!("`{id}` is the id of a built-in rule")).help("choose another"))
    } else {
        Ok(id)
    }
}

/// What would be a shell's syntax here could never match, and the rule would guard nothing.
fn command(node: &Node) -> Result<String, Problem> {
    let text = String::read(node)?;
    if text.contains(['\'', '"', ';', '&', '$', '`']) || text.contains(" | ") {
        Err(node.invalid("write one program and its subcommands, with no quotes or shell syntax"))
    } else if text.split_whitespace().any(|word| word.starts_with(['-', '!', '~'])) {
        Err(node
            .invalid("write only a program and its subcommands here")
            .help("list options in `options`"))
    } else {
        Ok(text)
    }
}

fn option(node: &Node) -> Result<String, Problem> {
    let text = String::read(node)?;
    let is_option = |one: &str| one.starts_with('-') && one.contains(|c| c != '-');
    match text.split('|').all(is_option) && !text.contains(char::is_whitespace) {
        true => Ok(text),
        false => Err(node.invalid("write one option, as `--prod`, `-f|--force` or `--env=prod`")),
    }
}

fn tier(node: &Node) -> Result<Tier, Problem> {
    let text = String::read(node)?;
    let tier = TIERS.into_iter().find(|tier| tier.to_string().eq_ignore_ascii_case(text.trim()));
    tier.ok_or_else(|| node.invalid("a rule can only raise a tier, to MODERATE, HIGH or CRITICAL"))
}

fn message(node: &Node) -> Result<String, Problem> {
    let text = String::read(node)?;
    match text.chars().count() > LONGEST_MESSAGE {
        true => Err(node.invalid(format!("a message is at most {LONGEST_MESSAGE} characters"))),
        false => Ok(text),
    }
}
