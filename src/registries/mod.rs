//! What a group such as `@npm` stands for: the registries that the user's own tools use.
//!
//! They come from the user's settings, or else from the tool's own word on its default. Nothing that
//! a sandbox can write has a say. No request is made here: the gateway asks each index where its
//! downloads come from, and `records` keeps the answer.

mod cargo;
pub mod checkout;
mod confined;
mod defaults;
mod entry;
mod go;
mod javascript;
mod maven;
mod netrc;
mod python;
pub mod records;
mod sources;

use crate::host::Place;
use crate::policy::{Group, Host, Policy, Registry, RegistryKind};
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use defaults::{CARGO, GO_CHECKSUMS, NPM, PIP};
pub use sources::PassedOver;
use sources::Sources;

/// What the user should know about a group.
#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    Empty(Group),
    /// No tool of the group says which registry is its public default, so this one might be.
    LoginWithheld(Group, crate::policy::HostRule),
    PassedOver(Group, PassedOver),
    /// The sandbox is connected to this port of the loopback, where a registry wants a login.
    Bypassed(Group, u16),
    /// The group does not take this host, which the checkout names.
    OfCheckout(Group, checkout::Named),
}

impl Remark {
    /// It tells one remark from another, and can be a part of a file's name.
    pub fn digest(&self) -> String {
        records::hash(&format!("{self:?}"))
    }
}

/// Looks up the groups that the policy's rules name.
pub fn look_up(policy: &mut Policy, place: &Place) -> Vec<Remark> {
    let network = &policy.network;
    let mut known = Vec::new();
    let mut remarks = Vec::new();
    for group in Group::FAMILIES {
        if network.allow.iter().chain(&network.deny).any(|rule| rule.value.includes(group)) {
            known.extend(find(group, &Sources::new(policy, place, true), &mut remarks));
        }
    }
    for group in network.allow.iter().filter_map(|rule| rule.value.group()) {
        let remark = Remark::Empty(group);
        if !known.iter().any(|it| group.includes(it.group)) && !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }
    policy.network.known_registries = known;
    remarks
}

/// Those of the groups that the policy does not allow, so that one can be offered. To run a tool
/// takes time, so only the groups of `programs` are asked for a default that is not on record.
pub fn to_offer(policy: &Policy, place: &Place, programs: &[&str]) -> Vec<Registry> {
    let mut known = Vec::new();
    for group in Group::FAMILIES {
        if policy.network.rule_for(group).is_none() {
            let may_ask = programs.iter().any(|name| group.programs().contains(name));
            known.extend(find(group, &Sources::new(policy, place, may_ask), &mut Vec::new()));
        }
    }
    known
}

fn find(group: Group, sources: &Sources, remarks: &mut Vec<Remark>) -> Vec<Registry> {
    let entries = match group {
        Group::Npm => javascript::entries(sources),
        Group::Pypi => python::entries(sources),
        Group::Cargo => cargo::entries(sources),
        Group::Go => go::entries(sources),
        Group::Maven => maven::entries(sources),
        Group::Registries => Vec::new(),
    };
    let mut all: Vec<Registry> = Vec::new();
    for entry in entries {
        // A file that cannot be read may name a mirror, and a stranger may hold the names of its
        // packages in the public registry.
        if entry.is_default && sources.has_met_unreadable_file() {
            continue;
        }
        let Some(mut registry) = entry.into_registry(group) else { continue };
        if registry.login.is_none() && matches!(group, Group::Pypi | Group::Go) {
            registry.login = netrc::login(sources, &registry.url.host);
        }
        if registry.is_default {
            registry.login = None;
        }
        match all.iter_mut().find(|known| known.url == registry.url) {
            Some(known) => {
                known.login = known.login.take().or(registry.login);
                known.name = known.name.take().or(registry.name);
            }
            None => all.push(registry),
        }
    }
    remarks.extend(sources.passed_over.get().map(|it| Remark::PassedOver(group, it.clone())));
    keep_logins_from_defaults(group, sources, &mut all, remarks);

    let settings = records::digest(&all);
    let mut learned = Vec::new();
    for registry in all.iter_mut().filter(|it| it.kind != RegistryKind::Files) {
        learned.extend(records::recall(registry, &sources.place.dirs, &settings));
    }
    all.extend(learned);
    all
}

/// A login at a tool's public registry is there to publish with, even if a setting names the host.
fn keep_logins_from_defaults(
    group: Group,
    sources: &Sources,
    all: &mut [Registry],
    remarks: &mut Vec<Remark>,
) {
    if all.iter().all(|registry| registry.login.is_none()) {
        return;
    }
    let defaults = defaults::of_group(group, sources);
    for registry in all.iter_mut().filter(|registry| registry.login.is_some()) {
        if defaults.is_empty() && may_be_public_default(registry) {
            registry.login = None;
            remarks.push(Remark::LoginWithheld(group, registry.url.rule()));
        } else if defaults.iter().any(|it| registry.is_at(&it.host, it.port)) {
            registry.login = None;
            registry.is_default = true;
        }
    }
}

/// Each tool's default has a public name, HTTPS on the usual port, and at most one folder.
fn may_be_public_default(Registry { url, kind, .. }: &Registry) -> bool {
    let Host::Name(name) = &url.host else { return false };
    let is_local = |(_, end)| ["localhost", "local", "internal", "lan", "arpa"].contains(&end);
    let is_deep = *kind == RegistryKind::Index && url.path.matches('/').count() > 1;
    url.port == 443 && !name.rsplit_once('.').is_none_or(is_local) && !is_deep
}
