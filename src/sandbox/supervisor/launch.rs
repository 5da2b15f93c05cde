//! A live sandbox, from outside: from the backend's start until nothing is left of it.

use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, anyhow};
use rustix::event::{PollFd, PollFlags};

use super::background::Background;
use super::interrupts::{Interrupts, ends_a_run};
use super::job::{Job, NotStarted};
use super::network::{self, Network};
use super::starter::{Child, Starter, libraries_to_bring};
use crate::net::{LiveNetwork, Namespace, Servers, Traffic};
use crate::plan::view::Kind;
use crate::plan::{Invocation, Limits, Plan};
use crate::policy::Backend;
use crate::sandbox::backend::{self, Cure, Fault, FaultKind, Layout};
use crate::sandbox::channel::{Channel, MAX_DESCRIPTORS};
use crate::sandbox::inside::Inside;
use crate::sandbox::journal::{self, Raised};
use crate::sandbox::kernel::Landlock;
use crate::sandbox::monitor::errors::Errors;
use crate::sandbox::monitor::process_ids::{self, Outsiders};
use crate::sandbox::monitor::{Duties, Monitor, Observer, Source};
use crate::sandbox::protocol::{
    Allowed, Ending, Event, Exceeded, Hold, Order, STOP_GRACE, Setup, Spec, Walls,
};
use crate::sandbox::{mounts, overlay};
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
    /// Its one command runs under `--explain`.
    pub explains: bool,
    /// The descriptors that init inherits, for the streams of its one command.
    pub streams: [RawFd; 3],
}

/// When dropped it leaves no process behind.
pub struct Supervisor {
    pub launch: Launch,
    channel: Channel,
    child: Child,
    network: Arc<LiveNetwork>,
    /// The monitor sees the commands dial, so the network can change while they run.
    watches_network: bool,
    /// Until the monitor starts.
    duties: Duties,
    /// Without namespaces: what listens inside.
    servers: Arc<Servers>,
    setup: Setup,
    layout: Layout,
    launched: SystemTime,
    ready_by: Instant,
    inside: Option<Arc<Inside>>,
    monitor: Option<Monitor>,
    errors: Option<Arc<Errors>>,
    /// Why the monitor cannot answer for the processes outside.
    pub ids_failure: Option<String>,
}

/// What the monitor needs, once the sandbox is open.
pub struct Unwatched {
    source: Source,
    outsiders: Outsiders,
}

/// From the init of a named sandbox.
pub enum News {
    /// No process is left of the first so many commands.
    Idle(u64),
    /// It is ending every process, since they went over this limit.
    Over(Exceeded),
    /// With the names of those that needed KILL.
    Ended(Vec<String>),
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
        let top = starter.child.pid.context("the backend has gone")?;
        let Network { live, openings, duties, servers } =
            network::start(plan, &layout, starter.gateway, top)?;
        let landlock = Landlock::of_kernel();
        // kill(0) would reach the caller's process group, which only a terminal makes worth sharing.
        let must_leave_group = is_confined && !landlock.guards_signals();
        let has_own_proc = plan.view.at("/proc".as_ref());
        let has_own_proc = has_own_proc.is_some_and(|it| matches!(it.kind, Kind::Proc { .. }));
        let own_ids = match layout.walls {
            Walls::None => None,
            Walls::Landlock { .. } => Some(process_ids::next_free()),
            // `ps` looks its own id up in /proc, and in the host's only a low one is sure to be there.
            Walls::Namespaces { .. } if !has_own_proc => Some(Ok(vec![process_ids::ALL])),
            Walls::Namespaces { .. } => Some(process_ids::choose().map(|ids| vec![ids])),
        };
        let ids_failure = own_ids.as_ref().and_then(|ids| Some(ids.as_ref().err()?.to_string()));
        let own_ids = own_ids.map(|ids| ids.unwrap_or(vec![process_ids::ALL]));
        let errors = Errors::on(launch.streams[2]).filter(|_| launch.lasting.is_none());
        let setup = Setup {
            own_ids,
            watches_stderr: errors.is_some(),
            // Init must go on reading /proc when the monitor has gone, or it could not end the tree.
            watches_apart: launch.explains || launch.lasting.is_some(),
            walls: std::mem::take(&mut layout.walls),
            seeds: std::mem::take(&mut layout.seeds),
            filter: plan.filter.clone(),
            landlock,
            userns: plan.policy.process.userns.value,
            new_session: launch.detached
                || (must_leave_group && std::fs::File::open("/dev/tty").is_err()),
            openings,
            lasting: launch.lasting,
            cgroup: starter.child.cgroup.as_ref().map(|cgroup| cgroup.handles()),
        };
        starter.channel.post(&setup).context("cannot describe the sandbox")?;
        let mounts = plan.view.mounts().count() as u32;
        let ready_by = Instant::now() + SET_UP + SET_UP_PER_MOUNT * mounts;
        let Starter { channel, child, .. } = starter;
        Ok(Self {
            launch,
            channel,
            child,
            network: live,
            watches_network: false,
            duties,
            servers,
            setup,
            layout,
            launched: SystemTime::now(),
            ready_by,
            inside: None,
            monitor: None,
            errors,
            ids_failure,
        })
    }

    /// Waits for the backend's mounts, adds ours, and waits until init is set up. It returns what
    /// the monitor needs, if the backend has one, or why the kernel gave no listener.
    pub fn wait_until_open(
        &mut self,
        plan: &Plan,
        interrupts: &mut Interrupts,
    ) -> Result<Result<Option<Unwatched>, String>, NotStarted> {
        let mut outsiders = Outsiders::All;
        let mut own_network = None;
        if matches!(self.setup.walls, Walls::Namespaces { .. }) {
            let event = self.next_event(interrupts)?;
            let descriptors = [(); 4].map(|()| self.channel.take_descriptor());
            let (Event::Ready, [Some(mount_namespace), Some(root), Some(ids), Some(network)]) =
                (event, descriptors)
            else {
                return Err(NotStarted::Gone);
            };
            let inside = Arc::new(Inside { mount_namespace, root });
            self.add_mounts(plan, &inside).or(Err(NotStarted::CannotMount))?;
            outsiders = Outsiders::None;
            let own_ids = self.setup.own_ids.iter().flatten().find(|ids| **ids != process_ids::ALL);
            match own_ids.map(|own| process_ids::start_in(own, ids.as_fd(), &inside)) {
                Some(Ok(())) => outsiders = Outsiders::NotIn(Arc::clone(&inside)),
                Some(Err(error)) => self.ids_failure = Some(error.to_string()),
                None => {}
            }
            self.inside = Some(inside);
            own_network = self.duties.network.is_some().then_some(Namespace(network));
        }
        let Event::Open(failure) = self.next_event(interrupts)? else {
            return Err(NotStarted::Gone);
        };
        if let Some(cause) = failure.as_ref().filter(|_| self.duties.sockets.is_some())
            && let Some(rule) = plan.network_holes().first()
        {
            let cause = match crate::host::is_in_sandbox() {
                true => format!("inside another sandbox, landlock cannot enforce {rule}"),
                false => format!("landlock cannot enforce {rule} without the monitor ({cause})"),
            };
            let fault = Fault::new(FaultKind::CannotEnforce, cause, "drop that rule");
            return Err(NotStarted::Fault(fault));
        }
        if let Some((namespace, inside)) = own_network.zip(self.inside.as_ref()) {
            let attached =
                self.network.attach(namespace, inside.mount_namespace.as_fd(), failure.is_none());
            attached.map_err(|error| NotStarted::Fault(error.into()))?;
        }
        let source = if self.setup.watches_apart { Source::Mailbox } else { Source::Listener };
        let unwatched = |fd| Unwatched { source: source(fd), outsiders };
        Ok(failure.map_or(Ok(self.channel.take_descriptor().map(unwatched)), Err))
    }

    fn add_mounts(&self, plan: &Plan, inside: &Inside) -> std::io::Result<()> {
        if self.layout.overlays_wait {
            overlay::mount_all(inside, plan, &self.layout.covers)?;
        }
        for copy in &self.layout.copies {
            // Without its copy, a file is covered read-only.
            let _ = copy.plant(inside);
        }
        mounts::apply(inside, &self.layout.covers)?;
        if self.layout.home_waits {
            mounts::mount_lasting_home(inside, plan)?;
        }
        Ok(())
    }

    pub fn watch(&mut self, calls: Unwatched, observer: Arc<dyn Observer>) -> anyhow::Result<()> {
        let duties = Duties { errors: self.errors.clone(), ..std::mem::take(&mut self.duties) };
        self.watches_network = duties.network.is_some() || duties.sockets.is_some();
        let monitor = Monitor::start(calls.source, calls.outsiders, duties, observer);
        self.monitor = Some(monitor.context("cannot start the monitor")?);
        Ok(())
    }

    /// Lets init take commands. It holds `locks` for as long as any process is in the sandbox.
    pub fn release(&mut self, locks: &[BorrowedFd]) {
        // If init has gone, the wait for its first command says so.
        let _ = self.channel.send_with(&Hold(locks.len()), locks);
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

    /// The process that the backend started with, until it has been waited for.
    pub fn top_process(&self) -> Option<i32> {
        self.child.pid
    }

    /// The sandbox's files, unless it has no mounts of its own.
    pub fn inside(&self) -> Option<&Arc<Inside>> {
        self.inside.as_ref()
    }

    /// Without mounts: each private folder, and the folder of the host that stands in for it.
    pub fn stand_ins(&self) -> &[(std::path::PathBuf, std::path::PathBuf)] {
        &self.layout.stand_ins
    }

    /// The walls of the open sandbox around this command. `None` if no monitor sees its calls.
    pub fn raised(&self, spec: &Spec) -> Option<Raised> {
        self.monitor.as_ref()?;
        let kind = match &self.setup.walls {
            Walls::None => return None,
            Walls::Namespaces { sockets, .. } => journal::Kind::Mounts {
                inside: self.inside.clone()?,
                sockets: sockets.iter().map(Into::into).collect(),
            },
            Walls::Landlock { allowed, .. } => {
                let mut stand_ins = self.layout.stand_ins.clone();
                // No grant makes a file of the host's show in this one.
                stand_ins.retain(|(folder, _)| folder != "/tmp");
                let as_applied = |rule: &Allowed| Allowed {
                    path: rule.real_path().into(),
                    right: rule.right,
                    except: [&rule.except[..], &spec.hidden].concat(),
                };
                journal::Kind::Rules {
                    allowed: allowed.iter().map(as_applied).collect(),
                    stand_ins,
                    servers: Arc::clone(&self.servers),
                }
            }
        };
        let guards_sockets = self.setup.landlock.guards_sockets();
        Some(Raised { kind, guards_sockets, opened: self.launched })
    }

    /// Describes a command to init, apart from what its caller's streams and signals add.
    pub fn spec(&self, plan: &Plan, invocation: &Invocation) -> Spec {
        let sandboxer = backend::sandboxer(self.launch.backend);
        Spec {
            command: invocation
                .argv
                .iter()
                .map(|it| self.layout.own_files.respell_word(it))
                .collect(),
            cwd: invocation.cwd.clone().into(),
            variables: sandboxer.variables(plan, &self.layout, invocation).0.into_iter().collect(),
            limits: invocation.limits,
            ..Spec::default()
        }
    }

    /// Runs the sandbox's one command. After a fault it has certainly not run.
    pub fn run(&mut self, job: &mut Job, background: &mut dyn Background) -> Result<Ending, Fault> {
        job.streams.errors = self.errors.clone();
        self.send_spec(job)?;
        let mut ending = match job.attend(&mut self.channel, Instant::now() + SET_UP, background) {
            Ok(ending) => ending,
            Err(NotStarted::Interrupted(signal)) => Ending::forced(signal),
            Err(reason) => return Err(self.give_up(reason)),
        };
        if ending.is_forced {
            self.child.finish(Duration::ZERO);
        }
        job.wind_up(&mut ending);
        job.let_go(&ending);
        Ok(ending)
    }

    fn send_spec(&mut self, job: &mut Job) -> anyhow::Result<()> {
        let mut passed = match &self.inside {
            Some(inside) => job.streams.replacements(&job.spec.keep_fds, inside)?,
            None => Vec::new(),
        };
        job.add_shell_link(&mut passed);
        let terminal = job.streams.open_terminal(self.inside.as_deref());
        let terminal = terminal.context("cannot give the command a terminal")?;
        job.spec.has_terminal = terminal.is_some();
        job.spec.on_terminal = job.streams.withheld.iter().map(|(_, number)| *number).collect();
        if passed.is_empty() && terminal.is_none() {
            return self.channel.post(&job.spec).context("cannot describe the command");
        }
        anyhow::ensure!(
            passed.len() + terminal.iter().len() <= MAX_DESCRIPTORS,
            "a command takes at most {MAX_DESCRIPTORS} files that are open for reading"
        );
        job.spec.passed = passed.iter().map(|(_, number)| *number).collect();
        let descriptors: Vec<_> =
            terminal.iter().chain(passed.iter().map(|(fd, _)| fd)).map(AsFd::as_fd).collect();
        self.channel.send_with(&job.spec, &descriptors).context("cannot describe the command")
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
            Some(Event::Ended(ending)) => Some(News::Ended(ending.killed)),
            _ => Some(News::Ended(Vec::new())),
        }
    }

    pub fn has_news(&mut self) -> bool {
        self.channel.wait_with([], Some(Instant::now()))
    }

    /// Ends every process of a named sandbox, and names those that TERM did not end.
    pub fn stop(&mut self, background: &mut dyn Background) -> Vec<String> {
        // If init has gone, the wait says so.
        let _ = self.channel.post(&Order::Cancel);
        let deadline = Instant::now() + STOP_GRACE + WIND_UP;
        while Instant::now() < deadline {
            if let Some(News::Ended(killed)) = self.wait(&background.sources(), Some(deadline)) {
                return killed;
            }
            background.tend();
        }
        self.child.finish(Duration::ZERO);
        Vec::new()
    }

    /// What has gone through the gateway since the last call. If no command will follow, what the
    /// last one sent is delivered first.
    pub fn take_traffic(&mut self, is_over: bool) -> Traffic {
        self.network.take_traffic(is_over)
    }

    pub fn network(&self) -> &Arc<LiveNetwork> {
        &self.network
    }

    /// `None` if it cannot change while commands run.
    pub fn live_network(&self) -> Option<&Arc<LiveNetwork>> {
        self.watches_network.then_some(&self.network)
    }

    /// Ends it, and waits until nothing is left of it.
    pub fn close(mut self) {
        // Init ends the tree when this closes.
        self.channel.stop_talking();
        self.monitor = None;
        self.inside = None;
        self.child.finish(WIND_UP);
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.child.finish(Duration::ZERO);
        // Others may hold the network a while longer, and its ports must be free now.
        self.network.take_traffic(true);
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
