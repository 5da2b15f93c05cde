//! The side outside the sandbox: it accepts each connection, decides, dials and relays.

mod connections;
mod dial;
mod head;
mod http;
mod relay;
pub(super) mod request;
mod socks;
mod upstream;

use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::event::{EventfdFlags, PollFd, PollFlags};

use self::connections::{Connection, Connections};
use self::dial::Dialer;
use self::head::Incoming;
use self::upstream::Upstreams;
use super::{Traffic, channel};
use crate::policy::{Network, PortMap};

/// How long to wait for a descriptor to come free.
const BACK_OFF: Duration = Duration::from_millis(20);

/// Serves one run. Dropping it ends its threads and closes its sockets.
pub struct Gateway {
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

struct Shared {
    dialer: Dialer,
    connections: Arc<Connections>,
    /// An eventfd, readable once the run is over.
    stop: OwnedFd,
}

#[derive(Clone, Copy)]
enum Service {
    Proxy,
    /// To this port of the host's loopback.
    Connect(u16),
    /// To this port of the sandbox's loopback.
    Publish(u16),
}

impl Gateway {
    /// `channel` is a Unix socket whose other end goes to [`super::inside::open`].
    pub fn start(network: &Network, channel: OwnedFd) -> Result<Self> {
        crate::host::prepare_lookups();
        let upstreams = match network.allow.is_empty() {
            true => Upstreams::default(),
            false => Upstreams::from_variables(&|name| std::env::var(name).ok())?,
        };
        let published = listen_for_published(network)?;
        let shared = Arc::new(Shared {
            dialer: Dialer::new(network.clone(), upstreams, channel),
            connections: Arc::default(),
            stop: rustix::event::eventfd(0, EventfdFlags::CLOEXEC)?,
        });
        let serving = Arc::clone(&shared);
        let acceptor = std::thread::Builder::new()
            .spawn(move || serving.accept_until_stopped(published))
            .context("cannot start the network gateway")?;
        Ok(Self { shared, acceptor: Some(acceptor) })
    }

    /// Call it once the sandbox is gone. What the command sent last is still delivered.
    pub fn finish(self) -> Traffic {
        let shared = Arc::clone(&self.shared);
        drop(self);
        shared.dialer.traffic()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = rustix::io::write(&self.shared.stop, &1u64.to_ne_bytes());
        let _ = rustix::net::shutdown(&self.shared.dialer.channel, rustix::net::Shutdown::Both);
        if let Some(acceptor) = self.acceptor.take() {
            let _ = acceptor.join();
        }
        self.shared.connections.close();
    }
}

fn listen_for_published(network: &Network) -> Result<Vec<(TcpListener, Service)>> {
    let mut listeners = Vec::new();
    for (index, ports) in network.publish.iter().enumerate() {
        if network.publish[..index].iter().any(|earlier| earlier.value == ports.value) {
            continue;
        }
        let PortMap { from, to } = ports.value;
        let bound = channel::listen_on_localhost(from).map_err(|error| {
            anyhow!("cannot publish port {from}: {error}; choose another with --publish PORT:{to}")
        })?;
        listeners.extend(bound.into_iter().map(|listener| (listener, Service::Publish(to))));
    }
    Ok(listeners)
}

impl Shared {
    fn accept_until_stopped(self: Arc<Self>, mut listeners: Vec<(TcpListener, Service)>) {
        while let Ok((_, Some(socket))) = channel::receive(&self.dialer.channel) {
            let listener = TcpListener::from(socket);
            let Ok(address) = listener.local_addr() else { continue };
            let connected =
                self.dialer.network.connect.iter().find(|m| m.value.from == address.port());
            listeners.push((
                listener,
                connected.map_or(Service::Proxy, |m| Service::Connect(m.value.to)),
            ));
        }
        let mut watched = vec![PollFd::new(&self.stop, PollFlags::IN)];
        watched.extend(listeners.iter().map(|(listener, _)| PollFd::new(listener, PollFlags::IN)));
        while watched[0].revents().is_empty() {
            let _ = rustix::event::poll(&mut watched, None);
            // This also runs after the stop, for a command that connected, wrote and left.
            for (listener, service) in &listeners {
                self.accept_waiting(listener, *service);
            }
        }
    }

    fn accept_waiting(self: &Arc<Self>, listener: &TcpListener, service: Service) {
        for _ in 0..connections::MOST {
            match listener.accept() {
                Ok((client, _)) => self.admit(client, service),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => return std::thread::sleep(BACK_OFF),
            }
        }
    }

    fn admit(self: &Arc<Self>, client: TcpStream, service: Service) {
        let Some(connection) = self.connections.admit() else {
            if matches!(service, Service::Proxy) {
                let _ = http::turn_away(&client);
            }
            return;
        };
        let shared = Arc::clone(self);
        // A failure here, or to start the thread, closes this one connection: the client sees that.
        let _ = relay::thread().spawn(move || shared.serve(&connection, client, service));
    }

    fn serve(
        &self,
        connection: &Connection,
        client: TcpStream,
        service: Service,
    ) -> io::Result<()> {
        let client = connection.track(client)?;
        match service {
            Service::Connect(port) => {
                let server = connection.track(self.dialer.host_loopback(port)?)?;
                relay::both_ways(connection, &client, &server)
            }
            Service::Publish(port) => {
                let server = connection.track(self.dialer.sandbox_loopback(port)?)?;
                relay::both_ways(connection, &server, &client)
            }
            Service::Proxy => {
                let mut incoming = Incoming::new(&client, Some(head::PATIENCE));
                match incoming.peek() {
                    Ok(Some(socks::VERSION)) => socks::serve(&self.dialer, connection, incoming),
                    _ => http::serve(&self.dialer, connection, incoming),
                }
            }
        }
    }
}

/// No update of the gateway's state can be left half done, so a poisoned lock is as good as any.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::net::{Openings, inside};
    use crate::policy::{Origin, Sourced};

    #[test]
    fn finishing_ends_connections_and_threads_that_are_still_open() {
        let listen = || TcpListener::bind("127.0.0.1:0").unwrap();
        let port = |listener: &TcpListener| listener.local_addr().unwrap().port();
        let server = listen();
        let ports = PortMap { from: port(&listen()), to: port(&server) };
        let network =
            Network { publish: vec![Sourced::new(ports, Origin::Unset)], ..Network::default() };
        let (outer, inner) = UnixStream::pair().unwrap();
        let gateway = Gateway::start(&network, outer.into()).unwrap();
        inside::open(&Openings::of(&network).unwrap().unwrap(), inner.into()).unwrap();
        let mut client = TcpStream::connect(("127.0.0.1", ports.from)).unwrap();
        let _served = server.accept().unwrap();

        let shared = Arc::downgrade(&gateway.shared);
        gateway.finish();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
        let has_ended = |_| {
            std::thread::sleep(Duration::from_millis(10));
            shared.strong_count() == 0
        };
        assert!((0..6000).any(has_ended), "a thread still holds the gateway");
    }
}
