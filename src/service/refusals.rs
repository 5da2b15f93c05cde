//! Records the requests that the administrator's file refuses, before any command is known.

use std::ffi::OsString;

use crate::audit::{self, Command, Kind, Start};
use crate::host::Place;
use crate::profile::admin::Refused;

/// If `error` is such a refusal, logs it under the command line of this process.
pub fn record(error: &anyhow::Error, place: &Place) -> anyhow::Result<()> {
    let Some(refused) = error.downcast_ref::<Refused>() else { return Ok(()) };
    let words: Vec<OsString> = std::env::args_os().collect();
    let task = std::env::var("SBX_TASK").ok().filter(|task| !task.is_empty());
    let start = Start {
        secrets: &[],
        kind: Kind::Shell,
        command: Command::Argv(&words),
        task: task.as_deref(),
        cwd: &place.cwd,
        workspace: place.workspace.as_deref(),
        grants: None,
        profile: None,
        backend: None,
        verdict: None,
        approved_by: None,
        target: None,
        required: false,
    };
    audit::refusal(&place.dirs, start, &refused.to_string())
}
