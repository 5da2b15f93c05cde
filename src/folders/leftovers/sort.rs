//! What a file in a private folder is to the user. Nothing here has an effect.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// What tools download or compile, and can again.
#[rustfmt::skip]
const CACHES_IN_HOME: &[&str] = &[
    ".cache", ".npm", ".m2/repository", ".m2/wrapper", ".gradle/caches", ".gradle/wrapper",
    ".gradle/daemon", ".cargo/registry", ".cargo/git", ".cargo/.package-cache",
    ".cargo/.package-cache-mutate", ".cargo/.global-cache", ".rustup/downloads", ".rustup/tmp",
    ".ccache", ".yarn/berry/cache", ".bun/install/cache", ".local/share/pnpm/store", ".node-gyp",
    ".nuget/packages", ".ivy2/cache", ".config/go/telemetry", "go/pkg",
];
const CACHE_NAMES: &[&str] = &["__pycache__", "node-compile-cache"];

/// A shell, a tool or the desktop reads these when it starts.
#[rustfmt::skip]
const START_UP: &[&str] = &[
    ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
    ".bashrc.d", ".zshrc", ".zshenv", ".zprofile", ".zlogin", ".kshrc", ".cshrc", ".tcshrc",
    ".xprofile", ".xinitrc", ".xsessionrc", ".pam_environment", ".vimrc", ".emacs", ".tmux.conf",
    ".gitconfig", ".inputrc", ".config/git", ".config/fish/config.fish", ".config/fish/conf.d",
    ".config/autostart", ".config/environment.d", ".config/systemd", ".config/nvim",
    ".local/share/applications",
    // Where `pip config set` and its like save.
    ".config/pip", ".pip", ".config/uv/uv.toml", ".config/pypoetry/config.toml", ".condarc",
    ".config/pnpm/rc", ".yarnrc", ".config/go/env", ".cargo/config.toml", ".hgrc",
    ".config/jj/config.toml",
];

/// Installers put programs and libraries in folders of these names.
const INSTALLED_IN: &[&str] = &["bin", "site-packages", "node_modules", "gems"];

const TEMPORARY: [&str; 2] = ["/tmp", "/var/tmp"];
const IN_MEMORY: [&str; 2] = ["/dev/shm", "/run"];

pub struct Sorter<'a> {
    home: &'a Path,
    /// The folder around the workspace.
    beside: Option<&'a Path>,
    /// Each word of the command line as a path, and the last part of each.
    paths: HashSet<PathBuf>,
    names: HashSet<&'a OsStr>,
}

impl<'a> Sorter<'a> {
    pub fn new(home: &'a Path, workspace: Option<&'a Path>, words: &'a [OsString]) -> Self {
        let words = words.iter().flat_map(|word| {
            let parts = word.as_bytes().split(|byte| b" \t\n'\"=<>|&;()".contains(byte));
            parts.map(OsStr::from_bytes).chain([word.as_os_str()]).map(Path::new)
        });
        let is_temporary = |folder: &&Path| TEMPORARY.map(Path::new).contains(folder);
        // `..` is /tmp itself for a workspace that lies there.
        let beside = workspace.and_then(Path::parent);
        let named = |word: &Path| match beside.filter(is_temporary) {
            Some(folder) if word == Path::new("..") => folder.into(),
            _ => word.to_owned(),
        };
        Self {
            home,
            beside: beside.filter(|folder| !is_temporary(folder)),
            paths: words.clone().map(named).collect(),
            names: words.filter_map(Path::file_name).collect(),
        }
    }

    pub fn is_cache(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        in_home(path, self.home, CACHES_IN_HOME)
            || CACHE_NAMES.iter().any(|cache| name == *cache)
            || name.as_bytes().starts_with(b"hsperfdata_")
    }

    /// Whether the command line has the name of this file.
    pub fn is_named(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| self.names.contains(name))
    }

    /// Whether the command line may take a file's only copy somewhere else.
    pub fn moves(&self) -> bool {
        self.names.contains(OsStr::new("mv"))
    }

    /// Where it may have moved one to, among the places that are otherwise not kept.
    pub fn unkept_targets(&self) -> Vec<PathBuf> {
        let expand = |word: &PathBuf| {
            let rest =
                ["~", "$HOME", "${HOME}"].iter().find_map(|home| word.strip_prefix(home).ok());
            rest.map_or(word.clone(), |rest| self.home.join(rest)).components().collect::<PathBuf>()
        };
        let is_unkept = |path: &PathBuf| {
            in_home(path, self.home, CACHES_IN_HOME)
                || IN_MEMORY.iter().any(|top| path.starts_with(top))
        };
        let all: BTreeSet<_> =
            self.paths.iter().filter(|_| self.moves()).map(expand).filter(is_unkept).collect();
        let is_highest = |path: &&PathBuf| !path.ancestors().skip(1).any(|up| all.contains(up));
        all.iter().filter(is_highest).cloned().collect()
    }

    /// Whether it is a temporary folder, or lies in one but not in the home or beside the workspace.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let is_near = |folder: &Path| path.starts_with(folder) || folder.starts_with(path);
        TEMPORARY.iter().any(|top| path.starts_with(top))
            && !is_near(self.home)
            && !self.beside.is_some_and(is_near)
    }

    /// Whether only a tool would miss it.
    pub fn is_scratch(&self, path: &Path) -> bool {
        let is_named = |rest: &Path| rest.iter().any(|part| self.names.contains(part));
        if let Ok(rest) = path.strip_prefix(self.home) {
            let is_installed =
                rest.iter().rev().skip(1).any(|part| INSTALLED_IN.iter().any(|name| part == *name));
            // A tool's own folder often has the tool's name, which is on the command line too.
            let is_named =
                self.is_named(path) || is_named(rest.iter().next().unwrap_or_default().as_ref());
            return is_dot(rest.as_os_str())
                && !is_installed
                && !is_start_up(path, self.home)
                && !is_named;
        }
        if self.beside.is_some_and(|folder| path.starts_with(folder)) {
            return false;
        }
        TEMPORARY.map(Path::new).iter().any(|folder| {
            path.strip_prefix(folder).is_ok_and(|rest| {
                let top = rest.iter().next().unwrap_or_default();
                !self.is_named(path)
                    && !self.names.contains(top)
                    && !self.paths.contains(*folder)
                    && !path.ancestors().any(|up| self.paths.contains(up) && up.starts_with(folder))
            })
        })
    }
}

pub fn is_dot(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b".")
}

pub fn is_start_up(path: &Path, home: &Path) -> bool {
    in_home(path, home, START_UP)
}

fn in_home(path: &Path, home: &Path, list: &[&str]) -> bool {
    path.strip_prefix(home).is_ok_and(|rest| list.iter().any(|one| rest.starts_with(one)))
}

#[test]
fn scratch_is_what_only_a_tool_would_miss() {
    let words = ["sh", "-c", "npm x; mv a.txt /tmp/out/; cp b ~/.notes"].map(OsString::from);
    let sorter = Sorter::new("/h".as_ref(), Some("/tmp/p/work".as_ref()), &words);
    for path in ["/h/.lesshst", "/h/.config/npm/state", "/tmp/cc1.s", "/var/tmp/y/z"] {
        assert!(sorter.is_scratch(path.as_ref()), "{path}");
    }
    for path in [
        "/h/r",
        "/h/.bashrc",
        "/h/.local/bin/t",
        "/h/.notes",
        "/tmp/a.txt",
        "/tmp/out/c",
        "/tmp/p/.x",
    ] {
        assert!(!sorter.is_scratch(path.as_ref()), "{path}");
    }
}
