//! An HTTP server that keeps connections alive, with or without TLS.
//!
//! | Path | Answer |
//! |---|---|
//! | `/echo` | the request, in a header and in chunks of seven bytes |
//! | `/events` | one event, and a second once `/next` has been asked for |
//! | `/socket` | 101, the request, and then all that it is sent |
//! | `/sum` | the body's SHA-256 |
//! | `/bytes/N` | that many, counting up to 250 and round again |
//! | a file in `files` | that |
//! | any other | `hello` |

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use crate::common::{Scratch, wait_until};
use crate::https::Identity;
use crate::sandboxed;
use crate::server::Server;

pub const TOKEN: &str = "ghp_Real0Secret1Value2That3Stays4Outside";
const MOST_REQUESTS: usize = 1000;

pub struct Api {
    pub server: Server,
    pub url: String,
    pub files: PathBuf,
    /// For `SSL_CERT_FILE`.
    pub root: PathBuf,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    requests: Mutex<Vec<String>>,
    next: AtomicBool,
    files: PathBuf,
}

impl Api {
    pub fn plain(scratch: &Scratch) -> Self {
        Self::start(scratch, &Identity::of(&[]), false)
    }

    pub fn tls(scratch: &Scratch) -> Self {
        Self::start(scratch, &Identity::of(&["localhost", "api.localhost"]), true)
    }

    pub fn start(scratch: &Scratch, identity: &Identity, is_tls: bool) -> Self {
        let files = scratch.mkdir(scratch.root.join("served"));
        let state = Arc::new(State { files: files.clone(), ..State::default() });
        let (serving, own) = (Arc::clone(&state), identity.clone());
        let server = Server::new(move |client| {
            let _ = if is_tls { serving.serve(own.accept(client)) } else { serving.serve(client) };
            String::new()
        });
        let url = format!("{}://localhost:{}", if is_tls { "https" } else { "http" }, server.port);
        let root = scratch.write(format!("../root-{}.pem", server.port), &identity.root);
        Self { server, url, files, root, state }
    }

    /// Each head and short body, so far.
    pub fn requests(&self) -> Vec<String> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn secret(&self) -> String {
        format!("--secret TOKEN@localhost:{}", self.server.port)
    }

    /// `script` has `$URL` and `$PORT`, and sbx has `$TOKEN` and trusts this server.
    pub fn run(&self, scratch: &Scratch, options: &str, script: &str) -> Command {
        let mut command = sandboxed(scratch, options, script);
        command.env("URL", &self.url).env("PORT", self.server.port.to_string());
        command.env("TOKEN", TOKEN).env("SSL_CERT_FILE", &self.root);
        command
    }
}

impl State {
    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        for _ in 0..MOST_REQUESTS {
            let lines = (&mut stream).lines().map_while(Result::ok);
            let head: String = lines
                .take(500)
                .take_while(|line| !line.is_empty())
                .map(|line| line + "\n")
                .collect();
            let path = head.split([' ', '?']).nth(1).ok_or(io::ErrorKind::UnexpectedEof)?;
            let body = read_body(&head.to_lowercase(), &mut stream)?;
            let request =
                format!("{head}\n{}", String::from_utf8_lossy(&body[..body.len().min(1000)]));
            self.requests.lock().unwrap().push(request.clone());
            if path == "/socket" {
                let switch = "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket";
                stream.get_mut().write_all(format!("{switch}\r\n\r\n{request}").as_bytes())?;
                let mut line = String::new();
                stream.read_line(&mut line)?;
                return stream.get_mut().write_all(line.as_bytes());
            }
            self.answer(path, &request, &body, stream.get_mut())?;
        }
        Ok(())
    }

    fn answer(
        &self,
        path: &str,
        request: &str,
        body: &[u8],
        to: &mut impl Write,
    ) -> io::Result<()> {
        let chunk = |to: &mut dyn Write, bytes: &[u8]| {
            to.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())?;
            to.flush()
        };
        let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n";
        let whole: Vec<u8> = match path {
            "/echo" => {
                let (line, hop) = (request.replace('\n', " "), "Connection: X-Hop\r\nX-Hop: 1");
                to.write_all(format!("{chunked}X-Echo: {line}\r\n{hop}\r\n\r\n").as_bytes())?;
                return request
                    .as_bytes()
                    .chunks(7)
                    .chain([&[][..]])
                    .try_for_each(|it| chunk(to, it));
            }
            "/events" => {
                to.write_all(
                    format!("{chunked}Content-Type: text/event-stream\r\n\r\n").as_bytes(),
                )?;
                chunk(to, b"data: first\n\n")?;
                wait_until("the client has the first event", || self.next.load(Ordering::SeqCst));
                return chunk(to, b"data: second\n\n").and_then(|()| chunk(to, b""));
            }
            "/next" => self.next.swap(true, Ordering::SeqCst).to_string().into(),
            "/sum" => Sha256::digest(body)
                .iter()
                .flat_map(|byte| format!("{byte:02x}").into_bytes())
                .collect(),
            _ => match path.strip_prefix("/bytes/").and_then(|count| count.parse().ok()) {
                Some(count) => Vec::from_iter(0..=250).repeat(count / 251 + 1)[..count].into(),
                None => std::fs::read(self.files.join(&path[1..])).unwrap_or(b"hello".into()),
            },
        };
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", whole.len());
        to.write_all(&[head.as_bytes(), &whole].concat()).and_then(|()| to.flush())
    }
}

pub fn read_body(head: &str, stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    if let Some(length) = head.lines().find_map(|line| line.strip_prefix("content-length: ")) {
        stream.take(length.parse().unwrap()).read_to_end(&mut body)?;
    }
    for _ in (0..100_000).take_while(|_| head.contains("transfer-encoding: chunked")) {
        let mut line = String::new();
        stream.read_line(&mut line)?;
        let length = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        stream.take(length).read_to_end(&mut body)?;
        stream.read_line(&mut line)?;
        if length == 0 {
            break;
        }
    }
    Ok(body)
}
