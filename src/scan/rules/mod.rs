//! The rules for shell commands, each with its examples.
//!
//! To cover a new tool, add a pattern (see `pattern`) to a rule's `when`, and an example to its
//! `matches`. A rule with no patterns is raised by the code that reads the tool or the path.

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

mod clouds;
mod containers;
mod data;
pub mod files;
pub mod git;
mod packages;
mod pattern;
pub mod reading;
mod reads;
pub mod security;
pub mod system;

use super::{Needs, Rule};
use pattern::Pattern;
pub use pattern::{Arguments, Program, Programs};
pub use reads::only_reads;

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

/// The rules that have a pattern for this call.
pub fn matching(name: &str, args: &[String]) -> Vec<&'static Entry> {
    let (program, arguments) =
        (Program::new(name), std::cell::LazyCell::new(|| Arguments::new(args, |_| true)));
    // After `sudo`, a `--help` is that of the command that it runs.
    let is_trial = |pattern: &Pattern| match pattern.is_bare() {
        true => args.first().is_some_and(|first| first == "--help" || first == "--version"),
        false => arguments.is_trial(),
    };
    let matches = |pattern: &Pattern| {
        pattern.programs.has(&program) && pattern.matches(&arguments) && !is_trial(pattern)
    };
    all().filter(|entry| entry.when.iter().any(matches)).collect()
}
