//! Without mounts the home folder has another path, which `HOME` names. These are the tools that
//! would not follow it there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::plan::view::rebase;
use crate::plan::{PNPM_STORE, Plan, Reason, Variables};
use crate::policy::Access;

/// Each names a folder that a tool writes.
#[rustfmt::skip]
const STORES: &[&str] = &[
    "BUN_INSTALL", "BUN_INSTALL_CACHE_DIR", "CCACHE_DIR", "COREPACK_HOME", "GOCACHE", "GOMODCACHE",
    "GOPATH", "GRADLE_USER_HOME", "NPM_CONFIG_CACHE", "npm_config_cache", "PIP_CACHE_DIR", PNPM_STORE,
    "POETRY_CACHE_DIR", "PRE_COMMIT_HOME", "SCCACHE_DIR", "UV_CACHE_DIR", "YARN_GLOBAL_FOLDER",
];

/// `variables` have the stand-ins in `HOME` and `TMPDIR` already.
pub fn lead_tools(plan: &Plan, variables: &mut Variables) {
    let Some(home) = variables.path("HOME").filter(|home| *home != plan.home) else { return };
    let home = home.to_owned();
    for name in STORES {
        let Some(path) = variables.path(name).filter(|path| !path.starts_with(&home)) else {
            continue;
        };
        let reach = plan.reach(path);
        let moved = if reach.cause.reason == Reason::Cache {
            // The stand-in has another name in each run, and a tool may record this one.
            plan.view.host_path(&reach.path)
        } else {
            rebase(path, &plan.home, &home).filter(|_| plan.view.is_private(path))
        };
        variables.0.extend(moved.map(|moved| (name.into(), moved.into())));
    }
    lead_java_tools(&home, variables);
    // pnpm keeps its locks there, and otherwise in /tmp whatever `TMPDIR` says.
    if variables.get(PNPM_STORE).is_some()
        && variables.get("XDG_RUNTIME_DIR").is_none()
        && let Some(temporary) = variables.path("TMPDIR").map(Path::to_owned)
    {
        variables.set("XDG_RUNTIME_DIR", temporary);
    }
    if let Some(last) = last_folder_for_cargo(plan) {
        variables.set("__CARGO_TEST_ROOT", last);
    }
}

/// Java takes the home folder from the list of users. `JAVA_TOOL_OPTIONS` would reach every Java
/// program, but each would then print a line about it.
fn lead_java_tools(home: &Path, variables: &mut Variables) {
    if variables.get("GRADLE_USER_HOME").is_none() {
        variables.set("GRADLE_USER_HOME", home.join(".gradle"));
    }
    // Maven's script splits its options at white space.
    if !home.as_os_str().as_encoded_bytes().iter().any(u8::is_ascii_whitespace) {
        let mut options = OsString::from("-Duser.home=");
        options.push(home);
        if let Some(users) = variables.get("MAVEN_OPTS") {
            options.push(" ");
            options.push(users);
        }
        variables.set("MAVEN_OPTS", options);
    }
}

/// cargo reads `.cargo/config.toml` in each folder above the project, and stops at one that it can
/// see and not open. Only an undocumented variable ends that search early. cargo then reads the copy
/// in its home folder, so this is `None` if it would pass over any other config.
fn last_folder_for_cargo(plan: &Plan) -> Option<PathBuf> {
    let has_config = |folder: &Path| {
        let files = ["config", "config.toml"].map(|name| folder.join(".cargo").join(name));
        files.into_iter().find(|file| file.exists())
    };
    let last = plan.place.base().ancestors().find(|up| up.parent() == Some(&plan.home))?;
    let config = has_config(&plan.home)?;
    let named = plan.options.variables.path("CARGO_HOME");
    let is_the_copy = named.is_none_or(|folder| config.parent() == Some(folder));
    let is_alone = plan.home.ancestors().skip(1).all(|folder| has_config(folder).is_none());
    let is_closed = plan.reach(&config).access == Access::None;
    (is_the_copy && is_alone && is_closed).then(|| last.to_owned())
}
