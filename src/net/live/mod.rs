//! One running sandbox's network, from outside.
//!
//! A run pays only for what it uses. So the gateway, the resolver and the link each start when the
//! monitor first sees a call that needs them, or when `sbx allow` grants something.

mod ports;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result};

use super::decide::filter;
use super::diag::Diag;
use super::gateway::{Door, Gateway, IsInside, Order, Parts, Rules, WayIn};
use super::link::Link;
use super::namespace::Resolver;
use super::openings::{Direct, MADE_UP};
use super::route::{Route, Routes, Service};
use super::{Credentials, Namespace, Openings, Servers, Traffic, lock};
use crate::host::Grantee;
use crate::policy::{Host, HostRule, Network, Policy, PortMap};
use ports::Ports;

/// A command that has been refused this often is not getting over it.
const STUCK_AFTER: u32 = 3;
const MOST_TOLD: usize = 3;

pub struct LiveNetwork {
    rules: Arc<Rules>,
    /// The proxy's port.
    proxy: Option<u16>,
    shares_loopback: bool,
    /// Set if the sandbox has no network namespace.
    servers: Option<Arc<Servers>>,
    namespace: Arc<OnceLock<Namespace>>,
    door: OnceLock<Door>,
    state: Mutex<State>,
}

/// Where the sandbox's sockets are.
pub enum Site {
    OwnNamespace,
    HostLoopback { servers: Arc<Servers>, is_inside: IsInside },
}

#[derive(Default)]
struct State {
    /// Until the gateway starts.
    parts: Option<Parts>,
    gateway: Option<Gateway>,
    has_tried_resolver: bool,
    /// `Err` once it has failed, which it would do again.
    link: Option<Result<Link, String>>,
    ports: Ports,
    /// The questions that the session knows of.
    asked: Vec<HostRule>,
    news: Vec<News>,
}

/// For the user, while the command runs.
pub enum News {
    /// A connection waits for an answer.
    Asks(HostRule),
    /// The command keeps trying a network that is off. With the refusal, in words.
    KeepsTrying(String),
    CannotPublish(PortMap, String),
}

impl LiveNetwork {
    /// `channel` leads to the sandbox's init, if that has anything to open.
    pub fn start(
        policy: &Policy,
        grantee: Option<Grantee>,
        proxies: &[String],
        credentials: Arc<Credentials>,
        channel: Option<OwnedFd>,
        site: Site,
    ) -> Result<Self> {
        let openings = Openings::of(policy)?.unwrap_or_default();
        let namespace = Arc::<OnceLock<_>>::default();
        let (servers, is_inside) = match site {
            Site::HostLoopback { servers, is_inside } => (Some(servers), Some(is_inside)),
            Site::OwnNamespace => (None, None),
        };
        let way_in = match (&servers, channel.as_ref().filter(|_| openings.supplies_sockets())) {
            (Some(servers), _) => WayIn::HostLoopback(Arc::clone(servers)),
            (None, Some(channel)) => WayIn::Init(Arc::new(channel.try_clone()?.into())),
            (None, None) => WayIn::Helper(Arc::clone(&namespace)),
        };
        let is_needed = channel.is_some();
        let parts = Parts { proxies: proxies.into(), credentials, channel, way_in, is_inside };
        let live = Self {
            rules: Arc::new(Rules::new(policy.network.clone(), grantee)?),
            proxy: openings.proxy,
            shares_loopback: servers.is_some() && policy.process.container.value,
            servers,
            namespace,
            door: OnceLock::new(),
            state: Mutex::new(State { parts: Some(parts), ..State::default() }),
        };
        if is_needed {
            let state = &mut *live.state();
            live.gateway(state)?;
            live.publish_those_of_flags(state)?;
        }
        Ok(live)
    }

    /// Call it once the sandbox has its namespaces, and before a command starts. Without a monitor,
    /// all that the rules name is opened now.
    pub fn attach(
        &self,
        namespace: Namespace,
        mounts: BorrowedFd,
        has_monitor: bool,
    ) -> Result<()> {
        let namespace = self.namespace.get_or_init(|| namespace);
        let (network, state) = (self.rules.network(), &mut *self.state());
        if network.has_proxy() {
            self.start_resolver(state, || namespace.install_resolver(mounts));
        }
        if !has_monitor {
            if let Some(Direct { ports, ranges }) = Direct::of(&network) {
                self.open_link(state, &ranges, &ports);
            }
            self.publish_all(state)?;
        }
        Ok(())
    }

    /// Where a TCP connection to `address` goes. What it needs is open when this returns.
    pub fn route(&self, address: SocketAddr) -> Route {
        let route = self.with_routes(|routes| routes.of(address));
        let state = &mut *self.state();
        match route {
            Route::Gateway(_) if self.servers.is_some() => self.open_door(state),
            Route::Gateway(Service::Direct(address)) if let IpAddr::V4(ip) = address.ip() => {
                self.open_link(state, &[MADE_UP, ip.into()], &[address.port()]);
            }
            Route::OwnServer => self.note_if_closed(state, address),
            _ => {}
        }
        route
    }

    /// Records a connection whose route was [`Route::Nowhere`].
    pub fn refuse(&self, address: SocketAddr) {
        let (host, port) = (Host::Address(address.ip().to_canonical()), Some(address.port()));
        self.rules.refuse(filter(&self.rules.network(), &host, port), &host, port);
    }

    /// Call it before a command in a network namespace asks a name server.
    pub fn expect_query(&self) {
        if let Some(namespace) = self.namespace.get() {
            self.start_resolver(&mut self.state(), || namespace.stand_in_for_name_servers());
        }
    }

    /// Whether the gateway has this port of the loopback, as the sandbox sees it.
    pub fn takes_port(&self, port: u16) -> bool {
        self.with_routes(|routes| routes.service_on(port).is_some())
    }

    /// For a sandbox without namespaces, once a route has led to the gateway.
    pub fn door(&self) -> Option<&Door> {
        self.door.get()
    }

    /// Puts other rules in force. Only `allow` and the ports may differ. After an error, the old ones hold.
    pub fn change(&self, network: Network) -> Result<()> {
        let (before, state) = (self.rules.network(), &mut *self.state());
        if network.allow.len() > before.allow.len() {
            Gateway::check_upstreams()?;
            self.gateway(state)?;
            if let Some(namespace) = self.namespace.get() {
                self.start_resolver(state, || namespace.stand_in_for_name_servers());
                self.open_link(state, &[MADE_UP], &[]);
                if let Some(cause) =
                    self.rules.traffic().no_link.as_ref().filter(|_| self.proxy.is_none())
                {
                    anyhow::bail!("sbx cannot add to its network on this machine ({cause})");
                }
            }
        }
        self.change_ports(state, &before, network)?;
        if let Some(gateway) = &state.gateway {
            gateway.close_revoked(&before);
        }
        Ok(())
    }

    /// The connections that wait for an answer, the oldest first.
    pub fn questions(&self) -> Vec<HostRule> {
        self.rules.questions.open()
    }

    pub fn decline(&self, question: &HostRule) {
        self.rules.questions.decline(question);
    }

    /// When this is readable, or the time is due, call [`tend`](Self::tend).
    pub fn source(&self) -> BorrowedFd<'_> {
        self.rules.questions.bell()
    }

    pub fn due(&self) -> Option<Instant> {
        self.state().ports.next_look
    }

    pub fn tend(&self) -> Vec<News> {
        let state = &mut *self.state();
        if state.ports.next_look.is_some_and(|due| due <= Instant::now()) {
            self.close_idle_ports(state);
        }
        if self.rules.questions.hush() {
            let open = self.questions();
            let new = open.iter().filter(|it| !state.asked.contains(it));
            state.news.extend(new.cloned().map(News::Asks));
            state.asked = open;
            state.news.extend(self.repeated_refusals());
        }
        std::mem::take(&mut state.news)
    }

    /// What has gone through since the last [`take_traffic`](Self::take_traffic).
    pub fn traffic(&self) -> Traffic {
        self.rules.traffic().clone()
    }

    /// If no command will follow, what the last one sent is delivered first.
    pub fn take_traffic(&self, is_over: bool) -> Traffic {
        if is_over {
            let ended = std::mem::take(&mut *self.state());
            drop(ended);
        }
        let traffic = &mut *self.rules.traffic();
        let no_link = traffic.no_link.clone();
        std::mem::replace(traffic, Traffic { no_link, ..Traffic::default() })
    }

    /// With an allowlist, a tool often goes on asking for a host that it can do without.
    fn repeated_refusals(&self) -> Vec<News> {
        let problems = &mut self.rules.traffic().problems;
        let room = MOST_TOLD.saturating_sub(problems.iter().filter(|it| it.was_told).count());
        let room = if self.rules.network().has_proxy() { 0 } else { room };
        let stuck = problems.iter_mut().filter(|it| it.times >= STUCK_AFTER && !it.was_told);
        let tell = |problem: &mut super::Problem| {
            problem.was_told = true;
            News::KeepsTrying(problem.explanation.clone())
        };
        stuck.take(room).map(tell).collect()
    }

    fn with_routes<T>(&self, ask: impl FnOnce(Routes) -> T) -> T {
        let network = &self.rules.network();
        ask(Routes { network, proxy: self.proxy, shares_loopback: self.shares_loopback })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn gateway<'a>(&self, state: &'a mut State) -> Result<&'a Gateway> {
        if let Some(parts) = state.parts.take() {
            state.gateway = Some(Gateway::start(&self.rules, parts)?);
        }
        state.gateway.as_ref().context("the network gateway is not running")
    }

    fn open_door(&self, state: &mut State) {
        if self.door.get().is_none() {
            match self.gateway(state).and_then(|gateway| Ok(gateway.open_door()?)) {
                Ok(door) => drop(self.door.set(door)),
                Err(error) => self.note_failure(format!("{error:#}")),
            }
        }
    }

    fn start_resolver(&self, state: &mut State, listen: impl FnOnce() -> io::Result<Resolver>) {
        if std::mem::replace(&mut state.has_tried_resolver, true) {
            return;
        }
        let start = || {
            let resolver = listen()?;
            self.gateway(state)?.order(Order::Resolve(resolver));
            anyhow::Ok(())
        };
        if let Err(error) = start() {
            self.note_failure(format!("{error:#}"));
        }
    }

    fn open_link(&self, state: &mut State, ranges: &[ipnet::Ipv4Net], ports: &[u16]) {
        let Some(namespace) = self.namespace.get() else { return };
        let mut open = || {
            self.gateway(state)?;
            let lay = || Link::lay(namespace).map_err(|error| error.to_string());
            let link = state.link.get_or_insert_with(lay).as_mut();
            let link = link.map_err(|cause| anyhow::anyhow!("{cause}"))?;
            for range in ranges {
                link.add_range(*range)?;
            }
            for port in ports {
                if let Some((listener, gateway)) = link.add_port(*port)?.zip(state.gateway.as_ref())
                {
                    gateway.order(Order::Listen(listener.into(), None));
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = open() {
            self.note_failure(format!("{error:#}"));
        }
    }

    /// The connection fails, and a hint gives this as the cause.
    fn note_failure(&self, cause: String) {
        self.rules.traffic().no_link.get_or_insert(cause);
    }

    /// This is for a hint, so a look that fails costs only that.
    fn note_if_closed(&self, state: &mut State, address: SocketAddr) {
        let (ip, port) = (address.ip().to_canonical(), address.port());
        if self.rules.traffic().closed_ports.contains(&port)
            || !Diag::open().and_then(|host| host.has_server_on(port)).unwrap_or(false)
            || self.has_server_inside(state, port).unwrap_or(false)
            || self.with_routes(|routes| routes.is_ruled(ip, port))
        {
            return;
        }
        self.rules.traffic().note_closed_port(port);
    }
}
