//! Makes the connections that the policy allows, and records them.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::net::sockopt::{Timeout, set_socket_timeout};

use super::connections::Connection;
use super::lock;
use super::upstream::{Upstream, Upstreams};
use crate::net::channel::{self, ASK_IPV4, ASK_IPV6, LOOPBACKS};
use crate::net::decide::{Decision, filter, vet};
use crate::net::{Openings, Traffic};
use crate::policy::{Host, Network};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// For an address that has others after it: a dead IPv6 route must not use up the client's patience.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_UNRESOLVED: usize = 1024;

pub struct Dialer {
    pub network: Network,
    pub channel: OwnedFd,
    /// Held from a question on the channel until its answer.
    asking: Mutex<()>,
    proxies_loopback: bool,
    upstreams: Upstreams,
    /// Names that only the upstream proxy can look up. Each failed lookup may take seconds.
    unresolved: Mutex<HashSet<String>>,
    traffic: Mutex<Traffic>,
}

/// Each holds a sentence for the user.
pub enum Failure {
    Refused(String),
    Unreachable(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Tunnel,
    PlainHttp,
}

pub struct Dialled<'a> {
    pub socket: Arc<TcpStream>,
    /// Set when `socket` leads to an upstream proxy that has yet to hear the request.
    pub upstream: Option<&'a Upstream>,
}

impl Dialer {
    pub fn new(network: Network, upstreams: Upstreams, channel: OwnedFd) -> Self {
        let proxies_loopback = matches!(Openings::of(&network), Ok(Some(o)) if o.proxies_loopback);
        let (asking, unresolved, traffic) = Default::default();
        Self { network, channel, asking, proxies_loopback, upstreams, unresolved, traffic }
    }

    pub fn traffic(&self) -> Traffic {
        lock(&self.traffic).clone()
    }

    pub fn dial(
        &self,
        connection: &Connection,
        host: &Host,
        port: u16,
        purpose: Purpose,
    ) -> Result<Dialled<'_>, Failure> {
        let unreachable =
            |error| Failure::Unreachable(format!("cannot reach {host}:{port}: {error}"));
        // Clients that send `localhost` to the proxy must still find the servers inside.
        if self.proxies_loopback
            && host.is_loopback()
            && let Ok(socket) = self.sandbox_loopback(port)
        {
            return Ok(Dialled {
                socket: connection.track(socket).map_err(unreachable)?,
                upstream: None,
            });
        }
        // A lookup carries the name out of the sandbox, so the name is judged first.
        let decision = filter(&self.network, host, Some(port));
        if !decision.is_reachable() {
            return Err(self.refuse(decision, host, port));
        }
        let upstream = self.upstreams.choose(host, port, purpose);
        let addresses = self.resolve(host, upstream.is_some()).map_err(unreachable)?;
        let addresses =
            vet(&self.network, &addresses, port).map_err(|why| self.refuse(why, host, port))?;
        let socket = match upstream {
            Some(upstream) => upstream.connect(),
            None => connect_to_any(addresses.iter().map(|&address| (address, port).into())),
        };
        let socket = socket.and_then(|socket| connection.track(socket)).map_err(unreachable)?;
        if let (Some(upstream), Purpose::Tunnel) = (upstream, purpose) {
            upstream.open_tunnel(&socket, host, port).map_err(unreachable)?;
        }
        lock(&self.traffic).note_reached(format!("{host}:{port}"));
        Ok(Dialled { socket, upstream: upstream.filter(|_| purpose == Purpose::PlainHttp) })
    }

    pub fn host_loopback(&self, port: u16) -> io::Result<TcpStream> {
        let socket = connect_to_any(LOOPBACKS.map(|address| (address, port).into()))?;
        lock(&self.traffic).note_reached(format!("localhost:{port}"));
        Ok(socket)
    }

    pub fn sandbox_loopback(&self, port: u16) -> io::Result<TcpStream> {
        let connect = |family: u8, address: IpAddr| -> io::Result<TcpStream> {
            let asking = lock(&self.asking);
            channel::send(&self.channel, family, None)?;
            let socket = channel::receive(&self.channel)?.1.ok_or(ErrorKind::Unsupported)?;
            drop(asking);
            set_socket_timeout(&socket, Timeout::Send, Some(CONNECT_TIMEOUT))?;
            retry_on_intr(|| rustix::net::connect(&socket, &SocketAddr::new(address, port)))?;
            set_socket_timeout(&socket, Timeout::Send, None)?;
            let socket = TcpStream::from(socket);
            // A socket that the kernel happens to give the very port it dials connects to itself.
            if socket.local_addr()?.port() == port {
                return Err(ErrorKind::ConnectionRefused.into());
            }
            Ok(socket)
        };
        connect(ASK_IPV4, LOOPBACKS[0]).or_else(|_| connect(ASK_IPV6, LOOPBACKS[1]))
    }

    fn refuse(&self, decision: Decision, host: &Host, port: u16) -> Failure {
        let cure = match decision.cure(host, Some(port)) {
            Some(flag) => format!("allow it with {flag}"),
            None => "remove that rule to allow it".into(),
        };
        let explanation = format!("refused {host}:{port}: {decision}; {cure}");
        lock(&self.traffic).note_refused(format!("{host}:{port}"), &explanation);
        Failure::Refused(explanation)
    }

    /// Empty for a name that is left to the upstream proxy.
    fn resolve(&self, host: &Host, has_upstream: bool) -> io::Result<Vec<IpAddr>> {
        let name = match host {
            Host::Address(address) => return Ok(vec![*address]),
            Host::Name(_) if host.is_loopback() => return Ok(LOOPBACKS.into()),
            Host::Name(name) => name,
        };
        if has_upstream && lock(&self.unresolved).contains(name) {
            return Ok(Vec::new());
        }
        match (name.as_str(), 0).to_socket_addrs() {
            Ok(found) => Ok(found.map(|address| address.ip()).collect()),
            Err(_) if has_upstream => {
                let mut unresolved = lock(&self.unresolved);
                if unresolved.len() < MOST_UNRESOLVED {
                    unresolved.insert(name.clone());
                }
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }
}

/// Tries the addresses in turn, the two families alternating.
pub fn connect_to_any(addresses: impl IntoIterator<Item = SocketAddr>) -> io::Result<TcpStream> {
    let mut left: Vec<SocketAddr> = addresses.into_iter().collect();
    let (mut next, mut first_error) = (0, None);
    while !left.is_empty() {
        let address = left.remove(next);
        let timeout = if left.is_empty() { CONNECT_TIMEOUT } else { SHORT_TIMEOUT };
        match TcpStream::connect_timeout(&address, timeout) {
            Ok(socket) => return Ok(socket),
            Err(error) => first_error = first_error.or(Some(error)),
        }
        next = left.iter().position(|other| other.is_ipv4() != address.is_ipv4()).unwrap_or(0);
    }
    Err(first_error.unwrap_or_else(|| io::Error::other("it has no address")))
}
