//! Checks shell text and runs it in a sandbox, asking on stdin if it is risky.
//!
//!     cargo run --example embed -- 'echo hello'

use std::process::ExitCode;
use std::time::Duration;

use sbx::{Command, Sandbox, Verdict};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    // First of all: the sandbox starts this same program again, as its first process.
    sbx::init();

    let text = std::env::args().nth(1).ok_or("usage: embed 'SHELL TEXT'")?;
    let sandbox =
        Sandbox::builder().env("GREETING=hello").timeout(Duration::from_secs(60)).load()?;
    let command = Command::shell(text).task("embed").on_ask(ask);

    let verdict = sandbox.check(&command)?;
    eprintln!("{}: {:?}", verdict.tier, verdict.decision);

    let report = sandbox.run(command);
    print!("{}", report.stdout);
    eprint!("{}", report.stderr);
    for line in report.notices.iter().chain(&report.error).chain(&report.hints) {
        eprintln!("{line}");
    }
    Ok(report.exit_code.into())
}

fn ask(verdict: &Verdict) -> bool {
    for finding in &verdict.findings {
        eprintln!("{}: {}", finding.rule, finding.message);
    }
    eprint!("run it? [y/N] ");
    std::io::stdin().lines().next().is_some_and(|answer| answer.is_ok_and(|text| text == "y"))
}
