//! `sbx hook`.

use std::io::{IsTerminal, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::options::PolicyOptions;
use crate::agent::hook::Hook;
use crate::agent::{rules, settings, standing};
use crate::host::{self, Place};
use crate::output::terminal::say;
use crate::policy::Agent;

/// A message for a tool that writes a file holds the whole file.
const LONGEST_MESSAGE: u64 = 64 << 20;
/// An agent that tires of waiting runs the command, so sbx gives up first.
const PATIENCE: Duration = Duration::from_secs(25);
const STACK: usize = 8 << 20;

const EXAMPLES: &str = "\
Reads the agent's message on stdin, and answers on stdout. Any failure exits 2, which blocks.

Examples:
  sbx hook claude --install
  sbx hook codex --wrap --join work --profile rust --print-config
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
    #[arg(long, group = "set_up")]
    print_config: bool,
    /// Merge those settings into the agent's file
    #[arg(long, group = "set_up")]
    install: bool,
    /// Take them out again
    #[arg(long, group = "set_up")]
    uninstall: bool,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn main(args: Args) -> Result<u8> {
    let Args { agent, wrap, print_config, install, uninstall, policy } = args;
    ensure!(wrap || policy.join.is_none(), "--join takes --wrap, or there is no sandbox to join");
    let hook = Hook { agent, wrap, builder: policy.builder(None)?, flags: policy.to_flags() };
    if uninstall {
        let file = settings::hook_file(agent, &Place::find(None)?)?;
        match settings::set_hook(agent, &file, None)? {
            true => say(format_args!("took the hook out of {}", file.display())),
            false => say(format_args!("{} has no hook of sbx's", file.display())),
        }
        return Ok(0);
    }
    // A hook whose profile cannot be read would block every command.
    let has_profile =
        policy.profile.is_some() || hook.builder.variables_read().contains(&"SBX_PROFILE");
    if install && has_profile {
        drop(hook.builder.clone().load()?);
    }
    if print_config || install {
        return set_up(&hook, install).map(|()| 0);
    }
    ensure!(
        !std::io::stdin().is_terminal(),
        "the agent calls this, with a message on stdin; --install sets that up"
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

fn set_up(hook: &Hook, install: bool) -> Result<()> {
    let (agent, place, line) = (hook.agent, Place::find(None)?, hook.own_line()?);
    let file = settings::hook_file(agent, &place)?;
    let rules = if hook.wrap { rules::read(agent, &place)? } else { Vec::new() };
    if install {
        settings::set_hook(agent, &file, Some(&line))?;
        say(format_args!("the hook is in {}", file.display()));
        if let Some(cause) = standing::of(agent, &place).cause {
            say(format_args!("it is not in force yet: {cause}"));
        }
    } else {
        writeln!(std::io::stdout(), "{:#}", agent.settings(&line))?;
        say(format_args!("merge this into {}, or use --install", file.display()));
    }
    match agent {
        Agent::Claude => {}
        Agent::Codex => {
            say("Codex skips a hook that is new or changed, until you trust it under /hooks");
            say("not covered: what the model types into a running program, with write_stdin");
        }
        Agent::Gemini => say("Gemini CLI skips hooks in each folder that you have not trusted"),
    }
    for rule in rules.iter().filter(|rule| rule.denies.is_empty()) {
        say(format_args!("--wrap defeats your rule {} ({})", rule.text, rule.file.display()));
    }
    Ok(())
}

fn read_message() -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = std::io::stdin().take(LONGEST_MESSAGE + 1);
    let length = input.read_to_end(&mut bytes).context("cannot read stdin")? as u64;
    ensure!(length <= LONGEST_MESSAGE, "the message is over {} MiB", LONGEST_MESSAGE >> 20);
    host::decode_text(&bytes).context("cannot read stdin")
}
