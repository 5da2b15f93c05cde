//! Putting the user's version of a path back. What took its place is set aside, never deleted.
//!
//! A command may be running meanwhile, and could swap a folder for a symlink. So each folder is
//! opened once, with no symlink on the way, and is then reached through that descriptor.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{CWD, Mode, OFlags, RenameFlags};
use sha2::{Digest, Sha256};

use super::version::Version;
use crate::host::beneath::open_under;
use crate::host::look::unless_absent;
use crate::host::{Dirs, create_private};

/// A run may have read a path this long before it counts as started, and file times are coarse.
const SLACK: Duration = Duration::from_secs(2);

struct Folder(OwnedFd);

/// git's lock on a config, so that no git of the user's saves it at the same moment.
struct ConfigLock(PathBuf);

/// A version that is written, under another name, and waits to take its path's place.
pub struct Draft {
    folder: Folder,
    name: OsString,
    /// The draft's name. What it replaces gets that name in exchange.
    pub aside: OsString,
    is_absent: bool,
}

impl Folder {
    fn open(path: &Path) -> io::Result<Self> {
        let root = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        Self::open_below(root.as_fd(), path)
    }

    fn open_below(above: BorrowedFd, path: &Path) -> io::Result<Self> {
        let folder = Self(open_under(above, path, OFlags::PATH | OFlags::DIRECTORY)?);
        let own_path = folder.join("".as_ref());
        let mode = own_path.metadata()?.permissions().mode();
        // A command may have locked it, to keep its work there.
        if mode & 0o700 != 0o700 {
            fs::set_permissions(own_path, PermissionsExt::from_mode(mode | 0o700))?;
        }
        Ok(folder)
    }

    /// The folder that holds `path`, and the name in it.
    fn above(path: &Path) -> io::Result<(Self, &OsStr)> {
        let (folder, name) =
            path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok((Self::open(folder)?, name))
    }

    fn join(&self, name: &OsStr) -> PathBuf {
        Path::new("/proc/self/fd").join(self.0.as_raw_fd().to_string()).join(name)
    }
}

impl Draft {
    pub fn new(path: &Path, version: &Version) -> io::Result<Self> {
        let (folder, name) = Folder::above(path)?;
        let aside = aside_name(name);
        let before = unless_absent(folder.join(name).symlink_metadata())?;
        let mode = before.filter(|it| it.is_file()).map_or(0o644, |it| it.permissions().mode());
        write(&folder, &aside, version, (mode & 0o664) | 0o600)?;
        Ok(Self { folder, name: name.into(), aside, is_absent: *version == Version::Absent })
    }

    /// Whether the path still holds `judged`, and no git is saving it. If so, it is swapped.
    pub fn swap_if_unchanged(&self, judged: &Version, is_config: bool) -> io::Result<bool> {
        let path = self.folder.join(&self.name);
        // The user's git fails while sbx has the lock, so it is not taken for a version that is gone.
        if is_config && Version::at(&path) != *judged {
            return Ok(false);
        }
        let lock = if is_config { ConfigLock::take(&path) } else { None };
        if (is_config && lock.is_none()) || Version::at(&path) != *judged {
            return Ok(false);
        }
        self.swap().map(|()| true)
    }

    /// The user's git or editor may read the path at any moment, and finds one whole version.
    pub fn swap(&self) -> io::Result<()> {
        let path = self.folder.join(&self.name);
        let aside = self.folder.join(&self.aside);
        if self.is_absent {
            return unless_absent(fs::rename(path, aside)).map(drop);
        }
        if rustix::fs::renameat_with(CWD, &path, CWD, &aside, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
        // Nothing is there, or the file system cannot exchange two names.
        let spare = self.folder.join(&aside_name(&self.name));
        let was_there = unless_absent(fs::rename(&path, &spare))?.is_some();
        fs::rename(&aside, &path)?;
        if was_there { fs::rename(spare, aside) } else { Ok(()) }
    }

    /// After the swap: whether anything was set aside.
    pub fn has_set_aside(&self) -> bool {
        self.folder.join(&self.aside).symlink_metadata().is_ok()
    }

    pub fn discard(self) {
        let path = self.folder.join(&self.aside);
        // It holds nothing but a copy of the user's version, so one that stays does no harm.
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    }
}

impl ConfigLock {
    fn take(config: &Path) -> Option<Self> {
        let path = config.with_added_extension("lock");
        File::create_new(&path).ok()?;
        Some(Self(path))
    }
}

impl Drop for ConfigLock {
    fn drop(&mut self) {
        // git names a lock that has stayed behind, and says how to remove it.
        let _ = fs::remove_file(&self.0);
    }
}

/// Puts these entries of the folder at `path` back, and returns the folder that holds what was there.
/// That lies beside `path`, since a hook may run every file that it finds.
pub fn put_back_entries(path: &Path, entries: &[(OsString, Version)]) -> io::Result<PathBuf> {
    let (above, name) = Folder::above(path)?;
    let aside = path.with_file_name(aside_name(name));
    fs::create_dir(above.join(aside.file_name().unwrap_or(name)))?;
    for (entry, version) in entries {
        let from = path.join(entry);
        let (folder, name) = Folder::above(&from)?;
        let target = make_folders(&aside, Path::new(entry))?;
        unless_absent(fs::rename(folder.join(name), target.join(name)))?;
        write(&folder, name, version, 0o644)?;
    }
    Ok(aside)
}

/// Writes these entries, which the folder at `path` lacks. It makes that folder too, if need be.
pub fn add_entries(path: &Path, entries: &[(OsString, Version)]) -> io::Result<()> {
    let (above, name) = Folder::above(path)?;
    write(&above, name, &Version::Folder(entries.to_vec()), 0o644)
}

/// Makes the folders in `top` that lead to `entry`, and opens the last.
fn make_folders(top: &Path, entry: &Path) -> io::Result<Folder> {
    let mut folder = Folder::open(top)?;
    for name in entry.parent().unwrap_or("".as_ref()) {
        folder = make_folder(&folder, name)?;
    }
    Ok(folder)
}

fn make_folder(above: &Folder, name: &OsStr) -> io::Result<Folder> {
    match fs::create_dir(above.join(name)) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Folder::open_below(above.0.as_fd(), name.as_ref()),
    }
}

fn write(folder: &Folder, name: &OsStr, version: &Version, mode: u32) -> io::Result<()> {
    match version {
        Version::Absent | Version::Unknown => Ok(()),
        Version::Link(target) => std::os::unix::fs::symlink(target, folder.join(name)),
        Version::File { bytes, is_executable, mode: widest, .. } => {
            let mode = if *is_executable { mode | 0o111 } else { mode };
            let mut options = File::options();
            options
                .write(true)
                .create_new(true)
                .mode(mode & widest.0)
                .open(folder.join(name))?
                .write_all(bytes)
        }
        Version::Folder(entries) => {
            make_folder(folder, name)?;
            for (entry, version) in entries {
                let entry = Path::new(entry);
                let mut below = make_folder(folder, name)?;
                for part in entry.parent().unwrap_or("".as_ref()) {
                    below = make_folder(&below, part)?;
                }
                write(&below, entry.file_name().unwrap_or_default(), version, mode)?;
            }
            Ok(())
        }
    }
}

/// No command can take this name beforehand.
fn aside_name(name: &OsStr) -> OsString {
    let random = RandomState::new().hash_one(0) as u32;
    Path::new(name).with_added_extension(format!("refused-{random:08x}")).into()
}

/// A run that starts while another's command has a path changed takes that for the user's. So each
/// run leaves a note of what it takes back: an empty file, whose name is a digest of these three.
pub struct Note<'a> {
    pub path: &'a Path,
    pub refused: &'a Version,
    pub restored: &'a Version,
}

impl Note<'_> {
    pub fn write(&self, dirs: &Dirs) {
        if let Some(file) = self.file(dirs) {
            // Without the note, another run sets the user's version aside, and says so.
            let _ =
                create_private(file.parent().unwrap_or(&file)).and_then(|()| fs::write(file, ""));
        }
    }

    pub fn was_written_since(&self, start: SystemTime, dirs: &Dirs) -> bool {
        let written = self.file(dirs).and_then(|file| file.metadata().ok()?.modified().ok());
        written.is_some_and(|written| written + SLACK >= start)
    }

    fn file(&self, dirs: &Dirs) -> Option<PathBuf> {
        let mut digest = Sha256::new_with_prefix(Sha256::digest(self.path.as_os_str().as_bytes()));
        for version in [self.refused, self.restored] {
            let (kind, bytes) = match version {
                Version::Absent => (0, &[][..]),
                Version::Link(target) => (1, target.as_bytes()),
                Version::File { bytes, .. } => (2, &bytes[..]),
                Version::Folder(_) | Version::Unknown => return None,
            };
            digest.update([kind]);
            digest.update(Sha256::digest(bytes));
        }
        let name: String =
            digest.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        Some(dirs.state.as_ref()?.join("undone").join(format!("v1-{name}")))
    }
}
