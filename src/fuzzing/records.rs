//! The audit log, and a command's output.

use super::prints_safely;
use crate::audit::{Checker, Link, Receiver, Record, Run};
use crate::output::captured::Captured;
use crate::output::tail::Tail;
use crate::report::hints::complaints;
use crate::report::runs::{self, AuditFormat, job};
use crate::secrets::{Redactor, Veil, redact};

/// Lines of a log, and text that is to go into one.
pub fn log(input: &[u8]) {
    let (mut as_found, mut rewritten) = (Checker::default(), Checker::default());
    let mut last = Link::ORIGIN;
    let mut run: Option<Run> = None;
    for line in input.split(|byte| *byte == b'\n') {
        as_found.read(line);
        if let Some(record) = Record::parse(line) {
            let line = last.extend(serde_json::to_vec(&record).expect("a record is JSON"));
            last = rewritten.read(line.trim_ascii_end()).expect("a line with a link");
            assert!(rewritten.broken.is_none() && Record::parse(&line).is_some());
            match &mut run {
                Some(run) => run.add(record),
                None => run = record.run,
            }
        }
    }
    if let Some(run) = run {
        show(&[run]);
    }
    let text = String::from_utf8_lossy(input);
    let mut redactor = Redactor::default();
    redactor.argv(&text.split(' ').collect::<Vec<_>>());
    redactor.message(&text);
    let token = format!("ghp_{}", "a1B2".repeat(9));
    assert!(!redact(&format!("{text} {token}")).contains(&token));
}

/// Nothing that a command chose reaches a terminal as a control, or a page as markup.
fn show(all: &[Run]) {
    let mut source = |receiver: Receiver| receiver(all);
    for format in [AuditFormat::Text, AuditFormat::Json, AuditFormat::Markdown] {
        let mut out = Vec::new();
        runs::write(&mut source, Some("task"), format, &mut out).expect("room in memory");
        let out = String::from_utf8(out).expect("text");
        prints_safely(&out);
        if format == AuditFormat::Markdown {
            out.lines().for_each(has_only_own_markup);
        }
    }
    let summary = job::Summary {
        task: "task",
        steps: &["first".into()],
        escaped: &[],
        runs: all,
        totals: &runs::totals(&mut source).expect("totals"),
        own_folder: "/job".as_ref(),
        veil: &Veil::default(),
    };
    let summary = summary.to_markdown();
    prints_safely(&summary);
    let (profile, sections) = summary.split_once("\n### Task").expect("the task's section");
    assert!(matches!(profile.matches("```").count(), 0 | 2), "{profile}");
    sections.lines().for_each(has_only_own_markup);
}

/// Outside its code spans, a line has only the marks of a heading or a list, and plain words.
fn has_only_own_markup(line: &str) {
    let mut fence = 0;
    for piece in line.as_bytes().chunk_by(|one, next| (*one == b'`') == (*next == b'`')) {
        let is_plain = |byte: &u8| byte.is_ascii_alphabetic() || b" #*-:,'".contains(byte);
        match piece[0] {
            b'`' if fence == 0 => fence = piece.len(),
            b'`' if fence == piece.len() => fence = 0,
            _ => assert!(fence > 0 || piece.iter().all(is_plain), "{line}"),
        }
    }
    assert_eq!(fence, 0, "{line}");
}

/// What a command prints. What the hints read of it has no escape sequence.
pub fn output(input: &[u8]) {
    let mut captured = Captured::new(input.len() / 2);
    captured.push(input);
    captured.text();
    captured.last_json();
    let mut tail = Tail::default();
    tail.push(input);
    let text = tail.text();
    assert!(str::from_utf8(text.as_bytes()).is_ok() && !text.contains(['\x1b', '\r']), "{text:?}");
    text.lines().flat_map(complaints::paths_in).for_each(drop);
}
