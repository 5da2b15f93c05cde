//! `sbx shell`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueHint;

use super::options::PolicyOptions;
use crate::api::Command;
use crate::output::terminal::say;
use crate::service::run::Report;

const EXAMPLES: &str = "\
Starts $SHELL with a marked prompt. Its history lasts for this workspace, and is not your own.

Examples:
  sbx shell
  sbx shell --read ~/.bashrc --join dev";

const FISH: &str = "set -e XDG_DATA_HOME; functions -c fish_prompt sbx_prompt; \
                    function fish_prompt; echo -n '(sbx) '; sbx_prompt; end";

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
    let mut sandbox = args.policy.builder(args.directory)?.load()?;
    sandbox.place.caller.is_shell = true;
    let shell = std::env::var_os("SHELL").filter(|shell| Path::new(shell).is_absolute());
    let command = Command::new(argv(shell.unwrap_or("/bin/sh".into()))).in_foreground(Vec::new());
    let command = command.inherit_output().ask_on_terminal(false).on_notice(|line| say(line));
    // Its status is that of whatever was typed last, about which sbx could only guess.
    let report = sandbox.run(if args.stage { command.stage() } else { command });
    Ok(if report.limit.is_some() || report.error.is_some() {
        report
    } else {
        Report { hints: Vec::new(), ..report }
    })
}

fn argv(shell: OsString) -> Vec<OsString> {
    use crate::policy::{SHELL_FILES as FILES, SHELL_HISTORY as HISTORY};
    let (variables, options) = match Path::new(&shell).file_name().and_then(|name| name.to_str()) {
        Some("bash") => (vec![], vec!["--rcfile".into(), format!("{FILES}/bashrc")]),
        Some("zsh") => (vec![format!("ZDOTDIR={FILES}")], vec![]),
        Some("fish") => (vec![format!("XDG_DATA_HOME={HISTORY}")], vec!["-C".into(), FISH.into()]),
        _ => (vec!["PS1=(sbx) $ ".into(), format!("HISTFILE={HISTORY}/sh")], vec![]),
    };
    let start = ["/usr/bin/env".into()].into_iter().chain(variables).map(OsString::from);
    start.chain([shell]).chain(options.into_iter().map(Into::into)).collect()
}
