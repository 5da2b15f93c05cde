//! The grants that only a person may agree to, since a command chooses what it asks for.

use std::io::Write;
use std::path::Path;

use super::{Grant, Grants};
use crate::host::Place;
use crate::policy::{Host, HostPattern};
use crate::report::denied::Remedy;
use crate::report::folders::is_wide;
use crate::secrets::{HOME_CREDENTIALS, SYSTEM_CREDENTIALS, is_secret_variable};

const CREDENTIALS: &str = "it holds credentials";
const RUNS_OUTSIDE: &str = "what is written there runs outside the sandbox";
const SECRET_ENDINGS: &[&str] = &[".pem", ".key", ".p12", ".pfx", ".kdbx", ".env", "_history"];
/// Secrets are often exported there.
const SHELL_SETTINGS: &[&str] = &[".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv"];
const SECRET_STARTS: &[&str] = &[".env.", "id_rsa", "id_ecdsa", "id_ed25519"];
const DATA_EXTENSIONS: &[&str] = &["txt", "json", "yaml", "yml", "toml", "ini", "conf", "csv"];
/// How much of a folder is searched for such names.
const MOST_ENTRIES: usize = 5000;

pub fn of(grant: &Grant, place: &Place) -> Option<&'static str> {
    let Grant::Other(remedy) = grant else { return None };
    match remedy {
        Remedy::Network => Some("it opens the whole network"),
        Remedy::Socket(_) => Some("whoever connects to it may act outside the sandbox"),
        Remedy::Container => Some("it opens this machine's /tmp, terminals and loopback"),
        Remedy::Port(_) => None,
        Remedy::Host(rule) => match &rule.hosts {
            HostPattern::One(host @ Host::Address(_)) if !host.is_loopback() => {
                Some("a bare address may be a service of the local network")
            }
            _ => None,
        },
        Remedy::Read(path) | Remedy::Write(path) => {
            let real = path.canonicalize().unwrap_or(path.clone());
            let kind = if grant.is_real_write() { Remedy::Write } else { Remedy::Read };
            [path, &real].into_iter().find_map(|path| {
                of_path(path, place)
                    .or_else(|| {
                        (grant.is_real_write() && holds_programs(path)).then_some(RUNS_OUTSIDE)
                    })
                    .or_else(|| linted(Grant::Other(kind(path.clone())), place))
            })
        }
    }
}

fn of_path(path: &Path, place: &Place) -> Option<&'static str> {
    let home = place.dirs.home.as_deref();
    let in_home = home.iter().flat_map(|home| HOME_CREDENTIALS.iter().map(|one| home.join(one)));
    // A store may be a symlink to a place with an innocent name.
    let mut stores =
        in_home.chain(SYSTEM_CREDENTIALS.iter().map(Into::into)).flat_map(|one| one.canonicalize());
    if home.is_some_and(|home| home.starts_with(path)) {
        Some("it is the whole home folder")
    } else if stores.any(|store| store.starts_with(path) || path.starts_with(store)) {
        Some(CREDENTIALS)
    } else if is_wide(path, place) || place.dirs.cache.iter().any(|all| path.starts_with(all)) {
        Some("it holds far more than one command needs")
    } else if holds_secret_name(path) {
        Some("by its name, a file there holds credentials")
    } else {
        path.starts_with("/dev").then_some("it is a device")
    }
}

/// A folder on `PATH`, or another repository's hooks and config.
fn holds_programs(path: &Path) -> bool {
    let search = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&search).flat_map(|folder| folder.canonicalize());
    folders.any(|folder| folder.starts_with(path) || path.starts_with(folder))
        || path.iter().any(|part| part == ".git")
        || path.join(".git").exists()
}

/// Searches the shallowest entries first.
fn holds_secret_name(path: &Path) -> bool {
    let (mut found, mut next) = (vec![path.to_owned()], 0);
    while let Some(path) = found.get(next) {
        if looks_secret(path) {
            return true;
        }
        let entries = (!path.is_symlink()).then(|| path.read_dir().ok()).flatten();
        let room = MOST_ENTRIES - found.len();
        found.extend(entries.into_iter().flatten().flatten().take(room).map(|entry| entry.path()));
        next += 1;
    }
    false
}

fn looks_secret(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    // `token.json` may hold one, and `token.h` does not.
    let is_data = path.extension().is_none_or(|end| DATA_EXTENSIONS.iter().any(|one| end == *one));
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || SHELL_SETTINGS.contains(&name.as_str())
        || SECRET_STARTS.iter().any(|start| name.starts_with(start))
        || (is_data && is_secret_variable(path.file_stem().unwrap_or_default(), "a value".as_ref()))
}

/// What `profile validate` would say of a profile with this grant alone.
fn linted(grant: Grant, place: &Place) -> Option<&'static str> {
    let mut grants = Grants::default();
    grants.add(grant);
    let write = || {
        let mut file = tempfile::Builder::new().suffix(".toml").tempfile()?;
        file.write_all(grants.to_toml("default", place).as_bytes()).map(|()| file)
    };
    let Ok(file) = write() else { return Some("sbx could not check it; set TMPDIR") };
    crate::profile::validate(file.path(), None, place).iter().find_map(|problem| {
        match &*problem.rule {
            "exposed-credentials" => Some(CREDENTIALS),
            "writable-home" | "writable-system" => Some(RUNS_OUTSIDE),
            "powerful-socket" => Some("it holds the socket of a service outside the sandbox"),
            _ => None,
        }
    })
}
