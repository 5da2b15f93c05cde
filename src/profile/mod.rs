//! Profiles: read, inherited, discovered and linted, into a `Policy`.

mod builtin;
mod chain;
mod choice;
mod document;
mod files;
mod keys;
mod layer;
mod overrides;
mod setting;
mod shannot;
mod trust;
mod values;
mod widening;

use anyhow::{Context, Result, bail};

use crate::host::Place;
use crate::policy::{NetworkMode, Origin, Policy};
use chain::{Chain, Purpose};

pub use choice::Choice;
pub use overrides::{Overrides, Variables};
pub use trust::Discovered;

/// The policy of a run at `place`: the named profile, else the workspace's own, else the default,
/// and then the overrides.
pub fn resolve(overrides: &Overrides, place: &Place) -> Result<Policy> {
    let named = |name| Chain::load(name, Purpose::Named, place)?.policy();
    let mut policy = match &overrides.profile {
        Some(name) => match overrides.origin("profile") {
            Origin::Variable(variable) => named(name).context(variable)?,
            _ => named(name)?,
        },
        None => match Discovered::find(place)? {
            Some(discovered) => discovered.into_policy()?,
            None => named("default".as_ref())?,
        },
    };
    overrides.apply(&mut policy, place)?;
    if let Some((rule, _)) = unenforceable_host_rule(&policy) {
        bail!("{rule}");
    }
    Ok(policy)
}

/// On the host's network no proxy stands in the way, so a list of hosts would be a false promise.
fn unenforceable_host_rule(policy: &Policy) -> Option<(String, &Origin)> {
    let network = &policy.network;
    let rule = network.deny.first().or(network.allow.first());
    let rule = rule.filter(|_| network.mode.value == NetworkMode::Host)?;
    let message = format!(
        "the rule for {} ({}) cannot hold on the host's network ({}); drop one of the two",
        rule.value, rule.origin, network.mode.origin
    );
    Some((message, &rule.origin))
}
