//! Programs that `PATH` or a virtual environment only links to.

use std::path::{Path, PathBuf};

use super::Survey;
use super::toolchains::WHY;
use crate::host::look::FileKind;
use crate::host::resolve::Resolved;
use crate::plan::view::Kind;

/// Each costs a mount or more at every start. One that is left out gets a hint when it is missed.
const MAX_SHOWN: usize = 32;

/// The folders in which users put links by hand, from the home folder. No project lives there.
const OF_LINKS: &[&str] = &["bin", ".bin", ".local/bin", "/usr/local/bin"];

/// From the home folder, the folders that hold only interpreters. A link that a command can write
/// gets nothing else shown.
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

impl Survey<'_> {
    /// `is_shown` tells what a grant shows already.
    pub(super) fn add_linked_programs(&mut self, is_shown: &dyn Fn(&Path) -> bool) {
        let path: Vec<PathBuf> = self.variables.search_path().collect();
        let active = self.variables.path("VIRTUAL_ENV").map(PathBuf::from);
        let usual = [self.place.base(), &self.place.cwd]
            .into_iter()
            .flat_map(|folder| [".venv", "venv"].map(|name| folder.join(name)));
        let folders = usual.chain(active).map(|environment| environment.join("bin"));
        let on_path = path.iter().filter(|folder| !is_shown(folder) || self.is_writable(folder));
        for folder in folders.chain(on_path.cloned()).collect::<Vec<_>>() {
            let found = self.optional(&folder.join("python3"));
            if let Some(found) = found.filter(|found| !is_shown(&found.path)) {
                self.show_interpreter(&found.path);
            }
        }

        let mut room = MAX_SHOWN;
        for folder in OF_LINKS.iter().map(|name| self.home.join(name)).collect::<Vec<_>>() {
            let names = path.contains(&folder).then(|| self.host.list(&folder).ok()).flatten();
            let mut links: Vec<_> =
                names.into_iter().flatten().filter(|(_, kind)| *kind == FileKind::Link).collect();
            links.sort_by(|one, other| one.0.cmp(&other.0));
            for (name, _) in links {
                let Some(found) = self.optional(&folder.join(name)) else { continue };
                if is_shown(&found.path) || self.is_mounted(&found.path) {
                    self.rules.links.extend(found.links);
                } else if room > 0 && self.is_program(&found) && self.show_program(found) {
                    room -= 1;
                }
            }
        }
    }

    fn show_program(&mut self, found: Resolved) -> bool {
        let program = found.path.clone();
        let is_shown = self.show(found, Kind::Read, WHY);
        // Its launcher calls its neighbours, unless they are a project's or the user's own scripts.
        let bin = program.parent().filter(|bin| is_shown && bin.ends_with("bin"));
        if let Some(bin) = bin.filter(|bin| self.is_in_no_checkout(bin))
            && self.show_if_present(bin, WHY)
        {
            self.add_beside(bin);
        }
        is_shown
    }

    fn show_interpreter(&mut self, program: &Path) {
        let holds_it = |folder: &PathBuf| {
            self.optional(folder).is_some_and(|found| program.starts_with(found.path))
        };
        let find = |names: &[&str]| names.iter().map(|name| self.home.join(name)).find(holds_it);
        let named = self.variables.path("UV_PYTHON_INSTALL_DIR").map(PathBuf::from);
        if let Some(folder) = find(INTERPRETERS).or(named.filter(holds_it)) {
            self.show_if_present(&folder, WHY);
        } else if let Some(prefix) = find(PREFIXES).and_then(|prefix| self.optional(&prefix)) {
            let inside = program.strip_prefix(prefix.path.join("envs")).ok();
            let name = inside.and_then(|inside| inside.iter().next());
            let own = name.map_or(prefix.path.clone(), |name| prefix.path.join("envs").join(name));
            if self.show_if_present(&own.join("bin"), WHY) {
                self.add_beside(&own.join("bin"));
            }
        }
    }

    fn is_mounted(&self, path: &Path) -> bool {
        let mut mounts = self.rules.mounts.iter();
        mounts.any(|(at, mount)| path.starts_with(at) && mount.kind.source(at) == Some(at))
    }

    pub(super) fn is_program(&self, found: &Resolved) -> bool {
        let entry = self.host.entry(&found.path).ok().flatten();
        entry.is_some_and(|entry| entry.kind == FileKind::File && entry.mode & 0o111 != 0)
    }
}
