//! Protection that no mount can give. It is compared after the run, and put back.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::host::look::{FileKind, Host, Machine};
use crate::plan::{Content, Guard, Plan, Reason};

/// Puts back what the command changed where no mount could stop it, and says what that was.
pub fn settle(plan: &Plan) -> Vec<String> {
    plan.guards.iter().filter_map(restore).collect()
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
    let files = kept.flat_map(|(at, _)| match at.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![at.to_owned()],
    });
    let warn = |path: PathBuf| {
        format!("{} changed during the run; read it before you use it", path.display())
    };
    files.filter(is_changed).map(warn).collect()
}

/// `None` for what is no file or link, or cannot be read.
fn content_at(path: &Path) -> Option<Content> {
    let host = Machine::default();
    match host.entry(path).ok()?.map(|entry| entry.kind) {
        None => Some(Content::Absent),
        Some(FileKind::Link) => host.link(path).ok().map(Content::Link),
        Some(_) => host.read(path, crate::git::config::MAX_BYTES).ok()?.map(Content::File),
    }
}

fn restore(guard: &Guard) -> Option<String> {
    let (now, parent) = (content_at(&guard.path), guard.path.parent()?);
    if now.as_ref() == Some(&guard.expected) || !parent.try_exists().unwrap_or(true) {
        return None;
    }
    let path = guard.path.display();
    if guard.only_tells {
        return Some(format!("{path} changed, and a git hook runs it; read it before you use git"));
    }
    Some(match put_back(guard, parent, now != Some(Content::Absent)) {
        Ok(None) => {
            format!("{path} is protected and was removed during the run; it has been put back")
        }
        Ok(Some(aside)) => {
            format!(
                "{path} is protected; what was put there during the run is now {}",
                aside.display()
            )
        }
        Err(error) => {
            format!("{path} is protected and changed during the run; look at it now: {error}")
        }
    })
}

fn put_back(guard: &Guard, parent: &Path, is_taken: bool) -> io::Result<Option<PathBuf>> {
    if parent.canonicalize()? != parent {
        return Err(io::Error::other("a symlink now leads to it"));
    }
    let aside = is_taken
        .then(|| guard.path.with_added_extension(format!("refused-{}", std::process::id())));
    if let Some(aside) = &aside {
        std::fs::rename(&guard.path, aside)?;
    }
    match &guard.expected {
        Content::Link(target) => std::os::unix::fs::symlink(target, &guard.path)?,
        Content::File(bytes) => {
            io::Write::write_all(&mut std::fs::File::create_new(&guard.path)?, bytes)?
        }
        Content::Absent => {}
    }
    Ok(aside)
}
