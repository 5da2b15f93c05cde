//! Groups of hosts in a session: what they stand for, and offering one as the cure for a refusal.

use anyhow::{Result, ensure};

use crate::host::Place;
use crate::net::{self, Traffic};
use crate::notice::Notice;
use crate::plan::Plan;
use crate::policy::{Group, Host, HostPattern, NetworkMode, Policy, Registry, UserGrant};
use crate::registries::{self, Remark, checkout};
use crate::report::denied::{Denied, Remedy};

/// Fills in what the policy's groups stand for. `label` is the session's command.
pub fn look_up(policy: &mut Policy, place: &Place, label: &str) -> Vec<Notice> {
    if policy.network.mode.value == NetworkMode::Host {
        return Vec::new();
    }
    let mut remarks = registries::look_up(policy, place);
    for registry in policy.network.registries().filter(|it| it.login.is_some()) {
        let port = registry.url.port;
        let is_connected = policy.network.connect.iter().any(|it| it.value.from == port);
        let remark = Remark::Bypassed(registry.group, port);
        if is_connected && registry.url.rule().is_localhost() && !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }
    // Most calls of a shim download nothing.
    if place.caller.is_shim {
        remarks.retain(|remark| place.is_first_time(&format!("-shim-{}", remark.digest())));
    }
    if policy.network.ask.value {
        let programs: Vec<_> = label.split([' ', '/', '\'', '"']).collect();
        let others = registries::to_offer(policy, place, &programs);
        // A sandbox that runs cannot take a registry on its own loopback.
        let is_elsewhere = |registry: &Registry| !registry.url.rule().is_localhost();
        policy.network.known_registries.extend(others.into_iter().filter(is_elsewhere));
    }
    for group in Group::FAMILIES.into_iter().filter(|it| policy.network.rule_for(*it).is_some()) {
        for named in checkout::named(group, place) {
            // Later runs get the usual line if the host is refused.
            if !net::decide(&policy.network, &named.url.host, Some(named.url.port)).is_reachable()
                && place.is_first_time(&format!("-registry-{}", named.url.rule()))
            {
                remarks.push(Remark::OfCheckout(group, named));
            }
        }
    }
    remarks.into_iter().map(Notice::Registry).collect()
}

/// The same for a sandbox that runs, whose programs have the variables of `plan`.
pub fn look_up_later(policy: &mut Policy, plan: &Plan) -> Result<()> {
    let offered = std::mem::take(&mut policy.network.known_registries);
    registries::look_up(policy, &plan.place);
    let network = &mut policy.network;
    ensure!(
        plan.credentials.has_tls() || network.registries().all(|it| !it.url.is_tls),
        "its programs started without the certificate by which sbx tells a download from an upload"
    );
    for registry in offered {
        if network.rule_for(registry.group).is_none() {
            network.known_registries.push(registry);
        }
    }
    Ok(())
}

/// Whether `sbx allow` is likely to grant a group while the sandbox runs.
pub fn may_come_later(plan: &Plan) -> bool {
    let Plan { policy, place, .. } = plan;
    let lasts =
        policy.process.agent.is_some() || place.caller.is_shell || place.caller.join.is_some();
    policy.network.has_proxy()
        && place.caller.grantee.is_some()
        && (lasts || policy.network.ask.value)
}

/// The registries of the groups that a command did not have.
pub struct Offers(Vec<Registry>);

impl Offers {
    /// `programs` are those of a command that has failed.
    pub fn after(traffic: &Traffic, plan: &Plan, programs: &[&str]) -> Self {
        let was_refused = traffic.problems.iter().any(|problem| problem.cure.is_some());
        if !was_refused && traffic.closed_ports.is_empty() {
            return Self(Vec::new());
        }
        let mut offers = registries::to_offer(&plan.policy, &plan.place, programs);
        // One host may serve several tools, and another tool's group would bring the wrong login.
        for group in programs.iter().filter_map(|name| Group::of_program(name)) {
            for named in checkout::named(group, &plan.place) {
                offers.retain(|it| it.group == group || !it.is_at(&named.url.host, named.url.port));
            }
        }
        Self(offers)
    }

    pub fn add_to_traffic(&self, traffic: &mut Traffic, place: &Place) {
        let advice = |group: Group| {
            let mut advice = format!("allow downloads with --allow-host {group}");
            if let Some(grantee) = &place.caller.grantee {
                advice +=
                    &format!(" (for good: {})", grantee.command(&UserGrant::Host(group.into())));
            }
            advice
        };
        traffic.offer_groups(|host, port| self.group_at(host, port), advice);
    }

    pub fn add_to_denial(&self, denied: Denied) -> Denied {
        let group = match &denied.remedy {
            Some(Remedy::Host(rule)) if let HostPattern::One(host) = &rule.hosts => {
                self.group_at(host, rule.port)
            }
            Some(Remedy::Port(port)) => self.group_at(&Host::Name("localhost".into()), Some(*port)),
            _ => None,
        };
        let Some(group) = group else { return denied };
        let remedy = Remedy::Host(group.into());
        let cure = format!("allow downloads with {remedy}");
        denied.cured_by(Some(remedy), &cure)
    }

    fn group_at(&self, host: &Host, port: Option<u16>) -> Option<Group> {
        let is_meant = |Registry { url, .. }: &&Registry| {
            (url.host == *host || (url.host.is_loopback() && host.is_loopback()))
                && port.is_none_or(|port| port == url.port)
        };
        self.0.iter().find(is_meant).map(|registry| registry.group)
    }
}
