//! `sbx run`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::command_args::CommandArgs;
use super::options::{PolicyOptions, RequestOptions};
use crate::Report;
use crate::agent::protect;
use crate::api::{Command, Sandbox, Stream};
use crate::host::Place;
use crate::output::terminal::{say, stop_waiting_at};
use crate::policy::Agent;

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
    #[command(flatten)]
    what: CommandArgs,
    /// With --json: first print a line of JSON for each piece of output, as it comes
    #[arg(long, requires = "json")]
    stream: bool,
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
        Self { what: CommandArgs { command, text: None }, ..Self::default() }
    }

    fn sandbox(&self) -> Result<Sandbox> {
        let Some((agent, folder)) = self.for_agent.zip(self.for_agent_in.clone()) else {
            return self.request.sandbox(&self.policy);
        };
        let mut session = self.policy.builder(Some(folder))?.load()?;
        protect::settings(&mut session, agent, true)?;
        Ok(session.start_in(Place::find(None)?.cwd)?)
    }

    fn command(&self) -> Command {
        let CommandArgs { command, text } = &self.what;
        text.as_ref().map_or_else(|| Command::new(command), Command::shell)
    }
}

pub fn main(args: Args) -> Result<u8> {
    if args.request.dry_run {
        let assessment = args.sandbox()?.assess(&args.command())?;
        return super::check::report_verdict(assessment, args.request.json);
    }
    Ok(finish(&execute(&args).unwrap_or_else(Report::failed), args.request.json))
}

fn execute(args: &Args) -> Result<Report> {
    execute_in(&args.sandbox()?, args)
}

pub fn execute_in(sandbox: &Sandbox, args: &Args) -> Result<Report> {
    let options = &args.request;
    // A stderr that nobody reads must not hold sbx past the command's time.
    if let Some(timeout) = sandbox.timeout()
        && let Some(deadline) = Instant::now().checked_add(timeout.saturating_add(SLOW_READER))
    {
        stop_waiting_at(deadline);
    }
    let mut command = args.command().in_foreground().on_notice(|line| say(line));
    command = match options.max_output {
        _ if !options.json => command.inherit_output(),
        Some(cap) => command.max_output(cap.try_into().unwrap_or(usize::MAX)),
        None => command,
    };
    command = options.keep_fd.iter().copied().fold(command, Command::keep_fd);
    command = options.task().into_iter().fold(command, Command::task);
    command = options.approve.iter().fold(command, Command::approve);
    // Under an agent, the model may hold the other end of the terminal.
    if args.for_agent_in.is_none() {
        command = command.ask_on_terminal();
        if options.auto_approve()? {
            command = command.approve_all();
        }
    }
    if options.stage {
        command = command.stage();
    }
    if options.explain {
        command = command.explain();
    }
    if !args.stream {
        return Ok(sandbox.run(command));
    }
    let decoder = || Mutex::new(encoding_rs::UTF_8.new_decoder_without_bom_handling());
    let decoders = Arc::new([decoder(), decoder()]);
    let during = Arc::clone(&decoders);
    let report =
        sandbox.run(command.on_output(move |stream, bytes| print_piece(&during, stream, bytes)));
    for stream in [Stream::Stdout, Stream::Stderr] {
        print_piece(&decoders, stream, &[]);
    }
    Ok(report)
}

/// A character that is cut in two waits for its other half. No `bytes` at all end the stream.
fn print_piece(decoders: &[Mutex<encoding_rs::Decoder>; 2], stream: Stream, bytes: &[u8]) {
    let (decoder, name) = match stream {
        Stream::Stdout => (&decoders[0], "stdout"),
        Stream::Stderr => (&decoders[1], "stderr"),
    };
    let mut decoder = decoder.lock().unwrap_or_else(PoisonError::into_inner);
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
    let _ = decoder.decode_to_string(bytes, &mut text, bytes.is_empty());
    if !text.is_empty() {
        let line = format!("{}\n", serde_json::json!({ "stream": name, "text": text }));
        // The result goes the same way, and a failure is reported then.
        let _ = std::io::stdout().write_all(line.as_bytes());
    }
}

/// Prints the report, and ends as the command did.
pub fn finish(report: &Report, json: bool) -> u8 {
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
