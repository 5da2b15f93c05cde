//! Puts kept files where their command meant them to go.
//!
//! They are that command's work, and some could run later. So those must be named one by one, and
//! nothing is overwritten.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::sort::{is_dot, is_start_up};
use super::store::Run;
use crate::host::Place;
use crate::host::look::Machine;
use crate::host::resolve::resolve;

#[derive(Default)]
pub struct Restored {
    pub count: usize,
    /// What was left in the store, and why.
    pub left: Vec<(PathBuf, String)>,
}

struct Rules {
    home: PathBuf,
    /// Folders whose files run by their name alone.
    on_path: Vec<PathBuf>,
    own: Vec<PathBuf>,
}

/// `named` are files or folders, as the user typed them.
pub fn restore(run: &Run, named: &[PathBuf], place: &Place) -> Result<Restored> {
    let (files, rules) = (run.manifest()?.files, Rules::of(place));
    let paths = || files.iter().map(|file| Path::new(&file.path));
    let mut wanted = Vec::new();
    for name in named {
        let spellings = [tidy(&place.cwd.join(name)), real(&place.cwd.join(name))];
        match spellings.into_iter().find(|name| paths().any(|path| path.starts_with(name))) {
            Some(name) => wanted.push(name),
            None => bail!(
                "run {} left nothing at {}; `sbx leftovers list {0}` shows what it did",
                run.id,
                name.display()
            ),
        }
    }
    let mut restored = Restored::default();
    for path in paths() {
        let closest = wanted
            .iter()
            .filter(|name| path.starts_with(name))
            .max_by_key(|name| name.as_os_str().len());
        let Some(name) = closest else { continue };
        match rules.check(path, name).and_then(|()| put(&run.copy_of(path), path)) {
            Ok(()) => restored.count += 1,
            Err(error) => restored.left.push((path.into(), format!("{error:#}"))),
        }
    }
    Ok(restored)
}

impl Rules {
    fn of(place: &Place) -> Self {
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

    fn check(&self, path: &Path, name: &Path) -> Result<()> {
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

fn put(copy: &Path, path: &Path) -> Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        bail!("it is no file")
    };
    let about = copy.symlink_metadata()?;
    let folder = make_folder(parent)?;
    let made = if about.is_symlink() {
        rustix::fs::symlinkat(copy.read_link()?, &folder, name).map(|()| None)
    } else {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        rustix::fs::openat(
            &folder,
            name,
            flags,
            Mode::from_raw_mode(about.permissions().mode() & 0o755),
        )
        .map(Some)
    };
    ensure!(made.as_ref().err() != Some(&Errno::EXIST), "something is there already");
    if let Some(mut file) = made?.map(File::from) {
        let written = File::open(copy).and_then(|mut from| io::copy(&mut from, &mut file));
        (written.and_then(|_| file.set_modified(about.modified()?)))
            .inspect_err(|_| _ = rustix::fs::unlinkat(&folder, name, AtFlags::empty()))?;
    }
    Ok(())
}

/// Opens it, and makes what is missing of it.
fn make_folder(path: &Path) -> Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = rustix::fs::open("/", flags, Mode::empty())?;
    for part in path.iter().skip(1) {
        let open = || rustix::fs::openat(&folder, part, flags, Mode::empty());
        folder = match open() {
            Err(Errno::NOENT) => rustix::fs::mkdirat(&folder, part, Mode::from_raw_mode(0o777))
                .and_then(|()| open())?,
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
