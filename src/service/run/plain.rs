//! A command that has a session to itself, in this process.

use std::ffi::OsString;

use anyhow::Context;

use super::answers::Answers;
use super::caller::{self, Messages};
use super::session::{Command, Opening, Session, credentials};
use super::{Record, Report, Request};
use crate::sandbox::backend::{Fault, FaultKind};
use crate::sandbox::supervisor::{Interrupts, Job, Streams};
use crate::scan::Needs;
use crate::secrets::Redactor;
use crate::service::check::Judged;

pub fn execute(
    request: Request,
    judged: &Judged,
    record: &mut Record,
    messages: &Messages,
) -> Result<Report, Box<Report>> {
    let Record { policy, place, .. } = *record;
    let command = Command::new(&request, judged, policy)?;
    let credentials = credentials::fetch(policy, place, &judged.route)?;
    record.secrets.extend(credentials.values().map(String::from));
    let detached = request.wiring.detached;
    let shares_stderr = caller::shares_stderr(&request.wiring);
    let answers = if shares_stderr { Answers::new(policy, place, messages) } else { None };
    let (mut streams, mut interrupts) = caller::wire(request.wiring)?;
    if answers.as_ref().is_some_and(|answers| answers.owns_terminal) {
        streams.withhold_terminal().context("cannot set the streams up")?;
    }
    let opening = Opening {
        policy,
        place,
        route: &judged.route,
        passed_over: passed_over(judged),
        credentials,
        staging: request.staging,
        label: Redactor::seeking(&record.secrets).argv(&command.argv),
        may_call_sbx: may_call_sbx(&command.argv),
        explain: command.explain,
        detached,
        streams: streams.for_command(),
    };
    let mut session = opening.launch(&mut interrupts)?;

    let run = |session: &mut Session, streams: &mut Streams, interrupts: &mut Interrupts| {
        // The backend sets up meanwhile.
        let mut running = session.admit(command, None)?;
        let begun = record.begin(Some(session.launched().backend.name()));
        begun.map_err(|error| Report::refused(format!("{error:#}")))?;
        session.wait_until_open(interrupts)?;
        let spec =
            session.spec(&mut running).map_err(|error| Report::refused(error.to_string()))?;
        session.record_in(&running, record.trail());
        session.take_notices().into_iter().for_each(|notice| messages.tell(notice));
        let tell = |notice| messages.tell(notice);
        let network = &policy.network;
        let mut job =
            Job::new(spec, &request.keep_fds, detached, streams, interrupts, network, &tell);
        job.shim = place.caller.grantee.clone().filter(|_| place.caller.is_shim);
        if shares_stderr {
            job.share_stderr_with(messages, place.caller.is_shell);
        }
        if let Some(answers) = &answers {
            job.ask_through(answers, answers.owns_terminal);
        }
        let ending = session.run(&mut job, &mut running, &mut |notice| messages.tell(notice));
        drop(job);
        let ending = ending.map_err(|fault| Report::of_faults(&[fault]))?;
        let (report, traffic, activity) =
            session.settle(running, ending, streams.evidence().as_deref());
        record.traffic = traffic;
        record.activity = activity;
        Ok::<_, Box<Report>>(report)
    };
    let mut report = match run(&mut session, &mut streams, &mut interrupts) {
        Ok(report) => report,
        Err(report) => {
            session.abandon();
            return Err(report);
        }
    };
    for notice in session.close(&mut report) {
        messages.tell(notice);
    }
    caller::add_captured(&mut report, streams);
    Ok(report)
}

/// An agent that asks nobody is let through on bwrap alone.
fn passed_over(judged: &Judged) -> Option<Fault> {
    let mut findings = judged.hits.iter().zip(&judged.verdict.findings);
    if !findings.any(|(hit, finding)| hit.needs == Needs::WayOut && finding.contained) {
        return None;
    }
    let cause = "under landlock, an agent that skips its prompts needs your approval";
    Some(Fault::new(FaultKind::Unusable, cause, "add --backend landlock to be asked"))
}

/// A make whose `SHELL` is sbx passes that on to the makes that it starts.
fn may_call_sbx(command: &[OsString]) -> bool {
    let names_it = |word: &OsString| word.as_encoded_bytes().windows(3).any(|part| part == b"sbx");
    std::env::var_os("MAKELEVEL").is_some() || command.iter().any(names_it)
}
