//! The command line: a file for each subcommand, and no policy.

mod allow;
mod audit;
mod changes;
mod check;
mod ci;
mod command_args;
mod completions;
mod doctor;
mod examination;
mod home;
mod hook;
mod learn;
mod leftovers;
mod manual;
mod mcp;
mod named;
mod options;
mod profile;
mod rewind;
mod rules;
mod run;
mod shell;
mod shim;
mod sql;
mod why;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::Report;
use crate::output::terminal::{self, ColorChoice, Painter};

const COULD_NOT_DO_THE_JOB: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  sbx run -- make test           no network, no secrets, and writes only in this project
  sbx check -- git push --force  what run would decide
  sbx doctor                     whether this machine can sandbox";

/// Run a command in a sandbox, behind a prefix that you can forget
#[derive(Debug, Parser)]
#[command(name = "sbx", version, max_term_width = 100, after_help = EXAMPLES)]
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
    /// Start your shell in the sandbox
    Shell(shell::Args),
    /// Grant a host, a path or a port to this repository, at once and for good
    Allow(allow::Allow),
    /// Take back what allow has granted
    Revoke(allow::Revoke),
    /// Make the package managers run in the sandbox, with no prefix
    Shim(shim::Args),
    /// List the named sandboxes that run
    Ps(named::Ps),
    /// End a named sandbox
    Stop(named::Stop),
    /// Run the steps of a CI job in one sandbox
    Ci(ci::Args),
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
    /// Stage the way back to what the workspace held before a run
    Rewind(rewind::Args),
    /// List and restore what a run left outside the workspace
    Leftovers(leftovers::Args),
    /// List and remove the home folders that --home keeps
    Home(home::Args),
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
    /// Print a shell's completion script, or write the man pages
    Completions(completions::Args),
    /// The far end of --target, which ssh starts
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Serve {
        protocol: u32,
        /// The far end of --sync, which the server starts in a sandbox
        #[arg(long)]
        files: bool,
    },
}

/// The `sbx` program.
pub fn main() -> ExitCode {
    crate::api::init();
    #[cfg(target_os = "linux")]
    crate::sys::signals::survive_file_size_limit();
    terminal::allow_printing();
    #[cfg(target_os = "linux")]
    crate::ci::run_if_asked();
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error).into(),
    };
    terminal::choose_color(cli.color);
    let result = match cli.command {
        Command::Run(args) => run::main(args),
        Command::Check(args) => check::main(args),
        Command::Ci(args) => ci::main(args),
        Command::Sql(args) => sql::main(args),
        Command::Profile(args) => profile::main(args),
        Command::Audit(args) => audit::main(args),
        Command::Changes(args) => changes::main(args),
        Command::Rewind(args) => rewind::main(args),
        Command::Leftovers(args) => leftovers::main(args),
        Command::Home(args) => home::main(args),
        Command::Shell(args) => shell::main(args),
        Command::Allow(args) => allow::allow(args),
        Command::Revoke(args) => allow::revoke(args),
        Command::Shim(args) => shim::main(args),
        Command::Ps(args) => named::ps(args),
        Command::Stop(args) => named::stop(args),
        Command::Why(args) => why::main(args),
        Command::Rules(args) => rules::main(args),
        Command::Doctor(args) => doctor::main(args),
        Command::Hook(args) => hook::main(args),
        Command::Mcp(args) => mcp::main(args),
        Command::Completions(args) => completions::main(args),
        #[cfg(target_os = "linux")]
        Command::Serve { files: true, .. } => crate::remote::serve_files().map(|()| 0),
        #[cfg(target_os = "linux")]
        Command::Serve { protocol, .. } => crate::remote::serve(protocol).map(|()| 0),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return 0;
        }
        terminal::say(format_args!("{error:#}"));
        COULD_NOT_DO_THE_JOB
    }))
}

/// Describing every subcommand to clap would be a twentieth of a run's start. So `run` and `check`
/// are described alone, and `run -- CMD…`, which has no options to read, not at all.
fn parse() -> Result<Cli, clap::Error> {
    fn alone<T: clap::Args + FromArgMatches>(words: &[OsString]) -> Option<T> {
        let matches = T::augment_args(clap::Command::new("")).try_get_matches_from(words);
        T::from_arg_matches_mut(&mut matches.ok()?).ok()
    }
    let mut words: Vec<_> = std::env::args_os().collect();
    let subcommand = words.iter().skip(1).find(|word| {
        !word.as_encoded_bytes().starts_with(b"--color")
            && word.to_str().is_none_or(|when| ColorChoice::from_str(when, false).is_err())
    });
    if subcommand.is_some_and(|name| name == "sql") {
        sql::shield_comment(&mut words);
    }
    let command = match &words[..] {
        [_, name, dashes, command @ ..]
            if name == "run" && dashes == "--" && !command.is_empty() =>
        {
            Some(Command::Run(run::Args::plain(command.into())))
        }
        [_, name, action, tool, arguments @ ..] if name == "shim" && action == "run" => {
            Some(Command::Shim(shim::Args::run(tool, arguments)))
        }
        [_, name, ..] if name == "run" => alone(&words[1..]).map(Command::Run),
        [_, name, ..] if name == "check" => alone(&words[1..]).map(Command::Check),
        _ => None,
    };
    command.map_or_else(
        || Cli::try_parse_from(&words),
        |command| Ok(Cli { color: ColorChoice::Auto, command }),
    )
}

/// Prints help or a usage error. `run` has a status of its own for those, since 2 may be the command's.
fn usage(error: &clap::Error) -> u8 {
    let options: Vec<_> =
        std::env::args_os().skip(1).take_while(|argument| argument != "--").collect();
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let _ = print_help(error, &options);
        return error.exit_code() as u8;
    }
    let text = crate::secrets::redact(&error.to_string()).into_owned();
    let lines: Vec<_> =
        text.trim_start_matches("error: ").lines().filter(|line| !line.is_empty()).collect();
    let message = lines.join("\n");
    let has = |wanted: &str| options.iter().any(|argument| argument == wanted);
    let subcommand = options.iter().find(|word| word.to_str().is_some_and(Command::has_subcommand));
    if subcommand.is_some_and(|name| name == "run") && !has("--dry-run") {
        return run::finish(&Report::failed(message), has("--json"));
    }
    terminal::say(message);
    COULD_NOT_DO_THE_JOB
}

/// clap stops at `--help`, so it never gets to tell what `--color` said.
fn print_help(help: &clap::Error, options: &[OsString]) -> std::io::Result<()> {
    let mut words =
        options.iter().filter_map(|word| word.to_str()).flat_map(|word| word.split('='));
    let when = words.find(|word| *word == "--color").and_then(|_| words.next());
    if let Some(choice) = when.and_then(|when| ColorChoice::from_str(when, false).ok()) {
        terminal::choose_color(choice);
    }
    fn print(help: &clap::Error, mut out: impl Write + IsTerminal) -> std::io::Result<()> {
        match Painter::for_stream(&out).enabled {
            true => write!(out, "{}", help.render().ansi()),
            false => write!(out, "{}", help.render()),
        }
    }
    if help.use_stderr() { print(help, std::io::stderr()) } else { print(help, std::io::stdout()) }
}

/// A reader that left early must not turn a finding into status 0.
fn even_if_unread(status: u8, printed: anyhow::Result<()>) -> anyhow::Result<u8> {
    printed
        .map(|()| status)
        .or_else(|error| if is_closed_pipe(&error) { Ok(status) } else { Err(error) })
}

/// Only a bare error is one of stdout: those of files and sockets carry context.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    if let Some(error) = error.downcast_ref::<crate::api::Error>() {
        return error.kind() == crate::api::ErrorKind::BrokenPipe;
    }
    let kind = match error.downcast_ref::<serde_json::Error>() {
        Some(error) => error.io_error_kind(),
        None => error.downcast_ref::<std::io::Error>().map(std::io::Error::kind),
    };
    error.chain().count() == 1 && kind == Some(std::io::ErrorKind::BrokenPipe)
}
