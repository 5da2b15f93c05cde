//! The paths that a profile or a flag grants.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::additions::Additions;
use super::inputs::Inputs;
use super::protector::Protector;
use crate::host::look::FileKind;
use crate::host::resolve::{Resolved, Unresolved, resolve};
use crate::plan::view::{Kind, Mount};
use crate::plan::{Cause, Reason};
use crate::policy::{Access, Grant, Origin, PathSpec, Sourced};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Write,
    Read,
    Devices,
    Sockets,
}

struct LocatedGrant {
    key: Key,
    source: Resolved,
    target: Option<PathBuf>,
    cause: Cause,
}

/// Where the grants lead. They can be judged only once all that is writable is known.
#[derive(Default)]
pub struct Located {
    found: Vec<LocatedGrant>,
    /// Optional `read` grants that could not be followed.
    unseen: Vec<(PathBuf, Cause)>,
}

pub struct Grants {
    /// The weakest come first.
    pub mounts: Vec<(PathBuf, Mount)>,
    /// The host's sockets that a command may connect to, at their paths inside.
    pub sockets: Vec<PathBuf>,
    pub added: Additions,
}

impl Located {
    pub fn writable(&self) -> impl Iterator<Item = PathBuf> {
        let written = self.found.iter().filter(|grant| grant.key == Key::Write);
        written.map(|grant| grant.source.path.clone())
    }
}

pub fn locate(inputs: &Inputs) -> Result<Located> {
    let filesystem = &inputs.policy.filesystem;
    let mut located = Located::default();
    for (key, name, grants) in [
        (Key::Write, "write", &filesystem.write),
        (Key::Read, "read", &filesystem.read),
        (Key::Devices, "devices", &filesystem.devices),
        (Key::Sockets, "sockets", &filesystem.sockets),
    ] {
        for Sourced { value: grant, origin } in grants {
            let cause = cause_of(name, &grant.source, origin);
            match locate_one(inputs, key, grant) {
                Ok((source, target)) => {
                    located.found.push(LocatedGrant { key, source, target, cause });
                }
                // Inside a writable folder, a `read` is a protection.
                Err(error) if grant.optional && key == Key::Read && error.is::<Unresolved>() => {
                    located.unseen.push((inputs.absolute(&grant.source)?, cause));
                }
                Err(_) if grant.optional => {}
                Err(error) => return Err(error.context(cause)),
            }
        }
    }
    Ok(located)
}

/// Of two rules for one path, a flag beats `sbx allow`, that a file, and a file a built-in profile.
/// Between equals `read` beats `write`, except that `--write` beats `--read`.
pub fn resolve_all(inputs: &Inputs, located: Located) -> Result<Grants> {
    let mut protector = Protector::new(inputs);
    for (path, cause) in located.unseen {
        protector.keep(&path, cause.clone()).context(cause)?;
    }
    let mut grants = Grants { mounts: Vec::new(), sockets: Vec::new(), added: protector.added };
    for grant in located.found {
        let cause = grant.cause.clone();
        add_mount(inputs, grant, &mut grants).context(cause)?;
    }
    for Sourced { value: path, origin } in &inputs.policy.filesystem.tmpfs {
        let cause = cause_of("tmpfs", path, origin);
        let found = locate_tmpfs(inputs, path).with_context(|| cause.clone())?;
        grants.added.rules.links.extend(found.links);
        grants.mounts.push((found.path, Mount { kind: Kind::Private, cause }));
    }
    grants.mounts.sort_by_key(|(_, mount)| match mount.cause.origin {
        Origin::Unset | Origin::BuiltIn { .. } => 0,
        Origin::File { .. } | Origin::Admin { .. } => 1,
        Origin::UserGrant if mount.kind.access() == Access::Write => 3,
        Origin::UserGrant => 2,
        Origin::Flag(_) if mount.kind.access() == Access::Write => 5,
        Origin::Variable(_) | Origin::Flag(_) => 4,
    });
    Ok(grants)
}

fn cause_of(key: &str, path: &PathSpec, origin: &Origin) -> Cause {
    Cause::asked(Reason::Granted, format!("{key} {path}"), origin)
}

fn locate_one(inputs: &Inputs, key: Key, grant: &Grant) -> Result<(Resolved, Option<PathBuf>)> {
    let written = inputs.absolute(&grant.source)?;
    let source = resolve(inputs.host, &written)?;
    let Some(kind) = source.kind else {
        bail!(
            "{} does not exist; create it, or in a profile mark it `optional = true`",
            written.display()
        );
    };
    match key {
        Key::Sockets => {
            ensure!(matches!(kind, FileKind::Socket | FileKind::Folder), "it is not a socket")
        }
        Key::Devices => ensure!(source.path.starts_with("/dev"), "it is not under /dev"),
        Key::Read | Key::Write => {}
    }
    let target = grant.target.as_ref().map(|target| inputs.absolute(target)).transpose()?;
    Ok((source, target.filter(|target| *target != written)))
}

fn add_mount(inputs: &Inputs, grant: LocatedGrant, grants: &mut Grants) -> Result<()> {
    let LocatedGrant { key, source, target, cause } = grant;
    refuse_planted_link(inputs, &source)?;
    let at = match target {
        Some(target) => mount_point(inputs, &target, source.is_folder())?,
        None => {
            grants.added.rules.links.extend(source.links);
            source.path.clone()
        }
    };
    let is_socket = source.kind == Some(FileKind::Socket);
    if key == Key::Sockets || (key == Key::Write && is_socket) {
        inputs.policy.check_ceiling(|ceiling| ceiling.check_socket(&source.path, &cause.origin))?;
        grants.sockets.push(at.clone());
    }
    let is_device = source.kind == Some(FileKind::Device);
    let kind = match key {
        Key::Devices => Kind::Device(source.path),
        Key::Write if is_device => Kind::Device(source.path),
        Key::Write => Kind::Write(source.path),
        Key::Read | Key::Sockets => Kind::Read(source.path),
    };
    grants.mounts.push((at, Mount { kind, cause }));
    Ok(())
}

fn mount_point(inputs: &Inputs, target: &Path, is_folder: bool) -> Result<PathBuf> {
    let is_plain = !target.components().any(|part| part == Component::ParentDir);
    ensure!(is_plain, "write its target without `..`");
    if !inputs.is_writable(target) {
        return Ok(target.components().collect());
    }
    let found = resolve(inputs.host, target)?;
    refuse_planted_link(inputs, &found)?;
    // bwrap would leave an empty file on the host.
    ensure!(is_folder || found.kind.is_some(), "its target, {}, does not exist", target.display());
    Ok(found.path)
}

fn locate_tmpfs(inputs: &Inputs, spec: &PathSpec) -> Result<Resolved> {
    let found = resolve(inputs.host, &inputs.absolute(spec)?)?;
    refuse_planted_link(inputs, &found)?;
    ensure!(found.kind.is_none() || found.is_folder(), "it is not a folder");
    Ok(found)
}

fn refuse_planted_link(inputs: &Inputs, found: &Resolved) -> Result<()> {
    let Some(link) = inputs.planted_link(found) else { return Ok(()) };
    bail!(
        "{} is a symlink that a sandboxed command could have made; if you mean {}, name that path",
        link.display(),
        found.path.display()
    )
}
