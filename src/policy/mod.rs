//! What a run may do: the immutable result of merging profiles, variables and flags.
//!
//! Paths stay unexpanded, so the same policy can be enforced on another machine.

mod agent;
mod ceiling;
mod checkpoint;
pub mod glob;
mod group;
mod host_rule;
mod origin;
mod path;
mod registry;
mod request_rule;
mod routing;
mod secret;
mod ssh_agent;
pub mod units;
mod user_grant;

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use agent::Agent;
pub use ceiling::{Ceiling, Excess, HostCeiling, Permitted};
pub use checkpoint::{CheckpointSetting, Checkpoints};
pub use group::Group;
pub use host_rule::{Host, HostPattern, HostRule};
pub use origin::{Origin, Sourced};
pub use path::{Grant, PathSpec};
pub use registry::{Nearness, Registry, RegistryKind, RegistryLogin, RegistryRecord, Url};
pub use request_rule::{RequestPath, RequestRule};
pub use routing::{Backend, Route, Routing, Tier};
pub use secret::{Secret, SecretSource};
pub use ssh_agent::SshAgent;
pub use user_grant::UserGrant;

/// The timeout when none is set and nobody is at the keyboard to end a run that hangs.
pub const UNATTENDED_TIMEOUT: Duration = Duration::from_secs(3600);

/// How long `--ask` holds a connection.
pub const ASK_PATIENCE: Duration = Duration::from_secs(120);

/// Inside the sandbox: the start-up files of `sbx shell`, and its history.
pub const SHELL_FILES: &str = "/run/sbx/shell";
/// On this descriptor, `sbx shell`'s start-up files tell sbx of each command that is typed.
pub const SHELL_LINK: i32 = 99;
pub const SHELL_HISTORY: &str = "/run/sbx/history";

/// `Policy::default()` is `extends = []`: it grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub name: String,
    pub level: Sourced<Level>,
    pub filesystem: Filesystem,
    pub network: Network,
    pub env: Env,
    pub limits: Limits,
    pub process: Process,
    pub commands: Commands,
    pub scan: ScanSettings,
    pub routing: Routing,
    pub audit_required: Sourced<bool>,
    /// Set where the machine has an administrator's file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ceiling: Option<Sourced<Ceiling>>,
}

impl Policy {
    /// Passes if the machine has no ceiling.
    pub fn check_ceiling(
        &self,
        check: impl FnOnce(&Ceiling) -> Result<(), Excess>,
    ) -> Result<(), Excess> {
        self.ceiling.as_ref().map_or(Ok(()), |ceiling| check(&ceiling.value))
    }

    /// The workspace and the paths that are granted for writing. A plan knows the rest.
    pub fn writable_places(&self, place: &crate::host::Place) -> Vec<std::path::PathBuf> {
        let mut places = Vec::from_iter(place.workspace.clone());
        for grant in &self.filesystem.write {
            if let Ok(path) = grant.value.source.locate(place, &|name| std::env::var_os(name)) {
                places.push(path.canonicalize().unwrap_or(path));
            }
        }
        places
    }

    /// Whether a file that appears later may have to be hidden.
    pub fn hides_by_name(&self) -> bool {
        let is_in_file =
            |secret: &Sourced<Secret>| matches!(secret.value.source, SecretSource::File(_));
        !self.filesystem.hide.is_empty()
            || self.process.agent.is_some()
            || self.network.secrets.iter().any(is_in_file)
    }
}

/// How much stands between a command and the machine: `--level`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Level {
    /// Limits and the audit log only.
    Limits = 1,
    /// Those, and a sandbox.
    Sandbox = 2,
    /// Those, and a scan before the run.
    #[default]
    Scan = 3,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    #[default]
    None,
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filesystem {
    pub workspace: Sourced<Access>,
    pub read: Vec<Sourced<Grant>>,
    pub write: Vec<Sourced<Grant>>,
    /// Templates may hold globs.
    pub hide: Vec<Sourced<PathSpec>>,
    pub tmpfs: Vec<Sourced<PathSpec>>,
    pub devices: Vec<Sourced<Grant>>,
    pub sockets: Vec<Sourced<Grant>>,
    /// Show, read-only, the toolchains that `PATH` leads to, and git's identity.
    pub toolchains: Sourced<bool>,
    /// Keep this workspace's downloads between runs, even while the network is off.
    pub cache: Sourced<bool>,
    /// Also show the user's git settings, downloaded modules and further toolchains.
    pub user_tools: Sourced<bool>,
    /// `TOOL:KEY` patterns of settings to copy although they are free text.
    #[serde(default)]
    pub copy_settings: Vec<Sourced<String>>,
    /// Keep what a run leaves in its private folders.
    pub leftovers: Sourced<bool>,
    /// The name of a private home folder that lasts, for this workspace.
    pub home: Option<Sourced<String>>,
    #[serde(default, skip_serializing_if = "CheckpointSetting::is_unset")]
    pub checkpoint: CheckpointSetting,
}

impl Default for Filesystem {
    fn default() -> Self {
        let (workspace, read, write, hide, tmpfs, devices, sockets) = Default::default();
        let (toolchains, cache, user_tools, home) = Default::default();
        let leftovers = Sourced::new(true, Origin::Unset);
        Self {
            workspace,
            read,
            write,
            hide,
            tmpfs,
            devices,
            sockets,
            toolchains,
            cache,
            user_tools,
            copy_settings: Vec::new(),
            leftovers,
            home,
            checkpoint: CheckpointSetting::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NetworkMode {
    #[default]
    Off,
    Host,
}

impl NetworkMode {
    pub fn shared(is_shared: bool) -> Self {
        if is_shared { Self::Host } else { Self::Off }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub mode: Sourced<NetworkMode>,
    pub allow: Vec<Sourced<HostRule>>,
    pub deny: Vec<Sourced<HostRule>>,
    pub connect: Vec<Sourced<PortMap>>,
    pub publish: Vec<Sourced<PortMap>>,
    pub requests: Vec<Sourced<RequestRule>>,
    pub secrets: Vec<Sourced<Secret>>,
    /// Each is one host and one port.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git_logins: Vec<Sourced<HostRule>>,
    /// Hold a connection to a host that no rule names, and ask the user.
    #[serde(default)]
    pub ask: Sourced<bool>,
    /// What groups stand for on the machine that runs the command. A session looks them up, and
    /// they are never stored or sent. Only those count whose group a rule names.
    #[serde(skip)]
    pub known_registries: Vec<Registry>,
    /// A host must be in each. On a target there may be two: its own, and the caller's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ceilings: Vec<HostCeiling>,
}

impl Network {
    /// `allow`, and the hosts that request rules, secrets and git's logins allow.
    pub fn allowed(&self) -> impl Iterator<Item = (&HostRule, &Origin)> {
        let listed = self.allow.iter().map(|rule| (&rule.value, &rule.origin));
        let ruled = self.requests.iter().map(|rule| (&rule.value.host, &rule.origin));
        let with_secrets = (self.secrets.iter())
            .flat_map(|secret| secret.value.hosts.iter().map(|host| (host, &secret.origin)));
        let with_logins = self.git_logins.iter().map(|rule| (&rule.value, &rule.origin));
        listed.chain(ruled).chain(with_secrets).chain(with_logins)
    }

    /// The first entry of `allow` that includes `group`.
    pub fn rule_for(&self, group: Group) -> Option<&Sourced<HostRule>> {
        self.allow.iter().find(|rule| rule.value.includes(group))
    }

    pub fn has_groups(&self) -> bool {
        self.allow.iter().any(|rule| rule.value.group().is_some())
    }

    /// What the groups in `allow` come to. This is the one place where a group becomes hosts.
    pub fn registries(&self) -> impl Iterator<Item = &Registry> {
        self.known_registries.iter().filter(|registry| self.rule_for(registry.group).is_some())
    }

    pub fn registries_at(&self, host: &Host, port: u16) -> impl Iterator<Item = &Registry> {
        self.registries().filter(move |registry| registry.is_at(host, port))
    }

    /// Every host that something allows, with those of groups, though they take only downloads.
    pub fn reachable(&self) -> impl Iterator<Item = HostRule> {
        let of_groups = self.registries().map(|registry| registry.url.rule());
        self.allowed().map(|(rule, _)| rule.clone()).chain(of_groups)
    }

    pub fn has_allowlist(&self) -> bool {
        self.allowed().next().is_some()
    }

    /// Whether some host is allowed, or may be while a command waits.
    pub fn has_proxy(&self) -> bool {
        self.has_allowlist() || (self.ask.value && self.mode.value == NetworkMode::Off)
    }

    pub fn has_secret_for(&self, host: &Host, port: u16) -> bool {
        self.secrets.iter().any(|secret| secret.value.goes_to(host, port))
            || self.git_logins.iter().any(|rule| rule.value.covers(host, port))
            || self.registries_at(host, port).any(|registry| registry.login.is_some())
    }

    /// Whether the sandbox has a network of its own, with ways through to the host's.
    pub fn has_holes(&self) -> bool {
        let is_closed = !self.has_proxy() && self.connect.is_empty() && self.publish.is_empty();
        self.mode.value == NetworkMode::Off && !is_closed
    }

    /// Whether anything can be downloaded.
    pub fn is_open(&self) -> bool {
        self.mode.value == NetworkMode::Host || self.has_proxy() || !self.connect.is_empty()
    }
}

/// `FROM:TO`. A client dials `from` on its own side and reaches `to` on the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortMap {
    pub from: u16,
    pub to: u16,
}

impl std::fmt::Display for PortMap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { from, to } = self;
        if from == to { write!(f, "{from}") } else { write!(f, "{from}:{to}") }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Inherit {
    #[default]
    None,
    Filtered,
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Env {
    pub inherit: Sourced<Inherit>,
    /// Names or globs. An exact name passes even a secret; a glob does not.
    pub pass: Vec<Sourced<String>>,
    /// Taken literally. A later entry replaces an earlier one of the same name.
    pub set: Vec<Sourced<(OsString, OsString)>>,
}

/// A missing entry was never set; a value of `None` was set to "none".
pub type Limit<T> = Option<Sourced<Option<T>>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub timeout: Limit<Duration>,
    pub memory: Limit<u64>,
    pub cpu: Limit<Duration>,
    pub processes: Limit<u64>,
    pub file_size: Limit<u64>,
    pub open_files: Limit<u64>,
}

impl Limits {
    /// The timeout, or `usual` if none was asked for. An administrator's only ever shortens that.
    pub fn timeout_or(&self, usual: Option<Duration>) -> Option<Duration> {
        match &self.timeout {
            None => usual,
            Some(most) if most.origin.is_admin() => most.value.into_iter().chain(usual).min(),
            Some(asked) => asked.value,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Process {
    pub hostname: Option<Sourced<String>>,
    /// The folder to start in, as seen inside.
    pub chdir: Option<Sourced<PathSpec>>,
    /// A file of compiled BPF, loaded on top of sbx's own filter.
    pub seccomp: Option<Sourced<PathSpec>>,
    /// The command may make user, PID and network namespaces.
    pub userns: Sourced<bool>,
    /// The container around sbx belongs to this job, so a sandbox without namespaces may share it.
    #[serde(default)]
    pub container: Sourced<bool>,
    /// The coding agent that the sandbox is made ready for.
    pub agent: Option<Sourced<Agent>>,
    pub ssh_agent: Sourced<SshAgent>,
}

/// Each entry is a program, or a glob for one, and then leading arguments: `git push`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commands {
    /// When present, nothing else may be named.
    pub allow: Option<Vec<Sourced<String>>>,
    pub deny: Vec<Sourced<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScanSettings {
    pub ignore: Vec<Sourced<String>>,
    pub allow: Vec<Sourced<String>>,
    pub rules: Vec<Sourced<ScanRule>>,
}

/// A team's own dangerous command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScanRule {
    pub id: String,
    /// A program, and then any subcommands.
    pub command: String,
    /// All must be given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    pub tier: Tier,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matches: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<String>,
}
