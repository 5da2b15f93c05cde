//! Runs of the audit log, for a person.

#[cfg(target_os = "linux")]
pub mod job;
mod layout;
mod sections;
mod totals;

use std::io::Write;

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::audit::{Receiver, Run};
use crate::output::terminal::escape;
pub use sections::{result, took};
pub use totals::{AuditTotals, may_lack_hosts};

/// How runs of the audit log are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum AuditFormat {
    /// For a terminal
    #[default]
    Text,
    /// For a job's summary or a ticket
    Markdown,
    /// An object for each run, one on a line
    Json,
}

/// Gives the same runs to each receiver that it is called with.
pub type Source<'a> = &'a mut dyn FnMut(Receiver) -> Result<()>;

pub fn totals(source: Source) -> Result<AuditTotals> {
    let mut totals = AuditTotals::default();
    source(&mut |runs| {
        runs.iter().for_each(|run| totals.add(run));
        Ok(())
    })?;
    Ok(totals)
}

/// Returns how many runs it wrote. Those of a `task` are led by what they did together.
pub fn write(
    source: Source,
    task: Option<&str>,
    format: AuditFormat,
    out: &mut dyn Write,
) -> Result<u64> {
    let lay_out = if format == AuditFormat::Markdown { layout::markdown } else { layout::text };
    let mut gap = "";
    if let Some(task) = task.filter(|_| format != AuditFormat::Json) {
        let totals = totals(source)?;
        if totals.runs == 0 {
            return Ok(0);
        }
        out.write_all(lay_out(&sections::of_task(task, &totals)).as_bytes())?;
        gap = "\n";
    }
    let zone = TimeZone::system();
    let mut count = 0;
    source(&mut |runs| {
        for run in runs {
            match format {
                AuditFormat::Json => writeln!(out, "{}", json(run)?)?,
                _ => write!(out, "{gap}{}", lay_out(&sections::of_run(run, &zone)))?,
            }
            gap = "\n";
            count += 1;
        }
        Ok(())
    })?;
    out.flush()?;
    Ok(count)
}

/// JSON may hold DEL, C1 controls and direction overrides raw, but a terminal acts on them.
pub fn json(run: &Run) -> Result<String> {
    let json = serde_json::to_string(run)?;
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c < '\x7f' || escape(c.encode_utf8(&mut [0; 4])).starts_with(c) {
            true => escaped.push(c),
            false => escaped += &format!("\\u{:04x}", u32::from(c)),
        }
    }
    Ok(escaped)
}
