//! `personal.toml`: what belongs to a person and not to the team.
//!
//! It reaches every stranger's checkout, so it may say less than a profile.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::document::Problem;
use super::keys::Setting;
use super::layer::Layer;
use crate::host::Place;
use crate::policy::{Inherit, PathSpec, Secret, SecretSource, SshAgent};
use crate::secrets::is_secret_variable;

pub const NAME: &str = "personal.toml";

/// A file that cannot be examined counts as there, since it may narrow the run.
pub fn find(place: &Place) -> Option<PathBuf> {
    let path = place.dirs.settings.as_ref()?.join(NAME);
    let is_missing = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory);
    let is_unreachable = |kind| kind == ErrorKind::PermissionDenied && !is_own(&path);
    match path.symlink_metadata() {
        Err(error) if is_missing(error.kind()) || is_unreachable(error.kind()) => None,
        _ => Some(path),
    }
}

/// After `su` or `setpriv`, `HOME` may still be a folder of another user, who keeps it closed.
fn is_own(path: &Path) -> bool {
    let nearest = path.ancestors().find_map(|folder| folder.metadata().ok());
    #[cfg(unix)]
    return nearest.is_some_and(|found| {
        std::os::unix::fs::MetadataExt::uid(&found) == rustix::process::geteuid().as_raw()
    });
    #[cfg(not(unix))]
    nearest.is_some()
}

/// Adds a problem for each setting that this kind of file may not hold.
pub fn check(layer: &mut Layer, is_personal: bool) {
    // An empty profile may be one that was cut short; an empty personal file is just unused.
    layer.problems.retain(|problem| !is_personal || problem.rule != "empty-file");
    for (span, setting) in &layer.settings {
        let problem = |message| Problem::new("personal", span, message);
        if is_personal {
            let help = "put it in the project's sbx.toml, or in a profile that you name";
            let refused = forbidden(setting).map(|what| format!("{NAME} cannot {what}"));
            layer.problems.extend(refused.map(|message| problem(message).help(help)));
        } else if matches!(setting, Setting::ListedWorkspace(_)) {
            layer.problems.push(problem(format!("`workspaces` belongs in {NAME}")));
        } else if matches!(setting, Setting::CopiedKey(_)) {
            // Not even trust lets a checkout ask for what may hold a login.
            layer.problems.push(problem(format!("`filesystem.copy_settings` belongs in {NAME}")));
        }
    }
}

fn forbidden(setting: &Setting) -> Option<String> {
    let path = match (setting, setting.key()) {
        (Setting::OwnParents, _) => return Some("extend a profile".into()),
        (Setting::Level(_), _) => return Some("set level".into()),
        (Setting::Mode(_), _) => return Some("set network.mode".into()),
        (Setting::OnlyListedCommands, _) => return Some("set commands.allow".into()),
        (_, Some(("routing", name))) => return Some(format!("set routing.{name}")),
        (Setting::Read(it) | Setting::Write(it) | Setting::Device(it) | Setting::Socket(it), _) => {
            &it.source
        }
        (Setting::Tmpfs(path) | Setting::Seccomp(path) | Setting::ListedWorkspace(path), _) => path,
        (Setting::Secret(Secret { source: SecretSource::File(path), .. }), _) => path,
        (Setting::SshAgent(SshAgent::File(path)), _) => path,
        _ => return None,
    };
    // The working folder's own variables lead into the checkout too.
    let variable = |name: &str| match name {
        "PWD" | "OLDPWD" => Some(".".into()),
        _ => std::env::var_os(name).or(Some("/".into())),
    };
    let is_relative = path.expand(Some(Path::new("/")), &variable).is_ok_and(|it| !it.has_root());
    is_relative.then(|| format!("name the relative path {path}, which a checkout could redirect"))
}

/// Drops the secrets and the ssh agent, unless the file lists this workspace.
pub fn keep_secrets_for_listed(layer: &mut Layer, place: &Place) {
    let is_here = |path: &PathSpec| {
        let path = path.expand(place.dirs.home.as_deref(), &|name| std::env::var_os(name));
        let real = path.ok().and_then(|path| path.canonicalize().ok());
        real.is_some() && real == place.workspace
    };
    let is_listed = (layer.settings.iter())
        .any(|(_, setting)| matches!(setting, Setting::ListedWorkspace(path) if is_here(path)));
    layer.settings.retain(|(_, setting)| is_listed || !gives_a_secret(setting));
}

fn gives_a_secret(setting: &Setting) -> bool {
    match setting {
        Setting::Inherit(inherit) => *inherit == Inherit::All,
        // A glob passes no secret.
        Setting::Pass(name) => {
            let value = std::env::var_os(name).unwrap_or("x".into());
            !name.contains(['*', '?']) && is_secret_variable(name.as_ref(), &value)
        }
        Setting::Set((name, value)) => is_secret_variable(name, value),
        Setting::Secret(_) | Setting::GitLogin(_) => true,
        Setting::SshAgent(agent) => *agent != SshAgent::Off,
        _ => false,
    }
}
