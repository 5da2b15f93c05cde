//! `sbx changes`.

use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  sbx run --stage -- cargo fmt    hold the command's changes
  sbx changes diff                read them
  sbx changes apply src/main.rs   take one file
  sbx changes discard             drop the rest";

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

#[cfg(not(target_os = "linux"))]
pub fn main(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!("only Linux can stage a run, so there are no changes here")
}

#[cfg(target_os = "linux")]
pub use linux::main;

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{BufWriter, IsTerminal, Write};
    use std::path::PathBuf;

    use anyhow::{Context, Result};

    use super::{Action, Args, Choice};
    use crate::changes::{Header, Look, Review, Stored};
    use crate::host::Place;
    use crate::output::terminal::{Painter, escape, say};

    pub fn main(args: Args) -> Result<u8> {
        let place = Place::find(None)?;
        let stdout = std::io::stdout();
        let mut out = BufWriter::new(stdout.lock());
        let notes = match args.action {
            Action::List { all, json } => list(&place, all, json, &mut out)?,
            Action::Diff { stat, choice } => {
                let (stored, paths) = choose(&place, choice)?;
                let painter = Painter::for_stream(&stdout);
                let look = Look { painter, for_eyes: painter.enabled || stdout.is_terminal() };
                let show = if stat { Review::stat } else { Review::diff };
                show(&Review::to_read(stored)?, &paths, look, &mut out)?
            }
            Action::Apply(choice) => {
                let (stored, paths) = choose(&place, choice)?;
                vec![
                    Review::to_apply(stored)?
                        .apply(&paths, |_extras, _workspace| Ok(Vec::new()))?,
                ]
            }
            Action::Discard { id } => {
                let stored = find(&place, id.as_deref())?;
                stored.discard()?;
                vec![format!("discarded {}", stored.id)]
            }
        };
        out.flush()?;
        notes.iter().for_each(say);
        Ok(0)
    }

    /// The latest first. A stage that cannot be read is reported, and stops no other.
    fn stages(place: &Place, everywhere: bool) -> Result<Vec<(Stored, Header)>> {
        let mut stages = Vec::new();
        for stored in Stored::all(&place.dirs)? {
            match stored.header() {
                Ok(header) if everywhere || header.workspace == place.base() => {
                    stages.push((stored, header))
                }
                Ok(_) => {}
                Err(error) => say(error),
            }
        }
        stages.sort_by_key(|(_, header)| std::cmp::Reverse(header.started));
        Ok(stages)
    }

    fn find(place: &Place, id: Option<&str>) -> Result<Stored> {
        let Some(id) = id else {
            let latest = stages(place, false)?.into_iter().next().map(|(stored, _)| stored);
            return latest.context(
                "nothing is staged in this workspace; `sbx run --stage -- CMD` stages a run",
            );
        };
        let stored = Stored::all(&place.dirs)?.into_iter().find(|stored| stored.id == id);
        stored
            .with_context(|| format!("there is no stage {id}; `sbx changes list --all` lists them"))
    }

    /// A first word that looks like an ID is one. `./` makes it a path.
    fn choose(place: &Place, Choice { words }: Choice) -> Result<(Stored, Vec<PathBuf>)> {
        let id = words.first().and_then(|word| word.to_str()).filter(|word| Stored::is_id(word));
        let paths = words.iter().skip(id.iter().count()).map(|path| place.cwd.join(path));
        Ok((find(place, id)?, paths.collect()))
    }

    fn list(place: &Place, all: bool, json: bool, out: &mut impl Write) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for (stored, Header { workspace, command, started, .. }) in stages(place, all)? {
            let summary = stored.summary().map_err(|error| notes.push(error.to_string()));
            let (id, summary, workspace) =
                (stored.id, summary.ok().flatten(), workspace.to_string_lossy());
            let started = jiff::Timestamp::try_from(started)?;
            if json {
                let time = format!("{started:.0}");
                let stage = serde_json::json!({
                    "id": id, "time": time, "workspace": workspace, "command": command, "changes": summary,
                });
                writeln!(out, "{stage}")?;
                continue;
            }
            let time = started.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R");
            let place = if all { format!("{}  ", escape(&workspace)) } else { String::new() };
            writeln!(out, "{id}  {time}  {place}{}", escape(&command))?;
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
