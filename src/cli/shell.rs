//! `sbx shell`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueHint;

use super::options::PolicyOptions;
use crate::Report;
use crate::api::Command;
use crate::output::terminal::say;

const EXAMPLES: &str = "\
Starts $SHELL with a marked prompt. Its history lasts for this workspace, and is not your own.

Examples:
  sbx shell
  sbx shell --read ~/.bashrc --join dev";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Start in this folder
    #[arg(short = 'C', value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
    /// Hold the workspace's changes for review
    #[arg(long)]
    stage: bool,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn main(args: Args) -> Result<u8> {
    Ok(super::run::finish(&execute(args).unwrap_or_else(Report::failed), false))
}

fn execute(args: Args) -> Result<Report> {
    let sandbox = args.policy.builder(args.directory)?.load()?;
    let shell = std::env::var_os("SHELL").filter(|shell| Path::new(shell).is_absolute());
    let command = Command::interactive_shell(shell.unwrap_or("/bin/sh".into()));
    let command = command.ask_on_terminal().on_notice(|line| say(line));
    // Its status is that of whatever was typed last, which has had its hints.
    let report = sandbox.run(if args.stage { command.stage() } else { command });
    Ok(if report.limit.is_some() || report.error.is_some() {
        report
    } else {
        Report { hints: Vec::new(), ..report }
    })
}
