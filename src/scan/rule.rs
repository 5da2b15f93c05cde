//! What a rule says about itself.

use std::path::PathBuf;

use serde::Serialize;

use crate::policy::Tier;

const LOSSES_IN_WORKSPACE: [&str; 8] = [
    "git-reset-hard",
    "git-discard",
    "git-clean",
    "git-drop-work",
    "git-rewrite-history",
    "delete-workspace",
    "delete-repository",
    "delete-empty-variable",
];

#[derive(Debug, Serialize)]
pub struct Rule {
    pub id: &'static str,
    pub tier: Tier,
    /// Why it matters, as a clause with no full stop. A finding's message starts from it.
    pub reason: &'static str,
    /// What to do instead, as an imperative with no full stop.
    pub safer: &'static str,
    /// Examples that the rule finds.
    pub matches: &'static [&'static str],
    /// Near misses that it leaves alone.
    pub passes: &'static [&'static str],
}

impl Rule {
    /// Whether it reports on `[commands]`. Such a rule holds at every level, and nothing silences it.
    pub fn enforces_commands(&self) -> bool {
        self.id.starts_with("command-")
    }

    /// Whether what it finds destroys files or history in the workspace, which a checkpoint holds.
    pub fn is_loss_in_workspace(&self) -> bool {
        LOSSES_IN_WORKSPACE.contains(&self.id)
    }

    /// Whether that loss takes with it the other work trees that lie in the workspace.
    pub fn is_loss_of_all(&self) -> bool {
        matches!(self.id, "delete-workspace" | "delete-empty-variable")
    }
}

/// What an action needs in order to do its harm. A sandbox that withholds it contains the action.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    /// Nothing that a sandbox is sure to withhold.
    Nothing,
    /// The host's privileges, processes, devices or services.
    Host,
    Network,
    /// A way to the host, for an agent that asks nobody: a socket, its network or its files.
    WayOut,
    Read(PathBuf),
    Write(PathBuf),
}
