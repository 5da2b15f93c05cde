//! What a plan asks of a backend.

use std::path::Path;

use super::view::{Kind, Mount};
use super::{Plan, Reason};
use crate::policy::{Access, Agent, NetworkMode, Origin, SshAgent};
use crate::verdict::matrix::Capability;

impl Plan {
    /// The rules that take a gateway.
    pub fn network_holes(&self) -> Vec<String> {
        let mut rules = Vec::new();
        if self.openings.is_none() {
            return rules;
        }
        let network = &self.policy.network;
        let hosts = network.allowed().map(|(_, origin)| origin);
        let ports = network.connect.iter().chain(&network.publish).map(|rule| &rule.origin);
        if let Some(origin) = hosts.chain(ports).next() {
            rules.push(format!("a network allowlist or port ({origin})"));
        }
        // In a file it is a wish for wherever it can be met.
        if network.has_proxy() && network.ask.value && matches!(network.ask.origin, Origin::Flag(_))
        {
            rules.push("--ask".into());
        }
        let agent = &self.policy.process.ssh_agent;
        if agent.value != SshAgent::Off {
            rules.push(format!("the ssh agent ({})", agent.origin));
        }
        rules
    }

    /// Each capability that the profile or a flag asks for, with the rule that asks.
    ///
    /// A backend that does not `confine` files has been chosen in place of the default walls, so
    /// only what was asked for beyond those counts against it.
    pub fn needs(&self, confine: bool) -> Vec<(Capability, String)> {
        let (policy, mut needs) = (&self.policy, Vec::new());
        let mut need = |capability, rule: String| needs.push((capability, rule));
        if self.options.overlay.is_some() {
            need(Capability::Stage, "--stage".into());
        }
        let network = &policy.network;
        for rule in self.network_holes() {
            need(Capability::NetworkHoles, rule);
        }
        if network.mode.value == NetworkMode::Off {
            let is_written =
                |origin: &&Origin| !matches!(origin, Origin::Unset | Origin::BuiltIn { .. });
            let origin = Some(&network.mode.origin).filter(is_written);
            if let Some(origin) = origin.or(network.deny.first().map(|rule| &rule.origin)) {
                need(Capability::NetworkOff, format!("a closed network ({origin})"));
            }
        }
        let workspace = &policy.filesystem.workspace;
        if workspace.value != Access::Write {
            need(
                Capability::Files,
                format!("a workspace that is not writable ({})", workspace.origin),
            );
        }
        if let Some(hostname) = &policy.process.hostname {
            need(Capability::Mounts, format!("a host name ({})", hostname.origin));
        }
        for hide in policy.filesystem.hide.iter().take(1) {
            need(Capability::Files, format!("hide {} ({})", hide.value, hide.origin));
        }
        for (at, mount) in self.view.mounts() {
            let cause = &mount.cause;
            if self.place.workspace.as_deref() == Some(at) && matches!(mount.kind, Kind::Read(_)) {
                need(Capability::Files, cause.to_string());
            }
            let is_moved = mount.kind.source(at).is_some_and(|source| source != at);
            // The lasting home is found by `$HOME`, wherever it lies.
            let is_private = mount.kind == Kind::Private && cause.reason != Reason::LastingHome;
            if cause.reason == Reason::LastingHome {
                need(Capability::Files, cause.to_string());
            }
            if cause.is_asked() && (is_moved || is_private) {
                need(Capability::Mounts, cause.to_string());
            }
            let in_writable = matches!(self.view.above(at), Some((_, above)) if matches!(above.kind, Kind::Write(_)));
            let is_exception = match mount.kind {
                Kind::Read(_) if self.sockets.iter().any(|socket| socket == at) => false,
                // Inside another sbx, the user's downloads lie where this run's cache would show.
                Kind::Read(_)
                    if self
                        .view
                        .above(at)
                        .is_some_and(|(_, it)| it.cause.reason == Reason::Cache)
                        && !cause.is_asked() =>
                {
                    false
                }
                Kind::Read(_) | Kind::Hidden { .. } => in_writable,
                Kind::Private => in_writable && at == self.home,
                _ => false,
            };
            // The protection watches these instead, and the kernel closes the sockets.
            let is_kept_otherwise = matches!(
                cause.reason,
                Reason::VersionControl
                    | Reason::ProfileInUse
                    | Reason::OwnProgram
                    | Reason::HostSocket
            );
            if is_exception && !is_kept_otherwise && (confine || cause.is_asked()) {
                need(Capability::Exceptions, format!("{cause} inside a writable folder"));
            }
        }
        needs
    }

    /// A `.env` file in a writable folder that a whole agent must not read, or must not write.
    pub fn closed_env_file(&self) -> Option<&Path> {
        self.policy.process.agent.as_ref()?;
        let is_closed = |(at, mount): &(&Path, &Mount)| {
            let is_env_file = match mount.kind {
                Kind::Hidden { folder: false } => mount.cause.reason == Reason::EnvFile,
                Kind::Read(_) => at.file_name().is_some_and(Agent::is_env_file),
                _ => false,
            };
            is_env_file
                && self.view.above(at).is_some_and(|(_, it)| matches!(it.kind, Kind::Write(_)))
        };
        self.view.mounts().find(is_closed).map(|(at, _)| at)
    }
}
