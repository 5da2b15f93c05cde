//! The rules in force for one sandbox's network, which `sbx allow` can change, and its record.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::host::Grantee;
use crate::net::decide::{Decision, filter};
use crate::net::questions::Questions;
use crate::net::{Traffic, lock};
use crate::policy::{Host, HostCeiling, HostPattern, HostRule, Network, Registry, UserGrant};

pub struct Rules {
    network: Mutex<Arc<Network>>,
    traffic: Mutex<Traffic>,
    pub questions: Questions,
    /// `None` if `sbx allow` cannot reach this sandbox.
    grantee: Option<Grantee>,
}

impl Rules {
    pub fn new(network: Network, grantee: Option<Grantee>) -> io::Result<Self> {
        let network = Mutex::new(network.into());
        Ok(Self { network, traffic: Mutex::default(), questions: Questions::new()?, grantee })
    }

    pub fn network(&self) -> Arc<Network> {
        Arc::clone(&lock(&self.network))
    }

    pub fn replace(&self, network: Network) {
        self.traffic().forget(|rule| allows(&network, rule));
        *lock(&self.network) = network.into();
        self.questions.rules_have_changed();
    }

    /// Changes what the groups stand for.
    pub fn change_registries(&self, change: impl FnOnce(&mut Vec<Registry>)) {
        change(&mut Arc::make_mut(&mut lock(&self.network)).known_registries);
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        lock(&self.traffic)
    }

    /// Under `--ask`, waits for the user's word on a host that no rule names.
    pub async fn ask_about(&self, host: &Host, port: u16) {
        let is_unlisted = || filter(&self.network(), host, Some(port)) == Decision::Unlisted;
        if self.network().ask.value && self.grantee.is_some() && is_unlisted() {
            // A group is the narrower grant, and brings the login and the other hosts along.
            let network = self.network();
            let about = match network.known_registries.iter().find(|it| it.is_at(host, port)) {
                Some(registry) => registry.group.into(),
                None => HostRule { hosts: HostPattern::One(host.clone()), port: Some(port) },
            };
            let mut waiting = Waiting { rules: self, target: Some((host, port)) };
            self.questions.ask(&about, || !is_unlisted()).await;
            waiting.target = None;
        }
    }

    /// Records the refusal, and returns its explanation.
    pub fn refuse(&self, decision: Decision, host: &Host, port: Option<u16>) -> String {
        let target = port.map_or_else(|| host.to_string(), |port| format!("{host}:{port}"));
        let network = self.network();
        let mut explanation = match decision {
            Decision::Unlisted if !network.has_proxy() => {
                format!("refused {target}: the network is off ({})", network.mode.origin)
            }
            _ => format!("refused {target}: {decision}"),
        };
        let mut rule = decision.missing_rule(host, port);
        let is_above = |ceiling: &&HostCeiling| match &rule {
            Some(HostRule { hosts: HostPattern::One(host), port }) => !ceiling.has(host, *port),
            _ => false,
        };
        if let Some(ceiling) = network.ceilings.iter().find(is_above) {
            let (above, cure) = (Decision::AboveCeiling(ceiling), ceiling.origin.cure_for_denial());
            explanation += &format!("; {above}, so {cure}");
            rule = None;
        } else if let Some(flag) = decision.cure(host, port) {
            explanation += &format!("; allow it with {flag}");
        } else if let Decision::Denied(by) = decision {
            explanation += &format!("; {}", by.origin.cure_for_denial());
        }
        if let Some((grantee, rule)) = self.grantee.as_ref().zip(rule.clone()) {
            explanation += &format!(" (for good: {})", grantee.command(&UserGrant::Host(rule)));
        }
        self.traffic().note_refused(host, target, explanation.clone(), rule);
        self.questions.ring();
        explanation
    }
}

/// A connection that is given up before the answer counts as refused, for `sbx allow --last`.
struct Waiting<'a> {
    rules: &'a Rules,
    target: Option<(&'a Host, u16)>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some((host, port)) = self.target {
            self.rules.refuse(Decision::Unlisted, host, Some(port));
        }
    }
}

/// Whether `network` has what a refusal has asked for.
fn allows(network: &Network, rule: &HostRule) -> bool {
    matches!(&rule.hosts, HostPattern::One(host) if filter(network, host, rule.port).is_reachable())
}
