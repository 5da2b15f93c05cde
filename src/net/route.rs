//! Where a connection goes from a sandbox that has no network namespace. Pure.

use std::net::{IpAddr, SocketAddr};

use super::Openings;
use super::channel::LOOPBACKS;
use super::decide::{Decision, Scrutiny, filter, scrutiny};
use super::openings::RESOLVER;
use crate::policy::{Host, Network, Policy};

const NAME_SERVICE_PORT: u16 = 53;

/// What the gateway does with a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Proxy,
    /// For a client that dialled this address, and knows of no proxy.
    Direct(SocketAddr),
    Resolver,
    /// To this port of the host's loopback.
    Connect(u16),
    /// To this port of the sandbox's loopback.
    Publish(u16),
    Agent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Gateway(Service),
    /// To whoever listens there, on the container's loopback.
    Shared,
    /// To a server of the sandbox's own, if one listens there.
    OwnServer,
    /// Its address is allowed, but not on this port.
    ClosedPort,
    /// It asks for a name, and the sandbox has no resolver.
    NoResolver,
}

pub struct Routes {
    network: Network,
    openings: Openings,
    shares_loopback: bool,
}

impl Routes {
    pub fn new(policy: &Policy, openings: Option<&Openings>) -> Self {
        Self {
            network: policy.network.clone(),
            openings: openings.cloned().unwrap_or_default(),
            shares_loopback: policy.process.container.value,
        }
    }

    pub fn of(&self, address: SocketAddr) -> Route {
        let (ip, port) = (address.ip().to_canonical(), address.port());
        let is_localhost = LOOPBACKS.contains(&ip);
        if is_localhost && let Some(service) = self.service_on(port) {
            return Route::Gateway(service);
        }
        if ip != RESOLVER && self.openings.takes(address) {
            return Route::Gateway(Service::Direct((ip, port).into()));
        }
        // The host's resolver would carry a name out, even from the loopback.
        if port == NAME_SERVICE_PORT {
            return match self.openings.direct {
                Some(_) => Route::Gateway(Service::Resolver),
                None => Route::NoResolver,
            };
        }
        if self.openings.takes((ip, 0).into()) {
            Route::ClosedPort
        } else if is_localhost && self.shares_loopback && !self.is_ruled(ip, port) {
            Route::Shared
        } else {
            Route::OwnServer
        }
    }

    /// What takes this port of the loopback, as the sandbox sees it.
    pub fn service_on(&self, port: u16) -> Option<Service> {
        if self.openings.proxy == Some(port) {
            return Some(Service::Proxy);
        }
        let connected = self.network.connect.iter().find(|ports| ports.value.from == port);
        connected.map(|ports| Service::Connect(ports.value.to))
    }

    /// A straight connection would go round a rule that denies this port or reads its requests.
    fn is_ruled(&self, ip: IpAddr, port: u16) -> bool {
        [Host::Name("localhost".into()), Host::Address(ip)].iter().any(|host| {
            matches!(filter(&self.network, host, Some(port)), Decision::Denied(_))
                || scrutiny(&self.network, host, port) == Scrutiny::Rules
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::decide::tests::network;

    fn route(allow: &[&str], deny: &[&str], container: bool, address: &str) -> Route {
        let mut policy = Policy { network: network(allow, deny), ..Policy::default() };
        policy.process.container.value = container;
        Routes::new(&policy, Openings::of(&policy).unwrap().as_ref()).of(address.parse().unwrap())
    }

    #[test]
    fn only_an_allowed_address_and_the_resolver_lead_to_the_gateway() {
        let of = |address| route(&["192.0.2.1:443"], &[], false, address);
        let direct = Service::Direct("192.0.2.1:443".parse().unwrap());
        assert_eq!(of("[::ffff:192.0.2.1]:443"), Route::Gateway(direct));
        assert_eq!(of("192.0.2.53:53"), Route::Gateway(Service::Resolver));
        assert_eq!(of("127.0.0.1:61080"), Route::Gateway(Service::Proxy));
        assert_eq!(of("192.0.2.1:80"), Route::ClosedPort);
        for other in ["192.0.2.2:443", "[2001:db8::1]:443", "127.0.0.1:443"] {
            assert_eq!(of(other), Route::OwnServer, "{other}");
        }
    }

    #[test]
    fn a_container_shares_neither_its_resolver_nor_a_denied_port() {
        let of = |address| route(&[], &["localhost:81"], true, address);
        assert_eq!(of("127.0.0.1:80"), Route::Shared);
        assert_eq!(of("[::1]:80"), Route::Shared);
        assert_eq!(of("127.0.0.1:53"), Route::NoResolver);
        // Docker's resolver listens on a port of its own choice at this address.
        assert_eq!(of("127.0.0.11:40000"), Route::OwnServer);
        assert_eq!(of("127.0.0.1:81"), Route::OwnServer);
    }
}
