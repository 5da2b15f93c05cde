//! What stays hidden or read-only inside the grants.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::additions::Additions;
use super::hidden;
use super::inputs::Inputs;
use super::protector::{Found, Protector};
use crate::host::look::{FileKind, Permission};
use crate::host::programs::UNCONFINED;
use crate::notice::Notice;
use crate::plan::view::{Kind, Mount};
use crate::plan::{Cause, Content, Reason};
use crate::policy::{Access, Agent};

const PROFILE: Cause = Cause::own(Reason::ProfileInUse, "the profile in use is read-only");
const AGENT: Cause = Cause::own(Reason::ProfileInUse, "the agent's settings are read-only");
const CREDENTIAL: Cause =
    Cause::own(Reason::SystemCredential, "the system's credentials are hidden");
const SOCKET: Cause = Cause::own(Reason::HostSocket, "the host's sockets are hidden");
const SETTINGS: Cause = Cause::own(Reason::OwnFiles, "sbx's settings are read-only");
const STATE: Cause = Cause::own(Reason::OwnFiles, "sbx's state is hidden");
const PROGRAM: Cause = Cause::own(Reason::OwnProgram, "sbx would run a program of that name");
const CACHES: Cause = Cause::own(Reason::OtherCaches, "other workspaces' caches are hidden");

const SOCKET_TABLE: &str = "/proc/net/unix";
const MAX_TABLE_BYTES: u64 = 64 << 20;

pub struct Protection {
    pub added: Additions,
    /// Writable folders inside a protected one. Any other mount of the same path wins over these.
    pub left_open: Vec<(PathBuf, Mount)>,
}

pub fn all(inputs: &Inputs, granted_sockets: &[PathBuf]) -> Result<Protection> {
    let mut protector = Protector::new(inputs);
    keep_profiles(&mut protector)?;
    let left_open = keep_agent_folders(&mut protector)?;
    protect_own_folders(&mut protector)?;
    guard_programs(&mut protector)?;
    hide_system_credentials(&mut protector)?;
    if !inputs.options.kernel_guards_sockets {
        hide_host_sockets(&mut protector, granted_sockets)?;
    }
    hidden::all(&mut protector)?;
    Ok(Protection { added: protector.added, left_open })
}

fn keep_profiles(protector: &mut Protector) -> Result<()> {
    let place = protector.inputs.place;
    let mut files: Vec<_> = place.caller.profile_files.iter().map(PathBuf::from).collect();
    if protector.inputs.options.keeps_profile {
        files.extend(place.caller.discovered_files.iter().map(PathBuf::from));
        // A run under another profile must not take the workspace's own away from the next.
        files.extend(
            ["sbx.toml", "sbx.json", "sbx.TOML", "sbx.JSON"].map(|it| place.base().join(it)),
        );
    }
    for file in files {
        let found = match protector.find(&file)? {
            Found::Path(found) if found.kind == Some(FileKind::File) => found,
            Found::Locked(folder) => folder,
            _ => continue,
        };
        let exception = protector.exception(found, PROFILE, false);
        protector.added.rules.read_only.push(exception);
    }
    Ok(())
}

/// Claude Code obeys a change there at once, so a guard would come too late. Returns the mounts
/// that leave the agent's work trees writable.
fn keep_agent_folders(protector: &mut Protector) -> Result<Vec<(PathBuf, Mount)>> {
    let inputs = protector.inputs;
    let mut work_trees = Vec::new();
    for folder in inputs.place.caller.agent_folders.iter().map(Path::new) {
        protector.keep(folder, AGENT)?;
        let Some(found) = protector.existing(folder)?.filter(|found| found.is_folder()) else {
            continue;
        };
        for (path, kind) in protector.names_in(&found.path)? {
            if kind == FileKind::Link {
                protector.keep(&path, AGENT)?;
            } else if kind == FileKind::Folder
                && path.ends_with(Agent::WORK_TREES)
                && inputs.policy.filesystem.workspace.value == Access::Write
                && inputs.place.workspace.as_ref().is_some_and(|top| path.starts_with(top))
            {
                let cause = Cause::own(Reason::Granted, "the agent's work trees");
                work_trees.push((path.clone(), Mount { kind: Kind::Write(path), cause }));
            }
        }
    }
    Ok(work_trees)
}

fn protect_own_folders(protector: &mut Protector) -> Result<()> {
    let dirs = &protector.inputs.place.dirs;
    for (folder, cause, is_hidden, yields) in [
        (&dirs.settings, SETTINGS, false, false),
        (&dirs.state, STATE, true, false),
        (&dirs.cache, CACHES, true, true),
    ] {
        let Some(folder) = folder else { continue };
        let (Found::Path(found) | Found::Locked(found)) = protector.find(folder)? else { continue };
        if found.kind.is_none() {
            if !protector.inputs.is_writable(&found.path) {
                continue;
            }
            // sbx makes the folder first, since the command could otherwise make it.
            protector.added.folders.push(found.path.clone());
        }
        let mut exception = protector.exception(found, cause, yields);
        exception.folder = true;
        if is_hidden {
            protector.added.rules.hidden.push(exception);
        } else {
            protector.added.rules.read_only.push(exception);
        }
    }
    Ok(())
}

/// A run in another workspace would not know that one of these is a command's work.
fn guard_programs(protector: &mut Protector) -> Result<()> {
    let inputs = protector.inputs;
    let is_checkout =
        |top: &&Path| inputs.host.entry(&top.join(".git")).is_ok_and(|it| it.is_some());
    for folder in inputs.variables.search_path().filter(|at| inputs.is_writable(at)) {
        let workspace = inputs.place.workspace.as_deref().filter(|top| folder.starts_with(top));
        let is_in_checkout = workspace.filter(is_checkout).is_some();
        for program in UNCONFINED.map(|name| folder.join(name)) {
            match protector.find(&program)? {
                Found::Path(found) if found.kind.is_none() => {
                    protector.guard(found.path, Content::Absent, &PROGRAM);
                }
                // No run takes a program from a checkout, and git must be able to change it.
                Found::Path(_) if is_in_checkout => {}
                Found::Path(_) | Found::Locked(_) => protector.keep(&program, PROGRAM)?,
                Found::Nothing => {}
            }
        }
    }
    Ok(())
}

fn hide_system_credentials(protector: &mut Protector) -> Result<()> {
    for store in crate::secrets::SYSTEM_CREDENTIALS.iter().map(Path::new) {
        // In a folder that can be entered but not listed, names can be guessed.
        let is_open =
            protector.may(store, Permission::Read)? || protector.may(store, Permission::Execute)?;
        if is_open && !is_spare_shadow(protector.inputs, store) {
            protector.hide(store, CREDENTIAL, true)?;
        }
    }
    Ok(())
}

/// The groups' shadow file and the backups mostly hold no password hash, and each mask costs time.
fn is_spare_shadow(inputs: &Inputs, path: &Path) -> bool {
    let has_no_hash = |line: &str| {
        line.split(':').nth(1).is_none_or(|hash| hash.trim_matches(['!', '*']).is_empty())
    };
    ["/etc/gshadow", "/etc/gshadow-", "/etc/shadow-"].map(Path::new).contains(&path)
        && inputs.optional_text(path).is_some_and(|text| text.lines().all(has_no_hash))
}

/// A socket takes connections even through a read-only mount.
fn hide_host_sockets(protector: &mut Protector, granted: &[PathBuf]) -> Result<()> {
    let table = protector.inputs.host.read(SOCKET_TABLE.as_ref(), MAX_TABLE_BYTES);
    let table = match table.and_then(|table| table.ok_or(std::io::ErrorKind::NotFound.into())) {
        Ok(table) => table,
        Err(error) => {
            protector.added.notices.push(Notice::SocketsUnknown { error: error.to_string() });
            return Ok(());
        }
    };
    let paths: BTreeSet<&Path> = table.split(|byte| *byte == b'\n').filter_map(socket_in).collect();
    for path in paths {
        let is_open = match protector.find(path)? {
            Found::Path(found) => {
                let is_granted = granted.iter().any(|one| found.path.starts_with(one));
                found.kind == Some(FileKind::Socket) && !is_granted
            }
            Found::Locked(_) => true,
            Found::Nothing => false,
        };
        if is_open {
            protector.hide(path, SOCKET, true)?;
        }
    }
    Ok(())
}

/// The path in a line of the kernel's table. An abstract socket's name starts with `@`.
fn socket_in(line: &[u8]) -> Option<&Path> {
    let start = line.iter().position(|byte| matches!(byte, b'/' | b'@'))?;
    Some(Path::new(OsStr::from_bytes(&line[start..]))).filter(|path| path.is_absolute())
}
