//! The syntaxes of `network.requests`, `network.git_logins`, `[secrets.NAME]` and `process.ssh_agent`.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::document::{Node, Problem, Value};
use super::values::{Syntax, unknown_key};
use crate::policy::{HostRule, PathSpec, RequestRule, Secret, SecretSource, SshAgent};

fn parsed<T>(node: &Node, parse: impl Fn(&str) -> Result<T, String>) -> Result<T, Problem> {
    parse(&String::read(node)?).map_err(|why| node.invalid(why))
}

impl Syntax for RequestRule {
    type Value = Self;

    fn read(node: &Node) -> Result<Self, Problem> {
        parsed(node, str::parse)
    }

    fn write(rule: &Self, _: &Path) -> Json {
        rule.to_string().into()
    }
}

/// One host, on port 443 unless another is given.
pub struct LoginHost;

impl Syntax for LoginHost {
    type Value = HostRule;

    fn read(node: &Node) -> Result<HostRule, Problem> {
        parsed(node, Secret::parse_host)
    }

    fn write(rule: &HostRule, _: &Path) -> Json {
        rule.to_string().into()
    }
}

impl Syntax for Secret {
    type Value = Self;
    const IS_NAMED: bool = true;

    fn read(node: &Node) -> Result<Self, Problem> {
        let secret = node.entries()?.next().ok_or_else(|| node.expected("a secret"))?;
        let name = Self::parse_name(&secret.key).map_err(|why| node.invalid(why))?;
        let (mut hosts, mut sources, mut header) = (Vec::new(), Vec::new(), None);
        for entry in secret.node.entries()? {
            let items = entry.node.items().iter();
            match entry.key.as_str() {
                "hosts" => {
                    hosts = items
                        .map(|host| parsed(host, Self::parse_host))
                        .collect::<Result<_, _>>()?;
                }
                "file" => sources.push(SecretSource::File(PathSpec::read(&entry.node)?)),
                "command" if matches!(&entry.node.value, Value::List(words) if !words.is_empty()) =>
                {
                    sources.push(SecretSource::Command(
                        items.map(String::read).collect::<Result<_, _>>()?,
                    ));
                }
                "command" => {
                    return Err(entry
                        .node
                        .invalid("write the program and its arguments as a list"));
                }
                "header" => header = Some(parsed(&entry.node, Self::parse_header)?),
                key => {
                    return Err(unknown_key(
                        key,
                        &entry.key_span,
                        ["hosts", "file", "command", "header"],
                    ));
                }
            }
        }
        if hosts.is_empty() {
            return Err(node.invalid("`hosts` is missing: a secret goes only where it is told to"));
        }
        if sources.len() > 1 {
            return Err(node.invalid("a secret comes from `file` or from `command`, not both"));
        }
        Ok(Self { name, hosts, source: sources.pop().unwrap_or_default(), header })
    }

    fn write(Self { name, hosts, source, header }: &Self, cwd: &Path) -> Json {
        let mut table = json!({ "hosts": hosts });
        match source {
            SecretSource::Variable => {}
            SecretSource::File(path) => table["file"] = PathSpec::write(path, cwd),
            SecretSource::Command(words) => table["command"] = json!(words),
        }
        if let Some(header) = header {
            table["header"] = json!(header);
        }
        json!({ name: table })
    }

    fn describe(Self { name, hosts, source, header }: &Self) -> String {
        let hosts = hosts.iter().map(HostRule::to_string).collect::<Vec<_>>().join(", ");
        let source = match source {
            SecretSource::Variable => "your variable".into(),
            SecretSource::File(path) => format!("the file {path}"),
            SecretSource::Command(words) => format!("the command {}, run unconfined", json!(words)),
        };
        let header = header.as_ref().map(|header| format!(" in {header}")).unwrap_or_default();
        format!("{name} goes to {hosts}{header}, from {source}")
    }

    fn schema() -> Json {
        let text = json!({ "type": "string" });
        json!({
            "type": "object",
            "required": ["hosts"],
            "additionalProperties": false,
            "properties": {
                "hosts": { "type": ["array", "string"], "items": text, "description": "Exact names; port 443 unless given." },
                "file": { "type": "string", "description": "The value is this file's first line." },
                "command": { "type": "array", "items": text, "description": "The value is the first line that it prints." },
                "header": { "type": "string", "description": "The one header that may carry it." },
            },
        })
    }
}

impl Syntax for SshAgent {
    type Value = Self;

    fn read(node: &Node) -> Result<Self, Problem> {
        match (bool::read(node), &node.value) {
            (Ok(is_on), _) => Ok(if is_on { Self::AllKeys } else { Self::Off }),
            (Err(_), Value::Text(key)) => {
                PathSpec::read(node).map(|path| Self::one_key(key, || path))
            }
            (Err(_), _) => Err(node.expected("true, false, a key's file or its fingerprint")),
        }
    }

    fn write(agent: &Self, cwd: &Path) -> Json {
        match agent {
            Self::Off => json!(false),
            Self::AllKeys => json!(true),
            Self::Fingerprint(text) => json!(text),
            Self::File(path) => PathSpec::write(path, cwd),
        }
    }

    fn schema() -> Json {
        json!({ "type": ["boolean", "string"] })
    }
}
