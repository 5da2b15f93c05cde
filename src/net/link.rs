//! A way out for clients that know of no proxy.
//!
//! The gateway listens in a network namespace of its own, joined to the sandbox's by a virtual
//! cable. A listener in the sandbox's own would take its port from the servers there. No process
//! lives at the far end, and nothing leads on from it.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, socket_with};

use super::channel;
use super::openings::{Direct, RESOLVER, SANDBOX_ADDRESS};
use crate::sys::join;

const RESOLVER_SETTINGS: &str = "/run/sbx/resolv.conf";
const LOOPBACK: u32 = 1;
/// The interface's number at both ends.
const CABLE: u32 = 1000;
/// Both ends have it, so that neither needs ARP to find the other.
const HARDWARE_ADDRESS: [u8; 6] = [2, 0, 0, 0, 0, 1];
const LARGEST_PACKET: u32 = 65535;
const VETH_INFO_PEER: u16 = 1;

pub struct Link {
    pub resolver: UdpSocket,
    pub listeners: Vec<TcpListener>,
}

/// Init's part. It returns the two namespaces that [`lay`] takes.
pub fn prepare_inside() -> io::Result<[File; 2]> {
    Path::new(RESOLVER_SETTINGS).parent().map(std::fs::create_dir_all).transpose()?;
    std::fs::write(RESOLVER_SETTINGS, format!("nameserver {RESOLVER}\n"))?;
    Ok([File::open("/proc/self/ns/net")?, File::open("/proc/self/ns/mnt")?])
}

/// Call it before the command starts.
pub fn lay(network: BorrowedFd, mounts: BorrowedFd, direct: &Direct) -> io::Result<Link> {
    let mut link = None;
    join::as_owner_of(network, &mut || {
        let laid = connect_namespaces(network, direct)?;
        join::enter(mounts)?;
        rustix::mount::mount_bind(RESOLVER_SETTINGS, "/etc/resolv.conf")?;
        link = Some(laid);
        Ok(())
    })?;
    link.ok_or(io::ErrorKind::Interrupted.into())
}

/// After a failure the far namespace goes, and the cable and its routes with it.
fn connect_namespaces(sandbox: BorrowedFd, direct: &Direct) -> io::Result<Link> {
    join::enter(sandbox)?;
    let near = Netlink::open()?;
    crate::sys::leave_network()?;
    let far = Netlink::open()?;

    let end = |name: &[u8]| {
        let options = [
            attribute(libc::IFLA_IFNAME, name),
            attribute(libc::IFLA_ADDRESS, &HARDWARE_ADDRESS),
            attribute(libc::IFLA_MTU, &LARGEST_PACKET.to_ne_bytes()),
        ];
        [interface(CABLE, libc::IFF_NOARP), options.concat()].concat()
    };
    let peer =
        [end(b"sbx0\0"), attribute(libc::IFLA_NET_NS_FD, &sandbox.as_raw_fd().to_ne_bytes())];
    let data = attribute(libc::IFLA_INFO_DATA, &attribute(VETH_INFO_PEER, &peer.concat()));
    let kind = [attribute(libc::IFLA_INFO_KIND, b"veth"), data].concat();
    far.create(
        libc::RTM_NEWLINK,
        &[end(b"sbx1\0"), attribute(libc::IFLA_LINKINFO, &kind)].concat(),
    )?;
    for (side, index) in [(&far, LOOPBACK), (&far, CABLE), (&near, CABLE)] {
        side.ask(libc::RTM_NEWLINK, 0, &interface(index, libc::IFF_UP))?;
    }
    let address = [&[libc::AF_INET as u8, 32, 0, 0][..], &CABLE.to_ne_bytes()].concat();
    near.create(
        libc::RTM_NEWADDR,
        &[address, attribute(libc::IFA_LOCAL, &SANDBOX_ADDRESS.octets())].concat(),
    )?;
    far.create(libc::RTM_NEWROUTE, &route((SANDBOX_ADDRESS, 32), CABLE))?;
    for &range in &direct.ranges {
        far.create(libc::RTM_NEWROUTE, &route(range, LOOPBACK))?;
        near.create(libc::RTM_NEWROUTE, &route(range, CABLE))?;
    }

    let listen = |&port: &u16| channel::listen(Ipv4Addr::UNSPECIFIED.into(), port);
    let listeners = direct.ports.iter().map(listen).collect::<io::Result<_>>()?;
    Ok(Link { resolver: UdpSocket::bind((RESOLVER, 53))?, listeners })
}

struct Netlink(OwnedFd);

impl Netlink {
    /// It speaks of the namespace that it was opened in.
    fn open() -> io::Result<Self> {
        Ok(Self(socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?))
    }

    fn create(&self, kind: u16, body: &[u8]) -> io::Result<()> {
        self.ask(kind, libc::NLM_F_CREATE, body)
    }

    fn ask(&self, kind: u16, flags: i32, body: &[u8]) -> io::Result<()> {
        const HEADER: usize = 16;
        let length = ((HEADER + body.len()) as u32).to_ne_bytes();
        let flags = ((flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16).to_ne_bytes();
        let message = [&length[..], &kind.to_ne_bytes(), &flags, &[0; 8], body].concat();
        rustix::net::send(&self.0, &message, SendFlags::empty())?;
        let mut answer = [0; HEADER + 4];
        rustix::io::retry_on_intr(|| rustix::net::recv(&self.0, &mut answer, RecvFlags::empty()))?;
        let [.., a, b, c, d] = answer;
        match i32::from_ne_bytes([a, b, c, d]) {
            0 => Ok(()),
            error => Err(io::Error::from_raw_os_error(-error)),
        }
    }
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = 4 + value.len();
    let mut bytes = [&(length as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(length.next_multiple_of(4), 0);
    bytes
}

/// A `struct ifinfomsg` that turns `flags` on.
fn interface(index: u32, flags: i32) -> Vec<u8> {
    [0, index, flags as u32, flags as u32].into_iter().flat_map(u32::to_ne_bytes).collect()
}

/// A `struct rtmsg` and its attributes. A range that leads to the loopback is this side's own.
fn route((network, length): (Ipv4Addr, u8), interface: u32) -> Vec<u8> {
    let (table, scope, kind) = match interface {
        LOOPBACK => (libc::RT_TABLE_LOCAL, libc::RT_SCOPE_HOST, libc::RTN_LOCAL),
        _ => (libc::RT_TABLE_MAIN, libc::RT_SCOPE_LINK, libc::RTN_UNICAST),
    };
    let header =
        [libc::AF_INET as u8, length, 0, 0, table, libc::RTPROT_STATIC, scope, kind, 0, 0, 0, 0];
    let (to, by) = (
        attribute(libc::RTA_DST, &network.octets()),
        attribute(libc::RTA_OIF, &interface.to_ne_bytes()),
    );
    [&header[..], &to, &by].concat()
}
