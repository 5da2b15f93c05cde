//! What the sandbox's init must open. Pure.

use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::decide::{Decision, filter};
use crate::policy::{Host, HostPattern, HostRule, Network, NetworkMode, PortMap, Sourced};

/// Above the ports that the kernel hands out, and none that servers favour.
const FIRST_PROXY_PORT: u16 = 61080;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Openings {
    /// The proxy's port on the sandbox's loopback.
    pub(super) proxy: Option<u16>,
    /// The ports there that lead to the host's loopback.
    pub(super) connect: Vec<u16>,
    /// The allowlist names the host's loopback, so requests for `localhost` must use the proxy.
    pub(super) proxies_loopback: bool,
    pub(super) publishes: bool,
}

impl Openings {
    /// `None` when there is nothing to open. An error when the rules cannot all be enforced.
    pub fn of(network: &Network) -> Result<Option<Self>> {
        if network.mode.value == NetworkMode::Host {
            return check_host_network(network).map(|()| None);
        }
        if !network.has_holes() {
            return Ok(None);
        }
        check_ports(network)?;
        let mut connect: Vec<u16> = network.connect.iter().map(|ports| ports.value.from).collect();
        connect.sort_unstable();
        connect.dedup();
        let is_free = |port: &u16| {
            !connect.contains(port) && network.publish.iter().all(|ports| ports.value.to != *port)
        };
        Ok(Some(Self {
            proxy: (FIRST_PROXY_PORT..=u16::MAX)
                .find(is_free)
                .filter(|_| !network.allow.is_empty()),
            proxies_loopback: network.allow.iter().any(|rule| names_loopback(&rule.value)),
            publishes: !network.publish.is_empty(),
            connect,
        }))
    }
}

fn names_loopback(rule: &HostRule) -> bool {
    let addresses = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    match &rule.hosts {
        HostPattern::One(host) => host.is_loopback(),
        HostPattern::Range(_) => addresses.map(Host::Address).iter().any(|a| rule.matches_host(a)),
        HostPattern::Any | HostPattern::Below(_) => false,
    }
}

fn check_host_network(network: &Network) -> Result<()> {
    let shared = &network.mode.origin;
    let mut maps = network.connect.iter().chain(&network.publish);
    if let Some(Sourced { value, origin }) = maps.find(|ports| ports.value.from != ports.value.to) {
        let PortMap { from, to } = value;
        bail!(
            "cannot map {from}:{to} ({origin}) on the host's network ({shared}); drop one of the two"
        );
    }
    Ok(())
}

fn check_ports(network: &Network) -> Result<()> {
    for maps in [&network.connect, &network.publish] {
        for Sourced { value: PortMap { from, to }, origin } in maps {
            if let Some(other) = maps.iter().find(|m| m.value.from == *from && m.value.to != *to) {
                bail!(
                    "port {from} leads both to {to} ({origin}) and to {} ({}); drop one of the two",
                    other.value.to,
                    other.origin
                );
            }
        }
    }
    for Sourced { value: PortMap { from, to }, origin } in &network.connect {
        let clash = network.publish.iter().find(|m| m.value.from == *to || m.value.to == *from);
        if let Some(Sourced { value, origin: other }) = clash {
            let port = if value.from == *to { to } else { from };
            bail!(
                "port {port} is both connected ({origin}) and published ({other}); drop one of the two"
            );
        }
        for host in [Host::Name("localhost".into()), Host::Address(Ipv4Addr::LOCALHOST.into())] {
            if let denied @ Decision::Denied(_) = filter(network, &host, Some(*to)) {
                bail!("cannot connect port {to} ({origin}): it is {denied}; drop one of the two");
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::decide::tests::network;
    use crate::policy::Origin;

    fn with_ports(mut network: Network, connect: &[(u16, u16)], publish: &[(u16, u16)]) -> Network {
        let map = |&(from, to): &(u16, u16)| Sourced::new(PortMap { from, to }, Origin::Unset);
        network.connect = connect.iter().map(map).collect();
        network.publish = publish.iter().map(map).collect();
        network
    }

    fn shared(mut network: Network) -> Network {
        network.mode.value = NetworkMode::Host;
        network
    }

    #[test]
    fn nothing_is_opened_when_the_network_is_off_or_shared() {
        assert_eq!(Openings::of(&network(&[], &["example.com"])).unwrap(), None);
        assert_eq!(
            Openings::of(&shared(with_ports(Network::default(), &[(1, 1)], &[]))).unwrap(),
            None
        );
    }

    #[test]
    fn the_proxy_gives_way_to_the_users_ports() {
        let network = with_ports(network(&["a.example"], &[]), &[(61080, 1)], &[(2, 61081)]);
        assert_eq!(Openings::of(&network).unwrap().unwrap().proxy, Some(61082));
    }

    #[test]
    fn rules_that_cannot_all_hold_are_refused() {
        let none = Network::default;
        for (network, cause) in [
            (shared(with_ports(none(), &[(1, 2)], &[])), "cannot map 1:2"),
            (with_ports(none(), &[(1, 2), (1, 3)], &[]), "port 1 leads both"),
            (with_ports(none(), &[(1, 2)], &[(2, 3)]), "port 2 is both"),
            (with_ports(network(&[], &["127.0.0.0/8"]), &[(1, 2)], &[]), "cannot connect port 2"),
        ] {
            let error = Openings::of(&network).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
