//! The workspace's own mounts.

use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::inputs::Inputs;
use crate::plan::view::Kind;
use crate::plan::{Cause, Reason};
use crate::policy::Access;

/// `git_folder` is the repository's, if that lies outside the workspace.
pub fn mount(inputs: &Inputs, git_folder: Option<&Path>) -> Additions {
    let mut added = Additions::default();
    let Some(workspace) = &inputs.place.workspace else { return added };
    let setting = &inputs.policy.filesystem.workspace;
    let (kind, rule): (fn(PathBuf) -> Kind, _) = match setting.value {
        Access::Write => (Kind::Write, "workspace = \"write\""),
        Access::Read => (Kind::Read, "workspace = \"read\""),
        Access::None => return added,
    };
    let cause = Cause::asked(Reason::Granted, rule.into(), &setting.origin);
    added.mount(workspace, kind(workspace.clone()), cause.clone());
    if let Some(git_folder) = git_folder {
        // A stage cannot hold changes to a folder outside the workspace.
        let kind = if inputs.options.overlay.is_some() { Kind::Read } else { kind };
        added.mount(git_folder, kind(git_folder.into()), cause);
    }
    added
}

/// The mount of a staged run, which replaces any grant of the workspace.
pub fn stage(inputs: &Inputs) -> Additions {
    let mut added = Additions::default();
    if let Some(workspace) = &inputs.place.workspace
        && inputs.options.overlay.is_some()
    {
        added.mount(workspace, Kind::Staged, Cause::own(Reason::Granted, "the staged workspace"));
    }
    added
}
