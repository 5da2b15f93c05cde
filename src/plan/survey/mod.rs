//! Looks at the host, and turns a policy's paths into resolved rules. It changes nothing.

mod agent;
mod cache;
mod downloads;
mod find;
mod git_files;
mod git_keys;
mod git_settings;
mod glob;
mod grants;
mod home;
mod linked_programs;
mod protect;
pub mod redacted;
mod repository;
mod shell;
mod system;
mod tool_settings;
mod toolchains;
mod version_control;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::view::{Kind, Mount, Rules};
use super::{Cause, Guard, Options, Reason, Variables};
use crate::host::Place;
use crate::host::look::{FileKind, Host};
use crate::host::resolve::Resolved;
use crate::policy::{Access, Policy};
pub use cache::REBUILT;
pub use git_settings::GitSettings;
pub use home::LastingHome;
pub use repository::{ELSEWHERE, Repository};

/// For a user who has no home folder, or whose home is `/`.
const SPARE_HOME: &str = "/run/home";

/// The public fields become those of the plan.
pub struct Survey<'a> {
    policy: &'a Policy,
    place: &'a Place,
    options: &'a Options,
    variables: &'a Variables,
    host: &'a dyn Host,
    /// Where a sandboxed command may have left a symlink.
    writable: Vec<PathBuf>,
    /// The mounts that show nothing of the host.
    private: Vec<PathBuf>,
    pub repository: Option<Repository>,
    pub git_settings: GitSettings,
    pub cache: Option<PathBuf>,
    pub rules: Rules,
    pub home: PathBuf,
    pub lasting_home: Option<LastingHome>,
    pub seeds: Vec<(PathBuf, Vec<u8>)>,
    pub tool_variables: Vec<(OsString, OsString)>,
    pub sockets: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub guards: Vec<Guard>,
    pub git_configs: Vec<(PathBuf, Vec<u8>)>,
    pub notices: Vec<String>,
}

impl<'a> Survey<'a> {
    pub fn take(
        policy: &'a Policy,
        place: &'a Place,
        options: &'a Options,
        host: &'a dyn Host,
    ) -> Result<Self> {
        let mut survey = Self {
            policy,
            place,
            options,
            variables: &options.variables,
            host,
            writable: place.workspace.iter().cloned().collect(),
            private: Vec::new(),
            repository: None,
            git_settings: GitSettings::default(),
            cache: None,
            rules: Rules::default(),
            home: SPARE_HOME.into(),
            lasting_home: None,
            seeds: Vec::new(),
            tool_variables: Vec::new(),
            sockets: Vec::new(),
            folders: Vec::new(),
            guards: Vec::new(),
            git_configs: Vec::new(),
            notices: Vec::new(),
        };
        if let Some(home) = place.dirs.home.as_ref().filter(|home| home.parent().is_some())
            && survey.existing(home)?.is_some_and(|found| found.is_folder())
        {
            survey.home = home.clone();
        }
        let staged = options.overlay.is_some();
        let asked = survey.resolve_grants()?;
        survey.add_private_folders();
        survey.add_workspace(staged)?;
        survey.add_cache()?;
        if policy.filesystem.toolchains.value {
            survey.add_git_settings();
            survey.add_toolchains(&asked);
            survey.add_tool_settings();
        }
        if let Some(program) = &options.own_program {
            survey.show_if_present(program, "sbx itself is read-only");
        }
        survey.add_shell_files();
        survey.add_what_the_caller_points_to();
        survey.add_system_files(&asked);
        survey.add_lasting_home(&asked)?;
        survey.add_agent();
        survey.rules.mounts.extend(asked);
        survey.link_build_caches();
        if let Some(workspace) = place.workspace.as_ref().filter(|_| staged) {
            let cause = Cause::own(Reason::Granted, "the staged workspace");
            survey.mount(workspace, Kind::Staged, cause);
        }
        survey.protect()?;
        Ok(survey)
    }

    fn add_private_folders(&mut self) {
        // Root needs no capability to write the kernel's settings there, or to change their modes.
        let read_only = self.options.is_root;
        self.mount(
            "/proc",
            Kind::Proc { read_only },
            Cause::own(Reason::Private, "the process table is private"),
        );
        self.mount("/dev", Kind::Dev, Cause::own(Reason::Private, "devices are private"));
        for folder in ["/tmp", "/var/tmp", "/run"] {
            self.mount(
                folder,
                Kind::Private,
                Cause::own(Reason::Private, "temporary folders are private"),
            );
        }
        self.rules.links.push(("/var/run".into(), "/run".into()));
        let cause = Cause::own(Reason::Private, "the home folder is empty and throwaway");
        self.mount(self.home.clone(), Kind::Private, cause);
    }

    fn add_workspace(&mut self, staged: bool) -> Result<()> {
        let Some(workspace) = &self.place.workspace else { return Ok(()) };
        let setting = &self.policy.filesystem.workspace;
        let (kind, word): (fn(PathBuf) -> Kind, _) = match setting.value {
            Access::Write => (Kind::Write, "write"),
            Access::Read => (Kind::Read, "read"),
            Access::None => (Kind::Read, "none"),
        };
        let cause =
            Cause::asked(Reason::Granted, format!("workspace = \"{word}\""), &setting.origin);
        let outside = self.add_version_control(workspace)?;
        if setting.value != Access::None {
            self.mount(workspace, kind(workspace.clone()), cause.clone());
            if let Some(git_folder) = outside {
                let kind = if staged { Kind::Read } else { kind };
                self.mount(&git_folder, kind(git_folder.clone()), cause);
            }
        }
        Ok(())
    }

    /// What the caller's environment leads the command to expect.
    fn add_what_the_caller_points_to(&mut self) {
        for (name, real) in [("HOME", &self.home), ("PWD", &self.place.cwd)] {
            let spelled = self.variables.path(name).filter(|path| path != real);
            let found =
                spelled.and_then(|path| self.optional(path)).filter(|found| found.path == *real);
            self.rules.links.extend(found.into_iter().flat_map(|found| found.links));
        }
        if let Some(fifo) = self.variables.jobserver_fifo().and_then(|path| self.optional(path))
            && fifo.kind == Some(FileKind::Fifo)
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
        let at = at.into();
        self.private.extend(kind.source(&at).is_none().then(|| at.clone()));
        self.rules.mounts.push((at, Mount { kind, cause }));
    }

    /// Shows `path` read-only, for a reason of sbx's own.
    fn show_if_present(&mut self, path: &Path, why: &'static str) -> bool {
        self.optional(path).is_some_and(|found| self.show(found, Kind::Read, why))
    }

    /// Nobody asked for this path, so it must not open or close anything of note.
    fn show(&mut self, found: Resolved, kind: fn(PathBuf) -> Kind, why: &'static str) -> bool {
        let path = &found.path;
        let is_harmless =
            !self.writable.iter().any(|place| path.starts_with(place) || place.starts_with(path))
                && !self.may_be_planted(&found)
                && !self.private.iter().any(|at| at.starts_with(path))
                && !crate::secrets::is_credential(path, Some(&self.home))
                && !crate::secrets::HOME_CREDENTIALS.iter().any(|store| {
                    path.strip_prefix(&self.home)
                        .is_ok_and(|rest| Path::new(store).starts_with(rest))
                });
        if is_harmless {
            self.rules.links.extend(found.links);
            self.mount(&found.path, kind(found.path.clone()), Cause::own(Reason::Shown, why));
        }
        is_harmless
    }

    fn has_user_tools(&self) -> bool {
        self.policy.filesystem.user_tools.value && self.policy.filesystem.toolchains.value
    }

    /// Whether a command, here or in another checkout, could have made a symlink lead there.
    fn may_be_planted(&self, found: &Resolved) -> bool {
        self.planted_link(found).is_some()
            || !found.links.iter().all(|(link, _)| {
                let checkout = self.place.checkout_on(self.host, link);
                checkout.is_ok_and(|tree| tree.is_none_or(|tree| found.path.starts_with(tree)))
            })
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
}
