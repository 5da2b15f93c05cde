//! An entry of `[network] allow` or `deny`, and the hosts that it is matched against.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::Group;

const LONGEST_NAME: usize = 253;
const LONGEST_LABEL: usize = 63;

/// A host in its one normal spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Host {
    /// Lower case, with no trailing dot.
    Name(String),
    Address(IpAddr),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostRule {
    pub hosts: HostPattern,
    /// `None` is every port.
    pub port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostPattern {
    /// `*`
    Any,
    /// `*.example.com`: the names below it, at any depth, and not that name itself.
    Below(String),
    One(Host),
    Range(IpNet),
    /// `@npm`. It matches no host by itself: `Network::registries` says what it stands for.
    Group(Group),
}

impl Host {
    /// Reads `HOST`, `HOST:PORT` or `[IPV6]:PORT`.
    pub fn with_port(text: &str) -> Result<(Self, Option<u16>), String> {
        let (host, port) = split_port(text)?;
        Ok((host.parse()?, port))
    }

    /// The address that a connection to `address` really goes to.
    pub fn normal_address(address: IpAddr) -> IpAddr {
        match address.to_canonical() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            address => address,
        }
    }

    /// Whether it means the loopback by its very spelling.
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost" || is_below(name, "localhost"),
            Self::Address(address) => address.is_loopback(),
        }
    }
}

impl HostRule {
    /// Names match only names, and addresses only addresses.
    pub fn matches_host(&self, host: &Host) -> bool {
        match (&self.hosts, host) {
            (HostPattern::Any, _) => true,
            (HostPattern::One(one), _) => one == host,
            (HostPattern::Below(parent), Host::Name(name)) => is_below(name, parent),
            (HostPattern::Range(range), Host::Address(address)) => range.contains(address),
            _ => false,
        }
    }

    pub fn covers(&self, host: &Host, port: u16) -> bool {
        self.matches_host(host) && self.port.is_none_or(|own| own == port)
    }

    pub fn group(&self) -> Option<Group> {
        match self.hosts {
            HostPattern::Group(group) => Some(group),
            _ => None,
        }
    }

    pub fn includes(&self, group: Group) -> bool {
        self.group().is_some_and(|own| own.includes(group))
    }

    pub fn is_localhost(&self) -> bool {
        matches!(&self.hosts, HostPattern::One(Host::Name(name)) if name == "localhost")
    }
}

fn is_below(name: &str, parent: &str) -> bool {
    name.strip_suffix(parent).is_some_and(|front| front.ends_with('.'))
}

fn split_port(text: &str) -> Result<(&str, Option<u16>), String> {
    let (host, port) = match text.rsplit_once(':') {
        // More colons, outside brackets, belong to an IPv6 address.
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port),
        _ => return Ok((text, None)),
    };
    match port.parse() {
        Ok(number @ 1..) if !port.starts_with('+') => Ok((host, Some(number))),
        _ => Err(format!("{port:?} is not a port; write a number from 1 to 65535")),
    }
}

fn without_brackets(text: &str) -> &str {
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inner.filter(|inner| inner.contains(':')).unwrap_or(text)
}

/// Every spelling that `inet_aton` takes: one to four numbers, in decimal, octal or hex.
fn parse_ipv4(text: &str) -> Option<Ipv4Addr> {
    let number = |part: &str| match part.strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => u32::from_str_radix(part, if part.starts_with('0') { 8 } else { 10 }).ok(),
    };
    let numbers = text.split('.').map(number).collect::<Option<Vec<u32>>>()?;
    let (&last, front) = numbers.split_last().filter(|_| numbers.len() <= 4)?;
    let mut bits = Some(last).filter(|&last| last <= u32::MAX >> (8 * front.len()))?;
    for (&byte, shift) in front.iter().zip([24, 16, 8]) {
        bits |= u32::from(u8::try_from(byte).ok()?) << shift;
    }
    Some(bits.into())
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if name.len() > LONGEST_NAME {
            return Err(format!("a host name has at most {LONGEST_NAME} characters"));
        }
        let not_an_address = || format!("{text:?} is not an IP address");
        if text.contains(':') {
            let address: Ipv6Addr = without_brackets(text).parse().map_err(|_| not_an_address())?;
            return Ok(Self::Address(Self::normal_address(address.into())));
        }
        if !name.is_ascii() {
            return Err(format!("{text:?} is not ASCII; write the name in its xn-- form"));
        }
        let is_label = |label: &str| {
            (1..=LONGEST_LABEL).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if !name.split('.').all(is_label) {
            return Err(format!("{text:?} is not a host name, such as example.com"));
        }
        match parse_ipv4(&name) {
            Some(address) => Ok(Self::Address(Self::normal_address(address.into()))),
            None if name.bytes().rev().take_while(|&b| b != b'.').all(|b| b.is_ascii_digit()) => {
                Err(not_an_address())
            }
            None => Ok(Self::Name(name)),
        }
    }
}

fn parse_range(text: &str) -> Result<IpNet, String> {
    let range: IpNet = without_brackets(text).parse().map_err(|_| {
        format!("{text:?} is neither a range, such as 10.0.0.0/8, nor a host, which has no path")
    })?;
    // Hosts are matched in their IPv4 spelling, so a range of mapped addresses must be too.
    let unmapped = match (range.addr().to_canonical(), range.prefix_len().checked_sub(96)) {
        (address @ IpAddr::V4(_), Some(length)) => IpNet::new(address, length).ok(),
        _ => None,
    };
    Ok(unmapped.unwrap_or(range).trunc())
}

impl FromStr for HostRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((_, rest)) = text.split_once("://") {
            let authority = rest.split('/').next().unwrap_or_default();
            let host = authority.rsplit('@').next().unwrap_or_default();
            return Err(format!("a rule names a host, not a URL; write {host:?}"));
        }
        if text.contains([',', ' ']) {
            return Err(format!("{text:?} is not one host; give each host on its own"));
        }
        if text.starts_with('@') {
            return text.parse::<Group>().map(Self::from);
        }
        let (hosts, port) = split_port(text)?;
        let misplaced_star = || format!("in {text:?}, `*` may only lead a name: *.example.com");
        let hosts = match hosts.strip_prefix("*.") {
            _ if hosts == "*" => HostPattern::Any,
            Some(parent) if !parent.contains('*') => match parent.parse()? {
                Host::Name(name) => HostPattern::Below(name),
                Host::Address(_) => return Err(misplaced_star()),
            },
            _ if hosts.contains('*') => return Err(misplaced_star()),
            _ if hosts.contains('/') => HostPattern::Range(parse_range(hosts)?),
            _ => HostPattern::One(hosts.parse()?),
        };
        Ok(Self { hosts, port })
    }
}

/// As in a URL: an IPv6 address has brackets.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.hosts {
            HostPattern::Any => f.write_str("*"),
            HostPattern::Below(parent) => write!(f, "*.{parent}"),
            HostPattern::One(host) => write!(f, "{host}"),
            HostPattern::Range(IpNet::V6(range)) if self.port.is_some() => write!(f, "[{range}]"),
            HostPattern::Range(range) => write!(f, "{range}"),
            HostPattern::Group(group) => write!(f, "{group}"),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Group> for HostRule {
    fn from(group: Group) -> Self {
        Self { hosts: HostPattern::Group(group), port: None }
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_one_normal_form() {
        for (text, normal) in [
            ("Example.COM.", "example.com"),
            ("*.Example.com.:443", "*.example.com:443"),
            ("*:443", "*:443"),
            ("@PyPI", "@pypi"),
            ("2130706433", "127.0.0.1"),
            ("0X7f.1:80", "127.0.0.1:80"),
            ("0177.0.0.01.", "127.0.0.1"),
            ("0", "127.0.0.1"),
            ("10.1.258", "10.1.1.2"),
            ("::ffff:10.0.0.1", "10.0.0.1"),
            ("[0:0::1]:80", "[::1]:80"),
            ("::", "[::1]"),
            ("10.1.2.3/8:22", "10.0.0.0/8:22"),
            ("FD00::/8", "fd00::/8"),
            ("[fd00::/8]:443", "[fd00::/8]:443"),
            ("::ffff:10.0.0.0/104", "10.0.0.0/8"),
            ("0x7f.example", "0x7f.example"),
        ] {
            let rule: HostRule = text.parse().unwrap();
            assert_eq!(rule.to_string(), normal);
            assert_eq!(normal.parse(), Ok(rule));
        }
    }

    #[test]
    fn a_bad_rule_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "not a host name"),
            ("https://me:secret@example.com/x", "write \"example.com\""),
            ("example.com/path", "no path"),
            ("a.com,b.com", "on its own"),
            ("example.com:0", "not a port"),
            ("example.com:65536", "not a port"),
            ("example.com:", "not a port"),
            ("*example.com", "may only lead"),
            ("*.*.com", "may only lead"),
            ("10.*", "may only lead"),
            ("a..b", "not a host name"),
            ("@pip", "not a group"),
            ("@npm:443", "with no port"),
            ("a@b", "not a host name"),
            ("a\0.b", "not a host name"),
            ("bücher.example", "xn--"),
            ("1.2.3.256", "not an IP address"),
            ("1.2.3.4.5", "not an IP address"),
            ("fe80::1%eth0", "not an IP address"),
            ("10.0.0.0/33", "neither a range"),
        ] {
            let error = text.parse::<HostRule>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn a_wildcard_matches_whole_labels_below_its_name() {
        let rule: HostRule = "*.example.com".parse().unwrap();
        let matches = |host: &str| rule.matches_host(&host.parse().unwrap());
        assert!(matches("a.example.com") && matches("A.b.example.com."));
        assert!(!matches("example.com") && !matches("badexample.com"));
        assert!(!matches("a.example.com.example.org"));
    }
}
