//! Shows one more path of the host in a sandbox that is running.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::mount::{MountPropagationFlags, OpenTreeFlags, mount_change, open_tree};

use super::inside::{Inside, make_parent};
use super::mounts::{self, Cover, Covers, attach, clone};
use crate::host::beneath::open_under;
use crate::host::look::unless_absent;
use crate::plan::Plan;
use crate::plan::view::{Kind, View};
use crate::sys::join::{self, MountAttributes};

/// What the sandbox lacks of a later plan, for one granted path.
pub struct Addition {
    at: PathBuf,
    is_writable: bool,
    /// The masks and the read-only places in it.
    covers: Covers,
    /// The symlinks on the way to it.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Addition {
    /// `None` if the sandbox shows `path` as `later` would. An error says why it cannot while it runs.
    pub fn of(now: &Plan, later: &Plan, path: &Path) -> Result<Option<Self>> {
        let at = later.reach(path).path;
        let same =
            |plan: &Plan| (plan.reach(path).access, plan.view.host_path(&plan.reach(path).path));
        if same(now) == same(later) && now.sockets == later.sockets {
            return Ok(None);
        }
        ensure!(now.sockets == later.sockets, "a socket is let in only when a sandbox starts");
        let is_writable = match later.view.governing(&at).map(|(_, mount)| &mount.kind) {
            Some(Kind::Write(_)) => true,
            Some(Kind::Read(_)) => false,
            _ => bail!(
                "a device, or a part of a staged workspace, is let in only when a sandbox starts"
            ),
        };
        match now.view.governing(&at).map(|(_, mount)| mount) {
            Some(mount) if mount.kind == Kind::Private => {}
            Some(mount)
                if now.view.can_write(&at)
                    || !matches!(mount.kind, Kind::Read(_))
                    || at.starts_with(now.place.base()) =>
            {
                bail!("another rule has put something there: {}", mount.cause)
            }
            _ => {}
        }
        let seeds = now.seeds.iter().map(|(place, _)| place.as_path());
        // A mask comes back among the covers.
        let mounts = now.view.below(&at).filter(|(_, it)| !matches!(it.kind, Kind::Hidden { .. }));
        let own: Vec<_> = mounts.map(|(place, _)| place).chain(seeds).collect();
        if let Some(place) = own.into_iter().find(|place| place.starts_with(&at)) {
            bail!("it would cover {}; a narrower path can be granted at once", place.display());
        }
        let mut covers = mounts::from_outside(&later.view);
        covers.retain(|place, cover| {
            place.starts_with(&at) && *place != at && !matches!(cover, Cover::Show(_))
        });
        let has_login = later.git_login_files.iter().any(|(file, _)| file.starts_with(&at));
        ensure!(
            !has_login && later.view.below(&at).all(|(place, _)| covers.contains_key(place)),
            "something in it needs a copy or a folder of its own"
        );
        Ok(Some(Self { at, is_writable, covers, links: new_links(&now.view, &later.view) }))
    }

    /// The path appears at one stroke, with its covers in place.
    pub fn mount(&self, inside: &Inside, view: &View) -> Result<()> {
        let namespace = inside.mount_namespace.as_fd();
        Ok(join::as_owner_of(namespace, &mut || {
            let new = self.prepare()?;
            join::enter(namespace)?;
            let root = inside.root.as_fd();
            // The folders that no mount holds are read-only, so they are made through a copy of the root.
            let writable_root = clone(root)?;
            join::change_mount(writable_root.as_fd(), MountAttributes::Writable)?;
            let kind = FileType::from_raw_mode(rustix::fs::fstat(&new)?.st_mode);
            make_mount_point(writable_root.as_fd(), &self.at, kind, view)?;
            for (link, target) in &self.links {
                let (folder, name) = make_parent(writable_root.as_fd(), link)?;
                match rustix::fs::symlinkat(target, folder, name) {
                    Err(rustix::io::Errno::EXIST) => {}
                    made => made?,
                }
            }
            // Last, so that after an error the path is certainly not shown.
            attach(new, open_under(root, &self.at, OFlags::PATH)?)
        })?)
    }

    /// Builds the mount in a copy of the host's table, where no command can see it half done.
    fn prepare(&self) -> io::Result<OwnedFd> {
        join::copy_host_mounts()?;
        // Or the covers would appear on the host too.
        mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        let root = open_tree(CWD, "/", OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
        for (at, cover) in &self.covers {
            if let Some(place) = unless_absent(open_under(root.as_fd(), at, OFlags::PATH))? {
                mounts::mount(root.as_fd(), place.as_fd(), cover, None)?;
            }
        }
        let new = clone(open_under(root.as_fd(), &self.at, OFlags::PATH)?.as_fd())?;
        let attributes =
            if self.is_writable { MountAttributes::Plain } else { MountAttributes::Closed };
        join::change_mount(new.as_fd(), attributes).map(|()| new)
    }
}

fn new_links(now: &View, later: &View) -> Vec<(PathBuf, PathBuf)> {
    let mut links = Vec::new();
    for (at, mount) in later.mounts().filter(|(at, _)| now.at(at).is_none()) {
        if let Kind::Link(target) = &mount.kind {
            links.push((at.into(), target.clone()));
        }
    }
    links
}

/// In a private folder, what is there already is a command's work, and a mount would bury it.
fn make_mount_point(root: BorrowedFd, at: &Path, kind: FileType, view: &View) -> io::Result<()> {
    if let Some(place) = unless_absent(open_under(root, at, OFlags::RDONLY | OFlags::NONBLOCK))? {
        let is_empty = match kind {
            FileType::Directory => {
                let mut is_empty = true;
                for entry in rustix::fs::Dir::new(place)? {
                    let entry = entry?;
                    let name = OsStr::from_bytes(entry.file_name().to_bytes());
                    is_empty &= name == "." || name == ".." || view.at(&at.join(name)).is_some();
                }
                is_empty
            }
            _ => rustix::fs::fstat(place)?.st_size == 0,
        };
        if view.is_private(at) && !is_empty {
            return Err(io::Error::other(
                "a command has written to that path in its private folder",
            ));
        }
        return Ok(());
    }
    let (folder, name) = make_parent(root, at)?;
    match kind {
        FileType::Directory => rustix::fs::mkdirat(folder, name, Mode::RWXU)?,
        _ => rustix::fs::mknodat(folder, name, FileType::RegularFile, Mode::RUSR, 0)?,
    }
    Ok(())
}
