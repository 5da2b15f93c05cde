//! Ports of the host's loopback that lead into a sandbox, this one or any other.
//!
//! While a port is published, an abstract Unix socket bears its number. Such names belong to the
//! network namespace, as the port does, and vanish with their process.

use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use super::channel;

fn marker_address(port: u16) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("sbx-published-{port}"))
}

/// The marker must outlive the listeners.
pub fn publish(port: u16) -> io::Result<(UnixDatagram, Vec<TcpListener>)> {
    let marker = UnixDatagram::bind_addr(&marker_address(port)?)?;
    Ok((marker, channel::listen_on_localhost(port)?))
}

pub fn is_published(port: u16) -> io::Result<bool> {
    match UnixDatagram::unbound()?.connect_addr(&marker_address(port)?) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(false),
        result => result.map(|()| true),
    }
}
