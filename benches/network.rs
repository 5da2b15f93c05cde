//! The gateway on loopback: throughput, memory under many connections, and start-up.

mod common;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Instant;

use common::{Bench, compare};

const CONNECTIONS: usize = 500;
const GIGABYTE: usize = 1_000_000_000;

/// Answers `GET /N` with N bytes, and then waits for the client to close.
fn serve(mut client: &TcpStream) -> std::io::Result<()> {
    static BLOCK: [u8; 1 << 18] = [b'x'; 1 << 18];
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head: String = lines.take_while(|line| !line.is_empty()).collect();
    let mut left: usize = head.split(['/', ' ']).nth(2).and_then(|n| n.parse().ok()).unwrap_or(0);
    client.write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {left}\r\n\r\n").as_bytes())?;
    while left > 0 {
        left -= client.write(&BLOCK[..left.min(BLOCK.len())])?;
    }
    client.read(&mut [0]).map(drop)
}

/// Runs in the sandbox: takes a megabyte on each connection, and holds them all until stdin ends.
fn hold_connections(target: &str) {
    let proxy = std::env::var("HTTP_PROXY").unwrap().replace("http://", "");
    let open = |_| {
        let mut socket = TcpStream::connect(&proxy).unwrap();
        let request = format!("CONNECT {target} HTTP/1.1\r\n\r\nGET /1000000 HTTP/1.1\r\n\r\n");
        socket.write_all(request.as_bytes()).unwrap();
        socket
    };
    let mut sockets: Vec<TcpStream> = (0..CONNECTIONS).map(open).collect();
    let mut body = vec![0; 1_000_000];
    sockets.iter_mut().for_each(|socket| socket.read_exact(&mut body).unwrap());
    println!("holding");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

fn measure_memory(bench: &Bench, target: &str) {
    std::fs::copy(std::env::current_exe().unwrap(), bench.work.join("client")).unwrap();
    let start = Instant::now();
    let mut command = bench.sbx(["run", "--allow-host", target, "--", "./client", "hold", target]);
    let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kibibytes: f64 = peak.trim().trim_end_matches(" kB").parse().unwrap();
    assert!(run.wait().unwrap().success());
    let (megabytes, elapsed) = (kibibytes * 1024.0 / 1e6, start.elapsed());
    println!(
        "{CONNECTIONS} connections at once, 1 MB each: sbx peaks at {megabytes:.1} MB, {elapsed:.2?}\n"
    );
}

fn main() {
    if let [_, mode, target] = &std::env::args().collect::<Vec<_>>()[..]
        && mode == "hold"
    {
        return hold_connections(target);
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    #[cfg(unix)]
    rustix::net::listen(&listener, 1024).unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            std::thread::spawn(move || serve(&client));
        }
    });
    let (bench, target, port) = (Bench::new(), address.to_string(), address.port().to_string());
    let run = |options: &[&str], command: &[&str]| {
        bench.sbx([&["run"], options, &["--"], command].concat())
    };
    let (allow, connect) = (["--allow-host", &target], ["--connect", &port]);

    let url = format!("http://{target}/{GIGABYTE}");
    let mut direct = bench.command("curl");
    direct.args(["-fsS", &url]);
    compare(
        5,
        &mut [
            ("1 GB, direct", direct),
            ("1 GB, plain HTTP through the proxy", run(&allow, &["curl", "-fsS", &url])),
            ("1 GB, CONNECT", run(&allow, &["curl", "-fsSp", &url])),
            ("1 GB, --connect", run(&connect, &["curl", "-fsS", &url])),
        ],
    );
    measure_memory(&bench, &target);
    compare(
        200,
        &mut [
            ("start, network off", run(&[], &["true"])),
            ("start, --allow-host", run(&["--allow-host", "allowed.invalid"], &["true"])),
            ("start, --connect", run(&connect, &["true"])),
        ],
    );
}
