//! git's own options, and the subcommands that run other commands. Its rules are patterns.

use super::{Call, Options};
use crate::scan::rules::{self, git};
use crate::scan::scanner::Scanner;
use crate::scan::text::{listed, quote_all};
use crate::scan::value::SOMETHING;

/// Settings whose value git hands to a shell.
const RUN: &str =
    "core.pager core.editor core.sshcommand core.fsmonitor diff.external sequence.editor";

impl Scanner<'_> {
    pub(super) fn git(&mut self, call: Call) -> String {
        let global = Options::leading(call.args, &git::GIT);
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
        self.apply_patterns(call);
        let options = rules::arguments("git", global.rest);
        match (subcommand.as_str(), args) {
            ("rebase" | "grep" | "difftool", _) => {
                for text in options.values("--exec --open-files-in-pager --extcmd") {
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
            ("checkout", _) if self.names_files(&options) => self.hit(&git::DISCARD, call.name),
            ("rev-parse", [only]) if only == "--show-toplevel" => {
                return self.map.workspace.clone().unwrap_or(SOMETHING.into());
            }
            ("rev-parse" | "describe", _) => return SOMETHING.into(),
            _ => {}
        }
        call.output()
    }

    /// `git checkout NAME` discards changes when NAME is a file, and not a branch.
    fn names_files(&self, options: &Options) -> bool {
        let is_file =
            |name: &&str| self.is_local && self.files.is_file(self.resolve(name).as_ref());
        !options.has("-b -B -p --orphan --ours --theirs --patch")
            && !options.asks_for_help()
            && options.operands.iter().skip(1).any(is_file)
    }
}
