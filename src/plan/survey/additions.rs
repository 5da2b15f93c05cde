//! What one step adds to the plan.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::inputs::Inputs;
use crate::host::resolve::Resolved;
use crate::plan::view::{Exception, Kind, Mount, Rules};
use crate::plan::{Cause, Guard, Reason};
use crate::settings::{LeftOut, Tool};

#[derive(Default)]
pub struct Additions {
    pub rules: Rules,
    pub guards: Vec<Guard>,
    pub folders: Vec<PathBuf>,
    pub seeds: Vec<(PathBuf, Vec<u8>)>,
    pub copied_files: Vec<CopiedFile>,
    pub network_settings: NetworkSettings,
    pub tool_variables: Vec<(OsString, OsString)>,
    pub notices: Vec<crate::notice::Notice>,
    /// The files of a repository's config that hold a login, each with its text.
    pub git_login_files: Vec<(PathBuf, Vec<u8>)>,
}

/// A file of the user's settings that the sandbox has a copy of.
#[derive(Clone, Debug)]
pub struct CopiedFile {
    pub tool: &'static Tool,
    /// On the host.
    pub path: PathBuf,
    pub left_out: Vec<LeftOut>,
}

/// What the user's settings say about the way to their servers, for the gateway.
#[derive(Clone, Debug, Default)]
pub struct NetworkSettings {
    /// Files of certificate authorities.
    pub authorities: Vec<PathBuf>,
    /// Addresses, with their logins.
    pub proxies: Vec<String>,
}

impl Additions {
    pub fn extend(&mut self, later: Self) {
        let Self {
            rules,
            guards,
            folders,
            seeds,
            copied_files,
            network_settings,
            tool_variables,
            notices,
            git_login_files,
        } = later;
        let Rules { mounts, links, pinned, read_only, hidden } = rules;
        self.rules.mounts.extend(mounts);
        self.rules.links.extend(links);
        self.rules.pinned.extend(pinned);
        self.rules.read_only.extend(read_only);
        self.rules.hidden.extend(hidden);
        self.guards.extend(guards);
        self.folders.extend(folders);
        for (path, content) in seeds {
            self.seed(path, content);
        }
        self.copied_files.extend(copied_files);
        self.network_settings.authorities.extend(network_settings.authorities);
        self.network_settings.proxies.extend(network_settings.proxies);
        self.tool_variables.extend(tool_variables);
        self.notices.extend(notices);
        self.git_login_files.extend(git_login_files);
    }

    pub fn mount(&mut self, at: impl Into<PathBuf>, kind: Kind, cause: Cause) {
        self.rules.mounts.push((at.into(), Mount { kind, cause }));
    }

    /// Adds a file to a private folder, in place of any earlier one at `path`.
    pub fn seed(&mut self, path: PathBuf, content: impl Into<Vec<u8>>) {
        self.seeds.retain(|(earlier, _)| *earlier != path);
        self.seeds.push((path, content.into()));
    }

    pub fn private_folders(&self) -> Vec<PathBuf> {
        let mounts = self.rules.mounts.iter();
        let private = mounts.filter(|(at, mount)| mount.kind.source(at).is_none());
        private.map(|(at, _)| at.clone()).collect()
    }

    /// Shows a path that nobody asked for, if that is harmless. Returns whether it did.
    pub fn show(
        &mut self,
        inputs: &Inputs,
        found: Resolved,
        kind: fn(PathBuf) -> Kind,
        why: &'static str,
    ) -> bool {
        if !inputs.is_harmless(&found) {
            return false;
        }
        self.rules.links.extend(found.links);
        self.mount(&found.path, kind(found.path.clone()), Cause::own(Reason::Shown, why));
        true
    }

    /// The same, read-only, for a path that may not exist.
    pub fn show_if_present(&mut self, inputs: &Inputs, path: &Path, why: &'static str) -> bool {
        inputs.optional(path).is_some_and(|found| self.show(inputs, found, Kind::Read, why))
    }

    /// Hides a folder inside one that sbx shows by itself.
    pub fn hide_folder(&mut self, inputs: &Inputs, path: &Path, cause: Cause) {
        // A folder that cannot be looked at now cannot be entered by a command either.
        if let Some(found) = inputs.optional(path)
            && !inputs.is_writable(&found.path)
        {
            let folder = found.is_folder();
            self.rules.hidden.push(Exception { path: found.path, folder, cause, yields: true });
        }
    }

    pub fn pass_variable(&mut self, inputs: &Inputs, name: &str) {
        if let Some(value) = inputs.variables.get(name) {
            self.tool_variables.push((name.into(), value.into()));
        }
    }
}
