//! What an administrator lets a run open at most.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    Host, HostPattern, HostRule, NetworkMode, Origin, Policy, SecretSource, Sourced, SshAgent,
};

/// The origin of each field is the line that sets it, or the place where such a line belongs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ceiling {
    /// `None` is every host.
    pub hosts: Option<HostCeiling>,
    /// The host's loopback ports.
    pub connect: Sourced<Permitted<u16>>,
    /// Real paths of sockets, or of folders that hold some.
    pub sockets: Sourced<Permitted<PathBuf>>,
    pub container: Sourced<bool>,
    pub target: Sourced<bool>,
    /// A secret's `command` runs outside every wall.
    pub secret_commands: Sourced<bool>,
    /// The rule that rules out the host's network, if one does.
    pub no_host_network: Option<Origin>,
    pub no_userns: Option<Origin>,
    pub no_ssh_agent: Option<Origin>,
}

/// Only these hosts can be reached, whatever a rule allows.
pub type HostCeiling = Sourced<Vec<HostRule>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Permitted<T> {
    All,
    Only(Vec<T>),
}

/// Something that was asked for, and that the administrator's file does not permit.
#[derive(Clone, Debug, PartialEq)]
pub struct Excess {
    pub asked: Sourced<String>,
    /// What the file says, as a sentence that starts with its name and line.
    pub rule: String,
}

impl<T> Default for Permitted<T> {
    fn default() -> Self {
        Self::Only(Vec::new())
    }
}

impl<T> Permitted<T> {
    fn has(&self, is_it: impl Fn(&T) -> bool) -> bool {
        match self {
            Self::All => true,
            Self::Only(list) => list.iter().any(is_it),
        }
    }
}

impl Excess {
    pub fn new(
        asked: impl fmt::Display,
        by: &Origin,
        rule: impl fmt::Display,
        at: &Origin,
    ) -> Self {
        let asked = Sourced::new(asked.to_string(), by.clone());
        Self { asked, rule: format!("{at} {rule}") }
    }

    fn unpermitted(asked: impl fmt::Display, by: &Origin, key: &str, at: &Origin) -> Self {
        Self::new(asked, by, format!("does not permit it by `{key}` under [ceiling]"), at)
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { asked, rule } = self;
        write!(f, "{} ({}) is refused: {rule}", asked.value, asked.origin)
    }
}

impl std::error::Error for Excess {}

impl Ceiling {
    /// What `policy` opens beyond it. Sockets are judged apart, once their real paths are known.
    pub fn excesses(&self, policy: &Policy) -> Vec<Excess> {
        let (network, process) = (&policy.network, &policy.process);
        let mut found = Vec::new();
        for (rule, origin) in network.allowed() {
            // Nobody wrote these for this run, so they stop no run. The gateway refuses their hosts.
            if !matches!(origin, Origin::BuiltIn { .. } | Origin::UserGrant) {
                found.extend(self.check_host(rule, origin).err());
            }
        }
        for ports in &network.connect {
            found.extend(self.check_port(ports.value.to, &ports.origin).err());
        }
        if process.container.value && !self.container.value {
            let (by, at) = (&process.container.origin, &self.container.origin);
            found.push(Excess::unpermitted("sharing the container", by, "container", at));
        }
        for Sourced { value: secret, origin } in &network.secrets {
            if matches!(secret.source, SecretSource::Command(_)) && !self.secret_commands.value {
                let asked = format!("the command of the secret {}", secret.name);
                let at = &self.secret_commands.origin;
                found.push(Excess::unpermitted(asked, origin, "secret_commands", at));
            }
        }
        let is_shared = network.mode.value == NetworkMode::Host;
        let has_agent = process.ssh_agent.value != SshAgent::Off;
        for (what, is_asked, by, closed_at) in [
            ("the host's network", is_shared, &network.mode.origin, &self.no_host_network),
            ("making namespaces", process.userns.value, &process.userns.origin, &self.no_userns),
            ("the ssh agent", has_agent, &process.ssh_agent.origin, &self.no_ssh_agent),
        ] {
            if is_asked && let Some(at) = closed_at {
                found.push(Excess::new(what, by, "rules it out", at));
            }
        }
        found
    }

    pub fn check_host(&self, rule: &HostRule, by: &Origin) -> Result<(), Excess> {
        match &self.hosts {
            // The gateway holds each host of a group to the ceiling.
            _ if rule.group().is_some() => Ok(()),
            Some(hosts) if !hosts.value.iter().any(|most| includes(most, rule)) => {
                Err(Excess::new(format!("the host {rule}"), by, hosts.describe(), &hosts.origin))
            }
            _ => Ok(()),
        }
    }

    pub fn check_port(&self, port: u16, by: &Origin) -> Result<(), Excess> {
        let localhost = Host::Name("localhost".into());
        let is_a_host = self.hosts.as_ref().is_some_and(|hosts| hosts.has(&localhost, Some(port)));
        if is_a_host || self.connect.value.has(|permitted| *permitted == port) {
            return Ok(());
        }
        let asked = format!("connecting to the host's port {port}");
        Err(Excess::unpermitted(asked, by, "connect", &self.connect.origin))
    }

    pub fn check_socket(&self, path: &Path, by: &Origin) -> Result<(), Excess> {
        if self.sockets.value.has(|permitted| path.starts_with(permitted)) {
            return Ok(());
        }
        let asked = format!("the socket {}", path.display());
        Err(Excess::unpermitted(asked, by, "sockets", &self.sockets.origin))
    }

    /// A descriptor that is kept may be any socket, or a folder from which all else can be reached.
    pub fn check_kept_descriptor(&self) -> Result<(), Excess> {
        if self.sockets.value == Permitted::All {
            return Ok(());
        }
        let (by, at) = (Origin::Flag("--keep-fd".into()), &self.sockets.origin);
        Err(Excess::unpermitted("keeping a socket or a folder open", &by, "sockets = true", at))
    }

    pub fn check_target(&self) -> Result<(), Excess> {
        if self.target.value {
            return Ok(());
        }
        let (by, at) = (Origin::Flag("--target".into()), &self.target.origin);
        Err(Excess::unpermitted("running on another machine", &by, "target", at))
    }
}

impl HostCeiling {
    /// With no `port`, whether it has some port of `host`.
    pub fn has(&self, host: &Host, port: Option<u16>) -> bool {
        let rule = HostRule { hosts: HostPattern::One(host.clone()), port };
        self.value.iter().any(|most| includes(most, &rule))
    }

    /// The end of a sentence that starts with the file's name.
    pub fn describe(&self) -> String {
        const MOST_SHOWN: usize = 8;
        let shown: Vec<_> = self.value.iter().take(MOST_SHOWN).map(HostRule::to_string).collect();
        match self.value.len() {
            0 => "permits no host".into(),
            1..=MOST_SHOWN => format!("permits only {}", shown.join(", ")),
            all => format!("permits only {} and {} more", shown.join(", "), all - MOST_SHOWN),
        }
    }
}

/// Whether `most` has all the hosts of `rule`. A rule with no port keeps the ports that `most` has.
fn includes(most: &HostRule, rule: &HostRule) -> bool {
    let shares_a_port = most.port.is_none() || rule.port.is_none() || most.port == rule.port;
    let has_the_hosts = match (&most.hosts, &rule.hosts) {
        // The host's own servers take a permission of their own.
        (HostPattern::Any, HostPattern::One(host)) => !host.is_loopback(),
        (HostPattern::Any, _) => true,
        (_, HostPattern::One(host)) => most.matches_host(host),
        (HostPattern::Below(parent), HostPattern::Below(name)) => {
            parent == name || most.matches_host(&Host::Name(name.clone()))
        }
        (HostPattern::Range(outer), HostPattern::Range(inner)) => outer.contains(inner),
        _ => false,
    };
    shares_a_port && has_the_hosts
}

#[test]
fn a_rule_is_under_a_ceiling_only_if_all_its_hosts_are() {
    for (most, rule, is_under) in [
        ("*.corp.example", "a.b.corp.example:443", true),
        ("*.corp.example", "*.corp.example", true),
        ("*.corp.example", "*.a.corp.example", true),
        ("*.corp.example", "corp.example", false),
        ("*.corp.example", "*.example", false),
        ("*.corp.example", "badcorp.example", false),
        ("*.corp.example", "*", false),
        ("a.example", "*.a.example", false),
        ("a.example:443", "a.example", true),
        ("a.example:443", "a.example:22", false),
        ("10.0.0.0/8", "10.1.0.0/16", true),
        ("10.0.0.0/8", "0xa.1", true),
        ("10.0.0.0/8", "0.0.0.0/0", false),
        ("*", "10.0.0.0/8", true),
        ("*", "a.localhost", false),
        ("*", "127.1", false),
    ] {
        let found = includes(&most.parse().unwrap(), &rule.parse().unwrap());
        assert_eq!(found, is_under, "{rule} under {most}");
    }
}
