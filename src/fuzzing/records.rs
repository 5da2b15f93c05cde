//! The audit log, and a command's output.

use crate::audit::{Checker, Link, Record};
use crate::output::captured::Captured;
use crate::report::hints::complaints;
use crate::secrets::{Redactor, redact};

/// Lines of a log, and text that is to go into one.
pub fn log(input: &[u8]) {
    let (mut as_found, mut rewritten) = (Checker::default(), Checker::default());
    let mut last = Link::ORIGIN;
    for line in input.split(|byte| *byte == b'\n') {
        as_found.read(line);
        if let Some(record) = Record::parse(line) {
            let line = last.extend(serde_json::to_vec(&record).expect("a record is JSON"));
            last = rewritten.read(line.trim_ascii_end()).expect("a line with a link");
            assert!(rewritten.broken.is_none() && Record::parse(&line).is_some());
        }
    }
    let text = String::from_utf8_lossy(input);
    let mut redactor = Redactor::default();
    redactor.argv(&text.split(' ').collect::<Vec<_>>());
    redactor.message(&text);
    let token = format!("ghp_{}", "a1B2".repeat(9));
    assert!(!redact(&format!("{text} {token}")).contains(&token));
}

/// What a command prints.
pub fn output(input: &[u8]) {
    let mut captured = Captured::new(input.len() / 2);
    captured.push(input);
    captured.text();
    captured.last_json();
    String::from_utf8_lossy(input).lines().flat_map(complaints::paths_in).for_each(drop);
}
