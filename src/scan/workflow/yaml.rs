//! A YAML document as a tree that knows where each text stands in the file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::{Marker, TScalarStyle};

const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Node {
    /// A scalar's value. Other nodes have none.
    pub text: String,
    /// A sequence's items, or a mapping's keys and values by turns. An alias shares its node.
    pub items: Vec<Rc<Node>>,
    pub start: usize,
    /// How deep its items are nested, those of its aliases included.
    depth: usize,
    is_mapping: bool,
    has_escapes: bool,
}

impl Node {
    pub fn pairs(&self) -> impl Iterator<Item = (&Node, &Node)> {
        let items = if self.is_mapping { &self.items[..] } else { &[] };
        items.chunks_exact(2).map(|pair| (&*pair[0], &*pair[1]))
    }

    pub fn pair(&self, key: &str) -> Option<(&Node, &Node)> {
        self.pairs().find(|(name, _)| name.text == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        Some(self.pair(key)?.1)
    }

    /// The place of a plain key.
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// The offset in `file` of each byte of the value. YAML only drops and changes blanks, quotes
    /// and escapes, so the other characters are found again in their order.
    pub fn offsets(&self, file: &str) -> Vec<usize> {
        let mut offsets = Vec::with_capacity(self.text.len());
        let mut at = self.start + usize::from(self.has_escapes);
        for wanted in self.text.chars() {
            let rest = file.get(at..).unwrap_or_default();
            let mut start = at + rest.len() - rest.trim_start().len();
            let rest = rest.trim_start();
            if self.has_escapes && rest.starts_with('\\') {
                let (length, is_blank) = match rest.as_bytes().get(1) {
                    Some(b'x') => (4, false),
                    Some(b'u') => (6, false),
                    Some(b'U') => (10, false),
                    other => (2, !matches!(other, Some(b'"' | b'\\' | b'/'))),
                };
                if is_blank || !wanted.is_whitespace() {
                    at = start + length;
                }
            } else if !wanted.is_whitespace()
                && let Some((skipped, _)) = rest.char_indices().take(80).find(|it| it.1 == wanted)
            {
                start += skipped;
                at = start + wanted.len_utf8();
            }
            let start = if wanted.is_whitespace() { at } else { start };
            offsets.extend(std::iter::repeat_n(file.floor_char_boundary(start), wanted.len_utf8()));
        }
        offsets
    }
}

/// The first document of `file`.
pub fn parse(file: &str) -> Result<Rc<Node>> {
    let mut places = Places::new(file);
    let mut parser = Parser::new_from_str(file);
    let mut anchors = BTreeMap::new();
    let mut open: Vec<(Node, usize)> = Vec::new();
    loop {
        let (event, marker) = parser.next_token()?;
        let start = places.offset(marker);
        let (node, anchor) = match event {
            Event::StreamEnd => return Ok(Rc::default()),
            Event::Scalar(text, style, anchor, _) => {
                let has_escapes = style == TScalarStyle::DoubleQuoted;
                (Rc::new(Node { text, start, has_escapes, ..Node::default() }), anchor)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                ensure!(open.len() < MAX_DEPTH, "it is nested more than {MAX_DEPTH} deep");
                let is_mapping = matches!(event, Event::MappingStart(..));
                open.push((Node { start, is_mapping, ..Node::default() }, anchor));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => match open.pop() {
                Some((node, anchor)) => (Rc::new(node), anchor),
                None => continue,
            },
            Event::Alias(anchor) => match anchors.get(&anchor) {
                Some(node) => (Rc::clone(node), 0),
                None => bail!("the alias on line {} lies within its own anchor", marker.line()),
            },
            _ => continue,
        };
        if anchor > 0 {
            anchors.insert(anchor, Rc::clone(&node));
        }
        match open.last_mut() {
            Some((parent, _)) => {
                // Each anchor may hold the one before, and a node is dropped by recursion.
                ensure!(node.depth < MAX_DEPTH, "it is nested more than {MAX_DEPTH} deep");
                parent.depth = parent.depth.max(node.depth + 1);
                parent.items.push(node);
            }
            None => return Ok(node),
        }
    }
}

/// Turns the parser's lines and columns into offsets. Its own index mixes bytes and characters.
struct Places<'a> {
    file: &'a str,
    line_starts: Vec<usize>,
    /// The last line, column and offset, since a whole file may be one line.
    last: (usize, usize, usize),
}

impl<'a> Places<'a> {
    fn new(file: &'a str) -> Self {
        // To YAML, a carriage return on its own ends a line too.
        let ends = file.match_indices(['\r', '\n']).filter(|it| !file[it.0..].starts_with("\r\n"));
        let later = ends.map(|(at, _)| at + 1);
        Self { file, line_starts: [0].into_iter().chain(later).collect(), last: (1, 0, 0) }
    }

    fn offset(&mut self, marker: Marker) -> usize {
        let (line, column) = (marker.line(), marker.col());
        let (mut counted, mut from) = (self.last.1, self.last.2);
        if line != self.last.0 || column < counted {
            counted = 0;
            from = self.line_starts.get(line.saturating_sub(1)).copied().unwrap_or(self.file.len());
        }
        let next = self.file[from..].char_indices().nth(column - counted);
        let offset = next.map_or(self.file.len(), |(at, _)| from + at);
        self.last = (line, column, offset);
        offset
    }
}

#[test]
fn aliases_cannot_nest_a_document_deeper_than_its_text_could() {
    let (open, close) = ("[".repeat(60), "]".repeat(60));
    let link = |at: usize| format!("- &a{at} {open}*a{}{close}\n", at - 1);
    let chain = |links| format!("- &a0 x\n{}", String::from_iter((1..=links).map(link)));
    assert!(parse(&chain(1)).is_ok());
    assert!(parse(&chain(999)).is_err());
}

#[test]
fn a_key_is_found_after_each_kind_of_line_break() {
    let file = "a: é\rb: é\r\nc: é\nd: é";
    for (key, _) in parse(file).unwrap().pairs() {
        assert_eq!(file[key.span()], key.text);
    }
}
