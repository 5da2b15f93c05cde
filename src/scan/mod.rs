//! The sanitizer: reads shell, scripts and SQL as they would run.

mod calls;
mod examples;
mod files;
mod finding;
mod language;
mod lists;
mod location;
mod migration;
mod names;
mod note_call;
mod options;
mod outcome;
mod profile_rules;
#[cfg(target_os = "linux")]
pub mod root;
mod rule;
mod rules;
mod scanner;
mod script;
mod shell;
mod source;
pub mod sql;
mod state;
mod subject;
mod syntax;
mod text;
mod tools;
mod usage;
mod value;
mod workflow;

pub use calls::ProgramCall;
pub use examples::{failing_examples, failing_profile_examples};
pub use files::FileSystem;
pub use finding::Finding;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use migration::down_sections;
pub use outcome::{Hit, PathUse, Scan, Source};
pub use profile_rules::{message_of, rule_for_tier};
pub use rule::{Needs, Rule};
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use subject::scan_text;
pub use subject::{Subject, scan, unjudged};
pub use workflow::{COVERED_SHELLS, sole_call_of_sbx_ci};
#[cfg(target_os = "linux")]
pub use workflow::{WrittenStep, split_at_expressions, written_steps};

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    rules::all().map(|entry| &entry.rule).chain(workflow::RULES).chain(sql::RULES)
}

pub fn rule_ids() -> impl Iterator<Item = &'static str> {
    rules().map(|rule| rule.id)
}

pub fn is_rule_id(id: &str) -> bool {
    rule_ids().any(|known| known == id)
}
