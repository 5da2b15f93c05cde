//! Takes the sandbox's DNS queries, by UDP or by TCP.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use super::shared::Shared;
use crate::net::decide;

const LARGEST_QUERY: usize = 1232;

pub async fn serve_udp(shared: Arc<Shared>, socket: std::net::UdpSocket) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let (socket, mut query) = (UdpSocket::from_std(socket)?, [0; LARGEST_QUERY]);
    loop {
        let (length, client) = socket.recv_from(&mut query).await?;
        if let Some(reply) = answer(&shared, &query[..length]) {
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
        let reply = answer(shared, query).ok_or(io::ErrorKind::InvalidData)?;
        client.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat()).await?;
    }
}

fn answer(shared: &Shared, query: &[u8]) -> Option<Vec<u8>> {
    shared.names.answer(query, |host| {
        let decision = decide::filter(&shared.dialer.network, host, None);
        if decision.is_reachable() {
            shared.dialer.traffic().note_lookup(host);
        } else {
            shared.dialer.refuse(decision, host, None);
        }
        decision.is_reachable()
    })
}
