//! Copies what is in a sandbox's private folders to the store.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rustix::fs::{AtFlags, Dir, FileType, OFlags};

use super::sort::Sorter;
use super::store::{Kept, MAX_STORE_BYTES, Run};
use crate::host::beneath::open_under;
use crate::host::create_private;
use crate::notice::Loss;
use crate::plan::{ELSEWHERE, Plan};
use crate::secrets::{Redactor, is_credential};

const MAX_RUN_BYTES: u64 = 1 << 30;
const MAX_FILES: usize = 200_000;
/// Under the store's own path, a longer one would pass the kernel's limit.
const MAX_PATH: usize = 3000;
const BLOCK: u64 = 4096;
/// The kernel dates files by a clock that lags.
const CLOCK_LAG: Duration = Duration::from_millis(20);

pub struct Occasion<'a> {
    /// The command line.
    pub words: &'a [OsString],
    pub sorter: Sorter<'a>,
    pub started: SystemTime,
    /// While a named sandbox lives on, only new work is kept. These paths are not new.
    pub told: Option<&'a BTreeSet<PathBuf>>,
}

pub struct Folder {
    /// Its path inside.
    pub at: PathBuf,
    pub open: OwnedFd,
    /// Set for a folder that is not kept: only what was moved to this path in it is.
    pub target: Option<PathBuf>,
}

#[derive(Default)]
pub struct Collected {
    pub run: Option<Run>,
    /// What is no scratch: each file, or the highest folder above it that the host lacks.
    pub paths: BTreeSet<PathBuf>,
    pub files: usize,
    /// What was not kept, and why.
    pub lost: Vec<(PathBuf, Loss)>,
    /// The earlier runs that had to make room, though they held more than scratch.
    pub evicted: Vec<String>,
}

struct Found<'a> {
    kept: Kept,
    folder: &'a OwnedFd,
    /// From `folder`.
    rest: PathBuf,
    mode: u32,
}

pub fn keep(plan: &Plan, folders: &[Folder], occasion: &Occasion) -> Collected {
    let (mut collected, mut found) = (Collected::default(), Vec::new());
    for folder in folders {
        walk(plan, occasion, folder, &mut found, &mut collected.lost);
    }
    found.sort_by_key(|one| (one.kept.is_scratch, one.kept.bytes));
    let mut room = MAX_RUN_BYTES;
    let fitting = found.iter().take_while(|one| {
        // Each file takes some of the disk, however little it holds.
        room.checked_sub(one.kept.bytes.max(BLOCK)).inspect(|left| room = *left).is_some()
    });
    let past = found.split_off(fitting.count());
    let too_much = Loss::PastBytes(MAX_RUN_BYTES);
    collected.lost.extend(past.into_iter().map(|one| (one.kept.path.into(), too_much.clone())));
    if let Err(error) = store(plan, &found, occasion.words, &mut collected) {
        // Without a state folder, a word at each run about a tool's dot-file would be noise.
        let work = found.iter().filter(|one| !one.kept.is_scratch);
        collected.lost.extend(
            work.map(|one| (one.kept.path.clone().into(), Loss::Failed(format!("{error:#}")))),
        );
    }
    collected
}

fn walk<'a>(
    plan: &Plan,
    Occasion { sorter, started, told, .. }: &Occasion,
    Folder { at, open: folder, target }: &'a Folder,
    found: &mut Vec<Found<'a>>,
    lost: &mut Vec<(PathBuf, Loss)>,
) {
    let is_passed_over = |path: &Path| match (target, told) {
        (Some(target), _) => !path.starts_with(target) || path == "/run/sbx",
        _ if sorter.is_cache(path) => true,
        // Commands that share a sandbox mean to share its temporary folders.
        (_, Some(told)) => told.contains(path) || (!sorter.moves() && sorter.is_temporary(path)),
        _ => false,
    };
    let since =
        (target.is_some() || (told.is_some() && sorter.moves())).then(|| *started - CLOCK_LAG);
    let (mut pending, mut seen) = (vec![PathBuf::new()], 0);
    while let Some(parent) = pending.pop() {
        let names = match list(folder, &parent) {
            Ok(_) if parent.as_os_str().len() > MAX_PATH => {
                Err(io::Error::other("it lies too deep"))
            }
            Ok(_) if seen > MAX_FILES => {
                lost.push((at.join(&parent), Loss::PastFiles(MAX_FILES)));
                continue;
            }
            names => names,
        };
        let Ok((open, names)) =
            names.map_err(|error| lost.push((at.join(&parent), Loss::Failed(error.to_string()))))
        else {
            continue;
        };
        seen += names.len();
        for name in names {
            let rest = parent.join(&name);
            let path = at.join(&rest);
            if plan.view.at(&path).is_some() || is_passed_over(&path) {
                continue;
            }
            let about = match rustix::fs::statat(&open, &name, AtFlags::SYMLINK_NOFOLLOW) {
                Ok(about) => about,
                Err(error) => {
                    lost.push((path, Loss::Failed(error.to_string())));
                    continue;
                }
            };
            let (bytes, mode) = (about.st_size as u64, about.st_mode);
            match FileType::from_raw_mode(mode) {
                FileType::Directory => pending.push(rest),
                _ if since.is_some_and(|since| changed_at(&about) < since) => {}
                // It marks a work tree that was added during the run.
                FileType::Symlink
                    if rustix::fs::readlinkat(&open, &name, [])
                        .is_ok_and(|to| to.as_bytes() == ELSEWHERE.as_bytes()) => {}
                FileType::RegularFile | FileType::Symlink => {
                    let seed =
                        plan.seeds.iter().find(|(seed, _)| *seed == path).map(|seed| &seed.1);
                    if seed.is_some_and(|seed| {
                        bytes == seed.len() as u64
                            && read(folder, &rest).is_ok_and(|now| now == *seed)
                    }) {
                        continue;
                    }
                    // What `mv` put in its place may be the only copy.
                    if seed.is_some() && !(sorter.moves() && sorter.is_named(&path)) {
                        lost.push((path, Loss::CopiedSetting));
                    } else if is_credential(&path, Some(&plan.home)) {
                        // ssh notes each host that it meets.
                        let is_routine = name.as_bytes().starts_with(b"known_hosts");
                        lost.extend((!is_routine).then(|| (path, Loss::Credential)));
                    } else {
                        let is_scratch = target.is_none() && sorter.is_scratch(&path);
                        let kept = Kept { path: path.into(), bytes, is_scratch };
                        let is_due = !is_scratch || told.is_none();
                        found.extend(is_due.then_some(Found { kept, folder, rest, mode }));
                    }
                }
                _ => {}
            }
        }
    }
}

fn changed_at(about: &rustix::fs::Stat) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(about.st_ctime.max(0) as u64, about.st_ctime_nsec as u32)
}

fn list(folder: &OwnedFd, rest: &Path) -> io::Result<(OwnedFd, Vec<OsString>)> {
    let open = open_unlocked(folder, &Path::new(".").join(rest), 0o700)?;
    let mut names = Vec::new();
    let mut entries = match Dir::read_from(&open) {
        // It can be read, but not entered.
        Err(rustix::io::Errno::ACCESS) => rustix::fs::fchmod(&open, rustix::fs::Mode::RWXU)
            .and_then(|()| Dir::read_from(&open))?,
        entries => entries?,
    };
    while let Some(entry) = entries.read() {
        let name = OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned();
        names.extend(Some(name).filter(|name| name != "." && name != ".."));
    }
    Ok((open, names))
}

/// It is the user's own, whatever mode the command gave it.
fn open_unlocked(folder: &OwnedFd, rest: &Path, mode: u32) -> io::Result<OwnedFd> {
    let open = |flags| open_under(folder.as_fd(), rest, flags);
    match open(OFlags::RDONLY | OFlags::NONBLOCK) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let place =
                if rest == Path::new(".") { folder.try_clone()? } else { open(OFlags::PATH)? };
            fs::set_permissions(
                format!("/proc/self/fd/{}", place.as_raw_fd()),
                PermissionsExt::from_mode(mode),
            )?;
            open(OFlags::RDONLY | OFlags::NONBLOCK)
        }
        other => other,
    }
}

fn read(folder: &OwnedFd, rest: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::from(open_unlocked(folder, rest, 0o600)?).read_to_end(&mut bytes).map(|_| bytes)
}

fn store(
    plan: &Plan,
    found: &[Found],
    words: &[OsString],
    collected: &mut Collected,
) -> Result<()> {
    let Some(first) = found.first() else { return Ok(()) };
    let bytes = found.iter().map(|one| one.kept.bytes).sum();
    let Some(evicted) = Run::make_room(&plan.place.dirs, bytes, first.kept.is_scratch)? else {
        let why = Loss::StoreFull(MAX_STORE_BYTES);
        collected.lost.extend(found.iter().map(|one| (one.kept.path.clone().into(), why.clone())));
        return Ok(());
    };
    collected.evicted = evicted;
    let files = found.iter().map(|one| one.kept.clone()).collect();
    let run = Run::create(&plan.place, Redactor::default().argv(words), files)?;
    for one in found {
        let path = Path::new(&one.kept.path);
        match copy(one, &run.copy_of(path)) {
            Err(error) => collected.lost.push((path.into(), Loss::Failed(error.to_string()))),
            Ok(()) => {
                collected.files += 1;
                if !one.kept.is_scratch && !path.ancestors().any(|up| collected.paths.contains(up))
                {
                    collected.paths.insert(highest_new(path, plan).into());
                }
            }
        }
    }
    collected.run = Some(run);
    Ok(())
}

fn copy(found: &Found, to: &Path) -> io::Result<()> {
    create_private(to.parent().unwrap_or(to))?;
    if FileType::from_raw_mode(found.mode) == FileType::Symlink {
        let link = open_under(found.folder.as_fd(), &found.rest, OFlags::PATH)?;
        let target = rustix::fs::readlinkat(link, "", Vec::new())?;
        return std::os::unix::fs::symlink(OsStr::from_bytes(target.as_bytes()), to);
    }
    let from = File::from(open_unlocked(found.folder, &found.rest, 0o600)?);
    let mut copy =
        File::options().write(true).create_new(true).mode(found.mode & 0o755 | 0o600).open(to)?;
    let copied = io::copy(&mut (&from).take(found.kept.bytes), &mut copy);
    // Half a file must not pass for the whole.
    copied
        .and_then(|_| copy.set_modified(from.metadata()?.modified()?))
        .inspect_err(|_| _ = fs::remove_file(to))
}

/// It stays below the dot-folders that many tools share, which say nothing of what was left.
fn highest_new<'a>(path: &'a Path, plan: &Plan) -> &'a Path {
    let is_shared = |folder: &Path| {
        let rest = folder.strip_prefix(&plan.home).unwrap_or(folder);
        ["", ".config", ".local", ".local/share", ".local/lib"].map(Path::new).contains(&rest)
            || rest.ends_with("bin")
    };
    let folders = path.ancestors().skip(1);
    folders.take_while(|up| !is_shared(up) && up.symlink_metadata().is_err()).last().unwrap_or(path)
}
