//! git's own options, and the subcommands that run other commands. Its rules are patterns.

use super::{Call, Options};
use crate::scan::rules::{self, git};
use crate::scan::scanner::Scanner;
use crate::scan::text::{listed, quote_all};
use crate::scan::value::SOMETHING;

const GLOBAL: &str = "-C -c --git-dir --work-tree --namespace --config-env";
/// Settings whose value git hands to a shell.
const RUN: &str =
    "core.pager core.editor core.sshcommand core.fsmonitor diff.external sequence.editor";

impl Scanner<'_> {
    pub(super) fn git(&mut self, call: Call) -> String {
        let global = Options::leading(call.args, GLOBAL);
        let Some((subcommand, args)) = global.rest.split_first() else { return String::new() };
        self.found.changes |=
            global.has("-c --config-env --exec-path") || !rules::only_reads("git", global.rest);
        for (key, text) in global.values("-c").filter_map(|setting| setting.split_once('=')) {
            if key.strip_prefix("alias.") == Some(subcommand) {
                let command = text.strip_prefix('!').map_or(format!("git {text}"), String::from);
                self.shell_out(&format!("{command} {}", quote_all(args)), call.input);
            } else if listed(RUN, &key.to_lowercase()) {
                self.shell_out(text, "");
            }
        }
        let valued = match subcommand.as_str() {
            "commit" | "tag" | "merge" | "stash" | "notes" => "-m -F --message --file",
            "clean" => "-e --exclude",
            "checkout" | "push" => "-b -o",
            "rebase" => "-x --exec",
            _ => "",
        };
        let mut words = without_values(global.rest, valued);
        // With no path after it, `--` only says that the word before it is a branch.
        words.pop_if(|last| last == "--");
        self.apply_patterns(Call { args: &words, ..call });
        match (subcommand.as_str(), args) {
            ("rebase", _) => {
                for text in Options::parse(args, valued).values(valued) {
                    self.shell_out(text, "");
                }
            }
            ("submodule", _) if let Some(at) = args.iter().position(|word| word == "foreach") => {
                self.shell_out(&Options::leading(&args[at + 1..], "").rest.join(" "), "");
            }
            ("bisect", [run, command @ ..]) if run == "run" => drop(self.spawn(command, "")),
            ("config", [.., key, text]) if key.starts_with("alias.") && text.starts_with('!') => {
                self.shell_out(&text[1..], "");
            }
            ("checkout", _) if self.names_files(args) => self.hit(&git::DISCARD, call.name),
            ("rev-parse", [only]) if only == "--show-toplevel" => {
                return self.map.workspace.clone().unwrap_or(SOMETHING.into());
            }
            ("rev-parse" | "describe", _) => return SOMETHING.into(),
            _ => {}
        }
        call.output()
    }

    /// `git checkout NAME` discards changes when NAME is a file, and not a branch.
    fn names_files(&self, args: &[String]) -> bool {
        let options = Options::parse(args, "-b -B --orphan");
        let is_file = |name: &&str| self.is_local && self.place.files().is_file(self.resolve(name));
        !options.has("-b -B -p --orphan --ours --theirs --patch")
            && options.operands.iter().any(is_file)
    }
}

/// Drops the values of the `valued` options, so that a message is never read as an option.
fn without_values(args: &[String], valued: &str) -> Vec<String> {
    let (mut kept, mut words) = (Vec::new(), args.iter());
    while let Some(word) = words.next() {
        let short = valued.split(' ').find(|option| option.len() == 2 && word.starts_with(option));
        kept.push(short.map_or_else(|| word.clone(), String::from));
        if !word.is_empty() && listed(valued, word) {
            words.next();
        }
    }
    kept
}
