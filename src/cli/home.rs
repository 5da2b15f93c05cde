//! `sbx home`.

use std::path::PathBuf;

use crate::policy::units::parse_name;

const EXAMPLES: &str = "\
Examples:
  sbx home list
  sbx home remove claude";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List this workspace's homes, and where their files are
    #[command(after_help = "Examples:\n  sbx home list\n  sbx home list --all --json")]
    List {
        /// List those of every workspace
        #[arg(long)]
        all: bool,
        /// Print a line of JSON for each
        #[arg(long)]
        json: bool,
    },
    /// Delete a home and all that is in it
    #[command(after_help = "Examples:\n  sbx home remove work\n  sbx home remove work -C ~/old")]
    Remove {
        /// As it was given to --home
        #[arg(value_parser = parse_name)]
        name: String,
        /// That of this workspace, which need not exist any more
        #[arg(short = 'C', value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        directory: Option<PathBuf>,
    },
}

#[cfg(not(target_os = "linux"))]
pub fn main(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!("homes stay on the Linux machine that ran the command; run this there")
}

#[cfg(target_os = "linux")]
pub fn main(args: Args) -> anyhow::Result<u8> {
    use std::io::Write;

    use anyhow::Context;

    use crate::homes::Home;
    use crate::host::Place;
    use crate::output::terminal::{escape, say};
    use crate::plan::LastingHome;

    let place = Place::find(None)?;
    match args.action {
        Action::List { all, json } => {
            for home in Home::all(&place.dirs)? {
                let (name, workspace) = (&home.record.name, &home.record.workspace);
                let path = home.files().to_string_lossy().into_owned();
                let line = match LastingHome::folder_for(&place.dirs, place.base(), name)? {
                    own if own != home.folder && !all => continue,
                    _ if json => {
                        serde_json::json!({"name": name, "workspace": workspace, "path": path})
                            .to_string()
                    }
                    _ => escape(&format!("{name}  {workspace}  {path}")).into(),
                };
                writeln!(std::io::stdout(), "{line}")?;
            }
        }
        Action::Remove { name, directory } => {
            let workspace: PathBuf = match directory.map(|folder| place.cwd.join(folder)) {
                Some(gone) if !gone.exists() => gone.components().collect(),
                folder => Place::find(folder.as_deref())?.base().into(),
            };
            let folder = LastingHome::folder_for(&place.dirs, &workspace, &name)?;
            let shown = workspace.display();
            anyhow::ensure!(folder.exists(), "{shown} has no home {name}; see `sbx home list`");
            Home::remove(&folder).with_context(|| format!("cannot remove the home {name}"))?;
            say(format_args!("removed the home {name} of {shown}"));
        }
    }
    Ok(0)
}
