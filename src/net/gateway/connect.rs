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
            Ok(socket) => return without_delay(socket),
            Err(error) => first_error = first_error.or(Some(error)),
        }
        next = left.iter().position(|other| other.is_ipv4() != address.is_ipv4()).unwrap_or(0);
    }
    Err(first_error.unwrap_or_else(|| io::Error::other("it has no address")))
}

/// The sender has chosen its packets already, and a second delay would add up.
pub fn without_delay(socket: TcpStream) -> io::Result<TcpStream> {
    socket.set_nodelay(true).map(|()| socket)
}
