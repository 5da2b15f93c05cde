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
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;

use super::shared::Shared;
use super::slots::{self, Slot};
use super::{agent, connect, proxy, published, resolver};
use crate::net::openings::Direct;
use crate::net::route::Service;
use crate::net::{channel, link};
use crate::policy::{Network, PortMap};

/// How long to wait for a descriptor to come free.
const BACK_OFF: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Listeners {
    /// One with no service takes clients that know of no proxy, whatever address they dial.
    all: Vec<(OwnedFd, Option<Service>)>,
    resolver: Option<UdpSocket>,
}

impl Listeners {
    /// Those on the host's side, and the markers of their ports.
    pub fn publish(network: &Network, shares_loopback: bool) -> Result<(Self, Vec<UnixDatagram>)> {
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
            // On a shared loopback, the server itself takes a port that keeps its number.
            if !(shares_loopback && from == to) {
                listeners.add(bound, Some(Service::Publish(to)));
            }
        }
        Ok((listeners, markers))
    }

    fn add(&mut self, listeners: Vec<TcpListener>, service: Option<Service>) {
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
                self.all.push((socket, Some(Service::Agent)));
                continue;
            }
            let listener = TcpListener::from(socket);
            let Ok(address) = listener.local_addr() else { continue };
            let connected =
                shared.dialer.network.connect.iter().find(|m| m.value.from == address.port());
            self.add(
                vec![listener],
                Some(connected.map_or(Service::Proxy, |m| Service::Connect(m.value.to))),
            );
        }
        let (Some(direct), [network, mounts]) = (direct, &namespaces[..]) else { return };
        match link::lay(network.as_fd(), mounts.as_fd(), direct) {
            Ok(link) => {
                self.resolver = Some(link.resolver);
                self.add(link.listeners, None);
            }
            Err(error) => shared.dialer.traffic().no_link = Some(error.to_string()),
        }
        // If init is gone, so is the run.
        let _ = channel::send(channel, 0, None);
    }

    pub async fn serve(
        self,
        shared: &Arc<Shared>,
        mut door: UnboundedReceiver<(OwnedFd, Service)>,
        mut stop: oneshot::Receiver<()>,
    ) {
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
        if let Some(socket) = self.resolver {
            tokio::spawn(resolver::serve_udp(Arc::clone(shared), socket));
        }
        loop {
            tokio::select! {
                Some((client, service)) = door.recv() => admit(shared, client, service),
                _ = &mut stop => break,
            }
        }
        // For a command that connected, wrote and left.
        while let Ok((client, service)) = door.try_recv() {
            admit(shared, client, service);
        }
        for listener in listeners {
            let _ = listener.accept_waiting();
        }
        shared.slots.wait_for_delivery().await;
    }
}

struct Listener {
    socket: AsyncFd<OwnedFd>,
    service: Option<Service>,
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
            let service = match self.service {
                Some(service) => service,
                None => Service::Direct(rustix::net::getsockname(&client)?.try_into()?),
            };
            admit(&self.shared, client, service);
        }
        Ok(())
    }
}

fn admit(shared: &Arc<Shared>, client: OwnedFd, service: Service) {
    let shared = Arc::clone(shared);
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

async fn serve(
    shared: &Arc<Shared>,
    slot: &Arc<Slot>,
    client: OwnedFd,
    service: Service,
) -> io::Result<()> {
    let tcp = |client: OwnedFd| TcpStream::from_std(client.into()).and_then(connect::without_delay);
    match service {
        Service::Proxy => proxy::serve(shared, slot, tcp(client)?).await?,
        Service::Direct(dialled) => {
            proxy::serve_direct(shared, slot, tcp(client)?, dialled).await?
        }
        Service::Resolver => {
            slot.set_delivered(true);
            resolver::serve_tcp(shared, tcp(client)?).await?;
        }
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
            if let Some(is_inside) = &shared.is_inside
                && !is_inside(crate::sys::peer_pid(&client)?)
            {
                return Err(ErrorKind::PermissionDenied.into());
            }
            slot.set_delivered(true);
            agent::serve(shared, real, UnixStream::from_std(client.into())?).await?;
        }
    }
    Ok(())
}
