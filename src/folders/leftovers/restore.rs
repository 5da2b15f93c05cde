//! Puts kept files where their command meant them to go.
//!
//! They are that command's work, and some could run later. So those must be named one by one, and
//! nothing is overwritten.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::sort::{is_dot, is_start_up};
use super::store::{Class, Kept, Run};
use crate::host::Place;
use crate::host::beneath::open_under;
use crate::host::look::Machine;
use crate::host::resolve::resolve;

#[derive(Default)]
pub struct Restored {
    pub count: usize,
    /// What was left in the store, and why.
    pub left: Vec<(PathBuf, String)>,
    /// Where the first of those lies, or its run's files if there are more.
    pub copy: Option<PathBuf>,
    /// Why each run that was passed over could not be read.
    pub unread: Vec<String>,
}

/// What may be put outside the places that a command can write.
pub struct Rules {
    home: PathBuf,
    /// Folders whose files run by their name alone.
    on_path: Vec<PathBuf>,
    own: Vec<PathBuf>,
}

/// `named` are files or folders, as the user typed them. Each path gets its version from the first
/// of `runs` that has one.
pub fn restore(runs: &[Run], named: &[PathBuf], place: &Place) -> Result<Restored> {
    let rules = Rules::of(place);
    let mut manifests = Vec::new();
    let mut restored = Restored::default();
    for run in runs {
        match run.manifest() {
            Ok(manifest) => manifests.push((run, manifest)),
            Err(error) if runs.len() == 1 => return Err(error),
            Err(error) => restored.unread.push(format!("{error:#}")),
        }
    }
    let mut wanted = Vec::new();
    for name in named {
        let has = |name: &PathBuf| {
            let mut files = manifests.iter().flat_map(|(_, manifest)| &manifest.files);
            files.any(|file| target(file, std::slice::from_ref(name)).is_some())
        };
        let spellings = [tidy(&place.cwd.join(name)), real(&place.cwd.join(name))];
        wanted.push(spellings.into_iter().find(has).with_context(|| match runs {
            [run] => format!(
                "run {} left nothing at {}; `sbx leftovers list {0}` shows what it did",
                run.id,
                name.display()
            ),
            _ => format!(
                "this workspace's runs left nothing at {}; `sbx leftovers list --all` lists them",
                name.display()
            ),
        })?);
    }
    let mut done = HashSet::new();
    for (run, mut manifest) in manifests {
        let copies = File::open(run.files()).with_context(|| format!("cannot read {}", run.id))?;
        let mut put_out = HashSet::new();
        for file in &manifest.files {
            let Some((path, name)) = target(file, &wanted) else { continue };
            if !done.insert(path.to_owned()) {
                continue;
            }
            // Where a file was moved from, the command could have left it too.
            let allowed =
                if file.origin() == Some(path) { Ok(()) } else { rules.check(path, name) };
            match allowed.and_then(|()| put(&copies, file, path)) {
                Ok(()) => drop(put_out.insert(file.place().to_owned())),
                Err(error) => {
                    let first = restored.left.is_empty().then(|| file.place());
                    restored.copy = Some(run.files().join(first.unwrap_or("".as_ref())));
                    restored.left.push((path.into(), format!("{error:#}")));
                }
            }
        }
        restored.count += put_out.len();
        // It is no longer the only copy, and would otherwise be held for ever.
        if run.class == Class::Moved && !put_out.is_empty() {
            manifest.files.retain(|file| !put_out.contains(file.place()));
            if manifest.files.is_empty() {
                run.discard(&place.dirs)?;
            } else {
                manifest.write(&run.folder)?;
            }
        }
    }
    Ok(restored)
}

/// Where `file` is to go, and the closest of `names` that asks for that.
fn target<'a>(file: &'a Kept, names: &'a [PathBuf]) -> Option<(&'a Path, &'a Path)> {
    // The last of two that are as close wins, which is where the command meant it to go.
    let paths = file.origin().into_iter().chain([Path::new(&file.path)]);
    let pairs = paths.flat_map(|path| names.iter().map(move |name| (path, name.as_path())));
    pairs.filter(|(path, name)| path.starts_with(name)).max_by_key(|(_, name)| name.iter().count())
}

impl Rules {
    pub fn of(place: &Place) -> Self {
        let dirs = &place.dirs;
        let home = dirs.home.clone().unwrap_or("/".into());
        let path = std::env::var_os("PATH").unwrap_or_default();
        // A login shell adds these two once they exist.
        let on_path = std::env::split_paths(&path)
            .chain(["bin", ".local/bin"].map(|folder| home.join(folder)));
        let own = [&dirs.settings, &dirs.state, &dirs.cache].into_iter().flatten().cloned();
        let usual =
            [".config/sbx", ".local/state/sbx", ".cache/sbx"].map(|folder| home.join(folder));
        Self {
            on_path: on_path.map(|folder| real(&place.cwd.join(folder))).collect(),
            own: own.chain(usual).map(|folder| real(&folder)).collect(),
            home,
        }
    }

    /// `name` is what the user named: `path`, or a folder above it.
    pub fn check(&self, path: &Path, name: &Path) -> Result<()> {
        ensure!(
            !path.iter().any(|part| part.eq_ignore_ascii_case(".git")),
            "sbx never writes to a .git"
        );
        let is_own = |folder: &PathBuf| path.starts_with(folder) || folder.starts_with(path);
        ensure!(!self.own.iter().any(is_own), "sbx never restores to its own folders");
        if path != name {
            // The folders right in these hold the settings of one tool each.
            let is_of_many =
                [".config", ".local", ".local/share"].iter().any(|one| self.home.join(one) == name);
            let is_hidden = is_of_many || path.strip_prefix(name)?.iter().any(is_dot);
            ensure!(
                !is_hidden && !is_start_up(path, &self.home),
                "a dot-file must be named exactly"
            );
            // A link in the place of such a folder would do as much.
            let can_run =
                |folder: &PathBuf| path.parent() == Some(folder) || folder.starts_with(path);
            ensure!(
                !self.on_path.iter().any(can_run),
                "a file in a folder on PATH must be named exactly"
            );
        }
        Ok(())
    }
}

/// A named sandbox may still be changing `copies`, so no link there is followed.
fn put(copies: &File, file: &Kept, path: &Path) -> Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        bail!("it is no file")
    };
    let open = |flags| open_under(copies.as_fd(), file.place(), flags).map(File::from);
    let copy = open(OFlags::PATH).context("its copy is missing")?;
    let about = copy.metadata()?;
    // The folders of what was moved keep their modes, so that a private one stays private.
    let mode_of = |folder: &Path| {
        let steps = path.iter().count() - folder.iter().count();
        let place = file.place().ancestors().nth(steps).filter(|up| *up != Path::new(""));
        let kept =
            open_under(copies.as_fd(), place.filter(|_| file.moved.is_some())?, OFlags::PATH);
        Some(File::from(kept.ok()?).metadata().ok()?.permissions().mode() & 0o777)
    };
    if about.is_dir() {
        return make_folder(path, &mode_of).map(drop);
    }
    // An original is a hard link, and grows if a process outside still has the file open.
    let has_grown = file.moved.is_some() && about.len() > file.bytes;
    let is_whole =
        (about.len() == file.bytes || has_grown) && (about.is_file() || about.is_symlink());
    ensure!(is_whole, "its copy is damaged: it should have {} bytes", file.bytes);
    let folder = make_folder(parent, &mode_of)?;
    let made = if about.is_symlink() {
        let target = rustix::fs::readlinkat(&copy, "", [])?;
        rustix::fs::symlinkat(&*target, &folder, name).map(|()| None)
    } else {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = about.permissions().mode() & if file.moved.is_some() { 0o777 } else { 0o755 };
        rustix::fs::openat(&folder, name, flags, Mode::from_raw_mode(mode)).map(Some)
    };
    ensure!(made.as_ref().err() != Some(&Errno::EXIST), "something is there already");
    let Some(mut new) = made?.map(File::from) else { return Ok(()) };
    let mut write = || {
        io::copy(&mut open(OFlags::RDONLY | OFlags::NONBLOCK)?, &mut new)?;
        new.set_modified(about.modified()?)?;
        // The store is about to let go of the only other copy.
        if file.moved.is_some() { new.sync_all() } else { Ok(()) }
    };
    Ok(write().inspect_err(|_| _ = rustix::fs::unlinkat(&folder, name, AtFlags::empty()))?)
}

/// Opens it, and makes what is missing of it.
fn make_folder(path: &Path, mode_of: &dyn Fn(&Path) -> Option<u32>) -> Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = rustix::fs::open("/", flags, Mode::empty())?;
    let mut reached = PathBuf::from("/");
    for part in path.iter().skip(1) {
        reached.push(part);
        let open = || rustix::fs::openat(&folder, part, flags, Mode::empty());
        folder = match open() {
            Err(Errno::NOENT) => {
                let mode = Mode::from_raw_mode(mode_of(&reached).unwrap_or(0o777));
                rustix::fs::mkdirat(&folder, part, mode).and_then(|()| open())?
            }
            Err(Errno::NOTDIR | Errno::LOOP) => {
                bail!("a symlink or a file stands where its folder would")
            }
            other => other?,
        };
    }
    Ok(folder)
}

fn real(path: &Path) -> PathBuf {
    resolve(&Machine::default(), path).map_or(path.into(), |found| found.path)
}

/// Without `..`, as it was inside, where the host's symlinks were not.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = tidy.pop() } else { tidy.push(part) }
    }
    tidy
}
