//! Sockets on either loopback, and their passage between the sandbox's init and the gateway.
//!
//! Init sends its listeners and then an empty message. After that the gateway may ask, by a byte that
//! names the address family, for a new socket: one made inside connects inside, whoever holds it.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};

pub const LOOPBACKS: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
pub const ASK_IPV4: u8 = 4;
pub const ASK_IPV6: u8 = 6;
/// Tags a listener as the ssh agent's.
pub const AGENT: u8 = 1;
const BACKLOG: i32 = 4096;

pub fn listen(address: IpAddr, port: u16) -> io::Result<TcpListener> {
    let listener = TcpListener::bind((address, port))?;
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Listens wherever `localhost` may lead. A machine need not have IPv6.
pub fn listen_on_localhost(port: u16) -> io::Result<Vec<TcpListener>> {
    let [v4, v6] = LOOPBACKS;
    let mut listeners = vec![listen(v4, port)?];
    match listen(v6, port) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
        result => listeners.extend(result),
    }
    Ok(listeners)
}

/// `asked` names the address family.
pub fn new_socket(asked: u8) -> io::Result<OwnedFd> {
    let family = if asked == ASK_IPV6 { AddressFamily::INET6 } else { AddressFamily::INET };
    Ok(rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

pub fn send(channel: impl AsFd, tag: u8, socket: Option<BorrowedFd>) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if socket.is_some() {
        control.push(SendAncillaryMessage::ScmRights(socket.as_slice()));
    }
    let tag = [tag];
    let data = [IoSlice::new(&tag)];
    retry_on_intr(|| rustix::net::sendmsg(&channel, &data, &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

pub fn receive(channel: impl AsFd) -> io::Result<(u8, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut tag = [0];
    let received = retry_on_intr(|| {
        let data = &mut [IoSliceMut::new(&mut tag)];
        rustix::net::recvmsg(&channel, data, &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    if received.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    Ok((tag[0], socket))
}
