//! Files, variables and flags, into a `Policy`.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::chain::Chain;
use super::in_force::{self, InForce, Overruled};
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
    /// Every run under the policy must tell the user of these two.
    pub overruled: Option<Overruled>,
    pub outer: Vec<outer::Outer>,
}

/// A profile's policy. The lists of files become the `Caller`'s.
struct Read {
    policy: Policy,
    files: Vec<PathBuf>,
    discovered_files: Vec<PathBuf>,
    overruled: Option<Overruled>,
}

/// The policy of a run at `place`: the named profile, else the workspace's own over the personal
/// file over the default; and then the overrides.
pub fn resolve(overrides: &Overrides, place: &Place) -> Result<Resolved> {
    let Read { mut policy, files, discovered_files, overruled } = match &overrides.profile {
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
    let outer = match overrides.profile {
        None => outer::lost_restrictions(&policy, place),
        Some(_) => Vec::new(),
    };
    let caller = Caller {
        profile_files: files.into_iter().map(Into::into).collect(),
        discovered_files: discovered_files.into_iter().map(Into::into).collect(),
        signature: nested_run::signature(overrides, place),
        join: overrides.join.clone().filter(|_| !overrides.is_remote),
        ..place.caller.clone()
    };
    Ok(Resolved { policy, place: Place { caller, ..place.clone() }, overruled, outer })
}

fn named(name: &OsStr, place: &Place) -> Result<Read> {
    let InForce { chain, overruled } = in_force::named(name, place)?;
    let files = chain.files();
    Ok(Read { policy: chain.policy()?, files, discovered_files: Vec::new(), overruled })
}

fn unnamed(overrides: &Overrides, place: &Place) -> Result<Read> {
    let personal = if overrides.is_remote { None } else { Chain::personal(place)? };
    let mut files = personal.as_ref().map(Chain::files).unwrap_or_default();
    let (chain, overruled) = match in_force::discovered(place)? {
        Some(InForce { chain, overruled }) => (Some(chain), overruled),
        None => (None, None),
    };
    let mut discovered_files = Vec::new();
    let policy = match (chain.filter(|chain| chain.top().path.is_some()), personal) {
        (Some(chain), personal) => {
            files.extend(chain.files().into_iter().filter(|it| !it.starts_with(place.base())));
            discovered_files = chain.files();
            let policy = Discovered::of(chain, personal.as_ref(), place)?.into_policy();
            match &overruled {
                Some(overruled) => policy.with_context(|| overruled.line())?,
                None => policy?,
            }
        }
        (None, Some(personal)) => personal.policy()?,
        (None, None) => builtin::default_policy(),
    };
    Ok(Read { policy, files, discovered_files, overruled })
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
