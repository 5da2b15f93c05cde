//! What keeps a protected path the user's when no mount does: a symlink that must stay, a file that
//! must not appear, or one whose mount the host has removed by replacing it.

mod events;
mod restore;
pub mod watch;
pub mod work_trees;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::git::merge::merge;
use crate::host::Dirs;
use crate::plan::{Content, Guard, Plan, Reason};
use restore::{Restore, content_at};

/// Puts back what changed since `start`, and says what that was. A change that may stand becomes
/// what the guard expects.
pub fn check(guard: &mut Guard, dirs: &Dirs, start: SystemTime) -> Option<String> {
    let now = content_at(&guard.path);
    let is_folder_gone =
        || guard.path.parent().is_some_and(|up| matches!(up.try_exists(), Ok(false)));
    if now.as_ref() == Some(&guard.expected) || is_folder_gone() {
        return None;
    }
    let restore = Restore { path: &guard.path, known: &guard.expected, is_secret: false, dirs };
    let may_stand = |now: &Content| {
        is_harmless_config(guard, now) || restore.was_undone_by_another_run(now, start)
    };
    if guard.only_tells {
        guard.expected = now.unwrap_or(Content::Absent);
        let path = guard.path.display();
        Some(format!("{path} changed, and a git hook runs it; read it before you next use git"))
    } else if let Some(now) = now.filter(may_stand) {
        guard.expected = now;
        None
    } else {
        Some(restore.run())
    }
}

/// `git sparse-checkout` keeps its switches there.
fn is_harmless_config(guard: &Guard, now: &Content) -> bool {
    let before = match &guard.expected {
        Content::File(text) => &text[..],
        _ => &[],
    };
    let Content::File(text) = now else { return false };
    guard.path.ends_with("config.worktree")
        && merge(before, text, before)
            .is_some_and(|one| one.refused.is_empty() && one.new_remotes.is_empty())
}

/// For a backend that could not keep them read-only: git's and sbx's files that changed.
pub fn changed_since(plan: &Plan, start: SystemTime) -> Vec<String> {
    let start = start.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let is_changed = |path: &PathBuf| {
        let changed = path
            .symlink_metadata()
            .map(|found| Duration::new(found.ctime() as u64, found.ctime_nsec() as u32));
        changed.ok().is_none_or(|changed| changed >= start)
    };
    let kept = plan.view.mounts().filter(|(_, mount)| {
        matches!(mount.cause.reason, Reason::VersionControl | Reason::ProfileInUse)
    });
    let files = kept.flat_map(|(at, _)| {
        let entries = at.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
        entries.unwrap_or(vec![at.to_owned()])
    });
    let warn = |path: PathBuf| {
        format!("{} changed during the run; read it before you use it", path.display())
    };
    files.filter(is_changed).map(warn).collect()
}
