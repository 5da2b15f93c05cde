//! Profiles: read, inherited, discovered and linted, into a `Policy`.

mod builtin;
mod chain;
mod choice;
mod document;
pub mod enclosure;
mod files;
mod init;
mod key;
mod keys;
mod layer;
mod lint;
mod list;
mod overrides;
mod registry;
mod schema;
mod shannot;
mod trust;
mod validate;
mod values;
mod widening;
mod writer;

use anyhow::{Context, Result, anyhow};

use crate::host::Place;
use crate::policy::{NetworkMode, Origin, Policy};
use chain::{Chain, Purpose};

pub use choice::Choice;
pub use files::{as_name, discover};
pub use init::init;
pub use keys::Setting;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use layer::Layer;
pub use list::list;
pub use overrides::{Overrides, Variables, variable_setting};
pub use schema::schema;
pub use trust::{Discovered, revoke};
pub use validate::validate;
pub use writer::{Listing, toml_value};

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
            None => builtin::default_policy(),
        },
    };
    overrides.apply(&mut policy, place)?;
    policy.signature = enclosure::signature(overrides, place);
    unenforceable_host_rule(&policy).map_or(Ok(policy), |message| Err(anyhow!(message)))
}

/// On the host's network no proxy stands in the way, so a list of hosts would be a false promise.
fn unenforceable_host_rule(policy: &Policy) -> Option<String> {
    let network = &policy.network;
    let rule = network.deny.first().or(network.allow.first());
    let rule = rule.filter(|_| network.mode.value == NetworkMode::Host)?;
    Some(format!(
        "the rule for {} ({}) cannot hold on the host's network ({}); drop one of the two",
        rule.value, rule.origin, network.mode.origin
    ))
}
