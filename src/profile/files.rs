//! Finding and reading profile files, which may be anyone's work.

use std::ffi::OsStr;
use std::fs::OpenOptions;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use sha2::{Digest, Sha256};

use crate::host::{Dirs, Place};

const MAX_BYTES: u64 = 256 * 1024;
const EXTENSIONS: [&str; 2] = ["toml", "json"];

pub fn has_profile_extension(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| EXTENSIONS.iter().any(|known| end.eq_ignore_ascii_case(known)))
}

/// A name never means a file of the working folder, so no checkout can pose as a profile.
pub fn as_name(reference: &OsStr) -> Option<&str> {
    let name = reference.to_str()?;
    let is_file = name.contains(std::path::is_separator) || has_profile_extension(name.as_ref());
    (!is_file).then_some(name)
}

/// The workspace's own profile.
pub fn discover(place: &Place) -> Result<Option<PathBuf>> {
    place.workspace.as_deref().map_or(Ok(None), |workspace| find_one(workspace, "sbx"))
}

pub fn user_folder(dirs: &Dirs) -> Option<PathBuf> {
    Some(dirs.settings.as_ref()?.join("profiles"))
}

/// The user's profiles, by name.
pub fn user_profiles(dirs: &Dirs) -> Vec<(String, PathBuf)> {
    let entries = user_folder(dirs).and_then(|folder| folder.read_dir().ok());
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    let named = |path: PathBuf| Some((path.file_stem()?.to_str()?.to_owned(), path));
    let mut found: Vec<_> =
        paths.filter(|path| has_profile_extension(path)).filter_map(named).collect();
    found.sort();
    found
}

pub fn find_user_profile(name: &str, dirs: &Dirs) -> Result<Option<PathBuf>> {
    only_one(user_profiles(dirs).into_iter().filter(|one| one.0 == name).map(|one| one.1))
}

fn find_one(folder: &Path, stem: &str) -> Result<Option<PathBuf>> {
    // Listing the folder would cost in step with its size, so the usual spellings are tried.
    let spellings: &[&str] =
        if cfg!(target_os = "linux") { &["toml", "json", "TOML", "JSON"] } else { &EXTENSIONS };
    let paths = spellings.iter().map(|extension| folder.join(format!("{stem}.{extension}")));
    // A file that cannot be examined may be there, and may narrow the run.
    only_one(paths.filter(|path| match path.symlink_metadata() {
        Ok(_) => true,
        Err(error) => error.kind() != ErrorKind::NotFound,
    }))
}

fn only_one(mut paths: impl Iterator<Item = PathBuf>) -> Result<Option<PathBuf>> {
    match (paths.next(), paths.next()) {
        (Some(one), Some(other)) => {
            bail!("both {} and {} exist; remove one", one.display(), other.display())
        }
        (found, _) => Ok(found),
    }
}

/// Reads the regular file at the resolved path `real`. A FIFO or a device never holds sbx up.
pub fn read(real: &Path) -> Result<Vec<u8>> {
    let check = |metadata: std::fs::Metadata| {
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(metadata.len() <= MAX_BYTES, "it is over the limit of {} KiB", MAX_BYTES / 1024);
        Ok(metadata.len())
    };
    check(real.symlink_metadata()?)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        libc::O_NONBLOCK | libc::O_NOFOLLOW | libc::O_NOCTTY,
    );
    let file = options.read(true).open(real)?;
    let length = check(file.metadata()?)?;
    // A command that is still running could swap a folder on the way for a link.
    #[cfg(target_os = "linux")]
    if let Ok(opened) =
        std::fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file)))
    {
        ensure!(opened == real, "it moved while it was being read; try again");
    }
    let mut bytes = Vec::new();
    // Files of /proc have no length, and reading some of them has effects.
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The first part of `path` that is a symbolic link kept in `workspace`.
pub fn link_within<'a>(path: &'a Path, workspace: &Path) -> Option<&'a Path> {
    let is_kept_there = |link: &Path| {
        let folder = link.parent().and_then(|folder| folder.canonicalize().ok());
        folder.is_none_or(|folder| folder.starts_with(workspace))
    };
    let mut parts = path.ancestors().take_while(|part| *part != workspace);
    parts.find(|part| part.is_symlink() && is_kept_there(part))
}

/// Each part is led by its length, so no two lists of parts hash alike.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
