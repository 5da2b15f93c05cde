//! An access to a path that would work outside and does not inside, and what would allow it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::denied::Remedy;
use crate::output::terminal::escape;
use crate::plan::view::Kind;
use crate::plan::{Plan, Reach, Reason};
use crate::policy::Access;
use crate::secrets::is_credential;

pub struct Denial {
    pub path: PathBuf,
    pub write: bool,
    pub reach: Reach,
    /// A change would be undone, whatever folder above it is granted.
    pub is_guarded: bool,
    /// What to grant: the path, or for a file that is yet to be made, the nearest folder.
    pub grant: PathBuf,
    /// Only a grant of a folder such as the home folder would do, and sbx advises none.
    pub needs_a_wide_folder: bool,
}

impl Denial {
    pub fn of(plan: &Plan, path: &Path, write: bool) -> Option<Self> {
        let mut reach = plan.reach(path);
        mark_state(plan, &mut reach);
        if reach.access >= if write { Access::Write } else { Access::Read } {
            return None;
        }
        // Not the end of its symlinks: a grant of that would leave a hidden link missing.
        let mut candidates = reach.path.ancestors().take(if write { usize::MAX } else { 1 });
        let grant = candidates.find(|path| path.exists())?.to_owned();
        // A name such as that of a shared memory object only looks like a file there.
        if write && grant.parent().is_none() {
            return None;
        }
        // The sandbox has a folder of its own there, so the command did not find it missing.
        let is_there = plan.view.below(&grant).next().is_some()
            || (plan.view.governing(&grant))
                .is_some_and(|(at, mount)| at == grant && mount.kind == Kind::Private);
        if (is_there && (reach.private || !write)) || !user_may(&grant, write) {
            return None;
        }
        let is_guarded = plan.guard_at(&reach.path).is_some();
        Some(Self { path: tidy(path), write, reach, is_guarded, grant, needs_a_wide_folder: false })
    }

    /// The same under Landlock, which has refused it. That has no private folders, so it also
    /// refuses what the plan has only as an empty folder.
    pub fn without_mounts(plan: &Plan, path: &Path, write: bool) -> Option<Self> {
        let mut reach = plan.without_mounts(plan.reach(path));
        mark_state(plan, &mut reach);
        if reach.access >= if write { Access::Write } else { Access::Read } {
            // The right to list a folder would pass to the hidden folders in it.
            let mut below = plan.view.below(&reach.path).map(|(_, mount)| mount);
            let hidden = below.find(|it| it.kind == Kind::Hidden { folder: true } && !write)?;
            reach.cause = hidden.cause.clone();
        }
        let mut candidates = reach.path.ancestors().take(if write { usize::MAX } else { 1 });
        let grant = candidates.find(|path| path.exists())?.to_owned();
        let is_guarded = plan.guard_at(&reach.path).is_some();
        user_may(&grant, write).then(|| Self {
            path: tidy(path),
            write,
            reach,
            is_guarded,
            grant,
            needs_a_wide_folder: false,
        })
    }

    pub fn hint(&self, plan: &Plan) -> String {
        let state = match self.reach.access {
            Access::Read => "is read-only in the sandbox",
            _ => "is hidden by the sandbox",
        };
        let path = self.path.to_string_lossy();
        format!("{} {state}: {}; {}", escape(&path), self.reach.cause, self.cure(plan))
    }

    /// The grant that would allow it, or else what to do.
    pub fn remedy(&self) -> Result<Remedy, &'static str> {
        let Self { write, reach, grant, .. } = self;
        if matches!(reach.cause.reason, Reason::Hidden | Reason::HiddenByGlob | Reason::EditorsCopy)
        {
            Err(reach.cause.origin.cure_for_denial())
        } else if matches!(reach.cause.reason, Reason::ProfileInUse | Reason::OwnFiles) {
            Err("no flag allows it")
        } else if self.needs_a_wide_folder
            || reach.cause.reason == Reason::OwnProgram
            || (reach.cause.reason == Reason::VersionControl
                && (!grant.is_dir() || self.is_guarded))
        {
            Err("run that outside the sandbox")
        } else if is_socket(grant) {
            Ok(Remedy::Socket(grant.clone()))
        } else {
            Ok(if *write { Remedy::Write } else { Remedy::Read }(grant.clone()))
        }
    }

    pub fn cure(&self, plan: &Plan) -> String {
        let real = self.grant.canonicalize().unwrap_or_default();
        let is_secret =
            [&self.grant, &real].iter().any(|path| is_credential(path, Some(&plan.home)));
        let warning = if is_secret { " (it holds credentials)" } else { "" };
        let allow = |remedy| format!("allow it with {}{warning}", escape(&format!("{remedy}")));
        self.remedy().map_or_else(Into::into, allow)
    }
}

/// No grant opens sbx's state, though the plan has a rule for it only where a grant would show it.
fn mark_state(plan: &Plan, reach: &mut Reach) {
    let state = plan.place.dirs.state.as_ref().and_then(|state| state.canonicalize().ok());
    if reach.access == Access::None && state.is_some_and(|state| reach.path.starts_with(state)) {
        reach.cause.reason = Reason::OwnFiles;
    }
}

/// Whether the file's own permissions allow it.
pub fn user_may(path: &Path, write: bool) -> bool {
    use rustix::fs::Access;
    rustix::fs::access(path, if write { Access::WRITE_OK } else { Access::READ_OK }).is_ok()
}

pub fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_socket())
}

/// The program on a script's `#!` line.
pub fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    let mut file = script.is_file().then(|| std::fs::File::open(script).ok())??;
    let length = std::io::Read::read(&mut file, &mut start).ok()?;
    let mut words =
        start[..length].strip_prefix(b"#!")?.trim_ascii_start().split(u8::is_ascii_whitespace);
    Some(OsStr::from_bytes(words.next()?).into())
}

/// `path` without `.`, and without each `..` that does not follow a symlink.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part.as_os_str() != ".." || tidy.is_symlink() || tidy.ends_with("..") {
            tidy.push(part);
        } else {
            tidy.pop();
        }
    }
    tidy
}
