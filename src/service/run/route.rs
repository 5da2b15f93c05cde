//! What a run would start, as far as that shows without starting it.

use std::ffi::OsString;

use anyhow::Result;

use crate::host::Place;
use crate::host::look::Machine;
use crate::plan::{Invocation, Limits};
use crate::policy::{Backend, Policy};
use crate::sandbox::backend::{self, Layout, bwrap};
use crate::service::check::Judged;
use crate::service::plan;
use crate::verdict::Decision;

const MAX_BWRAP_ARGUMENTS: usize = 9000;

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
