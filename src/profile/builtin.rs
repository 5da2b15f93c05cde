//! The profiles that ship with sbx.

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
    "node"
];

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    BUILT_IN.iter().map(|(name, _)| *name)
}

pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    BUILT_IN.iter().copied().find(|(known, _)| *known == name)
}
