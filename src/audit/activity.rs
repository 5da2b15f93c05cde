//! What a run was seen to do, and what it left.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::text::rfc3339;

/// A run's records each hold a part of it. The parts can be added in any order, and more than once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub hosts_reached: Vec<String>,
    pub hosts_refused: Vec<String>,
    /// They were allowed, and had no address or did not answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts_unreached: Vec<String>,
    /// How often each was started since the run began.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub programs: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub install_scripts: Vec<InstallScript>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agent_commands: Vec<Event>,
    /// Each is `allow` or `revoke`, and a flag.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub grant_changes: Vec<Event>,
    /// What these lists lack, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub incomplete: Vec<String>,
}

/// Code that a package has its installer run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InstallScript {
    /// `npm`, `pypi` or `cargo`.
    pub ecosystem: String,
    pub package: String,
    pub version: Option<String>,
    /// Such as `postinstall` or `build`.
    pub script: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// Its place in its list, from 1.
    pub number: usize,
    #[serde(with = "rfc3339")]
    pub time: Timestamp,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Left {
    /// The id for `sbx leftovers`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leftovers: Option<String>,
    /// Where the command meant those files to go.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// The changed files that will run outside the sandbox.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runs_later: Vec<String>,
}

impl Left {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Activity {
    pub fn add(&mut self, part: Self) {
        add_missing(&mut self.hosts_reached, part.hosts_reached);
        add_missing(&mut self.hosts_refused, part.hosts_refused);
        add_missing(&mut self.hosts_unreached, part.hosts_unreached);
        for (program, count) in part.programs {
            let known = self.programs.entry(program).or_default();
            *known = count.max(*known);
        }
        add_missing(&mut self.install_scripts, part.install_scripts);
        add_in_order(&mut self.agent_commands, part.agent_commands);
        add_in_order(&mut self.grant_changes, part.grant_changes);
        add_missing(&mut self.incomplete, part.incomplete);
    }

    pub fn is_empty(&self) -> bool {
        self.hosts_reached.is_empty()
            && self.hosts_refused.is_empty()
            && self.hosts_unreached.is_empty()
            && self.programs.is_empty()
            && self.install_scripts.is_empty()
            && self.agent_commands.is_empty()
            && self.grant_changes.is_empty()
            && self.incomplete.is_empty()
    }

    /// Takes out as much as one line of the log can hold, even if JSON must escape every byte.
    pub(super) fn take_part(&mut self) -> Self {
        const MOST_ITEMS: usize = 64;
        const MOST_COMMANDS: usize = 8;
        let programs = std::iter::from_fn(|| self.programs.pop_first()).take(MOST_ITEMS).collect();
        Self {
            hosts_reached: std::mem::take(&mut self.hosts_reached),
            hosts_refused: std::mem::take(&mut self.hosts_refused),
            hosts_unreached: std::mem::take(&mut self.hosts_unreached),
            programs,
            install_scripts: take_first(&mut self.install_scripts, MOST_ITEMS),
            agent_commands: take_first(&mut self.agent_commands, MOST_COMMANDS),
            grant_changes: take_first(&mut self.grant_changes, MOST_ITEMS),
            incomplete: std::mem::take(&mut self.incomplete),
        }
    }
}

fn add_missing<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

fn add_in_order(list: &mut Vec<Event>, more: Vec<Event>) {
    for event in more {
        if let Err(place) = list.binary_search_by_key(&event.number, |known| known.number) {
            list.insert(place, event);
        }
    }
}

fn take_first<T>(list: &mut Vec<T>, count: usize) -> Vec<T> {
    list.drain(..count.min(list.len())).collect()
}
