//! Functions, aliases and traps: code that runs later than it is written.

use std::ops::Range;
use std::rc::Rc;

use crate::scan::language::Language;
use crate::scan::rules::system;
use crate::scan::scanner::Scanner;
use crate::scan::state::{Code, Later};
use crate::scan::syntax::{Node, literal};

/// The bodies of any more are parsed again when they are needed.
const MOST_KEPT_PARSED: usize = 4096;

impl Scanner<'_> {
    pub(super) fn define(&mut self, name: &str, body: &Rc<Node>, span: Range<usize>) {
        let mut calls = SelfCalls::default();
        calls.count(body, name, false);
        if calls.piped_into_itself || calls.forked > 0 && !calls.has_condition {
            self.hit(&system::FORK_BOMB, "");
        }
        // A here-document may lie outside the body's own text.
        let is_dropped = self.shell.functions.all.len() > MOST_KEPT_PARSED
            && self
                .frame
                .text
                .get(span.clone())
                .is_some_and(|text| text.len() < 4096 && !text.contains("<<"));
        let body = if is_dropped { Node::Folded(span).into() } else { body.clone() };
        self.defer(Some(name), Code::Body(body));
    }

    /// The text of a trap, or of an alias called `name`.
    pub(super) fn defer_text(&mut self, name: Option<&str>, text: &str) {
        self.defer(name, Code::Text(text.into()));
    }

    fn defer(&mut self, name: Option<&str>, code: Code) {
        let is_certain = self.shell.conditions == 0 && matches!(code, Code::Body(_));
        let functions = &mut self.shell.functions;
        functions.by_name.extend(name.map(|name| (name.into(), functions.all.len())));
        let frame = self.frame.clone();
        functions.all.push(Later { code, frame, is_certain, is_read: false, is_running: false });
    }

    /// Follows a call into a function, with its arguments.
    pub(super) fn call_function(&mut self, words: &[String], input: &str) -> Option<String> {
        let index = self.shell.functions.find(&words[0])?;
        let may_follow = !self.shell.functions.all[index].is_running && self.has_spare_work();
        may_follow.then(|| self.read_later(index, Some(&words[1..]), input))
    }

    /// At a shell's end, when its variables are set, reads what no call has led to.
    pub(super) fn read_deferred(&mut self, mark: usize) {
        let mut index = mark;
        while let Some(later) = self.shell.functions.all.get(index) {
            if !later.is_read {
                let (cwd, journal) = (self.shell.cwd.clone(), self.shell.journal.len());
                self.read_later(index, None, "");
                self.shell.undo_to(journal);
                self.shell.cwd = cwd;
            }
            index += 1;
        }
        let functions = &mut self.shell.functions;
        if functions.all.len() > mark {
            functions.all.truncate(mark);
            functions.by_name.retain(|_, index| *index < mark);
            let work = functions.by_name.len();
            self.spend(work);
        }
    }

    fn read_later(&mut self, index: usize, arguments: Option<&[String]>, input: &str) -> String {
        let later = &mut self.shell.functions.all[index];
        // What an excused command calls is excused only there.
        later.is_read |= !self.is_excused || arguments.is_none();
        later.is_running = true;
        let (code, frame) = (later.code.clone(), later.frame.clone());
        self.shell.conditions += 1;
        let output = self.in_frame(frame, |scanner| match &code {
            Code::Body(body) => {
                scanner.with_arguments(arguments, |s| s.nested(|s| s.walk(body, input)))
            }
            Code::Text(text) => {
                let arguments = crate::scan::text::quote_all(arguments.unwrap_or_default());
                scanner.code(Language::Shell, format!("{text} {arguments}").trim_end(), input)
            }
        });
        self.shell.conditions -= 1;
        self.shell.functions.all[index].is_running = false;
        output
    }
}

/// How a function calls itself.
#[derive(Default)]
struct SelfCalls {
    forked: usize,
    piped_into_itself: bool,
    has_condition: bool,
}

impl SelfCalls {
    fn count(&mut self, node: &Node, name: &str, is_forked: bool) {
        match node {
            Node::Simple(simple) => {
                let is_self = simple
                    .words
                    .first()
                    .and_then(|word| literal(word))
                    .is_some_and(|word| word == name);
                self.forked += usize::from(is_self && is_forked);
            }
            Node::List(items) => items.iter().for_each(|item| self.count(item, name, is_forked)),
            Node::Pipeline { stages, .. } => {
                let before = self.forked;
                stages.iter().for_each(|stage| self.count(stage, name, true));
                self.piped_into_itself |= self.forked > before + 1;
            }
            Node::Background(body) => self.count(body, name, true),
            Node::Compound(compound) => self.count(&compound.body, name, is_forked),
            Node::Choice(_) | Node::For { .. } | Node::Folded(_) => self.has_condition = true,
            Node::Function { .. } | Node::Words(_) => {}
        }
    }
}
