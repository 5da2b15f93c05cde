//! Fetches a run's secrets, and gives its sandbox what stands in for them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::git::logins;
use crate::host::Place;
use crate::host::look::Machine;
use crate::net::{Credentials, Outside, registry_login};
use crate::plan::{Invocation, Limits, Plan};
use crate::policy::{Access, Backend, Policy};
use crate::service::plan;
use crate::verdict::matrix::{Capability, enforces};

/// Call it before signals are blocked, since a secret's command may wait for the user.
pub fn fetch(policy: &Policy, place: &Place, route: &[Backend]) -> Result<Credentials> {
    // On any other route the run is about to be refused.
    let can_use = route.iter().any(|backend| enforces(*backend, Capability::NetworkHoles));
    if !can_use || !Credentials::are_needed(policy) {
        return Ok(Credentials::default());
    }
    let plan = plan::plain(policy, place)?;
    let in_repository: Vec<_> =
        plan.git_login_files.iter().flat_map(|(_, text)| logins::find(text)).collect();
    Credentials::fetch(
        policy,
        &in_repository,
        &Outside {
            place,
            writable: &plan.writable_places(),
            authorities: &plan.network_settings.authorities,
        },
    )
}

/// Hands them to the plan's gateway, and adds the files that commands need in order to use them.
pub fn provide(mut credentials: Credentials, plan: &mut Plan) -> Result<()> {
    let has_groups = plan.policy.network.has_groups();
    if has_groups || super::groups::may_come_later(plan) {
        let writable = &plan.writable_places();
        let authorities = &plan.network_settings.authorities;
        let opened = credentials.open_tls(&Outside { place: &plan.place, writable, authorities });
        // Otherwise it is a later grant of a group that is refused.
        if has_groups {
            opened?;
        }
    }
    if !Credentials::are_needed(&plan.policy) && !credentials.has_tls() {
        return Ok(());
    }
    for (_, bytes) in &mut plan.seeds {
        credentials.conceal_in_file(bytes);
    }
    plan.credentials = credentials.into();
    let mut sample = Invocation::new(Vec::new(), Limits::default(), plan, &Machine::default())?;
    let mut files = stand_in(plan, &mut sample)?;
    files.retain(|(path, _)| plan.view.is_private(path));
    plan.seeds.extend(files);
    Ok(())
}

/// Puts placeholders in a command's words and variables. Returns the files that those name.
pub fn stand_in(plan: &Plan, invocation: &mut Invocation) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let Invocation { argv, variables, .. } = invocation;
    variables.0.values_mut().chain(argv).for_each(|text| plan.credentials.conceal(text));
    let is_readable = |file: &Path| plan.reach(file).access >= Access::Read;
    let inside = |name: &str| variables.get(name).map(Into::into);
    let given = plan.credentials.provisions(&plan.home, &inside, &is_readable)?;
    variables.0.extend(given.variables);
    for (name, value) in registry_login::stand_ins(&plan.policy.network) {
        variables.0.entry(name).or_insert(value);
    }
    Ok(given.files)
}
