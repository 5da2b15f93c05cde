//! The process that leads to init: bwrap, or init itself.
//!
//! It is started before the plan is made, and waits to be told the rest. Loading bwrap takes about
//! as long as planning does.

use std::ffi::OsString;
use std::fs::File;
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{MemfdFlags, Mode, OFlags, SealFlags, fcntl_add_seals, memfd_create};

use crate::host::Place;
use crate::plan::{Limits, Plan};
use crate::policy::{Backend, Policy};
use crate::sandbox::backend::{self, Cure, Fault, FaultKind, Init, Layout};
use crate::sandbox::cgroup::Cgroup;
use crate::sandbox::channel::{Channel, wait_for};
use crate::sandbox::tree;
use crate::sys;

const MAX_COMPLAINT: u64 = 4096;
/// What a pipe holds unless it is asked for more.
const PIPE_SIZE: usize = 4096;

pub struct Starter {
    pub(super) channel: Channel,
    /// For the backend's arguments.
    pub(super) briefing: Option<Briefing>,
    /// Our end of a socket for the network gateway, and init's descriptor for the other.
    pub(super) gateway: Option<(OwnedFd, RawFd)>,
    pub(super) child: Child,
}

pub struct Briefing(PipeWriter);

/// When dropped it leaves no process behind, whatever state it is in.
pub struct Child {
    pub(super) pid: Option<i32>,
    /// Its stderr.
    complaints: PipeReader,
    pub(super) cgroup: Option<Cgroup>,
}

impl Starter {
    /// `None` if this backend must wait for the plan, or cannot start.
    pub fn early(
        backend: Backend,
        policy: &Policy,
        place: &Place,
        streams: [RawFd; 3],
    ) -> Option<Self> {
        let (briefed, briefing) = std::io::pipe().ok()?;
        let argv = |init: &Init| {
            let argv =
                backend::sandboxer(backend).early_argv(policy, place, init, briefed.as_raw_fd());
            argv.ok_or_else(|| Fault::new(FaultKind::Unusable, "", Cure::None))
        };
        let starter = Self::spawn(
            false,
            &[],
            policy,
            streams,
            Some(briefed.as_raw_fd()).filter(|_| backend::sandboxer(backend).takes_briefing()),
            argv,
        )
        .ok()?;
        Some(Self { briefing: Some(Briefing(briefing)), ..starter })
    }

    pub(super) fn for_plan(
        backend: Backend,
        is_lasting: bool,
        libraries: &[PathBuf],
        plan: &Plan,
        layout: &Layout,
        streams: [RawFd; 3],
    ) -> Result<Self, Fault> {
        Self::spawn(is_lasting, libraries, &plan.policy, streams, None, |init| {
            backend::sandboxer(backend).argv(plan, layout, init)
        })
    }

    fn spawn(
        is_lasting: bool,
        libraries: &[PathBuf],
        policy: &Policy,
        streams: [RawFd; 3],
        briefed: Option<RawFd>,
        argv: impl Fn(&Init) -> Result<Vec<OsString>, Fault>,
    ) -> Result<Self, Fault> {
        let pair = || UnixStream::pair().context("cannot make a socket");
        let (ours, theirs) = pair()?;
        let (complaints, stderr) = std::io::pipe().context("cannot make a pipe")?;
        let gateway = crate::net::Openings::are_needed(policy).then(pair).transpose()?;
        let open = |path: &Path| {
            let own = || rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
            // Some hosts run no program from memory.
            is_lasting.then(|| sealed_copy(path)).and_then(Result::ok).map_or_else(own, Ok)
        };
        let program = open("/proc/self/exe".as_ref());
        let program = program.context("cannot open /proc/self/exe; is /proc mounted?")?;
        let library =
            |path: &PathBuf| open(path).with_context(|| format!("cannot open {}", path.display()));
        let libraries: Vec<_> = libraries.iter().map(library).collect::<Result<_, _>>()?;
        let init = Init {
            program: program.as_raw_fd(),
            socket: theirs.as_raw_fd(),
            libraries: libraries.iter().map(AsRawFd::as_raw_fd).collect(),
        };
        let argv = argv(&init)?;

        let mut shared = vec![init.program, init.socket];
        shared.extend(init.libraries);
        let cgroup = Cgroup::for_limits(&Limits::of(policy, false));
        shared.extend(cgroup.iter().map(Cgroup::handles).flat_map(|it| [it.entrance, it.events]));
        shared.extend(briefed);
        shared.extend(gateway.as_ref().map(|(_, theirs)| theirs.as_raw_fd()));
        shared.extend(streams.into_iter().filter(|fd| *fd > 2));
        sys::signals::restore_default_if_ignored(libc::SIGCHLD);
        // bwrap shows the terminal on its stdout as /dev/console, even one that is withheld.
        let stdout = (streams[1] > 2).then(|| sys::duplicate(streams[1])).transpose();
        let stdout = stdout.context("cannot set the streams up")?;
        let is_device = |fd: &BorrowedFd| {
            let kind =
                rustix::fs::fstat(fd).map(|it| rustix::fs::FileType::from_raw_mode(it.st_mode));
            kind == Ok(rustix::fs::FileType::CharacterDevice)
        };
        let stdout = stdout.as_ref().map(AsFd::as_fd).filter(is_device);
        let pid =
            sys::process::spawn_deaf(&argv, stdout, stderr.as_fd(), &shared).map_err(|error| {
                let cause = format!("cannot start {}: {error}", argv[0].display());
                Fault::new(FaultKind::Unusable, cause, Cure::None)
            })?;
        Ok(Self {
            channel: Channel::new(ours),
            briefing: None,
            gateway: gateway.map(|(ours, theirs)| (ours.into(), theirs.as_raw_fd())),
            child: Child { pid: Some(pid), complaints, cgroup },
        })
    }
}

/// The loader and libraries that init must bring along: all of them, if the sandbox lacks one or
/// shows another file in its place.
pub(super) fn libraries_to_bring(backend: Backend, plan: &Plan) -> Vec<PathBuf> {
    let loaded = if backend == Backend::Bwrap { sys::libraries::loaded() } else { Vec::new() };
    let is_missing = |path: &PathBuf| {
        let inside = plan.reach(path).path;
        plan.view.host_path(&inside).is_none_or(|shown| shown != inside)
    };
    if loaded.iter().any(is_missing) { loaded } else { Vec::new() }
}

/// A copy of a program that nothing can change. A process that lasts in a sandbox then has no
/// way to the file itself.
fn sealed_copy(path: &Path) -> std::io::Result<OwnedFd> {
    let mut copy =
        File::from(memfd_create("sbx", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    std::io::copy(&mut File::open(path)?, &mut copy)?;
    fcntl_add_seals(
        &copy,
        SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL,
    )?;
    let path = format!("/proc/self/fd/{}", copy.as_raw_fd());
    rustix::fs::access(&path, rustix::fs::Access::EXEC_OK)?;
    Ok(File::open(path)?.into())
}

impl Briefing {
    /// It never waits: a backend that hangs must not hold us here.
    pub fn give(mut self, bytes: &[u8]) -> anyhow::Result<()> {
        if bytes.len() > PIPE_SIZE {
            let _ = rustix::pipe::fcntl_setpipe_size(&self.0, bytes.len());
            rustix::io::ioctl_fionbio(&self.0, true)?;
        }
        match self.0.write_all(bytes) {
            // A backend that has gone says why on its stderr.
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(error).context("the profile has too many paths for bwrap")
            }
            _ => Ok(()),
        }
    }
}

impl Child {
    /// Gives it `patience` to end by itself, which closes its stderr.
    pub fn finish(&mut self, patience: Duration) -> Option<ExitStatus> {
        let pid = self.pid.take()?;
        let mut closing = [PollFd::new(&self.complaints, PollFlags::empty())];
        let deadline = Instant::now() + patience;
        while closing[0].revents().is_empty() && Instant::now() < deadline {
            wait_for(&mut closing, Some(deadline));
        }
        if closing[0].revents().is_empty() {
            // Stopped first, so that it makes no child after the list is taken.
            sys::spawn::stop(pid);
            tree::signal_descendants(pid, libc::SIGKILL);
            sys::signals::send(pid, libc::SIGKILL);
        }
        sys::spawn::wait(pid)
    }

    /// Why it ended without starting the command, on one line.
    pub fn complaint(&mut self) -> String {
        let status = self.finish(Duration::from_secs(1));
        let mut bytes = Vec::new();
        let _ = rustix::io::ioctl_fionbio(&self.complaints, true);
        let _ = (&self.complaints).take(MAX_COMPLAINT).read_to_end(&mut bytes);
        match (String::from_utf8_lossy(&bytes).trim(), status) {
            ("", Some(status)) => format!("it ended with {status}"),
            (text, _) => text.replace('\n', " "),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.finish(Duration::ZERO);
    }
}
