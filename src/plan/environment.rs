//! The variables that the command gets. Nothing here has an effect.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::view::View;
use crate::host::programs::{SHIM_SWITCH, SHIMS, STANDARD_PATH, without_shims};
use crate::policy::glob::{has_wildcard, wildcards_match};
use crate::policy::{Access, Env, Inherit};
use crate::secrets::is_secret_variable;
use crate::settings::variables;

/// A program that finds one of these expects to reach what it names, and has a default without.
const POINTERS: &[(&str, Access)] = &[
    ("TMPDIR", Access::Write),
    ("TMP", Access::Write),
    ("TEMP", Access::Write),
    ("XDG_RUNTIME_DIR", Access::Write),
    ("XDG_CACHE_HOME", Access::Write),
    ("XDG_STATE_HOME", Access::Write),
    ("XDG_CONFIG_HOME", Access::Read),
    ("XDG_DATA_HOME", Access::Read),
    ("GIT_CONFIG_GLOBAL", Access::Read),
    ("CLAUDE_CONFIG_DIR", Access::Write),
    ("CODEX_HOME", Access::Write),
    ("GEMINI_CLI_HOME", Access::Write),
    ("SSH_AUTH_SOCK", Access::Read),
];

#[derive(Clone, Debug, Default)]
pub struct Variables(pub BTreeMap<OsString, OsString>);

impl Variables {
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    /// The value, if it is an absolute path.
    pub fn path(&self, name: &str) -> Option<&Path> {
        self.get(name).map(Path::new).filter(|path| path.is_absolute())
    }

    /// The absolute entries of `PATH`, but for sbx's shims.
    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> + use<'_> {
        let path = self.get("PATH").unwrap_or(STANDARD_PATH.as_ref());
        std::env::split_paths(path).filter(|entry| entry.is_absolute() && !entry.ends_with(SHIMS))
    }

    pub fn shim_folders(&self) -> impl Iterator<Item = PathBuf> + use<'_> {
        let path = self.get("PATH").unwrap_or_default();
        std::env::split_paths(path).filter(|entry| entry.is_absolute() && entry.ends_with(SHIMS))
    }

    /// A command is confined already, so it gets the real programs.
    fn leave_shims_out(&mut self) {
        if let Some(path) = self.get("PATH").and_then(without_shims) {
            self.set("PATH", path);
        }
        self.0.retain(|name, value| {
            !(name.as_bytes().starts_with(b"BASH_FUNC_") && value.to_string_lossy().contains(SHIMS))
        });
        self.set(SHIM_SWITCH, "0");
    }

    /// make 4.4 shares its job slots through a FIFO in the temporary folder.
    pub fn jobserver_fifo(&self) -> Option<&Path> {
        let mut words = self.get("MAKEFLAGS")?.as_bytes().rsplit(|byte| *byte == b' ');
        let path = words.find_map(|word| word.strip_prefix(b"--jobserver-auth=fifo:"))?;
        Some(Path::new(OsStr::from_bytes(path))).filter(|path| path.is_absolute())
    }

    /// What `env` lets through, before its `set`. A command needs a `PATH` whatever else it lacks.
    pub fn inherited(&self, env: &Env, has_toolchains: bool) -> Self {
        let is_passed = |(name, value): &(&OsString, &OsString)| {
            let rules = || env.pass.iter().map(|rule| rule.value.as_str());
            let by_pattern = || {
                let name = name.to_string_lossy();
                rules().any(|rule| has_wildcard(rule) && wildcards_match(rule, &name))
            };
            env.inherit.value == Inherit::All
                || rules().any(|rule| *name == rule)
                || (has_toolchains && *name == "PATH")
                || ((env.inherit.value == Inherit::Filtered || by_pattern())
                    && !is_secret_variable(name, value))
        };
        let passed = self.0.iter().filter(is_passed);
        let mut inherited =
            Self(passed.map(|(name, value)| (name.clone(), value.clone())).collect());
        let is_asked_for = |name: &str| {
            env.inherit.value == Inherit::All || env.pass.iter().any(|rule| rule.value == name)
        };
        if has_toolchains {
            for (name, value) in &self.0 {
                if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                    && !is_asked_for(name)
                    && let Some(value) = variables::carried(name, value)
                {
                    inherited.set(name, value);
                }
            }
        }
        variables::mend_git_pairs(&mut inherited.0, &is_asked_for);
        if self.shim_folders().next().is_some() {
            inherited.leave_shims_out();
        }
        inherited.0.entry("PATH".into()).or_insert(STANDARD_PATH.into());
        inherited
    }

    /// Drops each variable that points at something out of reach.
    pub fn drop_dead_pointers(&mut self, view: &View) {
        for (name, needed) in POINTERS {
            let is_live = |path: &Path| {
                let is_plain = !path.components().any(|part| part == Component::ParentDir);
                is_plain && view.host_path(path).is_some() && view.access(path) >= *needed
            };
            if self.path(name).is_some_and(|path| !is_live(path)) {
                match *name {
                    "TMPDIR" => self.set(name, "/tmp"),
                    _ => drop(self.0.remove(OsStr::new(name))),
                }
            }
        }
    }
}
