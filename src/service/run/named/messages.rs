//! What a keeper and those who join say to each other. Only one build of sbx speaks to itself.

use std::ffi::OsString;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sources::Sources;
use super::walls::Walls;
use crate::net::Traffic;
use crate::policy::{Backend, Policy};
use crate::sandbox::Exceeded;

/// From the process that starts a keeper, which answers with an `Option<Unstarted>`.
#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub name: String,
    pub policy: Policy,
    pub caller: crate::host::Caller,
    pub cwd: OsString,
    pub workspace: Option<OsString>,
    pub backend: Backend,
    pub is_staged: bool,
    pub onto: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Unstarted {
    pub cause: String,
    pub is_refusal: bool,
}

/// A keeper's first words. With them come the sandbox's mount namespace and its root.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub build: String,
    pub backend: Backend,
    pub walls: Walls,
    pub sources: Sources,
}

/// A command's arguments and variables.
pub type Words = (Vec<OsString>, Vec<(OsString, OsString)>);

#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// With it comes the line for the command's monitor.
    Enter,
    /// Put the placeholders of the sandbox's secrets in this.
    StandIn(Words),
    /// The command has ended.
    Settle { command: Vec<OsString>, started: SystemTime },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    pub lines: Vec<String>,
    pub error: Option<String>,
    pub traffic: Traffic,
    pub leftovers: Option<Value>,
    /// With the secrets' values, which the audit log must leave out.
    pub stood_in: Option<(Words, Vec<String>)>,
    /// The limit of the whole sandbox that ended it.
    pub exceeded: Option<Exceeded>,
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
