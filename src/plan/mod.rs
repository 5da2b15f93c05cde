//! From a policy and a look at the host, to all that a sandbox shows, opens and guards.
//!
//! Nothing here has an effect, and nothing here belongs to one backend.

#![cfg(unix)]

mod cause;
mod containment;
mod environment;
mod invocation;
mod needs;
mod reach;
mod survey;
#[cfg(test)]
mod tests;
pub mod view;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::Place;
use crate::host::look::Host;
use crate::net::Openings;
use crate::policy::{Access, Policy};
use crate::profile::nested_run;
pub use cause::{Cause, Reason};
pub use environment::Variables;
pub use invocation::{Invocation, Limits};
pub use reach::{DEVICES, Reach, is_stream};
use survey::Additions;
pub use survey::LastingHome;
pub use survey::{BUILDS_ONLY, PNPM_STORE, REBUILT, STAGED_CACHE};
pub use survey::{CopiedFile, ELSEWHERE, GitSettings, HookInstaller, Repository};
use view::{Kind, Mount, View};

/// What a plan depends on besides the policy and the host's files.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The caller's.
    pub variables: Variables,
    pub is_root: bool,
    pub account: crate::host::user::Unlisted,
    pub host_name: String,
    /// The kernel can refuse connections to the host's sockets, so they need no masks.
    pub kernel_guards_sockets: bool,
    pub overlay: Option<Overlay>,
    /// The workspace's cache cannot be made.
    pub has_no_cache: bool,
    /// The workspace's own profile is not on record, so it must be read-only.
    pub keeps_profile: bool,
    /// This program, if a command may call it again. It is shown, and told of this run.
    pub own_program: Option<PathBuf>,
}

/// Where a staged run's changes go.
#[derive(Clone, Debug)]
pub struct Overlay {
    pub upper: PathBuf,
    pub work: PathBuf,
    /// For what goes when the stage is discarded, and is no part of the workspace.
    pub extras: PathBuf,
}

/// One sandbox. Each command in it has an [`Invocation`] besides.
#[derive(Clone, Debug)]
pub struct Plan {
    pub policy: Policy,
    pub place: Place,
    pub options: Options,
    pub view: View,
    /// The home folder, inside.
    pub home: PathBuf,
    pub lasting_home: Option<LastingHome>,
    /// Files to write in the private folders.
    pub seeds: Vec<(PathBuf, Vec<u8>)>,
    /// Files of the system that get another text inside, where the backend can do that.
    pub amended_files: Vec<(PathBuf, Vec<u8>)>,
    /// The files of settings that some of those are copies of, with what each copy lacks.
    pub copied_files: Vec<CopiedFile>,
    pub network_settings: survey::NetworkSettings,
    /// Variables without which a tool that is shown would not be found, or would not keep its work.
    pub tool_variables: Vec<(OsString, OsString)>,
    /// The host's sockets that a command may connect to, at their paths inside.
    pub sockets: Vec<PathBuf>,
    pub openings: Option<Openings>,
    /// For the gateway. The planner leaves them empty, and only a real run fetches them.
    #[cfg(target_os = "linux")]
    pub credentials: std::sync::Arc<crate::net::Credentials>,
    /// The profile's own seccomp filter.
    pub filter: Vec<u8>,
    pub guards: Vec<Guard>,
    /// The config files of the repositories that are protected, each with what it holds.
    pub git_configs: Vec<(PathBuf, Vec<u8>)>,
    /// Those, and the files that they include, that hold a login.
    pub git_login_files: Vec<(PathBuf, Vec<u8>)>,
    pub repository: Option<Repository>,
    pub git_settings: GitSettings,
    pub hook_installer: Option<HookInstaller>,
    /// This workspace's cache, on the host.
    pub cache: Option<PathBuf>,
    /// Folders that must exist on the host before the launch.
    pub folders: Vec<PathBuf>,
    /// What the user should hear before a command starts.
    pub notices: Vec<crate::notice::Notice>,
}

/// Protection that no mount can give: a symlink that must stay, or a file that must not appear.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guard {
    /// On the host.
    pub path: PathBuf,
    pub expected: Content,
    pub cause: Cause,
    /// A change stands, and a line names it.
    pub only_tells: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Absent,
    Link(PathBuf),
    File(Vec<u8>),
}

impl Plan {
    pub fn new(policy: &Policy, place: &Place, options: Options, host: &dyn Host) -> Result<Self> {
        // Every sandbox starts here, also one whose policy has grown since it was read.
        policy.check_ceiling(|it| it.excesses(policy).into_iter().next().map_or(Ok(()), Err))?;
        let survey = survey::take(policy, place, &options, host)?;
        let Additions {
            rules,
            mut guards,
            folders,
            mut seeds,
            network_settings,
            copied_files,
            tool_variables,
            notices,
            git_login_files,
        } = survey.added;
        let mut view = View::lay_out(&rules);
        for (file, _) in &git_login_files {
            view.mount_apart(file, Cause::own(Reason::VersionControl, "git's config is read-only"));
        }
        if policy.process.chdir.is_none() {
            let (rule, origin) =
                ("the working folder is no workspace", &policy.filesystem.workspace.origin);
            view.ensure_folder(&place.cwd, Cause::asked(Reason::NotGranted, rule.into(), origin));
        }
        let openings = Openings::of(policy)?;
        seeds.extend(openings.iter().flat_map(Openings::files));
        seeds.extend(nested_run::note(policy, place));
        seeds.retain(|(path, _)| view.is_private(path) && view.below(path).next().is_none());
        guards.sort_by(|one, other| {
            (&one.path, one.only_tells).cmp(&(&other.path, other.only_tells))
        });
        guards.dedup_by(|one, other| one.path == other.path);
        guards.retain(|guard| view.can_write(&guard.path) && !view.grants(&guard.path));
        let mut amended_files = survey.amended_files;
        amended_files.retain(|(file, _)| {
            view.access(file) == Access::Read && view.host_path(file).as_ref() == Some(file)
        });
        let is_home_shown = view.is_private(&survey.home);
        Ok(Self {
            policy: policy.clone(),
            place: place.clone(),
            options,
            view,
            home: survey.home,
            // A `hide` wins over it.
            lasting_home: survey.lasting_home.filter(|_| is_home_shown),
            seeds,
            amended_files,
            network_settings,
            copied_files,
            tool_variables,
            sockets: survey.sockets,
            openings,
            #[cfg(target_os = "linux")]
            credentials: Default::default(),
            filter: survey.filter,
            guards,
            git_configs: survey.git_configs,
            git_login_files,
            repository: survey.repository,
            git_settings: survey.git_settings,
            hook_installer: survey.hook_installer,
            cache: survey.cache,
            folders,
            notices,
        })
    }

    /// The paths in the workspace that a command may not change.
    pub fn protected(&self) -> Vec<PathBuf> {
        let is_closed =
            |mount: &Mount| mount.kind.access() < Access::Write || mount.kind == Kind::Private;
        let closed = self.view.below(self.place.base()).filter(|(_, mount)| is_closed(mount));
        let guarded = self.guards.iter().filter(|guard| !guard.only_tells);
        closed.map(|(at, _)| at.into()).chain(guarded.map(|guard| guard.path.clone())).collect()
    }

    /// The host's folders and files that a command can write in, exceptions aside.
    pub fn writable_places(&self) -> Vec<PathBuf> {
        let source = |(_, mount): (_, &Mount)| match &mount.kind {
            Kind::Write(source) => Some(source.clone()),
            _ => None,
        };
        // Caches and lasting homes are there.
        let own = [&self.place.dirs.cache, &self.place.dirs.state].into_iter().flatten().cloned();
        self.view.mounts().filter_map(source).chain(own).collect()
    }

    /// Whether what a command writes at `inside` stays in the home that lasts.
    pub fn is_in_lasting_home(&self, inside: &Path) -> bool {
        self.view.governing(inside).is_some_and(|(_, it)| it.cause.reason == Reason::LastingHome)
    }

    /// The guard of what shows at `inside`, if a change there is undone.
    pub fn guard_at(&self, inside: &Path) -> Option<&Guard> {
        let path = self.view.host_path(inside)?;
        self.guards.iter().find(|guard| !guard.only_tells && path.starts_with(&guard.path))
    }
}
