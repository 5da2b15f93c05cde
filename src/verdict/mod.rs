//! From findings to a decision.

pub mod matrix;
pub mod routing;

use serde::{Deserialize, Serialize};

use crate::policy::Tier;
use crate::scan::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Ask,
    Block,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    pub tier: Tier,
    pub decision: Decision,
    /// The backend that would run it, or `blocked`.
    pub backend: String,
    pub scan_id: String,
    pub parsed: bool,
    pub findings: Vec<Finding>,
}

/// How an `ask` was approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovedBy {
    Prompt,
    Id,
    Yes,
}
