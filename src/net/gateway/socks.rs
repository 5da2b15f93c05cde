//! The handshake of SOCKS5 (RFC 1928): CONNECT, with no authentication.

use std::io;
use std::net::IpAddr;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::policy::Host;

pub const VERSION: u8 = 5;
const NO_AUTHENTICATION: u8 = 0;
const NO_ACCEPTABLE_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

#[derive(Clone, Copy)]
pub enum Reply {
    Succeeded = 0,
    NotAllowed = 2,
    HostUnreachable = 4,
    CommandNotSupported = 7,
    AddressNotSupported = 8,
}

impl Reply {
    pub fn to_bytes(self) -> Vec<u8> {
        vec![VERSION, self as u8, 0, IPV4, 0, 0, 0, 0, 0, 0]
    }
}

/// Where the client wants to go, or the bytes that turn it away.
pub async fn read_request(
    client: &mut (impl AsyncRead + AsyncWrite + Unpin),
) -> io::Result<Result<(Host, u16), Vec<u8>>> {
    let [_version] = read(client).await?;
    if !read_counted(client).await?.contains(&NO_AUTHENTICATION) {
        return Ok(Err(vec![VERSION, NO_ACCEPTABLE_METHOD]));
    }
    client.write_all(&[VERSION, NO_AUTHENTICATION]).await?;
    let [version, command, _reserved, kind] = read(client).await?;
    let address = |address: IpAddr| Some(Host::Address(Host::normal_address(address)));
    let host = match kind {
        IPV4 => address(read::<4>(client).await?.into()),
        IPV6 => address(read::<16>(client).await?.into()),
        NAME => String::from_utf8_lossy(&read_counted(client).await?).parse().ok(),
        _ => return Ok(Err(Reply::AddressNotSupported.to_bytes())),
    };
    let port = client.read_u16().await?;
    if (version, command) != (VERSION, CONNECT) {
        return Ok(Err(Reply::CommandNotSupported.to_bytes()));
    }
    Ok(host.map(|host| (host, port)).ok_or_else(|| Reply::AddressNotSupported.to_bytes()))
}

async fn read<const N: usize>(client: &mut (impl AsyncRead + Unpin)) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}

async fn read_counted(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}
