//! Shells and script interpreters: where their code comes from.

use super::{Call, Options};
use crate::scan::language::Language;
use crate::scan::scanner::Scanner;
use crate::scan::value::{self, DOWNLOADED, SESSION};

impl Scanner<'_> {
    pub(super) fn interpreter(&mut self, language: Language, call: Call) -> String {
        self.subshell(|scanner| match language {
            Language::Shell => scanner.shell_program(call),
            _ => scanner.script_program(language, call),
        })
    }

    fn shell_program(&mut self, call: Call) -> String {
        let (mut rest, mut letters) = (call.args, String::new());
        while let Some(word) = rest.first().filter(|word| word.starts_with(['-', '+'])) {
            rest = &rest[1..];
            match word.as_str() {
                "-" | "--" => break,
                "--version" | "--help" => return call.output(),
                "--command" => letters.push('c'),
                _ if let Some(text) = word.strip_prefix("--command=") => {
                    return self.code(Language::Shell, text, call.input);
                }
                "--rcfile" | "--init-file" => drop(rest.split_off_first()),
                long if long.starts_with("--") => {}
                cluster => {
                    rest = rest.get(cluster.matches(['o', 'O']).count()..).unwrap_or_default();
                    letters.push_str(cluster);
                }
            }
        }
        // `-n` only checks the syntax, unless something turns it off again.
        if letters.contains('n') && !letters.contains(['i', '+']) {
            return String::new();
        }
        let shell = Language::Shell;
        match rest {
            [text, rest @ ..] if letters.contains('c') => {
                let name = rest.first().cloned().unwrap_or_else(|| self.shell.script.clone());
                let outer = std::mem::replace(&mut self.shell.script, name);
                let output =
                    self.with_arguments(rest.get(1..), |s| s.code(shell, text, call.input));
                self.shell.script = outer;
                output
            }
            [file, rest @ ..] if !letters.contains('s') => {
                self.apply_profile_rules(file, rest);
                self.with_arguments(Some(rest), |s| s.script_file(file, Some(shell), call.input))
            }
            _ if call.input.is_empty() => {
                self.found.changes = true;
                self.cannot_see();
                SESSION.into()
            }
            _ => {
                let output = self.with_arguments(Some(rest), |s| s.code(shell, call.input, ""));
                let is_fed = letters.contains('i') || value::is_opaque(call.input);
                if is_fed { SESSION.into() } else { output }
            }
        }
    }

    fn script_program(&mut self, language: Language, call: Call) -> String {
        self.found.changes = true;
        let (code, valued) = match call.name {
            "python" => ("-c", "-c -m -W -X"),
            "perl" => ("-e -E", "-e -E -I -M -m"),
            "ruby" | "lua" => ("-e", "-e -I -r"),
            "php" => ("-r", "-r -d -c -S -t"),
            _ => ("-e -p --eval --print", "-e -p -r --eval --print --require --import --loader"),
        };
        let args = match (call.name, call.args) {
            ("bun" | "deno", [first, rest @ ..]) if first == "run" => rest,
            ("deno", [first, text, ..]) if first == "eval" => return self.code(language, text, ""),
            ("node", [first, text, ..]) if first == "-pe" => return self.code(language, text, ""),
            (_, args) => args,
        };
        let options = Options::leading(args, valued);
        // A module such as pip or twine is judged as the program of its name.
        if let Some(name) = options.values("-m").next().filter(|_| call.name == "python") {
            let mut parts = args.splitn(2, |word| word.ends_with(name));
            let args = parts.nth(1).unwrap_or_default();
            self.apply_profile_rules(name, args);
            self.apply_patterns(Call { name, args, ..call });
            return call.output();
        }
        let inline: Vec<&str> = options.values(code).collect();
        if !inline.is_empty() {
            if options.has("-i") && matches!(call.name, "perl" | "ruby") {
                options.rest.iter().for_each(|path| self.write(path, true));
            }
            return self.code(language, &inline.join("\n"), call.input);
        }
        match options.rest.first() {
            Some(url) if url.starts_with("https://") || url.starts_with("http://") => {
                self.code(language, &DOWNLOADED.to_string(), "")
            }
            Some(file) if file != "-" => {
                self.apply_profile_rules(file, &options.rest[1..]);
                self.script_file(file, Some(language), call.input)
            }
            _ => self.code(language, call.input, ""),
        }
    }
}
