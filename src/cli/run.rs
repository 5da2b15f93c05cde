//! `sbx run`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueHint;

use super::options::{PolicyOptions, RequestOptions};
use crate::agent::protect;
use crate::api::{Command, Sandbox};
use crate::host::Place;
use crate::output::terminal::{say, stop_waiting_at};
use crate::policy::{Agent, UNATTENDED_TIMEOUT};
use crate::scan::Subject;
use crate::service::run::Report;

const SLOW_READER: Duration = Duration::from_secs(1);

const EXAMPLES: &str = "\
Exit status:
  The command's own, or 124 timed out, 125 sbx failed, 126 refused, 127 not found.

Examples:
  sbx run -- make test
  sbx run -t 10m --memory 2G --read ~/datasets -- python train.py
  sbx run --allow-host example.org -c 'curl -sO https://example.org/a.tgz && tar xf a.tgz'";

#[derive(Debug, Default, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "sbx run [OPTIONS] [--] CMD [ARG]...\n       sbx run [OPTIONS] -c TEXT")]
pub struct Args {
    /// The program and its arguments
    #[arg(value_name = "CMD", trailing_var_arg = true, required_unless_present = "text")]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    /// Run this shell text, with bash
    #[arg(
        short = 'c',
        value_name = "TEXT",
        conflicts_with = "command",
        allow_hyphen_values = true
    )]
    text: Option<OsString>,
    /// For `hook --wrap`: take the policy and workspace of DIR, wherever the model starts this
    #[arg(long, value_name = "DIR", hide = true, conflicts_with_all = ["directory", "target"])]
    #[arg(requires = "for_agent")]
    for_agent_in: Option<PathBuf>,
    /// With that: keep the project's settings for this agent read-only
    #[arg(long, value_name = "AGENT", hide = true, requires = "for_agent_in")]
    for_agent: Option<Agent>,
    #[command(flatten)]
    request: RequestOptions,
    #[command(flatten)]
    policy: PolicyOptions,
}

impl Args {
    pub fn plain(command: Vec<OsString>) -> Self {
        Self { command, ..Self::default() }
    }

    fn sandbox(&self) -> Result<Sandbox> {
        let Some((agent, folder)) = self.for_agent.zip(self.for_agent_in.clone()) else {
            return self.request.sandbox(&self.policy);
        };
        let mut session = self.policy.builder(Some(folder))?.load()?;
        protect::settings(&mut session, agent, true)?;
        session.enter(&Place::find(None)?.cwd)
    }
}

pub fn main(args: Args) -> Result<u8> {
    let subject =
        args.text.clone().map_or_else(|| Subject::Argv(args.command.clone()), Subject::Shell);
    if args.request.dry_run {
        let judged = args.sandbox()?.judge(&subject)?;
        return super::check::report_verdict(&judged, args.request.json);
    }
    Ok(finish(&execute(&args, subject).unwrap_or_else(Report::failed), args.request.json))
}

fn execute(args: &Args, subject: Subject) -> Result<Report> {
    let options = &args.request;
    let sandbox = args.sandbox()?;
    // A stderr that nobody reads must not hold sbx past the command's time.
    let timeout =
        sandbox.policy.limits.timeout.as_ref().map_or(Some(UNATTENDED_TIMEOUT), |set| set.value);
    timeout
        .and_then(|timeout| Instant::now().checked_add(timeout.saturating_add(SLOW_READER)))
        .inspect(|at| stop_waiting_at(*at));
    let mut command =
        Command::of(subject).in_foreground(options.keep_fd.clone()).on_notice(|line| say(line));
    command = match options.max_output {
        _ if !options.json => command.inherit_output(),
        Some(cap) => command.max_output(cap.try_into().unwrap_or(usize::MAX)),
        None => command,
    };
    command = options.task().into_iter().fold(command, Command::task);
    command = options.approve.iter().fold(command, Command::approve);
    // Under an agent, the model may hold the other end of the terminal.
    if args.for_agent_in.is_none() {
        command = command.ask_on_terminal(options.auto_approve()?);
    }
    if options.stage {
        command = command.stage();
    }
    if options.explain {
        command = command.explain();
    }
    Ok(sandbox.run(command))
}

/// Prints the report, and ends as the command did.
pub fn finish(report: &Report, json: bool) -> u8 {
    // The run is on record, and a reader that stalls must not make sbx deaf.
    #[cfg(target_os = "linux")]
    crate::sys::signals::Mask::of([libc::SIGINT, libc::SIGTERM, libc::SIGHUP]).unblock();
    if json {
        let mut out = std::io::BufWriter::new(std::io::stdout().lock());
        let written = serde_json::to_writer(&mut out, report).map_err(std::io::Error::from);
        // A reader that has left wanted no more.
        if let Err(error) = written.and_then(|()| writeln!(out)).and_then(|()| out.flush())
            && error.kind() != std::io::ErrorKind::BrokenPipe
        {
            let status = report.exit_code;
            let lost = format!("cannot write the result, whose status was {status}: {error}");
            return finish(&Report::failed(lost), false);
        }
    } else {
        report.lines().iter().for_each(say);
    }
    // A shell ends its loop only if the child died of Ctrl-C, and not if it exited with 130.
    #[cfg(target_os = "linux")]
    if let Some(signal) = report.signal.filter(|_| report.limit.is_none()) {
        let _ =
            rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
        crate::sys::signals::suffer(signal);
    }
    report.exit_code
}
