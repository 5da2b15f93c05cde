//! A workspace's own profile is a stranger's until the user has vouched for what it says.

use std::collections::HashSet;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::builtin::default_policy;
use super::chain::{Chain, Profile, Purpose};
use super::files::digest;
use super::key::Stored;
use super::keys::{self, widenings};
use super::work_trees;
use super::writer::toml_value;
use crate::host::{Place, create_private, read_bytes};
use crate::output::terminal::escape;
use crate::policy::{Origin, Policy, Sourced};

const VERSION: u32 = 1;
const CURE: &str = "read it and run `sbx profile trust`, or leave it out with `--profile default`";
const GRANTS_IN_A_REFUSAL: usize = 12;
/// Well over what the largest profile comes to.
const MAX_RECORD: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    workspace: String,
    /// Of the files' paths and bytes. It is all that sbx 0.1.0 wrote, and all that it reads.
    sha256: String,
    meaning: Option<Vec<Entry>>,
}

impl Record {
    fn stored(place: &Place) -> Option<Self> {
        Self::of_tree(place, place.base())
    }

    fn of_tree(place: &Place, tree: &Path) -> Option<Self> {
        let path = record_path(place.dirs.state.as_ref()?, tree);
        serde_json::from_slice(&read_bytes(&path, MAX_RECORD).ok()?).ok()
    }

    /// Of the workspace and the meaning, whose values a command must not learn.
    fn digest(&self) -> Option<String> {
        let text = serde_json::to_vec(&(self.version, &self.workspace, self.meaning.as_ref()?));
        Some(digest([&text.ok()?[..]]))
    }
}

/// A key, and one of its values as a profile spells it.
type Entry = (String, String);

/// The profile that lies in the workspace.
pub struct Discovered<'a> {
    chain: Chain<'a>,
    /// Without the personal file, so that editing that one leaves the trust alone.
    policy: Policy,
    layered_over: Option<Layered>,
    place: &'a Place,
}

struct Layered {
    /// The personal file over the default, or the other profiles that were named.
    base: Policy,
    policy: Policy,
}

impl<'a> Discovered<'a> {
    /// As it is on disk, whatever is in force.
    pub fn find(place: &'a Place) -> Result<Option<Self>> {
        let personal = Chain::personal(place)?;
        let Some(path) = super::files::discover(place)? else { return Ok(None) };
        let shown = path.strip_prefix(&place.cwd).unwrap_or(&path);
        let chain = Chain::load(shown.as_ref(), Purpose::Discovered, place)?;
        Self::of(chain, personal.as_ref(), place).map(Some)
    }

    pub(super) fn of(chain: Chain<'a>, personal: Option<&Chain>, place: &'a Place) -> Result<Self> {
        let layered = |personal: &Chain| {
            anyhow::Ok(Layered {
                base: personal.policy()?,
                policy: chain.merge_over(personal.top()),
            })
        };
        let (policy, layered_over) = (chain.policy()?, personal.map(layered).transpose()?);
        Ok(Self { chain, policy, layered_over, place })
    }

    /// For a run that would be under `base` without this profile, and is under `policy` with it.
    pub(super) fn over(
        chain: Chain<'a>,
        base: Policy,
        policy: Policy,
        place: &'a Place,
    ) -> Result<Self> {
        Ok(Self { layered_over: Some(Layered { base, policy }), ..Self::of(chain, None, place)? })
    }

    pub fn label(&self) -> &str {
        &self.chain.top().label
    }

    pub(super) fn chain(&self) -> &Chain<'a> {
        &self.chain
    }

    /// What it grants beyond the default profile, a line each. `all` includes what the files
    /// outside the workspace say, which a refusal must not repeat.
    pub fn grants(&self, all: bool) -> Vec<String> {
        let wider = match &self.layered_over {
            Some(Layered { base, policy }) => widenings(policy, base, self.place),
            None => widenings(&self.policy, &default_policy(), self.place),
        };
        let mut lines = Vec::new();
        for profile in self.outside() {
            let is_from_it = |one: &Sourced<_>| is_from(&one.origin, &profile.label);
            if !profile.is_users || wider.iter().any(is_from_it) {
                lines.push(format!("extends: {}, outside the workspace", profile.label));
            }
        }
        let shown = wider.iter().filter(|one| all || self.may_quote(&one.origin));
        lines.extend(shown.map(|one| format!("{} ({})", one.value, one.origin)));
        lines
    }

    pub fn is_trusted(&self) -> bool {
        self.stored().is_some_and(|stored| self.matches(&stored))
            || self.is_trusted_outside()
            || self.is_trusted_in_another_tree()
    }

    /// Nothing is recorded for this one, so the paths are looked at anew for each run.
    fn is_trusted_in_another_tree(&self) -> bool {
        trees_on_record(self.place).iter().any(|tree| {
            let is_the_same = |stored: Record| {
                (stored.version, stored.workspace) == (VERSION, tree.display().to_string())
                    && stored.meaning == self.record().meaning
            };
            Record::of_tree(self.place, tree).is_some_and(is_the_same)
                && work_trees::leads_to_the_same_places(&self.policy, self.place, tree)
        })
    }

    /// A sandbox hides the records, so the run that made it says what they hold.
    fn is_trusted_outside(&self) -> bool {
        let trusted = &self.place.caller.trusted_outside;
        trusted.is_some() && *trusted == self.record().digest()
    }

    /// How it differs from what was trusted, a line each. `all` is as for `grants`.
    pub fn changes(&self, all: bool) -> Vec<String> {
        let Some(before) = self.stored().and_then(|stored| stored.meaning) else {
            return Vec::new();
        };
        let now = self.meaning();
        let had: HashSet<_> = before.iter().collect();
        let has: HashSet<_> = now.iter().map(|one| &one.value).collect();
        let added = now.iter().filter(|one| !had.contains(&one.value));
        // Only the value is redacted, since a key such as `env.pass` reads like a password's name.
        let quote = |key: &str, value: &str| format!("{key}: {}", crate::secrets::redact(value));
        let added = added.map(|Sourced { value: (key, value), origin }| match origin {
            Origin::Unset => format!("adds {}", quote(key, value)),
            _ if all || self.may_quote(origin) => format!("adds {} ({origin})", quote(key, value)),
            _ => format!("adds to {key} ({origin})"),
        });
        // The record does not say which file a value came from.
        let may_quote = all || !had_outside(&before);
        let dropped = before.iter().filter(|entry| !has.contains(entry));
        let dropped = dropped.map(|(key, value)| match may_quote {
            true => format!("drops {}", quote(key, value)),
            false => format!("drops from {key}"),
        });
        added.chain(dropped).collect()
    }

    /// The policy, if it is trusted or needs no trust.
    pub fn into_policy(self) -> Result<Policy> {
        let grants = self.grants(false);
        if !grants.is_empty() && !self.accept_record() {
            bail!(self.refusal(grants));
        }
        Ok(self.layered_over.map_or(self.policy, |layered| layered.policy))
    }

    /// Whether it is trusted. A record of 0.1.0 gains the meaning, so a comment may change later.
    fn accept_record(&self) -> bool {
        let Some(stored) = self.stored().filter(|stored| self.matches(stored)) else {
            return self.is_trusted_outside() || self.is_trusted_in_another_tree();
        };
        if stored.meaning.is_none() {
            // If it cannot be written, the old record still holds.
            let _ = self.trust();
        }
        true
    }

    fn refusal(&self, grants: Vec<String>) -> String {
        let (fault, mut lines) = match self.changes(false) {
            changes if !changes.is_empty() => ("has changed since it was trusted", changes),
            _ if self.stored().is_some() => (
                "has changed since it was trusted, and grants more than the default profile",
                grants,
            ),
            _ => ("is not trusted, and grants more than the default profile", grants),
        };
        if lines.len() > GRANTS_IN_A_REFUSAL {
            let more = lines.drain(GRANTS_IN_A_REFUSAL - 1..).count();
            lines.push(format!("and {more} more"));
        }
        let lines: Vec<_> = lines.iter().map(|line| escape(line)).collect();
        format!("{} {fault}:\n  {}\n{CURE}", self.label(), lines.join("\n  "))
    }

    pub fn trust(&self) -> Result<()> {
        let path = record_path(self.place.dirs.ensure_state()?, self.place.base());
        let write = || {
            let folder = path.with_file_name("");
            create_private(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{}", serde_json::to_string(&self.record())?)?;
            anyhow::Ok(file.persist(&path).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// The bytes of the workspace's own file, as they were parsed.
    pub fn bytes(&self) -> &[u8] {
        &self.chain.top().bytes
    }

    fn outside(&self) -> impl Iterator<Item = &Profile> {
        let is_outside = |path: &PathBuf| !path.starts_with(self.place.base());
        self.chain.profiles.iter().filter(move |one| one.path.as_ref().is_some_and(is_outside))
    }

    fn may_quote(&self, origin: &Origin) -> bool {
        !self.outside().any(|profile| is_from(origin, &profile.label))
    }

    fn stored(&self) -> Option<Record> {
        Record::stored(self.place)
    }

    fn matches(&self, stored: &Record) -> bool {
        let now = self.record();
        (stored.version, &stored.workspace) == (now.version, &now.workspace)
            && (stored.sha256 == now.sha256 || stored.meaning == now.meaning)
    }

    fn record(&self) -> Record {
        let files = self.chain.profiles.iter().filter_map(|one| Some((one.path.as_ref()?, one)));
        let parts = files.flat_map(|(path, one)| [path.as_os_str().as_encoded_bytes(), &one.bytes]);
        let workspace = self.place.base().display().to_string();
        let meaning = Some(self.meaning().into_iter().map(|entry| entry.value).collect());
        Record { version: VERSION, workspace, sha256: digest(parts), meaning }
    }

    /// The profiles that it is made of, and each value that a file sets. What the built-in ones
    /// say is left out, so that a new sbx does not ask again.
    fn meaning(&self) -> Vec<Sourced<Entry>> {
        let parents = self.chain.profiles.split_last().map_or(&[][..], |(_, parents)| parents);
        let name = |one: &Profile| match &one.path {
            Some(path) => path.strip_prefix(self.place.base()).map_or_else(
                |_| path.display().to_string(),
                |inside| Path::new(".").join(inside).display().to_string(),
            ),
            None => one.label.clone(),
        };
        let unplaced = |key: &str, value: String| Sourced::new((key.into(), value), Origin::Unset);
        let mut entries: Vec<_> =
            parents.iter().map(|one| unplaced("extends", name(one))).collect();
        for key in keys::all() {
            let written = |stored: &Stored| (stored.written)(&self.policy, self.place.base());
            let Some(values) = key.stored.as_ref().and_then(written) else { continue };
            entries.extend(values.is_empty().then(|| unplaced(&key.path(), "[]".into())));
            let own = values.iter().filter(|one| matches!(one.origin, Origin::File { .. }));
            entries.extend(own.map(|one| one.with((key.path(), toml_value(&one.value)))));
        }
        entries
    }
}

fn had_outside(meaning: &[Entry]) -> bool {
    meaning.iter().any(|(key, value)| key == "extends" && Path::new(value).has_root())
}

/// Whether the user has trusted some profile in this workspace or another work tree, or may have.
pub(super) fn is_on_record(place: &Place) -> bool {
    has_record(place, place.base()) || !trees_on_record(place).is_empty()
}

fn has_record(place: &Place, tree: &Path) -> bool {
    let path = place.dirs.state.as_ref().map(|state| record_path(state, tree));
    path.is_some_and(|path| !matches!(path.try_exists(), Ok(false)))
}

/// The repository's other work trees in which a profile is trusted.
fn trees_on_record(place: &Place) -> Vec<PathBuf> {
    work_trees::others(place.base(), |tree| has_record(place, tree))
}

/// What a run inside this one is told, so that it knows the profile that the user has trusted.
pub(super) fn digest_of_trusted(place: &Place) -> Option<String> {
    if !trees_on_record(place).is_empty()
        && let Ok(Some(found)) = Discovered::find(place)
        && found.is_trusted_in_another_tree()
    {
        return found.record().digest();
    }
    Record::stored(place)?.digest()
}

/// Forgets the records of the workspace and of the repository's other work trees, any of which would
/// keep its profile trusted. Says whether there was one.
pub fn revoke(place: &Place) -> Result<bool> {
    let Some(state) = &place.dirs.state else { return Ok(false) };
    let mut had_one = false;
    for tree in trees_on_record(place).into_iter().chain([place.base().into()]) {
        let path = record_path(state, &tree);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            done => done.with_context(|| format!("cannot remove {}", path.display()))?,
        }
        had_one = true;
    }
    Ok(had_one)
}

fn is_from(origin: &Origin, label: &str) -> bool {
    matches!(origin, Origin::File { path, .. } if path == label)
}

fn record_path(state: &Path, tree: &Path) -> PathBuf {
    let name = digest([tree.as_os_str().as_encoded_bytes()]);
    state.join("trust").join(name + ".json")
}
