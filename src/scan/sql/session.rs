//! What a statement needs of its session, and leaves in it.

use std::collections::BTreeSet;

use super::lex::{Dialect, Lexer, quoted};
use super::split::Piece;
use super::tokens::{Kind, Token, after, begins, find, group, has, skip, take_name};

/// Settings that `SET` and `RESET` also know by a phrase.
const PHRASES: &[(&str, &str)] = &[
    ("time zone", "timezone"),
    ("session authorization", "session_authorization"),
    ("schema", "search_path"),
    ("names", "client_encoding"),
    ("xml option", "xmloption"),
];

pub struct Assignment {
    /// In lower case. `all` for `RESET ALL`.
    pub name: String,
    /// Whether it ends with the transaction.
    pub is_local: bool,
}

impl Piece<'_> {
    pub fn begins(&self, pattern: &str) -> bool {
        begins(&self.tokens, pattern)
    }

    /// Whether `pattern` stands outside brackets.
    pub fn has(&self, pattern: &str) -> bool {
        has(&self.tokens, pattern)
    }

    /// The keywords after `pattern`, in lower case and parted by spaces.
    pub fn words_after(&self, pattern: &str) -> Option<String> {
        let words = after(&self.tokens, pattern)?.iter().filter(|token| !token.is(","));
        Some(words.map(|word| word.text).collect::<Vec<_>>().join(" ").to_lowercase())
    }

    /// The name that it ends with, as that of a savepoint.
    pub fn last_name(&self) -> String {
        match self.tokens.last() {
            Some(word) if word.kind == Kind::Word => word.text.to_ascii_lowercase(),
            other => other.map(Token::content).unwrap_or_default().into(),
        }
    }

    /// The table of a `CREATE TABLE`, as written and without its schema.
    pub fn created_table(&self) -> Option<&str> {
        let rest = after(&self.tokens, "create")?;
        let named = skip(&rest[find(rest, "table")? + 1..], "if not exists");
        named[..named.len() - take_name(named).1.len()].last().map(|name| name.text)
    }

    /// The numbers of its `$1`, `$2`…, unless those are a routine's or a prepared statement's own.
    pub fn parameters(&self) -> BTreeSet<usize> {
        let has_its_own = self.begins("prepare")
            || begins(skip(skip(&self.tokens, "create"), "or replace"), "function|procedure");
        let numbers = self
            .tokens
            .windows(2)
            .filter(|pair| !has_its_own && pair[0].is("$") && pair[1].kind == Kind::Number);
        numbers.filter_map(|pair| pair[1].text.parse().ok()).collect()
    }

    /// Whether a string in it would end elsewhere if `standard_conforming_strings` were off.
    pub fn has_escaped_quote(&self) -> bool {
        let is_routine = self.begins("create|do");
        let in_body = |body: &Token| {
            let mut tokens = Lexer::new(body.content(), Dialect::Postgres);
            is_routine && body.text.starts_with('$') && tokens.any(|it| ends_otherwise(&it))
        };
        self.tokens.iter().any(|token| ends_otherwise(token) || in_body(token))
    }

    /// Whether a `$tag$` in it has a character that is not ASCII.
    pub fn has_foreign_tag(&self) -> bool {
        let mut quoted = self.tokens.iter().filter_map(|token| token.text.strip_prefix('$'));
        quoted.any(|rest| rest.split('$').next().is_some_and(|tag| !tag.is_ascii()))
    }

    /// The settings that its own text changes, in order.
    pub fn assignments(&self) -> Vec<Assignment> {
        let bodies = self.tokens.iter().filter(|token| token.kind == Kind::Text);
        let mut found = assignments(&self.tokens);
        for body in bodies.filter(|_| self.begins("do")) {
            found.extend(assignments(
                &Lexer::new(body.content(), Dialect::Postgres).collect::<Vec<_>>(),
            ));
        }
        found
    }
}

fn ends_otherwise(token: &Token) -> bool {
    let text = token.text.as_bytes();
    text.starts_with(b"'") && quoted(text, true) != quoted(text, false)
}

fn assignments(tokens: &[Token]) -> Vec<Assignment> {
    let assignment = |at: usize| {
        let rest = &tokens[at + 1..];
        if tokens[at].is("set|reset") && (at == 0 || tokens[at - 1].is(";|begin|then|else|loop")) {
            let is_local = begins(rest, "local");
            let is_scope = is_local || !begins(rest, "session authorization");
            let named = if is_scope { skip(rest, "local|session") } else { rest };
            let phrase = PHRASES.iter().find(|(phrase, _)| begins(named, phrase));
            let name = phrase.map_or_else(|| take_name(named).0, |(_, name)| (*name).into());
            Some(Assignment { name: name.replace('"', "").to_lowercase(), is_local })
        } else if tokens[at].names("set_config")
            && begins(rest, "(")
            && let [name, .., comma, scope] = group(rest).0
            && (name.kind == Kind::Text && comma.is(",") && scope.is("true|false"))
        {
            Some(Assignment { name: name.content().to_lowercase(), is_local: scope.is("true") })
        } else {
            None
        }
    };
    let is_setting =
        |found: &Assignment| !matches!(&*found.name, "" | "transaction" | "constraints");
    (0..tokens.len()).filter_map(assignment).filter(is_setting).collect()
}
