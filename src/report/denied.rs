//! A line of `--explain`, which is an entry of `denials` under `--json`.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::policy::HostRule;

pub const MOST_LINES: usize = 20;

/// Something that the sandbox denied, as `--explain` lists it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Denied {
    /// `read`, `write`, `connect`, or `discarded` for a write that went to a private folder.
    pub access: String,
    /// A path, the folder that holds several, or a host and port.
    pub target: String,
    /// How many paths or addresses it stands for.
    pub count: usize,
    /// The first few of them.
    pub examples: Vec<String>,
    /// The rule that decided, and where it was written.
    pub rule: String,
    /// The arguments of `sbx run` that would allow it. Empty if none would.
    pub allow: Vec<String>,
    /// All of this in one line.
    pub message: String,
    #[serde(skip)]
    pub(crate) remedy: Option<Remedy>,
}

/// A grant that would end a denial. Displays as flags for a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    Read(PathBuf),
    Write(PathBuf),
    Socket(PathBuf),
    Host(HostRule),
    /// Of the host's loopback.
    Port(u16),
    Network,
    /// What a sandbox without namespaces can only share with the container around it.
    Container,
}

impl Remedy {
    pub fn arguments(&self) -> Vec<String> {
        let (flag, value) = match self {
            Self::Read(path) => ("--read", path.display().to_string()),
            Self::Write(path) | Self::Socket(path) => ("--write", path.display().to_string()),
            Self::Host(rule) => ("--allow-host", rule.to_string()),
            Self::Port(port) => ("--connect", port.to_string()),
            Self::Container => return vec!["--container".into()],
            Self::Network => return vec!["--net".into()],
        };
        vec![flag.into(), value]
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = shlex::try_join(self.arguments().iter().map(String::as_str));
        f.write_str(&line.unwrap_or_default())
    }
}

/// The lines that end a run under `--explain`.
pub fn summary(denials: &[Denied]) -> Vec<String> {
    let title =
        if denials.is_empty() { "the sandbox denied nothing" } else { "the sandbox denied:" };
    let shown = denials.iter().take(MOST_LINES).map(|denied| format!("  {}", denied.message));
    let more = denials.len().saturating_sub(MOST_LINES);
    let rest = (more > 0).then(|| format!("  and {more} more; --json lists them all"));
    [title.into()].into_iter().chain(shown).chain(rest).collect()
}
