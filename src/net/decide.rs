//! Whether a host may be reached. Pure: the caller looks names up.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::policy::{Host, HostPattern, HostRule, Network, NetworkMode, Origin, PortMap, Sourced};

/// Displays as the reason, such as `allowed by *.example.com (sbx.toml:4)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision<'a> {
    HostNetwork(&'a Origin),
    Allowed(&'a Sourced<HostRule>),
    Connected(&'a Sourced<PortMap>),
    Denied(&'a Sourced<HostRule>),
    /// The name is allowed, but leads to this address, which is not public and not allowed.
    NotPublic(IpAddr),
    Unlisted,
}

impl<'a> Decision<'a> {
    pub fn is_reachable(self) -> bool {
        matches!(self, Self::HostNetwork(_) | Self::Allowed(_) | Self::Connected(_))
    }

    /// Where the deciding rule was written.
    pub fn origin(self) -> Option<&'a Origin> {
        match self {
            Self::HostNetwork(origin) => Some(origin),
            Self::Allowed(rule) | Self::Denied(rule) => Some(&rule.origin),
            Self::Connected(ports) => Some(&ports.origin),
            Self::NotPublic(_) | Self::Unlisted => None,
        }
    }

    /// The flag that would let `host` be reached, where one would.
    pub fn cure(self, host: &Host, port: Option<u16>) -> Option<String> {
        let host = match self {
            Self::NotPublic(address) => Host::Address(address),
            Self::Unlisted => host.clone(),
            _ => return None,
        };
        let rule = HostRule { hosts: HostPattern::One(host), port }.to_string();
        let quote = if rule.contains('[') { "'" } else { "" };
        Some(format!("--allow-host {quote}{rule}{quote}"))
    }
}

impl fmt::Display for Decision<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::HostNetwork(origin) => write!(f, "the host's network is shared ({origin})"),
            Self::Allowed(rule) => write!(f, "allowed by {} ({})", rule.value, rule.origin),
            Self::Denied(rule) => write!(f, "denied by {} ({})", rule.value, rule.origin),
            Self::Connected(ports) => {
                write!(f, "connected to the host's port {} ({})", ports.value.to, ports.origin)
            }
            Self::NotPublic(address) => write!(f, "it leads to {address}, which is not public"),
            Self::Unlisted => f.write_str("no rule allows it"),
        }
    }
}

/// The decision before any lookup. With no `port`, whether some port of `host` is reachable.
pub fn decide<'a>(network: &'a Network, host: &Host, port: Option<u16>) -> Decision<'a> {
    let connected = (network.connect.iter())
        .find(|ports| host.is_loopback() && port.is_none_or(|port| port == ports.value.from));
    match (filter(network, host, port), connected) {
        (denied @ Decision::Denied(_), _) => denied,
        _ if network.mode.value == NetworkMode::Host => Decision::HostNetwork(&network.mode.origin),
        (_, Some(ports)) => Decision::Connected(ports),
        (decision, None) => decision,
    }
}

/// What `allow` and `deny` say.
pub fn filter<'a>(network: &'a Network, host: &Host, port: Option<u16>) -> Decision<'a> {
    if let Some(rule) = denial(network, host, port) {
        return Decision::Denied(rule);
    }
    let grants = |rule: &&Sourced<HostRule>| {
        let rule = &rule.value;
        let on_port = match rule.port {
            Some(own) => {
                port.is_none_or(|port| port == own) && denial(network, host, Some(own)).is_none()
            }
            None => true,
        };
        on_port
            && rule.matches_host(host)
            && (rule.hosts != HostPattern::Any || may_be_public(host))
    };
    network.allow.iter().find(grants).map_or(Decision::Unlisted, Decision::Allowed)
}

/// Those of an allowed name's `addresses` that may be dialled, or why none may.
pub fn vet<'a>(
    network: &'a Network,
    addresses: &[IpAddr],
    port: u16,
) -> Result<Vec<IpAddr>, Decision<'a>> {
    let (mut usable, mut refusal) = (Vec::new(), None);
    let localhost = Host::Name("localhost".into());
    for address in addresses.iter().copied().map(Host::normal_address) {
        let by_localhost =
            || address.is_loopback() && filter(network, &localhost, Some(port)).is_reachable();
        match filter(network, &Host::Address(address), Some(port)) {
            denied @ Decision::Denied(_) => return Err(denied),
            Decision::Unlisted if !is_public(address) && !by_localhost() => {
                refusal.get_or_insert(Decision::NotPublic(address));
            }
            _ => usable.push(address),
        }
    }
    refusal.filter(|_| usable.is_empty()).map_or(Ok(usable), Err)
}

fn denial<'a>(
    network: &'a Network,
    host: &Host,
    port: Option<u16>,
) -> Option<&'a Sourced<HostRule>> {
    network.deny.iter().find(|Sourced { value: rule, .. }| {
        (rule.port.is_none() || rule.port == port)
            && (rule.matches_host(host) || rule.is_localhost() && host.is_loopback())
    })
}

fn may_be_public(host: &Host) -> bool {
    match host {
        Host::Name(_) => !host.is_loopback(),
        Host::Address(address) => is_public(*address),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        [0 | 224.., ..]             // this network, multicast, reserved
        | [100, 64..=127, ..]       // shared by carriers and overlay networks
        | [192, 0, 0, _]            // protocol assignments
        | [198, 18 | 19, ..] // benchmarking
    );
    !(is_special || address.is_loopback() || address.is_private() || address.is_link_local())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(embedded(high, low))
        }
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn network(allow: &[&str], deny: &[&str]) -> Network {
        let rules = |texts: &[&str]| {
            let rule = |text: &&str| Sourced::new(text.parse().unwrap(), Origin::Flag("-x".into()));
            texts.iter().map(rule).collect()
        };
        Network { allow: rules(allow), deny: rules(deny), ..Network::default() }
    }

    fn reaches(network: &Network, target: &str) -> bool {
        let (host, port) = Host::with_port(target).unwrap();
        decide(network, &host, port).is_reachable()
    }

    fn dialled(network: &Network, addresses: &[&str]) -> Result<String, String> {
        let addresses: Vec<IpAddr> = addresses.iter().map(|text| text.parse().unwrap()).collect();
        vet(network, &addresses, 443).map(|all| format!("{all:?}")).map_err(|why| why.to_string())
    }

    #[test]
    fn deny_wins_and_ports_narrow() {
        let network = network(
            &["*.example.com", "example.org:443", "10.0.0.0/8", "example.net:25"],
            &["ads.example.com", "*:25", "10.0.0.9"],
        );
        for target in ["a.example.com:80", "a.example.com", "example.org", "0xa.1:22"] {
            assert!(reaches(&network, target), "{target}");
        }
        for target in [
            "ADS.example.com.:80",
            "a.example.com:25",
            "example.org:80",
            "example.net",
            "[::ffff:a00:9]:1",
        ] {
            assert!(!reaches(&network, target), "{target}");
        }
    }

    #[test]
    fn a_name_may_not_lead_to_an_address_that_is_not_public() {
        let network = network(&["*"], &[]);
        for address in ["203.0.113.7", "2001:db8::1", "64:ff9b::203.0.113.7", "172.32.0.1"] {
            assert!(dialled(&network, &[address]).is_ok(), "{address}");
        }
        let special = "127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 \
            100.64.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 \
            ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::";
        for address in special.split(' ') {
            assert!(dialled(&network, &[address]).unwrap_err().contains("not public"), "{address}");
            assert!(!reaches(&network, address), "{address}");
        }
        assert_eq!(dialled(&network, &["10.0.0.1", "203.0.113.7"]).unwrap(), "[203.0.113.7]");
    }

    #[test]
    fn allowing_the_address_or_localhost_lets_a_name_lead_there() {
        assert!(dialled(&network(&["10.0.0.0/8"], &[]), &["10.0.0.1"]).is_ok());
        assert!(dialled(&network(&["10.0.0.1:80"], &[]), &["10.0.0.1"]).is_err());
        assert!(dialled(&network(&["localhost"], &[]), &["::1"]).is_ok());
        assert!(dialled(&network(&["localhost:80"], &[]), &["::1"]).is_err());
        assert!(dialled(&network(&["localhost"], &[]), &["10.0.0.1"]).is_err());
    }

    #[test]
    fn a_denied_address_is_refused_under_any_name() {
        let network = network(&["*", "127.0.0.0/8"], &["203.0.113.0/24", "localhost"]);
        for addresses in [["198.51.100.1", "203.0.113.7"], ["198.51.100.1", "0.0.0.0"]] {
            assert!(dialled(&network, &addresses).unwrap_err().starts_with("denied by"));
        }
    }

    #[test]
    fn the_host_network_and_connected_ports_are_reachable() {
        let mut network = network(&[], &[]);
        network.connect.push(Sourced::new(PortMap { from: 5432, to: 6543 }, Origin::Unset));
        assert!(reaches(&network, "localhost:5432") && reaches(&network, "127.0.0.1"));
        assert!(!reaches(&network, "localhost:6543") && !reaches(&network, "example.com:5432"));
        network.mode.value = NetworkMode::Host;
        assert!(reaches(&network, "example.com:5432"));
    }
}
