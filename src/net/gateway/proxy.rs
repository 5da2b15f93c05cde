//! The ways in which a client names a host: an HTTP proxy's, SOCKS5's, or by dialling it.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::connect::within;
use super::dial::Failure;
use super::shared::Shared;
use super::slots::{self, Destination, Slot};
use super::socks::{self, Reply};
use super::upstream::Purpose;
use super::{explore, forward, relay};
use crate::net::decide::{Scrutiny, scrutiny};
use crate::net::http::{Opening, Rejection, read_opening};
use crate::policy::Host;

/// For the whole of the first request's head, however it is dripped.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a client may go on sending after an error, before the connection is reset.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Connect,
    Socks,
    Direct,
}

pub async fn serve(
    shared: &Arc<Shared>,
    slot: &Arc<Slot>,
    mut client: TcpStream,
) -> io::Result<()> {
    let mut first = [0];
    if within(PATIENCE, client.peek(&mut first)).await.is_ok() && first == [socks::VERSION] {
        return match within(PATIENCE, socks::read_request(&mut client)).await? {
            Ok(to) => tunnel(shared, slot, client, to, Route::Socks, Vec::new()).await,
            Err(answer) => part(slot, client, &answer).await,
        };
    }
    let mut bytes = Vec::with_capacity(1024);
    // A client that has sent nothing has had its time.
    let patience = if first == [0] { Duration::ZERO } else { PATIENCE };
    let late = || {
        let message = format!("no whole request came in {} s", PATIENCE.as_secs());
        Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, message))
    };
    let opening = tokio::time::timeout(patience, read_head(&mut client, &mut bytes)).await;
    match opening.unwrap_or_else(|_| Ok(late()))? {
        Ok(Opening::Connect(host, port, length)) => {
            tunnel(shared, slot, client, (host, port), Route::Connect, bytes.split_off(length))
                .await
        }
        Ok(_) => forward::as_proxy(shared, slot, client, bytes).await,
        Err(rejection) => part(slot, client, &rejection.to_bytes()).await,
    }
}

/// For a client that dialled the host's address, as the sandbox's resolver gave it.
pub async fn serve_direct(
    shared: &Arc<Shared>,
    slot: &Arc<Slot>,
    client: TcpStream,
    to: (Host, u16),
) -> io::Result<()> {
    tunnel(shared, slot, client, to, Route::Direct, Vec::new()).await
}

pub fn turn_away(client: BorrowedFd) {
    let message = format!("over the limit of {} connections at once", slots::MOST);
    let answer = Rejection::new(StatusCode::SERVICE_UNAVAILABLE, message).to_bytes();
    let _ = rustix::net::send(client, &answer, rustix::net::SendFlags::NOSIGNAL);
    let _ = rustix::net::shutdown(client, rustix::net::Shutdown::Write);
}

async fn read_head(
    client: &mut TcpStream,
    bytes: &mut Vec<u8>,
) -> io::Result<Result<Opening, Rejection>> {
    loop {
        if client.read_buf(bytes).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match read_opening(bytes) {
            Ok(Opening::Incomplete) => {}
            opening => return Ok(opening),
        }
    }
}

/// `early` is what the client has sent for the server already.
async fn tunnel(
    shared: &Arc<Shared>,
    slot: &Arc<Slot>,
    mut client: TcpStream,
    (host, port): (Host, u16),
    route: Route,
    early: Vec<u8>,
) -> io::Result<()> {
    let (dialer, host) = (&shared.dialer, shared.names.behind(host));
    let inside = if route == Route::Direct { None } else { dialer.inside(&host, port).await };
    if inside.is_none() {
        slot.leads_to(Destination::Host(host.clone(), port));
        explore::before_deciding(shared, &host, port).await;
        dialer.rules.ask_about(&host, port).await;
    }
    let server = match inside {
        Some(server) => Ok(Some(server)),
        None if scrutiny(&dialer.network(), &host, port) == Scrutiny::None => {
            dialer.dial(&host, port, Purpose::Tunnel).await.map(|dialled| Some(dialled.socket))
        }
        // The host is dialled for the first request that may go there.
        None => dialer.permit(&host, port).map(|()| None),
    };
    // Clients of a tunnel print its status at most, and not the cause.
    if let Err(Failure::Unreachable(message)) = &server {
        dialer.note_problem(&host, message.clone());
    }
    let server = match (server, route) {
        (Ok(server), _) => server,
        (Err(failure), Route::Connect) => {
            return part(slot, client, &Rejection::from(failure).to_bytes()).await;
        }
        (Err(Failure::Refused(_)), Route::Socks) => {
            return part(slot, client, &Reply::NotAllowed.to_bytes()).await;
        }
        (Err(Failure::Unreachable(_)), Route::Socks) => {
            return part(slot, client, &Reply::HostUnreachable.to_bytes()).await;
        }
        (Err(_), Route::Direct) => {
            relay::reset_on_close(&client);
            return Ok(());
        }
    };
    match route {
        Route::Connect => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?,
        Route::Socks => client.write_all(&Reply::Succeeded.to_bytes()).await?,
        Route::Direct => {}
    }
    let Some(mut server) = server else {
        return forward::in_tunnel(shared, slot, client, early, host, port).await;
    };
    server.write_all(&early).await?;
    shared.relay.both_ways(slot, &client, &server).await;
    Ok(())
}

async fn part(slot: &Slot, mut client: TcpStream, answer: &[u8]) -> io::Result<()> {
    slot.set_delivered(true);
    client.write_all(answer).await?;
    client.shutdown().await?;
    // Closing with bytes unread would reset the connection, and might destroy the answer.
    within(LINGER, tokio::io::copy(&mut client, &mut tokio::io::sink())).await.map(drop)
}
