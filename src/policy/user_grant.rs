//! What `sbx allow` grants, and how that changes a policy.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::units::parse_ports;
use super::{Excess, Grant, HostRule, NetworkMode, Origin, PathSpec, Policy, PortMap, Sourced};

/// It is stored and sent as the name of its flag and that flag's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Spelt", try_from = "Spelt")]
pub enum UserGrant {
    Host(HostRule),
    /// A relative path starts at the workspace, so that each work tree has its own.
    Read(String),
    Write(String),
    Connect(PortMap),
    Publish(PortMap),
}

#[derive(Serialize, Deserialize)]
struct Spelt {
    kind: String,
    value: String,
}

impl UserGrant {
    /// Its flag of `sbx allow`, without the dashes.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Host(_) => "host",
            Self::Read(_) => "read",
            Self::Write(_) => "write",
            Self::Connect(_) => "connect",
            Self::Publish(_) => "publish",
        }
    }

    pub fn value(&self) -> String {
        match self {
            Self::Host(rule) => rule.to_string(),
            Self::Read(path) | Self::Write(path) => path.clone(),
            Self::Connect(ports) | Self::Publish(ports) => ports.to_string(),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Read(path) | Self::Write(path) => Some(path.as_ref()),
            _ => None,
        }
    }

    pub fn check_ceiling(&self, policy: &Policy) -> Result<(), Excess> {
        policy.check_ceiling(|ceiling| match self {
            Self::Host(rule) => ceiling.check_host(rule, &Origin::UserGrant),
            Self::Connect(ports) => ceiling.check_port(ports.to, &Origin::UserGrant),
            // A socket shows when the plan is made.
            Self::Read(_) | Self::Write(_) | Self::Publish(_) => Ok(()),
        })
    }

    /// Adds it to `policy`. It gives way to the run's own options: the host's network needs no
    /// holes, and a port that is taken keeps its use. So does a port that the ceiling has since closed.
    pub fn apply(&self, policy: &mut Policy) {
        if matches!(self, Self::Connect(_)) && self.check_ceiling(policy).is_err() {
            return;
        }
        let at = |path: &str| {
            let source = PathSpec::Template(path.replace('$', "$$"));
            granted(Grant { source, target: None, optional: true })
        };
        let network = &mut policy.network;
        let clashes = |same: &[Sourced<PortMap>], other: &[Sourced<PortMap>], ports: &PortMap| {
            same.iter().any(|it| it.value.from == ports.from)
                || other.iter().any(|it| it.value.from == ports.to || it.value.to == ports.from)
        };
        match self {
            Self::Read(path) => policy.filesystem.read.push(at(path)),
            Self::Write(path) => policy.filesystem.write.push(at(path)),
            _ if network.mode.value == NetworkMode::Host => {}
            Self::Host(rule) => network.allow.push(granted(rule.clone())),
            Self::Connect(ports) if !clashes(&network.connect, &network.publish, ports) => {
                network.connect.push(granted(*ports));
            }
            Self::Publish(ports) if !clashes(&network.publish, &network.connect, ports) => {
                network.publish.push(granted(*ports));
            }
            Self::Connect(_) | Self::Publish(_) => {}
        }
    }
}

fn granted<T>(value: T) -> Sourced<T> {
    Sourced::new(value, Origin::UserGrant)
}

impl Policy {
    /// Those that are in force under it.
    pub fn user_grants(&self) -> Vec<UserGrant> {
        fn of<T>(list: &[Sourced<T>]) -> impl Iterator<Item = &T> {
            list.iter().filter(|it| it.origin == Origin::UserGrant).map(|it| &it.value)
        }
        let path = |grant: &Grant| grant.source.to_string().replace("$$", "$");
        let (files, network) = (&self.filesystem, &self.network);
        let mut all = Vec::from_iter(of(&network.allow).cloned().map(UserGrant::Host));
        all.extend(of(&files.read).map(path).map(UserGrant::Read));
        all.extend(of(&files.write).map(path).map(UserGrant::Write));
        all.extend(of(&network.connect).copied().map(UserGrant::Connect));
        all.extend(of(&network.publish).copied().map(UserGrant::Publish));
        all
    }

    /// The same policy with these grants, in place of those that it has.
    pub fn with_user_grants<'a>(&self, grants: impl IntoIterator<Item = &'a UserGrant>) -> Self {
        fn drop_granted<T>(list: &mut Vec<Sourced<T>>) {
            list.retain(|it| it.origin != Origin::UserGrant);
        }
        let mut policy = self.clone();
        drop_granted(&mut policy.filesystem.read);
        drop_granted(&mut policy.filesystem.write);
        drop_granted(&mut policy.network.allow);
        drop_granted(&mut policy.network.connect);
        drop_granted(&mut policy.network.publish);
        for grant in grants {
            grant.apply(&mut policy);
        }
        policy
    }
}

/// As flags for a shell.
impl fmt::Display for UserGrant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = self.value();
        write!(f, "--{} {}", self.kind(), shlex::try_quote(&value).unwrap_or_default())
    }
}

impl From<UserGrant> for Spelt {
    fn from(grant: UserGrant) -> Self {
        Self { kind: grant.kind().into(), value: grant.value() }
    }
}

impl TryFrom<Spelt> for UserGrant {
    type Error = String;

    fn try_from(Spelt { kind, value }: Spelt) -> Result<Self, String> {
        match &*kind {
            "host" => value.parse().map(Self::Host),
            "read" => Ok(Self::Read(value)),
            "write" => Ok(Self::Write(value)),
            "connect" => parse_ports(&value).map(Self::Connect),
            "publish" => parse_ports(&value).map(Self::Publish),
            _ => Err(format!("`{kind}` is no kind of grant")),
        }
    }
}
