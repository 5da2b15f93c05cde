//! The plan for a request that is made on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::host::look::{Host, Machine};
use crate::host::{Place, create_private};
use crate::plan::view::Kind;
use crate::plan::{Options, Plan, Variables};
use crate::policy::{Access, Policy};
use crate::profile::Recording;

/// Those of this process, for a sandbox that is not staged.
pub fn options() -> Options {
    Options {
        account: crate::host::user::Unlisted::find(),
        host_name: crate::host::host_name(),
        variables: Variables(std::env::vars_os().collect()),
        is_root: rustix::process::geteuid().is_root(),
        #[cfg(target_os = "linux")]
        kernel_guards_sockets: crate::sandbox::kernel::Landlock::of_kernel().guards_sockets(),
        ..Options::default()
    }
}

pub fn plain(policy: &Policy, place: &Place) -> Result<Plan> {
    Plan::new(policy, place, options(), &Machine::default())
}

/// A cache that cannot be made, as past a quota, costs the cache and not the run.
pub fn for_launch(
    policy: &Policy,
    place: &Place,
    options: Options,
    host: &Machine,
) -> Result<Plan> {
    let plan = Plan::new(policy, place, options, host)?;
    let is_made = |folder: &PathBuf| {
        host.entry(folder).is_ok_and(|found| found.is_some()) || create_private(folder).is_ok()
    };
    let is_cache = |folder: &&PathBuf| plan.cache.iter().any(|cache| folder.starts_with(cache));
    match plan.folders.iter().filter(is_cache).all(is_made) {
        true => Ok(plan),
        false => Plan::new(policy, place, Options { has_no_cache: true, ..plan.options }, host),
    }
}

/// Paths from the workspace, each with all below it.
pub struct Closed {
    /// A command would not see these.
    pub unseen: Vec<PathBuf>,
    /// It could not change these.
    pub protected: Vec<PathBuf>,
    /// The file that the user's git settings name for what to ignore.
    pub excludes: Option<PathBuf>,
}

/// What `policy` closes in this workspace, when the rest of it is meant for another machine.
pub fn closed_in_workspace(policy: &Policy, place: &Place) -> Result<Closed> {
    let (root, theirs) = (place.base(), &policy.filesystem);
    let mut own = Policy::default();
    let files = &mut own.filesystem;
    (files.workspace, files.hide) = (theirs.workspace.clone(), theirs.hide.clone());
    (files.read, files.tmpfs) = (theirs.read.clone(), theirs.tmpfs.clone());
    // The user's git settings are read along with these.
    files.toolchains.value = true;
    let variable = |name: &str| std::env::var_os(name);
    let is_inside = |spec: &crate::policy::PathSpec| {
        spec.locate(place, &variable).is_ok_and(|path| path.starts_with(root))
    };
    files.tmpfs.retain(|spec| is_inside(&spec.value));
    files
        .read
        .retain(|grant| is_inside(grant.value.target.as_ref().unwrap_or(&grant.value.source)));
    files.read.iter_mut().for_each(|grant| grant.value.optional = true);
    let options = Options { keeps_profile: !Recording::is_possible(place), ..options() };
    let plan = Plan::new(&own, place, options, &Machine::default())?;
    ensure!(
        plan.view.access(root) != Access::None && !plan.view.is_private(root),
        "there is nothing to carry: the profile does not show the workspace"
    );
    let inside = |path: &Path| path.strip_prefix(root).ok().map(Path::to_owned);
    let is_unseen = |kind: &Kind| matches!(kind, Kind::Hidden { .. } | Kind::Private);
    let unseen = plan.view.below(root).filter(|(_, mount)| is_unseen(&mount.kind));
    Ok(Closed {
        unseen: unseen.filter_map(|(at, _)| inside(at)).collect(),
        protected: plan.protected().iter().filter_map(|path| inside(path)).collect(),
        excludes: plan.git_settings.excludes.as_ref().map(|file| root.join(file)),
    })
}
