//! The settings that lie in a toolchain's own folder, such as `etc/npmrc`.
//!
//! Where that folder is shown, a copy must cover a file that holds a login. Where it is not, the
//! tool would miss the file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::inputs::Inputs;
use super::prefix::WHY;
use super::tool_settings::{Source, filtered, follow_network_settings};
use crate::plan::view::{Kind, Mount};
use crate::plan::{Cause, Reason};
use crate::settings::Tool;
use crate::settings::tools::{INSTALLED, NPM_GLOBAL};

/// In a version manager's folder, each of these holds a folder for each version.
const VERSIONS: &[&str] = &[
    "installs/maven",
    "installs/node",
    "installs/nodejs",
    "installs/python",
    "maven",
    "tools/image/node",
    "versions",
    "versions/node",
];

/// `shown` are the mounts of the toolchains.
pub fn copy(inputs: &Inputs, shown: &[(PathBuf, Mount)]) -> Additions {
    let shown: Vec<&Path> = shown.iter().map(|(at, _)| at.as_path()).collect();
    let mut added = Additions::default();
    for prefix in prefixes(inputs, &shown) {
        for (name, tool) in INSTALLED {
            let path = prefix.join(name);
            let first = prefix.join(name.split('/').next().unwrap_or(name));
            if !inputs.host.entry(&first).is_ok_and(|entry| entry.is_some()) {
                continue;
            }
            if shown.iter().any(|at| path.starts_with(at)) {
                cover(inputs, &mut added, tool, &path);
            } else if inputs.is_in_no_checkout(&prefix.join("bin")) || is_in_nvm(&prefix) {
                bring(inputs, &mut added, tool, &path);
            }
        }
    }
    added
}

/// nvm is installed as a checkout.
fn is_in_nvm(prefix: &Path) -> bool {
    prefix.parent().is_some_and(|folder| folder.ends_with("versions/node"))
}

fn prefixes(inputs: &Inputs, shown: &[&Path]) -> BTreeSet<PathBuf> {
    let folders_in = |folder: &Path| {
        let found = inputs.host.subfolders(folder, usize::MAX).unwrap_or_default();
        found.names.iter().map(|name| folder.join(name)).collect::<Vec<_>>()
    };
    let mut prefixes = BTreeSet::new();
    for at in shown {
        if ["bin", "conf", "lib", "libexec"].iter().any(|name| at.ends_with(name)) {
            prefixes.extend(at.parent().filter(|up| *up != inputs.home).map(Path::to_owned));
            continue;
        }
        for name in inputs.names(at) {
            for versions in
                VERSIONS.iter().filter(|versions| Path::new(versions).starts_with(&name))
            {
                for version in folders_in(&at.join(versions)) {
                    // mise unpacks Maven one folder deeper.
                    if versions.ends_with("maven") {
                        prefixes.extend(folders_in(&version));
                    }
                    prefixes.insert(version);
                }
            }
        }
    }
    prefixes
}

fn source<'p>(tool: &'static Tool, path: &'p Path) -> Source<'p> {
    let like = &tool.files[0];
    Source { tool, format: like.format, scripts_off: like.scripts_off, path }
}

fn bring(inputs: &Inputs, added: &mut Additions, tool: &'static Tool, path: &Path) {
    let only_switches = !inputs.has_user_tools() && !inputs.policy.network.is_open();
    let Some(copied) = filtered(inputs, added, source(tool, path), only_switches) else { return };
    if inputs.has_user_tools() || !copied.text.is_empty() {
        follow_network_settings(inputs, added, path, &copied);
        added.seed(path.into(), copied.text);
        // Under landlock the copy lies elsewhere, and only the variable leads there.
        let mut folders = inputs.variables.search_path();
        let node = folders.find_map(|folder| inputs.optional(&folder.join("node")));
        let is_in_use = node.is_some_and(|node| {
            node.path.ancestors().nth(2).is_some_and(|prefix| prefix.join("etc/npmrc") == path)
        });
        let is_named = [NPM_GLOBAL, &NPM_GLOBAL.to_lowercase()]
            .iter()
            .any(|name| inputs.variables.get(name).is_some());
        if is_in_use && !is_named && path.starts_with(&inputs.home) {
            added.tool_variables.push((NPM_GLOBAL.into(), path.into()));
        }
    }
}

/// A copy can only lie in a private folder, so one takes the place of the file's own, and the
/// file's neighbours are shown in it.
fn cover(inputs: &Inputs, added: &mut Additions, tool: &'static Tool, path: &Path) {
    let notices = added.notices.len();
    let Some(copied) = filtered(inputs, added, source(tool, path), false) else { return };
    if copied.left_out.is_empty() && added.notices.len() == notices {
        return;
    }
    let Some(folder) = path.parent().and_then(|folder| inputs.optional(folder)) else { return };
    let rule = "a toolchain's own settings are a copy, without their logins";
    added.mount(&folder.path, Kind::Private, Cause::own(Reason::Private, rule));
    for name in inputs.names(&folder.path) {
        let entry = folder.path.join(&name);
        if path.ends_with(&name) {
            added.seed(entry, copied.text.clone());
        } else {
            added.show_if_present(inputs, &entry, WHY);
        }
    }
}
