//! The options that `run` and `check` share.

use std::convert::identity;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::ValueHint;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::api::{Builder, Sandbox};
use crate::host::Place;
use crate::policy::units::{
    format_duration, format_size, parse_memory, parse_name, parse_ports, parse_size, parse_timeout,
};
use crate::policy::{
    Backend, Grant, HostRule, Level, NetworkMode, PathSpec, PortMap, RequestRule, Secret, SshAgent,
};
use crate::profile::{self, Choice, Overrides, Setting, Variables};

/// `None` is "none". The alias keeps clap from reading `Option<Option<T>>` as an optional value.
pub type Limit<T> = Option<T>;

const ACCESS: &str = "Access";
const NETWORK: &str = "Network";
const LIMITS: &str = "Limits and isolation";
const APPROVAL: &str = "Approval";

// What shapes the policy.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct PolicyOptions {
    /// A built-in or user profile, or a file [env: SBX_PROFILE]
    #[arg(short, long, value_name = "NAME|FILE", help_heading = ACCESS)]
    #[arg(value_hint = ValueHint::FilePath)]
    pub profile: Option<OsString>,
    /// Let the command read PATH
    #[arg(long, value_name = "PATH", help_heading = ACCESS)]
    pub read: Vec<PathBuf>,
    /// Let the command read and write PATH
    #[arg(long, value_name = "PATH", help_heading = ACCESS)]
    pub write: Vec<PathBuf>,
    /// Hide PATH, whatever else grants it
    #[arg(long, value_name = "PATH", help_heading = ACCESS)]
    pub hide: Vec<PathBuf>,
    /// Use a private home folder that lasts, for this workspace
    #[arg(long, value_name = "NAME", value_parser = parse_name, help_heading = ACCESS)]
    pub home: Option<String>,
    /// Pass a variable in, or set it
    #[arg(short, long, value_name = "NAME[=VALUE]", help_heading = ACCESS)]
    pub env: Vec<OsString>,

    /// Share the host's whole network [env: SBX_NET]
    #[arg(long, help_heading = NETWORK)]
    pub net: bool,
    /// Reach this host: a name, *.name, address or range
    #[arg(long, value_name = "HOST[:PORT]", help_heading = NETWORK)]
    pub allow_host: Vec<HostRule>,
    /// Allow a host for such requests only: 'GET example.org/docs/**'
    #[arg(long, value_name = "REQUEST", help_heading = NETWORK)]
    pub allow_request: Vec<RequestRule>,
    /// Use the variable NAME at that host, without seeing its value
    #[arg(long, value_name = "NAME@HOST[:PORT]", help_heading = NETWORK)]
    pub secret: Vec<String>,
    /// Let git log in and sign with the ssh agent's keys, or with one
    #[arg(long, value_name = "KEY", require_equals = true, help_heading = NETWORK)]
    pub ssh_agent: Option<Option<String>>,
    /// Reach a port of the host's loopback; also INSIDE:HOST
    #[arg(long, value_name = "PORT", value_parser = parse_ports, help_heading = NETWORK)]
    pub connect: Vec<PortMap>,
    /// Offer a port on the host's loopback; also HOST:INSIDE
    #[arg(long, value_name = "PORT", value_parser = parse_ports, help_heading = NETWORK)]
    pub publish: Vec<PortMap>,

    /// Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]
    #[arg(short, long, value_name = "DURATION", value_parser = parse_timeout)]
    #[arg(help_heading = LIMITS)]
    pub timeout: Option<Limit<Duration>>,
    /// Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory, help_heading = LIMITS)]
    pub memory: Option<Limit<u64>>,
    /// 1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]
    #[arg(long, value_name = "1|2|3", value_parser = choice::<Level>(), help_heading = LIMITS)]
    #[arg(hide_possible_values = true)]
    pub level: Option<Level>,
    /// Let the command make user, PID and network namespaces
    #[arg(long, help_heading = LIMITS)]
    pub userns: bool,
    /// Run in the sandbox of this name, which lasts [env: SBX_JOIN]
    #[arg(long, value_name = "NAME", value_parser = parse_name, help_heading = LIMITS)]
    pub join: Option<String>,
    /// Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]
    #[arg(long, value_name = "NAME", value_parser = choice::<Backend>(), help_heading = LIMITS)]
    #[arg(hide_possible_values = true)]
    pub backend: Option<Backend>,
    /// Use this bubblewrap program [env: SBX_BWRAP]
    #[arg(long, value_name = "PATH", help_heading = LIMITS)]
    pub bwrap: Option<PathBuf>,
}

fn choice<T: Choice + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::names()).try_map(|name| T::parse(&name))
}

/// The options that were given: as words for another command line, and as settings.
#[derive(Default)]
struct Given {
    words: Vec<OsString>,
    settings: Vec<(&'static str, Setting)>,
}

impl Given {
    fn words<V: AsRef<OsStr>>(&mut self, flag: &str, values: impl IntoIterator<Item = V>) {
        let start = OsString::from(format!("--{flag}="));
        let word = |value: V| [&*start, value.as_ref()].into_iter().collect::<OsString>();
        self.words.extend(values.into_iter().map(word));
    }

    fn each<'a, T: Clone + 'a, V: AsRef<OsStr>>(
        &mut self,
        flag: &'static str,
        values: impl IntoIterator<Item = &'a T> + Copy,
        spell: impl Fn(&'a T) -> V,
        setting: impl Fn(T) -> Setting,
    ) {
        self.words(flag, values.into_iter().map(spell));
        self.settings.extend(values.into_iter().map(|value| (flag, setting(value.clone()))));
    }

    fn switch(&mut self, flag: &'static str, is_on: bool, setting: Setting) {
        self.words.extend(is_on.then(|| format!("--{flag}").into()));
        self.settings.extend(is_on.then_some((flag, setting)));
    }
}

impl PolicyOptions {
    /// A line for each option.
    fn given(&self) -> Result<Given> {
        let ports = |ports: &PortMap| format!("{}:{}", ports.from, ports.to);
        let time = |limit: &Limit<Duration>| limit.map_or("none".into(), format_duration);
        let size = |limit: &Limit<u64>| limit.map_or("none".into(), format_size);
        let mut given = Given::default();
        given.words("profile", &self.profile);
        given.each("read", &self.read, identity, |path| Setting::Read(Grant::literal(path)));
        given.each("write", &self.write, identity, |path| Setting::Write(Grant::literal(path)));
        given.each("hide", &self.hide, identity, |it| Setting::Hide(PathSpec::Literal(it.into())));
        given.each("home", &self.home, identity, Setting::Home);
        given.words("env", &self.env);
        for variable in &self.env {
            given.settings.push(("env", profile::variable_setting(variable)?));
        }
        given.switch("net", self.net, Setting::Mode(NetworkMode::Host));
        given.each("allow-host", &self.allow_host, HostRule::to_string, Setting::AllowHost);
        given.each(
            "allow-request",
            &self.allow_request,
            RequestRule::to_string,
            Setting::AllowRequest,
        );
        given.words("secret", &self.secret);
        // Read here, since clap would quote a value that was given by mistake.
        let secrets = Secret::from_flags(&self.secret).map_err(|why| anyhow!("--secret: {why}"))?;
        given
            .settings
            .extend(secrets.into_iter().map(|secret| ("secret", Setting::Secret(secret))));
        given.switch(
            "ssh-agent",
            self.ssh_agent == Some(None),
            Setting::SshAgent(SshAgent::AllKeys),
        );
        given.each("ssh-agent", self.ssh_agent.as_ref().unwrap_or(&None), identity, |key| {
            Setting::SshAgent(SshAgent::one_key(&key, || PathSpec::Literal((&key).into())))
        });
        given.each("connect", &self.connect, ports, Setting::Connect);
        given.each("publish", &self.publish, ports, Setting::Publish);
        given.each("timeout", &self.timeout, time, Setting::Timeout);
        given.each("memory", &self.memory, size, Setting::Memory);
        given.each("level", &self.level, |level| level.word(), Setting::Level);
        given.switch("userns", self.userns, Setting::Userns(true));
        given.words("backend", self.backend.map(Backend::word));
        given.words("bwrap", &self.bwrap);
        given.words("join", &self.join);
        Ok(given)
    }

    /// The flags, with the `SBX_*` variables filling in for those not given.
    pub fn overrides(&self) -> Result<Overrides> {
        let overrides = Overrides {
            profile: self.profile.clone(),
            settings: self.given()?.settings,
            backend: self.backend,
            bwrap: self.bwrap.clone(),
            join: self.join.clone(),
            ..Overrides::default()
        };
        overrides.with_variables(Variables::PROCESS)
    }

    /// The words that parse back to these options.
    pub fn to_flags(&self) -> Result<Vec<OsString>> {
        Ok(self.given()?.words)
    }

    pub fn builder(&self, directory: Option<PathBuf>) -> Result<Builder> {
        Ok(Builder::with_overrides(self.overrides()?, directory))
    }

    pub fn resolve(&self, place: &Place) -> Result<profile::Resolved> {
        profile::resolve(&self.overrides()?, place)
    }
}

// What belongs to one request, and not to its policy.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RequestOptions {
    /// Run in this folder
    #[arg(short = 'C', value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub directory: Option<PathBuf>,
    /// Run over SSH, on a named target or [USER@]HOST
    #[arg(long, value_name = "TARGET", value_hint = ValueHint::Hostname)]
    pub target: Option<String>,
    /// With --target: give the command a terminal
    #[arg(long, requires = "target", conflicts_with = "json")]
    tty: bool,
    /// With --target: carry the workspace there, and stage its changes here
    #[arg(long, requires = "target", conflicts_with = "onto")]
    sync: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Capture at most this much of each stream
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub max_output: Option<u64>,
    /// A label for the audit log [env: SBX_TASK]
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Keep this descriptor open in the command
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    pub keep_fd: Vec<i32>,
    /// Hold the workspace's changes for review
    #[arg(long)]
    pub stage: bool,
    /// With --stage: go on from this stage, and add to it
    #[arg(long, value_name = "ID", requires = "stage")]
    onto: Option<String>,
    /// List what the sandbox denied
    #[arg(long)]
    pub explain: bool,

    /// Approve the findings that have this scan id
    #[arg(long, value_name = "SCAN_ID", help_heading = APPROVAL)]
    pub approve: Option<String>,
    /// Approve any finding that asks [env: SBX_AUTO_APPROVE]
    #[arg(short, long, help_heading = APPROVAL)]
    yes: bool,
    /// Print the verdict; run nothing and log nothing
    #[arg(long, help_heading = APPROVAL)]
    pub dry_run: bool,
}

impl RequestOptions {
    /// `--yes`, else `SBX_AUTO_APPROVE`.
    pub fn auto_approve(&self) -> Result<bool> {
        Ok(self.yes || Variables::PROCESS.switch("SBX_AUTO_APPROVE")?.unwrap_or(false))
    }

    /// `--task`, else `SBX_TASK`.
    pub fn task(&self) -> Option<String> {
        let variable = || Some(Variables::PROCESS.get("SBX_TASK")?.to_string_lossy().into_owned());
        self.task.clone().or_else(variable)
    }

    /// With `--target`, `-C` names a folder there, unless the workspace is carried from here.
    pub fn sandbox(&self, options: &PolicyOptions) -> Result<Sandbox> {
        let builder =
            options.builder(self.directory.clone())?.target(self.target.clone(), self.sync);
        let mut sandbox = builder.may_be_nested(!self.stage && !self.explain).load()?;
        match (&mut sandbox.target, &self.onto) {
            (Some(target), onto) => (target.onto, target.has_terminal) = (onto.clone(), self.tty),
            (None, Some(id)) => {
                sandbox.place.onto = Some(crate::changes::onto(&sandbox.place, id)?)
            }
            (None, None) => {}
        }
        Ok(sandbox)
    }
}
