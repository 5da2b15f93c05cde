//! What each program does with its arguments.

mod databases;
mod effects;
mod embedded;
mod files;
mod find;
mod git;
mod interpreters;
mod network;
mod readers;
mod wrappers;

use super::language::Language;
use super::location::is_program_folder;
use super::names::canonical;
use super::options::Options;
use super::rules::{self, reading};
use super::scanner::Scanner;
use super::text::{base_name, glob_matches, has_glob};
use super::value;

/// One run of a program.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// From `canonical`.
    pub name: &'a str,
    pub args: &'a [String],
    pub input: &'a str,
}

impl Call<'_> {
    /// What it prints, when no more is known than what went in.
    fn output(&self) -> String {
        value::derived([self.input].into_iter().chain(self.args.iter().map(String::as_str)))
    }
}

/// Removing the one container that a script has made is no removal in bulk.
fn prints_new_container(args: &[String]) -> bool {
    match args {
        [first, rest @ ..] if first == "run" => rest
            .iter()
            .take_while(|word| word.starts_with('-'))
            .any(|word| word == "-d" || word == "--detach"),
        [first, ..] => first == "create",
        [] => false,
    }
}

impl Scanner<'_> {
    /// A command that another program runs, in a process of its own.
    pub fn spawn(&mut self, words: &[String], input: &str) -> String {
        if !self.spend_on_command(words.iter().map(|word| word.len() + 1).sum()) {
            return String::new();
        }
        self.nested(|scanner| scanner.subshell(|scanner| scanner.run(words, input, false)))
    }

    /// Judges one command, and gives what it would print.
    pub fn run(&mut self, words: &[String], input: &str, is_function: bool) -> String {
        let Some((program, args)) = words.split_first() else { return String::new() };
        self.note_call(program, args);
        let was_excused = self.is_excused;
        self.is_excused |= self.excuses_words(words);
        let output = if value::is_opaque(base_name(program)) {
            self.computed_program(program, args, input)
        } else {
            self.enforce_commands(words, is_function);
            self.apply_profile_rules(program, args);
            self.named_program(program, args, input)
        };
        self.is_excused = was_excused;
        output
    }

    fn computed_program(&mut self, program: &str, args: &[String], input: &str) -> String {
        self.found.changes = true;
        self.cannot_see();
        if value::is_opaque(program) && !self.runs_foreign_code(program) {
            // `$SUDO rm …` runs rm whether the variable is set or not.
            let command = &args[args.iter().take_while(|word| value::is_opaque(word)).count()..];
            let reads_files = std::mem::replace(&mut self.reads_files, false);
            self.spawn(command, input);
            self.reads_files = reads_files;
        }
        value::derived([program, input])
    }

    fn named_program(&mut self, program: &str, args: &[String], input: &str) -> String {
        let mut name = canonical(base_name(program));
        if program.starts_with('/') && has_glob(name) && name != "*" {
            let disguised = ["rm", "dd", "sh", "bash", "nc", "cat", "chmod", "curl", "wget"];
            if let Some(real) = disguised.into_iter().find(|real| glob_matches(name, real)) {
                self.hit(&reading::DISGUISED_PROGRAM, program);
                name = real;
            }
        }
        self.note_program(program);
        if let Some((folder, _)) = program.rsplit_once('/')
            && (!is_program_folder(folder) || self.written.contains_key(program))
        {
            let script = |inner: &mut Self| inner.subshell(|s| s.script_file(program, None, input));
            self.with_arguments(Some(args), script);
        }
        self.tool(Call { name, args, input })
    }

    fn tool(&mut self, call: Call) -> String {
        if let Some(output) = self.reader(call) {
            return output;
        }
        match call.name {
            "git" => return self.git(call),
            "find" => return self.find(call),
            "fd" | "fdfind" => return self.fd(call),
            "xargs" => return self.xargs(call),
            "parallel" => return self.parallel(call),
            "eval" => return self.code(Language::Shell, &call.args.join(" "), call.input),
            "source" | "." => return self.source(call.args, call.input),
            _ => self.apply_patterns(call),
        }
        self.embedded_code(call);
        let wrapped = self.wrapper(call);
        if call.name == "docker" && prints_new_container(call.args) {
            self.found.changes = true;
            return "container".into();
        }
        if let Some(output) = wrapped {
            return output;
        }
        if let Some(language) = Language::of_interpreter(call.name) {
            return self.interpreter(language, call);
        }
        self.found.changes |= !rules::only_reads(call.name, call.args);
        let output = (self.file_tool(call))
            .or_else(|| self.network_tool(call))
            .or_else(|| self.database_client(call));
        output.unwrap_or_else(|| call.output())
    }

    fn apply_patterns(&mut self, call: Call) {
        for entry in rules::matching(call.name, call.args) {
            let frees_agent = std::ptr::eq(entry, &rules::security::LOOSEN_GUARD)
                && crate::policy::Agent::ALL.iter().any(|agent| agent.name() == call.name);
            let needs = if frees_agent { super::Needs::WayOut } else { entry.needs.clone() };
            self.hit_needing(entry, call.name, needs);
        }
    }
}
