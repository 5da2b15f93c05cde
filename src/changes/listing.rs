//! The stages in their order, and the one that is meant when none is named.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Result, bail};

use super::fault::Fault;
use super::journal::Journal;
use super::store::{Header, Stored};
use crate::host::Dirs;

pub struct Listing {
    /// The latest first.
    pub stages: Vec<(Stored, Header, Journal)>,
    /// One for each stage that cannot be read, and so may belong in the list.
    pub damaged: Vec<anyhow::Error>,
}

impl Listing {
    /// The stages of `workspace`, or of all, with something that `is_applied`, or that is not.
    pub fn of(dirs: &Dirs, workspace: Option<&Path>, is_applied: bool) -> Result<Self> {
        let mut stages = Vec::new();
        let mut damaged = Vec::new();
        for stored in Stored::all(dirs)? {
            if stored.is_coming_or_going() {
                continue;
            }
            let read = stored.header().and_then(|header| match workspace {
                Some(workspace) if workspace != header.workspace => Ok(None),
                _ => Ok(Some((header, stored.journal()?))),
            });
            match read {
                Ok(Some((header, journal))) => stages.push((stored, header, journal)),
                Err(error) if !stored.is_coming_or_going() => damaged.push(error),
                _ => {}
            }
        }
        if is_applied {
            stages.retain(|(.., journal)| !journal.batches.is_empty() && !journal.has_expired());
            stages.sort_by_key(|(.., journal)| Reverse(journal.rank()));
        } else {
            stages.retain(|(.., journal)| !journal.is_spent || journal.doing.is_some());
            stages.sort_by_key(|(_, header, _)| Reverse(header.rank()));
        }
        Ok(Self { stages, damaged })
    }

    /// The one whose `apply` or `undo` was interrupted, or else the latest.
    pub fn into_default(self, is_applied: bool) -> Result<Stored> {
        if !self.damaged.is_empty() {
            let causes: String = self.damaged.iter().map(|error| format!("{error:#}\n")).collect();
            bail!(Fault::Damaged(format!(
                "{causes}a stage that cannot be read may be the latest, so name the one that you \
                 mean; `sbx changes list` has their IDs"
            )));
        }
        let none = match is_applied {
            true => "nothing was applied in this workspace in the last seven days",
            false => "nothing is staged in this workspace; `sbx run --stage -- CMD` stages a run",
        };
        match self.stages.into_iter().min_by_key(|(.., journal)| journal.doing.is_none()) {
            Some((stored, ..)) => Ok(stored),
            None => bail!(Fault::NotFound(none.into())),
        }
    }
}
