//! The sanitizer: reads shell, scripts and SQL as they would run.

mod examples;
mod finding;
mod lists;
mod location;
mod outcome;
mod rule;
mod rules;
mod scanner;
mod script;
mod shell;
mod source;
pub mod sql;
mod syntax;
mod text;
mod tools;
mod value;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::host::Place;
use crate::policy::Policy;

use scanner::Scanner;
use source::Language;

pub use examples::failing_examples;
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
    rules::all().map(|entry| &entry.rule).chain(sql::RULES)
}

pub fn rule_ids() -> impl Iterator<Item = &'static str> {
    rules().map(|rule| rule.id)
}

pub fn is_rule_id(id: &str) -> bool {
    rule_ids().any(|known| known == id)
}

/// It fails only when a file that was given to be checked cannot be read.
pub fn scan(subject: &Subject, policy: &Policy, place: &Place) -> Result<Scan> {
    let mut scanner = Scanner::new(policy, place);
    let start = |scanner: &mut Scanner, source: Source| {
        scanner.is_excused = scanner.excuses(&source.text);
        scanner.frame = scanner.add_source(source);
    };
    match subject {
        Subject::Argv(words) => {
            let words: Vec<String> =
                words.iter().map(|word| value::unmarked(&word.to_string_lossy())).collect();
            start(&mut scanner, Source::typed(&text::quote_all(&words)));
            scanner.subshell(|scanner| scanner.run(&words, "", false));
        }
        Subject::Shell(text) => {
            start(&mut scanner, Source::typed(&text.to_string_lossy()));
            scanner.subshell(|scanner| scanner.read_frame(Language::Shell, ""));
        }
        Subject::Sql(text) => {
            start(&mut scanner, Source::typed(text));
            scanner.found.parsed = scanner.sql_text(false);
        }
        Subject::SqlScript { name, text } => {
            start(&mut scanner, Source { file: Some(name.clone()), ..Source::typed(text) });
            scanner.found.parsed = scanner.sql_text(true);
        }
        Subject::File(path) => {
            scanner.checked_file(path)?;
            lists::obey_ignore_comments(&mut scanner.found);
        }
    }
    Ok(scanner.finish())
}

/// Reads `text` as `interpreter` would, and opens no file that it names.
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub fn scan_text(interpreter: &str, text: &str, policy: &Policy, place: &Place) -> Scan {
    let language = Language::of_interpreter(interpreter).unwrap_or(Language::Other);
    let mut scanner = Scanner::new(policy, place);
    scanner.reads_files = false;
    scanner.frame = scanner.add_source(Source::typed(text));
    scanner.subshell(|scanner| scanner.read_frame(language, ""));
    lists::obey_ignore_comments(&mut scanner.found);
    scanner.finish()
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
