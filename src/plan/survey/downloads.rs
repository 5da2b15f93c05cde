//! What the user has downloaded. With no network a build needs it, so it is shown read-only, until
//! the workspace's cache has downloads of its own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Survey;
use super::cache::REBUILT;
use super::find::SMALL_FILE;
use crate::host::look::FileKind;
use crate::plan::view::Exception;
use crate::plan::{Cause, Reason};

const WHY: &str = "your downloads are read-only";
const CLONE: Cause = Cause::own(Reason::Shown, "a download's git settings may hold a password");

/// Browsers for tests, in `~/.cache`, each with the variable that moves it.
const BROWSERS: &[(&str, &str)] = &[
    ("ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"),
    ("puppeteer", "PUPPETEER_CACHE_DIR"),
    ("Cypress", "CYPRESS_CACHE_FOLDER"),
    ("selenium", "SE_CACHE_PATH"),
];

impl Survey<'_> {
    pub(super) fn add_downloads(&mut self) {
        let (cargo, online) = (self.cargo_home(), self.policy.network.is_open());
        for (name, place) in [("cargo-registry", "registry"), ("cargo-git", "git")] {
            if self.cache.is_some() && (online || self.has_downloaded(name)) {
                self.link_to_cache(name, cargo.join(place));
            } else if self.policy.filesystem.toolchains.value && self.is_on_path("cargo") {
                self.show_if_present(&cargo.join(place), "cargo's downloads are read-only");
            }
        }
        let maven = self.home.join(".m2/repository");
        for (name, place, program) in [("go", self.go_modules(), "go"), ("maven", maven, "mvn")] {
            if online || !self.has_user_tools() || self.has_downloaded(name) {
                self.link_to_cache(name, place);
            } else if self.optional(&place).is_some()
                && self.is_on_path(program)
                && self.show_if_present(&place, WHY)
            {
                self.hide_folder(&place.join("cache/vcs"), CLONE);
            }
        }
        if !online && self.has_user_tools() {
            self.add_browsers();
            self.add_pre_commit();
        }
    }

    fn add_browsers(&mut self) {
        for (name, variable) in BROWSERS {
            let named = self.variables.path(variable).map(PathBuf::from);
            let place = named.clone().unwrap_or(self.users_cache().join(name));
            if self.optional(&place).is_some()
                && !self.has_downloaded(&format!("{REBUILT}/{name}"))
                && self.show_if_present(&place, WHY)
                && named.is_none()
            {
                self.rules.links.push((self.home.join(".cache").join(name), place));
            }
        }
    }

    /// The store also holds patches of other projects' work, and pre-commit writes its own there.
    /// So it gets a copy of the index, and of the rest only the hooks that this project names.
    fn add_pre_commit(&mut self) {
        let store = self.variables.path("PRE_COMMIT_HOME").map(PathBuf::from);
        let inside = store.clone().unwrap_or(self.home.join(".cache/pre-commit"));
        let store = store.unwrap_or(self.users_cache().join("pre-commit"));
        let Some(config) = self.read_setting(&self.place.base().join(".pre-commit-config.yaml"))
        else {
            return;
        };
        let own =
            self.cache.iter().flat_map(|cache| self.names(&cache.join(REBUILT).join("pre-commit")));
        let is_clone = |name: &PathBuf| name.as_os_str().as_bytes().starts_with(b"repo");
        if own.into_iter().any(|name| is_clone(&name)) {
            return;
        }
        let Ok(Some(index)) = self.host.read(&store.join("db.db"), SMALL_FILE) else { return };
        if super::redacted::holds_secret(&String::from_utf8_lossy(&index)) {
            return;
        }
        let revisions =
            config.lines().filter_map(|line| line.split_once("rev:")?.1.split_whitespace().next());
        // `1` stands for the revision of hooks that the project defines itself.
        let revisions: Vec<_> =
            revisions.map(|rev| rev.trim_matches(['"', '\'', ',', '}'])).chain(["1"]).collect();
        let mut is_used = false;
        for clone in self.names(&store).into_iter().filter(is_clone).map(|name| store.join(name)) {
            // SQLite stores a row's texts end to end: the address, the revision, the path.
            let is_named = revisions.iter().any(|revision| {
                let row = [revision.as_bytes(), clone.as_os_str().as_bytes()].concat();
                index.windows(row.len()).any(|bytes| bytes == row)
            });
            if is_named && self.show_if_present(&clone, WHY) {
                self.hide_folder(&clone.join(".git"), CLONE);
                is_used = true;
            }
        }
        self.seeds.extend(is_used.then(|| (inside.join("db.db"), index)));
    }

    /// Hides a folder inside one that sbx shows by itself.
    pub(super) fn hide_folder(&mut self, path: &Path, cause: Cause) {
        // One that cannot be looked at now cannot be entered by a command either.
        if let Some(found) = self.optional(path).filter(|found| !self.is_writable(&found.path)) {
            let folder = found.kind == Some(FileKind::Folder);
            self.rules.hidden.push(Exception { path: found.path, folder, cause, yields: true });
        }
    }

    fn go_modules(&self) -> PathBuf {
        let usual = self.home.join("go/pkg/mod");
        if !self.has_user_tools() {
            return usual;
        }
        let saved = self.read_setting(&self.settings_folder().join("go/env")).unwrap_or_default();
        let setting = |name: &str| {
            let written = saved.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
            let value = self.variables.get(name).or(written.map(OsStr::new))?;
            std::env::split_paths(value).next().filter(|path| path.is_absolute())
        };
        setting("GOMODCACHE")
            .or(setting("GOPATH").map(|path| path.join("pkg/mod")))
            .unwrap_or(usual)
    }

    fn users_cache(&self) -> PathBuf {
        self.variables.path("XDG_CACHE_HOME").map_or(self.home.join(".cache"), Into::into)
    }

    /// Go makes `cache`, and a browser's installer dot-files, even when a download fails.
    fn has_downloaded(&self, name: &str) -> bool {
        let mut names = self.cache.iter().flat_map(|cache| self.names(&cache.join(name)));
        names.any(|found| match name {
            "go" => found != Path::new("cache"),
            _ => !found.as_os_str().as_bytes().starts_with(b"."),
        })
    }

    pub(super) fn names(&self, folder: &Path) -> Vec<PathBuf> {
        self.host
            .list(folder)
            .unwrap_or_default()
            .into_iter()
            .map(|(name, _)| name.into())
            .collect()
    }

    fn is_on_path(&self, program: &str) -> bool {
        self.variables.search_path().any(|folder| self.optional(&folder.join(program)).is_some())
    }
}
