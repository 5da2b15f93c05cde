//! Joining a named sandbox, and starting it if there is none.

use std::cell::RefCell;
use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};

use super::keeper;
use super::messages::{Answer, Ask, Briefing, Greeting, Unstarted};
use super::registry::Name;
use super::walls::Walls;
use crate::host::Place;
use crate::host::look::Machine;
use crate::net::Credentials;
use crate::plan::view::Kind;
use crate::plan::{Invocation, Limits, Plan, Reason};
use crate::policy::Backend;
use crate::report::differences::Before;
use crate::report::signs;
use crate::sandbox::channel::Channel;
use crate::sandbox::inside::Inside;
use crate::sandbox::supervisor::{Job, ends_a_run};
use crate::scan::root::Root;
use crate::service::check::Judged;
use crate::service::run::bounded::bounded;
use crate::service::run::conclude::conclude;
use crate::service::run::{Record, Report, Request, Staging, local, route, staging};
use crate::verdict::matrix::{Capability, enforces};

/// For a keeper that is starting, stopping or busy.
const PATIENCE: Duration = Duration::from_secs(150);
const PAUSE: Duration = Duration::from_millis(2);

struct Connection {
    keeper: Channel,
    greeting: Greeting,
    inside: Inside,
}

enum Found {
    Nobody,
    OtherBuild,
    Keeper(Box<Connection>),
}

/// The files as its commands see them, if the sandbox that `policy` joins runs.
pub fn root(place: &Place) -> Result<Option<Root>> {
    let Some(name) = &place.caller.join else { return Ok(None) };
    let Found::Keeper(connection) = Connection::find(&Name::new(name, place)?)? else {
        return Ok(None);
    };
    let path = format!("/proc/self/fd/{}", connection.inside.root.as_raw_fd());
    Root::open(path.as_ref()).map(Some).context("cannot read the sandbox's files")
}

impl Connection {
    fn find(name: &Name) -> Result<Found> {
        let Some(socket) = name.connect()? else { return Ok(Found::Nobody) };
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut keeper = Channel::new(socket);
        let Some(words) = keeper.receive() else { return Ok(Found::Nobody) };
        Ok(match (Greeting::read(words), keeper.take_descriptor(), keeper.take_descriptor()) {
            (Some(greeting), Some(mount_namespace), Some(root)) => Found::Keeper(
                Self { keeper, greeting, inside: Inside { mount_namespace, root } }.into(),
            ),
            _ => Found::OtherBuild,
        })
    }

    fn find_or_start(
        briefing: Briefing,
        place: &Place,
        notify: &dyn Fn(String),
    ) -> Result<Result<Self, Unstarted>> {
        let (label, start) = (&briefing.name, Instant::now());
        let name = Name::new(label, place)?;
        while start.elapsed() < PATIENCE {
            let start_anew = |why: String| {
                let is_idle = name.status()?.is_none_or(|status| status.processes == 0);
                ensure!(is_idle, "{why}, and it is in use; `sbx stop {label}` ends it");
                name.stop()?;
                notify(format!("{why}, so it starts anew"));
                Ok(())
            };
            match Self::find(&name)? {
                Found::Keeper(connection) => match connection.greeting.sources.replaced() {
                    None => return Ok(Ok(*connection)),
                    Some(path) => start_anew(format!(
                        "{} has been replaced since the sandbox {label} started",
                        path.display()
                    ))?,
                },
                Found::OtherBuild => {
                    start_anew(format!("another build of sbx started the sandbox {label}"))?;
                }
                Found::Nobody => match name.lock()? {
                    // Ever longer, or many who wait would starve the one that starts it.
                    None => std::thread::sleep(PAUSE.max(start.elapsed() / 8)),
                    Some(lock) => {
                        if name.was_cut_off() {
                            notify(format!(
                                "the sandbox {label} was killed, or the machine shut down, so it starts with empty private folders"
                            ));
                        }
                        name.take_words()
                            .into_iter()
                            .for_each(|line| notify(format!("when {label} last ended: {line}")));
                        if let Some(unstarted) = start_keeper(&briefing, lock)? {
                            return Ok(Err(unstarted));
                        }
                        if briefing.is_staged {
                            notify(format!(
                                "the changes of all commands in {label} are held, and staged by `sbx stop {label}`"
                            ));
                        }
                    }
                },
            }
        }
        bail!("the sandbox {label} does not answer; `sbx stop {label}` ends it")
    }

    fn ask(&mut self, ask: &Ask) -> Option<Answer> {
        // A keeper that is ending answers unasked.
        let _ = self.keeper.send(ask);
        self.keeper.receive()
    }
}

fn start_keeper(briefing: &Briefing, lock: File) -> Result<Option<Unstarted>> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new("/proc/self/exe");
    std::os::unix::process::CommandExt::arg0(&mut command, "sbx")
        .arg(keeper::ARGUMENT)
        .env_remove("MAKEFLAGS");
    let started = command.stdin(OwnedFd::from(theirs)).stdout(lock).stderr(Stdio::null()).spawn();
    let mut child = started.context("cannot start the sandbox's keeper")?;
    drop(command);
    // A caller that outlives it, such as `sbx mcp`, must not be left with a zombie.
    std::thread::Builder::new().spawn(move || {
        crate::sys::signals::Mask::ALL.block();
        child.wait()
    })?;
    let mut channel = Channel::new(ours);
    channel.send(briefing)?;
    channel.receive().context("the sandbox's keeper ended as it started")
}

pub fn execute(request: Request, judged: &Judged, record: &mut Record) -> Result<Report> {
    let (policy, place) = (record.policy, record.place);
    let label = place.caller.join.clone().unwrap_or_default();
    let route = &judged.route;
    let can_join = |backend: &&Backend| enforces(**backend, Capability::Mounts);
    let Some(&backend) = route.iter().find(can_join) else {
        let first = route.first().map_or("this route", |backend| backend.name());
        return Ok(Report::refused(format!(
            "{first} cannot keep a named sandbox; use bwrap, or drop --join and SBX_JOIN"
        )));
    };
    ensure!(!request.explain, "--explain needs a sandbox to itself; drop --join and SBX_JOIN");
    let command = local::argv(&request)?;
    let notices = RefCell::new(Vec::new());
    let notify = |line: String| {
        (request.notify)(&line);
        notices.borrow_mut().push(line);
    };

    let (is_staged, detached) = (request.staging != Staging::Off, request.wiring.detached);
    let limits = Limits::of(policy, detached || !std::io::stdin().is_terminal());
    let briefing = Briefing {
        name: label.clone(),
        policy: policy.clone(),
        caller: place.caller.clone(),
        cwd: place.cwd.clone().into(),
        workspace: place.workspace.clone().map(Into::into),
        backend,
        is_staged,
        onto: place.onto.as_ref().map(|onto| onto.id.clone()),
    };
    let mut connection = match Connection::find_or_start(briefing, place, &notify)? {
        Ok(connection) => connection,
        Err(Unstarted { cause, is_refusal: true }) => return Ok(Report::refused(cause)),
        Err(Unstarted { cause, .. }) => bail!(cause),
    };
    let stopped = || format!("the sandbox {label} has just been stopped; try again");
    let differences = connection.greeting.walls.differences(&Walls::of(policy, place, is_staged)?);
    ensure!(
        differences.is_empty(),
        "the sandbox {label} has other walls than this command asks for: {}; ask for the same, use \
         another name, or `sbx stop {label}`",
        differences.join("; ")
    );

    let (mut streams, mut interrupts) =
        local::wire(request.wiring).context("cannot set the streams up")?;
    let (ours, theirs) = UnixStream::pair().context("cannot make a socket")?;
    // The keeper looks for new protections while we plan. One that is ending answers unasked.
    let _ = connection.keeper.send_with(&Ask::Enter, &[theirs.as_fd()]);
    drop(theirs);
    let asked = (policy.clone(), place.clone());
    let planned = bounded(
        policy,
        || ends_a_run(&interrupts.next()?),
        move || {
            let host = Machine::default();
            let plan = Plan::new(&asked.0, &asked.1, local::options(None, true), &host)?;
            anyhow::Ok((
                Invocation { detached, ..Invocation::new(command, limits, &plan, &host)? },
                plan,
            ))
        },
    );
    let (mut invocation, plan) = match planned {
        Ok(planned) => planned?,
        Err(report) => return Ok(*report),
    };
    let entered: Answer = connection.keeper.receive().with_context(stopped)?;
    entered.lines.into_iter().for_each(notify);
    entered.error.map_or(Ok(()), |error| Err(anyhow::anyhow!(error)))?;
    if Credentials::are_needed(policy) {
        let words = (invocation.argv, invocation.variables.0.into_iter().collect());
        let answer = connection.ask(&Ask::StandIn(words)).unwrap_or_default();
        answer.error.map_or(Ok(()), |error| Err(anyhow::anyhow!(error)))?;
        let ((argv, variables), values) = answer.stood_in.with_context(stopped)?;
        (invocation.argv, invocation.variables.0) = (argv, variables.into_iter().collect());
        record.secrets.extend(values);
    }
    let backend = connection.greeting.backend;
    if let Err(error) = record.begin(Some(backend.name())) {
        return Ok(Report::refused(format!("{error:#}")));
    }
    route::announcement(&plan, backend, &[])
        .into_iter()
        .chain(missing_tools(&plan, &connection.inside))
        .for_each(notify);
    let watch = (!is_staged).then(|| staging::watch(policy, place)).flatten();

    let (before, started) = (Before::take(&plan), SystemTime::now());
    let signs = signs::Teller::new(&plan, detached, &notify);
    let mut job = Job {
        plan: &plan,
        invocation: &invocation,
        keep_fds: &request.keep_fds,
        streams: &mut streams,
        interrupts: &mut interrupts,
        on_sign: &|sign| signs.tell(sign),
        notify: &notify,
    };
    let mut ending = job.run_joined(&connection.inside, Channel::new(ours))?;
    ending.tried_network &= !signs.has_told_of_network();
    let gone =
        || Answer { lines: vec![format!("the sandbox {label} has ended")], ..Answer::default() };
    let settled = connection
        .ask(&Ask::Settle { command: invocation.argv.clone(), started })
        .unwrap_or_else(gone);
    ending.exceeded = ending.exceeded.or(settled.exceeded);
    record.traffic = settled.traffic;
    let mut report = conclude(&job, backend, &ending, judged, &record.traffic, &before);
    report.leftovers = settled.leftovers;
    if let Some((stdout, stderr)) = streams.into_captured() {
        report.add_streams(&stdout, &stderr);
    }
    settled
        .lines
        .into_iter()
        .chain(staging::runs_later(watch.as_ref(), Some(&plan), &mut report))
        .for_each(notify);
    report.notices = notices.take();
    Ok(report)
}

/// A sandbox shows the toolchains that its first command's `PATH` led to.
fn missing_tools(plan: &Plan, inside: &Inside) -> Option<String> {
    let is_shown = |folder: &std::path::PathBuf| {
        let shown = plan.view.governing(folder).is_some_and(|(at, mount)| {
            at == folder
                && mount.cause.reason == Reason::Shown
                && matches!(mount.kind, Kind::Read(_))
        });
        shown && matches!(inside.is_mounted(folder), Ok(None))
    };
    let (folder, name) =
        (plan.options.variables.search_path().find(is_shown)?, plan.place.caller.join.as_ref()?);
    Some(format!(
        "{} came on PATH after the sandbox {name} started, and is not in it; `sbx stop {name}` cures that",
        folder.display()
    ))
}
