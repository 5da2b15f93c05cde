//! The use of the user's ssh agent from inside: what it may sign, and what ssh needs to know.

mod config;
mod filter;
mod known_hosts;
mod settings;
mod wire;

pub use filter::Step;
pub use settings::Agent;
#[cfg(any(fuzzing, test))]
pub use {config::Config, filter::Filter, settings::for_allowed_hosts};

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

fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '!'])
}
