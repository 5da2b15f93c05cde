//! The open connections: their number is bounded, and the end of a run waits for what they carry.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::Notify;

use crate::net::decide::filter;
use crate::net::lock;
use crate::net::route::Service;
use crate::policy::{Host, Network, PortMap, Sourced};

pub const MOST: usize = 1024;
const FEW: usize = 16;
/// With this many, the usual soft limit of 1024 descriptors comes into sight.
const MANY: usize = 128;
/// How long the end of a run waits for what the command sent.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Slots {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    open: BTreeMap<u64, Entry>,
    admitted: u64,
}

struct Entry {
    client: OwnedFd,
    delivered: bool,
    eviction: Arc<Notify>,
    destination: Option<Destination>,
}

/// Where a connection leads now, and so which rule it rests on.
pub enum Destination {
    Host(Host, u16),
    Port(Service),
}

impl Destination {
    pub fn takes_only_downloads(&self, network: &Network) -> bool {
        let Self::Host(host, port) = self else { return false };
        filter(network, host, Some(*port)).by_group().is_some()
    }

    pub fn is_allowed(&self, network: &Network) -> bool {
        let leads_to =
            |ports: &[Sourced<PortMap>], port| ports.iter().any(|it| it.value.to == port);
        match self {
            Self::Host(host, port) => filter(network, host, Some(*port)).is_reachable(),
            Self::Port(Service::Connect(port)) => leads_to(&network.connect, *port),
            Self::Port(Service::Publish(port)) => leads_to(&network.publish, *port),
            Self::Port(_) => true,
        }
    }
}

/// One client's place among the open connections.
pub struct Slot {
    all: Arc<Slots>,
    id: u64,
    eviction: Arc<Notify>,
}

impl Slots {
    pub fn admit(self: &Arc<Self>, client: impl AsFd) -> Option<Slot> {
        let mut state = lock(&self.state);
        match state.open.len() {
            MOST.. => state.evict_one()?,
            MANY => raise_descriptor_limit(),
            _ => {}
        }
        let client = client.as_fd().try_clone_to_owned().ok()?;
        state.admitted += 1;
        let (id, eviction) = (state.admitted, Arc::<Notify>::default());
        state.open.insert(
            id,
            Entry { client, delivered: false, eviction: Arc::clone(&eviction), destination: None },
        );
        Some(Slot { all: Arc::clone(self), id, eviction })
    }

    /// Resets each connection that `is_allowed` no more, so that none is taken for complete.
    pub fn close_unless(&self, is_allowed: impl Fn(&Destination) -> bool) {
        for entry in lock(&self.state).open.values() {
            if entry.destination.as_ref().is_some_and(|to| !is_allowed(to)) {
                let _ =
                    rustix::net::sockopt::set_socket_linger(&entry.client, Some(Duration::ZERO));
                entry.eviction.notify_one();
            }
        }
    }

    /// Whether memory counts for more than the speed of one connection.
    pub fn are_crowded(&self) -> bool {
        lock(&self.state).open.len() > FEW
    }

    pub async fn wait_for_delivery(&self) {
        let delivery = async {
            while lock(&self.state).open.values().any(|entry| !entry.delivered) {
                self.changed.notified().await;
            }
        };
        let _ = tokio::time::timeout(GRACE, delivery).await;
    }
}

impl State {
    /// A client that has left looks just like one that has only finished sending, and a server
    /// need not close in turn. So such connections stay until their place is needed.
    fn evict_one(&mut self) -> Option<()> {
        let mut clients: Vec<_> =
            self.open.values().map(|entry| PollFd::new(&entry.client, PollFlags::RDHUP)).collect();
        rustix::event::poll(&mut clients, Some(&Timespec::default())).ok()?;
        let oldest = clients.iter().position(|client| !client.revents().is_empty())?;
        let id = *self.open.keys().nth(oldest)?;
        self.open.remove(&id).map(|entry| entry.eviction.notify_one())
    }
}

/// Done late and only under load, since the commands that this process starts inherit it.
fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(4 * MOST as u64);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

impl Slot {
    /// Whether all that the sandbox sent has been passed on, so the end of the run need not wait.
    pub fn set_delivered(&self, delivered: bool) {
        if let Some(entry) = lock(&self.all.state).open.get_mut(&self.id) {
            entry.delivered = delivered;
        }
        self.all.changed.notify_one();
    }

    /// Call it before the rules are asked, so that no change of them can come in between.
    pub fn leads_to(&self, destination: Destination) {
        if let Some(entry) = lock(&self.all.state).open.get_mut(&self.id) {
            entry.destination = Some(destination);
        }
    }

    pub async fn evicted(&self) {
        self.eviction.notified().await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.all.state).open.remove(&self.id);
        self.all.changed.notify_one();
    }
}
