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
    use std::time::Duration;

    use anyhow::Result;
    use serde_json::json;

    use super::{Ps, Stop};
    use crate::api::Named;
    use crate::output::terminal::{escape, say};
    use crate::policy::units::format_duration;

    pub fn ps(args: Ps) -> Result<u8> {
        let mut rows =
            vec![["NAME", "PROFILE", "AGE", "PROCESSES", "MEMORY", "WORKSPACE"].map(String::from)];
        let mut out = std::io::stdout().lock();
        for Named { name, workspace, profile, started, processes, memory, .. } in Named::list()? {
            let age = started.elapsed().unwrap_or_default().as_secs();
            let workspace = workspace.to_string_lossy().into_owned();
            if args.json {
                let row = json!({ "name": name, "workspace": workspace, "profile": profile, "age_ms": age * 1000, "processes": processes, "memory": memory });
                writeln!(out, "{row}")?;
                continue;
            }
            let age =
                format_duration(Duration::from_secs(if age < 60 { age } else { age / 60 * 60 }));
            let size = bytesize::ByteSize(memory).to_string();
            rows.push(
                [name, profile, age, processes.to_string(), size, workspace]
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
        let all = match &args.name {
            Some(name) => vec![Named::stop(".", name)],
            None => Named::stop_all()?,
        };
        let mut status = 0;
        for result in all {
            match result {
                Ok(stopped) => {
                    stopped.notices.iter().for_each(say);
                    if let Some(name) = args.name.as_ref().filter(|_| !stopped.was_running) {
                        say(format!(
                            "no sandbox {name} runs in this workspace; `sbx ps` lists all"
                        ));
                    }
                }
                Err(error) => {
                    say(error);
                    status = crate::cli::COULD_NOT_DO_THE_JOB;
                }
            }
        }
        Ok(status)
    }
}
