//! TOML, YAML and XML.

use std::collections::HashMap;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::{Yaml, YamlEmitter, YamlLoader};

use super::{MAX_DEPTH, Node};

/// What the aliases of a YAML file may stand for together, in nodes and bytes of text.
const MOST_COPIED: usize = 1 << 18;

pub fn parse_toml(text: &str) -> Option<Node> {
    Some(from_toml(toml::Value::Table(text.parse().ok()?)))
}

/// The parser limits the depth.
fn from_toml(value: toml::Value) -> Node {
    match value {
        toml::Value::String(text) => Node::Text(text),
        toml::Value::Array(items) => Node::List(items.into_iter().map(from_toml).collect()),
        toml::Value::Table(table) => {
            Node::Table(table.into_iter().map(|(name, value)| (name, from_toml(value))).collect())
        }
        other => Node::Literal(other.to_string()),
    }
}

pub fn write_toml(root: &Node) -> Option<String> {
    Some(to_toml(root)?.as_table()?.to_string())
}

fn to_toml(node: &Node) -> Option<toml::Value> {
    Some(match node {
        Node::Text(text) => text.as_str().into(),
        Node::Literal(text) => text.parse().ok()?,
        Node::Bare => true.into(),
        Node::List(items) => toml::Value::Array(items.iter().map(to_toml).collect::<Option<_>>()?),
        Node::Table(entries) => {
            let entries = entries.iter().map(|(name, node)| Some((name.clone(), to_toml(node)?)));
            toml::Value::Table(entries.collect::<Option<_>>()?)
        }
    })
}

pub fn parse_yaml(text: &str) -> Option<Node> {
    check_extent(text)?;
    match &YamlLoader::load_from_str(text).ok()?[..] {
        [] | [Yaml::Null | Yaml::BadValue] => Some(Node::Table(Vec::new())),
        [document] => from_yaml(document),
        _ => None,
    }
}

/// Of a YAML node, with each alias in it replaced by what that names.
#[derive(Clone, Copy)]
struct Extent {
    size: usize,
    depth: usize,
}

/// The loader is recursive, and makes a copy for each alias. So a checkout's file could overflow the
/// stack, or fill the memory with a few lines. This reads it without either.
fn check_extent(text: &str) -> Option<()> {
    let mut parser = Parser::new_from_str(text);
    let mut anchors = HashMap::<usize, Extent>::new();
    let mut open: Vec<(Extent, usize)> = Vec::new();
    let mut copied = 0;
    while open.len() <= MAX_DEPTH && copied <= MOST_COPIED {
        let (extent, anchor) = match parser.next_token().ok()?.0 {
            Event::StreamEnd => return Some(()),
            Event::Scalar(text, _, anchor, _) => {
                (Extent { size: 1 + text.len(), depth: 0 }, anchor)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((Extent { size: 1, depth: 1 }, anchor));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => open.pop()?,
            Event::Alias(anchor) => {
                let extent =
                    *anchors.get(&anchor).filter(|it| open.len() + it.depth <= MAX_DEPTH)?;
                copied += extent.size;
                (extent, anchor)
            }
            _ => continue,
        };
        anchors.insert(anchor, extent);
        if let Some((parent, _)) = open.last_mut() {
            parent.size += extent.size;
            parent.depth = parent.depth.max(extent.depth + 1);
        }
    }
    None
}

fn from_yaml(value: &Yaml) -> Option<Node> {
    Some(match value {
        Yaml::String(text) => Node::Text(text.clone()),
        Yaml::Real(number) => Node::Literal(number.clone()),
        Yaml::Integer(number) => Node::Literal(number.to_string()),
        Yaml::Boolean(value) => Node::Literal(value.to_string()),
        Yaml::Null => Node::Literal("null".into()),
        Yaml::Array(items) => Node::List(items.iter().map(from_yaml).collect::<Option<_>>()?),
        Yaml::Hash(table) => {
            let mut entries = Vec::new();
            for (name, value) in table {
                entries.push((from_yaml(name)?.text()?.to_owned(), from_yaml(value)?));
            }
            Node::Table(entries)
        }
        Yaml::Alias(_) | Yaml::BadValue => return None,
    })
}

pub fn write_yaml(root: &Node) -> Option<String> {
    let mut text = String::new();
    YamlEmitter::new(&mut text).dump(&to_yaml(root)).ok()?;
    Some(format!("{}\n", text.strip_prefix("---\n").unwrap_or(&text)))
}

fn to_yaml(node: &Node) -> Yaml {
    match node {
        Node::Text(text) => Yaml::String(text.clone()),
        Node::Literal(text) => Yaml::from_str(text),
        Node::Bare => Yaml::Boolean(true),
        Node::List(items) => Yaml::Array(items.iter().map(to_yaml).collect()),
        Node::Table(entries) => {
            // The emitter would quote the key `<<`, so the merge is done here. What a table says
            // itself wins, and then the first table that is merged.
            let mut table = yaml_rust2::yaml::Hash::new();
            let mut merged = Vec::new();
            for (name, node) in entries {
                match (name.as_str(), to_yaml(node)) {
                    ("<<", Yaml::Array(tables)) => merged.extend(tables),
                    ("<<", other) => merged.push(other),
                    (_, value) => _ = table.insert(Yaml::String(name.clone()), value),
                }
            }
            for (name, value) in merged.into_iter().filter_map(Yaml::into_hash).flatten() {
                table.entry(name).or_insert(value);
            }
            Yaml::Hash(table)
        }
    }
}

/// Maven's files keep nothing in attributes.
pub fn parse_xml(text: &str) -> Option<Node> {
    from_xml(roxmltree::Document::parse(text).ok()?.root(), 0)
}

fn from_xml(element: roxmltree::Node, depth: usize) -> Option<Node> {
    if depth > MAX_DEPTH {
        return None;
    }
    let mut entries = Vec::new();
    let mut text = String::new();
    for child in element.children() {
        if child.is_element() {
            entries.push((child.tag_name().name().to_owned(), from_xml(child, depth + 1)?));
        } else if child.is_text() {
            text += child.text().unwrap_or_default();
        }
    }
    if entries.is_empty() && !text.trim().is_empty() {
        return Some(Node::Text(text.trim().into()));
    }
    Some(Node::Table(entries))
}

pub fn write_xml(node: &Node) -> String {
    if let Some(text) = node.text() {
        return text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    }
    let element = |(name, node): &(String, Node)| format!("<{name}>{}</{name}>\n", write_xml(node));
    node.entries().iter().map(element).collect()
}

#[test]
fn yaml_that_would_outgrow_the_memory_or_the_stack_is_not_read() {
    let chain = |links: usize, copies: usize| {
        let link =
            |at: usize| format!("a{at}: &a{at} [{}]\n", format!("*a{},", at - 1).repeat(copies));
        format!("a0: &a0 x\n{}", String::from_iter((1..=links).map(link)))
    };
    assert!(parse_yaml(&chain(3, 10)).is_some() && parse_yaml(&chain(20, 1)).is_some());
    assert!(parse_yaml(&chain(6, 10)).is_none());
    assert!(parse_yaml(&chain(MAX_DEPTH, 1)).is_none());
    assert!(parse_yaml(&format!("a:\n{}x", "- ".repeat(200_000))).is_none());
}
