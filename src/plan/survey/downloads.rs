//! What the user has downloaded. With no network a build needs it, so it is shown read-only, until
//! the workspace's cache has downloads of its own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::cache::{self, REBUILT};
use super::inputs::Inputs;
use crate::plan::{Cause, Reason};

pub const WHY: &str = "your downloads are read-only";
pub const CLONE: Cause = Cause::own(Reason::Shown, "a download's git settings may hold a password");

/// Browsers for tests, in `~/.cache`, each with the variable that moves it.
const BROWSERS: &[(&str, &str)] = &[
    ("ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"),
    ("puppeteer", "PUPPETEER_CACHE_DIR"),
    ("Cypress", "CYPRESS_CACHE_FOLDER"),
    ("selenium", "SE_CACHE_PATH"),
];

pub fn show(inputs: &Inputs, cache: Option<&Path>) -> Additions {
    let mut added = Additions::default();
    let is_online = inputs.policy.network.is_open();
    let cargo = inputs.cargo_home();
    for (name, place) in [("cargo-registry", "registry"), ("cargo-git", "git")] {
        if let Some(folder) = cache
            && (is_online || has_downloaded(inputs, cache, name))
        {
            cache::link(&mut added, folder, name, cargo.join(place));
        } else if inputs.policy.filesystem.toolchains.value && is_on_path(inputs, "cargo") {
            added.show_if_present(inputs, &cargo.join(place), "cargo's downloads are read-only");
        }
    }
    let maven = inputs.home.join(".m2/repository");
    for (name, place, program) in [("go", go_modules(inputs), "go"), ("maven", maven, "mvn")] {
        if is_online || !inputs.has_user_tools() || has_downloaded(inputs, cache, name) {
            if let Some(folder) = cache {
                cache::link(&mut added, folder, name, place);
            }
        } else if inputs.optional(&place).is_some()
            && is_on_path(inputs, program)
            && added.show_if_present(inputs, &place, WHY)
        {
            added.hide_folder(inputs, &place.join("cache/vcs"), CLONE);
        }
    }
    if !is_online && inputs.has_user_tools() {
        added.extend(browsers(inputs, cache));
    }
    added
}

fn browsers(inputs: &Inputs, cache: Option<&Path>) -> Additions {
    let mut added = Additions::default();
    for (name, variable) in BROWSERS {
        let named = inputs.variables.path(variable);
        let place = named.map_or(users_cache(inputs).join(name), Into::into);
        if inputs.optional(&place).is_some()
            && !has_downloaded(inputs, cache, &format!("{REBUILT}/{name}"))
            && added.show_if_present(inputs, &place, WHY)
            && named.is_none()
        {
            added.rules.links.push((inputs.home.join(".cache").join(name), place));
        }
    }
    added
}

fn go_modules(inputs: &Inputs) -> PathBuf {
    let usual = inputs.home.join("go/pkg/mod");
    if !inputs.has_user_tools() {
        return usual;
    }
    let saved = inputs.read_setting(&inputs.settings_folder().join("go/env")).unwrap_or_default();
    let setting = |name: &str| {
        let written = saved.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        let value = inputs.variables.get(name).or(written.map(OsStr::new))?;
        std::env::split_paths(value).next().filter(|path| path.is_absolute())
    };
    setting("GOMODCACHE").or(setting("GOPATH").map(|path| path.join("pkg/mod"))).unwrap_or(usual)
}

pub fn users_cache(inputs: &Inputs) -> PathBuf {
    inputs.variables.path("XDG_CACHE_HOME").map_or(inputs.home.join(".cache"), Into::into)
}

/// Go makes `cache`, and a browser's installer dot-files, even when a download fails.
fn has_downloaded(inputs: &Inputs, cache: Option<&Path>, name: &str) -> bool {
    let Some(cache) = cache else { return false };
    inputs.names(&cache.join(name)).iter().any(|found| match name {
        "go" => found != Path::new("cache"),
        _ => !found.as_os_str().as_bytes().starts_with(b"."),
    })
}

fn is_on_path(inputs: &Inputs, program: &str) -> bool {
    inputs.variables.search_path().any(|folder| inputs.optional(&folder.join(program)).is_some())
}
