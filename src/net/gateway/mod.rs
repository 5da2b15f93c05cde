//! The side outside the sandbox: it accepts each connection, decides, dials and relays.

mod agent;
mod connect;
mod dial;
mod door;
mod explore;
mod forward;
mod handover;
mod listen;
mod proxy;
mod relay;
mod reply;
mod resolver;
mod rules;
mod server;
mod shared;
mod slots;
mod socks;
mod stream;
mod upstream;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use tokio::sync::mpsc::{self, UnboundedSender};

use self::dial::Dialer;
pub use self::dial::WayIn;
pub use self::door::Door;
pub use self::listen::Order;
use self::relay::Relay;
pub use self::rules::Rules;
pub use self::shared::IsInside;
use self::shared::Shared;
#[cfg(any(fuzzing, test))]
pub use self::socks::read_request as read_socks_request;
use self::upstream::Upstreams;
use super::Credentials;
use super::names::Names;
use super::route::Service;
use crate::policy::Network;
use crate::sys::signals::Mask;

/// For lookups of names, each of which blocks one.
const MOST_THREADS: usize = 64;

/// Serves one sandbox, on a thread of its own. Dropping it delivers what the sandbox sent last, ends
/// that thread and closes its sockets.
pub struct Gateway {
    shared: Arc<Shared>,
    orders: UnboundedSender<Order>,
    channel: Option<OwnedFd>,
    thread: Option<JoinHandle<()>>,
}

pub struct Parts {
    /// The proxies that the user's settings name.
    pub proxies: Vec<String>,
    pub credentials: Arc<Credentials>,
    /// A Unix socket whose other end goes to [`super::inside::open`], if init has anything to open.
    pub channel: Option<OwnedFd>,
    pub way_in: WayIn,
    /// Set if other processes can reach the ssh agent's socket too.
    pub is_inside: Option<IsInside>,
}

impl Gateway {
    pub fn start(rules: &Arc<Rules>, parts: Parts) -> Result<Self> {
        crate::host::prepare_lookups();
        let Parts { proxies, credentials, channel, way_in, is_inside } = parts;
        let upstreams = match Upstreams::from_variables(&|name| std::env::var(name).ok()) {
            // It is of no concern until a host is allowed, and `check_upstreams` comes before that.
            Err(_) if !rules.network().has_proxy() => Upstreams::default(),
            upstreams => upstreams?.or_spare(&proxies),
        };
        let shared = Arc::new(Shared {
            dialer: Dialer::new(Arc::clone(rules), upstreams, way_in),
            is_inside,
            credentials,
            exploring: tokio::sync::Mutex::default(),
            names: Names::default(),
            relay: Relay::new(),
            slots: Arc::default(),
        });
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().max_blocking_threads(MOST_THREADS).build()?;
        let (orders, later) = mpsc::unbounded_channel();
        let serving = Arc::clone(&shared);
        let from_init = channel.as_ref().map(OwnedFd::try_clone).transpose()?;
        let serve = move || {
            let first = from_init.map(|it| listen::from_init(&serving, &it)).unwrap_or_default();
            runtime.block_on(listen::serve_all(&serving, first, later));
            // A lookup that is still under way ends when it returns, having sent nothing.
            runtime.shutdown_background();
        };
        // The thread inherits the mask, and must take no signal that is meant for the command.
        let before = Mask::ALL.block();
        let thread = std::thread::Builder::new().spawn(serve);
        before.install();
        let thread = thread.context("cannot start the network gateway")?;
        Ok(Self { shared, orders, channel, thread: Some(thread) })
    }

    /// Whether the proxy that sbx's own variables name is one that it can use.
    pub fn check_upstreams() -> Result<()> {
        Upstreams::from_variables(&|name| std::env::var(name).ok()).map(drop)
    }

    pub fn order(&self, order: Order) {
        // If the thread has gone, the sockets close, which their clients see.
        let _ = self.orders.send(order);
    }

    /// Closes the listeners for this service on this port, which is free when this returns.
    pub fn close(&self, service: Service, port: u16) {
        let (done, closed) = std::sync::mpsc::channel();
        self.order(Order::Close(service, port, done));
        // Nothing is sent: the wait ends when the order has been dropped.
        let _ = closed.recv();
    }

    pub fn open_door(&self) -> io::Result<Door> {
        Door::open(self.orders.clone())
    }

    /// Ends the connections that `before` allowed, and the rules in force do not.
    pub fn close_revoked(&self, before: &Network) {
        let now = self.shared.dialer.network();
        self.shared.slots.close_unless(|to| {
            let is_narrowed = to.takes_only_downloads(&now) && !to.takes_only_downloads(before);
            (to.is_allowed(&now) && !is_narrowed) || !to.is_allowed(before)
        });
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if let Some(channel) = &self.channel {
            let _ = rustix::net::shutdown(channel, rustix::net::Shutdown::Both);
        }
        self.order(Order::Stop);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};
    use std::time::Duration;

    use super::*;
    use crate::policy::{Origin, PortMap, Sourced};

    #[test]
    fn dropping_it_ends_connections_and_threads_that_are_still_open() {
        let listen = || TcpListener::bind("127.0.0.1:0").unwrap();
        let port = |listener: &TcpListener| listener.local_addr().unwrap().port();
        let (entrance, server) = (listen(), listen());
        let ports = PortMap { from: port(&entrance), to: port(&server) };
        let connect = vec![Sourced::new(ports, Origin::Unset)];
        let rules = Arc::new(Rules::new(Network { connect, ..Network::default() }, None).unwrap());
        let parts = Parts {
            proxies: Vec::new(),
            credentials: Arc::default(),
            channel: None,
            way_in: WayIn::Helper(Arc::default()),
            is_inside: None,
        };
        let gateway = Gateway::start(&rules, parts).unwrap();
        gateway.order(Order::Listen(entrance.into(), Some(Service::Connect(ports.to))));
        let mut client = TcpStream::connect(("127.0.0.1", ports.from)).unwrap();
        let _served = server.accept().unwrap();

        let shared = Arc::downgrade(&gateway.shared);
        drop(gateway);
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
        let has_ended = |_| {
            std::thread::sleep(Duration::from_millis(10));
            shared.strong_count() == 0
        };
        assert!((0..6000).any(has_ended), "a thread still holds the gateway");
    }
}
