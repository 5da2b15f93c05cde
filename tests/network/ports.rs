//! `--connect` and `--publish`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Stdio;

use crate::common::{Finish, Scratch, each_user, need};
use crate::server::{Server, free_port};
use crate::{python, sandboxed};

#[test]
fn connect_opens_one_port_to_a_server_that_speaks_first() {
    each_user(|scratch| {
        let (server, other) = (Server::greeter(), Server::greeter());
        let greet = |options: String, port: u16| {
            sandboxed(scratch, &options, &format!("head -1 </dev/tcp/localhost/{port}")).ran()
        };
        greet(format!("--connect {}", server.port), server.port).ok().prints("ready");
        greet(format!("--connect 5432:{}", server.port), 5432).ok().prints("ready");
        greet(format!("--connect {}", server.port), other.port).exits(1);
    });
}

#[test]
fn connect_sets_no_proxy_variables() {
    let ran = sandboxed(&Scratch::new(), "--connect 5432", "env").ran().ok();
    assert!(!ran.stdout.to_lowercase().contains("proxy"), "{ran:?}");
}

#[test]
fn a_large_answer_follows_a_half_close() {
    let Some(_) = need("python3") else { return };
    let server = Server::greeter();
    let script = "
peer, sent = dial(5432), os.urandom(5_000_000)
peer.sendall(sent)
peer.shutdown(socket.SHUT_WR)
assert peer.makefile('rb').read() == b'ready\\n' + sent";
    python(&Scratch::new(), &format!("--connect 5432:{}", server.port), script).ran().ok();
}

#[test]
fn what_the_command_sent_last_is_delivered() {
    let (scratch, server) = (Scratch::new(), Server::greeter());
    for _ in 0..10 {
        let options = format!("--connect 5432:{}", server.port);
        sandboxed(&scratch, &options, "echo bye >/dev/tcp/127.0.0.1/5432").ran().ok();
    }
    assert_eq!(server.heard(10), ["bye\n"; 10]);
}

#[test]
fn a_reset_is_not_taken_for_the_end() {
    let Some(_) = need("python3") else { return };
    let server = Server::new(|client| {
        rustix::net::sockopt::set_socket_linger(client, Some(std::time::Duration::ZERO)).unwrap();
        crate::server::read_head(client)
    });
    let script = "peer = dial(5432)\npeer.sendall(b'\\n')\nrest(peer)";
    let options = format!("--connect 5432:{}", server.port);
    python(&Scratch::new(), &options, script).ran().exits(1).says("ConnectionResetError");
}

#[test]
fn publish_opens_a_server_inside_on_the_hosts_loopback_only() {
    let Some(_) = need("python3") else { return };
    let script = "
server = socket.create_server(('127.0.0.1', 3000))
print('listening', flush=True)
peer = server.accept()[0]
peer.sendall(rest(peer).upper().encode())";
    each_user(|scratch| {
        let port = free_port();
        let mut command = python(scratch, &format!("--publish {port}:3000"), script);
        let mut run = command.stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        assert!(TcpStream::connect(("127.0.0.2", port)).is_err());
        let (mut client, mut answer) =
            (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        client.write_all(b"hello").unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        client.read_to_string(&mut answer).unwrap();
        assert_eq!(answer, "HELLO");
        assert!(run.wait().unwrap().success());
    });
}

#[test]
fn a_port_that_cannot_be_had_stops_the_run_with_a_cure() {
    let (scratch, server) = (Scratch::ordinary(), Server::hello());
    let run = |options: String| sandboxed(&scratch, &options, "touch ran").ran().exits(125);
    run(format!("--publish {}", server.port)).says("in use").says("--publish PORT:");
    assert!(!scratch.work.join("ran").exists());
}
