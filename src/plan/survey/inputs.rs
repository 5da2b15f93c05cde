//! What every step may read, and the looks that are made on the way to showing something.
//!
//! Such a look may fail, and the plan is then narrower. A protection needs a `Protector` instead.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::Place;
use crate::host::look::{FileKind, Host};
use crate::host::resolve::{Resolved, resolve};
use crate::plan::{Options, Variables};
use crate::policy::{PathSpec, Policy};

/// The limit for a tool's settings, and for the files that git keeps a path in.
pub const SMALL_FILE: u64 = 1 << 20;
/// For a user who has no home folder, or whose home is `/`.
const SPARE_HOME: &str = "/run/home";

#[derive(Clone)]
pub struct Inputs<'a> {
    pub policy: &'a Policy,
    pub place: &'a Place,
    pub options: &'a Options,
    pub variables: &'a Variables,
    pub host: &'a dyn Host,
    /// The home folder, inside.
    pub home: PathBuf,
    /// Where a sandboxed command may have left a symlink.
    pub writable: Vec<PathBuf>,
    /// The mounts that show nothing of the host.
    pub private: Vec<PathBuf>,
}

impl<'a> Inputs<'a> {
    pub fn new(
        policy: &'a Policy,
        place: &'a Place,
        options: &'a Options,
        host: &'a dyn Host,
    ) -> Self {
        Self {
            policy,
            place,
            options,
            variables: &options.variables,
            host,
            home: SPARE_HOME.into(),
            writable: place.workspace.iter().cloned().collect(),
            private: Vec::new(),
        }
    }

    pub fn with_home(self, home: Option<PathBuf>) -> Self {
        Self { home: home.unwrap_or(self.home), ..self }
    }

    pub fn with_writable(mut self, more: impl IntoIterator<Item = PathBuf>) -> Self {
        self.writable.extend(more);
        self
    }

    pub fn with_private(self, private: Vec<PathBuf>) -> Self {
        Self { private, ..self }
    }

    pub fn has_user_tools(&self) -> bool {
        self.policy.filesystem.user_tools.value && self.policy.filesystem.toolchains.value
    }

    /// `spec`, expanded and absolute.
    pub fn absolute(&self, spec: &PathSpec) -> Result<PathBuf> {
        spec.locate(self.place, &|name| self.variables.get(name).map(Into::into))
    }

    pub fn settings_folder(&self) -> PathBuf {
        self.variables.path("XDG_CONFIG_HOME").map_or(self.home.join(".config"), Into::into)
    }

    pub fn cargo_home(&self) -> PathBuf {
        match self.variables.path("CARGO_HOME").and_then(|path| self.optional(path)) {
            Some(found) => found.path,
            None => self.home.join(".cargo"),
        }
    }

    /// Follows `path`, and returns its end if something is there.
    pub fn optional(&self, path: &Path) -> Option<Resolved> {
        resolve(self.host, path).ok().filter(|found| found.kind.is_some())
    }

    /// The text of a small file.
    pub fn optional_text(&self, path: &Path) -> Option<String> {
        let bytes = self.host.read(path, SMALL_FILE).ok()??;
        Some(crate::host::decode_lossy(&bytes))
    }

    /// A file of the user's that is to be copied in, unless the policy hides it.
    pub fn read_setting(&self, path: &Path) -> Option<String> {
        self.optional_text(&self.optional(path).filter(|found| self.may_copy(found))?.path)
    }

    pub fn may_copy(&self, found: &Resolved) -> bool {
        !self.may_be_planted(found) && !self.is_hidden(&found.path)
    }

    pub fn is_hidden(&self, path: &Path) -> bool {
        let mut hidden =
            self.policy.filesystem.hide.iter().filter_map(|spec| self.absolute(&spec.value).ok());
        hidden.any(|hidden| path.starts_with(hidden))
    }

    pub fn names(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = self.host.list(folder).unwrap_or_default();
        entries.into_iter().map(|(name, _)| name.into()).collect()
    }

    pub fn is_program(&self, found: &Resolved) -> bool {
        let entry = self.host.entry(&found.path).ok().flatten();
        entry.is_some_and(|entry| entry.kind == FileKind::File && entry.mode & 0o111 != 0)
    }

    pub fn is_in_no_checkout(&self, path: &Path) -> bool {
        self.place.checkout_on(self.host, path).is_ok_and(|tree| tree.is_none())
    }

    /// Whether a sandboxed command may have made or changed `path`.
    pub fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|place| path.starts_with(place))
    }

    /// Whether showing `found` neither opens nor closes anything of note.
    pub fn is_harmless(&self, found: &Resolved) -> bool {
        let path = &found.path;
        let holds_credentials = path.strip_prefix(&self.home).is_ok_and(|rest| {
            crate::secrets::HOME_CREDENTIALS.iter().any(|store| Path::new(store).starts_with(rest))
        });
        !self.is_writable(path)
            && !self.writable.iter().chain(&self.private).any(|place| place.starts_with(path))
            && !self.may_be_planted(found)
            && !crate::secrets::is_credential(path, Some(&self.home))
            && !holds_credentials
    }

    /// Whether a command, here or in another checkout, could have made a symlink lead there.
    fn may_be_planted(&self, found: &Resolved) -> bool {
        let stays_in_its_checkout = |link: &Path| {
            let checkout = self.place.checkout_on(self.host, link);
            checkout.is_ok_and(|tree| tree.is_none_or(|tree| found.path.starts_with(tree)))
        };
        self.planted_link(found).is_some()
            || !found.links.iter().all(|(link, _)| stays_in_its_checkout(link))
    }

    /// A symlink that a sandboxed command could have made, and that leads out of its reach.
    pub fn planted_link<'f>(&self, found: &'f Resolved) -> Option<&'f Path> {
        let leads_out = |link: &&Path| {
            let holds_both = |at: &PathBuf| link.starts_with(at) && found.path.starts_with(at);
            self.is_writable(link) && !self.writable.iter().any(holds_both)
        };
        found.links.iter().map(|(link, _)| link.as_path()).find(leads_out)
    }
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", crate::output::terminal::escape(&path.to_string_lossy()))
}
