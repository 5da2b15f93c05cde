//! An answer whose rest is mere bytes, and needs no more HTTP: a WebSocket, or a large download.

use std::io;
use std::pin::Pin;
use std::sync::Arc;

use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::http::response::Parts;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::server::Server;
use super::shared::Shared;
use super::slots::Slot;
use super::stream::{Stream, Transport};
use crate::net::mask::Mask;

const BUFFER: usize = 16 * 1024;

pub struct Handover {
    /// With the start of a download.
    pub head: Vec<u8>,
    server: Stream,
    rest: Rest,
}

enum Rest {
    Download { length: u64 },
    WebSocket(Option<Arc<Mask>>),
}

impl Handover {
    pub async fn websocket(
        response: Parts,
        server: Server,
        mask: Option<Arc<Mask>>,
    ) -> io::Result<Self> {
        let server = server.into_stream().await?;
        Ok(Self { head: head_of(&response), server, rest: Rest::WebSocket(mask) })
    }

    /// The kernel can move it without a copy, which hyper cannot.
    pub async fn download(
        mut response: Parts,
        mut body: Incoming,
        length: u64,
        server: Server,
    ) -> io::Result<Self> {
        let server = server.into_stream().await?;
        response.headers.insert(CONNECTION, HeaderValue::from_static("close"));
        let mut start = Vec::new();
        while let Some(Ok(frame)) =
            std::future::poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await
        {
            start.extend(frame.into_data().unwrap_or_default());
        }
        start.extend(&server.unread);
        let rest = Rest::Download { length: length.saturating_sub(start.len() as u64) };
        Ok(Self { head: [head_of(&response), start].concat(), server, rest })
    }

    /// Call it once `head` has been sent.
    pub async fn carry(self, shared: &Shared, slot: &Slot, client: Stream) -> io::Result<()> {
        match self.rest {
            Rest::Download { length } => {
                slot.set_delivered(true);
                let (Transport::Plain(from), Transport::Plain(to)) =
                    (self.server.transport, client.transport)
                else {
                    return Err(io::ErrorKind::Unsupported.into());
                };
                shared.relay.one_way(&from, &to, length).await;
                Ok(())
            }
            Rest::WebSocket(mask) => {
                let (from_client, to_client) = tokio::io::split(client);
                let (from_server, to_server) = tokio::io::split(self.server);
                let outward = async {
                    copy(from_client, to_server, None).await.inspect(|()| slot.set_delivered(true))
                };
                tokio::try_join!(outward, copy(from_server, to_client, mask)).map(drop)
            }
        }
    }
}

fn head_of(response: &Parts) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {}\r\n", response.status).into_bytes();
    for (name, value) in &response.headers {
        head.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head
}

/// Nothing is held back for the mask's sake, since the peer may be waiting for a message's end.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mask: Option<Arc<Mask>>,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER);
    while from.read_buf(&mut buffer).await? > 0 {
        mask.iter().for_each(|mask| mask.apply(&mut buffer));
        to.write_all(&buffer).await?;
        to.flush().await?;
        buffer.clear();
    }
    to.shutdown().await
}
