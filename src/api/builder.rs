//! Choosing a profile, and overriding it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::error::{Error, ErrorKind, classify, place_of};
use super::sandbox::Sandbox;
use crate::policy::units::{format_duration, parse_memory, parse_name, parse_ports, parse_timeout};
use crate::policy::{Backend, Checkpoints, Grant, Level, NetworkMode, PathSpec, Secret, SshAgent};
use crate::profile::{self, Overrides, Resolved, Setting, Variables, variable_setting};
use crate::remote::Target;

/// Says which profile a [`Sandbox`] has, and what is added to it.
///
/// Each method is the flag of `sbx run` with the same name. [`load`](Self::load) reports a bad value.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    pub(super) overrides: Overrides,
    /// About the first bad value.
    error: Option<Error>,
    directory: Option<PathBuf>,
    secrets: Vec<String>,
    onto: Option<String>,
    target: Option<String>,
    syncs: bool,
    has_terminal: bool,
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
    /// With a [`target`](Self::target) and no [`sync`](Self::sync), it is a folder there.
    pub fn directory(mut self, folder: impl Into<PathBuf>) -> Self {
        self.directory = Some(folder.into());
        self
    }

    /// Lets commands read `path`.
    pub fn read(self, path: impl Into<PathBuf>) -> Self {
        self.add("read", Ok(Setting::Read(Grant::literal(path.into()))))
    }

    /// Lets commands read and write `path`.
    pub fn write(self, path: impl Into<PathBuf>) -> Self {
        self.add("write", Ok(Setting::Write(Grant::literal(path.into()))))
    }

    /// Hides `path`, whatever else grants it.
    pub fn hide(self, path: impl Into<PathBuf>) -> Self {
        self.add("hide", Ok(Setting::Hide(PathSpec::Literal(path.into().into()))))
    }

    /// Gives commands the private home folder of this name, which lasts, for this workspace.
    pub fn home(self, name: &str) -> Self {
        self.without("home").add("home", parse_name(name).map(Setting::Home))
    }

    /// Whether the workspace is recorded before each command, for a [`Rewind`](crate::Rewind).
    pub fn checkpoint(self, is_on: bool) -> Self {
        let when = if is_on { Checkpoints::Once } else { Checkpoints::Off };
        self.without("checkpoint").add("checkpoint", Ok(Setting::Checkpoint(when)))
    }

    /// Records the workspace before each command, and at this interval while it runs.
    pub fn checkpoint_every(self, interval: Duration) -> Self {
        let checked = format_duration(interval).parse().map(Setting::Checkpoint);
        self.without("checkpoint").add("checkpoint", checked)
    }

    /// Passes the variable `NAME` in, or sets it if given as `NAME=VALUE`.
    pub fn env(self, variable: impl AsRef<OsStr>) -> Self {
        match variable_setting(variable.as_ref()) {
            Ok(setting) => self.add("env", Ok(setting)),
            Err(error) => self.fail(error),
        }
    }

    /// Whether commands share the host's whole network.
    pub fn net(self, shared: bool) -> Self {
        self.without("net").add("net", Ok(Setting::Mode(NetworkMode::shared(shared))))
    }

    /// Lets commands reach `HOST[:PORT]`: a name, `*.name`, an address or a range. A group such
    /// as `@npm` lets them download from the user's registries.
    pub fn allow_host(self, host: impl Into<String>) -> Self {
        self.add("allow-host", host.into().parse().map(Setting::AllowHost))
    }

    /// Allows a host for such requests only, as in `GET example.org/docs/**`.
    pub fn allow_request(self, request: impl Into<String>) -> Self {
        self.add("allow-request", request.into().parse().map(Setting::AllowRequest))
    }

    /// Takes `NAME@HOST[:PORT]`. Commands can use this process's variable `NAME` at that host, and
    /// see only a placeholder.
    pub fn secret(mut self, name_at_host: impl Into<String>) -> Self {
        self.secrets.push(name_at_host.into());
        self = self.without("secret");
        match Secret::from_flags(&self.secrets) {
            Ok(all) => {
                let settings = all.into_iter().map(|one| ("secret", Setting::Secret(one)));
                self.overrides.settings.extend(settings);
                self
            }
            Err(cause) => self.add("secret", Err(cause)),
        }
    }

    /// Lets git use your login at `HOST[:PORT]` over HTTPS. Commands see only a placeholder.
    pub fn git_login(self, host: impl Into<String>) -> Self {
        self.add("git-login", Secret::parse_host(&host.into()).map(Setting::GitLogin))
    }

    /// Lets git log in and sign with one key of the ssh agent, named by its file or fingerprint.
    /// `None` allows all its keys.
    pub fn ssh_agent<'a>(self, key: impl Into<Option<&'a str>>) -> Self {
        let keys = match key.into() {
            Some(key) => SshAgent::one_key(key, || PathSpec::Literal(key.into())),
            None => SshAgent::AllKeys,
        };
        self.without("ssh-agent").add("ssh-agent", Ok(Setting::SshAgent(keys)))
    }

    /// Lets commands reach this port of the host's loopback.
    pub fn connect(self, port: u16) -> Self {
        self.connect_mapped(port, port)
    }

    /// Lets commands reach the port `host` of the host's loopback, as their own port `inside`.
    pub fn connect_mapped(self, inside: u16, host: u16) -> Self {
        self.add("connect", parse_ports(&format!("{inside}:{host}")).map(Setting::Connect))
    }

    /// Offers the commands' port `inside` on the host's loopback, as the port `host`.
    pub fn publish(self, host: u16, inside: u16) -> Self {
        self.add("publish", parse_ports(&format!("{host}:{inside}")).map(Setting::Publish))
    }

    /// How long each command may run. `None` lifts the limit.
    pub fn timeout(self, limit: impl Into<Option<Duration>>) -> Self {
        let limit = limit.into();
        // The flag's reader knows which values are out of range.
        let checked = parse_timeout(&limit.map_or("none".into(), format_duration));
        self.without("timeout").add("timeout", checked.map(|_| Setting::Timeout(limit)))
    }

    /// How many bytes of memory each command may use. `None` lifts the limit.
    pub fn memory(self, limit: impl Into<Option<u64>>) -> Self {
        let text = limit.into().map_or("none".into(), |bytes| bytes.to_string());
        self.without("memory").add("memory", parse_memory(&text).map(Setting::Memory))
    }

    /// Whether commands get a sandbox, and a scan.
    pub fn level(self, level: Level) -> Self {
        self.without("level").add("level", Ok(Setting::Level(level)))
    }

    /// Whether commands can make user, PID and network namespaces.
    pub fn userns(self, allowed: bool) -> Self {
        self.without("userns").add("userns", Ok(Setting::Userns(allowed)))
    }

    /// Whether a connection to a host that no rule names waits for `sbx allow`, and is not refused
    /// at once.
    pub fn ask(self, asks: bool) -> Self {
        self.without("ask").add("ask", Ok(Setting::Ask(asks)))
    }

    /// Whether the container around this program belongs to the job. Without namespaces, commands
    /// then share its `/tmp`, `/dev/shm`, pseudo-terminals and loopback.
    pub fn container(self, is_own: bool) -> Self {
        self.without("container").add("container", Ok(Setting::Container(is_own)))
    }

    /// Runs all commands in the sandbox of this name. The first starts it, and it lasts until it is
    /// stopped, though this program ends. `None` gives each command a sandbox of its own.
    pub fn join<'a>(mut self, name: impl Into<Option<&'a str>>) -> Self {
        match name.into().map(parse_name).transpose() {
            Ok(name) => self.overrides.join = name,
            Err(cause) => return self.add("join", Err(cause)),
        }
        self
    }

    /// Uses only this backend, and never falls back to another.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.overrides.backend = Some(backend);
        self
    }

    /// Uses this bubblewrap program.
    pub fn bwrap(mut self, program: impl Into<PathBuf>) -> Self {
        self.overrides.bwrap = Some(program.into());
        self
    }

    /// Commands see the changes of this stage, and add their own to it.
    pub fn onto(mut self, stage_id: impl Into<String>) -> Self {
        self.onto = Some(stage_id.into());
        self
    }

    /// Runs over SSH, on a target of the settings file or on `[USER@]HOST`.
    pub fn target(mut self, target: impl Into<String>) -> Self {
        self.target = Some(target.into());
        self
    }

    /// With a target: whether the workspace is carried there, and its changes are staged here.
    pub fn sync(mut self, syncs: bool) -> Self {
        self.syncs = syncs;
        self
    }

    /// With a target: whether a command [in the foreground](crate::Command::in_foreground) gets a
    /// terminal there.
    pub fn tty(mut self, has_terminal: bool) -> Self {
        self.has_terminal = has_terminal;
        self
    }

    /// Inside a sandbox that was asked for in the same way, as under a recursive make, applies only
    /// the scan and the limits. A command can then be neither staged nor explained.
    pub fn allow_nested(mut self, may_be_nested: bool) -> Self {
        self.may_be_nested = may_be_nested;
        self
    }

    /// Fills in what has not been set so far from `SBX_PROFILE`, `SBX_LEVEL`, `SBX_TIMEOUT`,
    /// `SBX_MEMORY`, `SBX_NET`, `SBX_CONTAINER`, `SBX_JOIN`, `SBX_BACKEND` and `SBX_BWRAP`. Nothing
    /// else reads them.
    pub fn read_variables(mut self) -> Result<Self, Error> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let filled = self.overrides.with_variables(Variables::PROCESS);
        self.overrides = filled.map_err(|error| ErrorKind::Setting.because(error))?;
        Ok(self)
    }

    /// The variables that [`read_variables`](Self::read_variables) took values from.
    pub fn variables_read(&self) -> &[&'static str] {
        &self.overrides.from_variables
    }

    /// The name of the sandbox that is to be joined.
    pub fn joined_name(&self) -> Option<&str> {
        self.overrides.join.as_deref()
    }

    /// Reads the profile. Later changes to its files do not affect the sandbox.
    pub fn load(self) -> Result<Sandbox, Error> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let directory = self.directory.as_deref();
        let here = directory.filter(|_| self.target.is_none() || self.syncs);
        let mut place = place_of(here.unwrap_or(Path::new(".")))?;
        let mut overrides = self.overrides;
        let mut target = None;
        if let Some(name) = &self.target {
            let found = Target::find(name, &place.dirs);
            let found = found.map_err(|error| ErrorKind::Setting.because(error))?;
            let mut found = if self.syncs { found.syncing() } else { found.in_folder(directory) };
            found.onto.clone_from(&self.onto);
            found.has_terminal = self.has_terminal;
            // A target's own profile stands in when no flag or variable names one.
            overrides.profile = overrides.profile.or(found.profile.clone());
            overrides.is_remote = true;
            target = Some(found);
        } else if let Some(id) = &self.onto {
            place.onto = Some(crate::changes::onto(&place, id).map_err(classify)?);
        }
        let resolved = match self.may_be_nested && target.is_none() && self.onto.is_none() {
            true => profile::nested_run::resolve_inside(&overrides, &place),
            false => profile::resolve(&overrides, &place),
        };
        let resolved =
            resolved.map_err(|error| match crate::service::refusals::record(&error, &place) {
                Ok(()) => ErrorKind::Profile.because(error),
                Err(cause) => ErrorKind::Profile.because(format!("{error:#}\nwarning: {cause:#}")),
            })?;
        let notices = crate::report::notices::of_profile(&resolved);
        let Resolved { policy, place, .. } = resolved;
        Ok(Sandbox { policy, place, notices, target })
    }

    fn add(mut self, flag: &'static str, setting: Result<Setting, String>) -> Self {
        match setting {
            Ok(setting) => self.overrides.settings.push((flag, setting)),
            Err(cause) => return self.fail(format!("--{flag}: {cause}")),
        }
        self
    }

    /// For a flag that takes one value: the last call wins.
    fn without(mut self, flag: &str) -> Self {
        self.overrides.settings.retain(|(given, _)| *given != flag);
        self
    }

    fn fail(mut self, cause: impl std::fmt::Display) -> Self {
        self.error.get_or_insert(ErrorKind::Setting.because(cause));
        self
    }
}
