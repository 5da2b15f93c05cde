//! Where an HTTP request goes, whether it may, and what of it is passed on. Pure.

use std::fmt;

use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode, Uri};

use super::decide::{self, Scrutiny};
use super::downloads;
use crate::policy::{Host, Network};

pub const LARGEST_HEAD: usize = 64 * 1024;
pub const MOST_HEADERS: usize = 256;
const LONGEST_MESSAGE: usize = 1000;
const UNCLEAR_LENGTH: &str = "its length is unclear; send one Content-Length, or chunks";

/// They concern one hop only, as do those that `Connection` names.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authentication-info",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "upgrade",
];
/// Frameworks let these stand in for the method, the host or the path that was judged.
const OVERRIDES: [&str; 6] = [
    "x-forwarded-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub host: Host,
    pub port: u16,
    pub is_tls: bool,
}

/// An answer of sbx's own.
#[derive(Debug)]
pub struct Rejection {
    pub status: StatusCode,
    pub message: String,
}

/// How a connection to the proxy begins.
#[derive(Debug, PartialEq, Eq)]
pub enum Opening {
    Incomplete,
    /// With the length of its head.
    Connect(Host, u16, usize),
    Plain,
}

impl Rejection {
    pub fn new(status: StatusCode, message: impl fmt::Display) -> Self {
        let printable = |c: char| if c.is_ascii_graphic() || c == ' ' { c } else { '?' };
        let message =
            format!("sbx: {message}").chars().take(LONGEST_MESSAGE).map(printable).collect();
        Self { status, message }
    }

    pub(super) fn bad(cause: impl fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format_args!("bad request: {cause}"))
    }

    /// The message is in the status line too, which is all that most clients show of a failed CONNECT.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (status, message) = (self.status.as_u16(), &self.message);
        let length = message.len() + 1;
        let headers = format!("Content-Type: text/plain\r\nContent-Length: {length}");
        format!("HTTP/1.1 {status} {message}\r\n{headers}\r\nConnection: close\r\n\r\n{message}\n")
            .into()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Target {
    fn default_port(&self) -> u16 {
        if self.is_tls { 443 } else { 80 }
    }

    fn is_named_by(&self, authority: &[u8]) -> bool {
        let named = str::from_utf8(authority).ok().and_then(|text| Host::with_port(text).ok());
        named.is_some_and(|(host, port)| {
            // A connection to the loopback does not show which of its names the client used.
            let is_loopback = |it: &Host| match it {
                Host::Name(name) => name == "localhost",
                address => address.is_loopback(),
            };
            let is_same = host == self.host || (is_loopback(&host) && is_loopback(&self.host));
            is_same && port.is_none_or(|port| port == self.port)
        })
    }

    fn authority(&self) -> String {
        if self.port == self.default_port() { self.host.to_string() } else { self.to_string() }
    }
}

pub fn read_opening(bytes: &[u8]) -> Result<Opening, Rejection> {
    let mut headers = vec![httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let length = match request.parse(&bytes[..bytes.len().min(LARGEST_HEAD)]) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(_) if bytes.len() < LARGEST_HEAD => return Ok(Opening::Incomplete),
        Ok(_) => {
            let message = format!("the head is over the limit of {} KiB", LARGEST_HEAD / 1024);
            return Err(Rejection::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, message));
        }
        Err(_) if request.version.is_none() => {
            return Err(Rejection::bad("it is neither HTTP nor SOCKS5"));
        }
        Err(error) => return Err(Rejection::bad(error)),
    };
    if request.method != Some("CONNECT") {
        return check_length(bytes).map(|()| Opening::Plain);
    }
    let (host, port) = Host::with_port(request.path.unwrap_or_default()).map_err(Rejection::bad)?;
    Ok(Opening::Connect(host, port.ok_or_else(|| Rejection::bad("CONNECT needs a port"))?, length))
}

/// Refuses a head that gives two lengths, of which hyper would choose one in silence. Bytes that
/// are no head pass: the next hop gets hyper's framing, never the client's.
pub fn check_length(head: &[u8]) -> Result<(), Rejection> {
    let mut headers = vec![httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    if !request.parse(head).is_ok_and(|status| status.is_complete()) {
        return Ok(());
    }
    let is = |header: &httparse::Header, name| header.name.eq_ignore_ascii_case(name);
    let mut lengths =
        request.headers.iter().filter(|h| is(h, "content-length") || is(h, "transfer-encoding"));
    match (lengths.next(), lengths.next()) {
        (None, _) => Ok(()),
        (Some(h), None) if is(h, "content-length") && h.value.iter().all(u8::is_ascii_digit) => {
            Ok(())
        }
        (Some(h), None)
            if is(h, "transfer-encoding") && h.value.eq_ignore_ascii_case(b"chunked") =>
        {
            Ok(())
        }
        _ => Err(Rejection::bad(UNCLEAR_LENGTH)),
    }
}

/// Inside a tunnel it is the tunnel's end, whatever the request says.
pub fn target_of(request: &Parts, tunnel: Option<&Target>) -> Result<Target, Rejection> {
    if request.method == Method::CONNECT {
        return Err(Rejection::bad("CONNECT must be the first request of a connection"));
    }
    // Its answer would quote the request, with a secret or an upstream proxy's password.
    if ["TRACE", "TRACK"].iter().any(|echo| request.method.as_str().eq_ignore_ascii_case(echo)) {
        return Err(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, "TRACE is not passed on"));
    }
    if request
        .headers
        .get_all(header::TRANSFER_ENCODING)
        .iter()
        .enumerate()
        .any(|(index, coding)| index > 0 || !coding.as_bytes().eq_ignore_ascii_case(b"chunked"))
    {
        return Err(Rejection::bad(UNCLEAR_LENGTH));
    }
    if let Some(tunnel) = tunnel {
        return Ok(tunnel.clone());
    }
    let authority = (request.uri.authority().filter(|_| request.uri.scheme_str() == Some("http")))
        .ok_or_else(|| Rejection::bad("this is a proxy: ask for an http:// URL, or use CONNECT"))?;
    let (host, port) = Host::with_port(without_user(authority.as_str())).map_err(Rejection::bad)?;
    Ok(Target { host, port: port.unwrap_or(80), is_tls: false })
}

fn without_user(authority: &str) -> &str {
    authority.rsplit('@').next().unwrap_or_default()
}

/// `name` is in lower case. CGI and its heirs read `_` in it as `-`.
pub(super) fn is_override(name: &str) -> bool {
    OVERRIDES.contains(&&*name.replace('_', "-"))
}

/// The error is a sentence for the user.
pub fn judge(network: &Network, target: &Target, request: &Parts) -> Result<(), String> {
    let scrutiny = decide::scrutiny(network, &target.host, target.port);
    let (method, path) = (request.method.as_str(), request.uri.path());
    let refuse = |cause: &dyn fmt::Display| {
        let path = &path[..path.floor_char_boundary(200)];
        Err(format!("refused {method} {target}{path}: {cause}"))
    };
    if scrutiny == Scrutiny::None {
        return Ok(());
    }
    let hosts = request.headers.get_all(header::HOST).iter().map(HeaderValue::as_bytes);
    let in_url = request.uri.authority().map(|all| without_user(all.as_str()).as_bytes());
    if !hosts.chain(in_url).all(|authority| target.is_named_by(authority)) {
        return refuse(&"its Host header names another host");
    }
    if scrutiny == Scrutiny::Secrets {
        return Ok(());
    }
    if let Some(cause) = disguise(request) {
        return refuse(&cause);
    }
    if scrutiny == Scrutiny::Downloads {
        let judged = match as_download(request) {
            Some(download) => decide::download(network, &target.host, target.port, download),
            None => Err("a group allows only downloads, and this would send data".into()),
        };
        return judged.or_else(|cause| {
            refuse(&format_args!(
                "{cause}; --allow-host {target} allows any request, without your login"
            ))
        });
    }
    match decide::request(network, &target.host, target.port, method, path) {
        Ok(_) => Ok(()),
        Err(refusal) => match refusal.cure(&target.host, target.port, method, path) {
            Some(flag) => refuse(&format_args!("{refusal}; allow it with {flag}")),
            None => refuse(&refusal),
        },
    }
}

/// What would make a server take `request` for another, if anything does.
fn disguise(request: &Parts) -> Option<String> {
    if let Some(name) = request.headers.keys().find(|name| is_override(name.as_str())) {
        return Some(format!("its {name} header would change what it asks for"));
    }
    let query = percent_encoding::percent_decode_str(request.uri.query().unwrap_or_default());
    if query.decode_utf8_lossy().split(['&', ';']).any(|pair| pair.starts_with("_method=")) {
        return Some("its _method parameter would change what it asks for".into());
    }
    None
}

/// `None` if `request` does more than its method and its path say.
pub fn as_download(request: &Parts) -> Option<downloads::Request<'_>> {
    let headers = &request.headers;
    let has_body = headers.contains_key(header::TRANSFER_ENCODING)
        || headers.get(header::CONTENT_LENGTH).is_some_and(|length| length != "0");
    let is_reading = matches!(request.method, Method::GET | Method::HEAD);
    // A form's own `_method` field would override a POST.
    let is_form = headers.get_all(header::CONTENT_TYPE).iter().any(|kind| {
        let kind = String::from_utf8_lossy(kind.as_bytes()).to_lowercase();
        kind.contains("form-") || kind.contains("multipart/")
    });
    if (has_body && (is_reading || is_form)) || is_websocket(headers) || disguise(request).is_some()
    {
        return None;
    }
    Some(downloads::Request {
        method: request.method.as_str(),
        path: request.uri.path(),
        query: request.uri.query().unwrap_or_default(),
    })
}

/// Any other protocol, such as h2c, would carry requests that nobody has judged.
pub fn is_websocket(headers: &HeaderMap) -> bool {
    let mut protocols = headers.get_all(header::UPGRADE).iter();
    protocols.next().is_some_and(|first| first.as_bytes().eq_ignore_ascii_case(b"websocket"))
        && protocols.next().is_none()
}

pub fn drop_hop_by_hop(headers: &mut HeaderMap, keeps_websocket: bool) {
    let listed = (headers.get_all(header::CONNECTION).iter())
        .flat_map(|list| list.as_bytes().split(|&byte| byte == b','))
        .filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok());
    let known = headers.keys().filter(|name| HOP_BY_HOP.contains(&name.as_str())).cloned();
    for name in listed.chain(known).collect::<Vec<_>>() {
        if name != header::TRANSFER_ENCODING {
            headers.remove(name);
        }
    }
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    if keeps_websocket {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    }
}

/// Makes `request` fit for the next hop, which hears the very host that was judged.
pub fn address(request: &mut Parts, target: &Target, to_proxy: bool) -> Result<(), Rejection> {
    let wants_websocket = is_websocket(&request.headers);
    drop_hop_by_hop(&mut request.headers, wants_websocket);
    let mut hosts = request.headers.get_all(header::HOST).iter();
    // A signed request covers the header as the client spelled it.
    if !hosts.next().is_some_and(|host| target.is_named_by(host.as_bytes()))
        || hosts.next().is_some()
    {
        request.headers.insert(header::HOST, target.authority().parse().map_err(Rejection::bad)?);
    }
    let origin = if to_proxy { format!("http://{}", target.authority()) } else { String::new() };
    let (path, query) = (request.uri.path(), request.uri.query());
    let (mark, query) = query.map_or(("", ""), |query| ("?", query));
    request.uri = Uri::try_from(format!("{origin}{path}{mark}{query}")).map_err(Rejection::bad)?;
    request.version = hyper::Version::HTTP_11;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(uri: &str, headers: &[(&str, &str)]) -> Parts {
        let with = |all: hyper::http::request::Builder, &(name, value)| all.header(name, value);
        headers.iter().fold(hyper::Request::get(uri), with).body(()).unwrap().into_parts().0
    }

    #[test]
    fn the_next_hop_hears_the_host_that_was_judged_and_nothing_of_this_hop() {
        let headers = [
            ("host", "b.example"),
            ("connection", "x-hop, upgrade"),
            ("x-hop", "1"),
            ("upgrade", "h2c"),
            ("te", "trailers"),
            ("accept", "*/*"),
        ];
        let mut request = request("http://b.example@A.example.:81?q", &headers);
        let target = target_of(&request, None).unwrap();
        address(&mut request, &target, true).unwrap();
        assert_eq!(request.uri, "http://a.example:81/?q");
        assert_eq!(request.headers["host"], "a.example:81");
        assert_eq!(
            (request.headers.len(), &request.headers["accept"]),
            (2, &"*/*".parse().unwrap())
        );
    }

    #[test]
    fn a_body_with_two_readings_is_refused() {
        let read = |headers: &str| {
            read_opening(format!("POST http://a.example/ HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes())
        };
        assert_eq!(read("content-length: 3").unwrap(), Opening::Plain);
        for headers in [
            "Content-Length: 3\r\nTransfer-Encoding: chunked",
            "Content-Length: 3\r\nContent-Length: 4",
            "Content-Length: +3",
            "Transfer-Encoding: gzip, chunked",
        ] {
            assert!(read(headers).unwrap_err().message.contains("length is unclear"), "{headers}");
        }
    }
}
