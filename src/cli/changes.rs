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
    use std::path::Path;

    use anyhow::Result;

    use super::{Action, Args, Choice};
    use crate::api::{DiffOptions, Error, ErrorKind, Stage, StageEntry};
    use crate::output::terminal::{Painter, escape, say};

    const UNDO_CONFLICT: u8 = 1;

    pub fn main(args: Args) -> Result<u8> {
        let stdout = std::io::stdout();
        let mut out = BufWriter::new(stdout.lock());
        match args.action {
            Action::List { all, applied, json } => {
                let folder = (!all).then_some(Path::new("."));
                let list = if applied { Stage::list_applied(folder) } else { Stage::list(folder) }?;
                for entry in list.stages {
                    write_entry(entry, all, json, &mut out)?;
                }
                out.flush()?;
                list.damaged.iter().for_each(say);
            }
            Action::Diff { stat, choice } => {
                let color = Painter::for_stream(&stdout).enabled;
                let for_terminal = stdout.is_terminal();
                let options = DiffOptions { stat, color, for_terminal, fold_ignored: for_terminal };
                choose(choice, Stage::latest)?.diff(options, &mut out)?;
            }
            Action::Apply(choice) => drop(choose(choice, Stage::latest)?.apply()?),
            Action::Undo(choice) => match choose(choice, Stage::last_applied)?.undo() {
                Err(error) if error.kind() == ErrorKind::Conflict => {
                    say(error);
                    return Ok(UNDO_CONFLICT);
                }
                other => drop(other?),
            },
            Action::Discard { id } => {
                let stage = id.map_or_else(|| Stage::latest("."), |id| Stage::open(&id))?;
                let said = format!("discarded {}", stage.id());
                stage.discard()?;
                say(said);
            }
        }
        Ok(0)
    }

    /// A first word that looks like an ID is one. `./` makes it a path.
    fn choose(
        Choice { words }: Choice,
        default: fn(&'static str) -> Result<Stage, Error>,
    ) -> Result<Stage> {
        let id = words.first().and_then(|word| word.to_str()).filter(|word| Stage::is_id(word));
        let stage = match id {
            Some(id) => Stage::open(id)?.only(&words[1..]),
            None => default(".")?.only(&words),
        };
        Ok(stage.on_notice(|line| say(line)))
    }

    fn write_entry(entry: StageEntry, all: bool, json: bool, out: &mut impl Write) -> Result<()> {
        let StageEntry { id, command, changes, .. } = entry;
        let workspace = entry.workspace.to_string_lossy();
        let started = jiff::Timestamp::try_from(entry.started)?;
        if json {
            let time = format!("{started:.0}");
            let applied = entry.applied.map(jiff::Timestamp::try_from).transpose()?;
            let stage = serde_json::json!({
                "id": id, "time": time, "workspace": workspace, "command": command, "changes": changes,
                "applied": applied.map(|time| format!("{time:.0}")),
            });
            return Ok(writeln!(out, "{stage}")?);
        }
        let time = started.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R");
        let place = if all { format!("{}  ", escape(&workspace)) } else { String::new() };
        writeln!(out, "{id}  {time}  {place}{}", escape(&command))?;
        if let Some(verb) = entry.interrupted {
            writeln!(out, "  unfinished {verb}; `sbx changes {verb} {id}` completes it")?;
        }
        match changes {
            Some(changes) => changes.lines().iter().try_for_each(|it| writeln!(out, "  {it}"))?,
            None => writeln!(out, "  unfinished")?,
        }
        Ok(())
    }
}
