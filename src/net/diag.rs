//! Asks the kernel which socket listens at an address, through netlink's `sock_diag`.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::channel::LOOPBACKS;
use super::netlink::LOOPBACK;

const HEADER: usize = 16;
const BY_FAMILY: u16 = 20;
const ALL_STATES: [u8; 4] = [0xff; 4];
const ANY_COOKIE: [u8; 8] = [0xff; 8];
const SHOW_FILE: u32 = 2;
const FILE_ATTRIBUTE: u16 = 1;

/// A Unix socket. Its cookie is a number that the kernel never gives to another.
pub struct UnixSocket {
    pub cookie: u64,
    /// The device of the filesystem that holds its file, and the low half of that file's inode.
    pub file: Option<(u64, u32)>,
}

/// It speaks of the network namespace that it was opened in.
pub struct Diag(OwnedFd);

impl Diag {
    pub fn open() -> io::Result<Self> {
        let (family, flags) = (AddressFamily::NETLINK, SocketFlags::CLOEXEC);
        Ok(Self(rustix::net::socket_with(
            family,
            SocketType::RAW,
            flags,
            Some(netlink::SOCK_DIAG),
        )?))
    }

    /// Whether a client on the loopback would find a server on this port.
    pub fn has_server_on(&self, port: u16) -> io::Result<bool> {
        for ip in LOOPBACKS {
            if listener_in(self, (ip, port).into(), LOOPBACK)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The cookie of the listener that would take a connection to `address` from the interface with
/// this index. With 0, a listener that is tied to an interface is not found.
pub fn tcp_listener(address: SocketAddr, interface: u32) -> io::Result<Option<u64>> {
    listener_in(&Diag::open()?, address, interface)
}

fn listener_in(kernel: &Diag, address: SocketAddr, interface: u32) -> io::Result<Option<u64>> {
    let mut local = [0; 16];
    let family = match address.ip().to_canonical() {
        IpAddr::V4(ip) => {
            local[..4].copy_from_slice(&ip.octets());
            libc::AF_INET
        }
        IpAddr::V6(ip) => {
            local = ip.octets();
            libc::AF_INET6
        }
    };
    // A `struct inet_diag_req_v2`, with no remote port and no remote address.
    let request = [
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0][..],
        &ALL_STATES,
        &address.port().to_be_bytes(),
        &[0; 2],
        &local,
        &[0; 16],
        &interface.to_ne_bytes(),
        &ANY_COOKIE,
    ];
    ask(kernel, &request.concat())?.map(|answer| cookie_at(&answer, 44)).transpose()
}

/// The socket with this inode, unless it has been closed.
pub fn unix_socket(inode: u32) -> io::Result<Option<UnixSocket>> {
    // A `struct unix_diag_req`.
    let request = [
        &[libc::AF_UNIX as u8, 0, 0, 0][..],
        &ALL_STATES,
        &inode.to_ne_bytes(),
        &SHOW_FILE.to_ne_bytes(),
        &ANY_COOKIE,
    ];
    let Some(answer) = ask(&Diag::open()?, &request.concat())? else { return Ok(None) };
    // The attribute that was asked for comes first, after a `struct unix_diag_msg`.
    let mut file = None;
    if answer.get(18..20) == Some(&FILE_ATTRIBUTE.to_ne_bytes()) {
        let device = word_at(&answer, 24)?;
        file = Some((rustix::fs::makedev(device >> 20, device & 0xf_ffff), word_at(&answer, 20)?));
    }
    Ok(Some(UnixSocket { cookie: cookie_at(&answer, 8)?, file }))
}

/// The body of the answer, or `None` if there is no such socket.
fn ask(Diag(kernel): &Diag, request: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let length = ((HEADER + request.len()) as u32).to_ne_bytes();
    let flags = (libc::NLM_F_REQUEST as u16).to_ne_bytes();
    let message = [&length[..], &BY_FAMILY.to_ne_bytes(), &flags, &[0; 8], request].concat();
    rustix::net::send(kernel, &message, SendFlags::empty())?;
    let mut answer = [0; 256];
    let (length, _) = retry_on_intr(|| rustix::net::recv(kernel, &mut answer, RecvFlags::empty()))?;
    let body = answer.get(HEADER..length).ok_or(io::ErrorKind::InvalidData)?;
    if answer[4..6] == BY_FAMILY.to_ne_bytes() {
        return Ok(Some(body.into()));
    }
    match (word_at(body, 0)? as i32).wrapping_neg() {
        error if error == Errno::NOENT.raw_os_error() => Ok(None),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

fn word_at(bytes: &[u8], offset: usize) -> io::Result<u32> {
    let word = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    Ok(u32::from_ne_bytes(*word.ok_or(io::ErrorKind::InvalidData)?))
}

fn cookie_at(bytes: &[u8], offset: usize) -> io::Result<u64> {
    Ok(u64::from(word_at(bytes, offset)?) | u64::from(word_at(bytes, offset + 4)?) << 32)
}
