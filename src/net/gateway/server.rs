//! An HTTP connection to a server, verified first if it is TLS.

use std::io;
use std::sync::{Arc, Mutex};

use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::BufReader;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::connect;
use super::dial::{Dialled, Failure, Hop};
use super::shared::Shared;
use super::stream::Stream;
use super::upstream::Purpose;
use crate::net::http::{MOST_HEADERS, Target};

/// It bounds the head of an answer too.
const BUFFER: usize = 256 * 1024;

pub struct Server {
    pub target: Target,
    pub hop: Hop,
    sender: SendRequest<Incoming>,
    first_line: Arc<Mutex<Option<Bytes>>>,
    stop: Arc<Notify>,
    task: JoinHandle<Stream>,
}

impl Server {
    pub async fn dial(shared: &Shared, target: &Target) -> Result<Self, Failure> {
        let (stream, hop) = Self::connect(shared, target).await?;
        Self::over(stream, target, hop).await
    }

    /// The connection alone, ready for a request.
    pub async fn connect(shared: &Shared, target: &Target) -> Result<(Stream, Hop), Failure> {
        let purpose = if target.is_tls { Purpose::Tunnel } else { Purpose::PlainHttp };
        let Dialled { socket, hop } =
            shared.dialer.dial(&target.host, target.port, purpose).await?;
        let has_small_reads = shared.slots.are_crowded();
        if !target.is_tls {
            let stream = Stream { has_small_reads, ..Stream::plain(socket, Vec::new()) };
            return Ok((stream, hop));
        }
        // rustls would ask the kernel for a few kilobytes at a time. A tiny buffer is bypassed.
        let socket = BufReader::with_capacity(if has_small_reads { 1 } else { BUFFER }, socket);
        let verified = async { shared.credentials.tls()?.connect(&target.host, socket).await };
        match connect::within(connect::TIMEOUT, verified).await {
            Ok(stream) => Ok((Stream { has_small_reads, ..Stream::tls(stream) }, hop)),
            Err(error) => {
                let message = format!(
                    "sent nothing to {target}, which could not be verified: {error}; \
                     SSL_CERT_FILE names the authorities that sbx trusts"
                );
                shared.dialer.note_problem(&target.host, message.clone());
                Err(Failure::Unreachable(message))
            }
        }
    }

    pub async fn over(stream: Stream, target: &Target, hop: Hop) -> Result<Self, Failure> {
        let stream = Stream { may_hang_up: true, ..stream };
        let first_line = Arc::clone(&stream.first_line);
        let mut builder = http1::Builder::new();
        builder.preserve_header_case(true).title_case_headers(true);
        builder.allow_spaces_after_header_name_in_responses(true);
        builder.allow_obsolete_multiline_headers_in_responses(true);
        builder.max_headers(MOST_HEADERS).max_buf_size(BUFFER);
        let (sender, mut connection) = (builder.handshake(TokioIo::new(stream)).await)
            .map_err(|error| Failure::Unreachable(format!("cannot reach {target}: {error}")))?;
        let stop = Arc::new(Notify::new());
        let stopped = Arc::clone(&stop);
        // It ends by itself once the sender and the last answer are dropped.
        let task = tokio::spawn(async move {
            tokio::select! {
                biased;
                () = stopped.notified() => {}
                _ = &mut connection => {}
            }
            let parts = connection.into_parts();
            Stream { may_hang_up: false, ..parts.io.into_inner().put_back(&parts.read_buf) }
        });
        Ok(Self { target: target.clone(), hop, sender, first_line, stop, task })
    }

    /// Whether it can take another request.
    pub async fn is_ready(&mut self) -> bool {
        self.sender.ready().await.is_ok()
    }

    /// Only for a new connection. On a kept one, hyper may still be writing the last request's body.
    pub fn replace_first_line(&self, line: String) {
        *crate::net::lock(&self.first_line) = Some(line.into());
    }

    pub async fn send(&mut self, request: Request<Incoming>) -> hyper::Result<Response<Incoming>> {
        self.sender.send_request(request).await
    }

    /// Takes the connection back from hyper.
    pub async fn into_stream(self) -> io::Result<Stream> {
        self.stop.notify_one();
        Ok(self.task.await?)
    }
}
