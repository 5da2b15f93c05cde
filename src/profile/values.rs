//! The syntaxes of a profile's values: how each is read and written, and its JSON Schema.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::choice::{Choice, parse_switch, suggest};
use super::document::{Node, Problem, Span, Value};
use crate::policy::glob;
use crate::policy::units::{
    format_duration, format_size, parse_limit, parse_memory, parse_name, parse_ports, parse_size,
    parse_timeout,
};
use crate::policy::{Backend, Checkpoints, Grant, HostRule, PathSpec, PortMap, Route};

pub const VERSION: u64 = 1;
const MAX_STRING: usize = 4096;
const MAX_BRACES: usize = 16;

pub trait Syntax {
    type Value;
    /// Whether a value is an entry of a table whose keys the user chooses. It is then read and
    /// written as a table of one.
    const IS_NAMED: bool = false;

    fn read(node: &Node) -> Result<Self::Value, Problem>;

    /// What `read` would make this value of. A flag's relative path starts at `cwd`.
    fn write(value: &Self::Value, cwd: &Path) -> Json;

    /// For the list of what a profile grants.
    fn describe(value: &Self::Value) -> String {
        match Self::write(value, Path::new("")) {
            Json::String(text) => text,
            other => other.to_string(),
        }
    }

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

impl Syntax for String {
    type Value = Self;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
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

    fn write(text: &String, _: &Path) -> Json {
        json!(text)
    }
}

impl Syntax for bool {
    type Value = Self;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        match node.value {
            Value::Bool(flag) => Ok(flag),
            Value::Text(_) | Value::Number(_) => scalar(node, parse_switch),
            _ => Err(node.expected("true or false")),
        }
    }

    fn write(on: &Self, _: &Path) -> Json {
        json!(on)
    }

    fn schema() -> Json {
        json!({ "type": "boolean" })
    }
}

impl Syntax for Checkpoints {
    type Value = Self;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        match node.value {
            Value::Bool(true) => Ok(Self::Once),
            Value::Bool(false) => Ok(Self::Off),
            Value::Text(_) | Value::Number(_) => scalar(node, str::parse),
            _ => Err(node.expected("true, false or an interval")),
        }
    }

    fn write(when: &Self, _: &Path) -> Json {
        match when {
            Self::Every(_) => json!(when.to_string()),
            _ => json!(*when == Self::Once),
        }
    }

    fn schema() -> Json {
        json!({ "type": ["boolean", "string", "number"], "minimum": 1 })
    }
}

impl<T: Choice> Syntax for T {
    type Value = Self;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        scalar(node, T::parse).map_err(|problem| match &node.value {
            Value::Text(text) => problem.maybe_help(suggest(text, T::names())),
            Value::Number(_) => problem,
            _ => node.expected(&format!("one of {}", T::names().collect::<Vec<_>>().join(", "))),
        })
    }

    fn write(choice: &Self, _: &Path) -> Json {
        number_or_word(choice.word())
    }

    fn schema() -> Json {
        json!({ "enum": T::names().map(number_or_word).collect::<Json>() })
    }
}

fn number_or_word(name: &str) -> Json {
    name.parse::<u8>().map_or(json!(name), Json::from)
}

pub struct Version;

impl Syntax for Version {
    type Value = ();

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        let not_a_version = |text: &str| format!("`{text}` is not a version; write {VERSION}");
        let version = scalar(node, |text| match text.trim().parse::<f64>() {
            Ok(version) if version >= 1.0 => Ok(version),
            _ => Err(not_a_version(text)),
        })?;
        if version > VERSION as f64 {
            let message = format!("version {version} is newer than this sbx reads ({VERSION})");
            return Err(Problem::new("newer-version", &node.span, message).help("upgrade sbx"));
        }
        Ok(())
    }

    fn write((): &(), _: &Path) -> Json {
        json!(VERSION)
    }

    fn schema() -> Json {
        json!({ "const": VERSION })
    }
}

/// `TOOL:KEY`, where the key may have wildcards.
pub struct SettingName;

impl Syntax for SettingName {
    type Value = String;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        let text = String::read(node)?;
        let mut tools: Vec<_> = crate::settings::tools::ALL.iter().map(|tool| tool.name).collect();
        tools.push(crate::settings::tools::GIT.name);
        match text.split_once(':') {
            Some((tool, key)) if tools.contains(&tool) && !key.is_empty() => Ok(text),
            _ => {
                Err(node
                    .invalid(format!("write TOOL:KEY, where TOOL is one of {}", tools.join(", "))))
            }
        }
    }

    fn schema() -> serde_json::Value {
        String::schema()
    }

    fn write(text: &String, _: &Path) -> Json {
        json!(text)
    }
}

/// A name that goes into messages and the log.
pub struct Label;

impl Syntax for Label {
    type Value = String;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        let text = String::read(node)?;
        if text.len() > 64 || text.contains(char::is_control) {
            return Err(node.invalid("a name is one line of at most 64 bytes"));
        }
        Ok(text)
    }

    fn write(text: &String, _: &Path) -> Json {
        json!(text)
    }
}

/// A name that becomes the name of a folder.
pub struct PlainName;

impl Syntax for PlainName {
    type Value = String;

    fn read(node: &Node) -> Result<String, Problem> {
        parse_name(&String::read(node)?).map_err(|why| node.invalid(why))
    }

    fn write(text: &String, _: &Path) -> Json {
        json!(text)
    }
}

impl Syntax for PathSpec {
    type Value = Self;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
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

    fn write(path: &Self, cwd: &Path) -> Json {
        match path.clone().starting_at(cwd) {
            Self::Literal(path) => path.display().to_string().replace('$', "$$").into(),
            Self::Template(text) => text.into(),
        }
    }
}

pub struct PathGlob;

impl Syntax for PathGlob {
    type Value = PathSpec;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        let path = PathSpec::read(node)?;
        check_glob(node, &path.to_string())?;
        Ok(path)
    }

    fn write(path: &PathSpec, cwd: &Path) -> Json {
        match (path, PathSpec::write(path, cwd)) {
            // From a flag, it is a glob only if no file has that very name.
            (PathSpec::Literal(name), Json::String(text)) if cwd.join(name).exists() => {
                glob::escape(&text).into()
            }
            (_, written) => written,
        }
    }
}

fn check_glob(node: &Node, text: &str) -> Result<(), Problem> {
    if text.matches('{').count() > MAX_BRACES {
        return Err(node.invalid(format!("the glob is over the limit of {MAX_BRACES} braces")));
    }
    glob::PathGlob::check(text)
        .map_err(|error| node.invalid(format!("invalid glob: {}", error.kind())))
}

impl Syntax for Grant {
    type Value = Self;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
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

    fn write(Self { source, target, optional }: &Self, cwd: &Path) -> Json {
        let source = PathSpec::write(source, cwd);
        if target.is_none() && !optional {
            return source;
        }
        let mut table = json!({ "source": source });
        if let Some(target) = target {
            table["target"] = PathSpec::write(target, cwd);
        }
        if *optional {
            table["optional"] = true.into();
        }
        table
    }

    fn describe(grant: &Self) -> String {
        match &grant.target {
            Some(target) => format!("{} at {target}", grant.source),
            None => grant.source.to_string(),
        }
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

impl Syntax for HostRule {
    type Value = Self;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        String::read(node)?.parse().map_err(|why| node.invalid(why))
    }

    fn write(rule: &Self, _: &Path) -> Json {
        rule.to_string().into()
    }
}

impl Syntax for PortMap {
    type Value = Self;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        scalar(node, parse_ports)
    }

    fn write(&Self { from, to }: &Self, _: &Path) -> Json {
        if from == to { json!(from) } else { json!(format!("{from}:{to}")) }
    }

    fn schema() -> Json {
        json!({ "type": ["integer", "string"], "minimum": 1, "maximum": 65535 })
    }
}

macro_rules! limit {
    ($name:ident, $type:ty, $parse:expr, $format:expr) => {
        pub struct $name;

        impl Syntax for $name {
            type Value = Option<$type>;

            fn read(node: &Node) -> Result<Self::Value, Problem> {
                scalar(node, $parse)
            }

            fn write(limit: &Self::Value, _: &Path) -> Json {
                limit.map($format).map_or("none".into(), Json::from)
            }

            fn schema() -> Json {
                json!({ "type": ["string", "number"], "exclusiveMinimum": 0 })
            }
        }
    };
}

limit!(Time, Duration, parse_timeout, format_duration);
limit!(Memory, u64, parse_memory, format_size);
limit!(Size, u64, |text| parse_limit(text, parse_size), format_size);
limit!(Count, u64, |text| parse_limit(text, parse_count), std::convert::identity);

fn parse_count(text: &str) -> Result<u64, String> {
    let count = text.trim().parse::<u32>().map(u64::from);
    count.map_err(|_| format!("`{text}` is not a whole number from 1 to {}", u32::MAX))
}

/// An entry of `env.pass`.
pub struct VariableGlob;

impl Syntax for VariableGlob {
    type Value = String;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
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
        Ok(name)
    }

    fn write(text: &String, _: &Path) -> Json {
        json!(text)
    }
}

/// An entry of `env.set`, as a table of one.
pub struct Assignment;

impl Syntax for Assignment {
    type Value = (OsString, OsString);
    const IS_NAMED: bool = true;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        let entry = node.entries()?.next().ok_or_else(|| node.expected("a variable"))?;
        let value = match &entry.node.value {
            Value::Text(text) | Value::Number(text) => text.clone(),
            Value::Bool(flag) => flag.to_string(),
            _ => return Err(entry.node.expected("a string")),
        };
        if entry.key.is_empty() || entry.key.contains(['=', '\0']) || value.contains('\0') {
            return Err(node.invalid("a variable needs a name without `=`, and cannot hold a NUL"));
        }
        Ok((entry.key.clone().into(), value.into()))
    }

    fn write((name, value): &Self::Value, _: &Path) -> Json {
        json!({ name.to_string_lossy(): value.to_string_lossy() })
    }

    /// The value may be a secret.
    fn describe((name, _): &Self::Value) -> String {
        name.display().to_string()
    }

    fn schema() -> Json {
        json!({ "type": ["string", "number", "boolean"] })
    }
}

/// An entry of `commands.allow` or `commands.deny`.
pub struct CommandPrefix;

impl Syntax for CommandPrefix {
    type Value = String;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        let text = String::read(node)?;
        let words = shlex::split(&text).ok_or_else(|| node.invalid("a quote is never closed"))?;
        match words.first() {
            None => return Err(node.invalid("it names no program")),
            Some(program) if program == "[" || program == "[[" => {}
            Some(program) => check_glob(node, program)?,
        }
        Ok(text)
    }

    fn write(text: &String, _: &Path) -> Json {
        json!(text)
    }
}

pub struct Backends;

impl Syntax for Backends {
    type Value = Route;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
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
            None => Ok(route),
        }
    }

    fn write(route: &Route, _: &Path) -> Json {
        match route[..] {
            [] => json!(["blocked"]),
            _ => route.iter().map(|backend| backend.name()).collect(),
        }
    }

    fn describe(route: &Route) -> String {
        route.iter().map(|backend| backend.name()).collect::<Vec<_>>().join(", ")
    }

    fn schema() -> Json {
        let names: Json = Backend::names().chain(["blocked"]).collect();
        json!({ "type": ["array", "string"], "items": { "enum": names } })
    }
}

/// The route of CRITICAL commands, which never run unconfined.
pub struct SandboxedBackends;

impl Syntax for SandboxedBackends {
    type Value = Route;

    fn read(node: &Node) -> Result<Self::Value, Problem> {
        let route = Backends::read(node)?;
        if route.contains(&Backend::Direct) {
            return Err(node.invalid("CRITICAL commands cannot be routed to `direct`"));
        }
        Ok(route)
    }

    fn write(route: &Route, cwd: &Path) -> Json {
        Backends::write(route, cwd)
    }

    fn describe(route: &Route) -> String {
        Backends::describe(route)
    }

    fn schema() -> Json {
        Backends::schema()
    }
}
