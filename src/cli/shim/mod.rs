//! `sbx shim`.

use std::ffi::OsString;

use clap::builder::PossibleValuesParser;

use crate::policy::Group;

const EXAMPLES: &str = "\
A shim runs its tool as `sbx run` would here, and lets it download from your registries.
With SBX_SHIM=0, it runs the real program.

Examples:
  sbx shim install
  sbx shim init bash >> ~/.bashrc
  SBX_SHIM=0 npm publish";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Make shims for these tools, or for all that you have
    #[command(after_help = "Examples:\n  sbx shim install\n  sbx shim install npm npx")]
    Install {
        /// A package manager or its runner
        #[arg(value_name = "TOOL", value_parser = tool_names())]
        tools: Vec<String>,
    },
    /// Remove the shims of these tools, or all
    #[command(after_help = "Examples:\n  sbx shim remove\n  sbx shim remove cargo")]
    Remove {
        /// A package manager or its runner
        #[arg(value_name = "TOOL", value_parser = tool_names())]
        tools: Vec<String>,
    },
    /// List the shims, and say whether each is in force
    #[command(after_help = "Examples:\n  sbx shim list")]
    List {
        /// Print a line of JSON for each
        #[arg(long)]
        json: bool,
    },
    /// Print the line for a shell's start-up file
    #[command(
        after_help = "Examples:\n  sbx shim init bash >> ~/.bashrc\n  sbx shim init zsh >> ~/.zshenv"
    )]
    Init {
        /// The shell, if it is not the one that $SHELL names
        #[arg(value_parser = ["bash", "zsh", "fish"])]
        shell: Option<String>,
    },
    /// What a shim calls. The words are read before clap sees them.
    #[command(skip)]
    Run { tool: OsString, arguments: Vec<OsString> },
}

impl Args {
    pub fn run(tool: &OsString, arguments: &[OsString]) -> Self {
        Self { action: Action::Run { tool: tool.clone(), arguments: arguments.into() } }
    }
}

fn tool_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Group::FAMILIES.into_iter().flat_map(Group::programs))
}

#[cfg(target_os = "linux")]
mod call;
#[cfg(target_os = "linux")]
mod manage;
#[cfg(target_os = "linux")]
pub use manage::for_doctor;

#[cfg(target_os = "linux")]
pub fn main(args: Args) -> anyhow::Result<u8> {
    match args.action {
        Action::Install { tools } => manage::install(&tools),
        Action::Remove { tools } => manage::remove(&tools),
        Action::List { json } => manage::list(json),
        Action::Init { shell } => manage::init(shell),
        Action::Run { tool, arguments } => Ok(call::main(&tool.to_string_lossy(), arguments)),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn main(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!("a shim starts a sandbox, which needs Linux")
}

#[cfg(not(target_os = "linux"))]
pub fn for_doctor(_: &crate::host::Dirs) -> (serde_json::Value, Vec<String>) {
    (serde_json::json!([]), Vec::new())
}
