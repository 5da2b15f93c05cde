//! Programs that `PATH` or a virtual environment only links to.

use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::inputs::Inputs;
use super::prefix::{WHY, show_beside};
use crate::host::look::FileKind;
use crate::host::resolve::Resolved;
use crate::plan::view::{Kind, Mount};

/// Each costs a mount or more at every start. One that is left out gets a hint when it is missed.
const MAX_SHOWN: usize = 32;

/// The folders in which users put links by hand, from the home folder. No project lives there.
const OF_LINKS: &[&str] = &["bin", ".bin", ".local/bin", "/usr/local/bin"];

/// From the home folder, the folders that hold only interpreters. A command can rewrite the link
/// in a virtual environment, so sbx follows it into no other folder.
const INTERPRETERS: &[&str] = &[
    ".local/share/uv/python",
    ".pyenv/versions",
    ".asdf/installs/python",
    ".local/share/mise/installs/python",
    ".rye/py",
    ".local/share/pdm/python",
    ".local/share/hatch/pythons",
];

/// The same for prefixes that hold settings too. Each may have further prefixes in `envs`.
const PREFIXES: &[&str] = &[
    "anaconda3",
    "mambaforge",
    "micromamba",
    "miniconda3",
    "miniforge3",
    ".conda",
    ".linuxbrew",
    "/home/linuxbrew/.linuxbrew",
];

/// Shows the Pythons that virtual environments and `PATH` link to.
pub fn interpreters(inputs: &Inputs, is_granted: &dyn Fn(&Path) -> bool) -> Additions {
    let mut folders = Vec::new();
    for project in [inputs.place.base(), &inputs.place.cwd] {
        folders.extend([".venv/bin", "venv/bin"].map(|name| project.join(name)));
    }
    if let Some(active) = inputs.variables.path("VIRTUAL_ENV") {
        folders.push(active.join("bin"));
    }
    let path = inputs.variables.search_path();
    folders.extend(path.filter(|folder| !is_granted(folder) || inputs.is_writable(folder)));

    let mut added = Additions::default();
    for folder in folders {
        if let Some(found) = inputs.optional(&folder.join("python3"))
            && !is_granted(&found.path)
        {
            added.extend(show_interpreter(inputs, &found.path));
        }
    }
    added
}

/// Shows what the user's own links on `PATH` lead to, unless one of `mounted` shows it already.
pub fn others(
    inputs: &Inputs,
    is_granted: &dyn Fn(&Path) -> bool,
    mounted: &[&(PathBuf, Mount)],
) -> Additions {
    let mut added = Additions::default();
    let mut room = MAX_SHOWN;
    for folder in OF_LINKS.iter().map(|name| inputs.home.join(name)) {
        if !inputs.variables.search_path().any(|entry| entry == folder) {
            continue;
        }
        let mut links = inputs.host.list(&folder).unwrap_or_default();
        links.retain(|(_, kind)| *kind == FileKind::Link);
        links.sort_by(|one, other| one.0.cmp(&other.0));
        for (name, _) in links {
            let Some(found) = inputs.optional(&folder.join(name)) else { continue };
            let is_mounted = (mounted.iter().copied().chain(&added.rules.mounts))
                .any(|(at, mount)| found.path.starts_with(at) && mount.kind.source(at) == Some(at));
            if is_mounted || is_granted(&found.path) {
                added.rules.links.extend(found.links);
            } else if room > 0
                && let Some(program) = show_program(inputs, found)
            {
                added.extend(program);
                room -= 1;
            }
        }
    }
    added
}

fn show_program(inputs: &Inputs, found: Resolved) -> Option<Additions> {
    let mut added = Additions::default();
    let program = found.path.clone();
    if !inputs.is_program(&found) || !added.show(inputs, found, Kind::Read, WHY) {
        return None;
    }
    // Its launcher calls its neighbours, unless they are a project's or the user's own scripts.
    if let Some(bin) = program.parent()
        && bin.ends_with("bin")
        && inputs.is_in_no_checkout(bin)
        && added.show_if_present(inputs, bin, WHY)
    {
        added.extend(show_beside(inputs, bin));
    }
    Some(added)
}

fn show_interpreter(inputs: &Inputs, program: &Path) -> Additions {
    let mut added = Additions::default();
    let holds_it = |folder: &PathBuf| {
        inputs.optional(folder).is_some_and(|found| program.starts_with(found.path))
    };
    let find = |names: &[&str]| names.iter().map(|name| inputs.home.join(name)).find(holds_it);
    let named = inputs.variables.path("UV_PYTHON_INSTALL_DIR").map(PathBuf::from);
    if let Some(folder) = find(INTERPRETERS).or(named.filter(holds_it)) {
        added.show_if_present(inputs, &folder, WHY);
    } else if let Some(prefix) = find(PREFIXES).and_then(|prefix| inputs.optional(&prefix)) {
        let environments = prefix.path.join("envs");
        let inside = program.strip_prefix(&environments).ok();
        let bin = match inside.and_then(|inside| inside.iter().next()) {
            Some(name) => environments.join(name).join("bin"),
            None => prefix.path.join("bin"),
        };
        if added.show_if_present(inputs, &bin, WHY) {
            added.extend(show_beside(inputs, &bin));
        }
    }
    added
}
