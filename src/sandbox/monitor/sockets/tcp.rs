//! A command's TCP sockets: each leads to the gateway, or to a server on the loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};

use super::{Progress, start_connecting};
use crate::net::route::Route;
use crate::net::{LiveNetwork, Servers};

pub struct Tcp {
    pub network: Arc<LiveNetwork>,
    pub servers: Arc<Servers>,
}

/// Nothing that it sends or listens for passes another interface. Only a capability could untie it.
pub fn make(family: AddressFamily, flags: SocketFlags) -> io::Result<OwnedFd> {
    let socket = rustix::net::socket_with(family, SocketType::STREAM, flags, None)?;
    crate::sys::tie_to_interface(socket.as_fd(), c"lo")?;
    Ok(socket)
}

impl Tcp {
    pub(super) fn connect(
        &self,
        socket: &OwnedFd,
        mut address: SocketAddr,
    ) -> io::Result<Progress> {
        // The kernel takes "any address" for the loopback.
        address.set_ip(loopback_if_any(address.ip()));
        match self.network.route(address) {
            Route::Gateway(service) => {
                let door = self.network.door().ok_or(Errno::NETUNREACH)?;
                let connect = |door| {
                    start_connecting(socket, &door)?;
                    Ok(rustix::net::getsockname(socket)?.try_into()?)
                };
                door.lead_in(address, service, connect).map(|()| Progress::Done)
            }
            Route::Shared => start_connecting(socket, &address),
            Route::Nowhere if !is_local(address.ip()) => {
                self.network.refuse(address);
                Err(Errno::NETUNREACH.into())
            }
            _ if self.servers.is_at(address)? => start_connecting(socket, &address),
            _ => Err(Errno::CONNREFUSED.into()),
        }
    }

    pub(super) fn bind(&self, socket: &OwnedFd, address: SocketAddr) -> io::Result<()> {
        let port = address.port();
        if port != 0 {
            // The command has no capability, whatever sbx has.
            if port < first_unprivileged_port() {
                return Err(Errno::ACCESS.into());
            }
            if self.network.takes_port(port) || self.would_share_a_port(socket, address)? {
                return Err(Errno::ADDRINUSE.into());
            }
        }
        rustix::net::bind(socket, &address)?;
        self.servers.note_bound(SocketAddr::try_from(rustix::net::getsockname(socket)?)?.port());
        Ok(())
    }

    pub(super) fn listen(&self, socket: &OwnedFd, backlog: i32) -> io::Result<()> {
        let local = || SocketAddr::try_from(rustix::net::getsockname(socket)?);
        let before = local()?;
        if before.port() != 0 && self.would_share_a_port(socket, before)? {
            return Err(Errno::ADDRINUSE.into());
        }
        rustix::net::listen(socket, backlog)?;
        let port = local()?.port();
        self.servers.add(port, sockopt::socket_cookie(socket)?);
        self.network.expect_server(port);
        Ok(())
    }

    /// With SO_REUSEPORT on both sides, the kernel would let it take a host service's connections.
    fn would_share_a_port(&self, socket: &OwnedFd, address: SocketAddr) -> io::Result<bool> {
        let mut covered = vec![loopback_if_any(address.ip())];
        if address.ip() == Ipv6Addr::UNSPECIFIED && !sockopt::ipv6_v6only(socket)? {
            covered.push(Ipv4Addr::LOCALHOST.into());
        }
        for ip in covered {
            if self.servers.is_another_at((ip, address.port()).into())? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn loopback_if_any(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        _ if ip.to_canonical().is_unspecified() => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
        _ => ip,
    }
}

/// Whether the address is this machine's. Nothing is sent.
fn is_local(ip: IpAddr) -> bool {
    let ip = ip.to_canonical();
    ip.is_loopback() || (!ip.is_multicast() && UdpSocket::bind((ip, 0)).is_ok())
}

fn first_unprivileged_port() -> u16 {
    let setting = std::fs::read_to_string("/proc/sys/net/ipv4/ip_unprivileged_port_start");
    setting.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(1024)
}
