//! A shallow reading of Python and JavaScript, and a shallower one of Perl, Ruby, PHP and awk.
//!
//! It finds calls by name, and works out their first argument when that is made of string
//! literals, the home folder and variables that were set from those.

mod lexer;
mod values;

use super::language::{Dialect, Language};
use super::rules::{files, security, system};
use super::scanner::Scanner;
use super::text::listed;
use super::value::{self, is_opaque};
use lexer::{Kind, Token};
use values::Values;

/// In a longer program, the words of a reverse shell or a fork bomb meet by chance.
const SHORT_PROGRAM: usize = 400;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    /// Takes shell text, or a list of words.
    Shell,
    /// Takes a program, and then its words.
    Spawn,
    /// Takes a program, and then a list that starts with its name again.
    Replace,
    DeleteTree,
    Delete,
    Evaluate,
    Open,
    Write,
}

/// What a call of `receiver.name` does. A bare call has an empty receiver.
fn action(dialect: Dialect, receiver: &str, name: &str, imports_processes: bool) -> Option<Action> {
    use Action::{Delete, DeleteTree, Evaluate, Open, Replace, Shell, Spawn, Write};
    use Dialect::{JavaScript, Other, Python};
    let is_process_module = || {
        imports_processes
            && (receiver.is_empty()
                || listed(") subprocess sp child_process childProcess cp shell", receiver))
    };
    let is_file_module = || listed(") os fs fsp promises File", receiver);
    Some(match (dialect, name) {
        (Python | Other, "system" | "popen") | (Python, "getoutput" | "getstatusoutput") => Shell,
        (Python, "Popen" | "check_call" | "check_output" | "create_subprocess_shell") => Shell,
        (Python, "run" | "call") | (JavaScript, "exec") if is_process_module() => Shell,
        (Python, "spawn") if receiver == "pty" || receiver == "pexpect" => Shell,
        (JavaScript, "execSync") | (Other, "exec" | "shell_exec" | "passthru" | "execute") => Shell,
        (JavaScript, "spawnSync" | "execFile" | "execFileSync" | "execa") => Spawn,
        (JavaScript, "spawn") if is_process_module() => Spawn,
        (Python, "create_subprocess_exec") => Spawn,
        (Python, "execv" | "execvp" | "execve" | "execvpe") => Replace,
        (_, "rmtree" | "remove_tree" | "rm_rf" | "rm_r") => DeleteTree,
        (JavaScript, "rimraf" | "rimrafSync" | "removeSync" | "emptyDirSync") => DeleteTree,
        (JavaScript, "rmSync" | "rmdirSync" | "unlinkSync") | (Other, "unlink") => Delete,
        (_, "rm" | "rmdir" | "remove" | "unlink") if is_file_module() => Delete,
        (_, "eval") | (Python, "exec") | (JavaScript, "Function") if receiver.is_empty() => {
            Evaluate
        }
        (JavaScript, "runInThisContext" | "runInNewContext") => Evaluate,
        (_, "open" | "readFile" | "readFileSync" | "createReadStream" | "file_get_contents") => {
            Open
        }
        (Python, "copy" | "copy2" | "copyfile" | "copytree") => Open,
        (Other, "read") if receiver == "File" => Open,
        (JavaScript, "writeFile" | "writeFileSync" | "appendFile" | "appendFileSync") => Write,
        _ => return None,
    })
}

impl Scanner<'_> {
    pub fn script_text(&mut self, dialect: Dialect) {
        self.found.changes = true;
        let text = self.frame.text.clone();
        let imports_processes =
            ["subprocess", "child_process", "shelljs"].iter().any(|name| text.contains(name));
        let mut values = Values::new(self.map.home.clone(), self.shell.cwd.clone());
        let mut start = 0;
        while start < text.len() {
            let is_first = start == 0;
            let tokens = lexer::batch(&text, dialect, &mut start);
            self.calls(&tokens, dialect, imports_processes, &mut values);
            if is_first && tokens.len() < SHORT_PROGRAM {
                self.short_program(&tokens);
            }
        }
    }

    fn calls<'t>(
        &mut self,
        tokens: &[Token<'t>],
        dialect: Dialect,
        imports_processes: bool,
        values: &mut Values<'t>,
    ) {
        for (at, token) in tokens.iter().enumerate() {
            if let Kind::Command(command) = &token.kind {
                self.at(&token.span, |scanner| scanner.shell_out(command, ""));
            }
            let Kind::Name(name) = token.kind else { continue };
            let (before, after) = (&tokens[..at], &tokens[at + 1..]);
            values.note_assignment(name, after);
            if dialect == Dialect::Python && listed("read_text read_bytes write_text unlink", name)
            {
                let path = values.of(values::receiver(before));
                self.at(&token.span, |scanner| match name {
                    "unlink" => scanner.delete(&path, false),
                    "write_text" => scanner.write(&path, false),
                    _ => drop(scanner.read(&path)),
                });
            }
            if let Some(action) = receiver(before).and_then(|of| {
                action(dialect, values.original(of), values.original(name), imports_processes)
            }) && let (arguments, Some(last)) =
                values::arguments(after, dialect == Dialect::Other)
                && !arguments.is_empty()
            {
                let span = token.span.start..last.span.end;
                self.at(&span, |scanner| scanner.act(action, dialect, &arguments, values));
            }
        }
    }

    fn act(&mut self, action: Action, dialect: Dialect, arguments: &[&[Token]], values: &Values) {
        let first = values.of(arguments[0]);
        if !self.spend(first.len()) {
            return;
        }
        let is_recursive = action == Action::DeleteTree
            || arguments[1..].iter().copied().flatten().any(|token| token.is_named("recursive"));
        match action {
            Action::Shell | Action::Spawn => {
                let words = |tokens: &&[Token]| {
                    values.list(tokens).unwrap_or_else(|| vec![values.of(tokens)])
                };
                match values.list(arguments[0]) {
                    Some(words) => self.spawn(&words, ""),
                    None if action == Action::Shell || first.contains(' ') => {
                        self.shell_out(&first, "")
                    }
                    None => self.spawn(&arguments.iter().flat_map(words).collect::<Vec<_>>(), ""),
                };
            }
            Action::DeleteTree | Action::Delete
                if is_recursive && first.starts_with(value::is_mark) =>
            {
                self.hit(&files::DELETE_COMPUTED, "");
            }
            Action::DeleteTree | Action::Delete => self.delete(&first, is_recursive),
            Action::Evaluate if is_opaque(&first) || value::is_known(&first) => {
                self.code(Language::Script(dialect), &first, "");
            }
            Action::Evaluate => self.unseen(""),
            Action::Replace => {
                let words =
                    arguments.get(1).and_then(|words| values.list(words)).unwrap_or_default();
                self.spawn(&[&[first], words.get(1..).unwrap_or_default()].concat(), "");
            }
            Action::Open | Action::Write => {
                let mode =
                    arguments.get(1).map(|mode| values.of(mode)).filter(|mode| mode.len() <= 3);
                match mode.filter(|mode| mode.starts_with(['w', 'a', 'x'])) {
                    None if action == Action::Open => drop(self.read(&first)),
                    mode => self.write(&first, mode.is_none_or(|mode| mode.starts_with('a'))),
                }
            }
        }
    }

    /// What shows only in several calls together.
    fn short_program(&mut self, tokens: &[Token]) {
        let find = |names: &str| tokens.iter().find(|token| token.is_named(names));
        let is_shell = |token: &Token| match &token.kind {
            Kind::Text(text) => {
                listed("sh bash /bin/sh /bin/bash", text.split(' ').next().unwrap_or(text))
            }
            _ => false,
        };
        if let Some(socket) =
            find("socket Socket TCPSocket fsockopen create_connection createConnection connect")
            && find("dup2 fileno STDIN fsockopen TCPSocket pipe").is_some()
            && tokens.iter().any(is_shell)
        {
            self.at(&socket.span, |scanner| scanner.hit(&security::REVERSE_SHELL, ""));
        }
        if let Some(call) = find("setuid seteuid setreuid setresuid posix_setuid")
            && tokens.iter().any(is_shell)
        {
            self.at(&call.span, |scanner| scanner.hit(&system::PRIVILEGE, ""));
        }
        let mut names = tokens.iter().filter(|token| matches!(token.kind, Kind::Name(_)));
        if let (Some(fork), Some(_)) = (find("fork"), find("while loop"))
            && names.all(|name| name.is_named("fork while loop import os True true 1"))
        {
            self.at(&fork.span, |scanner| scanner.hit(&system::FORK_BOMB, ""));
        }
    }
}

/// What stands before the dot, or `""` for a bare call. `None` if the name is being defined.
fn receiver<'a>(before: &[Token<'a>]) -> Option<&'a str> {
    let mut kinds = before.iter().rev().map(|token| &token.kind);
    match (kinds.next(), kinds.next()) {
        (Some(Kind::Name("def" | "function" | "sub")), _) => None,
        (Some(Kind::Symbol('.')), Some(Kind::Name(name))) => Some(name),
        (Some(Kind::Symbol('.')), Some(Kind::Symbol(')'))) => Some(")"),
        (Some(Kind::Symbol('.')), _) => Some("."),
        _ => Some(""),
    }
}
