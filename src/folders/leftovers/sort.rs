//! What a file in a private folder is to the user. Nothing here has an effect.

use std::collections::HashSet;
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
    ".local/share/uv/tools/.lock", ".local/share/uv/tools/.gitignore", ".gradle/native",
    ".gradle/.tmp", ".gradle/notifications",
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
const INSTALLED_IN: &[&str] = &["bin", "include", "site-packages", "node_modules", "gems"];

const TEMPORARY: [&str; 2] = ["/tmp", "/var/tmp"];

/// The folders of `~/.local/share` that installers fill.
#[rustfmt::skip]
const SHARED_DATA: &[&str] = &[
    "bash-completion", "cmake", "doc", "fonts", "icons", "info", "locale", "man", "pkgconfig", "zsh",
];

pub struct Sorter {
    home: PathBuf,
    /// The folder around the workspace, unless that is a temporary folder itself.
    beside: Option<PathBuf>,
    /// Each word of the command as a path, and the last part of each.
    paths: HashSet<PathBuf>,
    names: HashSet<OsString>,
}

impl Sorter {
    /// `words` are those of the command, and the paths that its redirections name.
    pub fn new(home: &Path, workspace: Option<&Path>, words: &[OsString]) -> Self {
        let is_temporary = |folder: &&Path| TEMPORARY.map(Path::new).contains(folder);
        let beside = workspace.and_then(Path::parent);
        let mut paths = HashSet::new();
        for word in words {
            // An option's value may follow a `=`.
            let value = word.as_bytes().rsplit(|byte| *byte == b'=').next().unwrap_or_default();
            paths.extend([word, OsStr::from_bytes(value)].map(PathBuf::from));
        }
        if paths.contains(Path::new("..")) {
            paths.extend(beside.filter(is_temporary).map(Into::into));
        }
        Self {
            home: home.into(),
            beside: beside.filter(|folder| !is_temporary(folder)).map(Into::into),
            names: paths.iter().filter_map(|path| path.file_name()).map(Into::into).collect(),
            paths,
        }
    }

    pub fn is_cache(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        in_home(path, &self.home, CACHES_IN_HOME)
            || CACHE_NAMES.iter().any(|cache| name == *cache)
            || name.as_bytes().starts_with(b"hsperfdata_")
    }

    /// Whether the command line has the name of this file.
    fn is_named(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| self.names.contains(name))
    }

    /// Whether it is a temporary folder, or lies in one but not in the home or beside the workspace.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let is_near = |folder: &Path| path.starts_with(folder) || folder.starts_with(path);
        TEMPORARY.iter().any(|top| path.starts_with(top))
            && !is_near(&self.home)
            && !self.beside.as_deref().is_some_and(is_near)
    }

    /// Whether only a tool would miss it.
    pub fn is_scratch(&self, path: &Path) -> bool {
        let is_named = |rest: &Path| rest.iter().any(|part| self.names.contains(part));
        if let Ok(rest) = path.strip_prefix(&self.home) {
            // A tool's own folder often has the tool's name, which is on the command line too.
            let is_named =
                self.is_named(path) || is_named(rest.iter().next().unwrap_or_default().as_ref());
            let mut folders = path.ancestors().take_while(|up| *up != self.home);
            return is_dot(rest.as_os_str())
                && !folders.any(|folder| self.paths.contains(folder))
                && !is_installed(rest)
                && !is_start_up(path, &self.home)
                && !is_named;
        }
        if self.beside.as_deref().is_some_and(|folder| path.starts_with(folder)) {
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

/// `rest` starts at the home folder. `~/.local` is a prefix, as `/usr/local` is.
fn is_installed(rest: &Path) -> bool {
    let is_one_of = |names: &[&str], part: &OsStr| names.iter().any(|name| part == *name);
    let in_prefix = match rest.strip_prefix(".local").map(|it| Vec::from_iter(it.iter().take(2))) {
        Ok(parts) if parts.first().is_some_and(|top| *top == "share") => {
            parts.get(1).is_some_and(|folder| is_one_of(SHARED_DATA, folder))
        }
        Ok(parts) => parts.first().is_some_and(|top| *top != "state"),
        Err(_) => false,
    };
    in_prefix || rest.iter().rev().skip(1).any(|part| is_one_of(INSTALLED_IN, part))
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
    let words = ["npm", "x", "cp", "a.txt", "--to=/tmp/out/", "/h/.notes"].map(OsString::from);
    let sorter = Sorter::new("/h".as_ref(), Some("/tmp/p/work".as_ref()), &words);
    for path in [
        "/h/.lesshst",
        "/h/.local/state/t/log",
        "/h/.local/share/t/history",
        "/h/.config/npm/state",
        "/tmp/cc1.s",
        "/var/tmp/y/z",
    ] {
        assert!(sorter.is_scratch(path.as_ref()), "{path}");
    }
    for path in [
        "/h/r",
        "/h/.bashrc",
        "/h/.local/bin/t",
        "/h/.local/include/t.h",
        "/h/.local/lib/libt.a",
        "/h/.local/share/man/man1/t.1",
        "/h/.notes",
        "/tmp/a.txt",
        "/tmp/out/c",
        "/tmp/p/.x",
    ] {
        assert!(!sorter.is_scratch(path.as_ref()), "{path}");
    }
}
