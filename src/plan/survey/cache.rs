//! Where downloads and build caches go: a cache for each workspace, so that none can poison another
//! or the host's.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::additions::Additions;
use super::inputs::Inputs;
use super::protector::Protector;
use crate::host::look::{FileKind, Permission};
use crate::host::resolve::resolve;
use crate::host::store::{Lifetime, Store, workspace_key};
use crate::plan::view::Kind;
use crate::plan::{Cause, Reason};

const INSIDE: &str = "/run/sbx/cache";
const CACHE: Cause = Cause::own(Reason::Cache, "this workspace's cache");

/// The folder of the cache that stands for `~/.cache`. Tools can do without what it holds.
pub const REBUILT: &str = "xdg";
/// What is kept of `~/.cache` from the first run on, when it also shows the user's downloads.
#[rustfmt::skip]
const BUILD_CACHES: [&str; 16] = [
    "ccache", "deno", "go-build", "pip", "sccache", "uv", "zig", "node", "node-gyp", "pnpm",
    "pypoetry", "yarn", "ms-playwright", "puppeteer", "Cypress", "selenium",
];
/// How the name of the cache ends that `default` makes by itself.
pub const BUILDS_ONLY: &str = "-builds";
/// The folder among a stage's extras that takes what its runs write to the cache.
pub const STAGED_CACHE: &str = "cache";
const MAX_LINKS: usize = 100;

/// Each moves a build cache to where it would be thrown away. With its usual name in `~/.cache`.
const MOVED_CACHES: [(&str, &str); 7] = [
    ("CCACHE_DIR", "ccache"),
    ("GOCACHE", "go-build"),
    ("PIP_CACHE_DIR", "pip"),
    ("POETRY_CACHE_DIR", "pypoetry"),
    ("SCCACHE_DIR", "sccache"),
    ("UV_CACHE_DIR", "uv"),
    ("COREPACK_HOME", "corepack"),
];

/// A `CARGO_HOME` outside the home folder is private too, which hides its credentials.
pub fn private_cargo_home(inputs: &Inputs) -> Result<Additions> {
    let mut protector = Protector::new(inputs);
    if let Some(named) = inputs.variables.path("CARGO_HOME") {
        // This refuses the run if sbx cannot tell where the folder lies.
        protector.find(named)?;
    }
    let mut added = protector.added;
    let cargo = inputs.cargo_home();
    if inputs.policy.filesystem.toolchains.value
        && !cargo.starts_with(&inputs.home)
        && !inputs.is_writable(&cargo)
    {
        let cause = Cause::own(Reason::Private, "cargo's home folder is throwaway");
        added.mount(cargo, Kind::Private, cause);
        added.pass_variable(inputs, "CARGO_HOME");
    }
    Ok(added)
}

/// A profile without `user_tools` shares only a cache that a run with a network, or with
/// `cache = true`, has made. So the one that `default` makes by itself has another name.
pub fn choose(inputs: &Inputs) -> Option<PathBuf> {
    if inputs.options.has_no_cache {
        return None;
    }
    let filesystem = &inputs.policy.filesystem;
    let for_downloads = folder(inputs, "")?;
    if inputs.policy.network.is_open()
        || filesystem.cache.value
        || (filesystem.toolchains.value && inputs.optional(&for_downloads).is_some())
    {
        return Some(for_downloads);
    }
    if inputs.has_user_tools() { folder(inputs, BUILDS_ONLY) } else { None }
}

pub fn mount(inputs: &Inputs, cache: Option<&Path>) -> Additions {
    let mut added = Additions::default();
    let Some(cache) = cache else { return added };
    added.folders.push(cache.into());
    let kind = match &inputs.options.overlay {
        None => Kind::Write(cache.into()),
        Some(overlay) => {
            let upper = overlay.extras.join(STAGED_CACHE);
            let work = overlay.extras.join("cache-work");
            added.folders.extend([upper.clone(), work.clone()]);
            Kind::Layered { lower: cache.into(), upper, work }
        }
    };
    added.mount(INSIDE, kind, CACHE);
    link(&mut added, cache, REBUILT, inputs.home.join(".cache"));
    link(&mut added, cache, "npm", inputs.home.join(".npm"));
    added
}

/// Links each build cache that the link at `~/.cache` does not serve. That link cannot be made if
/// `shown` has a mount in the folder.
pub fn link_build_caches(inputs: &Inputs, cache: Option<&Path>, shown: &Additions) -> Additions {
    let mut added = Additions::default();
    let Some(cache) = cache.filter(|_| inputs.has_user_tools()) else { return added };
    // A command may have left a link there, and the host must make no folder through it.
    let rebuilt = cache.join(REBUILT);
    let entry = inputs.host.entry(&rebuilt);
    if !entry.is_ok_and(|entry| entry.is_none_or(|entry| entry.kind == FileKind::Folder)) {
        return added;
    }
    let usual = inputs.home.join(".cache");
    for (variable, name) in MOVED_CACHES {
        if let Some(place) = inputs.variables.path(variable)
            && !place.starts_with(&usual)
        {
            link(&mut added, cache, Path::new(REBUILT).join(name), place.into());
        }
    }
    if shown.rules.mounts.iter().any(|(at, _)| at.starts_with(&usual)) {
        let present = inputs.names(&rebuilt).into_iter().take(MAX_LINKS);
        for name in present.chain(BUILD_CACHES.map(PathBuf::from)) {
            let place = usual.join(&name);
            let seeds = shown.seeds.iter().map(|(at, _)| at);
            let mut taken = seeds.chain(shown.rules.links.iter().map(|(at, _)| at));
            if !taken.any(|at| at.starts_with(&place)) {
                link(&mut added, cache, Path::new(REBUILT).join(name), place);
            }
        }
    }
    added
}

/// Makes `place` a symlink to the cache's folder of that name.
pub fn link(added: &mut Additions, cache: &Path, name: impl AsRef<Path>, place: PathBuf) {
    let target = inside(added, cache, name);
    added.rules.links.push((place, target));
}

/// Has the cache's folder of that name made, and returns its path inside.
pub fn inside(added: &mut Additions, cache: &Path, name: impl AsRef<Path>) -> PathBuf {
    added.folders.push(cache.join(&name));
    Path::new(INSIDE).join(name)
}

/// This workspace's folder among sbx's caches, if it can be used.
pub fn folder(inputs: &Inputs, ending: &str) -> Option<PathBuf> {
    let name = workspace_key(inputs.place.workspace.as_ref()?) + ending;
    let store = Store::of(&inputs.place.dirs, Lifetime::Repository).ok()?;
    let found = resolve(inputs.host, &store.root().join(name)).ok()?;
    // A read-only home folder costs the cache, not the run.
    let nearest = found.path.ancestors().find(|folder| inputs.optional(folder).is_some())?;
    if !inputs.host.may(nearest, Permission::Write).ok()? || inputs.planted_link(&found).is_some() {
        return None;
    }
    Some(found.path)
}
