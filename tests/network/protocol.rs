//! The proxy, byte by byte: bodies, limits and bad requests.

use std::io::{Read, Write};

use crate::common::{Finish, Ran, Scratch, need};
use crate::python;
use crate::server::{Server, free_port, read_head, respond};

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
fn a_plain_request_brings_its_body_and_nothing_after_it() {
    let Some(_) = need("python3") else { return };
    let server = Server::new(|mut client| {
        let mut body = String::new();
        read_head(client);
        client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").unwrap();
        client.read_to_string(&mut body).unwrap();
        respond(client, "200 OK", b"");
        body
    });
    let script = r"
for body in b'Content-Length: 3\r\n\r\nabc', b'Transfer-Encoding: chunked\r\n\r\n3;x\r\nabc\r\n0\r\n\r\n':
    peer = proxy()
    peer.sendall(b'POST http://%s/ HTTP/1.1\r\n%sGET http://other.invalid/ HTTP/1.1\r\n\r\n' % (target, body))
    peer.shutdown(socket.SHUT_WR)
    print(rest(peer))";
    talk(&server, script).prints("100 Continue\r\n\r\nHTTP/1.1 200").prints("Connection: close");
    assert_eq!(server.heard(2), ["abc", "3\r\nabc\r\n0\r\n\r\n"]);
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
    (b'GET http://%s/ HTTP/1.1\r\n\r\n' % target, 'hello'),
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
