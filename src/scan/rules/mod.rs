//! The rules for shell commands, each with its examples.
//!
//! To cover a new tool, add a pattern (see `pattern`) to a rule's `when`, and an example to its
//! `matches`. If the pattern names an option, describe the tool's options in the family's `USAGES`
//! (see `usage`). A rule with no patterns is raised by the code that reads the tool or the path.

/// `needs` says what the action cannot do its harm without; see `Needs`.
macro_rules! rules {
    ($($name:ident = $id:literal, $tier:ident, needs $needs:ident {
        reason: $reason:literal,
        safer: $safer:literal,
        $(when: [$($when:literal),+ $(,)?],)?
        matches: [$($matches:literal),+ $(,)?],
        passes: [$($passes:literal),+ $(,)?],
    })+) => {
        $(pub static $name: super::Entry = super::Entry {
            rule: crate::scan::Rule {
                id: $id,
                tier: crate::policy::Tier::$tier,
                reason: $reason,
                safer: $safer,
                matches: &[$($matches),+],
                passes: &[$($passes),+],
            },
            needs: crate::scan::Needs::$needs,
            when: &[$($(super::Pattern::new($when)),+)?],
        };)+
        pub static ALL: &[&super::Entry] = &[$(&$name),+];
    };
}

pub mod clouds;
pub mod containers;
pub mod data;
pub mod files;
pub mod git;
mod packages;
mod pattern;
pub mod reading;
mod reads;
pub mod security;
pub mod system;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;

use super::names::Program;
use super::options::Options;
use super::text::listed;
use super::usage::Usage;
use super::{Needs, Rule};

use pattern::Pattern;

pub struct Entry {
    pub rule: Rule,
    pub needs: Needs,
    when: &'static [Pattern],
}

pub fn all() -> impl Iterator<Item = &'static Entry> {
    let groups = [
        reading::ALL,
        files::ALL,
        git::ALL,
        system::ALL,
        security::ALL,
        packages::ALL,
        containers::ALL,
        clouds::ALL,
        data::ALL,
    ];
    groups.into_iter().flatten().copied()
}

fn usages() -> impl Iterator<Item = &'static Usage> {
    let groups = [
        files::USAGES,
        git::USAGES,
        system::USAGES,
        security::USAGES,
        packages::USAGES,
        containers::USAGES,
        clouds::USAGES,
        data::USAGES,
    ];
    groups.into_iter().flatten()
}

/// `args` as the program called `name` reads them.
pub fn arguments<'a>(name: &str, args: &'a [String]) -> Options<'a> {
    let program = Program::new(name);
    Options::of_tool(args, usages().filter(|usage| usage.programs.has(&program)))
}

/// Whether each of `choices`, as in `-f|--force=x`, is an option that is described for the program.
pub fn describes(name: &str, choices: &str) -> bool {
    let program = Program::new(name);
    let entries = || usages().filter(|usage| usage.programs.has(&program)).flat_map(Usage::entries);
    let mut options = choices.split('|').filter_map(|choice| choice.split('=').next());
    options.all(|option| entries().any(|(names, _)| listed(names, option)))
}

/// The rules that have a pattern for this call.
pub fn matching(name: &str, args: &[String]) -> Vec<&'static Entry> {
    let (program, arguments) = (Program::new(name), LazyCell::new(|| arguments(name, args)));
    let matches = |pattern: &Pattern| {
        pattern.programs.has(&program) && pattern.matches(&arguments) && !arguments.is_trial()
    };
    all().filter(|entry| entry.when.iter().any(matches)).collect()
}

pub fn only_reads(name: &str, args: &[String]) -> bool {
    let program = Program::new(name);
    // Here a wrong guess at an option's value would pass a change off as a read.
    let arguments = LazyCell::new(|| Options { doubtful: Vec::new(), ..arguments(name, args) });
    reads::READS.iter().any(|pattern| pattern.programs.has(&program) && pattern.matches(&arguments))
}
