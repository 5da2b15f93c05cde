//! Settings that are one word of a few.

use crate::policy::{Access, Agent, Backend, Inherit, Level, NetworkMode};

pub trait Choice: Copy + PartialEq + 'static {
    const ALL: &[(&str, Self)];

    fn names() -> impl Iterator<Item = &'static str> + Clone {
        Self::ALL.iter().map(|(name, _)| *name)
    }

    fn word(self) -> &'static str {
        Self::ALL.iter().find(|(_, value)| *value == self).map_or("", |(name, _)| name)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(_, value)| *value).ok_or_else(|| {
            format!("`{text}` is not one of {}", Self::names().collect::<Vec<_>>().join(", "))
        })
    }
}

impl Choice for Level {
    const ALL: &[(&str, Self)] = &[("1", Self::Limits), ("2", Self::Sandbox), ("3", Self::Scan)];
}

impl Choice for Access {
    const ALL: &[(&str, Self)] =
        &[("write", Self::Write), ("read", Self::Read), ("none", Self::None)];
}

impl Choice for Agent {
    const ALL: &[(&str, Self)] =
        &[("claude", Self::Claude), ("codex", Self::Codex), ("gemini", Self::Gemini)];
}

impl Choice for NetworkMode {
    const ALL: &[(&str, Self)] = &[("off", Self::Off), ("host", Self::Host)];
}

impl Choice for Inherit {
    const ALL: &[(&str, Self)] =
        &[("filtered", Self::Filtered), ("none", Self::None), ("all", Self::All)];
}

impl Choice for Backend {
    const ALL: &[(&str, Self)] =
        &[("bwrap", Self::Bwrap), ("landlock", Self::Landlock), ("direct", Self::Direct)];
}

pub fn parse_switch(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err(format!("`{text}` is not one of true, 1, yes, on, false, 0, no, off")),
    }
}

/// "did you mean", if one of `known` is close to `word`.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let word: String = word.chars().take(100).flat_map(char::to_lowercase).collect();
    let distances = known.into_iter().map(|name| (strsim::osa_distance(&word, name), name));
    let (distance, name) = distances.min()?;
    (distance <= word.len().div_ceil(3) && distance < name.len())
        .then(|| format!("did you mean `{name}`?"))
}
