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

/// Besides its hidden folders, installers put programs in these of the home.
const INSTALLED_IN_HOME: &str =
    "bin go sdk homebrew anaconda3 miniconda3 miniforge3 mambaforge micromamba";

/// The first `name` on `PATH` that no sandboxed command could have put there: one in no checkout,
/// no virtual environment or `node_modules`, and none of the `writable` folders. What cannot be looked at is passed over.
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
    !is_of_a_project(path) && steps(path).is_ok_and(|steps| steps.iter().all(is_out_of_reach))
}

/// Whether `path` lies where a project's packages are installed. Such a folder stays on `PATH`
/// after the user has left the project. A link to it from elsewhere is the user's own doing.
fn is_of_a_project(path: &Path) -> bool {
    // A command can delete `pyvenv.cfg`, but cannot change the variables of the user's shell.
    let active = std::env::var_os("VIRTUAL_ENV").map(PathBuf::from);
    // Some name the system's own prefix there, so that uv installs to it.
    let active = active.filter(|folder| !Path::new("/usr/local").starts_with(folder));
    let prefix = path.ancestors().nth(2);
    path.iter().any(|name| ["node_modules", ".venv", "venv"].iter().any(|it| name == *it))
        || active.is_some_and(|folder| path.starts_with(folder))
        || prefix.is_some_and(|it| it.join("pyvenv.cfg").symlink_metadata().is_ok())
}

/// Whether `path` lies where programs are installed, and not in a folder of the home that may once
/// have been a workspace.
pub fn is_where_installed(path: &Path, place: &Place) -> bool {
    let Some(home) = place.dirs.home.as_ref().filter(|home| home.parent().is_some()) else {
        return true;
    };
    let is_installed = |step: &PathBuf| {
        let Some(top) = step.strip_prefix(home).ok().and_then(|rest| rest.iter().next()) else {
            return true;
        };
        top.as_encoded_bytes().starts_with(b".") || INSTALLED_IN_HOME.split(' ').any(|it| top == it)
    };
    steps(path).is_ok_and(|steps| steps.iter().all(is_installed))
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
