//! The gateway on loopback: throughput, memory under many connections, and start-up.

mod common;
#[cfg(target_os = "linux")]
#[path = "../tests/common/https.rs"]
mod https;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Instant;

use common::{Bench, compare};

const CONNECTIONS: usize = 500;
const GIGABYTE: usize = 1_000_000_000;
const REQUESTS: usize = 10_000;

/// Answers each `GET /N` with N bytes.
fn serve(client: impl Read + Write) -> std::io::Result<()> {
    static BLOCK: [u8; 1 << 18] = [b'x'; 1 << 18];
    let mut client = BufReader::new(client);
    for _ in 0..=REQUESTS {
        let lines = (&mut client).lines().map_while(Result::ok);
        let head: String = lines.take_while(|line| !line.is_empty()).collect();
        let length = head.split(['/', ' ', '?']).nth(2).and_then(|n| n.parse().ok());
        let mut left: usize = length.ok_or(std::io::ErrorKind::UnexpectedEof)?;
        let mut start = format!("HTTP/1.1 200 OK\r\nContent-Length: {left}\r\n\r\n").into_bytes();
        start.extend(&BLOCK[..left.min(1000)]);
        client.get_mut().write_all(&start)?;
        left -= left.min(1000);
        while left > 0 {
            left -= client.get_mut().write(&BLOCK[..left.min(BLOCK.len())])?;
        }
        client.get_mut().flush()?;
    }
    Ok(())
}

fn start_server(serve: impl Fn(TcpStream) -> std::io::Result<()> + Send + Clone + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    #[cfg(unix)]
    rustix::net::listen(&listener, 1024).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || client.set_nodelay(true).and_then(|()| serve(client)));
        }
    });
    port
}

/// The least that any proxy does: it hands the bytes on inside the kernel, and reads none.
#[cfg(target_os = "linux")]
fn relay(client: TcpStream, port: u16) -> std::io::Result<()> {
    fn one_way(from: &TcpStream, to: &TcpStream) -> std::io::Result<()> {
        use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, splice};
        let (reader, writer) = std::io::pipe()?;
        let size = fcntl_setpipe_size(&writer, 1 << 20)?;
        while let mut held @ 1.. = splice(from, None, &writer, None, size, SpliceFlags::MOVE)? {
            while held > 0 {
                held -= splice(&reader, None, to, None, held, SpliceFlags::MOVE)?;
            }
        }
        to.shutdown(std::net::Shutdown::Write)
    }
    let server = TcpStream::connect(("127.0.0.1", port))?;
    server.set_nodelay(true)?;
    std::thread::scope(|scope| {
        scope.spawn(|| one_way(&client, &server));
        one_way(&server, &client)
    })
}

/// `client` takes a megabyte on each connection, and holds them all until its stdin ends.
fn measure_memory(name: &str, mut client: Command) {
    let mut run = client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let start = Instant::now();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kibibytes: f64 = peak.trim().trim_end_matches(" kB").parse().unwrap();
    assert!(run.wait().unwrap().success());
    let (megabytes, elapsed) = (kibibytes * 1024.0 / 1e6, start.elapsed());
    println!(
        "{CONNECTIONS} at once, 1 MB each, {name}: sbx peaks at {megabytes:.1} MB, {elapsed:.2?}"
    );
}

/// Every request is sent before any answer is read, which fills all the gateway's buffers.
const HOLD: &str = "
import http.client as http, os, ssl, sys
mode, port, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
proxy, context = os.environ['HTTP_PROXY'][7:], ssl.create_default_context()
def ask():
    peer = http.HTTPSConnection(proxy, context=context) if mode == 'tls' else http.HTTPConnection(proxy)
    if mode != 'plain': peer.set_tunnel('localhost', port)
    peer.request('GET', f'http://localhost:{port}' * (mode == 'plain') + '/1000000')
    return peer
peers = [ask() for _ in range(count)]
assert all(len(peer.getresponse().read()) == 1000000 for peer in peers)
print('holding', flush=True)
sys.stdin.readline()";

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
fn main() {
    let (bench, identity) = (Bench::new(), https::Identity::of(&["localhost"]));
    let roots = bench.root.path().join("roots.pem");
    std::fs::write(&roots, &identity.root).unwrap();
    let (port, tls_port) =
        (start_server(serve), start_server(move |to| serve(identity.accept(&to))));
    let relay_port = start_server(move |client| relay(client, port));
    let bare = |command: &[&str]| {
        let mut bare = bench.command(command[0]);
        bare.args(&command[1..]).env("CURL_CA_BUNDLE", &roots);
        bare
    };
    let run = |options: &str, command: &[&str]| {
        let mut run =
            bench.sbx(["run"].into_iter().chain(options.split_whitespace()).chain(["--"]));
        run.args(command).env("SSL_CERT_FILE", &roots).env("TOKEN", "a-value-for-the-benchmark");
        run
    };
    let (allow, connect) = (format!("--allow-host localhost:{port}"), format!("--connect {port}"));
    let secret = format!("--secret TOKEN@localhost:{tls_port}");
    // The first address that the sandbox's resolver gives out.
    let by_name =
        format!("getent hosts a.localhost && curl -fsS --noproxy '*' http://198.18.0.2:{port}/$0");
    let allow_name = format!("{allow} --allow-host a.localhost:{port}");

    for (name, path) in
        [("1 GB", GIGABYTE.to_string()), ("10,000 requests", format!("100?[1-{REQUESTS}]"))]
    {
        let (url, tls_url) = (
            format!("http://localhost:{port}/{path}"),
            format!("https://localhost:{tls_port}/{path}"),
        );
        let relayed_url = format!("http://localhost:{relay_port}/{path}");
        println!("{name}");
        compare(
            7,
            &mut [
                ("no sandbox", bare(&["curl", "-fsS", &url])),
                ("no sandbox, through a bare relay", bare(&["curl", "-fsS", &relayed_url])),
                ("plain HTTP through the proxy", run(&allow, &["curl", "-fsS", &url])),
                ("CONNECT", run(&allow, &["curl", "-fsSp", &url])),
                ("no proxy settings", run(&allow_name, &["sh", "-c", &by_name, &path])),
                ("--connect", run(&connect, &["curl", "-fsS", &url])),
            ],
        );
        compare(
            5,
            &mut [
                ("TLS, no sandbox", bare(&["curl", "-fsS", &tls_url])),
                ("TLS, opened for a secret", run(&secret, &["curl", "-fsS", &tls_url])),
            ],
        );
    }
    for (mode, options, port) in
        [("tunnel", &allow, port), ("plain", &allow, port), ("tls", &secret, tls_port)]
    {
        let (port, count) = (port.to_string(), CONNECTIONS.to_string());
        measure_memory(
            mode,
            run(&format!("--level 2 {options}"), &["python3", "-c", HOLD, mode, &port, &count]),
        );
    }
    println!();
    compare(
        100,
        &mut [
            ("start, network off", run("", &["true"])),
            ("start, --allow-host", run("--allow-host allowed.invalid", &["true"])),
            ("start, --connect", run(&connect, &["true"])),
            ("start, --secret", run(&secret, &["true"])),
        ],
    );
}
