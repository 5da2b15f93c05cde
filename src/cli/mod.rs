//! The command line: a file for each subcommand, and no policy.

mod audit;
mod changes;
mod check;
mod completions;
mod doctor;
mod hook;
mod mcp;
mod options;
mod profile;
mod rules;
mod run;
mod sql;
mod why;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::report::terminal::{self, ColorChoice};

const COULD_NOT_DO_THE_JOB: u8 = 2;

/// Run a command in a sandbox, behind a prefix that you can forget
#[derive(Debug, Parser)]
#[command(name = "sbx", version, max_term_width = 100)]
struct Cli {
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run a command in the sandbox
    Run(run::Args),
    /// Say what run would decide about a command, a script or SQL
    Check(check::Args),
    /// Run SQL on PostgreSQL, after the same scan as a command
    Sql(sql::Args),
    /// Validate, show, create and trust profiles
    Profile(profile::Args),
    /// Read, verify, prune and ship the log of runs
    Audit(audit::Args),
    /// Review and apply what a staged run changed
    Changes(changes::Args),
    /// Say whether a path or host is within reach, and which rule decides
    Why(why::Args),
    /// List the sanitizer's rules
    Rules(rules::Args),
    /// Try each backend, and say how to mend what fails
    Doctor(doctor::Args),
    /// Answer a coding agent's pre-tool hook
    Hook(hook::Args),
    /// Serve run, check and sql to a coding agent over MCP
    Mcp(mcp::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

/// The `sbx` program.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    terminal::choose_color(cli.color);
    let result = match cli.command {
        Command::Run(args) => run::main(args),
        Command::Check(args) => check::main(args),
        Command::Sql(args) => sql::main(args),
        Command::Profile(args) => profile::main(args),
        Command::Audit(args) => audit::main(args),
        Command::Changes(args) => changes::main(args),
        Command::Why(args) => why::main(args),
        Command::Rules(args) => rules::main(args),
        Command::Doctor(args) => doctor::main(args),
        Command::Hook(args) => hook::main(args),
        Command::Mcp(args) => mcp::main(args),
        Command::Completions(args) => completions::main(args),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return 0;
        }
        terminal::say(format_args!("{error:#}"));
        COULD_NOT_DO_THE_JOB
    }))
}

/// Only a bare error is one of stdout: those of files and sockets carry context.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let kind = match error.downcast_ref::<serde_json::Error>() {
        Some(error) => error.io_error_kind(),
        None => error.downcast_ref::<std::io::Error>().map(std::io::Error::kind),
    };
    error.chain().count() == 1 && kind == Some(std::io::ErrorKind::BrokenPipe)
}
