//! One of the places that a group stands for on this machine.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Group, Host, HostPattern, HostRule};

#[derive(Clone, Debug, PartialEq)]
pub struct Registry {
    /// Never [`Group::Registries`].
    pub group: Group,
    /// Its path has no query, and no slash at its end.
    pub url: Url,
    pub kind: RegistryKind,
    /// A tool asks it when no setting names another.
    pub is_default: bool,
    /// How near to this machine its name may lead.
    pub nearness: Nearness,
    pub login: Option<RegistryLogin>,
    /// The one folder of its host, outside its own path, in which it keeps its packages' files.
    pub files: Option<String>,
    /// What cargo's settings call it.
    pub name: Option<String>,
    /// Set until sbx has asked it where its downloads come from.
    pub unexplored: Option<RegistryRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegistryKind {
    Index,
    /// One of cargo's that is a git repository.
    GitIndex,
    /// A setting names it, but it is no index: a page of links, or Go's checksum database.
    Files,
    /// An index has sent sbx's own request there.
    Learned,
}

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Nearness {
    Public,
    Private,
    Loopback,
}

/// The header that proves who the user is.
#[derive(Clone, PartialEq)]
pub struct RegistryLogin {
    pub header: String,
    pub value: String,
}

/// Where what sbx learns about an index is kept.
#[derive(Clone, Debug, PartialEq)]
pub struct RegistryRecord {
    /// `None` without a state folder.
    pub file: Option<PathBuf>,
    /// A digest of the settings that it holds for.
    pub settings: String,
}

/// An `http://` or `https://` URL, without its login and its fragment.
#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    pub is_tls: bool,
    pub host: Host,
    pub port: u16,
    /// As it is written, with its query. It is empty, or starts with a slash.
    pub path: String,
}

impl Registry {
    pub fn is_at(&self, host: &Host, port: u16) -> bool {
        self.url.host == *host && self.url.port == port
    }

    /// A host that this index has sent sbx to. It never has a login.
    pub fn with_learned_host(&self, url: &Url, nearness: Nearness) -> Self {
        Self {
            group: self.group,
            url: Url { path: String::new(), ..url.clone() },
            kind: RegistryKind::Learned,
            is_default: nearness == Nearness::Public,
            nearness,
            login: None,
            name: None,
            files: None,
            unexplored: None,
        }
    }
}

impl fmt::Debug for RegistryLogin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("RegistryLogin").finish_non_exhaustive()
    }
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        Self::with_login(text).map(|(url, _)| url)
    }

    /// With what stands before its `@`.
    pub fn with_login(text: &str) -> Option<(Self, Option<&str>)> {
        let (scheme, rest) = text.trim().split_once("://")?;
        let is_tls = scheme.eq_ignore_ascii_case("https");
        if !is_tls && !scheme.eq_ignore_ascii_case("http") {
            return None;
        }
        let rest = rest.split('#').next()?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, place) = match authority.rsplit_once('@') {
            Some((login, place)) => (Some(login), place),
            None => (None, authority),
        };
        let (host, port) = Host::with_port(place).ok()?;
        let port = port.unwrap_or(if is_tls { 443 } else { 80 });
        let path = if path.starts_with('?') { format!("/{path}") } else { path.into() };
        Some((Self { is_tls, host, port, path }, login))
    }

    pub fn without_query(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }

    /// Where a link on the page at this URL leads.
    pub fn follow(&self, link: &str) -> Option<Self> {
        let link = link.split('#').next()?;
        if link.starts_with("//") {
            return Self::parse(&format!("{}:{link}", self.scheme()));
        }
        if link.split(['/', '?']).next()?.contains(':') {
            return Self::parse(link);
        }
        if link.starts_with('/') {
            return Some(Self { path: link.into(), ..self.clone() });
        }
        let mut segments: Vec<_> = self.without_query().split('/').skip(1).collect();
        segments.pop();
        let mut rest = link.trim_start_matches("./");
        while let Some(later) = rest.strip_prefix("../") {
            segments.pop();
            rest = later;
        }
        segments.push(rest);
        Some(Self { path: format!("/{}", segments.join("/")), ..self.clone() })
    }

    /// The plain rule for its host and port.
    pub fn rule(&self) -> HostRule {
        HostRule { hosts: HostPattern::One(self.host.clone()), port: Some(self.port) }
    }

    fn scheme(&self) -> &'static str {
        if self.is_tls { "https" } else { "http" }
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}:{}{}", self.scheme(), self.host, self.port, self.path)
    }
}

#[test]
fn a_link_is_followed_as_a_browser_would() {
    let page = Url::parse("https://me:pw@Index.example/a/simple/pip/?x=/y").unwrap();
    for (link, expected) in [
        ("../../files/p.whl#sha256=0", "https://index.example:443/a/files/p.whl"),
        ("p.whl?from=http://x", "https://index.example:443/a/simple/pip/p.whl?from=http://x"),
        ("/p.whl", "https://index.example:443/p.whl"),
        ("//cdn.example/p.whl", "https://cdn.example:443/p.whl"),
        ("http://a@cdn.example:81?q", "http://cdn.example:81/?q"),
    ] {
        assert_eq!(page.follow(link).unwrap().to_string(), expected);
    }
    assert_eq!(page.follow("file:///etc"), None);
}
