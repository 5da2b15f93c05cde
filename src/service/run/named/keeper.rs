//! The process that holds a named sandbox's session, and carries its clients' messages.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use super::messages::{Ask, Briefing, Greeting, Reply, build};
use super::registry::{self, About, Name};
use super::shared::SharedSettings;
use super::sources::Sources;
use crate::host::{Dirs, Place};
use crate::notice::{Named, Notice};
use crate::policy::HostRule;
use crate::report::notices;
use crate::sandbox::channel::Channel;
use crate::sandbox::supervisor::Interrupts;
use crate::sandbox::{Ending, Exceeded};
use crate::service::run::Report;
use crate::service::run::session::{Command, End, Guest, Opening, Running, Session, credentials};
use crate::sys::signals::{Mask, SignalQueue};

/// A keeper's only argument. Its stdin leads to its starter, and its stdout is its name's lock.
pub const ARGUMENT: &str = "--sandbox-keeper";

const IDLE: Duration = Duration::from_secs(30 * 60);
/// A client that has been stopped must not hold the others up for longer.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_LINES: usize = 100;

struct Keeper {
    name: Name,
    session: Session,
    listener: UnixListener,
    greeting: Greeting,
    clients: Vec<Client>,
    /// For the next client, since none was there to be told.
    lines: Vec<String>,
    /// The limit of the whole sandbox that is ending it.
    exceeded: Option<Exceeded>,
    is_ending: bool,
}

struct Client {
    channel: Channel,
    running: Option<Running>,
    has_asked_to_stop: bool,
    /// The open questions that it knows of.
    questions: Vec<HostRule>,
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
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    // A pipe of the starter's that stayed open here would never end.
    for fd in crate::sys::inherited_descriptors()?.into_iter().filter(|fd| *fd > 2) {
        drop(crate::sys::adopt(fd)?);
    }
    rustix::process::setsid()?;
    let stopping = Mask::of([libc::SIGTERM, libc::SIGINT, libc::SIGHUP]);
    stopping.install();
    let signals = SignalQueue::new(stopping)?;
    let started = Keeper::start(starter.receive().context("no briefing came")?);
    // Others may be waiting to join, even if the starter has gone.
    let _ = starter.send(&started.as_ref().err());
    drop(starter);
    let Ok(mut keeper) = started else { return Ok(()) };
    keeper.serve(&signals);
    keeper.finish()
}

impl Keeper {
    fn start(briefing: Briefing) -> Result<Self, Box<Report>> {
        let Briefing { name: label, policy, caller, route, staging, .. } = briefing;
        let mut place = Place {
            cwd: briefing.cwd.into(),
            workspace: briefing.workspace.map(Into::into),
            dirs: Dirs::from_env(),
            onto: None,
            caller,
        };
        place.onto = briefing.onto.map(|id| crate::changes::onto(&place, &id)).transpose()?;
        let settings = SharedSettings::of(&policy, &place, staging)?;
        let name = Name::new(&label, &place)?;
        let opening = Opening {
            policy: &policy,
            place: &place,
            route: &route,
            passed_over: None,
            credentials: credentials::fetch(&policy, &place, &route)?,
            staging,
            label: format!("sbx run --join={label}"),
            may_call_sbx: true,
            explain: false,
            detached: true,
            streams: [0, 1, 2],
        };
        let mut session = opening.launch(&mut Interrupts::None)?;
        let sources = Sources::of(session.plan());
        let mut about = About {
            version: registry::VERSION,
            name: label,
            workspace: place.base().display().to_string(),
            profile: policy.name.clone(),
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            has_no_bwrap: false,
        };
        let mut open = || -> Result<_, Box<Report>> {
            session.wait_until_open(&mut Interrupts::None)?;
            about.has_no_bwrap = session.inside().is_none();
            std::env::set_current_dir("/").context("cannot leave the folder")?;
            Ok(name.listen(&about).context("cannot register the sandbox")?)
        };
        let listener = match open() {
            Ok(listener) => listener,
            Err(report) => {
                session.abandon();
                return Err(report);
            }
        };
        let backend = session.launched().backend;
        let stand_ins = session.stand_ins().iter();
        let stand_ins = stand_ins.map(|(at, folder)| (at.into(), folder.into())).collect();
        Ok(Self {
            name,
            session,
            listener,
            greeting: Greeting {
                build: build(),
                backend,
                settings,
                grants: Vec::new(),
                sources,
                stand_ins,
            },
            clients: Vec::new(),
            lines: Vec::new(),
            exceeded: None,
            is_ending: false,
        })
    }

    /// Returns once no process is left.
    fn serve(&mut self, signals: &SignalQueue) {
        let idle_time = idle_time();
        loop {
            let idle_since = self.session.idle_since().filter(|_| self.clients.is_empty());
            let last_moment = idle_since.map(|since| since + idle_time);
            if signals.pop().is_some() || last_moment.is_some_and(|it| it <= Instant::now()) {
                break;
            }
            let mut sources = vec![signals.as_fd(), self.listener.as_fd()];
            sources.extend(self.clients.iter().map(|client| client.channel.as_fd()));
            // A message that was read along with an earlier one makes no socket readable.
            let has_message = self.clients.iter().any(|client| client.channel.has_message());
            let until = if has_message { Some(Instant::now()) } else { last_moment };
            match self.session.wait(&sources, until) {
                Some(End::InitGone) => break,
                Some(End::OverLimit(exceeded)) => {
                    self.exceeded = Some(exceeded);
                    break;
                }
                None => {}
            }
            self.accept();
            for at in (0..self.clients.len()).rev() {
                // News of a limit comes first, as it is why a command has ended.
                if self.clients[at].channel.wait_until(Instant::now()) && !self.session.has_news() {
                    self.answer(at);
                }
            }
            self.pass_on_questions();
            self.pass_on_notices(None);
        }
        self.is_ending = true;
        self.name.withdraw();
        self.session.stop();
    }

    fn accept(&mut self) {
        while let Ok((socket, _)) = self.listener.accept() {
            // The client's sanitizer reads scripts through the root that it is greeted with.
            self.session.show_outside_edits();
            self.greeting.grants = self.session.user_grants().into();
            // One that has left again only wanted to know that we are here.
            self.clients.extend(self.greet(socket).ok());
        }
    }

    fn greet(&self, socket: UnixStream) -> Result<Client> {
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let channel = Channel::new(socket);
        let mut descriptors = Vec::new();
        if let Some(inside) = self.session.inside() {
            descriptors.extend([inside.mount_namespace.as_fd(), inside.root.as_fd()]);
        }
        channel.send_with(&self.greeting, &descriptors)?;
        Ok(Client { channel, running: None, has_asked_to_stop: false, questions: Vec::new() })
    }

    /// Takes one message from a client, or forgets a client that has gone.
    fn answer(&mut self, at: usize) {
        let reply = match self.clients[at].channel.receive() {
            Some(Ask::Run(asked)) => self
                .admit(at, *asked)
                .unwrap_or_else(|error| Reply::NotAdmitted(format!("{error:#}"))),
            Some(Ask::Record(trail)) => {
                if let Some(running) = &self.clients[at].running {
                    self.session.record_in(running, trail.map(|trail| *trail));
                }
                return;
            }
            Some(Ask::Settle { mut ending, stderr }) => {
                let Some(running) = self.clients[at].running.take() else { return };
                ending.exceeded = ending.exceeded.or(self.exceeded);
                if self.is_ending {
                    let event =
                        self.exceeded.map_or(Named::Stopped, |it| Named::OverLimit(it.key()));
                    self.session.tell_of_name(event);
                }
                Reply::Settled(self.session.settle(running, ending, stderr.as_deref()).into())
            }
            Some(Ask::Follow(typed)) => {
                let Some(running) = &mut self.clients[at].running else { return };
                Reply::Hints(self.session.follow(running, typed))
            }
            Some(Ask::Stop) => return self.clients[at].has_asked_to_stop = true,
            None => return self.forget(at),
        };
        self.pass_on_notices(Some(at));
        // If it has gone, its next message says so.
        let _ = self.clients[at].channel.send(&reply);
    }

    fn admit(&mut self, at: usize, (command, guest): (Command, Guest)) -> Result<Reply> {
        let socket = self.clients[at].channel.take_descriptor().context("no socket came")?;
        anyhow::ensure!(!self.is_ending, "the sandbox has just been stopped; try again");
        let mut running = self.session.admit(command, Some(guest))?;
        let spec = self.session.spec(&mut running)?;
        self.session.enter(socket.as_fd())?;
        self.clients[at].running = Some(running);
        let secrets = self.session.plan().credentials.values().map(Into::into).collect();
        Ok(Reply::Admitted { spec: spec.into(), secrets })
    }

    /// The command of a client that was killed has left things too.
    fn forget(&mut self, at: usize) {
        if let Some(running) = self.clients.swap_remove(at).running {
            self.session.write_trails();
            self.session.settle(running, Ending::forced(libc::SIGKILL), None);
        }
    }

    /// Any client with a terminal may ask them, and the first answer counts.
    fn pass_on_questions(&mut self) {
        let open = self.session.questions();
        for client in self.clients.iter_mut().filter(|client| client.running.is_some()) {
            if client.questions != open {
                client.questions.clone_from(&open);
                // If it has gone, its next message says so.
                let _ = client.channel.send(&Reply::Questions(open.clone()));
            }
        }
    }

    /// Sends what there is to say to the client that is `asking`, or else to one whose command runs.
    fn pass_on_notices(&mut self, asking: Option<usize>) {
        for notice in self.session.take_notices() {
            let line = notices::line(&notice, &self.session.plan().place.dirs);
            if self.lines.len() < MOST_LINES && !self.lines.contains(&line) {
                self.lines.push(line);
            }
        }
        let running = || self.clients.iter().rposition(|client| client.running.is_some());
        if let Some(at) = asking.or_else(running) {
            let channel = &self.clients[at].channel;
            self.lines.retain(|line| channel.send(&Reply::Line(line.clone())).is_err());
        }
    }

    /// Takes a client's last messages. One whose command has run has until `deadline` to settle it.
    fn hear_out(&mut self, at: usize, deadline: Instant) {
        let count = self.clients.len();
        if self.clients[at].running.is_none() && self.clients[at].channel.wait_until(Instant::now())
        {
            self.answer(at);
        }
        while self.clients.len() == count && self.clients[at].running.is_some() {
            match self.clients[at].channel.wait_until(deadline) {
                true => self.answer(at),
                false => self.forget(at),
            }
        }
    }

    fn finish(mut self) -> Result<()> {
        self.accept();
        let has_told_of_limit = self.clients.iter().any(|client| client.running.is_some());
        let deadline = Instant::now() + PATIENCE;
        for at in (0..self.clients.len()).rev() {
            self.hear_out(at, deadline);
        }
        if let Some(exceeded) = self.exceeded.filter(|_| !has_told_of_limit) {
            self.session.tell_of_name(Named::OverLimit(exceeded.key()));
        }
        let Self { name, session, listener, mut clients, mut lines, .. } = self;
        drop(listener);
        clients.retain(|client| client.has_asked_to_stop);

        let dirs = session.plan().place.dirs.clone();
        let mut report = Report::default();
        let (failed, rest): (Vec<_>, _) =
            session.close(&mut report).into_iter().partition(Notice::is_failure);
        let words = |notice: &Notice| notices::line(notice, &dirs);
        lines.extend(rest.iter().map(words));
        let error = report.error.as_deref().map(crate::output::message::line);
        let failures: Vec<_> = failed.iter().map(words).chain(error).collect();
        let failure = Some(failures.join("\n")).filter(|text| !text.is_empty());
        let closed = Reply::Closed { lines: lines.clone(), failure };
        let mut is_told = false;
        for client in &clients {
            is_told |= client.channel.send(&closed).is_ok();
        }
        if !is_told {
            name.leave_words(&[lines, failures].concat())?;
        }
        Ok(())
    }
}

fn idle_time() -> Duration {
    // Lets the tests wait less. A release build does not read it.
    let shorter = std::env::var("SBX_TEST_IDLE_MS").ok().filter(|_| cfg!(debug_assertions));
    shorter.and_then(|text| text.parse().ok()).map_or(IDLE, Duration::from_millis)
}
