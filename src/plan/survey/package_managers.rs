//! Leads each package manager's store to the workspace's cache, and has it leave a project that
//! needs no file of that cache. Such a project runs outside the sandbox too.

use std::path::Path;

use super::additions::Additions;
use super::cache;
use super::inputs::Inputs;
use crate::plan::view::Kind;

pub const PNPM_STORE: &str = "pnpm_config_store_dir";

/// `shown` is all that the plan has so far, the copies of the user's settings included.
pub fn prepare(inputs: &Inputs, cache: Option<&Path>, shown: &Additions) -> Additions {
    let mut added = Additions::default();
    if !inputs.policy.filesystem.toolchains.value {
        return added;
    }
    let project = Project::new(inputs);
    if project.may_use("uv", "uv.lock") {
        // No hard link crosses from the cache to the workspace, and uv would warn of that each time.
        set_default(inputs, &mut added, "UV_LINK_MODE", "copy");
    }
    if project.may_use("poetry", "poetry.lock") {
        poetry(&project, shown, &mut added);
    }
    let uses_yarn = project.may_use("yarn", "yarn.lock");
    if uses_yarn {
        yarn(&project, shown, &mut added);
    }
    let Some(cache) = cache else { return added };
    let place = |variable: &str, usual: &str| match inputs.variables.path(variable) {
        Some(named) => named.to_owned(),
        None => inputs.home.join(usual),
    };
    let mut stores = Vec::new();
    if uses_yarn {
        stores.push(("yarn", place("YARN_GLOBAL_FOLDER", ".yarn/berry")));
    }
    if project.may_use("bun", "bun.lock") {
        let usual = place("BUN_INSTALL", ".bun").join("install/cache");
        let named = inputs.variables.path("BUN_INSTALL_CACHE_DIR");
        stores.push(("bun", named.map_or(usual, Into::into)));
    }
    if project.may_use("gradle", "gradlew") {
        // The copy of its settings may have moved that folder.
        let moved = shown.tool_variables.iter().find(|(name, _)| name == "GRADLE_USER_HOME");
        let home = moved.map_or(place("GRADLE_USER_HOME", ".gradle"), |(_, path)| path.into());
        stores.push(("gradle", home.join("caches")));
        stores.push(("gradle-wrapper", home.join("wrapper")));
    }
    if project.has("mvnw") {
        stores.push(("maven-wrapper", inputs.home.join(".m2/wrapper")));
    }
    for variable in ["npm_config_cache", "NPM_CONFIG_CACHE"] {
        stores.extend(inputs.variables.path(variable).map(|named| ("npm", named.into())));
    }
    for (name, place) in stores {
        if is_thrown_away(inputs, shown, &place) {
            cache::link(&mut added, cache, name, place);
        }
    }
    if project.may_use("pnpm", "pnpm-lock.yaml") {
        pnpm(&project, cache, shown, &mut added);
    }
    added
}

/// Poetry's environments would lie in the cache, where Poetry outside does not look. It finds a
/// `.venv` by itself.
fn poetry(project: &Project, shown: &Additions, added: &mut Additions) {
    let inputs = project.inputs;
    let key = ["in-project", "virtualenvs.in-project"];
    let users = copied_setting(inputs, shown, ".config/pypoetry/config.toml", &key);
    if users.or_else(|| project.setting("poetry.toml", &key)).is_none() {
        set_default(inputs, added, "POETRY_VIRTUALENVS_IN_PROJECT", "true");
    }
}

/// Under Plug'n'Play the project runs its packages from Yarn's cache, so that goes in the project.
fn yarn(project: &Project, shown: &Additions, added: &mut Additions) {
    let inputs = project.inputs;
    let linker = project.setting(".yarnrc.yml", &["nodeLinker"]);
    let linker = linker.or_else(|| copied_setting(inputs, shown, ".yarnrc.yml", &["nodeLinker"]));
    if linker.is_none_or(|linker| linker == "pnp") {
        set_default(inputs, added, "YARN_ENABLE_GLOBAL_CACHE", "false");
    }
}

/// Left alone, pnpm makes a store on the workspace's own mount. It also refuses to add to a
/// `node_modules` that came from a store of another name, so this one has the name of the user's.
fn pnpm(project: &Project, cache: &Path, shown: &Additions, added: &mut Additions) {
    const OLD_SETTINGS: &str = ".config/pnpm/rc";
    let inputs = project.inputs;
    let key = ["storeDir", "store-dir"];
    if ["pnpm-workspace.yaml", ".npmrc"].iter().any(|file| project.setting(file, &key).is_some()) {
        return;
    }
    let names = [PNPM_STORE, "PNPM_CONFIG_STORE_DIR", "npm_config_store_dir"];
    let named = names.iter().find_map(|name| inputs.variables.path(name));
    let files = [".config/pnpm/config.yaml", OLD_SETTINGS, ".npmrc"];
    let saved = files.iter().find_map(|file| copied_setting(inputs, shown, file, &key));
    let data = inputs.variables.path("XDG_DATA_HOME");
    let usual = data.map_or(inputs.home.join(".local/share"), Into::into).join("pnpm");
    let mut store = match (named, &saved) {
        (Some(named), _) => named.to_owned(),
        (None, Some(saved)) => match saved.strip_prefix("~/") {
            Some(rest) => inputs.home.join(rest),
            None => saved.into(),
        },
        (None, None) => inputs.variables.path("PNPM_HOME").unwrap_or(&usual).join("store"),
    };
    if store.is_relative() || inputs.is_writable(&store) {
        return;
    }
    if is_thrown_away(inputs, shown, &store) {
        cache::link(added, cache, "pnpm", store.clone());
    } else {
        store = cache::inside(added, cache, "pnpm");
    }
    // Before version 11, pnpm reads only npm's variables, and npm warns of one that it does not know.
    let old_settings = inputs.home.join(OLD_SETTINGS);
    let mut text = seed_at(shown, &old_settings).unwrap_or_default().to_vec();
    text.extend([b"\nstore-dir=", store.as_os_str().as_encoded_bytes(), b"\n"].concat());
    added.seed(old_settings, text);
    added.tool_variables.push((PNPM_STORE.into(), store.into()));
    // With this on, `node_modules` would hold only links into the store.
    set_default(inputs, added, "pnpm_config_enable_global_virtual_store", "false");
}

/// The folders in which a project's files are looked for: the working folder, up to the workspace.
pub struct Project<'a> {
    inputs: &'a Inputs<'a>,
    pub folders: Vec<&'a Path>,
}

impl<'a> Project<'a> {
    pub fn new(inputs: &'a Inputs<'a>) -> Self {
        let top = inputs.place.base();
        let folders = inputs.place.cwd.ancestors().take_while(|up| up.starts_with(top));
        Self { inputs, folders: folders.collect() }
    }

    fn has(&self, file: &str) -> bool {
        self.folders.iter().any(|folder| self.exists(&folder.join(file)))
    }

    /// A run pays for the links and variables only of the tools that it could use.
    fn may_use(&self, program: &str, file: &str) -> bool {
        let mut path = self.inputs.variables.search_path();
        self.has(file) || path.any(|folder| self.exists(&folder.join(program)))
    }

    fn exists(&self, path: &Path) -> bool {
        self.inputs.host.entry(path).is_ok_and(|entry| entry.is_some())
    }

    fn setting(&self, file: &str, key: &[&str]) -> Option<String> {
        let read = |folder: &&Path| value_in(&self.inputs.read_setting(&folder.join(file))?, key);
        self.folders.iter().find_map(read)
    }
}

fn set_default(inputs: &Inputs, added: &mut Additions, name: &str, value: &str) {
    if inputs.variables.get(name).is_none() {
        added.tool_variables.push((name.into(), value.into()));
    }
}

/// Whether `place` lies in a private folder and holds no mount, so that a link can be made there.
fn is_thrown_away(inputs: &Inputs, shown: &Additions, place: &Path) -> bool {
    let mounts = || shown.rules.mounts.iter();
    let around = mounts().filter(|(at, _)| place.starts_with(at));
    let nearest = around.max_by_key(|(at, _)| at.as_os_str().len());
    let mut links = shown.rules.links.iter().map(|(at, _)| at);
    let mut others = mounts().map(|(at, _)| at).chain(shown.seeds.iter().map(|(at, _)| at));
    nearest.is_some_and(|(_, mount)| mount.kind == Kind::Private)
        && !inputs.is_hidden(place)
        && !others.any(|at| at.starts_with(place))
        && !links.any(|at| at.starts_with(place) || place.starts_with(at))
}

fn seed_at<'a>(shown: &'a Additions, path: &Path) -> Option<&'a [u8]> {
    shown.seeds.iter().find(|(at, _)| at == path).map(|(_, bytes)| bytes.as_slice())
}

/// A value in the copy of a file of the home folder.
fn copied_setting(inputs: &Inputs, shown: &Additions, file: &str, key: &[&str]) -> Option<String> {
    value_in(&String::from_utf8_lossy(seed_at(shown, &inputs.home.join(file))?), key)
}

/// The last value on a line `KEY: VALUE` or `KEY = VALUE`, for any spelling of the `key`. A miss
/// costs only a download.
fn value_in(text: &str, key: &[&str]) -> Option<String> {
    let unquoted = |word: &str| word.trim().trim_matches(['"', '\'']).to_owned();
    text.lines().rev().find_map(|line| {
        let (name, rest) = line.split_once([':', '='])?;
        let value = rest.split(" #").next()?;
        key.contains(&unquoted(name).as_str()).then(|| unquoted(value))
    })
}
