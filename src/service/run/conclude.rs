//! From how the command ended to its report.

use std::io::IsTerminal;

use super::report::{NOT_FOUND, REFUSED, Report, TIMED_OUT};
use crate::audit::Outcome;
use crate::net::Traffic;
use crate::policy::Backend;
use crate::report::differences::Before;
use crate::report::hints::{self, Evidence};
use crate::report::{explain, limits, signs};
use crate::sandbox::supervisor::Job;
use crate::sandbox::{Ending, Exceeded, Status};
use crate::service::check::Judged;
use crate::verdict::matrix::{Capability, enforces};

pub fn conclude(
    job: &Job,
    backend: Backend,
    ending: &Ending,
    judged: &Judged,
    traffic: &Traffic,
    before: &Before,
) -> Report {
    let mut report = Report { backend: Some(backend.name().into()), ..Report::default() };
    let status = match ending.exceeded {
        Some(Exceeded::Memory | Exceeded::Processes) => Status::Signaled(libc::SIGKILL),
        _ => ending.status,
    };
    (report.outcome, report.exit_code) = match status {
        _ if ending.exceeded == Some(Exceeded::Timeout) => (Outcome::Timeout, TIMED_OUT),
        Status::Exited(code) => (Outcome::Exited, code as u8),
        Status::Signaled(signal) => {
            report.signal = Some(signal);
            (Outcome::Signaled, 128 + signal as u8)
        }
        Status::NotExecuted(errno) => {
            report.error = Some(not_executed(job, errno));
            (Outcome::Error, if errno == libc::ENOENT { NOT_FOUND } else { REFUSED })
        }
    };
    report.peak_memory = ending.usage.map(|(memory, _)| memory);
    report.cpu_ms = ending.usage.map(|(_, cpu)| cpu.as_millis() as u64);
    report.success = report.exit_code == 0;
    report.denials = ending
        .attempts
        .as_ref()
        .map(|seen| explain::denials(job.plan, seen, traffic, &judged.paths));

    let (plan, stderr) = (job.plan, (!report.success).then(|| job.streams.evidence()).flatten());
    let evidence = Evidence {
        traffic,
        plan,
        has_mounts: enforces(backend, Capability::Mounts),
        ending,
        command: &job.invocation.argv,
        variables: &job.invocation.variables,
        paths: &judged.paths,
        programs: &judged.programs,
        calls: &judged.calls,
        stderr: stderr.as_deref(),
    };
    let is_confined = enforces(backend, Capability::Files);
    if is_confined {
        report.hints = evidence.differences(before);
    }
    report.hints.extend(evidence.dropped_variables());
    if report.success {
        return report;
    }

    if let Some(exceeded) =
        ending.exceeded.or_else(|| limits::named_in(stderr.as_deref()?, &job.invocation.limits))
    {
        report.limit = Some(exceeded.key().into());
        report.hints.push(limits::describe(exceeded, &plan.policy, &job.invocation.limits));
    } else if is_confined && report.signal.is_none() {
        report.hints.extend(evidence.hints());
        report.hints.extend(evidence.left_by_an_earlier_run(before.time));
    }
    if enforces(backend, Capability::Files) {
        report.hints.extend(signs::of_the_filter(report.exit_code, stderr.as_deref(), plan));
    }
    report.hints.extend(hints::traffic::hints(traffic, stderr.as_deref()));
    let is_watched =
        stderr.is_none() && !job.invocation.detached && std::io::stderr().is_terminal();
    if is_confined && is_watched && report.hints.is_empty() && report.denials.is_none() {
        report.hints.extend(evidence.pointer_to_explain());
    }
    report
}

fn not_executed(job: &Job, errno: i32) -> String {
    let program =
        job.invocation.argv.first().map(|program| program.to_string_lossy()).unwrap_or_default();
    let is_there = program.contains('/')
        && job
            .plan
            .view
            .host_path(&job.invocation.cwd.join(&*program))
            .is_some_and(|path| path.is_file());
    match errno {
        libc::ENOENT if is_there => format!("{program}: its interpreter was not found"),
        libc::ENOENT if job.invocation.argv.len() == 1 && program.contains(' ') => {
            format!("{program}: command not found; to run shell text, use -c")
        }
        libc::ENOENT => format!("{program}: command not found"),
        _ => format!("cannot execute {program}: {}", std::io::Error::from_raw_os_error(errno)),
    }
}
