//! Every kind of pattern that sbx matches.
//!
//! Patterns for names share one loop, since a glob library would compile a regular expression on
//! every start. Only the globs of `hide`, which few runs have, take the library's full syntax.

use std::path::Path;

pub use globset::{Error as InvalidGlob, escape};
use globset::{GlobBuilder, GlobSet};

/// The longest `[…]` that is read as a class.
const MAX_CLASS: usize = 64;

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
}

/// Matches `*` and `?`. A bracket stands for itself.
pub fn wildcards_match(pattern: &str, text: &str) -> bool {
    let match_one = |rest: &[u8], byte: &u8| (rest[0] == b'?' || rest[0] == *byte).then_some(1);
    matches_with_stars(pattern.as_bytes(), text.as_bytes(), |byte| *byte == b'*', match_one)
}

pub fn has_glob(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Matches `*`, `?` and `[…]`, as a shell does.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    matches_with_stars(pattern.as_bytes(), text.as_bytes(), |byte| *byte == b'*', match_in_shell)
}

fn match_in_shell(pattern: &[u8], byte: &u8) -> Option<usize> {
    let close = || pattern.iter().take(MAX_CLASS).skip(2).position(|byte| *byte == b']');
    match pattern[0] {
        b'?' => Some(1),
        b'[' if let Some(close) = close() => {
            let class = &pattern[1..close + 2];
            let is_negated = matches!(class[0], b'!' | b'^');
            let class = &class[usize::from(is_negated)..];
            let in_range = |range: &[u8]| range[1] == b'-' && (range[0]..=range[2]).contains(byte);
            let is_member = class.contains(byte) || class.windows(3).any(in_range);
            (is_member != is_negated).then_some(close + 3)
        }
        first => (first == *byte).then_some(1),
    }
}

/// `match_one` gets the rest of the pattern, which is never empty, and one item of the text. If
/// they match, it returns how much of the pattern that took.
///
/// Only the last star is ever gone back to, so the cost is at most the product of the lengths.
pub fn matches_with_stars<T>(
    mut pattern: &[T],
    mut text: &[T],
    is_star: impl Fn(&T) -> bool,
    match_one: impl Fn(&[T], &T) -> Option<usize>,
) -> bool {
    let mut last_star = None;
    while let Some(item) = text.first() {
        if pattern.first().is_some_and(&is_star) {
            pattern = &pattern[1..];
            last_star = Some((pattern, text));
        } else if !pattern.is_empty()
            && let Some(length) = match_one(pattern, item)
        {
            pattern = &pattern[length..];
            text = &text[1..];
        } else if let Some((after_star, tried)) = last_star {
            pattern = after_star;
            text = &tried[1..];
            last_star = Some((pattern, text));
        } else {
            return false;
        }
    }
    pattern.iter().all(is_star)
}

/// The characters that make a path of `hide` a glob.
pub const PATH_WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub fn is_path_glob(text: &str) -> bool {
    text.contains(PATH_WILDCARDS)
}

/// Globs of `hide`, which also have `{a,b}`, `**` and escapes. Only `**` matches a slash.
#[derive(Default)]
pub struct PathGlob(GlobSet);

impl PathGlob {
    pub fn new(text: &str) -> Result<Self, InvalidGlob> {
        Ok(Self(GlobSet::new([parse(text)?])?))
    }

    /// Matches what any of the valid ones among `texts` does.
    pub fn any<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        Self(GlobSet::new(texts.flat_map(parse)).unwrap_or_default())
    }

    /// Checks the syntax, without the cost of compiling it.
    pub fn check(text: &str) -> Result<(), InvalidGlob> {
        parse(text).map(drop)
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.0.is_match(path)
    }
}

fn parse(text: &str) -> Result<globset::Glob, InvalidGlob> {
    GlobBuilder::new(text).literal_separator(true).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_takes_any_run_and_a_question_mark_one_byte() {
        for (pattern, text) in
            [("A_*", "A_B"), ("*_A*B", "X_A_AB"), ("L?", "LC"), ("[a]*", "[a]:2")]
        {
            assert!(wildcards_match(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("A_*", "XA_"), ("*A", "AB"), ("L?", "L"), ("[a]", "a")] {
            assert!(!wildcards_match(pattern, text), "{pattern}");
        }
    }

    #[test]
    fn globs_match_as_in_a_shell() {
        for (pattern, text) in [("*", ""), ("e*c", "etc"), ("?[r-t]r", "usr"), (".[!.]*", ".git")] {
            assert!(glob_matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("e*c", "etcd"), ("?", ""), ("[!u]sr", "usr"), ("[", "a")] {
            assert!(!glob_matches(pattern, text), "{pattern}");
        }
    }
}
