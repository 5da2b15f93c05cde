//! Which checkpoint is meant, and when after it no run went on. Pure.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};

use crate::changes::Fault;
use crate::checkpoints::store::{Moment, Record};

#[derive(Clone, Debug, Default)]
pub enum Target {
    #[default]
    StartOfLastRun,
    Id(String),
    Ago(Duration),
}

/// A time in which whatever changed was not a command's work.
#[derive(Debug, PartialEq)]
pub struct Gap {
    /// The checkpoint at its start.
    pub from: usize,
    /// The one at its end. `None` is now.
    pub to: Option<usize>,
    /// The run before it has no checkpoint of its end, so the gap holds that run's last changes too.
    pub was_cut_off: bool,
}

/// For a time before the oldest checkpoint, it is that one.
pub fn find(records: &[Record], target: &Target) -> Result<usize> {
    let found = match target {
        Target::StartOfLastRun => records.iter().rposition(|it| it.moment == Moment::Before),
        Target::Id(id) => records.iter().position(|record| record.id == *id),
        Target::Ago(ago) => {
            let then = SystemTime::now().checked_sub(*ago).unwrap_or(SystemTime::UNIX_EPOCH);
            let oldest = (!records.is_empty()).then_some(0);
            records.iter().rposition(|record| record.time <= then).or(oldest)
        }
    };
    match (found, target) {
        (Some(at), _) => Ok(at),
        (None, Target::Id(id)) => bail!(Fault::NotFound(format!(
            "this workspace has no checkpoint {id}; `sbx rewind --list` lists them"
        ))),
        (None, _) => bail!(none()),
    }
}

pub fn none() -> Fault {
    Fault::NotFound(
        "this workspace has no checkpoint; `sbx run --checkpoint -- CMD` makes one".into(),
    )
}

pub fn gaps_after(
    records: &[Record],
    target: usize,
    is_running: impl Fn(&str) -> bool,
) -> Vec<Gap> {
    let mut gaps = Vec::new();
    let mut open = BTreeSet::new();
    let mut was_cut_off = false;
    for (at, record) in records.iter().enumerate() {
        let goes_on = records[at + 1..].iter().any(|later| later.first == record.first);
        if goes_on || record.moment != Moment::After && is_running(&record.first) {
            open.insert(&record.first);
            continue;
        }
        open.remove(&record.first);
        was_cut_off |= record.moment != Moment::After;
        if open.is_empty() {
            if at >= target {
                let to = Some(at + 1).filter(|next| *next < records.len());
                gaps.push(Gap { from: at, to, was_cut_off });
            }
            was_cut_off = false;
        }
    }
    gaps
}
