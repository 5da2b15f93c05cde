//! TOML and JSON as one kind of tree, in which everything knows its place in the text.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Twice what any profile needs.
const MAX_NESTING: usize = 8;

pub type Span = Range<usize>;

#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    /// In decimal.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Table(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub key_span: Span,
    pub node: Node,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub rule: &'static str,
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl Problem {
    pub fn new(rule: &'static str, span: &Span, message: impl Into<String>) -> Self {
        Self { rule, span: span.clone(), message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    pub fn maybe_help(self, help: Option<String>) -> Self {
        Self { help: help.or(self.help), ..self }
    }
}

impl Node {
    /// The items of a list. One value where a list is expected is a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The entries of a table, but for those that are null, which means the default.
    pub fn entries(&self) -> Result<impl Iterator<Item = &Entry>, Problem> {
        let Value::Table(entries) = &self.value else { return Err(self.expected("a table")) };
        Ok(entries.iter().filter(|entry| !matches!(entry.node.value, Value::Null)))
    }

    /// The place to point at. A grant that is a table over several lines is known by its source.
    pub fn focus(&self) -> &Span {
        let source = self.entries().into_iter().flatten().find(|entry| entry.key == "source");
        source.map_or(&self.span, |entry| &entry.node.span)
    }

    pub fn invalid(&self, message: impl Into<String>) -> Problem {
        Problem::new("invalid-value", &self.span, message)
    }

    pub fn expected(&self, what: &str) -> Problem {
        let found = match self.value {
            Value::Null => "null",
            Value::Bool(_) => "true or false",
            Value::Number(_) => "a number",
            Value::Text(_) => "a string",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        self.invalid(format!("expected {what}, not {found}"))
    }
}

/// Reads as much as it can, and adds what is wrong to `problems`.
pub fn parse(text: &str, named_json: bool, problems: &mut Vec<Problem>) -> Node {
    let start = text.trim_start();
    if start.is_empty() {
        let problem = Problem::new("empty-file", &(0..0), "the file is empty");
        problems.push(problem.help("`sbx profile init` writes a profile to start from"));
    } else if named_json || start.starts_with(['{', '/']) {
        match serde_json::from_str(text) {
            Ok(root) => return from_json(root, text, 0, problems),
            Err(error) => problems.push(json_problem(&error, text)),
        }
    } else {
        let (root, errors) = DeTable::parse_recoverable(text);
        problems.extend(errors.iter().map(|error| toml_problem(error, text)));
        return from_toml(Spanned::new(root.span(), DeValue::Table(root.into_inner())));
    }
    Node { span: 0..0, value: Value::Table(Vec::new()) }
}

/// The parser bounds the nesting.
fn from_toml(node: Spanned<DeValue>) -> Node {
    let span = node.span();
    let value = match node.into_inner() {
        DeValue::String(text) => Value::Text(text.into_owned()),
        DeValue::Boolean(flag) => Value::Bool(flag),
        DeValue::Integer(number) => Value::Number(
            i64::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string()),
        ),
        DeValue::Float(number) => Value::Number(number.as_str().into()),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Array(items) => Value::List(items.into_iter().map(from_toml).collect()),
        DeValue::Table(table) => {
            let entry = |(key, node): (Spanned<std::borrow::Cow<str>>, _)| Entry {
                key_span: key.span(),
                key: key.into_inner().into_owned(),
                node: from_toml(node),
            };
            Value::Table(table.into_iter().map(entry).collect())
        }
    };
    Node { span, value }
}

fn toml_problem(error: &toml::de::Error, text: &str) -> Problem {
    let span = error.span().unwrap_or_default();
    match text.get(span.clone()) {
        Some(key) if error.message().starts_with("duplicate key") => repeated(key, &span),
        _ => Problem::new("syntax", &span, error.message()).maybe_help(pasting_slip(text, &span)),
    }
}

/// Causes that are hard to see, when a syntax error lies at or just after one.
fn pasting_slip(text: &str, span: &Span) -> Option<String> {
    let start = text.floor_char_boundary(span.start.saturating_sub(2));
    let help = text[start..].chars().take(span.len().min(80) + 3).find_map(|c| match c {
        '\u{a0}' | '\u{200b}' => Some("there is an invisible character here; retype the spaces"),
        '“' | '”' | '‘' | '’' => {
            Some("these are curly quotes; retype them as straight ones")
        }
        '`' => Some("if this is a Markdown fence, remove it"),
        _ => None,
    });
    help.map(String::from)
}

fn repeated(key: &str, span: &Span) -> Problem {
    Problem::new("repeated-key", span, format!("the key `{key}` is repeated"))
        .help("merge the two, or remove one")
}

/// serde_json keeps no places, but a raw value is a slice of the text, and so gives its own.
fn from_json(raw: &RawValue, text: &str, depth: usize, problems: &mut Vec<Problem>) -> Node {
    let (json, span) = (raw.get(), span_of(raw, text));
    let value = match json.as_bytes() {
        [b'[' | b'{', ..] if depth == MAX_NESTING => {
            Err(serde::de::Error::custom(format_args!("nested more than {MAX_NESTING} deep")))
        }
        [b'[', ..] => serde_json::from_str(json).map(|items: Vec<&RawValue>| {
            let item = |raw| from_json(raw, text, depth + 1, problems);
            Value::List(items.into_iter().map(item).collect())
        }),
        [b'{', ..] => serde_json::from_str(json).and_then(|RawObject(members)| {
            let (mut entries, mut seen) = (Vec::new(), HashSet::new());
            for (key, raw) in members {
                let key_span = span_of(key, text);
                let key: String = serde_json::from_str(key.get())?;
                if !seen.insert(key.clone()) {
                    problems.push(repeated(&key, &key_span));
                    continue;
                }
                let node = from_json(raw, text, depth + 1, problems);
                entries.push(Entry { key, key_span, node });
            }
            Ok(Value::Table(entries))
        }),
        [b'"', ..] => serde_json::from_str(json).map(Value::Text),
        b"null" => Ok(Value::Null),
        b"true" | b"false" => Ok(Value::Bool(json == "true")),
        _ => Ok(Value::Number(json.into())),
    };
    let value = value.unwrap_or_else(|error| {
        problems.push(Problem::new("syntax", &span, without_place(&error)));
        Value::Null
    });
    Node { span, value }
}

fn span_of(raw: &RawValue, text: &str) -> Span {
    let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
    start..start + raw.get().len()
}

fn without_place(error: &serde_json::Error) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().into()
}

fn json_problem(error: &serde_json::Error, text: &str) -> Problem {
    let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let at = |offset: usize, message: &str| Problem::new("syntax", &(offset..offset + 1), message);
    if after.starts_with(['/', '#']) {
        at(offset, "JSON has no comments").help("remove the comment, or write the profile as TOML")
    } else if after.starts_with([']', '}']) && before.trim_end().ends_with(',') {
        at(before.trim_end().len() - 1, "JSON allows no trailing comma").help("remove the comma")
    } else if after.starts_with('\'') {
        at(offset, "JSON strings take straight double quotes")
    } else {
        let problem = at(offset, &format!("invalid JSON: {}", without_place(error)));
        problem.maybe_help(pasting_slip(text, &(offset..offset)))
    }
}

/// An object's members in order, repeated ones too.
struct RawObject<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for RawObject<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for RawObject<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
