//! Where a connection goes, by the address that a command dials. Pure.

use std::net::{IpAddr, SocketAddr};

use super::channel::LOOPBACKS;
use super::decide::{Decision, Scrutiny, filter, registry_on_loopback, scrutiny};
use super::openings::{MADE_UP, NAME_SERVICE_PORT, SANDBOX_ADDRESS};
use crate::policy::{Host, Network};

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
    /// To a group's registry, on this port of the host's loopback.
    Registry(u16),
    Agent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Gateway(Service),
    /// To whoever listens there, on the container's loopback.
    Shared,
    /// To a server of the sandbox's own, if one listens there.
    OwnServer,
    /// No rule allows that address.
    Nowhere,
}

pub struct Routes<'a> {
    pub network: &'a Network,
    /// The proxy's port.
    pub proxy: Option<u16>,
    /// Under `--container`.
    pub shares_loopback: bool,
}

impl Routes<'_> {
    pub fn of(&self, address: SocketAddr) -> Route {
        let (ip, port) = (address.ip().to_canonical(), address.port());
        let is_localhost = LOOPBACKS.contains(&ip);
        if is_localhost && let Some(service) = self.service_on(port) {
            return Route::Gateway(service);
        }
        let is_own = ip.is_loopback() || ip.is_unspecified() || ip == SANDBOX_ADDRESS;
        let decision = filter(self.network, &Host::Address(ip), Some(port));
        // The host's resolver would carry a name out, even from the loopback.
        if port == NAME_SERVICE_PORT && (is_own || !decision.is_reachable()) {
            return Route::Gateway(Service::Resolver);
        }
        if is_own {
            let is_shared = is_localhost && self.shares_loopback && !self.is_ruled(ip, port);
            return if is_shared { Route::Shared } else { Route::OwnServer };
        }
        // The gateway knows the name behind such an address, and judges that.
        let is_made_up = matches!(ip, IpAddr::V4(ip) if MADE_UP.contains(&ip));
        let is_question = self.network.ask.value && decision == Decision::Unlisted;
        if is_made_up || is_question || decision.is_reachable() {
            Route::Gateway(Service::Direct((ip, port).into()))
        } else {
            Route::Nowhere
        }
    }

    /// What takes this port of the loopback, as the sandbox sees it.
    pub fn service_on(&self, port: u16) -> Option<Service> {
        if self.proxy == Some(port) {
            return Some(Service::Proxy);
        }
        let connected = self.network.connect.iter().find(|ports| ports.value.from == port);
        match connected {
            Some(ports) => Some(Service::Connect(ports.value.to)),
            None => registry_on_loopback(self.network, port).map(|_| Service::Registry(port)),
        }
    }

    /// A straight connection would go round a rule that denies this port or reads its requests.
    pub fn is_ruled(&self, ip: IpAddr, port: u16) -> bool {
        [Host::Name("localhost".into()), Host::Address(ip)].iter().any(|host| {
            matches!(filter(self.network, host, Some(port)), Decision::Denied(_))
                || scrutiny(self.network, host, port) == Scrutiny::Rules
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::decide::tests::network;

    fn route(allow: &[&str], deny: &[&str], shares_loopback: bool, address: &str) -> Route {
        let network = &network(allow, deny);
        Routes { network, proxy: Some(61080), shares_loopback }.of(address.parse().unwrap())
    }

    #[test]
    fn only_an_allowed_address_and_the_resolver_lead_to_the_gateway() {
        let of = |address| route(&["192.0.2.1:443"], &[], false, address);
        let direct = Service::Direct("192.0.2.1:443".parse().unwrap());
        assert_eq!(of("[::ffff:192.0.2.1]:443"), Route::Gateway(direct));
        assert_eq!(of("192.0.2.53:53"), Route::Gateway(Service::Resolver));
        assert_eq!(of("127.0.0.1:61080"), Route::Gateway(Service::Proxy));
        assert_eq!(of("127.0.0.1:443"), Route::OwnServer);
        for other in ["192.0.2.1:80", "192.0.2.2:443", "[2001:db8::1]:443"] {
            assert_eq!(of(other), Route::Nowhere, "{other}");
        }
    }

    #[test]
    fn a_container_shares_neither_its_resolver_nor_a_denied_port() {
        let of = |address| route(&[], &["localhost:81"], true, address);
        assert_eq!(of("127.0.0.1:80"), Route::Shared);
        assert_eq!(of("[::1]:80"), Route::Shared);
        assert_eq!(of("127.0.0.1:53"), Route::Gateway(Service::Resolver));
        // Docker's resolver listens on a port of its own choice at this address.
        assert_eq!(of("127.0.0.11:40000"), Route::OwnServer);
        assert_eq!(of("127.0.0.1:81"), Route::OwnServer);
    }
}
