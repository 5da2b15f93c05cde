//! The proxy that sbx's own environment names, which allowed connections go on through.

use std::io;

use anyhow::{Result, anyhow};
use base64::Engine;
use hyper::header::HeaderValue;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::connect;
use crate::net::http::{LARGEST_HEAD, MOST_HEADERS};
use crate::policy::{Host, HostPattern, HostRule};

/// As in curl.
const DEFAULT_PORT: u16 = 1080;

#[derive(Default)]
pub struct Upstreams {
    plain: Option<Upstream>,
    tunnel: Option<Upstream>,
    exceptions: Vec<HostRule>,
    /// A proxy from one tool's settings. Other programs would not use it, so it is only for the
    /// hosts that cannot be reached without it.
    pub spare: Option<Box<Upstreams>>,
}

#[derive(Clone)]
pub struct Upstream {
    /// `host:port`
    address: String,
    pub authorization: Option<HeaderValue>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Tunnel,
    PlainHttp,
}

impl Upstreams {
    pub fn from_variables(variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let first = |names: &[&'static str]| {
            let set = |&name| Some((name, variable(name).filter(|text| !text.trim().is_empty())?));
            names.iter().find_map(set)
        };
        let upstream = |names| {
            // The value may hold a password, so only the variable's name is shown.
            let parse = |(name, url): (&str, String)| {
                Upstream::parse(url.trim()).ok_or_else(|| {
                    anyhow!(
                        "sbx cannot pass connections on to the proxy in {name}; \
                         set it to http://[USER:PASSWORD@]HOST:PORT, or unset it"
                    )
                })
            };
            first(names).map(parse).transpose()
        };
        let (_, exceptions) = first(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
        let (plain, tunnel) =
            (upstream(&["http_proxy", "HTTP_PROXY"])?, upstream(&["https_proxy", "HTTPS_PROXY"])?);
        let (plain, tunnel) = match upstream(&["all_proxy", "ALL_PROXY"]) {
            Ok(all) => (plain.or(all.clone()), tunnel.or(all)),
            // Beside the others it is often a SOCKS proxy, meant for other programs.
            Err(_) if plain.is_some() || tunnel.is_some() => (plain, tunnel),
            Err(error) => return Err(error),
        };
        Ok(Self {
            plain,
            tunnel,
            exceptions: exceptions.split([',', ' ']).flat_map(parse_exception).collect(),
            spare: None,
        })
    }

    /// Takes the first usable one of `proxies` as the spare, unless the variables name a proxy.
    pub fn or_spare(mut self, proxies: &[String]) -> Self {
        if self.plain.is_none()
            && self.tunnel.is_none()
            && let Some(proxy) = proxies.iter().find_map(|url| Upstream::parse(url))
        {
            let exceptions = self.exceptions.clone();
            let spare =
                Self { plain: Some(proxy.clone()), tunnel: Some(proxy), exceptions, spare: None };
            self.spare = Some(spare.into());
        }
        self
    }

    pub fn choose(&self, host: &Host, port: u16, purpose: Purpose) -> Option<&Upstream> {
        let excepts = |rule: &HostRule| rule.covers(host, port);
        let upstream = match purpose {
            Purpose::PlainHttp => self.plain.as_ref(),
            // Some clients tunnel plain HTTP too.
            Purpose::Tunnel => self.tunnel.as_ref().or(self.plain.as_ref().filter(|_| port == 80)),
        };
        upstream.filter(|_| !self.exceptions.iter().any(excepts))
    }
}

/// A name in `NO_PROXY` stands for itself and all below it. Other tools skip what they cannot read.
fn parse_exception(entry: &str) -> Vec<HostRule> {
    let entry = entry.strip_prefix("*.").or(entry.strip_prefix('.')).unwrap_or(entry);
    let Ok(rule) = entry.parse::<HostRule>() else { return Vec::new() };
    match rule.hosts.clone() {
        HostPattern::One(Host::Name(name)) => {
            vec![HostRule { hosts: HostPattern::Below(name), port: rule.port }, rule]
        }
        _ => vec![rule],
    }
}

impl Upstream {
    fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (user, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (host, port) = Host::with_port(rest.split('/').next()?).ok()?;
        let mut authorization = None;
        if !user.is_empty() {
            let mut secret: Vec<u8> = percent_encoding::percent_decode_str(user).collect();
            secret.extend((!user.contains(':')).then_some(b':'));
            let encoded = base64::engine::general_purpose::STANDARD.encode(secret);
            authorization = Some(format!("Basic {encoded}").parse().ok()?);
        }
        let address = format!("{host}:{}", port.unwrap_or(DEFAULT_PORT));
        scheme.eq_ignore_ascii_case("http").then_some(Self { address, authorization })
    }

    pub async fn connect(&self) -> io::Result<TcpStream> {
        let connect = async {
            connect::to_any(tokio::net::lookup_host(&self.address).await?.collect()).await
        };
        connect.await.map_err(|error| self.blame(error))
    }

    pub async fn tunnel(&self, host: &Host, port: u16) -> io::Result<TcpStream> {
        let (mut socket, target) = (self.connect().await?, format!("{host}:{port}"));
        match connect::within(connect::TIMEOUT, self.ask_for_tunnel(&mut socket, &target)).await {
            Ok(200..300) => Ok(socket),
            Ok(status) => Err(self.blame(format_args!("it answered {status}"))),
            Err(error) => Err(self.blame(error)),
        }
    }

    async fn ask_for_tunnel(&self, socket: &mut TcpStream, target: &str) -> io::Result<u16> {
        let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n").into_bytes();
        if let Some(login) = &self.authorization {
            request.extend([b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        socket.write_all(&request).await?;
        // Byte by byte, since what follows the head belongs to a server that speaks first.
        let mut head = Vec::new();
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && head.len() < LARGEST_HEAD {
            head.push(socket.read_u8().await?);
        }
        let mut headers = vec![httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        let is_whole = response.parse(&head).is_ok_and(|status| status.is_complete());
        response.code.filter(|_| is_whole).ok_or_else(|| io::Error::other("its answer is not HTTP"))
    }

    fn blame(&self, cause: impl std::fmt::Display) -> io::Error {
        io::Error::other(format!("the upstream proxy {} failed: {cause}", self.address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upstreams(variables: &[(&str, &str)]) -> Result<Upstreams> {
        let find =
            |name: &str| variables.iter().find(|(n, _)| *n == name).map(|(_, v)| (*v).into());
        Upstreams::from_variables(&find)
    }

    #[test]
    fn no_proxy_takes_names_suffixes_ports_and_ranges() {
        let no_proxy = ("NO_PROXY", "a.example, .b.example,c.example:8443,10.0.0.0/8,::1,<local>");
        let upstreams = upstreams(&[("HTTPS_PROXY", "proxy.example:3128"), no_proxy]).unwrap();
        let is_chained = |target: &str| {
            let (host, port) = Host::with_port(target).unwrap();
            upstreams.choose(&host, port.unwrap_or(443), Purpose::Tunnel).is_some()
        };
        for target in
            ["a.example", "x.a.example", "x.b.example", "c.example:8443", "10.1.1.1", "::1"]
        {
            assert!(!is_chained(target), "{target}");
        }
        for target in ["aa.example", "c.example", "203.0.113.7"] {
            assert!(is_chained(target), "{target}");
        }
    }

    #[test]
    fn a_proxy_of_another_kind_is_refused_without_showing_its_password() {
        let result = upstreams(&[("https_proxy", "socks5://me:secret@proxy.example:1")]);
        let error = result.err().unwrap().to_string();
        assert!(error.contains("https_proxy") && !error.contains("secret"), "{error}");
    }
}
