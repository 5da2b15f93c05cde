//! Plan, launch, spawn and settle on this machine, for a command that has a sandbox to itself.

use std::cell::{LazyCell, RefCell};
use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::fd::AsFd;

use anyhow::{Context, Result, bail, ensure};

use super::bounded::bounded;
use super::conclude::conclude;
use super::{
    Control, Input, Output, Record, Report, Request, Staging, Wiring, credentials, route, settle,
    staging,
};
use crate::changes::Stage;
use crate::host::caches::InUse;
use crate::host::look::Machine;
use crate::plan::{Invocation, Limits, Options, Overlay, REBUILT};
use crate::report::differences::Before;
use crate::report::signs;
use crate::sandbox::supervisor::{Interrupts, Job, Starter, Streams, ends_a_run};
use crate::scan::Subject;
use crate::service::check::Judged;
use crate::service::plan;
use crate::verdict::matrix::{Capability, enforces};

pub fn execute(request: Request, judged: &Judged, record: &mut Record) -> Result<Report> {
    let (policy, place) = (record.policy, record.place);
    let command = argv(&request)?;
    let credentials = credentials::fetch(policy, place, &judged.route)?;
    record.secrets.extend(credentials.values().map(String::from));
    let (explain, detached) = (request.explain, request.wiring.detached);
    let limits = Limits::of(policy, detached || !std::io::stdin().is_terminal());
    let (mut streams, mut interrupts) =
        wire(request.wiring).context("cannot set the streams up")?;
    let mut stage = (request.staging != Staging::Off)
        .then(|| staging::open(&command, &record.secrets, policy, place))
        .transpose()?;

    let first = judged.route.first().copied();
    let options = options(stage.as_ref(), may_call_sbx(&command));
    let (own_policy, own_place, fds) = (policy.clone(), place.clone(), streams.for_command());
    let prepared = bounded(
        policy,
        || ends_a_run(&interrupts.next()?),
        move || {
            let early =
                first.and_then(|backend| Starter::early(backend, &own_policy, &own_place, fds));
            let host = Machine::default();
            let mut plan = plan::for_launch(&own_policy, &own_place, options, &host)?;
            let mut invocation =
                Invocation { explain, detached, ..Invocation::new(command, limits, &plan, &host)? };
            credentials::provide(credentials, &mut plan, &mut invocation)?;
            anyhow::Ok((early, plan, invocation))
        },
    );
    let prepared = prepared.and_then(|prepared| {
        let protected = prepared.and_then(|(early, plan, invocation)| {
            stage.iter_mut().try_for_each(|stage| stage.protect(&plan.protected()))?;
            Ok((early, plan, invocation))
        });
        protected.map_err(|error| Report::failed(error).into())
    });
    let (early, plan, invocation) = match prepared {
        Ok(prepared) => prepared,
        Err(report) => {
            stage.into_iter().for_each(Stage::discard);
            return Ok(*report);
        }
    };
    let cache = plan.cache.as_deref().and_then(InUse::begin);
    let is_staged = stage.is_some();
    let earlier = LazyCell::new(|| {
        ((!is_staged).then(|| staging::watch(policy, place)).flatten(), Before::take(&plan))
    });
    let meanwhile = || _ = LazyCell::force(&earlier);
    let notices = RefCell::new(Vec::new());
    let notify = |line: String| {
        (request.notify)(&line);
        notices.borrow_mut().push(line);
    };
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
    let (mut sandbox, mut ending) =
        match route::run(&mut job, judged, early, record, &notify, &meanwhile) {
            Ok(done) => done,
            Err(report) => {
                stage.into_iter().for_each(Stage::discard);
                return Ok(Report { notices: notices.take(), ..*report });
            }
        };
    ending.tried_network &= !signs.has_told_of_network();

    let backend = sandbox.launch.backend;
    let mut afterwards = sandbox.settle_guards(&plan, true);
    let mut leftovers = None;
    if request.staging != Staging::Discard {
        afterwards.extend(settle::git_config(&mut sandbox, &plan));
        let (summary, lines) = super::leftovers::keep_all(&sandbox, &plan, &invocation.argv);
        leftovers = summary;
        afterwards.extend(lines);
    }
    record.traffic = sandbox.close();
    let mut report = Report {
        leftovers,
        ..conclude(&job, backend, &ending, judged, &record.traffic, &earlier.1)
    };
    if stage.is_some() {
        let stderr = streams.evidence();
        report.hints.extend(staging::rename_hint(&invocation.argv, stderr.as_deref(), &report));
    }
    if let Some((stdout, stderr)) = streams.into_captured() {
        report.add_streams(&stdout, &stderr);
    }
    match stage {
        Some(stage) if request.staging == Staging::Hold => {
            afterwards.extend(report.add_stage(stage.finish(&plan.protected())));
        }
        other => other.into_iter().for_each(Stage::discard),
    }
    let settled = enforces(backend, Capability::Files).then_some(&plan);
    afterwards.extend(staging::runs_later(earlier.0.as_ref(), settled, &mut report));
    afterwards.extend(cache.and_then(|cache| cache.end(REBUILT)));
    if ending.attempts.is_some_and(|seen| seen.is_partial) {
        afterwards.push(
            "too many calls failed for --explain to keep; the later ones are left out".into(),
        );
    }
    afterwards.into_iter().for_each(notify);
    report.notices = notices.take();
    Ok(report)
}

pub(super) fn options(stage: Option<&Stage>, may_call_sbx: bool) -> Options {
    let overlay = stage.map(|stage| Overlay {
        upper: stage.upper().into(),
        work: stage.work().into(),
        extras: stage.extras(),
    });
    let own_program = may_call_sbx.then(std::env::current_exe).and_then(Result::ok);
    Options { overlay, own_program, ..plan::options() }
}

pub(super) fn argv(request: &Request) -> Result<Vec<OsString>> {
    for fd in &request.keep_fds {
        ensure!(crate::sys::is_inheritable(*fd), "--keep-fd {fd}: that descriptor is not open");
    }
    match &request.subject {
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

pub(super) fn wire(wiring: Wiring) -> std::io::Result<(Streams, Interrupts)> {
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
