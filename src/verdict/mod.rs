//! From findings to a decision.

mod approval;
pub mod matrix;
pub mod routing;
mod scan_id;

use serde::{Deserialize, Serialize};

use crate::policy::{Backend, Tier};
use crate::scan::{Finding, Hit, PathUse, Source};

pub use approval::{Approval, Ask, ask_on_terminal};
pub use scan_id::ScanIds;

/// Whether a command may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Decision {
    /// It runs.
    Allow,
    /// It runs if it is approved.
    Ask,
    /// It does not run, and no approval changes that.
    Block,
}

/// What the sanitizer makes of a command. It serializes as `sbx check --json` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// That of the gravest finding, if there is one.
    pub tier: Tier,
    /// What the policy makes of the findings.
    pub decision: Decision,
    /// The backend that would run it, or `blocked`.
    pub backend: String,
    /// Stands for this command, its scripts, its folder in the workspace, its findings and the grants.
    pub scan_id: String,
    /// Whether all of it could be read.
    pub parsed: bool,
    /// In the order of the text.
    pub findings: Vec<Finding>,
}

/// A verdict, and what it takes to explain it.
#[derive(Debug)]
pub struct Judged {
    pub verdict: Verdict,
    /// The backends to try. A profile's rule can make them stronger than those of the tier.
    pub route: crate::policy::Route,
    /// One for each of the verdict's findings.
    pub hits: Vec<Hit>,
    pub sources: Vec<Source>,
    /// The literal paths that redirections and known programs' arguments name.
    pub paths: Vec<PathUse>,
    /// The programs that would run, as they are named.
    pub programs: Vec<String>,
    /// The calls in the command's own text, in the order in which they would start.
    pub calls: Vec<crate::scan::ProgramCall>,
    /// When `[routing]` is what blocks: the setting, and where it was made.
    pub blocked_by: Option<String>,
    /// It asks about a loss in the workspace, and a run would take a checkpoint first.
    pub can_be_rewound: bool,
}

/// How an `ask` was approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovedBy {
    Prompt,
    Id,
    Yes,
}

/// `route` is that of the verdict's tier. A profile that routes CRITICAL somewhere makes it ask.
pub fn decide(findings: &[Finding], route: &[Backend]) -> Decision {
    let is_forbidden = |finding: &Finding| finding.rule == "command-denied";
    if route.is_empty() || findings.iter().any(is_forbidden) {
        Decision::Block
    } else if findings.iter().any(Finding::asks) {
        Decision::Ask
    } else {
        Decision::Allow
    }
}
