//! SOCKS5 (RFC 1928): CONNECT, with no authentication.

use std::io::{self, Read, Write};
use std::net::IpAddr;

use super::connections::Connection;
use super::dial::{Dialer, Failure, Purpose};
use super::head::Incoming;
use super::relay;
use crate::policy::Host;

pub const VERSION: u8 = 5;
const NO_AUTHENTICATION: u8 = 0;
const NO_ACCEPTABLE_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

#[derive(Clone, Copy)]
enum Reply {
    Succeeded = 0,
    NotAllowed = 2,
    HostUnreachable = 4,
    CommandNotSupported = 7,
    AddressNotSupported = 8,
}

pub fn serve(dialer: &Dialer, connection: &Connection, mut incoming: Incoming) -> io::Result<()> {
    let mut client = incoming.socket;
    let [_version] = incoming.bytes()?;
    if !read_counted(&mut incoming)?.contains(&NO_AUTHENTICATION) {
        return client.write_all(&[VERSION, NO_ACCEPTABLE_METHOD]);
    }
    client.write_all(&[VERSION, NO_AUTHENTICATION])?;
    let mut reply =
        |reply: Reply| client.write_all(&[VERSION, reply as u8, 0, IPV4, 0, 0, 0, 0, 0, 0]);

    let [version, command, _reserved, kind] = incoming.bytes()?;
    let address = |address: IpAddr| Some(Host::Address(Host::normal_address(address)));
    let host = match kind {
        IPV4 => address(incoming.bytes::<4>()?.into()),
        IPV6 => address(incoming.bytes::<16>()?.into()),
        NAME => String::from_utf8_lossy(&read_counted(&mut incoming)?).parse().ok(),
        _ => return reply(Reply::AddressNotSupported),
    };
    let port = u16::from_be_bytes(incoming.bytes()?);
    if (version, command) != (VERSION, CONNECT) {
        return reply(Reply::CommandNotSupported);
    }
    let Some(host) = host else { return reply(Reply::AddressNotSupported) };
    let server = match dialer.dial(connection, &host, port, Purpose::Tunnel) {
        Ok(dialled) => dialled.socket,
        Err(Failure::Refused(_)) => return reply(Reply::NotAllowed),
        Err(Failure::Unreachable(_)) => return reply(Reply::HostUnreachable),
    };
    reply(Reply::Succeeded)?;
    incoming.hand_over(&server)?;
    relay::both_ways(connection, client, &server)
}

fn read_counted(incoming: &mut Incoming) -> io::Result<Vec<u8>> {
    let [length] = incoming.bytes()?;
    let mut bytes = vec![0; length.into()];
    incoming.reader.read_exact(&mut bytes).map(|()| bytes)
}
