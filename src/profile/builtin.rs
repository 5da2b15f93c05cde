//! The profiles that ship with sbx.

use super::keys::Setting;
use crate::policy::{Access, Grant, Inherit, Origin, PathSpec, Policy, released};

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

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    BUILT_IN.iter().map(|(name, _)| *name)
}

/// A user's profile of this name may be older than the built-in one, and so takes its place.
pub fn yields_to_user(name: &str) -> bool {
    !released::PROFILES.contains(&name)
}

pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    BUILT_IN.iter().copied().find(|(known, _)| *known == name)
}

/// What profiles/default.toml comes to, line by line. Most runs need nothing else, and so skip
/// the tenth of a millisecond that a cold TOML parser takes.
pub fn default_policy() -> Policy {
    const SYSTEM: &str =
        "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix /sys/devices/system/cpu";
    let read = |path: &str| {
        Setting::Read(Grant {
            source: PathSpec::Template(path.into()),
            target: None,
            optional: true,
        })
    };
    let scalars = [
        (7, Setting::UserTools(true)),
        (8, Setting::Workspace(Access::Write)),
        (9, Setting::Toolchains(true)),
        (25, Setting::Inherit(Inherit::Filtered)),
    ];
    let mut policy = Policy { name: "default".into(), ..Policy::default() };
    for (line, setting) in (11..).zip(SYSTEM.split(' ').map(read)).chain(scalars) {
        setting.apply(&mut policy, Origin::BuiltIn { name: "default".into(), line });
    }
    policy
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
