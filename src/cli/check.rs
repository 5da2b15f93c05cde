//! `sbx check`.

use std::io::Write;

use crate::report::findings;
use crate::service::check::Judged;
use crate::verdict::Decision;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_args: Args) -> anyhow::Result<u8> {
    anyhow::bail!("`sbx check` is not built yet")
}

/// Prints a verdict on stdout, and gives `check`'s exit status.
pub fn report_verdict(judged: &Judged, json: bool) -> anyhow::Result<u8> {
    let (verdict, mut out) = (&judged.verdict, std::io::stdout().lock());
    if json {
        writeln!(out, "{}", serde_json::to_string(verdict)?)?;
    } else {
        writeln!(out, "{}{}", findings::render(judged), verdict.tier)?;
    }
    Ok(u8::from(verdict.decision != Decision::Allow))
}
