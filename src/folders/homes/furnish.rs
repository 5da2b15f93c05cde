//! Puts in a home what a throwaway one would have had: mount points, links and copied settings.
//!
//! sbx replaces or removes only what it placed itself, and only while that is unchanged.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::merge::merged;
use super::record::{Home, Placed};
use crate::host::beneath::open_under;
use crate::host::create_private;
use crate::host::look::unless_absent;
use crate::host::store::{FILES, Lease, Lifetime, Store};
use crate::notice::{self, Notice};
use crate::plan::view::Kind;
use crate::plan::{LastingHome, Plan};
use crate::sandbox::Seed;

const LARGEST_FILE: u64 = 16 << 20;
const MOST_SET_ASIDE: usize = 1000;

struct Furnisher {
    home: Home,
    root: OwnedFd,
    notices: Vec<Notice>,
}

/// What a backend needs in the home.
pub enum Furniture {
    /// One that mounts `by_path` needs the home to itself, since another run could swap a link in.
    MountPoints { by_path: bool },
    /// One with no mounts has a link for each. The paths start at the home.
    Seeds(Vec<(PathBuf, Seed)>),
}

/// Makes the home ready for a run.
pub fn furnish(
    plan: &Plan,
    lasting: &LastingHome,
    furniture: Furniture,
) -> Result<(Lease, Vec<Notice>)> {
    let needs_it_alone = matches!(furniture, Furniture::MountPoints { by_path: true });
    let store = Store::of(&plan.place.dirs, Lifetime::Name)?;
    let files = lasting.folder.join(FILES);
    create_private(&files)?;
    // One process at a time furnishes a home.
    let turn = File::open(store.root())?;
    turn.lock()?;
    let (lease, is_alone) = match store.take(&lasting.folder)? {
        Some(lease) => (lease, true),
        None => {
            let lock = File::open(&lasting.folder)?;
            ensure!(
                !needs_it_alone && lock.try_lock_shared().is_ok(),
                "another run is using it, and sharing takes leave to join a sandbox's namespaces"
            );
            (Lease { folder: lasting.folder.clone(), lock }, false)
        }
    };
    fs::chmod(&files, Mode::RWXU)?;
    let mut home = Home::at(lasting.folder.clone())?;
    home.record.name.clone_from(&lasting.name);
    home.record.workspace = plan.place.base().to_string_lossy().into();
    let mut furnisher = Furnisher { home, root: File::open(files)?.into(), notices: Vec::new() };
    let done = furnisher.furnish(plan, lasting, &furniture, is_alone);
    furnisher.home.save().and(done)?;
    if !needs_it_alone {
        lease.lock.lock_shared()?;
    }
    Ok((lease, furnisher.notices))
}

impl Furnisher {
    fn furnish(
        &mut self,
        plan: &Plan,
        lasting: &LastingHome,
        furniture: &Furniture,
        is_alone: bool,
    ) -> Result<()> {
        let short = |path: &Path| path.strip_prefix(&plan.home).unwrap_or(path).to_owned();
        let mut files = Vec::new();
        match furniture {
            Furniture::MountPoints { .. } => {
                let seeds = plan.seeds.iter().filter(|(path, _)| plan.is_in_lasting_home(path));
                files.extend(seeds.map(|(path, bytes)| (short(path), bytes)));
            }
            Furniture::Seeds(seeds) => {
                for (path, seed) in seeds {
                    if let Seed::File(bytes) = seed {
                        files.push((path.clone(), bytes));
                    }
                }
            }
        }
        if is_alone {
            // Removing another run's mount point would take its mount away.
            self.clear(&files.iter().map(|(path, _)| key(path)).collect());
        }
        match furniture {
            Furniture::MountPoints { .. } => self.make_mount_points(plan)?,
            Furniture::Seeds(seeds) => self.make_links(plan, seeds)?,
        }
        for (path, bytes) in files {
            self.try_to(notice::Home::NotCopied, &path, |this| this.copy(&path, bytes));
        }
        for (path, now) in &lasting.preferences {
            self.try_to(notice::Home::NotUpdated, &short(path), |this| {
                this.merge(&short(path), now)
            });
        }
        Ok(())
    }

    fn make_mount_points(&mut self, plan: &Plan) -> Result<()> {
        for (at, mount) in plan.view.directly_in(&plan.home) {
            let path = at.strip_prefix(&plan.home).unwrap_or(at);
            let is_folder = match &mount.kind {
                Kind::Link(target) => {
                    self.try_to(notice::Home::NotLinked, path, |this| this.link(path, target));
                    continue;
                }
                Kind::Hidden { folder } => *folder,
                kind => kind.source(at).is_none_or(Path::is_dir),
            };
            let made = if is_folder { self.folder(path, true).map(drop) } else { self.stub(path) };
            made.with_context(|| format!("cannot make room for {}", at.display()))?;
        }
        Ok(())
    }

    fn make_links(&mut self, plan: &Plan, seeds: &[(PathBuf, Seed)]) -> Result<()> {
        for (path, seed) in seeds {
            let Seed::Link(target) = seed else { continue };
            let at = plan.home.join(path);
            if plan.view.at(&at).is_some_and(|mount| !matches!(mount.kind, Kind::Link(_))) {
                self.make_room_for_link(path, target)
                    .with_context(|| format!("cannot make room for {}", at.display()))?;
            }
            self.try_to(notice::Home::NotLinked, path, |this| this.link(path, target.as_ref()));
        }
        Ok(())
    }

    /// A grant shows, whatever a command has put in its place.
    fn make_room_for_link(&mut self, path: &Path, target: &OsStr) -> Result<()> {
        let parent = self.folder(parent_of(path), true)?;
        let wanted = Placed::Link(digest(target.as_bytes()));
        match self.look(path) {
            Ok(None) => return Ok(()),
            Ok(Some(found)) if found == wanted => return Ok(()),
            Ok(Some(found)) => ensure!(
                self.home.record.placed.get(&key(path)) != Some(&found),
                "another run is using the home, with another backend or other grants"
            ),
            Err(_) => {}
        }
        Ok(self.set_aside(&parent, path)?)
    }

    fn try_to(
        &mut self,
        failure: fn(String) -> notice::Home,
        path: &Path,
        step: impl FnOnce(&mut Self) -> Result<()>,
    ) {
        if let Err(error) = step(self) {
            self.tell(path, failure(format!("{error:#}")));
        }
    }

    fn tell(&mut self, path: &Path, event: notice::Home) {
        let name = self.home.record.name.clone();
        self.notices.push(Notice::Home { name, path: path.into(), event });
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
            self.tell(path, notice::Home::SetAside(new));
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
        // A script may be a hook, which git passes over unless it can be run.
        if bytes.starts_with(b"#!") {
            fs::fchmod(draft.as_file(), fs::Mode::RWXU)?;
        }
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

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
