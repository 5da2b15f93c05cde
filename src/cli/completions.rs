//! `sbx completions`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory, ValueHint};

use super::{Cli, manual};

/// Stands where a script asks sbx for the names of profiles, which clap cannot write.
const PROFILES: &str = "@PROFILES@";
/// Only plain characters get through, since bash expands the words of a completion.
const LIST_PROFILES: &str = "sbx profile list 2>/dev/null | grep -o '^[[:alnum:]_.-]*'";

const EXAMPLES: &str = "\
Examples:
  sbx completions bash > ~/.local/share/bash-completion/completions/sbx
  sbx completions zsh > ~/.zfunc/_sbx
  sbx completions fish > ~/.config/fish/completions/sbx.fish
  sbx completions --man ~/.local/share/man";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to print a script for
    #[arg(required_unless_present = "man", conflicts_with = "man")]
    shell: Option<Shell>,
    /// Write the man pages instead, into DIR/man1 and DIR/man5
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    man: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn main(args: Args) -> Result<u8> {
    if let Some(shell) = args.shell {
        std::io::stdout().write_all(script(shell).as_bytes())?;
    }
    if let Some(folder) = args.man {
        for (name, page) in manual::pages(Cli::command())? {
            let path = folder.join(name);
            (path.parent().map_or(Ok(()), std::fs::create_dir_all))
                .and_then(|()| std::fs::write(&path, page))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(0)
}

fn script(shell: Shell) -> String {
    let generated = |shell: clap_complete::Shell| {
        let mut bytes = Vec::new();
        clap_complete::generate(shell, &mut offered(&Cli::command()), "sbx", &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    match shell {
        Shell::Bash => {
            let script = generated(clap_complete::Shell::Bash)
                .replace(&format!("-W \"{PROFILES}\""), &format!("-f -W \"{PROFILES}\""))
                .replace(PROFILES, "$(_sbx_profiles)");
            format!("_sbx_profiles() {{ {LIST_PROFILES}; }}\n\n{script}")
        }
        Shell::Zsh => {
            let function = format!("_sbx_profiles() {{ compadd -- $({LIST_PROFILES}); _files }}");
            (generated(clap_complete::Shell::Zsh)
                .replace(&format!("({PROFILES})"), "_sbx_profiles"))
            .replacen("_sbx() {", &format!("{function}\n\n_sbx() {{"), 1)
        }
        Shell::Fish => {
            let script = generated(clap_complete::Shell::Fish)
                .replace(&format!("-f -a \"{PROFILES}\\t''\""), "-F -a '(__sbx_profiles)'");
            let operands = fish_operands(&offered(&Cli::command()), &[]);
            format!("function __sbx_profiles\n\t{LIST_PROFILES}\nend\n\n{script}{operands}")
        }
    }
}

/// The command as it is completed: without what is hidden, and with the values that it may take.
fn offered(command: &Command) -> Command {
    let with_values = |arg: &Arg| {
        let is_profile = arg.get_value_names().is_some_and(|names| names[0] == "NAME|FILE");
        let values = match (command.get_name(), arg.get_id().as_str()) {
            _ if is_profile => vec![PROFILES],
            ("rules", "id") => crate::scan::rule_ids().collect(),
            _ => return arg.clone(),
        };
        arg.clone().value_parser(PossibleValuesParser::new(values))
    };
    // A fresh command, since clap cannot take an argument or a subcommand away.
    let arguments = command.get_arguments().filter(|arg| !arg.is_hide_set());
    Command::new(&*command.get_name().to_owned().leak())
        .about(command.get_about().cloned().unwrap_or_default())
        .version(command.get_version().map(|_| env!("CARGO_PKG_VERSION")))
        .disable_help_subcommand(true)
        .args(arguments.map(with_values))
        .subcommands(command.get_subcommands().filter(|one| !one.is_hide_set()).map(offered))
}

/// clap's script for fish completes the values of options only.
fn fish_operands(command: &Command, path: &[&str]) -> String {
    let mut lines = String::new();
    for arg in command.get_positionals() {
        let values = arg.get_possible_values();
        let names: Vec<_> = values.iter().map(|value| value.get_name()).collect();
        if let ([first, rest @ ..], false) = (path, names.is_empty()) {
            let deeper =
                rest.iter().map(|name| format!("; and __fish_seen_subcommand_from {name}"));
            let when = format!("__fish_sbx_using_subcommand {first}{}", String::from_iter(deeper));
            let (files, words) = match names[..] {
                [PROFILES] => ("-F", "(__sbx_profiles)".into()),
                _ => ("-f", names.join(" ")),
            };
            lines += &format!("complete -c sbx -n \"{when}\" {files} -a '{words}'\n");
        }
    }
    let below = |one: &Command| fish_operands(one, &[path, &[one.get_name()]].concat());
    lines + &String::from_iter(command.get_subcommands().map(below))
}
