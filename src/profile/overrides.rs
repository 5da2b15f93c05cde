//! Flags and `SBX_*` variables, which outrank every profile.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::choice::{Choice, parse_switch};
use super::setting::Setting;
use crate::host::Place;
use crate::policy::units::{parse_memory, parse_timeout};
use crate::policy::{
    Backend, Grant, HostRule, Level, NetworkMode, Origin, PathSpec, Policy, PortMap, Sourced,
};

/// Each field is the flag of its name.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub profile: Option<OsString>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub hide: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub env: Vec<OsString>,
    pub net: Option<bool>,
    pub allow_hosts: Vec<HostRule>,
    pub connect: Vec<PortMap>,
    pub publish: Vec<PortMap>,
    /// `Some(None)` is "none".
    pub timeout: Option<Option<Duration>>,
    pub memory: Option<Option<u64>>,
    pub level: Option<Level>,
    pub backend: Option<Backend>,
    pub bwrap: Option<PathBuf>,
    /// The variables that `with_variables` took values from.
    pub from_variables: Vec<&'static str>,
}

/// Where variables are looked up.
#[derive(Clone, Copy)]
pub struct Variables<'a>(pub &'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    pub const PROCESS: Variables<'static> = Variables(&|name| std::env::var_os(name));

    /// An empty variable is unset.
    pub fn get(self, name: &str) -> Option<OsString> {
        self.0(name).filter(|value| !value.is_empty())
    }

    pub fn switch(self, name: &str) -> Result<Option<bool>> {
        self.parse(name, parse_switch)
    }

    fn parse<T>(self, name: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>> {
        let parsed = self.get(name).map(|value| parse(&value.to_string_lossy()));
        parsed.transpose().map_err(|error| anyhow!("{name}: {error}"))
    }
}

impl Overrides {
    /// Fills what no flag set from the `SBX_*` variables.
    pub fn with_variables(mut self, variables: Variables) -> Result<Self> {
        macro_rules! fill {
            ($field:ident, $name:literal, $read:expr) => {
                if self.$field.is_none() {
                    self.$field = $read($name)?;
                    self.from_variables.extend(self.$field.is_some().then_some($name));
                }
            };
        }
        fill!(profile, "SBX_PROFILE", |name| anyhow::Ok(variables.get(name)));
        fill!(level, "SBX_LEVEL", |name| variables.parse(name, Level::parse));
        fill!(timeout, "SBX_TIMEOUT", |name| variables.parse(name, parse_timeout));
        fill!(memory, "SBX_MEMORY", |name| variables.parse(name, parse_memory));
        fill!(net, "SBX_NET", |name| variables.switch(name));
        // Each of these flags says which backend runs, so it outranks the other's variable too.
        if self.bwrap.is_none() {
            fill!(backend, "SBX_BACKEND", |name| variables.parse(name, Backend::parse));
        }
        if self.backend.is_none_or(|backend| backend == Backend::Bwrap) {
            fill!(bwrap, "SBX_BWRAP", |name| anyhow::Ok(variables.get(name).map(PathBuf::from)));
        }
        Ok(self)
    }

    /// `--timeout`, or `SBX_TIMEOUT` if that gave the value.
    pub(super) fn origin(&self, flag: &str) -> Origin {
        let is_for_flag = |name: &&&str| name["SBX_".len()..].eq_ignore_ascii_case(flag);
        match self.from_variables.iter().find(is_for_flag) {
            Some(name) => Origin::Variable((*name).into()),
            None => Origin::Flag(format!("--{flag}")),
        }
    }

    pub(super) fn apply(&self, policy: &mut Policy, place: &Place) -> Result<()> {
        let literal = |path: &PathBuf| PathSpec::Literal(path.into());
        let grant = |path| Grant { source: literal(path), target: None, optional: false };
        let mode = |host| if host { NetworkMode::Host } else { NetworkMode::Off };
        let variables: Vec<_> = self.env.iter().map(|one| variable(one)).collect::<Result<_>>()?;
        let mut set = |flag: &str, settings: &mut dyn Iterator<Item = Setting>| {
            settings.for_each(|setting| setting.apply(policy, self.origin(flag)));
        };
        set("read", &mut self.read.iter().map(grant).map(Setting::Read));
        set("write", &mut self.write.iter().map(grant).map(Setting::Write));
        set("hide", &mut self.hide.iter().map(literal).map(Setting::Hide));
        set("env", &mut variables.into_iter());
        set("net", &mut self.net.into_iter().map(mode).map(Setting::Mode));
        set("allow-host", &mut self.allow_hosts.iter().cloned().map(Setting::AllowHost));
        set("connect", &mut self.connect.iter().copied().map(Setting::Connect));
        set("publish", &mut self.publish.iter().copied().map(Setting::Publish));
        set("timeout", &mut self.timeout.into_iter().map(Setting::Timeout));
        set("memory", &mut self.memory.into_iter().map(Setting::Memory));
        set("level", &mut self.level.into_iter().map(Setting::Level));

        let routing = &mut policy.routing;
        routing.backend = self.backend.map(|backend| Sourced::new(backend, self.origin("backend")));
        if let Some(program) = &self.bwrap {
            let origin = self.origin("bwrap");
            let named = routing.backend.get_or_insert(Sourced::new(Backend::Bwrap, origin.clone()));
            ensure!(
                named.value == Backend::Bwrap,
                "{origin} does not go with {} {}; drop one of them",
                named.origin,
                named.value
            );
            let is_path = program.components().count() > 1;
            let program = if is_path { place.cwd.join(program) } else { program.clone() };
            routing.bwrap = Some(Sourced::new(program, origin));
        }
        Ok(())
    }
}

fn variable(text: &OsStr) -> Result<Setting> {
    let bytes = text.as_encoded_bytes();
    let end = bytes.iter().position(|byte| *byte == b'=').unwrap_or(bytes.len());
    let name = (str::from_utf8(&bytes[..end]).ok().filter(|name| !name.is_empty()))
        .context("--env needs a variable's name: NAME or NAME=VALUE")?;
    let Some(value) = bytes.get(end + 1..) else { return Ok(Setting::Pass(name.into())) };
    #[cfg(unix)]
    let value = <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(value).to_owned();
    #[cfg(not(unix))]
    let value = String::from_utf8_lossy(value).into_owned().into();
    Ok(Setting::Set(name.into(), value))
}
