//! The gateway's listeners, and what serves the connections to each.

use std::io::{self, ErrorKind};
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use rustix::net::SocketFlags;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::oneshot;

use super::shared::Shared;
use super::slots::{self, Slot};
use super::{agent, connect, proxy, published};
use crate::net::openings::Direct;
use crate::net::{channel, decide, link};
use crate::policy::{Network, PortMap};

/// How long to wait for a descriptor to come free.
const BACK_OFF: Duration = Duration::from_millis(20);
const LARGEST_QUERY: usize = 1232;

#[derive(Clone, Copy, PartialEq)]
enum Service {
    Proxy,
    Direct,
    /// To this port of the host's loopback.
    Connect(u16),
    /// To this port of the sandbox's loopback.
    Publish(u16),
    Agent,
}

#[derive(Default)]
pub struct Listeners {
    all: Vec<(OwnedFd, Service)>,
    resolver: Option<UdpSocket>,
}

impl Listeners {
    /// Those on the host's side, and the markers of their ports.
    pub fn publish(network: &Network) -> Result<(Self, Vec<UnixDatagram>)> {
        let (mut listeners, mut markers) = (Self::default(), Vec::new());
        for (index, ports) in network.publish.iter().enumerate() {
            if network.publish[..index].iter().any(|earlier| earlier.value == ports.value) {
                continue;
            }
            let PortMap { from, to } = ports.value;
            let (marker, bound) = published::publish(from).map_err(|error| {
                anyhow!(
                    "cannot publish port {from}: {error}; choose another with --publish PORT:{to}"
                )
            })?;
            markers.push(marker);
            listeners.add(bound, Service::Publish(to));
        }
        Ok((listeners, markers))
    }

    fn add(&mut self, listeners: Vec<TcpListener>, service: Service) {
        self.all.extend(listeners.into_iter().map(|listener| (listener.into(), service)));
    }

    /// Takes those that the sandbox's init sends, and lays the link while init waits.
    pub fn receive(&mut self, shared: &Shared, channel: &OwnedFd, direct: Option<&Direct>) {
        let mut namespaces = Vec::new();
        while let Ok((tag, Some(socket))) = channel::receive(channel) {
            if tag == channel::NAMESPACE {
                namespaces.push(socket);
                continue;
            }
            if tag == channel::AGENT {
                self.all.push((socket, Service::Agent));
                continue;
            }
            let listener = TcpListener::from(socket);
            let Ok(address) = listener.local_addr() else { continue };
            let connected =
                shared.dialer.network.connect.iter().find(|m| m.value.from == address.port());
            self.add(
                vec![listener],
                connected.map_or(Service::Proxy, |m| Service::Connect(m.value.to)),
            );
        }
        let (Some(direct), [network, mounts]) = (direct, &namespaces[..]) else { return };
        match link::lay(network.as_fd(), mounts.as_fd(), direct) {
            Ok(link) => {
                self.resolver = Some(link.resolver);
                self.add(link.listeners, Service::Direct);
            }
            Err(error) => shared.dialer.traffic().no_link = Some(error.to_string()),
        }
        // If init is gone, so is the run.
        let _ = channel::send(channel, 0, None);
    }

    pub async fn serve(self, shared: &Arc<Shared>, stop: oneshot::Receiver<()>) {
        let mut listeners = Vec::new();
        for (socket, service) in self.all {
            // A listener that cannot be watched is closed, which its clients see.
            #[allow(deprecated, reason = "it is unsound only for what does not own its descriptor")]
            if let Ok(()) = rustix::io::ioctl_fionbio(&socket, true)
                && let Ok(socket) = AsyncFd::with_interest(socket, Interest::READABLE)
            {
                let listener = Arc::new(Listener { socket, service, shared: Arc::clone(shared) });
                listeners.push(Arc::clone(&listener));
                tokio::spawn(async move { listener.accept_forever().await });
            }
        }
        self.resolver.map(|socket| tokio::spawn(resolve(Arc::clone(shared), socket)));
        let _ = stop.await;
        // For a command that connected, wrote and left.
        for listener in listeners {
            let _ = listener.accept_waiting();
        }
        shared.slots.wait_for_delivery().await;
    }
}

struct Listener {
    socket: AsyncFd<OwnedFd>,
    service: Service,
    shared: Arc<Shared>,
}

impl Listener {
    async fn accept_forever(&self) {
        while let Ok(mut readiness) = self.socket.readable().await {
            match self.accept_waiting() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => readiness.clear_ready(),
                _ => tokio::time::sleep(BACK_OFF).await,
            }
        }
    }

    fn accept_waiting(&self) -> io::Result<()> {
        for _ in 0..slots::MOST {
            let client = rustix::net::accept_with(
                &self.socket,
                SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
            )?;
            let (shared, service) = (Arc::clone(&self.shared), self.service);
            match shared.slots.admit(&client).map(Arc::new) {
                // A failure closes this one connection, which the client sees.
                Some(slot) => drop(tokio::spawn(async move {
                    tokio::select! {
                        _ = serve(&shared, &slot, client, service) => {}
                        () = slot.evicted() => {}
                    }
                })),
                None if service == Service::Proxy => proxy::turn_away(client.as_fd()),
                None => {}
            }
        }
        Ok(())
    }
}

async fn serve(
    shared: &Arc<Shared>,
    slot: &Arc<Slot>,
    client: OwnedFd,
    service: Service,
) -> io::Result<()> {
    let tcp = |client: OwnedFd| TcpStream::from_std(client.into()).and_then(connect::without_delay);
    match service {
        Service::Proxy => proxy::serve(shared, slot, tcp(client)?).await?,
        Service::Direct => proxy::serve_direct(shared, slot, tcp(client)?).await?,
        Service::Connect(port) => {
            let server = shared.dialer.host_loopback(port).await?;
            shared.relay.both_ways(slot, &tcp(client)?, &server).await;
        }
        Service::Publish(port) => {
            let server = shared.dialer.sandbox_loopback(port).await?;
            shared.relay.both_ways(slot, &server, &tcp(client)?).await;
        }
        Service::Agent => {
            let real = shared.credentials.agent.as_ref().ok_or(ErrorKind::NotFound)?;
            slot.set_delivered(true);
            agent::serve(shared, real, UnixStream::from_std(client.into())?).await?;
        }
    }
    Ok(())
}

async fn resolve(shared: Arc<Shared>, socket: UdpSocket) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let (socket, mut query) = (tokio::net::UdpSocket::from_std(socket)?, [0; LARGEST_QUERY]);
    loop {
        let (length, client) = socket.recv_from(&mut query).await?;
        let reply = shared.names.answer(&query[..length], |host| {
            let decision = decide::filter(&shared.dialer.network, host, None);
            if decision.is_reachable() {
                shared.dialer.traffic().note_lookup(host);
            } else {
                shared.dialer.refuse(decision, host, None);
            }
            decision.is_reachable()
        });
        if let Some(reply) = reply {
            // A client that misses it asks again.
            let _ = socket.send_to(&reply, client).await;
        }
    }
}
