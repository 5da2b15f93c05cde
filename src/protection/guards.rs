//! The checks that are made before or after a command, and not while it runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::restore::Draft;
use super::version::Version;
use crate::git::pointer;
use crate::notice::{Notice, Protected};
use crate::plan::view::{Kind, Mount};
use crate::plan::{Content, Guard, Plan, Reason};
use crate::policy::Access;
use crate::sandbox::mounts::{self, Cover};

/// What git writes in the `commondir` of a linked work tree.
const WAY_BACK: &str = "../..\n";

/// A script that a hook runs. The project may edit it, so a change stands, and a line names it.
pub struct HookScript {
    pub path: PathBuf,
    last: Version,
}

impl HookScript {
    pub fn new(guard: &Guard) -> Self {
        Self { path: guard.path.clone(), last: Version::of_content(&guard.expected) }
    }

    pub fn check(&mut self) -> Option<Notice> {
        let mut now = Version::at(&self.path);
        if let Some(text) = now.text() {
            now = Version::of_text(text);
        }
        let is_folder_gone =
            || self.path.parent().is_some_and(|up| matches!(up.try_exists(), Ok(false)));
        if now == self.last || is_folder_gone() {
            return None;
        }
        self.last = now;
        Some(Notice::Protected { path: self.path.clone(), event: Protected::HookScriptChanged })
    }
}

/// Sets aside each `commondir` that a command planted and that is still there, as it is if sbx was
/// killed. If there is a notice, `plan` is out of date.
pub fn set_aside_planted(plan: &Plan) -> Result<Vec<Notice>> {
    let mounts = plan.view.mounts().filter(|(_, it)| it.cause.reason == Reason::VersionControl);
    let covered = mounts.filter_map(|(at, mount)| mount.kind.source(at));
    let guards = plan.guards.iter().filter(|guard| guard.cause.reason == Reason::VersionControl);
    let guarded = guards.filter(|it| it.expected != Content::Absent).map(|it| it.path.as_path());
    let mut notices = Vec::new();
    for path in covered.chain(guarded).filter(|path| path.ends_with("commondir")) {
        let is_linked = path.ancestors().nth(2).is_some_and(|up| up.ends_with("worktrees"));
        let now = Version::at(path);
        // git may be just making or removing it.
        if is_linked && (now.is_blank() || leads_back(path, &now)) {
            continue;
        }
        let version = if is_linked { Version::of_text(WAY_BACK) } else { Version::Absent };
        let failed = || format!("cannot set {} aside, which redirects git", path.display());
        let draft = Draft::new(path, &version).with_context(failed)?;
        draft.swap().with_context(failed)?;
        let event = Protected::PlantedEarlier(path.with_file_name(&draft.aside).into());
        notices.push(Notice::Protected { path: path.into(), event });
    }
    Ok(notices)
}

/// Whether the `commondir` of a linked work tree names the repository that lists it.
fn leads_back(path: &Path, version: &Version) -> bool {
    let Some(text) = version.text() else { return false };
    let named = path.with_file_name(pointer::path(text)).canonicalize();
    named.is_ok_and(|named| Some(&*named) == path.ancestors().nth(3))
}

/// For a backend with no mounts: the paths that `later` hides, and that `plan` has left in reach.
pub fn newly_hidden<'a>(plan: &'a Plan, later: &'a Plan) -> impl Iterator<Item = &'a Path> {
    let is_new = |(at, mount): &(&Path, &Mount)| {
        mounts::in_place(&later.view, at, mount) == Some(Cover::Mask)
            && mount.cause.reason != Reason::HostSocket
            && plan.view.access(at) != Access::None
            // The sandbox around this one may have put a device over it.
            && at.metadata().is_ok_and(|about| about.is_file() || about.is_dir())
    };
    later.view.mounts().filter(is_new).map(|(at, _)| at)
}

/// Whether Landlock's rules name each entry of the folder that holds `path`, and so no new one.
pub fn is_beside_a_hole(plan: &Plan, path: &Path) -> bool {
    let Some(folder) = path.parent() else { return false };
    let is_hole =
        |(_, it): (_, &Mount)| matches!(it.kind, Kind::Hidden { .. }) && it.cause.is_asked();
    plan.view.access(folder) == Access::Read && plan.view.below(folder).any(is_hole)
}
