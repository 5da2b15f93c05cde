//! Where a setting came from, so that every refusal can name its cause.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// Nothing set it.
    #[default]
    Unset,
    /// A profile that ships with sbx.
    BuiltIn {
        name: String,
        line: u32,
    },
    File {
        path: String,
        line: u32,
    },
    /// Such as `SBX_TIMEOUT`.
    Variable(String),
    /// Such as `--read`.
    Flag(String),
    /// `sbx allow`.
    UserGrant,
    /// The administrator's file, which nothing loosens. There is no line for a key that it lacks.
    Admin {
        path: String,
        line: Option<u32>,
    },
}

impl Origin {
    /// Whether the user or the project has said so, and not sbx or an administrator.
    pub fn is_asked_for(&self) -> bool {
        !matches!(self, Self::Unset | Self::BuiltIn { .. } | Self::Admin { .. })
    }

    /// What to do about a rule from here that denies something.
    pub fn cure_for_denial(&self) -> &'static str {
        match self {
            Self::Admin { .. } => "only an administrator can allow it",
            _ => "remove that rule to allow it",
        }
    }

    pub fn is_admin(&self) -> bool {
        matches!(self, Self::Admin { .. })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unset => f.write_str("sbx's default"),
            Self::BuiltIn { name, line } => write!(f, "built-in profile {name}:{line}"),
            Self::File { path, line } | Self::Admin { path, line: Some(line) } => {
                write!(f, "{path}:{line}")
            }
            Self::Admin { path, line: None } => f.write_str(path),
            Self::Variable(name) | Self::Flag(name) => f.write_str(name),
            Self::UserGrant => f.write_str("sbx allow"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sourced<T> {
    pub value: T,
    pub origin: Origin,
}

impl<T> Sourced<T> {
    pub fn new(value: T, origin: Origin) -> Self {
        Self { value, origin }
    }

    /// Another value, of the same origin.
    pub fn with<U>(&self, value: U) -> Sourced<U> {
        Sourced { value, origin: self.origin.clone() }
    }
}
