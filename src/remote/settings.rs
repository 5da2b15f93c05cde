//! The settings file, and the targets that it names.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use crate::host::{self, Dirs};
use crate::policy::units::parse_duration;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;
const LOST_AFTER: Duration = Duration::from_secs(30);
const LOST_AFTER_RANGE: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(24 * 3600);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    #[serde(rename = "version")]
    _version: Option<u32>,
    targets: BTreeMap<String, Entry>,
}

/// Read alone and first, since a later version's keys would otherwise look like typos.
#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    host: Option<String>,
    user: Option<String>,
    port: Option<NonZeroU16>,
    key_file: Option<String>,
    ssh_options: Vec<String>,
    profile: Option<String>,
    folder: Option<String>,
    sbx: Option<String>,
    lost_after: Option<String>,
}

/// A machine to run on. Nothing in it can be read as an option of ssh, or as shell syntax.
#[derive(Clone, Debug)]
pub struct Target {
    /// As the user wrote it.
    pub name: String,
    /// Stands in when no flag or variable names a profile.
    pub profile: Option<OsString>,
    /// The target's stage to go on from.
    pub onto: Option<String>,
    pub(super) syncs: bool,
    /// `--tty`.
    pub has_terminal: bool,
    pub(super) destination: String,
    /// For ssh, before the destination.
    pub(super) arguments: Vec<OsString>,
    /// On the target, where a relative one starts at the home folder.
    pub(super) folder: PathBuf,
    pub(super) sbx: Option<String>,
    pub(super) lost_after: Duration,
}

impl Target {
    /// The settings file's target of this name, or else the host `[USER@]HOST`.
    pub fn find(name: &str, dirs: &Dirs) -> Result<Self> {
        let file = dirs.settings.as_ref().map(|folder| folder.join("config.toml"));
        if let Some(file) = file.filter(|file| file.symlink_metadata().is_ok()) {
            let text = host::read_text(&file, MAX_BYTES)?;
            let mut settings = parse(&text).with_context(|| file.display().to_string())?;
            if let Some(entry) = settings.targets.remove(name) {
                return Self::new(name, entry, dirs)
                    .with_context(|| format!("{}: [targets.{name}]", file.display()));
            }
        }
        Self::new(name, Entry::default(), dirs).context("--target")
    }

    /// `--sync`: commands run in a copy of the workspace.
    pub fn syncing(self) -> Self {
        Self { syncs: true, ..self }
    }

    /// `-C DIR`. A relative one starts at the target's own folder.
    pub fn in_folder(mut self, folder: Option<&Path>) -> Self {
        if let Some(folder) = folder {
            let is_rooted = folder.has_root() || folder.starts_with("~");
            if is_rooted || self.folder.as_os_str().is_empty() {
                self.folder = folder.into();
            } else {
                // `join` would write this machine's separator.
                self.folder.as_mut_os_string().extend(["/".as_ref(), folder.as_os_str()]);
            }
        }
        self
    }

    fn new(name: &str, entry: Entry, dirs: &Dirs) -> Result<Self> {
        let destination = entry.host.unwrap_or_else(|| name.into());
        ensure!(
            is_destination(&destination),
            "`{destination}` is not a host; write [USER@]HOST, or the name of a target in config.toml"
        );
        let mut arguments: Vec<OsString> = Vec::new();
        if let Some(user) = entry.user {
            ensure!(is_destination(&user), "`{user}` is not a user's name");
            arguments.extend(["-l".into(), user.into()]);
        }
        if let Some(port) = entry.port {
            arguments.extend(["-p".into(), port.to_string().into()]);
        }
        if let Some(file) = entry.key_file {
            let file = local_path(&file, dirs)?;
            ensure!(file.exists(), "key_file: {} does not exist", file.display());
            arguments.extend(["-i".into(), file.into()]);
        }
        for option in entry.ssh_options {
            ensure!(
                option.starts_with(|c: char| c.is_ascii_alphabetic())
                    && option.contains(['=', ' ']),
                "ssh_options: write `{option}` as a line of ssh_config, such as \"ProxyJump=bastion\""
            );
            arguments.extend(["-o".into(), option.into()]);
        }
        if let Some(path) = &entry.sbx {
            // No one way of quoting these suits every login shell.
            let is_special = |c: char| c.is_control() || "'\"`$\\!".contains(c);
            ensure!(
                !path.is_empty() && !path.contains(is_special),
                "sbx: give a path with no quote, backslash, `$` or `!` in it"
            );
        }
        let lost_after = match entry.lost_after {
            Some(text) => parse_duration(&text).map_err(|error| anyhow!("lost_after: {error}"))?,
            None => LOST_AFTER,
        };
        ensure!(LOST_AFTER_RANGE.contains(&lost_after), "lost_after: give between 1s and 24h");
        let profile = entry.profile.map(|text| match crate::profile::as_name(text.as_ref()) {
            Some(name) => Ok(name.into()),
            None => local_path(&text, dirs).map(OsString::from),
        });
        Ok(Self {
            name: name.into(),
            profile: profile.transpose()?,
            onto: None,
            syncs: false,
            has_terminal: false,
            destination,
            arguments,
            folder: entry.folder.unwrap_or_default().into(),
            sbx: entry.sbx,
            lost_after,
        })
    }
}

fn parse(text: &str) -> Result<Settings> {
    let locate = |error: toml::de::Error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(start).filter(|byte| *byte == b'\n').count() + 1;
        anyhow!("line {line}: {}", error.message())
    };
    match toml::from_str::<Versioned>(text).map_err(locate)?.version {
        None | Some(VERSION) => toml::from_str(text).map_err(locate),
        Some(other) => bail!("this sbx reads version {VERSION}, not {other}; upgrade sbx"),
    }
}

/// ssh may paste a host or a user into a ProxyCommand, so shell syntax is refused too.
fn is_destination(text: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "._-+:/%[]".contains(c);
    text.trim_start_matches("ssh://")
        .split('@')
        .all(|part| !part.is_empty() && !part.starts_with('-') && part.chars().all(is_plain))
}

/// A relative path starts at the settings folder.
fn local_path(text: &str, dirs: &Dirs) -> Result<PathBuf> {
    let (base, rest) = match text.strip_prefix("~/") {
        Some(rest) => (&dirs.home, rest),
        None => (&dirs.settings, text),
    };
    Ok(base.as_ref().context("there is no home folder; set HOME")?.join(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destination_is_never_an_option_or_shell_text() {
        for text in ["box", "me@box.example", "me@corp@10.0.0.1", "ssh://me@[::1]:2222"] {
            assert!(is_destination(text), "{text}");
        }
        for text in ["", "-v", "me@-v", "ssh://-v", "@box", "me@", "a b", "a;b", "$(a)", "a\n"] {
            assert!(!is_destination(text), "{text}");
        }
    }

    #[test]
    fn a_relative_folder_starts_at_the_targets_own() {
        let folder = |own: &str, given: &str| {
            let entry = Entry { folder: Some(own.into()), ..Entry::default() };
            let target = Target::new("box", entry, &Dirs::default()).unwrap();
            target.in_folder(Some(given.as_ref())).folder.display().to_string()
        };
        assert_eq!(folder("/srv/app", "web"), "/srv/app/web");
        assert_eq!(folder("/srv/app", "/opt"), "/opt");
        assert_eq!(folder("/srv/app", "~/web"), "~/web");
        assert_eq!(folder("", "web"), "web");
    }
}
