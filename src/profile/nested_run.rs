//! A run inside a run, as under a Makefile whose shell is sbx.
//!
//! The outer walls stand, and allow no namespaces and no look at the trust records. So the outer run
//! leaves a note of its policy, and the inner one enforces only what is left. A forged note gains
//! nothing: it counts only inside a sandbox, whose walls it cannot move.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::keys::{widenings, wider_keys};
use super::overrides::{Overrides, signature};
use super::resolve::{Resolved, resolve};
use crate::host::{Place, is_in_sandbox, read_bytes};
use crate::policy::{
    Access, Backend, Checkpoints, Grant, Inherit, Level, Network, NetworkMode, Origin, Policy,
    SecretSource, Sourced,
};

pub const NOTE: &str = "/run/sbx/enclosure";
/// Where it lies in the home folder, under a backend that has no `/run` of its own.
pub const NOTE_IN_HOME: &str = ".sbx-outer-run";
/// How the names of the files start that lie beside the note, and lead programs to the gateway.
const GATEWAY_FILES: [&str; 2] = ["node-fetch", "ca-bundle"];
const MAX_NOTE: u64 = 4 << 20;
/// make and the package managers of Node set these for what they start.
const JOB_VARIABLES: [&str; 2] = ["MAKELEVEL", "npm_lifecycle_event"];

#[derive(Serialize, Deserialize)]
struct Note {
    signature: String,
    workspace: OsString,
    /// [`NOTE`], which a backend with no mounts respells as it does the rest of sbx's files.
    #[serde(default)]
    own_path: String,
    policy: Policy,
    /// A digest of the profile that the user has trusted in that workspace.
    #[serde(default)]
    trusted: Option<String>,
}

/// The file that an outer run leaves.
#[cfg(unix)]
pub fn note(policy: &Policy, place: &Place) -> Option<(PathBuf, Vec<u8>)> {
    let mut policy = policy.clone();
    for secret in &mut policy.network.secrets {
        secret.value.source = SecretSource::Variable;
    }
    let files = &mut policy.filesystem;
    for Sourced { value: grant, .. } in files.read.iter_mut().chain(&mut files.write) {
        // This is how it shows inside, from any working folder.
        let seen_at = grant.target.take().unwrap_or(grant.source.clone());
        *grant = Grant { source: seen_at.starting_at(&place.cwd), target: None, optional: true };
    }
    for hidden in &mut files.hide {
        hidden.value = hidden.value.clone().starting_at(&place.cwd);
    }
    let note = Note {
        signature: place.caller.signature.clone(),
        workspace: place.base().into(),
        own_path: NOTE.into(),
        policy,
        trusted: place.caller.trusted.clone().or(place.caller.trusted_outside.clone()),
    };
    let bytes = serde_json::to_vec(&note).ok()?;
    // Under a tiny `ulimit -f` the run matters more than its note.
    let most = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
    most.is_none_or(|most| bytes.len() as u64 <= most).then(|| (NOTE.into(), bytes))
}

/// The policy of a run, which is [`resolve`]'s unless this process is inside a sandbox.
pub fn resolve_inside(overrides: &Overrides, place: &Place) -> Result<Resolved> {
    let Some(note) = read_note(place) else { return resolve(overrides, place) };
    let mut place = place.clone();
    place.caller.trusted_outside.clone_from(&note.trusted);
    let place = &place;
    let outer = &note.policy;
    let is_of_a_job = JOB_VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
    // Outside a repository, each folder that make enters would be a workspace of its own.
    let is_same_place = note.workspace == place.base()
        || (is_of_a_job && matches!(super::files::discover(place), Ok(None)));
    if is_same_place && note.signature == signature(overrides, place) {
        return Ok(Resolved::plain(without_walls(note.policy), place));
    }
    let continues = is_of_a_job && is_same_place;
    // A profile's own `name` says nothing of where it came from.
    let only_profile = Overrides { profile: overrides.profile.clone(), ..Overrides::default() };
    let profile_in =
        |signature: &str| Some(serde_json::from_str::<Value>(signature).ok()?[1].take());
    let names_another = overrides.profile.is_some()
        && profile_in(&note.signature) != profile_in(&signature(&only_profile, place));
    let mut resolved = if continues && !names_another {
        let mut policy = outer.clone();
        overrides.apply(&mut policy, place)?;
        Resolved::plain(policy, place)
    } else {
        resolve(overrides, place)?
    };
    let asked = &mut resolved.policy;
    if continues && names_another {
        add_options(asked, outer);
    }
    let beyond = widenings(asked, outer, place).into_iter().filter(|it| is_of_walls(&it.value));
    let is_asked_for = |it: &Sourced<String>| it.origin.is_asked_for();
    let beyond = beyond.filter(|it| is_asked_for(it) && !is_there(&it.value, outer));
    resolved.beyond_outer = beyond.map(|it| format!("{} ({})", it.value, it.origin)).collect();

    // The outer run's checkpoints hold this command's changes too.
    let is_recorded = outer.filesystem.checkpoint.value().is_some_and(|it| it != Checkpoints::Off);
    asked.filesystem.checkpoint.0.take_if(|_| is_recorded && is_same_place);

    for Sourced { value: grant, origin } in &mut asked.filesystem.read {
        let path = grant.source.locate(place, &|name| std::env::var_os(name));
        if !grant.optional
            && matches!(origin, Origin::Flag(_))
            && path.is_ok_and(|it| is_closed(&it))
        {
            grant.optional = true;
            resolved.beyond_outer.push(format!("filesystem.read: {} ({origin})", grant.source));
        }
    }

    let mut narrowed = wider_keys(outer, asked, place);
    narrowed.retain(|key| is_of_walls(key));
    // The variable only says which backend this machine has, and the outer run has passed it on.
    let is_flag = matches!(overrides.origin("backend"), Origin::Flag(_));
    let wants_walls =
        (overrides.backend == Some(Backend::Landlock) && is_flag) || covers_more(asked, outer);
    if continues && narrowed.is_empty() && !wants_walls {
        let checkpoint = asked.filesystem.checkpoint.clone();
        resolved.policy = without_walls(resolved.policy);
        resolved.policy.filesystem.checkpoint = checkpoint;
        return Ok(resolved);
    }
    let narrows_network = narrowed.iter().any(|key| is_of_network(key));
    leave_to_outer_walls(asked, outer, is_same_place, narrows_network);
    asked.filesystem.read.extend(gateway_files(&note));
    Ok(resolved)
}

/// Mounts leave such a path out, and Landlock shows it but refuses to open it.
fn is_closed(path: &std::path::Path) -> bool {
    match path.metadata() {
        Ok(about) => (about.is_file() || about.is_dir()) && std::fs::File::open(path).is_err(),
        Err(_) => true,
    }
}

/// The variables that a command inherits from the outer run name these.
fn gateway_files(note: &Note) -> Vec<Sourced<Grant>> {
    let folder = std::path::Path::new(&note.own_path).with_file_name("");
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let is_gateways = |name: &OsString| {
        GATEWAY_FILES.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    let show = |path| Sourced::new(Grant { optional: true, ..Grant::literal(path) }, Origin::Unset);
    entries
        .filter(|entry| is_gateways(&entry.file_name()))
        .map(|entry| show(entry.path()))
        .collect()
}

fn read_note(place: &Place) -> Option<Note> {
    if !is_in_sandbox() {
        return None;
    }
    let in_home = place.dirs.home.iter().map(|home| home.join(NOTE_IN_HOME));
    let bytes = in_home.chain([NOTE.into()]).find_map(|path| read_bytes(&path, MAX_NOTE).ok())?;
    let note: Note = serde_json::from_slice(&bytes).ok()?;
    // The outer walls are under the ceiling, and an inner run that shares them would seem above it.
    Some(Note { policy: Policy { ceiling: None, ..note.policy }, ..note })
}

/// Whether a key, or a line that starts with one, is about what only a sandbox can enforce.
fn is_of_walls(key: &str) -> bool {
    let is_in_table = ["filesystem.", "process."].iter().any(|table| key.starts_with(table));
    is_in_table && !key.starts_with("filesystem.checkpoint") || is_of_network(key)
}

fn is_of_network(key: &str) -> bool {
    ["network.", "secrets", "process.ssh_agent"].iter().any(|start| key.starts_with(start))
}

/// A path or a host that the outer policy does not name may lie within one that it does. A path that
/// is missing gets its own error.
fn is_there(widening: &str, outer: &Policy) -> bool {
    widening.starts_with("filesystem.read")
        || widening.starts_with("filesystem.hide")
        || (widening.starts_with("network.") && outer.network.mode.value == NetworkMode::Host)
}

/// Whether `asked` has a rule that takes something away though it reads as a grant, as `--read` does
/// inside a writable folder.
fn covers_more(asked: &Policy, outer: &Policy) -> bool {
    let is_new_read = |one: &Sourced<Grant>| {
        !matches!(one.origin, Origin::BuiltIn { .. })
            && outer.filesystem.read.iter().all(|it| it.value.source != one.value.source)
    };
    let is_new_tmpfs =
        |one: &Sourced<_>| outer.filesystem.tmpfs.iter().all(|it| it.value != one.value);
    asked.filesystem.read.iter().any(is_new_read)
        || asked.filesystem.tmpfs.iter().any(is_new_tmpfs)
        || (asked.process.seccomp.is_some() && asked.process.seccomp != outer.process.seccomp)
}

/// Gives `asked` what the outer run's flags have granted.
fn add_options(asked: &mut Policy, outer: &Policy) {
    fn add<T: Clone>(list: &mut Vec<Sourced<T>>, from: &[Sourced<T>]) {
        list.extend(from.iter().filter(|it| is_option(&it.origin)).cloned());
    }
    fn is_option(origin: &Origin) -> bool {
        matches!(origin, Origin::Flag(_) | Origin::Variable(_) | Origin::UserGrant)
    }
    add(&mut asked.filesystem.read, &outer.filesystem.read);
    add(&mut asked.filesystem.write, &outer.filesystem.write);
    add(&mut asked.filesystem.hide, &outer.filesystem.hide);
    add(&mut asked.env.pass, &outer.env.pass);
    if !is_option(&asked.network.mode.origin) {
        add(&mut asked.network.allow, &outer.network.allow);
        add(&mut asked.network.requests, &outer.network.requests);
        add(&mut asked.network.secrets, &outer.network.secrets);
        add(&mut asked.network.git_logins, &outer.network.git_logins);
        add(&mut asked.network.connect, &outer.network.connect);
        add(&mut asked.network.publish, &outer.network.publish);
        if is_option(&outer.network.mode.origin) {
            asked.network.mode = outer.network.mode.clone();
        }
    }
}

/// Takes out of `asked` what the outer walls make true already, and a second wall could not.
fn leave_to_outer_walls(
    asked: &mut Policy,
    outer: &Policy,
    is_same_place: bool,
    narrows_network: bool,
) {
    fn drop_same<T: PartialEq>(one: &mut Option<Sourced<T>>, outer: &Option<Sourced<T>>) {
        one.take_if(|one| outer.as_ref().is_some_and(|outer| outer.value == one.value));
    }
    if is_same_place {
        let files = &mut asked.filesystem;
        files.hide.retain(|one| outer.filesystem.hide.iter().all(|it| it.value != one.value));
        files.tmpfs.retain(|one| outer.filesystem.tmpfs.iter().all(|it| it.value != one.value));
        drop_same(&mut files.home, &outer.filesystem.home);
        drop_same(&mut asked.process.agent, &outer.process.agent);
    }
    drop_same(&mut asked.process.hostname, &outer.process.hostname);
    if asked.network.mode.value == NetworkMode::Off && !narrows_network {
        // The network that this process is on has no other holes.
        asked.network = Network::default();
        asked.network.mode.value = NetworkMode::Host;
        asked.process.ssh_agent = Sourced::default();
    }
}

/// What is left to enforce: the scan, the variables and the limits.
fn without_walls(policy: Policy) -> Policy {
    let Policy { name, mut level, env, limits, commands, scan, routing, .. } = policy;
    level.value = level.value.max(Level::Sandbox);
    let mut policy =
        Policy { name, level, env, limits, commands, scan, routing, ..Policy::default() };
    policy.filesystem.workspace.value = Access::Write;
    policy.network.mode.value = NetworkMode::Host;
    // The outer run has dropped the rest, and set some that must stay, such as the proxy's.
    policy.env.inherit.value = policy.env.inherit.value.max(Inherit::Filtered);
    policy.routing.backend = Some(Sourced::new(Backend::Direct, Default::default()));
    policy
}
