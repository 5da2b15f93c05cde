//! Finding a program that sbx may run outside any sandbox.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::Place;

/// Those that a run may need. No command may put one of these names on `PATH`.
pub const UNCONFINED: [&str; 2] = ["bwrap", "ssh"];

/// For a caller that has no `PATH`.
pub const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// How the path of a folder of sbx's shims ends.
pub const SHIMS: &str = "sbx/shims/bin";
/// With this variable at `0`, a shim runs the real program.
pub const SHIM_SWITCH: &str = "SBX_SHIM";

/// Version managers that install themselves as a git checkout, in which nobody works.
const INSTALLED_BY_GIT: &[&str] =
    &[".nvm", ".pyenv", ".asdf", ".rbenv", ".nodenv", ".goenv", ".linuxbrew", "homebrew"];

/// The first `name` on `PATH` that no sandboxed command could have put there: one in no checkout,
/// and in none of the `writable` folders. What cannot be looked at is passed over.
pub fn find(name: &str, place: &Place, writable: &[PathBuf]) -> Option<PathBuf> {
    all(name).find(|program| is_safe(program, place, writable))
}

/// Each `name` on `PATH`, in order.
pub fn all(name: &str) -> impl Iterator<Item = PathBuf> {
    search_path().into_iter().filter_map(move |folder| which::which(folder.join(name)).ok())
}

/// The folders of `PATH` in which such a program may look for others.
pub fn safe_folders(place: &Place) -> Vec<PathBuf> {
    search_path().into_iter().filter(|folder| is_safe(&folder.join("any"), place, &[])).collect()
}

fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or(STANDARD_PATH.into());
    std::env::split_paths(&path).filter(|it| it.is_absolute() && !it.ends_with(SHIMS)).collect()
}

/// A value of `PATH` without sbx's shims. `None` if it has none.
pub fn without_shims(path: &OsStr) -> Option<OsString> {
    let (shims, rest): (Vec<_>, Vec<_>) =
        std::env::split_paths(path).partition(|folder| folder.ends_with(SHIMS));
    match (&shims[..], &rest[..]) {
        ([], _) => None,
        // An empty one would mean the working folder.
        (_, []) => Some(STANDARD_PATH.into()),
        _ => std::env::join_paths(rest).ok(),
    }
}

/// Whether no sandboxed command could have written `path`, or a symlink on the way to it.
pub fn is_safe(path: &Path, place: &Place, writable: &[PathBuf]) -> bool {
    let is_installed = |tree: &Path| {
        place.workspace.as_deref() != Some(tree)
            && INSTALLED_BY_GIT.iter().any(|name| tree.ends_with(name))
    };
    let is_out_of_reach = |step: &PathBuf| {
        place.checkout_of(step).is_ok_and(|tree| tree.is_none_or(is_installed))
            && !writable.iter().any(|folder| step.starts_with(folder))
    };
    steps(path).is_ok_and(|steps| steps.iter().all(is_out_of_reach))
}

/// Whether `path`, and each symlink on the way to it, lies in none of `folders`.
pub fn is_outside(path: &Path, folders: &[PathBuf]) -> bool {
    let is_inside = |step: &PathBuf| folders.iter().any(|folder| step.starts_with(folder));
    steps(path).is_ok_and(|steps| !steps.iter().any(is_inside))
}

/// Each symlink on the way, and the end.
#[cfg(unix)]
fn steps(path: &Path) -> io::Result<Vec<PathBuf>> {
    let found = super::resolve::resolve(&super::look::Machine::default(), path);
    let found = found.map_err(|failure| failure.error)?;
    Ok(found.links.into_iter().map(|(link, _)| link).chain([found.path]).collect())
}

/// No sandboxed command runs on such a system, so only a checkout's own files are in question.
#[cfg(not(unix))]
fn steps(path: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(vec![path.into(), path.parent().unwrap_or(path).canonicalize()?])
}
