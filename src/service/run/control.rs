//! How `sbx allow` reaches the sandboxes that are running.
//!
//! Each listens on a socket in the state folder, which no sandbox can see or connect to.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::host::look::unless_absent;
use crate::host::store::workspace_key;
use crate::host::{Dirs, Grantee, create_private, host_name};
use crate::policy::{HostRule, UserGrant};
use crate::sandbox::channel::Channel;

/// A sandbox that has been stopped, as by Ctrl-Z, takes the request when it goes on.
const PATIENCE: Duration = Duration::from_secs(5);

/// A sandbox under another profile changes nothing, and only says what it is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub profile: String,
    pub is_for_every_profile: bool,
    pub allow: Vec<UserGrant>,
    pub revoke: Vec<UserGrant>,
    /// Takes back all that it was granted, with `--once` too.
    pub revokes_all: bool,
    /// Under `--ask`: the questions whose answer is no.
    pub decline: Vec<HostRule>,
}

#[derive(Serialize, Deserialize)]
pub struct Response {
    pub grantee: Grantee,
    /// Its command, or its name.
    pub label: String,
    /// The changes that it has made.
    pub changed: Vec<UserGrant>,
    /// Those that it cannot make while it runs, each with the reason.
    pub unchanged: Vec<(UserGrant, String)>,
    /// What would allow the requests that it has been refused, or that wait for an answer.
    pub wanted: Vec<UserGrant>,
}

/// A running sandbox's end. Dropping it removes its socket.
pub struct Control {
    listener: UnixListener,
    path: PathBuf,
}

impl Control {
    pub fn open(dirs: &Dirs, grantee: &Grantee) -> io::Result<Self> {
        let folder = folder(dirs).ok_or(ErrorKind::NotFound)?;
        let name = format!("{}{:016x}", prefix(grantee), RandomState::new().hash_one(0));
        let path = folder.join(name);
        // Until it listens it would be taken for a killed run's, and removed.
        let draft = path.with_extension("new");
        let bind = || by_short_path(&draft, |short| UnixListener::bind(short));
        let listener = bind().or_else(|_| create_private(&folder).and_then(|()| bind()))?;
        fs::rename(draft, &path)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, path })
    }

    /// Readable when a request has come.
    pub fn source(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    /// Answers the requests that are waiting.
    pub fn serve(&self, answer: &mut dyn FnMut(Request) -> Response) {
        while let Ok((socket, _)) = self.listener.accept() {
            let Ok(mut channel) = patient(socket) else { continue };
            if let Some(request) = channel.receive() {
                // The one who asked may have given up waiting.
                let _ = channel.send(&answer(request));
            }
        }
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        // What stays is taken for a killed run's.
        let _ = fs::remove_file(&self.path);
    }
}

/// Sends `request` to each sandbox that runs in the repository. `None` is one that did not answer.
pub fn ask_all(dirs: &Dirs, grantee: &Grantee, request: &Request) -> Result<Vec<Option<Response>>> {
    let Some(folder) = folder(dirs) else { return Ok(Vec::new()) };
    let ask = || -> io::Result<_> {
        let mut asked = Vec::new();
        for entry in unless_absent(folder.read_dir())?.into_iter().flatten() {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !name.starts_with(&prefix(grantee)) || path.extension().is_some() {
                continue;
            }
            match unless_absent(by_short_path(&path, |short| UnixStream::connect(short))) {
                Ok(Some(socket)) => {
                    let channel = patient(socket)?;
                    // One that has ended meanwhile needs nothing.
                    asked.extend(channel.send(request).is_ok().then_some((channel, path)));
                }
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                    unless_absent(fs::remove_file(&path))?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(asked)
    };
    let mut responses = Vec::new();
    for (mut channel, path) in ask().with_context(|| format!("cannot read {}", folder.display()))? {
        let response = channel.receive();
        if response.is_some() || path.exists() {
            responses.push(response);
        }
    }
    Ok(responses)
}

fn folder(dirs: &Dirs) -> Option<PathBuf> {
    Some(dirs.state.as_ref()?.join("live"))
}

/// Machines may share a home folder.
fn prefix(grantee: &Grantee) -> String {
    workspace_key(&Path::new(&grantee.repository).join(host_name())) + "-"
}

fn patient(socket: UnixStream) -> io::Result<Channel> {
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    Ok(Channel::new(socket))
}

/// A socket's path has at most 107 bytes, so this one goes by way of a descriptor.
pub fn by_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(path.with_file_name(""))?;
    let short = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
    act(&short.join(path.file_name().unwrap_or_default()))
}
