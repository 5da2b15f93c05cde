//! Servers on the host's loopback, which end with the test.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

const MOST_CONNECTIONS: usize = 2000;

pub struct Server {
    pub port: u16,
    heard: Arc<Mutex<Vec<String>>>,
    stopped: Arc<AtomicBool>,
}

impl Server {
    /// `serve` returns what it heard on that connection.
    pub fn new(serve: impl Fn(&TcpStream) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        rustix::net::listen(&listener, 1024).unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Self { port, heard: Arc::default(), stopped: Arc::default() };
        let (serve, heard, stopped) =
            (Arc::new(serve), server.heard.clone(), server.stopped.clone());
        std::thread::spawn(move || {
            let clients = listener.incoming().take(MOST_CONNECTIONS).flatten();
            for client in clients.take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let (serve, heard) = (serve.clone(), heard.clone());
                std::thread::spawn(move || {
                    let text = serve(&client);
                    heard.lock().unwrap().push(text);
                });
            }
        });
        server
    }

    /// Answers any request with `hello`.
    pub fn hello() -> Self {
        Self::new(|client| {
            let head = read_head(client);
            respond(client, "200 OK", b"hello");
            head
        })
    }

    /// Greets, reads until the client's half-close, and then sends all of that back.
    pub fn greeter() -> Self {
        Self::new(|mut client| {
            let mut bytes = Vec::new();
            let _ = client.write_all(b"ready\n");
            let _ = client.read_to_end(&mut bytes);
            let _ = client.write_all(&bytes);
            String::from_utf8_lossy(&bytes).into()
        })
    }

    pub fn files(root: PathBuf) -> Self {
        Self::new(move |client| {
            let head = read_head(client);
            let path = head.split([' ', '?']).nth(1).unwrap_or_default();
            match std::fs::read(root.join(path.trim_start_matches('/'))) {
                Ok(body) => respond(client, "200 OK", &body),
                Err(_) => respond(client, "404 Not Found", b""),
            }
            head
        })
    }

    /// A proxy whose every tunnel leads to that port of the loopback.
    pub fn tunnel_to(port: u16) -> Self {
        Self::new(move |mut client| {
            let (head, server) =
                (read_head(client), TcpStream::connect(("127.0.0.1", port)).unwrap());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let copy = |mut from: &TcpStream, mut to: &TcpStream| {
                let _ = std::io::copy(&mut from, &mut to);
                let _ = to.shutdown(std::net::Shutdown::Write);
            };
            std::thread::scope(|scope| {
                scope.spawn(|| copy(client, &server));
                copy(&server, client);
            });
            head
        })
    }

    pub fn allowed(&self) -> String {
        format!("--allow-host localhost:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("http://localhost:{}", self.port)
    }

    /// What the first `count` connections brought, once they have ended.
    pub fn heard(&self, count: usize) -> Vec<String> {
        let heard = || self.heard.lock().unwrap().clone();
        crate::common::wait_until("the server has been called", || heard().len() >= count);
        heard()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

pub fn read_head(client: &TcpStream) -> String {
    let lines = BufReader::with_capacity(1, client).lines().map_while(Result::ok);
    lines.take(500).take_while(|line| !line.is_empty()).map(|line| line + "\n").collect()
}

pub fn respond(mut client: &TcpStream, status: &str, body: &[u8]) {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
    let _ = client.write_all(&[head.as_bytes(), body].concat());
}

/// A port that was free a moment ago, below those that the kernel hands out.
pub fn free_port() -> u16 {
    let random = |seed| std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), seed);
    let mut ports = (0..100).map(|seed| 20000 + (random(seed) % 10000) as u16);
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}
