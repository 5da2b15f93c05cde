//! Everything about a run that does not depend on the backend.

use std::io::IsTerminal;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::environment::Variables;
use super::guard::Guard;
use super::protocol::Limits;
use super::survey::{GIT_CONTROL, PROFILE_IN_USE, Survey};
use super::view::{Cause, Kind, Mount, View};
use crate::host::{self, Place};
use crate::net::Openings;
use crate::policy::{Access, Limit, Policy, UNATTENDED_TIMEOUT};
use crate::profile::enclosure;

/// The kernel takes no more than 4096 instructions of 8 bytes.
const MAX_FILTER_BYTES: u64 = 4096 * 8;

/// Where a staged run's changes go.
#[derive(Clone, Debug)]
pub struct Overlay {
    pub upper: PathBuf,
    pub work: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub overlay: Option<Overlay>,
    pub explain: bool,
    /// The command may call sbx again, so it is shown this program and told of this run.
    pub calls_sbx: bool,
    /// The command gets no terminal, whatever sbx has.
    pub detached: bool,
}

pub struct Plan<'a> {
    pub policy: &'a Policy,
    pub place: &'a Place,
    pub options: Options,
    pub view: View,
    /// The caller's variables, and the command's.
    pub outside: Variables,
    pub inside: Variables,
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// Files to write in the private folders.
    pub seeds: Vec<(PathBuf, Vec<u8>)>,
    /// The host's sockets that the command may connect to.
    pub sockets: Vec<PathBuf>,
    pub openings: Option<Openings>,
    pub limits: Limits,
    /// The profile's own seccomp filter.
    pub filter: Vec<u8>,
    pub(super) guards: Vec<Guard>,
    folders: Vec<PathBuf>,
}

impl<'a> Plan<'a> {
    /// Reads the host, and changes nothing on it.
    pub fn new(policy: &'a Policy, place: &'a Place, options: Options) -> Result<Self> {
        let outside = Variables::of_process();
        let survey = Survey::take(policy, place, &outside, &options)?;
        let located = |spec: &crate::policy::Sourced<_>| survey.absolute(&spec.value);
        let cwd =
            policy.process.chdir.as_ref().map(located).transpose().context("process.chdir")?;
        let filter = (policy.process.seccomp.as_ref())
            .map(|file| host::read_bytes(&located(file)?, MAX_FILTER_BYTES))
            .transpose()
            .context("process.seccomp")?;
        let Survey { rules, home, mut seeds, tool_variables, sockets, folders, guards, .. } =
            survey;
        let mut view = View::lay_out(&rules);
        if cwd.is_none() {
            view.ensure_folder(&place.cwd, workspace_cause(policy));
        }
        let cwd = cwd.unwrap_or_else(|| place.cwd.clone());

        let openings = Openings::of(&policy.network)?;
        let mut inside = outside.inherited(&policy.env, policy.filesystem.toolchains.value);
        inside.drop_dead_pointers(&view);
        inside.0.extend(tool_variables);
        inside.set("HOME", &home);
        if !inside.path("PWD").is_some_and(|pwd| pwd.canonicalize().is_ok_and(|pwd| pwd == cwd)) {
            inside.set("PWD", &cwd);
        }
        inside.0.extend(policy.env.set.iter().map(|setting| setting.value.clone()));
        if let Some(openings) = &openings {
            let proxies = openings.environment(&|name| inside.get(name).map(Into::into));
            inside.0.extend(proxies);
            seeds.extend(openings.files());
        }
        seeds.extend(options.calls_sbx.then(|| enclosure::note(policy, place, &home)).flatten());
        seeds.retain(|(path, _)| view.is_private(path) && view.below(path).next().is_none());

        let limits = limits(policy, options.detached || !std::io::stdin().is_terminal());
        let filter = filter.unwrap_or_default();
        Ok(Self {
            policy,
            place,
            options,
            view,
            outside,
            inside,
            cwd,
            home,
            seeds,
            sockets,
            openings,
            limits,
            filter,
            guards,
            folders,
        })
    }

    /// Makes the folders that the mounts need on the host.
    pub fn make_folders(&self) -> Result<()> {
        for folder in self.folders.iter().filter(|folder| folder.symlink_metadata().is_err()) {
            host::create_private(folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        Ok(())
    }

    /// Puts back what the command changed where no mount could stop it, and says what that was.
    pub fn restore_guarded(&self) -> Vec<String> {
        let is_granted = |path: &Path| {
            self.view
                .governing(path)
                .is_some_and(|(at, mount)| at == path && mount.cause.is_asked())
        };
        self.guards
            .iter()
            .filter(|guard| !is_granted(&guard.path))
            .filter_map(Guard::restore)
            .collect()
    }

    /// For a backend that could not keep them read-only: git's and sbx's files that changed.
    pub fn changed_since(&self, start: SystemTime) -> Vec<String> {
        let start = start.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let is_changed = |path: &PathBuf| {
            let changed = path
                .symlink_metadata()
                .map(|found| Duration::new(found.ctime() as u64, found.ctime_nsec() as u32));
            changed.ok().is_none_or(|changed| changed >= start)
        };
        let kept = self
            .view
            .mounts()
            .filter(|(_, mount)| [GIT_CONTROL, PROFILE_IN_USE].contains(&mount.cause));
        let files = kept.flat_map(|(at, _)| match at.read_dir() {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) => vec![at.to_owned()],
        });
        let warn = |path: PathBuf| {
            format!("{} changed during the run; read it before you use it", path.display())
        };
        files.filter(is_changed).map(warn).collect()
    }

    /// The paths in the workspace that the command may not change.
    pub fn protected(&self) -> Vec<PathBuf> {
        let is_closed =
            |mount: &Mount| mount.kind.access() < Access::Write || mount.kind == Kind::Private;
        let closed = self.view.below(self.place.base()).filter(|(_, mount)| is_closed(mount));
        closed
            .map(|(at, _)| at.into())
            .chain(self.guards.iter().map(|guard| guard.path.clone()))
            .collect()
    }
}

fn workspace_cause(policy: &Policy) -> Cause {
    let origin = policy.filesystem.workspace.origin.clone();
    Cause { rule: "the working folder is no workspace".into(), origin }
}

fn limits(policy: &Policy, unattended: bool) -> Limits {
    fn value<T: Copy>(limit: &Limit<T>) -> Option<T> {
        limit.as_ref()?.value
    }
    let limits = &policy.limits;
    let default_timeout = (unattended && limits.timeout.is_none()).then_some(UNATTENDED_TIMEOUT);
    Limits {
        timeout: value(&limits.timeout).or(default_timeout),
        memory: value(&limits.memory),
        cpu: value(&limits.cpu),
        processes: value(&limits.processes),
        file_size: value(&limits.file_size),
        open_files: value(&limits.open_files),
    }
}
