//! The gateway's listeners, and what serves the connections to each.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::net::SocketFlags;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinHandle;

use super::shared::Shared;
use super::slots::{self, Destination, Slot};
use super::{agent, connect, proxy, resolver};
use crate::net::channel;
use crate::net::decide::registry_on_loopback;
use crate::net::namespace::Resolver;
use crate::net::route::Service;
use crate::policy::Host;

/// How long to wait for a descriptor to come free.
const BACK_OFF: Duration = Duration::from_millis(20);

/// To the gateway's thread.
pub enum Order {
    /// One client, which has been accepted.
    Serve(OwnedFd, Service),
    /// A listener with no service takes clients that know of no proxy, whatever address they dial.
    Listen(OwnedFd, Option<Service>),
    /// Closes the listeners for this service on this port.
    Close(Service, u16, std::sync::mpsc::Sender<()>),
    Resolve(Resolver),
    Stop,
}

/// The listeners that the sandbox's init sends.
pub fn from_init(shared: &Shared, channel: &OwnedFd) -> Vec<Order> {
    let mut orders = Vec::new();
    let network = shared.dialer.network();
    while let Ok((tag, Some(socket))) = channel::receive(channel) {
        if tag == channel::AGENT {
            orders.push(Order::Listen(socket, Some(Service::Agent)));
            continue;
        }
        let listener = TcpListener::from(socket);
        let Ok(address) = listener.local_addr() else { continue };
        let connected = network.connect.iter().find(|ports| ports.value.from == address.port());
        let service = match (connected, registry_on_loopback(&network, address.port())) {
            (Some(ports), _) => Service::Connect(ports.value.to),
            (None, Some(_)) => Service::Registry(address.port()),
            (None, None) => Service::Proxy,
        };
        orders.push(Order::Listen(listener.into(), Some(service)));
    }
    orders
}

pub async fn serve_all(
    shared: &Arc<Shared>,
    first: Vec<Order>,
    mut later: UnboundedReceiver<Order>,
) {
    let mut listeners: Vec<(Arc<Listener>, JoinHandle<()>)> = Vec::new();
    let mut first = first.into_iter();
    loop {
        let order = match first.next() {
            Some(order) => order,
            None => later.recv().await.unwrap_or(Order::Stop),
        };
        match order {
            Order::Serve(client, service) => admit(shared, client, service),
            // A listener that cannot be watched is closed, which its clients see.
            Order::Listen(socket, service) => {
                listeners.extend(listen(shared, socket, service).ok())
            }
            Order::Close(service, port, _done) => {
                let is_meant = |(listener, _): &mut (Arc<Listener>, _)| {
                    listener.service == Some(service)
                        && address_of(&listener.socket).is_ok_and(|it| it.port() == port)
                };
                for (_, task) in Vec::from_iter(listeners.extract_if(.., is_meant)) {
                    task.abort();
                    let _ = task.await;
                }
            }
            Order::Resolve(Resolver { sockets, search_domains }) => {
                for socket in sockets {
                    tokio::spawn(resolver::serve_udp(
                        shared.clone(),
                        socket,
                        search_domains.clone(),
                    ));
                }
            }
            Order::Stop => break,
        }
    }
    // For a command that connected, wrote and left.
    for (listener, _) in listeners {
        let _ = listener.accept_waiting();
    }
    shared.slots.wait_for_delivery().await;
}

fn listen(
    shared: &Arc<Shared>,
    socket: OwnedFd,
    service: Option<Service>,
) -> io::Result<(Arc<Listener>, JoinHandle<()>)> {
    rustix::io::ioctl_fionbio(&socket, true)?;
    #[allow(deprecated, reason = "it is unsound only for what does not own its descriptor")]
    let socket = AsyncFd::with_interest(socket, Interest::READABLE)?;
    let listener = Arc::new(Listener { socket, service, shared: Arc::clone(shared) });
    let accepting = Arc::clone(&listener);
    Ok((listener, tokio::spawn(async move { accepting.accept_forever().await })))
}

fn address_of(socket: &impl AsFd) -> io::Result<SocketAddr> {
    Ok(rustix::net::getsockname(socket)?.try_into()?)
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
                None => Service::Direct(address_of(&client)?),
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
    let tcp = |client: OwnedFd| TcpStream::from_std(client.into()).and_then(connect::for_relay);
    if let Service::Connect(_) | Service::Publish(_) = service {
        let destination = || Destination::Port(service);
        slot.leads_to(destination());
        // Its grant may have been revoked while it waited in the listener's queue.
        if !destination().is_allowed(&shared.dialer.network()) {
            return Err(ErrorKind::PermissionDenied.into());
        }
    }
    match service {
        Service::Proxy => proxy::serve(shared, slot, tcp(client)?).await?,
        Service::Direct(dialled) => {
            let to = (Host::Address(dialled.ip()), dialled.port());
            proxy::serve_direct(shared, slot, tcp(client)?, to).await?
        }
        Service::Registry(port) => {
            // Its group may have been revoked.
            let host = registry_on_loopback(&shared.dialer.network(), port).cloned();
            let to = (host.ok_or(ErrorKind::PermissionDenied)?, port);
            proxy::serve_direct(shared, slot, tcp(client)?, to).await?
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
