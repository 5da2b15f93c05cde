//! `sbx doctor`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::options::PolicyOptions;
use crate::agent::standing::{self, Standing};
use crate::api::Builder;
use crate::host::Place;
use crate::output::terminal::{Painter, escape, say};
use crate::policy::Policy;
use crate::remote::{self, Target};
use crate::service::doctor::{self, Examination};

const EXAMPLES: &str = "\
Exit status:
  0 a sandboxed run works, 1 none does, 2 the profile or the settings cannot be read.

Examples:
  sbx doctor
  sbx doctor -p tiered --json
  sbx doctor --target me@build.example.org --install";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Try the backends under this profile [env: SBX_PROFILE]
    #[arg(short, long, value_name = "NAME|FILE", value_hint = ValueHint::FilePath)]
    profile: Option<OsString>,
    /// Try this bubblewrap program [env: SBX_BWRAP]
    #[arg(long, value_name = "PATH", conflicts_with = "target")]
    bwrap: Option<PathBuf>,
    /// Show the matrix of linux, macos or windows
    #[arg(long, value_name = "SYSTEM", conflicts_with = "target")]
    os: Option<String>,
    /// Examine a named target or [USER@]HOST, over SSH
    #[arg(long, value_name = "TARGET", value_hint = ValueHint::Hostname)]
    target: Option<String>,
    /// First copy this program to the target
    #[arg(long, requires = "target")]
    install: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Result<u8> {
    let options = PolicyOptions { profile: args.profile, bwrap: args.bwrap, ..Default::default() };
    let sandbox = args.target.iter().fold(options.builder(None)?, Builder::target).load()?;
    let (policy, place, target) = sandbox.internal_parts();
    let examination = match (target, args.os.map(|os| os.to_ascii_lowercase())) {
        (Some(target), _) => {
            let failed =
                |error| Examination { error: Some(format!("{error:#}")), ..Examination::default() };
            let found = visit(target, args.install, policy, place).unwrap_or_else(failed);
            Examination { target: Some(target.name.clone()), ..found }
        }
        (None, Some(os)) if os != std::env::consts::OS => doctor::describe(&os, policy),
        (None, _) => doctor::examine(policy, place),
    };
    let is_here = target.is_none() && examination.os == std::env::consts::OS;
    let hooks = if is_here { standing::of_installed(place) } else { Vec::new() };
    let (shims, shim_lines) = match is_here {
        true => super::shim::for_doctor(&place.dirs),
        false => (serde_json::json!([]), Vec::new()),
    };
    let mut out = std::io::stdout().lock();
    let printed = match &examination.error {
        _ if args.json => {
            let mut object = serde_json::to_value(&examination)?;
            object["hooks"] = serde_json::to_value(&hooks)?;
            object["shims"] = shims;
            writeln!(out, "{object}")
        }
        Some(error) => {
            say(error);
            Ok(())
        }
        None => {
            let painter = Painter::for_stream(&out);
            super::examination::write(&mut out, &examination, painter)
                .and_then(|()| match policy.ceiling.as_ref().filter(|_| is_here) {
                    Some(ceiling) => writeln!(out, "Every run is under {}.", ceiling.origin),
                    None => Ok(()),
                })
                .and_then(|()| write_hooks(&mut out, &hooks))
                .and_then(|()| shim_lines.iter().try_for_each(|line| writeln!(out, "{line}")))
        }
    };
    // A reader that left early must not turn a failure into status 0.
    if examination.ok { Ok(printed.map(|()| 0)?) } else { Ok(1) }
}

fn write_hooks(out: &mut impl Write, hooks: &[Standing]) -> std::io::Result<()> {
    for Standing { agent, cause, .. } in hooks {
        let state = cause.as_ref().map_or("in force".into(), |why| format!("not in force: {why}"));
        writeln!(out, "The hook for {} is {}.", agent.name(), escape(&state))?;
    }
    Ok(())
}

fn visit(target: &Target, install: bool, policy: &Policy, place: &Place) -> Result<Examination> {
    if install {
        let path = remote::install(target, place)?;
        say(format_args!("installed {path} on {}", target.name));
    }
    remote::examine(target, policy, place)
}
