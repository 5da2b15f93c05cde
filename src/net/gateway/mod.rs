//! The side outside the sandbox: it accepts each connection, decides, dials and relays.

mod agent;
mod connect;
mod dial;
mod door;
mod forward;
mod handover;
mod listen;
mod proxy;
mod published;
mod relay;
mod reply;
mod resolver;
mod server;
mod shared;
mod slots;
mod socks;
mod stream;
mod upstream;

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use tokio::sync::{mpsc, oneshot};

use self::dial::Dialer;
pub use self::door::Door;
use self::listen::Listeners;
use self::relay::Relay;
use self::shared::{IsInside, Shared};
use self::upstream::Upstreams;
use super::names::Names;
use super::{Credentials, Openings, Servers, Traffic};
use crate::policy::Policy;

/// For lookups of names, each of which blocks one.
const MOST_THREADS: usize = 64;

/// Serves one sandbox, on a thread of its own. Dropping it ends that and closes its sockets.
pub struct Gateway {
    shared: Arc<Shared>,
    channel: OwnedFd,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    /// Until the monitor takes it.
    pub door: Option<Door>,
    _published: Vec<UnixDatagram>,
}

/// For a sandbox that has no network namespace.
pub struct OnHostLoopback {
    pub servers: Arc<Servers>,
    pub is_inside: IsInside,
}

impl Gateway {
    /// `channel` is a Unix socket whose other end goes to [`super::inside::open`].
    /// `proxies` are those that the user's settings name.
    pub fn start(
        policy: &Policy,
        proxies: &[String],
        credentials: Arc<Credentials>,
        channel: OwnedFd,
        on_host_loopback: Option<OnHostLoopback>,
    ) -> Result<Self> {
        crate::host::prepare_lookups();
        let network = &policy.network;
        let upstreams = match network.has_allowlist() {
            true => Upstreams::from_variables(&|name| std::env::var(name).ok())?.or_spare(proxies),
            false => Upstreams::default(),
        };
        let direct = Openings::of(policy)?.and_then(|openings| openings.direct);
        let (servers, is_inside) = on_host_loopback.map(|it| (it.servers, it.is_inside)).unzip();
        let (mut listeners, _published) = Listeners::publish(network, servers.is_some())?;
        let (to_gateway, from_door) = mpsc::unbounded_channel();
        let door = servers.as_ref().map(|_| Door::open(to_gateway)).transpose();
        let door = door.context("cannot listen on the loopback")?;
        let shared = Arc::new(Shared {
            dialer: Dialer::new(network.clone(), upstreams, channel.try_clone()?, servers),
            is_inside,
            credentials,
            names: Names::default(),
            relay: Relay::new(),
            slots: Arc::default(),
        });
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().max_blocking_threads(MOST_THREADS).build()?;
        let (serving, from_init) = (Arc::clone(&shared), channel.try_clone()?);
        let (stop, stopped) = oneshot::channel();
        let serve = move || {
            listeners.receive(&serving, &from_init, direct.as_ref());
            runtime.block_on(listeners.serve(&serving, from_door, stopped));
            // A lookup that is still under way ends when it returns, having sent nothing.
            runtime.shutdown_background();
        };
        let thread =
            std::thread::Builder::new().spawn(serve).context("cannot start the network gateway")?;
        Ok(Self { shared, channel, running: Some((stop, thread)), door, _published })
    }

    /// What has gone through since the last call.
    pub fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut self.shared.dialer.traffic())
    }

    /// Call it once the sandbox is gone. What the command sent last is still delivered.
    pub fn finish(self) -> Traffic {
        let shared = Arc::clone(&self.shared);
        drop(self);
        shared.dialer.traffic().clone()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.channel, rustix::net::Shutdown::Both);
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    use super::*;
    use crate::net::inside;
    use crate::policy::{Origin, PortMap, Sourced};

    #[test]
    fn finishing_ends_connections_and_threads_that_are_still_open() {
        let listen = || TcpListener::bind("127.0.0.1:0").unwrap();
        let port = |listener: &TcpListener| listener.local_addr().unwrap().port();
        let server = listen();
        let ports = PortMap { from: port(&listen()), to: port(&server) };
        let mut policy = Policy::default();
        policy.network.publish.push(Sourced::new(ports, Origin::Unset));
        let (outer, inner) = UnixStream::pair().unwrap();
        let gateway = Gateway::start(&policy, &[], Arc::default(), outer.into(), None).unwrap();
        inside::open(&Openings::of(&policy).unwrap().unwrap(), inner.into()).unwrap();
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
