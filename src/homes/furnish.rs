//! Puts in a home what a throwaway one would have had: mount points, links and copied settings.
//!
//! sbx replaces or removes only what it placed itself, and only while that is unchanged.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::merge::merged;
use super::store::{Home, Placed, take_turn};
use crate::host::beneath::open_under;
use crate::host::create_private;
use crate::host::look::unless_absent;
use crate::plan::view::{Kind, Mount};
use crate::plan::{LastingHome, Plan};

const LARGEST_FILE: u64 = 16 << 20;
const MOST_SET_ASIDE: usize = 1000;

/// A run's hold on a home, which keeps it from being removed.
pub struct Tenancy {
    _lock: File,
    /// What the user should hear.
    pub lines: Vec<String>,
}

struct Furnisher {
    home: Home,
    root: OwnedFd,
    lines: Vec<String>,
}

/// The mounts and links that lie directly in the home folder.
fn entries(plan: &Plan) -> impl Iterator<Item = (&Path, &Mount)> {
    let is_direct = |at: &Path| plan.view.above(at).is_some_and(|(top, _)| top == plan.home);
    plan.view.below(&plan.home).filter(move |(at, _)| is_direct(at))
}

pub fn mount_points(plan: &Plan) -> impl Iterator<Item = &Path> {
    entries(plan).filter(|(_, mount)| !matches!(mount.kind, Kind::Link(_))).map(|(at, _)| at)
}

impl Tenancy {
    /// `alone` is for a backend that mounts by path, while another run could swap a link in.
    pub fn take(plan: &Plan, lasting: &LastingHome, alone: bool) -> Result<Self> {
        let _turn = take_turn(&lasting.folder)?;
        let files = LastingHome::files_in(&lasting.folder);
        create_private(&files)?;
        let lock = File::open(&lasting.folder)?;
        let is_alone = match lock.try_lock() {
            Err(TryLockError::WouldBlock) => false,
            other => other.map(|()| true)?,
        };
        if !is_alone && (alone || lock.try_lock_shared().is_err()) {
            bail!(
                "another run is using it, and sharing takes leave to join a sandbox's namespaces"
            );
        }
        fs::chmod(&files, Mode::RWXU)?;
        let mut home = Home::at(lasting.folder.clone())?;
        home.record.name.clone_from(&lasting.name);
        home.record.workspace = plan.place.base().to_string_lossy().into();
        let mut furnisher = Furnisher { home, root: File::open(files)?.into(), lines: Vec::new() };
        let done = furnisher.furnish(plan, lasting, is_alone);
        furnisher.home.save().and(done)?;
        if !alone {
            lock.lock_shared()?;
        }
        Ok(Self { _lock: lock, lines: furnisher.lines })
    }
}

impl Furnisher {
    fn furnish(&mut self, plan: &Plan, lasting: &LastingHome, is_alone: bool) -> Result<()> {
        let short = |path: &Path| path.strip_prefix(&plan.home).unwrap_or(path).to_owned();
        let seeds = || plan.seeds.iter().filter(|(path, _)| plan.is_in_lasting_home(path));
        if is_alone {
            // Removing another run's mount point would take its mount away.
            self.clear(&seeds().map(|(path, _)| key(&short(path))).collect());
        }
        for (at, mount) in entries(plan) {
            let path = short(at);
            let is_folder = match &mount.kind {
                Kind::Link(target) => {
                    self.try_to("link", &path, |this| this.link(&path, target));
                    continue;
                }
                Kind::Hidden { folder } => *folder,
                kind => kind.source(at).is_none_or(Path::is_dir),
            };
            let made =
                if is_folder { self.folder(&path, true).map(drop) } else { self.stub(&path) };
            made.with_context(|| format!("cannot make room for {}", at.display()))?;
        }
        for (path, bytes) in seeds() {
            self.try_to("copy in", &short(path), |this| this.copy(&short(path), bytes));
        }
        for (path, now) in &lasting.preferences {
            self.try_to("update", &short(path), |this| this.merge(&short(path), now));
        }
        Ok(())
    }

    fn try_to(&mut self, verb: &str, path: &Path, step: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = step(self) {
            let (path, name) = (path.display(), &self.home.record.name);
            self.lines.push(format!("cannot {verb} ~/{path} in the home {name}: {error:#}"));
        }
    }

    /// Removes what earlier runs were given, children first. What cannot go does no harm.
    fn clear(&mut self, kept: &BTreeSet<String>) {
        for (name, placed) in std::mem::take(&mut self.home.record.placed).into_iter().rev() {
            let path = Path::new(&name);
            if kept.contains(&name) {
                self.home.record.placed.insert(name, placed);
            } else if self.look(path).is_ok_and(|found| found.as_ref() == Some(&placed))
                && let Ok(parent) = self.open(parent_of(path), OFlags::PATH | OFlags::DIRECTORY)
            {
                let is_folder = placed == Placed::Folder;
                let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
                let _ = fs::unlinkat(parent, name_of(path), flags);
            }
        }
    }

    fn open(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        open_under(self.root.as_fd(), &Path::new("/").join(path), flags)
    }

    fn kind(&self, path: &Path) -> io::Result<Option<FileType>> {
        let Some(found) = unless_absent(self.open(path, OFlags::PATH))? else { return Ok(None) };
        Ok(Some(FileType::from_raw_mode(fs::fstat(found)?.st_mode)))
    }

    fn look(&self, path: &Path) -> io::Result<Option<Placed>> {
        Ok(match self.kind(path)? {
            None => None,
            Some(FileType::Directory) => Some(Placed::Folder),
            Some(FileType::Symlink) => {
                let target = fs::readlinkat(self.open(path, OFlags::PATH)?, "", [])?;
                Some(Placed::Link(digest(target.as_bytes())))
            }
            Some(_) => Some(Placed::File(digest(&self.read(path)?))),
        })
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = File::from(self.open(path, OFlags::RDONLY | OFlags::NONBLOCK)?);
        let mut bytes = Vec::new();
        if !file.metadata()?.is_file()
            || file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE
        {
            return Err(io::Error::other(format!("it is no file of at most {LARGEST_FILE} bytes")));
        }
        Ok(bytes)
    }

    /// Makes it and its parents. If it is `needed`, whatever is in the way is set aside.
    fn folder(&mut self, path: &Path, needed: bool) -> io::Result<OwnedFd> {
        let (mut folder, mut so_far) = (self.root.try_clone()?, PathBuf::new());
        for name in path {
            so_far.push(name);
            if needed && self.kind(&so_far)?.is_some_and(|kind| kind != FileType::Directory) {
                self.set_aside(&folder, &so_far)?;
            }
            match fs::mkdirat(&folder, name, Mode::RWXU) {
                Ok(()) => self.note(&so_far, Placed::Folder),
                Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
            folder = self.open(&so_far, OFlags::PATH | OFlags::DIRECTORY)?;
        }
        Ok(folder)
    }

    /// A file to mount on.
    fn stub(&mut self, path: &Path) -> io::Result<()> {
        let parent = self.folder(parent_of(path), true)?;
        match self.kind(path)? {
            Some(FileType::RegularFile) => return Ok(()),
            Some(_) => self.set_aside(&parent, path)?,
            None => {}
        }
        self.open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        self.note(path, Placed::File(digest(b"")));
        Ok(())
    }

    fn set_aside(&mut self, parent: &OwnedFd, path: &Path) -> io::Result<()> {
        for number in 1..MOST_SET_ASIDE {
            let new = path.with_added_extension(format!("aside-{number}"));
            let (from, to) = (name_of(path), name_of(&new));
            match fs::renameat_with(parent, from, parent, to, RenameFlags::NOREPLACE) {
                Err(Errno::EXIST) => continue,
                other => other?,
            }
            let (old, new, name) = (path.display(), new.display(), &self.home.record.name);
            self.lines.push(format!(
                "~/{old} in the home {name} was in a mount's way, and is now ~/{new}"
            ));
            return Ok(());
        }
        Err(Errno::EXIST.into())
    }

    fn link(&mut self, path: &Path, target: &Path) -> Result<()> {
        // A command has put something of its own on the way there.
        let Ok(parent) = self.folder(parent_of(path), false) else { return Ok(()) };
        match fs::symlinkat(target, parent, name_of(path)) {
            Err(Errno::EXIST) => return Ok(()),
            other => other?,
        }
        self.note(path, Placed::Link(digest(target.as_os_str().as_bytes())));
        Ok(())
    }

    fn copy(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        let parent = self.folder(parent_of(path), false)?;
        let (found, new) = (self.look(path)?, Placed::File(digest(bytes)));
        // sbx's note to a nested run is not a command's to change.
        let is_note = name_of(path).as_bytes().starts_with(b".sbx-");
        let is_ours =
            is_note || found.is_none() || found.as_ref() == self.home.record.placed.get(&key(path));
        if is_ours && found.as_ref() != Some(&new) {
            self.replace(&parent, path, bytes)?;
            self.note(path, new);
        }
        Ok(())
    }

    fn merge(&mut self, path: &Path, now: &Value) -> Result<()> {
        let parent = self.folder(parent_of(path), false)?;
        let old = unless_absent(self.read(path))?.unwrap_or_default();
        let before = self.home.record.merged.get(&key(path)).unwrap_or(&Value::Null);
        if let Some(new) = merged(path, &old, before, now)? {
            self.replace(&parent, path, &new)?;
        }
        self.home.record.merged.insert(key(path), now.clone());
        Ok(())
    }

    /// The draft lies outside the home, where no command can get at it.
    fn replace(&self, parent: &OwnedFd, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.home.folder)?;
        draft.write_all(bytes)?;
        Ok(fs::renameat(fs::CWD, draft.path(), parent, name_of(path))?)
    }

    fn note(&mut self, path: &Path, placed: Placed) {
        self.home.record.placed.insert(key(path), placed);
    }
}

fn key(path: &Path) -> String {
    path.to_string_lossy().into()
}

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn name_of(path: &Path) -> &std::ffi::OsStr {
    path.file_name().unwrap_or_default()
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
