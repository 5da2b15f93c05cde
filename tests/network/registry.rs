//! A private registry over TLS: files behind a login, and redirects.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::api::read_body;
use crate::common::Scratch;
use crate::https::Identity;
use crate::server::Server;

pub const TOKEN: &str = "Real0Secret1Value2That3Stays4Outside";
/// `me:TOKEN`
const BASIC: &str = "bWU6UmVhbDBTZWNyZXQxVmFsdWUyVGhhdDNTdGF5czRPdXRzaWRl";
const MOST_REQUESTS: usize = 1000;

/// Two servers under one authority.
pub struct Hosts {
    /// It answers 401 to a request without the login.
    pub index: Registry,
    /// It is open to all.
    pub cdn: Registry,
}

pub struct Registry {
    pub url: String,
    state: Arc<State>,
    _server: Server,
}

#[derive(Default)]
struct State {
    needs_login: bool,
    /// The status and further headers, and the body. A key that ends in `*` is a prefix.
    pages: Mutex<HashMap<String, (String, Vec<u8>)>>,
    heads: Mutex<Vec<String>>,
}

impl Hosts {
    pub fn start(scratch: &Scratch) -> Self {
        let identity = Identity::of(&["index.localhost", "cdn.localhost"]);
        scratch.write("../authority/root.pem", &identity.root);
        Self {
            index: Registry::start("index.localhost", &identity, true),
            cdn: Registry::start("cdn.localhost", &identity, false),
        }
    }

    /// `script` runs outside any sandbox, with `$INDEX` and `$CDN`. Any other host leads nowhere.
    pub fn shell(&self, scratch: &Scratch, script: &str) -> Command {
        let mut command = scratch.command("bash");
        command.args(["-c", script]).env("INDEX", &self.index.url).env("CDN", &self.cdn.url);
        command.env("SSL_CERT_FILE", scratch.root.join("authority/root.pem"));
        command.env("ALL_PROXY", "http://127.0.0.1:1").env("NO_PROXY", "localhost");
        command.env("SBX_TIMEOUT", "200");
        command
    }
}

impl Registry {
    fn start(name: &str, identity: &Identity, needs_login: bool) -> Self {
        let state = Arc::new(State { needs_login, ..State::default() });
        let serving = Arc::clone(&state);
        let identity = identity.clone();
        let server = Server::new(move |client| {
            let _ = serving.serve(identity.accept(client));
            String::new()
        });
        Self { url: format!("https://{name}:{}", server.port), state, _server: server }
    }

    pub fn host(&self) -> &str {
        &self.url["https://".len()..]
    }

    pub fn serve(&self, path: &str, body: impl Into<Vec<u8>>) {
        let kind = if path.ends_with('/') { "text/html" } else { "application/json" };
        let head = format!("200 OK\r\nContent-Type: {kind}\r\nSet-Cookie: session=1");
        self.state.pages.lock().unwrap().insert(path.into(), (head, body.into()));
    }

    pub fn redirect(&self, path: &str, to: &str) {
        let head = format!("302 Found\r\nLocation: {to}");
        self.state.pages.lock().unwrap().insert(path.into(), (head, Vec::new()));
    }

    /// `METHOD PATH` of each request so far, with ` +login` if it had the login.
    pub fn heard(&self) -> Vec<String> {
        self.lines(|_| true)
    }

    /// The same, for the requests that sbx made by itself.
    pub fn heard_from_sbx(&self) -> Vec<String> {
        self.lines(|head| head.contains("User-Agent: sbx/"))
    }

    fn lines(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let line = |head: &String| {
            let login = if has_login(head) { " +login" } else { "" };
            format!("{}{login}", head.split(" HTTP/").next().unwrap())
        };
        self.state.heads.lock().unwrap().iter().filter(|head| is_wanted(head)).map(line).collect()
    }
}

fn has_login(head: &str) -> bool {
    head.contains(TOKEN) || head.contains(BASIC)
}

impl State {
    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        for _ in 0..MOST_REQUESTS {
            let lines = (&mut stream).lines().map_while(Result::ok).take(500);
            let head: String = lines.take_while(|it| !it.is_empty()).map(|it| it + "\n").collect();
            let path = head.split([' ', '?']).nth(1).ok_or(io::ErrorKind::UnexpectedEof)?;
            read_body(&head.to_lowercase(), &mut stream)?;
            self.heads.lock().unwrap().push(head.clone());
            let (status, mut body) = self.answer(&path.replace("%2F", "%2f"), &head);
            let start = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
            if head.starts_with("HEAD ") {
                body.clear();
            }
            stream.get_mut().write_all(&[start.as_bytes(), &body].concat())?;
            stream.get_mut().flush()?;
        }
        Ok(())
    }

    fn answer(&self, path: &str, head: &str) -> (String, Vec<u8>) {
        if self.needs_login && !has_login(head) {
            return ("401 Unauthorized".into(), "who are you?\n".into());
        }
        if path.ends_with("/echo") {
            return ("200 OK".into(), head.into());
        }
        let pages = self.pages.lock().unwrap();
        let has_start = |key: &str| key.strip_suffix('*').is_some_and(|it| path.starts_with(it));
        let page = pages.get(path).or(pages.iter().find(|it| has_start(it.0)).map(|it| it.1));
        page.cloned().unwrap_or(("404 Not Found".into(), "{}".into()))
    }
}
