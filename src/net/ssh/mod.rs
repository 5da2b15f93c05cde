//! The use of the user's ssh agent from inside: what it may sign, and what ssh needs to know.

mod ask;
mod destination;
mod filter;
mod hosts;
mod keys;
mod known_hosts;
mod settings;
mod wire;

use std::path::Path;

use anyhow::{Context, Result};
pub use filter::Step;
pub use settings::Agent;
#[cfg(any(fuzzing, test))]
pub use {destination::Destination, filter::Filter, known_hosts::entries};

const LARGEST_FILE: u64 = 16 << 20;

/// Whether `name` matches one of `patterns` and none of those that start with `!`.
fn matches<'a>(patterns: impl IntoIterator<Item = &'a str>, name: &str) -> bool {
    let mut is_matched = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(negated) if is_like(negated, name) => return false,
            Some(_) => {}
            None => is_matched |= is_like(pattern, name),
        }
    }
    is_matched
}

fn is_like(pattern: &str, name: &str) -> bool {
    crate::policy::glob::wildcards_match(&pattern.to_ascii_lowercase(), &name.to_ascii_lowercase())
}

/// A name or a pattern that ssh takes as a host, and that needs no quotes in its config.
fn is_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.:+*?".contains(c);
    !text.is_empty() && !text.starts_with('-') && text.chars().all(is_plain)
}

/// A missing file is an empty one.
fn read(file: &Path) -> Result<String> {
    if !file.try_exists().with_context(|| format!("cannot read {}", file.display()))? {
        return Ok(String::new());
    }
    let bytes = crate::host::read_bytes(file, LARGEST_FILE)?;
    Ok(crate::host::decode_lossy(&bytes))
}

fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '!'])
}
