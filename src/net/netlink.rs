//! Makes interfaces, addresses and routes, through netlink's routing protocol.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, socket_with};

pub const LOOPBACK: u32 = 1;

pub struct Netlink(OwnedFd);

impl Netlink {
    /// It speaks of the namespace that it was opened in.
    pub fn open() -> io::Result<Self> {
        Ok(Self(socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?))
    }

    pub fn create(&self, kind: u16, body: &[u8]) -> io::Result<()> {
        self.ask(kind, libc::NLM_F_CREATE, body)
    }

    pub fn ask(&self, kind: u16, flags: i32, body: &[u8]) -> io::Result<()> {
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

pub fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = 4 + value.len();
    let mut bytes = [&(length as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(length.next_multiple_of(4), 0);
    bytes
}

/// A `struct ifinfomsg` that turns `flags` on.
pub fn interface(index: u32, flags: i32) -> Vec<u8> {
    [0, index, flags as u32, flags as u32].into_iter().flat_map(u32::to_ne_bytes).collect()
}

/// A `struct rtmsg` and its attributes. A range that leads to the loopback is this side's own.
pub fn route((network, length): (Ipv4Addr, u8), interface: u32) -> Vec<u8> {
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

/// A `struct ifaddrmsg` and its attribute.
pub fn address(ip: Ipv4Addr, interface: u32) -> Vec<u8> {
    let header = [libc::AF_INET as u8, 32, 0, 0];
    [&header[..], &interface.to_ne_bytes(), &attribute(libc::IFA_LOCAL, &ip.octets())].concat()
}
