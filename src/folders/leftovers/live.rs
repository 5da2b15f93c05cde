//! The folder of a run that is under way. It holds the private home from the start, so there is
//! nothing to rescue when the run ends, and nothing is lost if sbx is killed.
//!
//! | `open.json` | the [`Record`]; its lock says that the run is under way |
//! |---|---|
//! | `files/` | the private folders, at their paths inside |
//! | `moved/` | the originals of what commands have moved there |

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::sort::Sorter;
use super::store::{Class, Kept, Manifest, Run, new_id, short_key};
use super::walk::{Duplicates, Found, Scaffold, Walk};
use crate::host::beneath::open_under;
use crate::host::look::unless_absent;
use crate::host::store::{FILES, Lease, Lifetime, RUN_RECORD, Store};
use crate::host::{Dirs, create_private, remove_tree};
use crate::notice::Loss;
use crate::plan::Plan;
use crate::policy::Origin;

const VERSION: u32 = 1;
/// Of the folders that lie in memory, this much is copied.
const MAX_COPIED_BYTES: u64 = 1 << 30;
const BLOCK: u64 = 4096;

/// All that another process needs in order to finish the run's folder.
#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// With its secrets taken out.
    pub command: String,
    pub base: OsString,
    pub workspace: Option<OsString>,
    pub home: OsString,
    is_named: bool,
    places: Vec<OsString>,
    seeds: Vec<(OsString, (u64, String))>,
}

pub struct LiveRun {
    pub record: Record,
    pub lease: Lease,
    pub dirs: Dirs,
}

/// What became of a run's private folders.
#[derive(Default)]
pub struct Collected {
    pub run: Option<Run>,
    pub kept: Vec<Kept>,
    pub lost: Vec<(PathBuf, Loss)>,
}

impl Record {
    pub fn of(plan: &Plan, command: &str) -> Self {
        let is_granted_later = |path: &Path| {
            let mut around = path.ancestors().filter_map(|up| plan.view.at(up));
            around.any(|mount| mount.cause.origin == Origin::UserGrant)
        };
        // A grant during the run may have covered a mask's mount point in a private folder.
        let in_private = plan.view.mounts().map(|(at, _)| at).filter(|at| {
            at.parent().is_some_and(|up| plan.view.is_private(up) || is_granted_later(up))
        });
        let seed =
            |(path, bytes): &(PathBuf, Vec<u8>)| (path.into(), Scaffold::describe_seed(bytes));
        Self {
            version: VERSION,
            command: command.into(),
            base: plan.place.base().into(),
            workspace: plan.place.workspace.clone().map(Into::into),
            home: plan.home.clone().into(),
            is_named: plan.place.caller.join.is_some(),
            places: in_private.map(Into::into).collect(),
            seeds: plan.seeds.iter().map(seed).collect(),
        }
    }

    pub fn scaffold(&self) -> Scaffold {
        Scaffold {
            home: self.home.clone().into(),
            places: self.places.iter().map(Into::into).collect(),
            seeds: self.seeds.iter().map(|(path, seed)| (path.into(), seed.clone())).collect(),
        }
    }

    pub fn sorter(&self, words: &[OsString]) -> Sorter {
        Sorter::new(self.home.as_ref(), self.workspace.as_ref().map(Path::new), words)
    }

    /// `None` for one that its run was still writing, when no command had started.
    fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(RUN_RECORD);
        let bytes = unless_absent(fs::read(&path)).context(path.display().to_string())?;
        let Ok(value) = serde_json::from_slice::<serde_json::Value>(&bytes.unwrap_or_default())
        else {
            return Ok(None);
        };
        ensure!(value["version"] == VERSION, "{} is from another release of sbx", path.display());
        Ok(Some(serde_json::from_value(value)?))
    }
}

impl LiveRun {
    pub fn create(dirs: &Dirs, record: Record) -> Result<Self> {
        let store = Store::of(dirs, Lifetime::Run)?;
        let failed = || format!("cannot write in {}", store.root().display());
        let lease = store.share(&store.root().join(new_id())).with_context(failed)?;
        let run = Self { record, lease, dirs: dirs.clone() };
        let written = (&run.lease.lock).write_all(&serde_json::to_vec(&run.record)?);
        if let Err(error) = written.and_then(|()| create_private(&run.files())) {
            run.abandon();
            return Err(error).with_context(failed);
        }
        Ok(run)
    }

    /// For when sbx's own files and mount points are no longer those of the first plan.
    pub fn renew_record(&mut self, plan: &Plan) -> io::Result<()> {
        self.record = Record::of(plan, &self.record.command);
        let mut bytes = serde_json::to_vec(&self.record)?;
        // One write covers all of the old text, so that a kill leaves one or the other.
        bytes.resize(bytes.len().max(self.lease.lock.metadata()?.len() as usize), b' ');
        std::os::unix::fs::FileExt::write_all_at(&self.lease.lock, &bytes, 0)
    }

    pub fn id(&self) -> String {
        self.lease.folder.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn files(&self) -> PathBuf {
        self.lease.folder.join(FILES)
    }

    pub fn moved(&self) -> PathBuf {
        self.lease.folder.join("moved")
    }

    /// For a run in which no command has started.
    pub fn abandon(&self) {
        // The next run removes what is left.
        let _ = self.remove();
    }

    /// The record goes last, so that a removal which is cut short is done again.
    fn remove(&self) -> io::Result<()> {
        unless_absent(remove_tree(&self.files()))?;
        remove_tree(&self.lease.folder)
    }

    /// Copies what was `found` in the folder `at`, work before scratch. `place` is where that is.
    pub fn copy_in(&self, mut found: Vec<Kept>, at: &Path, place: &Path) -> Vec<(PathBuf, Loss)> {
        found.sort_by_key(|one| (one.is_scratch, one.bytes));
        let mut room = MAX_COPIED_BYTES;
        let mut lost = Vec::new();
        for file in found {
            let path = PathBuf::from(&file.path);
            // Each file takes some of the disk, however little it holds.
            let Some(left) = room.checked_sub(file.bytes.max(BLOCK)) else {
                lost.push((path, Loss::PastBytes(MAX_COPIED_BYTES)));
                continue;
            };
            room = left;
            if let Err(error) = self.copy(place, path.strip_prefix(at).unwrap_or(&path), &file)
                && !file.is_scratch
            {
                lost.push((path, Loss::Failed(error.to_string())));
            }
        }
        lost
    }

    /// A named sandbox may still be changing `folder`, so no link there is followed.
    fn copy(&self, folder: &Path, rest: &Path, file: &Kept) -> io::Result<()> {
        let to = self.files().join(file.place());
        create_private(to.parent().unwrap_or(&to))?;
        let folder = File::open(folder)?;
        let open = |flags| open_under(folder.as_fd(), rest, flags).map(File::from);
        let place = open(OFlags::PATH)?;
        let about = place.metadata()?;
        let stamp = |about: &fs::Metadata| (about.len(), about.modified().ok());
        if about.is_symlink() {
            unless_absent(fs::remove_file(&to))?;
            return Ok(rustix::fs::symlink(&*rustix::fs::readlinkat(place, "", [])?, to)?);
        }
        if to.symlink_metadata().is_ok_and(|copy| stamp(&copy) == stamp(&about)) {
            return Ok(());
        }
        // Half a file must not pass for the whole, even if sbx is killed now.
        let mut draft = tempfile::NamedTempFile::new_in(&self.lease.folder)?;
        let source = open(OFlags::RDONLY | OFlags::NONBLOCK)?;
        io::copy(&mut source.take(file.bytes), draft.as_file_mut())?;
        let mode = std::os::unix::fs::MetadataExt::mode(&about) & 0o755 | 0o600;
        rustix::fs::fchmod(draft.as_file(), mode.into())?;
        draft.as_file().set_modified(about.modified()?)?;
        Ok(draft.persist(to).map(drop)?)
    }

    /// Once no process is left: removes what is not to be kept, and makes the rest a run's leftovers.
    pub fn finish(&self, sorter: &Sorter, duplicates: &Duplicates) -> Result<Collected> {
        let files = self.files();
        let scaffold = self.record.scaffold();
        let skips = &|_: &Path| false;
        let walk =
            Walk { root: &files, scaffold: &scaffold, sorter, duplicates, skips, may_unlock: true };
        let mut found = Found::default();
        if files.exists() {
            walk.add("/".as_ref(), &files, &mut found);
        }
        let Found { kept, lost, dropped, folders } = found;
        // Nothing below may leave these behind by failing.
        for (path, _) in lost.iter().filter(|(_, why)| *why == Loss::Credential) {
            fs::remove_file(walk.locate(path))?;
        }
        // An original that could not be settled is tried again by the next run.
        let has_originals = unless_absent(fs::remove_dir(self.moved())).is_err();
        ensure!(!has_originals, "{} still holds moved files", self.moved().display());
        if kept.is_empty() {
            self.remove()?;
            return Ok(Collected { run: None, kept, lost });
        }
        for path in lost.iter().map(|(path, _)| path).chain(&dropped) {
            let place = walk.locate(path);
            unless_absent(fs::remove_file(&place).or_else(|_| remove_tree(&place)))?;
        }
        // git needs some of its folders even while they are empty.
        for folder in folders.iter().rev().filter(|path| !path.iter().any(|part| part == ".git")) {
            // It fails for one that holds something.
            let _ = fs::remove_dir(walk.locate(folder));
        }
        let class = class_of(&kept);
        let run = Run::new(&self.dirs, self.id(), self.record.base.as_ref(), class, &kept)?;
        let manifest = Manifest::new(self.record.command.clone(), kept);
        manifest.write(&self.lease.folder)?;
        fs::rename(&self.lease.folder, &run.folder)?;
        fs::remove_file(run.folder.join(RUN_RECORD))?;
        Ok(Collected { run: Some(run), kept: manifest.files, lost })
    }
}

/// The named sandboxes that have left something so far, and then the runs that have ended.
pub fn all_runs(dirs: &Dirs) -> Result<Vec<Run>> {
    let Ok(store) = Store::of(dirs, Lifetime::Run) else { return Ok(Vec::new()) };
    let mut runs = Vec::new();
    for folder in store.folders()? {
        let Some(record) = Record::read(&folder)?.filter(|it| it.is_named) else { continue };
        let files = folder.join(FILES);
        let walk = Walk {
            root: &files,
            scaffold: &record.scaffold(),
            sorter: &record.sorter(&[]),
            duplicates: &Duplicates::new(),
            skips: &|_| false,
            may_unlock: false,
        };
        let mut found = Found::default();
        walk.add("/".as_ref(), &files, &mut found);
        if found.kept.is_empty() {
            continue;
        }
        runs.push(Run {
            id: folder.file_name().unwrap_or_default().to_string_lossy().into(),
            time: SystemTime::UNIX_EPOCH.elapsed()?,
            bytes: found.kept.iter().map(|file| file.bytes).sum(),
            class: class_of(&found.kept),
            workspace: short_key(record.base.as_ref()),
            live: Some(Manifest::new(record.command, found.kept)),
            folder,
        });
    }
    runs.extend(Run::ended(dirs)?);
    Ok(runs)
}

fn class_of(files: &[Kept]) -> Class {
    if files.iter().all(|file| file.is_scratch) { Class::Scratch } else { Class::Work }
}

/// The folders of runs that were killed, each held by this process alone.
pub fn of_killed_runs(dirs: &Dirs) -> Result<Vec<LiveRun>> {
    let Ok(store) = Store::of(dirs, Lifetime::Run) else { return Ok(Vec::new()) };
    let mut runs = Vec::new();
    for folder in store.folders()? {
        let taken = unless_absent(store.take(&folder));
        let taken = taken.with_context(|| format!("cannot lock {}", folder.display()))?;
        let Some(lease) = taken.flatten() else { continue };
        match Record::read(&folder)? {
            Some(record) => runs.push(LiveRun { record, lease, dirs: dirs.clone() }),
            // Its run was killed as it began, or has not locked it yet and will make it again.
            None => {
                drop(fs::remove_file(folder.join(RUN_RECORD)).and_then(|()| fs::remove_dir(folder)))
            }
        }
    }
    Ok(runs)
}

/// Each of these files, or the highest folder above it that the host lacks. It stays below the
/// dot-folders that many tools share, which say nothing of what was left.
pub fn highest_new<'a>(files: impl Iterator<Item = &'a Path>, home: &Path) -> BTreeSet<PathBuf> {
    let is_shared = |folder: &Path| {
        let rest = folder.strip_prefix(home).unwrap_or(folder);
        ["", ".config", ".local", ".local/share", ".local/lib"].map(Path::new).contains(&rest)
            || rest.ends_with("bin")
    };
    let mut paths = BTreeSet::new();
    for path in files {
        if !path.ancestors().any(|up| paths.contains(up)) {
            let folders = path.ancestors().skip(1);
            let new = folders.take_while(|up| !is_shared(up) && up.symlink_metadata().is_err());
            paths.insert(new.last().unwrap_or(path).to_owned());
        }
    }
    // A later file may have brought the folder around earlier ones, as in a virtual environment.
    let is_covered = |path: &&PathBuf| path.ancestors().skip(1).any(|up| paths.contains(up));
    paths.iter().filter(|path| !is_covered(path)).cloned().collect()
}
