//! Reads and rewrites the heads of HTTP messages. Pure.

use httparse::Header;

use super::head::MOST_HEADERS;
use crate::policy::Host;

/// They concern one hop only.
const CONNECTION_HEADERS: [&str; 5] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "upgrade"];
const CLOSE: &[u8] = b"Connection: close\r\n\r\n";

#[derive(Debug)]
pub struct Request {
    pub host: Host,
    pub port: u16,
    /// `None` for CONNECT.
    pub plain: Option<Plain>,
}

#[derive(Debug)]
pub struct Plain {
    method: String,
    authority: String,
    path: String,
    version: u8,
    headers: Vec<u8>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    Length(u64),
    Chunked,
}

/// Whether a request could start with these bytes.
pub fn may_start_request(bytes: &[u8]) -> bool {
    let first_line = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    httparse::Request::new(&mut []).parse(first_line).is_ok()
}

impl Request {
    pub fn parse(head: &[u8]) -> Result<Self, String> {
        let mut headers = vec![httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        let status = parsed.parse(head).map_err(|error| error.to_string())?;
        let (true, Some(method), Some(target), Some(version)) =
            (status.is_complete(), parsed.method, parsed.path, parsed.version)
        else {
            return Err("it is incomplete".into());
        };
        if method == "CONNECT" {
            let (host, port) = Host::with_port(target)?;
            return Ok(Self { host, port: port.ok_or("CONNECT needs a port")?, plain: None });
        }
        let (_, rest) = (target.split_once("://"))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http"))
            .ok_or("this is a proxy: ask for an http:// URL, or use CONNECT")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (host, port) = Host::with_port(authority.rsplit('@').next().unwrap_or_default())?;
        let plain = Plain {
            method: method.into(),
            // The next hop gets the very host that was judged, whatever the client spelled.
            authority: port.map_or(host.to_string(), |port| format!("{host}:{port}")),
            path: if path.starts_with('/') { path.into() } else { format!("/{path}") },
            version,
            headers: end_to_end(parsed.headers.iter().filter(|header| !is(header, "host"))),
            body: body_of(parsed.headers)?,
        };
        Ok(Self { host, port: port.unwrap_or(80), plain: Some(plain) })
    }
}

impl Plain {
    /// The head for the server or, given its authorization line, for an upstream proxy.
    pub fn head(&self, upstream_authorization: Option<&str>) -> Vec<u8> {
        let Self { method, authority, path, version, .. } = self;
        let origin = upstream_authorization.map(|_| format!("http://{authority}"));
        let start = format!(
            "{method} {}{path} HTTP/1.{version}\r\nHost: {authority}\r\n{}",
            origin.unwrap_or_default(),
            upstream_authorization.unwrap_or_default()
        );
        [start.as_bytes(), &self.headers, CLOSE].concat()
    }

    /// Whether the answer would quote the request, and with it an upstream proxy's password.
    pub fn is_echoed(&self) -> bool {
        self.method.eq_ignore_ascii_case("TRACE")
    }
}

/// A response's status, and its head with word that the connection ends after it.
pub fn closing_response(head: &[u8]) -> Option<(u16, Vec<u8>)> {
    let mut headers = vec![httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut parsed = httparse::Response::new(&mut headers);
    let mut lenient = httparse::ParserConfig::default();
    lenient.allow_spaces_after_header_name_in_responses(true);
    lenient.allow_obsolete_multiline_headers_in_responses(true);
    lenient.parse_response(&mut parsed, head).ok().filter(|status| status.is_complete())?;
    let first_line = head.split_inclusive(|&byte| byte == b'\n').next()?;
    Some((parsed.code?, [first_line, &end_to_end(parsed.headers.iter()), CLOSE].concat()))
}

fn is(header: &Header, name: &str) -> bool {
    header.name.eq_ignore_ascii_case(name)
}

fn end_to_end<'a>(headers: impl Iterator<Item = &'a Header<'a>>) -> Vec<u8> {
    let kept = headers.filter(|header| !CONNECTION_HEADERS.iter().any(|name| is(header, name)));
    let parts = kept.flat_map(|header| [header.name.as_bytes(), b": ", header.value, b"\r\n"]);
    parts.flatten().copied().collect()
}

/// Only one plain reading is accepted, so the next hop cannot find a second request in the body.
fn body_of(headers: &[Header]) -> Result<Body, String> {
    let mut framing =
        headers.iter().filter(|h| is(h, "content-length") || is(h, "transfer-encoding"));
    let body = match (framing.next(), framing.next()) {
        (None, _) => Some(Body::Length(0)),
        (Some(header), None) if is(header, "content-length") => {
            let digits = Some(header.value).filter(|value| value.iter().all(u8::is_ascii_digit));
            digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok()).map(Body::Length)
        }
        (Some(header), None) => {
            header.value.eq_ignore_ascii_case(b"chunked").then_some(Body::Chunked)
        }
        (Some(_), Some(_)) => None,
    };
    body.ok_or_else(|| "its length is unclear; send one Content-Length, or chunks".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_hop_hears_the_host_that_was_judged() {
        let head = b"GET http://b.example@A.example.:81?q HTTP/1.1\r\nHost: b.example\r\n\
            Proxy-Connection: keep-alive\r\nAccept: */*\r\n\r\n";
        let request = Request::parse(head).unwrap();
        assert_eq!((request.host.to_string().as_str(), request.port), ("a.example", 81));
        let sent = String::from_utf8(request.plain.unwrap().head(Some(""))).unwrap();
        assert_eq!(
            sent,
            "GET http://a.example:81/?q HTTP/1.1\r\nHost: a.example:81\r\nAccept: */*\r\n\
             Connection: close\r\n\r\n"
        );
    }

    #[test]
    fn a_body_with_two_readings_is_refused() {
        let parse = |headers: &str| {
            Request::parse(
                format!("POST http://a.example/ HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes(),
            )
        };
        assert_eq!(parse("content-length: 3").unwrap().plain.unwrap().body, Body::Length(3));
        for headers in [
            "Content-Length: 3\r\nTransfer-Encoding: chunked",
            "Content-Length: 3\r\nContent-Length: 4",
            "Content-Length: +3",
            "Transfer-Encoding: gzip, chunked",
        ] {
            assert!(parse(headers).unwrap_err().contains("length is unclear"), "{headers}");
        }
    }
}
