//! Which sandbox a step runs in, and what that gets besides its profile.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::digest::digest;
use super::job::{Job, Record};
use super::paths::entry_of;
use super::runner::path_in;
use crate::api::{Builder, Sandbox};
use crate::host::{create_private, read_bytes};
use crate::notice::Ci;
use crate::plan::{Plan, Variables};
use crate::policy::{Access, Inherit, Origin, PathSpec, SecretSource, Sourced};
use crate::secrets::{is_secret_variable, token_prefix};
use crate::service::run::Staging;
use crate::service::run::named::SharedSettings;

/// Beside its work folder, a self-hosted runner keeps what it logs in with.
const RUNNERS_LOGIN: [&str; 2] = [".credentials", ".credentials_rsaparams"];

/// The variables that the step's profile and flags let in.
pub fn passed(asked: &Sandbox, outside: &Variables) -> Variables {
    let (policy, ..) = asked.internal_parts();
    let mut passed = outside.inherited(&policy.env, policy.filesystem.toolchains.value);
    passed.0.extend(policy.env.set.iter().map(|setting| setting.value.clone()));
    passed
}

/// The secrets that a step would hold or could use, by name.
pub fn secrets(asked: &Sandbox, script: &[u8], outside: &Variables, record: &Record) -> Variables {
    let (policy, ..) = asked.internal_parts();
    // Where plain variables pass anyway, a flag names one only to say that it is a secret.
    let is_declared = |name: &OsString| {
        let mut flags = policy.env.pass.iter().filter(|it| matches!(it.origin, Origin::Flag(_)));
        policy.env.inherit.value != Inherit::None && flags.any(|it| *name == *it.value)
    };
    let mut secrets = passed(asked, outside);
    secrets.0.retain(|name, value| {
        let is_plain = record.plain_variables.iter().any(|plain| name == plain.as_str());
        !is_plain && (is_secret_variable(name, value) || (is_declared(name) && !value.is_empty()))
    });
    for (name, value, is_secret) in record.carried.variables(outside) {
        if is_secret {
            secrets.set(name, value);
        }
    }
    for Sourced { value: secret, .. } in &policy.network.secrets {
        if let Some(value) = outside.get(&secret.name).filter(|value| !value.is_empty()) {
            secrets.set(&secret.name, value);
        }
    }
    // The runner writes `${{ secrets.NAME }}` into the script, where only a token's shape shows it.
    let script = String::from_utf8_lossy(script);
    for word in script.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c)) {
        if !token_prefix(word).is_empty() && is_secret_variable("".as_ref(), word.as_ref()) {
            secrets.set("a token in its script", word);
        }
    }
    secrets
}

/// Each step reads its profile anew. So one that an earlier step could have written is refused.
pub fn check_profiles(job: &Job, asked: &Sandbox, record: &mut Record) -> Result<()> {
    let (_, place, _) = asked.internal_parts();
    for file in &place.caller.profile_files {
        let path = Path::new(file);
        // The workspace's own profile has its trust and its record.
        if !path.starts_with(&job.runner.workspace) || place.caller.discovered_files.contains(file)
        {
            continue;
        }
        let now = digest(read_bytes(path, 1 << 20)?);
        let name = path.display().to_string();
        if record.steps.is_empty() {
            record.profiles.insert(name.clone(), now.clone());
        }
        ensure!(
            record.profiles.get(&name) == Some(&now),
            "an earlier step could have written the profile {name}; use one profile for the whole \
             job, unchanged, and give a step more with flags"
        );
    }
    Ok(())
}

/// The entries of the real temporary folder that a step reaches where they are.
pub fn reached_in(
    temp: &Path,
    job: &Job,
    asked: &Sandbox,
    outside: &Variables,
) -> BTreeSet<OsString> {
    let (policy, place, _) = asked.internal_parts();
    let mut paths: Vec<_> = outside.search_path().collect();
    paths.extend([job.folder.clone(), job.runner.workspace.clone()]);
    for grant in policy.filesystem.read.iter().chain(&policy.filesystem.write) {
        paths.extend(grant.value.source.locate(place, &|name| std::env::var_os(name)).ok());
    }
    paths.iter().filter_map(|path| entry_of(temp, path)).collect()
}

pub fn plan(asked: &Sandbox) -> Result<Plan> {
    let (policy, place, _) = asked.internal_parts();
    crate::service::plan::plain(policy, place)
}

/// `plan` is that of `builder` as it is. `files` is the folder of the step's own files.
pub fn build(job: &Job, builder: Builder, plan: &Plan, files: &Path) -> Result<Sandbox> {
    let mut builder = builder.write(files).hide(job.record_folder());
    // The runner has limits of its own, and nobody expects one more.
    if plan.policy.limits.timeout.is_none() {
        builder = builder.timeout(None);
    }
    if let Some(tools) = path_in("RUNNER_TOOL_CACHE") {
        // An action may fill it after the sandbox has opened.
        if std::fs::create_dir_all(&tools).is_ok() {
            builder = builder.read(tools);
        }
    }
    if let Some(actions) = job.runner.actions().filter(|folder| folder.is_dir()) {
        builder = builder.read(actions);
    }
    let mut exposed_temp = None;
    if let Some(temp) = &job.runner.temp {
        create_private(&job.temp()).context("cannot create the private RUNNER_TEMP")?;
        builder = builder.write(job.temp());
        // A runner may be installed where every sandbox can read, as in /opt.
        exposed_temp = Some(temp).filter(|temp| is_reached(plan, temp));
        for name in RUNNERS_LOGIN {
            let login = temp.ancestors().nth(2).map(|top| top.join(name));
            if let Some(login) = login.filter(|file| file.exists() && is_reached(plan, file)) {
                builder = builder.hide(login);
            }
        }
    }
    let mut sandbox = builder.load()?;
    let (policy, _) = sandbox.internal_parts_mut();
    if let Some(temp) = exposed_temp {
        let origin = Origin::Variable("RUNNER_TEMP".into());
        policy.filesystem.tmpfs.push(Sourced::new(PathSpec::Literal(temp.into()), origin));
    }
    // A workflow gives a secret to the steps that need it, and the others must still run.
    policy.network.secrets.retain(|Sourced { value: secret, .. }| {
        secret.source != SecretSource::Variable
            || std::env::var_os(&secret.name).is_some_and(|value| !value.is_empty())
    });
    Ok(sandbox)
}

fn is_reached(plan: &Plan, path: &Path) -> bool {
    let reach = plan.reach(path);
    reach.access != Access::None && !reach.private
}

/// The name of the sandbox that the job's steps with these walls share.
pub fn shared_name(sandbox: &Sandbox, record: &mut Record) -> Result<String> {
    let (policy, place, _) = sandbox.internal_parts();
    let walls = digest(serde_json::to_vec(&SharedSettings::of(policy, place, Staging::Off)?)?);
    let name = format!("ci-{}-{}", record.id, &walls[..6]);
    if !record.sandboxes.contains(&name) {
        if !record.sandboxes.is_empty() {
            record.tell_once(Ci::OtherWalls);
        }
        record.sandboxes.push(name.clone());
    }
    Ok(name)
}

/// The first folder of the runner's own `PATH` that steps can write.
pub fn writable_on_path(job: &Job, outside: &Variables) -> Option<PathBuf> {
    outside.search_path().find(|folder| folder.starts_with(&job.runner.workspace))
}
