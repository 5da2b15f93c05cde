//! Where each change stands against the workspace as it is now.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};

use super::change::{Change, Node, OWNER_ALL, is_folder, quoted};
use super::swap::Step;
use super::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Pending,
    /// The workspace is already as the change leaves it.
    Done,
    /// The workspace has been edited here.
    Edited,
}

/// `is_resumed` allows for each state that an interruption can leave.
pub fn judge<'a>(
    workspace: &Tree,
    steps: &[Step<'a>],
    is_resumed: bool,
) -> Result<Vec<(Step<'a>, Standing)>> {
    let listed = steps.iter().map(|step| (step.change.path.as_os_str(), step.change)).collect();
    let judge = Judge { workspace, listed, is_resumed };
    let judge = |step: &Step<'a>| match judge.standing(step.change) {
        // In a folder that is opened later. The check at the moment of replacing still holds.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok((*step, Standing::Pending)),
        result => Ok((
            *step,
            result.with_context(|| format!("cannot read {}", quoted(&step.change.path)))?,
        )),
    };
    steps.iter().map(judge).collect()
}

pub fn those<'a>(judged: &[(Step<'a>, Standing)], wanted: Standing) -> Vec<Step<'a>> {
    judged.iter().filter(|(_, standing)| *standing == wanted).map(|(step, _)| *step).collect()
}

struct Judge<'a> {
    workspace: &'a Tree,
    listed: HashMap<&'a std::ffi::OsStr, &'a Change>,
    is_resumed: bool,
}

impl Judge<'_> {
    fn standing(&self, change: &Change) -> io::Result<Standing> {
        let Change { path, before, after, .. } = change;
        let found = self.workspace.stat(path)?;
        let now = found.map(|stat| stat.node);
        let matches = |version: super::content::Version| {
            version.matches(self.workspace, path, found.as_ref())
        };
        if !is_folder(now) && found.is_some() && matches(change.old_version())? {
            return Ok(Standing::Pending);
        }
        if matches(change.new_version())? {
            return Ok(Standing::Done);
        }
        let is_untouched = match now {
            // Two stages may well make the same folder.
            _ if is_folder(now) && is_folder(*after) && !is_folder(*before) => {
                return Ok(if self.is_resumed { Standing::Pending } else { Standing::Done });
            }
            _ if change.fingerprint.is_none() => false,
            None => {
                let is_half_done = is_folder(*before) != is_folder(*after)
                    || self.is_resumed && change.takes_file();
                (before.is_none() || is_half_done) && self.has_parent(path)?
            }
            Some(now) if is_folder(Some(now)) && is_folder(*after) => {
                let opened = |node: Node| node.mode | OWNER_ALL;
                Some(now) == *before
                    || [*before, *after].map(|one| one.map(opened)).contains(&Some(now.mode))
            }
            _ if is_folder(now) && is_folder(*before) => {
                let is_listed = |name| self.listed.contains_key(path.join(name).as_os_str());
                self.workspace.names(path)?.iter().all(is_listed)
            }
            _ => false,
        };
        Ok(if is_untouched { Standing::Pending } else { Standing::Edited })
    }

    fn has_parent(&self, path: &Path) -> io::Result<bool> {
        let parent = path.parent().unwrap_or(path);
        Ok(self.listed.get(parent.as_os_str()).is_some_and(|parent| is_folder(parent.after))
            || is_folder(self.workspace.node(parent)?))
    }
}
