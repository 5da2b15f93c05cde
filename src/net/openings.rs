//! What the sandbox's init must open. Pure.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::{Result, bail};
use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Serialize};

use super::decide::{Decision, filter, names_loopback, registry_on_loopback};
use crate::policy::{
    Host, HostPattern, Network, NetworkMode, Policy, PortMap, RequestRule, Sourced, SshAgent,
};

const AGENT_SOCKET: &str = "/run/sbx/ssh-agent.sock";
/// Above the ports that the kernel hands out, and none that servers favour.
const FIRST_PROXY_PORT: u16 = 61080;
/// For a rule that names none: ssh, HTTP and HTTPS.
const USUAL_PORTS: [u16; 3] = [22, 80, 443];
/// The addresses that allowed names get inside. 198.18.0.0/15 is set aside for benchmarks.
pub const MADE_UP: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 16);
pub const NAME_SERVICE_PORT: u16 = 53;
pub const RESOLVER: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
pub const SANDBOX_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 1);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Openings {
    /// The proxy's port on the sandbox's loopback.
    pub(super) proxy: Option<u16>,
    /// The ports there that lead to the host's loopback.
    pub(super) connect: Vec<u16>,
    /// The allowlist names the host's loopback, so requests for `localhost` must use the proxy.
    pub(super) proxies_loopback: bool,
    pub(super) publishes: bool,
    /// Where the stand-in for the ssh agent listens.
    pub(super) agent: Option<String>,
}

/// Where a client that knows of no proxy may connect, if there is no monitor to say where it does.
#[cfg(target_os = "linux")]
pub struct Direct {
    pub ports: Vec<u16>,
    pub ranges: Vec<Ipv4Net>,
}

impl Openings {
    /// Whether there is anything to open.
    pub fn are_needed(policy: &Policy) -> bool {
        policy.network.has_holes() || policy.process.ssh_agent.value != SshAgent::Off
    }

    /// `None` when there is nothing to open. An error when the rules cannot all be enforced.
    pub fn of(policy: &Policy) -> Result<Option<Self>> {
        let network = &policy.network;
        let agent = (policy.process.ssh_agent.value != SshAgent::Off).then(|| AGENT_SOCKET.into());
        if network.mode.value == NetworkMode::Host {
            check_host_network(network)?;
        }
        if !network.has_holes() {
            return Ok(agent.map(Self::only_agent));
        }
        check_ports(network)?;
        let mut connect: Vec<u16> = network.connect.iter().map(|ports| ports.value.from).collect();
        let of_registries = network.registries().map(|registry| registry.url.port);
        connect.extend(of_registries.filter(|port| registry_on_loopback(network, *port).is_some()));
        connect.sort_unstable();
        connect.dedup();
        let is_free = |port: &u16| {
            !connect.contains(port) && network.publish.iter().all(|ports| ports.value.to != *port)
        };
        Ok(Some(Self {
            proxy: (FIRST_PROXY_PORT..=u16::MAX).find(is_free).filter(|_| network.has_proxy()),
            proxies_loopback: names_loopback(network),
            publishes: !network.publish.is_empty(),
            connect,
            agent,
        }))
    }

    /// Whether init makes the sockets by which the gateway reaches servers inside.
    pub(super) fn supplies_sockets(&self) -> bool {
        self.publishes || self.proxies_loopback
    }

    /// For a sandbox that has no network namespace, where the monitor stands in for the listeners.
    pub fn only_agent(socket: String) -> Self {
        Self { agent: Some(socket), ..Self::default() }
    }
}

#[cfg(target_os = "linux")]
impl Direct {
    pub fn of(network: &Network) -> Option<Self> {
        let (mut ports, mut ranges) = (Vec::new(), vec![MADE_UP]);
        for rule in network.reachable().filter(|rule| !rule.is_localhost()) {
            let range = match rule.hosts {
                HostPattern::One(Host::Address(IpAddr::V4(address))) => Some(address.into()),
                HostPattern::Range(IpNet::V4(range)) => Some(range),
                HostPattern::One(Host::Address(_)) | HostPattern::Range(_) => continue,
                _ => None,
            };
            // These are the sandbox's own.
            let is_taken = |range: Ipv4Net| {
                range.addr().is_loopback()
                    || [SANDBOX_ADDRESS, Ipv4Addr::LOCALHOST].iter().any(|own| range.contains(own))
            };
            if !range.is_some_and(is_taken) {
                ranges.extend(range);
                ports.extend(rule.port.as_ref().map_or(&USUAL_PORTS[..], std::slice::from_ref));
            }
        }
        ports.sort_unstable();
        ports.dedup();
        (!ports.is_empty()).then(|| Self { ports, ranges: Ipv4Net::aggregate(&ranges) })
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
        let is_ruled = |rule: &&Sourced<RequestRule>| {
            matches!(&rule.value.host.hosts, HostPattern::One(host) if host.is_loopback())
                && rule.value.host.port.is_none_or(|port| port == *to)
        };
        if let Some(Sourced { value, origin: other }) = network.requests.iter().find(is_ruled) {
            bail!(
                "connecting port {to} ({origin}) would go round {value} ({other}); drop one of the two"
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

    fn of(network: &Network) -> Result<Option<Openings>> {
        Openings::of(&Policy { network: network.clone(), ..Policy::default() })
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn direct_connections_have_the_ports_and_addresses_that_rules_name() {
        let direct = |allow| Direct::of(&network(allow, &[]));
        let rules =
            ["a.example", "b.example:5432", "10.0.0.0/8:6379", "10.0.0.1:22", "0.0.0.0/0:1"];
        let Direct { ports, ranges } = direct(&rules).unwrap();
        assert_eq!(ports, [22, 80, 443, 5432, 6379]);
        assert_eq!(ranges, ["10.0.0.0/8".parse().unwrap(), MADE_UP]);
        assert!(direct(&["localhost:80", "127.0.0.1", "::1"]).is_none());
    }

    fn shared(mut network: Network) -> Network {
        network.mode.value = NetworkMode::Host;
        network
    }

    #[test]
    fn nothing_is_opened_when_the_network_is_off_or_shared() {
        assert_eq!(of(&network(&[], &["example.com"])).unwrap(), None);
        assert_eq!(of(&shared(with_ports(Network::default(), &[(1, 1)], &[]))).unwrap(), None);
    }

    #[test]
    fn the_proxy_gives_way_to_the_users_ports() {
        let network = with_ports(network(&["a.example"], &[]), &[(61080, 1)], &[(2, 61081)]);
        assert_eq!(of(&network).unwrap().unwrap().proxy, Some(61082));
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
            let error = of(&network).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
