//! The profiles that ship with sbx.

use std::path::Path;
use std::sync::LazyLock;

use super::layer::Layer;
use crate::output::diagnostic::Source;
use crate::policy::{Origin, Policy};

macro_rules! embed {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../profiles/", $name, ".toml")))),*]
    };
}

/// Each name, and its text.
pub const BUILT_IN: &[(&str, &str)] = embed![
    "default",
    "readonly",
    "minimal",
    "diagnostics",
    "strict",
    "agent",
    "tiered",
    "rust",
    "python",
    "node",
    "go",
    "claude",
    "codex",
    "gemini"
];

/// No user's profile could ever have one of these names.
const RESERVED: &[&str] = &[
    "default",
    "readonly",
    "minimal",
    "diagnostics",
    "strict",
    "agent",
    "tiered",
    "rust",
    "python",
    "node",
];

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    BUILT_IN.iter().map(|(name, _)| *name)
}

/// A user's profile of this name may be older than the built-in one, and so takes its place.
pub fn yields_to_user(name: &str) -> bool {
    !RESERVED.contains(&name)
}

pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    BUILT_IN.iter().copied().find(|(known, _)| *known == name)
}

/// What profiles/default.toml comes to. It extends nothing, and a process parses it at most once.
pub fn default_policy() -> Policy {
    static DEFAULT: LazyLock<Policy> = LazyLock::new(|| {
        let (name, text) = BUILT_IN[0];
        let source = Source::new(name, text);
        let mut policy = Policy { name: name.into(), ..Policy::default() };
        for (span, setting) in Layer::parse(text, Path::new("")).settings {
            let line = source.line_of(span.start);
            setting.apply(&mut policy, Origin::BuiltIn { name: name.into(), line });
        }
        policy
    });
    DEFAULT.clone()
}

#[cfg(test)]
#[test]
fn the_default_policy_is_what_its_file_says() {
    use super::chain::{Chain, Purpose};
    let place = crate::host::Place {
        cwd: "/".into(),
        workspace: None,
        dirs: Default::default(),
        onto: None,
        caller: Default::default(),
    };
    let chain = Chain::load("default".as_ref(), Purpose::Named, &place).unwrap();
    assert_eq!(default_policy(), chain.policy().unwrap());
}
