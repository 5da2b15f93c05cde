//! `sbx mcp`.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::options::PolicyOptions;
use crate::agent::mcp::{self, Tools};
use crate::policy::Agent;
use crate::policy::units::parse_size;
use crate::profile::Variables;

const EXAMPLES: &str = "\
Speaks MCP on stdin and stdout. The policy is read once, and no tool call can widen it.

Examples:
  sbx mcp -C ~/project --profile agent
  sbx mcp --database postgres://app@localhost/shop --max-rows 100
  claude mcp add sbx -- sbx mcp --allow-host example.org";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Serve this folder's workspace
    #[arg(short = 'C', value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
    /// Offer the sql tool, on this database [env: SBX_DATABASE_URL]
    #[arg(short, long, value_name = "URL")]
    database: Option<String>,
    /// Roll back SQL that writes more rows than this
    #[arg(long, value_name = "N")]
    max_rows: Option<u64>,
    /// Return at most this much of a stream, or of rows
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "32K")]
    max_output: u64,
    /// A label for the audit log [env: SBX_TASK]
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn main(args: Args) -> Result<u8> {
    let variable = |name| Some(Variables::PROCESS.get(name)?.to_string_lossy().into_owned());
    let database = args.database.or_else(|| variable("SBX_DATABASE_URL"));
    if let Some(_database) = &database {
        #[cfg(not(feature = "postgres"))]
        return Err(super::sql::unsupported());
        #[cfg(feature = "postgres")]
        crate::database::Settings::from_env(Some(_database))?;
    }
    let mut sandbox = args.policy.builder(args.directory)?.load()?;
    for agent in Agent::ALL {
        // Claude Code sets this for its servers. It obeys a new setting at once.
        let is_running = agent == Agent::Claude && variable("CLAUDECODE").is_some();
        crate::agent::protect::settings(&mut sandbox, agent, is_running)?;
    }
    let tools = Tools {
        sandbox,
        database: database.map(|url| mcp::Database { url, max_rows: args.max_rows }),
        max_output: args.max_output.try_into().unwrap_or(usize::MAX),
        task: args.task.or_else(|| variable("SBX_TASK")),
    };
    mcp::serve(&tools, std::io::stdin().lock(), &mut std::io::stdout()).map(|()| 0)
}
