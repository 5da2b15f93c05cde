//! A command in a named sandbox, from the side of the process that asks for it.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rustix::event::{PollFd, PollFlags};

use super::connection::{Connection, PATIENCE, does_not_answer};
use super::messages::{Ask, Briefing, Greeting, Reply};
use super::shared::SharedSettings;
use crate::notice::{Named, Notice};
use crate::policy::HostRule;
use crate::policy::units::format_duration;
use crate::sandbox::channel::Channel;
use crate::sandbox::supervisor::{Background, Interrupts, Job, NotStarted, Typed, ends_a_run};
use crate::service::check::Judged;
use crate::service::run::answers::Answers;
use crate::service::run::caller::{self, Messages};
use crate::service::run::session::{Command, Guest};
use crate::service::run::{Record, Report, Request};
use crate::verdict::matrix::{Capability, enforces};

/// A short timeout is meant for the command, and a busy machine may need this long to start it.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

/// The keeper has this long to settle a command, even if the command's time was shorter.
const SETTLING: Duration = Duration::from_secs(10);

/// The keeper, whose notices are passed on as they come.
struct Keeper<'a> {
    channel: Channel,
    messages: &'a Messages<'a>,
    has_gone: bool,
    questions: Vec<HostRule>,
}

pub fn execute(
    name: &str,
    request: Request,
    judged: &Judged,
    record: &mut Record,
    messages: &Messages,
) -> Result<Report, Box<Report>> {
    let Record { policy, place, .. } = *record;
    let command = Command::new(&request, judged, policy)?;
    let timeout = command.limits.timeout.filter(|timeout| *timeout < PATIENCE);
    let patience = timeout.map_or(PATIENCE, |timeout| timeout.max(LEAST_PATIENCE));
    let report_of = |reason| not_started(reason, name, timeout);
    let Connection { keeper, greeting, inside } =
        connect(name, &request, judged, record, patience, messages)?
            .ok_or_else(|| report_of(NotStarted::TooSlow))?;
    let mut keeper = Keeper { channel: keeper, messages, has_gone: false, questions: Vec::new() };

    let detached = request.wiring.detached;
    let shares_stderr = caller::shares_stderr(&request.wiring);
    let answers = if shares_stderr { Answers::new(policy, place, messages) } else { None };
    let (mut streams, mut interrupts) = caller::wire(request.wiring)?;
    let (ours, theirs) = UnixStream::pair().context("cannot make a socket")?;
    let ready_by = Instant::now() + patience;
    keeper.send(&Ask::Run((command, Guest::new(policy, place)).into()), &[theirs.as_fd()]);
    drop(theirs);
    let spec = match keeper.reply(ready_by, &mut interrupts).map_err(report_of)? {
        Reply::Admitted { spec, secrets } => {
            record.secrets.extend(secrets);
            *spec
        }
        Reply::NotAdmitted(cause) => return Err(anyhow!(cause).into()),
        _ => return Err(report_of(NotStarted::Gone)),
    };
    let begun = record.begin(Some(greeting.backend.name()));
    begun.map_err(|error| Report::refused(format!("{error:#}")))?;
    keeper.send(&Ask::Record(record.trail().map(Box::new)), &[]);

    let tell = |notice| messages.tell(notice);
    let network = &policy.network;
    let keep_fds = &request.keep_fds;
    let mut job = Job::new(spec, keep_fds, detached, &mut streams, &mut interrupts, network, &tell);
    job.shim = place.caller.grantee.clone().filter(|_| place.caller.is_shim);
    if shares_stderr {
        job.share_stderr_with(messages, place.caller.is_shell);
    }
    if let Some(answers) = &answers {
        job.ask_through(answers, answers.owns_terminal);
    }
    let ending = job
        .run_joined(inside.as_ref(), Channel::new(ours), ready_by, &mut keeper)
        .map_err(report_of)?;
    drop(job);

    keeper.send(&Ask::Settle { ending: ending.clone(), stderr: streams.evidence() }, &[]);
    let mut reply = keeper.reply(Instant::now() + patience.max(SETTLING), &mut interrupts);
    if matches!(reply, Err(NotStarted::Interrupted(_))) {
        // The signal came too late for the command, and a plain run would still say what was left.
        reply = keeper.reply(Instant::now() + SETTLING, &mut interrupts);
    }
    let mut report = match reply {
        Ok(Reply::Settled(settled)) => {
            record.traffic = settled.1;
            record.activity = settled.2;
            settled.0
        }
        other => {
            let has_gone = matches!(other, Err(NotStarted::Gone));
            let event = if has_gone { Named::Ended } else { Named::Unsettled };
            tell(Notice::Named { name: name.into(), event });
            Report::of_ending(&ending, greeting.backend)
        }
    };
    caller::add_captured(&mut report, streams);
    Ok(report)
}

/// Finds or starts the sandbox, and makes sure that it has the walls that are asked for.
fn connect(
    name: &str,
    request: &Request,
    judged: &Judged,
    &Record { policy, place, .. }: &Record,
    patience: Duration,
    messages: &Messages,
) -> Result<Option<Connection>, Box<Report>> {
    let mut route = judged.route.to_vec();
    route.retain(|backend| enforces(*backend, Capability::Files));
    if route.is_empty() {
        let first = judged.route.first().map_or("this route", |backend| backend.name());
        let cure = "use bwrap or landlock, or drop --join and SBX_JOIN";
        return Err(Report::refused(format!("{first} cannot keep a named sandbox; {cure}")).into());
    }
    let briefing = Briefing {
        name: name.into(),
        policy: policy.clone(),
        caller: place.caller.clone(),
        cwd: place.cwd.clone().into(),
        workspace: place.workspace.clone().map(Into::into),
        route,
        staging: request.staging,
        onto: place.onto.as_ref().map(|onto| onto.id.clone()),
    };
    let found = Connection::find_or_start(&briefing, place, patience, messages)?;
    let Some(connection) = found else { return Ok(None) };
    let asked = SharedSettings::of(policy, place, request.staging)?;
    let Greeting { settings, grants, .. } = &connection.greeting;
    let asked = asked.without_granted(settings, grants, place)?;
    let mut differences = connection.greeting.settings.differences(&asked);
    let backend = connection.greeting.backend;
    if !briefing.route.contains(&backend) {
        let asked: Vec<_> = briefing.route.iter().map(|backend| backend.name()).collect();
        differences.push(format!("the backend is {backend}, and not {}", asked.join(" or ")));
    }
    let differences = differences.join("; ");
    if place.caller.is_shim
        && differences.starts_with("network.allow ")
        && !differences.contains("; ")
        && let Some(grantee) = &place.caller.grantee
    {
        let error = anyhow!(
            "the sandbox {name} has other hosts than this shim asks for: {differences}; for all \
             shims to share it, run `{}` and `sbx stop {name}`, or else use another name",
            grantee
                .command(&crate::policy::UserGrant::Host(crate::policy::Group::Registries.into()))
        );
        return Err(error.into());
    }
    if !differences.is_empty() {
        let error = anyhow!(
            "the sandbox {name} has other walls than this command asks for: {differences}; ask for \
             the same, use another name, or `sbx stop {name}`"
        );
        return Err(error.into());
    }
    Ok(Some(connection))
}

fn not_started(reason: NotStarted, name: &str, timeout: Option<Duration>) -> Box<Report> {
    let report = match (reason, timeout) {
        (NotStarted::Interrupted(signal), _) => Report::signaled(signal as u8),
        (NotStarted::Fault(fault), _) => Report::failed(fault),
        (NotStarted::TooSlow, Some(timeout)) => Report::timed_out(format!(
            "timed out after {}, so nothing ran: {}",
            format_duration(timeout),
            does_not_answer(name)
        )),
        (NotStarted::TooSlow, None) => Report::failed(does_not_answer(name)),
        _ => Report::failed(format!("the sandbox {name} has just been stopped; try again")),
    };
    report.into()
}

impl Keeper<'_> {
    fn send(&self, ask: &Ask, descriptors: &[BorrowedFd]) {
        // If it has gone, the wait for its reply says so.
        let _ = self.channel.send_with(ask, descriptors);
    }

    fn reply(&mut self, by: Instant, interrupts: &mut Interrupts) -> Result<Reply, NotStarted> {
        loop {
            let source = interrupts.source().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            if self.channel.wait_with(source, Some(by)) {
                match self.channel.receive().ok_or(NotStarted::Gone)? {
                    Reply::Line(line) => self.messages.pass_on(line),
                    Reply::Questions(open) => self.questions = open,
                    reply => return Ok(reply),
                }
            } else if let Some(signal) = interrupts.next().and_then(|order| ends_a_run(&order)) {
                return Err(NotStarted::Interrupted(signal));
            } else if by <= Instant::now() {
                return Err(NotStarted::TooSlow);
            }
        }
    }
}

impl Background for Keeper<'_> {
    fn sources(&self) -> Vec<BorrowedFd<'_>> {
        if self.has_gone { Vec::new() } else { vec![self.channel.as_fd()] }
    }

    fn due(&self) -> Option<Instant> {
        self.channel.has_message().then(Instant::now)
    }

    fn questions(&self) -> Vec<HostRule> {
        self.questions.clone()
    }

    fn follow(&mut self, typed: Typed) -> Vec<String> {
        self.send(&Ask::Follow(typed), &[]);
        match self.reply(Instant::now() + LEAST_PATIENCE, &mut Interrupts::None) {
            Ok(Reply::Hints(hints)) => hints,
            _ => Vec::new(),
        }
    }

    fn tend(&mut self) {
        while !self.has_gone && self.channel.wait_until(Instant::now()) {
            match self.channel.receive() {
                Some(Reply::Line(line)) => self.messages.pass_on(line),
                Some(Reply::Hints(late)) => {
                    late.into_iter().for_each(|it| self.messages.pass_on(it))
                }
                Some(Reply::Questions(open)) => self.questions = open,
                Some(_) => {}
                None => self.has_gone = true,
            }
        }
    }
}
