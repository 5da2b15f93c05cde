//! `sbx changes`.

use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  sbx run --stage -- cargo fmt    hold the command's changes
  sbx changes diff                read them
  sbx changes apply src/main.rs   take one file
  sbx changes discard             drop the rest
  sbx changes undo                take that apply back";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List this workspace's stages, the latest first
    #[command(after_help = "Examples:\n  sbx changes list --all")]
    List {
        /// List those of every workspace
        #[arg(long)]
        all: bool,
        /// List those that have been applied, and can be undone
        #[arg(long)]
        applied: bool,
        /// Print a line of JSON for each stage
        #[arg(long)]
        json: bool,
    },
    /// Print a stage as a patch that `git apply` accepts
    #[command(
        after_help = "Examples:\n  sbx changes diff --stat\n  sbx changes diff src > src.patch"
    )]
    Diff {
        /// Print a line for each file
        #[arg(long)]
        stat: bool,
        #[command(flatten)]
        choice: Choice,
    },
    /// Make a stage's changes in the workspace, unless those files were edited since
    #[command(after_help = "Examples:\n  sbx changes apply\n  sbx changes apply 5f0c2a91 src docs")]
    Apply(Choice),
    /// Take back an apply of the last seven days, unless those files were edited since
    #[command(after_help = "Exit status:\n  1 if an edit is in the way.\n\n\
        Examples:\n  sbx changes undo\n  sbx changes undo 5f0c2a91 src")]
    Undo(Choice),
    /// Throw a stage away
    #[command(after_help = "Examples:\n  sbx changes discard 5f0c2a91")]
    Discard {
        /// The stage [default: this workspace's latest]
        id: Option<String>,
    },
}

#[derive(Debug, clap::Args)]
struct Choice {
    /// A stage's ID [default: this workspace's latest], then files or folders [default: all]
    #[arg(value_name = "ID|PATH")]
    words: Vec<PathBuf>,
}

#[cfg(not(unix))]
pub fn main(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!("only Linux and macOS keep stages, so there are no changes here")
}

#[cfg(unix)]
pub use unix::main;

#[cfg(unix)]
mod unix {
    use std::io::{BufWriter, IsTerminal, Write};
    use std::path::PathBuf;

    use anyhow::{Context, Result};

    use super::{Action, Args, Choice};
    use crate::changes::{Doing, Header, Journal, Look, Review, Stored};
    use crate::host::Place;
    use crate::output::terminal::{Painter, escape, say};
    use crate::service::changes;

    pub fn main(args: Args) -> Result<u8> {
        let place = Place::find(None)?;
        Stored::remove_expired(&place.dirs);
        let stdout = std::io::stdout();
        let mut out = BufWriter::new(stdout.lock());
        let notes = match args.action {
            Action::List { all, applied, json } => list(&place, all, applied, json, &mut out)?,
            Action::Diff { stat, choice } => {
                let (stored, paths) = choose(&place, choice, false)?;
                let painter = Painter::for_stream(&stdout);
                let look = Look { painter, for_eyes: painter.enabled || stdout.is_terminal() };
                let show = if stat { Review::stat } else { Review::diff };
                show(&Review::to_read(stored)?, &paths, look, &mut out)?
            }
            Action::Apply(choice) => {
                let (stored, paths) = choose(&place, choice, false)?;
                return changes::apply(stored, &paths, &place);
            }
            Action::Undo(choice) => {
                let (stored, paths) = choose(&place, choice, true)?;
                return changes::undo(stored, &paths, &place);
            }
            Action::Discard { id } => {
                let stored = find(&place, id.as_deref(), false)?;
                let said = format!("discarded {}", stored.id);
                stored.discard()?;
                vec![said]
            }
        };
        out.flush()?;
        notes.iter().for_each(say);
        Ok(0)
    }

    /// Those with something `applied`, or something that is not, the latest first. A stage that
    /// cannot be read is reported, and stops no other.
    fn stages(
        place: &Place,
        everywhere: bool,
        applied: bool,
    ) -> Result<Vec<(Stored, Header, Journal)>> {
        let mut stages = Vec::new();
        for stored in Stored::all(&place.dirs)? {
            match stored.header() {
                Ok(header) if everywhere || header.workspace == place.base() => {
                    // It fails again, and is reported, when that stage is opened.
                    let journal = stored.journal().unwrap_or_default();
                    stages.push((stored, header, journal));
                }
                Ok(_) => {}
                Err(error) => say(error),
            }
        }
        stages.retain(|(_, _, journal)| match applied {
            true => journal.last_applied().is_some() && !journal.has_expired(),
            false => !journal.is_spent || journal.doing.is_some(),
        });
        stages.sort_by_key(|(_, header, journal)| {
            std::cmp::Reverse(journal.last_applied().filter(|_| applied).unwrap_or(header.started))
        });
        Ok(stages)
    }

    /// With no `id`, the one whose `apply` or `undo` was interrupted, or else the latest.
    fn find(place: &Place, id: Option<&str>, applied: bool) -> Result<Stored> {
        let Some(id) = id else {
            let stages = stages(place, false, applied)?.into_iter();
            let first = stages.min_by_key(|(_, _, journal)| journal.doing.is_none());
            return first.map(|(stored, ..)| stored).context(match applied {
                true => "nothing was applied in this workspace in the last seven days",
                false => {
                    "nothing is staged in this workspace; `sbx run --stage -- CMD` stages a run"
                }
            });
        };
        Stored::find(&place.dirs, id)
    }

    /// A first word that looks like an ID is one. `./` makes it a path.
    fn choose(
        place: &Place,
        Choice { words }: Choice,
        applied: bool,
    ) -> Result<(Stored, Vec<PathBuf>)> {
        let id = words.first().and_then(|word| word.to_str()).filter(|word| Stored::is_id(word));
        let paths = words.iter().skip(id.iter().count()).map(|path| place.cwd.join(path));
        Ok((find(place, id, applied)?, paths.collect()))
    }

    fn list(
        place: &Place,
        all: bool,
        applied: bool,
        json: bool,
        out: &mut impl Write,
    ) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for (stored, Header { workspace, command, started, .. }, journal) in
            stages(place, all, applied)?
        {
            let summary = stored.summary(applied).map_err(|error| notes.push(error.to_string()));
            let (id, summary, workspace) =
                (stored.id, summary.ok().flatten(), workspace.to_string_lossy());
            let started = jiff::Timestamp::try_from(started)?;
            if json {
                let time = format!("{started:.0}");
                let applied = journal.last_applied().map(jiff::Timestamp::try_from).transpose()?;
                let stage = serde_json::json!({
                    "id": id, "time": time, "workspace": workspace, "command": command, "changes": summary,
                    "applied": applied.map(|time| format!("{time:.0}")),
                });
                writeln!(out, "{stage}")?;
                continue;
            }
            let time = started.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R");
            let place = if all { format!("{}  ", escape(&workspace)) } else { String::new() };
            writeln!(out, "{id}  {time}  {place}{}", escape(&command))?;
            if let Some(doing) = journal.doing {
                let verb = if doing == Doing::Apply { "apply" } else { "undo" };
                writeln!(out, "  unfinished {verb}; `sbx changes {verb} {id}` completes it")?;
            }
            match summary {
                Some(summary) => {
                    summary.lines().iter().try_for_each(|line| writeln!(out, "  {line}"))?
                }
                None => writeln!(out, "  unfinished")?,
            }
        }
        Ok(notes)
    }
}
