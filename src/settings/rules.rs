//! What a tool's table can say about a key.

use crate::policy::glob::wildcards_match;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The tool's manual gives it a meaning that is no secret.
    Plain,
    /// Where to download from. It is copied without its login, since a tool that lost its index
    /// would ask the public one, where a stranger may hold the name of a private package.
    Address,
    Proxy,
    /// It names a file or folder of certificate authorities.
    Authority,
    /// It names a further file of the same kind.
    Include,
    /// It is copied only as a reference to a variable that the command has.
    Login,
    /// A login's name, which may be a token. It is copied only beside such a reference.
    User,
    /// It would make the tool fail in a sandbox.
    Unusable,
    /// A shell command.
    Command,
    /// A shell command whose absence would go unnoticed, such as a hook. If it cannot be copied, a
    /// command that fails takes its place.
    Check,
    /// Arguments of the tool itself, or a shell command after `!`.
    Alias,
    /// Options of a compiler or a runtime.
    Options,
    /// The user chose both the name and what it means.
    FreeText,
}

/// Rules with their keys, which white space separates. The first that matches wins.
///
/// A key is the path to a value, joined by dots, and `*` stands for any text. Letter case, `-` and
/// `_` do not count, so `ignore-scripts`, `ignoreScripts` and `IGNORE_SCRIPTS` are one key.
pub type Rows = &'static [(Rule, &'static str)];

pub struct Table(Vec<(Rule, String)>);

impl Table {
    pub fn new(rows: &[(Rule, &str)]) -> Self {
        Self(rows.iter().map(|(rule, keys)| (*rule, fold(keys))).collect())
    }

    pub fn rule(&self, key: &str) -> Option<Rule> {
        let key = fold(key);
        self.0.iter().find(|(_, keys)| matches_any(keys, &key)).map(|(rule, _)| *rule)
    }
}

/// Whether `key` is among `keys`, which are written as in [`Rows`].
pub fn is_among(keys: &str, key: &str) -> bool {
    matches_any(&fold(keys), &fold(key))
}

fn matches_any(keys: &str, key: &str) -> bool {
    keys.split_ascii_whitespace().any(|pattern| wildcards_match(pattern, key))
}

fn fold(text: &str) -> String {
    let mut folded = text.to_ascii_lowercase();
    folded.retain(|letter| letter != '-' && letter != '_');
    folded
}

/// Whether a value is too small to hold a secret, so that it is copied under a key that no table has.
pub fn is_switch(key: &str, value: &str) -> bool {
    const BOOLEANS: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "0", "1"];
    if BOOLEANS.iter().any(|word| value.eq_ignore_ascii_case(word)) {
        return true;
    }
    let digits = value.strip_prefix('-').unwrap_or(value);
    let name = key.rsplit('.').next().unwrap_or(key);
    (1..=5).contains(&digits.len())
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && !crate::secrets::is_secret_variable(name.as_ref(), "x".as_ref())
}

/// Such as `1.9.22`.
pub fn is_version(value: &str) -> bool {
    let is_part = |part: &str| part.len() <= 3 && part.parse::<u16>().is_ok();
    (2..=4).contains(&value.split('.').count()) && value.split('.').all(is_part)
}

/// The variable that `value` stands for, if it is nothing but `${NAME}` in some tool's spelling.
pub fn referenced_variable(value: &str) -> Option<&str> {
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let mut name = value.strip_prefix('$')?;
    if let Some(inner) = name.strip_prefix('{') {
        let inner = inner.strip_suffix('}')?;
        name = inner.strip_prefix("env.").unwrap_or(inner).trim_end_matches(['?', '-', ':']);
    }
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_name && !name.is_empty()).then_some(name)
}
