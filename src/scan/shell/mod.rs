//! Walks shell text as a shell would run it, with what can be known of its state.

mod builtins;
mod expand;
mod functions;
mod walk;

use std::collections::BTreeMap;

use super::scanner::Scanner;
use super::value;
use functions::Functions;

/// A longer value is kept as unknown, so that text cannot double itself for ever.
const LONGEST_VALUE: usize = 16 << 10;

/// Stands between the elements of an array, and splits a word even inside quotes.
const SEPARATOR: char = '\u{fde0}';

pub struct Shell {
    pub cwd: String,
    /// `$0`.
    pub script: String,
    /// `$1` and the rest, when they are known.
    pub arguments: Option<Vec<String>>,
    variables: BTreeMap<String, String>,
    /// Each change of a variable with its old value, so that leaving a subshell is cheap.
    journal: Vec<(String, Option<String>)>,
    pushed_folders: Vec<String>,
    functions: Functions,
    /// How many conditions or functions enclose the command being read.
    conditions: usize,
    /// Whether the shell has certainly ended, so that what follows is only data.
    has_exited: bool,
}

impl Shell {
    pub fn new(cwd: String) -> Self {
        Self {
            cwd,
            script: "./script".into(),
            arguments: None,
            variables: BTreeMap::new(),
            journal: Vec::new(),
            pushed_folders: Vec::new(),
            functions: Functions::default(),
            conditions: 0,
            has_exited: false,
        }
    }

    pub fn set(&mut self, name: &str, text: &str) {
        // `x=` is how a script declares what a branch or a function will fill in.
        let is_kept = !text.is_empty() && text.len() <= LONGEST_VALUE;
        let text = if is_kept { text.into() } else { value::derived([text]) };
        let old = self.variables.insert(name.into(), text);
        self.journal.push((name.into(), old));
    }

    fn undo_to(&mut self, length: usize) {
        for (name, old) in self.journal.drain(length..).rev() {
            match old {
                Some(old) => self.variables.insert(name, old),
                None => self.variables.remove(&name),
            };
        }
    }
}

impl Scanner<'_> {
    /// Reads something that runs in a process of its own, and forgets what it changed.
    pub fn subshell<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let shell = &self.shell;
        let (cwd, journal, has_exited) = (shell.cwd.clone(), shell.journal.len(), shell.has_exited);
        let deferred = shell.functions.mark();
        let result = read(self);
        self.read_deferred(deferred);
        self.shell.undo_to(journal);
        (self.shell.cwd, self.shell.has_exited) = (cwd, has_exited);
        result
    }

    pub fn with_arguments<T>(
        &mut self,
        arguments: Option<&[String]>,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.shell.arguments, arguments.and_then(kept));
        let result = read(self);
        self.shell.arguments = outer;
        result
    }
}

/// So many or such long arguments are unknown, since each use would copy them.
fn kept(arguments: &[String]) -> Option<Vec<String>> {
    let size: usize = arguments.iter().map(|word| word.len() + 64).sum();
    (size <= LONGEST_VALUE).then(|| arguments.into())
}
