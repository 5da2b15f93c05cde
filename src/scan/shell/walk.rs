//! From the syntax tree to the commands in it. Each step gives what it would print.

use super::LONGEST_VALUE;
use crate::scan::language::Language;
use crate::scan::rules::{reading, security};
use crate::scan::scanner::Scanner;
use crate::scan::syntax::{Compound, Error, MAX_DEPTH, Node, Parser, Redirect, Simple, Word};
use crate::scan::text::base_name;
use crate::scan::value::{self, DOWNLOADED, FILE, SOMETHING};

/// After this many, the text is not shell, and more findings would only be noise.
const MOST_SYNTAX_ERRORS: usize = 8;
/// A longer `for` loop is read once, with an unknown value.
const MOST_ROUNDS: usize = 16;

/// Where a command's streams lead.
struct Streams {
    input: Option<String>,
    /// Resolved paths, each with whether it is appended to.
    outputs: Vec<(String, bool)>,
}

impl Scanner<'_> {
    pub fn shell_text(&mut self, input: &str) -> String {
        let text = self.frame.text.clone();
        let mut parser = Parser::new(&text, self.depth);
        let (mut output, mut errors) = (String::new(), 0);
        while errors < MOST_SYNTAX_ERRORS
            && self.spend(0)
            && let Some(line) = parser.next_line()
        {
            let point = |at: usize| at..text.ceil_char_boundary(at + 1);
            match line {
                Ok(node) => append(&mut output, self.walk(&node, input)),
                // An archive after `exit`, as in a self-extracting installer.
                Err(_)
                    if self.shell.has_exited
                        && self.found.sources[self.frame.source].file.is_some() =>
                {
                    break;
                }
                Err(Error::TooDeep { at }) => {
                    let why = format!("nested more than {MAX_DEPTH} deep");
                    self.at(&point(at), |scanner| scanner.give_up(&why));
                    break;
                }
                Err(Error::TooLong { at }) => {
                    self.at(&point(at), |scanner| {
                        scanner.give_up("one command has over a million words")
                    });
                    break;
                }
                // With the unknown part filled in, it may well parse.
                Err(_) if self.frame.offset.is_none() && !value::is_known(&text) => {
                    errors += 1;
                    self.unseen("");
                }
                Err(Error::Syntax { at, .. }) if self.is_other_shell && self.depth == 0 => {
                    self.found.parsed = false;
                    self.at(&point(at), |scanner| {
                        scanner.unseen("its shell's syntax is not bash's")
                    });
                }
                Err(Error::Syntax { at, problem }) => {
                    errors += 1;
                    self.found.parsed = false;
                    self.at(&point(at), |scanner| {
                        scanner.hit(&reading::UNPARSED, &problem);
                        scanner.cannot_see();
                    });
                }
            }
        }
        output
    }

    pub(super) fn walk(&mut self, node: &Node, input: &str) -> String {
        if !self.spend(1) {
            return String::new();
        }
        let mut output = String::new();
        match node {
            Node::Simple(simple) => return self.at(&simple.span, |s| s.simple(simple, input)),
            Node::List(items) => {
                items.iter().for_each(|item| append(&mut output, self.walk(item, input)));
            }
            Node::Choice(arms) => return self.choice(arms, input),
            Node::Pipeline { stages, span } => return self.at(span, |s| s.pipeline(stages, input)),
            Node::Background(body) => return self.background(body, input),
            Node::Compound(compound) => return self.nested(|s| s.compound(compound, input)),
            Node::For { name, values, body } => return self.for_loop(name, values, body, input),
            Node::Function { name, body, span, body_start } => {
                self.at(span, |s| s.define(name, body, *body_start..span.end))
            }
            Node::Folded(span) => match Parser::unfold(&self.frame.text, span.clone()) {
                Ok(node) => return self.walk(&node, input),
                Err(_) => self.give_up("a part of it cannot be read again"),
            },
            Node::Words(words) => {
                self.note_guards(words, true);
                self.expand_all(words, input);
            }
        }
        output
    }

    fn background(&mut self, body: &Node, input: &str) -> String {
        let outer = std::mem::replace(&mut self.shell.is_background, true);
        let output = self.subshell(|scanner| scanner.walk(body, input));
        self.shell.is_background = outer;
        output
    }

    fn pipeline(&mut self, stages: &[Node], input: &str) -> String {
        let run = |stream: String, stage| match self.subshell(|s| s.walk(stage, &stream)) {
            output if output.is_empty() => value::derived([]),
            output => output,
        };
        stages.iter().fold(input.into(), run)
    }

    /// Each arm starts in the same folder, and the last one to change it decides what follows.
    fn choice(&mut self, arms: &[Node], input: &str) -> String {
        let (before, mut after, mut output) = (self.shell.cwd.clone(), None, String::new());
        self.shell.conditions += 1;
        for arm in arms {
            append(&mut output, self.walk(arm, input));
            if self.shell.cwd != before {
                after = Some(std::mem::replace(&mut self.shell.cwd, before.clone()));
            }
        }
        self.shell.conditions -= 1;
        self.shell.cwd = after.unwrap_or(before);
        output
    }

    fn for_loop(
        &mut self,
        name: &str,
        values: &Option<Box<[Word]>>,
        body: &Node,
        input: &str,
    ) -> String {
        let values = match values {
            Some(words) => self.expand_all(words, input),
            None if self.has_spare_work() => self.shell.arguments.clone().unwrap_or_default(),
            None => Vec::new(),
        };
        let (cwd, mut output) = (self.shell.cwd.clone(), String::new());
        let mut round = |scanner: &mut Self, value: &str| {
            scanner.shell.set(name, value);
            scanner.shell.cwd.clone_from(&cwd);
            append(&mut output, scanner.walk(body, input));
        };
        self.shell.conditions += 1;
        let mut rest = &values[..];
        while let [value, later @ ..] = rest
            && (later.is_empty() || self.has_spare_work() && rest.len() <= MOST_ROUNDS)
        {
            // An empty expansion gives no round, so the variable always holds something.
            round(self, &value::not_empty(value));
            rest = later;
        }
        if values.is_empty() || !rest.is_empty() {
            round(self, &SOMETHING.to_string());
        }
        self.shell.conditions -= 1;
        output
    }

    fn compound(&mut self, compound: &Compound, input: &str) -> String {
        let streams = self.at(&compound.span, |s| s.redirect(&compound.redirects, input, None));
        let input = streams.input.as_deref().unwrap_or(input);
        let output = match compound.is_subshell {
            true => self.subshell(|scanner| scanner.walk(&compound.body, input)),
            false => self.walk(&compound.body, input),
        };
        self.deliver(output, &streams)
    }

    fn simple(&mut self, simple: &Simple, input: &str) -> String {
        self.spend_on_command(input.len() / 16);
        let words = self.expand_all(&simple.words, input);
        if words.first().is_some_and(|name| name == "[" || name == "test") {
            self.note_guards(&simple.words, false);
        }
        let streams = self.redirect(&simple.redirects, input, Some(&words));
        let input = streams.input.as_deref().unwrap_or(input);
        let journal = self.shell.journal.len();
        for assignment in &simple.assignments {
            let assignment = self.expand_whole(assignment, input);
            self.assign(&assignment);
        }
        let output = match &streams.input {
            // `$(<file)`
            Some(content) if words.is_empty() => content.clone(),
            _ => self.shell_command(&words, input),
        };
        if !words.is_empty() && !simple.assignments.is_empty() && words[0] != "read" {
            self.shell.undo_to(journal);
        }
        self.deliver(output, &streams)
    }

    fn redirect(
        &mut self,
        redirects: &[Redirect],
        input: &str,
        words: Option<&[String]>,
    ) -> Streams {
        let mut streams = Streams { input: None, outputs: Vec::new() };
        for redirect in redirects {
            let (word, append) = match redirect {
                Redirect::Text(body) => {
                    streams.input = body.get().map(|body| self.expand_whole(body, input));
                    continue;
                }
                Redirect::Read(word) => (word, None),
                Redirect::Write { target, append, .. } => (target, Some(*append)),
            };
            for target in self.expand_all(std::slice::from_ref(word), input) {
                if target.starts_with("/dev/tcp/") || target.starts_with("/dev/udp/") {
                    self.socket(&target, words);
                    streams.input = append.is_none().then(|| DOWNLOADED.into()).or(streams.input);
                } else if let Some(append) = append {
                    let prints_nothing =
                        words.is_some_and(|words| words.first().is_none_or(|name| name == ":"));
                    if prints_nothing && !append {
                        self.blank(&target)
                    } else {
                        self.write(&target, append)
                    }
                    if matches!(redirect, Redirect::Write { is_stdout: true, .. }) {
                        streams.outputs.push((self.resolve(&target), append));
                    }
                } else {
                    streams.input = Some(self.read(&target));
                }
            }
        }
        streams
    }

    /// Bash's `/dev/tcp/HOST/PORT`. A connection that carries nothing only tests the port.
    fn socket(&mut self, target: &str, words: Option<&[String]>) {
        self.found.changes = true;
        let name = words.and_then(<[_]>::first).map(|program| base_name(program));
        let is_probe =
            matches!((name, words), (_, Some([])) | (Some("echo" | ":" | "true"), Some([_])));
        let is_local = ["/localhost/", "/127.0.0.1/"].iter().any(|host| target.contains(host));
        let is_shell = name.is_some_and(|name| Language::of_interpreter(name).is_some());
        if is_shell || !is_probe && !is_local {
            self.hit(&security::REVERSE_SHELL, target);
        }
    }

    fn deliver(&mut self, output: String, streams: &Streams) -> String {
        for (path, append) in &streams.outputs {
            self.remember(path, &output, *append);
        }
        if streams.outputs.is_empty() { output } else { String::new() }
    }

    /// Notes what a file now holds, in case the command goes on to run it.
    pub fn remember(&mut self, path: &str, content: &str, is_appended: bool) {
        if crate::scan::location::is_stream(path) || !self.spend(content.len()) {
            return;
        }
        // A file that is only added to, or filled with who knows what, is still read from disk.
        if content.chars().all(|c| c == value::UNKNOWN) && !self.written.contains_key(path) {
            return;
        }
        let old = self.written.entry(path.into()).or_default();
        if !is_appended {
            old.clear();
        }
        append(old, content.into());
    }
}

/// Joins two stretches of a stream.
fn append(stream: &mut String, more: String) {
    if stream.is_empty() {
        *stream = more;
    } else if stream.len() > LONGEST_VALUE || stream.starts_with(FILE) || more.starts_with(FILE) {
        *stream = value::derived([stream.as_str(), &more]);
    } else {
        stream.push_str(&more);
    }
}
