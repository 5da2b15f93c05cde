//! For `--explain`: the calls of one command that the walls will make fail, each once.
//!
//! The monitor sees a call before the kernel does, and never its result. So the journal looks at
//! the place that the call names, as the sandbox has it at that moment.

mod walls;

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::attempt::{Attempt, Attempts, Use, listening_ports_of};
use super::monitor::calls::{Manner, RUN, Target};
use super::protocol::Spec;
use crate::net::NAME_SERVICE_PORT;
use crate::plan::{Plan, is_stream};
use walls::Found;
pub use walls::{Kind, Raised};

/// Each attempt counts as its path and `OVERHEAD`.
const MOST_BYTES: usize = 1 << 20;
const OVERHEAD: usize = 64;

pub struct Journal {
    plan: Arc<Plan>,
    walls: Raised,
    attempts: Attempts,
    bytes: usize,
    /// The last part of each word of the command line.
    names: HashSet<OsString>,
    /// The files with such a name that the command has written.
    written: BTreeSet<PathBuf>,
    /// Ports at which something inside has listened.
    served: HashSet<u16>,
}

impl Journal {
    /// `words` are those of the command, as the sanitizer read it.
    pub fn new(plan: Arc<Plan>, walls: Raised, words: &[OsString]) -> Self {
        // An option's value may follow a `=`.
        let values = words.iter().flat_map(|word| word.as_bytes().split(|byte| *byte == b'='));
        let names = values.filter_map(|value| Path::new(OsStr::from_bytes(value)).file_name());
        Self {
            plan,
            attempts: Attempts { has_mounts: walls.has_mounts(), ..Attempts::default() },
            walls,
            bytes: 0,
            names: names.map(Into::into).collect(),
            written: BTreeSet::new(),
            served: HashSet::new(),
        }
    }

    /// Notes the search for the command's own program. Until that runs, its process is a copy of
    /// init, which the monitor may be unable to read.
    pub fn note_start(&mut self, spec: &Spec) {
        let Some(name) = spec.command.first() else { return };
        let search = spec.variables.iter().find(|(variable, _)| variable == "PATH");
        let folders: Vec<PathBuf> = match search {
            Some((_, search)) if !name.as_bytes().contains(&b'/') => {
                std::env::split_paths(search).collect()
            }
            _ => vec![PathBuf::new()],
        };
        for folder in folders {
            let path: PathBuf = Path::new(&spec.cwd).join(folder).join(name).components().collect();
            if self.note_path(&path, RUN) {
                return;
            }
        }
    }

    pub fn note(&mut self, target: Target) {
        match target {
            _ if self.attempts.is_partial => {}
            Target::Path(path, _) if path.starts_with("/proc") || is_stream(&path) => {}
            Target::Path(path, manner) => _ = self.note_path(&path, manner),
            Target::Datagrams => self.keep(Attempt::Datagrams, 0),
            Target::Address { address, thread, socket } => {
                let attempt = Attempt::Address(address);
                if !self.attempts.seen.contains(&attempt) && self.is_closed(address, thread, socket)
                {
                    self.keep(attempt, 0);
                }
            }
        }
    }

    /// A call could not be read, for this reason.
    pub fn missed(&mut self, cause: String) {
        self.attempts.unread = Some(cause);
    }

    /// Says whether the walls let the call through to something.
    fn note_path(&mut self, path: &Path, manner: Manner) -> bool {
        let view = &self.plan.view;
        let makes = matches!(manner.used, Use::Create | Use::MakeFolder | Use::Replace);
        let (place, used, is_allowed) = match self.walls.find(path, manner.follows, makes) {
            Found::There(place, file) if manner.used == Use::Connect => {
                let is_allowed = self.walls.allow_connecting(view, &place, &file);
                (place, Use::Connect, is_allowed)
            }
            Found::There(place, _) => {
                let Some(used) = manner.if_there else { return true };
                let is_free = !manner.needs_right && !self.walls.has_mounts();
                let is_allowed = is_free || self.walls.allow(view, &place, used);
                (place, used, is_allowed)
            }
            Found::Free(place) => {
                let is_allowed = self.walls.allow(view, &place, manner.used);
                (place, manner.used, is_allowed)
            }
            Found::Nowhere => {
                self.note_missing(path, manner.used, makes);
                return false;
            }
        };
        // Landlock lets a command follow any symlink, so only the place at its end needs a grant.
        let named = if self.walls.has_mounts() { path } else { &place };
        if !is_allowed {
            self.keep_path(named, used);
        } else if used == Use::Run && view.host_path(&place).is_some() {
            // It may be a script whose interpreter is out of reach.
            self.keep_path(named, used);
        } else if makes
            && place.file_name().is_some_and(|name| self.names.contains(name))
            && self.written.insert(named.into())
        {
            self.count(named.as_os_str().len());
        }
        is_allowed
    }

    /// What is missing outside too is left out, or a build's many probes would crowd out the rest.
    fn note_missing(&mut self, path: &Path, used: Use, makes: bool) {
        let original = self.walls.original(path);
        let Some(outside) = original.as_deref().or(self.walls.has_mounts().then_some(path)) else {
            return;
        };
        let needed = if makes { outside.parent().unwrap_or(outside) } else { outside };
        if needed.symlink_metadata().is_ok() {
            self.keep_path(outside, used);
        }
    }

    /// Whether nothing in the sandbox will take a connection to `address`.
    fn is_closed(&mut self, address: SocketAddr, thread: i32, socket: i32) -> bool {
        let port = address.port();
        if port == NAME_SERVICE_PORT {
            return true;
        }
        if let Kind::Rules { servers, .. } = &self.walls.kind {
            let is_shared = self.plan.policy.process.container.value && address.ip().is_loopback();
            return !is_shared && !servers.is_at(address).unwrap_or(false);
        }
        if !address.ip().is_loopback() {
            return true;
        }
        if self.served.contains(&port) || !is_tcp(thread, socket) {
            return false;
        }
        let is_served = listening_ports_of(thread).contains(&port);
        if is_served {
            self.served.insert(port);
        }
        !is_served
    }

    fn keep_path(&mut self, path: &Path, used: Use) {
        self.keep(Attempt::Path(path.into(), used), path.as_os_str().len());
    }

    fn keep(&mut self, attempt: Attempt, length: usize) {
        if self.attempts.seen.insert(attempt) {
            self.count(length);
        }
    }

    fn count(&mut self, length: usize) {
        self.bytes += length + OVERHEAD;
        self.attempts.is_partial = self.bytes > MOST_BYTES;
    }

    /// Call it while the private folders still hold what the command left there.
    pub fn close(mut self) -> Attempts {
        for path in &self.written {
            let original = self.walls.original(path);
            let named = original.or_else(|| self.walls.has_mounts().then(|| path.clone()));
            if let Some(named) = named
                && let Found::There(..) = self.walls.find(path, true, false)
            {
                self.attempts.seen.insert(Attempt::Path(named, Use::Discarded));
            }
        }
        self.attempts
    }
}

/// A socket that cannot be looked at is taken for one.
fn is_tcp(thread: i32, socket: i32) -> bool {
    let mut name = [0; 16];
    let link = format!("/proc/{thread}/fd/{socket}");
    rustix::fs::getxattr(link, "system.sockprotoname", &mut name).is_err()
        || name.starts_with(b"TCP")
}
