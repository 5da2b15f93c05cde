//! The profiles of the repositories that enclose the workspace.
//!
//! A `.git` in a subfolder makes that folder a workspace of its own, and a sandboxed command can
//! make one. The profile above then no longer applies, which must not happen in silence.

use std::path::{Path, PathBuf};

use super::builtin::default_policy;
use super::in_force;
use super::keys::wider_keys;
use crate::host::Place;
use crate::policy::glob::PathGlob;
use crate::policy::{PathSpec, Policy};

/// A profile above the workspace that the user may expect to hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Outer {
    /// It restricts these keys, and the policy does not. `None` if it cannot be read.
    Restricts {
        folder: PathBuf,
        workspace: PathBuf,
        keys: Option<Vec<String>>,
    },
    CannotLook {
        above: PathBuf,
        error: String,
    },
}

pub fn lost_restrictions(policy: &Policy, place: &Place) -> Vec<Outer> {
    let Some(workspace) = place.workspace.as_deref() else { return Vec::new() };
    let nowhere = Place { workspace: None, ..place.clone() };
    let mut found = Vec::new();
    let mut inner = workspace;
    loop {
        match nowhere.checkout_of(inner) {
            Ok(Some(folder)) => inner = folder,
            Ok(None) => return found,
            Err(error) => {
                found.push(Outer::CannotLook { above: inner.into(), error: error.to_string() });
                return found;
            }
        }
        let outer = Place { workspace: Some(inner.into()), ..place.clone() };
        let keys = lost_keys(policy, place, &outer).ok();
        if keys.as_ref().is_none_or(|keys| !keys.is_empty()) {
            found.push(Outer::Restricts {
                folder: inner.into(),
                workspace: workspace.into(),
                keys,
            });
        }
    }
}

fn lost_keys(policy: &Policy, place: &Place, outer: &Place) -> anyhow::Result<Vec<String>> {
    let Some(in_force) = in_force::discovered(outer)? else { return Ok(Vec::new()) };
    let mut theirs = in_force.chain.policy()?;
    let below = place.base().strip_prefix(outer.base())?;
    theirs.filesystem.hide.retain_mut(|hidden| rebase(&mut hidden.value, below));
    let restricted = wider_keys(&default_policy(), &theirs, place);
    let mut lost = wider_keys(policy, &theirs, place);
    lost.retain(|key| restricted.contains(key));
    Ok(lost)
}

/// Respells a hidden path for the workspace `below`, and says whether it can matter there.
fn rebase(path: &mut PathSpec, below: &Path) -> bool {
    let PathSpec::Template(text) = path else { return true };
    let relative = Path::new(text.trim_start_matches("./"));
    if let Ok(inside) = relative.strip_prefix(below) {
        *text = inside.display().to_string();
        return true;
    }
    let is_elsewhere = relative.has_root() || text.starts_with(['~', '$']) || text.contains("..");
    let may_match = |(pattern, name): (&std::ffi::OsStr, &std::ffi::OsStr)| {
        PathGlob::new(&pattern.to_string_lossy()).ok().is_none_or(|glob| glob.matches(name))
    };
    let mut steps = relative.iter().take_while(|part| *part != "**").zip(below);
    is_elsewhere || steps.all(may_match)
}
