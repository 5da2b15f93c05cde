//! What several runs did together.

use std::collections::BTreeSet;

use crate::audit::{InstallScript, Kind, Outcome, Run};

/// Keeps the memory flat, however many runs there are.
const MOST_LISTED: usize = 1024;

/// What some runs of the audit log did together. A command chose these names, so escape them
/// before you show them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditTotals {
    /// How many runs there are.
    pub runs: u64,
    /// How many of them sbx refused.
    pub refused: u64,
    /// How many of the others have not ended with status 0.
    pub failed: u64,
    /// Each as `host:port`.
    pub hosts_reached: BTreeSet<String>,
    /// The same. A name that was only looked up has no port.
    pub hosts_refused: BTreeSet<String>,
    /// Those that were allowed, and had no address or did not answer.
    pub hosts_unreached: BTreeSet<String>,
    /// Each as `NAME@VERSION (ECOSYSTEM SCRIPT)`.
    pub install_scripts: BTreeSet<String>,
    /// What the records or these lists lack, and why.
    pub incomplete: BTreeSet<String>,
}

impl AuditTotals {
    pub(super) fn add(&mut self, run: &Run) {
        let is_success = run.outcome == Outcome::Exited && run.exit_code == Some(0);
        self.runs += 1;
        self.refused += u64::from(run.blocked);
        self.failed += u64::from(!run.blocked && !is_success);
        let activity = &run.activity;
        let scripts: Vec<_> = activity.install_scripts.iter().map(script).collect();
        let mut is_cut = false;
        for (all, more) in [
            (&mut self.hosts_reached, &activity.hosts_reached),
            (&mut self.hosts_refused, &activity.hosts_refused),
            (&mut self.hosts_unreached, &activity.hosts_unreached),
            (&mut self.install_scripts, &scripts),
            (&mut self.incomplete, &gaps(run)),
        ] {
            for item in more {
                if all.len() < MOST_LISTED {
                    all.insert(item.clone());
                }
                is_cut |= !all.contains(item);
            }
        }
        if is_cut {
            self.incomplete.insert(format!("a list of all the runs ends at {MOST_LISTED}"));
        }
    }
}

pub fn script(script: &InstallScript) -> String {
    let InstallScript { ecosystem, package, version, script } = script;
    let version = version.as_ref().map(|version| format!("@{version}")).unwrap_or_default();
    format!("{package}{version} ({ecosystem} {script})")
}

/// What the record of `run` lacks.
pub fn gaps(run: &Run) -> Vec<String> {
    let mut gaps = run.activity.incomplete.clone();
    // Each run has a grant, if only of its workspace.
    if run.kind == Kind::Shell && run.grants.is_empty() && !run.blocked {
        gaps.push("grants, programs and install scripts: an sbx before 0.3.0 wrote this".into());
    }
    if run.outcome == Outcome::Unfinished {
        gaps.push("a run has no end: it goes on, or its sbx was killed".into());
    }
    gaps
}

/// Whether `run` may have reached a host that its record does not name.
pub fn may_lack_hosts(run: &Run) -> bool {
    let is_old = run.kind == Kind::Shell && run.grants.is_empty() && !run.blocked;
    is_old || run.activity.incomplete.iter().any(|gap| gap.contains("hosts"))
}
