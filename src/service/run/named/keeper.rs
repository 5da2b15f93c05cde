//! The process that keeps a named sandbox: it lets commands in, guards what is protected, and
//! settles what is left at the end.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use super::messages::{Answer, Ask, Briefing, Greeting, Unstarted, build};
use super::registry::{self, About, Name};
use super::sources::Sources;
use super::walls::Walls;
use crate::changes::Stage;
use crate::host::caches::InUse;
use crate::host::look::Machine;
use crate::host::{Dirs, Place};
use crate::plan::{Invocation, Limits, Plan, REBUILT, Variables};
use crate::sandbox::Exceeded;
use crate::sandbox::backend::{Fault, FaultKind};
use crate::sandbox::channel::Channel;
use crate::sandbox::supervisor::{Launch, News, Sandbox, Streams};
use crate::service::run::{Report, credentials, leftovers, local, settle, staging};
use crate::sys::signals::{Mask, SignalQueue};

/// A keeper's only argument. Its stdin leads to its starter, and its stdout is its name's lock.
pub const ARGUMENT: &str = "--sandbox-keeper";

const IDLE: Duration = Duration::from_secs(30 * 60);
/// Between two looks at the guarded paths, and for new ones, while any process lives.
const LEAST_PAUSE: Duration = Duration::from_millis(500);
/// The pause is at least this many times what the last look took.
const PAUSE_FACTOR: u32 = 50;
/// A process that joins and is then stopped must not hold the others up for longer.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_LINES: usize = 100;

struct Keeper {
    name: Name,
    plan: Plan,
    sandbox: Sandbox,
    stage: Option<Stage>,
    cache: Option<InUse>,
    listener: UnixListener,
    greeting: Greeting,
    /// Each with whether its command runs.
    clients: Vec<(Channel, bool)>,
    /// For the next client that is answered.
    lines: Vec<String>,
    told: leftovers::Told,
    entered: u64,
    /// `None` while any process lives.
    idle_since: Option<Instant>,
}

/// If this process was started as a keeper, plays that part and never returns.
pub fn run_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|first| first == ARGUMENT) {
        std::process::exit(i32::from(keep().is_err()));
    }
}

fn keep() -> Result<()> {
    let mut starter = Channel::new(std::io::stdin().as_fd().try_clone_to_owned()?.into());
    let _lock = std::io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null).and_then(|()| rustix::stdio::dup2_stdout(&null))?;
    // A pipe of the starter's that stayed open here would never end.
    for fd in crate::sys::inherited_descriptors()?.into_iter().filter(|fd| *fd > 2) {
        drop(crate::sys::adopt(fd)?);
    }
    rustix::process::setsid()?;
    let stopping = Mask::of([libc::SIGTERM, libc::SIGINT, libc::SIGHUP]);
    stopping.install();
    let signals = SignalQueue::new(stopping)?;
    let started = Keeper::start(starter.receive().context("no briefing came")?);
    let unstarted = |fault: &Fault| Unstarted {
        cause: fault.to_string(),
        is_refusal: fault.kind == FaultKind::CannotEnforce,
    };
    // Others may be waiting to join, even if the starter has gone.
    let _ = starter.send(&started.as_ref().err().map(unstarted));
    drop(starter);
    let Ok(mut keeper) = started else { return Ok(()) };
    let exceeded = keeper.serve(&signals);
    keeper.finish(exceeded)
}

impl Keeper {
    fn start(briefing: Briefing) -> Result<Self, Fault> {
        let Briefing { name, policy, caller, cwd, workspace, backend, is_staged, onto } = briefing;
        let mut place = Place {
            cwd: cwd.into(),
            workspace: workspace.map(Into::into),
            dirs: Dirs::from_env(),
            onto: None,
            caller,
        };
        place.onto = onto.map(|id| crate::changes::onto(&place, &id)).transpose()?;
        let walls = Walls::of(&policy, &place, is_staged)?;
        let mut stage =
            is_staged.then(|| staging::open(&words(&name), &[], &policy, &place)).transpose()?;
        let mut launch = || {
            let mut plan = crate::service::plan::for_launch(
                &policy,
                &place,
                local::options(stage.as_ref(), true),
                &Machine::default(),
            )?;
            let mut first =
                Invocation::new(Vec::new(), Limits::default(), &plan, &Machine::default())?;
            credentials::provide(
                credentials::fetch(&policy, &place, &[backend])?,
                &mut plan,
                &mut first,
            )?;
            stage.iter_mut().try_for_each(|stage| stage.protect(&plan.protected()))?;
            let streams = Streams::captured(None, 0).context("cannot set the streams up")?;
            let launch =
                Launch { lasting: Some(Limits::of(&policy, false)), ..Launch::on(backend) };
            let (cache, sources) =
                (plan.cache.as_deref().and_then(InUse::begin), Sources::of(&plan));
            let mut sandbox = Sandbox::launch(&plan, launch, &streams, None)?;
            sandbox.open(&plan, &streams)?;
            let about = About {
                version: registry::VERSION,
                name: name.clone(),
                workspace: place.base().display().to_string(),
                profile: policy.name.clone(),
                started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            };
            let name = Name::new(&name, &place)?;
            let listener = name.listen(&about).context("cannot register the sandbox")?;
            listener
                .set_nonblocking(true)
                .and_then(|()| std::env::set_current_dir("/"))
                .context("cannot leave the folder")?;
            Ok::<_, Fault>((name, plan, sandbox, cache, listener, sources))
        };
        match launch() {
            Ok((name, plan, sandbox, cache, listener, sources)) => {
                let (clients, lines, idle_since) = (Vec::new(), Vec::new(), Some(Instant::now()));
                Ok(Self {
                    name,
                    plan,
                    sandbox,
                    stage,
                    cache,
                    listener,
                    greeting: Greeting { build: build(), backend, walls, sources },
                    told: leftovers::Told::default(),
                    clients,
                    lines,
                    entered: 0,
                    idle_since,
                })
            }
            Err(fault) => {
                stage.into_iter().for_each(Stage::discard);
                Err(fault)
            }
        }
    }

    /// Returns once no process is left, with the limit that was the reason, if one was.
    fn serve(&mut self, signals: &SignalQueue) -> Option<Exceeded> {
        let (patience, mut next_look) = (idle_time(), Instant::now());
        loop {
            let last_moment =
                self.idle_since.filter(|_| self.clients.is_empty()).map(|since| since + patience);
            if signals.pop().is_some() || last_moment.is_some_and(|moment| moment <= Instant::now())
            {
                self.name.withdraw();
                self.sandbox.stop();
                return None;
            }
            let mut sources = vec![signals.as_fd(), self.listener.as_fd()];
            sources.extend(self.clients.iter().map(|(channel, _)| channel.as_fd()));
            match self.sandbox.wait(
                &sources,
                if self.idle_since.is_none() { Some(next_look) } else { last_moment },
            ) {
                Some(News::Ended) => return None,
                Some(News::Over(exceeded)) => {
                    self.sandbox.stop();
                    return Some(exceeded);
                }
                Some(News::Idle(count)) if count == self.entered => {
                    self.idle_since = Some(Instant::now());
                    self.settle();
                    self.sandbox.rest();
                }
                _ => {}
            }
            while let Ok((socket, _)) = self.listener.accept() {
                // One that has left again only wanted to know that we are here.
                let _ = self.greet(socket);
            }
            for at in (0..self.clients.len()).rev() {
                // News of a limit comes first, as it is why a command has ended.
                if self.clients[at].0.wait_with([], Some(Instant::now()))
                    && !self.sandbox.has_news()
                    && self.answer(at).is_none()
                {
                    self.clients.swap_remove(at);
                }
            }
            if self.idle_since.is_some() {
                next_look = Instant::now() + LEAST_PAUSE;
            } else if next_look <= Instant::now() {
                let start = Instant::now();
                let failure = self.protect(true).err();
                self.note(failure.map(|error| format!("{error:#}")));
                next_look = Instant::now() + LEAST_PAUSE.max(start.elapsed() * PAUSE_FACTOR);
            }
        }
    }

    fn greet(&mut self, socket: UnixStream) -> Result<()> {
        socket
            .set_read_timeout(Some(PATIENCE))
            .and_then(|()| socket.set_write_timeout(Some(PATIENCE)))?;
        let (channel, inside) =
            (Channel::new(socket), self.sandbox.inside().context("it has no mounts")?);
        channel
            .send_with(&self.greeting, &[inside.mount_namespace.as_fd(), inside.root.as_fd()])?;
        self.clients.push((channel, false));
        Ok(())
    }

    /// `None` if the client has gone.
    fn answer(&mut self, at: usize) -> Option<()> {
        let mut answer = Answer::default();
        match self.clients[at].0.receive()? {
            Ask::Enter => {
                let line = self.clients[at].0.take_descriptor()?;
                let is_alone = self.clients.iter().all(|(_, runs)| !runs);
                if is_alone {
                    self.settle_git_config();
                }
                let entered = self
                    .protect(!is_alone && self.idle_since.is_none())
                    .and_then(|()| Ok(self.sandbox.enter(line.as_fd())?));
                answer.error = entered.err().map(|error| format!("{error:#}"));
                if answer.error.is_none() {
                    (self.entered, self.idle_since, self.clients[at].1) =
                        (self.entered + 1, None, true);
                }
            }
            Ask::StandIn((mut argv, variables)) => {
                let mut variables = Variables(variables.into_iter().collect());
                let failure = credentials::stand_in(&self.plan, &mut argv, &mut variables).err();
                let values = self.plan.credentials.values().map(Into::into).collect();
                let stood_in = Some(((argv, variables.0.into_iter().collect()), values));
                let error = failure.map(|error| format!("{error:#}"));
                return self.clients[at].0.send(&Answer { stood_in, error, ..answer }).ok();
            }
            Ask::Settle { command, started } => {
                self.clients[at].1 = false;
                self.settle();
                let lines;
                (answer.leftovers, lines) =
                    self.told.keep_new(&self.sandbox, &self.plan, &command, started);
                self.note(lines);
                answer.traffic = self.sandbox.take_traffic();
            }
        }
        answer.lines = self.lines.clone();
        self.clients[at].0.send(&answer).ok().map(|()| self.lines.clear())
    }

    /// Puts the guarded paths right, and then protects those that have appeared.
    fn protect(&mut self, only_masks: bool) -> Result<()> {
        let lines = self.sandbox.settle_guards(&self.plan, false);
        let line = self.sandbox.mark_work_trees(&self.plan);
        self.note(lines.into_iter().chain(line));
        let Plan { policy, place, options, .. } = &self.plan;
        let later = Plan::new(policy, place, options.clone(), &Machine::default())?;
        self.sandbox.extend(&later, only_masks)
    }

    fn settle(&mut self) {
        let lines = self.sandbox.settle_guards(&self.plan, false);
        self.note(lines);
        self.settle_git_config();
    }

    fn settle_git_config(&mut self) {
        let lines = settle::git_config(&mut self.sandbox, &self.plan);
        self.note(lines);
    }

    fn note(&mut self, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            if self.lines.len() < MOST_LINES && !self.lines.contains(&line) {
                self.lines.push(line);
            }
        }
    }

    fn finish(self, exceeded: Option<Exceeded>) -> Result<()> {
        let Self { name, plan, mut sandbox, stage, cache, listener, clients, mut lines, .. } = self;
        name.withdraw();
        drop(listener);
        let label = plan.place.caller.join.clone().unwrap_or_default();
        let running: Vec<_> = clients.into_iter().filter(|(_, runs)| *runs).collect();
        if let Some(exceeded) = exceeded {
            lines.push(format!(
                "the sandbox {label} went over its `{}` limit, and was stopped",
                exceeded.key()
            ));
        }
        lines.extend(sandbox.settle_guards(&plan, true));
        lines.extend(settle::git_config(&mut sandbox, &plan));
        lines.extend(leftovers::keep_all(&sandbox, &plan, &words(&label)).1);
        sandbox.close();
        lines.extend(cache.and_then(|cache| cache.end(REBUILT)));
        lines.extend(
            stage
                .into_iter()
                .flat_map(|stage| Report::default().add_stage(stage.finish(&plan.protected()))),
        );
        // After `stop` it is the one who stopped it that reads them.
        let is_told = exceeded.is_some() && !running.is_empty();
        let told =
            if is_told { lines.clone() } else { vec![format!("the sandbox {label} was stopped")] };
        let answer = Answer { lines: told, exceeded, ..Answer::default() };
        running.iter().for_each(|(channel, _)| _ = channel.send(&answer));
        Ok(name.leave_words(if is_told { &[] } else { &lines })?)
    }
}

/// What a stage and the leftovers are listed under.
fn words(name: &str) -> Vec<OsString> {
    ["sbx", "run", &format!("--join={name}")].map(Into::into).into()
}

fn idle_time() -> Duration {
    // Lets the tests wait less. A release build does not read it.
    let shorter =
        cfg!(debug_assertions).then(|| std::env::var("SBX_TEST_IDLE_MS").ok()?.parse().ok());
    shorter.flatten().map_or(IDLE, Duration::from_millis)
}
