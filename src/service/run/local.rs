//! Plan and execute on this machine, on the first backend of the route that can do it.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::fd::AsFd;

use anyhow::{Context, Result, bail, ensure};

use super::conclude::conclude;
use super::{Control, Input, Output, Record, Report, Request, Staging, Wiring, staging};
use crate::changes::Stage;
use crate::host::Place;
use crate::host::look::Machine;
use crate::plan::{Invocation, Limits, Options, Overlay, Plan};
use crate::policy::{Access, Backend, Level, Policy};
use crate::sandbox::backend::{self, Fault, FaultKind, bwrap};
use crate::sandbox::supervisor::{Interrupts, Job, Starter, Streams};
use crate::sandbox::{Ending, guard};
use crate::scan::Subject;
use crate::service::check::Judged;
use crate::service::plan;
use crate::verdict::{Decision, routing};

pub fn execute(request: Request, judged: &Judged, record: &mut Record) -> Result<Report> {
    let (policy, place) = (record.policy, record.place);
    let command = argv(&request.subject)?;
    for fd in &request.keep_fds {
        ensure!(crate::sys::is_inheritable(*fd), "--keep-fd {fd}: that descriptor is not open");
    }
    let detached = request.wiring.detached;
    let (mut streams, mut interrupts) =
        wire(request.wiring).context("cannot set the streams up")?;
    let route = routing::route(policy, judged.verdict.tier);
    let first = route.first().and_then(|backend| Starter::early(*backend, policy, place, &streams));
    let mut stage = (request.staging != Staging::Off)
        .then(|| staging::open(&command, policy, place))
        .transpose()?;
    let overlay = stage.as_ref().map(|stage| Overlay {
        upper: stage.upper().into(),
        work: stage.work().into(),
        extras: stage.extras(),
    });
    let own_program = may_call_sbx(&command).then(std::env::current_exe).and_then(Result::ok);
    let (options, host) = (Options { overlay, own_program, ..plan::options() }, Machine::default());
    let limits = Limits::of(policy, detached || !std::io::stdin().is_terminal());
    let planned = Plan::new(policy, place, options, &host)
        .and_then(|plan| Ok((Invocation::new(command, limits, &plan, &host)?, plan)));
    let (invocation, plan) = match planned {
        Ok((invocation, plan)) => {
            (Invocation { explain: request.explain, detached, ..invocation }, plan)
        }
        Err(error) => {
            stage.into_iter().for_each(Stage::discard);
            return Err(error);
        }
    };

    if let Some(Err(error)) = stage.as_mut().map(|stage| stage.protect(&plan.protected())) {
        stage.into_iter().for_each(Stage::discard);
        return Err(error);
    }
    let watch = stage.is_none().then(|| staging::watch(policy, place)).flatten();

    let (mut notices, start) = (Vec::new(), std::time::SystemTime::now());
    let mut job = Job {
        plan: &plan,
        invocation: &invocation,
        keep_fds: &request.keep_fds,
        streams: &mut streams,
        interrupts: &mut interrupts,
    };
    let attempt = try_route(&mut job, &route, first, record, &mut |line| {
        (request.notify)(&line);
        notices.push(line);
    });
    let mut report = match &attempt {
        Ok((backend, ending)) => conclude(&job, *backend, ending, judged, &record.traffic),
        Err(report) => (**report).clone(),
    };
    if stage.is_some() && attempt.is_ok() {
        report.hints.extend(staging::rename_hint(
            &invocation.argv,
            streams.evidence().as_deref(),
            &report,
        ));
    }
    if let Some((stdout, stderr)) = streams.into_captured() {
        report.add_streams(&stdout, &stderr);
    }
    let mut afterwards = Vec::new();
    match stage {
        Some(stage) if attempt.is_ok() && request.staging == Staging::Hold => {
            afterwards = report.add_stage(stage.finish(&plan.protected()));
        }
        Some(stage) => stage.discard(),
        None if matches!(attempt, Ok((Backend::Bwrap, _))) => afterwards = guard::settle(&plan),
        None if matches!(attempt, Ok((Backend::Landlock, _))) => {
            afterwards = [guard::settle(&plan), guard::changed_since(&plan, start)].concat();
        }
        None => {}
    }
    let is_settled = matches!(attempt, Ok((Backend::Bwrap | Backend::Landlock, _)));
    afterwards.extend(staging::runs_later(watch, is_settled.then_some(&plan), &mut report));
    if attempt.is_ok_and(|(_, ending)| ending.attempts.is_some_and(|seen| seen.is_partial)) {
        afterwards.push(
            "too many calls failed for --explain to keep; the later ones are left out".into(),
        );
    }
    afterwards.iter().for_each(|line| (request.notify)(line));
    report.notices = [notices, afterwards].concat();
    Ok(report)
}

fn try_route(
    job: &mut Job,
    route: &[Backend],
    mut first: Option<Starter>,
    record: &mut Record,
    notify: &mut dyn FnMut(String),
) -> Result<(Backend, Ending), Box<Report>> {
    let mut faults: Vec<Fault> = Vec::new();
    for &backend in route {
        let early = first.take().map(|starter| job.brief(starter));
        let result = match early.unwrap_or_else(|| job.launch(backend)) {
            // The backend sets up meanwhile.
            Ok(launched) => {
                record
                    .begin(Some(backend.name()))
                    .map_err(|error| Report::refused(format!("{error:#}")))?;
                announcement(job.plan, backend, &faults).into_iter().for_each(&mut *notify);
                launched.run(job)
            }
            Err(fault) => Err(fault),
        };
        match result {
            Ok((ending, traffic)) => {
                record.traffic = traffic;
                return Ok((backend, ending));
            }
            Err(fault) if fault.kind == FaultKind::Request => {
                return Err(Report::failed(fault).into());
            }
            Err(fault) => faults.push(fault),
        }
    }
    let message = faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n");
    let is_refused = faults.iter().any(|fault| fault.kind == FaultKind::CannotEnforce);
    Err(if is_refused { Report::refused(message) } else { Report::failed(message) }.into())
}

/// A line for each way in which the run gets other isolation than was asked for.
fn announcement(plan: &Plan, backend: Backend, faults: &[Fault]) -> Vec<String> {
    let mut lines = Vec::new();
    let weaker = || {
        backend::sandboxer(backend)
            .weaker()
            .map(|what| format!(", where {what}"))
            .unwrap_or_default()
    };
    if let Some(fault) = faults.first() {
        lines.push(format!("{fault}. Using {backend}{}", weaker()));
    } else if backend == Backend::Direct && plan.policy.level.value == Level::Limits {
        lines.push(format!("level 1 ({}){}", plan.policy.level.origin, weaker()));
    }
    if backend != Backend::Direct {
        lines.extend(plan.notices.iter().cloned());
    }
    let is_wanted = plan.policy.filesystem.workspace.value != Access::None;
    if plan.place.workspace.is_none()
        && is_wanted
        && backend != Backend::Direct
        && faults.is_empty()
    {
        let cwd = plan.place.cwd.display();
        lines.push(format!(
            "no workspace: {cwd} is too wide to be one; run from a project's folder, or pass -C DIR"
        ));
    }
    lines
}

fn argv(subject: &Subject) -> Result<Vec<OsString>> {
    match subject {
        Subject::Argv(argv) if !argv.is_empty() => Ok(argv.clone()),
        Subject::Shell(text) => super::shell::argv(text),
        _ => bail!("there is no command to run"),
    }
}

/// A make whose `SHELL` is sbx passes that on to the makes that it starts.
fn may_call_sbx(command: &[OsString]) -> bool {
    let names_it = |word: &OsString| word.as_encoded_bytes().windows(3).any(|part| part == b"sbx");
    std::env::var_os("MAKELEVEL").is_some() || command.iter().any(names_it)
}

fn wire(wiring: Wiring) -> std::io::Result<(Streams, Interrupts)> {
    let stdin = match wiring.input {
        Input::Inherit => None,
        Input::Pipe(pipe) => Some(pipe.into()),
    };
    let streams = match wiring.output {
        Output::Inherit => {
            Streams::given(stdin, None, std::io::stderr().as_fd().try_clone_to_owned()?)
        }
        Output::Capture(limit) => Streams::captured(stdin, limit),
        Output::Pipes { stdout, stderr } => {
            Streams::given(stdin, Some(stdout.into()), stderr.into())
        }
    };
    let interrupts = match wiring.control {
        Control::Signals => Interrupts::of_process()?,
        Control::Pipe(pipe) => Interrupts::from_pipe(pipe)?,
    };
    Ok((streams?, interrupts))
}

/// bwrap can enforce every policy. A verdict stays the same where it is not installed.
pub fn foresee_backend(mut judged: Judged, policy: &Policy, place: &Place) -> Judged {
    let route = routing::route(policy, judged.verdict.tier);
    let is_in_doubt = route.first().is_some_and(|first| *first != Backend::Bwrap);
    let plan = (is_in_doubt && judged.verdict.decision != Decision::Block)
        .then(|| plan::plain(policy, place));
    let Some(Ok(plan)) = plan else { return judged };
    let mut fitness = route
        .iter()
        .map(|backend| backend::check_capabilities(*backend, &plan, false).map(|()| backend));
    match fitness.clone().find(Result::is_ok).or_else(|| fitness.next()) {
        Some(Ok(backend)) => judged.verdict.backend = backend.name().into(),
        Some(Err(fault)) => {
            (judged.verdict.decision, judged.verdict.backend) = (Decision::Block, "blocked".into());
            judged.blocked_by = Some(fault.cause);
        }
        None => {}
    }
    judged
}

pub fn bwrap_argv(policy: &Policy, place: &Place) -> Result<Vec<OsString>> {
    let plan = plan::plain(policy, place)?;
    let program = bwrap::find(policy, place).unwrap_or("bwrap".into());
    let cwd = Invocation::new(Vec::new(), Limits::default(), &plan, &Machine::default())?.cwd;
    let end = ["--chdir".into(), cwd.into(), "--".into()];
    Ok([program.into()].into_iter().chain(bwrap::arguments(&plan)).chain(end).collect())
}
