//! Opens a TCP connection, within a limit of time.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::TcpStream;

pub const TIMEOUT: Duration = Duration::from_secs(30);
/// For an address that has others after it: a dead IPv6 route must not use up the client's patience.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(ErrorKind::TimedOut.into()))
}

/// Tries the addresses in turn, the two families alternating.
pub async fn to_any(mut left: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let (mut next, mut first_error) = (0, None);
    while !left.is_empty() {
        let address = left.remove(next);
        let timeout = if left.is_empty() { TIMEOUT } else { SHORT_TIMEOUT };
        match within(timeout, TcpStream::connect(address)).await {
            Ok(socket) => return for_relay(socket),
            Err(error) => first_error = first_error.or(Some(error)),
        }
        next = left.iter().position(|other| other.is_ipv4() != address.is_ipv4()).unwrap_or(0);
    }
    Err(first_error.unwrap_or_else(|| io::Error::other("it has no address")))
}

/// Readies a socket to pass on what another has sent.
pub fn for_relay(socket: TcpStream) -> io::Result<TcpStream> {
    // The sender has chosen its packets already, and a second delay would add up.
    socket.set_nodelay(true)?;
    if socket.local_addr()?.ip().to_canonical().is_loopback() {
        // Nothing is congested there, and BBR would pace each packet with a timer. If the host
        // refuses this one, the transfer is only slower.
        let _ = rustix::net::sockopt::set_tcp_congestion(&socket, "reno");
    }
    Ok(socket)
}
