//! The paths that no mount can protect: a symlink that must stay, or a file that must not appear.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::restore::{Restore, content_at};
use crate::git::merge::merge;
use crate::host::Dirs;
use crate::notice::{Notice, Protected};
use crate::plan::{Content, Guard, Plan, Reason};

/// Puts back what changed since `start`, and says what that was. A change that may stand becomes
/// what the guard expects.
pub fn check(guard: &mut Guard, dirs: &Dirs, start: SystemTime) -> Option<Notice> {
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
        Some(Notice::Protected { path: guard.path.clone(), event: Protected::HookScriptChanged })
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
pub fn changed_since(plan: &Plan, start: SystemTime) -> Vec<Notice> {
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
    files
        .filter(is_changed)
        .map(|path| Notice::Protected { path, event: Protected::Changed })
        .collect()
}
