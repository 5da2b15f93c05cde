//! The logins in `~/.netrc`, which pip, uv and Go read.

use std::path::PathBuf;

use super::entry::basic;
use super::sources::Sources;
use crate::policy::{Host, RegistryLogin};

pub fn login(sources: &Sources, host: &Host) -> Option<RegistryLogin> {
    let file = sources.variable("NETRC").map(PathBuf::from).or_else(|| sources.in_home(".netrc"));
    let text = sources.read(&file?)?;
    let (user, password) = find(&text, host)?;
    Some(basic(user, password))
}

/// The `default` entry is for no host in particular, and is never used.
fn find<'a>(text: &'a str, host: &Host) -> Option<(&'a str, &'a str)> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(words_of);
    let mut is_meant = false;
    let mut user = "";
    let mut password = None;
    while let Some(word) = words.next() {
        if is_meant && ["machine", "default", "macdef"].contains(&word) {
            break;
        }
        if word == "default" {
            continue;
        }
        match (word, words.next()?) {
            ("machine", name) => is_meant = name.parse().as_ref() == Ok(host),
            ("login", value) if is_meant => user = value,
            ("password", value) if is_meant => password = Some(value),
            _ => {}
        }
    }
    Some((user, password?))
}

/// A word in double quotes may hold spaces.
fn words_of(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = Some(line.trim_start()).filter(|rest| !rest.is_empty())?;
        let quoted = rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let word;
        (word, line) = quoted.or(rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        Some(word)
    })
}

#[test]
fn only_the_hosts_own_entry_counts() {
    let text = "machine a.example login machine password b.example\n# machine c.example\n\
        machine b.example\n password \"two words\" login me\nmachine d.example login you\n\
        default login any password three";
    let of = |host: &str| find(text, &host.parse().unwrap());
    assert_eq!(of("B.example"), Some(("me", "two words")));
    assert_eq!((of("c.example"), of("d.example")), (None, None));
}
