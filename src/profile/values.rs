//! The types of a profile's values: how each is read, and its JSON Schema.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::choice::{Choice, parse_switch, suggest};
use super::document::{Node, Problem, Span, Value};
use crate::policy::units::{parse_limit, parse_memory, parse_ports, parse_size, parse_timeout};
use crate::policy::{Backend, Grant, HostRule, PathSpec, PortMap, Route};

pub const VERSION: u64 = 1;
const MAX_STRING: usize = 4096;
const MAX_BRACES: usize = 16;

pub trait FromNode: Sized {
    fn read(node: &Node) -> Result<Self, Problem>;

    fn schema() -> Json {
        json!({ "type": "string" })
    }
}

/// A string or a number, through `parse`.
fn scalar<T>(node: &Node, parse: impl Fn(&str) -> Result<T, String>) -> Result<T, Problem> {
    let text = match &node.value {
        Value::Text(text) => text,
        // Some programs write every number with a point.
        Value::Number(text) => text.strip_suffix(".0").unwrap_or(text),
        _ => return Err(node.expected("a string or a number")),
    };
    parse(text).map_err(|why| node.invalid(why))
}

pub fn unknown_key<'a>(
    key: &str,
    span: &Span,
    known: impl IntoIterator<Item = &'a str> + Clone,
) -> Problem {
    let all = known.clone().into_iter().collect::<Vec<_>>().join(", ");
    Problem::new("unknown-key", span, format!("unknown key `{key}`"))
        .help(suggest(key, known).unwrap_or(format!("the keys here are {all}")))
}

impl FromNode for String {
    fn read(node: &Node) -> Result<Self, Problem> {
        match &node.value {
            Value::Text(text) if text.trim().is_empty() => Err(node.invalid("the string is empty")),
            Value::Text(text) if text.contains('\0') => Err(node.invalid("the string holds a NUL")),
            Value::Text(text) if text.len() > MAX_STRING => {
                Err(node.invalid(format!("the string is over the limit of {MAX_STRING} bytes")))
            }
            Value::Text(text) => Ok(text.clone()),
            _ => Err(node.expected("a string")),
        }
    }
}

impl FromNode for bool {
    fn read(node: &Node) -> Result<Self, Problem> {
        match node.value {
            Value::Bool(flag) => Ok(flag),
            Value::Text(_) | Value::Number(_) => scalar(node, parse_switch),
            _ => Err(node.expected("true or false")),
        }
    }

    fn schema() -> Json {
        json!({ "type": "boolean" })
    }
}

impl<T: Choice> FromNode for T {
    fn read(node: &Node) -> Result<Self, Problem> {
        scalar(node, T::parse).map_err(|problem| match &node.value {
            Value::Text(text) => problem.maybe_help(suggest(text, T::names())),
            Value::Number(_) => problem,
            _ => node.expected(&format!("one of {}", T::names().collect::<Vec<_>>().join(", "))),
        })
    }

    fn schema() -> Json {
        let value = |name: &str| name.parse::<u8>().map_or(json!(name), Json::from);
        json!({ "enum": T::names().map(value).collect::<Json>() })
    }
}

pub struct Version;

impl FromNode for Version {
    fn read(node: &Node) -> Result<Self, Problem> {
        let not_a_version = |text: &str| format!("`{text}` is not a version; write {VERSION}");
        let version = scalar(node, |text| match text.trim().parse::<f64>() {
            Ok(version) if version >= 1.0 => Ok(version),
            _ => Err(not_a_version(text)),
        })?;
        if version > VERSION as f64 {
            let message = format!("version {version} is newer than this sbx reads ({VERSION})");
            return Err(Problem::new("newer-version", &node.span, message).help("upgrade sbx"));
        }
        Ok(Self)
    }

    fn schema() -> Json {
        json!({ "const": VERSION })
    }
}

/// A name that goes into messages and the log.
pub struct Label(pub String);

impl FromNode for Label {
    fn read(node: &Node) -> Result<Self, Problem> {
        let text = String::read(node)?;
        if text.len() > 64 || text.contains(char::is_control) {
            return Err(node.invalid("a name is one line of at most 64 bytes"));
        }
        Ok(Self(text))
    }
}

impl FromNode for PathSpec {
    fn read(node: &Node) -> Result<Self, Problem> {
        let text = String::read(node)?;
        if text.starts_with('~') && text != "~" && !text.starts_with("~/") {
            let problem = node.invalid("`~` expands only on its own or before `/`");
            return Err(problem.help("write the whole path, or `./~name` for a file of that name"));
        }
        let has_variables = text.contains('$');
        let path = Self::Template(text);
        if has_variables {
            // With stand-ins for the machine's values, only a fault of syntax can fail.
            let expanded = path.expand(Some(Path::new("/")), &|_| Some("x".into()));
            expanded.map_err(|error| node.invalid(error.to_string()))?;
        }
        Ok(path)
    }
}

pub struct PathGlob(pub PathSpec);

impl FromNode for PathGlob {
    fn read(node: &Node) -> Result<Self, Problem> {
        let path = PathSpec::read(node)?;
        check_glob(node, &path.to_string())?;
        Ok(Self(path))
    }
}

fn check_glob(node: &Node, text: &str) -> Result<(), Problem> {
    if text.matches('{').count() > MAX_BRACES {
        return Err(node.invalid(format!("the glob is over the limit of {MAX_BRACES} braces")));
    }
    let checked = globset::Glob::new(text).map(drop);
    checked.map_err(|error| node.invalid(format!("invalid glob: {}", error.kind())))
}

impl FromNode for Grant {
    fn read(node: &Node) -> Result<Self, Problem> {
        if let Value::Text(_) = node.value {
            return Ok(Self { source: PathSpec::read(node)?, target: None, optional: false });
        }
        let (mut source, mut target, mut optional) = (None, None, false);
        for entry in node.entries().map_err(|_| node.expected("a path or a table"))? {
            match entry.key.as_str() {
                "source" => source = Some(PathSpec::read(&entry.node)?),
                "target" => target = Some(PathSpec::read(&entry.node)?),
                "optional" => optional = bool::read(&entry.node)?,
                key => {
                    let known = ["source", "target", "optional"];
                    return Err(unknown_key(key, &entry.key_span, known));
                }
            }
        }
        let source = source.ok_or_else(|| node.invalid("`source` is missing"))?;
        Ok(Self { target: target.filter(|target| *target != source), source, optional })
    }

    fn schema() -> Json {
        json!({
            "type": ["string", "object"],
            "required": ["source"],
            "additionalProperties": false,
            "properties": {
                "source": { "type": "string" },
                "target": { "type": "string", "description": "Where it appears inside." },
                "optional": { "type": "boolean", "description": "Skip it if it is missing." },
            },
        })
    }
}

impl FromNode for HostRule {
    fn read(node: &Node) -> Result<Self, Problem> {
        String::read(node)?.parse().map_err(|why| node.invalid(why))
    }
}

impl FromNode for PortMap {
    fn read(node: &Node) -> Result<Self, Problem> {
        scalar(node, parse_ports)
    }

    fn schema() -> Json {
        json!({ "type": ["integer", "string"], "minimum": 1, "maximum": 65535 })
    }
}

macro_rules! limit {
    ($name:ident, $type:ty, $parse:expr) => {
        pub struct $name(pub Option<$type>);

        impl FromNode for $name {
            fn read(node: &Node) -> Result<Self, Problem> {
                scalar(node, $parse).map(Self)
            }

            fn schema() -> Json {
                json!({ "type": ["string", "number"], "exclusiveMinimum": 0 })
            }
        }
    };
}

limit!(Time, Duration, parse_timeout);
limit!(Memory, u64, parse_memory);
limit!(Size, u64, |text| parse_limit(text, parse_size));
limit!(Count, u64, |text| parse_limit(text, parse_count));

fn parse_count(text: &str) -> Result<u64, String> {
    let count = text.trim().parse::<u32>().map(u64::from);
    count.map_err(|_| format!("`{text}` is not a whole number from 1 to {}", u32::MAX))
}

/// An entry of `env.pass`.
pub struct VariableGlob(pub String);

impl FromNode for VariableGlob {
    fn read(node: &Node) -> Result<Self, Problem> {
        let name = String::read(node)?;
        if name.contains('=') {
            let problem = node.invalid("a variable's name cannot hold `=`");
            return Err(problem.help("give values in `env.set`"));
        }
        if name.contains(['[', '{', '$']) {
            return Err(
                node.invalid("write a variable's bare name; only `*` and `?` are wildcards")
            );
        }
        Ok(Self(name))
    }
}

/// An entry of `env.set`, as a table of one.
pub struct Assignment(pub String, pub String);

impl FromNode for Assignment {
    fn read(node: &Node) -> Result<Self, Problem> {
        let entry = node.entries()?.next().ok_or_else(|| node.expected("a variable"))?;
        let value = match &entry.node.value {
            Value::Text(text) | Value::Number(text) => text.clone(),
            Value::Bool(flag) => flag.to_string(),
            _ => return Err(entry.node.expected("a string")),
        };
        if entry.key.is_empty() || entry.key.contains(['=', '\0']) || value.contains('\0') {
            return Err(node.invalid("a variable needs a name without `=`, and cannot hold a NUL"));
        }
        Ok(Self(entry.key.clone(), value))
    }

    fn schema() -> Json {
        json!({ "type": ["string", "number", "boolean"] })
    }
}

/// An entry of `commands.allow` or `commands.deny`.
pub struct CommandPrefix(pub String);

impl FromNode for CommandPrefix {
    fn read(node: &Node) -> Result<Self, Problem> {
        let text = String::read(node)?;
        let words = shlex::split(&text).ok_or_else(|| node.invalid("a quote is never closed"))?;
        match words.first() {
            None => return Err(node.invalid("it names no program")),
            Some(program) if program == "[" || program == "[[" => {}
            Some(program) => check_glob(node, program)?,
        }
        Ok(Self(text))
    }
}

pub struct Backends(pub Route);

impl FromNode for Backends {
    fn read(node: &Node) -> Result<Self, Problem> {
        let (mut route, mut items) = (Route::new(), node.items().iter());
        for item in items.by_ref() {
            let name = String::read(item)?;
            if name.eq_ignore_ascii_case("blocked") {
                break;
            }
            route.push(Backend::parse(&name).map_err(|why| {
                let help = suggest(&name, Backend::names().chain(["blocked"]));
                item.invalid(why + ", blocked").maybe_help(help)
            })?);
        }
        match items.next() {
            Some(item) => Err(item.invalid("nothing can follow `blocked`, which ends the list")),
            None => Ok(Self(route)),
        }
    }

    fn schema() -> Json {
        let names: Json = Backend::names().chain(["blocked"]).collect();
        json!({ "type": ["array", "string"], "items": { "enum": names } })
    }
}

/// The route of CRITICAL commands, which never run unconfined.
pub struct SandboxedBackends(pub Route);

impl FromNode for SandboxedBackends {
    fn read(node: &Node) -> Result<Self, Problem> {
        let Backends(route) = Backends::read(node)?;
        if route.contains(&Backend::Direct) {
            return Err(node.invalid("CRITICAL commands cannot be routed to `direct`"));
        }
        Ok(Self(route))
    }

    fn schema() -> Json {
        Backends::schema()
    }
}
