//! Takes the sandbox's DNS queries, by UDP or by TCP.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use super::shared::Shared;
use crate::net::decide::{Decision, filter};
use crate::net::names::Leads;

const LARGEST_QUERY: usize = 1232;

pub async fn serve_udp(
    shared: Arc<Shared>,
    socket: std::net::UdpSocket,
    search_domains: Vec<String>,
) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let (socket, mut query) = (UdpSocket::from_std(socket)?, [0; LARGEST_QUERY]);
    loop {
        let (length, client) = socket.recv_from(&mut query).await?;
        if let Some(reply) = answer(&shared, &query[..length], &search_domains) {
            // A client that misses it asks again.
            let _ = socket.send_to(&reply, client).await;
        }
    }
}

/// Each message comes after its length.
pub async fn serve_tcp(shared: &Shared, mut client: TcpStream) -> io::Result<()> {
    let mut buffer = [0; LARGEST_QUERY];
    loop {
        let length = usize::from(client.read_u16().await?);
        let query = buffer.get_mut(..length).ok_or(io::ErrorKind::InvalidData)?;
        client.read_exact(query).await?;
        let reply = answer(shared, query, &[]).ok_or(io::ErrorKind::InvalidData)?;
        client.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat()).await?;
    }
}

fn answer(shared: &Shared, query: &[u8], search_domains: &[String]) -> Option<Vec<u8>> {
    shared.names.answer(query, |host| {
        let network = shared.dialer.network();
        let decision = filter(&network, host, None);
        let has_no_rule = matches!(decision, Decision::Unlisted | Decision::AboveCeiling(_));
        if has_no_rule && crate::host::host_name().parse().as_ref() == Ok(host) {
            return Leads::ToLoopback;
        }
        // The question comes with the connection, which has a port and can wait.
        if decision.is_reachable() || (network.ask.value && decision == Decision::Unlisted) {
            return Leads::ToGateway;
        }
        if !is_guess(&host.to_string(), search_domains) {
            shared.dialer.rules.refuse(decision, host, None);
        }
        Leads::Nowhere
    })
}

/// Whether the C library seems to have added a search domain to a name that was whole.
fn is_guess(name: &str, search_domains: &[String]) -> bool {
    let before = |domain: &String| name.strip_suffix(domain.as_str())?.strip_suffix('.');
    search_domains.iter().filter_map(before).any(|rest| rest.contains('.'))
}
