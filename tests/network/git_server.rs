//! `git http-backend` and a small LFS store behind one login, over TLS on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use base64::Engine;
use serde_json::{Value, json};

use crate::api::read_body;
use crate::common::Scratch;
use crate::https::Identity;
use crate::sandboxed;
use crate::server::Server;

pub const PASSWORD: &str = "the-Real-password-0123";

pub struct GitServer {
    /// `NAME:PORT`
    pub host: String,
    /// Of the repository `r.git`, which has one commit.
    pub url: String,
    root: PathBuf,
    heads: Arc<Mutex<Vec<String>>>,
    _server: Server,
}

pub fn login() -> String {
    base64::engine::general_purpose::STANDARD.encode(format!("me:{PASSWORD}"))
}

impl GitServer {
    /// Also makes the workspace a clone, whose remote has no login.
    pub fn start(scratch: &Scratch) -> Self {
        Self::named(scratch, "localhost")
    }

    pub fn named(scratch: &Scratch, name: &str) -> Self {
        let identity = Identity::of(&[name]);
        let folder = scratch.mkdir(scratch.root.join("served"));
        let root = scratch.write("../root.pem", &identity.root);
        let heads = Arc::new(Mutex::new(Vec::new()));
        let (served, heard) = (folder.clone(), Arc::clone(&heads));
        let server = Server::new(move |client| {
            let _ = serve(identity.accept(client), &served, &heard);
            String::new()
        });
        let host = format!("{name}:{}", server.port);
        let url = format!("https://{host}/r.git");
        let script = format!(
            "git config --global user.name a; git config --global user.email a@a.invalid
             git init -qb main && git commit -qm one --allow-empty && git remote add origin {url} &&
             git clone -q --bare . ../served/r.git"
        );
        scratch.sh(&script).ok();
        Self { host, url, root, heads, _server: server }
    }

    pub fn run(&self, scratch: &Scratch, options: &str, script: &str) -> Command {
        let mut command = sandboxed(scratch, options, script);
        command.env("SSL_CERT_FILE", &self.root).env("GIT_SSL_CAINFO", &self.root);
        command.env("URL", &self.url).env("GIT_TERMINAL_PROMPT", "0");
        command
    }

    /// The first line of each request that had the login.
    pub fn logged_in(&self) -> Vec<String> {
        let heads = self.heads.lock().unwrap();
        let with_login = heads.iter().filter(|head| head.contains(&login()));
        with_login.map(|head| head.lines().next().unwrap().into()).collect()
    }
}

/// Answers one request.
fn serve(stream: impl Read + Write, folder: &Path, heard: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let lines = (&mut stream).lines().map_while(Result::ok).take(500);
    let head: String = lines.take_while(|line| !line.is_empty()).map(|line| line + "\n").collect();
    let body = read_body(&head.to_lowercase(), &mut stream)?;
    heard.lock().unwrap().push(head.clone());
    let header = |name: &str| {
        let mut fields = head.lines().filter_map(|line| line.split_once(": "));
        fields.find(|(own, _)| own.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    };
    let mut words = head.split(' ');
    let method = words.next().unwrap_or_default();
    let target = words.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let lfs = "Content-Type: application/vnd.git-lfs+json";

    let (status, fields, answer): (_, String, Vec<u8>) =
        if !header("authorization").ends_with(&login()) {
            (401, "WWW-Authenticate: Basic realm=\"git\"".into(), Vec::new())
        } else if path.ends_with("/objects/batch") {
            (200, lfs.into(), batch(&body, header("host"), header("authorization")))
        } else if let Some((_, id)) = path.split_once("/info/lfs/objects/") {
            if method == "PUT" {
                std::fs::write(folder.join(id), &body)?;
            }
            (200, "Content-Type: application/octet-stream".into(), std::fs::read(folder.join(id))?)
        } else if path.ends_with("/locks/verify") {
            (200, lfs.into(), br#"{"ours":[],"theirs":[]}"#.into())
        } else {
            let mut git = Command::new("git");
            git.arg("http-backend").env("HOME", folder).env("GIT_PROJECT_ROOT", folder).envs([
                ("GIT_HTTP_EXPORT_ALL", "1"),
                ("REMOTE_USER", "me"),
                ("REQUEST_METHOD", method),
                ("PATH_INFO", path),
                ("QUERY_STRING", query),
                ("CONTENT_TYPE", header("content-type")),
                ("HTTP_CONTENT_ENCODING", header("content-encoding")),
                ("GIT_PROTOCOL", header("git-protocol")),
            ]);
            let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
            child.stdin.take().unwrap().write_all(&body)?;
            let output = child.wait_with_output()?.stdout;
            let end = output.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
            (200, String::from_utf8_lossy(&output[..end]).into(), output[end + 4..].into())
        };
    let length = answer.len();
    let head = format!(
        "HTTP/1.1 {status} X\r\n{fields}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    stream.get_mut().write_all(&[head.as_bytes(), &answer].concat())?;
    stream.get_mut().flush()
}

/// As some hosts do, it tells the client to repeat the header that it has just sent.
fn batch(request: &[u8], host: &str, authorization: &str) -> Vec<u8> {
    let request: Value = serde_json::from_slice(request).unwrap();
    let mut objects = request["objects"].as_array().unwrap().clone();
    for object in &mut objects {
        let href =
            format!("https://{host}/r.git/info/lfs/objects/{}", object["oid"].as_str().unwrap());
        let action = json!({ "href": href, "header": { "Authorization": authorization } });
        object["actions"] = json!({ request["operation"].as_str().unwrap(): action });
    }
    json!({ "objects": objects }).to_string().into()
}
