//! Cuts SQL into tokens, and drops comments.

use super::tokens::{Kind, Token};

/// The two differ in where strings and comments end. SQLite is read well enough by either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    Mysql,
}

pub struct Lexer<'a> {
    text: &'a str,
    dialect: Dialect,
    pub at: usize,
    /// Within MySQL's `/*! … */`, whose content runs.
    in_live_comment: bool,
    /// Set by MySQL's `DELIMITER`, after which `$$` opens no string.
    has_delimiter: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        let at = text.len() - crate::host::without_mark(text.as_bytes()).len();
        Self { text, dialect, at, in_live_comment: false, has_delimiter: false }
    }

    /// The kind and length of what `rest` begins with. Space and comments have no kind.
    fn measure(&mut self, rest: &[u8]) -> (Option<Kind>, usize) {
        let is_mysql = self.dialect == Dialect::Mysql;
        let closed = |kind: Kind, prefix: usize, length: Option<usize>| match length {
            Some(length) => (Some(kind), prefix + length),
            None => (Some(Kind::Broken), rest.len()),
        };
        match rest {
            [b' ' | b'\t'..=b'\r', ..] => (None, 1),
            [b'-', b'-', b'!'..=0xff, ..] if is_mysql => (Some(Kind::Symbol), 1),
            [b'-', b'-', ..] if !is_mysql => (None, run(rest, |b| !matches!(b, b'\n' | b'\r'))),
            [b'-', b'-', ..] | [b'#', ..] if is_mysql => (None, run(rest, |b| b != b'\n')),
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] if is_mysql => {
                self.in_live_comment = true;
                (None, 3 + run(&rest[3..], |b| b == b'!' || b.is_ascii_digit()))
            }
            [b'*', b'/', ..] if std::mem::take(&mut self.in_live_comment) => (None, 2),
            [b'/', b'*', ..] => match block_comment(rest, !is_mysql) {
                Some(length) => (None, length),
                None => (Some(Kind::Broken), rest.len()),
            },
            [b'\'', ..] => closed(Kind::Text, 0, quoted(rest, is_mysql)),
            [b'"', ..] => closed(Kind::Name, 0, quoted(rest, is_mysql)),
            [b'`', ..] if is_mysql => closed(Kind::Name, 0, quoted(rest, false)),
            [b'e' | b'E', b'\'', ..] if !is_mysql => {
                closed(Kind::Text, 1, escape_string(&rest[1..]))
            }
            // `U&"\0061"` can spell any name.
            [b'u' | b'U', b'&', b'"', ..] => closed(Kind::Broken, 2, quoted(&rest[2..], false)),
            [b'$', ..]
                if !self.has_delimiter
                    && let Some(tag) = dollar_tag(rest) =>
            {
                let body = self.text[self.at + tag..].find(&self.text[self.at..self.at + tag]);
                closed(Kind::Text, 2 * tag, body)
            }
            [b'\\', b';' | b'\\', ..] => (None, if rest[1] == b';' { 1 } else { 2 }),
            [b'\\', command @ ..] => {
                (Some(Kind::Client), 1 + run(command, |b| !matches!(b, b'\n' | b'\\')))
            }
            [b'0'..=b'9', ..] => {
                (Some(Kind::Number), run(rest, |b| b.is_ascii_digit() || b == b'.'))
            }
            [first, ..] if is_word_start(*first) => {
                (Some(Kind::Word), run(rest, |b| is_word_part(b) || b == b'$'))
            }
            [b'<' | b'>' | b'!' | b'=', b'=', ..] | [b'<', b'>', ..] | [b':', b':', ..] => {
                (Some(Kind::Symbol), 2)
            }
            _ => (Some(Kind::Symbol), 1),
        }
    }

    /// Takes the rest of the line into `first`, as a client's own command.
    pub fn client_line(&mut self, first: Token<'a>) -> Token<'a> {
        self.at += run(&self.text.as_bytes()[self.at..], |b| b != b'\n');
        Token { kind: Kind::Client, text: &self.text[first.at..self.at], ..first }
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        while self.at < self.text.len() {
            let at = self.at;
            let (kind, length) = self.measure(&self.text.as_bytes()[at..]);
            self.at += length;
            if let Some(kind) = kind {
                let token = Token { kind, text: &self.text[at..self.at], at };
                self.has_delimiter |= self.dialect == Dialect::Mysql
                    && token.is("delimiter")
                    && self.text[self.at..].trim_start().starts_with('$');
                return Some(token);
            }
        }
        None
    }
}

fn run(text: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|byte| wanted(**byte)).count()
}

fn is_word_start(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

fn is_word_part(byte: u8) -> bool {
    is_word_start(byte) || byte.is_ascii_digit()
}

/// The length of the `$tag$` that `text` begins with.
fn dollar_tag(text: &[u8]) -> Option<usize> {
    let name = run(&text[1..], is_word_part);
    (text.get(1 + name) == Some(&b'$') && !text[1].is_ascii_digit()).then_some(name + 2)
}

pub fn quoted(text: &[u8], backslash_escapes: bool) -> Option<usize> {
    let (quote, mut at) = (text[0], 1);
    loop {
        at += match *text.get(at)? {
            b'\\' if backslash_escapes => 2,
            byte if byte != quote => 1,
            _ if text.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

/// A string on a later line continues `E'…'`, and keeps its backslash escapes.
fn escape_string(text: &[u8]) -> Option<usize> {
    let mut end = quoted(text, true)?;
    loop {
        let mut next = end;
        loop {
            next += match text[next..] {
                [b' ' | b'\t'..=b'\r', ..] => 1,
                [b'-', b'-', ..] => run(&text[next..], |b| !matches!(b, b'\n' | b'\r')),
                _ => break,
            };
        }
        let has_newline = text[end..next].iter().any(|b| matches!(b, b'\n' | b'\r'));
        if !has_newline || text.get(next) != Some(&b'\'') {
            return Some(end);
        }
        end = next + quoted(&text[next..], true)?;
    }
}

fn block_comment(text: &[u8], nests: bool) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match text.get(at..at + 2)? {
            b"/*" if nests => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}
