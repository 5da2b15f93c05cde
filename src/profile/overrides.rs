//! Flags and `SBX_*` variables, which outrank every profile.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::choice::{Choice, parse_switch};
use super::keys::Setting;
use crate::host::Place;
use crate::policy::units::{parse_memory, parse_name, parse_timeout};
use crate::policy::{Backend, Level, NetworkMode, Origin, Policy, Sourced};

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub profile: Option<OsString>,
    /// sbx chose `profile`, and so it is no order to leave restrictions out.
    pub is_implied: bool,
    /// Each with the name of its flag, such as `read`.
    pub settings: Vec<(&'static str, Setting)>,
    pub backend: Option<Backend>,
    pub bwrap: Option<PathBuf>,
    pub join: Option<String>,
    /// The run is on another machine, where the personal file does not go.
    pub is_remote: bool,
    /// The variables that `with_variables` took values from.
    pub from_variables: Vec<&'static str>,
}

type Parse<T> = fn(&str) -> Result<T, String>;

/// A flag, the variable that stands in for it, and how that is read.
const SETTING_VARIABLES: [(&str, &str, Parse<Setting>); 5] = [
    ("level", "SBX_LEVEL", |text| Level::parse(text).map(Setting::Level)),
    ("timeout", "SBX_TIMEOUT", |text| parse_timeout(text).map(Setting::Timeout)),
    ("memory", "SBX_MEMORY", |text| parse_memory(text).map(Setting::Memory)),
    ("net", "SBX_NET", |text| parse_switch(text).map(NetworkMode::shared).map(Setting::Mode)),
    ("container", "SBX_CONTAINER", |text| parse_switch(text).map(Setting::Container)),
];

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

    fn parse<T>(self, name: &str, parse: Parse<T>) -> Result<Option<T>> {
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
        for (flag, name, parse) in SETTING_VARIABLES {
            if self.settings.iter().all(|(given, _)| *given != flag)
                && let Some(setting) = variables.parse(name, parse)?
            {
                self.settings.push((flag, setting));
                self.from_variables.push(name);
            }
        }
        if !crate::host::is_in_sandbox() {
            fill!(join, "SBX_JOIN", |name| variables.parse(name, parse_name));
        }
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
        let mut settings = self.settings.clone();
        // As in a file, the mode replaces what is inherited, and never a rule given beside it.
        settings.sort_by_key(|(_, setting)| !matches!(setting, Setting::Mode(_)));
        settings.into_iter().for_each(|(flag, setting)| setting.apply(policy, self.origin(flag)));

        if self.is_remote {
            let is_flag = self.join.is_some() && !self.from_variables.contains(&"SBX_JOIN");
            ensure!(
                !is_flag,
                "--join names a sandbox of this machine, and cannot go with --target"
            );
        }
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

/// Equal for two requests that must resolve to the same walls.
pub fn signature(overrides: &Overrides, place: &Place) -> String {
    let file = overrides
        .profile
        .as_ref()
        .map(Path::new)
        .filter(|name| name.extension().is_some() || name.iter().count() > 1);
    let Overrides {
        profile,
        settings,
        backend,
        bwrap,
        is_implied: _,
        join: _,
        is_remote: _,
        from_variables: _,
    } = overrides;
    let starts_at_cwd = |(_, setting): &(_, Setting)| match setting {
        Setting::Read(grant) | Setting::Write(grant) => grant.source.starts_at_cwd(),
        Setting::Hide(path) => path.starts_at_cwd(),
        _ => false,
    };
    let depends_on_cwd = settings.iter().any(starts_at_cwd) || file.is_some_and(Path::is_relative);
    let cwd = depends_on_cwd.then_some(place.cwd.as_os_str());
    // A flag and its variable ask for the same, wherever they come among the rest.
    let mut settings: Vec<_> = settings.iter().collect();
    settings.sort_by_key(|(flag, _)| *flag);
    serde_json::json!([cwd, profile, settings, backend, bwrap.as_deref().map(Path::as_os_str)])
        .to_string()
}

/// The value of `--env`: `NAME` or `NAME=VALUE`.
pub fn variable_setting(text: &OsStr) -> Result<Setting> {
    let bytes = text.as_encoded_bytes();
    let end = bytes.iter().position(|byte| *byte == b'=').unwrap_or(bytes.len());
    let name = (str::from_utf8(&bytes[..end]).ok().filter(|name| !name.is_empty()))
        .context("--env needs a variable's name: NAME or NAME=VALUE")?;
    let Some(value) = bytes.get(end + 1..) else { return Ok(Setting::Pass(name.into())) };
    #[cfg(unix)]
    let value = <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(value).to_owned();
    #[cfg(not(unix))]
    let value = String::from_utf8_lossy(value).into_owned().into();
    Ok(Setting::Set((name.into(), value)))
}
