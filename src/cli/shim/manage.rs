//! Installing, removing and listing shims.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::host::{Dirs, Place, is_in_sandbox, programs};
use crate::output::terminal::{escape, say};
use crate::shims::coverage::{self, Coverage, Gap};
use crate::shims::{self, Shell, Shims};

const START_UP: &str =
    "add the line of `sbx shim init` to your shell's start-up file, and open a new shell";

pub fn install(named: &[String]) -> Result<u8> {
    let place = Place::find(None)?;
    let shims = changeable(&place.dirs)?;
    let mut tools: Vec<_> = shims::tools().collect();
    if named.is_empty() {
        // Those that there are may name an sbx that has moved.
        let usual = [shims::usual_tools(), shims.installed()?].concat();
        tools.retain(|tool| usual.contains(tool));
    } else {
        tools.retain(|tool| named.iter().any(|name| name == tool));
    }
    let sbx = shims::own_program()?;
    shims.install(&tools, &sbx)?;
    let mut out = std::io::stdout().lock();
    writeln!(out, "Made shims for {} in {}.", tools.join(", "), shown(&shims.bin))?;
    let is_pending = |it: &Coverage| tools.contains(&it.tool) && it.gap.is_some();
    if coverage::of_tools(&shims)?.iter().any(is_pending) {
        let shell = users_shell().unwrap_or(Shell::Bash);
        writeln!(out, "To put them in force, run this once, and open a new shell:")?;
        writeln!(out, "  sbx shim init {} >> {}", shell.name(), shell.own_file())?;
    }
    // The working folder may be a workspace only because sbx was started there.
    if !programs::is_safe(&sbx, &Place { workspace: None, ..place }, &[]) {
        say(format_args!(
            "the shims start {}, which a command in that checkout can replace; install sbx \
             elsewhere, and run this again",
            sbx.display()
        ));
    }
    Ok(0)
}

pub fn remove(named: &[String]) -> Result<u8> {
    let shims = changeable(&Dirs::from_env())?;
    let mut tools = shims.installed()?;
    tools.retain(|tool| named.is_empty() || named.iter().any(|name| name == tool));
    shims.remove(&tools)?;
    let mut out = std::io::stdout().lock();
    if tools.is_empty() {
        writeln!(out, "There is no such shim.")?;
    } else if shims.installed()?.is_empty() {
        writeln!(
            out,
            "Removed all shims. The line in your shell's start-up file now does nothing."
        )?;
    } else {
        writeln!(out, "Removed the shims for {}.", tools.join(", "))?;
    }
    Ok(0)
}

pub fn list(json: bool) -> Result<u8> {
    let mut out = std::io::stdout().lock();
    for coverage in coverage::of_tools(&Shims::of(&Dirs::from_env())?)? {
        match coverage.gap {
            Some(Gap::NoShim) => {}
            _ if json => writeln!(out, "{}", serde_json::to_string(&coverage)?)?,
            _ => writeln!(out, "{}", line(&coverage))?,
        }
    }
    Ok(0)
}

pub fn init(named: Option<String>) -> Result<u8> {
    let shell = named.as_deref().and_then(shell_named).or_else(users_shell);
    let shell = shell.context("name the shell: bash, zsh or fish")?;
    writeln!(std::io::stdout(), "{}", Shims::of(&Dirs::from_env())?.line_for(shell))?;
    Ok(0)
}

/// The coverage of each tool, as JSON and as lines.
pub fn for_doctor(dirs: &Dirs) -> (serde_json::Value, Vec<String>) {
    let all = match Shims::of(dirs).and_then(|shims| coverage::of_tools(&shims)) {
        Ok(all) => all,
        Err(error) => {
            let line = format!("The shims cannot be examined: {error:#}.");
            return (serde_json::Value::Null, vec![escape(&line).into()]);
        }
    };
    let mut lines: Vec<_> = all.iter().map(line).collect();
    if !all.is_empty() && all.iter().all(|it| matches!(it.gap, Some(Gap::NoShim))) {
        let tools = Vec::from_iter(all.iter().map(|it| it.tool)).join(", ");
        lines = vec![format!("No shim covers {tools}; `sbx shim install` makes them.")];
    }
    (serde_json::json!(all), lines)
}

fn line(Coverage { tool, in_shell, gap, .. }: &Coverage) -> String {
    let state = match gap {
        None => {
            format!("is covered, in scripts too. One that changes PATH must call plain `{tool}`")
        }
        Some(Gap::NoShim) => format!("is not covered; run `sbx shim install {tool}`"),
        Some(Gap::SwitchedOff) => "is not covered, since SBX_SHIM is 0".into(),
        Some(Gap::SbxMissing(sbx)) => format!("fails, since {sbx} is gone; run `sbx shim install`"),
        Some(Gap::NoStartUp) => {
            format!(
                "is covered, in scripts too, until a virtual environment or nvm changes PATH; {START_UP}"
            )
        }
        Some(Gap::Shadowed(first)) => {
            let cause = match first {
                Some(first) => format!("PATH has {first} first"),
                None => "PATH lacks its shim".into(),
            };
            match in_shell {
                true => format!(
                    "is covered in this shell, but not in scripts: {cause} until the next prompt"
                ),
                false => format!("is not covered: {cause}; {START_UP}"),
            }
        }
    };
    escape(&format!("{tool} {state}.")).into()
}

fn changeable(dirs: &Dirs) -> Result<Shims> {
    ensure!(!is_in_sandbox(), "nothing inside a sandbox can change the shims; run this outside it");
    Shims::of(dirs)
}

fn shown(path: &Path) -> String {
    escape(&path.to_string_lossy()).into()
}

fn shell_named(name: &str) -> Option<Shell> {
    Shell::ALL.into_iter().find(|shell| shell.name() == name)
}

fn users_shell() -> Option<Shell> {
    shell_named(std::env::var("SHELL").ok()?.rsplit('/').next()?)
}
