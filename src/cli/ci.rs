//! `sbx ci`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::options::PolicyOptions;

const EXAMPLES: &str = "\
Examples:
  sbx ci start --allow-host example.org
  sbx ci step build.sh
  sbx ci step -c 'make test'
  sbx ci finish";

const STEP_EXAMPLES: &str = "\
It exits as `sbx run` does. Relative paths in its options start at the workspace.
In a workflow's `shell:`, the runner puts the script's path in the place of {0}.

Examples:
  sbx ci step {0}
  sbx ci step --env NPM_TOKEN {0}
  sbx ci step {0} -- python";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Set the options of the job's steps; on GitHub, also bring each run: step to sbx
    #[command(after_help = "Examples:\n  sbx ci start --allow-host '*'\n  sbx ci start -p ci.toml")]
    Start(StartArgs),
    /// Run a step's script in the job's sandbox
    #[command(after_help = STEP_EXAMPLES)]
    Step(StepArgs),
    /// End the job's sandbox, and write its summary
    #[command(after_help = "Examples:\n  sbx ci finish")]
    Finish,
}

#[derive(Debug, clap::Args)]
struct StartArgs {
    /// Pass a variable that only looks secret, such as a test's password; steps still share a sandbox
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    plain_env: Vec<String>,
    #[command(flatten)]
    policy: PolicyOptions,
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains(['=', '*', '?', '[']) {
        return Err("give a variable's whole name, without a value");
    }
    Ok(text.into())
}

#[derive(Debug, clap::Args)]
struct StepArgs {
    /// The step's script
    #[arg(required_unless_present = "text")]
    file: Option<PathBuf>,
    /// The script itself, in place of a file
    #[arg(short = 'c', value_name = "TEXT", conflicts_with = "file", allow_hyphen_values = true)]
    text: Option<OsString>,
    /// What runs the script [default: bash -e -o pipefail]
    #[arg(value_name = "PROGRAM", last = true)]
    shell: Vec<OsString>,
    /// Approve any finding that asks [env: SBX_AUTO_APPROVE]
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    policy: PolicyOptions,
}

#[cfg(not(target_os = "linux"))]
pub fn main(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!("a job's sandbox needs Linux")
}

#[cfg(target_os = "linux")]
pub use linux::main;

#[cfg(target_os = "linux")]
mod linux {
    use anyhow::{Context, Result, ensure};
    use clap::{Args as _, FromArgMatches};

    use super::{Action, Args, OsString, PolicyOptions, StepArgs};
    use crate::Report;
    use crate::ci::{self, Job, Step};
    use crate::profile::Variables;

    pub fn main(args: Args) -> Result<u8> {
        match args.action {
            Action::Start(args) => {
                let (options, builder) = (flags(&args.policy)?, args.policy.builder(None)?);
                ci::start(&Job::current()?, options, args.plain_env, builder).map(|()| 0)
            }
            Action::Step(args) => {
                Ok(crate::cli::run::finish(&step(args).unwrap_or_else(Report::failed), false))
            }
            Action::Finish => ci::finish(&Job::current()?).map(|()| 0),
        }
    }

    fn flags(options: &PolicyOptions) -> Result<Vec<OsString>> {
        ensure!(options.join.is_none(), "a job names its own sandbox; drop --join");
        Ok(options.to_flags())
    }

    fn step(args: StepArgs) -> Result<Report> {
        let job = Job::current()?;
        // The step's flags come after the job's, and so add to its lists and replace its values.
        let parser = clap::Command::new("sbx").no_binary_name(true).args_override_self(true);
        let matches = PolicyOptions::augment_args(parser)
            .try_get_matches_from([job.options()?, flags(&args.policy)?].concat())
            .context("this step's options do not go with those of the job")?;
        let builder = PolicyOptions::from_arg_matches(&matches)?.builder(None)?;
        let approves_all = args.yes || Variables::PROCESS.switch("SBX_AUTO_APPROVE")? == Some(true);
        let step = Step { file: args.file, text: args.text, shell: args.shell, approves_all };
        ci::run_step(&job, builder, &step)
    }
}
