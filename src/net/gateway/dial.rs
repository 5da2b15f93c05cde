//! Makes the connections that the policy allows, and records them.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use hyper::StatusCode;
use hyper::header::HeaderValue;
use tokio::net::{TcpSocket, TcpStream};

use super::connect;
use super::rules::Rules;
use super::upstream::{Purpose, Upstreams};
use crate::net::channel::{self, ASK_IPV4, ASK_IPV6, LOOPBACKS};
use crate::net::decide::{self, Decision, filter, vet};
use crate::net::http::{Rejection, Target};
use crate::net::{Namespace, Servers, Traffic, lock, published, servers};
use crate::policy::{Host, Nearness, Network};

const MOST_UNRESOLVED: usize = 1024;

pub struct Dialer {
    pub rules: Arc<Rules>,
    way_in: WayIn,
    /// Clients send `localhost` to the proxy. That is settled by the variables that they start with.
    proxies_loopback: bool,
    upstreams: Upstreams,
    /// Each `host:port` that only the spare proxy has reached.
    behind_spare: Mutex<Vec<String>>,
    /// Names that only the upstream proxy can look up. Each failed lookup may take seconds.
    unresolved: Mutex<HashSet<String>>,
}

/// How the gateway reaches a server in the sandbox.
pub enum WayIn {
    /// Init makes the socket. This is locked from the question until its answer.
    Init(Arc<Mutex<OwnedFd>>),
    /// For a sandbox that had no need of it when it opened: a helper makes the socket.
    Helper(Arc<OnceLock<Namespace>>),
    HostLoopback(Arc<Servers>),
}

/// Each holds a sentence for the user.
pub enum Failure {
    Refused(String),
    Unreachable(String),
}

pub struct Dialled {
    pub socket: TcpStream,
    pub hop: Hop,
}

/// Who reads what is written to a socket.
#[derive(Clone, PartialEq, Eq)]
pub enum Hop {
    /// A server in the sandbox.
    Inside,
    /// A server on the host's loopback, with nobody in between.
    Loopback,
    Remote,
    /// An upstream proxy that has yet to hear the request, with its `Proxy-Authorization`.
    Proxy(Option<HeaderValue>),
}

impl Hop {
    /// Whether nobody but `target` can read a request.
    pub fn is_confidential(&self, target: &Target) -> bool {
        target.is_tls || *self == Self::Loopback
    }
}

impl From<Failure> for Rejection {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(message) => Self::new(StatusCode::FORBIDDEN, message),
            Failure::Unreachable(message) => Self::new(StatusCode::BAD_GATEWAY, message),
        }
    }
}

impl Dialer {
    pub fn new(rules: Arc<Rules>, upstreams: Upstreams, way_in: WayIn) -> Self {
        Self {
            proxies_loopback: decide::names_loopback(&rules.network()),
            rules,
            way_in,
            upstreams,
            behind_spare: Mutex::default(),
            unresolved: Mutex::default(),
        }
    }

    pub fn network(&self) -> Arc<Network> {
        self.rules.network()
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.rules.traffic()
    }

    pub fn note_problem(&self, host: &Host, explanation: String) {
        self.traffic().note_problem(host, explanation);
    }

    /// Clients that send `localhost` to the proxy must still find the servers inside. But the
    /// command could listen there for a secret.
    pub async fn inside(&self, host: &Host, port: u16) -> Option<TcpStream> {
        if !self.proxies_loopback
            || !host.is_loopback()
            || self.network().has_secret_for(host, port)
            || decide::registry_on_loopback(&self.network(), port).is_some()
        {
            return None;
        }
        self.sandbox_loopback(port).await.ok()
    }

    pub fn permit(&self, host: &Host, port: u16) -> Result<(), Failure> {
        match filter(&self.network(), host, Some(port)) {
            decision if decision.is_reachable() => Ok(()),
            decision => Err(Failure::Refused(self.rules.refuse(decision, host, Some(port)))),
        }
    }

    pub async fn dial(&self, host: &Host, port: u16, purpose: Purpose) -> Result<Dialled, Failure> {
        let dialled = self.dial_by_any(host, port, purpose).await;
        if let Err(Failure::Unreachable(_)) = dialled {
            self.traffic().note_unreached(format!("{host}:{port}"));
        }
        dialled
    }

    async fn dial_by_any(
        &self,
        host: &Host,
        port: u16,
        purpose: Purpose,
    ) -> Result<Dialled, Failure> {
        let Some(spare) = &self.upstreams.spare else {
            return self.dial_by(&self.upstreams, host, port, purpose).await;
        };
        // A firewall that drops packets makes each direct attempt slow, so it is made only once.
        let target = format!("{host}:{port}");
        if !lock(&self.behind_spare).contains(&target) {
            match self.dial_by(&self.upstreams, host, port, purpose).await {
                Err(Failure::Unreachable(_)) => {}
                other => return other,
            }
        }
        let dialled = self.dial_by(spare, host, port, purpose).await?;
        let mut known = lock(&self.behind_spare);
        // A proxy takes any plain request, and a server on this machine may only be starting.
        if known.len() < MOST_UNRESOLVED && !host.is_loopback() && !known.contains(&target) {
            known.push(target);
        }
        Ok(dialled)
    }

    async fn dial_by(
        &self,
        upstreams: &Upstreams,
        host: &Host,
        port: u16,
        purpose: Purpose,
    ) -> Result<Dialled, Failure> {
        let unreachable =
            |error| Failure::Unreachable(format!("cannot reach {host}:{port}: {error}"));
        let refused = |why| Failure::Refused(self.rules.refuse(why, host, Some(port)));
        let network = self.network();
        // A lookup carries the name out of the sandbox, so the name is judged first.
        self.permit(host, port)?;
        let addresses = self.resolve(upstreams, host, port, purpose).await.map_err(unreachable)?;
        let addresses = vet(&network, host, &addresses, port).map_err(refused)?;
        for (ruled, rule) in decide::possible_aliases(&network, host, port) {
            // A name with no address has no alias.
            let theirs = self.resolve(upstreams, ruled, port, purpose).await.unwrap_or_default();
            if theirs.into_iter().any(|one| addresses.contains(&Host::normal_address(one))) {
                return Err(refused(Decision::Alias(rule)));
            }
        }
        let is_local = !addresses.is_empty() && addresses.iter().all(IpAddr::is_loopback);
        let has_secret = self.network().has_secret_for(host, port);
        // An upstream proxy would read the secret, or lead it to a loopback of its own.
        let upstream = upstreams.choose(host, port, purpose).filter(|_| !(is_local && has_secret));
        let (socket, hop) = match (upstream, purpose) {
            (Some(upstream), Purpose::Tunnel) => (upstream.tunnel(host, port).await, Hop::Remote),
            (Some(upstream), Purpose::PlainHttp) => {
                (upstream.connect().await, Hop::Proxy(upstream.authorization.clone()))
            }
            (None, _) => {
                let all = addresses.iter().map(|&address| (address, port).into()).collect();
                (connect::to_any(all).await, if is_local { Hop::Loopback } else { Hop::Remote })
            }
        };
        let socket = socket.map_err(unreachable)?;
        // Asked once connected: whoever answered was listening, and so marked, before now.
        if has_secret
            && addresses.iter().any(IpAddr::is_loopback)
            && self.leads_into_a_sandbox(port).map_err(unreachable)?
        {
            return Err(refused(Decision::Published));
        }
        self.traffic().note_reached(format!("{host}:{port}"));
        Ok(Dialled { socket, hop })
    }

    /// Where `host` is. If it has several addresses, or none, the farthest counts.
    pub async fn nearness_of(&self, host: &Host, port: u16) -> Nearness {
        let addresses = self.resolve(&self.upstreams, host, port, Purpose::Tunnel).await;
        let of =
            |address| decide::nearness(Host::normal_address(address)).unwrap_or(Nearness::Public);
        addresses.unwrap_or_default().into_iter().map(of).min().unwrap_or(Nearness::Public)
    }

    fn leads_into_a_sandbox(&self, port: u16) -> io::Result<bool> {
        let is_own = matches!(&self.way_in, WayIn::HostLoopback(own) if own.has_ever_had(port));
        let [v4, v6] = LOOPBACKS.map(|address| servers::is_sandboxed((address, port).into()));
        Ok(is_own || published::is_published(port)? || v4? || v6?)
    }

    pub async fn host_loopback(&self, port: u16) -> io::Result<TcpStream> {
        let socket =
            connect::to_any(LOOPBACKS.map(|address| (address, port).into()).into()).await?;
        self.traffic().note_reached(format!("localhost:{port}"));
        Ok(socket)
    }

    pub async fn sandbox_loopback(&self, port: u16) -> io::Result<TcpStream> {
        match self.connect_inside(ASK_IPV4, (LOOPBACKS[0], port).into()).await {
            Err(_) => self.connect_inside(ASK_IPV6, (LOOPBACKS[1], port).into()).await,
            connected => connected,
        }
    }

    async fn connect_inside(&self, family: u8, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = match &self.way_in {
            WayIn::HostLoopback(servers) if servers.is_at(address)? => {
                return connect::to_any(vec![address]).await;
            }
            WayIn::HostLoopback(_) => return Err(ErrorKind::ConnectionRefused.into()),
            WayIn::Init(channel) => {
                let channel = Arc::clone(channel);
                tokio::task::spawn_blocking(move || {
                    let channel = lock(&channel);
                    channel::send(&*channel, family, None)?;
                    channel::receive(&*channel)?.1.ok_or(io::Error::from(ErrorKind::Unsupported))
                })
            }
            WayIn::Helper(namespace) => {
                let namespace = Arc::clone(namespace);
                tokio::task::spawn_blocking(move || {
                    let namespace = namespace.get().ok_or(ErrorKind::NotConnected)?;
                    namespace.within(|| channel::new_socket(family))
                })
            }
        };
        let socket = std::net::TcpStream::from(socket.await??);
        socket.set_nonblocking(true)?;
        let socket = TcpSocket::from_std_stream(socket).connect(address);
        let socket = connect::within(connect::TIMEOUT, socket).await?;
        // A socket that the kernel happens to give the very port it dials connects to itself.
        if socket.local_addr()?.port() == address.port() {
            return Err(ErrorKind::ConnectionRefused.into());
        }
        connect::for_relay(socket)
    }

    /// Empty for a name that is left to the upstream proxy.
    async fn resolve(
        &self,
        upstreams: &Upstreams,
        host: &Host,
        port: u16,
        purpose: Purpose,
    ) -> io::Result<Vec<IpAddr>> {
        let name = match host {
            Host::Address(address) => return Ok(vec![*address]),
            Host::Name(_) if host.is_loopback() => return Ok(LOOPBACKS.into()),
            Host::Name(name) => name,
        };
        let has_upstream = upstreams.choose(host, port, purpose).is_some();
        if has_upstream && lock(&self.unresolved).contains(name) {
            return Ok(Vec::new());
        }
        match tokio::net::lookup_host((name.as_str(), 0)).await {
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
