//! The proxy, byte by byte: bodies, limits and bad requests.

use std::io::Write;

use crate::api::Api;
use crate::common::{Finish, Ran, Scratch, need};
use crate::server::{Server, free_port, read_head};
use crate::{python, sandboxed};

/// `script` has the server's `port`, and its `target` as `host:port`.
fn talk(server: &Server, script: &str) -> Ran {
    let script = format!("port = {0}\ntarget = b'localhost:{0}'\n{script}", server.port);
    python(&Scratch::new(), &server.allowed(), &script).ran().ok()
}

#[test]
fn tunnels_carry_early_data_greetings_and_half_closes() {
    let Some(_) = need("python3") else { return };
    let script = r"
socks = b'\5\1\0' + b'\5\1\0\3\11localhost' + struct.pack('>H', port)
for opening in b'CONNECT %s HTTP/1.1\r\n\r\n' % target, socks:
    peer = proxy()
    peer.sendall(opening + b'early')
    peer.shutdown(socket.SHUT_WR)
    assert rest(peer).endswith('ready\nearly')";
    talk(&Server::greeter(), script);
}

#[test]
fn each_request_on_a_connection_is_judged_and_loses_its_hop_by_hop_headers() {
    let Some(_) = need("python3") else { return };
    let api = Api::plain(&Scratch::new());
    let script = r"
for body in b'Content-Length: 3\r\n\r\nabc', b'Transfer-Encoding: chunked\r\n\r\n3;x\r\nabc\r\n0\r\n\r\n':
    peer = proxy()
    hop = b'Connection: X-Mine\r\nX-Mine: 1\r\nTE: trailers\r\nKeep-Alive: 5\r\nProxy-Authorization: x\r\n'
    peer.sendall(b'POST http://%s/echo HTTP/1.1\r\n%s%sGET http://other.invalid/ HTTP/1.1\r\n\r\n' % (target, hop, body))
    peer.shutdown(socket.SHUT_WR)
    print(rest(peer))";
    let ran = talk(&api.server, script);
    assert_eq!(ran.stdout.matches("403 sbx: refused other.invalid").count(), 2, "{ran:?}");
    assert!(!ran.stdout.to_lowercase().contains("x-hop"), "{ran:?}");
    let host = format!("Host: localhost:{}", api.server.port);
    for (request, length) in
        api.requests().iter().zip(["Content-Length: 3", "Transfer-Encoding: chunked"])
    {
        let mut lines: Vec<_> = request.lines().collect();
        let mut expected = ["POST /echo HTTP/1.1", &host, length, "", "abc"];
        lines.sort();
        expected.sort();
        assert_eq!(lines, expected);
    }
    assert_eq!(api.requests().len(), 2);
}

#[test]
fn an_odd_answer_reaches_the_client_as_it_would_without_sbx() {
    let Some(_) = need("curl") else { return };
    let server = Server::new(|mut client| {
        let answer = match read_head(client).split(' ').nth(1).unwrap_or_default() {
            "/unchanged" => "304 Not Modified\r\nContent-Length: 5\r\n\r\n",
            "/unmeasured" => "200 OK\r\n\r\nuntil the end",
            "/cut" => "200 OK\r\nContent-Length: 50\r\n\r\nshort",
            "/large" => "200 OK\r\nContent-Length: 50000000\r\n\r\nshort",
            "/chunks" => "200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n",
            _ => "413 Too Large\r\nContent-Length: 0\r\n\r\n",
        };
        client.write_all(format!("HTTP/1.1 {answer}").as_bytes()).unwrap();
        String::new()
    });
    let scratch = Scratch::new();
    scratch.write("big", vec![0; 30_000_000]);
    let script = format!(
        "curl -sw ' %{{http_code}} %{{exitcode}}\n' {0}/{{unchanged,unmeasured,cut,large,chunks}}
         curl -sw '%{{http_code}}' -T big {0}",
        server.url()
    );
    let inside = sandboxed(&scratch, &server.allowed(), &script).ran().prints("short 200 18");
    assert_eq!(inside.prints("\n413").stdout, scratch.sh(&script).stdout);
}

#[test]
fn clients_that_have_left_give_up_their_places() {
    let Some(_) = need("python3") else { return };
    // It never answers and never closes. The sockets wait in its queue, so it needs no descriptors.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    rustix::net::listen(&silent, 2048).unwrap();
    let script = format!(
        r"
for _ in range(1100):
    with proxy() as peer:
        peer.sendall(b'CONNECT localhost:{} HTTP/1.1\r\n\r\n')
        assert b' 200 ' in peer.recv(999)",
        silent.local_addr().unwrap().port()
    );
    python(&Scratch::new(), "--allow-host localhost", &script).ran().ok();
}

#[test]
fn bad_requests_get_an_error_that_names_the_cause() {
    let Some(_) = need("python3") else { return };
    let script = r"
for request, answer in [
    (b'\x16\3\1\2\0', '400 sbx: bad request: it is neither'),
    (b'GET / HTTP/1.1\r\n\r\n', '400 sbx: bad request: this is a proxy'),
    (b'CONNECT localhost HTTP/1.1\r\n\r\n', 'needs a port'),
    (b'CONNECT a..b:1 HTTP/1.1\r\n\r\n', 'not a host name'),
    (b'TRACE http://%s/ HTTP/1.1\r\n\r\n' % target, '405'),
    (b'GET http://%s/ HTTP/1.1\r\nX: %s' % (target, b'x' * 1_000_000), '431 sbx: the head is over the limit of 64 KiB'),
    (b'GET http://%s/ HTTP/1.1\r\n%s\r\n' % (target, b'X: y\r\n' * 300), 'too many headers'),
    (b'\5\1\2', '\5\xff'),
    (b'\5\1\0\5\2\0\1\177\0\0\1\0\1', '\5\0\5\7'),
    (b'\5\1\0\5\1\0\3\3a\0b\0\1', '\5\0\5\10'),
    (b'GET http://%s/ HTTP/1.0\r\n\r\n' % target, 'hello'),
]:
    peer = proxy()
    peer.sendall(request)
    got = rest(peer)
    assert answer in got, (answer, got)";
    talk(&Server::hello(), script);
}

#[test]
fn an_allowed_host_that_is_down_gives_a_502() {
    let Some(_) = need("python3") else { return };
    let target = format!("localhost:{}", free_port());
    let script = format!(
        r"peer = proxy(); peer.sendall(b'CONNECT {target} HTTP/1.1\r\n\r\n'); print(rest(peer))"
    );
    let ran = python(&Scratch::new(), &format!("--allow-host {target}"), &script).ran();
    ran.prints(&format!("502 sbx: cannot reach {target}"));
    // Real clients drop the answer's text.
    let Some(_) = need("curl") else { return };
    let script = format!("curl -sS --noproxy '' https://{target}");
    let ran = crate::sandboxed(&Scratch::new(), &format!("--allow-host {target}"), &script).ran();
    ran.says(&format!("sbx: cannot reach {target}"));
}

#[test]
fn the_connection_past_the_limit_is_turned_away() {
    let Some(_) = need("python3") else { return };
    let script = "
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
held = [proxy() for _ in range(1024)]
print(rest(proxy()))";
    talk(&Server::hello(), script).prints("503 sbx: over the limit of 1024 connections");
}
