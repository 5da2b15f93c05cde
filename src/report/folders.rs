//! How far paths may be folded into one folder, in a report or a grant.

use std::path::{Path, PathBuf};

use crate::host::Place;
use crate::secrets::{HOME_CREDENTIALS, SYSTEM_CREDENTIALS};

/// Each holds the files of many unrelated programs.
const SHARED_IN_HOME: &[&str] = &[".cache", ".config", ".local/share", ".local/state"];
const SHARED: &[&str] = &["/var/cache", "/var/lib", "/var/log", "/var/tmp", "/var/run/user"];
/// Each folder in these is one user's.
const OF_USERS: &[&str] = &["/home", "/run/user", "/var/run/user"];

/// Whether `folder` holds far more than any one command needs.
pub fn is_wide(folder: &Path, place: &Place) -> bool {
    let holds_any = |start: &Path, paths: &[&str]| {
        paths.iter().map(|path| start.join(path)).any(|path| path.starts_with(folder))
    };
    let is_store = crate::secrets::is_credential(folder, place.dirs.home.as_deref());
    let in_home = |home: &PathBuf| {
        holds_any(home, SHARED_IN_HOME) || (!is_store && holds_any(home, HOME_CREDENTIALS))
    };
    folder.parent().is_none_or(|up| up.parent().is_none() || OF_USERS.iter().any(|one| up == *one))
        || place.base().parent().is_some_and(|up| up.starts_with(folder))
        || holds_any("/".as_ref(), SHARED)
        || (!is_store && holds_any("/".as_ref(), SYSTEM_CREDENTIALS))
        || place.dirs.home.as_ref().is_some_and(in_home)
}

/// The largest folder around `path` that is not wide, or else `path`. Paths that share it may fold.
pub fn neighbourhood<'a>(path: &'a Path, place: &Place) -> &'a Path {
    path.ancestors().take_while(|folder| !is_wide(folder, place)).last().unwrap_or(path)
}

pub fn common_ancestor<'a>(one: &'a Path, other: &Path) -> &'a Path {
    one.ancestors().find(|folder| other.starts_with(folder)).unwrap_or(one)
}
