//! The toolchains that `PATH` leads to.

use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::inputs::Inputs;
use super::linked_programs;
use super::prefix::{WHY, show_beside};
use crate::plan::view::{Kind, Mount};
use crate::plan::{Cause, Reason};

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

/// pyenv's hook that rewrites its shims after `pip install`, and fails that if it cannot.
const REHASH: &str = "pyenv.d/exec/pip-rehash";

/// `earlier` are the mounts that sbx has made by itself so far, and `granted` those of the policy.
pub fn show(
    inputs: &Inputs,
    earlier: &[(PathBuf, Mount)],
    granted: &[(PathBuf, Mount)],
) -> Additions {
    let is_granted = |path: &Path| {
        granted.iter().any(|(at, mount)| {
            let is_between = |(folder, cover): &(PathBuf, Mount)| {
                cover.kind == Kind::Private && path.starts_with(folder) && !at.starts_with(folder)
            };
            path.starts_with(at)
                && mount.kind.source(at) == Some(at)
                && !earlier.iter().any(is_between)
        })
    };
    let mut added = Additions::default();
    let mut seen: Vec<PathBuf> = Vec::new();
    for entry in inputs.variables.search_path() {
        if seen.iter().any(|shown| entry.starts_with(shown)) || is_granted(&entry) {
            continue;
        }
        let Some(found) = inputs.optional(&entry).filter(|found| found.is_folder()) else {
            continue;
        };
        if is_granted(&found.path) {
            added.rules.links.extend(found.links);
        } else if let Some((root, manager)) = show_manager(inputs, &entry) {
            added.extend(manager);
            seen.push(root);
        } else if added.show(inputs, found.clone(), Kind::Read, WHY) {
            added.extend(show_beside(inputs, &found.path));
            seen.push(entry);
        }
    }
    added.extend(show_rustup(inputs));
    if inputs.has_user_tools() {
        added.extend(linked_programs::interpreters(inputs, &is_granted));
        let mounted: Vec<_> = earlier.iter().chain(&added.rules.mounts).collect();
        added.extend(linked_programs::others(inputs, &is_granted, &mounted));
    }
    added
}

/// Shows the version manager that `entry` belongs to, and returns its folder.
fn show_manager(inputs: &Inputs, entry: &Path) -> Option<(PathBuf, Additions)> {
    let mut added = Additions::default();
    for manager in MANAGERS {
        let named = inputs.variables.path(manager.variable).filter(|root| entry.starts_with(root));
        let root = named.or_else(|| entry.ancestors().find(|root| root.ends_with(manager.root)));
        if let Some(root) = root
            && added.show_if_present(inputs, root, WHY)
        {
            added.pass_variable(inputs, manager.variable);
            added.hide_folder(inputs, &root.join(REHASH), Cause::own(Reason::Shown, WHY));
            for file in manager.also {
                added.show_if_present(inputs, &inputs.home.join(file), WHY);
            }
            return Some((root.to_owned(), added));
        }
    }
    None
}

fn show_rustup(inputs: &Inputs) -> Additions {
    let mut added = Additions::default();
    let named = inputs.variables.path("RUSTUP_HOME");
    let folder = named.map_or(inputs.home.join(".rustup"), Into::into);
    let mut path = inputs.variables.search_path();
    if path.any(|entry| inputs.optional(&entry.join("rustup")).is_some())
        && added.show_if_present(inputs, &folder, WHY)
    {
        added.pass_variable(inputs, "RUSTUP_HOME");
    }
    added
}
