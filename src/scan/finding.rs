//! What a rule found, and where.

use serde::{Deserialize, Serialize};

use super::Rule;
use crate::policy::Tier;

/// Something that the sanitizer found in a command, a script or SQL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The id that `sbx rules` lists.
    pub rule: String,
    /// How much harm it can do.
    pub tier: Tier,
    /// What it does, for people.
    pub message: String,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in characters.
    pub column: u32,
    /// The script that it is in, if it is not in the command itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// This run's sandbox stops it, so it does not ask.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub contained: bool,
}

impl Finding {
    pub(crate) fn new(rule: &Rule, message: impl Into<String>, line: u32, column: u32) -> Self {
        let (tier, rule, message) = (rule.tier, rule.id.into(), message.into());
        Self { rule, tier, message, line, column, file: None, contained: false }
    }

    /// Whether it is reason enough not to run without approval.
    pub(crate) fn asks(&self) -> bool {
        self.tier >= Tier::High && !self.contained
    }
}
