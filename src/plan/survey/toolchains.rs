//! The toolchains that `PATH` leads to.

use std::path::{Path, PathBuf};

use super::Survey;
use super::find::SMALL_FILE;
use crate::host::look::Host;
use crate::plan::view::{Kind, Mount};
use crate::plan::{Cause, Reason};

pub const WHY: &str = "a toolchain on PATH is read-only";

/// A version manager keeps its versions beside the folder that it puts on `PATH`.
struct Manager {
    /// Its folder, in the home folder.
    root: &'static str,
    /// The variable that moves that folder.
    variable: &'static str,
    /// What it needs besides, in the home folder.
    also: &'static [&'static str],
}

const fn manager(
    root: &'static str,
    variable: &'static str,
    also: &'static [&'static str],
) -> Manager {
    Manager { root, variable, also }
}

const MANAGERS: &[Manager] = &[
    manager(".pyenv", "PYENV_ROOT", &[]),
    manager(".rbenv", "RBENV_ROOT", &[]),
    manager(".nodenv", "NODENV_ROOT", &[]),
    manager(".goenv", "GOENV_ROOT", &[]),
    manager(".jenv", "JENV_ROOT", &[]),
    manager(".volta", "VOLTA_HOME", &[]),
    manager(".elan", "ELAN_HOME", &[]),
    manager(".opam", "OPAMROOT", &[]),
    manager(".ghcup", "", &[]),
    manager(".sdkman/candidates", "SDKMAN_CANDIDATES_DIR", &[]),
    manager(".asdf", "ASDF_DATA_DIR", &[".tool-versions"]),
    manager(".local/share/mise", "MISE_DATA_DIR", &[".tool-versions"]),
];

/// What the programs in `PREFIX/bin` look for in `PREFIX`. The prefix itself may be a project.
const BESIDE_BIN: &[&str] =
    &["lib", "lib64", "libexec", "include", "share", "conf", "pyvenv.cfg", "pkg/tool", "go.env"];

/// For `user_tools`: a name that tells a kind of prefix, and what else its programs look for.
#[rustfmt::skip]
const BY_MARK: &[(&str, &[&str])] = &[
    ("pkg/tool", &["src", "pkg", "api", "misc", "VERSION"]),
    ("conda-meta", &[
        "ssl", "sbin", "go", "compiler_compat", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu",
    ]),
    ("Cellar", &["Cellar", "opt", "sbin", "etc/ca-certificates", "etc/openssl@3"]),
    ("jmods", &["jmods", "release"]),
    ("boot", &["boot"]),
];

/// pyenv's hook that rewrites its shims after `pip install`, and fails that if it cannot.
const REHASH: &str = "pyenv.d/exec/pip-rehash";

/// What takes the place of `BESIDE_BIN` in `~/.local`, whose `share` holds the user's data.
const BESIDE_LOCAL_BIN: &[&str] =
    &["lib", "pipx/venvs", "pipx/shared", "share/pipx", "share/uv/python", "share/uv/tools"];

impl Survey<'_> {
    pub(super) fn add_toolchains(&mut self, granted: &[(PathBuf, Mount)]) {
        let private = self.rules.mounts.iter().filter(|(_, mount)| mount.kind == Kind::Private);
        let private: Vec<PathBuf> = private.map(|(at, _)| at.clone()).collect();
        let is_granted = |path: &Path| {
            granted.iter().any(|(at, mount)| {
                let is_between =
                    |folder: &PathBuf| path.starts_with(folder) && !at.starts_with(folder);
                let covers = path.starts_with(at) && !private.iter().any(is_between);
                covers && mount.kind.source(at) == Some(at)
            })
        };
        let mut seen: Vec<PathBuf> = Vec::new();
        let mut has_rustup = false;
        for entry in self.variables.search_path() {
            has_rustup = has_rustup || self.optional(&entry.join("rustup")).is_some();
            if seen.iter().any(|shown| entry.starts_with(shown)) || is_granted(&entry) {
                continue;
            }
            let Some(found) = self.optional(&entry).filter(|found| found.is_folder()) else {
                continue;
            };
            if is_granted(&found.path) {
                self.rules.links.extend(found.links);
            } else if let Some(root) = self.add_manager(&entry) {
                seen.push(root);
            } else if self.show(found.clone(), Kind::Read, WHY) {
                self.add_beside(&found.path);
                seen.push(entry);
            }
        }
        if has_rustup {
            self.show_tool_home(".rustup", "RUSTUP_HOME");
        }
        if self.has_user_tools() {
            self.add_linked_programs(&is_granted);
        }
    }

    /// Shows the version manager that `entry` belongs to, and returns its folder.
    fn add_manager(&mut self, entry: &Path) -> Option<PathBuf> {
        MANAGERS.iter().find_map(|manager| {
            let named =
                self.variables.path(manager.variable).filter(|root| entry.starts_with(root));
            let root =
                named.or_else(|| entry.ancestors().find(|root| root.ends_with(manager.root)))?;
            self.show_if_present(root, WHY).then_some(())?;
            self.pass_variable(manager.variable);
            self.hide_folder(&root.join(REHASH), Cause::own(Reason::Shown, WHY));
            for file in manager.also {
                self.show_if_present(&self.home.join(file), WHY);
            }
            Some(root.to_owned())
        })
    }

    pub(super) fn add_beside(&mut self, bin: &Path) {
        let Some(prefix) =
            bin.parent().filter(|prefix| bin.ends_with("bin") && *prefix != self.home)
        else {
            return;
        };
        let names = if prefix.ends_with(".local") { BESIDE_LOCAL_BIN } else { BESIDE_BIN };
        // In a checkout a command could leave such a mark, to get the sources shown.
        let is_installed = self.has_user_tools()
            && (self.is_in_no_checkout(bin) || prefix.ends_with(".linuxbrew"));
        let marked = (BY_MARK.iter())
            .filter(|(mark, _)| is_installed && self.optional(&prefix.join(mark)).is_some());
        let more: Vec<_> = marked.flat_map(|(_, names)| *names).collect();
        for name in names.iter().chain(more) {
            let Some(found) = self.optional(&prefix.join(name)) else { continue };
            // A link that leads out may be a command's, and Maven keeps passwords in its `conf`.
            let has_passwords = || has_maven_password(self.host, &found.path.join("settings.xml"));
            if found.path.starts_with(prefix) && !(found.path.ends_with("conf") && has_passwords())
            {
                self.show(found, Kind::Read, WHY);
            }
        }
    }

    pub(super) fn is_in_no_checkout(&self, path: &Path) -> bool {
        self.place.checkout_on(self.host, path).is_ok_and(|tree| tree.is_none())
    }

    fn show_tool_home(&mut self, default: &str, variable: &str) {
        let folder = self.variables.path(variable).map_or(self.home.join(default), Into::into);
        if self.show_if_present(&folder, WHY) {
            self.pass_variable(variable);
        }
    }

    pub(super) fn pass_variable(&mut self, name: &str) {
        self.tool_variables
            .extend(self.variables.get(name).map(|value| (name.into(), value.into())));
    }
}

/// The file as shipped has examples in comments.
fn has_maven_password(host: &dyn Host, settings: &Path) -> bool {
    let Ok(text) = host.read(settings, SMALL_FILE) else { return true };
    String::from_utf8_lossy(&text.unwrap_or_default())
        .split("-->")
        .any(|part| part.split("<!--").next().is_some_and(|live| live.contains("<pass")))
}
