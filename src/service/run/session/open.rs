//! From a policy to the plan of a session, before any backend runs.

use std::os::fd::RawFd;

use anyhow::Result;

use super::launches::Launches;
use super::profile::OwnProfile;
use super::workspace::Workspace;
use super::{Session, credentials, groups};
use crate::host::Place;
use crate::host::look::Machine;
use crate::net::Credentials;
use crate::plan::{Limits, Options};
use crate::policy::{Backend, Origin, Policy};
use crate::profile::grants;
use crate::sandbox::backend::Fault;
use crate::sandbox::supervisor::{Interrupts, Launch, Starter, ends_a_run};
use crate::service::plan;
use crate::service::run::bounded::bounded;
use crate::service::run::control::Control;
use crate::service::run::{Report, Staging};
use crate::verdict::matrix::{Capability, enforces};

/// What a session is opened for.
pub struct Opening<'a> {
    pub policy: &'a Policy,
    pub place: &'a Place,
    /// The backends to try, in this order.
    pub route: &'a [Backend],
    /// Why the route lacks a backend that might work.
    pub passed_over: Option<Fault>,
    pub credentials: Credentials,
    pub staging: Staging,
    /// What its stage and its leftovers are listed under. It holds no secret.
    pub label: String,
    /// A command may start sbx again.
    pub may_call_sbx: bool,
    pub explain: bool,
    /// No command gets the caller's terminal.
    pub detached: bool,
    /// What init inherits, for the streams of a command that has the sandbox to itself.
    pub streams: [RawFd; 3],
}

impl Opening<'_> {
    /// Makes the plan, and sets the first backend to work.
    pub fn launch(self, interrupts: &mut Interrupts) -> Result<Session, Box<Report>> {
        let Self { policy, place, route, credentials, explain, detached, streams, .. } = self;
        let (policy, control) =
            with_current_grants(policy, place, route).map_err(Report::failed)?;
        let policy = &policy;
        let mut workspace =
            Workspace::open(self.staging, &self.label, policy, place).map_err(Report::failed)?;
        let profile = OwnProfile::open(policy, place, route, workspace.overlay().is_some());
        let options = Options {
            keeps_profile: profile.must_be_kept,
            overlay: workspace.overlay(),
            own_program: if self.may_call_sbx { std::env::current_exe().ok() } else { None },
            ..plan::options()
        };
        let lasting = place.caller.join.as_ref().map(|_| Limits::of(policy, false));
        // A named sandbox's init runs from a sealed copy, which an early start does not make.
        let first = route.first().copied().filter(|_| lasting.is_none());
        let label = self.label.clone();
        let mut own_policy = policy.clone();
        let own_place = place.clone();
        let make_plan = move || -> Result<_> {
            let about_groups = groups::look_up(&mut own_policy, &own_place, &label);
            let early = first.and_then(|it| Starter::early(it, &own_policy, &own_place, streams));
            let make =
                |options| plan::for_launch(&own_policy, &own_place, options, &Machine::default());
            let mut plan = make(options.clone())?;
            let planted = crate::protection::set_aside_planted(&plan)?;
            if !planted.is_empty() {
                plan = make(options)?;
                plan.notices.extend(planted);
            }
            plan.notices.extend(about_groups);
            credentials::provide(credentials, &mut plan)?;
            Ok((plan, early))
        };
        let planned = bounded(policy, || ends_a_run(&interrupts.next()?), make_plan);
        let planned = planned.and_then(|planned| {
            let (plan, early) = planned.map_err(Report::failed)?;
            workspace.protect(&plan).map_err(Report::failed)?;
            Ok((plan, early))
        });
        let (plan, early) = match planned {
            Ok(planned) => planned,
            Err(report) => {
                workspace.discard();
                return Err(report);
            }
        };
        let launch = |&backend| Launch {
            backend,
            detached,
            from_outside: true,
            lasting,
            explains: explain,
            streams,
        };
        let left = route.iter().map(launch).collect();
        let launches = Launches {
            left,
            faults: Vec::new(),
            passed_over: self.passed_over,
            early,
            label: self.label,
            keeps: workspace.keeps_leftovers(),
        };
        Session::launch(plan, profile, workspace, launches, control)
            .map_err(|faults| Report::of_faults(&faults).into())
    }
}

/// The policy with what `sbx allow` has granted by now, which for a caller that has lived long may
/// not be what it was. The socket opens first, so that no change falls between the two.
fn with_current_grants(
    policy: &Policy,
    place: &Place,
    route: &[Backend],
) -> Result<(Policy, Option<Control>)> {
    let Some(grantee) = &place.caller.grantee else { return Ok((policy.clone(), None)) };
    if route.first().is_some_and(|backend| !enforces(*backend, Capability::Files)) {
        // There are no walls to make holes in.
        let mut policy = policy.with_user_grants([]);
        policy.network.ask.value &= matches!(policy.network.ask.origin, Origin::Flag(_));
        return Ok((policy, None));
    }
    // Without a state folder that can be written, `sbx allow` has nowhere to keep a change either.
    let control = Control::open(&place.dirs, grantee).ok();
    Ok((policy.with_user_grants(&grants::of(&place.dirs, grantee)?), control))
}
