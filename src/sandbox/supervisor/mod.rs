//! The outside half of a run: starts the backend, carries streams and signals, and waits.

mod interrupts;
mod starter;
mod streams;

use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rustix::event::{PollFd, PollFlags};
use rustix::net::SendFlags;

use super::backend::{self, Cure, Fault, FaultKind};
use super::kernel::Landlock;
use super::protocol::{Channel, Ending, Event, Spec, Status, Walls, wait_for};
use crate::net::{Gateway, Traffic};
use crate::plan::{Invocation, Plan};
use crate::policy::Backend;
pub use interrupts::Interrupts;
use starter::Child;
pub use starter::Starter;
pub use streams::Streams;

/// How long a backend may take to get init going, and more for each mount.
const SET_UP: Duration = Duration::from_secs(10);
const SET_UP_PER_MOUNT: Duration = Duration::from_millis(20);
/// How long it may take to exit once the run is over.
const WIND_UP: Duration = Duration::from_secs(10);

pub struct Job<'a> {
    pub plan: &'a Plan,
    pub invocation: &'a Invocation,
    pub keep_fds: &'a [RawFd],
    pub streams: &'a mut Streams,
    pub interrupts: &'a mut Interrupts,
}

/// A backend that is setting up. The command starts only on [`Launched::run`].
pub struct Launched {
    backend: Backend,
    spec: Spec,
    channel: Channel,
    child: Child,
    gateway: Option<Gateway>,
}

impl Job<'_> {
    pub fn launch(&self, backend: Backend) -> Result<Launched, Fault> {
        backend::check_capabilities(backend, self.plan, self.invocation.explain)?;
        self.brief(Starter::for_plan(backend, self.plan, self.streams)?)
    }

    /// Launches a backend that was started before the plan was made.
    pub fn brief(&self, starter: Starter) -> Result<Launched, Fault> {
        let (plan, backend) = (self.plan, starter.backend);
        let sandboxer = backend::sandboxer(backend);
        if let Some(briefing) = starter.briefing {
            backend::check_capabilities(backend, plan, self.invocation.explain)?;
            if backend != Backend::Direct {
                make_folders(plan)?;
            }
            briefing.give(&sandboxer.briefing(plan))?;
        }
        let setting = sandboxer.setting(plan, self.invocation)?;
        let (link, their_link) = starter.gateway.unzip();
        let gateway = link.map(|link| Gateway::start(&plan.policy.network, link)).transpose()?;
        let landlock = Landlock::of_kernel();
        // kill(0) would reach the caller's process group, which only a terminal makes worth sharing.
        let must_leave_group = backend != Backend::Direct && !landlock.guards_signals();
        let spec = Spec {
            command: self.invocation.argv.clone(),
            setting,
            limits: self.invocation.limits,
            filter: plan.filter.clone(),
            landlock,
            streams: self.streams.for_command(),
            keep_fds: self.keep_fds.to_vec(),
            signal_mask: self.interrupts.callers_mask(),
            new_session: self.invocation.detached
                || (must_leave_group && std::fs::File::open("/dev/tty").is_err()),
            openings: plan.openings.clone().zip(their_link),
            explain: self.invocation.explain,
        };
        Ok(Launched { backend, spec, channel: starter.channel, child: starter.child, gateway })
    }
}

impl Launched {
    /// After a fault the command has certainly not run.
    pub fn run(mut self, job: &mut Job) -> Result<(Ending, Traffic), Fault> {
        let result = self.attend(job);
        // Init ends the tree when this closes.
        drop(self.channel);
        self.child.finish(WIND_UP);
        if let Walls::Landlock { scratch, .. } = &self.spec.setting.walls {
            // Init removes it, unless init was killed.
            let _ = crate::host::remove_tree(scratch.as_ref());
        }
        interrupts::reclaim_terminal();
        let was_cut_short = result.as_ref().is_ok_and(|ending| ending.exceeded.is_some());
        let is_wanted =
            || job.interrupts.next().is_none_or(|order| interrupts::ends_a_run(&order).is_none());
        job.streams
            .drain(was_cut_short.then(|| Instant::now() + Duration::from_secs(1)), is_wanted);
        // They were meant for the command.
        while job.interrupts.next().is_some() {}
        let traffic = self.gateway.map(Gateway::finish).unwrap_or_default();
        result.map(|ending| (ending, traffic))
    }

    fn attend(&mut self, job: &mut Job) -> Result<Ending, Fault> {
        let mounts = job.plan.view.mounts().count() as u32;
        let mut ready_by = Some(Instant::now() + SET_UP + SET_UP_PER_MOUNT * mounts);
        let mut unsent = Channel::encode(&self.spec).context("cannot describe the command")?;
        let mut given_up: Option<Result<Ending, Fault>> = None;
        let mut stopped_by = None;
        loop {
            if !unsent.is_empty() {
                match self.channel.send_part(&mut unsent, SendFlags::DONTWAIT) {
                    Err(error) if error.kind() != std::io::ErrorKind::WouldBlock => unsent.clear(),
                    _ => {}
                }
            }
            stopped_by.take_if(|signal| job.interrupts.mirror_stop(*signal));
            let has_event =
                self.channel.has_message() || self.wait(job, !unsent.is_empty(), ready_by);
            match has_event.then(|| self.channel.receive()) {
                Some(Some(Event::Starting)) => ready_by = None,
                Some(Some(Event::Stopped(signal))) => stopped_by = Some(signal),
                Some(Some(Event::Ended(ending))) => return Ok(ending),
                Some(Some(Event::Failed(cause))) => return Err(anyhow!(cause).into()),
                Some(None) if ready_by.is_some() => {
                    let result = given_up.unwrap_or_else(|| {
                        Err(backend::sandboxer(self.backend).diagnose(&self.child.complaint()))
                    });
                    self.child.finish(Duration::ZERO);
                    return result;
                }
                Some(None) => {
                    return Ok(given_up.and_then(Result::ok).unwrap_or(killed_by(libc::SIGKILL)));
                }
                None => {}
            }
            // An event that is waiting may be the start, after which a signal is the command's.
            while let Some(order) = (!has_event).then(|| job.interrupts.next()).flatten() {
                if let Some(signal) = interrupts::ends_a_run(&order).filter(|_| ready_by.is_some())
                {
                    given_up = Some(Ok(killed_by(signal)));
                }
                unsent.extend(Channel::encode(&order).unwrap_or_default());
            }
            if ready_by.is_some_and(|due| due <= Instant::now()) {
                let cause =
                    format!("{} did not get ready in {} seconds", self.backend, SET_UP.as_secs());
                given_up.get_or_insert(Err(Fault::new(FaultKind::Unusable, cause, Cure::Doctor)));
            }
            if given_up.is_some() && ready_by.is_some() {
                // Init starts nothing that it cannot announce, so the next read settles the matter.
                self.channel.stop_listening();
            }
        }
    }

    /// Moves the streams along, and says whether the channel has something to read.
    fn wait(&self, job: &mut Job, has_unsent: bool, deadline: Option<Instant>) -> bool {
        let sending = if has_unsent { PollFlags::OUT } else { PollFlags::empty() };
        let mut sources = vec![PollFd::new(&self.channel, PollFlags::IN | sending)];
        sources
            .extend(job.interrupts.source().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        sources.extend(job.streams.sources());
        wait_for(&mut sources, deadline);
        let has_event = !(sources[0].revents() - PollFlags::OUT).is_empty();
        drop(sources);
        job.streams.pump();
        has_event
    }
}

/// Makes the folders that the mounts need on the host.
fn make_folders(plan: &Plan) -> anyhow::Result<()> {
    for folder in plan.folders.iter().filter(|folder| folder.symlink_metadata().is_err()) {
        crate::host::create_private(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    Ok(())
}

fn killed_by(signal: i32) -> Ending {
    Ending::plain(Status::Signaled(signal))
}
