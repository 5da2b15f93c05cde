//! A workspace's own profile is a stranger's until the user has vouched for its exact content.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::builtin::default_policy;
use super::chain::{Chain, Purpose};
use super::keys::widenings;
use crate::host::{Place, create_private, read_bytes};
use crate::policy::{Origin, Policy};

const VERSION: u32 = 1;
const GRANTS_IN_A_REFUSAL: usize = 12;

#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    version: u32,
    workspace: String,
    sha256: String,
}

/// The profile that lies in the workspace.
pub struct Discovered<'a> {
    chain: Chain<'a>,
    policy: Policy,
    place: &'a Place,
}

impl<'a> Discovered<'a> {
    pub fn find(place: &'a Place) -> Result<Option<Self>> {
        let Some(path) = super::files::discover(place)? else { return Ok(None) };
        let shown = path.strip_prefix(&place.cwd).unwrap_or(&path);
        let chain = Chain::load(shown.as_ref(), Purpose::Discovered, place)?;
        Ok(Some(Self { policy: chain.policy()?, chain, place }))
    }

    pub fn label(&self) -> &str {
        &self.chain.top().label
    }

    /// What it grants beyond the default profile, a line each. `all` includes what the files
    /// outside the workspace say, which a refusal must not repeat.
    pub fn grants(&self, all: bool) -> Vec<String> {
        let workspace = self.place.base();
        let wider = widenings(&self.policy, &default_policy(), self.place);
        let (mut lines, mut unquoted) = (Vec::new(), Vec::new());
        for profile in &self.chain.profiles {
            if profile.path.as_ref().is_some_and(|path| !path.starts_with(workspace)) {
                let is_from_it = |origin: &Origin| is_from(origin, &profile.label);
                if !profile.is_users || wider.iter().any(|one| is_from_it(&one.origin)) {
                    lines.push(format!("extends: {}, outside the workspace", profile.label));
                }
                unquoted.extend((!all).then_some(&profile.label));
            }
        }
        let shown = wider.iter().filter(|one| !unquoted.iter().any(|at| is_from(&one.origin, at)));
        lines.extend(shown.map(|one| format!("{} ({})", one.value, one.origin)));
        lines
    }

    pub fn is_trusted(&self) -> bool {
        let stored = || {
            let path = record_path(self.place.dirs.state.as_ref()?, self.place);
            serde_json::from_slice::<Record>(&read_bytes(&path, 1 << 16).ok()?).ok()
        };
        stored().is_some_and(|stored| stored == self.record())
    }

    /// The policy, if it is trusted or needs no trust.
    pub fn into_policy(self) -> Result<Policy> {
        let mut grants = self.grants(false);
        if grants.is_empty() || self.is_trusted() {
            return Ok(self.policy);
        }
        if grants.len() > GRANTS_IN_A_REFUSAL {
            let more = grants.drain(GRANTS_IN_A_REFUSAL - 1..).count();
            grants.push(format!("and {more} more"));
        }
        let state = self.place.dirs.state.as_ref();
        let was_trusted = state.is_some_and(|state| record_path(state, self.place).exists());
        let grants: Vec<_> =
            grants.iter().map(|one| crate::output::terminal::escape(one)).collect();
        bail!(
            "{} {}, and grants more than the default profile:\n  {}\n\
             read it and run `sbx profile trust`, or leave it out with `--profile default`",
            self.label(),
            if was_trusted { "has changed since it was trusted" } else { "is not trusted" },
            grants.join("\n  "),
        )
    }

    pub fn trust(&self) -> Result<()> {
        let path = record_path(self.place.dirs.ensure_state()?, self.place);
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

    fn record(&self) -> Record {
        let files = self.chain.profiles.iter().filter_map(|one| Some((one.path.as_ref()?, one)));
        let parts = files.flat_map(|(path, one)| [path.as_os_str().as_encoded_bytes(), &one.bytes]);
        let workspace = self.place.base().display().to_string();
        Record { version: VERSION, workspace, sha256: digest(parts) }
    }
}

/// Forgets the workspace's record, and says whether there was one.
pub fn revoke(place: &Place) -> Result<bool> {
    let Some(state) = &place.dirs.state else { return Ok(false) };
    let path = record_path(state, place);
    match std::fs::remove_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        done => done.map(|()| true).with_context(|| format!("cannot remove {}", path.display())),
    }
}

fn is_from(origin: &Origin, label: &str) -> bool {
    matches!(origin, Origin::File { path, .. } if path == label)
}

fn record_path(state: &Path, place: &Place) -> PathBuf {
    let name = digest([place.base().as_os_str().as_encoded_bytes()]);
    state.join("trust").join(name + ".json")
}

/// Each part is led by its length, so no two lists of parts hash alike.
fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
