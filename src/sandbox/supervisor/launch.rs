//! A live sandbox, from outside: from the backend's start until nothing is left of it.

use std::collections::HashSet;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, anyhow};
use rustix::event::{PollFd, PollFlags};

use super::interrupts::{Interrupts, ends_a_run};
use super::job::{Background, Job, NotStarted};
use super::starter::{Child, Starter};
use super::streams::Streams;
use crate::homes::Tenancy;
use crate::net::{Gateway, Traffic};
use crate::plan::{Guard, Limits, Plan};
use crate::policy::Backend;
use crate::sandbox::backend::{self, Cure, Fault, FaultKind, Layout};
use crate::sandbox::channel::Channel;
use crate::sandbox::git_config::{Edit, PrivateConfig};
use crate::sandbox::guard::{self, watch::Watch, work_trees::WorkTrees};
use crate::sandbox::inside::Inside;
use crate::sandbox::kernel::Landlock;
use crate::sandbox::mounts;
use crate::sandbox::protocol::{Ending, Event, Seed, Setup, Walls};
use crate::verdict::matrix::{Capability, enforces};

/// How long a backend may take to get init going, and more for each mount.
const SET_UP: Duration = Duration::from_secs(10);
const SET_UP_PER_MOUNT: Duration = Duration::from_millis(20);
/// How long it may take to exit once the run is over.
const WIND_UP: Duration = Duration::from_secs(10);

/// What a launch needs besides the plan.
#[derive(Clone, Copy)]
pub struct Launch {
    pub backend: Backend,
    /// No command in it gets the caller's terminal.
    pub detached: bool,
    /// git gets a private copy of its config, and not a read-only one.
    pub private_git: bool,
    /// sbx makes what mounts it can, and does not leave them all to the backend.
    pub from_outside: bool,
    /// For a named sandbox: the limits on all its commands together.
    pub lasting: Option<Limits>,
}

/// When dropped it leaves no process behind.
pub struct Sandbox {
    pub launch: Launch,
    pub(super) channel: Channel,
    pub(super) child: Child,
    pub(super) gateway: Option<Gateway>,
    setup: Setup,
    layout: Layout,
    pub(super) ready_by: Instant,
    pub(super) keeping: Keeping,
}

/// What is kept up from outside while commands run.
pub(super) struct Keeping {
    pub inside: Option<Inside>,
    pub watch: Watch,
    pub guards: Vec<Guard>,
    pub work_trees: Option<WorkTrees>,
    pub configs: Vec<PrivateConfig>,
    /// For a named sandbox: each path inside that has a mount.
    pub covered: HashSet<PathBuf>,
    started: SystemTime,
    home: Option<Tenancy>,
}

impl Launch {
    pub fn on(backend: Backend) -> Self {
        Self { backend, detached: true, private_git: true, from_outside: true, lasting: None }
    }
}

impl Sandbox {
    /// Sets the backend to work. `early` is one that was started before the plan was made.
    pub fn launch(
        plan: &Plan,
        launch: Launch,
        streams: &Streams,
        early: Option<Starter>,
    ) -> Result<Self, Fault> {
        let Launch { backend, .. } = launch;
        let (sandboxer, is_confined) =
            (backend::sandboxer(backend), enforces(backend, Capability::Files));
        backend::check_capabilities(backend, plan, false)?;
        let mut layout = sandboxer.layout(plan, launch.from_outside)?;
        let configs = if launch.private_git {
            PrivateConfig::all(plan, &mut layout.covers, 0)
        } else {
            Vec::new()
        };
        for config in &configs {
            layout.links.push((config.link.clone(), config.copy.clone()));
            layout.seeds.push((config.copy.clone().into(), Seed::File(config.base.clone())));
        }
        if is_confined {
            make_folders(plan)?;
        }
        let take = |home: &crate::plan::LastingHome| {
            let tenancy = Tenancy::take(plan, home, !layout.home_waits);
            tenancy.with_context(|| format!("cannot use the home {}", home.name))
        };
        let home = plan.lasting_home.as_ref().map(take).transpose()?;
        let libraries = super::starter::libraries_to_bring(backend, plan);
        let mut starter = match early.filter(|_| libraries.is_empty()) {
            Some(starter) => starter,
            None => Starter::for_plan(
                backend,
                launch.lasting.is_some(),
                &libraries,
                plan,
                &layout,
                streams.for_command(),
            )?,
        };
        if let Some(briefing) = starter.briefing.take() {
            briefing.give(&sandboxer.briefing(plan, &layout))?;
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

        let mut watch = Watch::new(&plan.place.dirs);
        if enforces(backend, Capability::Exceptions) {
            watch.add(plan, &layout.covers, |_| true);
        }
        let is_guarded = is_confined && plan.options.overlay.is_none();
        let guards = if is_guarded { plan.guards.clone() } else { Vec::new() };
        let covered = launch
            .lasting
            .iter()
            .flat_map(|_| plan.view.mounts())
            .map(|(at, _)| at.into())
            .collect();
        let keeping = Keeping {
            inside: None,
            watch,
            guards,
            work_trees: is_guarded.then(|| WorkTrees::of(plan)).flatten(),
            configs,
            covered,
            started: SystemTime::now(),
            home,
        };
        let ready_by =
            Instant::now() + SET_UP + SET_UP_PER_MOUNT * plan.view.mounts().count() as u32;
        let (channel, child) = (starter.channel, starter.child);
        Ok(Self { launch, channel, child, gateway, setup, layout, ready_by, keeping })
    }

    /// Runs the sandbox's one command. After a fault it has certainly not run.
    pub fn run(&mut self, job: &mut Job) -> Result<Ending, Fault> {
        let result = self.get_ready(job.plan, job.streams, job.interrupts).and_then(|()| {
            let sandboxer = backend::sandboxer(self.launch.backend);
            let spec = job.spec(sandboxer.variables(job.plan, &self.layout, job.invocation));
            let posted = self.channel.post(&spec).context("cannot describe the command");
            posted.map_err(|error| NotStarted::Fault(error.into()))?;
            job.attend(&mut self.channel, self.ready_by, &mut self.keeping)
        });
        let mut result = match result {
            Ok(Some(ending)) if !ending.is_forced => Ok(ending),
            Ok(ending) => {
                self.child.finish(Duration::ZERO);
                Ok(ending.unwrap_or(Ending::killed_by(libc::SIGKILL)))
            }
            Err(reason) => self.give_up(reason).map(Ending::killed_by),
        };
        self.keeping.watch.stop();
        job.wind_up(result.as_mut().ok());
        result
    }

    /// Returns the signal that was the reason, if one was.
    pub(super) fn give_up(&mut self, reason: NotStarted) -> Result<i32, Fault> {
        let backend = self.launch.backend;
        let result = match reason {
            NotStarted::Interrupted(signal) => Ok(signal),
            NotStarted::Fault(fault) => Err(fault),
            NotStarted::Gone => Err(backend::sandboxer(backend).diagnose(&self.child.complaint())),
            NotStarted::TooSlow => {
                let cause = format!("{backend} did not get ready in {} seconds", SET_UP.as_secs());
                Err(Fault::new(FaultKind::Unusable, cause, Cure::Doctor))
            }
        };
        self.child.finish(Duration::ZERO);
        result
    }

    /// Waits for the backend's mounts, and adds ours. Where it cannot, it starts over without.
    pub(super) fn get_ready(
        &mut self,
        plan: &Plan,
        streams: &Streams,
        interrupts: &mut Interrupts,
    ) -> Result<(), NotStarted> {
        if !matches!(self.setup.walls, Walls::Namespaces { .. }) {
            return Ok(());
        }
        let inside = self.wait_for_init(interrupts)?;
        let slide_home_in = |()| match self.layout.home_waits {
            true => mounts::slide_home_in(&inside, plan),
            false => Ok(()),
        };
        match mounts::apply(&inside, &self.layout.covers).and_then(slide_home_in) {
            Ok(()) => self.keeping.inside = Some(inside),
            Err(_) => {
                self.child.finish(Duration::ZERO);
                let launch = Launch { from_outside: false, ..self.launch };
                let said = self.keeping.home.take().map(|home| home.lines).unwrap_or_default();
                *self = Self::launch(plan, launch, streams, None).map_err(NotStarted::Fault)?;
                self.keeping.home.iter_mut().for_each(|home| home.lines.extend(said.clone()));
                return self.get_ready(plan, streams, interrupts);
            }
        }
        // The host may have replaced a file while the mounts were made.
        self.keeping.watch_files();
        Ok(())
    }

    fn wait_for_init(&mut self, interrupts: &mut Interrupts) -> Result<Inside, NotStarted> {
        loop {
            let source = interrupts.source().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            if self.channel.wait_with(source, Some(self.ready_by)) {
                break;
            }
            while let Some(order) = interrupts.next() {
                ends_a_run(&order).map_or(Ok(()), |signal| Err(NotStarted::Interrupted(signal)))?;
            }
            if self.ready_by <= Instant::now() {
                return Err(NotStarted::TooSlow);
            }
        }
        let (event, mut take) = (self.channel.receive(), || self.channel.take_descriptor());
        match (event, take(), take()) {
            (Some(Event::Ready), Some(mount_namespace), Some(root)) => {
                Ok(Inside { mount_namespace, root })
            }
            (Some(Event::Failed(cause)), ..) => Err(NotStarted::Fault(anyhow!(cause).into())),
            _ => Err(NotStarted::Gone),
        }
    }

    /// The sandbox's files, unless it has no mounts of its own.
    pub fn inside(&self) -> Option<&Inside> {
        self.keeping.inside.as_ref()
    }

    pub fn started(&self) -> SystemTime {
        self.keeping.started
    }

    /// Without mounts: each private folder, and the folder of the host that stands in for it.
    pub fn stand_ins(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.layout.stand_ins.iter().map(|(at, folder)| (at.as_path(), folder.as_path()))
    }

    /// Puts the guarded paths right, and returns what there is to say. `is_over` means that no
    /// command can write any more.
    pub fn settle_guards(&mut self, plan: &Plan, is_over: bool) -> Vec<String> {
        let Keeping { inside, watch, guards, started, home, .. } = &mut self.keeping;
        inside.iter().for_each(|inside| watch.tend(inside, is_over));
        let mut lines = watch.take_lines();
        home.iter_mut().for_each(|home| lines.append(&mut home.lines));
        lines.extend(
            guards.iter_mut().filter_map(|one| guard::check(one, &plan.place.dirs, *started)),
        );
        if matches!(self.setup.walls, Walls::Landlock { .. }) {
            lines.extend(guard::changed_since(plan, *started));
        }
        lines
    }

    /// Hands each edit of a copy of git's config to `keep`, which returns what there is to say.
    pub fn settle_git_config(
        &mut self,
        plan: &Plan,
        keep: impl Fn(Edit) -> anyhow::Result<Vec<String>>,
    ) -> Vec<String> {
        let Keeping { inside: Some(inside), configs, .. } = &mut self.keeping else {
            return Vec::new();
        };
        let follows_host = self.launch.lasting.is_some() && plan.options.overlay.is_none();
        let mut lines = Vec::new();
        for config in configs {
            let kept = config.take_edit(inside).and_then(|edit| edit.map_or(Ok(Vec::new()), &keep));
            let refreshed =
                if follows_host { config.refresh(inside, kept.is_err()) } else { Ok(()) };
            lines.extend(
                kept.and_then(|lines| refreshed.map(|()| lines))
                    .unwrap_or_else(|error| vec![format!("{error:#}")]),
            );
        }
        lines
    }

    /// Ends it, waits until nothing is left of it, and returns what went through the gateway.
    pub fn close(mut self) -> Traffic {
        // Init ends the tree when this closes.
        self.channel.stop_talking();
        self.keeping.inside = None;
        self.child.finish(WIND_UP);
        self.gateway.take().map(Gateway::finish).unwrap_or_default()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.child.finish(Duration::ZERO);
        if let Walls::Landlock { scratch, .. } = &self.setup.walls {
            // Init removes it, unless init was killed.
            let _ = crate::host::remove_tree(scratch.as_ref());
        }
    }
}

impl Background for Keeping {
    fn source(&self) -> Option<BorrowedFd<'_>> {
        self.watch.source()
    }

    fn due(&self) -> Option<Instant> {
        let next_look = self.work_trees.as_ref().filter(|_| self.inside.is_some());
        self.watch.next_tick.into_iter().chain(next_look.map(|one| one.next_look)).min()
    }

    fn tend(&mut self, plan: &Plan) -> Vec<String> {
        self.watch_files();
        let is_due = self.work_trees.as_ref().is_some_and(|one| one.next_look <= Instant::now());
        let line = is_due.then(|| self.mark_work_trees(plan)).flatten();
        self.watch.take_lines().into_iter().chain(line).collect()
    }
}

impl Keeping {
    pub fn mark_work_trees(&mut self, plan: &Plan) -> Option<String> {
        self.work_trees.as_mut()?.mark(plan, self.inside.as_ref()?)
    }

    pub fn watch_files(&mut self) {
        self.inside.iter().for_each(|inside| self.watch.tend(inside, false));
    }
}

/// Makes the folders that the mounts need on the host.
pub(super) fn make_folders(plan: &Plan) -> anyhow::Result<()> {
    for folder in plan.folders.iter().filter(|folder| folder.symlink_metadata().is_err()) {
        crate::host::create_private(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    Ok(())
}
