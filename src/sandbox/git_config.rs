//! git's private copy of a repository's config, and the way back for what is safe in it.
//!
//! A symlink to the copy is mounted over the file. git locks and renames beside the copy.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::inside::Inside;
use super::mounts::{Cover, Covers};
use crate::git::merge::{Merged, merge};
use crate::git::settings::{Key, Values};
use crate::host::look::{Host, Machine};
use crate::plan::{Plan, Reason};
use crate::secrets::Redactor;

const FOLDER: &str = "/run/sbx/git";
/// A larger config stays read-only.
const MAX_BYTES: u64 = 1 << 20;
const LOCK_TRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(10);
const MOST_COMMANDS: usize = 6;

pub struct PrivateConfig {
    /// The user's file.
    pub path: PathBuf,
    pub copy: PathBuf,
    pub link: PathBuf,
    /// What the copy held when it was last looked at.
    pub base: Vec<u8>,
}

/// What a command did to its copy.
#[derive(Serialize, Deserialize)]
pub struct Edit {
    pub path: std::ffi::OsString,
    base: Vec<u8>,
    edited: Vec<u8>,
}

impl PrivateConfig {
    /// One for each config that `covers` keeps read-only for git's sake. Its cover becomes a link.
    pub fn all(plan: &Plan, covers: &mut Covers, earlier: usize) -> Vec<Self> {
        let mut all = Vec::new();
        for (path, text) in &plan.git_configs {
            let is_gits = plan
                .view
                .at(path)
                .is_some_and(|mount| mount.cause.reason == Reason::VersionControl);
            let copy = Path::new(FOLDER).join((earlier + all.len()).to_string());
            if let Some(cover @ Cover::ReadOnly) = covers.get_mut(path)
                && is_gits
                && text.len() as u64 <= MAX_BYTES
                && plan.view.is_private(&copy)
            {
                let link = copy.with_extension("link");
                *cover = Cover::Link(link.clone());
                all.push(Self { path: path.clone(), copy, link, base: text.clone() });
            }
        }
        all
    }

    /// Makes the copy and its link, in a sandbox that runs already.
    pub fn plant(&self, inside: &Inside) -> io::Result<()> {
        inside.replace(&self.copy, &self.base)?;
        inside.symlink(&self.copy, &self.link)
    }

    /// What has been done to the copy since the last call.
    pub fn take_edit(&mut self, inside: &Inside) -> Result<Option<Edit>> {
        let edited = inside.read(&self.copy, MAX_BYTES).with_context(|| {
            format!(
                "cannot read the sandbox's copy of {}, so no change to it is kept",
                self.path.display()
            )
        })?;
        let base = std::mem::replace(&mut self.base, edited.clone());
        Ok((edited != base).then(|| Edit { path: self.path.clone().into(), base, edited }))
    }

    /// Makes the copy the same as the user's file again, for the next command.
    pub fn refresh(&mut self, inside: &Inside, is_broken: bool) -> Result<()> {
        let failed = || format!("cannot renew the sandbox's copy of {}", self.path.display());
        if let Some(text) = Machine::default().read(&self.path, MAX_BYTES).with_context(failed)?
            && (is_broken || text != self.base)
        {
            inside.replace(&self.copy, &text).with_context(failed)?;
            self.base = text;
        }
        Ok(())
    }
}

impl Edit {
    /// Merges it into the user's file, and returns what there is to say.
    pub fn apply(&self) -> Vec<String> {
        let path = Path::new(&self.path);
        match self.merge_under_lock(path) {
            Ok(merged) => describe(path, &merged),
            Err(error) => {
                vec![format!("the changes to {} are not kept: {error:#}", path.display())]
            }
        }
    }

    fn merge_under_lock(&self, path: &Path) -> Result<Merged> {
        ensure!(path.canonicalize()? == path, "a symlink now leads to it");
        let lock = path.with_added_extension("lock");
        let mut file =
            take_lock(&lock).with_context(|| format!("cannot create {}", lock.display()))?;
        let mut is_renamed = false;
        let mut write = || {
            let current = Machine::default().read(path, MAX_BYTES)?.context("it is gone")?;
            let merged =
                merge(&self.base, &self.edited, &current).context("git could not read them")?;
            if merged.text != current {
                file.write_all(&merged.text)?;
                file.set_permissions(path.metadata()?.permissions())?;
                fs::rename(&lock, path)?;
                is_renamed = true;
            }
            Ok(merged)
        };
        let result = write();
        if !is_renamed {
            fs::remove_file(&lock)?;
        }
        result
    }
}

fn take_lock(lock: &Path) -> io::Result<File> {
    for _ in 1..LOCK_TRIES {
        match File::create_new(lock) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                std::thread::sleep(LOCK_PAUSE)
            }
            other => return other,
        }
    }
    File::create_new(lock)
}

fn describe(path: &Path, merged: &Merged) -> Vec<String> {
    let shown = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut lines: Vec<_> = (merged.new_remotes.iter())
        .map(|(name, url)| format!("the git remote {} was added, at {}", shown(name), shown(url)))
        .collect();
    if !merged.refused.is_empty() {
        let commands = merged.refused.iter().flat_map(|(key, values)| commands(path, key, values));
        let mut commands: Vec<_> = commands.take(MOST_COMMANDS + 1).collect();
        commands.iter_mut().skip(MOST_COMMANDS).for_each(|rest| *rest = "and more".into());
        lines.push(format!(
            "a change to git's config is not kept, as sbx cannot rule out that it runs a program or \
             redirects a push; to make it, run outside the sandbox: {}",
            commands.join("; ")
        ));
    }
    lines
}

/// The commands that give `key` these values.
fn commands(path: &Path, key: &Key, values: &Values) -> Vec<String> {
    let command = |option: Option<&str>, value: Option<&[u8]>| {
        let mut words: Vec<std::ffi::OsString> = vec!["git".into(), "config".into()];
        if path.iter().any(|part| part == "modules") {
            words.extend(["--file".into(), path.into()]);
        }
        words.extend(option.map(Into::into));
        words.push(key.to_string().into());
        words.extend(value.map(|value| String::from_utf8_lossy(value).into_owned().into()));
        Redactor::default().argv(&words)
    };
    let text = |value: &'_ Option<Vec<u8>>| value.clone().unwrap_or("true".into());
    match values.split_first() {
        None => vec![command(Some("--unset-all"), None)],
        Some((only, [])) => vec![command(None, Some(&text(only)))],
        Some((first, rest)) => {
            let added = rest
                .iter()
                .take(MOST_COMMANDS)
                .map(|value| command(Some("--add"), Some(&text(value))));
            [command(Some("--replace-all"), Some(&text(first)))].into_iter().chain(added).collect()
        }
    }
}
