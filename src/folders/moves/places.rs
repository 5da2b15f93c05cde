//! Which places of a sandbox last. Nothing here has an effect.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::host::store::FILES;
use crate::plan::view::{Kind, Mount, rebase};
use crate::plan::{Plan, Reason};

/// What a write at some place comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// It changes the user's files, or a stage of them.
    Lasts,
    /// It stays in the home that `--home` names, which is not where the user will look.
    InLastingHome,
    /// It goes with the sandbox, or when a cache is trimmed.
    Vanishes,
    Fails,
}

pub struct Places<'a> {
    pub plan: Arc<Plan>,
    /// Without mounts: each private folder, and the folder of the host that stands in for it.
    pub stand_ins: &'a [(PathBuf, PathBuf)],
}

impl Places<'_> {
    /// `path` is as a command's calls have it.
    pub fn write_at(&self, path: &Path) -> Write {
        let view = &self.plan.view;
        if self.stand_ins.is_empty() {
            return view.governing(path).map_or(Write::Fails, |(_, mount)| write_in(mount));
        }
        if self.plan.lasting_home.iter().any(|home| path.starts_with(home.folder.join(FILES))) {
            return Write::InLastingHome;
        }
        let in_cache = self.plan.cache.iter().any(|cache| path.starts_with(cache));
        if in_cache || self.stand_ins.iter().any(|(_, folder)| path.starts_with(folder)) {
            return Write::Vanishes;
        }
        // Without mounts, nothing inside a writable folder is an exception.
        let mut around = path.ancestors().filter_map(|at| view.at(at));
        if around.any(|mount| write_in(mount) == Write::Lasts) {
            Write::Lasts
        } else {
            Write::Fails
        }
    }

    /// Whether a command could delete something of the user's at `path`.
    pub fn can_destroy(&self, path: &Path) -> bool {
        matches!(self.write_at(path), Write::Lasts | Write::InLastingHome)
            && self.plan.guard_at(path).is_none()
    }

    /// Whether some of the user's writable files are mounted below `path`.
    pub fn holds_mounts(&self, path: &Path) -> bool {
        self.stand_ins.is_empty()
            && self.plan.view.below(path).any(|(_, mount)| write_in(mount) == Write::Lasts)
    }

    /// Whether it is a writable folder that is mounted on itself, to keep what it holds in place.
    pub fn is_pinned(&self, path: &Path) -> bool {
        let view = &self.plan.view;
        view.at(path).is_some_and(|mount| write_in(mount) == Write::Lasts)
            && path.parent().is_some_and(|up| self.write_at(up) == Write::Lasts)
    }

    /// Where the file that a command sees at `path` lies on the host.
    pub fn on_host(&self, path: &Path) -> PathBuf {
        let plan = &self.plan;
        if !self.stand_ins.is_empty() {
            return path.into();
        }
        let in_home = plan.lasting_home.as_ref().filter(|_| plan.is_in_lasting_home(path));
        let found = match in_home {
            Some(home) => rebase(path, &plan.home, &home.folder.join(FILES)),
            None => plan.view.host_path(path),
        };
        found.unwrap_or(path.into())
    }

    /// The path that the user would give for a private `path`, which links may have led away from.
    pub fn as_meant(&self, path: &Path) -> PathBuf {
        let view = &self.plan.view;
        let moved = self.stand_ins.iter().find_map(|(at, folder)| rebase(path, folder, at));
        let in_cache = self.plan.cache.iter().any(|cache| path.starts_with(cache));
        let inside = moved.or_else(|| view.sightings(path).pop().filter(|_| in_cache));
        let inside = inside.unwrap_or(path.into());
        if view.governing(&inside).is_none_or(|(_, mount)| mount.cause.reason != Reason::Cache) {
            return inside;
        }
        let by_link = view.mounts().find_map(|(at, mount)| match &mount.kind {
            Kind::Link(target) if target != Path::new("/run") => rebase(&inside, target, at),
            _ => None,
        });
        by_link.unwrap_or(inside)
    }
}

fn write_in(mount: &Mount) -> Write {
    match (&mount.kind, mount.cause.reason) {
        (Kind::Write(_), Reason::Cache) | (Kind::Layered { .. } | Kind::Dev, _) => Write::Vanishes,
        (Kind::Write(_) | Kind::Staged, _) => Write::Lasts,
        (Kind::Private, Reason::LastingHome) => Write::InLastingHome,
        (Kind::Private, _) => Write::Vanishes,
        _ => Write::Fails,
    }
}
