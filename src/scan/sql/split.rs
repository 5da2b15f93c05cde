//! Cuts a text into statements, as psql would.

#![cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "`sbx sql` uses the rest"))]

use super::encoding::ClientEncoding;
use super::grammar::STATEMENT_LIMIT;
use super::lex::{Dialect, Lexer};
use super::tokens::{Kind, Token, after, begins, has, skip};

/// Commands of a client that send the statement so far, or throw it away.
const SENDERS: &[&str] = &["\\g", "\\G", "\\watch", "\\crosstabview", "\\r", "\\q"];

/// A statement, or a command of the client.
pub struct Piece<'a> {
    /// Never empty.
    pub(super) tokens: Vec<Token<'a>>,
    /// From its first token to its last.
    pub text: &'a str,
    /// The rows that follow `COPY … FROM STDIN`, and where they begin.
    pub data: Option<(usize, &'a str)>,
    /// Where they would begin, if it is such a `COPY` and no line `\.` follows.
    pub awaits_rows: Option<usize>,
}

impl Piece<'_> {
    pub fn offset(&self) -> usize {
        self.tokens[0].at
    }

    pub fn is_client_command(&self) -> bool {
        self.tokens[0].kind == Kind::Client
    }

    /// The encoding of what follows, if this plainly sets one. `first` is that of the login.
    pub fn sets_encoding(&self, first: ClientEncoding) -> Option<anyhow::Result<ClientEncoding>> {
        let is_setting = |name: &Token| name.names("client_encoding");
        let value = match &self.tokens[..] {
            [verb, name] if verb.is("reset|discard") && (name.is("all") || is_setting(name)) => {
                None
            }
            [set, rest @ ..] if set.is("set") => match skip(rest, "session|local") {
                [names, value @ ..] if names.is("names") => value.first(),
                [name, to, value] if is_setting(name) && to.is("to|=") => Some(value),
                _ => return None,
            },
            _ => return None,
        };
        let value = value.filter(|value| !value.is("default"));
        Some(value.map_or(Ok(first), |value| ClientEncoding::named(value.content())))
    }
}

/// The pieces that PostgreSQL is sent, one at a time: the same that the rules read.
pub fn statements(text: &str) -> impl Iterator<Item = Piece<'_>> {
    pieces(text, Dialect::Postgres)
}

/// `text` with `mask` in place of the rows after each `COPY … FROM STDIN`, ended or not.
#[cfg(feature = "postgres")]
pub fn without_rows(text: &str, mask: &str) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    for piece in statements(text) {
        let unended = piece.awaits_rows.map(|start| (start, &text[start..]));
        let Some((start, rows)) = piece.data.or(unended) else { continue };
        kept.extend([&text[from..start], if rows.is_empty() { "" } else { mask }]);
        from = start + rows.len();
        if unended.is_some() {
            break;
        }
    }
    kept + &text[from..]
}

pub fn pieces(text: &str, dialect: Dialect) -> impl Iterator<Item = Piece<'_>> {
    pieces_from(text, 0, dialect)
}

/// From `start`, where a piece begins. A slice would lose a byte order mark that stands there.
pub fn pieces_from(text: &str, start: usize, dialect: Dialect) -> impl Iterator<Item = Piece<'_>> {
    let mut lexer = Lexer::new(text, dialect);
    lexer.at = lexer.at.max(start);
    Splitter { text, lexer, tokens: Vec::new(), open: 0, ended: false, has_rows: true }
}

struct Splitter<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    tokens: Vec<Token<'a>>,
    /// Brackets of a rule, or blocks of a routine, within which `;` does not end the statement.
    open: isize,
    ended: bool,
    /// Cleared once no `\.` is left, which keeps the search for it linear.
    has_rows: bool,
}

impl<'a> Iterator for Splitter<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        let mut ended = std::mem::take(&mut self.ended) && !self.tokens.is_empty();
        while !ended && let Some(mut token) = self.lexer.next() {
            if self.tokens.is_empty() && token.is(".") {
                token = self.lexer.client_line(token);
            }
            if token.kind == Kind::Client {
                self.ended = SENDERS.iter().any(|sender| token.text.starts_with(sender));
                return Some(Piece {
                    tokens: vec![token],
                    text: token.text,
                    data: None,
                    awaits_rows: None,
                });
            }
            if token.is(";") && self.open <= 0 {
                ended = !self.tokens.is_empty();
            } else {
                self.open += self.nesting(&token);
                // Past the limit, only the last is needed, to tell where the statement ends.
                self.tokens.truncate(STATEMENT_LIMIT);
                self.tokens.push(token);
            }
        }
        let tokens = std::mem::take(&mut self.tokens);
        let (first, last) = (tokens.first()?, tokens.last()?);
        let text = &self.text[first.at..last.at + last.text.len()];
        let copies = ended && first.is("copy") && has(&tokens, "from stdin");
        let start = copies.then(|| self.next_line()).flatten();
        let data = start.and_then(|start| Some((start, self.rows(start)?)));
        self.open = 0;
        Some(Piece { tokens, text, data, awaits_rows: start.filter(|_| data.is_none()) })
    }
}

impl<'a> Splitter<'a> {
    fn nesting(&self, token: &Token) -> isize {
        let Some(created) = after(&self.tokens, "create").map(|rest| skip(rest, "or replace"))
        else {
            return 0;
        };
        if begins(created, "rule") {
            token.nesting()
        } else if !begins(created, "function|procedure") {
            0
        } else if self.open > 0 {
            isize::from(token.is("case")) - isize::from(token.is("end"))
        } else {
            isize::from(token.is("atomic") && created.last().is_some_and(|last| last.is("begin")))
        }
    }

    /// Where the next line begins, if no more than a comment is left of this one.
    fn next_line(&self) -> Option<usize> {
        let mut rest = &self.text[self.lexer.at..];
        loop {
            rest = rest.trim_start_matches([' ', '\t', '\r']);
            match rest.strip_prefix("--") {
                // A lone carriage return ends a comment too, and what follows it runs.
                Some(comment) => rest = &comment[comment.find(['\r', '\n'])?..],
                None => return Some(self.text.len() - rest.strip_prefix('\n')?.len()),
            }
        }
    }

    /// The lines up to `\.`. Without that line, what follows is read as statements.
    fn rows(&mut self, start: usize) -> Option<&'a str> {
        let rest = Some(&self.text[start..]).filter(|_| self.has_rows)?;
        let mut end = start;
        for line in rest.split_inclusive('\n') {
            if matches!(line, "\\." | "\\.\n" | "\\.\r\n") {
                self.lexer.at = end + line.len();
                return Some(&self.text[start..end]);
            }
            end += line.len();
        }
        self.has_rows = false;
        None
    }
}
