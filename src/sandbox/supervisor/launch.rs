//! A live sandbox, from outside: from the backend's start until nothing is left of it.

use std::os::fd::{BorrowedFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rustix::event::{PollFd, PollFlags};

use super::interrupts::{Interrupts, ends_a_run};
use super::job::{Background, Job, NotStarted};
use super::starter::{Child, Starter, libraries_to_bring};
use crate::net::{Gateway, Traffic};
use crate::plan::{Invocation, Limits, Plan};
use crate::policy::Backend;
use crate::sandbox::backend::{self, Cure, Fault, FaultKind, Layout};
use crate::sandbox::channel::Channel;
use crate::sandbox::inside::Inside;
use crate::sandbox::kernel::Landlock;
use crate::sandbox::mounts;
use crate::sandbox::protocol::{Ending, Event, Exceeded, Order, Setup, Spec, Walls};
use crate::verdict::matrix::{Capability, enforces};

/// How long a backend may take to get init going, and more for each mount.
const SET_UP: Duration = Duration::from_secs(10);
const SET_UP_PER_MOUNT: Duration = Duration::from_millis(20);
/// How long it may take to end the last processes, and to exit.
const WIND_UP: Duration = Duration::from_secs(10);

/// What a launch needs besides the plan.
#[derive(Clone, Copy)]
pub struct Launch {
    pub backend: Backend,
    /// No command in it gets the caller's terminal.
    pub detached: bool,
    /// sbx makes what mounts it can, and does not leave them all to the backend.
    pub from_outside: bool,
    /// For a named sandbox: the limits on all its commands together.
    pub lasting: Option<Limits>,
    /// The descriptors that init inherits, for the streams of its one command.
    pub streams: [RawFd; 3],
}

/// When dropped it leaves no process behind.
pub struct Supervisor {
    pub launch: Launch,
    channel: Channel,
    child: Child,
    gateway: Option<Gateway>,
    setup: Setup,
    layout: Layout,
    ready_by: Instant,
    inside: Option<Arc<Inside>>,
}

/// From the init of a named sandbox.
pub enum News {
    /// No process is left of the first so many commands.
    Idle(u64),
    /// It is ending every process, since they went over this limit.
    Over(Exceeded),
    Ended,
}

impl Supervisor {
    /// Sets the backend to work. `early` is one that was started before the plan was made.
    pub fn launch(
        plan: &Plan,
        launch: Launch,
        mut layout: Layout,
        early: Option<Starter>,
    ) -> Result<Self, Fault> {
        let backend = launch.backend;
        let is_confined = enforces(backend, Capability::Files);
        if is_confined {
            make_folders(plan)?;
        }
        let libraries = libraries_to_bring(backend, plan);
        let mut starter = match early.filter(|_| libraries.is_empty()) {
            Some(starter) => starter,
            None => {
                let is_lasting = launch.lasting.is_some();
                Starter::for_plan(backend, is_lasting, &libraries, plan, &layout, launch.streams)?
            }
        };
        if let Some(briefing) = starter.briefing.take() {
            briefing.give(&backend::sandboxer(backend).briefing(plan, &layout))?;
        }
        let (link, their_link) = starter.gateway.unzip();
        let start = |link| Gateway::start(&plan.policy, plan.credentials.clone(), link);
        let gateway = link.map(start).transpose()?;
        let landlock = Landlock::of_kernel();
        // kill(0) would reach the caller's process group, which only a terminal makes worth sharing.
        let must_leave_group = is_confined && !landlock.guards_signals();
        let setup = Setup {
            walls: std::mem::take(&mut layout.walls),
            seeds: std::mem::take(&mut layout.seeds),
            filter: plan.filter.clone(),
            landlock,
            userns: plan.policy.process.userns.value,
            new_session: launch.detached
                || (must_leave_group && std::fs::File::open("/dev/tty").is_err()),
            openings: plan.openings.clone().zip(their_link),
            lasting: launch.lasting,
            cgroup: starter.child.cgroup.as_ref().map(|cgroup| cgroup.handles()),
        };
        starter.channel.post(&setup).context("cannot describe the sandbox")?;
        let mounts = plan.view.mounts().count() as u32;
        let ready_by = Instant::now() + SET_UP + SET_UP_PER_MOUNT * mounts;
        let Starter { channel, child, .. } = starter;
        Ok(Self { launch, channel, child, gateway, setup, layout, ready_by, inside: None })
    }

    /// Waits for the backend's mounts, adds ours, and waits until init takes commands.
    pub fn wait_until_open(
        &mut self,
        plan: &Plan,
        interrupts: &mut Interrupts,
    ) -> Result<(), NotStarted> {
        if matches!(self.setup.walls, Walls::Namespaces { .. }) {
            let event = self.next_event(interrupts)?;
            let mount_namespace = self.channel.take_descriptor();
            let root = self.channel.take_descriptor();
            let (Event::Ready, Some(mount_namespace), Some(root)) = (event, mount_namespace, root)
            else {
                return Err(NotStarted::Gone);
            };
            let inside = Inside { mount_namespace, root };
            mounts::apply(&inside, &self.layout.covers).or(Err(NotStarted::CannotMount))?;
            if self.layout.home_waits {
                mounts::mount_lasting_home(&inside, plan).or(Err(NotStarted::CannotMount))?;
            }
            self.inside = Some(inside.into());
        }
        match self.next_event(interrupts)? {
            Event::Open => Ok(()),
            _ => Err(NotStarted::Gone),
        }
    }

    fn next_event(&mut self, interrupts: &mut Interrupts) -> Result<Event, NotStarted> {
        loop {
            let source = interrupts.source().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            if self.channel.wait_with(source, Some(self.ready_by)) {
                break;
            }
            while let Some(order) = interrupts.next() {
                if let Some(signal) = ends_a_run(&order) {
                    return Err(NotStarted::Interrupted(signal));
                }
            }
            if self.ready_by <= Instant::now() {
                return Err(NotStarted::TooSlow);
            }
        }
        match self.channel.receive() {
            Some(Event::Failed(cause)) => Err(NotStarted::Fault(anyhow!(cause).into())),
            event => event.ok_or(NotStarted::Gone),
        }
    }

    /// Ends a sandbox in which no command has started, and says why none did.
    pub fn give_up(&mut self, reason: NotStarted) -> Fault {
        let backend = self.launch.backend;
        let fault = match reason {
            NotStarted::Fault(fault) => fault,
            NotStarted::Gone => backend::sandboxer(backend).diagnose(&self.child.complaint()),
            _ => {
                let cause = format!("{backend} did not get ready in {} seconds", SET_UP.as_secs());
                Fault::new(FaultKind::Unusable, cause, Cure::Doctor)
            }
        };
        self.child.finish(Duration::ZERO);
        fault
    }

    /// The sandbox's files, unless it has no mounts of its own.
    pub fn inside(&self) -> Option<&Arc<Inside>> {
        self.inside.as_ref()
    }

    /// Describes a command to init, apart from what its caller's streams and signals add.
    pub fn spec(&self, plan: &Plan, invocation: &Invocation) -> Spec {
        let sandboxer = backend::sandboxer(self.launch.backend);
        Spec {
            command: invocation.argv.clone(),
            cwd: invocation.cwd.clone().into(),
            variables: sandboxer.variables(plan, &self.layout, invocation).0.into_iter().collect(),
            limits: invocation.limits,
            explain: invocation.explain,
            ..Spec::default()
        }
    }

    /// Runs the sandbox's one command. After a fault it has certainly not run.
    pub fn run(&mut self, job: &mut Job, background: &mut dyn Background) -> Result<Ending, Fault> {
        self.channel.post(&job.spec).context("cannot describe the command")?;
        let mut ending = match job.attend(&mut self.channel, Instant::now() + SET_UP, background) {
            Ok(ending) => ending,
            Err(NotStarted::Interrupted(signal)) => Ending::forced(signal),
            Err(reason) => return Err(self.give_up(reason)),
        };
        if ending.is_forced {
            self.child.finish(Duration::ZERO);
        }
        job.wind_up(&mut ending);
        Ok(ending)
    }

    /// Has the init of a named sandbox take a command from the other end of `socket`.
    pub fn enter(&mut self, socket: BorrowedFd) -> std::io::Result<()> {
        self.channel.send_with(&Order::Enter, &[socket])
    }

    /// Waits for news, for one of `others` or for the time.
    pub fn wait(&mut self, others: &[BorrowedFd], until: Option<Instant>) -> Option<News> {
        let sources = others.iter().map(|fd| PollFd::from_borrowed_fd(*fd, PollFlags::IN));
        if !self.channel.wait_with(sources, until) {
            return None;
        }
        match self.channel.receive() {
            Some(Event::Idle(count)) => Some(News::Idle(count)),
            Some(Event::Over(exceeded)) => Some(News::Over(exceeded)),
            _ => Some(News::Ended),
        }
    }

    pub fn has_news(&mut self) -> bool {
        self.channel.wait_with([], Some(Instant::now()))
    }

    /// Ends every process of a named sandbox, as a timeout would.
    pub fn stop(&mut self, background: &mut dyn Background) {
        // If init has gone, the wait says so.
        let _ = self.channel.post(&Order::Cancel);
        let deadline = Instant::now() + WIND_UP;
        while Instant::now() < deadline {
            if let Some(News::Ended) = self.wait(&background.sources(), Some(deadline)) {
                return;
            }
            background.tend();
        }
        self.child.finish(Duration::ZERO);
    }

    /// What has gone through the gateway since the last call. If no command will follow, what the
    /// last one sent is delivered first.
    pub fn take_traffic(&mut self, is_over: bool) -> Traffic {
        match self.gateway.take_if(|_| is_over) {
            Some(gateway) => gateway.finish(),
            None => self.gateway.as_ref().map(Gateway::take_traffic).unwrap_or_default(),
        }
    }

    /// Ends it, and waits until nothing is left of it.
    pub fn close(mut self) {
        // Init ends the tree when this closes.
        self.channel.stop_talking();
        self.inside = None;
        self.child.finish(WIND_UP);
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.child.finish(Duration::ZERO);
        if let Walls::Landlock { scratch, .. } = &self.setup.walls {
            // Init removes it, unless init was killed.
            let _ = crate::host::remove_tree(scratch.as_ref());
        }
    }
}

/// Makes the folders that the mounts need on the host.
pub fn make_folders(plan: &Plan) -> anyhow::Result<()> {
    for folder in plan.folders.iter().filter(|folder| folder.symlink_metadata().is_err()) {
        crate::host::create_private(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    Ok(())
}
