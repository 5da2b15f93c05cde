//! The hint for a command that found the network closed, where the gateway has no refusal to show.

use super::complaints::{NO_NAMES, NO_ROUTE, REFUSED};
use super::{Evidence, Hint};
use crate::policy::{NetworkMode, PortMap, UserGrant};
use crate::report::denied::Remedy;

impl Evidence<'_> {
    pub(super) fn network(&self) -> Option<Hint> {
        let network = &self.plan.policy.network;
        if network.mode.value == NetworkMode::Host {
            return None;
        }
        self.closed_port().or_else(|| self.no_way_out().map(Hint::from))
    }

    /// npm looks for a newer npm as it starts, and carries on without.
    pub fn runs_npm_script(&self) -> bool {
        let mut calls = self.calls.iter().filter(|call| call.name() == "npm").peekable();
        let is_script = |action: &String| ["run", "test", "start"].contains(&action.as_str());
        calls.peek().is_some() && calls.all(|call| call.args.first().is_some_and(is_script))
    }

    pub fn closed_port(&self) -> Option<Hint> {
        let ports = &self.traffic.closed_ports;
        let named = ports.iter().find(|port| self.says(&[&port.to_string()]));
        let port = *named.or(ports.last())?;
        let mut line = format!(
            "port {port} is open on the host, but closed to the sandbox ({}); allow it with --connect {port}",
            self.plan.policy.network.mode.origin
        );
        let mut others = Vec::new();
        if let Some(grantee) = &self.plan.place.caller.grantee {
            let grant = UserGrant::Connect(PortMap { from: port, to: port });
            others.push(format!("for good: {}", grantee.command(&grant)));
        }
        if !self.has_mounts && !self.plan.policy.process.container.value {
            others.push("or --container, if this container is the job's own".into());
        }
        if !others.is_empty() {
            line += &format!(" ({})", others.join("; "));
        }
        Some(Hint { line, remedy: Some(Remedy::Port(port)) })
    }

    fn no_way_out(&self) -> Option<String> {
        let network = &self.plan.policy.network;
        let rule = &network.mode.origin;
        if !self.has_mounts && !self.has_sockets {
            let is_socket = self.says(REFUSED)
                || (self.says(&["socket", "connect"]) && self.says(&["not permitted", "eperm"]));
            let place = match crate::host::is_in_sandbox() {
                true => "inside another sbx",
                false => "on this kernel",
            };
            let hint = format!(
                "the network is off ({rule}), and {place} landlock closes even loopback; allow it with --net"
            );
            return (self.says(NO_ROUTE) || self.says(NO_NAMES) || is_socket).then_some(hint);
        }
        if !self.has_mounts && self.says(&["address already in use", "eaddrinuse"]) {
            return Some(
                "under landlock a server shares the machine's ports, so one outside the sandbox \
                 may have that port; choose another"
                    .into(),
            );
        }
        if !self.has_mounts && self.says(&["protocol not supported", "eprotonosupport"]) {
            return Some(
                "under landlock the command has no UDP or raw sockets, so a program with a resolver \
                 of its own needs the proxy in $HTTPS_PROXY; --net allows all"
                    .into(),
            );
        }
        // The gateway's own lines name the host.
        if !self.traffic.refused.is_empty() {
            return None;
        }
        let has_tried = self.ending.tried_network && self.traffic.reached.is_empty();
        let had_no_resolver = self.traffic.no_link.is_some() && self.says(NO_NAMES);
        if !has_tried && !had_no_resolver && !self.says(NO_ROUTE) {
            return None;
        }
        Some(match (&self.traffic.no_link, network.has_proxy()) {
            (Some(cause), true) => format!(
                "the command tried the network without the proxy in $HTTPS_PROXY, the only way out \
                 on this machine ({cause}); --net allows all"
            ),
            (None, true) => {
                "the command tried the network in a way that sbx does not carry, such as \
                             UDP or IPv6 without the proxy; --net allows all"
                    .into()
            }
            (_, false) => format!(
                "the command tried the network, which is off ({rule}); allow one host with \
                 --allow-host HOST, or all with --net"
            ),
        })
    }
}
