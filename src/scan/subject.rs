//! What can be scanned, and where each scan starts.

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::files::{FileSystem, NoFiles};
use super::language::Language;
use super::outcome::{Scan, Source};
use super::scanner::Scanner;
use super::{lists, text, value};
use crate::host::Place;
use crate::policy::Policy;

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
    /// The text of a workflow, as the examples of a rule give it.
    Workflow(String),
    /// A file given to `check`. Its comments may silence findings.
    File(PathBuf),
}

/// It fails only when a file that was given to be checked cannot be read.
pub fn scan(
    subject: &Subject,
    policy: &Policy,
    place: &Place,
    files: &dyn FileSystem,
) -> Result<Scan> {
    let mut scanner = Scanner::new(policy, place, files);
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
        Subject::Workflow(text) => {
            start(&mut scanner, Source::typed(text));
            scanner.reads_files = false;
            scanner.workflow()?;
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
    let files = place.files();
    let mut scanner = Scanner::new(policy, place, &files);
    scanner.reads_files = false;
    scanner.frame = scanner.add_source(Source::typed(text));
    scanner.subshell(|scanner| scanner.read_frame(language, ""));
    lists::obey_ignore_comments(&mut scanner.found);
    scanner.finish()
}

/// For the levels that judge nothing: only what the command's own text names. No file is opened.
///
/// Those levels are the way round a fault in the sanitizer, so here such a fault costs only hints.
pub fn unjudged(subject: &Subject, policy: &Policy, place: &Place) -> Scan {
    let nothing = Scan { changes: true, ..Scan::empty() };
    if !matches!(subject, Subject::Argv(_) | Subject::Shell(_)) {
        return nothing;
    }
    match catch_unwind(AssertUnwindSafe(|| scan(subject, policy, place, &NoFiles))) {
        Ok(Ok(Scan { paths, programs, calls, .. })) => Scan { paths, programs, calls, ..nothing },
        _ => nothing,
    }
}
