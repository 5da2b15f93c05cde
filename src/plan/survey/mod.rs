//! Looks at the host, and turns a policy's paths into resolved rules. It changes nothing.
//!
//! Each step reads the [`Inputs`] and returns its [`Additions`] to the plan. A step that needs what
//! an earlier one found takes that as an argument, so [`take`] shows every dependency.

mod additions;
mod agent;
mod cache;
mod downloads;
mod git_files;
mod git_programs;
mod git_settings;
mod glob;
mod grants;
mod hidden;
mod home;
mod hook_installer;
mod identity;
mod inputs;
mod installed_settings;
mod linked_programs;
mod other_repositories;
mod package_managers;
mod pre_commit;
mod prefix;
mod protect;
mod protector;
mod repository;
mod shell;
mod system;
mod tool_settings;
mod toolchains;
mod version_control;
mod workspace;

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Options;
use crate::host::Place;
use crate::host::look::Host;
use crate::policy::{PathSpec, Policy};
pub use additions::{Additions, CopiedFile, NetworkSettings};
pub use cache::{BUILDS_ONLY, REBUILT, STAGED_CACHE};
pub use git_settings::GitSettings;
pub use home::LastingHome;
pub use hook_installer::HookInstaller;
use inputs::Inputs;
pub use package_managers::PNPM_STORE;
pub use repository::{ELSEWHERE, Repository};

/// The kernel takes no more than 4096 instructions of 8 bytes.
const MAX_FILTER_BYTES: u64 = 4096 * 8;

/// What the steps found. Each field becomes the plan's of that name.
pub struct Survey {
    pub added: Additions,
    pub home: PathBuf,
    pub lasting_home: Option<LastingHome>,
    pub repository: Option<Repository>,
    pub git_configs: Vec<(PathBuf, Vec<u8>)>,
    pub git_settings: GitSettings,
    pub hook_installer: Option<HookInstaller>,
    pub cache: Option<PathBuf>,
    pub sockets: Vec<PathBuf>,
    pub filter: Vec<u8>,
    pub amended_files: Vec<(PathBuf, Vec<u8>)>,
}

/// Of two mounts at one path the later wins, so what sbx shows by itself comes before the grants.
pub fn take(policy: &Policy, place: &Place, options: &Options, host: &dyn Host) -> Result<Survey> {
    // These steps find out what a command can write and which folders are private.
    let inputs = Inputs::new(policy, place, options, host);
    let (home, mut added) = home::find(&inputs)?;
    let inputs = inputs.with_home(home);
    let located = grants::locate(&inputs)?;
    let inputs = inputs.with_writable(located.writable());
    let grants = grants::resolve_all(&inputs, located)?;
    added.extend(grants.added);
    added.extend(system::private_folders(&inputs));
    let checkout = version_control::protect(&inputs)?;
    let hook_installer = hook_installer::find(&inputs, &checkout);
    added.extend(checkout.added);
    added.extend(workspace::mount(&inputs, checkout.outside.as_deref()));
    let inputs = inputs.with_writable(checkout.outside);
    added.extend(cache::private_cargo_home(&inputs)?);
    let inputs = inputs.with_private(added.private_folders());

    // These show what tools need, although nobody asked for it.
    let cache = cache::choose(&inputs);
    added.extend(cache::mount(&inputs, cache.as_deref()));
    added.extend(downloads::show(&inputs, cache.as_deref()));
    if inputs.has_user_tools() {
        added.extend(pre_commit::show(&inputs, cache.as_deref()));
    }
    let mut git_settings = GitSettings::default();
    if policy.filesystem.toolchains.value {
        let (settings, copies) =
            git_settings::copy(&inputs, checkout.repository.as_ref(), &grants.mounts);
        git_settings = settings;
        added.extend(copies);
        let toolchains = toolchains::show(&inputs, &added.rules.mounts, &grants.mounts);
        let installed = installed_settings::copy(&inputs, &toolchains.rules.mounts);
        added.extend(toolchains);
        added.extend(installed);
        added.extend(tool_settings::copy(&inputs, &grants.mounts));
    }
    added.extend(system::own_program(&inputs));
    added.extend(shell::files(&inputs));
    added.extend(system::named_by_variables(&inputs));
    added.extend(system::files(&inputs, &grants.mounts));
    added.extend(identity::show_accounts(&inputs));
    let (mut lasting_home, home_mount) = home::lasting(&inputs, &grants.mounts)?;
    added.extend(home_mount);
    let (for_agent, preferences) = agent::prepare(&inputs, lasting_home.as_ref());
    added.extend(for_agent);
    if let Some(home) = &mut lasting_home {
        home.preferences = preferences;
    }

    added.rules.mounts.extend(grants.mounts);
    added.extend(cache::link_build_caches(&inputs, cache.as_deref(), &added));
    added.extend(package_managers::prepare(&inputs, cache.as_deref(), &added));
    added.extend(workspace::stage(&inputs));

    let protection = protect::all(&inputs, &grants.sockets)?;
    added.extend(protection.added);
    added.rules.mounts.splice(..0, protection.left_open);

    let filter = match &policy.process.seccomp {
        Some(file) => read_filter(&inputs, &file.value).context("process.seccomp")?,
        None => Vec::new(),
    };
    Ok(Survey {
        added,
        amended_files: identity::amended_files(&inputs),
        home: inputs.home,
        lasting_home,
        repository: checkout.repository,
        git_configs: checkout.git_configs,
        git_settings,
        hook_installer,
        cache,
        sockets: grants.sockets,
        filter,
    })
}

fn read_filter(inputs: &Inputs, file: &PathSpec) -> Result<Vec<u8>> {
    let path = inputs.absolute(file)?;
    let failed = || inputs::cannot_read(&path);
    let bytes = inputs.host.read(&path, MAX_FILTER_BYTES).with_context(failed)?;
    bytes.with_context(|| format!("{}: there is no such file", failed()))
}
