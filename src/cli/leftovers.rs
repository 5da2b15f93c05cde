//! `sbx leftovers`.

use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  sbx leftovers list                    what the latest run here left
  sbx leftovers restore ../report.txt   put that where the command meant it to go
  sbx leftovers discard 5f0c2a91";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the files that a run left
    #[command(after_help = "Examples:\n  sbx leftovers list\n  sbx leftovers list --all")]
    List {
        /// The run [default: this workspace's latest that left anything]
        id: Option<String>,
        /// List the runs of every workspace, and not the files of one
        #[arg(long, conflicts_with = "id")]
        all: bool,
        /// Print a line of JSON for each file or run
        #[arg(long)]
        json: bool,
    },
    /// Put files or folders where the command meant them to go; nothing is overwritten
    #[command(after_help = "Exit status:\n  1 if a file was not restored.\n\n\
        Examples:\n  sbx leftovers restore ../build\n  sbx leftovers restore 5f0c2a91 ~/.local/bin/tool")]
    Restore {
        /// A run's ID [default: the newest of this workspace that has each path], then files or folders [default: only list]
        #[arg(value_name = "ID|PATH")]
        words: Vec<PathBuf>,
    },
    /// Throw a run's leftovers away
    #[command(after_help = "Examples:\n  sbx leftovers discard 5f0c2a91")]
    Discard {
        /// The run [default: this workspace's latest that left anything]
        id: Option<String>,
    },
}

#[cfg(not(target_os = "linux"))]
pub fn main(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!("leftovers stay on the Linux machine that ran the command; run this there")
}

#[cfg(target_os = "linux")]
pub use linux::main;

#[cfg(target_os = "linux")]
mod linux {
    use std::io::Write;
    use std::path::PathBuf;

    use anyhow::{Context, Result, ensure};
    use serde_json::json;

    use super::{Action, Args};
    use crate::folders::leftovers::{self, Class, Run};
    use crate::host::Place;
    use crate::output::terminal::{escape, say};
    use crate::report::leftovers::{by_cause, some_of};
    use crate::report::notices;

    pub fn main(args: Args) -> Result<u8> {
        let place = Place::find(None)?;
        for notice in crate::folders::recover(&place.dirs) {
            say(notices::line(&notice, &place.dirs));
        }
        let runs = leftovers::all_runs(&place.dirs)?;
        let choose = |id: Option<&str>| {
            match id {
            Some(id) => (runs.iter().find(|run| run.id == id))
                .with_context(|| format!("there are no leftovers {id}; they are kept for 7 days")),
            None => (runs.iter().find(|run| run.is_of(&place)))
                .context("no run in this workspace has left anything; `sbx leftovers list --all` lists the others"),
        }
        };
        match args.action {
            Action::List { all: true, json, .. } => list_runs(&runs, json)?,
            Action::List { id: None, .. } if choose(None).is_err() => {
                choose(None).err().into_iter().for_each(say)
            }
            Action::List { id, json, .. } => list_files(choose(id.as_deref())?, json)?,
            Action::Discard { id } => {
                let run = choose(id.as_deref())?;
                ensure!(
                    id.is_some() || run.class != Class::Moved,
                    "the latest leftovers hold the only copy of moved files, so name them: sbx \
                     leftovers discard {}",
                    run.id
                );
                run.discard(&place.dirs)?;
            }
            Action::Restore { words } => {
                let is_id = |word: &&str| {
                    word.len() == 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
                };
                let id = words.first().and_then(|word| word.to_str()).filter(is_id);
                let latest = choose(id)?;
                let is_meant = |run: &&Run| id.map_or(run.is_of(&place), |id| run.id == id);
                let runs: Vec<_> = runs.iter().filter(is_meant).cloned().collect();
                return restore(latest, &runs, &words[usize::from(id.is_some())..], &place);
            }
        }
        Ok(0)
    }

    fn restore(run: &Run, runs: &[Run], paths: &[PathBuf], place: &Place) -> Result<u8> {
        if paths.is_empty() {
            list_files(run, false)?;
            say(format_args!(
                "nothing was restored; name what you want: sbx leftovers restore {} PATH…",
                run.id
            ));
            return Ok(0);
        }
        let restored = leftovers::restore(runs, paths, place)?;
        for error in &restored.unread {
            say(format_args!("a run was passed over: {error}"));
        }
        say(format_args!(
            "restored {} file{}",
            restored.count,
            if restored.count == 1 { "" } else { "s" }
        ));
        for (why, paths) in by_cause(&restored.left) {
            say(format_args!(
                "not restored: {} ({why})",
                some_of(&paths, place.dirs.home.as_deref().unwrap_or("/".as_ref()))
            ));
        }
        if let Some(copy) = &restored.copy {
            say(format_args!("to look at what was kept: {}", copy.display()));
        }
        Ok((!restored.left.is_empty()).into())
    }

    fn list_files(run: &Run, json: bool) -> Result<()> {
        let (mut manifest, mut out) =
            (run.manifest()?, std::io::BufWriter::new(std::io::stdout().lock()));
        manifest.files.sort_by(|one, other| {
            (one.is_scratch, &one.path).cmp(&(other.is_scratch, &other.path))
        });
        if !json {
            writeln!(out, "{}  {}  {}", run.id, time(run), escape(&manifest.command))?;
        }
        for file in &manifest.files {
            let leftovers::Kept { path, bytes, is_scratch, .. } = file;
            let copy = run.files().join(file.place());
            let path = path.to_string_lossy();
            let from = file.origin().map(|from| from.to_string_lossy());
            if json {
                let copy = copy.to_string_lossy();
                writeln!(
                    out,
                    "{}",
                    json!({ "id": run.id, "path": path, "bytes": bytes, "scratch": is_scratch, "copy": copy, "from": from })
                )?;
            } else {
                let link =
                    copy.read_link().map(|to| format!(" -> {}", to.display())).unwrap_or_default();
                let from = from.map(|from| format!("  (moved from {from})")).unwrap_or_default();
                let kind = if *is_scratch { "  (scratch)" } else { "" };
                writeln!(
                    out,
                    "{:>10}  {}{kind}",
                    size(*bytes),
                    escape(&format!("{path}{link}{from}"))
                )?;
            }
        }
        if !json && std::io::IsTerminal::is_terminal(out.get_ref()) {
            writeln!(out, "Get a file or folder with: sbx leftovers restore {} PATH", run.id)?;
        }
        Ok(out.flush()?)
    }

    fn list_runs(runs: &[Run], json: bool) -> Result<()> {
        let mut out = std::io::stdout().lock();
        for run in runs {
            let command = run
                .manifest()
                .map_or_else(|error| format!("{error:#}"), |manifest| manifest.command);
            let Run { id, bytes, class, .. } = run;
            let is_scratch = *class == Class::Scratch;
            if json {
                writeln!(
                    out,
                    "{}",
                    json!({ "id": id, "time": time(run), "bytes": bytes, "scratch": is_scratch, "command": command, "expires": *class != Class::Moved })
                )?;
            } else {
                let kind = match class {
                    Class::Scratch => "(scratch) ",
                    Class::Work => "",
                    Class::Moved => "(the only copy) ",
                };
                writeln!(
                    out,
                    "{id}  {}  {:>10}  {kind}{}",
                    time(run),
                    size(*bytes),
                    escape(&command)
                )?;
            }
        }
        Ok(())
    }

    fn time(run: &Run) -> String {
        jiff::Timestamp::from_second(run.time.as_secs() as i64).unwrap_or_default().to_string()
    }

    fn size(bytes: u64) -> String {
        bytesize::ByteSize(bytes).to_string()
    }
}
