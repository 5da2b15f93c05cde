//! The hint for a command that found the network off.

use super::complaints::{NO_NAMES, NO_ROUTE, REFUSED};
use super::{Evidence, MAX_CANDIDATES};
use crate::policy::NetworkMode;
use crate::sandbox::attempt::listening_ports;

/// Clients that leave their usual port unsaid.
const USUAL_PORTS: &[(&str, u16)] = &[
    ("psql", 5432),
    ("pg_isready", 5432),
    ("mysql", 3306),
    ("redis-cli", 6379),
    ("mongosh", 27017),
];

impl Evidence<'_> {
    pub(super) fn network(&self) -> Option<String> {
        let network = &self.plan.policy.network;
        if network.mode.value == NetworkMode::Host {
            return None;
        }
        let rule = &network.mode.origin;
        if !self.has_mounts && !self.has_sockets {
            let is_socket = self.says(REFUSED)
                || (self.says(&["socket", "connect"]) && self.says(&["not permitted", "eperm"]));
            let hint = format!(
                "the network is off ({rule}), and here landlock closes even loopback; allow it with --net"
            );
            return (self.says(NO_ROUTE) || self.says(NO_NAMES) || is_socket).then_some(hint);
        }
        if !self.has_mounts && self.says(&["protocol not supported", "eprotonosupport"]) {
            return Some(
                "under landlock the command has no UDP or raw sockets, so a program with a resolver \
                 of its own needs the proxy in $HTTPS_PROXY; --net allows all"
                    .into(),
            );
        }
        let tried = self.ending.tried_network && (!self.runs_npm_script() || self.says(NO_NAMES));
        if let Some(cause) = self.traffic.no_link.as_ref().filter(|_| tried || self.says(NO_NAMES))
        {
            return Some(format!(
                "the command tried the network without the proxy in $HTTPS_PROXY, the only way out \
                 on this machine ({cause}); --net allows all"
            ));
        }
        if tried || self.says(NO_ROUTE) {
            return Some(crate::report::notices::network_is_off(
                &network.mode.origin,
                network.has_allowlist(),
            ));
        }
        if self.ending.was_refused
            && self.says(REFUSED)
            && let Some(host) = self.traffic.undialled.first()
        {
            return Some(format!(
                "the command looked {host} up but did not reach it: without the proxy, only the \
                 ports that rules name are open, or else 22, 80 and 443; add --allow-host {host}:PORT"
            ));
        }
        let port = self.ending.was_refused.then(|| self.host_port())??;
        if !self.has_mounts {
            return Some(format!(
                "port {port} is open on the host, but closed to the sandbox ({rule}); reach it \
                 with --connect {port}, or with --container if this container is the job's own"
            ));
        }
        Some(format!(
            "port {port} is open on the host, but the sandbox has its own network ({rule}); \
             reach it with --connect {port}"
        ))
    }

    /// npm looks for a newer npm as it starts, and carries on without.
    fn runs_npm_script(&self) -> bool {
        let mut calls = self.calls.iter().filter(|call| call.name() == "npm").peekable();
        let is_script = |action: &String| ["run", "test", "start"].contains(&action.as_str());
        calls.peek().is_some() && calls.all(|call| call.args.first().is_some_and(is_script))
    }

    /// A port that the command or its complaint names, and on which the host listens.
    fn host_port(&self) -> Option<u16> {
        let texts = self.command.iter().filter_map(|argument| argument.to_str()).chain(self.stderr);
        let numbers =
            texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.'));
        let named = numbers.filter_map(|number| number.parse().ok()).take(MAX_CANDIDATES);
        let usual = USUAL_PORTS.iter().filter(|(name, _)| self.programs.iter().any(|p| p == name));
        let (open, connected) = (listening_ports(), &self.plan.policy.network.connect);
        // The proxy has answered for these, and --connect would go round its rules.
        let is_judged = |port: &u16| {
            let is_among =
                |targets: &[String]| targets.iter().any(|it| it.ends_with(&format!(":{port}")));
            let has_rules = !self.plan.policy.network.requests.is_empty();
            is_among(&self.traffic.reached) || (has_rules && is_among(&self.traffic.refused))
        };
        named.chain(usual.map(|(_, port)| *port)).find(|port| {
            open.contains(port)
                && !is_judged(port)
                && connected.iter().all(|ports| ports.value.from != *port)
        })
    }
}
