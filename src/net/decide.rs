//! Whether a host may be reached. Pure: the caller looks names up.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::downloads;
use crate::policy::{
    Host, HostCeiling, HostPattern, HostRule, Nearness, Network, NetworkMode, Origin, PortMap,
    Registry, RequestPath, RequestRule, Sourced,
};

/// Displays as the reason, such as `allowed by *.example.com (sbx.toml:4)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision<'a> {
    HostNetwork(&'a Origin),
    Allowed(Allowance<'a>),
    Connected(&'a Sourced<PortMap>),
    Denied(&'a Sourced<HostRule>),
    /// The administrator lets no rule allow it.
    AboveCeiling(&'a HostCeiling),
    /// The name is allowed, but leads to this address, which is not public and not allowed.
    NotPublic(IpAddr),
    /// The host has a request rule, which is for another port.
    OtherPort(&'a Sourced<RequestRule>),
    /// It leads to the address of a host that has this rule.
    Alias(&'a Sourced<RequestRule>),
    /// It has a secret, and leads into a sandbox.
    Published,
    Unlisted,
}

/// An entry of `allow`, or the host of a request rule or of a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance<'a> {
    pub value: &'a HostRule,
    pub origin: &'a Origin,
}

/// Why the proxy reads the requests to a host, if it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scrutiny {
    None,
    Secrets,
    /// Request rules, and perhaps secrets too.
    Rules,
    /// Only a group allows it. It may have a login too.
    Downloads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestRefusal<'a> {
    Ambiguous(&'static str),
    /// With the first of the host's rules.
    Unmatched(&'a Sourced<RequestRule>),
}

impl<'a> Decision<'a> {
    pub fn is_reachable(self) -> bool {
        matches!(self, Self::HostNetwork(_) | Self::Allowed(_) | Self::Connected(_))
    }

    /// The rule for a group, if that is what allows the host.
    pub fn by_group(self) -> Option<Allowance<'a>> {
        match self {
            Self::Allowed(rule) if rule.value.group().is_some() => Some(rule),
            _ => None,
        }
    }

    /// Where the deciding rule was written.
    pub fn origin(self) -> Option<&'a Origin> {
        match self {
            Self::HostNetwork(origin) => Some(origin),
            Self::Allowed(rule) => Some(rule.origin),
            Self::Denied(rule) => Some(&rule.origin),
            Self::AboveCeiling(ceiling) => Some(&ceiling.origin),
            Self::OtherPort(rule) | Self::Alias(rule) => Some(&rule.origin),
            Self::Connected(ports) => Some(&ports.origin),
            Self::NotPublic(_) | Self::Published | Self::Unlisted => None,
        }
    }

    /// The flag that would let `host` be reached, where one would.
    pub fn cure(self, host: &Host, port: Option<u16>) -> Option<String> {
        let rule = self.missing_rule(host, port)?.to_string();
        let quote = if rule.contains('[') { "'" } else { "" };
        Some(format!("--allow-host {quote}{rule}{quote}"))
    }

    /// The rule that would let `host` be reached, where one would.
    pub fn missing_rule(self, host: &Host, port: Option<u16>) -> Option<HostRule> {
        let host = match self {
            Self::NotPublic(address) => Host::Address(address),
            Self::Unlisted | Self::OtherPort(_) => host.clone(),
            _ => return None,
        };
        Some(HostRule { hosts: HostPattern::One(host), port })
    }
}

impl fmt::Display for Decision<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::HostNetwork(origin) => write!(f, "the host's network is shared ({origin})"),
            Self::Allowed(rule) => write!(f, "allowed by {} ({})", rule.value, rule.origin),
            Self::Denied(rule) => write!(f, "denied by {} ({})", rule.value, rule.origin),
            Self::AboveCeiling(ceiling) => write!(f, "{} {}", ceiling.origin, ceiling.describe()),
            Self::Connected(ports) => {
                write!(f, "connected to the host's port {} ({})", ports.value.to, ports.origin)
            }
            Self::NotPublic(address) => write!(f, "it leads to {address}, which is not public"),
            Self::OtherPort(rule) => {
                write!(f, "the host takes only requests such as {} ({})", rule.value, rule.origin)
            }
            Self::Alias(rule) => {
                write!(f, "it is another way to the host of {} ({})", rule.value, rule.origin)
            }
            Self::Published => {
                f.write_str("a sandbox has published that port, and would see the secret")
            }
            Self::Unlisted => f.write_str("no rule allows it"),
        }
    }
}

impl RequestRefusal<'_> {
    /// The flag that would let the request through, where one would.
    pub fn cure(self, host: &Host, port: u16, method: &str, path: &str) -> Option<String> {
        let rule = format!("{method} {host}:{port}{path}");
        let is_fit = matches!(self, Self::Unmatched(_)) && rule.len() < 300;
        is_fit.then(|| format!("--allow-request '{}'", rule.replace('\'', "%27")))
    }
}

impl fmt::Display for RequestRefusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ambiguous(cause) => write!(f, "{cause}, which servers read in different ways"),
            Self::Unmatched(rule) => {
                write!(f, "the host takes only requests such as {} ({})", rule.value, rule.origin)
            }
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

/// What `allow`, `deny` and the administrator's ceiling say.
pub fn filter<'a>(network: &'a Network, host: &Host, port: Option<u16>) -> Decision<'a> {
    let decision = by_rules(network, host, port);
    match (decision, network.ceilings.iter().find(|ceiling| !ceiling.has(host, port))) {
        (Decision::Denied(_), _) | (_, None) => decision,
        // Such a port may be the sandbox's own, or be opened by `--connect`.
        (Decision::Unlisted, Some(_)) if host.is_loopback() => decision,
        (_, Some(ceiling)) => Decision::AboveCeiling(ceiling),
    }
}

fn by_rules<'a>(network: &'a Network, host: &Host, port: Option<u16>) -> Decision<'a> {
    if let Some(rule) = denial(network, host, port) {
        return Decision::Denied(rule);
    }
    let grants = |rule: &Allowance| {
        let rule = rule.value;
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
    let is_meant = |registry: &&Registry| {
        registry.is_at(host, port.unwrap_or(registry.url.port))
            && denial(network, host, Some(registry.url.port)).is_none()
    };
    if let Some(registry) = network.registries().find(is_meant)
        && let Some(Sourced { value, origin }) = network.rule_for(registry.group)
    {
        // The group lets a private registry's name lead to a private address, which no pattern
        // does. So only a rule that names that very host opens it for more than downloads.
        let opens_it = |rule: Allowance| {
            grants(&rule)
                && (registry.is_default || matches!(rule.value.hosts, HostPattern::One(_)))
        };
        if !allowances(network).any(opens_it) {
            return Decision::Allowed(Allowance { value, origin });
        }
    }
    let mut granting = allowances(network).filter(grants);
    // A server often answers on several ports, so only a rule as exact opens another.
    if let Some(port) = port
        && rules_for(network, host, port).next().is_none()
        && let Some(ruled) = network.requests.iter().find(|rule| rule.value.host.matches_host(host))
    {
        let is_exact = |rule: &Allowance| {
            rule.value.port.is_some() && matches!(rule.value.hosts, HostPattern::One(_))
        };
        return granting.find(is_exact).map_or(Decision::OtherPort(ruled), Decision::Allowed);
    }
    granting.next().map_or(Decision::Unlisted, Decision::Allowed)
}

pub fn allowances(network: &Network) -> impl Iterator<Item = Allowance<'_>> {
    network.allowed().map(|(value, origin)| Allowance { value, origin })
}

/// Whether the allowlist names the host's loopback, so that `localhost` must use the proxy.
pub fn names_loopback(network: &Network) -> bool {
    let addresses = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()].map(Host::Address);
    network.reachable().any(|rule| match &rule.hosts {
        HostPattern::One(host) => host.is_loopback(),
        HostPattern::Range(_) => addresses.iter().any(|address| rule.matches_host(address)),
        HostPattern::Any | HostPattern::Below(_) | HostPattern::Group(_) => false,
    })
}

/// The registry that takes this port of the sandbox's loopback too. Go, Maven and Yarn dial
/// `localhost` themselves, whatever proxy is set.
pub fn registry_on_loopback(network: &Network, port: u16) -> Option<&Host> {
    let is_free = port >= 1024 && network.publish.iter().all(|ports| ports.value.to != port);
    let is_localhost = |host: &&Host| match host {
        Host::Name(name) => name == "localhost",
        Host::Address(address) => {
            *address == Ipv4Addr::LOCALHOST || *address == Ipv6Addr::LOCALHOST
        }
    };
    let on_port = network.registries().filter(|registry| is_free && registry.url.port == port);
    on_port.map(|registry| &registry.url.host).find(is_localhost)
}

fn rules_for<'a>(
    network: &'a Network,
    host: &Host,
    port: u16,
) -> impl Iterator<Item = &'a Sourced<RequestRule>> {
    network.requests.iter().filter(move |rule| rule.value.host.covers(host, port))
}

pub fn scrutiny(network: &Network, host: &Host, port: u16) -> Scrutiny {
    match rules_for(network, host, port).next() {
        Some(_) => Scrutiny::Rules,
        None if filter(network, host, Some(port)).by_group().is_some() => Scrutiny::Downloads,
        None if network.has_secret_for(host, port) => Scrutiny::Secrets,
        None => Scrutiny::None,
    }
}

/// The rule that lets a request through, or `None` if its host has no request rules.
pub fn request<'a>(
    network: &'a Network,
    host: &Host,
    port: u16,
    method: &str,
    path: &str,
) -> Result<Option<&'a Sourced<RequestRule>>, RequestRefusal<'a>> {
    let Some(first) = rules_for(network, host, port).next() else { return Ok(None) };
    let path: RequestPath = path.parse().map_err(RequestRefusal::Ambiguous)?;
    let matching = rules_for(network, host, port).find(|rule| rule.value.matches(method, &path));
    matching.map(Some).ok_or(RequestRefusal::Unmatched(first))
}

/// Whether a request may go to a host that only a group allows. The error is the cause, in words.
pub fn download(
    network: &Network,
    host: &Host,
    port: u16,
    request: downloads::Request,
) -> Result<(), String> {
    let Some(rule) = filter(network, host, Some(port)).by_group() else { return Ok(()) };
    let mut refusal = downloads::Refusal::NoDownload;
    for registry in network.registries_at(host, port) {
        match downloads::judge(registry, request) {
            Ok(()) => return Ok(()),
            Err(cause) => refusal = cause,
        }
    }
    let only = format!("{} ({}) allows only downloads", rule.value, rule.origin);
    Err(match refusal {
        downloads::Refusal::Ambiguous(cause) => RequestRefusal::Ambiguous(cause).to_string(),
        downloads::Refusal::NoDownload => only,
        downloads::Refusal::Account => format!("{only}, and this is about an account"),
    })
}

/// The hosts with request rules that `host`, which has none, is if their addresses are the same.
/// Two public names at one address are usually two sites, so they are not among them.
pub fn possible_aliases<'a>(
    network: &'a Network,
    host: &Host,
    port: u16,
) -> Vec<(&'a Host, &'a Sourced<RequestRule>)> {
    let is_address = |host: &Host| matches!(host, Host::Address(_)) || host.is_loopback();
    let mut found: Vec<(&Host, _)> = Vec::new();
    for rule in network.requests.iter().filter(|_| rules_for(network, host, port).next().is_none())
    {
        if let HostPattern::One(ruled) = &rule.value.host.hosts
            && rule.value.host.covers(ruled, port)
            && (is_address(host) || is_address(ruled))
            && found.iter().all(|(earlier, _)| *earlier != ruled)
        {
            found.push((ruled, rule));
        }
    }
    found
}

/// Those of an allowed name's `addresses` that may be dialled, or why none may.
pub fn vet<'a>(
    network: &'a Network,
    host: &Host,
    addresses: &[IpAddr],
    port: u16,
) -> Result<Vec<IpAddr>, Decision<'a>> {
    let (mut usable, mut refusal) = (Vec::new(), None);
    let localhost = Host::Name("localhost".into());
    for address in addresses.iter().copied().map(Host::normal_address) {
        let decision = filter(network, &Host::Address(address), Some(port));
        if let Decision::Denied(_) = decision {
            return Err(decision);
        }
        // A group opens an address to its own registries, and to no other name.
        let is_plain =
            |decision: Decision| decision.is_reachable() && decision.by_group().is_none();
        let may_lead_there =
            |registry: &Registry| nearness(address).is_some_and(|it| it <= registry.nearness);
        let is_under = |ceiling: &HostCeiling| {
            ceiling.has(&Host::Address(address), Some(port))
                || (address.is_loopback() && ceiling.has(&localhost, Some(port)))
        };
        if is_public(address)
            || is_plain(decision)
            || (address.is_loopback() && is_plain(filter(network, &localhost, Some(port))))
            || (network.registries_at(host, port).any(may_lead_there)
                && network.ceilings.iter().all(is_under))
        {
            usable.push(address);
        } else if let Decision::AboveCeiling(_) = decision {
            refusal.get_or_insert(decision);
        } else {
            refusal.get_or_insert(Decision::NotPublic(address));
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
        let is_in_group = |registry: &Registry| {
            rule.includes(registry.group) && port.is_some_and(|port| registry.is_at(host, port))
        };
        (rule.port.is_none() || rule.port == port)
            && (rule.matches_host(host) || rule.is_localhost() && host.is_loopback())
            || network.known_registries.iter().any(is_in_group)
    })
}

/// `None` for an address at which no registry is, such as a link-local one.
pub fn nearness(address: IpAddr) -> Option<Nearness> {
    let is_private = match address {
        IpAddr::V4(it) => it.is_private() || matches!(it.octets(), [100, 64..=127, ..]),
        IpAddr::V6(it) => it.is_unique_local(),
    };
    match address {
        _ if is_public(address) => Some(Nearness::Public),
        _ if is_private => Some(Nearness::Private),
        _ if address.is_loopback() => Some(Nearness::Loopback),
        _ => None,
    }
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
        let host = Host::Name("r.example".into());
        vet(network, &host, &addresses, 443)
            .map(|all| format!("{all:?}"))
            .map_err(|why| why.to_string())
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
    fn a_ceiling_holds_whatever_a_rule_allows() {
        let mut network = network(&["*", "10.0.0.0/8", "localhost"], &[]);
        let hosts = ["*.corp.example:443", "10.1.0.0/16"].map(|rule| rule.parse().unwrap());
        network.ceilings.push(Sourced::new(hosts.into(), Origin::Unset));
        assert!(reaches(&network, "a.corp.example:443") && reaches(&network, "10.1.0.1:22"));
        for target in ["a.corp.example:22", "example.org:443", "10.2.0.1:443", "localhost:443"] {
            assert!(!reaches(&network, target), "{target}");
        }
        assert!(dialled(&network, &["203.0.113.7"]).is_ok());
        assert!(dialled(&network, &["10.1.0.1"]).is_ok());
        for address in ["10.2.0.1", "127.0.0.1"] {
            assert!(dialled(&network, &[address]).is_err(), "{address}");
        }
    }

    fn with_registry(allow: &[&str], deny: &[&str], url: &str) -> Network {
        let known_registries = vec![downloads::tests::registry(crate::policy::Group::Npm, url)];
        Network { known_registries, ..network(allow, deny) }
    }

    #[test]
    fn a_group_opens_its_registries_for_downloads_and_only_an_exact_rule_for_more() {
        let read = |allow| {
            let network = with_registry(allow, &[], "https://r.example");
            assert!(reaches(&network, "r.example:443"));
            scrutiny(&network, &Host::Name("r.example".into()), 443)
        };
        assert_eq!(read(&["@registries"]), Scrutiny::Downloads);
        assert_eq!(read(&["*", "@npm"]), Scrutiny::Downloads);
        assert_eq!(read(&["@npm", "r.example"]), Scrutiny::None);
        for (allow, deny, target) in [
            ("@npm", "a.example", "r.example:22"),
            ("@pypi", "a.example", "r.example:443"),
            ("@npm", "*.example", "r.example:443"),
            ("*", "@npm", "r.example:443"),
        ] {
            assert!(!reaches(&with_registry(&[allow], &[deny], "https://r.example"), target));
        }
    }

    #[test]
    fn a_ceiling_holds_for_the_hosts_of_a_group() {
        let under = |most: &str| {
            let ceilings = vec![Sourced::new(vec![most.parse().unwrap()], Origin::Unset)];
            Network { ceilings, ..with_registry(&["@npm"], &[], "https://r.example") }
        };
        assert!(reaches(&under("r.example"), "r.example:443"));
        assert!(!reaches(&under("a.example"), "r.example:443"));
        assert!(!reaches(&under("@npm"), "r.example:443"));
        for address in ["10.0.0.1", "127.0.0.1"] {
            assert!(dialled(&under("r.example"), &[address]).is_err(), "{address}");
        }
    }

    #[test]
    fn only_a_registrys_own_name_may_lead_to_its_private_address() {
        let mut network = with_registry(&["@npm"], &[], "https://r.example");
        assert!(dialled(&network, &["10.0.0.1"]).is_ok());
        assert!(dialled(&network, &["169.254.0.1"]).is_err());
        network.known_registries[0].nearness = Nearness::Public;
        assert!(dialled(&network, &["10.0.0.1"]).is_err());
        for url in ["https://127.0.0.1", "https://localhost"] {
            assert!(dialled(&with_registry(&["@npm", "*"], &[], url), &["127.0.0.1"]).is_err());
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
