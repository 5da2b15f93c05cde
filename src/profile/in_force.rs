//! Which version of a profile is in force: the one on disk, or the one that was recorded before a
//! command could write it. The first is, unless it is in some way not as narrow as the second.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::chain::{Chain, Purpose};
use super::record::{Lock, Record};
use super::trust::{self, Discovered};
use super::{files, keys};
use crate::host::Place;
use crate::policy::Policy;

/// A grant that is dropped narrows a run, except for these: each also covers or replaces something.
const COVERING_KEYS: &[&str] = &[
    "secrets",
    "filesystem.read",
    "filesystem.tmpfs",
    "filesystem.home",
    "env.set",
    "process.agent",
];

pub struct InForce<'a> {
    /// For a workspace with no profile, the default one.
    pub chain: Chain<'a>,
    /// Why that is not what the files say now.
    pub overruled: Option<Overruled>,
}

/// A profile whose recorded version is in force.
#[derive(Clone, Debug, PartialEq)]
pub struct Overruled {
    pub workspace: PathBuf,
    /// Such as "it loosens filesystem.hide". It quotes nothing of a file.
    pub difference: String,
}

/// Keeps a workspace's profile on record, from before a command can write it until none can.
/// If it is dropped and not released, the record stays, as after a KILL.
pub struct Recording {
    lock: Lock,
    place: Place,
    /// Why the record was in force at the start already, which the user has heard.
    known: Option<Overruled>,
}

impl Overruled {
    pub fn line(&self) -> String {
        format!(
            "the profile of {} was edited while a command could write it ({}), so the version \
             from before stays in force; read it, then run `sbx profile trust` there",
            self.workspace.display(),
            self.difference
        )
    }
}

/// The workspace's own profile. `None` if it has none, and had none.
pub fn discovered(place: &Place) -> Result<Option<InForce<'_>>> {
    let Some(workspace) = &place.workspace else { return Ok(None) };
    // A run that starts or ends while we look has a record at one of these two moments.
    let before = Record::read(workspace, &place.dirs)?;
    let found = files::discover(place);
    let record = Record::read(workspace, &place.dirs)?.or(before);
    let top = match record {
        Some(record) => record.top.map(|top| workspace.join(top)),
        None => match found? {
            None => return Ok(None),
            top => top,
        },
    };
    let recorded = load_top(top.as_deref(), true, place)?;
    // With no file, the record is that there was none.
    let recorded_in = recorded.recorded_in.clone().or(top.is_none().then(|| workspace.clone()));
    let Some(recorded_in) = recorded_in else {
        return Ok(Some(InForce { chain: recorded, overruled: None }));
    };
    if record_of(&recorded, place).is_as_on_disk(place) {
        return Ok(Some(InForce { chain: recorded, overruled: None }));
    }
    let now = files::discover(place).and_then(|top| load_top(top.as_deref(), false, place));
    let was_trusted = Discovered::of(recorded.clone(), None, place).is_ok_and(|it| it.is_trusted());
    let in_force = choose(now, recorded, recorded_in, place)?;
    if was_trusted && in_force.overruled.is_none() {
        // It grants no more than the user agreed to. If this fails, the user is asked again.
        let narrower =
            Discovered::of(in_force.chain.clone(), Chain::personal(place)?.as_ref(), place)?;
        if !narrower.grants(false).is_empty() {
            let _ = narrower.trust();
        }
    }
    Ok(Some(in_force))
}

/// A profile that the user named, which may be a workspace's own or extend one.
pub fn named<'a>(reference: &OsStr, place: &'a Place) -> Result<InForce<'a>> {
    let recorded = Chain::load_recorded(reference, Purpose::Named, place)?;
    match recorded.recorded_in.clone() {
        None => Ok(InForce { chain: recorded, overruled: None }),
        Some(workspace) => {
            choose(Chain::load(reference, Purpose::Named, place), recorded, workspace, place)
        }
    }
}

fn record_of(chain: &Chain, place: &Place) -> Record {
    let inside = |path: &Path| path.strip_prefix(place.base()).ok().map(Path::to_owned);
    let mut files = BTreeMap::new();
    for profile in &chain.profiles {
        if let Some(path) = profile.path.as_deref().and_then(inside) {
            files.insert(path, profile.bytes.clone());
        }
    }
    Record::new(chain.top().path.as_deref().and_then(inside), files)
}

fn load_top<'a>(top: Option<&Path>, is_recorded: bool, place: &'a Place) -> Result<Chain<'a>> {
    let Some(top) = top else { return Chain::load("default".as_ref(), Purpose::Named, place) };
    let shown = top.strip_prefix(&place.cwd).unwrap_or(top).as_os_str();
    if is_recorded {
        Chain::load_recorded(shown, Purpose::Discovered, place)
    } else {
        Chain::load(shown, Purpose::Discovered, place)
    }
}

fn choose<'a>(
    now: Result<Chain<'a>>,
    recorded: Chain<'a>,
    workspace: PathBuf,
    place: &'a Place,
) -> Result<InForce<'a>> {
    let difference = match now {
        Err(_) => "it can no longer be read".into(),
        Ok(now) => match difference(&now, &recorded, place)? {
            None => return Ok(InForce { chain: now, overruled: None }),
            Some(difference) => difference,
        },
    };
    Ok(InForce { chain: recorded, overruled: Some(Overruled { workspace, difference }) })
}

/// The first way in which `now` is not as narrow as `recorded`.
fn difference(now: &Chain, recorded: &Chain, place: &Place) -> Result<Option<String>> {
    let personal = Chain::personal(place)?;
    let personal = personal.as_ref();
    for old in &recorded.profiles {
        let Some(path) = &old.path else { continue };
        let Some(new) = now.profiles.iter().find(|new| new.path == old.path) else {
            return Ok(Some(format!("{} is no longer part of it", old.label)));
        };
        if new.bytes == old.bytes {
            continue;
        }
        // A later run may name this file, and then no other one makes up for what it has lost.
        let alone = Chain::load_recorded(path.as_ref(), Purpose::Named, place)?;
        let Ok(alone_now) = Chain::load(path.as_ref(), Purpose::Named, place) else {
            return Ok(Some(format!("{} can no longer be read", old.label)));
        };
        if let Some(difference) = widening(&alone_now, &alone, personal, place) {
            return Ok(Some(difference));
        }
    }
    Ok(widening(now, recorded, personal, place))
}

fn widening(new: &Chain, old: &Chain, personal: Option<&Chain>, place: &Place) -> Option<String> {
    if !new.errors().is_empty() {
        return Some("it is not valid".into());
    }
    let known = old.files();
    if new.files().iter().any(|file| !file.starts_with(place.base()) && !known.contains(file)) {
        return Some("it extends another file outside the workspace".into());
    }
    let mut keys = loosened_keys(&new.merge(), &old.merge(), place);
    if let Some(personal) = personal.map(Chain::top) {
        keys.extend(loosened_keys(&new.merge_over(personal), &old.merge_over(personal), place));
    }
    keys.sort();
    keys.dedup();
    (!keys.is_empty()).then(|| format!("it loosens {}", keys.join(", ")))
}

fn loosened_keys(new: &Policy, old: &Policy, place: &Place) -> Vec<String> {
    let mut loosened = keys::wider_keys(new, old, place);
    for key in keys::all().filter(|key| COVERING_KEYS.contains(&&*key.path())) {
        let Some(stored) = &key.stored else { continue };
        let values = |policy| -> Vec<_> {
            let written = (stored.written)(policy, place.base()).unwrap_or_default();
            written.into_iter().map(|one| one.value).collect()
        };
        let has = values(new);
        let had = values(old);
        // A path that is read shows through the empty folder that covered it.
        let may_uncover = key.name == "read" && !old.filesystem.tmpfs.is_empty();
        if had.iter().any(|value| !has.contains(value)) || (may_uncover && has != had) {
            loosened.push(key.path());
        }
    }
    loosened
}

impl Recording {
    /// Whether the workspace has a valid profile, or none.
    pub fn is_possible(place: &Place) -> bool {
        discovered(place).is_ok_and(|found| found.is_none_or(|it| it.chain.errors().is_empty()))
    }

    /// `None` if there is nothing to record. After an error the profile must stay read-only.
    pub fn begin(place: &Place) -> Result<Option<Self>> {
        let Some(workspace) = &place.workspace else { return Ok(None) };
        // A new profile can only narrow a run, unless it is one that the user once trusted.
        if files::discover(place).is_ok_and(|found| found.is_none())
            && Record::read(workspace, &place.dirs)?.is_none()
            && !trust::is_on_record(place)
        {
            return Ok(None);
        }
        let lock = Lock::share(workspace, &place.dirs)?;
        let mut recording = Self { lock, place: place.clone(), known: None };
        match recording.write_what_is_in_force() {
            Ok(()) => Ok(Some(recording)),
            Err(error) => {
                recording.release()?;
                Err(error)
            }
        }
    }

    /// While this is open in any process, the record stays.
    pub fn lock(&self) -> &std::fs::File {
        &self.lock.file
    }

    fn write_what_is_in_force(&mut self) -> Result<()> {
        let chain = match discovered(&self.place)? {
            Some(InForce { chain, overruled }) => {
                self.known = overruled;
                chain
            }
            None => load_top(None, false, &self.place)?,
        };
        anyhow::ensure!(
            chain.errors().is_empty(),
            "it is not valid; `sbx profile validate` says why"
        );
        let record = record_of(&chain, &self.place);
        if Record::read(self.place.base(), &self.place.dirs)?.as_ref() != Some(&record) {
            self.lock.write(&record)?;
        }
        Ok(())
    }

    /// Call it once no process of this run is left. It returns why the record must stay, if
    /// that is news.
    pub fn release(self) -> Result<Option<Overruled>> {
        let Self { lock, place, known } = self;
        let failed = "cannot tell whether the workspace's profile has changed";
        let is_last = lock.become_the_last().context(failed)?;
        let overruled = match Record::read(place.base(), &place.dirs)? {
            Some(record) if !record.is_as_on_disk(&place) => {
                discovered(&place).context(failed)?.and_then(|in_force| in_force.overruled)
            }
            _ => None,
        };
        if is_last && overruled.is_none() {
            lock.remove().context("cannot remove the record of the workspace's profile")?;
        }
        Ok(overruled.filter(|now| Some(now) != known.as_ref()))
    }
}

/// Puts `profile`, which the user has read, in force. `None` is that the workspace has no profile.
/// True if a recorded version had been in force instead.
pub fn put_in_force(profile: Option<&Discovered>, place: &Place) -> Result<bool> {
    let Some(workspace) = &place.workspace else { return Ok(false) };
    if matches!(Record::read(workspace, &place.dirs), Ok(None)) {
        return Ok(false);
    }
    let was_overruled = match discovered(place) {
        Ok(in_force) => in_force.is_some_and(|it| it.overruled.is_some()),
        Err(_) => true,
    };
    let lock = Lock::share(workspace, &place.dirs)?;
    // A run that is still live must not get to change the new version either.
    lock.write(&match profile {
        Some(profile) => record_of(profile.chain(), place),
        None => Record::new(None, BTreeMap::new()),
    })?;
    Recording { lock, place: place.clone(), known: None }.release()?;
    Ok(was_overruled)
}
