//! Choosing a profile, and overriding it.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::Error;
use super::sandbox::Sandbox;
use crate::host::Place;
use crate::policy::units::{format_duration, parse_memory, parse_timeout};
use crate::policy::{Backend, Grant, Level, NetworkMode, PathSpec, PortMap};
use crate::profile::{self, Overrides, Setting, variable_setting};
use crate::remote::Target;

/// Says which profile a [`Sandbox`] has, and what is added to it.
///
/// Each method is the flag of `sbx run` with the same name. The `SBX_*` variables are not read.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    overrides: Overrides,
    directory: Option<PathBuf>,
    hosts: Vec<String>,
    variables: Vec<OsString>,
    target: Option<String>,
    syncs: bool,
    may_be_nested: bool,
}

impl Sandbox {
    /// Starts from what `sbx run` would use in the working folder.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// A built-in or user profile, or a file. Without it, the workspace's own or else the default.
    pub fn profile(mut self, name_or_file: impl Into<OsString>) -> Self {
        self.overrides.profile = Some(name_or_file.into());
        self
    }

    /// The folder to run in, which decides the workspace and where relative paths start.
    pub fn directory(mut self, folder: impl Into<PathBuf>) -> Self {
        self.directory = Some(folder.into());
        self
    }

    /// Lets commands read `path`.
    pub fn read(mut self, path: impl Into<PathBuf>) -> Self {
        self.overrides.settings.push(("read", Setting::Read(Grant::literal(path.into()))));
        self
    }

    /// Lets commands read and write `path`.
    pub fn write(mut self, path: impl Into<PathBuf>) -> Self {
        self.overrides.settings.push(("write", Setting::Write(Grant::literal(path.into()))));
        self
    }

    /// Hides `path`, whatever else grants it.
    pub fn hide(mut self, path: impl Into<PathBuf>) -> Self {
        self.overrides
            .settings
            .push(("hide", Setting::Hide(PathSpec::Literal(path.into().into()))));
        self
    }

    /// Passes the variable `NAME` in, or sets it if given as `NAME=VALUE`.
    pub fn env(mut self, variable: impl AsRef<OsStr>) -> Self {
        self.variables.push(variable.as_ref().into());
        self
    }

    /// Whether commands share the host's whole network.
    pub fn net(mut self, shared: bool) -> Self {
        self.overrides.replace("net", Setting::Mode(NetworkMode::shared(shared)));
        self
    }

    /// Lets commands reach `HOST[:PORT]`: a name, `*.name`, an address or a range.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Lets commands reach this port of the host's loopback.
    pub fn connect(mut self, port: u16) -> Self {
        self.overrides
            .settings
            .push(("connect", Setting::Connect(PortMap { from: port, to: port })));
        self
    }

    /// How long each command may run. `None` lifts the limit.
    pub fn timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.overrides.replace("timeout", Setting::Timeout(limit.into()));
        self
    }

    /// How many bytes of memory each command may use. `None` lifts the limit.
    pub fn memory(mut self, limit: impl Into<Option<u64>>) -> Self {
        self.overrides.replace("memory", Setting::Memory(limit.into()));
        self
    }

    /// Uses only this backend, and never falls back to another.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.overrides.backend = Some(backend);
        self
    }

    /// Whether commands get a sandbox, and a scan.
    pub fn level(mut self, level: Level) -> Self {
        self.overrides.replace("level", Setting::Level(level));
        self
    }

    /// Reads the profile. Later changes to its files do not affect the sandbox.
    pub fn load(self) -> Result<Sandbox, Error> {
        self.resolve().map_err(Error)
    }
}

/// For the `sbx` program, which reads the flags and the `SBX_*` variables itself.
impl Builder {
    pub(crate) fn with_overrides(overrides: Overrides, directory: Option<PathBuf>) -> Self {
        Self { overrides, directory, ..Self::default() }
    }

    /// Runs over SSH. The directory is then a folder there.
    pub(crate) fn target(self, target: Option<String>, syncs: bool) -> Self {
        Self { target, syncs, ..self }
    }

    /// Inside a run that was asked for in the same words, applies only what that one has not.
    pub(crate) fn may_be_nested(self, may_be_nested: bool) -> Self {
        Self { may_be_nested, ..self }
    }

    fn resolve(self) -> Result<Sandbox> {
        let Self { mut overrides, directory, hosts, variables, target, syncs, may_be_nested } =
            self;
        for host in hosts {
            let rule = host.parse().map_err(|error| anyhow!("{error}"))?;
            overrides.settings.push(("allow-host", Setting::AllowHost(rule)));
        }
        for variable in variables {
            overrides.settings.push(("env", variable_setting(&variable)?));
        }
        // The flags' readers know which values are out of range.
        for (flag, setting) in &overrides.settings {
            let checked = match setting {
                Setting::Timeout(Some(time)) => parse_timeout(&format_duration(*time)).map(drop),
                Setting::Memory(Some(bytes)) => parse_memory(&bytes.to_string()).map(drop),
                _ => Ok(()),
            };
            checked.map_err(|error| anyhow!("{flag}: {error}"))?;
        }
        let directory = directory.as_deref();
        let place = Place::find(directory.filter(|_| target.is_none() || syncs))?;
        let target = target.map(|name| Target::find(&name, &place.dirs)).transpose()?;
        let target =
            target.map(|target| if syncs { target.syncing() } else { target.in_folder(directory) });
        // A target's own profile stands in when no flag or variable names one.
        overrides.profile = overrides.profile.or_else(|| target.as_ref()?.profile.clone());
        overrides.is_remote = target.is_some();
        let is_local = may_be_nested && target.is_none();
        if is_local && let Some(policy) = profile::nested_run::remainder(&overrides, &place) {
            return Ok(Sandbox { policy, place, notices: Vec::new(), target });
        }
        let profile::Resolved { policy, place, notices } = profile::resolve(&overrides, &place)?;
        Ok(Sandbox { policy, place, notices, target })
    }
}
