//! Reaching a named sandbox's keeper: finding it, starting it and stopping it.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::keeper;
use super::messages::{Ask, Briefing, Greeting, Reply};
use super::registry::Name;
use super::stand_ins::StandIns;
use crate::host::Place;
use crate::notice::{Named, Notice};
use crate::report::notices::why_outdated;
use crate::sandbox::channel::Channel;
use crate::sandbox::inside::Inside;
use crate::sandbox::tree;
use crate::scan::FileSystem;
use crate::scan::root::Root;
use crate::service::run::caller::Messages;
use crate::service::run::{Report, Staging};
use crate::sys::signals::{Mask, send};
use crate::verdict::matrix::{Capability, enforces};

/// For a keeper that is starting, stopping or busy. Keeping a large stage takes a while.
pub const PATIENCE: Duration = Duration::from_secs(150);
const PAUSE: Duration = Duration::from_millis(2);

pub struct Connection {
    pub keeper: Channel,
    pub greeting: Greeting,
    /// `None` for a sandbox with no mounts of its own.
    pub inside: Option<Inside>,
}

/// What came of stopping a name.
pub struct Stopped {
    pub was_running: bool,
    pub lines: Vec<String>,
    /// Something of the commands' work could not be saved.
    pub failure: Option<String>,
}

enum Found {
    Nobody,
    OtherBuild,
    /// It listens, and did not answer in time.
    Silent,
    Keeper(Box<Connection>),
}

/// The files as its commands see them, if the sandbox that the caller joins runs.
pub fn root(place: &Place) -> Result<Option<Box<dyn FileSystem>>> {
    let Some(name) = &place.caller.join else { return Ok(None) };
    let connection = match Connection::find(&Name::new(name, place)?, Instant::now() + PATIENCE)? {
        Found::Keeper(connection) => connection,
        Found::Silent => return Err(does_not_answer(name)),
        Found::Nobody | Found::OtherBuild => return Ok(None),
    };
    let open = |path: String| Root::open(path.as_ref()).context("cannot read the sandbox's files");
    Ok(Some(match connection.inside {
        Some(inside) => Box::new(open(format!("/proc/self/fd/{}", inside.root.as_raw_fd()))?),
        None => Box::new(StandIns {
            host: open("/".into())?,
            folders: connection.greeting.stand_ins,
            workspace: place.base().into(),
        }),
    }))
}

pub fn does_not_answer(name: &str) -> anyhow::Error {
    anyhow!("the sandbox {name} does not answer; `sbx stop {name}` ends it")
}

impl Connection {
    fn find(name: &Name, deadline: Instant) -> Result<Found> {
        let Some(socket) = name.connect()? else { return Ok(Found::Nobody) };
        let mut keeper = Channel::new(socket);
        if !keeper.wait_until(deadline) {
            return Ok(Found::Silent);
        }
        let Some(words) = keeper.receive() else { return Ok(Found::Nobody) };
        let Some(greeting) = Greeting::read(words) else { return Ok(Found::OtherBuild) };
        let descriptors = keeper.take_descriptor().zip(keeper.take_descriptor());
        let inside = descriptors.map(|(mount_namespace, root)| Inside { mount_namespace, root });
        ensure!(
            inside.is_some() || !enforces(greeting.backend, Capability::Mounts),
            "the sandbox's mounts did not arrive; is the limit on open files too low?"
        );
        Ok(Found::Keeper(Self { keeper, greeting, inside }.into()))
    }

    /// `None` if a keeper is there and stays silent for `patience`.
    pub fn find_or_start(
        briefing: &Briefing,
        place: &Place,
        patience: Duration,
        messages: &Messages,
    ) -> Result<Option<Self>, Box<Report>> {
        let label = &briefing.name;
        let name = Name::new(label, place)?;
        let tell = |event| messages.tell(Notice::Named { name: label.clone(), event });
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let outdated = match Self::find(&name, Instant::now() + patience)? {
                Found::Keeper(connection) => match connection.greeting.sources.replaced() {
                    None => return Ok(Some(*connection)),
                    Some(path) => Named::SourceReplaced(path.into()),
                },
                Found::OtherBuild => Named::OtherBuild,
                Found::Silent => break,
                Found::Nobody => {
                    match name.lock()? {
                        Some(lock) => start_keeper(&name, briefing, lock, &tell)?,
                        // Back off, so that waiting clients leave the processor to the new keeper.
                        None => std::thread::sleep(PAUSE.max(start.elapsed() / 8)),
                    }
                    continue;
                }
            };
            if name.status()?.is_some_and(|status| status.processes > 0) {
                let why = why_outdated(label, &outdated);
                return Err(anyhow!("{why}, and it is in use; `sbx stop {label}` ends it").into());
            }
            let Stopped { lines, failure, .. } = name.stop()?;
            tell(outdated);
            for line in lines.into_iter().chain(failure) {
                tell(Named::SaidAtItsEnd(line));
            }
        }
        Ok(None)
    }
}

fn start_keeper(
    name: &Name,
    briefing: &Briefing,
    lock: File,
    tell: &dyn Fn(Named),
) -> Result<(), Box<Report>> {
    if name.was_cut_off() {
        tell(Named::WasKilled);
    }
    for line in name.take_words() {
        tell(Named::SaidAtItsEnd(line));
    }
    let mut keeper = spawn_keeper(lock).context("cannot start the sandbox's keeper")?;
    keeper.send(briefing).context("cannot reach the sandbox's keeper")?;
    let failure: Option<Report> =
        keeper.receive().context("the sandbox's keeper ended as it started")?;
    if let Some(report) = failure {
        return Err(report.into());
    }
    if briefing.staging != Staging::Off {
        tell(Named::HoldsChanges);
    }
    Ok(())
}

fn spawn_keeper(lock: File) -> std::io::Result<Channel> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new("/proc/self/exe");
    command.arg0("sbx").arg(keeper::ARGUMENT).env_remove("MAKEFLAGS");
    command.stdin(OwnedFd::from(theirs)).stdout(lock).stderr(Stdio::null());
    let mut child = command.spawn()?;
    // A caller that outlives it, such as `sbx mcp`, must not be left with a zombie.
    std::thread::Builder::new().spawn(move || {
        Mask::ALL.block();
        child.wait()
    })?;
    Ok(Channel::new(ours))
}

impl Name {
    /// Ends the sandbox, waits for that, and takes the lines that it or an earlier one has left.
    pub fn stop(&self) -> Result<Stopped> {
        let mut stopped = Stopped { was_running: false, lines: Vec::new(), failure: None };
        if let Some((socket, pid)) = self.keeper()? {
            stopped.was_running = true;
            let mut keeper = Channel::new(socket);
            // The signal is what ends it, so that one which cannot be asked still ends.
            let _ = keeper.send(&Ask::Stop);
            send(pid, libc::SIGTERM);
            send(pid, libc::SIGCONT);
            let deadline = Instant::now() + PATIENCE;
            while keeper.wait_until(deadline)
                && let Some(words) = keeper.receive::<Value>()
            {
                if let Ok(Reply::Closed { lines, failure }) = serde_json::from_value(words) {
                    stopped.lines = lines;
                    stopped.failure = failure;
                }
            }
            while tree::read_stat(pid).is_some_and(|process| !process.is_zombie) {
                let has_time = Instant::now() < deadline;
                ensure!(has_time, "its keeper, process {pid}, has not ended; kill that");
                std::thread::sleep(PAUSE);
            }
        }
        stopped.lines.splice(..0, self.take_words());
        Ok(stopped)
    }
}
