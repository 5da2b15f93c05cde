//! Tiers of risk, and the backends that each is routed to.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Sourced;

/// How much harm a command can do, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Tier {
    /// Only reads.
    Safe,
    /// An ordinary change, or a program that sbx knows nothing about.
    Moderate,
    /// Loses work, gains privilege, runs downloaded code, or touches credentials or live systems.
    High,
    /// Wrecks the machine, the home folder or a database.
    Critical,
}

impl Tier {
    pub(crate) const ALL: [Self; 4] = [Self::Safe, Self::Moderate, Self::High, Self::Critical];
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Safe => "SAFE",
            Self::Moderate => "MODERATE",
            Self::High => "HIGH",
            Self::Critical => "CRITICAL",
        })
    }
}

/// What runs a command: `--backend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Backend {
    /// bubblewrap, which can enforce every policy.
    Bwrap,
    /// Landlock and seccomp, for where there are no user namespaces.
    Landlock,
    /// No sandbox: only limits and the audit log.
    Direct,
}

impl Backend {
    pub(crate) const ALL: [Self; 3] = [Self::Bwrap, Self::Landlock, Self::Direct];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bwrap => "bwrap",
            Self::Landlock => "landlock",
            Self::Direct => "direct",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Backends in order of choice. `blocked` in a profile ends the list, so an empty one blocks.
pub type Route = Vec<Backend>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Routing {
    pub safe: Sourced<Route>,
    pub moderate: Sourced<Route>,
    pub high: Sourced<Route>,
    pub critical: Sourced<Route>,
    /// `--backend`: replaces every route that does not block, and never falls back.
    pub backend: Option<Sourced<Backend>>,
    /// `--bwrap`: implies `--backend bwrap`. It names a file of this machine, so it stays here.
    #[serde(skip)]
    pub bwrap: Option<Sourced<PathBuf>>,
    /// `--target`, in the policy that is sent there. It ties a scan id to that machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
}

impl Routing {
    pub fn for_tier(&self, tier: Tier) -> &Sourced<Route> {
        match tier {
            Tier::Safe => &self.safe,
            Tier::Moderate => &self.moderate,
            Tier::High => &self.high,
            Tier::Critical => &self.critical,
        }
    }
}

impl Default for Routing {
    fn default() -> Self {
        let sandboxed = Sourced::new(vec![Backend::Bwrap, Backend::Landlock], Default::default());
        Self {
            safe: sandboxed.clone(),
            moderate: sandboxed.clone(),
            high: sandboxed,
            critical: Sourced::default(),
            backend: None,
            bwrap: None,
            target: None,
        }
    }
}
