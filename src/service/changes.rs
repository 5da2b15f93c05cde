//! Applying and undoing a stage, on the record.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};

use crate::audit::{self, Command, End, Entry, Kind, Outcome, Start};
use crate::changes::{Review, Stored};
use crate::host::{Dirs, Place};
use crate::profile::{Overrides, Recording, Variables, resolve};

/// The log has the statuses that `sbx changes` exits with.
const UNDO_CONFLICT: i32 = 1;
const COULD_NOT: i32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Apply,
    Undo,
}

/// Tells `notify` what it did. If an edit was in the way, it returns that message instead.
pub fn carry_out(
    verb: Verb,
    stored: Stored,
    paths: &[PathBuf],
    dirs: &Dirs,
    notify: &mut dyn FnMut(String),
) -> Result<Option<String>> {
    let word = if verb == Verb::Apply { "apply" } else { "undo" };
    let words = ["sbx", "changes", word, &stored.id].map(OsString::from);
    let words: Vec<OsString> = words.into_iter().chain(paths.iter().map(Into::into)).collect();
    let header = stored.header()?;
    let workspace = header.workspace;
    let start = Start {
        secrets: &[],
        kind: Kind::Changes,
        command: Command::Argv(&words),
        task: None,
        cwd: &workspace,
        workspace: Some(&workspace),
        grants: None,
        profile: None,
        backend: None,
        verdict: None,
        approved_by: None,
        target: None,
        // An apply waits for the disk anyway.
        required: true,
    };
    let begun = Entry::begin(dirs, start);
    let is_required = begun.is_err() && (header.requires_record || requires_record(&workspace));
    let entry = audit::tolerate(begun, is_required, &mut *notify)?;
    let began = Instant::now();
    let review =
        Review::to_write(stored, || notify("waiting for another `sbx changes` to end".into()));
    let result = review.and_then(|review| match verb {
        Verb::Apply => on_record(&workspace, dirs, notify, || {
            review.apply(paths, |extras, workspace| apply_extras(dirs, extras, workspace))
        }),
        Verb::Undo => review.undo(paths),
    });
    let on_conflict = if verb == Verb::Undo { UNDO_CONFLICT } else { COULD_NOT };
    let (outcome, status, reason) = match &result {
        Ok(done) if done.has_conflict => (Outcome::Exited, on_conflict, Some(done.message.clone())),
        Ok(_) => (Outcome::Exited, 0, None),
        Err(error) => (Outcome::Error, COULD_NOT, Some(format!("{error:#}"))),
    };
    let duration = began.elapsed();
    let end = End { outcome, exit_code: Some(status), duration, reason, ..End::default() };
    if let Some(entry) = entry {
        audit::tolerate(entry.finish(end), false, &mut *notify)?;
    }
    let done = result?;
    let conflict = done.has_conflict.then(|| done.message.clone());
    if conflict.is_none() {
        notify(done.message.clone());
    }
    done.close().map(|()| conflict)
}

/// Whether a run in `workspace` would now need a record. A profile that cannot be read may say so.
fn requires_record(workspace: &Path) -> bool {
    let is_required = || -> Result<bool> {
        let profile = Variables::PROCESS.get("SBX_PROFILE");
        let overrides = Overrides { profile, ..Overrides::default() };
        Ok(resolve(&overrides, &Place::find(Some(workspace))?)?.policy.audit_required.value)
    };
    is_required().unwrap_or(true)
}

/// A stage is a command's work, so what it does to the workspace's profile is judged as a run's.
fn on_record<T>(
    workspace: &Path,
    dirs: &Dirs,
    notify: &mut dyn FnMut(String),
    apply: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let place = Place {
        cwd: workspace.into(),
        workspace: Some(workspace.into()),
        dirs: dirs.clone(),
        onto: None,
        caller: Default::default(),
    };
    // Such a profile is read-only in a staged run, and refuses every run that would use it.
    if !Recording::is_possible(&place) {
        return apply();
    }
    let recording = Recording::begin(&place).context("cannot record the workspace's profile")?;
    let result = apply();
    if let Some(recording) = recording {
        match recording.release() {
            Ok(None) => {}
            Ok(Some(overruled)) => notify(overruled.line()),
            Err(error) => notify(format!("{error:#}")),
        }
    }
    result
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only Linux has caches"))]
fn apply_extras(dirs: &Dirs, extras: &Path, workspace: &Path) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for edit in crate::git::edit::Edit::staged(extras)? {
        for notice in crate::notice::Notice::of_merge(edit.path.as_ref(), edit.apply()) {
            lines.push(crate::report::notices::line(&notice, &Dirs::default()));
        }
    }
    #[cfg(target_os = "linux")]
    if let Err(error) = crate::folders::keep_downloads(dirs, workspace, extras) {
        let event = crate::notice::Cache::NotKept(format!("{error:#}"));
        let notice = crate::notice::Notice::Cache { path: workspace.into(), event };
        lines.push(crate::report::notices::line(&notice, dirs));
    }
    Ok(lines)
}
