//! A name for the registries of one family of package managers, such as `@npm`.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Npm,
    Pypi,
    Cargo,
    Go,
    Maven,
    /// All the others.
    Registries,
}

impl Group {
    pub const ALL: [Self; 6] =
        [Self::Npm, Self::Pypi, Self::Cargo, Self::Go, Self::Maven, Self::Registries];
    /// All but [`Self::Registries`].
    pub const FAMILIES: [Self; 5] = [Self::Npm, Self::Pypi, Self::Cargo, Self::Go, Self::Maven];

    pub fn name(self) -> &'static str {
        match self {
            Self::Npm => "@npm",
            Self::Pypi => "@pypi",
            Self::Cargo => "@cargo",
            Self::Go => "@go",
            Self::Maven => "@maven",
            Self::Registries => "@registries",
        }
    }

    pub fn includes(self, other: Self) -> bool {
        self == other || self == Self::Registries
    }

    /// The package managers and runners that download from it.
    pub fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Npm => &["npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx"],
            Self::Pypi => &["pip", "pip3", "pipx", "uv", "uvx", "poetry"],
            Self::Cargo => &["cargo"],
            Self::Go => &["go"],
            Self::Maven => &["mvn", "gradle"],
            Self::Registries => &[],
        }
    }

    pub fn of_program(name: &str) -> Option<Self> {
        Self::FAMILIES.into_iter().find(|group| group.programs().contains(&name))
    }
}

impl FromStr for Group {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|group| group.name().eq_ignore_ascii_case(text)).ok_or_else(|| {
            format!(
                "{text:?} is not a group; write @npm, @pypi, @cargo, @go, @maven or @registries, \
                 with no port"
            )
        })
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
