//! The sanitizer: reads shell, scripts and SQL as they would run.

mod finding;
mod outcome;
mod rule;
pub mod sql;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::host::Place;
use crate::policy::Policy;

pub use finding::Finding;
pub use outcome::{Hit, Needs, PathUse, Scan, Source};
pub use rule::Rule;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    Argv(Vec<OsString>),
    /// The text of `-c`.
    Shell(OsString),
    /// One statement: more are a finding.
    Sql(String),
    /// The text of a SQL file, which may hold many statements.
    SqlScript {
        name: String,
        text: String,
    },
    /// A file given to `check`. Its comments may silence findings.
    File(PathBuf),
}

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    std::iter::empty()
}

pub fn rule_ids() -> impl Iterator<Item = &'static str> {
    rules().map(|rule| rule.id)
}

pub fn is_rule_id(id: &str) -> bool {
    rule_ids().any(|known| known == id)
}

pub fn scan(subject: &Subject, _policy: &Policy, _place: &Place) -> Result<Scan> {
    Ok(unscanned(subject))
}

/// What can be said of `subject` without reading it.
pub fn unscanned(subject: &Subject) -> Scan {
    let program = match subject {
        Subject::Argv(words) => words.first(),
        _ => None,
    };
    let programs = program.map(|word| word.to_string_lossy().into_owned()).into_iter().collect();
    Scan { changes: true, programs, ..Scan::empty() }
}
