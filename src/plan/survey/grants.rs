//! The paths that a profile or a flag grants.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Survey;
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

struct Located {
    key: Key,
    source: Resolved,
    target: Option<PathBuf>,
    cause: Cause,
}

fn cause_of(key: &str, path: &PathSpec, origin: &Origin) -> Cause {
    Cause::asked(Reason::Granted, format!("{key} {path}"), origin)
}

impl Survey<'_> {
    /// Of two rules for one path, a flag beats a file and a file beats a built-in profile.
    /// Between equals `read` beats `write`, except that `--write` beats `--read`.
    pub(super) fn resolve_grants(&mut self) -> Result<Vec<(PathBuf, Mount)>> {
        let filesystem = &self.policy.filesystem;
        let (mut located, mut unseen) = (Vec::new(), Vec::new());
        for (key, name, grants) in [
            (Key::Write, "write", &filesystem.write),
            (Key::Read, "read", &filesystem.read),
            (Key::Devices, "devices", &filesystem.devices),
            (Key::Sockets, "sockets", &filesystem.sockets),
        ] {
            for Sourced { value: grant, origin } in grants {
                let cause = cause_of(name, &grant.source, origin);
                match self.locate(key, grant) {
                    Ok((source, target)) => located.push(Located { key, source, target, cause }),
                    // Inside a writable folder, a `read` is a protection.
                    Err(error)
                        if grant.optional && key == Key::Read && error.is::<Unresolved>() =>
                    {
                        unseen.push((self.absolute(&grant.source)?, cause));
                    }
                    Err(_) if grant.optional => {}
                    Err(error) => return Err(error.context(cause)),
                }
            }
        }
        let written = located.iter().filter(|grant| grant.key == Key::Write);
        self.writable.extend(written.map(|grant| grant.source.path.clone()));
        for (path, cause) in unseen {
            self.keep(&path, cause.clone()).context(cause)?;
        }

        let mut mounts = Vec::new();
        for grant in located {
            let cause = grant.cause.clone();
            mounts.push(self.mount_of(grant).context(cause)?);
        }
        for Sourced { value: path, origin } in &filesystem.tmpfs {
            let cause = cause_of("tmpfs", path, origin);
            let at = self.tmpfs_path(path).with_context(|| cause.clone())?;
            mounts.push((at, Mount { kind: Kind::Private, cause }));
        }
        mounts.sort_by_key(|(_, mount)| match mount.cause.origin {
            Origin::Unset | Origin::BuiltIn { .. } => 0,
            Origin::File { .. } => 1,
            Origin::Flag(_) if mount.kind.access() == Access::Write => 3,
            Origin::Variable(_) | Origin::Flag(_) => 2,
        });
        Ok(mounts)
    }

    /// `spec`, expanded and absolute.
    pub fn absolute(&self, spec: &PathSpec) -> Result<PathBuf> {
        spec.locate(self.place, &|name| self.variables.get(name).map(Into::into))
    }

    fn locate(&self, key: Key, grant: &Grant) -> Result<(Resolved, Option<PathBuf>)> {
        let written = self.absolute(&grant.source)?;
        let source = resolve(self.host, &written)?;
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
        let target = grant.target.as_ref().map(|target| self.absolute(target)).transpose()?;
        Ok((source, target.filter(|target| *target != written)))
    }

    fn mount_of(&mut self, grant: Located) -> Result<(PathBuf, Mount)> {
        let Located { key, source, target, cause } = grant;
        self.refuse_planted_link(&source)?;
        let at = match target {
            Some(target) => self.mount_point(&target, source.is_folder())?,
            None => {
                self.rules.links.extend(source.links);
                source.path.clone()
            }
        };
        let is_socket = source.kind == Some(FileKind::Socket);
        if key == Key::Sockets || (key == Key::Write && is_socket) {
            self.sockets.push(at.clone());
        }
        let is_device = source.kind == Some(FileKind::Device);
        let kind = match key {
            Key::Devices => Kind::Device(source.path),
            Key::Write if is_device => Kind::Device(source.path),
            Key::Write => Kind::Write(source.path),
            Key::Read | Key::Sockets => Kind::Read(source.path),
        };
        Ok((at, Mount { kind, cause }))
    }

    fn mount_point(&self, target: &Path, folder: bool) -> Result<PathBuf> {
        let is_plain = !target.components().any(|part| part == Component::ParentDir);
        ensure!(is_plain, "write its target without `..`");
        if !self.is_writable(target) {
            return Ok(target.components().collect());
        }
        let found = resolve(self.host, target)?;
        self.refuse_planted_link(&found)?;
        // bwrap would leave an empty file on the host.
        ensure!(folder || found.kind.is_some(), "its target, {}, does not exist", target.display());
        Ok(found.path)
    }

    fn tmpfs_path(&mut self, spec: &PathSpec) -> Result<PathBuf> {
        let found = resolve(self.host, &self.absolute(spec)?)?;
        self.refuse_planted_link(&found)?;
        ensure!(found.kind.is_none() || found.is_folder(), "it is not a folder");
        self.rules.links.extend(found.links);
        Ok(found.path)
    }

    fn refuse_planted_link(&self, found: &Resolved) -> Result<()> {
        let Some(link) = self.planted_link(found) else { return Ok(()) };
        bail!(
            "{} is a symlink that a sandboxed command could have made; if you mean {}, name that path",
            link.display(),
            found.path.display()
        )
    }
}
