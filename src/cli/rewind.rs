//! `sbx rewind`.

use std::path::PathBuf;

const EXAMPLES: &str = "\
It changes nothing by itself: it makes a stage, for `sbx changes diff` and `apply`.

Examples:
  sbx rewind --list          the checkpoints, and what changed between them
  sbx rewind                 back to the start of the last run
  sbx rewind --to 1h src     only src, as it was an hour ago
  sbx rewind . .git          also later edits, and the branches that were moved";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only these files and folders, even if they changed after the run ended [default: all]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A checkpoint, or how long ago: 20m, 1h [default: the start of the last run]
    #[arg(long, value_name = "ID|DURATION")]
    to: Option<String>,
    /// List this workspace's checkpoints, the latest first
    #[arg(long, conflicts_with_all = ["paths", "to"])]
    list: bool,
    /// Remove all of this workspace's checkpoints
    #[arg(long, conflicts_with_all = ["paths", "to", "list", "json"])]
    forget: bool,
    /// Print a line of JSON: the result, or with --list each checkpoint
    #[arg(long)]
    json: bool,
}

#[cfg(not(target_os = "linux"))]
pub fn main(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!("only Linux keeps checkpoints; for a run with --target, rewind on the target")
}

#[cfg(target_os = "linux")]
pub use linux::main;

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{BufWriter, Write};
    use std::path::PathBuf;

    use anyhow::{Result, bail};
    use serde_json::{Value, json};

    use super::Args;
    use crate::api::{Checkpoint, Rewind, Stage};
    use crate::output::terminal::say;
    use crate::policy::units::parse_duration;

    pub fn main(args: Args) -> Result<u8> {
        let mut out = BufWriter::new(std::io::stdout().lock());
        if args.forget {
            let had_any = Checkpoint::forget_all(".")?;
            say(if had_any { "removed this workspace's checkpoints" } else { NONE });
        } else if args.list {
            list(args.json, &mut out)?;
        } else {
            let done = going_to(args.to)?.only(args.paths).stage()?;
            if args.json {
                let result = json!({
                    "checkpoint": done.checkpoint, "staged": done.staged,
                    "left_alone": names(&done.left_alone), "notices": done.messages,
                });
                writeln!(out, "{result}")?;
            } else {
                done.messages.iter().for_each(say);
            }
        }
        out.flush()?;
        Ok(0)
    }

    const NONE: &str = "this workspace has no checkpoints";

    /// An id has the form of a stage's, and wins over a duration such as `1234567d`.
    fn going_to(to: Option<String>) -> Result<Rewind> {
        let rewind = Rewind::new(".");
        let Some(to) = to else { return Ok(rewind) };
        match parse_duration(&to) {
            _ if Stage::is_id(&to) => Ok(rewind.to(to)),
            // A bare number is more likely the start of an id than seconds.
            Ok(time) if to.contains(|c: char| c.is_alphabetic()) => Ok(rewind.by(time)),
            _ => bail!(
                "--to: `{to}` is neither an id from `sbx rewind --list` nor a duration such as 20m or 1h"
            ),
        }
    }

    fn list(as_json: bool, out: &mut impl Write) -> Result<()> {
        let (all, notices) = Checkpoint::list_with_notices(".")?;
        notices.iter().for_each(say);
        if all.is_empty() && notices.is_empty() && !as_json {
            say(NONE);
        }
        for it in all {
            if !as_json {
                writeln!(out, "{}", it.lines().join("\n"))?;
                continue;
            }
            let line = json!({
                "id": it.id, "time": format!("{:.0}", jiff::Timestamp::try_from(it.time)?),
                "moment": it.moment, "command": it.command,
                "added": names(&it.added), "modified": names(&it.modified),
                "deleted": names(&it.deleted), "left_out": names(&it.left_out),
            });
            writeln!(out, "{line}")?;
        }
        Ok(())
    }

    fn names(paths: &[PathBuf]) -> Value {
        paths.iter().map(|path| path.to_string_lossy()).collect()
    }
}
