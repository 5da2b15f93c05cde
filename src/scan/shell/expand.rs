//! From a word as it is typed to the arguments that a program gets.

use super::SEPARATOR;
use crate::scan::language::Language;
use crate::scan::scanner::Scanner;
use crate::scan::syntax::{Operator, Part, Variable, Word};
use crate::scan::text::{has_glob, listed};
use crate::scan::value::{self, FILE, SOMETHING, UNKNOWN, UNSET};

// Characters that were outside quotes, and so still have a meaning.
const OPEN: char = '\u{fde1}';
const COMMA: char = '\u{fde2}';
const CLOSE: char = '\u{fde3}';
const TILDE: char = '\u{fde4}';
/// A pair of quotes, which keeps an empty word alive.
const QUOTES: char = '\u{fde5}';
const ACTIVE: [(char, char); 4] = [('{', OPEN), (',', COMMA), ('}', CLOSE), ('~', TILDE)];

/// A longer value is followed only while there is work to spare.
const SHORT_VALUE: usize = 256;

impl Scanner<'_> {
    pub(super) fn expand_all(&mut self, words: &[Word], input: &str) -> Vec<String> {
        let mut fields = Vec::with_capacity(words.len());
        let mut declares = false;
        for word in words {
            match &word[..] {
                [Part::Bare(text)] if !text.contains(['{', '~']) => fields.push(text.clone()),
                [Part::Quoted(text)] => fields.push(text.clone()),
                [Part::Bare(text), ..] if declares && text.contains('=') => {
                    fields.push(self.expand_whole(word, input));
                }
                _ => {
                    let text = self.join(word, input, true);
                    for text in self.expand_braces(text) {
                        let pieces = text.split(SEPARATOR).filter(|piece| !piece.is_empty());
                        fields.extend(pieces.map(|piece| self.settle(piece)));
                    }
                }
            }
            declares = fields.first().is_some_and(|name| super::builtins::declares(name));
        }
        self.spend(fields.iter().map(String::len).sum());
        fields
    }

    /// As in an assignment or a here-document: one value, with no splitting.
    pub(super) fn expand_whole(&mut self, word: &[Part], input: &str) -> String {
        let text = self.join(word, input, false);
        self.settle(&text)
    }

    fn join(&mut self, word: &[Part], input: &str, splits: bool) -> String {
        let mut text = String::new();
        for part in word {
            let (piece, quoted) = match part {
                Part::Bare(bare) => {
                    let activate =
                        |c| ACTIVE.iter().find(|pair| pair.0 == c).map_or(c, |pair| pair.1);
                    text.extend(bare.chars().map(activate));
                    continue;
                }
                Part::Quoted(quoted) => {
                    text.push(QUOTES);
                    text.push_str(quoted);
                    continue;
                }
                Part::Variable { variable, quoted } => (self.variable(variable, input), *quoted),
                Part::Substitution { body, quoted } => {
                    (self.capture(|s| s.nested(|s| s.walk(body, input))), *quoted)
                }
                Part::Backquotes { text, quoted } => {
                    (self.capture(|s| s.code(Language::Shell, text, input)), *quoted)
                }
                Part::Process { body, reads } => {
                    let fed = value::derived([input]);
                    let input = if *reads { &fed } else { input };
                    let output = self.subshell(|s| s.nested(|s| s.walk(body, input)));
                    let path = format!("/dev/fd/{}", 63 + self.written.len());
                    self.written.insert(path.clone(), output);
                    (path, true)
                }
                Part::Arithmetic(word) => {
                    self.nested(|scanner| scanner.join(word, input, false));
                    (SOMETHING.into(), true)
                }
                Part::Array(words) => {
                    let elements = self.nested(|scanner| scanner.expand_all(words, input));
                    (elements.join(&SEPARATOR.to_string()), true)
                }
            };
            if !self.spend(piece.len()) {
                break;
            }
            let split = |c: char| if c.is_ascii_whitespace() { SEPARATOR } else { c };
            if splits && !quoted {
                text.extend(piece.chars().map(split))
            } else {
                text.push_str(&piece)
            }
        }
        text
    }

    fn capture(&mut self, read: impl FnOnce(&mut Self) -> String) -> String {
        match self.subshell(read).trim_end_matches('\n') {
            output if output.is_empty() || output.starts_with(FILE) => value::derived([output]),
            output => output.into(),
        }
    }

    fn variable(&mut self, variable: &Variable, input: &str) -> String {
        let Variable { name, operator, operand } = variable;
        let operand = match operand.is_empty() {
            true => String::new(),
            false => self.nested(|scanner| scanner.expand_whole(operand, input)),
        };
        let mut text = self.lookup(name);
        if text.len() > SHORT_VALUE && !self.has_spare_work() {
            text = value::derived([text.as_str()]);
        }
        let may_be_empty = text.chars().all(|c| c == UNSET || c == UNKNOWN);
        let result = match operator {
            Operator::None => return text,
            Operator::Default | Operator::Assign if may_be_empty && !operand.is_empty() => operand,
            Operator::Require if may_be_empty => SOMETHING.into(),
            Operator::Default | Operator::Assign | Operator::Require => text,
            Operator::Alternative if text.is_empty() => text,
            Operator::Alternative => operand,
            Operator::TrimEnd if operand == "/*" && text.contains('/') => {
                text.rsplit_once('/').map(|(folder, _)| folder).unwrap_or_default().into()
            }
            Operator::TrimEnd if !has_glob(&operand) => {
                text.strip_suffix(&operand).unwrap_or(&text).into()
            }
            Operator::NotEmpty => SOMETHING.into(),
            Operator::TrimEnd | Operator::Other => value::derived([text.as_str()]),
        };
        if matches!(operator, Operator::Assign | Operator::Require) {
            self.shell.set(name, &result);
        }
        result
    }

    /// A script that tests `-n "$x"` or the like has thought of `x` being empty.
    pub(super) fn note_guards(&mut self, words: &[Word], needs_no_quotes: bool) {
        for pair in words.windows(2) {
            let tested = match &pair[1][..] {
                [Part::Quoted(_), Part::Variable { variable, .. }] => variable,
                [Part::Variable { variable, .. }] if needs_no_quotes => variable,
                _ => continue,
            };
            if matches!(&pair[0][..], [Part::Bare(test)] if listed("-n -z -d -e", test)) {
                let text = self.lookup(&tested.name);
                if value::is_opaque(&text) {
                    self.shell.set(&tested.name, &value::not_empty(&text));
                }
            }
        }
    }

    /// The caller's environment is not consulted, so a verdict does not depend on it.
    pub(super) fn lookup(&self, name: &str) -> String {
        let shell = &self.shell;
        if let Some(text) = shell.variables.get(name).filter(|_| name != "IFS") {
            return text.clone();
        }
        let position = name.parse::<usize>().ok().filter(|position| *position > 0);
        match (name, &shell.arguments, position) {
            (_, Some(arguments), Some(at)) => {
                arguments.get(at - 1).cloned().unwrap_or(UNKNOWN.into())
            }
            ("@" | "*", Some(arguments), _) => arguments.join(&SEPARATOR.to_string()),
            ("@" | "*", ..) | (_, _, Some(_)) => UNKNOWN.into(),
            ("HOME", ..) => self.map.home.clone(),
            ("PWD", ..) => shell.cwd.clone(),
            ("IFS", ..) => " ".into(),
            ("0" | "BASH_SOURCE", ..) => shell.script.clone(),
            ("SHELL" | "BASH", ..) => "/bin/bash".into(),
            ("TMPDIR", ..) => format!("/tmp/{UNKNOWN}"),
            ("RUNNER_TEMP", ..) => "/tmp/runner".into(),
            ("GITHUB_WORKSPACE" | "CI_PROJECT_DIR", ..) => {
                self.map.workspace.clone().unwrap_or_else(|| shell.cwd.clone())
            }
            ("$" | "?" | "#" | "!" | "RANDOM" | "USER" | "UID" | "HOSTNAME" | "OLDPWD", ..) => {
                SOMETHING.into()
            }
            _ => UNSET.into(),
        }
    }

    fn expand_braces(&mut self, text: String) -> Vec<String> {
        let (mut pending, mut done) = (vec![text], Vec::new());
        while let Some(text) = pending.pop() {
            let Some((open, close)) = innermost_list(&text) else {
                done.push(text);
                continue;
            };
            let (before, after) = (&text[..open], &text[close + CLOSE.len_utf8()..]);
            for choice in text[open + OPEN.len_utf8()..close].rsplit(COMMA) {
                if !self.spend(text.len() + 32) {
                    return done;
                }
                pending.push([before, choice, after].concat());
            }
        }
        done
    }

    /// Expands `~`, and turns the other active characters back into text.
    fn settle(&self, field: &str) -> String {
        let (mut text, mut rest) = (String::with_capacity(field.len()), field);
        while let Some(c) = rest.chars().next() {
            rest = &rest[c.len_utf8()..];
            if c == TILDE && (text.is_empty() || text.ends_with('=')) {
                let is_name = |c: char| c.is_ascii_alphanumeric() || "_-+".contains(c);
                let (user, after) = rest.split_at(rest.find(|c| !is_name(c)).unwrap_or(rest.len()));
                if after.is_empty() || after.starts_with('/') {
                    text.push_str(&match user {
                        "" => self.lookup("HOME"),
                        "+" => self.shell.cwd.clone(),
                        "root" => "/root".into(),
                        _ => format!("/home/{user}"),
                    });
                    rest = after;
                    continue;
                }
            }
            if c != QUOTES {
                text.push(ACTIVE.iter().find(|pair| pair.1 == c).map_or(c, |pair| pair.0));
            }
        }
        text
    }
}

/// The first `{a,b}` to close.
fn innermost_list(text: &str) -> Option<(usize, usize)> {
    let mut open: Vec<(usize, bool)> = Vec::new();
    for (at, c) in text.char_indices() {
        match c {
            OPEN => open.push((at, false)),
            COMMA if let Some((_, has_comma)) = open.last_mut() => *has_comma = true,
            CLOSE if let Some((start, true)) = open.pop() => return Some((start, at)),
            _ => {}
        }
    }
    None
}
