//! Where the sandbox changed what a command did, whatever its status.

mod checkout;
mod commits;
mod history;
mod mentioned;
mod named_paths;
mod repositories;
mod settings;
mod variables;

use std::path::{Path, PathBuf};

use super::denial::Denial;
use super::hints::{Evidence, Hint};
use crate::output::terminal::escape;
use crate::policy::Access;
use crate::scan::ProgramCall;
pub use history::Before;
pub use settings::why_left_out;

const MAX_PROGRAMS: usize = 64;

impl Evidence<'_> {
    /// For a run whose files were confined.
    pub fn differences(&self, before: &Before) -> Vec<Hint> {
        let history = before.compare(self.plan);
        let mut lines = self.replaced_programs();
        lines.extend(self.about_commits(&history));
        lines.extend(self.about_the_checkout(&history).into_iter().map(Hint::from));
        lines.extend(self.repository_out_of_reach());
        lines.extend(self.missed_setting().into_iter().map(Hint::from));
        lines.extend(self.mentioned_by_the_project().into_iter().map(Hint::from));
        lines.extend(self.about_a_named_path());
        lines.extend(self.outside_processes().into_iter().map(Hint::from));
        lines.into_iter().map(|hint| Hint { line: escape(&hint.line).into(), ..hint }).collect()
    }

    /// The first of a name on `PATH` is hidden, so a later one ran.
    fn replaced_programs(&self) -> Vec<Hint> {
        let first = self.command.iter().take(1).filter_map(|word| word.to_str());
        let mut names: Vec<_> = first.chain(self.programs.iter().map(String::as_str)).collect();
        names.retain(|name| !name.contains('/') && !SHELL_BUILTINS.contains(name));
        names.sort_unstable();
        names.dedup();
        let replaced = |name: &str| {
            let path = self.plan.options.variables.get("PATH");
            let mut all = which::which_in_all(name, path, &self.plan.place.cwd).ok()?;
            let is_shown = |path: &PathBuf| self.plan.reach(path).access != Access::None;
            let meant = all.next().filter(|path| !is_shown(path))?;
            let other = all.find(is_shown)?;
            if self.variables.get("PATH") != path
                || meant.canonicalize().ok() == other.canonicalize().ok()
            {
                return None;
            }
            let denial = Denial::of(self.plan, &meant, false)?;
            let cure = denial.cure(self.plan);
            let (meant, other) = (meant.display(), other.display());
            let line =
                format!("{meant} is hidden by the sandbox, so {name} is {other} there; {cure}");
            Some(Hint::curing(&denial, line))
        };
        names.into_iter().take(MAX_PROGRAMS).filter_map(replaced).collect()
    }

    /// The words of each call in the command.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.calls.iter().flat_map(ProgramCall::words)
    }

    pub(super) fn runs(&self, program: &str) -> bool {
        let first = self.command.iter().take(1).map(Path::new);
        first.chain(self.programs.iter().map(Path::new)).any(|path| path.ends_with(program))
    }

    pub(super) fn runs_only(&self, known: &[&str]) -> bool {
        let is_known = |program: &Path| known.iter().any(|name| program.ends_with(name));
        let first = self.command.first();
        // What reads a script stands where the shell of `-c` does, which is not among the programs.
        let mut programs: Vec<_> = self.programs.iter().collect();
        if !self.scripts.is_empty() {
            programs.retain(|program| first.is_none_or(|first| first != program.as_str()));
        }
        match &programs[..] {
            [] => first.is_some_and(|first| is_known(first.as_ref())),
            programs => programs.iter().all(|program| is_known(program.as_ref())),
        }
    }

    pub(super) fn git_subcommands(&self) -> Vec<&str> {
        self.calls.iter().filter_map(ProgramCall::git_subcommand).collect()
    }
}

/// A shell runs its own, whatever `PATH` holds.
const SHELL_BUILTINS: &[&str] =
    &["[", "cd", "echo", "false", "kill", "printf", "pwd", "test", "true"];
