//! The single ports of a running sandbox, which open and close with its grants and its servers.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::{LiveNetwork, News, State};
use crate::net::channel::{self, LOOPBACKS};
use crate::net::diag::Diag;
use crate::net::gateway::Order;
use crate::net::published;
use crate::net::route::Service;
use crate::policy::{Network, Origin, PortMap, Sourced};

/// Between two looks at whether the server behind a published port is still there.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Ports {
    published: Vec<Published>,
    /// Those that the user has heard could not be published.
    failed: Vec<PortMap>,
    /// Speaks of the sandbox's network namespace.
    inside: Option<Diag>,
    pub next_look: Option<Instant>,
}

struct Published {
    ports: PortMap,
    _marker: UnixDatagram,
    /// It stays open whether or not a server listens inside.
    is_held: bool,
    was_idle: bool,
}

impl LiveNetwork {
    /// Call it when a command binds this port, before it can say that it is ready.
    pub fn expect_server(&self, port: u16) {
        self.publish_for(&mut self.state(), port);
    }

    /// A flag is about this one command, so a port that is in use stops it before it starts.
    pub(super) fn publish_those_of_flags(&self, state: &mut State) -> Result<()> {
        let network = self.rules.network();
        let mut of_flags = network.publish.iter().filter(|it| matches!(it.origin, Origin::Flag(_)));
        of_flags.try_for_each(|ports| self.hold(state, ports.value))
    }

    pub(super) fn publish_all(&self, state: &mut State) -> Result<()> {
        self.rules.network().publish.iter().try_for_each(|ports| self.hold(state, ports.value))
    }

    /// Puts `network` in force, with the listeners that it needs and no others.
    pub(super) fn change_ports(
        &self,
        state: &mut State,
        before: &Network,
        network: Network,
    ) -> Result<()> {
        let mut listeners = Vec::new();
        for ports in only_in(&network.connect, &before.connect) {
            anyhow::ensure!(self.proxy != Some(ports.from), "its proxy has port {}", ports.from);
            self.gateway(state)?;
            if let Some(namespace) = self.namespace.get() {
                let opened = namespace.within(|| channel::listen_on_localhost(ports.from));
                let opened =
                    opened.with_context(|| format!("cannot take its port {}", ports.from))?;
                listeners.extend(opened.into_iter().map(|it| (it, Service::Connect(ports.to))));
            }
        }
        let closed = only_in(&before.connect, &network.connect);
        let unpublished = only_in(&before.publish, &network.publish);
        let published = only_in(&network.publish, &before.publish);
        let connected: Vec<_> = network.connect.iter().map(|ports| ports.value.from).collect();
        self.rules.traffic().closed_ports.retain(|port| !connected.contains(port));
        self.rules.replace(network);
        if let Some(gateway) = &state.gateway {
            for (listener, service) in listeners {
                gateway.order(Order::Listen(listener.into(), Some(service)));
            }
            for PortMap { from, to } in closed {
                gateway.close(Service::Connect(to), from);
            }
        }
        for ports in unpublished {
            unpublish(state, ports);
        }
        for ports in published {
            if self.has_server_inside(state, ports.to).context("cannot look at its ports")? {
                self.publish_for(state, ports.to);
            }
        }
        Ok(())
    }

    /// Gives back the host's ports whose servers have gone. One that is only restarting keeps its port.
    pub(super) fn close_idle_ports(&self, state: &mut State) {
        for index in (0..state.ports.published.len()).rev() {
            let Published { ports, is_held, was_idle, .. } = state.ports.published[index];
            let is_idle = !is_held && !self.has_server_inside(state, ports.to).unwrap_or(true);
            state.ports.published[index].was_idle = is_idle;
            if is_idle && was_idle {
                unpublish(state, ports);
            }
        }
        let is_any_open = state.ports.published.iter().any(|it| !it.is_held);
        state.ports.next_look = is_any_open.then(|| Instant::now() + PAUSE);
    }

    pub(super) fn has_server_inside(&self, state: &mut State, port: u16) -> io::Result<bool> {
        if let Some(servers) = &self.servers {
            let [v4, v6] = LOOPBACKS.map(|ip| servers.is_at((ip, port).into()));
            return Ok(v4? || v6?);
        }
        let inside = match &mut state.ports.inside {
            Some(inside) => inside,
            none => {
                let namespace = self.namespace.get().ok_or(io::ErrorKind::NotConnected)?;
                none.insert(namespace.within(Diag::open)?)
            }
        };
        inside.has_server_on(port)
    }

    fn publish_for(&self, state: &mut State, port: u16) {
        let network = self.rules.network();
        for ports in network.publish.iter().map(|it| it.value).filter(|it| it.to == port) {
            match self.publish(state, ports, false) {
                Ok(()) => drop(state.ports.next_look.get_or_insert(Instant::now() + PAUSE)),
                Err(_) if state.ports.failed.contains(&ports) => {}
                Err(error) => {
                    state.ports.failed.push(ports);
                    state.news.push(News::CannotPublish(ports, format!("{error:#}")));
                }
            }
            self.rules.questions.ring();
        }
    }

    fn hold(&self, state: &mut State, ports: PortMap) -> Result<()> {
        let PortMap { from, to } = ports;
        self.publish(state, ports, true).map_err(|error| {
            anyhow!(
                "cannot publish port {from}: {error:#}; choose another with --publish PORT:{to}"
            )
        })
    }

    fn publish(&self, state: &mut State, ports: PortMap, is_held: bool) -> Result<()> {
        if let Some(known) = state.ports.published.iter_mut().find(|it| it.ports == ports) {
            known.was_idle = false;
            return Ok(());
        }
        // On a shared loopback, the server itself takes a port that keeps its number.
        let is_servers_own = self.servers.is_some() && ports.from == ports.to;
        if is_servers_own && !is_held {
            return Ok(());
        }
        let (_marker, listeners) = published::publish(ports.from)?;
        let gateway = self.gateway(state)?;
        for listener in listeners.into_iter().filter(|_| !is_servers_own) {
            gateway.order(Order::Listen(listener.into(), Some(Service::Publish(ports.to))));
        }
        state.ports.published.push(Published { ports, _marker, is_held, was_idle: false });
        Ok(())
    }
}

fn unpublish(state: &mut State, ports: PortMap) {
    if let Some(gateway) = &state.gateway {
        gateway.close(Service::Publish(ports.to), ports.from);
    }
    state.ports.published.retain(|it| it.ports != ports);
}

fn only_in(one: &[Sourced<PortMap>], other: &[Sourced<PortMap>]) -> Vec<PortMap> {
    let is_missing = |ports: &PortMap| other.iter().all(|it| it.value != *ports);
    one.iter().map(|it| it.value).filter(is_missing).collect()
}
