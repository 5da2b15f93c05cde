//! What comes to the gateway, and ssh's files.

use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};

use hyper::http::request::Parts;

use super::{parts, texts};
use crate::net::{self, http};
use crate::policy::{Host, HostRule, Origin, Policy, RequestRule, Sourced};

/// A request's head, a SOCKS5 handshake, a DNS query, a message to the ssh agent, or lines that are
/// rules and hosts.
pub fn proxy(input: &[u8]) {
    request(input);
    socks(input);
    net::names::Names::default().answer(input, |_| net::names::Leads::ToGateway);
    if net::ssh::Filter::new(&[], None).judge(input) == net::ssh::Step::Sign {
        let is_gits = input.windows(13).any(|part| part == b"SSHSIG\0\0\0\x03git");
        assert!(is_gits, "a login was signed with no host known");
    }
    echo(input);
    let text = String::from_utf8_lossy(input);
    let mut network = Policy::default().network;
    for line in text.lines().take(8) {
        if let Ok(rule) = line.parse::<RequestRule>() {
            assert_eq!(rule.to_string().parse(), Ok(rule));
        }
        if let Ok(rule) = line.parse::<HostRule>() {
            assert_eq!(rule.to_string().parse().as_ref(), Ok(&rule));
            network.allow.push(Sourced::new(rule, Origin::default()));
        }
        if let Ok((host, port)) = Host::with_port(line) {
            assert_eq!(host.to_string().parse().as_ref(), Ok(&host));
            assert!(net::decide(&network, &host, port).is_reachable(), "{line} allows itself");
            network.deny = network.allow.clone();
            assert!(!net::decide(&network, &host, port).is_reachable(), "{line} denies itself");
            network.deny.clear();
        }
    }
}

/// A host is judged in the same form as if CONNECT had named it.
fn socks(input: &[u8]) {
    let mut client = tokio::io::join(input, Vec::new());
    let handshake = std::pin::pin!(net::read_socks_request(&mut client));
    if let Poll::Ready(Ok(Ok((host, _)))) = handshake.poll(&mut Context::from_waker(Waker::noop()))
    {
        assert_eq!(host.to_string().parse().as_ref(), Ok(&host));
    }
}

pub fn parse_request(input: &[u8]) -> Option<Parts> {
    http::read_opening(input).ok()?;
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut head = httparse::Request::new(&mut headers);
    head.parse(input).ok()?;
    let start = hyper::Request::builder().method(head.method?).uri(head.path?);
    let request = head.headers.iter().fold(start, |all, one| all.header(one.name, one.value));
    Some(request.body(()).ok()?.into_parts().0)
}

/// The next hop must read the very request that was judged, however it reads a path.
fn request(input: &[u8]) -> Option<()> {
    let mut request = parse_request(input)?;
    let target = http::target_of(&request, None).ok()?;
    let mut network = Policy::default().network;
    network
        .requests
        .push(Sourced::new(format!("GET {target}/open/**").parse().ok()?, Origin::Unset));
    let is_allowed = http::judge(&network, &target, &request).is_ok();
    http::address(&mut request, &target, true).ok()?;
    assert_eq!(http::target_of(&request, None).ok(), Some(target));
    let mut path = request.uri.path().to_owned();
    for _ in 0..3 {
        let segments: Vec<_> = path.split(['/', '\\', ';']).collect();
        let stays =
            segments.get(1) == Some(&"open") || segments.get(1).is_some_and(|it| it.contains('%'));
        assert!(!is_allowed || (stays && !segments.contains(&"..")), "{path}");
        path = percent_encoding::percent_decode_str(&path).decode_utf8_lossy().into();
    }
    Some(())
}

/// A secret in the middle of any stream is masked, wherever that is cut.
fn echo(input: &[u8]) {
    const SECRET: &str = "aabaab-0123";
    static MASK: LazyLock<net::mask::Mask> = LazyLock::new(|| {
        let mut mask = net::mask::Mask::default();
        mask.add(SECRET, "zzzzzz-9999");
        mask
    });
    let (mask, mut held) = (&*MASK, Default::default());
    let stream = [input, SECRET.as_bytes(), input].concat();
    let pieces = stream.chunks(input.first().map_or(1, |size| usize::from(*size) + 1));
    let mut sent: Vec<u8> =
        pieces.flat_map(|piece| mask.apply_to_stream(&mut held, piece.to_vec().into())).collect();
    sent.extend(held);
    assert!(sent.len() == stream.len() && !String::from_utf8_lossy(&sent).contains(SECRET));
}

/// What `ssh -G` prints, what it prints with no config, `known_hosts`, and a message to the agent.
/// What is written for the sandbox is well formed, and names no program.
pub fn ssh(input: &[u8]) {
    let ([printed, defaults, known, _], [.., message]) = (texts(input), parts::<4>(input));
    if let Some(to) = net::ssh::Destination::parse("host", &printed) {
        to.known_hosts_files();
        to.identity_files("/home".as_ref(), "me");
        let defaults = net::ssh::Destination::parse("host", &defaults).unwrap_or(to.clone());
        for line in to.to_lines(&defaults, &[]).unwrap_or_default().lines() {
            let (key, value) = line.trim_start().split_once(' ').expect("a setting");
            assert!(!key.ends_with("command") && value.matches('"').count() == 2, "{line}");
        }
    }
    let mut keys = Vec::new();
    for entry in net::ssh::entries(&known) {
        assert_eq!(entry.line_for("host").split(' ').count(), 3);
        keys.push(entry.key);
    }
    let mut filter = net::ssh::Filter::new(&keys, Some("SHA256:none"));
    filter.judge(message);
    filter.reply(net::ssh::Step::List, message.into());
}
