//! One thing that a profile or a flag says, and how it merges into a policy.

use std::ffi::OsString;
use std::time::Duration;

use crate::policy::{
    Access, Grant, HostRule, Inherit, Level, NetworkMode, Origin, PathSpec, Policy, PortMap, Route,
    Sourced, Tier,
};

/// A list in a file is a setting for each of its items.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    /// A key that is there for readers and editors.
    Remark,
    Name(String),
    Description(String),
    /// `extends` is present, perhaps empty.
    OwnParents,
    Extends(String),
    IgnoreLint(String),
    Level(Level),
    Workspace(Access),
    Read(Grant),
    Write(Grant),
    Hide(PathSpec),
    Tmpfs(PathSpec),
    Device(Grant),
    Socket(Grant),
    Toolchains(bool),
    Cache(bool),
    Mode(NetworkMode),
    AllowHost(HostRule),
    DenyHost(HostRule),
    Connect(PortMap),
    Publish(PortMap),
    Inherit(Inherit),
    Pass(String),
    Set(String, OsString),
    Timeout(Option<Duration>),
    Memory(Option<u64>),
    Cpu(Option<Duration>),
    Processes(Option<u64>),
    FileSize(Option<u64>),
    OpenFiles(Option<u64>),
    Hostname(String),
    Chdir(PathSpec),
    Seccomp(PathSpec),
    /// `commands.allow` is present, perhaps empty.
    OnlyListedCommands,
    AllowCommand(String),
    DenyCommand(String),
    IgnoreRule(String),
    AllowScan(String),
    Route(Tier, Route),
    AuditRequired(bool),
}

impl Setting {
    /// Lists add to what is there; scalars replace it.
    pub fn apply(self, policy: &mut Policy, origin: Origin) {
        let Policy { filesystem, network, env, limits, process, commands, scan, routing, .. } =
            policy;
        macro_rules! sourced {
            ($value:expr) => {
                Sourced::new($value, origin)
            };
        }
        match self {
            Self::Remark | Self::Name(_) | Self::Description(_) => {}
            Self::OwnParents | Self::Extends(_) | Self::IgnoreLint(_) => {}
            Self::Level(level) => policy.level = sourced!(level),
            Self::Workspace(access) => filesystem.workspace = sourced!(access),
            Self::Read(grant) => filesystem.read.push(sourced!(grant)),
            Self::Write(grant) => filesystem.write.push(sourced!(grant)),
            Self::Hide(path) => filesystem.hide.push(sourced!(path)),
            Self::Tmpfs(path) => filesystem.tmpfs.push(sourced!(path)),
            Self::Device(grant) => filesystem.devices.push(sourced!(grant)),
            Self::Socket(grant) => filesystem.sockets.push(sourced!(grant)),
            Self::Toolchains(on) => filesystem.toolchains = sourced!(on),
            Self::Cache(on) => filesystem.cache = sourced!(on),
            Self::Mode(mode) => {
                // The whole network takes the place of an inherited allowlist.
                if mode == NetworkMode::Host {
                    network.allow.clear();
                }
                network.mode = sourced!(mode);
            }
            Self::AllowHost(rule) => network.allow.push(sourced!(rule)),
            Self::DenyHost(rule) => network.deny.push(sourced!(rule)),
            Self::Connect(ports) => add_ports(&mut network.connect, sourced!(ports)),
            Self::Publish(ports) => add_ports(&mut network.publish, sourced!(ports)),
            Self::Inherit(inherit) => env.inherit = sourced!(inherit),
            Self::Pass(name) => {
                env.set.retain(|earlier| earlier.value.0 != *name);
                env.pass.push(sourced!(name));
            }
            Self::Set(name, value) => env.set.push(sourced!((name.into(), value))),
            Self::Timeout(limit) => limits.timeout = Some(sourced!(limit)),
            Self::Memory(limit) => limits.memory = Some(sourced!(limit)),
            Self::Cpu(limit) => limits.cpu = Some(sourced!(limit)),
            Self::Processes(limit) => limits.processes = Some(sourced!(limit)),
            Self::FileSize(limit) => limits.file_size = Some(sourced!(limit)),
            Self::OpenFiles(limit) => limits.open_files = Some(sourced!(limit)),
            Self::Hostname(name) => process.hostname = Some(sourced!(name)),
            Self::Chdir(path) => process.chdir = Some(sourced!(path)),
            Self::Seccomp(path) => process.seccomp = Some(sourced!(path)),
            Self::OnlyListedCommands => _ = commands.allow.get_or_insert_default(),
            Self::AllowCommand(entry) => {
                commands.allow.get_or_insert_default().push(sourced!(entry));
            }
            Self::DenyCommand(entry) => commands.deny.push(sourced!(entry)),
            Self::IgnoreRule(id) => scan.ignore.push(sourced!(id)),
            Self::AllowScan(command) => scan.allow.push(sourced!(command)),
            Self::Route(Tier::Safe, route) => routing.safe = sourced!(route),
            Self::Route(Tier::Moderate, route) => routing.moderate = sourced!(route),
            Self::Route(Tier::High, route) => routing.high = sourced!(route),
            Self::Route(Tier::Critical, route) => routing.critical = sourced!(route),
            Self::AuditRequired(on) => policy.audit_required = sourced!(on),
        }
    }
}

/// A port can be listened on only once, so the later entry for it wins.
fn add_ports(list: &mut Vec<Sourced<PortMap>>, ports: Sourced<PortMap>) {
    list.retain(|earlier| earlier.value.from != ports.value.from);
    list.push(ports);
}
