//! Asks the user's own credential helper for a login, through git and outside the sandbox.

use std::path::Path;

use anyhow::{Context, Result};

use super::outside::Outside;
use crate::policy::HostRule;

/// The user's name and the password. `None` if no helper has one.
pub fn login_for(host: &HostRule, outside: &Outside) -> Result<Option<(String, String)>> {
    check_config(outside)?;
    // A helper files a login under the host as its URL spells it, which is without the usual port.
    let host = HostRule { port: host.port.filter(|port| *port != 443), ..host.clone() };
    // `fill` asks each helper to `get`, and never to store or erase.
    let question = format!("protocol=https\nhost={host}\n\n");
    let (status, answer) = outside.run(git(outside)?.args(["credential", "fill"]), &question)?;
    let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name));
    Ok(match (field("username="), field("password=")) {
        (Some(user), Some(password)) if status.success() => Some((user.into(), password.into())),
        _ => None,
    })
}

/// git with the user's and the system's config alone, and with no prompt of its own.
fn git(outside: &Outside) -> Result<std::process::Command> {
    let mut git = outside.command("git")?;
    for name in ["GIT_CONFIG", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_COMMON_DIR"] {
        git.env_remove(name);
    }
    git.envs([("GIT_DIR", "/dev/null"), ("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", "")]);
    Ok(git)
}

/// A command that could write the config, or what a helper's line names, would run outside.
fn check_config(outside: &Outside) -> Result<()> {
    let list = ["config", "--list", "--includes", "--show-origin", "-z"];
    let (status, listed) = outside.run(git(outside)?.args(list), "")?;
    anyhow::ensure!(status.success(), "git cannot read your config; `git config --list` says why");
    let mut fields = listed.split('\0');
    while let (Some(origin), Some(setting)) = (fields.next(), fields.next()) {
        if let Some(file) = origin.strip_prefix("file:") {
            outside.check_settings(Path::new(file))?;
        }
        if let Some((key, helper)) = setting.split_once('\n')
            && key.starts_with("credential.")
            && key.ends_with(".helper")
        {
            outside.check_paths_in(helper.trim_start_matches('!')).context("credential.helper")?;
        }
    }
    Ok(())
}
