//! Chaining to the proxy in sbx's own environment, here one that the test starts.

use crate::common::{Finish, Scratch, need};
use crate::sandboxed;
use crate::server::{Server, read_head, respond};

/// `me:p@ssword`
const AUTHORIZATION: &str = "Proxy-Authorization: Basic bWU6cEBzc3dvcmQ=";

fn upstream() -> Server {
    Server::new(|mut client| {
        let head = read_head(client);
        if !head.contains(AUTHORIZATION) {
            respond(client, "407 Who Are You", b"");
            return head;
        }
        if head.starts_with("CONNECT") {
            std::io::Write::write_all(&mut client, b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            read_head(client);
        }
        respond(client, "200 OK", b"from upstream");
        head
    })
}

fn variables(upstream: &Server, password: &str) -> [(&'static str, String); 2] {
    let url = format!("http://me:{password}@127.0.0.1:{}/", upstream.port);
    [("HTTP_PROXY", url.clone()), ("HTTPS_PROXY", url)]
}

#[test]
fn allowed_requests_go_on_through_the_upstream_and_its_password_stays_outside() {
    let Some(_) = need("curl") else { return };
    let (scratch, upstream, server) = (Scratch::new(), upstream(), Server::hello());
    let script = format!(
        "curl -s http://other.invalid; curl -s {0}/x; curl -sp {0}; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline",
        server.url()
    );
    let ran = sandboxed(&scratch, &server.allowed(), &script)
        .envs(variables(&upstream, "p%40ssword"))
        .ran();
    let ran = ran
        .prints("refused other.invalid")
        .prints("from upstreamfrom upstream")
        .prints("HTTP_PROXY=");
    assert!(!ran.stdout.contains("ssword"), "{ran:?}");
    let mut requests: Vec<_> =
        upstream.heard(2).iter().map(|head| head.lines().take(1).collect::<String>()).collect();
    requests.sort();
    let expected =
        [format!("CONNECT localhost:{}", server.port), format!("GET {}/x", server.url())];
    assert_eq!(requests, expected.map(|start| start + " HTTP/1.1"));
    assert!(server.heard(0).is_empty());
}

#[test]
fn no_proxy_goes_past_the_upstream() {
    let Some(_) = need("curl") else { return };
    let (scratch, upstream, server) = (Scratch::new(), upstream(), Server::hello());
    let mut command = sandboxed(&scratch, &server.allowed(), &format!("curl -s {}", server.url()));
    command
        .envs(variables(&upstream, "p%40ssword"))
        .env("NO_PROXY", "localhost")
        .ran()
        .prints("hello");
    assert!(!server.heard(1)[0].contains("Authorization"));
}

#[test]
fn an_upstreams_refusal_is_blamed_on_it() {
    let Some(_) = need("curl") else { return };
    let (scratch, upstream, server) = (Scratch::new(), upstream(), Server::hello());
    for flag in ["", "--proxytunnel"] {
        let mut command =
            sandboxed(&scratch, &server.allowed(), &format!("curl -si {flag} {}", server.url()));
        command
            .envs(variables(&upstream, "wrong"))
            .ran()
            .prints("502")
            .prints("upstream proxy")
            .prints("407");
    }
}
