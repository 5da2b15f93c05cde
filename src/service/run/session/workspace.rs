//! Where the changes to the workspace go: to the user's files, or to a stage.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::changes::{Stage, Summary, Watch};
use crate::git::edit::Edit;
use crate::host::{Place, read_bytes};
use crate::notice::Notice;
use crate::plan::view::Kind;
use crate::plan::{Overlay, Plan, Reason};
use crate::policy::{Access, Policy};
use crate::service::run::Staging;

pub enum Workspace {
    /// Commands write the user's own files.
    Live,
    /// Their changes are held for review.
    Staged(Stage),
    /// All that they write is thrown away, in the private folders too.
    Trial(Stage),
}

impl Workspace {
    /// A stage is listed under `label`.
    pub fn open(staging: Staging, label: &str, policy: &Policy, place: &Place) -> Result<Self> {
        Ok(match staging {
            Staging::Off => Self::Live,
            Staging::Hold => Self::Staged(open_stage(label, policy, place)?),
            Staging::Discard => Self::Trial(open_stage(label, policy, place)?),
        })
    }

    pub fn overlay(&self) -> Option<Overlay> {
        let (Self::Staged(stage) | Self::Trial(stage)) = self else { return None };
        let extras = stage.extras();
        Some(Overlay { upper: stage.upper().into(), work: stage.work().into(), extras })
    }

    /// Call it before the sandbox is made.
    pub fn protect(&mut self, plan: &Plan) -> Result<()> {
        let (Self::Staged(stage) | Self::Trial(stage)) = self else { return Ok(()) };
        if plan.policy.audit_required.value {
            stage.require_record();
        }
        stage.protect(&plan.protected())
    }

    /// Looks for files that will run later. A stage's summary names those itself.
    pub fn watch(&self, plan: &Plan) -> Option<Watch> {
        let files = &plan.policy.filesystem;
        let can_write = files.workspace.value == Access::Write || !files.write.is_empty();
        match (self, &plan.place.workspace) {
            (Self::Live, Some(root)) if can_write => {
                let protected = plan.git_configs.iter().filter_map(|(config, _)| config.parent());
                Some(Watch::begin(root, &plan.place.cwd, protected.map(Into::into).collect()))
            }
            _ => None,
        }
    }

    pub fn keeps_leftovers(&self) -> bool {
        !matches!(self, Self::Trial(_))
    }

    pub fn keep_git_config(&self, edit: Edit) -> Vec<Notice> {
        let result = match self {
            Self::Live => edit.apply(),
            Self::Staged(stage) => edit.stage(&stage.extras()).map(|()| Default::default()),
            Self::Trial(_) => return Vec::new(),
        };
        Notice::of_merge(edit.path.as_ref(), result)
    }

    /// Call it once the sandbox is gone. For a stage that is held, returns what that changes.
    pub fn close(self, plan: &Plan) -> Option<Result<Option<Summary>>> {
        if let Self::Staged(stage) = self {
            return Some(stage.finish(&plan.protected()));
        }
        self.discard();
        None
    }

    pub fn discard(self) {
        if let Self::Staged(stage) | Self::Trial(stage) = self {
            stage.discard();
        }
    }
}

fn open_stage(label: &str, policy: &Policy, place: &Place) -> Result<Stage> {
    let workspace = place.workspace.as_deref();
    let workspace =
        workspace.context("there is no workspace to stage; run from a project's folder")?;
    let setting = &policy.filesystem.workspace;
    ensure!(
        setting.value == Access::Write,
        "there is nothing to stage: the workspace is not writable ({})",
        setting.origin
    );
    match &place.onto {
        Some(onto) => Stage::resume(&place.dirs, workspace, label, &onto.id),
        None => Stage::create(&place.dirs, workspace, label),
    }
}

/// Whether a file of the workspace is a hook that git has copied from the user's own template.
pub fn is_from_a_template(plan: &Plan, file: &Path) -> bool {
    const MAX_HOOK: u64 = 1 << 20;
    let is_hook = file.parent().is_some_and(|folder| folder.ends_with("hooks"));
    let Some(name) = file.file_name().filter(|_| is_hook) else { return false };
    let Ok(hook) = read_bytes(&plan.place.base().join(file), MAX_HOOK) else { return false };
    plan.view.mounts().any(|(_, mount)| match &mount.kind {
        Kind::Read(folder) if mount.cause.reason == Reason::Shown => {
            read_bytes(&folder.join("hooks").join(name), MAX_HOOK).is_ok_and(|users| users == hook)
        }
        _ => false,
    })
}
