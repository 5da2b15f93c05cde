//! Where downloads go: a cache for each workspace, so that none can poison another or the host's.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::Survey;
use super::resolve::resolve;
use crate::sandbox::view::{Cause, Kind};

const INSIDE: &str = "/run/sbx/cache";

/// A folder of the cache, and where the tools look for it in the home folder.
const IN_HOME: [(&str, &str); 4] =
    [("xdg", ".cache"), ("npm", ".npm"), ("go", "go/pkg/mod"), ("maven", ".m2/repository")];
const IN_CARGO_HOME: [(&str, &str); 2] = [("cargo-registry", "registry"), ("cargo-git", "git")];

impl Survey<'_> {
    pub(super) fn add_cache(&mut self) {
        let (cargo, toolchains) = (self.cargo_home(), self.policy.filesystem.toolchains.value);
        if toolchains
            && !cargo.starts_with(&self.home)
            && !self.writable.iter().any(|w| cargo.starts_with(w))
        {
            self.mount(&cargo, Kind::Private, Cause::own("cargo's home folder is throwaway"));
            self.pass_variable("CARGO_HOME");
        }
        let online = self.policy.network.is_open();
        let wanted = online || self.policy.filesystem.cache.value;
        let cache = self.cache_folder().filter(|cache| wanted || (toolchains && cache.is_dir()));
        if let Some(cache) = &cache {
            self.folders.push(cache.clone());
            self.mount(
                INSIDE,
                Kind::Write(cache.clone()),
                Cause::own("this workspace's download cache"),
            );
            for (name, place) in IN_HOME {
                self.link_to_cache(cache, name, self.home.join(place));
            }
        }
        for (name, place) in IN_CARGO_HOME {
            let is_filled = |cache: &Path| {
                cache.join(name).read_dir().is_ok_and(|mut all| all.next().is_some())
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
    }

    fn has_cargo(&self) -> bool {
        self.variables.search_path().any(|folder| folder.join("cargo").exists())
    }

    fn link_to_cache(&mut self, cache: &Path, name: &str, place: PathBuf) {
        self.folders.push(cache.join(name));
        self.rules.links.push((place, Path::new(INSIDE).join(name)));
    }

    fn cache_folder(&self) -> Option<PathBuf> {
        let digest = Sha256::digest(self.place.workspace.as_ref()?.as_os_str().as_bytes());
        let name: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let found = resolve(&self.place.dirs.cache.as_ref()?.join(name)).ok()?;
        // A read-only home folder costs the cache, not the run.
        let nearest = found.path.ancestors().find(|folder| folder.exists())?;
        rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).ok()?;
        self.planted_link(&found).is_none().then_some(found.path)
    }
}
