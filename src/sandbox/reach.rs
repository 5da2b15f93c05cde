//! What a command can do with one path of the host, and which rule decides.

use std::path::{Path, PathBuf};

use super::Plan;
use super::survey::resolve::{MAX_LINKS, steps};
use super::view::{Cause, Kind};
use crate::policy::Access;

const NOT_GRANTED: Cause = Cause::own("nothing grants it");

#[derive(Clone, Debug)]
pub struct Reach {
    /// Where the path leads inside, as far as its symlinks can be followed there.
    pub path: PathBuf,
    pub access: Access,
    pub cause: Cause,
    /// It lies in a private folder: a write there works, but never reaches the host.
    pub private: bool,
}

impl Plan<'_> {
    pub fn reach(&self, path: &Path) -> Reach {
        let path = self.follow(&self.place.cwd.join(path));
        let (access, cause, private) = match self.view.governing(&path) {
            None => (Access::None, NOT_GRANTED, false),
            Some((_, mount)) => {
                let private = match mount.kind {
                    Kind::Private => true,
                    Kind::Dev => {
                        !super::backend::DEVICES.iter().any(|device| path == Path::new(device))
                    }
                    _ => false,
                };
                (
                    if private { Access::None } else { mount.kind.access() },
                    mount.cause.clone(),
                    private,
                )
            }
        };
        Reach { path, access, cause, private }
    }

    /// Landlock cannot make an exception inside a writable folder.
    pub fn without_mounts(&self, reach: Reach) -> Reach {
        let around = self.view.governing(&reach.path).and_then(|(at, _)| self.view.above(at));
        match around {
            Some((_, mount)) if matches!(mount.kind, Kind::Write(_)) && !reach.private => {
                Reach { access: Access::Write, cause: mount.cause.clone(), ..reach }
            }
            _ => reach,
        }
    }

    fn follow(&self, path: &Path) -> PathBuf {
        let (mut inside, mut pending, mut links) = (PathBuf::from("/"), steps(path), 0);
        while let Some(step) = pending.pop() {
            if step == ".." {
                inside.pop();
                continue;
            }
            inside.push(step);
            let target = match self.view.governing(&inside).map(|(_, mount)| &mount.kind) {
                Some(Kind::Link(target)) => Some(target.clone()),
                _ => self.view.host_path(&inside).and_then(|path| path.read_link().ok()),
            };
            if let Some(target) = target.filter(|_| links < MAX_LINKS) {
                links += 1;
                pending.extend(steps(&target));
                if target.is_absolute() { inside = "/".into() } else { _ = inside.pop() }
            }
        }
        inside
    }
}
