//! Looks at the host, and turns a policy's paths into resolved rules. It changes nothing.

mod cache;
mod git;
pub(super) mod git_config;
mod glob;
mod grants;
mod protect;
pub mod resolve;
mod tool_settings;
mod toolchains;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Options;
use super::environment::Variables;
use super::guard::Guard;
use super::view::{Cause, Exception, Kind, Mount, Rules};
use crate::host::Place;
use crate::policy::{Access, Policy};
use resolve::Resolved;

pub use git::GIT_CONTROL;
pub use protect::{HOST_SOCKET, NEVER_GRANTED, PROFILE_IN_USE, SYSTEM_CREDENTIAL};

/// For a user who has no home folder, or whose home is `/`.
const SPARE_HOME: &str = "/run/home";

pub struct Survey<'a> {
    policy: &'a Policy,
    place: &'a Place,
    variables: &'a Variables,
    /// Where a sandboxed command may have left a symlink.
    writable: Vec<PathBuf>,
    pub rules: Rules,
    /// The home folder, inside.
    pub home: PathBuf,
    /// Files for the private folders.
    pub seeds: Vec<(PathBuf, Vec<u8>)>,
    /// Variables without which a toolchain that is shown would not be found.
    pub tool_variables: Vec<(OsString, OsString)>,
    /// The host's sockets that the policy lets in, at their paths inside.
    pub sockets: Vec<PathBuf>,
    /// Folders that must exist on the host before the run.
    pub folders: Vec<PathBuf>,
    pub guards: Vec<Guard>,
}

impl<'a> Survey<'a> {
    pub fn take(
        policy: &'a Policy,
        place: &'a Place,
        variables: &'a Variables,
        options: &Options,
    ) -> Result<Self> {
        let home = place.dirs.home.as_ref().filter(|home| home.parent().is_some() && home.is_dir());
        let mut survey = Self {
            policy,
            place,
            variables,
            writable: place.workspace.iter().cloned().collect(),
            rules: Rules::default(),
            home: home.cloned().unwrap_or(SPARE_HOME.into()),
            seeds: Vec::new(),
            tool_variables: Vec::new(),
            sockets: Vec::new(),
            folders: Vec::new(),
            guards: Vec::new(),
        };
        let staged = options.overlay.is_some();
        let asked = survey.resolve_grants()?;
        survey.add_private_folders();
        survey.add_workspace(staged);
        survey.add_cache();
        if policy.filesystem.toolchains.value {
            survey.add_toolchains(&asked);
            survey.add_tool_settings();
        }
        if let Some(own) = options.calls_sbx.then(|| std::env::current_exe().ok()).flatten() {
            survey.show_if_present(&own, "sbx itself is read-only");
        }
        survey.add_what_the_caller_points_to();
        survey.rules.mounts.extend(asked);
        if let Some(workspace) = place.workspace.as_ref().filter(|_| staged) {
            survey.mount(workspace, Kind::Staged, Cause::own("the staged workspace"));
        }
        survey.protect()?;
        Ok(survey)
    }

    fn add_private_folders(&mut self) {
        // Root needs no capability to write the kernel's settings there, or to change their modes.
        let read_only = rustix::process::geteuid().is_root();
        self.mount("/proc", Kind::Proc { read_only }, Cause::own("the process table is private"));
        self.mount("/dev", Kind::Dev, Cause::own("devices are private"));
        for folder in ["/tmp", "/var/tmp", "/run"] {
            self.mount(folder, Kind::Private, Cause::own("temporary folders are private"));
        }
        self.rules.links.push(("/var/run".into(), "/run".into()));
        let cause = Cause::own("the home folder is empty and throwaway");
        self.mount(self.home.clone(), Kind::Private, cause);
    }

    fn add_workspace(&mut self, staged: bool) {
        let Some(workspace) = &self.place.workspace else { return };
        let setting = &self.policy.filesystem.workspace;
        let (kind, word): (fn(PathBuf) -> Kind, _) = match setting.value {
            Access::Write => (Kind::Write, "write"),
            Access::Read => (Kind::Read, "read"),
            Access::None => (Kind::Read, "none"),
        };
        let cause = Cause {
            rule: format!("workspace = \"{word}\"").into(),
            origin: setting.origin.clone(),
        };
        let outside = self.add_git(workspace);
        if setting.value != Access::None {
            self.mount(workspace, kind(workspace.clone()), cause.clone());
            if let Some(git_folder) = outside {
                let kind = if staged { Kind::Read } else { kind };
                self.mount(&git_folder, kind(git_folder.clone()), cause);
            }
        }
    }

    /// What the caller's environment leads the command to expect.
    fn add_what_the_caller_points_to(&mut self) {
        for (name, real) in [("HOME", &self.home), ("PWD", &self.place.cwd)] {
            let spelled = self.variables.path(name).filter(|path| path != real);
            let found = spelled.and_then(resolve::existing).filter(|found| found.path == *real);
            self.rules.links.extend(found.into_iter().flat_map(|found| found.links));
        }
        if let Some(fifo) = self.variables.jobserver_fifo().and_then(resolve::existing)
            && fifo.kind.is_some_and(|kind| std::os::unix::fs::FileTypeExt::is_fifo(&kind))
        {
            self.show(fifo, Kind::Write, "make's jobserver");
        }
        if self.policy.network.is_open() {
            let certificates =
                crate::net::ca_paths(&|name| self.variables.get(name).map(Into::into));
            for path in
                certificates.iter().map(PathBuf::as_path).chain([Path::new("/etc/resolv.conf")])
            {
                self.show_if_present(path, "name and certificate settings");
            }
        }
    }

    fn mount(&mut self, at: impl Into<PathBuf>, kind: Kind, cause: Cause) {
        self.rules.mounts.push((at.into(), Mount { kind, cause }));
    }

    /// Shows `path` read-only, for a reason of sbx's own.
    fn show_if_present(&mut self, path: &Path, why: &'static str) -> bool {
        resolve::existing(path).is_some_and(|found| self.show(found, Kind::Read, why))
    }

    /// Nobody asked for this path, so it must not open or close anything of note.
    fn show(&mut self, found: Resolved, kind: fn(PathBuf) -> Kind, why: &'static str) -> bool {
        let path = &found.path;
        let is_harmless =
            !self.writable.iter().any(|place| path.starts_with(place) || place.starts_with(path))
                && self.planted_link(&found).is_none()
                && found.links.iter().all(|(link, _)| {
                    self.place.checkout_of(link).is_none_or(|tree| path.starts_with(tree))
                })
                && !self
                    .rules
                    .mounts
                    .iter()
                    .any(|(at, mount)| mount.kind.source(at).is_none() && at.starts_with(path))
                && !crate::secrets::is_credential(path, Some(&self.home))
                && !crate::secrets::HOME_CREDENTIALS.iter().any(|store| {
                    path.strip_prefix(&self.home)
                        .is_ok_and(|rest| Path::new(store).starts_with(rest))
                });
        if is_harmless {
            self.rules.links.extend(found.links);
            self.mount(&found.path, kind(found.path.clone()), Cause::own(why));
        }
        is_harmless
    }

    /// A symlink that a sandboxed command could have made, and that leads out of its reach.
    fn planted_link<'f>(&self, found: &'f Resolved) -> Option<&'f Path> {
        let leads_out = |link: &&Path| {
            self.writable.iter().any(|place| link.starts_with(place))
                && !self
                    .writable
                    .iter()
                    .any(|place| link.starts_with(place) && found.path.starts_with(place))
        };
        found.links.iter().map(|(link, _)| link.as_path()).find(leads_out)
    }

    /// The exception for what is at the end of `found`. A symlink cannot be mounted over, so one
    /// on the way is guarded instead.
    fn exception(&mut self, found: Resolved, cause: Cause, yields: bool) -> Exception {
        let folder = found.is_folder();
        for (link, target) in found.links {
            if self.writable.iter().any(|place| link.starts_with(place)) {
                self.rules.pinned.push(link.clone());
                self.guards.push(Guard::link(link, target));
            }
        }
        Exception { path: found.path, folder, cause, yields }
    }
}
