//! What happens when a shim is called.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::Report;
use crate::cli::options::{PolicyOptions, RequestOptions};
use crate::cli::run;
use crate::host::programs::{SHIM_SWITCH, without_shims};
use crate::output::terminal::say;
use crate::policy::{Access, Group, NetworkMode, Origin, Sourced};
use crate::shims::unfit::{self, Unfit};

const NOT_FOUND: u8 = 127;

pub fn main(tool: &str, arguments: Vec<OsString>) -> u8 {
    if crate::host::is_in_sandbox() {
        let mut real = std::process::Command::new(tool);
        let path = std::env::var_os("PATH").and_then(|path| without_shims(&path));
        let error =
            real.args(arguments).envs(path.map(|it| ("PATH", it))).env(SHIM_SWITCH, "0").exec();
        say(format_args!("cannot run {tool}: {error}"));
        return NOT_FOUND;
    }
    let failed = |error: anyhow::Error| {
        Report::failed(format!("{error:#}\n{tool} was not run; {SHIM_SWITCH}=0 runs it unconfined"))
    };
    run::finish(&confine(tool, arguments).unwrap_or_else(failed), false)
}

fn confine(tool: &str, mut arguments: Vec<OsString>) -> Result<Report> {
    let group = Group::of_program(tool).with_context(|| format!("{tool} has no shim"))?;
    let mut sandbox = RequestOptions::default().sandbox(&PolicyOptions::default())?;
    let (policy, place) = sandbox.internal_parts_mut();
    let installs_inside = || {
        let target = match tool {
            "go" => std::env::var_os("GOBIN").map(PathBuf::from),
            _ => crate::shims::real_program(tool).and_then(|path| path.canonicalize().ok()),
        };
        target.is_some_and(|it| policy.writable_places(place).iter().any(|at| it.starts_with(at)))
    };
    if let Some(unfit) = unfit::of(tool, &arguments, &installs_inside) {
        return Ok(Report::refused(refusal(tool, unfit)));
    }
    place.caller.is_shim = true;
    // Prompts and start-up files ask these in any folder, and need no line about it.
    if place.workspace.is_none() && unfit::only_asks(&arguments) {
        policy.filesystem.workspace.value = Access::None;
    }
    // Unlike `--allow-host`, this gives way to a profile that shares the host's network.
    let network = &mut policy.network;
    if network.mode.value == NetworkMode::Off && network.rule_for(group).is_none() {
        network
            .allow
            .push(Sourced::new(group.into(), Origin::Flag(format!("the shim for {tool}"))));
    }
    arguments.insert(0, tool.into());
    run::execute_in(&sandbox, &run::Args::plain(arguments))
}

/// It does not repeat the command, which may hold a token.
fn refusal(tool: &str, unfit: Unfit) -> String {
    let why = match unfit {
        Unfit::Account => "your account is out of reach",
        Unfit::Publish => "a registry takes only downloads",
        Unfit::GlobalInstall if tool.starts_with("pip") && tool != "pipx" => {
            "only a virtual environment in the project can be changed"
        }
        Unfit::GlobalInstall => "nothing can be installed outside the project",
        Unfit::Settings => "a change to your settings would be thrown away",
    };
    format!(
        "nothing was done: {tool} runs in a sandbox, where {why}; to run this unconfined, put \
         {SHIM_SWITCH}=0 before it"
    )
}
