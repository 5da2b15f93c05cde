//! Real clients, and each kind of exchange, through TLS that the proxy has opened.

use crate::api::{Api, TOKEN};
use crate::common::{Finish, Scratch, need};
use crate::tools::{CARGO_REGISTRY, GIT_REPOSITORY, cargo_fetch};

/// `script` prints `hello`, and its requests carry the secret.
pub fn sends_the_secret(scratch: &Scratch, api: &Api, options: &str, script: &str) {
    api.run(scratch, &format!("{} {options}", api.secret()), script).ran().ok().prints("hello");
    assert!(api.requests().iter().any(|request| request.contains(TOKEN)), "{script}");
}

fn fill(scratch: &Scratch, api: &Api, script: &str) {
    scratch
        .command("bash")
        .args(["-ec", script])
        .current_dir(&api.files)
        .env("URL", &api.url)
        .ran()
        .ok();
}

#[test]
fn python_and_node_trust_the_authority() {
    let (Some(_), Some(_)) = (need("python3"), need("node")) else { return };
    let scratch = Scratch::new();
    for script in [
        r#"python3 -c "import os, ssl, urllib.request as r
strict = ssl.create_default_context(); strict.verify_flags |= ssl.VERIFY_X509_STRICT
print(r.urlopen(r.Request('$URL', headers={'x-api-key': os.environ['TOKEN']}), context=strict).read())""#,
        r#"node -e 'fetch(process.env.URL, {headers: {authorization: process.env.TOKEN}}).then((r) => r.text()).then(console.log)'"#,
    ] {
        sends_the_secret(&scratch, &Api::tls(&scratch), "", script);
    }
}

#[test]
fn git_and_cargo_trust_the_authority() {
    let Some(_) = need("git") else { return };
    let scratch = Scratch::new();
    let api = Api::tls(&scratch);
    fill(&scratch, &api, GIT_REPOSITORY);
    let script = r#"git -c http.extraHeader="Authorization: Bearer $TOKEN" clone -q $URL/.git copy && cat copy/file"#;
    sends_the_secret(&scratch, &api, "", script);
    fill(&scratch, &api, CARGO_REGISTRY);
    let (options, script) = cargo_fetch(&scratch);
    sends_the_secret(&scratch, &api, &options, &script);
}

#[test]
fn the_jvm_trusts_the_authority() {
    let Some(_) = need("javac") else { return };
    let scratch = Scratch::new();
    scratch.write(
        "Get.java",
        r#"class Get { public static void main(String[] url) throws Exception {
            var connection = java.net.URI.create(url[0]).toURL().openConnection();
            connection.setRequestProperty("x-api-key", System.getenv("TOKEN"));
            connection.getInputStream().transferTo(System.out); } }"#,
    );
    sends_the_secret(&scratch, &Api::tls(&scratch), "", "java Get.java $URL");
}

#[test]
fn connections_are_kept_and_bodies_pass_whole() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let (tls, plain) = (Api::tls(&scratch), Api::plain(&scratch));
    for (api, options) in [(&tls, tls.secret()), (&plain, plain.server.allowed())] {
        let script = r#"set -e; curl -sS -w '%{num_connects}' $URL $URL $URL; echo
            curl -sS $URL/bytes/9000001 >big; sum=$(sha256sum <big | cut -c-64)
            test $(curl -sS -T big $URL/sum) = $sum; test $(curl -sS -T - $URL/sum <big) = $sum"#;
        api.run(&scratch, &options, script).ran().ok().prints("hello1hello0hello0\n");
        assert_eq!(api.server.heard(4).len(), 4);
        let big = std::fs::read(scratch.work.join("big")).unwrap();
        assert!(big.len() == 9_000_001 && big.chunks(251).all(|run| run == &big[..run.len()]));
    }
}

#[test]
fn many_connections_at_once_are_each_served() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let api = Api::tls(&scratch);
    let script = r#"curl -fsS -Z --parallel-immediate --parallel-max 40 -o 'got#1' "$URL/bytes/100000?[1-40]"
        cat got* | wc -c"#;
    api.run(&scratch, &api.secret(), script).ran().prints("4000000");
}

#[test]
fn an_event_arrives_before_the_next_is_sent() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let api = Api::tls(&scratch);
    let script = "curl -sSN $URL/events | { read first; echo $first; curl -sS $URL/next; cat; }";
    api.run(&scratch, &api.secret(), script).ran().ok().prints("data: first\nfalse\ndata: second");
}

#[test]
fn a_websocket_opens_with_the_secret_and_carries_both_ways() {
    let Some(_) = need("python3") else { return };
    let scratch = Scratch::new();
    let api = Api::tls(&scratch);
    let script = r#"
import ssl
peer = proxy()
peer.sendall(b'CONNECT localhost:%s HTTP/1.1\r\n\r\n' % os.environb[b'PORT']); peer.recv(999)
peer = ssl.create_default_context().wrap_socket(peer, server_hostname='localhost')
peer.sendall(b'GET /socket HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n'
    b'Authorization: %s\r\n\r\n' % os.environb[b'TOKEN'])
print(peer.recv(12))
peer.sendall(b'a frame\n')
print(rest(peer))"#;
    crate::python(&scratch, "", script);
    let ran = api.run(&scratch, &api.secret(), "python3 client.py").ran().ok();
    let ran = ran.prints("HTTP/1.1 101").prints("Authorization: ghp_").prints("a frame");
    assert!(api.requests()[0].contains(TOKEN) && !ran.stdout.contains(TOKEN));
}

#[test]
fn a_client_that_pins_or_needs_http2_gets_a_hint() {
    let (Some(_), Some(_)) = (need("curl"), need("openssl")) else { return };
    let scratch = Scratch::new();
    let api = Api::tls(&scratch);
    scratch.write("pinned.pem", scratch.read(&api.root));
    let pinned = "curl -sS --cacert pinned.pem $URL";
    api.run(&scratch, &api.server.allowed(), pinned).ran().ok();
    api.run(&scratch, &api.secret(), pinned).ran().says("it pins the server's");
    let grpc = "openssl s_client -proxy ${HTTP_PROXY#http://} -connect localhost:$PORT -alpn h2";
    api.run(&scratch, &api.secret(), grpc).ran().says("wants HTTP/2");
}
