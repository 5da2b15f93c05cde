//! The value of a simple expression: literals, joined paths, the home folder and variables.

use std::collections::BTreeMap;

use super::Dialect;
use super::lexer::{self, Kind, Token};
use crate::scan::value::{self, DECODED, DOWNLOADED, SOMETHING};

/// No more of an expression is looked at, which keeps the cost of a script linear.
const MOST_TOKENS: usize = 96;
const LONGEST_VARIABLE: usize = 1024;

/// Modules and functions that give back the path that they are handed.
const TRANSPARENT: &str = "os path pathlib Path join resolve abspath realpath joinpath str process \
    env tempfile expanduser shlex split";

pub struct Values<'a> {
    home: String,
    cwd: String,
    variables: BTreeMap<&'a str, String>,
    lists: BTreeMap<&'a str, Vec<String>>,
    aliases: BTreeMap<&'a str, &'a str>,
}

impl<'a> Values<'a> {
    pub fn new(home: String, cwd: String) -> Self {
        let (variables, lists, aliases) = Default::default();
        Self { home, cwd, variables, lists, aliases }
    }

    /// Remembers `name = …` or `name as …`, if that is what follows.
    pub fn note_assignment(&mut self, name: &'a str, after: &[Token<'a>]) {
        if let [Token { kind: Kind::Name("as"), .. }, Token { kind: Kind::Name(alias), .. }, ..] =
            after
        {
            self.aliases.insert(alias, name);
        }
        let [Token { kind: Kind::Symbol('='), .. }, expression @ ..] = after else { return };
        if expression.first().is_some_and(|token| matches!(token.kind, Kind::Symbol('=' | '>'))) {
            return;
        }
        let length =
            extent(expression, |kind| matches!(kind, Kind::Newline | Kind::Symbol(';' | ',')));
        let is_short =
            |words: &Vec<String>| words.iter().map(String::len).sum::<usize>() <= LONGEST_VARIABLE;
        match self.list(&expression[..length]).filter(is_short) {
            Some(words) => self.lists.insert(name, words),
            None => self.lists.remove(name),
        };
        match self.of(&expression[..length]) {
            text if text.len() > LONGEST_VARIABLE || text.chars().eq([SOMETHING]) => {
                self.variables.remove(name)
            }
            text => self.variables.insert(name, text),
        };
    }

    pub fn of(&self, tokens: &[Token]) -> String {
        let has = |name: &str| tokens.iter().any(|token| token.kind == Kind::Name(name));
        let has_text = |text: &str| tokens.iter().any(|token| token.is_text(text));
        if let Some(origin) = tokens.iter().find_map(origin) {
            return origin.into();
        } else if has_text("base64") && has("Buffer") {
            return DECODED.into();
        }
        let mut is_exact = true;
        let (mut text, mut rest) = (String::new(), tokens);
        while let Some(token) = rest.split_off_first() {
            let next = rest.first().map(|token| &token.kind);
            let is_called = matches!(next, Some(Kind::Symbol('(' | '[')));
            let is_member = is_called || next == Some(&Kind::Symbol('.'));
            match &token.kind {
                Kind::Text(_) if token.is_text("HOME") => text.push_str(&self.home),
                Kind::Text(literal) => text.push_str(literal),
                Kind::Template(template, opening) => text.push_str(&self.fill(template, opening)),
                Kind::Symbol(',' | '/') => text.push('/'),
                Kind::Symbol('%') => return text.replace("%s", &SOMETHING.to_string()),
                Kind::Name("format") => return text.replace("{}", &SOMETHING.to_string()),
                Kind::Name("require") if is_called => rest = rest.get(3..).unwrap_or_default(),
                Kind::Name("home" | "homedir") if is_called => text.push_str(&self.home),
                Kind::Name("getcwd" | "cwd") if is_called => text.push_str(&self.cwd),
                Kind::Name("gettempdir" | "tmpdir") if is_called => text.push_str("/tmp"),
                Kind::Name("environ" | "getenv") => is_exact &= has_text("HOME"),
                Kind::Name(_) if is_member && token.is_named(TRANSPARENT) => {}
                Kind::Name(name) if let Some(known) = self.variables.get(name) => {
                    text.push_str(known)
                }
                Kind::Name("HOME") => text.push_str(&self.home),
                Kind::Name(_) => {
                    // What an unknown function or index makes of its arguments is unknown.
                    is_exact &= !is_called;
                    text.push(SOMETHING);
                }
                Kind::Symbol('(' | ')' | '[' | ']' | '.' | '+') | Kind::Newline => {}
                Kind::Symbol(_) | Kind::Command(_) => is_exact = false,
            }
            if !is_exact {
                break;
            }
        }
        match text.strip_prefix('~') {
            _ if !is_exact || value::is_opaque(&text) => {
                value::not_empty(&value::derived([text.as_str()]))
            }
            Some(rest) if has("expanduser") => format!("{}{rest}", self.home),
            _ => text,
        }
    }

    /// A field ends at its first `}`, so none holds another, and this recurses only once.
    fn fill(&self, template: &str, opening: &str) -> String {
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, field)) = rest.split_once(opening)
            && let Some((field, after)) = field.split_once('}')
        {
            text.push_str(before);
            match text.len() + field.len() < LONGEST_VARIABLE {
                true => text.push_str(&self.of(&lexer::tokens(field, Dialect::Python))),
                false => text.push(SOMETHING),
            }
            rest = after;
        }
        text + rest
    }

    /// What an `import … as` calls `name`.
    pub fn original(&self, name: &'a str) -> &'a str {
        self.aliases.get(name).copied().unwrap_or(name)
    }

    /// The elements of `[a, b]`.
    pub fn list(&self, tokens: &[Token]) -> Option<Vec<String>> {
        if let [Token { kind: Kind::Name(name), .. }] = tokens {
            return self.lists.get(name).cloned();
        }
        let start = tokens.iter().position(|token| token.kind != Kind::Newline)?;
        let elements =
            (tokens[start].kind == Kind::Symbol('[')).then(|| split(&tokens[start + 1..]).0)?;
        Some(elements.into_iter().map(|element| self.of(element)).collect())
    }
}

/// The mark for what a function of this name gives, if that comes from elsewhere.
fn origin(token: &Token) -> Option<char> {
    let Kind::Name(name) = token.kind else { return None };
    match name {
        "urlopen" | "requests" | "httpx" | "fetch" | "axios" => Some(DOWNLOADED),
        "b64decode" | "b32decode" | "b85decode" | "fromhex" | "unhexlify" | "decompress"
        | "atob" | "base64_decode" | "decode_base64" | "decode64" => Some(DECODED),
        _ => None,
    }
}

/// The arguments of the call that `after` starts, and its last token. Where `is_bare`, a call may
/// have no brackets.
pub fn arguments<'t>(
    after: &'t [Token],
    is_bare: bool,
) -> (Vec<&'t [Token<'t>]>, Option<&'t Token<'t>>) {
    match after.first().map(|token| &token.kind) {
        Some(Kind::Symbol('(')) => {
            let (mut arguments, length) = split(&after[1..]);
            for argument in &mut arguments {
                if let [_keyword, Token { kind: Kind::Symbol('='), .. }, value @ ..] = argument {
                    *argument = value;
                }
            }
            (arguments, after.get(length + 1).or(after.last()))
        }
        Some(Kind::Text(_)) if is_bare => (vec![&after[..1]], after.first()),
        _ => (Vec::new(), None),
    }
}

/// The expression that the method after `before` is called on.
pub fn receiver<'t>(before: &'t [Token]) -> &'t [Token<'t>] {
    let mut depth = 0;
    let is_part = |token: &&Token| {
        match token.kind {
            Kind::Symbol(')') => depth += 1,
            Kind::Symbol('(') => depth -= 1,
            Kind::Symbol('.') | Kind::Name(_) => {}
            _ => return depth > 0,
        }
        depth >= 0
    };
    &before[before.len() - before.iter().rev().take(MOST_TOKENS).take_while(is_part).count()..]
}

/// Splits at commas up to a closing bracket, and says how far that is.
fn split<'t>(tokens: &'t [Token]) -> (Vec<&'t [Token<'t>]>, usize) {
    let whole = extent(tokens, |_| false);
    let (mut parts, mut rest) = (Vec::new(), &tokens[..whole]);
    while rest.iter().any(|token| token.kind != Kind::Newline) {
        let length = extent(rest, |kind| *kind == Kind::Symbol(','));
        parts.push(&rest[..length]);
        rest = rest.get(length + 1..).unwrap_or_default();
    }
    (parts, whole)
}

/// How many tokens come before a closing bracket, or before one that `ends` outside brackets.
fn extent(tokens: &[Token], ends: impl Fn(&Kind) -> bool) -> usize {
    let mut depth = 0;
    let goes_on = |token: &&Token| {
        match token.kind {
            Kind::Symbol('(' | '[' | '{') => depth += 1,
            Kind::Symbol(')' | ']' | '}') => depth -= 1,
            _ => return depth > 0 || !ends(&token.kind),
        }
        depth >= 0
    };
    tokens.iter().take(MOST_TOKENS).take_while(goes_on).count()
}
