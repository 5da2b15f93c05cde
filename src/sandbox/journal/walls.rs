//! What the kernel will answer to a call, worked out before it is made.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::net::Servers;
use crate::plan::view::{View, rebase};
use crate::policy::Access;
use crate::sandbox::attempt::Use;
use crate::sandbox::inside::Inside;
use crate::sandbox::protocol::{Allowed, Right};

/// The walls of one open sandbox, as its backend has raised them.
pub struct Raised {
    pub kind: Kind,
    /// The kernel refuses connections to the sockets that were made outside.
    pub guards_sockets: bool,
    pub opened: SystemTime,
}

pub enum Kind {
    Mounts {
        inside: Arc<Inside>,
        sockets: Vec<PathBuf>,
    },
    Rules {
        allowed: Vec<Allowed>,
        /// Each private folder, and the folder of the host that stands in for it.
        stand_ins: Vec<(PathBuf, PathBuf)>,
        servers: Arc<Servers>,
    },
}

/// Where a path leads in the sandbox.
pub enum Found {
    /// To this place, whose path has no symlink on the way.
    There(PathBuf, OwnedFd),
    /// To a free name in a folder.
    Free(PathBuf),
    Nowhere,
}

impl Raised {
    pub fn has_mounts(&self) -> bool {
        matches!(self.kind, Kind::Mounts { .. })
    }

    /// A free name is looked for only if the call `makes` something.
    pub fn find(&self, path: &Path, follows: bool, makes: bool) -> Found {
        let flags = if follows { OFlags::empty() } else { OFlags::NOFOLLOW };
        match self.open(path, flags) {
            Ok((path, place)) => Found::There(path, place),
            // A dangling link leads out of sight.
            Err(Errno::NOENT) if makes && self.open(path, OFlags::NOFOLLOW).is_err() => {
                let folder = path.parent().and_then(|up| self.open(up, OFlags::DIRECTORY).ok());
                let name = folder.zip(path.file_name());
                name.map_or(Found::Nowhere, |((folder, _), name)| Found::Free(folder.join(name)))
            }
            Err(_) => Found::Nowhere,
        }
    }

    fn open(&self, path: &Path, flags: OFlags) -> Result<(PathBuf, OwnedFd), Errno> {
        let (root, scope) = match &self.kind {
            Kind::Mounts { inside, .. } => (inside.root.as_fd(), ResolveFlags::IN_ROOT),
            // These would lead to this process's descriptors, and not to the caller's.
            Kind::Rules { .. } => (CWD, ResolveFlags::NO_MAGICLINKS),
        };
        let flags = flags | OFlags::PATH | OFlags::CLOEXEC;
        let open = |more| rustix::fs::openat2(root, path, flags, Mode::empty(), scope | more);
        // Most paths are the place's own, and then the kernel need not spell that out.
        if !path.components().any(|part| part == Component::ParentDir) {
            match open(ResolveFlags::NO_SYMLINKS) {
                Err(Errno::LOOP) => {}
                direct => return Ok((path.into(), direct?)),
            }
        }
        // Any rename on the machine makes the kernel give up a walk over `..`.
        let mut tries = (0..8).map(|_| open(ResolveFlags::empty()));
        let place = tries.find(|it| !matches!(it, Err(Errno::AGAIN))).ok_or(Errno::AGAIN)??;
        Ok((std::fs::read_link(link_to(&place)).or(Err(Errno::NOENT))?, place))
    }

    /// Whether the walls let a call use `path`, which [`find`](Self::find) gave.
    pub fn allow(&self, view: &View, path: &Path, used: Use) -> bool {
        let Kind::Rules { allowed, .. } = &self.kind else {
            return match used {
                Use::Look => true,
                Use::Read | Use::Run => view.access(path) != Access::None,
                _ => view.access(path) == Access::Write,
            };
        };
        let covers = |rule: &&Allowed| {
            // A folder that holds an exception is left out with it.
            let is_left_out = |hole: &Path| path.starts_with(hole) || hole.starts_with(path);
            path.starts_with(&rule.path) && !rule.except.iter().map(Path::new).any(is_left_out)
        };
        let lists = |rule: &Allowed| rule.right == Right::List && path.is_dir();
        let mut rules = allowed.iter().filter(covers);
        match used {
            Use::Look => true,
            Use::Read | Use::Run => {
                rules.any(|rule| matches!(rule.right, Right::Read | Right::Write) || lists(rule))
            }
            Use::Connect => rules.any(|rule| rule.right == Right::Connect),
            _ => rules.any(|rule| rule.right == Right::Write),
        }
    }

    pub fn allow_connecting(&self, view: &View, path: &Path, place: &OwnedFd) -> bool {
        let Ok(about) = std::fs::metadata(link_to(place)) else { return false };
        let opened = self.opened.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        // A file's clock may be a tick behind.
        let made = about.ctime() * 1000 + about.ctime_nsec() / 1_000_000 + 10;
        let is_own = made >= opened.as_millis() as i64 && self.allow(view, path, Use::Create);
        let is_granted = match &self.kind {
            Kind::Mounts { sockets, .. } => {
                !self.guards_sockets || sockets.iter().any(|socket| path.starts_with(socket))
            }
            Kind::Rules { .. } => self.allow(view, path, Use::Connect),
        };
        about.file_type().is_socket() && (is_own || is_granted)
    }

    /// The path that the command would have named outside, if `path` lies in a stand-in.
    pub fn original(&self, path: &Path) -> Option<PathBuf> {
        let Kind::Rules { stand_ins, .. } = &self.kind else { return None };
        stand_ins.iter().find_map(|(folder, stand_in)| rebase(path, stand_in, folder))
    }
}

fn link_to(place: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", place.as_raw_fd())
}
