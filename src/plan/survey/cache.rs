//! Where downloads and build caches go: a cache for each workspace, so that none can poison another
//! or the host's.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::Survey;
use crate::host::look::{FileKind, Permission};
use crate::host::resolve::resolve;
use crate::plan::view::Kind;
use crate::plan::{Cause, Reason};

const INSIDE: &str = "/run/sbx/cache";
const CACHE: Cause = Cause::own(Reason::Cache, "this workspace's cache");

/// The folder of the cache that stands for `~/.cache`. Tools can do without what it holds.
pub const REBUILT: &str = "xdg";
/// What is kept of `~/.cache` from the first run on, when it also shows the user's downloads.
const BUILD_CACHES: [&str; 7] = ["ccache", "deno", "go-build", "pip", "sccache", "uv", "zig"];
const MAX_LINKS: usize = 100;

/// Each moves a build cache to where it would be thrown away. With its usual name in `~/.cache`.
const MOVED_CACHES: [(&str, &str); 5] = [
    ("CCACHE_DIR", "ccache"),
    ("GOCACHE", "go-build"),
    ("PIP_CACHE_DIR", "pip"),
    ("SCCACHE_DIR", "sccache"),
    ("UV_CACHE_DIR", "uv"),
];

impl Survey<'_> {
    pub(super) fn add_cache(&mut self) -> Result<()> {
        // The private folder hides its credentials, so where it lies must be known.
        self.variables.path("CARGO_HOME").map(|named| self.find(named)).transpose()?;
        let cargo = self.cargo_home();
        if self.policy.filesystem.toolchains.value
            && !cargo.starts_with(&self.home)
            && !self.is_writable(&cargo)
        {
            let cause = Cause::own(Reason::Private, "cargo's home folder is throwaway");
            self.mount(&cargo, Kind::Private, cause);
            self.pass_variable("CARGO_HOME");
        }
        self.cache = self.choose_cache().filter(|_| !self.options.has_no_cache);
        if let Some(cache) = self.cache.clone() {
            self.folders.push(cache.clone());
            let kind = match &self.options.overlay {
                None => Kind::Write(cache),
                Some(overlay) => {
                    let [upper, work] =
                        ["cache", "cache-work"].map(|name| overlay.extras.join(name));
                    self.folders.extend([upper.clone(), work.clone()]);
                    Kind::Layered { lower: cache, upper, work }
                }
            };
            self.mount(INSIDE, kind, CACHE);
            self.link_to_cache(REBUILT, self.home.join(".cache"));
            self.link_to_cache("npm", self.home.join(".npm"));
        }
        self.add_downloads();
        Ok(())
    }

    /// A profile without `user_tools` shares only a cache that a run with a network, or with
    /// `cache = true`, has made. So the one that `default` makes by itself has another name.
    fn choose_cache(&self) -> Option<PathBuf> {
        let filesystem = &self.policy.filesystem;
        let for_downloads = self.cache_folder("")?;
        if self.policy.network.is_open()
            || filesystem.cache.value
            || (filesystem.toolchains.value && self.optional(&for_downloads).is_some())
        {
            return Some(for_downloads);
        }
        self.cache_folder("-builds").filter(|_| self.has_user_tools())
    }

    /// The links that need to know all else that is shown.
    pub(super) fn link_build_caches(&mut self) {
        let Some(cache) = self.cache.clone().filter(|_| self.has_user_tools()) else { return };
        let usual = self.home.join(".cache");
        let mut links: Vec<(PathBuf, PathBuf)> = (MOVED_CACHES.iter())
            .filter_map(|(variable, name)| {
                Some((name.into(), self.variables.path(variable)?.into()))
            })
            .filter(|(_, place): &(_, PathBuf)| !place.starts_with(&usual))
            .collect();
        // A command may have left a link there, and the host must make no folder through it.
        let rebuilt = cache.join(REBUILT);
        if !self
            .host
            .entry(&rebuilt)
            .is_ok_and(|it| it.is_none_or(|it| it.kind == FileKind::Folder))
        {
            return;
        }
        if self.rules.mounts.iter().any(|(at, _)| at.starts_with(&usual)) {
            let found = self.host.list(&rebuilt).unwrap_or_default().into_iter();
            let names = found.map(|(name, _)| PathBuf::from(name)).take(MAX_LINKS);
            let names = names.chain(BUILD_CACHES.map(PathBuf::from));
            let is_seeded = |place: &Path| self.seeds.iter().any(|(at, _)| at.starts_with(place));
            let places = names.map(|name| (name.clone(), usual.join(name)));
            links.extend(places.filter(|(_, place)| !is_seeded(place)));
        }
        for (name, place) in links {
            self.link_to_cache(Path::new(REBUILT).join(name), place);
        }
    }

    pub(super) fn link_to_cache(&mut self, name: impl AsRef<Path>, place: PathBuf) {
        if let Some(cache) = &self.cache {
            self.folders.push(cache.join(&name));
            self.rules.links.push((place, Path::new(INSIDE).join(name)));
        }
    }

    pub(super) fn cache_folder(&self, ending: &str) -> Option<PathBuf> {
        let digest = Sha256::digest(self.place.workspace.as_ref()?.as_os_str().as_bytes());
        let name: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let found =
            resolve(self.host, &self.place.dirs.cache.as_ref()?.join(name + ending)).ok()?;
        // A read-only home folder costs the cache, not the run.
        let nearest = found.path.ancestors().find(|folder| self.optional(folder).is_some())?;
        self.host.may(nearest, Permission::Write).ok().filter(|may| *may)?;
        self.planted_link(&found).is_none().then_some(found.path)
    }
}
