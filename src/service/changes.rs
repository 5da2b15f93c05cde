//! Applying and undoing a stage, on the record.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use crate::audit::{self, Command, End, Entry, Kind, Start};
use crate::changes::{Outcome, Review, Stored};
use crate::host::Place;
use crate::output::terminal::say;

const UNDO_CONFLICT: u8 = 1;
const COULD_NOT: u8 = 2;

/// Says what it did, and returns the exit status.
pub fn apply(stored: Stored, paths: &[PathBuf], place: &Place) -> Result<u8> {
    recorded("apply", stored, paths, place, COULD_NOT, |review| {
        #[cfg(target_os = "linux")]
        let apply_extras =
            |extras: &Path, _: &Path| super::run::settle::apply_staged_git_config(extras);
        #[cfg(not(target_os = "linux"))]
        let apply_extras = |_: &Path, _: &Path| Ok(Vec::new());
        review.apply(paths, apply_extras)
    })
}

pub fn undo(stored: Stored, paths: &[PathBuf], place: &Place) -> Result<u8> {
    recorded("undo", stored, paths, place, UNDO_CONFLICT, |review| review.undo(paths))
}

fn recorded(
    verb: &str,
    stored: Stored,
    paths: &[PathBuf],
    place: &Place,
    on_conflict: u8,
    act: impl FnOnce(Review) -> Result<Outcome>,
) -> Result<u8> {
    let words = ["sbx", "changes", verb, &stored.id].map(OsString::from);
    let words: Vec<OsString> = words.into_iter().chain(paths.iter().map(Into::into)).collect();
    let workspace = stored.header()?.workspace;
    let start = Start {
        secrets: &[],
        kind: Kind::Changes,
        command: Command::Argv(&words),
        task: None,
        cwd: &workspace,
        profile: None,
        backend: None,
        verdict: None,
        approved_by: None,
        target: None,
        required: false,
    };
    let (entry, began) =
        (audit::tolerate(Entry::begin(&place.dirs, start), false, say)?, Instant::now());
    let result = Review::to_write(stored).and_then(act);
    let (outcome, status, reason) = match &result {
        Ok(done) if done.has_conflict => {
            (audit::Outcome::Exited, on_conflict, done.message.clone())
        }
        Ok(done) => (audit::Outcome::Exited, 0, done.message.clone()),
        Err(error) => (audit::Outcome::Error, COULD_NOT, format!("{error:#}")),
    };
    let (exit_code, reason) = (Some(status.into()), Some(reason).filter(|_| status != 0));
    let end = End { outcome, exit_code, duration: began.elapsed(), reason, ..End::default() };
    if let Some(entry) = entry {
        audit::tolerate(entry.finish(end), false, say)?;
    }
    let done = result?;
    say(&done.message);
    done.close().map(|()| status)
}
