//! A way out for clients that know of no proxy.
//!
//! The gateway listens in a network namespace of its own, joined to the sandbox's by a virtual
//! cable. A listener in the sandbox's own would take its port from the servers there. No process
//! lives at the far end, and nothing leads on from it.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;

use ipnet::Ipv4Net;

use super::channel;
use super::namespace::Namespace;
use super::netlink::{LOOPBACK, Netlink, address, attribute, interface, route};
use super::openings::SANDBOX_ADDRESS;

/// The interface's number at both ends.
const CABLE: u32 = 1000;
/// Both ends have it, so that neither needs ARP to find the other.
const HARDWARE_ADDRESS: [u8; 6] = [2, 0, 0, 0, 0, 1];
const LARGEST_PACKET: u32 = 65535;
const VETH_INFO_PEER: u16 = 1;
/// A command chooses which ports and addresses it dials, and each costs a descriptor or a route.
const MOST_PORTS: usize = 256;
const MOST_RANGES: usize = 4096;

pub struct Link {
    far: Namespace,
    /// For the sandbox's end, and for the far one.
    settings: [Netlink; 2],
    ranges: Vec<Ipv4Net>,
    ports: Vec<u16>,
}

impl Link {
    /// After a failure the far namespace goes, and the cable with it.
    pub fn lay(sandbox: &Namespace) -> io::Result<Self> {
        sandbox.within(|| {
            let near = Netlink::open()?;
            crate::sys::leave_network()?;
            let far = Netlink::open()?;
            connect(&near, &far, sandbox)?;
            let namespace = Namespace(File::open("/proc/self/ns/net")?.into());
            Ok(Self {
                far: namespace,
                settings: [near, far],
                ranges: Vec::new(),
                ports: Vec::new(),
            })
        })
    }

    /// Leads the connections to these addresses to the far end.
    pub fn add_range(&mut self, range: Ipv4Net) -> io::Result<()> {
        if self.ranges.iter().any(|known| known.contains(&range)) {
            return Ok(());
        }
        if self.ranges.len() == MOST_RANGES {
            return Err(io::Error::other(format!("it leads to {MOST_RANGES} addresses already")));
        }
        let ([near, far], to) = (&self.settings, (range.network(), range.prefix_len()));
        self.far.within(|| {
            far.create(libc::RTM_NEWROUTE, &route(to, LOOPBACK))?;
            near.create(libc::RTM_NEWROUTE, &route(to, CABLE))
        })?;
        self.ranges.push(range);
        Ok(())
    }

    /// A listener at the far end, unless there is one on that port.
    pub fn add_port(&mut self, port: u16) -> io::Result<Option<TcpListener>> {
        if self.ports.contains(&port) {
            return Ok(None);
        }
        if self.ports.len() == MOST_PORTS {
            return Err(io::Error::other(format!("it has {MOST_PORTS} ports open already")));
        }
        let listener = self.far.within(|| channel::listen(Ipv4Addr::UNSPECIFIED.into(), port))?;
        self.ports.push(port);
        Ok(Some(listener))
    }
}

fn connect(near: &Netlink, far: &Netlink, sandbox: &Namespace) -> io::Result<()> {
    let end = |name: &[u8]| {
        let options = [
            attribute(libc::IFLA_IFNAME, name),
            attribute(libc::IFLA_ADDRESS, &HARDWARE_ADDRESS),
            attribute(libc::IFLA_MTU, &LARGEST_PACKET.to_ne_bytes()),
        ];
        [interface(CABLE, libc::IFF_NOARP), options.concat()].concat()
    };
    let peer =
        [end(b"sbx0\0"), attribute(libc::IFLA_NET_NS_FD, &sandbox.0.as_raw_fd().to_ne_bytes())];
    let data = attribute(libc::IFLA_INFO_DATA, &attribute(VETH_INFO_PEER, &peer.concat()));
    let kind = [attribute(libc::IFLA_INFO_KIND, b"veth"), data].concat();
    let cable = [end(b"sbx1\0"), attribute(libc::IFLA_LINKINFO, &kind)].concat();
    far.create(libc::RTM_NEWLINK, &cable)?;
    for (side, index) in [(far, LOOPBACK), (far, CABLE), (near, CABLE)] {
        side.ask(libc::RTM_NEWLINK, 0, &interface(index, libc::IFF_UP))?;
    }
    near.create(libc::RTM_NEWADDR, &address(SANDBOX_ADDRESS, CABLE))?;
    far.create(libc::RTM_NEWROUTE, &route((SANDBOX_ADDRESS, 32), CABLE))
}
