//! What the supervisor outside and the init inside say to each other.
//!
//! Paths are `OsString`s, since a `PathBuf` that is not UTF-8 cannot be serialised.

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::inherited::Inherited;
use super::kernel::Landlock;
use crate::net::Openings;
use crate::plan::Limits;
use crate::sys::signals::Mask;

/// The first message to init. It describes the sandbox.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub walls: Walls,
    pub seeds: Vec<(OsString, Seed)>,
    /// The profile's own seccomp filter.
    pub filter: Vec<u8>,
    pub landlock: Landlock,
    /// A command may make user, PID and network namespaces.
    pub userns: bool,
    /// Leave the caller's session and process group.
    pub new_session: bool,
    /// With the descriptor that leads to the gateway.
    pub openings: Option<(Openings, RawFd)>,
    /// For a named sandbox, which takes any number of commands: the limits on them all.
    pub lasting: Option<Limits>,
    pub cgroup: Option<super::cgroup::Handles>,
    /// Set if there is to be a monitor: the process ids that it need not answer for.
    pub own_ids: Option<Vec<std::ops::Range<u32>>>,
    /// Each command installs the monitor's filter for itself, and init stays without one.
    pub watches_apart: bool,
    /// The monitor sees each write to stderr, which is a terminal.
    pub watches_stderr: bool,
}

/// The answer to `Event::Open`. With it come this many locks for init to hold, on the private
/// folders and on the record of the workspace's profile.
#[derive(Serialize, Deserialize)]
pub struct Hold(pub usize);

/// Describes one command, and is init's leave to start it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    pub command: Vec<OsString>,
    pub cwd: OsString,
    pub variables: Vec<(OsString, OsString)>,
    pub limits: Limits,
    /// The descriptors that become the command's stdin, stdout and stderr.
    pub streams: [RawFd; 3],
    pub keep_fds: Vec<RawFd>,
    pub signal_mask: Mask,
    pub label: Label,
    /// A terminal may come with this message. A descriptor then comes for each of these numbers.
    pub has_terminal: bool,
    pub passed: Vec<RawFd>,
    /// In a plain run: the streams that this terminal takes.
    pub on_terminal: Vec<RawFd>,
    /// In a named sandbox: what the command would have inherited from its caller.
    pub inherited: Option<Inherited>,
    /// In a named sandbox with no mounts: the paths to hide that have appeared since it opened.
    pub hidden: Vec<OsString>,
}

/// Tells the monitor whose calls a listener brings. That of a whole sandbox has the default.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Label {
    /// The command's number in its session.
    pub command: u64,
    /// It runs under `--explain`.
    pub explains: bool,
}

impl Label {
    pub fn to_word(self) -> u64 {
        self.command << 1 | u64::from(self.explains)
    }

    pub fn from_word(word: u64) -> Self {
        Self { command: word >> 1, explains: word & 1 == 1 }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Seed {
    Folder,
    File(#[serde(with = "as_base64")] Vec<u8>),
    Link(OsString),
}

/// A seed may be a whole bundle of certificates, which is slow to send as a list of numbers.
mod as_base64 {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        STANDARD.decode(String::deserialize(from)?).map_err(D::Error::custom)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Walls {
    #[default]
    None,
    /// bwrap has raised them, and init is PID 1.
    Namespaces {
        /// What is written in these counts as memory.
        private: Vec<OsString>,
        sockets: Vec<OsString>,
        own_network: bool,
    },
    Landlock {
        /// The private folder, which init makes and removes.
        scratch: OsString,
        allowed: Vec<Allowed>,
        network: NetworkWall,
        /// No monitor will judge a change of mode, and the workspace must stay as it is.
        refuses_modes: bool,
    },
}

/// How a sandbox without namespaces is kept off the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NetworkWall {
    /// It shares the host's network.
    None,
    /// The monitor makes its sockets, and decides where each may connect.
    Monitor,
    /// It gets no socket that could reach the network.
    NoSockets,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Allowed {
    pub path: OsString,
    pub right: Right,
    /// Paths below it that are left out.
    pub except: Vec<OsString>,
}

impl Allowed {
    /// Call it before any command has run. Links may lead to sbx's own folders, and the plan has
    /// resolved only the grants.
    pub fn real_path(&self) -> PathBuf {
        let path = Path::new(&self.path);
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        match (folder, path.file_name()) {
            (Some(folder), Some(name)) if self.except.is_empty() => folder.join(name),
            _ => path.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Right {
    List,
    Read,
    Write,
    Connect,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Signal(i32),
    /// End the run as a timeout would.
    Cancel,
    /// To a named sandbox's init: start a runner, on the socket that comes with this.
    Enter,
    /// To a runner: read on from the descriptors that come with this.
    LetGo,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// In namespaces, init's first word. With it come its mount namespace, its root, and its PID and
    /// network namespaces.
    Ready,
    /// The sandbox is set up. With this comes the monitor's listener or its mailbox, or else it says why not.
    Open(Option<String>),
    /// Sent before the fork, so without it the command has certainly not run.
    Starting,
    Stopped(i32),
    Sign(Sign),
    /// No process is left of the first so many commands of a named sandbox.
    Idle(u64),
    /// A named sandbox is about to end every process, for this limit.
    Over(Exceeded),
    Ended(Ending),
    /// Init could not set the command up, and did not run it.
    Failed(String),
}

/// Between TERM and KILL when a named sandbox is stopped, where a database may have much to save.
pub const STOP_GRACE: Duration = Duration::from_secs(10);

/// What is worth a word while the command still runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Sign {
    /// It waits for connections on this port.
    Listens(u16),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    pub exceeded: Option<Exceeded>,
    /// After a failure: something tried to send where there is no route.
    pub tried_network: bool,
    /// The most memory seen, in bytes, and the processor time of all its processes.
    pub usage: Option<(u64, Duration)>,
    /// Init did not report it, and may still be there.
    pub is_forced: bool,
    /// In a named sandbox: every process that the command started has ended.
    pub left_nothing: bool,
    /// In a plain run: what was still running after the command, and was ended.
    #[serde(default)]
    pub left_running: Vec<LeftRunning>,
    /// The names of those that got TERM from init, and then needed KILL.
    pub killed: Vec<String>,
}

/// A process, together with those that it has started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeftRunning {
    pub name: String,
    pub service: Service,
    /// It has detached itself to do some work, as git does to pack a repository.
    pub is_chore: bool,
    /// It may have been cleaning up after a signal such as Ctrl-C.
    pub was_interrupted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Service {
    /// It listens on no socket.
    None,
    /// It waits for its first client.
    Unused,
    /// It has had a client, as a compiler's server has.
    Used,
}

impl Ending {
    pub fn plain(status: Status) -> Self {
        Self {
            status,
            exceeded: None,
            tried_network: false,
            usage: None,
            is_forced: false,
            left_nothing: false,
            left_running: Vec::new(),
            killed: Vec::new(),
        }
    }

    /// For a command whose end init did not report.
    pub fn forced(signal: i32) -> Self {
        Self { is_forced: true, ..Self::plain(Status::Signaled(signal)) }
    }

    /// For a command whose time is up, while init does not answer.
    pub fn timed_out() -> Self {
        Self { exceeded: Some(Exceeded::Timeout), ..Self::forced(libc::SIGKILL) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Exited(i32),
    Signaled(i32),
    /// exec failed with this error number.
    NotExecuted(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exceeded {
    Timeout,
    Memory,
    Cpu,
    Processes,
    FileSize,
    OpenFiles,
}

impl Exceeded {
    /// Its key in `[limits]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Processes => "processes",
            Self::FileSize => "file_size",
            Self::OpenFiles => "open_files",
        }
    }
}
