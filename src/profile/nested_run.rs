//! A run inside a run that was asked for in the same words, as under a recursive make.
//!
//! Its walls stand already, and cannot be raised again: the sandbox allows no namespaces and hides
//! the trust records. So the outer run leaves its policy in the throwaway home folder, and the
//! inner one applies the rest of it, the scan and the limits.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::keys::Setting;
use super::overrides::Overrides;
use crate::host::{Place, is_in_sandbox, read_bytes};
use crate::policy::{Access, Backend, Inherit, Level, NetworkMode, Policy};

const NOTE: &str = ".sbx-enclosure";
const MAX_NOTE: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
struct Note {
    signature: String,
    workspace: OsString,
    policy: Policy,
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
    json!([cwd, profile, settings, backend, bwrap.as_deref().map(Path::as_os_str)]).to_string()
}

/// The file that an outer run leaves in `home`.
#[cfg(unix)]
pub fn note(policy: &Policy, place: &Place, home: &Path) -> Option<(PathBuf, Vec<u8>)> {
    let note = Note {
        signature: place.caller.signature.clone(),
        workspace: place.base().into(),
        policy: policy.clone(),
    };
    Some((home.join(NOTE), serde_json::to_vec(&note).ok()?))
}

/// What is left to enforce, if this process is inside a run with the same signature.
pub fn remainder(overrides: &Overrides, place: &Place) -> Option<Policy> {
    let bytes = read_bytes(&place.dirs.home.as_ref()?.join(NOTE), MAX_NOTE).ok()?;
    let note: Note = serde_json::from_slice(&bytes).ok()?;
    // Outside a repository, each folder that make enters would be a workspace of its own.
    let is_sub_make = std::env::var_os("MAKELEVEL").is_some()
        && matches!(super::files::discover(place), Ok(None));
    let is_same_place = note.workspace == place.base() || is_sub_make;
    (is_same_place && note.signature == signature(overrides, place) && is_in_sandbox())
        .then_some(())?;
    let Policy { name, mut level, env, limits, commands, scan, routing, .. } = note.policy;
    level.value = level.value.max(Level::Sandbox);
    let mut policy =
        Policy { name, level, env, limits, commands, scan, routing, ..Policy::default() };
    policy.filesystem.workspace.value = Access::Write;
    policy.network.mode.value = NetworkMode::Host;
    // The outer run has dropped the rest, and set some that must stay, such as the proxy's.
    policy.env.inherit.value = policy.env.inherit.value.max(Inherit::Filtered);
    policy.routing.backend = Some(crate::policy::Sourced::new(Backend::Direct, Default::default()));
    Some(policy)
}
