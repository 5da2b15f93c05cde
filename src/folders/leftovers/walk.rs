//! Goes through a private folder, and says what is to become of each thing in it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::sort::Sorter;
use super::store::Kept;
use crate::notice::Loss;
use crate::plan::ELSEWHERE;
use crate::secrets::is_credential;

const MAX_ENTRIES: usize = 1_000_000;
/// Under the store's own path, a longer one would pass the kernel's limit.
const MAX_PATH: usize = 3000;

/// What sbx itself has put in the private folders, by its paths inside.
#[derive(Default)]
pub struct Scaffold {
    pub home: PathBuf,
    /// Mount points and links.
    pub places: BTreeSet<PathBuf>,
    /// Copies of settings, each with its size and its digest.
    pub seeds: BTreeMap<PathBuf, (u64, String)>,
}

/// The files that are only copies of an original which is kept already, each with its [`identity`].
pub type Duplicates = HashMap<PathBuf, (u64, u64, i64, i64)>;

pub struct Walk<'a> {
    /// Where `/` of the sandbox is, as far as this walk goes.
    pub root: &'a Path,
    pub scaffold: &'a Scaffold,
    pub sorter: &'a Sorter,
    pub duplicates: &'a Duplicates,
    /// It is not looked at, and nor is anything below it.
    pub skips: &'a dyn Fn(&Path) -> bool,
    /// No command runs any more, so what one has locked may be opened up.
    pub may_unlock: bool,
}

#[derive(Default)]
pub struct Found {
    pub kept: Vec<Kept>,
    pub lost: Vec<(PathBuf, Loss)>,
    /// What is not worth a word: caches, sockets, and what sbx put there.
    pub dropped: Vec<PathBuf>,
    /// Parents come before their children.
    pub folders: Vec<PathBuf>,
}

enum Fate {
    Keep,
    Lose(Loss),
    Drop,
}

pub fn identity(about: &Metadata) -> (u64, u64, i64, i64) {
    (about.ino(), about.len(), about.mtime(), about.mtime_nsec())
}

impl Scaffold {
    pub fn describe_seed(bytes: &[u8]) -> (u64, String) {
        let digest = Sha256::digest(bytes);
        (bytes.len() as u64, digest[..16].iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

impl Walk<'_> {
    /// Where the sandbox's `path` is.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Adds what lies in the folder at `top`, which is a path inside. `place` is where that is.
    pub fn add(&self, top: &Path, place: &Path, found: &mut Found) {
        let mut pending = vec![(top.to_owned(), place.to_owned())];
        let mut seen = 0;
        while let Some((folder, place)) = pending.pop() {
            if folder.as_os_str().len() > MAX_PATH {
                found.lost.push((folder, Loss::TooDeep));
                continue;
            }
            if seen > MAX_ENTRIES {
                found.lost.push((folder, Loss::PastFiles(MAX_ENTRIES)));
                continue;
            }
            let entries = match self.list(&place) {
                Ok(entries) => entries,
                Err(error) => {
                    found.lost.push((folder, Loss::Failed(error.to_string())));
                    continue;
                }
            };
            seen += entries.len();
            for entry in entries {
                let path = folder.join(entry.file_name());
                if (self.skips)(&path) {
                    continue;
                }
                // A folder that holds the home or the workspace may have any name.
                if self.sorter.is_cache(&path) && !self.scaffold.home.starts_with(&path) {
                    found.dropped.push(path);
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push((path, entry.path()));
                } else {
                    self.add_file(path, &entry, found);
                }
            }
            found.folders.push(folder);
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
        if self.may_unlock {
            unlock(folder, &folder.metadata()?, 0o700)?;
        }
        folder.read_dir()?.collect()
    }

    fn add_file(&self, path: PathBuf, entry: &fs::DirEntry, found: &mut Found) {
        let judged = entry.metadata().and_then(|about| {
            if self.may_unlock && about.is_file() {
                unlock(&entry.path(), &about, 0o400)?;
            }
            Ok((self.fate(&path, &entry.path(), &about)?, about.len()))
        });
        match judged {
            Ok((Fate::Keep, bytes)) => {
                let is_scratch = self.sorter.is_scratch(&path);
                found.kept.push(Kept { path: path.into(), bytes, is_scratch, moved: None });
            }
            Ok((Fate::Lose(why), _)) => found.lost.push((path, why)),
            Ok((Fate::Drop, _)) => found.dropped.push(path),
            // A command that still runs has just removed it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => found.lost.push((path, Loss::Failed(error.to_string()))),
        }
    }

    fn fate(&self, path: &Path, place: &Path, about: &Metadata) -> io::Result<Fate> {
        let is_place = self.scaffold.places.contains(path);
        let is_sbxs = match about.is_symlink() {
            // A link to `ELSEWHERE` marks a work tree that was added during the run.
            true => is_place || place.read_link()? == Path::new(ELSEWHERE),
            false => !about.is_file() || (is_place && about.len() == 0),
        };
        let is_note = path == self.scaffold.home.join(crate::profile::nested_run::NOTE_IN_HOME);
        if is_sbxs || is_note || self.duplicates.get(path) == Some(&identity(about)) {
            return Ok(Fate::Drop);
        }
        if let Some(seed) = self.scaffold.seeds.get(path) {
            let is_same = about.is_file()
                && about.len() == seed.0
                && Scaffold::describe_seed(
                    &crate::host::read_bytes(place, seed.0).unwrap_or_default(),
                ) == *seed;
            return Ok(if is_same { Fate::Drop } else { Fate::Lose(Loss::CopiedSetting) });
        }
        if is_credential(path, Some(&self.scaffold.home)) {
            // ssh notes each host that it meets.
            let name = path.file_name().unwrap_or_default();
            let is_routine = name.as_bytes().starts_with(b"known_hosts");
            return Ok(if is_routine { Fate::Drop } else { Fate::Lose(Loss::Credential) });
        }
        Ok(Fate::Keep)
    }
}

/// It is the user's own, whatever mode the command gave it.
fn unlock(path: &Path, about: &Metadata, needed: u32) -> io::Result<()> {
    if about.mode() & needed == needed {
        return Ok(());
    }
    fs::set_permissions(path, PermissionsExt::from_mode(about.mode() & 0o777 | needed))
}
