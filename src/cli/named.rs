//! `sbx ps` and `sbx stop`.

use crate::policy::units::parse_name;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  sbx ps\n  sbx ps --json")]
pub struct Ps {
    /// Print a line of JSON for each sandbox
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Its stage and its leftovers are kept.\n\nExamples:\n  sbx stop dev\n  sbx stop --all"
)]
pub struct Stop {
    /// A sandbox of this workspace
    #[arg(value_parser = parse_name, required_unless_present = "all")]
    name: Option<String>,
    /// Stop those of every workspace
    #[arg(long, conflicts_with = "name")]
    all: bool,
}

#[cfg(not(target_os = "linux"))]
pub use elsewhere::{fail as ps, fail as stop};
#[cfg(target_os = "linux")]
pub use linux::{ps, stop};

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    pub fn fail<T>(_: T) -> anyhow::Result<u8> {
        anyhow::bail!("only Linux has named sandboxes")
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::Write;
    use std::time::{Duration, SystemTime};

    use anyhow::{Context, Result};
    use serde_json::json;

    use super::{Ps, Stop};
    use crate::host::{Dirs, Place};
    use crate::output::terminal::{escape, say};
    use crate::policy::units::format_duration;
    use crate::service::run::named::{Name, Status};

    pub fn ps(args: Ps) -> Result<u8> {
        let all =
            Name::all(&Dirs::from_env())?.iter().map(Name::status).collect::<Result<Vec<_>>>()?;
        let mut all: Vec<Status> = all.into_iter().flatten().collect();
        all.sort_by_key(|status| status.about.started);
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
        let mut rows =
            vec![["NAME", "PROFILE", "AGE", "PROCESSES", "MEMORY", "WORKSPACE"].map(String::from)];
        let mut out = std::io::stdout().lock();
        for Status { about, processes, memory } in all {
            let age = now.saturating_sub(about.started);
            if args.json {
                let (name, workspace, profile) = (about.name, about.workspace, about.profile);
                let row = json!({ "name": name, "workspace": workspace, "profile": profile, "age_ms": age * 1000, "processes": processes, "memory": memory });
                writeln!(out, "{row}")?;
                continue;
            }
            let age =
                format_duration(Duration::from_secs(if age < 60 { age } else { age / 60 * 60 }));
            let size = bytesize::ByteSize(memory).to_string();
            rows.push(
                [about.name, about.profile, age, processes.to_string(), size, about.workspace]
                    .map(|cell| escape(&cell).into()),
            );
        }
        let width =
            |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for row in rows.iter().filter(|_| rows.len() > 1) {
            let cells =
                row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}  ", width(column)));
            writeln!(out, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(0)
    }

    /// Stopping what does not run is no failure, so that a script can always end with it.
    pub fn stop(args: Stop) -> Result<u8> {
        let names = match &args.name {
            Some(name) => vec![Name::new(name, &Place::find(None)?)?],
            None => Name::all(&Dirs::from_env())?,
        };
        for name in names {
            let has_run = name.stop().context("cannot stop the sandbox")?;
            name.take_words().iter().for_each(say);
            if let Some(label) = args.name.as_ref().filter(|_| !has_run) {
                say(format_args!("no sandbox {label} runs in this workspace; `sbx ps` lists all"));
            }
        }
        Ok(0)
    }
}
