//! What commands left in a sandbox: changes to git's config, and files in the private folders.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Mode, OFlags};
use serde_json::{Value, json};

use crate::host::look::unless_absent;
use crate::plan::view::Kind;
use crate::plan::{Plan, Reason};
use crate::sandbox::git_config::Edit;
use crate::sandbox::supervisor::Sandbox;
use crate::{leftovers, report};

/// In a stage's extras: a line of JSON for each edit, with this version.
const STAGED_EDITS: &str = "git-config";
const VERSION: u32 = 1;

/// Merges the edits, or holds them for the stage's apply. Returns what there is to say.
pub fn git_config(sandbox: &mut Sandbox, plan: &Plan) -> Vec<String> {
    let keep = |edit: Edit| match &plan.options.overlay {
        None => Ok(edit.apply()),
        Some(overlay) => {
            let line = [serde_json::to_vec(&(VERSION, edit))?, vec![b'\n']].concat();
            let file =
                File::options().append(true).create(true).open(overlay.extras.join(STAGED_EDITS));
            file.and_then(|mut file| file.write_all(&line))
                .context("cannot stage the change to git's config")?;
            Ok(Vec::new())
        }
    };
    sandbox.settle_git_config(plan, keep)
}

pub fn apply_staged_git_config(extras: &Path) -> Result<Vec<String>> {
    let text = unless_absent(std::fs::read(extras.join(STAGED_EDITS)))?.unwrap_or_default();
    let mut lines = Vec::new();
    for edit in serde_json::Deserializer::from_slice(&text).into_iter::<(u32, Edit)>() {
        let (version, edit) = edit.context("cannot read the staged change to git's config")?;
        ensure!(version == VERSION, "a later sbx staged the change to git's config; use that one");
        lines.extend(edit.apply());
    }
    Ok(lines)
}

/// Keeps them. Returns the report's `leftovers`, and what there is to say.
pub fn leftovers(
    sandbox: &Sandbox,
    plan: &Plan,
    words: &[OsString],
) -> (Option<Value>, Vec<String>) {
    if !plan.policy.filesystem.leftovers.value {
        return (None, Vec::new());
    }
    let (mut folders, mut unopened) = (Vec::new(), Vec::new());
    for (at, opened) in private_folders(sandbox, plan) {
        match opened {
            Ok(folder) => folders.extend(folder.map(|folder| (at, folder))),
            Err(error) => unopened.push((at, error.to_string())),
        }
    }
    let mut collected = leftovers::keep(plan, &folders, words);
    collected.lost.extend(unopened);
    let paths: Vec<_> = collected.paths.iter().map(|path| path.to_string_lossy()).collect();
    let summary = (collected.run.as_ref()).map(
        |run| json!({ "id": run.id, "paths": paths, "files": collected.files, "bytes": run.bytes }),
    );
    (summary, report::leftovers::lines(&collected, &plan.home))
}

fn private_folders(
    sandbox: &Sandbox,
    plan: &Plan,
) -> Vec<(PathBuf, std::io::Result<Option<OwnedFd>>)> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let Some(inside) = sandbox.inside() else {
        let open = |folder| {
            unless_absent(rustix::fs::open(folder, flags, Mode::empty()).map_err(Into::into))
        };
        return sandbox.stand_ins().map(|(at, folder)| (at.into(), open(folder))).collect();
    };
    let own = plan.view.mounts().filter(|(at, mount)| {
        mount.kind == Kind::Private
            && mount.cause.reason == Reason::Private
            && *at != Path::new("/run")
    });
    own.map(|(at, _)| (at.into(), unless_absent(inside.open(at, flags)))).collect()
}
