//! The options that `run` and `check` share.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::ValueHint;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::api::{Builder, Sandbox};
use crate::host::Place;
use crate::policy::units::{
    format_duration, format_size, parse_memory, parse_name, parse_ports, parse_size, parse_timeout,
};
use crate::policy::{Backend, Checkpoints, Group, HostRule, Level, PortMap, RequestRule};
use crate::profile::{self, Choice, Variables};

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
    /// Record the workspace for `sbx rewind`; =5m at intervals too, or =off
    #[arg(long, value_name = "EVERY", require_equals = true, help_heading = ACCESS)]
    #[arg(num_args = 0..=1, default_missing_value = "on")]
    pub checkpoint: Option<Checkpoints>,
    /// Pass a variable in, or set it
    #[arg(short, long, value_name = "NAME[=VALUE]", help_heading = ACCESS)]
    pub env: Vec<OsString>,

    /// Share the host's whole network [env: SBX_NET]
    #[arg(long, help_heading = NETWORK)]
    pub net: bool,
    /// Reach this host: a name, *.name, address, range, or a group such as @npm
    #[arg(long, value_name = "HOST[:PORT]", help_heading = NETWORK)]
    #[arg(value_parser = HostParser, hide_possible_values = true)]
    pub allow_host: Vec<HostRule>,
    /// Hold a connection to any other host, and ask
    #[arg(long, help_heading = NETWORK, conflicts_with = "net")]
    pub ask: bool,
    /// Allow a host for such requests only: 'GET example.org/docs/**'
    #[arg(long, value_name = "REQUEST", help_heading = NETWORK)]
    pub allow_request: Vec<RequestRule>,
    /// Use the variable NAME at that host, without seeing its value
    #[arg(long, value_name = "NAME@HOST[:PORT]", help_heading = NETWORK)]
    pub secret: Vec<String>,
    /// Let git use your login at that host, without seeing it
    #[arg(long, value_name = "HOST[:PORT]", help_heading = NETWORK)]
    pub git_login: Vec<String>,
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
    /// Share the job's own container under landlock [env: SBX_CONTAINER]
    #[arg(long, help_heading = LIMITS)]
    pub container: bool,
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

/// It takes any host, and gives a shell the groups to complete.
#[derive(Clone)]
pub struct HostParser;

impl TypedValueParser for HostParser {
    type Value = HostRule;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<HostRule, clap::Error> {
        (|text: &str| text.parse::<HostRule>()).parse_ref(command, argument, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Group::ALL.into_iter().map(|group| PossibleValue::new(group.name()))))
    }
}

fn choice<T: Choice + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::names()).try_map(|name| T::parse(&name))
}

impl PolicyOptions {
    /// The flags, with the `SBX_*` variables filling in for those not given.
    pub fn builder(&self, directory: Option<PathBuf>) -> Result<Builder> {
        let mut it = directory.into_iter().fold(Sandbox::builder(), Builder::directory);
        it = self.profile.iter().fold(it, Builder::profile);
        it = self.read.iter().fold(it, Builder::read);
        it = self.write.iter().fold(it, Builder::write);
        it = self.hide.iter().fold(it, Builder::hide);
        it = self.home.as_deref().into_iter().fold(it, Builder::home);
        it = match self.checkpoint {
            Some(Checkpoints::Every(interval)) => it.checkpoint_every(interval),
            Some(when) => it.checkpoint(when == Checkpoints::Once),
            None => it,
        };
        it = self.env.iter().fold(it, Builder::env);
        if self.net {
            it = it.net(true);
        }
        it = self.allow_host.iter().map(HostRule::to_string).fold(it, Builder::allow_host);
        if self.ask {
            it = it.ask(true);
        }
        it = self.allow_request.iter().map(RequestRule::to_string).fold(it, Builder::allow_request);
        it = self.secret.iter().fold(it, Builder::secret);
        it = self.git_login.iter().fold(it, Builder::git_login);
        it = self.ssh_agent.iter().map(Option::as_deref).fold(it, Builder::ssh_agent);
        it = self.connect.iter().fold(it, |it, ports| it.connect_mapped(ports.from, ports.to));
        it = self.publish.iter().fold(it, |it, ports| it.publish(ports.from, ports.to));
        it = self.timeout.into_iter().fold(it, Builder::timeout);
        it = self.memory.into_iter().fold(it, Builder::memory);
        it = self.level.into_iter().fold(it, Builder::level);
        if self.userns {
            it = it.userns(true);
        }
        if self.container {
            it = it.container(true);
        }
        it = self.backend.into_iter().fold(it, Builder::backend);
        it = self.bwrap.iter().fold(it, Builder::bwrap);
        Ok(it.join(self.join.as_deref()).read_variables()?)
    }

    /// The words that parse back to these options, but for `--join`.
    pub fn to_flags(&self) -> Vec<OsString> {
        fn each(flag: &str, values: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<OsString> {
            let start = OsString::from(format!("--{flag}="));
            values.into_iter().map(|it| OsString::from_iter([&*start, it.as_ref()])).collect()
        }
        let switch = |flag, is_on| if is_on { vec![format!("--{flag}").into()] } else { vec![] };
        let ports = |ports: &PortMap| format!("{}:{}", ports.from, ports.to);
        let words = [
            each("profile", &self.profile),
            each("read", &self.read),
            each("write", &self.write),
            each("hide", &self.hide),
            each("home", &self.home),
            each("checkpoint", self.checkpoint.map(|when| when.to_string())),
            each("env", &self.env),
            switch("net", self.net),
            switch("ask", self.ask),
            each("allow-host", self.allow_host.iter().map(HostRule::to_string)),
            each("allow-request", self.allow_request.iter().map(RequestRule::to_string)),
            each("secret", &self.secret),
            each("git-login", &self.git_login),
            switch("ssh-agent", self.ssh_agent == Some(None)),
            each("ssh-agent", self.ssh_agent.iter().flatten()),
            each("connect", self.connect.iter().map(ports)),
            each("publish", self.publish.iter().map(ports)),
            each("timeout", self.timeout.map(|it| it.map_or("none".into(), format_duration))),
            each("memory", self.memory.map(|it| it.map_or("none".into(), format_size))),
            each("level", self.level.map(Level::word)),
            switch("userns", self.userns),
            switch("container", self.container),
            each("backend", self.backend.map(Backend::word)),
            each("bwrap", &self.bwrap),
        ];
        words.concat()
    }

    /// For the commands that inspect a policy, and start no sandbox.
    pub fn resolve(&self, place: &Place) -> Result<profile::Resolved> {
        profile::resolve(self.builder(None)?.internal_overrides(), place)
    }
}

// What belongs to one request, and not to its policy.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RequestOptions {
    /// Run in this folder
    #[arg(short = 'C', value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub directory: Option<PathBuf>,
    /// Start in this folder of the workspace, with the same grants
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with = "target")]
    start_in: Option<PathBuf>,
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
        let mut builder = options.builder(self.directory.clone())?.sync(self.sync).tty(self.tty);
        builder = self.target.iter().fold(builder, Builder::target);
        builder = self.onto.iter().fold(builder, Builder::onto);
        let sandbox = builder.allow_nested(!self.stage && !self.explain).load()?;
        match &self.start_in {
            Some(folder) => Ok(sandbox.start_in(folder)?),
            None => Ok(sandbox),
        }
    }
}
