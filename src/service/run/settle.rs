//! The changes that commands made to their copy of git's config.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::host::look::unless_absent;
use crate::plan::Plan;
use crate::sandbox::git_config::Edit;
use crate::sandbox::supervisor::Sandbox;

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
