//! Files, variables and flags, into a `Policy`.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::chain::{Chain, Purpose};
use super::overrides::{Overrides, Variables};
use super::trust::Discovered;
use super::{agent, builtin, nested_run, outer};
use crate::host::{Caller, Place};
use crate::policy::{NetworkMode, Origin, Policy};

/// A request's policy, and what came of reading it.
pub struct Resolved {
    pub policy: Policy,
    /// The place that was asked about, with its `caller` filled in.
    pub place: Place,
    /// What every run under the policy must tell the user.
    pub notices: Vec<String>,
}

/// The policy of a run at `place`: the named profile, else the workspace's own over the personal
/// file over the default; and then the overrides.
pub fn resolve(overrides: &Overrides, place: &Place) -> Result<Resolved> {
    let (mut policy, files) = match &overrides.profile {
        Some(name) => match overrides.origin("profile") {
            Origin::Variable(variable) => named(name, place).context(variable)?,
            _ => named(name, place)?,
        },
        None => unnamed(overrides, place)?,
    };
    overrides.apply(&mut policy, place)?;
    agent::connect(&mut policy, Variables::PROCESS)?;
    if let Some(message) = unenforceable_host_rule(&policy) {
        bail!(message);
    }
    let notices = match overrides.profile {
        None => outer::lost_restrictions(&policy, place),
        Some(_) => Vec::new(),
    };
    let caller = Caller {
        profile_files: files.into_iter().map(Into::into).collect(),
        signature: nested_run::signature(overrides, place),
        join: overrides.join.clone().filter(|_| !overrides.is_remote),
        ..place.caller.clone()
    };
    Ok(Resolved { policy, place: Place { caller, ..place.clone() }, notices })
}

/// Also returns the files that were read.
fn named(name: &OsStr, place: &Place) -> Result<(Policy, Vec<PathBuf>)> {
    let chain = Chain::load(name, Purpose::Named, place)?;
    Ok((chain.policy()?, chain.files()))
}

/// Also returns the files that were read.
fn unnamed(overrides: &Overrides, place: &Place) -> Result<(Policy, Vec<PathBuf>)> {
    let personal = if overrides.is_remote { None } else { Chain::personal(place)? };
    let mut files = personal.as_ref().map(Chain::files).unwrap_or_default();
    let policy = match (Discovered::over(personal.as_ref(), place)?, personal) {
        (Some(discovered), _) => {
            files.extend(discovered.files());
            discovered.into_policy()?
        }
        (None, Some(personal)) => personal.policy()?,
        (None, None) => builtin::default_policy(),
    };
    Ok((policy, files))
}

/// On the host's network no proxy stands in the way, so a list of hosts would be a false promise.
pub fn unenforceable_host_rule(policy: &Policy) -> Option<String> {
    let network = &policy.network;
    let denied = network.deny.iter().map(|rule| (&rule.value, &rule.origin));
    let first = denied.chain(network.allowed()).next();
    let (rule, origin) = first.filter(|_| network.mode.value == NetworkMode::Host)?;
    Some(format!(
        "the rule for {rule} ({origin}) cannot hold on the host's network ({}); drop one of the two",
        network.mode.origin
    ))
}
