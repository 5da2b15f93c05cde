//! Choosing the first backend of the route that can do it, and saying what that costs.

use std::ffi::OsString;

use anyhow::Result;

use super::{Record, Report};
use crate::host::Place;
use crate::host::look::Machine;
use crate::plan::{Invocation, Limits, Plan};
use crate::policy::{Access, Backend, Level, Policy};
use crate::report::moves;
use crate::sandbox::Ending;
use crate::sandbox::backend::{self, Fault, FaultKind, Layout, bwrap};
use crate::sandbox::supervisor::{Job, Launch, Sandbox, Starter};
use crate::service::check::Judged;
use crate::service::plan;
use crate::verdict::Decision;
use crate::verdict::matrix::{Capability, enforces};

const MAX_BWRAP_ARGUMENTS: usize = 9000;

/// These would copy the symlink that leads to git's private config, and not the config.
const ARCHIVERS: &[&str] =
    &["tar", "bsdtar", "cp", "rsync", "zip", "7z", "cpio", "pax", "mksquashfs"];

/// `early` is the first backend, if it was started before the plan was made. `meanwhile` is work
/// to do while a backend sets up.
pub fn run(
    job: &mut Job,
    judged: &Judged,
    mut early: Option<Starter>,
    record: &mut Record,
    notify: &dyn Fn(String),
    meanwhile: &dyn Fn(),
) -> Result<(Sandbox, Ending), Box<Report>> {
    let (plan, invocation) = (job.plan, job.invocation);
    let programs = || judged.programs.iter().map(|name| name.rsplit('/').next().unwrap_or(name));
    let private_git =
        !programs().any(|name| ARCHIVERS.contains(&name)) || programs().any(|name| name == "git");
    let mut faults: Vec<Fault> = Vec::new();
    for &backend in &judged.route {
        let launch = Launch { detached: invocation.detached, private_git, ..Launch::on(backend) };
        let early = early.take();
        if let Some(loss) =
            moves::would_destroy(plan, invocation).filter(|_| enforces(backend, Capability::Mounts))
        {
            return Err(Report::failed(loss).into());
        }
        let launched = backend::check_capabilities(backend, plan, invocation.explain)
            .and_then(|()| Sandbox::launch(plan, launch, job.streams, early));
        let result = match launched {
            // The backend sets up meanwhile.
            Ok(mut sandbox) => {
                record
                    .begin(Some(backend.name()))
                    .map_err(|error| Report::refused(format!("{error:#}")))?;
                announcement(plan, backend, &faults).into_iter().for_each(notify);
                meanwhile();
                sandbox.run(job).map(|ending| (sandbox, ending))
            }
            Err(fault) => Err(fault),
        };
        match result {
            Ok(done) => return Ok(done),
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
pub fn announcement(plan: &Plan, backend: Backend, faults: &[Fault]) -> Vec<String> {
    let (mut lines, is_confined) = (Vec::new(), enforces(backend, Capability::Files));
    let weaker = backend::sandboxer(backend)
        .weaker()
        .map(|what| format!(", where {what}"))
        .unwrap_or_default();
    if let Some(fault) = faults.first() {
        lines.push(format!("{fault}. Using {backend}{weaker}"));
    } else if !is_confined && plan.policy.level.value == Level::Limits {
        lines.push(format!("level 1 ({}){weaker}", plan.policy.level.origin));
    }
    if is_confined {
        lines.extend(plan.notices.iter().cloned());
    }
    let is_wanted = plan.policy.filesystem.workspace.value != Access::None;
    if plan.place.workspace.is_none() && is_wanted && is_confined && faults.is_empty() {
        let cwd = plan.place.cwd.display();
        lines.push(format!(
            "no workspace: {cwd} is too wide to be one; run from a project's folder, or pass -C DIR"
        ));
    }
    lines
}

/// bwrap can enforce every policy. A verdict stays the same where it is not installed.
pub fn foresee_backend(mut judged: Judged, policy: &Policy, place: &Place) -> Judged {
    let route = judged.route.clone();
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
    let arguments = bwrap::arguments(&plan, &Layout::default());
    anyhow::ensure!(
        arguments.len() < MAX_BWRAP_ARGUMENTS,
        "the profile needs {} arguments, and bwrap takes only {MAX_BWRAP_ARGUMENTS}",
        arguments.len()
    );
    let end = ["--chdir".into(), cwd.into(), "--".into()];
    Ok([program.into()].into_iter().chain(arguments).chain(end).collect())
}
