//! Files, variables and flags, into a `Policy`.

use anyhow::{Context, Result, anyhow};

use super::chain::{Chain, Purpose};
use super::overrides::{Overrides, Variables};
use super::trust::Discovered;
use super::{agent, builtin, nested_run, outer};
use crate::host::Place;
use crate::policy::{NetworkMode, Origin, Policy};

/// The policy of a run at `place`: the named profile, else the workspace's own over the personal
/// file over the default; and then the overrides.
pub fn resolve(overrides: &Overrides, place: &Place) -> Result<Policy> {
    let named = |name| Chain::load(name, Purpose::Named, place)?.policy();
    let mut policy = match &overrides.profile {
        Some(name) => match overrides.origin("profile") {
            Origin::Variable(variable) => named(name).context(variable)?,
            _ => named(name)?,
        },
        None => unnamed(overrides, place)?,
    };
    overrides.apply(&mut policy, place)?;
    agent::connect(&mut policy, Variables::PROCESS)?;
    if overrides.profile.is_none() {
        policy.notices = outer::lost_restrictions(&policy, place);
    }
    policy.signature = nested_run::signature(overrides, place);
    unenforceable_host_rule(&policy).map_or(Ok(policy), |message| Err(anyhow!(message)))
}

fn unnamed(overrides: &Overrides, place: &Place) -> Result<Policy> {
    let personal = if overrides.is_remote { None } else { Chain::personal(place)? };
    match (Discovered::over(personal.as_ref(), place)?, personal) {
        (Some(discovered), _) => discovered.into_policy(),
        (None, Some(personal)) => personal.policy(),
        (None, None) => Ok(builtin::default_policy()),
    }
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
