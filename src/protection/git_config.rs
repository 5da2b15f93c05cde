//! git's private copy of a repository's config, and the way back for what is safe in it.
//!
//! The copy is a regular file that is mounted over the user's, so an archive of `.git` is whole. git
//! saves by renaming its lock over the config, which the kernel refuses for a mount point. So the
//! monitor mounts the new version instead. The lock is the same file inside and outside, and keeps
//! git's writers and sbx's apart wherever they run.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result};

use crate::git::config;
use crate::git::edit::{Edit, Lock, MAX_BYTES};
use crate::git::logins;
use crate::git::settings::Settings;
use crate::host::look::{Host, Machine};
use crate::plan::{Plan, Reason};
use crate::sandbox::inside::Inside;
use crate::sandbox::monitor::{Answer, Rename};
use crate::sandbox::mounts::{self, Cover, Covers};
use crate::sandbox::private_copy::PrivateCopy;

const FOLDER: &str = "/run/sbx/git";

/// The session and the monitor's thread share these.
#[derive(Default)]
pub struct GitConfigs {
    configs: Mutex<Vec<Config>>,
    /// The folder in which each save is noted until it is merged, in case sbx is killed.
    journal: OnceLock<PathBuf>,
}

struct Config {
    /// The user's file.
    path: PathBuf,
    /// The newest version that was mounted. A command may have written to it since.
    copy: PrivateCopy,
    /// What the copy held when its changes were last taken.
    base: Vec<u8>,
    /// Changes that have not been taken, and that the copy no longer holds.
    earlier: Vec<Edit>,
    /// The user's file as it was when the copy was last mounted by a save or a refresh.
    users: Vec<u8>,
    is_staged: bool,
}

impl GitConfigs {
    /// Gives a copy to each config that `covers` keeps read-only for git's sake, and returns those
    /// copies. They must be planted before the covers are mounted.
    pub fn add(&self, plan: &Plan, covers: &mut Covers) -> Vec<PrivateCopy> {
        let mut configs = self.lock();
        let mut copies = Vec::new();
        for (path, text) in &plan.git_configs {
            let reason = plan.view.at(path).map(|mount| mount.cause.reason);
            let link = Path::new(FOLDER).join(configs.len().to_string());
            if let Some(cover @ Cover::ReadOnly) = covers.get_mut(path)
                && reason == Some(Reason::VersionControl)
                && text.len() as u64 <= MAX_BYTES
                && plan.view.is_private(&link)
            {
                *cover = Cover::Copy(link.clone());
                let mode =
                    path.metadata().map_or(0o644, |about| about.permissions().mode() & 0o666);
                let base = logins::leave_out(text);
                let copy = PrivateCopy { link, version: 0, bytes: base.clone(), mode };
                copies.push(copy.clone());
                configs.push(Config {
                    path: path.clone(),
                    copy,
                    base,
                    earlier: Vec::new(),
                    users: text.clone(),
                    is_staged: !path.parent().is_some_and(|up| plan.view.writes_through(up)),
                });
            }
        }
        copies
    }

    pub fn keep_journal_in(&self, folder: PathBuf) {
        self.journal.get_or_init(|| folder);
    }

    /// Call it once the edits have been taken and merged.
    pub fn clear_journal(&self) {
        if let Some(folder) = self.journal.get() {
            // To merge an edit a second time changes nothing.
            let _ = Edit::forget(folder);
        }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.lock().iter().map(|config| config.path.clone()).collect()
    }

    /// Carries out a rename onto a config, from the folder that holds it. `None` for any other.
    pub fn save(&self, inside: &Inside, call: &Rename) -> Option<Answer> {
        if !call.is_plain || call.from.parent() != call.to.parent() || call.from == call.to {
            return None;
        }
        let mut configs = self.lock();
        let config = configs.iter_mut().find(|config| config.path == call.to)?;
        let journal = self.journal.get().filter(|_| !config.is_staged);
        let saved =
            inside.read(&call.from, MAX_BYTES).and_then(|text| config.save(inside, text, journal));
        Some(match saved.and_then(|()| inside.remove(&call.from)) {
            Ok(()) => Answer::Succeed,
            Err(error) => Answer::Fail(error.raw_os_error().unwrap_or(libc::EBUSY)),
        })
    }

    /// What has been done to the copy of `path` since the last call.
    pub fn take_edits(&self, inside: &Inside, path: &Path) -> Result<Vec<Edit>> {
        let mut configs = self.lock();
        let Some(config) = configs.iter_mut().find(|it| it.path == path) else {
            return Ok(Vec::new());
        };
        let edited = config.read(inside).context("cannot read the sandbox's copy")?;
        config.set_aside(edited.clone(), edited);
        Ok(std::mem::take(&mut config.earlier))
    }

    /// Makes the copy the same as the user's file again, less its logins, for the next command.
    pub fn refresh(&self, inside: &Inside, path: &Path, may_have_git: bool) -> Result<()> {
        let users = Machine::default().read(path, MAX_BYTES)?.map(|text| logins::leave_out(&text));
        let is_fresh = |config: &Config| {
            config.path == path
                && Some(&config.base) == users.as_ref()
                && config.read(inside).is_ok()
        };
        if users.is_none() || self.lock().iter().any(is_fresh) {
            return Ok(());
        }
        // A git that had read the old copy would write it back. One that holds the lock is not waited
        // for, since a git that was killed leaves it behind, and a later call renews the copy.
        let lock = if may_have_git { Lock::try_take(path)? } else { None };
        if may_have_git && lock.is_none() {
            return Ok(());
        }
        let mut configs = self.lock();
        let Some(config) = configs.iter_mut().find(|it| it.path == path) else { return Ok(()) };
        // Another command has changed it again, and the copy is renewed when that one is settled.
        if config.read(inside).is_ok_and(|now| now != config.base) {
            return Ok(());
        }
        let users = Machine::default().read(path, MAX_BYTES)?.context("it is gone")?;
        let text = logins::leave_out(&users);
        config.mount(inside, text.clone())?;
        config.users = users;
        config.base = text;
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Config>> {
        self.configs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Config {
    fn read(&self, inside: &Inside) -> io::Result<Vec<u8>> {
        inside.read(&self.copy.file(), MAX_BYTES)
    }

    /// Notes that `base` became `edited`, and counts further changes from `next`.
    fn set_aside(&mut self, edited: Vec<u8>, next: Vec<u8>) {
        let base = std::mem::replace(&mut self.base, next);
        if edited != base {
            self.earlier.push(Edit { path: self.path.clone().into(), base, edited });
        }
    }

    /// Whoever replaces the user's file takes the copy's mount away for a moment, and a git that
    /// looks then starts from the user's file. What only the copy had must not count as deleted.
    fn save(
        &mut self,
        inside: &Inside,
        mut text: Vec<u8>,
        journal: Option<&PathBuf>,
    ) -> io::Result<()> {
        let users = Machine::default().read(&self.path, MAX_BYTES)?.unwrap_or_default();
        let mut base = self.read(inside)?;
        let may_have_its_login = logins::holds_any(&users) && logins::holds_any(&text);
        if users != self.users || may_have_its_login {
            if distance(&text, &users) < distance(&text, &base) {
                let start = logins::leave_out(&users);
                self.set_aside(std::mem::replace(&mut base, start.clone()), start);
                if may_have_its_login {
                    text = logins::leave_out(&text);
                }
            }
            self.users = users;
        }
        self.mount(inside, text.clone())?;
        if let Some(folder) = journal {
            // A full state folder must not make git fail, and the edit is merged all the same.
            let _ = Edit { path: self.path.clone().into(), base, edited: text }.stage(folder);
        }
        Ok(())
    }

    /// A reader sees the old version or the new one, as it does after a rename.
    fn mount(&mut self, inside: &Inside, bytes: Vec<u8>) -> io::Result<()> {
        let next = PrivateCopy { version: self.copy.version + 1, bytes, ..self.copy.clone() };
        next.plant(inside)?;
        self.copy = next;
        mounts::apply(inside, &[(self.path.clone(), Cover::Copy(self.copy.link.clone()))].into())
    }
}

/// In how many keys two configs differ.
fn distance(one: &[u8], other: &[u8]) -> usize {
    let [Some(one), Some(other)] =
        [one, other].map(|text| Settings::of(&config::Config::parse(text)))
    else {
        return usize::MAX;
    };
    let keys: BTreeSet<_> = one.0.keys().chain(other.0.keys()).collect();
    keys.into_iter().filter(|key| one.get(key) != other.get(key)).count()
}
