//! The monitor as the network's wall: what works inside, and that nothing else leaves.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::api::{Api, TOKEN};
use crate::common::{Finish, Scratch, each_user, need};
use crate::server::{Server, free_port};
use crate::{python, sandboxed};

/// Runs `test` with this kernel's Landlock, and with that of Linux 6.7, where the monitor guards Unix
/// sockets too. It is given a way to run Python inside, with options.
fn each_kernel(test: impl Fn(&Scratch, &dyn Fn(&str, &str) -> Command)) {
    let Some(_) = need("python3") else { return };
    for abi in ["99", "4"] {
        eprintln!("with Landlock's version capped at {abi}:");
        each_user(|scratch| {
            test(scratch, &|options, script| {
                let mut command = python(scratch, options, script);
                command.env("SBX_TEST_LANDLOCK_ABI", abi);
                command
            })
        });
    }
}

fn assert_unvisited(listener: &TcpListener) {
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    listener.set_nonblocking(false).unwrap();
}

#[test]
fn servers_inside_are_reached_from_inside() {
    let script = r#"
import asyncio, multiprocessing.connection as pipes, threading
def meet(family, at, to=None):
    server = socket.socket(family); server.bind(at); server.listen()
    client = socket.socket(family); client.connect((to, server.getsockname()[1]) if to else at)
    client.sendall(b'x'); assert server.accept()[0].recv(1) == b'x'
meet(socket.AF_INET, ('', 0), '127.0.0.1')
meet(socket.AF_INET, ('127.0.0.1', 0), 'localhost')
meet(socket.AF_INET6, ('::', 0), '::1')
meet(socket.AF_INET6, ('::', 0), '::ffff:127.0.0.1')
for name in 'own.sock', os.environ['TMPDIR'] + '/own.sock', f'\0own-{os.getpid()}':
    meet(socket.AF_UNIX, name)
os.rename('own.sock', 'closed.sock')
assert socket.socket(socket.AF_UNIX).connect_ex('closed.sock') != 0

# A port that was only looked for is free again at once.
for _ in range(200):
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0)); port = probe.getsockname()[1]
    with socket.socket() as server:
        server.bind(('127.0.0.1', port))

# A refused socket can try again, keeps its options, and can have an address of its own.
server = socket.socket(); server.bind(('127.0.0.1', 0))
client = socket.socket(); client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1); client.bind(('127.0.0.2', 0))
assert client.connect_ex(server.getsockname()) == 111
server.listen(); client.connect(server.getsockname())
assert client.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY) and client.getblocking()
peer, (address, _) = server.accept(); assert address == '127.0.0.2'
client.close(); assert peer.recv(1) == b''

# A client waits while the server's queue is full, and the others go on meanwhile.
server = socket.socket(socket.AF_UNIX); server.bind('busy.sock'); server.listen(0)
clients = [socket.socket(socket.AF_UNIX) for _ in range(4)]
threads = [threading.Thread(target=one.connect, args=['busy.sock']) for one in clients]
for thread in threads: thread.start()
meet(socket.AF_INET, ('', 0), '127.0.0.1')
for thread in threads: server.accept()
for thread in threads: thread.join()

async def crowd():
    async def greet(_, writer): writer.write(b'hi'); writer.close()
    server = await asyncio.start_server(greet, '127.0.0.1', backlog=300)
    async def call(): return await (await asyncio.open_connection(*server.sockets[0].getsockname()))[0].read()
    assert await asyncio.gather(*[call() for _ in range(200)]) == [b'hi'] * 200
asyncio.run(crowd())
for _ in range(3000): socket.socket().close()
print('done')"#;
    each_kernel(|_, python| assert_eq!(python("", script).ran().ok().prints("done").stderr, ""));
}

#[test]
fn nothing_else_leaves_by_any_protocol() {
    each_kernel(|scratch, python| {
        let tcp = TcpListener::bind("[::]:0").unwrap();
        let udp = UdpSocket::bind("[::]:0").unwrap();
        let (tcp_port, udp_port) =
            (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
        let script = format!(
            "from socket import *
def fast(family, to): socket(family).sendto(b'x', MSG_FASTOPEN, to)
def fast_message(family, to): socket(family).sendmsg([b'x'], [], MSG_FASTOPEN, to)
def deferred(family, to): one = socket(family); one.setsockopt(IPPROTO_TCP, 30, 1); one.connect(to)
def plain(family, to): socket(family).connect(to)
def multipath(family, to): socket(family, SOCK_STREAM, 262).connect(to)
def datagram(family, to): socket(family, SOCK_DGRAM).sendto(b'x', (to[0], {udp_port}))
for way in plain, fast, fast_message, deferred, multipath, datagram:
    for family, host in (AF_INET, '127.0.0.1'), (AF_INET, '0.0.0.0'), (AF_INET6, '::1'), (AF_INET6, '::ffff:127.0.0.1'):
        try: way(family, (host, {tcp_port})); print(way.__name__)
        except OSError: pass"
        );
        for options in ["", "--allow-host allowed.invalid"] {
            assert_eq!(python(options, &script).ran().ok().stdout, "");
        }
        assert_unvisited(&tcp);
        udp.set_nonblocking(true).unwrap();
        assert_eq!(udp.recv(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        python("--net", &script).ran().ok().prints("plain").prints("datagram");
        scratch.sh("python3 client.py").ok().prints("fast_message");
    });
}

#[test]
fn a_race_on_the_address_or_the_descriptor_reaches_nothing() {
    let Some(cc) = need("cc") else { return };
    let source = r#"
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>
static struct sockaddr_un addresses[4], shared;
static int fds[2];
static void *swap(void *unused) {
    for (unsigned turn = 0;; turn++) {
        memcpy(&shared, &addresses[turn % 4], sizeof shared);
        if (turn % 3 == 0) dup2(fds[turn / 3 % 2], 100);
    }
}
int main(int count, char **words) {
    struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}}, host = own;
    socklen_t size = sizeof own;
    int server = socket(AF_INET, SOCK_STREAM, 0), local = socket(AF_UNIX, SOCK_STREAM, 0), reached = 0;
    if (bind(server, (void *)&own, size) || listen(server, 4000) || getsockname(server, (void *)&own, &size)) return 2;
    host.sin_port = htons(atoi(words[1]));
    memcpy(&addresses[0], &own, size);
    memcpy(&addresses[1], &host, size);
    addresses[2] = (struct sockaddr_un){AF_UNIX, "ownn.sock"};
    addresses[3] = (struct sockaddr_un){AF_UNIX, "host.sock"};
    unlink("ownn.sock");
    if (bind(local, (void *)&addresses[2], sizeof shared) || listen(local, 4000)) return 2;
    pthread_t thread;
    pthread_create(&thread, 0, swap, 0);
    for (int round = 0; round < 3000 && reached < 200; round++) {
        fds[0] = socket(AF_INET, SOCK_STREAM, 0), fds[1] = socket(AF_UNIX, SOCK_STREAM, 0);
        dup2(fds[round % 2], 100);
        reached += connect(100, (void *)&shared, sizeof shared) == 0;
        close(fds[0]), close(fds[1]);
        usleep(50);
    }
    return reached == 0;
}"#;
    each_kernel(|scratch, python| {
        scratch.write("race.c", source);
        scratch.command(&cc).args(["-pthread", "-o", "race", "race.c"]).ran().ok();
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let path = scratch.work.join("host.sock");
        let unix = UnixListener::bind(&path).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
        unix.set_nonblocking(true).unwrap();
        let port = tcp.local_addr().unwrap().port();
        python("", &format!("os.execl('race', 'race', '{port}')")).ran().ok();
        assert_unvisited(&tcp);
        assert_eq!(unix.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    });
}

#[test]
fn a_hosts_socket_that_takes_the_name_of_an_own_one_stays_out_of_reach() {
    each_kernel(|scratch, python| {
        let path = scratch.work.join("host.sock");
        let _host = UnixListener::bind(&path).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
        let script = "own = socket.socket(socket.AF_UNIX); own.bind('own.sock')
os.rename('own.sock', 'moved.sock'); os.rename('host.sock', 'own.sock'); own.listen()
print([socket.socket(socket.AF_UNIX).connect_ex(name) == 0 for name in ('moved.sock', 'own.sock')])";
        python("", script).ran().ok().prints("[True, False]");
    });
}

#[test]
fn a_port_that_a_server_inside_gave_up_or_would_share_is_the_hosts() {
    each_kernel(|_, python| {
        let port = free_port();
        let script = format!(
            "socket.create_server(('127.0.0.1', {port})).close(); print(flush=True); input()
try: socket.create_server(('127.0.0.1', {port}), reuse_port=True); print('shared')
except OSError: pass
print(socket.socket().connect_ex(('127.0.0.1', {port})))"
        );
        let mut command = python("", &script);
        let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        run.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let family = rustix::net::AddressFamily::INET;
        let host = rustix::net::socket(family, rustix::net::SocketType::STREAM, None).unwrap();
        rustix::net::sockopt::set_socket_reuseport(&host, true).unwrap();
        rustix::net::bind(&host, &std::net::SocketAddr::from(([127, 0, 0, 1], port))).unwrap();
        rustix::net::listen(&host, 8).unwrap();
        run.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert_eq!(run.wait_with_output().unwrap().stdout, b"111\n");
        assert_unvisited(&host.into());
    });
}

#[test]
fn a_server_inside_is_tied_to_the_loopback_where_the_host_reaches_it() {
    each_kernel(|_, python| {
        let script = "server = socket.create_server(('', 0))
for name in b'', b'eth0':
    try: server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, name)
    except OSError: pass
assert server.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b'lo\\0'
print(server.getsockname()[1], flush=True)
server.accept()";
        let mut run = python("", script).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(run.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        assert!(run.wait().unwrap().success());
    });
}

#[test]
fn no_other_process_can_use_the_gateway() {
    let (scratch, server) = (Scratch::new(), Server::hello());
    let request = format!("GET {}/ HTTP/1.0\r\n\r\n", server.url());
    let script = format!(
        "client = proxy(); print(client.getpeername()[1], flush=True); input()
client.sendall(b{request:?}); assert 'hello' in rest(client)"
    );
    let mut command = python(&scratch, &server.allowed(), &script);
    let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(run.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let mut stranger = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    stranger.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let _ = stranger.write_all(request.as_bytes());
    let mut answer = Vec::new();
    let ended = stranger.read_to_end(&mut answer);
    assert!(answer.is_empty() && !ended.is_err_and(|it| it.kind() == ErrorKind::WouldBlock));
    run.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert!(run.wait().unwrap().success());
    assert_eq!(server.heard(1).len(), 1);
}

#[test]
fn no_other_process_can_use_the_ssh_agents_stand_in() {
    let Some(_) = need("ssh-agent") else { return };
    let scratch = Scratch::new();
    for abi in ["99", "4"] {
        // ssh-add exits with 1 for an agent that has no keys, and says so.
        let script = format!(
            "SBX_TEST_LANDLOCK_ABI={abi} ssh-agent sbx run --ssh-agent -c \
                 'ssh-add -l >inside; echo $SSH_AUTH_SOCK; for _ in $(seq 600); do [ -e done ] || sleep .1; done' |
             {{ read socket; SSH_AUTH_SOCK=$socket ssh-add -l >outside; touch done; }}; rm done"
        );
        scratch.sh(&script).ok();
        assert!(scratch.read("inside").contains("no identities"));
        assert_eq!(scratch.read("outside"), "");
    }
}

#[test]
fn a_secret_goes_to_no_server_of_a_sandbox() {
    let (Some(_), port) = (need("curl"), free_port()) else { return };
    let script = format!(
        "import subprocess
server = socket.create_server(('127.0.0.1', {port}))
subprocess.run(['curl', '-sm30', '-H', 'Authorization: ' + os.environ['TOKEN'], 'http://localhost:{port}'])
print(rest(server.accept()[0]))"
    );
    let scratch = Scratch::new();
    let mut command = python(&scratch, &format!("--secret TOKEN@localhost:{port}"), &script);
    let ran = command.env("TOKEN", TOKEN).ran().ok().prints("would see the secret");
    assert!(!ran.stdout.contains(TOKEN));
}

#[test]
fn a_secret_in_a_command_line_that_sbx_cannot_clear_refuses_the_run() {
    let scratch = Scratch::new();
    let api = Api::plain(&scratch);
    let run = |prefix: &str, join: &str, word: &str| {
        let script = format!("{prefix} sbx run {} {join} -- sh -c {word}", api.secret());
        scratch.command("bash").args(["-c", &script]).env("TOKEN", TOKEN).ran()
    };
    let (expanded, quoted) = ("\"touch ran; : $TOKEN\"", "': $TOKEN'");
    for (prefix, join) in [("timeout 60", ""), ("", "--join one")] {
        run(prefix, join, quoted).ok();
        run(prefix, join, expanded).exits(125).says("single quotes");
    }
    assert!(!scratch.work.join("ran").exists());
}

#[test]
fn a_kernel_before_6_7_refuses_each_hole_and_says_why() {
    let scratch = Scratch::new();
    for option in ["--allow-host allowed.invalid", "--connect 5432", "--publish 45001"] {
        let mut command = sandboxed(&scratch, option, "touch ran");
        command.env("SBX_TEST_LANDLOCK_ABI", "3").ran().exits(126).says("Linux 6.7");
    }
    assert!(!scratch.work.join("ran").exists());
}
