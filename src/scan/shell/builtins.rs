//! The commands that change the shell itself.

use super::SEPARATOR;
use crate::scan::language::Language;
use crate::scan::location::Zone;
use crate::scan::options::Options;
use crate::scan::rules::security;
use crate::scan::scanner::Scanner;
use crate::scan::syntax::is_name;
use crate::scan::text::base_name;
use crate::scan::value::{self, FILE, SOMETHING, UNKNOWN, UNSET};

/// A longer working folder is unknown, since each path would copy it.
const LONGEST_FOLDER: usize = 1024;

pub(super) fn declares(name: &str) -> bool {
    matches!(name, "export" | "local" | "declare" | "typeset" | "readonly")
}

/// Whether it only keeps the shell's own books, and runs nothing.
fn is_bookkeeping(name: &str) -> bool {
    declares(name)
        || matches!(name, "cd" | "pushd" | "popd" | "set" | "shopt" | "unset" | "shift" | "read")
        || matches!(name, "exit" | "return" | "break" | "continue" | "wait" | ":" | "[" | "test")
        || matches!(name, "trap" | "alias" | "getopts" | "let" | "umask" | "mapfile" | "readarray")
}

impl Scanner<'_> {
    /// A command as a shell meets it: a function, a builtin or a program.
    pub(super) fn shell_command(&mut self, words: &[String], input: &str) -> String {
        let Some((name, args)) = words.split_first() else { return String::new() };
        let is_function = self.shell.functions.surely_has(name);
        let output = self.call_function(words, input);
        if is_function && let Some(output) = output {
            return output;
        }
        if let ("builtin" | "command", Some(next)) = (name.as_str(), args.first())
            && (is_bookkeeping(next) || matches!(next.as_str(), "eval" | "source" | "."))
        {
            return self.nested(|scanner| scanner.shell_command(args, input));
        }
        if is_bookkeeping(name) {
            self.note_call(name, args);
            self.enforce_commands(words, true);
            self.bookkeeping(name, args, input);
            let lists_variables = (name == "set" || name == "export") && args.is_empty();
            return if lists_variables { value::SECRET.into() } else { String::new() };
        }
        let printed = self.run(words, input, is_function);
        output.unwrap_or(printed)
    }

    fn bookkeeping(&mut self, name: &str, args: &[String], input: &str) {
        let valued = if name == "read" { "-d -i -n -N -p -t -u" } else { "" };
        let options = Options::leading(args, valued);
        let operands = options.rest;
        match name {
            "cd" => self.change_folder(&operands.first().cloned().unwrap_or(self.lookup("HOME"))),
            "pushd" => {
                self.shell.pushed_folders.push(self.shell.cwd.clone());
                self.change_folder(operands.first().map_or("-", |to| to));
            }
            "popd" => self.shell.cwd = self.shell.pushed_folders.pop().unwrap_or(SOMETHING.into()),
            "exit" => self.shell.has_exited |= self.shell.conditions == 0,
            "shift" => match (&mut self.shell.arguments, args) {
                (Some(arguments), []) if arguments.len() > 1 => drop(arguments.remove(0)),
                (arguments, _) => *arguments = None,
            },
            "set" if args == ["+o", "history"] => self.hit(&security::ERASE_TRACES, name),
            "set"
                if args
                    .first()
                    .is_some_and(|first| first == "--" || !first.starts_with(['-', '+'])) =>
            {
                self.shell.arguments = super::kept(operands);
            }
            "read" | "mapfile" | "readarray" => {
                let line = input.trim_end();
                let is_one_line =
                    !line.is_empty() && !line.contains(['\n', FILE]) && operands.len() == 1;
                let line = if is_one_line { line.into() } else { value::derived([line]) };
                let line = value::not_empty(&line);
                operands.iter().for_each(|name| self.shell.set(name, &line));
            }
            "unset" => {
                for name in operands {
                    self.assign(&format!("{name}={UNSET}"));
                    self.shell.functions.forget(name);
                }
            }
            "trap" if operands.len() > 1 && operands[0] != "-" => {
                self.defer_text(None, &operands[0])
            }
            "alias" => {
                for (name, text) in operands.iter().filter_map(|word| word.split_once('=')) {
                    self.defer_text(Some(name), text);
                }
            }
            _ if declares(name) => {
                for word in operands {
                    match word.contains('=') {
                        true => self.assign(word),
                        false if name == "local" => self.shell.set(word, ""),
                        false => {}
                    }
                }
            }
            _ => {}
        }
    }

    pub fn change_folder(&mut self, to: &str) {
        let from = self.shell.cwd.clone();
        let to = if to == "-" { self.lookup("OLDPWD") } else { self.resolve(to) };
        self.shell.cwd = if to.len() > LONGEST_FOLDER { SOMETHING.into() } else { to };
        self.shell.set("OLDPWD", &from);
    }

    /// `NAME=VALUE` or `NAME+=VALUE`.
    pub fn assign(&mut self, assignment: &str) {
        let Some((name, text)) = assignment.split_once('=') else { return };
        if let Some(name) = name.strip_suffix('+') {
            let old = self.lookup(name);
            // A scalar is added to, and an array gets an element; a path is never an array.
            let joint = if text.starts_with('/') || text.starts_with(' ') {
                ""
            } else {
                &SEPARATOR.to_string()
            };
            self.spend(old.len());
            return self
                .shell
                .set(name, &[old.trim_start_matches([UNSET, UNKNOWN]), joint, text].concat());
        }
        if !is_name(name) {
            return self.shell.set(name.split('[').next().unwrap_or(name), "");
        }
        self.shell.set(name, text);
        match name {
            "PAGER"
            | "GIT_PAGER"
            | "MANPAGER"
            | "EDITOR"
            | "VISUAL"
            | "GIT_EDITOR"
            | "PROMPT_COMMAND"
            | "GIT_SSH_COMMAND"
            | "GIT_EXTERNAL_DIFF"
            | "GIT_SEQUENCE_EDITOR"
                if value::is_known(text) =>
            {
                self.subshell(|scanner| scanner.code(Language::Shell, text, ""));
            }
            "HISTFILE" if text == "/dev/null" || text.starts_with(UNSET) => {
                self.hit(&security::ERASE_TRACES, name);
            }
            "HISTSIZE" | "HISTFILESIZE" if text == "0" => self.hit(&security::ERASE_TRACES, name),
            // These decide which code a harmless-looking command runs.
            "PATH" | "BASH_ENV" | "ENV" | "LESSOPEN" => self.found.changes = true,
            _ => {
                self.found.changes |=
                    ["LD_", "DYLD_", "GIT_"].iter().any(|lead| name.starts_with(lead))
            }
        }
    }

    /// `source FILE`. Those of installed tools, such as a version manager's, are not followed.
    pub fn source(&mut self, args: &[String], input: &str) -> String {
        self.found.changes = true;
        let Some((file, arguments)) = args.split_first() else { return String::new() };
        self.apply_profile_rules(file, arguments);
        let path = self.resolve(file);
        let is_installed = self.map.zone(&path) == Zone::Outside && !path.starts_with("/dev/");
        let is_settings = base_name(file).starts_with(".env") || file.ends_with("/bin/activate");
        if (is_installed || is_settings) && !self.written.contains_key(&path) {
            self.read(file);
            return String::new();
        }
        let read = |scanner: &mut Self| scanner.script_file(file, Some(Language::Shell), input);
        if arguments.is_empty() { read(self) } else { self.with_arguments(Some(arguments), read) }
    }
}
