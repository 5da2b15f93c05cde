//! `sbx hook`.

use std::io::{IsTerminal, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use super::options::PolicyOptions;
use crate::agent::dialect::Agent;
use crate::agent::hook::Hook;
use crate::host;
use crate::output::terminal::say;

/// A message for a tool that writes a file holds the whole file.
const LONGEST_MESSAGE: u64 = 64 << 20;
/// An agent that tires of waiting runs the command, so sbx gives up first.
const PATIENCE: Duration = Duration::from_secs(25);
const STACK: usize = 8 << 20;

const EXAMPLES: &str = "\
Reads the agent's message on stdin, and answers on stdout. Any failure exits 2, which blocks.

Examples:
  sbx hook claude --print-config
  sbx hook codex --wrap --profile rust --print-config
  echo '{\"tool_name\":\"Bash\",\"tool_input\":{\"command\":\"git push -f\"}}' | sbx hook claude";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Claude Code, Codex CLI or Gemini CLI
    agent: Agent,
    /// Also rewrite each command to run in the sandbox
    #[arg(long)]
    wrap: bool,
    /// Print the agent's settings for this hook
    #[arg(long)]
    print_config: bool,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn main(args: Args) -> Result<u8> {
    let Args { agent, wrap, print_config, policy } = args;
    let hook = Hook { agent, wrap, overrides: policy.overrides()?, flags: policy.to_flags()? };
    if print_config {
        let name = agent.to_possible_value().unwrap_or_default();
        writeln!(std::io::stdout(), "{:#}", hook.settings(name.get_name())?)?;
        say(format_args!("merge this into {}", agent.settings_file()));
        return Ok(0);
    }
    ensure!(
        !std::io::stdin().is_terminal(),
        "the agent calls this, with a message on stdin; --print-config shows how to set that up"
    );
    let (sender, receiver) = mpsc::channel();
    let work = move || sender.send(read_message().and_then(|message| hook.answer(&message)));
    std::thread::Builder::new().stack_size(STACK).spawn(work).context("cannot start a thread")?;
    let answer = match receiver.recv_timeout(PATIENCE) {
        Ok(answer) => answer?,
        Err(RecvTimeoutError::Timeout) => bail!("no verdict in {} seconds", PATIENCE.as_secs()),
        Err(RecvTimeoutError::Disconnected) => bail!("the hook failed, which is a bug in sbx"),
    };
    // With this context a closed pipe is an error here: an answer that is lost must block.
    writeln!(std::io::stdout(), "{answer}").context("cannot answer the agent")?;
    Ok(0)
}

fn read_message() -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = std::io::stdin().take(LONGEST_MESSAGE + 1);
    let length = input.read_to_end(&mut bytes).context("cannot read stdin")? as u64;
    ensure!(length <= LONGEST_MESSAGE, "the message is over {} MiB", LONGEST_MESSAGE >> 20);
    host::decode_text(&bytes).context("cannot read stdin")
}
