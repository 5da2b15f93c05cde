//! Whether a call of each tool, from where sbx was started, would reach its shim.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::scripts::{SHELL_VARIABLE, program_in};
use super::{Shims, real_program, tools};
use crate::host::programs::SHIM_SWITCH;

#[derive(Debug, Serialize)]
pub struct Coverage {
    pub tool: &'static str,
    pub in_shell: bool,
    /// In whatever searches `PATH`.
    pub in_scripts: bool,
    /// `None` if it is covered, and stays so when `PATH` changes.
    pub gap: Option<Gap>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", content = "path", rename_all = "snake_case")]
pub enum Gap {
    NoShim,
    /// The shim fails, since the sbx that it starts is gone.
    SbxMissing(String),
    SwitchedOff,
    /// `PATH` has this program first, or none of that name.
    Shadowed(Option<String>),
    /// The shell has not read the start-up line, so nothing keeps the shims in front.
    NoStartUp,
}

/// Of each tool that has a shim or is installed.
pub fn of_tools(shims: &Shims) -> Result<Vec<Coverage>> {
    let installed = shims.installed()?;
    let mut all = Vec::new();
    for tool in tools() {
        if installed.contains(&tool) {
            all.push(of_shim(tool, &shims.bin.join(tool)));
        } else if real_program(tool).is_some() {
            all.push(Coverage { tool, in_shell: false, in_scripts: false, gap: Some(Gap::NoShim) });
        }
    }
    Ok(all)
}

fn of_shim(tool: &'static str, shim: &Path) -> Coverage {
    if std::env::var_os(SHIM_SWITCH).is_some_and(|value| value == "0") {
        return Coverage { tool, in_shell: false, in_scripts: false, gap: Some(Gap::SwitchedOff) };
    }
    let first = which::which(tool).ok();
    let is_shim = |path: &PathBuf| path.canonicalize().ok() == shim.canonicalize().ok();
    let in_scripts = first.as_ref().is_some_and(is_shim);
    let has_start_up = match std::env::var(SHELL_VARIABLE).as_deref() {
        // A shell that was started before this shim was made has no function for it.
        Ok("bash") => std::env::var_os(format!("BASH_FUNC_{tool}%%")).is_some(),
        shell => shell.is_ok(),
    };
    let sbx = std::fs::read_to_string(shim).ok().and_then(|text| program_in(&text));
    let gap = match sbx {
        Some(sbx) if !Path::new(&sbx).exists() => Some(Gap::SbxMissing(sbx)),
        _ if !in_scripts => Some(Gap::Shadowed(first.map(|path| path.display().to_string()))),
        _ if !has_start_up => Some(Gap::NoStartUp),
        _ => None,
    };
    Coverage { tool, in_shell: in_scripts || has_start_up, in_scripts, gap }
}
