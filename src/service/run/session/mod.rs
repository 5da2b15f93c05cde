//! The life of one sandbox: it opens, runs commands, settles after each, and closes.
//!
//! A plain run is a session of one command. A named sandbox is the same session in a keeper.

mod command;
mod command_lines;
mod conclude;
pub mod credentials;
mod grants;
mod groups;
mod launches;
mod observer;
mod occupancy;
mod offers;
mod open;
mod profile;
mod trails;
mod typed;
mod upkeep;
mod workspace;

use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::Report;
use super::control::Control;
use crate::audit::{Activity, Log, Trail};
use crate::changes::{RunsLater, Watch};
use crate::folders::{Bound, Summary};
use crate::host::look::Machine;
use crate::net::Traffic;
use crate::notice::{Named, Notice};
use crate::plan::{Invocation, Plan};
use crate::policy::{Access, Backend, HostRule, NetworkMode, UserGrant};
use crate::protection::{Occupied, Renewal};
use crate::report::denied;
use crate::report::differences::Before;
use crate::sandbox::attempt::Attempt;
use crate::sandbox::backend::{self, Fault};
use crate::sandbox::inside::Inside;
use crate::sandbox::journal::Journal;
use crate::sandbox::monitor::programs::Programs;
use crate::sandbox::supervisor::{Interrupts, Job, Launch, News, NotStarted, Typed, Unwatched};
use crate::sandbox::{Ending, Exceeded, Label, Spec};
use crate::verdict::matrix::{Capability, enforces};
pub use command::{Command, Guest, Running};
use grants::LiveGrants;
use launches::{Launches, Parts};
use observer::Observer;
use occupancy::{Occupancy, State};
pub use open::Opening;
use profile::OwnProfile;
use trails::Trails;
use upkeep::{Upkeep, plan_again};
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

/// Why a session that lasts has no process left, and takes no more commands.
pub enum End {
    OverLimit(Exceeded),
    InitGone,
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

    /// In a session that lasts: has init take a command from the other end of `socket`.
    pub fn enter(&mut self, socket: BorrowedFd) -> Result<()> {
        self.profile.renew(&self.plan.place)?;
        self.parts.protection.wake();
        self.parts.supervisor.enter(socket).context("cannot reach the sandbox's init")?;
        self.occupancy.enter();
        Ok(())
    }

    /// In a session that lasts: the hints for a command that was typed in the shell `running`.
    pub fn follow(&self, running: &mut Running, typed: Typed) -> Vec<String> {
        let Some(grants) = &self.grants else { return Vec::new() };
        running.follow(typed, self.backend(), grants)
    }

    /// Deals with what a command has left. `stderr` is the end of that, where sbx could see it.
    pub fn settle(
        &mut self,
        mut running: Running,
        ending: Ending,
        stderr: Option<&str>,
    ) -> (Report, Traffic, Activity) {
        let attempts = self.observer.as_ref().and_then(|it| it.close_journal(running.number));
        if let Some(trails) = &mut self.trails {
            // Saving what the command left may take long.
            trails.write(Trail::has_unwritten_hosts);
        }
        self.occupancy.leave(ending.left_nothing);
        if self.occupancy.is_deserted() {
            self.notices.extend(self.profile.release());
        }
        let is_last = self.launched().lasting.is_none();
        if self.follow_grants() {
            running.plan = Arc::clone(&self.plan);
        }
        if is_last {
            self.grants = None;
        }
        self.settle_protection(is_last);
        let folders = &mut self.parts.folders;
        let outcome = match is_last {
            true => folders.save(&running.words()),
            false => folders.settle(&running.words(), !self.occupancy.has_commands()),
        };
        self.notices.extend(outcome.notices);
        let seen = self.observer.as_ref().map(|it| it.take_seen()).unwrap_or_default();
        if let Some(cause) = seen.missed {
            self.tell_unwatched(cause);
        }
        let mut traffic = self.parts.supervisor.take_traffic(is_last);
        let live_on = !is_last && !ending.left_nothing;
        let activity = self.trails.as_mut().map(|it| it.end(running.number, &traffic, live_on));
        let offered = conclude::groups_to_offer(&running, &ending, &traffic);
        offered.add_to_traffic(&mut traffic, &self.plan.place);
        let (mut report, mut shown) =
            conclude::report(&running, self.backend(), &ending, stderr, &traffic);
        if let Some(mut attempts) = attempts {
            if report.success {
                // It has done without them, as a resolver does that only wanted to sort addresses.
                attempts.seen.remove(&Attempt::Datagrams);
            }
            let denials = conclude::denials(&running, &attempts, &traffic);
            report.denials =
                Some(denials.into_iter().map(|it| offered.add_to_denial(it)).collect());
            self.notices.extend(attempts.is_partial.then_some(Notice::ExplainIsPartial));
            self.notices.extend(attempts.unread.map(Notice::ExplainCannotRead));
        }
        let denials = report.denials.iter().flatten().take(denied::MOST_LINES);
        shown.extend(denials.filter_map(|denied| denied.remedy.clone()));
        // A state folder that cannot be written has had its line, for the audit log.
        let _ = offers::keep(&self.plan.place, &shown, &traffic);
        report.leftovers = outcome.summary.map(to_json);
        let protected = self.protected_files(&running.plan);
        if !is_last && !self.occupancy.has_commands() && !self.occupancy.is_deserted() {
            self.background_watch =
                self.workspace.watch(&running.plan).zip(Some(protected.clone()));
        }
        if let Some(watch) = &running.runs_later {
            report.runs_later = self.tell_what_runs_later(watch, &protected);
        }
        (report, traffic, activity.unwrap_or_default())
    }

    /// In a session that lasts: waits for one of `others` or for the time, and meanwhile looks
    /// after the sandbox.
    pub fn wait(&mut self, others: &[BorrowedFd], until: Option<Instant>) -> Option<End> {
        let Parts { supervisor, protection, .. } = &mut self.parts;
        let mut sources = [others, protection.source().as_slice()].concat();
        sources.extend(self.grants.iter().flat_map(LiveGrants::sources));
        let bound = self.bound.as_mut().filter(|_| self.occupancy.has_processes());
        let next_measure = bound.as_ref().and_then(|bound| bound.next_look);
        let due = [
            until,
            protection.due(),
            next_measure,
            self.occupancy.next_look(),
            self.trails.as_ref().and_then(Trails::due),
            self.grants.as_ref().and_then(LiveGrants::due),
        ];
        let news = supervisor.wait(&sources, due.into_iter().flatten().min());
        self.notices.extend(protection.tend());
        self.notices.extend(bound.and_then(Bound::enforce));
        if let Some(grants) = &mut self.grants {
            self.notices.extend(grants.tend(protection));
            if let Some(trails) = &mut self.trails {
                trails.tend(&grants.in_force);
            }
        }
        self.follow_grants();
        match news {
            Some(News::Ended) => return Some(End::InitGone),
            Some(News::Over(exceeded)) => return Some(End::OverLimit(exceeded)),
            Some(News::Idle(count)) if self.occupancy.emptied(count, Instant::now()) => {
                self.settle_protection(false);
                self.end_background_watch();
                if let Some(trails) = &mut self.trails {
                    trails.drop_ended();
                }
                self.parts.protection.rest();
                self.notices.extend(self.profile.release());
            }
            _ => {}
        }
        let start = Instant::now();
        if self.occupancy.next_look().is_some_and(|due| due <= start) {
            if let Err(error) = self.renew(Renewal::OnlyMasks) {
                self.tell_of_name(Named::CannotProtect(format!("{error:#}")));
            }
            self.occupancy.looked(start, Instant::now());
        }
        None
    }

    /// In a session that lasts: has a staged workspace show what was edited outside.
    pub fn show_outside_edits(&mut self) {
        if self.plan.options.overlay.is_some()
            && self.occupancy.has_been_entered()
            && let Some(inside) = self.inside()
            && let Err(error) = crate::sandbox::overlay::forget_lookups(inside, &self.plan.view)
        {
            self.tell_of_name(Named::MayBeStale(error.to_string()));
        }
    }

    /// Whether init has something to say, which [`wait`](Self::wait) would take.
    pub fn has_news(&mut self) -> bool {
        self.parts.supervisor.has_news()
    }

    /// Since when no process has lived in it.
    pub fn idle_since(&self) -> Option<Instant> {
        match self.occupancy.state() {
            State::Empty { since } => Some(since),
            State::Busy { .. } => None,
        }
    }

    /// Ends every process of a session that lasts, as a timeout would.
    pub fn stop(&mut self) {
        self.write_trails();
        let Parts { supervisor, protection, .. } = &mut self.parts;
        supervisor.stop(&mut Upkeep {
            protection,
            bound: None,
            grants: None,
            trails: None,
            next_hiding: None,
            failures: 0,
            notify: &mut |it| self.notices.push(it),
            follow: &mut |_, _| Vec::new(),
        });
    }

    /// Ends the sandbox, and adds its stage to `report`. No process may be left in it.
    pub fn close(mut self, report: &mut Report) -> Vec<Notice> {
        self.grants = None;
        if let Some(mut trails) = self.trails.take() {
            trails.drop_ended();
        }
        // The last command of a named sandbox may have left processes that wrote on.
        if self.launched().lasting.is_some() {
            self.settle_protection(true);
            self.end_background_watch();
            self.notices.extend(self.parts.folders.save(&[]).notices);
        }
        let Self { plan, parts, mut profile, workspace, observer, mut notices, .. } = self;
        let Parts { supervisor, protection, folders } = parts;
        // They hold the sandbox's mounts, whose mount points are about to be removed.
        drop((protection, observer));
        supervisor.close();
        notices.extend(profile.release());
        let outcome = folders.close();
        notices.extend(outcome.notices);
        report.leftovers = report.leftovers.take().or(outcome.summary.map(to_json));
        if let Some(saved) = workspace.close(&plan) {
            notices.extend(report.add_stage(saved));
        }
        notices
    }

    /// For a session in which no command has run.
    pub fn abandon(self) {
        let Parts { supervisor, mut folders, .. } = self.parts;
        drop(supervisor);
        folders.abandon();
        self.workspace.discard();
    }

    pub fn tell_of_name(&mut self, event: Named) {
        let name = self.plan.place.caller.join.clone().unwrap_or_default();
        self.notices.push(Notice::Named { name, event });
    }

    fn backend(&self) -> Backend {
        self.launched().backend
    }

    /// The paths for which a change gets a line of the protection's.
    fn protected_files(&self, plan: &Plan) -> Vec<PathBuf> {
        let mut files = self.parts.protection.kept_files();
        if enforces(self.backend(), Capability::Files) {
            files.extend(plan.guards.iter().map(|guard| guard.path.clone()));
        }
        files
    }

    fn tell_what_runs_later(&mut self, watch: &Watch, protected: &[PathBuf]) -> Vec<RunsLater> {
        let mut changed = watch.changed();
        changed.retain(|file| !workspace::is_from_a_template(&self.plan, file.path.as_ref()));
        let untold = watch.untold(&changed, protected.iter().map(AsRef::as_ref));
        if !untold.is_empty() {
            self.notices.push(Notice::RunsLater(untold));
        }
        changed
    }

    fn end_background_watch(&mut self) {
        if let Some((watch, protected)) = self.background_watch.take() {
            self.tell_what_runs_later(&watch, &protected);
        }
    }

    fn settle_protection(&mut self, is_over: bool) {
        self.notices.extend(self.parts.protection.settle(is_over));
        self.settle_git_config(is_over);
    }

    fn settle_git_config(&mut self, is_over: bool) {
        let occupied = match self.occupancy.has_processes() {
            _ if is_over => Occupied::NeverAgain,
            true => Occupied::Maybe,
            false => Occupied::No,
        };
        let keep = |edit| self.workspace.keep_git_config(edit);
        self.notices.extend(self.parts.protection.settle_git_config(occupied, keep));
    }

    /// Puts the guarded paths right, protects those that have appeared, and returns the new plan.
    fn renew(&mut self, renewal: Renewal) -> Result<Plan> {
        self.notices.extend(self.parts.protection.settle(false));
        let later = plan_again(&self.plan)?;
        self.notices.extend(self.parts.protection.renew(&later, renewal)?);
        Ok(later)
    }

    /// A sandbox shows the toolchains that its first command's `PATH` led to when it opened.
    fn missing_tool(&self, now: &Plan) -> Option<Notice> {
        let first: Vec<_> = self.plan.options.variables.search_path().collect();
        let is_missing = |folder: &std::path::PathBuf| {
            let is_new = !first.contains(folder) || now.view.at(folder).is_some();
            let reach = self.plan.reach(folder);
            is_new && reach.access == Access::None && !reach.cause.is_asked() && folder.is_dir()
        };
        let mut folders = now.options.variables.search_path();
        let folder = folders.find(is_missing).filter(|_| now.policy.filesystem.toolchains.value)?;
        Some(Notice::Named {
            name: now.place.caller.join.clone()?,
            event: Named::LacksTool(folder),
        })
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

/// The report's `leftovers`.
fn to_json(Summary { id, paths, files, bytes }: Summary) -> Value {
    let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    json!({ "id": id, "paths": paths, "files": files, "bytes": bytes })
}
