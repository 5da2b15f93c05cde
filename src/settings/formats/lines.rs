//! The formats that have a setting on each line.

use configparser::ini::{Ini, IniDefault};
use java_properties::{PropertiesIter, PropertiesWriter};
use serde_json::Value;

use super::Node;

/// The section of the keys above the first heading. No heading can spell it.
const NO_SECTION: &str = "\n";

fn parser(delimiters: &[char], multiline: bool) -> Ini {
    let mut options = IniDefault::default();
    options.default_section = NO_SECTION.into();
    options.delimiters = delimiters.into();
    options.case_sensitive = true;
    options.multiline = multiline;
    options.enable_inline_comments = false;
    Ini::new_from_defaults(options)
}

pub fn parse_ini(text: &str, delimiters: &[char]) -> Option<Node> {
    let mut sections = Vec::new();
    // Python takes a carriage return by itself for the end of a line.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    for (section, keys) in parser(delimiters, true).read(text).ok()? {
        let entries =
            keys.into_iter().map(|(key, value)| (key, value.map_or(Node::Bare, Node::Text)));
        if section == NO_SECTION {
            sections.extend(entries);
        } else {
            sections.push((section, Node::Table(entries.collect())));
        }
    }
    Some(Node::Table(sections))
}

pub fn write_ini(root: &Node) -> String {
    let mut text = String::new();
    for (name, node) in root.entries() {
        match node {
            Node::Table(_) => text += &format!("[{name}]\n{}", write_ini(node)),
            _ => {
                let value = node.text().unwrap_or_default().replace('\n', "\n    ");
                text += &format!("{name} = {value}\n");
            }
        }
    }
    text
}

/// Each line is parsed by itself, since these tools skip one that they cannot read, and a key may
/// come more than once.
pub fn assignments(text: &str) -> impl Iterator<Item = (String, Node)> {
    let mut parser = parser(&['='], false);
    let sections =
        text.split(['\r', '\n']).flat_map(move |line| parser.read(line.into())).flatten();
    let entries = sections.flat_map(|(_, keys)| keys);
    entries.map(|(key, value)| (key, value.map_or(Node::Bare, Node::Text)))
}

pub fn write_assignments(root: &Node) -> String {
    let line =
        |(name, node): &(String, Node)| format!("{name}={}\n", node.text().unwrap_or_default());
    root.entries().iter().map(line).collect()
}

pub fn parse_npmrc(text: &str) -> Node {
    // What follows a heading is in a table of its own, which npm never looks at.
    let is_heading = |line: &str| line.starts_with('[') && line.trim_end().ends_with(']');
    let lines: Vec<_> = text.lines().take_while(|line| !is_heading(line)).collect();
    let mut entries = Vec::new();
    for (key, node) in assignments(&lines.join("\n")) {
        let node = node.text().map_or(Node::Bare, |value| Node::Text(npm_text(value)));
        let key = npm_text(&key);
        entries.push(match key.strip_suffix("[]") {
            Some(key) => (key.into(), Node::List(vec![node])),
            None => (key, node),
        });
    }
    Node::Table(entries)
}

/// npm reads quoted text as JSON, and ends other text at a `;` or `#` that has no backslash.
fn npm_text(raw: &str) -> String {
    let between = |quote| raw.strip_prefix(quote)?.strip_suffix(quote);
    if let Some(json) = between('\'').or(between('"').map(|_| raw)) {
        return serde_json::from_str(json).unwrap_or_else(|_| json.into());
    }
    let mut text = String::new();
    let mut letters = raw.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            ';' | '#' => break,
            '\\' => text.push(letters.next_if(|next| "\\;#".contains(*next)).unwrap_or('\\')),
            _ => text.push(letter),
        }
    }
    text.trim().into()
}

pub fn write_npmrc(root: &Node) -> String {
    let quoted = |text: &str| {
        let needs_quotes = text.contains([';', '#', '\\', '"', '\'', '\n', '\r'])
            || text.starts_with('[')
            || text.trim() != text;
        if needs_quotes { Value::from(text).to_string() } else { text.into() }
    };
    let mut text = String::new();
    for (name, node) in root.entries() {
        let (brackets, items) = match node {
            Node::List(items) => ("[]", &items[..]),
            _ => ("", std::slice::from_ref(node)),
        };
        for item in items {
            text +=
                &format!("{}{brackets}={}\n", quoted(name), quoted(item.text().unwrap_or("true")));
        }
    }
    text
}

pub fn parse_yarnrc(text: &str) -> Option<Node> {
    let mut entries = Vec::new();
    for line in text.lines() {
        match &shlex::split(line)?[..] {
            [] => {}
            [key, value] => {
                entries.push((key.trim_end_matches(':').into(), Node::Text(value.clone())))
            }
            _ => return None,
        }
    }
    Some(Node::Table(entries))
}

pub fn write_yarnrc(root: &Node) -> String {
    let mut text = String::new();
    for (name, node) in root.entries() {
        let value = node.text().unwrap_or_default();
        let is_literal = value.parse::<bool>().is_ok() || value.parse::<u64>().is_ok();
        let value = if is_literal { value.into() } else { Value::from(value).to_string() };
        text += &format!("{} {value}\n", Value::from(name.as_str()));
    }
    text
}

pub fn parse_properties(text: &str) -> Option<Node> {
    let mut entries = Vec::new();
    let mut parser = PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    parser.read_into(|key, value| entries.push((key, Node::Text(value)))).ok()?;
    Some(Node::Table(entries))
}

pub fn write_properties(root: &Node) -> Option<String> {
    let mut bytes = Vec::new();
    let mut writer = PropertiesWriter::new_with_encoding(&mut bytes, encoding_rs::UTF_8);
    for (name, node) in root.entries() {
        let value = node.text()?;
        // The library escapes these with too few digits, which Java then refuses or misreads.
        if name.chars().chain(value.chars()).any(|c| c < ' ' && !c.is_ascii_whitespace()) {
            return None;
        }
        writer.write(name, value).ok()?;
    }
    writer.finish().ok()?;
    drop(writer);
    String::from_utf8(bytes).ok()
}

#[test]
fn each_kind_of_line_end_reads_alike() {
    for end in ["\n", "\r\n", "\r"] {
        let root = parse_ini(&["[global]", "timeout = 7", ""].join(end), &['=']).unwrap();
        assert_eq!(write_ini(&root), "[global]\ntimeout = 7\n");
    }
}
