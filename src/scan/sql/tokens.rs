//! Tokens, and ways to look through a run of them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, or a name without quotes.
    Word,
    /// A name in quotes.
    Name,
    Text,
    Number,
    Symbol,
    /// A command of the client, such as psql's `\i`.
    Client,
    /// A quote or comment that never ends, or a name written in escapes.
    Broken,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Token<'a> {
    /// Whether it is one of the keywords or symbols in `choices`, which are parted by `|`.
    pub fn is(&self, choices: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && is_among(self.text, choices)
    }

    /// Like `is`, for a name that may be in quotes.
    pub fn names(&self, choices: &str) -> bool {
        self.is_name() && is_among(self.content(), choices)
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Name)
    }

    /// The text within its quotes, with escapes left as they are.
    pub fn content(&self) -> &'a str {
        let (opening, closing) = match (self.kind, self.text.as_bytes()) {
            (Kind::Text, [b'$', ..]) => self.text[1..].find('$').map_or((0, 0), |n| (n + 2, n + 2)),
            (Kind::Text, [b'e' | b'E', ..]) => (2, 1),
            (Kind::Text | Kind::Name, _) => (1, 1),
            _ => (0, 0),
        };
        &self.text[opening..self.text.len() - closing]
    }

    /// How it changes the depth of brackets.
    pub fn nesting(&self) -> isize {
        match self.text {
            "(" | "[" => 1,
            ")" | "]" => -1,
            _ => 0,
        }
    }
}

pub fn is_among(word: &str, choices: &str) -> bool {
    let mut choices = choices.as_bytes().split(|byte| *byte == b'|');
    choices.any(|choice| choice.eq_ignore_ascii_case(word.as_bytes()))
}

/// What follows `pattern`, if `tokens` begin with it. Its steps are parted by spaces.
pub fn after<'t, 'a>(tokens: &'t [Token<'a>], pattern: &str) -> Option<&'t [Token<'a>]> {
    pattern.split(' ').try_fold(tokens, |rest, choices| {
        rest.split_first().filter(|(first, _)| first.is(choices)).map(|(_, rest)| rest)
    })
}

pub fn begins(tokens: &[Token], pattern: &str) -> bool {
    after(tokens, pattern).is_some()
}

pub fn skip<'t, 'a>(tokens: &'t [Token<'a>], pattern: &str) -> &'t [Token<'a>] {
    after(tokens, pattern).unwrap_or(tokens)
}

/// The places of the tokens outside brackets, and of the brackets that open there.
pub fn top_level<'t>(tokens: &'t [Token]) -> impl Iterator<Item = usize> + 't {
    let mut depth = 0;
    (0..tokens.len()).filter(move |&at| {
        let is_outside = depth <= 0;
        depth += tokens[at].nesting();
        is_outside
    })
}

/// Where `pattern` first begins outside brackets. In `t.where` and `AS where` it is only a name.
pub fn find(tokens: &[Token], pattern: &str) -> Option<usize> {
    top_level(tokens)
        .find(|&at| begins(&tokens[at..], pattern) && (at == 0 || !tokens[at - 1].is(".|as")))
}

pub fn has(tokens: &[Token], pattern: &str) -> bool {
    find(tokens, pattern).is_some()
}

/// What is within the bracket that `tokens` begin with, and what follows it.
pub fn group<'t, 'a>(tokens: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    let end = top_level(tokens).nth(1).unwrap_or(tokens.len());
    let inner = tokens.get(1..end).unwrap_or_default();
    (
        inner.split_last().filter(|(last, _)| last.nesting() < 0).map_or(inner, |(_, i)| i),
        &tokens[end..],
    )
}

/// The dotted name that `tokens` begin with, and what follows it.
pub fn take_name<'t, 'a>(tokens: &'t [Token<'a>]) -> (String, &'t [Token<'a>]) {
    let mut length = usize::from(tokens.first().is_some_and(Token::is_name));
    while length > 0
        && matches!(&tokens[length..], [dot, name, ..] if dot.is(".") && name.is_name())
    {
        length += 2;
    }
    let name = tokens[..length].iter().flat_map(|token| token.text.chars()).take(128).collect();
    (name, &tokens[length..])
}
