//! What a keeper and its clients say to each other.
//!
//! Only one build of sbx speaks to itself, except that `Ask::Stop` and `Reply::Closed` must keep
//! their shape, so that any release can stop any keeper.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shared::SharedSettings;
use super::sources::Sources;
use crate::audit::{Activity, Trail};
use crate::host::Caller;
use crate::net::Traffic;
use crate::policy::{Backend, HostRule, Policy, UserGrant};
use crate::sandbox::supervisor::Typed;
use crate::sandbox::{Ending, Spec};
use crate::service::run::session::{Command, Guest};
use crate::service::run::{Report, Staging};

/// From the process that starts a keeper. The answer is a report if the sandbox did not open.
#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub name: String,
    pub policy: Policy,
    pub caller: Caller,
    pub cwd: OsString,
    pub workspace: Option<OsString>,
    pub route: Vec<Backend>,
    pub staging: Staging,
    pub onto: Option<String>,
}

/// A keeper's first words. With them come the sandbox's mount namespace and its root, if it has any.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub build: String,
    pub backend: Backend,
    pub settings: SharedSettings,
    /// What `sbx allow` has granted besides.
    pub grants: Vec<UserGrant>,
    pub sources: Sources,
    /// If it has none: each private folder, and the folder of the host that stands in for it.
    pub stand_ins: Vec<(OsString, OsString)>,
}

#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// With it comes a socket, on which init takes the command and reports its end.
    Run(Box<(Command, Guest)>),
    /// The admitted command has its first record, unless the log cannot be written. It has no reply.
    Record(Option<Box<Trail>>),
    Settle {
        ending: Ending,
        stderr: Option<String>,
    },
    /// From `sbx shell`, while it runs.
    Follow(Typed),
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// A notice, which may come at any time.
    Line(String),
    /// With the secrets' values, which the audit log must leave out.
    Admitted {
        spec: Box<Spec>,
        secrets: Vec<String>,
    },
    NotAdmitted(String),
    Hints(Vec<String>),
    /// Under `--ask`, whenever they change: those that wait for an answer.
    Questions(Vec<HostRule>),
    Settled(Box<(Report, Traffic, Activity)>),
    /// `failure` says that something of the commands' work could not be saved.
    Closed {
        lines: Vec<String>,
        failure: Option<String>,
    },
}

impl Greeting {
    /// `None` for the words of another build, whatever shape they have.
    pub fn read(words: Value) -> Option<Self> {
        serde_json::from_value(words).ok().filter(|greeting: &Self| greeting.build == build())
    }
}

pub fn build() -> String {
    let length = std::fs::metadata("/proc/self/exe").map_or(0, |about| about.len());
    format!("{} {length}", env!("CARGO_PKG_VERSION"))
}
