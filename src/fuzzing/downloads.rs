//! The requests that a group lets through, and those that get one of the user's logins.

use std::sync::LazyLock;

use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;

use super::network::parse_request;
use crate::net::git_login::{GitLogins, is_gits};
use crate::net::{http, odd_bytes, registry_login};
use crate::policy::{
    Group, Nearness, Network, Origin, Policy, Registry, RegistryKind, RegistryLogin, Sourced, Url,
};

/// Each has a host of its own, whose name is one letter.
const REGISTRIES: [(Group, &str, RegistryKind); 8] = [
    (Group::Npm, "http://n/own", RegistryKind::Index),
    (Group::Pypi, "http://p/own", RegistryKind::Index),
    (Group::Pypi, "http://t", RegistryKind::Index),
    (Group::Cargo, "http://c/own", RegistryKind::Index),
    (Group::Cargo, "http://i/own", RegistryKind::GitIndex),
    (Group::Go, "http://g/own", RegistryKind::Index),
    (Group::Maven, "http://m/own", RegistryKind::Index),
    (Group::Npm, "http://l", RegistryKind::Learned),
];

static NETWORK: LazyLock<Network> = LazyLock::new(|| {
    let mut network = Policy::default().network;
    network.allow.push(Sourced::new("@registries".parse().expect("a group"), Origin::default()));
    for (group, url, kind) in REGISTRIES {
        network.known_registries.push(Registry {
            group,
            url: Url::parse(url).expect("an address"),
            kind,
            is_default: false,
            nearness: Nearness::Public,
            login: Some(RegistryLogin { header: "x-login".into(), value: "made-up".into() }),
            files: Some("/files".into()),
            name: None,
            unexplored: None,
        });
    }
    network
});

static GIT: LazyLock<GitLogins> = LazyLock::new(|| {
    let config = b"[http \"http://h/own\"]\nextraheader = X-Git-Login: made-up";
    let host = "h:80".parse().expect("a host");
    GitLogins::new(&host, &crate::git::logins::find(config)).expect("a login")
});

/// The bytes of a connection to the proxy.
pub fn request(input: &[u8]) {
    let marked = mark(input, input.len().max(1));
    assert_eq!(mark(input, input.len() % 7 + 1), marked, "a cut moved a mark");
    let Some(mut request) = parse_request(&marked) else { return };
    let Ok(written) = odd_bytes::unmark(&mut request) else { return };
    if let Some(written) = written {
        is_sent_as_judged(&request, &written);
    }
    to_registry(&mut request);
    if is_gits(&request) {
        request.headers.remove("x-git-login");
        GIT.add_to(&mut request);
        assert!(["GET", "POST", "PUT"].contains(&request.method.as_str()));
        if request.headers.contains_key("x-git-login") {
            stays_below(request.uri.path(), &["own", "own.git"]);
        }
    }
}

fn mark(input: &[u8], piece_length: usize) -> Vec<u8> {
    let mut marker = odd_bytes::Marker::default();
    let mut marked = Vec::new();
    for piece in input.chunks(piece_length) {
        marked.extend(marker.mark(piece).as_deref().unwrap_or(piece));
    }
    marked
}

/// The next hop gets one line, which differs from what was judged only in four escapes.
fn is_sent_as_judged(request: &Parts, written: &str) {
    let escaped = |text: &str| {
        text.replace('"', "%22").replace('<', "%3C").replace('>', "%3E").replace('`', "%60")
    };
    let query = request.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    assert_eq!(escaped(written), escaped(&format!("{}{query}", request.uri.path())));
    let line = odd_bytes::first_line(request, written);
    assert_eq!(line.split_ascii_whitespace().count(), 3, "{line}");
}

/// Nothing is sent but an audit or a fetch, and a login stays with the registry's own folders.
fn to_registry(request: &mut Parts) {
    let Ok(target) = http::target_of(request, None) else { return };
    let Some(registry) = NETWORK.registries_at(&target.host, target.port).next() else { return };
    if http::judge(&NETWORK, &target, request).is_err() {
        return;
    }
    let path = request.uri.path().to_owned();
    if !["GET", "HEAD"].contains(&request.method.as_str()) {
        let decoded = percent_decode_str(&path).decode_utf8_lossy();
        let is_audit = decoded.starts_with("/own/-/npm/v1/security/");
        assert!(
            request.method == "POST" && (is_audit || decoded == "/own/git-upload-pack"),
            "{path}"
        );
    }
    if registry_login::add(&NETWORK, &target, request) {
        assert_ne!(registry.kind, RegistryKind::Learned);
        if !registry.url.path.is_empty() {
            stays_below(&path, &["own", "files"]);
        }
    }
}

/// However often a server decodes it, and whatever it takes for a slash.
fn stays_below(path: &str, folders: &[&str]) {
    let mut path = path.to_owned();
    for _ in 0..3 {
        let segments: Vec<_> = path.split(['/', '\\', ';']).collect();
        assert!(folders.contains(&segments[1]) && !segments.contains(&".."), "{path}");
        path = percent_decode_str(&path).decode_utf8_lossy().into();
    }
}
