//! Passes HTTP requests on one by one, each judged first. hyper does the framing on both sides.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use hyper::body::{Body, Incoming};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use super::dial::{Failure, Hop};
use super::explore;
use super::handover::Handover;
use super::reply::Reply;
use super::server::Server;
use super::shared::Shared;
use super::slots::{Destination, Slot};
use super::stream::{Stream, Tap};
use crate::net::http::{self, LARGEST_HEAD, MOST_HEADERS, Rejection, Target};
use crate::net::{git_login, lock, odd_bytes, registry_login};
use crate::policy::{Host, Network};

const TLS_HANDSHAKE: u8 = 0x16;
/// From this length on, a plain download is worth the loss of keep-alive.
const BULK: u64 = 8 << 20;

/// One client's connection.
struct Session {
    shared: Arc<Shared>,
    slot: Arc<Slot>,
    tunnel: Option<Target>,
    tap: Arc<Mutex<Tap>>,
    /// Where the last request went.
    server: Mutex<Option<Server>>,
    handover: mpsc::Sender<Handover>,
    was_asked: AtomicBool,
}

enum Stop {
    Answer(Rejection),
    /// A kept connection broke. A client knows whether to try again when its own does.
    HangUp,
}

impl From<Rejection> for Stop {
    fn from(rejection: Rejection) -> Self {
        Self::Answer(rejection)
    }
}

/// Each request names its host. `early` is what has been read from `client`.
pub async fn as_proxy(
    shared: &Arc<Shared>,
    slot: &Arc<Slot>,
    client: TcpStream,
    early: Vec<u8>,
) -> io::Result<()> {
    serve(shared, slot, Stream::plain(client, early), None).await
}

/// For a tunnel to a host that has a secret or a request rule, or is in a group.
pub async fn in_tunnel(
    shared: &Arc<Shared>,
    slot: &Arc<Slot>,
    client: TcpStream,
    early: Vec<u8>,
    host: Host,
    port: u16,
) -> io::Result<()> {
    let mut client = Stream::plain(client, early);
    let first = client.read_u8().await?;
    let mut client = client.put_back(&[first]);
    let target = Target { host, port, is_tls: first == TLS_HANDSHAKE };
    if target.is_tls {
        let opened = shared.credentials.tls()?.acceptor(&target.host)?.accept(client).await;
        client = Stream::tls(opened.inspect_err(|error| {
            match error.get_ref().and_then(|e| e.downcast_ref()) {
                Some(rustls::Error::NoApplicationProtocol) => needs_http2(shared, &target),
                _ => distrusts(shared, &target),
            }
        })?);
    }
    serve(shared, slot, client, Some(target)).await
}

fn needs_http2(shared: &Shared, target: &Target) {
    let cause = "a client wants HTTP/2, as gRPC does, and sbx speaks only HTTP/1.1";
    explain(shared, target, cause);
}

fn distrusts(shared: &Shared, target: &Target) {
    let cause = "a client hung up on sbx's certificate: it pins the server's, or does not trust \
                 the authorities in $SSL_CERT_FILE";
    explain(shared, target, cause);
}

fn explain(shared: &Shared, target: &Target, cause: &str) {
    let line = format!(
        "sbx reads the requests to {target}, for a group, a secret, a login or a request rule, but {cause}; \
         with --allow-host in their place it reads nothing"
    );
    shared.dialer.note_problem(&target.host, line);
}

async fn serve(
    shared: &Arc<Shared>,
    slot: &Arc<Slot>,
    mut client: Stream,
    tunnel: Option<Target>,
) -> io::Result<()> {
    let tap = Arc::new(Mutex::new(Tap { is_recording: true, ..Tap::default() }));
    (client.tap, client.has_small_reads) = (Some(Arc::clone(&tap)), shared.slots.are_crowded());
    client.marker = Some(odd_bytes::Marker::default());
    let (handover, mut handed_over) = mpsc::channel(1);
    let (shared, slot) = (Arc::clone(shared), Arc::clone(slot));
    let server = Mutex::default();
    let session =
        Arc::new(Session { shared, slot, tunnel, tap, server, handover, was_asked: false.into() });
    let serving = Arc::clone(&session);
    let service = hyper::service::service_fn(move |request| {
        Box::pin(Arc::clone(&serving).answer(request)) as Pin<Box<dyn Future<Output = _> + Send>>
    });
    let mut connection = http1::Builder::new()
        .half_close(true)
        .preserve_header_case(true)
        .title_case_headers(true)
        .auto_date_header(false)
        .header_read_timeout(None)
        .max_headers(MOST_HEADERS)
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(client), service);
    let handover = tokio::select! {
        biased;
        result = &mut connection => {
            session.explain_end(result);
            return Ok(());
        }
        Some(handover) = handed_over.recv() => handover,
    };
    let parts = connection.into_parts();
    let mut client = parts.io.into_inner().put_back(&parts.read_buf);
    client.tap = None;
    client.marker = None;
    client.write_all(&handover.head).await?;
    client.flush().await?;
    handover.carry(&session.shared, &session.slot, client).await
}

impl Session {
    fn explain_end(&self, result: hyper::Result<()>) {
        let Some(target) = &self.tunnel else { return };
        let was_asked = self.was_asked.load(Ordering::Relaxed);
        match result {
            Err(error) if error.is_parse_version_h2() => needs_http2(&self.shared, target),
            Err(error) if error.is_parse() => {
                explain(&self.shared, target, "a client sent what is not a sound HTTP request");
            }
            _ if target.is_tls && !was_asked => distrusts(&self.shared, target),
            _ => {}
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> io::Result<Response<Reply>> {
        self.was_asked.store(true, Ordering::Relaxed);
        self.slot.set_delivered(false);
        match self.exchange(request).await {
            Ok(response) => Ok(response),
            Err(Stop::Answer(rejection)) => Ok(Reply::own(rejection)),
            Err(Stop::HangUp) => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }

    async fn exchange(&self, request: Request<Incoming>) -> Result<Response<Reply>, Stop> {
        let (mut request, body) = request.into_parts();
        self.check_written_head(&request)?;
        let written = odd_bytes::unmark(&mut request).map_err(Rejection::bad)?;
        if written.is_some() {
            *lock(&self.server) = None;
        }
        let mut target = http::target_of(&request, self.tunnel.as_ref())?;
        target.host = self.shared.names.behind(target.host);
        let (mut server, is_kept) = self.server_for(&target, &request).await?;

        let wants_websocket = http::is_websocket(&request.headers);
        let is_download = request.method == Method::GET && body.is_end_stream();
        http::address(&mut request, &target, matches!(server.hop, Hop::Proxy(_)))?;
        if let Some(written) = &written {
            server.replace_first_line(odd_bytes::first_line(&request, written));
        }
        if let Hop::Proxy(Some(login)) = &server.hop {
            request.headers.insert(header::PROXY_AUTHORIZATION, login.clone());
        }
        let network = self.shared.dialer.network();
        let mask = self.shared.credentials.mask_for(&network, &target.host, target.port);
        let mut has_registry_login = false;
        if mask.is_some() {
            has_registry_login =
                self.add_registry_login(&network, &mut request, &target, &server.hop);
            self.add_secrets(&mut request, &target, &server.hop);
        }
        let broken = |cause: &dyn std::fmt::Display| {
            Rejection::new(StatusCode::BAD_GATEWAY, format_args!("no usable answer came: {cause}"))
        };
        let response = match server.send(Request::from_parts(request, body)).await {
            Err(error) if is_kept && !error.is_parse() => return Err(Stop::HangUp),
            response => response.map_err(|error| broken(&error))?,
        };

        let (mut response, body) = response.into_parts();
        let switches = response.status == StatusCode::SWITCHING_PROTOCOLS;
        if switches && !(wants_websocket && http::is_websocket(&response.headers)) {
            return Err(broken(&"the server switched to a protocol that was not asked for").into());
        }
        // The client would take it for a demand of sbx's own.
        if response.status == 407 && matches!(server.hop, Hop::Proxy(_)) {
            return Err(broken(&"the upstream proxy answered 407").into());
        }
        http::drop_hop_by_hop(&mut response.headers, switches);
        response.version = hyper::Version::HTTP_11;
        // A session's cookie would be as good as the login.
        if has_registry_login {
            response.headers.remove(header::SET_COOKIE);
        }
        if let Some(mask) = &mask {
            mask.apply_to_head(&mut response);
        }
        let is_plain = !target.is_tls && mask.is_none() && !lock(&self.tap).is_unflushed;
        let length = body.size_hint().exact();
        let handover = match length.filter(|&length| length >= BULK && is_download && is_plain) {
            Some(length) => Handover::download(response, body, length, server).await,
            None if switches => Handover::websocket(response, server, mask).await,
            None => {
                *lock(&self.server) = Some(server);
                return Ok(Response::from_parts(
                    response,
                    Reply::passed_on(body, mask, &self.slot),
                ));
            }
        };
        let _ = self.handover.try_send(handover.map_err(|error| broken(&error))?);
        std::future::pending().await
    }

    fn check_written_head(&self, request: &Parts) -> Result<(), Rejection> {
        let mut tap = lock(&self.tap);
        tap.is_recording = false;
        let has_body = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING]
            .iter()
            .any(|name| request.headers.contains_key(name));
        if has_body { http::check_length(&tap.head) } else { Ok(()) }
    }

    /// A connection for `request`, if that may be sent, and whether it has been used before.
    async fn server_for(
        &self,
        target: &Target,
        request: &Parts,
    ) -> Result<(Server, bool), Rejection> {
        let dialer = &self.shared.dialer;
        let mut kept = lock(&self.server).take().filter(|server| server.target == *target);
        if let Some(server) = &mut kept
            && !server.is_ready().await
        {
            kept = None;
        }
        let is_kept = kept.is_some();
        if !is_kept
            && self.tunnel.is_none()
            && let Some(socket) = dialer.inside(&target.host, target.port).await
        {
            kept =
                Some(Server::over(Stream::plain(socket, Vec::new()), target, Hop::Inside).await?);
        }
        if let Some(inside) = kept.take_if(|server| server.hop == Hop::Inside) {
            return Ok((inside, is_kept));
        }
        self.slot.leads_to(Destination::Host(target.host.clone(), target.port));
        explore::before_deciding(&self.shared, &target.host, target.port).await;
        dialer.rules.ask_about(&target.host, target.port).await;
        let permitted = dialer.permit(&target.host, target.port).and_then(|()| {
            http::judge(&dialer.network(), target, request).map_err(|explanation| {
                dialer.traffic().note_refused(
                    &target.host,
                    target.to_string(),
                    explanation.clone(),
                    None,
                );
                Failure::Refused(explanation)
            })
        });
        let server = match (permitted, kept) {
            (Err(failure), _) => Err(failure),
            (Ok(()), Some(server)) => Ok(server),
            (Ok(()), None) => Server::dial(&self.shared, target).await,
        };
        match &server {
            Ok(_) => dialer.traffic().requests.allowed += 1,
            Err(Failure::Refused(_)) => dialer.traffic().requests.refused += 1,
            Err(Failure::Unreachable(_)) => {}
        }
        Ok((server?, is_kept))
    }

    /// A login that the command sends may be a `--secret`, which then stays.
    fn add_registry_login(
        &self,
        network: &Network,
        request: &mut Parts,
        target: &Target,
        hop: &Hop,
    ) -> bool {
        let mut secrets = self.shared.credentials.secrets_for(&target.host, target.port);
        let has_own =
            secrets.next().is_some() && request.headers.contains_key(header::AUTHORIZATION);
        hop.is_confidential(target) && !has_own && registry_login::add(network, target, request)
    }

    fn add_git_login(&self, request: &mut Parts, target: &Target) {
        let logins = self.shared.credentials.git_logins_for(&target.host, target.port);
        let Some(logins) = logins else { return };
        if git_login::is_gits(request) {
            logins.add_to(request);
        } else if logins.is_asked_for(request) {
            let line = format!(
                "a request to {target} went without your login, which --git-login adds only to \
                 git's and LFS's own requests; for others, use --secret NAME@{target}"
            );
            self.shared.dialer.note_problem(&target.host, line);
        }
    }

    fn add_secrets(&self, request: &mut Parts, target: &Target, hop: &Hop) {
        let secrets = self.shared.credentials.secrets_for(&target.host, target.port);
        if hop.is_confidential(target) {
            secrets.for_each(|secret| secret.add_to(&mut request.headers));
            self.add_git_login(request, target);
        } else {
            let line = format!("a request to {target} went without its secret; use https://");
            self.shared.dialer.note_problem(&target.host, line);
        }
        // An echo could not be found in a compressed answer.
        request
            .headers
            .insert(header::ACCEPT_ENCODING, header::HeaderValue::from_static("identity"));
        request.headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
    }
}
