//! Just enough of Python, JavaScript and their like to tell code from comments and strings.

use std::ops::Range;

use super::Dialect;
use crate::scan::text::unescape;
use crate::scan::value::SOMETHING;

#[derive(Debug, PartialEq)]
pub enum Kind<'a> {
    Name(&'a str),
    Text(Box<str>),
    /// A string with fields in it, and what opens a field.
    Template(Box<str>, &'static str),
    /// Backquotes in Perl, Ruby and PHP.
    Command(Box<str>),
    Symbol(char),
    Newline,
}

#[derive(Debug)]
pub struct Token<'a> {
    pub kind: Kind<'a>,
    pub span: Range<usize>,
}

impl Token<'_> {
    pub fn is_text(&self, wanted: &str) -> bool {
        matches!(&self.kind, Kind::Text(text) if &**text == wanted)
    }

    pub fn is_named(&self, names: &str) -> bool {
        matches!(self.kind, Kind::Name(name) if crate::scan::text::listed(names, name))
    }
}

pub fn tokens(text: &str, dialect: Dialect) -> Vec<Token<'_>> {
    batch(text, dialect, &mut 0)
}

/// The tokens from `start` on, up to the end of a statement once there are many. It moves `start`.
pub fn batch<'a>(text: &'a str, dialect: Dialect, start: &mut usize) -> Vec<Token<'a>> {
    const MANY: usize = 50_000;
    let (mut tokens, mut at, mut open) = (Vec::<Token>::new(), *start, 0);
    let is_javascript = dialect == Dialect::JavaScript;
    while let Some(c) = text[at..].chars().next() {
        let rest = &text[at..];
        let line = || rest.find('\n').unwrap_or(rest.len());
        let previous = tokens.last().map(|token| &token.kind);
        let (kind, length) = match c {
            '\n' => (Some(Kind::Newline), 1),
            '#' if !is_javascript || at == 0 => (None, line()),
            '/' if is_javascript && rest.starts_with("//") => (None, line()),
            '/' if is_javascript && rest.starts_with("/*") => {
                (None, rest[2..].find("*/").map_or(rest.len(), |end| end + 4))
            }
            '/' if is_javascript && expects_value(previous) => (None, quoted(rest, "/", false).1),
            '"' | '\'' | '`' => {
                let is_prefix = |last: &mut Token| last.span.end == at && last.is_named(PREFIXES);
                let prefix = tokens.pop_if(is_prefix).map_or("", |prefix| &text[prefix.span]);
                let (kind, length) = string(rest, prefix, dialect);
                (Some(kind), length)
            }
            _ if c.is_whitespace() => (None, c.len_utf8()),
            _ if is_name_part(c) => {
                let length = rest.find(|c| !is_name_part(c)).unwrap_or(rest.len());
                (Some(Kind::Name(&rest[..length])), length)
            }
            _ => (Some(Kind::Symbol(c)), c.len_utf8()),
        };
        tokens.extend(kind.map(|kind| Token { kind, span: at..at + length }));
        at += length;
        open += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        let ends_statement = matches!(c, '\n' | ';') && (open <= 0 || tokens.len() > 4 * MANY);
        if ends_statement && tokens.len() > MANY || tokens.len() > 20 * MANY {
            break;
        }
    }
    *start = at;
    tokens
}

/// Of Python's strings.
const PREFIXES: &str = "r b f u rb br rf fr R B F";

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// Whether a `/` here starts a regular expression, and does not divide.
fn expects_value(previous: Option<&Kind>) -> bool {
    match previous {
        Some(Kind::Symbol(symbol)) => !")]<".contains(*symbol),
        Some(Kind::Name(name)) => *name == "return",
        Some(Kind::Newline) | None => true,
        Some(Kind::Text(_) | Kind::Template(..) | Kind::Command(_)) => false,
    }
}

fn string<'a>(rest: &str, prefix: &str, dialect: Dialect) -> (Kind<'a>, usize) {
    let is_triple =
        dialect == Dialect::Python && (rest.starts_with("'''") || rest.starts_with("\"\"\""));
    let quote = &rest[..if is_triple { 3 } else { 1 }];
    let (inside, length) = quoted(rest, quote, is_triple || quote == "`");
    let text = if prefix.contains(['r', 'R']) { inside.into() } else { unescape(inside) };
    let kind = match (quote, dialect) {
        ("`", Dialect::JavaScript) => Kind::Template(text.into(), "${"),
        ("`", Dialect::Other) if length == inside.len() + 2 => Kind::Command(text.into()),
        _ if prefix.contains(['f', 'F']) => Kind::Template(text.into(), "{"),
        // Perl's and PHP's variables, and Ruby's fields.
        ("\"", Dialect::Other) => {
            Kind::Text(text.replace(['$', '#'], &SOMETHING.to_string()).into())
        }
        _ => Kind::Text(text.into()),
    };
    (kind, length)
}

/// What is between the quotes that `rest` starts with, and the length with them.
fn quoted<'a>(rest: &'a str, quote: &str, spans_lines: bool) -> (&'a str, usize) {
    let mut chars = rest.char_indices().skip(quote.len());
    while let Some((at, c)) = chars.next() {
        if c == '\\' {
            chars.next();
        } else if rest[at..].starts_with(quote) {
            return (&rest[quote.len()..at], at + quote.len());
        } else if c == '\n' && !spans_lines {
            return (&rest[quote.len()..at], at);
        }
    }
    (&rest[quote.len()..], rest.len())
}
