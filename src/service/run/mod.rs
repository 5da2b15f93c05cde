//! The whole path for a command: scan, decide, plan, execute, audit.

#[cfg(target_os = "linux")]
mod answers;
mod bounded;
#[cfg(target_os = "linux")]
mod caller;
#[cfg(target_os = "linux")]
mod checkpoint;
#[cfg(target_os = "linux")]
pub mod control;
#[cfg(target_os = "linux")]
pub mod named;
#[cfg(target_os = "linux")]
mod plain;
mod record;
mod report;
mod request;
#[cfg(target_os = "linux")]
mod route;
#[cfg(target_os = "linux")]
mod search_path;
#[cfg(target_os = "linux")]
pub mod session;
#[cfg(target_os = "linux")]
mod shell;

use std::ffi::OsString;

use anyhow::Result;

use super::check::{self, Approval, Judged, Refusal};
use crate::host::Place;
use crate::policy::{Ceiling, Policy};
use crate::scan::Subject;
use crate::verdict::ApprovedBy;
pub use record::Record;
pub use report::{Leftovers, Report};
pub use request::{Control, DEFAULT_CAPTURE, Input, Output, Request, Staging, Wiring};

/// Runs the request on this machine. Whatever goes wrong is in the report, and in the log.
pub fn run(request: Request, policy: &Policy, place: &Place) -> Report {
    run_with(request, policy, place, check::admit)
}

/// The path, with `admit` as the gate between the verdict and the run.
pub fn run_with(
    request: Request,
    policy: &Policy,
    place: &Place,
    admit: impl FnOnce(&Judged, &Approval) -> Result<Option<ApprovedBy>, Refusal>,
) -> Report {
    let mut record = Record::new(&request, policy, place);
    if !request.keep_fds.is_empty()
        && let Err(excess) = policy.check_ceiling(Ceiling::check_kept_descriptor)
    {
        return record.close(Report::refused(excess.to_string()), None);
    }
    // A timeout ends such a wait, with a line of its own.
    #[cfg(target_os = "linux")]
    if policy.limits.timeout.as_ref().is_none_or(|set| set.value.is_none()) {
        let messages = caller::Messages::new(&place.dirs, request.notify);
        search_path::wait_until_it_answers(&|notice| messages.tell(notice));
    }
    let asked = (request.subject.clone(), policy.clone(), place.clone());
    let judged =
        match bounded::bounded(policy, || None, move || judge(&asked.0, &asked.1, &asked.2)) {
            Ok(Ok(judged)) => judged,
            Ok(Err(error)) => return record.close(Report::refused(format!("{error:#}")), None),
            Err(report) => return record.close(*report, None),
        };
    let judged = foresee_checkpoint(judged, policy, place, request.staging);
    record.verdict = Some(judged.verdict.clone());
    match admit(&judged, request.approval) {
        Ok(approved_by) => record.approved_by = approved_by,
        Err(refusal) => {
            return record.close(Report::refused(refusal.message), Some(refusal.reason));
        }
    }
    let report = execute(request, &judged, &mut record);
    record.close(report, None)
}

#[cfg(target_os = "linux")]
fn execute(request: Request, judged: &Judged, record: &mut Record) -> Report {
    let messages = caller::Messages::new(&record.place.dirs, request.notify);
    let report = checkpoint::around(request, judged, record, &messages, |request, record| {
        let result = match &record.place.caller.join {
            Some(name) => named::execute(name, request, judged, record, &messages),
            None => plain::execute(request, judged, record, &messages),
        };
        result.unwrap_or_else(|report| *report)
    });
    Report { notices: messages.into_lines(), ..report }
}

#[cfg(not(target_os = "linux"))]
fn execute(_: Request, _: &Judged, _: &mut Record) -> Report {
    Report::failed(route::NEEDS_LINUX)
}

/// The verdict, with scripts read as the command would find them.
#[cfg(target_os = "linux")]
pub fn judge(subject: &Subject, policy: &Policy, place: &Place) -> Result<Judged> {
    let files = named::JoinedFiles::new(place);
    let judged = check::Judge::new(policy, place)?.reading(&files).judge(subject);
    files.finish().and(judged)
}

#[cfg(not(target_os = "linux"))]
pub use check::judge;

/// `judged`, with the backend that a run would take, as far as that shows without starting one.
pub fn foresee_backend(judged: Judged, policy: &Policy, place: &Place) -> Judged {
    route::foresee_backend(judged, policy, place)
}

/// `judged`, with whether a run would take a checkpoint for what it asks about.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn foresee_checkpoint(
    judged: Judged,
    policy: &Policy,
    place: &Place,
    staging: Staging,
) -> Judged {
    #[cfg(target_os = "linux")]
    return Judged {
        can_be_rewound: checkpoint::covers_a_loss(&judged, policy, place, staging),
        ..judged
    };
    #[cfg(not(target_os = "linux"))]
    judged
}

/// The bwrap command line of a run, up to the `--` before sbx's init.
pub fn bwrap_argv(policy: &Policy, place: &Place) -> Result<Vec<OsString>> {
    route::bwrap_argv(policy, place)
}

#[cfg(not(target_os = "linux"))]
mod route {
    use super::*;

    pub const NEEDS_LINUX: &str =
        "a sandbox needs Linux; run the command on a Linux machine with --target HOST";

    pub fn foresee_backend(judged: Judged, _: &Policy, _: &Place) -> Judged {
        judged
    }

    pub fn bwrap_argv(_: &Policy, _: &Place) -> Result<Vec<OsString>> {
        anyhow::bail!(NEEDS_LINUX)
    }
}
