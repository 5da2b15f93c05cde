//! Copying the private `RUNNER_TEMP` to the real one, where an upload step looks for it.
//!
//! A process in the sandbox may change the private folder meanwhile, so no link is followed in it.
//! In the real folder, sbx writes only below the entries that it made, and only over its own copies.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::paths::names_in;
use super::runner::is_guid;
use crate::host::beneath::open_under;
use crate::host::look::unless_absent;
use crate::notice::{Ci, NotCopied};
use crate::plan::Variables;
use crate::policy::glob::wildcards_match;

/// The runner's own folders, the settings that actions keep there, and what Python and Node would
/// load for a step outside the sandbox, whose script lies in that folder.
const RESERVED: &[&str] =
    &["_*", ".*", "git-credentials-*", "*.py", "*.pyc", "*.so", "node_modules", "package.json"];

/// Programs outside take code or settings from where these point.
#[rustfmt::skip]
const STEERING_VARIABLES: &[&str] = &[
    "PATH", "HOME", "ENV", "BASH_ENV", "LD_*", "NODE_*", "PYTHON*", "PERL*", "RUBY*", "CLASSPATH",
    "*_HOME", "*CONFIG*", "GIT_*", "GITHUB_*", "RUNNER_*", "ACTIONS_*", "SBX_*",
];

/// A file's inode, size, and time of last change.
type Stamp = (u64, u64, i64, i64);

#[derive(Default, Serialize, Deserialize)]
pub struct Copies {
    /// The folders at the top that sbx made.
    folders: BTreeSet<OsString>,
    /// The entries that the runner's variables have pointed into, in any step.
    in_use: BTreeSet<OsString>,
    files: Vec<(OsString, Copied)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Copied {
    original: Stamp,
    copy: Stamp,
}

/// One pass over the private folder.
struct Pass<'a> {
    private: File,
    real: File,
    real_path: &'a Path,
    in_use: &'a BTreeSet<OsString>,
    folders: &'a mut BTreeSet<OsString>,
    /// The copies whose originals this pass has yet to meet.
    earlier: BTreeMap<OsString, Copied>,
    files: Vec<(OsString, Copied)>,
    skipped: Vec<Ci>,
}

fn stamp(about: &Metadata) -> Stamp {
    (about.ino(), about.len(), about.ctime(), about.ctime_nsec())
}

impl Copies {
    /// The first few copies that a step outside has changed or removed, and what it has added to
    /// their folders. The paths start at `real`.
    pub fn changed_outside(&self, real: &Path) -> Vec<PathBuf> {
        const MOST: usize = 10;
        let mut changed = Vec::new();
        let mut known = BTreeSet::new();
        for (path, copied) in &self.files {
            known.insert(Path::new(path));
            let now = real.join(path).symlink_metadata().ok();
            if now.as_ref().map(stamp) != Some(copied.copy) {
                changed.push(path.into());
            }
        }
        let mut waiting: Vec<PathBuf> = self.folders.iter().map(PathBuf::from).collect();
        while let Some(folder) = waiting.pop() {
            for entry in real.join(&folder).read_dir().into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    waiting.push(path);
                } else if !known.contains(path.as_path()) {
                    changed.push(path);
                }
            }
        }
        changed.sort();
        changed.truncate(MOST);
        changed
    }

    /// Brings the copies up to date, and says what has none.
    pub fn renew(
        &mut self,
        private: &Path,
        real: &Path,
        outside: &Variables,
    ) -> io::Result<Vec<Ci>> {
        let Some(private) = unless_absent(File::open(private))? else { return Ok(Vec::new()) };
        for (name, value) in &outside.0 {
            let name = name.to_string_lossy().to_ascii_uppercase();
            if STEERING_VARIABLES.iter().any(|pattern| wildcards_match(pattern, &name)) {
                self.in_use.extend(names_in(value.as_bytes(), real).into_iter().map(Into::into));
            }
        }
        let mut pass = Pass {
            private,
            real: File::open(real)?,
            real_path: real,
            in_use: &self.in_use,
            folders: &mut self.folders,
            earlier: self.files.drain(..).collect(),
            files: Vec::new(),
            skipped: Vec::new(),
        };
        pass.walk();
        pass.remove_the_rest();
        self.files = pass.files;
        Ok(pass.skipped)
    }
}

impl Pass<'_> {
    fn walk(&mut self) {
        let mut waiting = vec![(PathBuf::new(), FileType::Directory)];
        while let Some((path, kind)) = waiting.pop() {
            let result = match kind {
                FileType::Directory => self.enter(&path).map(|inner| waiting.extend(inner)),
                FileType::RegularFile => self.copy(&path),
                _ => Err(Failure::Skipped(NotCopied::NoRegularFile)),
            };
            let why = match result {
                Err(Failure::Skipped(why)) => why,
                // A process in the background has removed it.
                Err(Failure::Io(error)) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(Failure::Io(error)) => NotCopied::Failed(error.to_string()),
                Ok(()) => continue,
            };
            self.skipped.push(Ci::NotCopied { path, why });
        }
    }

    /// Makes the folder's twin, and lists what is in it.
    fn enter(&mut self, path: &Path) -> Result<Vec<(PathBuf, FileType)>, Failure> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY;
        let folder = open_under(self.private.as_fd(), &Path::new(".").join(path), flags)?;
        if let Some(name) = path.file_name() {
            self.check_name(path)?;
            let is_at_top = name == path;
            match rustix::fs::mkdirat(self.parent_of(path)?, name, Mode::from(0o755)) {
                Ok(()) if is_at_top => _ = self.folders.insert(name.into()),
                Err(Errno::EXIST) if is_at_top && !self.folders.contains(name) => {
                    return Err(Failure::Skipped(NotCopied::Taken));
                }
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let mut inner = Vec::new();
        for entry in Dir::read_from(&folder)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "."
                && name != ".."
                && let Ok(about) = rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)
            {
                inner.push((path.join(name), FileType::from_raw_mode(about.st_mode)));
            }
        }
        Ok(inner)
    }

    fn copy(&mut self, path: &Path) -> Result<(), Failure> {
        self.check_name(path)?;
        let flags = OFlags::RDONLY | OFlags::NONBLOCK;
        let original = File::from(open_under(self.private.as_fd(), path, flags)?);
        let about = original.metadata()?;
        if !about.is_file() {
            return Ok(());
        }
        if let Some(earlier) = self.earlier.remove(path.as_os_str()) {
            if earlier.original == stamp(&about) {
                self.files.push((path.into(), earlier));
                return Ok(());
            }
            self.remove(path, earlier)?;
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let mut copy = match open_under(self.real.as_fd(), path, flags) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(Failure::Skipped(NotCopied::Taken));
            }
            other => File::from(other?),
        };
        // A log that still grows must not keep this going.
        if let Err(error) = io::copy(&mut original.take(about.len()), &mut copy) {
            let _ = fs::remove_file(self.real_path.join(path));
            return Err(error.into());
        }
        copy.set_permissions(Permissions::from_mode(about.mode() & 0o755))?;
        copy.set_modified(about.modified()?)?;
        let made = Copied { original: stamp(&about), copy: stamp(&copy.metadata()?) };
        self.files.push((path.into(), made));
        Ok(())
    }

    /// A step that deletes a key after use expects it to be gone.
    fn remove_the_rest(&mut self) {
        for (path, earlier) in std::mem::take(&mut self.earlier) {
            if let Err(error) = self.remove(path.as_ref(), earlier) {
                let why = NotCopied::Failed(error.to_string());
                self.skipped.push(Ci::NotCopied { path: path.into(), why });
            }
        }
    }

    /// Removes a copy, unless a step outside has changed it.
    fn remove(&self, path: &Path, earlier: Copied) -> io::Result<()> {
        let found = unless_absent(open_under(self.real.as_fd(), path, OFlags::PATH))?;
        let Some(found) = found else { return Ok(()) };
        if stamp(&File::from(found).metadata()?) == earlier.copy {
            let name = path.file_name().unwrap_or_default();
            rustix::fs::unlinkat(self.parent_of(path)?, name, AtFlags::empty())?;
        }
        Ok(())
    }

    fn parent_of(&self, path: &Path) -> io::Result<std::os::fd::OwnedFd> {
        let parent = Path::new(".").join(path.parent().unwrap_or(path));
        open_under(self.real.as_fd(), &parent, OFlags::PATH | OFlags::DIRECTORY)
    }

    fn check_name(&self, path: &Path) -> Result<(), Failure> {
        let names: Vec<_> = path.iter().map(OsStr::to_string_lossy).collect();
        let is_reserved = match &names[..] {
            [name] => {
                RESERVED.iter().any(|pattern| wildcards_match(pattern, name))
                    || is_guid(name.split('.').next().unwrap_or_default().as_bytes())
                    || self.in_use.contains(path.as_os_str())
            }
            [_, name] => name.starts_with("__init__."),
            _ => false,
        };
        if is_reserved { Err(Failure::Skipped(NotCopied::Reserved)) } else { Ok(()) }
    }
}

enum Failure {
    Skipped(NotCopied),
    Io(io::Error),
}

impl<T: Into<io::Error>> From<T> for Failure {
    fn from(error: T) -> Self {
        Self::Io(error.into())
    }
}
