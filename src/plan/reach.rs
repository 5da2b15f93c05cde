//! What a command can do with one path of the host, and which rule decides.

use std::path::{Path, PathBuf};

use super::view::Kind;
use super::{Cause, Plan, Reason};
use crate::host::look::{Host, Machine};
use crate::host::resolve::{MAX_LINKS, steps};
use crate::policy::Access;

/// The devices that every command gets.
pub const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// These lead to the command's own descriptors.
const STREAMS: [&str; 4] = ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd"];

const NOT_GRANTED: Cause = Cause::own(Reason::NotGranted, "nothing grants it");
const OWN_STREAM: Cause = Cause::own(Reason::Shown, "the command's own streams");

#[derive(Clone, Debug)]
pub struct Reach {
    /// Where the path leads inside, as far as its symlinks can be followed there.
    pub path: PathBuf,
    pub access: Access,
    pub cause: Cause,
    /// It lies in a private folder: a write there works, but never reaches the host.
    pub private: bool,
}

impl Plan {
    pub fn reach(&self, path: &Path) -> Reach {
        self.reach_on(&Machine::default(), path)
    }

    pub fn reach_on(&self, host: &dyn Host, path: &Path) -> Reach {
        let path = self.follow(host, &self.place.cwd.join(path));
        let (access, cause, private) = match self.view.governing(&path) {
            None => (Access::None, NOT_GRANTED, false),
            Some(_) if is_stream(&path) => (Access::Write, OWN_STREAM, false),
            Some((_, mount)) => {
                let private = match mount.kind {
                    Kind::Private => true,
                    Kind::Dev => !DEVICES.iter().any(|device| path == Path::new(device)),
                    _ => false,
                };
                match self.guard_at(&path) {
                    // The user's own file is out of reach, but a write there is not thrown away.
                    _ if private => {
                        (Access::None, mount.cause.clone(), !self.is_in_lasting_home(&path))
                    }
                    Some(guard) => (Access::Read, guard.cause.clone(), false),
                    None => (mount.kind.access(), mount.cause.clone(), false),
                }
            }
        };
        Reach { path, access, cause, private }
    }

    /// With no mounts there is no exception inside a writable folder, and no private folder but
    /// those that `HOME` and `TMPDIR` name.
    pub fn without_mounts(&self, reach: Reach) -> Reach {
        let mut around = reach.path.ancestors().filter_map(|path| self.view.at(path));
        let writable = around.find(|mount| matches!(mount.kind, Kind::Write(_)));
        match writable {
            _ if self.guard_at(&reach.path).is_some() => reach,
            Some(mount) => {
                Reach { access: Access::Write, cause: mount.cause.clone(), private: false, ..reach }
            }
            None if reach.private => Reach { cause: NOT_GRANTED, private: false, ..reach },
            None => reach,
        }
    }

    fn follow(&self, host: &dyn Host, path: &Path) -> PathBuf {
        let (mut inside, mut pending, mut links) = (PathBuf::from("/"), steps(path), 0);
        while let Some(step) = pending.pop() {
            if step == ".." {
                inside.pop();
                continue;
            }
            inside.push(step);
            let target = match self.view.governing(&inside).map(|(_, mount)| &mount.kind) {
                _ if is_stream(&inside) => None,
                Some(Kind::Link(target)) => Some(target.clone()),
                // A link that we cannot read, the command cannot follow.
                _ => self.view.host_path(&inside).and_then(|path| host.link(&path).ok()),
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

pub fn is_stream(path: &Path) -> bool {
    STREAMS.iter().any(|stream| path.starts_with(stream))
}
