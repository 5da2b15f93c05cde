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

    use crate::api::Home;
    use crate::output::terminal::{escape, say};

    match args.action {
        Action::List { all, json } => {
            for Home { name, workspace, path, .. } in Home::list((!all).then_some(".".as_ref()))? {
                let [workspace, path] = [&workspace, &path].map(|it| it.to_string_lossy());
                let line = if json {
                    serde_json::json!({"name": name, "workspace": workspace, "path": path})
                        .to_string()
                } else {
                    escape(&format!("{name}  {workspace}  {path}")).into()
                };
                writeln!(std::io::stdout(), "{line}")?;
            }
        }
        Action::Remove { name, directory } => {
            let workspace = Home::remove(directory.unwrap_or(".".into()), &name)?;
            say(format_args!("removed the home {name} of {}", workspace.display()));
        }
    }
    Ok(0)
}
