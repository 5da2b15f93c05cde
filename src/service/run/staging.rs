//! What a run leaves in the workspace: its stage, or the files that will run later.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};

use super::Report;
use crate::changes::{Stage, Watch};
use crate::host::Place;
use crate::plan::Plan;
use crate::policy::{Access, Policy};

const NO_RENAME: &str = "a staged run cannot rename a folder that was there before it; \
                         use `mv`, which copies it, and then `git add -A` in place of `git mv`";

pub fn open(
    command: &[OsString],
    secrets: &[String],
    policy: &Policy,
    place: &Place,
) -> Result<Stage> {
    let workspace = place
        .workspace
        .as_deref()
        .context("there is no workspace to stage; run from a project's folder")?;
    let setting = &policy.filesystem.workspace;
    ensure!(
        setting.value == Access::Write,
        "there is nothing to stage: the workspace is not writable ({})",
        setting.origin
    );
    let command = crate::secrets::Redactor::seeking(secrets).argv(command);
    match &place.onto {
        Some(onto) => Stage::resume(&place.dirs, workspace, &command, &onto.id),
        None => Stage::create(&place.dirs, workspace, &command),
    }
}

/// The overlay answers such a rename with `EXDEV`. `stderr` is its end, where sbx could see that.
pub fn rename_hint(command: &[OsString], stderr: Option<&str>, report: &Report) -> Option<String> {
    let is_met = match stderr {
        Some(text) => text.contains("cross-device link") || text.contains("EXDEV"),
        None => !report.success && command.join(" ".as_ref()).to_string_lossy().contains("git mv "),
    };
    is_met.then(|| NO_RENAME.into())
}

/// For a run that is not staged, and can write to the workspace.
pub fn watch(policy: &Policy, place: &Place) -> Option<Watch> {
    let files = &policy.filesystem;
    let can_write = files.workspace.value == Access::Write || !files.write.is_empty();
    Some(Watch::begin(place.workspace.as_deref().filter(|_| can_write)?, &place.cwd))
}

/// Puts what `watch` saw change in the report, and returns the line about it. The plan's guards
/// have their own lines, if they were `settled`.
pub fn runs_later(
    watch: Option<&Watch>,
    settled: Option<&Plan>,
    report: &mut Report,
) -> Option<String> {
    let watch = watch?;
    report.runs_later = watch.changed();
    let guards = settled.iter().flat_map(|plan| &plan.guards);
    watch.notice(&report.runs_later, guards.map(|guard| guard.path.as_path()))
}
