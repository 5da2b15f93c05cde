//! The HTTP proxy: CONNECT, or one plain request on each connection, so that each is judged.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use super::connections::{self, Connection};
use super::dial::{Dialer, Dialled, Failure, Purpose};
use super::head::{Incoming, LARGEST, PATIENCE};
use super::relay;
use super::request::{Body, Plain, Request, closing_response, may_start_request};

/// How long a client may go on sending after an error, before the connection is reset.
const LINGER: Duration = Duration::from_secs(1);

pub fn serve(dialer: &Dialer, connection: &Connection, mut incoming: Incoming) -> io::Result<()> {
    let client = incoming.socket;
    let (status, message) = match open(dialer, connection, &mut incoming) {
        Ok((Some(plain), server)) => return forward(connection, incoming, &plain, &server),
        Ok((None, Dialled { socket: server, .. })) => {
            { client }.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
            incoming.hand_over(&server)?;
            return relay::both_ways(connection, client, &server);
        }
        Err(error) => error,
    };
    answer(client, status, &message)?;
    connection.mark_delivered();
    // Closing with bytes unread would reset the connection, and might destroy the answer.
    io::copy(&mut Incoming::new(client, Some(LINGER)).reader, &mut io::sink()).map(drop)
}

pub fn turn_away(client: &TcpStream) -> io::Result<()> {
    answer(client, 503, &format!("over the limit of {} connections at once", connections::MOST))
}

fn open<'a>(
    dialer: &'a Dialer,
    connection: &Connection,
    incoming: &mut Incoming,
) -> Result<(Option<Plain>, Dialled<'a>), (u16, String)> {
    let head = incoming.head(may_start_request).map_err(|error| match error.kind() {
        ErrorKind::TimedOut => (408, format!("no whole request came in {} s", PATIENCE.as_secs())),
        ErrorKind::FileTooLarge => {
            (431, format!("the head is over the limit of {} KiB", LARGEST / 1024))
        }
        _ => (400, "bad request: it is neither HTTP nor SOCKS5".into()),
    })?;
    let Request { host, port, plain } =
        Request::parse(&head).map_err(|cause| (400, format!("bad request: {cause}")))?;
    if plain.as_ref().is_some_and(Plain::is_echoed) {
        return Err((405, "TRACE is not passed on; use CONNECT".into()));
    }
    let purpose = if plain.is_some() { Purpose::PlainHttp } else { Purpose::Tunnel };
    match dialer.dial(connection, &host, port, purpose) {
        Ok(server) => Ok((plain, server)),
        Err(Failure::Refused(message)) => Err((403, message)),
        Err(Failure::Unreachable(message)) => Err((502, message)),
    }
}

/// The message is in the status line too, which is all that most clients show of a failed CONNECT.
fn answer(mut client: &TcpStream, status: u16, message: &str) -> io::Result<()> {
    let message: String = (message.chars().take(1000))
        .map(|c| if c.is_ascii_graphic() || c == ' ' { c } else { '?' })
        .collect();
    let body = format!("sbx: {message}\n");
    let response = format!(
        "HTTP/1.1 {status} sbx: {message}\r\nContent-Type: text/plain\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    client.write_all(response.as_bytes())?;
    client.shutdown(Shutdown::Write)
}

fn forward(
    connection: &Connection,
    mut incoming: Incoming,
    request: &Plain,
    dialled: &Dialled,
) -> io::Result<()> {
    let (client, mut server) = (incoming.socket, &*dialled.socket);
    server.write_all(&request.head(dialled.upstream.map(|proxy| proxy.authorization.as_str())))?;
    incoming.lift_deadline()?;
    let send = move || {
        let sent = send_body(&mut incoming, request.body, server);
        // Whatever follows the body has not been judged, and goes nowhere.
        relay::end(
            server,
            sent.and_then(|()| io::copy(&mut incoming.reader, &mut io::sink()).map(drop)),
        );
    };
    let receive = || match pass_response_head(server, client, dialled.upstream.is_some()) {
        Ok(()) => relay::one_way(server, client),
        Err(error) => drop(answer(client, 502, &format!("no usable answer came: {error}"))),
    };
    relay::at_once(connection, send, receive)
}

fn send_body(incoming: &mut Incoming, body: Body, server: &TcpStream) -> io::Result<()> {
    let send = |incoming: &mut Incoming, length: u64| {
        let sent = io::copy(&mut (&mut incoming.reader).take(length), &mut { server })?;
        if sent == length { Ok(()) } else { Err(io::Error::from(ErrorKind::UnexpectedEof)) }
    };
    if let Body::Length(length) = body {
        return send(incoming, length);
    }
    // The framing is written afresh, without extensions or trailers.
    loop {
        let mut line = Vec::new();
        incoming.line(&mut line)?;
        let Ok(httparse::Status::Complete((_, length))) = httparse::parse_chunk_size(&line) else {
            return Err(ErrorKind::InvalidData.into());
        };
        if length == 0 {
            return { server }.write_all(b"0\r\n\r\n");
        }
        { server }.write_all(format!("{length:x}\r\n").as_bytes())?;
        send(incoming, length)?;
        if incoming.bytes()? != *b"\r\n" {
            return Err(ErrorKind::InvalidData.into());
        }
        { server }.write_all(b"\r\n")?;
    }
}

fn pass_response_head(
    server: &TcpStream,
    mut client: &TcpStream,
    is_proxy: bool,
) -> io::Result<()> {
    let mut incoming = Incoming::new(server, None);
    loop {
        let head = incoming.head(|_| true)?;
        match closing_response(&head).ok_or(ErrorKind::InvalidData)? {
            (100..200, _) => client.write_all(&head)?,
            // The client would take it for a demand of sbx's own.
            (407, _) if is_proxy => {
                return Err(io::Error::other("the upstream proxy answered 407"));
            }
            (_, closing) => {
                client.write_all(&closing)?;
                return incoming.hand_over(client);
            }
        }
    }
}
