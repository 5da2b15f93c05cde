//! Lets an install that sets git's hooks succeed, and tells the user how to set them outside.
//!
//! A throwaway copy of the hooks is mounted on top of the mount that keeps the user's read-only.
//! Nothing is merged back. If the copy cannot be made, the hooks are read-only as anywhere else.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::OFlags;

use crate::host::beneath::open_under;
use crate::notice::Notice;
use crate::plan::view::Kind;
use crate::plan::{HookInstaller, Plan, Reason};
use crate::sandbox::inside::Inside;
use crate::sandbox::mounts::{self, Cover};

const LINK: &str = "/run/sbx/git/hooks";
const MOST_FILES: usize = 200;
const LARGEST_FILE: u64 = 256 << 10;
/// How soon a hook that the user sets during a run reaches the copy.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, PartialEq, Eq)]
enum Entry {
    File { bytes: Vec<u8>, is_program: bool },
    Link(PathBuf),
}

type Entries = BTreeMap<PathBuf, Entry>;

pub struct HookCopy {
    installer: Option<HookInstaller>,
    /// The plan keeps the installer's folder read-only for git's sake, and hides nothing in it.
    may_copy: bool,
    /// The folder that the newest copy stands for, and what it held when it was made.
    mounted: Option<(PathBuf, Entries)>,
    version: u64,
    last_look: Instant,
    /// A command has tried to change the hooks since the last line.
    was_changed: bool,
}

impl HookCopy {
    pub fn new(plan: &Plan) -> Self {
        let mut copy = Self {
            installer: None,
            may_copy: false,
            mounted: None,
            version: 0,
            last_look: Instant::now(),
            was_changed: false,
        };
        copy.follow(plan);
        copy
    }

    pub fn follow(&mut self, plan: &Plan) {
        self.installer.clone_from(&plan.hook_installer);
        self.may_copy = self.installer.as_ref().is_some_and(|HookInstaller { hooks, .. }| {
            let is_kept = plan.view.at(hooks).is_some_and(|mount| {
                mount.kind == Kind::Read(hooks.clone())
                    && mount.cause.reason == Reason::VersionControl
            });
            is_kept
                && plan.view.below(hooks).next().is_none()
                && plan.view.is_private(LINK.as_ref())
        });
    }

    /// Call it before a command starts. Its hooks are then the user's, whatever an earlier one did.
    pub fn renew(&mut self, inside: &Inside) {
        self.last_look = Instant::now();
        let Some(installer) = self.installer.as_ref().filter(|_| self.may_copy) else { return };
        let hooks = installer.hooks.clone();
        let users = read_users(&hooks).ok();
        let is_edited = self.is_edited(inside);
        self.was_changed |= is_edited;
        let is_current =
            |(at, base): &(PathBuf, Entries)| *at == hooks && Some(base) == users.as_ref();
        if !is_edited && self.mounted.as_ref().is_some_and(is_current) {
            return;
        }
        let had_copy = self.mounted.take().is_some();
        let is_mounted = users.is_some_and(|users| self.mount(inside, &hooks, users).is_ok());
        if had_copy && !is_mounted {
            // The old copy must not pass for the user's hooks.
            let _ = mounts::apply(inside, &[(hooks.clone(), Cover::Show(hooks))].into());
        }
    }

    /// Call it now and then while commands run.
    pub fn tend(&mut self, inside: &Inside) {
        let Some((hooks, base)) = &self.mounted else { return };
        if self.last_look.elapsed() < PAUSE {
            return;
        }
        self.last_look = Instant::now();
        if read_users(hooks).ok().as_ref() != Some(base) {
            self.renew(inside);
        }
    }

    /// Without mounts a command writes the hooks themselves, and these say that they were put back.
    pub fn hear(&mut self, notices: &[Notice]) {
        let Some(installer) = &self.installer else { return };
        self.was_changed |= notices.iter().any(
            |it| matches!(it, Notice::Protected { path, .. } if path.starts_with(&installer.hooks)),
        );
    }

    /// Call it when a command has ended.
    pub fn settle(&mut self, inside: Option<&Inside>) -> Option<Notice> {
        if let Some(inside) = inside.filter(|inside| self.is_edited(inside)) {
            self.renew(inside);
        }
        let HookInstaller { hooks, command } = self.installer.as_ref()?;
        let notice = || Notice::HooksNotSet { folder: hooks.clone(), command: command.join(" ") };
        std::mem::take(&mut self.was_changed).then(notice)
    }

    fn folder(&self) -> PathBuf {
        Path::new(LINK).with_extension(self.version.to_string())
    }

    fn is_edited(&self, inside: &Inside) -> bool {
        let Some((_, base)) = &self.mounted else { return false };
        read_folder(inside.root.as_fd(), &self.folder()).ok().as_ref() != Some(base)
    }

    fn mount(&mut self, inside: &Inside, hooks: &Path, users: Entries) -> io::Result<()> {
        if inside.is_mounted(hooks)? != Some(true) {
            return Err(io::Error::other("the hooks have no mount of their own yet"));
        }
        self.version += 1;
        let folder = self.folder();
        inside.create_folder(&folder)?;
        for (name, entry) in &users {
            match entry {
                Entry::Link(target) => inside.symlink(target, &folder.join(name))?,
                Entry::File { bytes, is_program } => {
                    let mode = if *is_program { 0o755 } else { 0o644 };
                    inside.create(&folder.join(name), bytes, mode)?;
                }
            }
        }
        inside.symlink(&folder, LINK.as_ref())?;
        mounts::apply(inside, &[(hooks.into(), Cover::Copy(LINK.into()))].into())?;
        self.mounted = Some((hooks.into(), users));
        Ok(())
    }
}

fn read_users(hooks: &Path) -> io::Result<Entries> {
    read_folder(File::open("/")?.as_fd(), hooks)
}

/// It fails unless the folder holds only links, and a few small files of this user's.
fn read_folder(root: BorrowedFd, path: &Path) -> io::Result<Entries> {
    let folder = open_under(root, path, OFlags::RDONLY | OFlags::DIRECTORY)?;
    let mut entries = Entries::new();
    for found in rustix::fs::Dir::read_from(&folder)? {
        let found = found?;
        let name = Path::new(OsStr::from_bytes(found.file_name().to_bytes()));
        if name == Path::new(".") || name == Path::new("..") {
            continue;
        }
        let place = File::from(open_under(folder.as_fd(), name, OFlags::PATH)?);
        let about = place.metadata()?;
        let is_own = about.uid() == rustix::process::geteuid().as_raw();
        let entry = if entries.len() == MOST_FILES {
            return Err(io::ErrorKind::InvalidData.into());
        } else if about.is_symlink() {
            let target = rustix::fs::readlinkat(&place, "", [])?;
            Entry::Link(OsStr::from_bytes(target.as_bytes()).into())
        } else if about.is_file() && is_own && about.len() <= LARGEST_FILE {
            let file = open_under(folder.as_fd(), name, OFlags::RDONLY | OFlags::NONBLOCK)?;
            let mut bytes = Vec::new();
            File::from(file).take(LARGEST_FILE).read_to_end(&mut bytes)?;
            Entry::File { bytes, is_program: about.mode() & 0o100 != 0 }
        } else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        entries.insert(name.into(), entry);
    }
    Ok(entries)
}
