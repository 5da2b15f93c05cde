//! From how a command ended to its report.

use super::command::Running;
use super::groups::Offers;
use crate::host::Place;
use crate::net::Traffic;
use crate::output::terminal::escape;
use crate::policy::Backend;
use crate::report::denied::{Denied, Remedy};
use crate::report::hints::{self, Evidence, Hint};
use crate::report::{ceiling, explain, limits, signs};
use crate::sandbox::attempt::Attempts;
use crate::sandbox::kernel::Landlock;
use crate::sandbox::{Ending, Status};
use crate::scan::PathUse;
use crate::service::run::Report;
use crate::verdict::matrix::{Capability, enforces};

/// The report, and the grants that its lines name.
pub fn report(
    running: &Running,
    backend: Backend,
    ending: &Ending,
    stderr: Option<&str>,
    traffic: &Traffic,
) -> (Report, Vec<Remedy>) {
    let Running { command, plan, invocation, before, .. } = running;
    let mut report = Report::of_ending(ending, backend);
    if let Status::NotExecuted(errno) = ending.status {
        report.error = Some(not_executed(running, errno));
    }
    let paths = named_paths(running);

    let whole_stderr = stderr;
    let complaints = stderr.map(|text| with_real_home(running, text));
    let stderr = complaints.as_deref().filter(|_| !report.success);
    let evidence = Evidence {
        traffic,
        plan,
        has_mounts: enforces(backend, Capability::Mounts),
        has_sockets: Landlock::of_kernel().guards_tcp() && !crate::host::is_in_sandbox(),
        ending,
        command: &invocation.argv,
        variables: &invocation.variables,
        paths: &paths,
        programs: &command.programs,
        calls: &command.calls,
        scripts: &command.scripts,
        stderr,
    };
    let is_confined = enforces(backend, Capability::Files);
    let mut shown = Vec::new();
    let mut show = |report: &mut Report, hints: Vec<Hint>| {
        for Hint { line, remedy } in hints {
            report.hints.push(with_lasting_cure(line, remedy.as_ref(), &plan.place));
            shown.extend(remedy);
        }
    };
    if is_confined {
        show(&mut report, evidence.differences(before));
    }
    report.hints.extend(evidence.left_running());
    report.hints.extend(evidence.dropped_variables());
    report.hints.extend(evidence.staged_rename(whole_stderr));
    if report.success {
        show(&mut report, evidence.refused_on_the_way());
    } else {
        let exceeded = ending.exceeded.or_else(|| limits::named_in(stderr?, &invocation.limits));
        if let Some(exceeded) = exceeded {
            report.limit = Some(exceeded.key().into());
            report.hints.push(limits::describe(exceeded, &plan.policy, &invocation.limits));
        } else if is_confined && report.signal.is_none() {
            show(&mut report, evidence.hints());
            report.hints.extend(evidence.left_by_an_earlier_run(before.time));
        }
        // A server seldom ends by itself, and has served errors for as long as it ran.
        if is_confined && (exceeded.is_some() || report.signal.is_some()) {
            show(&mut report, Vec::from_iter(evidence.closed_port()));
        }
        if is_confined {
            report.hints.extend(signs::of_the_filter(report.exit_code, stderr, plan));
        }
        show(&mut report, hints::traffic::hints(traffic, stderr, evidence.runs_npm_script()));
    }
    if is_confined {
        let evidence = Evidence { stderr: complaints.as_deref(), ..evidence };
        for Hint { line, remedy } in evidence.done_without(&shown) {
            report.hints.push(with_lasting_cure(line, remedy.as_ref(), &plan.place));
            shown.extend(remedy);
        }
    }
    report.hints = report.hints.into_iter().map(|it| ceiling::amend(it, &plan.policy)).collect();
    shown.retain(|remedy| ceiling::permits(remedy, &plan.policy));
    let names_only_an_option = |line: &String| {
        (line.contains(" --") || line.contains(" -e ")) && !line.contains("sbx allow")
    };
    if plan.place.caller.is_shim && report.hints.iter().any(names_only_an_option) {
        report.hints.push(hints::SHIM_TAKES_NO_OPTION.into());
    }
    // Under `hook --wrap` and `mcp` a model reads these lines, and it can add no flag.
    if let Some(grantee) = &plan.place.caller.grantee
        && !plan.place.caller.agent_folders.is_empty()
        && !shown.is_empty()
    {
        report.hints.push(crate::profile::model_note::after_a_denial(grantee));
    }
    (report, shown)
}

/// A shim takes no option, so its lines give the same grant as a command.
fn with_lasting_cure(line: String, remedy: Option<&Remedy>, place: &Place) -> String {
    match (&place.caller.grantee, remedy.and_then(|it| super::offers::grant_for(it, place))) {
        (Some(grantee), Some(grant)) if place.caller.is_shim && !line.contains("sbx allow") => {
            format!("{line} (for good: {})", escape(&grantee.command(&grant)))
        }
        _ => line,
    }
}

pub fn groups_to_offer(running: &Running, ending: &Ending, traffic: &Traffic) -> Offers {
    let has_failed = !matches!(ending.status, Status::Exited(0));
    let calls = running.command.calls.iter().filter(|_| has_failed);
    Offers::after(traffic, &running.plan, &Vec::from_iter(calls.map(|call| call.name())))
}

pub fn denials(running: &Running, attempts: &Attempts, traffic: &Traffic) -> Vec<Denied> {
    let denials = explain::denials(&running.plan, attempts, traffic, &named_paths(running));
    denials.into_iter().map(|it| ceiling::amend_denial(it, &running.plan.policy)).collect()
}

/// A path in the stand-in for the home folder is one that the command meant in the real one.
fn with_real_home(running: &Running, text: &str) -> String {
    match &running.moved_home {
        Some(moved) => {
            text.replace(&*moved.to_string_lossy(), &running.plan.home.to_string_lossy())
        }
        None => text.into(),
    }
}

fn named_paths(running: &Running) -> Vec<PathUse> {
    let paths = running.command.paths.iter();
    paths.map(|(path, write)| PathUse { path: path.into(), write: *write }).collect()
}

fn not_executed(Running { plan, invocation, .. }: &Running, errno: i32) -> String {
    let program = invocation.argv.first().map(|it| it.to_string_lossy()).unwrap_or_default();
    let file = plan.view.host_path(&invocation.cwd.join(&*program));
    let is_there = program.contains('/') && file.is_some_and(|path| path.is_file());
    let program = escape(&program);
    match errno {
        libc::ENOENT if is_there => format!("{program}: its interpreter was not found"),
        libc::ENOENT if invocation.argv.len() == 1 && program.contains(' ') => {
            format!("{program}: command not found; to run shell text, use -c")
        }
        libc::ENOENT => format!("{program}: command not found"),
        _ => format!("cannot execute {program}: {}", std::io::Error::from_raw_os_error(errno)),
    }
}
