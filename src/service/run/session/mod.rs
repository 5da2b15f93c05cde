//! The life of one sandbox: it opens, runs commands, settles after each, and closes.
//!
//! A plain run is a session of one command. A named sandbox is the same session in a keeper.

mod command;
mod command_lines;
mod conclude;
pub mod credentials;
mod grants;
mod groups;
mod lasting;
mod launches;
mod observer;
mod occupancy;
mod offers;
mod open;
mod profile;
mod settle;
mod trails;
mod typed;
mod upkeep;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};

use super::Report;
use super::control::Control;
use crate::audit::{Log, Trail};
use crate::changes::Watch;
use crate::folders::Bound;
use crate::host::look::Machine;
use crate::notice::{Named, Notice};
use crate::plan::{Invocation, Plan};
use crate::policy::{Backend, HostRule, NetworkMode, UserGrant};
use crate::protection::Renewal;
use crate::report::differences::Before;
use crate::sandbox::backend::{self, Fault};
use crate::sandbox::inside::Inside;
use crate::sandbox::journal::Journal;
use crate::sandbox::monitor::programs::Programs;
use crate::sandbox::supervisor::{Interrupts, Job, Launch, NotStarted, Unwatched};
use crate::sandbox::{Ending, Label, Spec};
use crate::verdict::matrix::{Capability, enforces};
pub use command::{Command, Guest, Running};
use grants::LiveGrants;
pub use lasting::End;
use launches::{Launches, Parts};
use observer::Observer;
use occupancy::Occupancy;
pub use open::Opening;
use profile::OwnProfile;
use trails::Trails;
use upkeep::Upkeep;
use workspace::Workspace;

/// How much of its command names a sandbox in the lines of `sbx allow`.
const LONGEST_LABEL: usize = 40;

pub struct Session {
    plan: Arc<Plan>,
    parts: Parts,
    /// After `parts`, so that it is dropped once the processes are gone.
    profile: OwnProfile,
    workspace: Workspace,
    launches: Launches,
    observer: Option<Arc<Observer>>,
    /// Why the kernel gave the monitor no listener.
    unwatched: Option<String>,
    /// Until the sandbox is open, when it passes to `grants`.
    control: Option<Control>,
    grants: Option<LiveGrants>,
    /// Once the sandbox is open.
    trails: Option<Trails>,
    /// How many commands it has admitted.
    admitted: u64,
    bound: Option<Bound>,
    occupancy: Occupancy,
    /// For what processes in the background write while no command is there to be settled, with
    /// the paths that were protected when it began.
    background_watch: Option<(Watch, Vec<PathBuf>)>,
    /// What the user has yet to be told.
    notices: Vec<Notice>,
}

/// Why a session did not open.
pub enum Unopened {
    Faults(Vec<Fault>),
    Interrupted(i32),
}

impl Session {
    /// Sets the first backend to work that can take the plan.
    fn launch(
        plan: Plan,
        profile: OwnProfile,
        workspace: Workspace,
        mut launches: Launches,
        control: Option<Control>,
    ) -> Result<Self, Vec<Fault>> {
        let plan = Arc::new(plan);
        let mut notices = Vec::new();
        let Some(parts) = launches.next(&plan, &mut notices) else {
            workspace.discard();
            return Err(launches.faults);
        };
        let occupancy = Occupancy::new(Instant::now());
        Ok(Self {
            plan,
            parts,
            profile,
            workspace,
            launches,
            observer: None,
            unwatched: None,
            control,
            grants: None,
            trails: None,
            admitted: 0,
            bound: None,
            occupancy,
            background_watch: None,
            notices,
        })
    }

    /// For `sbx doctor`: this plan on this backend, with no stage and no secrets.
    pub fn trial(plan: Plan, launch: Launch) -> Result<Self, Vec<Fault>> {
        let launches = Launches {
            left: [launch].into(),
            faults: Vec::new(),
            passed_over: None,
            early: None,
            label: String::new(),
            keeps: false,
        };
        Self::launch(plan, OwnProfile::default(), Workspace::Live, launches, None)
    }

    /// Waits until the sandbox takes commands. If the backend fails, it starts over with the next.
    pub fn wait_until_open(&mut self, interrupts: &mut Interrupts) -> Result<(), Unopened> {
        let calls = loop {
            let supervisor = &mut self.parts.supervisor;
            let reason = match supervisor.wait_until_open(&self.plan, interrupts) {
                Ok(calls) => break calls,
                Err(reason) => reason,
            };
            match reason {
                NotStarted::Interrupted(signal) => return Err(Unopened::Interrupted(signal)),
                NotStarted::CannotMount => {
                    supervisor.give_up(reason);
                    let launch = Launch { from_outside: false, ..supervisor.launch };
                    self.launches.left.push_front(launch);
                }
                _ => self.launches.failed(supervisor.give_up(reason)),
            }
            // The next launch needs the same ports and the same home.
            self.parts.supervisor.take_traffic(true);
            self.parts.folders.abandon();
            let next = self.launches.next(&self.plan, &mut self.notices);
            self.parts = next.ok_or_else(|| Unopened::Faults(self.launches.faults.clone()))?;
        };
        self.attach(calls).map_err(|error| Unopened::Faults(vec![error.into()]))
    }

    /// Gives each part its way into the open sandbox, and lets init take commands.
    fn attach(&mut self, calls: Result<Option<Unwatched>, String>) -> Result<()> {
        let Parts { supervisor, protection, folders } = &mut self.parts;
        let inside = supervisor.inside().cloned();
        if let Some(top) = supervisor.top_process() {
            protection.attach(top, inside.as_ref());
            self.bound = folders.bound(top);
        }
        if let Some(folder) = folders.run_folder() {
            protection.git_configs().keep_journal_in(folder);
        }
        let observer = Arc::new(Observer {
            configs: protection.git_configs(),
            moves: folders.attach(inside.as_ref())?,
            inside,
            seen: Default::default(),
            journals: Default::default(),
            programs: Arc::new(Programs::new(
                self.plan.policy.process.agent.as_ref().map(|it| it.value),
            )),
        });
        if observer.inside.is_none() {
            command_lines::conceal(&self.plan.credentials)?;
        }
        let is_plain = supervisor.launch.lasting.is_none();
        let record = self.profile.lock().filter(|_| is_plain);
        supervisor.release(&Vec::from_iter(folders.lock().into_iter().chain(record)));
        if let Some(cause) = supervisor.ids_failure.take()
            && self.plan.place.is_first_time("-ids")
        {
            self.notices.push(Notice::IdsNotApart(cause));
        }
        self.unwatched = calls.as_ref().err().cloned();
        let gaps = gaps_in_records(&self.plan, &calls);
        let log = Log::new(&self.plan.place.dirs).ok();
        let programs = Arc::clone(&observer.programs);
        self.trails = Some(Trails::new(log, Arc::clone(supervisor.network()), programs, gaps));
        match calls {
            Ok(Some(calls)) => supervisor.watch(calls, observer.clone())?,
            Ok(None) => {}
            // The monitor of the sandbox around this one sees the calls.
            Err(_) if crate::host::is_in_sandbox() => {}
            Err(cause) => self.tell_unwatched(cause),
        }
        self.grants = Some(LiveGrants {
            control: self.control.take().zip(self.plan.place.caller.grantee.clone()),
            label: self.launches.label.chars().take(LONGEST_LABEL).collect(),
            plan: Arc::clone(&self.plan),
            in_force: self.plan.policy.user_grants(),
            network: self.parts.supervisor.live_network().cloned(),
            inside: observer.inside.clone(),
            moves: Arc::clone(&observer.moves),
        });
        self.observer = Some(observer);
        if self.launched().lasting.is_some() {
            // It may be long before a command enters.
            self.notices.extend(self.profile.release());
        }
        Ok(())
    }

    fn tell_unwatched(&mut self, cause: String) {
        if self.plan.place.is_first_time("-unwatched") {
            self.notices.push(Notice::Unwatched(cause));
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Under `--ask`: those that wait for an answer.
    pub fn questions(&self) -> Vec<HostRule> {
        self.grants.as_ref().map(LiveGrants::questions).unwrap_or_default()
    }

    /// What `sbx allow` has granted that is in force.
    pub fn user_grants(&self) -> &[UserGrant] {
        self.grants.as_ref().map_or(&[], |grants| &grants.in_force)
    }

    /// Takes over the plan of the walls as they are, if `sbx allow` has added a path.
    fn follow_grants(&mut self) -> bool {
        let Some(grants) = self.grants.as_ref().filter(|it| !Arc::ptr_eq(&it.plan, &self.plan))
        else {
            return false;
        };
        self.plan = Arc::clone(&grants.plan);
        self.parts.folders.follow_grants(&self.plan);
        true
    }

    pub fn launched(&self) -> Launch {
        self.parts.supervisor.launch
    }

    pub fn inside(&self) -> Option<&Arc<Inside>> {
        self.parts.supervisor.inside()
    }

    pub fn stand_ins(&self) -> &[(PathBuf, PathBuf)] {
        self.parts.supervisor.stand_ins()
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// The checks before a command. Without a `guest`, the session was opened for this command.
    pub fn admit(&mut self, command: Command, guest: Option<Guest>) -> Result<Running> {
        let mut plan = Arc::clone(&self.plan);
        if let Some(guest) = guest {
            if self.inside().is_none() {
                command_lines::check_guest(&plan.credentials, guest.words(&command))?;
            }
            if !self.occupancy.has_commands() {
                self.settle_git_config(false);
            }
            let is_shared = self.occupancy.has_commands() && self.occupancy.has_processes();
            let mut later =
                self.renew(if is_shared { Renewal::OnlyMasks } else { Renewal::All })?;
            if !self.parts.protection.exposed(&later).is_empty()
                && let Err(fault) = backend::check_capabilities(self.backend(), &later, false)
            {
                bail!("{fault}");
            }
            if let Some((place, options)) = guest.more_to_protect(&self.plan) {
                let more = Plan::new(&self.plan.policy, &place, options, &Machine::default())?;
                self.notices.extend(self.parts.protection.renew(&more, Renewal::All)?);
                later.guards.extend(more.guards);
            }
            plan = Arc::new(guest.adopt(later));
            self.notices.extend(self.missing_tool(&plan));
            for grant in plan.policy.user_grants() {
                if !self.user_grants().contains(&grant) {
                    self.tell_of_name(Named::LacksGrant(grant));
                }
            }
        }
        let argv = command.argv.clone();
        let mut invocation = Invocation::new(argv, command.limits, &plan, &Machine::default())?;
        credentials::stand_in(&plan, &mut invocation)?;
        let runs_later = self.workspace.watch(&plan);
        self.end_background_watch();
        let before = Before::take(&plan);
        let (moved_home, typed) = (None, None);
        let number = self.admitted;
        self.admitted += 1;
        Ok(Running { number, runs_later, before, command, plan, invocation, moved_home, typed })
    }

    /// Describes an admitted command to init. The sandbox must be open.
    pub fn spec(&mut self, running: &mut Running) -> Result<Spec> {
        let home = self.stand_ins().iter().find(|(at, _)| *at == running.plan.home);
        running.moved_home = home.map(|(_, stand_in)| stand_in.clone());
        let mut spec = self.parts.supervisor.spec(&running.plan, &running.invocation);
        spec.hidden
            .extend(self.parts.protection.exposed(&running.plan).into_iter().map(Into::into));
        if running.command.explain {
            self.open_journal(running, &spec)?;
        }
        spec.label = Label { command: running.number, explains: running.command.explain };
        if let Some(observer) = &self.observer {
            observer.programs.expect(running.number);
        }
        let faults = &self.launches.faults;
        self.notices.extend(launches::announcement(&running.plan, self.backend(), faults));
        Ok(spec)
    }

    /// Has what the command does written to its `trail`, if it has a record in the audit log.
    pub fn record_in(&mut self, running: &Running, trail: Option<Trail>) {
        let is_confined = enforces(self.backend(), Capability::Files);
        if let Some((trails, mut trail)) = self.trails.as_mut().zip(trail) {
            if !is_confined {
                // Such a run takes no grants, so none has been revoked.
                trail.starts_with(Vec::new());
            }
            trails.follow(running.number, trail);
        }
    }

    /// For when a command's caller has gone, and will not write the end of its record.
    pub fn write_trails(&mut self) {
        if let Some(trails) = &mut self.trails {
            trails.write(|_| true);
        }
    }

    fn open_journal(&self, running: &Running, spec: &Spec) -> Result<()> {
        let Some((walls, observer)) =
            self.parts.supervisor.raised(spec).zip(self.observer.as_ref())
        else {
            if crate::host::is_in_sandbox() {
                bail!(
                    "--explain cannot work inside another sbx, since Linux lets only one monitor \
                     watch a process; give --explain to the outer run"
                );
            }
            let cause = self.unwatched.as_deref().unwrap_or("this backend has none");
            bail!("--explain needs the monitor, which cannot watch this sandbox: {cause}");
        };
        let mut journal = Journal::new(Arc::clone(&running.plan), walls, &running.words());
        journal.note_start(spec);
        observer.open_journal(running.number, journal);
        Ok(())
    }

    /// Runs the one command of a session that does not last, and tells `notify` what happens.
    pub fn run(
        &mut self,
        job: &mut Job,
        running: &mut Running,
        notify: &mut dyn FnMut(Notice),
    ) -> Result<Ending, Fault> {
        self.occupancy.enter();
        let backend = self.backend();
        let follow = &mut |typed, grants: &LiveGrants| running.follow(typed, backend, grants);
        let is_confined = enforces(backend, Capability::Files);
        let Parts { supervisor, protection, .. } = &mut self.parts;
        protection.wake();
        let next_hiding = (self.plan.policy.hides_by_name() && is_confined)
            .then(|| occupancy::next_look_after(Instant::now()));
        let (grants, bound) = (self.grants.as_mut(), self.bound.as_mut());
        let trails = self.trails.as_mut();
        let mut upkeep =
            Upkeep { protection, grants, trails, bound, next_hiding, failures: 0, notify, follow };
        supervisor.run(job, &mut upkeep)
    }

    fn backend(&self) -> Backend {
        self.launched().backend
    }
}

impl From<Unopened> for Box<Report> {
    fn from(reason: Unopened) -> Self {
        match reason {
            Unopened::Faults(faults) => Report::of_faults(&faults).into(),
            Unopened::Interrupted(signal) => Report::signaled(signal as u8).into(),
        }
    }
}

/// What the audit log cannot know of the commands in this sandbox.
fn gaps_in_records(plan: &Plan, calls: &Result<Option<Unwatched>, String>) -> Vec<String> {
    let mut gaps = Vec::new();
    match calls {
        Ok(Some(_)) => {}
        _ if crate::host::is_in_sandbox() => {
            return vec!["hosts and programs are in the record of the run around this one".into()];
        }
        Ok(None) => return vec!["hosts and programs are not watched without a sandbox".into()],
        Err(cause) => gaps.push(format!("programs are not watched without the monitor: {cause}")),
    }
    if plan.policy.network.mode.value == NetworkMode::Host {
        gaps.push("hosts are not watched on the host's own network".into());
    }
    gaps
}
