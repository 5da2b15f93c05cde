//! Where downloads go: a cache for each workspace, so that none can poison another or the host's.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::Survey;
use crate::host::look::Permission;
use crate::host::resolve::resolve;
use crate::plan::view::Kind;
use crate::plan::{Cause, Reason};

const INSIDE: &str = "/run/sbx/cache";

/// A folder of the cache, and where the tools look for it in the home folder.
const IN_HOME: [(&str, &str); 4] =
    [("xdg", ".cache"), ("npm", ".npm"), ("go", "go/pkg/mod"), ("maven", ".m2/repository")];
const IN_CARGO_HOME: [(&str, &str); 2] = [("cargo-registry", "registry"), ("cargo-git", "git")];

impl Survey<'_> {
    pub(super) fn add_cache(&mut self) -> Result<()> {
        // The private folder hides its credentials, so where it lies must be known.
        self.variables.path("CARGO_HOME").map(|named| self.find(named)).transpose()?;
        let (cargo, toolchains) = (self.cargo_home(), self.policy.filesystem.toolchains.value);
        if toolchains
            && !cargo.starts_with(&self.home)
            && !self.writable.iter().any(|w| cargo.starts_with(w))
        {
            self.mount(
                &cargo,
                Kind::Private,
                Cause::own(Reason::Private, "cargo's home folder is throwaway"),
            );
            self.pass_variable("CARGO_HOME");
        }
        let online = self.policy.network.is_open();
        let wanted = online || self.policy.filesystem.cache.value;
        let cache = self
            .cache_folder()
            .filter(|cache| wanted || (toolchains && self.optional(cache).is_some()));
        if let Some(cache) = &cache {
            self.folders.push(cache.clone());
            self.mount(
                INSIDE,
                Kind::Write(cache.clone()),
                Cause::own(Reason::Cache, "this workspace's download cache"),
            );
            for (name, place) in IN_HOME {
                self.link_to_cache(cache, name, self.home.join(place));
            }
        }
        for (name, place) in IN_CARGO_HOME {
            let is_filled = |cache: &Path| {
                self.host.list(&cache.join(name)).is_ok_and(|names| !names.is_empty())
            };
            match &cache {
                Some(cache) if online || is_filled(cache) => {
                    self.link_to_cache(cache, name, cargo.join(place))
                }
                // With no network, a build needs the crates that the user has fetched.
                _ if toolchains && self.has_cargo() => {
                    self.show_if_present(&cargo.join(place), "cargo's downloads are read-only");
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn has_cargo(&self) -> bool {
        self.variables.search_path().any(|folder| self.optional(&folder.join("cargo")).is_some())
    }

    fn link_to_cache(&mut self, cache: &Path, name: &str, place: PathBuf) {
        self.folders.push(cache.join(name));
        self.rules.links.push((place, Path::new(INSIDE).join(name)));
    }

    fn cache_folder(&self) -> Option<PathBuf> {
        let digest = Sha256::digest(self.place.workspace.as_ref()?.as_os_str().as_bytes());
        let name: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let found = resolve(self.host, &self.place.dirs.cache.as_ref()?.join(name)).ok()?;
        // A read-only home folder costs the cache, not the run.
        let nearest = found.path.ancestors().find(|folder| self.optional(folder).is_some())?;
        self.host.may(nearest, Permission::Write).ok().filter(|may| *may)?;
        self.planted_link(&found).is_none().then_some(found.path)
    }
}
