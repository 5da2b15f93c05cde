//! Walks shell text as a shell would run it, with what can be known of its state.

mod builtins;
mod expand;
mod functions;
mod walk;

use super::scanner::Scanner;
use super::state::LONGEST_VALUE;

/// Stands between the elements of an array, and splits a word even inside quotes.
const SEPARATOR: char = '\u{fde0}';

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
