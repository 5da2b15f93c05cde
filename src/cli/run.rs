//! `sbx run`.

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use clap::ValueHint;

use super::options::{PolicyOptions, RequestOptions};
use crate::remote;
use crate::report::terminal::say;
use crate::scan::Subject;
use crate::service::check::{self, Approval, Ask};
use crate::service::run::{
    self, Control, DEFAULT_CAPTURE, Input, Output, Report, Request, Staging, Wiring,
};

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
    #[command(flatten)]
    request: RequestOptions,
    #[command(flatten)]
    policy: PolicyOptions,
}

impl Args {
    pub fn plain(command: Vec<OsString>) -> Self {
        Self { command, ..Self::default() }
    }
}

pub fn main(args: Args) -> Result<u8> {
    let subject =
        args.text.clone().map_or_else(|| Subject::Argv(args.command.clone()), Subject::Shell);
    if args.request.dry_run {
        let place = args.request.place()?;
        let target = args.request.find_target(&place)?;
        let policy = args.policy.resolve_for(target.as_ref(), &place)?;
        let judged = match &target {
            Some(target) => remote::judge(target, &subject, &policy, &place)?,
            None => check::judge(&subject, &policy, &place)?,
        };
        return super::check::report_verdict(&judged, args.request.json);
    }
    Ok(finish(&execute(&args, subject).unwrap_or_else(Report::failed), args.request.json))
}

fn execute(args: &Args, subject: Subject) -> Result<Report> {
    let options = &args.request;
    let place = options.place()?;
    let target = options.find_target(&place)?;
    let policy = args.policy.resolve_for(target.as_ref(), &place)?;
    let cap =
        options.max_output.map_or(DEFAULT_CAPTURE, |cap| cap.try_into().unwrap_or(usize::MAX));
    let output = if options.json { Output::Capture(cap) } else { Output::Inherit };
    let ids = options.approve.iter().cloned().collect();
    let request = Request {
        subject,
        task: options.task(),
        approval: &Approval { yes: options.auto_approve()?, ids, ask: Ask::Terminal },
        keep_fds: options.keep_fd.clone(),
        staging: if options.stage { Staging::Hold } else { Staging::Off },
        explain: options.explain,
        wiring: Wiring {
            input: Input::Inherit,
            output,
            control: Control::Signals,
            detached: false,
        },
        notify: &|line| say(line),
    };
    Ok(match &target {
        Some(target) => remote::run(target, request, &policy, &place),
        None => run::run(request, &policy, &place),
    })
}

/// Prints the report, and ends as the command did.
pub fn finish(report: &Report, json: bool) -> u8 {
    if json {
        let mut out = std::io::BufWriter::new(std::io::stdout().lock());
        let _ = serde_json::to_writer(&mut out, report)
            .map(|()| writeln!(out).and_then(|()| out.flush()));
    } else {
        report.error.iter().chain(&report.hints).for_each(say);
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
